//! Copies between global memory and the local data share. They land at once.

use super::{intrinsic::Intrinsic, lanes::first_lane};
use crate::sim::{
    code::{
        access::{Access, Space},
        builder::Builder,
        instruction::{Pointer, Reg, Special},
    },
    read::call::Operand,
};

pub fn read(b: &mut Builder, it: &Intrinsic) -> Option<Vec<Reg>> {
    let operands = it.call.operands;
    match *it.words {
        ["global", "load", "lds"] | ["load", "to", "lds", "p1"] => {
            let (bytes, further) = (checked_size(it.constant(b, 2)?)?, it.constant(b, 3)? as i32);
            let (access, from) = at(b, &operands[0], further, bytes)?;
            let pieces = b.load(access, from, bytes.div_ceil(4) as usize);
            store_by_lane(b, &operands[1], further, &pieces)
        }
        // Here each lane has its own address on both sides.
        ["global", direction @ ("load" | "store"), "async", _, "lds", bits] => {
            let (bytes, further) = (bits[1..].parse::<u32>().ok()? / 8, it.constant(b, 2)? as i32);
            let (global, shared) =
                (at(b, &operands[0], further, bytes)?, at(b, &operands[1], further, bytes)?);
            let (from, to) = if direction == "load" { (global, shared) } else { (shared, global) };
            let pieces = b.load(from.0, from.1, bytes.div_ceil(4) as usize);
            b.store(to.0, to.1, &pieces);
            Some(Vec::new())
        }
        _ => None,
    }
}

pub fn checked_size(bytes: u64) -> Option<u32> {
    matches!(bytes, 1 | 2 | 4 | 12 | 16).then_some(bytes as u32)
}

fn at(b: &mut Builder, pointer: &Operand, further: i32, bytes: u32) -> Option<(Access, Pointer)> {
    let (space, pointer) = pointer.pointer()?;
    Some((Access::plain(space, bytes.min(4), 1), b.offset(pointer, further.into())))
}

/// The wave has one base, after which each lane has a word, even for a byte, or four words, even for three.
pub fn store_by_lane(b: &mut Builder, base: &Operand, further: i32, words: &[Reg]) -> Option<Vec<Reg>> {
    let ((_, base), stride) = (base.pointer()?, if words.len() == 1 { 4 } else { 16 });
    let ([start, origin], lane) =
        ([base.address, base.origin].map(|reg| first_lane(b, reg)), b.read(Special::Lane));
    let address = b.compute([start, lane], move |[start, lane]| {
        (start as u32).wrapping_add_signed(further).wrapping_add(lane as u32 * stride).into()
    });
    b.store(Access::plain(Space::Shared, 4, 1), Pointer { address, origin }, words);
    Some(Vec::new())
}
