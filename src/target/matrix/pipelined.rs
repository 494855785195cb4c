//! Tiles and stages for a kernel that copies while it multiplies.

use super::{Mma, Operand, SharedMemory, TileConfig};
use crate::target::{Feature, ResourceUse, Target, TargetError};

/// The most rows and columns of a workgroup's part of C.
const SIDE: u32 = 128;
/// Of K in one step: a cache line of each row.
const DEPTH_BITS: u32 = 1024;
const MOST_STAGES: u32 = 4;
/// While one workgroup waits at a barrier, another keeps the matrix units busy.
const RESIDENT_WORKGROUPS: u32 = 2;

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

    fn has_room_for(&self, bytes: u32, workgroups: u32, memory: SharedMemory) -> bool {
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
        size: [u32; 3],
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
        let mut config = TileConfig { tiles, ..TileConfig::of_one(mma) };

        // Half of a thread's registers hold sums, or a third if the next tiles wait there too.
        let (most_sums, registers) = if self.has(Feature::AsyncCopy) { (128, 255) } else { (64, 192) };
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
        let (bytes, most_static) = (config.stages * config.shared_bytes(), self.max_static_shared_bytes());
        self.check_threads(config.threads().into())?;
        self.check_range("the bytes of one tile", config.shared_bytes().into(), 1, most_static.into())?;
        config.dynamic_shared_bytes = if bytes > most_static { bytes } else { 0 };
        let occupancy = self.occupancy(&ResourceUse::new(config.threads(), registers, bytes));
        config.resident_workgroups = occupancy.map_or(1, |occupancy| occupancy.workgroups);
        Ok(config.with_copy_widths())
    }
}
