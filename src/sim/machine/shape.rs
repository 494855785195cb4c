//! What stays the same throughout a launch.

use crate::{
    sim::code::{instruction::FunctionId, module::Module},
    target::Launch,
};

pub struct Shape<'a> {
    pub module: &'a Module,
    pub kernel: FunctionId,
    pub launch: &'a Launch,
    pub cluster_size: [u32; 3],
    pub subgroup_size: usize,
    pub static_shared_bytes: u32,
    /// What the threads of one processor have between them, where they can ask for more.
    pub processor_registers: u32,
    pub lanes: LaneProgress,
    /// The most clusters that the chip holds at once.
    pub resident_clusters: usize,
    pub step_limit: u64,
    /// What the host can spare for its cores' copies of memory.
    pub draft_bytes: u64,
    pub seed: Option<u64>,
    /// Whether lanes in lock step are let past those that wait for them, so that an observer sees who waits for whom.
    pub frees_stuck_lanes: bool,
}

/// Whether lanes of a subgroup can go on while others of it spin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LaneProgress {
    Independent,
    LockStep,
}

pub fn volume(sizes: [u32; 3]) -> u128 {
    sizes.into_iter().map(u128::from).product()
}

/// The position in a box that has this number, with x varying fastest.
pub fn position([x, y, _]: [u32; 3], number: u64) -> [u32; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    [number % x, number / x % y, number / x / y].map(|index| index as u32)
}

impl Shape<'_> {
    pub fn workgroup_threads(&self) -> usize {
        volume(self.launch.block) as usize
    }

    pub fn workgroup_subgroups(&self) -> usize {
        self.workgroup_threads().div_ceil(self.subgroup_size)
    }

    /// The last subgroup of a workgroup may be partial.
    pub fn subgroup_threads(&self, number: usize) -> usize {
        self.subgroup_size.min(self.workgroup_threads() - number * self.subgroup_size)
    }

    pub fn cluster_workgroups(&self) -> usize {
        volume(self.cluster_size) as usize
    }

    /// The place in the grid of the workgroup that has this number.
    pub fn workgroup_position(&self, number: u64) -> [u32; 3] {
        let size = self.cluster_workgroups() as u64;
        let (cluster, inside) =
            (position(self.cluster_counts(), number / size), position(self.cluster_size, number % size));
        [0, 1, 2].map(|d| cluster[d] * self.cluster_size[d] + inside[d])
    }

    pub fn cluster_counts(&self) -> [u32; 3] {
        [0, 1, 2].map(|d| self.launch.grid[d] / self.cluster_size[d])
    }

    /// The hidden kernel arguments of code object version 5 and later.
    pub fn hidden_arguments(&self) -> Vec<u8> {
        const DIMENSIONS: usize = 64;
        const HOSTCALL_BUFFER: usize = 80;
        const HEAP_STATE: usize = 96;
        const DYNAMIC_SHARED_BYTES: usize = 120;
        let mut bytes = [&self.launch.grid.map(u32::to_le_bytes).concat()[..], &self.block_sizes()].concat();
        bytes.resize(256, 0);
        bytes[DIMENSIONS] = 3;
        bytes[HOSTCALL_BUFFER..][..8]
            .copy_from_slice(&self.module.hostcall_buffer.unwrap_or(0).to_le_bytes());
        bytes[HEAP_STATE..][..8].copy_from_slice(&self.module.heap_state.unwrap_or(0).to_le_bytes());
        bytes[DYNAMIC_SHARED_BYTES..][..4].copy_from_slice(&self.launch.dynamic_shared_bytes.to_le_bytes());
        bytes
    }

    /// HSA's `hsa_kernel_dispatch_packet_t`, as far as its size of shared memory.
    pub fn dispatch_packet(&self) -> Vec<u8> {
        let Launch { grid, block, dynamic_shared_bytes, .. } = *self.launch;
        let threads = [0, 1, 2].map(|d| grid[d].wrapping_mul(block[d]).to_le_bytes()).concat();
        let shared = self.static_shared_bytes.saturating_add(dynamic_shared_bytes).to_le_bytes();
        let mut bytes =
            [&[0, 0, 3, 0][..], &self.block_sizes(), &[0; 2], &threads, &[0; 4], &shared].concat();
        bytes.resize(64, 0);
        bytes
    }

    fn block_sizes(&self) -> Vec<u8> {
        self.launch.block.map(|size| (size as u16).to_le_bytes()).concat()
    }
}
