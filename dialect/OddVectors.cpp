// Vectors of integers such as i24, which the back ends cannot always legalise. src/compile/rewrite.rs mirrors it.

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace {

FixedVectorType *asOdd(Type *type) {
  auto *vector = dyn_cast<FixedVectorType>(type);
  bool isOdd =
      vector && type->isIntOrIntVectorTy() && !is_contained({1u, 8u, 16u, 32u, 64u}, type->getScalarSizeInBits());
  return isOdd ? vector : nullptr;
}

// The same bits, moved as one integer of whole bytes.
void accessAsInteger(Instruction &access, FixedVectorType *vector) {
  IRBuilder<> b(&access);
  unsigned bits = vector->getScalarSizeInBits(), length = vector->getNumElements();
  Type *whole = b.getIntNTy(alignTo(bits * length, 8));
  if (auto *store = dyn_cast<StoreInst>(&access)) {
    Value *all = Constant::getNullValue(whole);
    for (unsigned index = 0; index < length; index++) {
      Value *element = b.CreateFreeze(b.CreateExtractElement(store->getValueOperand(), index));
      all = b.CreateOr(b.CreateShl(b.CreateZExt(element, whole), index * bits), all);
    }
    store->setOperand(0, all);
    return;
  }
  auto *load = cast<LoadInst>(&access);
  Value *all = b.CreateAlignedLoad(whole, load->getPointerOperand(), load->getAlign(), load->isVolatile());
  Value *elements = PoisonValue::get(vector);
  for (unsigned index = 0; index < length; index++)
    elements = b.CreateInsertElement(elements, b.CreateTrunc(b.CreateLShr(all, index * bits), vector->getElementType()),
                                     index);
  load->replaceAllUsesWith(elements);
  load->eraseFromParent();
}

} // namespace

// Rewrites their loads and stores, and tells whether the module has any such vector for the scalarizer.
extern "C" bool gputargetUnpackOddVectors(LLVMModuleRef module) {
  bool found = false;
  for (Function &function : *unwrap(module))
    for (Instruction &instruction : make_early_inc_range(instructions(function))) {
      bool isAccess = isa<LoadInst, StoreInst>(instruction);
      FixedVectorType *vector = asOdd(isAccess ? getLoadStoreType(&instruction) : instruction.getType());
      found |= vector != nullptr;
      if (vector && isAccess && vector->getScalarSizeInBits() > 8 && vector->getScalarSizeInBits() != 128)
        accessAsInteger(instruction, vector);
    }
  return found;
}
