// What LLVM and MLIR offer only in C++. src/ffi.rs mirrors it.

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Transforms/Utils/Cloning.h"

namespace {

void collect(llvm::Value *value, llvm::SmallPtrSetImpl<const llvm::Value *> &reached) {
  auto *constant = llvm::dyn_cast<llvm::Constant>(value);
  if (!constant || llvm::isa<llvm::ConstantData>(constant) || !reached.insert(constant).second)
    return;
  for (llvm::Value *operand : constant->operands())
    collect(operand, reached);
  if (auto *function = llvm::dyn_cast<llvm::Function>(constant)) {
    llvm::consumeError(function->materialize());
    for (llvm::BasicBlock &block : *function)
      for (llvm::Instruction &instruction : block)
        for (llvm::Value *operand : instruction.operands())
          collect(operand, reached);
  }
}

} // namespace

extern "C" {

// The instruction that a diagnostic is about and whose location its text leaves out, or null.
LLVMValueRef gputargetCulprit(LLVMDiagnosticInfoRef diagnostic) {
  if (auto *assembly = llvm::dyn_cast<llvm::DiagnosticInfoInlineAsm>(llvm::unwrap(diagnostic)))
    return llvm::wrap(assembly->getInstruction());
  auto *generic = llvm::dyn_cast<llvm::DiagnosticInfoGeneric>(llvm::unwrap(diagnostic));
  return generic ? llvm::wrap(generic->getInstruction()) : nullptr;
}

// Text or bytecode, with several top-level operations allowed and a file name for locations. It is not verified.
MlirModule gputargetParseModule(MlirContext context, MlirStringRef source, MlirStringRef name) {
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(unwrap(source), unwrap(name)), llvm::SMLoc());
  mlir::ParserConfig config(unwrap(context), /*verifyAfterParse=*/false);
  return wrap(mlir::parseSourceFile<mlir::ModuleOp>(sources, config).release());
}

// The operation before another, or the block's last one.
MlirOperation gputargetPrevious(MlirBlock block, MlirOperation next) {
  mlir::Block *list = unwrap(block);
  return wrap(next.ptr ? unwrap(next)->getPrevNode() : list->empty() ? nullptr : &list->back());
}

void gputargetExpandVectors(MlirOperation module) {
  using namespace mlir::vector;
  mlir::RewritePatternSet patterns(unwrap(module)->getContext());
  populateVectorMultiReductionLoweringPatterns(patterns, VectorMultiReductionLowering::InnerReduction);
  populateVectorScanLoweringPatterns(patterns);
  populateVectorMaskLoweringPatternsForSideEffectingOps(patterns);
  // What stays unexpanded is reported with all else that nothing lowers.
  (void)mlir::applyPatternsGreedily(unwrap(module), std::move(patterns));
}

// The C API also runs LLVM's verifier, which prints its findings.
LLVMModuleRef gputargetTranslate(MlirOperation module, LLVMContextRef context) {
  return llvm::wrap(mlir::translateModuleToLLVMIR(unwrap(module), *llvm::unwrap(context), "kernels", true).release());
}

bool gputargetLlvmKnows(MlirStringRef triple, MlirStringRef name) {
  std::string error;
  llvm::Triple parsed(unwrap(triple));
  const llvm::Target *target = llvm::TargetRegistry::lookupTarget(parsed, error);
  if (!target)
    return false;
  std::unique_ptr<llvm::MCSubtargetInfo> info(target->createMCSubtargetInfo(parsed, "", ""));
  return info->isCPUStringValid(unwrap(name)) ||
         llvm::any_of(info->getAllProcessorFeatures(), [&](auto &feature) { return feature.Key == unwrap(name); });
}

// The C API can only add a flag.
void gputargetReplaceFlag(LLVMModuleRef module, MlirStringRef name, uint32_t value) {
  llvm::unwrap(module)->setModuleFlag(llvm::Module::Override, unwrap(name), value);
}

// Reads all that some functions of a lazily read library reach, and erases the rest.
void gputargetKeepOnly(LLVMModuleRef library, const LLVMValueRef *functions, size_t count) {
  llvm::SmallPtrSet<const llvm::Value *, 32> reached;
  for (LLVMValueRef function : llvm::ArrayRef(functions, count))
    collect(llvm::unwrap(function), reached);
  llvm::SmallVector<llvm::GlobalValue *> unused;
  for (llvm::GlobalValue &global : llvm::unwrap(library)->global_values())
    if (!reached.contains(&global))
      unused.push_back(&global);
  // An alias or a table goes before what it names. What is still in use then stays, and does no harm.
  for (llvm::GlobalValue *global : llvm::reverse(unused)) {
    global->removeDeadConstantUsers();
    if (global->use_empty())
      global->eraseFromParent();
  }
}

// A module with one function of a library, and all that it reaches.
LLVMModuleRef gputargetExtract(LLVMModuleRef library, LLVMValueRef function) {
  llvm::SmallPtrSet<const llvm::Value *, 32> reached;
  collect(llvm::unwrap(function), reached);
  llvm::ValueToValueMapTy map;
  auto part = llvm::CloneModule(*llvm::unwrap(library), map, [&](auto *global) { return reached.contains(global); });
  for (llvm::GlobalValue &global : llvm::make_early_inc_range(part->global_values()))
    if (global.isDeclaration() && global.use_empty())
      global.eraseFromParent();
  return llvm::wrap(part.release());
}

} // extern "C"
