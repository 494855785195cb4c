//! How many workgroups of a kernel fit one processor at a time.

use super::{Target, amd::AmdProcessor, error::TargetError, nvidia::NvidiaProcessor};
use serde::Serialize;

/// What one workgroup of a kernel needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ResourceUse {
    /// Threads of the workgroup.
    pub threads: u32,
    /// Registers of each thread; on AMD the vector registers.
    pub registers: u32,
    /// AMD's scalar registers of each wave.
    pub scalar_registers: u32,
    /// Static and dynamic shared memory.
    pub shared_bytes: u32,
}

impl ResourceUse {
    /// A kernel whose scalar registers set no limit.
    pub fn new(threads: u32, registers: u32, shared_bytes: u32) -> Self {
        Self { threads, registers, scalar_registers: 0, shared_bytes }
    }

    /// Gives the workgroup this many threads.
    pub fn with_threads(self, threads: u32) -> Self {
        Self { threads, ..self }
    }

    /// Gives each thread this many registers.
    pub fn with_registers(self, registers: u32) -> Self {
        Self { registers, ..self }
    }

    /// Gives the workgroup this much shared memory.
    pub fn with_shared_bytes(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Counts AMD's scalar registers too.
    pub fn with_scalar_registers(self, scalar_registers: u32) -> Self {
        Self { scalar_registers, ..self }
    }
}

/// The resource that runs out first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Limiter {
    /// The processor's slots for subgroups.
    #[strum(to_string = "subgroup slots")]
    Subgroups,
    /// The processor's slots for workgroups.
    #[strum(to_string = "workgroup slots")]
    Workgroups,
    /// Registers; on AMD the vector registers.
    #[strum(to_string = "registers")]
    Registers,
    /// AMD's scalar registers.
    #[strum(to_string = "scalar registers")]
    ScalarRegisters,
    /// Shared memory.
    #[strum(to_string = "shared memory")]
    SharedMemory,
}

/// What is resident on one SM, CU or WGP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Occupancy {
    /// Resident workgroups. Zero means that the kernel cannot launch.
    pub workgroups: u32,
    /// The subgroups of those workgroups.
    pub subgroups: u32,
    /// The most subgroups that the processor can hold.
    pub max_subgroups: u32,
    /// On AMD, waves per SIMD unit as LLVM counts them, but with shared memory rounded up as the
    /// hardware allocates it. Registers limit it wave by wave, so it can exceed what whole workgroups reach.
    pub waves_per_simd: Option<u32>,
    /// What prevents more. Of several that tie, the first of [`Limiter`]'s variants.
    pub limiter: Limiter,
}

impl Occupancy {
    /// Resident subgroups as a share of the most, from 0 to 1.
    pub fn fraction(&self) -> f64 {
        f64::from(self.subgroups) / f64::from(self.max_subgroups)
    }

    fn tightest(limits: &[(Limiter, u32)], group_size: u32, max_subgroups: u32) -> Self {
        let (limiter, workgroups) =
            limits.iter().fold(limits[0], |least, &limit| if limit.1 < least.1 { limit } else { least });
        Self { workgroups, subgroups: workgroups * group_size, max_subgroups, waves_per_simd: None, limiter }
    }
}

impl Target {
    /// How many workgroups are resident on one processor, and what limits them.
    ///
    /// ```
    /// use gputarget::{Limiter, ResourceUse, Target};
    ///
    /// let h100: Target = "h100".parse()?;
    /// let occupancy = h100.occupancy(&ResourceUse::new(256, 64, 0))?;
    /// assert_eq!((occupancy.workgroups, occupancy.limiter), (4, Limiter::Registers));
    /// # Ok::<(), gputarget::TargetError>(())
    /// ```
    #[doc(alias(
        "cudaOccupancyMaxActiveBlocksPerMultiprocessor",
        "hipOccupancyMaxActiveBlocksPerMultiprocessor"
    ))]
    pub fn occupancy(&self, kernel: &ResourceUse) -> Result<Occupancy, TargetError> {
        self.check_threads(kernel.threads.into())?;
        self.check_shared_bytes(kernel.shared_bytes.into())?;
        let check_registers =
            |max: u32| self.check_range("the registers of a thread", kernel.registers.into(), 0, max.into());
        let occupancy = if let Some(sm) = self.nvidia() {
            sm.max_registers_per_thread.map_or(Ok(()), check_registers)?;
            nvidia(sm, self.subgroup_size(), kernel)
        } else if let Some(processor) = self.amd() {
            check_registers(processor.addressable_vgprs)?;
            Some(amd(processor, self.subgroup_size(), kernel))
        } else {
            None
        };
        occupancy.ok_or_else(|| TargetError::NoFacts {
            target: self.to_string(),
            what: "register allocation rules",
        })
    }
}

