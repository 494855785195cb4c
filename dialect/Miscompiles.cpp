// Rewrites optimised IR that LLVM 22's back ends compile wrongly or not at all. Each number is a pull
// request or an issue of LLVM's. src/compile/rewrite.rs mirrors it, and tests/all/miscompiles.rs
// fails for each fault that LLVM no longer has.

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsAMDGPU.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/IR/ValueHandle.h"
#include "llvm/Support/KnownBits.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace {

using Rule = void (*)(Instruction &, IRBuilder<> &);

unsigned width(Value *value) { return value->getType()->getScalarSizeInBits(); }

unsigned unsignedBits(Value *value, Instruction &at) {
  return computeKnownBits(value, at.getDataLayout()).countMaxActiveBits();
}

unsigned signedBits(Value *value, Instruction &at) { return ComputeMaxSignificantBits(value, at.getDataLayout()); }

// The same value, of which AMDGPU's code generator knows nothing. In a kernel the intrinsic is a copy, which stays
// uniform if the value is. LLVM's arithmetic fence cannot move from scalar to vector registers. For at most 64 bits.
Value *opaque(Value *value, IRBuilder<> &b) {
  Type *type = value->getType();
  if (auto *vector = dyn_cast<FixedVectorType>(type)) {
    Value *all = PoisonValue::get(vector);
    for (unsigned index = 0; index < vector->getNumElements(); index++)
      all = b.CreateInsertElement(all, opaque(b.CreateExtractElement(value, index), b), index);
    return all;
  }
  Type *exact = b.getIntNTy(width(value)), *word = width(value) > 32 ? b.getInt64Ty() : b.getInt32Ty();
  Value *copy = b.CreateUnaryIntrinsic(Intrinsic::amdgcn_softwqm, b.CreateZExt(b.CreateBitCast(value, exact), word));
  return b.CreateBitCast(b.CreateTrunc(copy, exact), type);
}

void hideOperand(Use &use) {
  auto *user = cast<Instruction>(use.getUser());
  if (isa<PHINode>(user) || width(use) > 64)
    return;
  IRBuilder<> b(user);
  use.set(opaque(use, b));
}

void hideResult(Instruction &value) {
  for (Use *use : to_vector(make_pointer_range(value.uses())))
    hideOperand(*use);
}

void replace(Instruction &old, Value *value) {
  old.replaceAllUsesWith(value);
  old.eraseFromParent();
}

// Whether a user passes `test`, directly or after a few steps of integer arithmetic.
bool leadsTo(Value *value, function_ref<bool(User *)> test, unsigned steps = 3) {
  return any_of(value->users(), [&](User *user) {
    return test(user) || (steps > 0 && isa<BinaryOperator, CastInst>(user) && leadsTo(user, test, steps - 1));
  });
}

// ---- Both back ends

// 204278, 183402, 221381: a constant moves out of an extended index, although its sum may wrap.
void wrappingIndex(Instruction &extension, IRBuilder<> &b) {
  auto *narrow = isa<SExtInst, ZExtInst>(extension) ? dyn_cast<Instruction>(extension.getOperand(0)) : nullptr;
  if (!narrow)
    return;
  bool sum = match(narrow, m_Add(m_Value(), m_Value())) || match(narrow, m_Sub(m_Value(), m_Value()));
  bool wraps = sum ? !(isa<SExtInst>(extension) ? narrow->hasNoSignedWrap() : narrow->hasNoUnsignedWrap())
                   : isa<TruncInst>(narrow);
  if (wraps && leadsTo(&extension, [](User *user) { return isa<GetElementPtrInst>(user); }))
    extension.setOperand(0, b.CreateFreeze(narrow));
}

// Neither selects the high half of a product of single bits.
void productOfBits(Instruction &product, IRBuilder<> &b) {
  Value *x, *y;
  if ((match(&product, m_Mul(m_SExt(m_Value(x)), m_SExt(m_Value(y)))) ||
       match(&product, m_Mul(m_ZExt(m_Value(x)), m_ZExt(m_Value(y))))) &&
      width(x) == 1 && width(y) == 1)
    replace(product, b.CreateZExt(b.CreateAnd(x, y), product.getType()));
}

