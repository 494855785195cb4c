// The C API of the attributes. src/attr/ffi.rs mirrors it.

#include "Dialect.h"
#include "Slice.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Registration.h"
#include "mlir/CAPI/Support.h"

using namespace mlir;
using namespace gputarget;

namespace {

// Zero stands for an absent limit, and a null attribute for an absent one.
struct WgpFields {
  ComputeTypes compute;
  StorageWidths storage;
  SubgroupOps subgroup;
  DotProductOps dot;
  Slice<Mma> mma;
  Slice<ScaledMma> scaledMma;
  Slice<WorkgroupMma> workgroupMma;
  Slice<int32_t> subgroupSizes, sizes, counts, dmaSizes;
  int32_t threads, memory, loadBits, simds, vgprBits, banks;
  MlirAttribute extra;
};

struct ChipFields {
  int32_t count;
  MlirAttribute sku, bandwidth, rates, extra;
};

struct TargetFields {
  MlirStringRef arch, features;
  MlirAttribute wgp, chip;
};

std::optional<int32_t> present(int32_t limit) { return limit ? std::optional(limit) : std::nullopt; }

template <typename T> T as(MlirAttribute attribute) { return cast_if_present<T>(unwrap(attribute)); }

} // namespace

extern "C" {

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(GpuTarget, gputarget, GpuTargetDialect)

bool gputargetIsWgp(MlirAttribute attribute) { return isa<TargetWgpAttr>(unwrap(attribute)); }
bool gputargetIsChip(MlirAttribute attribute) { return isa<TargetChipAttr>(unwrap(attribute)); }
bool gputargetIsTarget(MlirAttribute attribute) { return isa<TargetAttr>(unwrap(attribute)); }

MlirAttribute gputargetWgpGet(MlirContext context, const WgpFields *f) {
  unwrap(context)->getOrLoadDialect<GpuTargetDialect>();
  return wrap(TargetWgpAttr::get(unwrap(context), f->compute, f->storage, f->subgroup, f->dot, f->mma, f->scaledMma,
                                 f->workgroupMma, f->subgroupSizes, f->sizes, f->threads, f->memory, f->counts,
                                 present(f->loadBits), present(f->simds), present(f->vgprBits), f->dmaSizes,
                                 present(f->banks), as<DictionaryAttr>(f->extra)));
}

MlirAttribute gputargetChipGet(MlirContext context, const ChipFields *f) {
  return wrap(TargetChipAttr::get(unwrap(context), f->count, as<StringAttr>(f->sku), as<FloatAttr>(f->bandwidth),
                                  as<DictionaryAttr>(f->rates), as<DictionaryAttr>(f->extra)));
}

MlirAttribute gputargetTargetGet(MlirContext context, const TargetFields *f) {
  return wrap(TargetAttr::get(unwrap(context), unwrap(f->arch), unwrap(f->features), as<TargetWgpAttr>(f->wgp),
                              as<TargetChipAttr>(f->chip)));
}

void gputargetWgpFields(MlirAttribute attribute, WgpFields *fields) {
  auto a = as<TargetWgpAttr>(attribute);
  *fields = {a.getCompute(), a.getStorage(), a.getSubgroup(), a.getDot(), a.getMma(), a.getScaledMma(),
             a.getWorkgroupMma(), a.getSubgroupSizeChoices(), a.getMaxWorkgroupSizes(), a.getMaxWorkgroupCounts(),
             a.getDmaSizes(), a.getMaxThreadCountPerWorkgroup(), a.getMaxWorkgroupMemoryBytes(),
             a.getMaxLoadInstructionBits().value_or(0), a.getSimdsPerWgp().value_or(0),
             a.getVgprSpaceBits().value_or(0), a.getWorkgroupMemoryBankCount().value_or(0), wrap(a.getExtra())};
}

void gputargetChipFields(MlirAttribute attribute, ChipFields *fields) {
  auto a = as<TargetChipAttr>(attribute);
  *fields = {a.getWgpCount(), wrap(Attribute(a.getSku())), wrap(a.getMemoryBandwidthTbps()), wrap(a.getPerfTflops()),
             wrap(a.getExtra())};
}

void gputargetTargetFields(MlirAttribute attribute, TargetFields *fields) {
  auto a = as<TargetAttr>(attribute);
  *fields = {wrap(a.getArch()), wrap(a.getFeatures()), wrap(a.getWgp()), wrap(a.getChip())};
}

} // extern "C"
