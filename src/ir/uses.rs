//! Who uses a value, and edits that keep every use valid.

use super::operation::Op;
use melior::ir::{Block, BlockLike, BlockRef, Value, ValueLike, operation::OperationLike};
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

/// Takes a block out of its region. References to it stay valid while the result, or its next region, lives.
pub fn detach_block<'c>(block: BlockRef<'c, '_>) -> Block<'c> {
    assert!(block.parent_region().is_some());
    // SAFETY: its region gives the block up, so the result is its only owner.
    unsafe {
        mlirBlockDetach(block.to_raw());
        Block::from_raw(block.to_raw())
    }
}
