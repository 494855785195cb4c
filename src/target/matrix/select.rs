//! Choosing an instruction and a first tiling for a matrix product.

use super::{ElementType, Mma, MmaShape, Operand, WorkgroupMma};
use crate::target::{LaunchBounds, SizeClass, Target, TargetError, Workload, error::join};
use std::cmp::Reverse;

/// A product `C += A * B` to find an instruction and tiles for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MatmulProblem {
    /// M, N and K.
    pub size: [u32; 3],
    /// The element types of A, B and C.
    pub types: [ElementType; 3],
    /// The kind of contraction; a scaled one chooses among the scaled instructions.
    pub workload: Workload,
    /// Set by [`pipelined`](Self::pipelined).
    pub pipelining: Option<SharedMemory>,
    /// Set by [`by_workgroup`](Self::by_workgroup).
    pub is_by_workgroup: bool,
}

/// The shared memory that a kernel's tiles may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SharedMemory {
    /// No more than a kernel can declare, so that its launches ask for none.
    Static,
    /// Also what only a launch can ask for.
    Dynamic,
}

impl MatmulProblem {
    /// A plain matrix product.
    pub fn new(size: [u32; 3], types: [ElementType; 3]) -> Self {
        Self { size, types, workload: Workload::Gemm, pipelining: None, is_by_workgroup: false }
    }

    /// The same sizes and types for another kind of contraction.
    pub fn with_workload(self, workload: Workload) -> Self {
        Self { workload, ..self }
    }

    /// The same for a kernel that copies the next tiles while it multiplies, in fragments of many instructions.
    pub fn pipelined(self, memory: SharedMemory) -> Self {
        Self { pipelining: Some(memory), ..self }
    }

    /// The same for a pipelined kernel whose subgroups multiply whole tiles together, so that it gets the tiling of
    /// [`Target::best_mma`]. Unless it is already [`pipelined`](Self::pipelined), it keeps to static memory.
    pub fn by_workgroup(self) -> Self {
        Self { is_by_workgroup: true, ..self.pipelined(self.pipelining.unwrap_or(SharedMemory::Static)) }
    }

    /// By operations per element moved: a cube of side `n` has `2n / 3`.
    pub fn size_class(&self) -> SizeClass {
        let [m, n, k] = self.size.map(|size| f64::from(size.max(1)));
        match 2.0 * m * n * k / (m * k + k * n + m * n) {
            ..64.0 => SizeClass::Small,
            ..1024.0 => SizeClass::Medium,
            ..8192.0 => SizeClass::Large,
            _ => SizeClass::VeryLarge,
        }
    }
}

/// A tiling that fits a target, as a start for tuning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TileConfig {
    /// The instruction, or that whose fragments hold a subgroup's part of the workgroup's.
    pub mma: Mma,
    /// What the tiling is for, if the problem is [by workgroup](MatmulProblem::by_workgroup) and the target has one.
    pub workgroup_mma: Option<WorkgroupMma>,
    /// The subgroups of a workgroup along M and N.
    pub subgroups: [u32; 2],
    /// The instruction tiles of one subgroup along M, N and K.
    pub tiles: [u32; 3],
    /// How many steps' tiles shared memory holds. With one, a pipeline keeps the next in registers.
    pub stages: u32,
    /// Whether the problem was [by workgroup](MatmulProblem::by_workgroup), on any target.
    pub is_by_workgroup: bool,
    /// The bytes that a thread copies at once, of A and of B, if the matrices are aligned to as many.
    pub copy_bytes: [u32; 2],
    /// What a launch must ask for: all stages, or nothing if they fit static shared memory.
    pub dynamic_shared_bytes: u32,
    /// How many workgroups a processor should hold at once, which limits a thread's registers.
    pub resident_workgroups: u32,
}

impl TileConfig {
    pub(super) fn of_one(mma: Mma) -> Self {
        Self {
            mma,
            workgroup_mma: None,
            subgroups: [1; 2],
            tiles: [1; 3],
            stages: 1,
            is_by_workgroup: false,
            copy_bytes: [0; 2],
            dynamic_shared_bytes: 0,
            resident_workgroups: 1,
        }
    }