// 200718, 188118: conversions between a float and one bit are wrong on NVPTX, and not all selected on AMDGPU.
void oneBitConversion(Instruction &conversion, IRBuilder<> &b) {
  double one = isa<FPToSIInst, SIToFPInst>(conversion) ? -1 : 1;
  if (isa<FPToSIInst, FPToUIInst>(conversion) && width(&conversion) == 1) {
    Value *x = conversion.getOperand(0), *limit = ConstantFP::get(x->getType(), one);
    replace(conversion, one < 0 ? b.CreateFCmpOLE(x, limit) : b.CreateFCmpOGE(x, limit));
  } else if (isa<SIToFPInst>(conversion) && width(conversion.getOperand(0)) == 1) {
    Type *type = conversion.getType();
    replace(conversion,
            b.CreateSelect(conversion.getOperand(0), ConstantFP::get(type, one), ConstantFP::get(type, 0.0)));
  }
}

// ---- NVPTX

// 200924: widened, it becomes a signed product with the least integer.
void shiftIntoSign(Instruction &shift, IRBuilder<> &) {
  if (match(&shift, m_Shl(m_Value(), m_Constant())) &&
      !match(shift.getOperand(1), m_SpecificInt_ICMP(ICmpInst::ICMP_ULT, APInt(width(&shift), width(&shift) - 1))))
    shift.setHasNoSignedWrap(false);
}

// 201165: a guard against too long a shift is dropped, but the instruction reads 32 bits of the amount.
void guardedShift(Instruction &shift, IRBuilder<> &b) {
  Value *amount;
  if (match(&shift, m_Shift(m_Value(), m_TruncOrSelf(m_Value(amount)))) && isPowerOf2_32(width(&shift)) &&
      unsignedBits(amount, shift) > 32 && any_of(shift.users(), IsaPred<SelectInst>))
    shift.setOperand(1, b.CreateAnd(shift.getOperand(1), width(&shift) - 1));
}

// ---- AMDGPU

// 201186, 202753, 209711: division through f32 is used up to 24 bits, and is right up to 22 and a sign.
// 203436, 204469: a quotient is cut to its operands' bits, which the least integer over -1 exceeds.
void narrowDivision(Instruction &division, IRBuilder<> &b) {
  if (!division.isIntDivRem() || (width(&division) <= 32 && isa<Constant>(division.getOperand(1))))
    return;
  auto opcode = cast<BinaryOperator>(division).getOpcode();
  Value *x = division.getOperand(0), *y = division.getOperand(1);
  if (auto *vector = dyn_cast<FixedVectorType>(division.getType())) {
    // LLVM splits it too, and may then know more about each element.
    SmallVector<Instruction *> parts;
    Value *all = PoisonValue::get(vector);
    for (unsigned index = 0; index < vector->getNumElements(); index++) {
      parts.push_back(
          b.Insert(BinaryOperator::Create(opcode, b.CreateExtractElement(x, index), b.CreateExtractElement(y, index))));
      all = b.CreateInsertElement(all, parts.back(), index);
    }
    replace(division, all);
    for (Instruction *part : parts) {
      IRBuilder<> inner(part);
      narrowDivision(*part, inner);
    }
    return;
  }
  bool isSigned = opcode == Instruction::SDiv || opcode == Instruction::SRem;
  auto bitsOf = isSigned ? signedBits : unsignedBits;
  auto mayBeNegative = [&](Value *value) { return unsignedBits(value, division) == width(value); };
  unsigned bits = std::max(bitsOf(x, division), bitsOf(y, division));
  bool outgrows = isSigned && bits < width(&division) && mayBeNegative(x) && mayBeNegative(y);
  if (bits > 32 || (bits <= 22u + isSigned && !(outgrows && opcode == Instruction::SDiv)))
    return;

  Value *n = b.CreateIntCast(x, b.getInt32Ty(), isSigned), *d = b.CreateIntCast(y, b.getInt32Ty(), isSigned);
  if (!outgrows || bits < 32) {
    Value *result = b.CreateBinOp(opcode, isa<Constant>(d) ? n : opaque(n, b), d);
    return replace(division, b.CreateIntCast(result, division.getType(), isSigned));
  }
  auto magnitude = [&](Value *value) { return b.CreateBinaryIntrinsic(Intrinsic::abs, value, b.getFalse()); };
  bool isQuotient = opcode == Instruction::SDiv;
  Value *result =
      b.CreateBinOp(isQuotient ? Instruction::UDiv : Instruction::URem, opaque(magnitude(n), b), magnitude(d));
  result = b.CreateZExt(result, division.getType());
  replace(division, b.CreateSelect(b.CreateIsNeg(isQuotient ? b.CreateXor(n, d) : n), b.CreateNeg(result), result));
}

