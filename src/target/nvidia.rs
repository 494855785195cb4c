//! NVIDIA's streaming multiprocessors.

use super::{
    layer::layered,
    platform::Compatibility,
    version::{CudaVersion, PtxVersion},
};
use serde::{Deserialize, Serialize};

/// Which devices may run code built for an SM architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SmVariant {
    /// No suffix: this compute capability and, as PTX, every later one.
    Portable,
    /// The suffix `f`: later members of the same family.
    Family,
    /// The suffix `a`: this compute capability alone.
    Specific,
}

layered! {
    /// The facts of one `sm_` architecture.
    pub struct NvidiaProcessor / NvidiaLayer {
        /// The real architecture's name, such as `sm_90a`.
        pub name: String,
        /// The virtual architecture's name, such as `compute_90a`.
        pub virtual_name: String,
        /// The generation, such as `Hopper`.
        pub generation: String,
        /// The compute capability as major and minor.
        pub capability: (u8, u8),
        /// The meaning of the name's suffix.
        pub variant: SmVariant = SmVariant::Portable,
        /// Whether it is part of a Tegra system on a chip, which shares cubins with no other.
        pub tegra: bool = false,
        /// The oldest PTX version that can name it.
        pub min_ptx: PtxVersion,
        /// The first CUDA release that supports it.
        pub first_cuda: Option<CudaVersion> = None,
        /// The last CUDA release that supports it, if it was dropped.
        pub last_cuda: Option<CudaVersion> = None,
        /// The most resident threads on one SM.
        pub max_threads_per_sm: u32,
        /// The most resident workgroups on one SM.
        pub max_blocks_per_sm: u32,
        /// The 32-bit registers of one SM.
        pub registers_per_sm: u32,
        /// The most registers of one workgroup.
        pub max_registers_per_block: Option<u32> = None,
        /// The most registers of one thread.
        pub max_registers_per_thread: Option<u32> = None,
        /// A warp's registers are allocated in multiples of this.
        pub register_granule: Option<u32> = None,
        /// How many parts, each with its own registers, an SM has.
        pub partitions: Option<u32> = None,
        /// A workgroup launches only if it would fit an SM of this many parts.
        pub launch_partitions: Option<u32> = None,
        /// The shared memory of one SM.
        pub shared_bytes_per_sm: u32,
        /// The most shared memory that a kernel may declare statically.
        pub max_static_shared_bytes: u32,
        /// Shared memory that the driver takes from each workgroup's allocation.
        pub reserved_shared_bytes: u32 = 0,
        /// Shared memory is allocated in multiples of this.
        pub shared_granule: Option<u32> = None,
        /// The most workgroups in a cluster that every device can launch.
        pub max_cluster_size: Option<u32> = None,
    }
}

impl NvidiaProcessor {
    pub(crate) fn runs_on(&self, device: &Self) -> Compatibility {
        let (ours, theirs) = (self.capability, device.capability);
        let same_line = ours.0 == theirs.0 && ours.1 <= theirs.1 && !self.tegra && !device.tegra;
        match self.variant {
            _ if ours == theirs => Compatibility::Binary,
            SmVariant::Portable | SmVariant::Family if same_line => Compatibility::Binary,
            SmVariant::Portable if ours < theirs => Compatibility::Ptx,
            _ => Compatibility::None,
        }
    }
}
