// Code that was made for shared pointers of 32 bits. src/llvm/retarget.rs mirrors it.

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

using namespace llvm;

// Keeps each such pointer that is loaded or stored by itself in the bytes that it had, as an integer.
extern "C" void gputargetKeepShortPointers(LLVMModuleRef module, const char *newLayout) {
  constexpr unsigned shared = 3;
  const DataLayout &stated = unwrap(module)->getDataLayout();
  if (stated.getPointerSize(shared) >= DataLayout(newLayout).getPointerSize(shared))
    return;
  Type *pointer = PointerType::get(unwrap(module)->getContext(), shared), *integer = stated.getIntPtrType(pointer);
  for (Function &function : *unwrap(module))
    for (Instruction &instruction : make_early_inc_range(instructions(function))) {
      IRBuilder<> builder(&instruction);
      if (auto *store = dyn_cast<StoreInst>(&instruction); store && store->getValueOperand()->getType() == pointer)
        store->setOperand(0, builder.CreatePtrToInt(store->getValueOperand(), integer));
      if (auto *load = dyn_cast<LoadInst>(&instruction); load && load->getType() == pointer) {
        LoadInst *bits = builder.CreateAlignedLoad(integer, load->getPointerOperand(), load->getAlign(), load->isVolatile());
        bits->setAtomic(load->getOrdering(), load->getSyncScopeID());
        load->replaceAllUsesWith(builder.CreateIntToPtr(bits, pointer));
        load->eraseFromParent();
      }
    }
}
