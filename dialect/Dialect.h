#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/DialectImplementation.h"

#include "Dialect.h.inc"
#include "Enums.h.inc"

namespace gputarget {

// A position in src/target/data/matrix.toml. Only the name is ever stored.
enum class Mma : uint8_t {};

// The same in workgroup-matrix.toml.
enum class WorkgroupMma : uint8_t {};

struct ScaledMma {
  Mma intrinsic;
  mlir::Type lhs, rhs;

  bool operator==(const ScaledMma &other) const {
    return intrinsic == other.intrinsic && lhs == other.lhs && rhs == other.rhs;
  }
};

inline llvm::hash_code hash_value(const ScaledMma &mma) {
  return llvm::hash_combine(mma.intrinsic, mma.lhs, mma.rhs);
}

} // namespace gputarget

#define GET_ATTRDEF_CLASSES
#include "Attributes.h.inc"
