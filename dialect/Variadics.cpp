// The back ends' lowering of variadic functions, which no pass name selects. src/ffi.rs mirrors it.

#include "llvm/IR/Module.h"
#include "llvm/Transforms/IPO/ExpandVariadics.h"

using namespace llvm;

extern "C" void gputargetLowerVariadics(LLVMModuleRef module) {
  ModuleAnalysisManager analyses;
  ExpandVariadicsPass(ExpandVariadicsMode::Lowering).run(*unwrap(module), analyses);
}
