//! Tiles and stages for a kernel that copies while it multiplies.

use super::{AnyMma, MatmulProblem, Mma, Operand, SharedMemory, TileConfig, WARPGROUP};
use crate::target::{Feature, ResourceUse, Target, TargetError};

/// The most rows and columns of a workgroup's part of C.
const SIDE: u32 = 128;
/// Of K in one step: a cache line of each row.
const DEPTH_BITS: u32 = 1024;
const MOST_STAGES: u32 = 4;
/// While one workgroup waits at a barrier, another keeps the matrix units busy.
const RESIDENT_WORKGROUPS: u32 = 2;
/// A workgroup's instruction keeps no factor in registers, which leaves room for one more.
const RESIDENT_WARPGROUPS: u32 = 3;
const WARPGROUP_REGISTERS: u32 = 168;
/// Beside the tiles of tensor copies: their barriers, and the gap that aligns what follows.
const BARRIER_BYTES: u32 = 1024;

impl Target {
    /// The stages for tiles of so many bytes in all, in a [pipeline](crate::MatmulProblem::pipelined). With `cp.async` they are as
    /// many as let two workgroups be resident, up to four. Loads to LDS get two, where that leaves four resident. Otherwise it is one.
    pub fn pipeline_stages(&self, stage_bytes: u32, memory: SharedMemory) -> u32 {
        let (most, workgroups) = match (self.has(Feature::AsyncCopy), self.has(Feature::WideLoadsToLds)) {
            (true, _) => (MOST_STAGES, RESIDENT_WORKGROUPS),
            // AMD's barriers wait for every load to LDS, so a third stage would gain nothing.
            (_, true) => (2, 2 * RESIDENT_WORKGROUPS),
            _ => (1, 1),
        };
        let fits = |stages: &u32| self.has_room_for(stages.saturating_mul(stage_bytes), workgroups, memory);
        (2..=most).rev().find(fits).unwrap_or(1)
    }

    fn with_barriers(&self, tile_bytes: u32) -> u32 {
        tile_bytes.saturating_add(if self.has(Feature::TensorCopy) { BARRIER_BYTES } else { 0 })
    }

    fn has_room_for(&self, bytes: u32, workgroups: u32, memory: SharedMemory) -> bool {
        let bytes = self.with_barriers(bytes);
        let limit = match memory {
            SharedMemory::Static => self.max_static_shared_bytes(),
            SharedMemory::Dynamic => self.wgp().max_workgroup_memory_bytes,
        };
        let occupancy = || self.occupancy(&ResourceUse::new(self.subgroup_size(), 32, bytes)).ok();
        bytes <= limit && occupancy().is_none_or(|it| it.workgroups >= workgroups)
    }

    pub(super) fn pipelined_config(
        &self,
        mma: Mma,
        problem: &MatmulProblem,
        memory: SharedMemory,
    ) -> Result<TileConfig, TargetError> {
        if mma.is_scaled() {
            let advice = "tiles in shared memory hold no scales; ask without `pipelined`".into();
            return Err(TargetError::Matrix {
                target: self.to_string(),
                what: format!("a pipeline of {mma}"),
                advice,
            });
        }
        let whole = match self.best_mma(problem)? {
            AnyMma::Workgroup(whole) if problem.is_by_workgroup => Some(whole),
            _ => None,
        };
        let part = whole.and_then(|whole| self.wgp().mma.iter().copied().find(|mma| mma.is_part_of(whole)));
        let (mma, workgroup_mma, mut size) = (part.unwrap_or(mma), part.and(whole), problem.size);
        if workgroup_mma.is_some() {
            // A line of a tile has 32 bytes or more.
            size[1] = size[1].max(32);
        }
        let ([a_bits, c_bits], shape) =
            ([Operand::A, Operand::C].map(|it| mma.element_type(it).bits()), mma.shape());
        let count = |wanted: u32, most: u32, each: u32| {
            1 << (wanted.clamp(1, most).next_power_of_two() / each).max(1).ilog2()
        };
        let rows = if c_bits > 32 { SIDE / 2 } else { SIDE };
        // Opaque fragments hold each factor twice, and their tiles are padded.
        let depth_bits = if mma.layout(Operand::A).is_some() { DEPTH_BITS } else { DEPTH_BITS / 2 };
        let tiles = [
            count(size[0], rows, shape.m),
            count(size[1], SIDE, shape.n),
            count(size[2], depth_bits / a_bits, shape.k),
        ];
        let mut config = TileConfig {
            tiles,
            workgroup_mma,
            is_by_workgroup: problem.is_by_workgroup,
            ..TileConfig::of_one(mma)
        };
        if workgroup_mma.is_some() {
            (config.tiles[0], config.subgroups[0]) = (tiles[0] / WARPGROUP, WARPGROUP);
        }

        // Half of a thread's registers hold sums, or a third if the next tiles wait there too.
        let (most_sums, mut registers) = if self.has(Feature::AsyncCopy) { (128, 255) } else { (64, 192) };
        let sums = |config: &TileConfig| {
            config.tiles[0] * config.tiles[1] * mma.lane_elements(Operand::C) * c_bits.max(32) / 32
        };
        while (sums(&config) > most_sums
            || (config.subgroups[0] * config.subgroups[1] < 4 && sums(&config) > 16))
            && 2 * config.threads() <= self.wgp().max_thread_count_per_workgroup
        {
            let (own, sides) = (config.subgroup_tile(), (0..2).filter(|&side| config.tiles[side] > 1));
            let Some(side) = sides.max_by_key(|&side| own[side]) else { break };
            config.tiles[side] /= 2;
            config.subgroups[side] *= 2;
        }

        let least_stages = if self.has(Feature::AsyncCopy) { 2 } else { 1 };
        while config.tiles[2] > 1
            && !self.has_room_for(least_stages * config.shared_bytes(), RESIDENT_WORKGROUPS, memory)
        {
            config.tiles[2] /= 2;
        }
        config.stages = self.pipeline_stages(config.shared_bytes(), memory);
        if workgroup_mma.is_some() {
            let fits =
                |stages: &u32| self.has_room_for(stages * config.shared_bytes(), RESIDENT_WARPGROUPS, memory);
            (config.stages, registers) =
                ((2..=config.stages).rev().find(fits).unwrap_or(config.stages), WARPGROUP_REGISTERS);
        }
        let (bytes, most_static) = (config.stages * config.shared_bytes(), self.max_static_shared_bytes());
        self.check_threads(config.threads().into())?;
        self.check_range("the bytes of one tile", config.shared_bytes().into(), 1, most_static.into())?;
        config.dynamic_shared_bytes = if self.with_barriers(bytes) > most_static { bytes } else { 0 };
        let occupancy = self.occupancy(&ResourceUse::new(config.threads(), registers, bytes));
        config.resident_workgroups = occupancy.map_or(1, |occupancy| occupancy.workgroups);
        Ok(config.with_copy_widths())
    }
}
