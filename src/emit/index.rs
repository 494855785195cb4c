//! Where a thread is in its subgroup, workgroup, cluster and grid.

use super::{
    Builder, DeviceOp, Result,
    backend::{ClusterRegister, Register},
};
use crate::target::Dim;
use melior::ir::Value;

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// The thread's position in its workgroup, as an `i32`.
    #[doc(alias("threadIdx"))]
    #[track_caller]
    pub fn thread_id(&self, dim: Dim) -> Result<Value<'c, 'a>> {
        self.located(|b| b.backend().read(b, Register::ThreadId, dim, (0, b.max_block_size(dim).into())))
    }

    /// The workgroup's position in the grid, as an `i32`.
    #[doc(alias("blockIdx"))]
    #[track_caller]
    pub fn block_id(&self, dim: Dim) -> Result<Value<'c, 'a>> {
        self.located(|b| b.backend().read(b, Register::BlockId, dim, (0, b.max_grid_size(dim))))
    }

    /// The threads of a workgroup, as an `i32`. A constant if the kernel requires a size.
    #[doc(alias("blockDim"))]
    #[track_caller]
    pub fn block_size(&self, dim: Dim) -> Result<Value<'c, 'a>> {
        self.located(|b| match b.bounds().required_size {
            Some(size) => Ok(b.i32(size[dim as usize])),
            None => b.backend().read(b, Register::BlockSize, dim, (1, u64::from(b.max_block_size(dim)) + 1)),
        })
    }

    /// The workgroups of the grid, as an `i32`.
    #[doc(alias("gridDim"))]
    #[track_caller]
    pub fn grid_size(&self, dim: Dim) -> Result<Value<'c, 'a>> {
        self.located(|b| b.backend().read(b, Register::GridSize, dim, (1, b.max_grid_size(dim) + 1)))
    }

    /// `block_id * block_size + thread_id`, as an `i64`, which no grid overflows.
    #[doc(alias("get_global_id"))]
    #[track_caller]
    pub fn global_id(&self, dim: Dim) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            let [block, size, thread] =
                [b.block_id(dim)?, b.block_size(dim)?, b.thread_id(dim)?].map(|id| b.resize(id, 64));
            Ok(b.add(b.mul(block, size), thread))
        })
    }

    /// The thread's number in its workgroup, with x varying fastest, as an `i32`.
    #[track_caller]
    pub fn linear_thread_id(&self) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            let mut linear = None;
            for dim in Dim::ALL.into_iter().rev().filter(|&dim| dim == Dim::X || b.max_block_size(dim) > 1) {
                let id = b.thread_id(dim)?;
                linear = Some(match linear {
                    Some(outer) => b.add(b.mul(outer, b.block_size(dim)?), id),
                    None => id,
                });
            }
            Ok(linear.expect("x is always read"))
        })
    }

    /// The thread's position in its subgroup, as an `i32`.
    #[doc(alias("laneid", "__lane_id"))]
    #[track_caller]
    pub fn lane_id(&self) -> Result<Value<'c, 'a>> {
        self.located(|b| b.backend().lane_id(b))
    }

    /// The subgroup's position in its workgroup, as an `i32`.
    #[doc(alias("warp_id", "wave_id"))]
    #[track_caller]
    pub fn subgroup_id(&self) -> Result<Value<'c, 'a>> {
        self.located(|b| Ok(b.backend().uniform(b, b.div(b.linear_thread_id()?, b.subgroup_size()))))
    }

    /// The lanes of a full subgroup, as an `i32` constant.
    #[doc(alias("warpSize", "wavefront"))]
    #[track_caller]
    pub fn subgroup_size(&self) -> Value<'c, 'a> {
        let b = &self.here();
        b.i32(b.target().subgroup_size())
    }

    /// The subgroups of a workgroup, a partial one included, as an `i32`.
    #[track_caller]
    pub fn subgroup_count(&self) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            let threads = b.mul(b.mul(b.block_size(Dim::X)?, b.block_size(Dim::Y)?), b.block_size(Dim::Z)?);
            Ok(b.div(b.add(threads, b.i32(b.target().subgroup_size() - 1)), b.subgroup_size()))
        })
    }

    /// The cluster's position in the grid, as an `i32`.
    #[track_caller]
    pub fn cluster_id(&self, dim: Dim) -> Result<Value<'c, 'a>> {
        self.cluster_register(ClusterRegister::Id, dim)
    }

    /// The clusters of the grid, as an `i32`.
    #[track_caller]
    pub fn cluster_count(&self, dim: Dim) -> Result<Value<'c, 'a>> {
        self.cluster_register(ClusterRegister::Count, dim)
    }

    /// The workgroup's position in its cluster, as an `i32`.
    #[track_caller]
    pub fn cluster_block_id(&self, dim: Dim) -> Result<Value<'c, 'a>> {
        self.cluster_register(ClusterRegister::BlockId, dim)
    }

    /// The workgroups of a cluster, as an `i32`.
    #[track_caller]
    pub fn cluster_size(&self, dim: Dim) -> Result<Value<'c, 'a>> {
        self.cluster_register(ClusterRegister::Size, dim)
    }

    /// A cycle counter of this processor, as an `i64`. On RDNA2 and RDNA3 it may be only 20 bits wide.
    #[doc(alias("clock64"))]
    #[track_caller]
    pub fn clock(&self) -> Value<'c, 'a> {
        let b = &self.here();
        b.backend().clock(b)
    }

    #[track_caller]
    fn cluster_register(&self, register: ClusterRegister, dim: Dim) -> Result<Value<'c, 'a>> {
        self.target().supports(DeviceOp::Clusters)?;
        self.located(|b| b.backend().read_cluster(b, register, dim))
    }

    fn max_block_size(&self, dim: Dim) -> u32 {
        let allowed = self.target().wgp().max_workgroup_sizes[dim as usize]
            .min(self.bounds().thread_limit(self.target()));
        self.bounds().required_size.map_or(allowed, |size| size[dim as usize]).max(1)
    }

    fn max_grid_size(&self, dim: Dim) -> u64 {
        self.target().wgp().max_workgroup_counts[dim as usize].into()
    }
}
