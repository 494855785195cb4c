//! The sizes beyond which MLIR or LLVM would crash, or run for hours. `dialect/Sizes.cpp` measures them.

use super::{Op, nesting};
use llvm_sys::prelude::LLVMModuleRef;
use mlir_sys::MlirOperation;
use std::fmt;
use strum::VariantArray;

unsafe extern "C" {
    fn gputargetFits(root: MlirOperation, limits: *const u64, excess: *mut Excess) -> bool;
    fn gputargetIrFits(module: LLVMModuleRef, limits: *const u64, excess: *mut Excess) -> bool;
}

// In the order of `Measure` in `dialect/Sizes.cpp`.
/// Which size is over its limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, VariantArray)]
#[non_exhaustive]
#[repr(u32)]
pub enum SizeKind {
    /// The nesting of regions, types or attributes.
    Depth,
    /// The nesting of locations or debug information.
    DebugDepth,
    /// The parts of a type or an attribute, when it is written out.
    Parts,
    /// A vector is scalable, which no GPU's is.
    ScalableVectors,
    /// The width of an integer.
    IntegerBits,
    /// The elements of a vector or an aggregate.
    Elements,
    /// The bytes of a value.
    ValueBytes,
    /// The bytes of a type.
    TypeBytes,
    /// The bytes of a variable or an allocation.
    VariableBytes,
    /// The bytes of a constant's contents.
    ConstantBytes,
    /// The elements of a splat or a sparse constant.
    RepeatedElements,
    /// An alignment.
    Alignment,
}

impl SizeKind {
    fn limit(self) -> u64 {
        match self {
            Self::Depth => nesting::MAX_DEPTH as u64,
            Self::DebugDepth => 4096,
            Self::Parts => nesting::MAX_PARTS as u64,
            Self::ScalableVectors => 0,
            // Multiplying takes code that is quadratic in the width.
            Self::IntegerBits => 1 << 14,
            // A node of LLVM's instruction selector has fewer than 2^16 operands.
            Self::Elements => 1 << 15,
            Self::ValueBytes => 256 << 10,
            // LLVM counts a type's bits in 64 bits.
            Self::TypeBytes => 1 << 60,
            Self::VariableBytes => 512 << 30,
            // These are written out in the code.
            Self::ConstantBytes => 4 << 30,
            Self::RepeatedElements | Self::Alignment => 1 << 26,
        }
    }
}

/// Whose limits apply.
#[derive(Clone, Copy, PartialEq)]
pub enum Limits {
    /// What MLIR can verify and print. They bind the whole input, also what is never compiled.
    Mlir,
    /// What LLVM can compile: kernels, and the host code that runs.
    Device,
}

impl Limits {
    fn table(self) -> Vec<u64> {
        let limit = |&measure| match (self, measure) {
            (Self::Device, _) | (_, SizeKind::Depth | SizeKind::DebugDepth | SizeKind::Parts) => {
                measure.limit()
            }
            _ => u64::MAX,
        };
        SizeKind::VARIANTS.iter().map(limit).collect()
    }

    /// Gives the first operation that exceeds a limit. The module need not verify.
    pub fn check<'c, 'a>(self, root: Op<'c, 'a>) -> Result<(), (Op<'c, 'a>, Excess)> {
        let mut excess = Excess::blank();
        // SAFETY: the operation is alive, and the table has an entry for each measure.
        match unsafe { gputargetFits(root.to_raw(), self.table().as_ptr(), &mut excess) } {
            true => Ok(()),
            // SAFETY: it is `root`, or inside it.
            false => Err((unsafe { Op::from_raw(excess.operation) }, excess)),
        }
    }

    /// # Safety
    /// The module must be alive.
    pub unsafe fn check_llvm_ir(self, module: LLVMModuleRef) -> Result<(), Excess> {
        let mut excess = Excess::blank();
        // SAFETY: the caller's promise, and the table has an entry for each measure.
        if unsafe { gputargetIrFits(module, self.table().as_ptr(), &mut excess) } {
            Ok(())
        } else {
            Err(excess)
        }
    }
}

/// A size that is over its limit. It reads as the rest of a sentence about what holds it.
#[repr(C)]
pub struct Excess {
    measure: SizeKind,
    size: u64,
    operation: MlirOperation,
}

impl Excess {
    pub fn kind(&self) -> SizeKind {
        self.measure
    }

    fn blank() -> Self {
        Self { measure: SizeKind::Depth, size: 0, operation: MlirOperation { ptr: std::ptr::null_mut() } }
    }
}

impl fmt::Display for Excess {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SPLIT: &str = "keep the data in memory, and work on it in pieces";
        const PASS: &str = "pass a buffer as an argument";
        let (what, unit, advice) = match self.measure {
            SizeKind::Depth => return nesting::Hazard::TooDeep.fmt(f),
            SizeKind::Parts => return nesting::Hazard::TooManyParts(self.size).fmt(f),
            SizeKind::ScalableVectors => {
                return f
                    .write_str("has a scalable vector, which no GPU has; give the vector a fixed length");
            }
            SizeKind::TypeBytes if self.size == u64::MAX => {
                return f.write_str(
                    "has a type that contains itself or has over 2^64 bytes, and the limit is 2^60; use a pointer",
                );
            }
            SizeKind::IntegerBits if self.size == u64::MAX => {
                return f.write_str("has an integer of no bits, which LLVM lacks; use an i1, or no value");
            }
            SizeKind::DebugDepth => ("locations or debug information", "levels", "strip them"),
            SizeKind::IntegerBits => ("an integer", "bits", "split it into words"),
            SizeKind::Elements => ("a vector or an aggregate", "elements", SPLIT),
            SizeKind::ValueBytes => ("a value", "bytes", SPLIT),
            SizeKind::TypeBytes => ("a type", "bytes", "use a pointer or a dynamic size"),
            SizeKind::Alignment => ("an alignment", "bytes", "ask for less"),
            SizeKind::VariableBytes => ("a size", "bytes", PASS),
            SizeKind::ConstantBytes => ("constant contents", "bytes", PASS),
            SizeKind::RepeatedElements => {
                ("a splat or sparse constant", "elements", "fill a buffer at run time")
            }
        };
        let least = if self.size == u64::MAX { "at least " } else { "" };
        write!(
            f,
            "has {what} of {least}{} {unit}, and the limit is {}; {advice}",
            self.size,
            self.measure.limit()
        )
    }
}
