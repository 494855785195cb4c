//! The shape of a launch, and the bounds that a kernel sets on it.

use super::{Target, error::TargetError, feature::Feature, occupancy::ResourceUse, platform::Api};

/// One dimension of a workgroup or a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
#[allow(clippy::exhaustive_enums, reason = "grids have three dimensions")]
pub enum Dim {
    /// The dimension along which consecutive threads share a subgroup.
    X,
    /// The second dimension.
    Y,
    /// The third dimension.
    Z,
}

impl Dim {
    /// X, Y and Z.
    pub const ALL: [Self; 3] = [Self::X, Self::Y, Self::Z];
}

/// The sizes that a kernel is launched with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias("dim3", "CUlaunchConfig", "cudaLaunchConfig_t"))]
pub struct Launch {
    /// Workgroups in x, y and z.
    pub grid: [u32; 3],
    /// Threads of a workgroup in x, y and z.
    pub block: [u32; 3],
    /// Dynamic shared memory of each workgroup.
    pub dynamic_shared_bytes: u32,
    /// Workgroups of a cluster in x, y and z. Without it, a kernel's own cluster size holds.
    pub cluster: Option<[u32; 3]>,
}

impl Launch {
    /// A launch without dynamic shared memory.
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { grid, block, dynamic_shared_bytes: 0, cluster: None }
    }

    /// Launches this many workgroups in x, y and z.
    #[doc(alias = "gridDim")]
    pub fn with_grid(self, grid: [u32; 3]) -> Self {
        Self { grid, ..self }
    }

    /// Gives each workgroup this many threads in x, y and z.
    #[doc(alias = "blockDim")]
    pub fn with_block(self, block: [u32; 3]) -> Self {
        Self { block, ..self }
    }

    /// Gives each workgroup dynamic shared memory.
    #[doc(alias = "sharedMemBytes")]
    pub fn with_dynamic_shared_bytes(self, dynamic_shared_bytes: u32) -> Self {
        Self { dynamic_shared_bytes, ..self }
    }

    /// Groups the workgroups in clusters of this size, which must divide the grid.
    #[doc(alias = "clusterDim")]
    pub fn with_cluster(self, size: [u32; 3]) -> Self {
        Self { cluster: Some(size), ..self }
    }
}

/// What a kernel promises about its launches, so that it compiles to better code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "__launch_bounds__")]
pub struct LaunchBounds {
    /// The most threads of a workgroup.
    pub max_threads: Option<u32>,
    /// The only workgroup size that it may be launched with.
    pub required_size: Option<[u32; 3]>,
    /// How many workgroups should fit one processor, which limits registers.
    pub min_workgroups: Option<u32>,
    /// The workgroups of a cluster in x, y and z.
    pub cluster_size: Option<[u32; 3]>,
}

impl LaunchBounds {
    /// Any launch that the target allows.
    pub fn none() -> Self {
        Self::default()
    }

    /// Workgroups of any shape with at most this many threads.
    #[doc(alias("maxntid", "amdgpu_flat_work_group_size"))]
    pub fn max_threads(threads: u32) -> Self {
        Self::none().with_max_threads(threads)
    }

    /// Workgroups of exactly this size.
    #[doc(alias("reqntid", "reqd_work_group_size"))]
    pub fn required_size(size: [u32; 3]) -> Self {
        Self::none().with_required_size(size)
    }

    /// Allows workgroups of at most this many threads.
    pub fn with_max_threads(self, threads: u32) -> Self {
        Self { max_threads: Some(threads), ..self }
    }

    /// Allows only workgroups of exactly this size.
    pub fn with_required_size(self, size: [u32; 3]) -> Self {
        Self { required_size: Some(size), ..self }
    }

    /// Asks that this many workgroups fit one processor.
    #[doc(alias("minBlocksPerMultiprocessor", "minnctapersm"))]
    pub fn with_min_workgroups(self, workgroups: u32) -> Self {
        Self { min_workgroups: Some(workgroups), ..self }
    }

    /// Launches workgroups in clusters of this size.
    #[doc(alias = "__cluster_dims__")]
    pub fn with_cluster_size(self, size: [u32; 3]) -> Self {
        Self { cluster_size: Some(size), ..self }
    }

