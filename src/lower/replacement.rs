//! Replacing one operation with what a builder makes before it.

use super::error::LowerError;
use crate::{
    emit::{Builder, Emitter, lowering::Replacement},
    ir::{Op, OpExt, replace_uses},
};

pub fn apply<'c: 'a, 'a>(
    emitter: &'a Emitter<'c, 'a>,
    op: Op<'c, 'a>,
    recipe: impl FnOnce(&Builder<'c, 'a>, Op<'c, 'a>) -> Replacement<'c, 'a>,
) -> Result<(), LowerError> {
    if let Some(values) =
        emitter.before(&op).and_then(|b| recipe(&b, op)).map_err(|cause| LowerError::at(op, cause))?
    {
        op.outputs().into_iter().zip(values).for_each(|(old, new)| replace_uses(old, new));
        op.erase();
    }
    Ok(())
}
