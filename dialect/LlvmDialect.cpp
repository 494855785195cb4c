// What the C API of the LLVM dialect lacks. src/ir/llvm_dialect.rs mirrors it.

#include "mlir/CAPI/IR.h"
#include "mlir/Dialect/LLVMIR/LLVMAttrs.h"
#include "mlir/Dialect/LLVMIR/LLVMTypes.h"

using namespace mlir::LLVM;

extern "C" {

MlirAttribute gputargetI32Range(MlirContext context, uint32_t start, uint32_t end) {
  return wrap(ConstantRangeAttr::get(unwrap(context), llvm::APInt(32, start), llvm::APInt(32, end)));
}

MlirAttribute gputargetMemoryEffects(MlirContext context, bool reads) {
  ModRefInfo all = reads ? ModRefInfo::Ref : ModRefInfo::NoModRef;
  return wrap(MemoryEffectsAttr::get(unwrap(context), all, all, all, all, all, all));
}

MlirAttribute gputargetZero(MlirContext context) { return wrap(ZeroAttr::get(unwrap(context))); }

bool gputargetIsLlvmValueType(MlirType type) {
  if (unwrap(type).isIntOrFloat())
    return isCompatibleOuterType(unwrap(type));
  return isCompatibleType(unwrap(type)) && !llvm::isa<LLVMVoidType, LLVMFunctionType>(unwrap(type));
}

} // extern "C"
