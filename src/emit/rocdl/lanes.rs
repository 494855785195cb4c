//! Shuffles, reductions and scans in a wave. DPP moves values within rows of 16 lanes.

use crate::{
    emit::{Builder, Lanes, Predicate, Reduce, Result, Scan, Shuffle},
    ir::constant_of,
    target::{Feature, Target},
};
use melior::ir::{Value, ValueLike};

const ROW_SHIFT_UP: u32 = 0x110;
const WAVE_SHIFT_UP_1: u32 = 0x138;
const ROW_MIRROR: u32 = 0x140;
const ROW_HALF_MIRROR: u32 = 0x141;
/// Lane 15 of each row goes to the next row, and lane 31 to the upper half.
const ROW_BROADCAST_15: u32 = 0x142;
const ROW_BROADCAST_31: u32 = 0x143;

const ALL_ROWS: u32 = 0b1111;
const ODD_ROWS: u32 = 0b1010;
const UPPER_ROWS: u32 = 0b1100;

/// The DPP control with which each lane of a quad reads its own number xor `mask`.
fn quad_xor(mask: u32) -> u32 {
    (0..4).map(|lane| (lane ^ mask) << (2 * lane)).sum()
}

/// Whether `ds_bpermute` sees the wave as two halves.
pub fn has_split_wave(target: &Target) -> bool {
    target.subgroup_size() == 64 && target.has(Feature::HalfWaveShuffle)
}

pub fn shuffle<'c, 'a>(
    b: &Builder<'c, 'a>,
    mode: Shuffle,
    word: Value<'c, 'a>,
    operand: Value<'c, 'a>,
) -> Result<Value<'c, 'a>> {
    let (i32, last) = (b.cx().i32(), b.target().subgroup_size() - 1);
    match (mode, constant_of(operand).map(|mask| mask as u32 & last)) {
        (Shuffle::Xor, Some(mask @ ..4)) => return dpp(b, quad_xor(mask), ALL_ROWS, None, word),
        // The pattern's fields are an and-mask, an or-mask and an xor-mask of five bits each.
        (Shuffle::Xor, Some(mask @ ..32)) => {
            return Ok(b.compute("llvm.amdgcn.ds.swizzle", &[word, b.i32(mask << 10 | 31)], i32));
        }
        _ => {}
    }
    let operand = b.and(operand, b.i32(last));
    let source = match mode {
        Shuffle::Index => operand,
        Shuffle::Xor => b.xor(b.lane_id()?, operand),
        Shuffle::Up | Shuffle::Down => {
            let lane = b.lane_id()?;
            let other = if mode == Shuffle::Up { b.sub(lane, operand) } else { b.add(lane, operand) };
            b.select(b.compare(Predicate::Less, other, b.subgroup_size()), other, lane)
        }
    };
    Ok(match has_split_wave(b.target()) {
        true => b.compute("llvm.amdgcn.wave.shuffle", &[word, source], i32),
        false => b.compute("llvm.amdgcn.ds.bpermute", &[b.shl(source, b.i32(2)), word], i32),
    })
}

/// Lanes outside `rows`, or with no lane to read, get `fallback`. Without one their value
/// is unspecified, and the move can fuse with the instruction that uses it.
fn dpp<'c, 'a>(
    b: &Builder<'c, 'a>,
    control: u32,
    rows: u32,
    fallback: Option<Value<'c, 'a>>,
    value: Value<'c, 'a>,
) -> Result<Value<'c, 'a>> {
    let mut old =
        fallback.map(|fallback| b.to_words("a reduction", fallback)).transpose()?.into_iter().flatten();
    b.each_word("a reduction", value, |word| {
        let old = old.next().unwrap_or_else(|| b.poison(b.cx().i32()));
        let all_banks = b.i32(0b1111);
        let operands = [old, word, b.i32(control), b.i32(rows), all_banks, b.flag(fallback.is_none())];
        Ok(b.compute("llvm.amdgcn.update.dpp", &operands, b.cx().i32()))
    })
}

/// The last lane of the other row in the same 32 lanes.
fn other_row<'c, 'a>(b: &Builder<'c, 'a>, value: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
    b.each_word("a reduction", value, |word| {
        let lane_15 = b.i32(u32::MAX);
        Ok(b.compute(
            "llvm.amdgcn.permlanex16",
            &[word, word, lane_15, lane_15, b.flag(false), b.flag(false)],
            b.cx().i32(),
        ))
    })
}

pub fn reduce<'c, 'a>(
    b: &Builder<'c, 'a>,
    op: Reduce,
    mut value: Value<'c, 'a>,
) -> Result<Option<Value<'c, 'a>>> {
    let last = match b.lanes {
        Lanes::Active => return Ok(None),
        // A scan reads only lower lanes, so the last lane present has the total.
        Lanes::Leading => {
            return b.read_lane(scan(b, op, Scan::Inclusive, value)?, b.highest_bit(b.present())).map(Some);
        }
        Lanes::Full => b.target().subgroup_size() - 1,
    };
    let across_rows = b.target().has(Feature::DppAcrossRows);
    let controls =
        [quad_xor(1), quad_xor(2), ROW_HALF_MIRROR, ROW_MIRROR, ROW_BROADCAST_15, ROW_BROADCAST_31];
    for &control in &controls[..if across_rows { 6 } else { 4 }] {
        value = b.combine(op, value, dpp(b, control, ALL_ROWS, None, value)?)?;
    }
    if across_rows {
        return b.read_lane(value, b.i32(last)).map(Some);
    }
    value = b.combine(op, value, other_row(b, value)?)?;
    if last > 31 {
        value = b.combine(op, b.read_lane(value, b.i32(0))?, b.read_lane(value, b.i32(last))?)?;
    }
    Ok(Some(value))
}

pub fn scan<'c, 'a>(
    b: &Builder<'c, 'a>,
    op: Reduce,
    scan: Scan,
    mut value: Value<'c, 'a>,
) -> Result<Value<'c, 'a>> {
    let neutral = b.neutral(op, value.r#type());
    let earlier = |control, rows, value| dpp(b, control, rows, Some(neutral), value);
    for distance in [1, 2, 4, 8] {
        value = b.combine(op, earlier(ROW_SHIFT_UP + distance, ALL_ROWS, value)?, value)?;
    }
    if b.target().has(Feature::DppAcrossRows) {
        value = b.combine(op, earlier(ROW_BROADCAST_15, ODD_ROWS, value)?, value)?;
        value = b.combine(op, earlier(ROW_BROADCAST_31, UPPER_ROWS, value)?, value)?;
        return if scan == Scan::Exclusive { earlier(WAVE_SHIFT_UP_1, ALL_ROWS, value) } else { Ok(value) };
    }

    let own_lane = quad_xor(0);
    let mut earlier_rows = earlier(own_lane, ODD_ROWS, other_row(b, value)?)?;
    if b.target().subgroup_size() == 64 {
        let lower_half = b.read_lane(b.combine(op, earlier_rows, value)?, b.i32(31))?;
        earlier_rows = b.combine(op, earlier(own_lane, UPPER_ROWS, lower_half)?, earlier_rows)?;
    }
    let own_row = if scan == Scan::Exclusive { earlier(ROW_SHIFT_UP + 1, ALL_ROWS, value)? } else { value };
    b.combine(op, earlier_rows, own_row)
}
