// Measures a module's types and attributes against the limits of src/ir/sizes.rs, which also words the errors.
//
// Types and attributes share their parts, so a short input can hold one that is too deep to recurse over, or too
// large to print. Nothing here recurses, and each is measured once.

#include "mlir/CAPI/IR.h"
#include "mlir/Dialect/LLVMIR/LLVMAttrs.h"
#include "mlir/Dialect/LLVMIR/LLVMTypes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace mlir;
using llvm::SaturatingAdd;
using llvm::SaturatingMultiply;

namespace {

// `SizeKind` in src/ir/sizes.rs.
enum Measure : uint32_t {
  Depth,
  DebugDepth,
  Parts,
  ScalableVectors,
  IntegerBits,
  Elements,
  ValueBytes,
  TypeBytes,
  VariableBytes,
  ConstantBytes,
  RepeatedElements,
  Alignment,
};

struct Excess {
  Measure measure;
  uint64_t size;
  MlirOperation operation;
};

struct Size {
  uint64_t depth = 1, debugDepth = 1, parts = 1;
  // The numbers and pointers in a value of a type, and their bytes without padding.
  uint64_t elements = 1, bytes = 0;
};

uint64_t countOf(ShapedType type) {
  uint64_t count = 1;
  for (int64_t size : type.getShape())
    count = SaturatingMultiply<uint64_t>(count, ShapedType::isDynamic(size) ? 1 : size);
  return count;
}

class Ruler {
public:
  Ruler(const uint64_t *limits, Excess &excess) : limits(limits), excess(excess) {}

  bool fits(Operation *root) {
    llvm::SmallVector<std::pair<Operation *, uint64_t>> pending{{root, 0}};
    while (!pending.empty()) {
      auto [op, depth] = pending.pop_back_val();
      excess.operation = wrap(op);
      if (!within(Depth, depth) || !fitsAlone(op))
        return false;
      for (Region &region : llvm::reverse(op->getRegions()))
        for (Block &block : llvm::reverse(region))
          for (Operation &inner : llvm::reverse(block))
            pending.push_back({&inner, depth + 1});
    }
    return true;
  }

  bool fits(llvm::Module &module) {
    for (llvm::GlobalVariable &global : module.globals())
      if (!measure(global.getValueType()))
        return false;
    auto fitsValue = [&](llvm::Value *value) { return measure(value->getType()) && isValue(sizes[value->getType()]); };
    for (llvm::Function &function : module) {
      for (llvm::Argument &parameter : function.args())
        if (!fitsValue(&parameter) || (parameter.hasByValAttr() && !measure(parameter.getParamByValType())))
          return false;
      for (llvm::Instruction &instruction : llvm::instructions(function)) {
        auto *allocation = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
        if (!fitsValue(&instruction) || !llvm::all_of(instruction.operand_values(), fitsValue) ||
            (allocation && !measure(allocation->getAllocatedType())))
          return false;
      }
    }
    return true;
  }

private:
  // One of MLIR's types or attributes, or one of LLVM's types.
  struct Node {
    Node(Type type) : key(type.getAsOpaquePointer()), type(type) {}
    Node(Attribute attribute) : key(attribute.getAsOpaquePointer()), attribute(attribute) {}
    Node(llvm::Type *type) : key(type), llvmType(type) {}
    const void *key;
    Type type;
    Attribute attribute;
    llvm::Type *llvmType = nullptr;
  };
  using Nodes = llvm::SmallVector<Node, 4>;

  bool within(Measure measure, uint64_t size, uint64_t allowance = 0) {
    if (size <= SaturatingAdd(limits[measure], allowance))
      return true;
    excess.measure = measure;
    excess.size = size;
    return false;
  }

  bool isValue(Size size) { return within(Elements, size.elements) && within(ValueBytes, size.bytes); }

  bool fitsLocation(Location location) {
    return isa<FileLineColRange, UnknownLoc>(location) || measure(Attribute(LocationAttr(location)));
  }

