// `mlirOperationCreate` without the C API's state, which allocates for each list. src/ir/create.rs mirrors it.

#include "Slice.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"

using gputarget::Slice;
using llvm::ArrayRef;

extern "C" MlirOperation gputargetCreate(MlirLocation location, MlirStringRef name, Slice<MlirValue> operands,
                                         Slice<MlirType> results, Slice<MlirNamedAttribute> attributes,
                                         Slice<MlirRegion> regions) {
  mlir::OperationState state(unwrap(location), unwrap(name));
  for (MlirValue operand : ArrayRef<MlirValue>(operands))
    state.operands.push_back(unwrap(operand));
  for (MlirType result : ArrayRef<MlirType>(results))
    state.types.push_back(unwrap(result));
  for (MlirNamedAttribute named : ArrayRef<MlirNamedAttribute>(attributes))
    state.addAttribute(unwrap(named.name), unwrap(named.attribute));
  for (MlirRegion region : ArrayRef<MlirRegion>(regions))
    state.addRegion(std::unique_ptr<mlir::Region>(unwrap(region)));
  return wrap(mlir::Operation::create(state));
}
