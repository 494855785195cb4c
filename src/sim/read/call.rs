//! A call or an instruction of LLVM IR, with its operands already in registers.

use super::processor::Processor;
use crate::{
    sim::{
        code::{
            access::Space,
            builder::Builder,
            instruction::{Pointer, Reg},
        },
        ops::{
            float::{Denormals, Float},
            float_mode,
            format::Format,
            nvidia,
        },
    },
    target::Target,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Integer(u32),
    Float(Format),
    Pointer { space: u32, bits: u32 },
}

impl Scalar {
    pub fn bits(self) -> u32 {
        match self {
            Self::Integer(bits) | Self::Pointer { bits, .. } => bits,
            Self::Float(format) => format.bits(),
        }
    }

    /// The bits in each of its registers, lowest first.
    pub fn limbs(self) -> impl Iterator<Item = u32> {
        (0..self.bits()).step_by(64).map(move |done| (self.bits() - done).min(64))
    }

    pub fn format(self) -> Option<Format> {
        if let Self::Float(format) = self { Some(format) } else { None }
    }

    /// The memory that a pointer leads to. Both back ends number them alike.
    pub fn space(self) -> Option<Space> {
        match self {
            Self::Pointer { space: 0, .. } => Some(Space::Generic),
            Self::Pointer { space: 1, .. } => Some(Space::Global),
            Self::Pointer { space: 3, .. } => Some(Space::Shared),
            // NVIDIA's shared memory of a cluster. AMD's pointers of this number are wider.
            Self::Pointer { space: 7, bits: ..=64 } => Some(Space::Cluster),
            Self::Pointer { space: 4 | 101, .. } => Some(Space::Constant),
            Self::Pointer { space: 5, .. } => Some(Space::Private),
            _ => None,
        }
    }
}

/// A value of any type, flattened: a vector or an aggregate is the list of its scalars.
#[derive(Clone, Debug, Default)]
pub struct Operand {
    pub scalars: Vec<Scalar>,
    /// One for each scalar, or more for one of over 64 bits. A constant's are constants.
    pub regs: Vec<Reg>,
    /// For a pointer, the one that it was computed from.
    pub origin: Option<Reg>,
    /// For metadata, its string.
    pub text: Option<String>,
    /// A pointer's `align` attribute.
    pub alignment: Option<u64>,
}

impl Operand {
    /// Each register with its bits.
    pub fn limbs(&self) -> Vec<(Reg, u32)> {
        self.regs.iter().copied().zip(limbs(&self.scalars)).collect()
    }

    /// Its only register, if it has just one.
    pub fn reg(&self) -> Option<Reg> {
        if let [reg] = self.regs[..] { Some(reg) } else { None }
    }

    pub fn pointer(&self) -> Option<(Space, Pointer)> {
        let address = self.reg()?;
        Some((self.scalars[0].space()?, Pointer { address, origin: self.origin.unwrap_or(address) }))
    }
}

pub fn limbs(scalars: &[Scalar]) -> Vec<u32> {
    scalars.iter().flat_map(|scalar| scalar.limbs()).collect()
}

/// LLVM's verifier has checked an intrinsic's types. Any other function may have been declared with any.
pub struct Call<'a> {
    pub name: &'a str,
    pub operands: &'a [Operand],
    pub result: &'a [Scalar],
    pub mode: Mode<'a>,
}

/// What decides a result besides the operands.
#[derive(Clone, Copy)]
pub struct Mode<'a> {
    pub target: &'a Target,
    pub processor: Processor,
    /// From the function's attributes.
    pub f32_denormals: Denormals,
    pub other_denormals: Denormals,
    /// Whether the module writes AMD's MODE register anywhere.
    pub is_written: bool,
}

impl Mode<'_> {
    /// Not zero while the wave clamps an overflow.
    pub fn clamps_overflow(self, b: &mut Builder) -> Reg {
        let mode = if self.is_written { float_mode::read(b) } else { b.constant(0) };
        b.compute([mode], |[mode]| mode & float_mode::CLAMPS_OVERFLOW)
    }

    pub fn float(self, format: Format) -> Float {
        let denormals = if format == Format::F32 { self.f32_denormals } else { self.other_denormals };
        let plain = match self.processor {
            Processor::Nvidia(_) => nvidia::float(format),
            Processor::Amd(_) => Float::of(format),
        };
        Float { denormals, ..plain }
    }
}

impl Call<'_> {
    /// The register of each operand, if there are `N` and each has one.
    pub fn regs<const N: usize>(&self) -> Option<[Reg; N]> {
        self.operands.iter().map(Operand::reg).collect::<Option<Vec<_>>>()?.try_into().ok()
    }
}
