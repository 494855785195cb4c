//! Copies between global memory and the local data share.
//!
//! The code generator adds the waits that a plain one needs, so it lands at once. An `async` load is the
//! kernel's to wait for, and lands no sooner.

use super::{intrinsic::Intrinsic, lanes::first_lane};
use crate::sim::{
    code::{
        access::{Access, Space},
        builder::Builder,
        instruction::{Counter, Pointer, Reg, Special},
    },
    read::call::Operand,
};

pub fn read(b: &mut Builder, it: &Intrinsic) -> Option<Vec<Reg>> {
    let constant = |b: &Builder, operand: &Operand| b.value_of(operand.reg()?);
    match (it.words, it.call.operands) {
        (["global", "load", "lds"] | ["load", "to", "lds", "p0" | "p1"], [from, to, bytes, further, ..]) => {
            let (bytes, further) = (checked_size(it, constant(b, bytes)?)?, constant(b, further)? as i32);
            let (access, from) = at(b, from, further, bytes)?;
            let pieces = b.load(access, from, bytes.div_ceil(4) as usize);
            store_by_lane(b, to, further, &pieces)
        }
        // Here each lane has its own address on both sides.
        (
            &["global", direction @ ("load" | "store"), "async", _, "lds", bits],
            [global, shared, further, ..],
        ) => {
            let (bytes, further) = (bits[1..].parse::<u32>().ok()? / 8, constant(b, further)? as i32);
            let (in_global, global) = at(b, global, further, bytes)?;
            let (in_shared, shared) = at(b, shared, further, bytes)?;
            if direction == "load" {
                let all = b.constant(bytes.into());
                b.copy_later(shared, global, bytes, all);
                b.commit_copies(Counter::Subgroup);
            } else {
                let pieces = b.load(in_shared, shared, bytes.div_ceil(4) as usize);
                b.store(in_global, global, &pieces);
            }
            Some(Vec::new())
        }
        // The counter takes in stores too, but they may overtake the loads.
        (["s", "wait", "asynccnt"], [pending]) => {
            b.wait_for_copies(Counter::Subgroup, constant(b, pending)? as usize);
            Some(Vec::new())
        }
        _ => None,
    }
}

/// The bytes for each lane, if the processor can load so many.
pub fn checked_size(it: &Intrinsic, bytes: u64) -> Option<u32> {
    let can = match bytes {
        1 | 2 | 4 => matches!(it.processor.generation(), 9 | 10),
        12 | 16 => it.is_gfx950(),
        _ => false,
    };
    can.then_some(bytes as u32)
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
