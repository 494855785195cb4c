//! From a call's operands to matrices.

use crate::sim::{
    code::builder::Builder,
    ops::matrix::{
        layout::Layout,
        multiply::{Element, Held, Matrix},
    },
    read::call::{Call, Operand},
};

pub fn constant(b: &Builder, operand: &Operand) -> Option<usize> {
    b.value_of(operand.reg()?).map(|value| value as usize)
}

pub fn held(operand: &Operand, element: Element, layout: Layout) -> Option<Held> {
    Matrix::new(element, layout, operand.scalars.first()?.bits().min(64)).held_in(&operand.regs)
}

/// The result's form, if it has `registers` registers.
pub fn result(call: &Call, element: Element, layout: Layout, registers: usize) -> Option<Matrix> {
    let matrix = Matrix::new(element, layout, call.result.first()?.bits());
    (matrix.fragment.registers() == registers && matrix.fragment.register_bits == element.bits())
        .then_some(matrix)
}

/// Applies a source modifier to floats: bit 1 takes their size, and then bit 0 negates them.
pub fn modified(b: &mut Builder, operand: &Operand, modifier: usize) -> Option<Operand> {
    if modifier == 0 {
        return Some(operand.clone());
    }
    let sign = operand.scalars.first()?.format()?.sign();
    let [flipped, cleared] = [1, 2].map(|bit| if modifier & bit == 0 { 0 } else { sign });
    let regs =
        operand.regs.iter().map(|&reg| b.compute([reg], move |[bits]| bits & !cleared ^ flipped)).collect();
    Some(Operand { regs, ..operand.clone() })
}
