// Several passes of MLIR and LLVM take quadratic time in the length of a block, a vector or a chain of calls. These
// keep what they see short, and leave code of a usual size as it is.

#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "llvm-c/Transforms/PassBuilder.h"
#include "llvm/Analysis/InlineCost.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsAMDGPU.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace {

// ---- Branches

constexpr size_t fewBranches = 64;

// Lowering a branch or a loop moves all that follows it in its block. So a block's last one goes first.
struct LowerBackwards : mlir::PassWrapper<LowerBackwards, mlir::OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerBackwards)

  StringRef getArgument() const final { return "gputarget-lower-many-branches"; }

  void getDependentDialects(mlir::DialectRegistry &registry) const final {
    registry.insert<mlir::arith::ArithDialect, mlir::cf::ControlFlowDialect>();
  }

  // Each comes before those inside it.
  static void collect(mlir::Operation *parent, SmallVectorImpl<mlir::Operation *> &found) {
    for (mlir::Region &region : parent->getRegions())
      for (mlir::Block &block : region)
        for (mlir::Operation &op : reverse(block))
          if (isa<mlir::scf::IfOp, mlir::scf::ForOp, mlir::scf::WhileOp>(op)) {
            found.push_back(&op);
            collect(&op, found);
          }
  }

  void runOnOperation() final {
    SmallVector<mlir::Operation *> found;
    getOperation()->walk([&](mlir::FunctionOpInterface function) { collect(function, found); });
    if (found.size() <= fewBranches)
      return;
    mlir::RewritePatternSet patterns(&getContext());
    mlir::populateSCFToControlFlowConversionPatterns(patterns);
    mlir::FrozenRewritePatternSet frozen(std::move(patterns));
    mlir::PatternApplicator applicator(frozen);
    applicator.applyDefaultCostModel();
    mlir::PatternRewriter rewriter(&getContext());
    // What is left goes to upstream's pass, which follows.
    for (mlir::Operation *op : found)
      if (failed(applicator.matchAndRewrite(op, rewriter)))
        return;
  }
};

// ---- Calls

constexpr unsigned shallowCalls = 16;

bool canAbsorb(CallBase &call, Function &callee) {
  return callee.hasLocalLinkage() && callee.hasOneUse() && &callee != call.getCaller() && !call.isNoInline() &&
         AttributeFuncs::areInlineCompatible(*call.getCaller(), callee) && isInlineViable(callee).isSuccess();
}

// ---- Vectors

// More than a thread has registers for.
constexpr uint64_t wideBits = 256 * 32;

// Beyond this, AMDGPU's allocator spills the parts more slowly than the whole.
constexpr uint64_t mostBitsForAmd = 8 * wideBits;

uint64_t vectorBits(const Value *value) {
  return value->getType()->isVectorTy() ? value->getType()->getPrimitiveSizeInBits().getKnownMinValue() : 0;
}

bool isWide(const Value *value) { return vectorBits(value) > wideBits; }

// What the scalarizer can make of an instruction. One that it leaves would have its operands put together again.
enum class Parts { Words, Elements, None };

Parts partsOf(Instruction &instruction) {
  if (!isWide(&instruction) && none_of(instruction.operand_values(), isWide))
    return Parts::Words;
  if (vectorBits(&instruction) > mostBitsForAmd && instruction.getModule()->getTargetTriple().isAMDGPU())
    return Parts::None;
  if (isa<LoadInst, StoreInst>(instruction))
    return instruction.isVolatile() || instruction.isAtomic() ? Parts::None : Parts::Words;
  if (isa<BinaryOperator, UnaryOperator, PHINode, FreezeInst>(instruction))
    return Parts::Words;
  if (isa<CastInst, CmpInst, SelectInst, ShuffleVectorInst>(instruction))
    return Parts::Elements;
  // It would copy all the parts at each link of a chain.
  if (isa<InsertElementInst>(instruction) && isa<InsertElementInst>(instruction.getOperand(0)))
    return Parts::None;
  if (isa<InsertElementInst, ExtractElementInst>(instruction))
    return isa<ConstantInt>(instruction.getOperand(instruction.getNumOperands() - 1)) ? Parts::Elements : Parts::None;
  auto *call = dyn_cast<IntrinsicInst>(&instruction);
  return call && isTriviallyVectorizable(call->getIntrinsicID()) ? Parts::Elements : Parts::None;
}

// ---- Blocks

constexpr size_t pieceLength = 1024, longBlock = 4 * pieceLength;
// A cut also bounds what the scheduler can overlap, which matters most in a loop.
constexpr size_t longBlockInLoop = 16 * pieceLength;

// More scalars than these across a cut would be spilled, where a scheduler might have kept them few.
constexpr size_t fewScalars = 256;

