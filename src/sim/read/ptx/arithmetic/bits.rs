//! Logic, shifts and bit fields.

use super::operands::{Excess, INTEGERS, UNTYPED, compute, each_element, take_one, whole};
use crate::sim::{
    ops::{
        bits::{look_up, mask},
        nvidia,
    },
    read::ptx::{
        context::Context,
        statement::{Reading, invalid},
        types::Type::*,
    },
};

/// What a search gives if there is no such bit.
const NOT_FOUND: u64 = 0xffff_ffff;

pub fn logic(c: &mut Context) -> Reading<()> {
    let r#type =
        c.modifiers.take_type_among(if c.opcode == "cnot" { &UNTYPED } else { &[Pred, B16, B32, B64] })?;
    let all = mask(r#type.bits());
    match c.opcode {
        "and" => compute(c, r#type, [r#type; 2], |[a, b]| a & b),
        "or" => compute(c, r#type, [r#type; 2], |[a, b]| a | b),
        "xor" => compute(c, r#type, [r#type; 2], |[a, b]| a ^ b),
        "not" => compute(c, r#type, [r#type], move |[a]| a ^ all),
        _ => compute(c, r#type, [r#type], |[a]| u64::from(a == 0)),
    }
}

pub fn lop3(c: &mut Context) -> Reading<()> {
    c.modifiers.take_type_among(&[B32])?;
    let (sources, table) = (c.sources([B32; 3])?, c.immediate(4)?);
    if table > 255 {
        return invalid("its table must be from 0 to 255");
    }
    let value = c.b.compute(sources, move |operands| look_up(table, operands) & mask(32));
    let Some(needs_both) = c.modifiers.take_from(&[("and", true), ("or", false)]) else {
        return c.set(0, B32, value);
    };
    let other = c.source(5, Pred)?;
    let predicate = c.b.compute([value, other], move |[value, other]| {
        if needs_both { u64::from(value != 0) & other } else { u64::from(value != 0) | other }
    });
    c.set_pair(0, B32, value, predicate)
}

/// A count past the width shifts everything out.
pub fn shift(c: &mut Context) -> Reading<()> {
    let typed = if c.opcode == "shr" { &INTEGERS[..] } else { &[] };
    let r#type = c.modifiers.take_type_among(&[&UNTYPED, typed].concat())?;
    let (whole, all, sources) = (whole(r#type), mask(r#type.bits()), [r#type, U32]);
    match c.opcode {
        "shl" => compute(c, r#type, sources, move |[a, count]| if count < 64 { a << count & all } else { 0 }),
        _ => compute(c, r#type, sources, move |[a, count]| whole.wrap(whole.value(a) >> count.min(64))),
    }
}

pub fn funnel_shift(c: &mut Context) -> Reading<()> {
    c.modifiers.take_type_among(&[B32])?;
    let (is_left, excess) = (take_one(c, &[("l", true), ("r", false)])?, Excess::take(c)?);
    compute(c, B32, [B32, B32, U32], move |[low, high, count]| {
        let count = excess.count(count);
        (high << 32 | low) >> (if is_left { 32 - count } else { count }) & mask(32)
    })
}

pub fn prmt(c: &mut Context) -> Reading<()> {
    /// The selectors that each value of the last operand's two low bits stands for.
    const MODES: [(&str, [u64; 4]); 6] = [
        ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
        ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
        ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
        ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
        ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
        ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
    ];
    c.modifiers.take_type_among(&[B32])?;
    let mode = c.modifiers.take_from(&MODES);
    compute(c, B32, [B32; 3], move |[a, b, c]| {
        nvidia::permute(a, b, mode.map_or(c, |mode| mode[c as usize & 3]))
    })
}

pub fn count_or_reverse(c: &mut Context) -> Reading<()> {
    let r#type = c.modifiers.take_type_among(&[B32, B64])?;
    let whole = whole(r#type);
    match c.opcode {
        "popc" => compute(c, U32, [r#type], |[a]| a.count_ones().into()),
        "clz" => compute(c, U32, [r#type], move |[a]| whole.leading_zeros(a)),
        _ => compute(c, r#type, [r#type], move |[a]| whole.reverse(a)),
    }
}

pub fn bfind(c: &mut Context) -> Reading<()> {
    let r#type = c.modifiers.take_type_among(&[U32, U64, S32, S64])?;
    let (whole, counts_from_top) = (whole(r#type), c.modifiers.take("shiftamt"));
    compute(c, U32, [r#type], move |[a]| match whole.value(a).max(!whole.value(a)).checked_ilog2() {
        None => NOT_FOUND,
        Some(position) if counts_from_top => (whole.bits - 1 - position).into(),
        Some(position) => position.into(),
    })
}

pub fn fns(c: &mut Context) -> Reading<()> {
    c.modifiers.take_type_among(&[B32])?;
    compute(c, B32, [B32, U32, S32], |[bits, base, offset]| {
        let mut set = (0..32).filter(|position| bits >> position & 1 == 1);
        let skipped = (offset as i32).unsigned_abs().saturating_sub(1) as usize;
        let found = match offset as i32 {
            0 => set.find(|&position| position == base),
            1.. => set.filter(|&position| position >= base).nth(skipped),
            _ => set.rev().filter(|&position| position <= base).nth(skipped),
        };
        found.filter(|_| base < 32).unwrap_or(NOT_FOUND)
    })
}

pub fn bfe(c: &mut Context) -> Reading<()> {
    let r#type = c.modifiers.take_type_among(&[U32, U64, S32, S64])?;
    let whole = whole(r#type);
    compute(c, r#type, [r#type, U32, U32], move |[a, start, length]| match length as u8 {
        0 => 0,
        length => {
            let field = whole.resized(length.min(64).into());
            whole.wrap(field.value((whole.value(a) >> (start as u8).min(64)) as u64))
        }
    })
}

pub fn bfi(c: &mut Context) -> Reading<()> {
    let r#type = c.modifiers.take_type_among(&[B32, B64])?;
    let all = mask(r#type.bits());
    compute(c, r#type, [r#type, r#type, U32, U32], move |[field, base, start, length]| {
        let place = |bits: u64| bits.unbounded_shl(start as u32 & 255);
        let places = place(mask(length as u32 & 255)) & all;
        base & !places | place(field) & places
    })
}

pub fn szext(c: &mut Context) -> Reading<()> {
    let (r#type, excess) = (c.modifiers.take_type_among(&[U32, S32])?, Excess::take(c)?);
    let whole = whole(r#type);
    compute(c, r#type, [r#type, U32], move |[a, length]| match excess.count(length) {
        0 => 0,
        length => whole.wrap(whole.resized(length).value(a)),
    })
}

pub fn bmsk(c: &mut Context) -> Reading<()> {
    c.modifiers.take_type_among(&[B32])?;
    let excess = Excess::take(c)?;
    each_element(c, B32, move |[start, length]| mask(excess.count(length)) << excess.count(start) & mask(32))
}
