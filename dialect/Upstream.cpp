// The attributes and types of upstream's dialects that the C API lacks. src/ir/upstream.rs mirrors it.

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/IR/Intrinsics.h"

using namespace mlir;

extern "C" {

MlirStringRef gputargetAttributeKind(MlirAttribute attribute) {
  return wrap(unwrap(attribute).getAbstractAttribute().getName());
}

MlirStringRef gputargetTypeKind(MlirType type) { return wrap(unwrap(type).getAbstractType().getName()); }

// The number of an enum's case, or the bits of a set of flags. Any other attribute gives -1.
int64_t gputargetCaseNumber(MlirAttribute attribute) {
  return llvm::TypeSwitch<Attribute, int64_t>(unwrap(attribute))
      .Case<arith::FastMathFlagsAttr, gpu::AddressSpaceAttr, gpu::AllReduceOperationAttr, gpu::DimensionAttr,
            gpu::MMAElementwiseOpAttr, gpu::ShuffleModeAttr, LLVM::FastmathFlagsAttr, vector::PrintPunctuationAttr>(
          [](auto own) { return static_cast<int64_t>(own.getValue()); })
      .Case<gpu::GPUBlockMappingAttr, gpu::GPUWarpgroupMappingAttr, gpu::GPUWarpMappingAttr, gpu::GPULaneMappingAttr,
            gpu::GPUThreadMappingAttr>([](auto own) { return own.getMappingId(); })
      .Case([](gpu::ParallelLoopDimMappingAttr own) { return static_cast<int64_t>(own.getProcessor()); })
      .Case([](IntegerAttr own) { return own.getValue().tryZExtValue().value_or(-1); })
      .Default(int64_t(-1));
}

MlirAttribute gputargetDimension(MlirContext context, uint32_t dimension) {
  return wrap(gpu::DimensionAttr::get(unwrap(context), static_cast<gpu::Dimension>(dimension)));
}

MlirAttribute gputargetSelectObject(MlirContext context) {
  return wrap(gpu::SelectObjectAttr::get(unwrap(context), nullptr));
}

bool gputargetIsEmptyArray(MlirType type) {
  auto array = dyn_cast<LLVM::LLVMArrayType>(unwrap(type));
  while (array && array.getNumElements() > 0)
    array = dyn_cast<LLVM::LLVMArrayType>(array.getElementType());
  return bool(array);
}

// The element of a `!gpu.mma_matrix`, or null for another type. `operand` gets the first letter of "AOp", "BOp" or "COp".
MlirType gputargetMatrixParts(MlirType type, int64_t shape[2], char *operand) {
  auto matrix = dyn_cast<gpu::MMAMatrixType>(unwrap(type));
  if (!matrix)
    return {nullptr};
  llvm::copy(matrix.getShape().take_front(2), shape);
  *operand = matrix.getOperand().front();
  return wrap(matrix.getElementType());
}

// The intrinsic that a matrix load translates to, or nothing for another operation.
MlirStringRef gputargetMatrixLoadIntrinsic(MlirOperation operation) {
  auto load = dyn_cast<NVVM::WMMALoadOp>(unwrap(operation));
  llvm::Intrinsic::ID id = load ? NVVM::WMMALoadOp::getIntrinsicID(load.getM(), load.getN(), load.getK(),
                                                                   load.getLayout(), load.getEltype(), load.getFrag())
                                : llvm::Intrinsic::not_intrinsic;
  return wrap(id ? llvm::Intrinsic::getBaseName(id) : StringRef());
}

} // extern "C"
