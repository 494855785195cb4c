//! Who uses a value, and edits that keep every use valid.

use super::operation::{Op, OpExt};
use melior::ir::{Value, ValueLike, operation::OperationLike};
use mlir_sys::*;
use std::iter::successors;

/// The operation of each use of a value.
pub fn users<'c: 'a, 'a>(value: Value<'c, 'a>) -> impl Iterator<Item = Op<'c, 'a>> {
    let present = |operand: MlirOpOperand| (!operand.ptr.is_null()).then_some(operand);
    // SAFETY: the value is alive.
    let first = present(unsafe { mlirValueGetFirstUse(value.to_raw()) });
    // SAFETY: each use is alive, as nothing is edited during the walk.
    let uses = successors(first, move |&operand| present(unsafe { mlirOpOperandGetNextUse(operand) }));
    // SAFETY: as above.
    uses.map(|operand| unsafe { Op::from_raw(mlirOpOperandGetOwner(operand)) })
}

/// Replaces all the operands of an operation that takes any number.
pub fn set_inputs<'c>(operation: Op<'c, '_>, values: &[Value<'c, '_>]) {
    // SAFETY: all are alive, and the list is copied.
    unsafe {
        mlirOperationSetOperands(
            OperationLike::to_raw(&operation),
            values.len() as isize,
            values.as_ptr().cast(),
        )
    }
}

/// The operation that a value is a result of, or that holds the block whose argument it is.
pub fn owner_of<'c: 'a, 'a>(value: Value<'c, 'a>) -> Option<Op<'c, 'a>> {
    // SAFETY: the value is alive, and so is what defines it.
    unsafe {
        Op::from_option_raw(match value.is_block_argument() {
            true => mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(value.to_raw())),
            false => mlirOpResultGetOwner(value.to_raw()),
        })
    }
}

/// Whether a value is defined in one of an operation's regions, at any depth.
pub fn is_defined_in<'c: 'a, 'a>(value: Value<'c, 'a>, operation: Op<'c, 'a>) -> bool {
    let parent = match value.is_block_argument() {
        true => owner_of(value),
        false => owner_of(value).and_then(|owner| owner.parent_operation()),
    };
    parent.is_some_and(|parent| parent.ancestors().any(|outer| outer == operation))
}