    /// The most threads that a workgroup within these bounds has on a target.
    pub fn thread_limit(&self, target: &Target) -> u32 {
        let required = self.required_size.map(|size| volume(size).try_into().unwrap_or(u32::MAX));
        required.or(self.max_threads).unwrap_or(target.wgp().max_thread_count_per_workgroup)
    }
}

fn volume(size: [u32; 3]) -> u64 {
    size.iter().fold(1, |product: u64, &n| product.saturating_mul(n.into()))
}

impl Target {
    /// Checks that the grid, the cluster, the workgroup and the shared memory fit.
    pub fn check_launch(&self, launch: &Launch) -> Result<(), TargetError> {
        self.check_block(launch.block)?;
        for dim in Dim::ALL {
            let (count, size) = (launch.grid[dim as usize], launch.block[dim as usize]);
            let max = self.max_grid_size(dim);
            self.check_range(&format!("the grid's size in {dim}"), count.into(), 1, max.into())?;
            // An HSA dispatch packet holds the grid as 32-bit counts of threads.
            if self.api() == Api::Hip {
                let threads = u64::from(count) * u64::from(size);
                self.check_range(&format!("the grid's threads in {dim}"), threads, 1, u32::MAX.into())?;
            }
        }
        launch.cluster.map_or(Ok(()), |size| self.check_cluster(size))?;
        self.check_shared_bytes(launch.dynamic_shared_bytes.into())
    }

    /// Checks that some launch can meet the bounds.
    pub fn check_bounds(&self, bounds: &LaunchBounds) -> Result<(), TargetError> {
        if let Some(threads) = bounds.max_threads {
            self.check_threads(threads.into())?;
        }
        if let Some(size) = bounds.required_size {
            self.check_block(size)?;
            let max = bounds.max_threads.unwrap_or(u32::MAX);
            self.check_range("the required threads of this kernel", volume(size), 1, max.into())?;
        }
        if let Some(workgroups) = bounds.min_workgroups {
            let threads = bounds.thread_limit(self);
            let most = self.occupancy(&ResourceUse::new(threads, 0, 0))?.workgroups;
            let what = format!("the number of resident workgroups of {threads} threads");
            self.check_range(&what, workgroups.into(), 1, most.into())?;
        }
        bounds.cluster_size.map_or(Ok(()), |size| self.check_cluster(size))
    }

    fn check_cluster(&self, size: [u32; 3]) -> Result<(), TargetError> {
        let most = self.nvidia().and_then(|sm| sm.max_cluster_size).filter(|_| self.has(Feature::Clusters));
        self.check_range("the workgroups of a cluster", volume(size), 1, most.unwrap_or(1).into())
    }

    /// A stored or imported target may claim a larger grid than its processor launches.
    fn max_grid_size(&self, dim: Dim) -> u32 {
        let claimed = self.wgp().max_workgroup_counts[dim as usize];
        let processor = self.processor().filter(|_| matches!(self.api(), Api::Cuda | Api::Hip));
        let real = processor.and_then(|processor| processor.max_workgroup_counts);
        real.map_or(claimed, |real| claimed.min(real[dim as usize]))
    }

    pub(crate) fn check_shared_bytes(&self, bytes: u64) -> Result<(), TargetError> {
        let max = self.wgp().max_workgroup_memory_bytes;
        self.check_range("the bytes of shared memory of a workgroup", bytes, 0, max.into())
    }

    pub(crate) fn check_threads(&self, threads: u64) -> Result<(), TargetError> {
        let max = self.wgp().max_thread_count_per_workgroup;
        self.check_range("the threads of a workgroup", threads, 1, max.into())
    }

    fn check_block(&self, block: [u32; 3]) -> Result<(), TargetError> {
        for dim in Dim::ALL {
            let max = self.wgp().max_workgroup_sizes[dim as usize];
            let what = format!("the workgroup's size in {dim}");
            self.check_range(&what, block[dim as usize].into(), 1, max.into())?;
        }
        self.check_threads(volume(block))
    }

    pub(crate) fn check_range(&self, what: &str, value: u64, min: u64, max: u64) -> Result<(), TargetError> {
        match (min..=max).contains(&value) {
            true => Ok(()),
            false => Err(TargetError::Limit { target: self.to_string(), what: what.into(), value, min, max }),
        }
    }
}
