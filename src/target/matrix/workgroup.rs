//! Matrix instructions that work for more than one subgroup, on factors in shared memory.

use super::{ElementType, MatmulProblem, Mma, MmaShape, Operand};
use crate::target::{
    PtxVersion, Target, TargetError, Workload,
    layer::{serde_as_text, table},
};
use serde::Deserialize;
use std::{collections::BTreeMap, fmt, str::FromStr, sync::LazyLock};

/// The subgroups that issue or read one such instruction, and that change their registers together.
pub(crate) const WARPGROUP: u32 = 4;

/// Where an operand of a [`WorkgroupMma`] lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum OperandHome {
    /// Spread over the threads that issue it.
    Registers,
    /// Shared memory, through a descriptor.
    Shared,
    /// Blackwell's tensor memory.
    Tensor,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    family: BTreeMap<String, Family>,
    instruction: Vec<Instruction>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Family {
    issuing_threads: u32,
    a: Vec<OperandHome>,
    c: OperandHome,
    min_ptx: PtxVersion,
    floats: Vec<Shapes>,
    integers: Vec<Shapes>,
    transposed_bits: Vec<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Shapes {
    m: u32,
    /// The least and the most.
    n: [u32; 2],
    step: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Instruction {
    name: String,
    family: String,
    types: [ElementType; 3],
    k: u32,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| table!("workgroup-matrix"));

/// Hopper's `wgmma` or Blackwell's `tcgen05.mma` for some types, in all its shapes.
///
/// ```
/// use gputarget::{ElementType::*, MatmulProblem, Operand, Target, hardware::{AnyMma, OperandHome}};
///
/// let best = "b200".parse::<Target>()?.best_mma(&MatmulProblem::new([4096; 3], [Bf16, Bf16, F32]))?;
/// let AnyMma::Workgroup(mma) = best else { panic!("{best} is for one subgroup") };
/// assert_eq!((mma.name(), mma.issuing_threads()), ("NV_TCGEN05_F32_MxNx16_BF16", 1));
/// assert_eq!(mma.homes(Operand::C), [OperandHome::Tensor]);
/// assert!(mma.shapes().any(|shape| (shape.m, shape.n) == (128, 256)));
/// # Ok::<(), gputarget::TargetError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[doc(alias("wgmma", "tcgen05", "UMMA", "GMMA"))]
pub struct WorkgroupMma(u8);

/// A matrix instruction of any scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[non_exhaustive]
pub enum AnyMma {
    /// For one subgroup.
    #[strum(transparent)]
    Subgroup(Mma),
    /// For several.
    #[strum(transparent)]
    Workgroup(WorkgroupMma),
}

impl WorkgroupMma {
    /// Every one.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..).map_while(Self::from_index)
    }

    /// Such as `NV_WGMMA_F32_64xNx16_F16`.
    pub fn name(self) -> &'static str {
        &self.instruction().name
    }

    /// Each M, N and K that it has, the smallest first.
    pub fn shapes(self) -> impl Iterator<Item = MmaShape> {
        let (family, Instruction { types, k, .. }) = (self.family(), self.instruction());
        let runs = if types[2].is_integer() { &family.integers } else { &family.floats };
        runs.iter().flat_map(|it| {
            (it.n[0]..=it.n[1]).step_by(it.step).map(|n| MmaShape { batch: 1, m: it.m, n, k: *k })
        })
    }

    /// The element types of A, B and C.
    pub fn types(self) -> [ElementType; 3] {
        self.instruction().types
    }

    /// How many threads issue it together.
    pub fn issuing_threads(self) -> u32 {
        self.family().issuing_threads
    }

    /// Where an operand may be. It has no scales.
    pub fn homes(self, operand: Operand) -> &'static [OperandHome] {
        match operand {
            Operand::A => &self.family().a,
            Operand::B => &[OperandHome::Shared],
            Operand::C => std::slice::from_ref(&self.family().c),
            Operand::AScale | Operand::BScale => &[],
        }
    }

    /// Whether a factor in shared memory may have its neighbours along M or N, and not only along K.
    pub fn transposes(self) -> bool {
        self.family().transposed_bits.contains(&self.types()[0].bits())
    }

    /// The oldest PTX version that has it.
    pub fn min_ptx(self) -> PtxVersion {
        self.family().min_ptx
    }

    /// The instruction at a position in the table, which is also its number in the dialect.
    pub(crate) fn from_index(index: u8) -> Option<Self> {
        TABLE.instruction.get(usize::from(index)).map(|_| Self(index))
    }

    #[cfg(feature = "mlir")]
    pub(crate) fn index(self) -> u8 {
        self.0
    }

    fn instruction(self) -> &'static Instruction {
        &TABLE.instruction[usize::from(self.0)]
    }

    fn family(self) -> &'static Family {
        &TABLE.family[&self.instruction().family]
    }
}

impl Target {
    /// The fastest instruction of any scope for the problem's types. That is a workgroup's if the target has one, and the
    /// problem more than half of its fewest rows; otherwise it is [`preferred_mma`](Self::preferred_mma).
    pub fn best_mma(&self, problem: &MatmulProblem) -> Result<AnyMma, TargetError> {
        let is_filled = |mma: &WorkgroupMma| mma.shapes().any(|shape| shape.m / 2 < problem.size[0]);
        match self
            .workgroup_mma(problem.types)
            .filter(is_filled)
            .filter(|_| problem.workload != Workload::ScaledGemm)
        {
            Some(mma) => Ok(AnyMma::Workgroup(mma)),
            None => self.preferred_mma(problem).map(AnyMma::Subgroup),
        }
    }

    pub(crate) fn workgroup_mma(&self, types: [ElementType; 3]) -> Option<WorkgroupMma> {
        self.wgp().workgroup_mma.iter().copied().find(|mma| mma.types() == types)
    }
}

impl Mma {
    /// Whether a subgroup's part of a workgroup's instruction for its types lies in the registers as blocks of this one do.
    pub(crate) fn is_part_of(self, whole: WorkgroupMma) -> bool {
        let types = [Operand::A, Operand::B, Operand::C].map(|operand| self.element_type(operand));
        let shape = MmaShape { batch: 1, m: 16, n: 8, k: whole.instruction().k };
        types == whole.types() && self.shape() == shape && !self.is_scaled()
    }
}

impl FromStr for WorkgroupMma {
    type Err = TargetError;

    fn from_str(text: &str) -> Result<Self, TargetError> {
        let found = Self::all().find(|mma| mma.name().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| {
            TargetError::syntax(text, "a workgroup's matrix instruction such as NV_WGMMA_F32_64xNx16_F16")
        })
    }
}

impl fmt::Display for WorkgroupMma {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for WorkgroupMma {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

serde_as_text!(WorkgroupMma);
