//! Starting points for tiling, and IREE's encoding resolvers.

use super::{Target, layer::table};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, sync::LazyLock};

/// The kind of contraction that is being tiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Workload {
    /// A matrix product.
    Gemm,
    /// A matrix product with block scales.
    ScaledGemm,
    /// A convolution.
    Convolution,
}

/// How much arithmetic a problem does for each byte that it moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SizeClass {
    /// Bound by memory.
    Small,
    /// Between the two bounds.
    Medium,
    /// Bound by arithmetic.
    Large,
    /// Far beyond the point where arithmetic binds.
    VeryLarge,
}

/// Where a search for tile sizes should start.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct TuningSeeds {
    /// Subgroups per workgroup.
    pub subgroups: u32,
    /// Instruction tiles in M and N per subgroup.
    pub mn_tiles: u32,
    /// Instruction tiles in K per subgroup.
    pub k_tiles: u32,
    /// K per subgroup, in bits: divide by the width of an element.
    pub k_bits: u32,
    /// The share of the chip's processors that the workgroups should keep busy.
    pub min_utilization: Option<f32>,
    /// The `mn_tiles` to use when there is work to spare.
    pub boosted_mn_tiles: Option<u32>,
}

type SeedSet = BTreeMap<Workload, BTreeMap<SizeClass, TuningSeeds>>;

static SEEDS: LazyLock<BTreeMap<String, SeedSet>> = LazyLock::new(|| table!("tuning"));

/// How IREE turns a tensor encoding into a layout on a HIP target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EncodingResolver {
    /// Tiles operands for the matrix instructions.
    DataTiling,
    /// Pads rows so that they spread over the L1 cache's sets.
    Padding,
}

impl EncodingResolver {
    /// The unconfigured resolver attribute, as IREE prints it.
    pub fn iree_text(self) -> &'static str {
        match self {
            Self::DataTiling => "#iree_gpu.gpu_encoding_resolver<>",
            Self::Padding => "#iree_gpu.gpu_padding_resolver<>",
        }
    }
}

impl Target {
    /// The tuning seeds for a kind and a size of problem.
    pub fn tuning_seeds(&self, workload: Workload, size: SizeClass) -> TuningSeeds {
        let own = self.processor().and_then(|processor| processor.tuning.as_deref());
        let seeds = |set: &str| SEEDS.get(set)?.get(&workload)?.get(&size).copied();
        own.and_then(seeds).unwrap_or_else(|| SEEDS["default"][&workload][&size])
    }
}
