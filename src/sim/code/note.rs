//! What code promises and what it counts as. The machine passes over a note, and observers read its inputs.

use super::instruction::FunctionId;

/// Whether a module's code has notes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Notes {
    #[default]
    Dropped,
    Kept,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note {
    /// The inputs are the parts of an integer that is divided by.
    Divisor,
    /// The inputs are an index, the size of its dimension, the number of that, and a bit for each offset that is used.
    Index,
    /// The input is true.
    Assumption,
    /// The inputs are an address, and what it is said to be a multiple of.
    Alignment,
    /// The input is the value of a parameter, at the start of its function.
    Parameter(Provenance),
    Presence(Presence),
    /// So many operations in each lane.
    Arithmetic(Number, u32),
    /// So many in the subgroup.
    Matrix(Number, u32),
}

/// The lanes that are promised to be at an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Full,
    Leading,
    Uniform,
}

/// What arithmetic is done in, by the names of a chip's rates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Number {
    Fp64,
    Fp32,
    Tf32,
    Fp16,
    Bf16,
    #[strum(to_string = "fp{0}")]
    NarrowFloat(u32),
    #[strum(to_string = "int{0}")]
    Integer(u32),
}

/// A pointer parameter of a function that promises something about one of them.
pub struct PointerParameter {
    pub provenance: Provenance,
    pub function: FunctionId,
    pub index: usize,
    /// Empty if it has none.
    pub name: String,
    pub is_noalias: bool,
    pub is_read_only: bool,
    pub alignment: u64,
}

/// Which [`PointerParameter`] a pointer comes from. An origin holds it above its address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Provenance(u8);

impl Provenance {
    const SHIFT: u32 = 56;

    /// Kernels share their numbers, since one runs at a time. The other functions have the rest between them.
    const OF_KERNEL: usize = 128;
    pub const COUNT: usize = 256;

    pub fn of_kernel(earlier: usize) -> Option<Self> {
        (earlier < Self::OF_KERNEL).then(|| Self(earlier as u8 + 1))
    }

    pub fn of_function(earlier: usize) -> Option<Self> {
        u8::try_from(Self::OF_KERNEL + 1 + earlier).ok().map(Self)
    }

    pub fn is_of_function(self) -> bool {
        self.number() > Self::OF_KERNEL
    }

    /// Zero stands for none.
    pub fn number(self) -> usize {
        self.0.into()
    }

    pub fn of(origin: u64) -> Self {
        Self((origin >> Self::SHIFT) as u8)
    }

    pub fn mark(self, address: u64) -> u64 {
        address | u64::from(self.0) << Self::SHIFT
    }

    #[inline(always)]
    pub fn strip(origin: u64) -> u64 {
        origin & ((1 << Self::SHIFT) - 1)
    }
}
