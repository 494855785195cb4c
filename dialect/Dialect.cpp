// Syntax and verification of the attributes.

#include "Dialect.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include <cmath>

using namespace mlir;
using EmitError = function_ref<InFlightDiagnostic()>;

namespace gputarget {
namespace {

constexpr StringLiteral mmaNames[] = {
#include "MmaNames.inc"
};

constexpr StringLiteral workgroupMmaNames[] = {
#include "WorkgroupMmaNames.inc"
};

StringRef nameOf(Mma mma) { return mmaNames[static_cast<size_t>(mma)]; }

ParseResult parseName(AsmParser &parser, Mma &mma, bool scaled) {
  SMLoc location = parser.getCurrentLocation();
  StringRef name;
  if (parser.parseKeyword(&name))
    return failure();
  const auto *found = llvm::find(mmaNames, name);
  if (found == std::end(mmaNames) || name.contains("_SCALE_") != scaled)
    return parser.emitError(location, "`") << name << "` is no " << (scaled ? "scaled" : "unscaled")
                                           << " matrix instruction";
  mma = static_cast<Mma>(found - mmaNames);
  return success();
}

ParseResult parseItem(AsmParser &parser, int32_t &value) { return parser.parseInteger(value); }

ParseResult parseItem(AsmParser &parser, Mma &mma) {
  return failure(parser.parseLess() || parseName(parser, mma, false) || parser.parseGreater());
}

ParseResult parseItem(AsmParser &parser, WorkgroupMma &mma) {
  SMLoc location = parser.getCurrentLocation();
  StringRef name;
  if (parser.parseLess() || parser.parseKeyword(&name))
    return failure();
  const auto *found = llvm::find(workgroupMmaNames, name);
  if (found == std::end(workgroupMmaNames))
    return parser.emitError(location, "`") << name << "` is no matrix instruction of a workgroup";
  mma = static_cast<WorkgroupMma>(found - workgroupMmaNames);
  return parser.parseGreater();
}

ParseResult parseItem(AsmParser &parser, ScaledMma &mma) {
  auto field = [&](StringRef key, Type &type) {
    return parser.parseComma() || parser.parseKeyword(key) || parser.parseEqual() || parser.parseType(type);
  };
  SMLoc location = parser.getCurrentLocation();
  Type accumulator;
  if (parser.parseLess() || parser.parseKeyword("intrinsic") || parser.parseEqual() ||
      parseName(parser, mma.intrinsic, true) || field("lhs_elem_type", mma.lhs) ||
      field("rhs_elem_type", mma.rhs) || field("acc_elem_type", accumulator) || parser.parseGreater())
    return failure();
  auto isFactor = [](Type type) {
    return isa<Float8E4M3FNType, Float8E5M2Type, Float8E4M3FNUZType, Float8E5M2FNUZType, Float8E8M0FNUType,
               Float6E2M3FNType, Float6E3M2FNType, Float4E2M1FNType>(type);
  };
  if (!isFactor(mma.lhs) || !isFactor(mma.rhs) || !accumulator.isF32())
    return parser.emitError(location, "a scaled instruction multiplies floats of at most 8 bits into f32");
  return success();
}

void printItem(AsmPrinter &printer, int32_t value) { printer << value; }

void printItem(AsmPrinter &printer, Mma mma) { printer << '<' << nameOf(mma) << '>'; }

void printItem(AsmPrinter &printer, WorkgroupMma mma) {
  printer << '<' << workgroupMmaNames[static_cast<size_t>(mma)] << '>';
}

void printItem(AsmPrinter &printer, const ScaledMma &mma) {
  printer << "<intrinsic = " << nameOf(mma.intrinsic) << ", lhs_elem_type = " << mma.lhs
          << ", rhs_elem_type = " << mma.rhs << ", acc_elem_type = f32>";
}

template <typename T> FailureOr<SmallVector<T>> parseList(AsmParser &parser) {
  SmallVector<T> items;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                     [&] { return parseItem(parser, items.emplace_back()); }))
    return failure();
  return items;
}

template <typename T> void printList(AsmPrinter &printer, ArrayRef<T> items) {
  printer << '[';
  llvm::interleaveComma(items, printer, [&](const T &item) { printItem(printer, item); });
  printer << ']';
}

