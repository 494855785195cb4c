// Fragments pass through loops and branches as arrays of vectors, into which LLVM's passes do not look.
// src/compile/rewrite.rs mirrors it.

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace {

constexpr unsigned mostParts = 256;

bool isOfFragments(const PHINode &phi) {
  auto *array = dyn_cast<ArrayType>(phi.getType());
  return array && array->getElementType()->isVectorTy() && array->getNumElements() <= mostParts;
}

void split(PHINode &phi) {
  Value *whole = PoisonValue::get(phi.getType());
  IRBuilder<> atPhi(&phi), after(phi.getParent(), phi.getParent()->getFirstInsertionPt());
  for (unsigned index = 0; index < phi.getType()->getArrayNumElements(); index++) {
    PHINode *part = atPhi.CreatePHI(phi.getType()->getArrayElementType(), phi.getNumIncomingValues());
    for (auto [value, block] : zip(phi.incoming_values(), phi.blocks())) {
      // Two edges from one block must bring one value.
      bool isKnown = part->getBasicBlockIndex(block) >= 0;
      part->addIncoming(isKnown ? part->getIncomingValueForBlock(block)
                                : IRBuilder<>(block->getTerminator()).CreateExtractValue(value, index),
                        block);
    }
    whole = after.CreateInsertValue(whole, part, index);
  }
  phi.replaceAllUsesWith(whole);
  phi.eraseFromParent();
}

} // namespace

extern "C" void gputargetSplitArrayPhis(LLVMModuleRef module) {
  SmallVector<PHINode *> found;
  for (Function &function : *unwrap(module))
    for (Instruction &instruction : instructions(function))
      if (auto *phi = dyn_cast<PHINode>(&instruction); phi && isOfFragments(*phi))
        found.push_back(phi);
  for (PHINode *phi : found)
    split(*phi);
}
