//! Reads of LDS that transpose.

use crate::{
    emit::{
        Builder, Result,
        matrix::{Bit::*, Transfer},
    },
    ir::{Op, OpExt},
    target::{Feature, Target},
};
use melior::ir::Value;

pub fn transposing_read(target: &Target, element_bits: u32) -> Option<Transfer> {
    let (name, words, run, addresses): (_, _, _, &[_]) = match element_bits {
        16 if target.has(Feature::TransposingReads) => {
            ("read.tr16.b64", 2, 2, &[Lane(2), Lane(3), Slot(0), Slot(1), Lane(4), Lane(5)])
        }
        8 if target.has(Feature::TransposingReads) => {
            ("read.tr8.b64", 2, 3, &[Lane(3), Slot(0), Slot(1), Slot(2), Lane(4), Lane(5)])
        }
        16 if target.has(Feature::TransposingLoads) => {
            ("load.tr16.b128", 4, 3, &[Slot(0), Slot(1), Slot(2), Lane(3), Lane(4)])
        }
        8 if target.has(Feature::TransposingLoads) => {
            ("load.tr8.b64", 2, 3, &[Slot(0), Slot(1), Lane(3), Slot(2), Lane(4)])
        }
        _ => return None,
    };
    Some(Transfer {
        name: format!("rocdl.ds.{name}"),
        run: (0..run).map(Lane).collect(),
        addresses: addresses.into(),
        words,
    })
}

pub fn read<'c, 'a>(
    b: &Builder<'c, 'a>,
    transfer: &Transfer,
    pointer: Value<'c, 'a>,
) -> Result<(Op<'c, 'a>, Vec<Value<'c, 'a>>)> {
    // The intrinsics for halves want halves, and the others words.
    let bits = if transfer.name.contains("tr16") { 16 } else { 32 };
    let read = b.op(
        &transfer.name,
        &[pointer],
        Some(b.cx().vector(32 * transfer.words / bits, b.cx().int(bits))),
        &[],
    );
    Ok((read, b.to_words("a fragment", read.output(0))?))
}
