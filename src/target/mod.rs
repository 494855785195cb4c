//! Facts about GPUs. Nothing here needs LLVM.

mod amd;
mod builtin;
mod capability;
mod catalogue;
mod database;
mod error;
mod feature;
mod file;
mod launch;
mod layer;
mod limits;
pub(crate) mod matrix;
#[cfg(feature = "mlir")]
#[cfg_attr(not(feature = "run"), expect(dead_code, reason = "only the profile reads some facts"))]
pub(crate) mod memory;
mod name;
mod nvidia;
mod occupancy;
mod options;
mod pin;
mod platform;
#[cfg(feature = "mlir")]
pub(crate) mod ptx;
mod schema;
mod spelling;
mod tensor_map;
mod tuning;
mod version;

pub use amd::{AmdProcessor, AmdSetting, AmdTargetId, L1Cache};
pub use capability::{ComputeTypes, DotProductOps, StorageWidths, SubgroupOps};
pub use database::{Database, Entry};
pub use error::TargetError;
#[cfg(feature = "mlir")]
pub(crate) use error::join;
pub use feature::Feature;
pub use launch::{Dim, Launch, LaunchBounds};
pub use limits::{Chip, Extra, Wgp};
pub use matrix::{
    AnyMma, ElementType, Layout, MatmulProblem, Mma, MmaShape, Operand, OperandHome, SharedMemory,
    TileConfig, WorkgroupMma,
};
pub use nvidia::{NvidiaProcessor, SmVariant};
pub use occupancy::{Limiter, Occupancy, ResourceUse};
pub use platform::{Api, Compatibility, Vendor};
pub use tensor_map::{MapFill, MapSwizzle, TensorMap};
pub use tuning::{EncodingResolver, SizeClass, TuningSeeds, Workload};
pub use version::{CudaVersion, PtxVersion};

use schema::Processor;
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr, sync::Arc};

/// A GPU to compile for: exactly what its `#gputarget.target` attribute holds.
///
/// ```
/// use gputarget::{Feature, Target};
///
/// let target: Target = "AMD Instinct MI300X".parse()?;
/// assert_eq!(target.arch(), "gfx942");
/// assert_eq!(target.subgroup_size(), 64);
/// assert_eq!(target.chip().map(|chip| chip.wgp_count), Some(304));
/// assert!(target.has(Feature::Fp8Fnuz));
/// # Ok::<(), gputarget::TargetError>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Fields", into = "Fields")]
#[doc(alias("cudaDeviceProp", "hipDeviceProp_t"))]
pub struct Target {
    fields: Arc<Fields>,
    processor: Option<&'static Processor>,
    /// Read from the features once, since emitting and simulating ask all the time.
    chosen_wave_size: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    arch: String,
    features: String,
    wgp: Wgp,
    chip: Option<Chip>,
}

impl TryFrom<Fields> for Target {
    type Error = TargetError;

    fn try_from(fields: Fields) -> Result<Self, TargetError> {
        fields.wgp.verify().map_err(TargetError::Invalid)?;
        fields.chip.iter().try_for_each(Chip::verify).map_err(TargetError::Invalid)?;
        let processor = Database::processor(&fields.arch);
        let mut target = Self { processor, fields: Arc::new(fields), chosen_wave_size: None };
        target.chosen_wave_size = target.wave_size_in_features();
        // IREE leaves the architecture of some SPIR-V targets empty.
        if target.arch().is_empty() && !target.is_spirv() {
            return Err(TargetError::Invalid("`arch` must name an architecture".into()));
        }
        target.check_features()?;
        Ok(target)
    }
}

impl From<Target> for Fields {
    fn from(target: Target) -> Self {
        Arc::unwrap_or_clone(target.fields)
    }
}

impl Target {
    pub(crate) fn new(
        arch: String,
        features: String,
        wgp: Wgp,
        chip: Option<Chip>,
    ) -> Result<Self, TargetError> {
        Fields { arch, features, wgp, chip }.try_into()
    }

    /// The CUDA target for a compute capability, in its `a` variant where it has one.
    pub fn from_compute_capability(major: u8, minor: u8) -> Result<Self, TargetError> {
        format!("{major}.{minor}").parse()
    }

    /// The product's name, or the architecture's if it is no product.
    pub fn name(&self) -> &str {
        self.chip().and_then(|chip| chip.sku.as_deref()).unwrap_or(self.arch())
    }

    /// The architecture, such as `sm_90a` or `gfx942`.
    #[doc(alias = "gcnArchName")]
    pub fn arch(&self) -> &str {
        &self.fields.arch
    }

    /// LLVM's features, or the SPIR-V version, capabilities and extensions, separated by commas.
    pub fn features(&self) -> &str {
        &self.fields.features
    }

    /// What one workgroup processor offers.
    pub fn wgp(&self) -> &Wgp {
        &self.fields.wgp
    }