  bool fitsAlone(Operation *op) {
    NamedAttrList inherent;
    if (op->getPropertiesStorageSize())
      op->getName().populateInherentAttrs(op, inherent);
    if (!fitsLocation(op->getLoc()) || !measure(Attribute(op->getRawDictionaryAttrs())) ||
        !llvm::all_of(inherent, [&](NamedAttribute named) { return measure(named.getValue()); }))
      return false;

    // The values that spell a variable's contents never reach registers.
    bool isInitializer = op->getParentOp() && op->getParentOp()->getName().getStringRef() == "llvm.mlir.global";
    auto fitsValue = [&](Type type) { return measure(type) && (isInitializer || isValue(sizeOf(type))); };
    if (!llvm::all_of(op->getResultTypes(), fitsValue))
      return false;
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (BlockArgument argument : block.getArguments())
          if (!fitsValue(argument.getType()) || !fitsLocation(argument.getLoc()))
            return false;

    llvm::StringRef name = op->getName().getStringRef();
    if (name == "llvm.insertvalue" && isInitializer && op->getNumResults() == 1)
      return fitsInsertion(op->getResult(0).getType(), dyn_cast_or_null<DenseI64ArrayAttr>(inherent.get("position")));
    if (name != "memref.global" && name != "llvm.mlir.global")
      return true;
    auto alignment = dyn_cast_or_null<IntegerAttr>(inherent.get("alignment"));
    if (alignment && !within(Alignment, alignment.getValue().getLimitedValue()))
      return false;
    auto type = dyn_cast_or_null<TypeAttr>(inherent.get(name == "memref.global" ? "type" : "global_type"));
    return !type || within(inherent.get("constant") ? ConstantBytes : VariableBytes, storedBytes(type.getValue()));
  }

  // To set one element of a constant array, LLVM lists them all.
  bool fitsInsertion(Type type, DenseI64ArrayAttr position) {
    for (uint64_t index : position ? position.asArrayRef() : llvm::ArrayRef<int64_t>()) {
      if (auto array = dyn_cast<LLVM::LLVMArrayType>(type)) {
        if (!within(RepeatedElements, array.getNumElements()))
          return false;
        type = array.getElementType();
      } else if (auto fields = dyn_cast<LLVM::LLVMStructType>(type); fields && index < fields.getBody().size()) {
        type = fields.getBody()[index];
      }
    }
    return true;
  }

  Size sizeOf(Node node) { return sizes.lookup(node.key); }

  uint64_t storedBytes(Type type) {
    auto memref = dyn_cast<MemRefType>(type);
    return memref ? SaturatingMultiply(countOf(memref), sizeOf(memref.getElementType()).bytes) : sizeOf(type).bytes;
  }

  static Nodes partsOf(Node node) {
    Nodes parts;
    auto add = [&](auto part) {
      if (part)
        parts.push_back(part);
    };
    if (node.llvmType)
      llvm::for_each(node.llvmType->subtypes(), add);
    else if (auto structure = dyn_cast_or_null<LLVM::LLVMStructType>(node.type))
      llvm::for_each(structure.getBody(), add);
    else if (node.type)
      node.type.walkImmediateSubElements(add, add);
    else
      node.attribute.walkImmediateSubElements(add, add);
    return parts;
  }

  bool measure(Node root) {
    if (!root.key || sizes.contains(root.key))
      return true;
    // A node comes up twice: to push its parts, and to add them up.
    llvm::SmallVector<std::pair<Node, bool>> pending{{root, false}};
    while (!pending.empty()) {
      auto [node, isExpanded] = pending.pop_back_val();
      if (isExpanded) {
        if (!addUp(node))
          return false;
        continue;
      }
      // This is what a type that contains itself finds.
      Size unfinished;
      unfinished.bytes = UINT64_MAX;
      if (!sizes.try_emplace(node.key, unfinished).second)
        continue;
      pending.push_back({node, true});
      for (Node part : partsOf(node))
        pending.push_back({part, false});
    }
    return true;
  }

