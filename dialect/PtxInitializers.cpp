// NVPTX writes an array's elements end to end, although its code steps over their padding.
// src/compile/nvidia/repair.rs mirrors it.

#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace {

// Whether a part of an aggregate has fewer bits than it takes in memory.
bool hasPadding(Type *type, const DataLayout &layout) {
  if (type->isAggregateType())
    return any_of(type->subtypes(), [&](Type *part) { return hasPadding(part, layout); });
  return layout.getTypeSizeInBits(type) != layout.getTypeAllocSizeInBits(type) ||
         (type->isIntOrIntVectorTy() && !isPowerOf2_32(type->getScalarSizeInBits() / 8));
}

// The same memory, with each such part as the bytes that it takes. Null if its bits are not known.
Constant *withPadding(Constant *value, const DataLayout &layout) {
  Type *type = value->getType();
  LLVMContext &context = type->getContext();
  if (!hasPadding(type, layout))
    return value;
  uint64_t size = layout.getTypeAllocSize(type);
  auto zeros = [&](uint64_t count) { return Constant::getNullValue(ArrayType::get(Type::getInt8Ty(context), count)); };
  if (isa<UndefValue>(value) || value->isNullValue())
    return zeros(size);
  if (!type->isAggregateType()) {
    APInt bits(8 * size, 0);
    auto *vector = dyn_cast<FixedVectorType>(type);
    for (unsigned index = 0; index < (vector ? vector->getNumElements() : 1); index++) {
      Constant *element = vector ? value->getAggregateElement(index) : value;
      if (auto *integer = dyn_cast<ConstantInt>(element))
        bits.insertBits(integer->getValue(), index * type->getScalarSizeInBits());
      else if (auto *number = dyn_cast<ConstantFP>(element))
        bits.insertBits(number->getValue().bitcastToAPInt(), index * type->getScalarSizeInBits());
      else if (!isa<UndefValue>(element))
        return nullptr;
    }
    SmallVector<uint8_t> bytes;
    for (uint64_t index = 0; index < size; index++)
      bytes.push_back(bits.extractBitsAsZExtValue(8, 8 * index));
    return ConstantDataArray::get(context, bytes);
  }
  auto *record = dyn_cast<StructType>(type);
  SmallVector<Constant *> parts;
  uint64_t end = 0;
  for (unsigned index = 0; Constant *part = value->getAggregateElement(index); index++) {
    uint64_t start = record ? layout.getStructLayout(record)->getElementOffset(index) : end;
    if (start > end)
      parts.push_back(zeros(start - end));
    parts.push_back(withPadding(part, layout));
    if (!parts.back())
      return nullptr;
    end = start + layout.getTypeAllocSize(part->getType());
  }
  if (size > end)
    parts.push_back(zeros(size - end));
  return ConstantStruct::getAnon(context, parts, /*Packed=*/true);
}

} // namespace

extern "C" void gputargetPadPtxInitializers(LLVMModuleRef module) {
  const DataLayout &layout = unwrap(module)->getDataLayout();
  for (GlobalVariable &global : unwrap(module)->globals()) {
    Constant *value = global.hasInitializer() ? global.getInitializer() : nullptr;
    if (!value || !value->getType()->isAggregateType() || isa<UndefValue>(value) || value->isNullValue())
      continue;
    if (Constant *padded = withPadding(value, layout); padded && padded != value) {
      global.setAlignment(global.getAlign().value_or(layout.getPrefTypeAlign(value->getType())));
      global.replaceInitializer(padded);
    }
  }
}