bool onlyAddsInWord(User *user) {
  if (isa<SExtInst, ZExtInst, TruncInst, ExtractElementInst>(user))
    return all_of(user->users(), onlyAddsInWord);
  return width(user) <= 32 &&
         match(user, m_CombineOr(m_Add(m_Value(), m_Value()), m_Intrinsic<Intrinsic::vector_reduce_add>()));
}

// 198412, 216015: any operation between products of bytes is taken for the sum of a 32-bit dot product.
// 198729: a 24-bit product that joins a 64-bit sum loses the mask that made its factor 24 bits.
void narrowProduct(Instruction &product, IRBuilder<> &) {
  Value *x, *y;
  if (!match(&product, m_Mul(m_Value(x), m_Value(y))))
    return;
  auto bitsOf = [&](Value *factor) { return std::min(unsignedBits(factor, product), signedBits(factor, product)); };
  unsigned bits = std::max(bitsOf(x), bitsOf(y));
  if ((bits <= 8 && !isa<Constant>(y) && !all_of(product.users(), onlyAddsInWord)) ||
      (bits == 24 && width(&product) > 32))
    hideResult(product);
}

// 215829: if a compare in vector registers feeds a branch, a later scalar select reads a flag that nothing set.
void sharedCompare(Instruction &instruction, IRBuilder<> &b) {
  auto *branch = dyn_cast<BranchInst>(&instruction);
  auto *compare = branch && branch->isConditional() ? dyn_cast<CmpInst>(branch->getCondition()) : nullptr;
  if (!compare || none_of(compare->users(), IsaPred<SelectInst, CastInst>))
    return;
  if (isa<FCmpInst>(compare) || (width(compare->getOperand(0)) > 32 && !compare->isEquality())) {
    Instruction *own = b.Insert(compare->clone());
    hideOperand(own->getOperandUse(1));
    branch->setCondition(own);
  }
}

// 214544: a product that is then narrowed becomes a fused operation that adds +0, which loses a zero's sign.
void narrowedProduct(Instruction &product, IRBuilder<> &b) {
  Value *x, *y;
  if (match(&product, m_FMul(m_Value(x), m_Value(y))) && width(&product) == 32 && !product.hasNoSignedZeros() &&
      any_of(product.users(), IsaPred<FPTruncInst>))
    replace(product, b.CreateFMA(x, y, ConstantFP::getNegativeZero(product.getType())));
}

// `0 - x` becomes `-x`, which is -0 where it must be +0.
void differenceFromZero(Instruction &difference, IRBuilder<> &) {
  if (match(&difference, m_CombineOr(m_FSub(m_PosZeroFP(), m_Value()), m_c_FAdd(m_FNeg(m_Value()), m_PosZeroFP()))) &&
      width(&difference) < 64 && !difference.hasNoSignedZeros())
    hideResult(difference);
}

// 213029: a select of the constant that it compared with takes the compared value, also when that is NaN.
void selectOfCompared(Instruction &select, IRBuilder<> &) {
  CmpPredicate predicate;
  Constant *compared;
  if (!match(&select, m_Select(m_FCmp(predicate, m_Value(), m_Constant(compared)), m_Value(), m_Value())) ||
      (predicate != FCmpInst::FCMP_ONE && predicate != FCmpInst::FCMP_UEQ))
    return;
  for (Use &choice : drop_begin(select.operands()))
    if (choice == compared)
      hideOperand(choice);
}