    /// The M, N and K that one subgroup covers in one step.
    pub fn subgroup_tile(&self) -> [u32; 3] {
        let (shape, [m, n, k]) = (self.mma.shape(), self.tiles);
        [m * shape.m, n * shape.n, k * shape.k]
    }

    /// The M, N and K that one workgroup covers in one step.
    pub fn workgroup_tile(&self) -> [u32; 3] {
        let [m, n, k] = self.subgroup_tile();
        [self.subgroups[0] * m, self.subgroups[1] * n, k]
    }

    /// The threads of a workgroup.
    pub fn threads(&self) -> u32 {
        self.subgroups[0] * self.subgroups[1] * self.mma.subgroup_size()
    }

    /// Those of a kernel with this tiling.
    pub fn bounds(&self) -> LaunchBounds {
        LaunchBounds::required_size([self.threads(), 1, 1]).with_min_workgroups(self.resident_workgroups)
    }

    /// The shared memory that one step's tiles of A and B take.
    pub fn shared_bytes(&self) -> u32 {
        let [m, n, k] = self.workgroup_tile();
        let bits = |operand| self.mma.element_type(operand).bits();
        (m * k * bits(Operand::A) + k * n * bits(Operand::B)).div_ceil(8)
    }

    /// 16 bytes, unless a tile is too small to give each thread as many.
    pub(super) fn with_copy_widths(self) -> Self {
        let [m, n, k] = self.workgroup_tile();
        let width = |(operand, lines): (Operand, u32)| {
            let bits = self.mma.element_type(operand).bits();
            1 << (lines * k * bits / 8 / self.threads()).clamp(bits.div_ceil(8), 16).ilog2()
        };
        Self { copy_bytes: [(Operand::A, m), (Operand::B, n)].map(width), ..self }
    }

    /// The 32-bit registers of one thread that hold accumulators and one K step's factors.
    fn fragment_registers(&self) -> u32 {
        let [m, n, _] = self.tiles;
        let registers =
            |operand| (self.mma.lane_elements(operand) * self.mma.element_type(operand).bits()).div_ceil(32);
        m * n * registers(Operand::C) + m * registers(Operand::A) + n * registers(Operand::B)
    }
}

impl Target {
    /// Refuses an instruction that the target lacks or cannot run at its subgroup size.
    pub fn check_mma(&self, mma: Mma) -> Result<(), TargetError> {
        let wgp = self.wgp();
        let refuse = |advice: String| {
            Err(TargetError::Matrix { target: self.to_string(), what: mma.to_string(), advice })
        };
        if let Some(ptx) = mma.min_ptx() {
            self.check_ptx(mma.name(), ptx)?;
        }
        let listed = match mma.is_scaled() {
            true => wgp.scaled_mma.iter().any(|m| m.name() == mma.name()) && mma.takes_its_factors(),
            false => wgp.mma.contains(&mma),
        };
        if !listed {
            return refuse(self.matrix_advice());
        }
        match mma.subgroup_size() {
            size if size == self.subgroup_size() => Ok(()),
            size => refuse(format!(
                "it needs subgroup size {size}, not {}; choose that size",
                self.subgroup_size()
            )),
        }
    }