fn nvidia(sm: &NvidiaProcessor, warp_size: u32, kernel: &ResourceUse) -> Option<Occupancy> {
    let warps = kernel.threads.div_ceil(warp_size);
    let max_warps = sm.max_threads_per_sm / warp_size;

    let by_registers = if kernel.registers == 0 {
        u32::MAX
    } else {
        let (granule, per_block, partitions) =
            (sm.register_granule?, sm.max_registers_per_block?, sm.partitions?);
        let per_warp = (kernel.registers * warp_size).next_multiple_of(granule);
        let fitting = |partitions: u32| match per_warp.saturating_mul(warps.next_multiple_of(partitions)) {
            needed if needed > per_block => 0,
            _ => sm.registers_per_sm / partitions / per_warp * partitions / warps,
        };
        if sm.launch_partitions.is_some_and(|partitions| fitting(partitions) == 0) {
            0
        } else {
            fitting(partitions)
        }
    };
    let by_shared = match kernel.shared_bytes + sm.reserved_shared_bytes {
        0 => u32::MAX,
        bytes => sm.shared_bytes_per_sm / bytes.next_multiple_of(sm.shared_granule?),
    };
    let limits = [
        (Limiter::Subgroups, max_warps / warps),
        (Limiter::Workgroups, sm.max_blocks_per_sm),
        (Limiter::Registers, by_registers),
        (Limiter::SharedMemory, by_shared),
    ];
    Some(Occupancy::tightest(&limits, warps, max_warps))
}

fn amd(processor: &AmdProcessor, wave_size: u32, kernel: &ResourceUse) -> Occupancy {
    let AmdProcessor { simds, max_waves_per_simd: most, .. } = *processor;
    let waves = kernel.threads.div_ceil(wave_size);

    let allocated = kernel.registers.max(1).next_multiple_of(processor.vgpr_granule(wave_size));
    let by_vgprs = (processor.total_vgprs(wave_size) / allocated).max(1);
    let steps = &processor.sgpr_steps;
    let by_sgprs = match steps.iter().filter(|&&step| kernel.scalar_registers > step).count() {
        0 => most,
        // The steps count down from ten waves, even where fewer fit.
        passed => 10 - passed as u32,
    };
    let by_shared = match kernel.shared_bytes.next_multiple_of(processor.lds_granule) {
        0 => u32::MAX,
        bytes => processor.lds_bytes / bytes,
    };
    let by_wave_slots = most * simds / waves;
    // A workgroup of one wave needs no barrier, and barriers are what is counted.
    let by_barriers = if waves > 1 { processor.max_workgroups } else { u32::MAX };
    let limits = [
        (Limiter::Subgroups, by_wave_slots),
        (Limiter::Workgroups, by_barriers),
        (Limiter::Registers, by_vgprs * simds / waves),
        (Limiter::ScalarRegisters, by_sgprs * simds / waves),
        (Limiter::SharedMemory, by_shared),
    ];
    let without_registers = by_wave_slots.min(by_barriers).min(by_shared);
    let by_workgroups = (without_registers * waves).div_ceil(simds).clamp(1, most);
    Occupancy {
        waves_per_simd: Some(by_workgroups.min(by_vgprs).min(by_sgprs)),
        ..Occupancy::tightest(&limits, waves, most * simds)
    }
}
