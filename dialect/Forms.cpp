// The target attributes of upstream's dialects, which have no C API. src/attr/ffi.rs mirrors it.

#include "Slice.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVAttributes.h"

using namespace mlir;
using gputarget::Slice;

namespace {

struct UpstreamFields {
  MlirStringRef chip, features;
  bool saysWave64;
};

struct CooperativeMatrix {
  uint32_t m, n, k;
  MlirType a, b, c;
};

// The names are SPIR-V's. An empty vendor is an unknown one.
struct SpirvFields {
  MlirStringRef version, api, vendor;
  Slice<MlirStringRef> capabilities, extensions;
  Slice<CooperativeMatrix> matrices;
  int32_t memory, threads, sizes[3], subgroupSize, minSubgroupSize, maxSubgroupSize;
};

// Reports each name that MLIR does not know.
struct Names {
  MLIRContext *context;
  bool areKnown = true;

  template <typename Enum> Enum one(StringRef kind, MlirStringRef name) {
    std::optional<Enum> value = spirv::symbolizeEnum<Enum>(unwrap(name));
    if (!value) {
      areKnown = false;
      emitError(UnknownLoc::get(context)) << "unknown " << kind << ": " << unwrap(name)
                                          << "; correct it in the target's features, or leave it out";
    }
    return value.value_or(Enum{});
  }

  template <typename Enum> SmallVector<Enum> all(StringRef kind, ArrayRef<MlirStringRef> names) {
    return llvm::map_to_vector(names, [&](MlirStringRef name) { return one<Enum>(kind, name); });
  }
};

spirv::ResourceLimitsAttr limits(Builder b, const SpirvFields &f) {
  auto scope = b.getAttr<spirv::ScopeAttr>(spirv::Scope::Subgroup);
  SmallVector<Attribute> matrices;
  for (auto [m, n, k, left, right, sum] : ArrayRef<CooperativeMatrix>(f.matrices))
    matrices.push_back(b.getAttr<spirv::CooperativeMatrixPropertiesKHRAttr>(
        m, n, k, unwrap(left), unwrap(right), unwrap(sum), unwrap(sum), /*acc_sat=*/false, scope));
  return b.getAttr<spirv::ResourceLimitsAttr>(
      f.memory, f.threads, b.getI32ArrayAttr(f.sizes), f.subgroupSize, f.minSubgroupSize, f.maxSubgroupSize,
      matrices.empty() ? ArrayAttr() : b.getArrayAttr(matrices), /*cooperative_matrix_properties_nv=*/ArrayAttr());
}

} // namespace

// The caller loads each attribute's dialect.
extern "C" {

MlirAttribute gputargetNvvmTargetGet(MlirContext context, MlirStringRef chip, MlirStringRef features) {
  auto usual = NVVM::NVVMTargetAttr::get(unwrap(context));
  return wrap(
      NVVM::NVVMTargetAttr::get(unwrap(context), usual.getO(), usual.getTriple(), unwrap(chip), unwrap(features)));
}

MlirAttribute gputargetRocdlTargetGet(MlirContext context, MlirStringRef chip, MlirStringRef features, bool isWave32) {
  Builder b(unwrap(context));
  auto usual = ROCDL::ROCDLTargetAttr::get(b.getContext());
  auto flags = isWave32 ? b.getDictionaryAttr(b.getNamedAttr("no_wave64", b.getUnitAttr())) : DictionaryAttr();
  return wrap(ROCDL::ROCDLTargetAttr::get(b.getContext(), usual.getO(), usual.getTriple(), unwrap(chip),
                                          unwrap(features), usual.getAbi(), flags));
}

// Null, after a diagnostic, if a name is unknown.
MlirAttribute gputargetSpirvTargetGet(MlirContext context, const SpirvFields *f) {
  Names names{unwrap(context)};
  auto version = names.one<spirv::Version>("version", f->version);
  auto capabilities = names.all<spirv::Capability>("capability", f->capabilities);
  auto extensions = names.all<spirv::Extension>("extension", f->extensions);
  auto api = names.one<spirv::ClientAPI>("API", f->api);
  auto vendor = f->vendor.length ? names.one<spirv::Vendor>("vendor", f->vendor) : spirv::Vendor::Unknown;
  if (!names.areKnown)
    return {nullptr};
  return wrap(spirv::TargetEnvAttr::get(spirv::VerCapExtAttr::get(version, capabilities, extensions, names.context),
                                        limits(Builder(names.context), *f), api, vendor));
}

// False if it is neither `#nvvm.target` nor `#rocdl.target`.
bool gputargetUpstreamFields(MlirAttribute attribute, UpstreamFields *fields) {
  if (auto nvvm = dyn_cast<NVVM::NVVMTargetAttr>(unwrap(attribute)))
    *fields = {wrap(nvvm.getChip()), wrap(nvvm.getFeatures()), nvvm.hasFlag("wave64")};
  else if (auto rocdl = dyn_cast<ROCDL::ROCDLTargetAttr>(unwrap(attribute)))
    *fields = {wrap(rocdl.getChip()), wrap(rocdl.getFeatures()), rocdl.hasFlag("wave64")};
  else
    return false;
  return true;
}

} // extern "C"