// 198491, 198708: byte selects and permutes mistake the sign bytes of a shift by whole bytes.
void shiftByBytes(Instruction &shift, IRBuilder<> &) {
  const APInt *amount;
  auto packs = [](User *user) {
    return match(user, m_CombineOr(m_Or(m_Value(), m_Value()), m_Intrinsic<Intrinsic::fshl>()));
  };
  if (match(&shift, m_AShr(m_Value(), m_APInt(amount))) && amount->urem(8) == 0 &&
      (width(&shift) == 16 || leadsTo(&shift, packs)))
    hideResult(shift);
}

// 204362: the carry out of adding a carry to a sum also counts the wrap of that sum.
void carryIntoSum(Instruction &instruction, IRBuilder<> &) {
  auto isCarry = [](Value *value) { return isa<ZExtInst>(value) && width(cast<User>(value)->getOperand(0)) == 1; };
  bool givesCarry = isa<WithOverflowInst>(instruction) ||
                    (isa<BinaryOperator>(instruction) && any_of(instruction.users(), IsaPred<ICmpInst>));
  if (!givesCarry || none_of(instruction.operands(), isCarry))
    return;
  for (Use &operand : instruction.operands())
    if (match(operand.get(), m_CombineOr(m_Add(m_Value(), m_Value()), m_Sub(m_Value(), m_Value()))))
      hideOperand(operand);
}

// A thread id under a mask without low bits counts as uniform, also when the mask is not.
void maskedThreadId(Instruction &masked, IRBuilder<> &) {
  if (masked.getOpcode() != Instruction::And)
    return;
  for (unsigned index : {0, 1}) {
    auto *id = dyn_cast<IntrinsicInst>(masked.getOperand(index));
    Use &mask = masked.getOperandUse(1 - index);
    if (id && id->getCalledFunction()->getName() == "llvm.amdgcn.workitem.id.x" && !isa<Constant>(mask))
      hideOperand(mask);
  }
}

// Conversions fold into a `copysign` until it mixes f16 and bf16, which nothing selects.
void convertedSign(Instruction &copy, IRBuilder<> &) {
  if (match(&copy, m_Intrinsic<Intrinsic::copysign>()) && isa<FPExtInst, FPTruncInst>(copy.getOperand(1)))
    hideOperand(copy.getOperandUse(1));
}

// On gfx11 a trap that ends its block is expanded so that the blocks after it keep their pseudo-instructions.
void trapAtEnd(Instruction &trap, IRBuilder<> &b) {
  if (!match(&trap, m_Intrinsic<Intrinsic::trap>()) || !isa<UnreachableInst>(trap.getNextNode()))
    return;
  b.SetInsertPoint(trap.getNextNode());
  b.CreateIntrinsic(Intrinsic::amdgcn_sched_barrier, {b.getInt32(0)});
}

} // namespace

extern "C" void gputargetAvoidMiscompiles(LLVMModuleRef wrapped) {
  static const Rule nvptx[] = {wrappingIndex, productOfBits, shiftIntoSign, guardedShift, oneBitConversion};
  static const Rule amdgpu[] = {wrappingIndex,   productOfBits,      narrowDivision,   narrowProduct, sharedCompare,
                                narrowedProduct, differenceFromZero, selectOfCompared, shiftByBytes,  carryIntoSum,
                                maskedThreadId,  convertedSign,      oneBitConversion, trapAtEnd};
  Module &module = *unwrap(wrapped);
  ArrayRef<Rule> rules = module.getTargetTriple().isNVPTX() ? ArrayRef(nvptx) : ArrayRef(amdgpu);
  for (Function &function : module) {
    // Last first, so that no rule finds a hidden value where it looks for known bits.
    SmallVector<WeakVH> all;
    for (Instruction &instruction : instructions(function))
      all.push_back(&instruction);
    for (WeakVH &handle : reverse(all))
      for (Rule rule : rules)
        if (auto *instruction = cast_or_null<Instruction>(handle)) {
          IRBuilder<> b(instruction);
          rule(*instruction, b);
        }
  }
}
