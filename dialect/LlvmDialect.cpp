// What the C API of the LLVM dialect lacks. src/ir/llvm_dialect.rs mirrors it.

#include "mlir/CAPI/IR.h"
#include "mlir/Dialect/LLVMIR/LLVMAttrs.h"
#include "mlir/Dialect/LLVMIR/LLVMTypes.h"
#include "mlir/IR/Builders.h"

using namespace mlir::LLVM;

extern "C" {

MlirAttribute gputargetI32Range(MlirContext context, uint32_t start, uint32_t end) {
  return wrap(ConstantRangeAttr::get(unwrap(context), llvm::APInt(32, start), llvm::APInt(32, end)));
}

MlirAttribute gputargetMemoryEffects(MlirContext context, bool reads) {
  ModRefInfo all = reads ? ModRefInfo::Ref : ModRefInfo::NoModRef;
  return wrap(MemoryEffectsAttr::get(unwrap(context), all, all, all, all, all, all));
}

// A count of zero unrolls fully, and one not at all.
MlirAttribute gputargetUnrolling(MlirContext raw, uint32_t count) {
  mlir::Builder b(unwrap(raw));
  auto flag = [&](bool isSet) { return isSet ? b.getBoolAttr(true) : mlir::BoolAttr(); };
  auto unroll = LoopUnrollAttr::get(b.getContext(), flag(count == 1), count > 1 ? b.getI32IntegerAttr(count) : nullptr,
                                    {}, flag(count == 0), {}, {}, {});
  return wrap(LoopAnnotationAttr::get(b.getContext(), {}, {}, {}, unroll, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}));
}

MlirAttribute gputargetAliasScope(MlirAttribute name) {
  mlir::Attribute id = unwrap(name);
  return wrap(AliasScopeAttr::get(id.getContext(), id, AliasScopeDomainAttr::get(id.getContext(), id, {}), {}));
}

MlirAttribute gputargetZero(MlirContext context) { return wrap(ZeroAttr::get(unwrap(context))); }

bool gputargetIsLlvmValueType(MlirType type) {
  if (unwrap(type).isIntOrFloat())
    return isCompatibleOuterType(unwrap(type));
  return isCompatibleType(unwrap(type)) && !llvm::isa<LLVMVoidType, LLVMFunctionType>(unwrap(type));
}

} // extern "C"