  bool addUp(Node node) {
    Size size, contents;
    contents.elements = 0;
    for (Node part : partsOf(node)) {
      Size inner = sizeOf(part);
      size.depth = std::max(size.depth, inner.depth + 1);
      size.debugDepth = std::max(size.debugDepth, inner.debugDepth + 1);
      size.parts = SaturatingAdd(size.parts, inner.parts);
      contents.elements = SaturatingAdd(contents.elements, inner.elements);
      contents.bytes = SaturatingAdd(contents.bytes, inner.bytes);
      references++;
    }
    // Real programs have long chains of debug information, and MLIR handles each of its nodes once.
    if (isa_and_present<LLVM::DINodeAttr>(node.attribute))
      size.depth = size.parts = 1;
    if (isa_and_present<LocationAttr>(node.attribute))
      size.depth = 1;
    // Each dimension of a vector becomes one more nested array.
    if (auto vector = dyn_cast_or_null<VectorType>(node.type))
      size.depth += vector.getRank();
    // A long list that is written out in the input is no trouble.
    if (!within(Depth, size.depth) || !within(DebugDepth, size.debugDepth) ||
        !within(Parts, size.parts, 8 * references))
      return false;
    bool fits = node.attribute ? fitsAttribute(node.attribute)
                : node.type    ? fitsType(node.type, contents, size)
                               : fitsType(node.llvmType, contents, size);
    sizes[node.key] = size;
    return fits;
  }

  bool fitsAttribute(Attribute attribute) {
    if (auto sparse = dyn_cast<SparseElementsAttr>(attribute))
      return within(RepeatedElements, countOf(sparse.getType()));
    auto splat = dyn_cast<DenseIntOrFPElementsAttr>(attribute);
    bool isExpanded = splat && splat.isSplat() && llvm::any_of(splat.getRawData(), [](char byte) { return byte; });
    return !isExpanded || within(RepeatedElements, countOf(splat.getType()));
  }

  bool repeat(Size contents, uint64_t count, Size &size) {
    size.elements = SaturatingMultiply(contents.elements, count);
    size.bytes = SaturatingMultiply(contents.bytes, count);
    return within(TypeBytes, size.bytes);
  }

  bool fitsType(Type type, Size contents, Size &size) {
    if (auto vector = dyn_cast<VectorType>(type))
      return within(ScalableVectors, vector.isScalable()) &&
             within(Elements, countOf(vector)) && repeat(contents, countOf(vector), size);
    if (auto array = dyn_cast<LLVM::LLVMArrayType>(type))
      return repeat(contents, array.getNumElements(), size);
    if (isa<LLVM::LLVMStructType>(type))
      return repeat(contents, 1, size);
    if (isa<ComplexType>(type))
      return repeat(contents, 2, size);
    if (auto memref = dyn_cast<MemRefType>(type))
      return within(Depth, memref.getRank()) && within(TypeBytes, storedBytes(type));
    uint64_t bits = type.isIntOrFloat() ? type.getIntOrFloatBitWidth() : 64;
    size.bytes = llvm::divideCeil(bits, 8);
    // MLIR has an `i0`, and LLVM does not.
    return within(IntegerBits, bits ? bits : UINT64_MAX);
  }

  bool fitsType(llvm::Type *type, Size contents, Size &size) {
    if (auto *vector = llvm::dyn_cast<llvm::VectorType>(type)) {
      llvm::ElementCount count = vector->getElementCount();
      return within(ScalableVectors, count.isScalable()) && within(Elements, count.getKnownMinValue()) &&
             repeat(contents, count.getKnownMinValue(), size);
    }
    if (type->isAggregateType())
      return repeat(contents, type->isArrayTy() ? type->getArrayNumElements() : 1, size);
    uint64_t bits = type->isIntegerTy() || type->isFloatingPointTy() ? type->getScalarSizeInBits() : 64;
    size.bytes = llvm::divideCeil(bits, 8);
    return within(IntegerBits, bits);
  }

  const uint64_t *limits;
  Excess &excess;
  llvm::DenseMap<const void *, Size> sizes;
  uint64_t references = 0;
};

} // namespace

// `limits` has an entry for each `Measure`. The operation need not verify.
extern "C" bool gputargetFits(MlirOperation root, const uint64_t *limits, Excess *excess) {
  return Ruler(limits, *excess).fits(unwrap(root));
}

extern "C" bool gputargetIrFits(LLVMModuleRef module, const uint64_t *limits, Excess *excess) {
  return Ruler(limits, *excess).fits(*llvm::unwrap(module));
}