size_t scalarsOf(Value *value) {
  auto *vector = dyn_cast<FixedVectorType>(value->getType());
  return std::max<size_t>(vector ? vector->getNumElements() : 1, value->getType()->getScalarSizeInBits() / 32);
}

// The last first, so that no cut moves what another has moved.
void findCuts(BasicBlock &block, SmallVectorImpl<Instruction *> &cuts) {
  SmallPtrSet<Value *, 32> live;
  size_t length = 0, scalars = 0;
  // An allocation is static only in the first block.
  for (auto at = block.rbegin(); at != block.rend() && !isa<PHINode, AllocaInst>(*at); ++at) {
    if (live.erase(&*at))
      scalars -= scalarsOf(&*at);
    for (Value *operand : at->operand_values())
      if (isa<Instruction>(operand) && live.insert(operand).second)
        scalars += scalarsOf(operand);
    if (++length >= pieceLength && scalars <= fewScalars) {
      cuts.push_back(&*at);
      length = 0;
    }
  }
}

// The code generator would join two blocks again, unless there seems to be another way between them.
void cutBefore(Instruction &at, unsigned number) {
  IRBuilder<> b(&at);
  Value *hidden = b.getInt32(number);
  if (at.getModule()->getTargetTriple().isAMDGPU())
    hidden = b.CreateUnaryIntrinsic(Intrinsic::amdgcn_softwqm, hidden);
  else
    hidden = b.CreateCall(
        InlineAsm::get(FunctionType::get(b.getInt32Ty(), b.getInt32Ty(), false), "mov.b32 $0, $1;", "=r,r", false), hidden);
  b.SetInsertPoint(SplitBlockAndInsertIfThen(b.CreateIsNull(hidden), &at, false));
  b.CreateCall(InlineAsm::get(FunctionType::get(b.getVoidTy(), false), "", "", true));
}

} // namespace

extern "C" {

void gputargetRegisterLowerBackwards() { mlir::PassRegistration<LowerBackwards>(); }

// LLVM inlines from the leaves up, which copies the end of a chain at each link. Deep links go from the top down.
void gputargetInlineDeepCalls(LLVMModuleRef module) {
  SmallVector<std::pair<CallBase *, unsigned>> pending;
  SmallPtrSet<Function *, 32> seen;
  auto enter = [&](Function &function, unsigned depth) {
    if (seen.insert(&function).second)
      for (Instruction &instruction : instructions(function))
        if (auto *call = dyn_cast<CallBase>(&instruction))
          pending.push_back({call, depth});
  };
  for (Function &function : *unwrap(module))
    if (!function.hasLocalLinkage())
      enter(function, 0);
  while (!pending.empty()) {
    auto [call, depth] = pending.pop_back_val();
    Function *callee = call->getCalledFunction();
    if (!callee || callee->isDeclaration())
      continue;
    InlineFunctionInfo inlined;
    if (depth < shallowCalls || seen.contains(callee) || !canAbsorb(*call, *callee) ||
        !InlineFunction(*call, inlined, /*MergeAttributes=*/true).isSuccess()) {
      enter(*callee, depth + 1);
      continue;
    }
    callee->eraseFromParent();
    for (CallBase *inner : inlined.InlinedCallSites)
      pending.push_back({inner, depth});
  }
}

// The code generator halves a vector again and again, and revisits all of it each time.
void gputargetSplitWideVectors(LLVMModuleRef module) {
  for (Function &function : *unwrap(module)) {
    if (none_of(make_pointer_range(instructions(function)), isWide))
      continue;
    Parts parts = Parts::Words;
    for (Instruction &instruction : instructions(function))
      parts = std::max(parts, partsOf(instruction));
    if (parts == Parts::None)
      continue;
    const char *pass = parts == Parts::Words ? "scalarizer<load-store;min-bits=128>" : "scalarizer<load-store>";
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMCantFail(LLVMRunPassesOnFunction(wrap(&function), pass, nullptr, options));
    LLVMDisposePassBuilderOptions(options);
  }
}

// For the vectoriser of accesses, instruction selection and the schedulers. ptxas removes the cuts again.
void gputargetCutLongBlocks(LLVMModuleRef module) {
  for (Function &function : *unwrap(module)) {
    if (none_of(function, [](BasicBlock &block) { return block.size() > longBlock; }))
      continue;
    DominatorTree dominators(function);
    LoopInfo loops(dominators);
    SmallVector<Instruction *> cuts;
    for (BasicBlock &block : function)
      if (block.size() > (loops.getLoopFor(&block) ? longBlockInLoop : longBlock))
        findCuts(block, cuts);
    for (auto [index, at] : enumerate(cuts))
      cutBefore(*at, index + 1);
  }
}

} // extern "C"
