// `convert-gpu-to-rocdl` takes the patterns of every loaded dialect. NVVM's one matches any operation, which changes
// how MLIR ranks the rest: `math.tanh` then becomes an intrinsic on which LLVM ends the process. Our contexts always
// have NVVM loaded, so there its pattern stays out of conversions for AMD.

#include "mlir/CAPI/IR.h"
#include "mlir/Conversion/ConvertToLLVM/ToLLVMInterface.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;

namespace {

struct NvvmPatterns : ConvertToLLVMPatternInterface {
  using ConvertToLLVMPatternInterface::ConvertToLLVMPatternInterface;

  void populateConvertToLLVMConversionPatterns(ConversionTarget &, LLVMTypeConverter &converter,
                                               RewritePatternSet &patterns) const final {
    if (converter.getDataLayout().getAllocaAddrSpace() != ROCDL::ROCDLDialect::kPrivateMemoryAddressSpace)
      populateNVVMToLLVMConversionPatterns(patterns);
  }
};

} // namespace

// A dialect keeps the first interface of a kind, so this goes into a registry before upstream's.
extern "C" void gputargetRegisterNvvmPatterns(MlirDialectRegistry registry) {
  unwrap(registry)->addExtension(
      +[](MLIRContext *, NVVM::NVVMDialect *dialect) { dialect->addInterfaces<NvvmPatterns>(); });
}