    /// What the product adds. A bare architecture has none.
    pub fn chip(&self) -> Option<&Chip> {
        self.fields.chip.as_ref()
    }

    /// Who makes it.
    pub fn vendor(&self) -> Vendor {
        self.processor.map_or(Vendor::Other, |processor| processor.vendor)
    }

    /// The API that this form of the target is for. The attribute holds none, so an architecture that the
    /// database lacks counts as HIP's if its name starts with `gfx`, and otherwise as CUDA's. Nothing compiles for one.
    pub fn api(&self) -> Api {
        match (self.processor.map(|processor| processor.api), self.is_spirv()) {
            (Some(Api::Cuda | Api::Hip) | None, true) => Api::Vulkan,
            (Some(own), _) => own,
            (None, false) if self.arch().starts_with("gfx") => Api::Hip,
            (None, false) => Api::Cuda,
        }
    }

    /// Whether the processor has a feature.
    pub fn has(&self, feature: Feature) -> bool {
        self.processor.is_some_and(|processor| processor.features.contains(&feature))
    }

    /// Every feature that the processor has.
    pub fn processor_features(&self) -> impl Iterator<Item = Feature> {
        self.processor.into_iter().flat_map(|processor| processor.features.iter().copied())
    }

    /// The facts of an NVIDIA architecture.
    pub fn nvidia(&self) -> Option<&'static NvidiaProcessor> {
        self.processor?.nvidia.as_ref()
    }

    /// The facts of an AMD processor.
    pub fn amd(&self) -> Option<&'static AmdProcessor> {
        self.processor?.amd.as_ref()
    }

    /// The most shared memory that a kernel may declare with a fixed size.
    #[doc(alias = "sharedMemPerBlock")]
    pub fn max_static_shared_bytes(&self) -> u32 {
        let limit = self.nvidia().map_or(u32::MAX, |sm| sm.max_static_shared_bytes);
        limit.min(self.wgp().max_workgroup_memory_bytes)
    }

    /// Whether code built for this target runs on `device`.
    pub fn runs_on(&self, device: &Target) -> Compatibility {
        if self.api() != device.api() {
            return Compatibility::None;
        }
        let runs = match (self.api(), self.nvidia().zip(device.nvidia()), self.amd().zip(device.amd())) {
            (Api::Cuda, Some((ours, theirs)), _) => return ours.runs_on(theirs),
            (Api::Hip, _, Some((ours, theirs))) => {
                (ours.name == theirs.name || ours.covers.contains(&theirs.name))
                    && self.xnack().accepts(device.xnack())
                    && self.sramecc().accepts(device.sramecc())
            }
            _ => self.arch() == device.arch(),
        };
        if runs { Compatibility::Binary } else { Compatibility::None }
    }

    fn processor(&self) -> Option<&'static Processor> {
        self.processor
    }

    fn is_spirv(&self) -> bool {
        self.feature_list().any(|feature| feature.starts_with("spirv:"))
    }

    fn changed(self, change: impl FnOnce(&mut Fields)) -> Result<Self, TargetError> {
        let mut fields = Fields::from(self);
        change(&mut fields);
        fields.try_into()
    }

    /// The device of this architecture with so many processors. A product's rates hold only for the
    /// whole chip, so a slice of one counts as its architecture.
    #[cfg(feature = "run")]
    pub(crate) fn identify(self, product: Option<&Entry>, wgp_count: u32) -> Result<Self, TargetError> {
        let chip = product.map(Entry::target).transpose()?.and_then(|product| {
            let is_same = product.arch() == self.arch() || product.other_arch_name() == Some(self.arch());
            product.chip().filter(|chip| is_same && chip.wgp_count == wgp_count).cloned()
        });
        let (perf_tflops, extra) = Default::default();
        let counted = Chip { wgp_count, sku: None, memory_bandwidth_tbps: None, perf_tflops, extra };
        self.changed(|fields| fields.chip = Some(chip.unwrap_or(counted)))
    }

    /// What other CUDA releases call the architecture.
    fn other_arch_name(&self) -> Option<&'static str> {
        Database::builtin().listed(&self.processor?.name)?.same_as()
    }

    fn with_arch(self, arch: String) -> Result<Self, TargetError> {
        self.changed(|fields| fields.arch = arch)
    }
}

impl FromStr for Target {
    type Err = TargetError;

    /// Looks a name up in the built-in [`Database`].
    fn from_str(name: &str) -> Result<Self, TargetError> {
        Database::builtin().get(name)
    }
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.fields == other.fields
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Fields { arch, features, wgp, chip } = &*self.fields;
        let mut target = f.debug_struct("Target");
        target.field("arch", arch).field("features", features).field("wgp", wgp).field("chip", chip).finish()
    }
}

/// The name, and the architecture if that differs: `h100 (sm_90a)`.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.name() == self.arch() {
            true => f.write_str(self.arch()),
            false => write!(f, "{} ({})", self.name(), self.arch()),
        }
    }
}
