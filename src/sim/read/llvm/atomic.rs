//! `atomicrmw` and `cmpxchg`.

use super::{memory::Place, reader::Reader};
use crate::{
    llvm::read::instruction::AtomicOperation,
    sim::{
        code::{access::Access, instruction::Reg},
        ops::{
            atomic::{Update, add_as_nvidia, compare_and_swap},
            float::OnNan,
            format::Format,
        },
        read::call::{Operand, Scalar},
    },
};

/// The access of a value whose registers are whole bytes.
fn access_of(value: &Operand, place: Place) -> Option<Access> {
    let bits = Some(value.scalars[0].bits()).filter(|bits| bits.is_power_of_two() && *bits >= 8)?;
    Some(Access { element_bytes: bits.min(64) / 8, ..place.access })
}

impl Reader<'_, '_> {
    pub fn update(&mut self, operation: AtomicOperation, place: Place, value: &Operand) -> Option<Vec<Reg>> {
        use AtomicOperation::*;
        let (access, scalar) = (access_of(value, place)?, value.scalars[0]);
        let float = scalar.format().map(|format| self.mode.float(format));
        let is_single = value.scalars == [Scalar::Float(Format::F32)];
        let update = match operation {
            LLVMAtomicRMWBinOpXchg => Update::Exchange,
            LLVMAtomicRMWBinOpAdd => Update::Add,
            LLVMAtomicRMWBinOpSub => Update::Subtract,
            LLVMAtomicRMWBinOpAnd => Update::And,
            LLVMAtomicRMWBinOpNand => Update::Nand,
            LLVMAtomicRMWBinOpOr => Update::Or,
            LLVMAtomicRMWBinOpXor => Update::Xor,
            LLVMAtomicRMWBinOpMax => Update::SignedMax,
            LLVMAtomicRMWBinOpMin => Update::SignedMin,
            LLVMAtomicRMWBinOpUMax => Update::UnsignedMax,
            LLVMAtomicRMWBinOpUMin => Update::UnsignedMin,
            LLVMAtomicRMWBinOpUIncWrap => Update::Increment,
            LLVMAtomicRMWBinOpUDecWrap => Update::Decrement,
            LLVMAtomicRMWBinOpUSubCond => Update::SubtractIfEnough,
            LLVMAtomicRMWBinOpUSubSat => Update::SubtractSaturating,
            LLVMAtomicRMWBinOpFAdd if is_single && self.mode.target.nvidia().is_some() => {
                return Some(add_as_nvidia(&mut self.b, access, place.pointer, &value.regs));
            }
            LLVMAtomicRMWBinOpFAdd => Update::FloatAdd(float?),
            LLVMAtomicRMWBinOpFSub => Update::FloatSubtract(float?),
            LLVMAtomicRMWBinOpFMax => Update::FloatMax(float?, OnNan::Other),
            LLVMAtomicRMWBinOpFMin => Update::FloatMin(float?, OnNan::Other),
            LLVMAtomicRMWBinOpFMaximum => Update::FloatMax(float?, OnNan::Nan),
            LLVMAtomicRMWBinOpFMinimum => Update::FloatMin(float?, OnNan::Nan),
        };
        match scalar.bits() {
            ..=64 => Some(update.emit(&mut self.b, access, place.pointer, &value.regs)),
            128 => Some(update.emit_wide(&mut self.b, access, place.pointer, [value.regs[0], value.regs[1]])),
            _ => None,
        }
    }

    /// The old value, and whether it was the expected one. A weak one never fails for no reason.
    pub fn compare_and_swap(&mut self, place: Place, expected: &Operand, new: &Operand) -> Option<Vec<Reg>> {
        let b = &mut self.b;
        let mut regs = compare_and_swap(b, access_of(new, place)?, place.pointer, &expected.regs, &new.regs);
        let is_same = regs.iter().zip(&expected.regs).fold(b.constant(1), |so_far, (&old, &expected)| {
            b.compute([so_far, old, expected], |[so_far, old, expected]| so_far & u64::from(old == expected))
        });
        regs.push(is_same);
        Some(regs)
    }
}