    /// The most preferred instruction for the element types among those that pad the problem least. For a
    /// [pipelined](MatmulProblem::pipelined) problem it is the largest, with a known layout if there is one.
    pub fn preferred_mma(&self, problem: &MatmulProblem) -> Result<Mma, TargetError> {
        let [a, b, c] = problem.types;
        let candidates: Vec<Mma> = match problem.workload {
            Workload::ScaledGemm => {
                let all = self.wgp().scaled_mma.iter().map(|mma| mma.with_factors(a, b));
                all.filter(|mma| mma.takes_its_factors()).collect()
            }
            _ => self.wgp().mma.clone(),
        };
        let padded = |mma: &Mma| {
            let (shape, [m, n, k]) = (mma.shape(), problem.size.map(|size| u128::from(size.max(1))));
            // Padding under an eighth does not outweigh the order of preference.
            8 * m.next_multiple_of(shape.m.into())
                * n.next_multiple_of(shape.n.into())
                * k.next_multiple_of(shape.k.into())
                / (m * n * k)
        };
        let rank = |mma: &Mma| match (problem.pipelining, mma.shape()) {
            // Programs rely on the answers from before there were instructions that IREE lacks.
            (None, _) => (!mma.is_known_to_iree(), padded(mma), Reverse(0)),
            (Some(_), MmaShape { m, n, k, .. }) => {
                (mma.layout(Operand::C).is_none(), padded(mma), Reverse(m * n * k))
            }
        };
        let mma = candidates
            .into_iter()
            .filter(|mma| [Operand::A, Operand::B, Operand::C].map(|o| mma.element_type(o)) == problem.types)
            // Blocked instructions compute several products, which one problem cannot fill.
            .filter(|mma| mma.shape().batch == 1)
            .min_by_key(rank)
            .ok_or_else(|| TargetError::Matrix {
                target: self.to_string(),
                what: format!("a product of {a} and {b} into {c}"),
                advice: self.matrix_advice(),
            })?;
        self.check_mma(mma).map(|()| mma)
    }

    /// The preferred instruction, and tiles from the tuning seeds, cut to the
    /// problem and to the target's threads, registers and static shared memory.
    /// A [pipelined](MatmulProblem::pipelined) problem gets tiles of up to 128 x 128, in stages.
    pub fn tile_config(&self, problem: &MatmulProblem) -> Result<TileConfig, TargetError> {
        /// Leaves the other half of a thread's registers to addresses and to loads in flight.
        const FRAGMENT_REGISTERS: u32 = 128;
        let mma = self.preferred_mma(problem)?;
        if let Some(memory) = problem.pipelining {
            return self.pipelined_config(mma, problem, memory);
        }
        let seeds = self.tuning_seeds(problem.workload, problem.size_class());
        let (shape, [m, n, k]) = (mma.shape(), problem.size);
        let k_tiles = (seeds.k_bits / mma.element_type(Operand::A).bits() / shape.k)
            .clamp(1, k.div_ceil(shape.k).max(1));
        let mut config = TileConfig { tiles: [1, 1, 1 << k_tiles.ilog2()], ..TileConfig::of_one(mma) };
        let max_threads = self.wgp().max_thread_count_per_workgroup;
        let fits = |config: &TileConfig| {
            config.threads() <= max_threads
                && config.fragment_registers() <= FRAGMENT_REGISTERS
                && config.shared_bytes() <= self.max_static_shared_bytes()
        };
        while !fits(&config) && config.tiles[2] > 1 {
            config.tiles[2] /= 2;
        }
        self.check_threads(config.threads().into())?;
        self.check_range(
            "the bytes of one tile",
            config.shared_bytes().into(),
            1,
            self.max_static_shared_bytes().into(),
        )?;

        // Doubles the shorter side that the problem still exceeds, so tiles stay near square.
        let mut grow = |times: u32, double: fn(&mut TileConfig, usize)| {
            for _ in 0..times.ilog2() {
                let tile = config.workgroup_tile();
                let side = (0..2).filter(|&side| tile[side] < [m, n][side]).min_by_key(|&side| tile[side]);
                let mut grown = config;
                side.into_iter().for_each(|side| double(&mut grown, side));
                if fits(&grown) {
                    config = grown;
                }
            }
        };
        grow(seeds.subgroups, |config, side| config.subgroups[side] *= 2);
        grow(seeds.mn_tiles, |config, side| config.tiles[side] *= 2);
        Ok(config.with_copy_widths())
    }

    fn matrix_advice(&self) -> String {
        match join(self.wgp().mma.iter().chain(&self.wgp().scaled_mma), ", ") {
            listed if listed.is_empty() => "it has no matrix instructions".into(),
            listed => format!("it has {listed}"),
        }
    }
}
