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

/// What is measured, in the order of `Measure` in `dialect/Sizes.cpp`.
#[derive(Clone, Copy, PartialEq, VariantArray)]
#[repr(u32)]
enum Measure {
    Depth,
    DebugDepth,
    Parts,
    ScalableVectors,
    IntegerBits,
    Elements,
    ValueBytes,
    TypeBytes,
    VariableBytes,
    ConstantBytes,
    RepeatedElements,
    Alignment,
}

impl Measure {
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
    /// What MLIR can verify and print. They bind host code too, which is never compiled here.
    Mlir,
    /// What LLVM can compile for a GPU.
    Device,
}

impl Limits {
    fn table(self) -> Vec<u64> {
        let limit = |&measure| match (self, measure) {
            (Self::Device, _) | (_, Measure::Depth | Measure::DebugDepth | Measure::Parts) => measure.limit(),
            _ => u64::MAX,
        };
        Measure::VARIANTS.iter().map(limit).collect()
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
    measure: Measure,
    size: u64,
    operation: MlirOperation,
}

impl Excess {
    fn blank() -> Self {
        Self { measure: Measure::Depth, size: 0, operation: MlirOperation { ptr: std::ptr::null_mut() } }
    }
}

impl fmt::Display for Excess {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SPLIT: &str = "keep the data in memory, and work on it in pieces";
        const PASS: &str = "pass a buffer as an argument";
        let (what, unit, advice) = match self.measure {
            Measure::Depth => return nesting::Hazard::TooDeep.fmt(f),
            Measure::Parts => return nesting::Hazard::TooManyParts(self.size).fmt(f),
            Measure::ScalableVectors => {
                return f
                    .write_str("has a scalable vector, which no GPU has; give the vector a fixed length");
            }
            Measure::TypeBytes if self.size == u64::MAX => {
                return f.write_str(
                    "has a type that contains itself or has over 2^64 bytes, and the limit is 2^60; use a pointer",
                );
            }
            Measure::DebugDepth => ("locations or debug information", "levels", "strip them"),
            Measure::IntegerBits => ("an integer", "bits", "split it into words"),
            Measure::Elements => ("a vector or an aggregate", "elements", SPLIT),
            Measure::ValueBytes => ("a value", "bytes", SPLIT),
            Measure::TypeBytes => ("a type", "bytes", "use a pointer or a dynamic size"),
            Measure::Alignment => ("an alignment", "bytes", "ask for less"),
            Measure::VariableBytes => ("a size", "bytes", PASS),
            Measure::ConstantBytes => ("constant contents", "bytes", PASS),
            Measure::RepeatedElements => {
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
