//! What a read-modify-write leaves in memory.

use super::{
    bits::mask,
    float::{Denormals, Float, OnNan},
    format::Format,
    nvidia,
};
use crate::sim::code::{
    access::{Access, Role, Space},
    builder::Builder,
    instruction::{Pointer, Reg},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Exchange,
    Add,
    Subtract,
    And,
    Nand,
    Or,
    Xor,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
    /// Counts up to the operand, then from zero.
    Increment,
    /// Counts down to zero, then from the operand.
    Decrement,
    SubtractIfEnough,
    SubtractSaturating,
    FloatAdd(Float),
    FloatSubtract(Float),
    FloatMin(Float, OnNan),
    FloatMax(Float, OnNan),
}

impl Update {
    /// Updates one element for each operand, and gives the old ones.
    pub fn emit(self, b: &mut Builder, access: Access, pointer: Pointer, operands: &[Reg]) -> Vec<Reg> {
        b.atomic(access, pointer, operands, operands.len(), move |operands, elements| {
            for (element, &operand) in elements.iter_mut().zip(operands) {
                *element = self.apply(8 * access.element_bytes, *element, operand);
            }
            Ok(())
        })
    }

    /// Updates one integer of 128 bits, the low half first.
    pub fn emit_wide(self, b: &mut Builder, access: Access, pointer: Pointer, operand: [Reg; 2]) -> Vec<Reg> {
        b.atomic(access, pointer, &operand, 2, move |operand, element| {
            let join = |halves: &[u64]| u128::from(halves[1]) << 64 | u128::from(halves[0]);
            let new = self.on_integers(128, join(element), join(operand));
            element.copy_from_slice(&[new as u64, (new >> 64) as u64]);
            Ok(())
        })
    }

    pub fn apply(self, bits: u32, old: u64, operand: u64) -> u64 {
        let operand = operand & mask(bits);
        match self {
            Self::FloatAdd(float) => float.add(old, operand),
            Self::FloatSubtract(float) => float.subtract(old, operand),
            Self::FloatMin(float, on_nan) => float.min(old, operand, on_nan),
            Self::FloatMax(float, on_nan) => float.max(old, operand, on_nan),
            _ => self.on_integers(bits, old.into(), operand.into()) as u64 & mask(bits),
        }
    }

    fn on_integers(self, bits: u32, old: u128, operand: u128) -> u128 {
        let signed = |value: &u128| (value << (128 - bits)).cast_signed();
        match self {
            Self::Exchange => operand,
            Self::Add => old.wrapping_add(operand),
            Self::Subtract => old.wrapping_sub(operand),
            Self::And => old & operand,
            Self::Nand => !(old & operand),
            Self::Or => old | operand,
            Self::Xor => old ^ operand,
            Self::SignedMin => std::cmp::min_by_key(old, operand, signed),
            Self::SignedMax => std::cmp::max_by_key(old, operand, signed),
            Self::UnsignedMin => old.min(operand),
            Self::UnsignedMax => old.max(operand),
            Self::Increment if old >= operand => 0,
            Self::Increment => old + 1,
            Self::Decrement if old == 0 || old > operand => operand,
            Self::Decrement => old - 1,
            Self::SubtractIfEnough => old.checked_sub(operand).unwrap_or(old),
            Self::SubtractSaturating => old.saturating_sub(operand),
            Self::FloatAdd(_) | Self::FloatSubtract(_) | Self::FloatMin(..) | Self::FloatMax(..) => {
                unreachable!("no float has 128 bits, and `apply` has the others")
            }
        }
    }
}

/// NVIDIA's addition of `f32`s flushes denormals in global memory, and keeps them in shared memory.
pub fn add_as_nvidia(b: &mut Builder, access: Access, pointer: Pointer, operands: &[Reg]) -> Vec<Reg> {
    let (elements, keeping) = (operands.len(), nvidia::float(Format::F32));
    let flushing = Float { denormals: Denormals::Flush, ..keeping };
    b.atomic(access, pointer, &[operands, &[pointer.address]].concat(), elements, move |operands, old| {
        let is_global = access.space.locate(operands[elements]).0 == Space::Global;
        let float = if is_global { flushing } else { keeping };
        old.iter_mut().zip(operands).for_each(|(old, &operand)| *old = float.add(*old, operand));
        Ok(())
    })
}

/// Stores `new` if all the elements are as `expected`, and gives the old ones.
pub fn compare_and_swap(
    b: &mut Builder,
    access: Access,
    pointer: Pointer,
    expected: &[Reg],
    new: &[Reg],
) -> Vec<Reg> {
    let (bits, access) = (mask(8 * access.element_bytes), Access { role: Role::CompareAndSwap, ..access });
    b.atomic(access, pointer, &[expected, new].concat(), expected.len(), move |operands, elements| {
        let (expected, new) = operands.split_at(elements.len());
        if elements.iter().zip(expected).all(|(old, expected)| *old == expected & bits) {
            elements.iter_mut().zip(new).for_each(|(element, new)| *element = new & bits);
        }
        Ok(())
    })
}
