//! The facts that the attributes carry: one workgroup processor's, and the chip's.

use super::{
    capability::{ComputeTypes, DotProductOps, StorageWidths, SubgroupOps},
    layer::layered,
    matrix::{Mma, WorkgroupMma},
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

layered! {
    /// What one workgroup processor (an SM, a CU or a WGP) offers and allows.
    #[doc(alias("SM", "CU", "multiprocessor"))]
    pub struct Wgp / WgpLayer {
        /// Scalar types that arithmetic works on.
        pub compute: ComputeTypes,
        /// Widths that buffers can hold.
        pub storage: StorageWidths,
        /// Operations across a subgroup.
        pub subgroup: SubgroupOps,
        /// Dot-product instructions.
        pub dot: DotProductOps = DotProductOps::empty(),
        /// Matrix instructions, in order of preference.
        pub mma: Vec<Mma> = Vec::new(),
        /// Matrix instructions with block scales, in order of preference.
        pub scaled_mma: Vec<Mma> = Vec::new(),
        /// Matrix instructions that work for several subgroups, on factors in shared memory.
        pub workgroup_mma: Vec<WorkgroupMma> = Vec::new(),
        /// The subgroup sizes that a kernel can choose from. The first is the default.
        pub subgroup_size_choices: Vec<u32>,
        /// The largest workgroup in x, y and z.
        #[doc(alias = "maxThreadsDim")]
        pub max_workgroup_sizes: [u32; 3],
        /// The most threads in one workgroup.
        #[doc(alias = "maxThreadsPerBlock")]
        pub max_thread_count_per_workgroup: u32,
        /// The most shared memory of one workgroup, static and dynamic together.
        #[doc(alias("sharedMemPerBlockOptin", "LDS"))]
        pub max_workgroup_memory_bytes: u32,
        /// The largest grid in x, y and z, in workgroups.
        #[doc(alias = "maxGridSize")]
        pub max_workgroup_counts: [u32; 3],
        /// The widest load of one thread.
        pub max_load_instruction_bits: Option<u32> = None,
        /// How many SIMD units share the processor.
        pub simds_per_wgp: Option<u32> = None,
        /// The vector register space of one thread.
        pub vgpr_space_bits: Option<u32> = None,
        /// The widths in bits of direct copies from global to shared memory.
        pub dma_sizes: Vec<u32> = Vec::new(),
        /// How many banks shared memory has.
        pub workgroup_memory_bank_count: Option<u32> = None,
        /// Further facts by name.
        pub extra: BTreeMap<String, Extra> = BTreeMap::new(),
    }
}

layered! {
    /// What a product adds to its architecture.
    pub struct Chip / ChipLayer {
        /// How many workgroup processors it has.
        #[doc(alias = "multiProcessorCount")]
        pub wgp_count: u32,
        /// The product's name in the database.
        pub sku: Option<String> = None,
        /// Peak memory bandwidth in TB/s.
        pub memory_bandwidth_tbps: Option<f32> = None,
        /// Peak dense rates in TFLOP/s, by the name of a compute type (`fp16`, `int8`).
        pub perf_tflops: BTreeMap<String, f32> = BTreeMap::new(),
        /// Further facts by name.
        pub extra: BTreeMap<String, Extra> = BTreeMap::new(),
    }
}

/// A value in an `extra` dictionary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a boolean, a number, a string or { mlir = \"...\" }")]
#[non_exhaustive]
pub enum Extra {
    /// A boolean attribute.
    Bool(bool),
    /// An `i64` attribute.
    Integer(i64),
    /// An `f64` attribute.
    Float(f64),
    /// A string attribute.
    String(String),
    /// Any other attribute.
    Other {
        /// The attribute as MLIR prints it.
        mlir: String,
    },
}

/// The attributes hold limits as positive `i32`s.
fn check_limit(name: &str, value: u32) -> Result<(), String> {
    if value == 0 || i32::try_from(value).is_err() {
        return Err(format!("`{name}` must be from 1 to {}, not {value}", i32::MAX));
    }
    Ok(())
}

fn check_extra(extra: &BTreeMap<String, Extra>) -> Result<(), String> {
    match extra.contains_key("") {
        true => Err("a key in `extra` is empty; give it a name".into()),
        false => Ok(()),
    }
}

impl Wgp {
    /// The rules of the attribute's verifier, for targets made without MLIR.
    pub(crate) fn verify(&self) -> Result<(), String> {
        if self.compute.is_empty() || self.storage.is_empty() {
            return Err("`compute` and `storage` must each name at least one type".into());
        }
        if self.subgroup_size_choices.is_empty() {
            return Err("`subgroup_size_choices` must hold at least one size".into());
        }
        if let Some(size) = self.subgroup_size_choices.iter().find(|s| !s.is_power_of_two()) {
            return Err(format!("`subgroup_size_choices` must hold powers of two, not {size}"));
        }
        let limits: [(&str, &[u32]); 10] = [
            ("subgroup_size_choices", &self.subgroup_size_choices),
            ("max_workgroup_sizes", &self.max_workgroup_sizes),
            ("max_thread_count_per_workgroup", &[self.max_thread_count_per_workgroup]),
            ("max_workgroup_memory_bytes", &[self.max_workgroup_memory_bytes]),
            ("max_workgroup_counts", &self.max_workgroup_counts),
            ("max_load_instruction_bits", self.max_load_instruction_bits.as_slice()),
            ("simds_per_wgp", self.simds_per_wgp.as_slice()),
            ("vgpr_space_bits", self.vgpr_space_bits.as_slice()),
            ("dma_sizes", &self.dma_sizes),
            ("workgroup_memory_bank_count", self.workgroup_memory_bank_count.as_slice()),
        ];
        for (name, values) in limits {
            values.iter().try_for_each(|&value| check_limit(name, value))?;
        }
        if let Some(mma) = self.mma.iter().find(|mma| mma.is_scaled()) {
            return Err(format!("{mma} belongs in `scaled_mma`, not in `mma`"));
        }
        if let Some(scaled) = self.scaled_mma.iter().find(|mma| !mma.is_scaled()) {
            return Err(format!("{scaled} belongs in `mma`, not in `scaled_mma`"));
        }
        check_extra(&self.extra)
    }
}

impl Chip {
    pub(crate) fn verify(&self) -> Result<(), String> {
        check_limit("wgp_count", self.wgp_count)?;
        for name in self.perf_tflops.keys() {
            if !ComputeTypes::all().iter().any(|flag| flag.to_string() == *name) {
                let names = ComputeTypes::all();
                return Err(format!("`perf_tflops` has the key `{name}`; use one of {names}"));
            }
        }
        let mut rates = self.perf_tflops.values().chain(&self.memory_bandwidth_tbps);
        if let Some(rate) = rates.find(|rate| !(rate.is_finite() && **rate > 0.0)) {
            return Err(format!("a bandwidth or a rate must be positive and finite, not {rate}"));
        }
        check_extra(&self.extra)
    }
}