ArrayRef<int32_t> asList(const std::optional<int32_t> &value) {
  return value ? ArrayRef<int32_t>(*value) : ArrayRef<int32_t>();
}

bool isRate(Attribute attribute) {
  auto rate = dyn_cast<FloatAttr>(attribute);
  return rate && rate.getType().isF32() && rate.getValueAsDouble() > 0 && std::isfinite(rate.getValueAsDouble());
}

} // namespace

LogicalResult TargetWgpAttr::verify(EmitError emitError, ComputeTypes compute, StorageWidths storage, SubgroupOps,
                                    DotProductOps, ArrayRef<Mma>, ArrayRef<ScaledMma>, ArrayRef<WorkgroupMma>,
                                    ArrayRef<int32_t> subgroupSizes, ArrayRef<int32_t> sizes, int32_t threads,
                                    int32_t memory, ArrayRef<int32_t> counts,
                                    std::optional<int32_t> loadBits, std::optional<int32_t> simds,
                                    std::optional<int32_t> vgprBits, ArrayRef<int32_t> dmaSizes,
                                    std::optional<int32_t> banks, DictionaryAttr) {
  if (compute == ComputeTypes::None || storage == StorageWidths::None)
    return emitError() << "`compute` and `storage` must each name at least one type";
  if (subgroupSizes.empty())
    return emitError() << "`subgroup_size_choices` must hold at least one size";
  if (sizes.size() != 3 || counts.size() != 3)
    return emitError() << "`max_workgroup_sizes` and `max_workgroup_counts` must each have three dimensions";
  const std::pair<StringRef, ArrayRef<int32_t>> limits[] = {
      {"subgroup_size_choices", subgroupSizes}, {"max_workgroup_sizes", sizes},
      {"max_thread_count_per_workgroup", threads}, {"max_workgroup_memory_bytes", memory},
      {"max_workgroup_counts", counts}, {"max_load_instruction_bits", asList(loadBits)},
      {"simds_per_wgp", asList(simds)}, {"vgpr_space_bits", asList(vgprBits)},
      {"dma_sizes", dmaSizes}, {"workgroup_memory_bank_count", asList(banks)}};
  for (auto [name, values] : limits)
    for (int32_t value : values)
      if (value <= 0)
        return emitError() << '`' << name << "` must be from 1 to 2147483647, not " << value;
  for (int32_t size : subgroupSizes)
    if (!llvm::isPowerOf2_32(size))
      return emitError() << "`subgroup_size_choices` must hold powers of two, not " << size;
  return success();
}

LogicalResult TargetChipAttr::verify(EmitError emitError, int32_t count, StringAttr, FloatAttr bandwidth,
                                     DictionaryAttr rates, DictionaryAttr) {
  if (count <= 0)
    return emitError() << "`wgp_count` must be from 1 to 2147483647, not " << count;
  if (bandwidth && !isRate(bandwidth))
    return emitError() << "`memory_bandwidth_tbps` must be a positive f32, such as `2.0 : f32`";
  for (NamedAttribute rate : rates ? rates.getValue() : ArrayRef<NamedAttribute>()) {
    auto type = symbolizeComputeTypes(rate.getName());
    if (!type || !llvm::isPowerOf2_32(static_cast<uint32_t>(*type)) || !isRate(rate.getValue()))
      return emitError() << "`perf_tflops` must map compute types to positive f32s, such as `fp16 = 2.0 : f32`";
  }
  return success();
}

LogicalResult TargetAttr::verify(EmitError emitError, StringRef arch, StringRef features, TargetWgpAttr,
                                 TargetChipAttr) {
  // IREE leaves the architecture of some SPIR-V targets empty.
  if (arch.empty() && !features.contains("spirv:"))
    return emitError() << "`arch` must name an architecture";
  return success();
}

LogicalResult GpuTargetDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  if (attribute.getName() == "gputarget.target" && !isa<TargetAttr>(attribute.getValue()))
    return op->emitError("`gputarget.target` must be a #gputarget.target attribute");
  return success();
}

} // namespace gputarget

#include "Dialect.cpp.inc"
#include "Enums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "Attributes.cpp.inc"

void gputarget::GpuTargetDialect::initialize() { addAttributes<TargetAttr, TargetWgpAttr, TargetChipAttr>(); }
