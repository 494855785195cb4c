//! Shuffles, reductions and scans in a warp.

use crate::{
    emit::{Builder, Lanes, Reduce, Result, Scan, Shuffle},
    ir::TypeExt,
    target::{ElementType, Feature},
};
use melior::ir::{Value, ValueLike};

const LAST_LANE: u32 = 31;
const STEPS: [u32; 5] = [1, 2, 4, 8, 16];

/// Lanes that have exited or never existed may be named: the hardware does not wait for them.
pub fn members<'c, 'a>(b: &Builder<'c, 'a>) -> Value<'c, 'a> {
    b.members.unwrap_or_else(|| b.i32(u32::MAX))
}

pub fn shuffle<'c, 'a>(
    b: &Builder<'c, 'a>,
    mode: Shuffle,
    word: Value<'c, 'a>,
    operand: Value<'c, 'a>,
) -> Value<'c, 'a> {
    let (name, bound) = match mode {
        Shuffle::Index => ("llvm.nvvm.shfl.sync.idx.i32", LAST_LANE),
        Shuffle::Xor => ("llvm.nvvm.shfl.sync.bfly.i32", LAST_LANE),
        Shuffle::Up => ("llvm.nvvm.shfl.sync.up.i32", 0),
        Shuffle::Down => ("llvm.nvvm.shfl.sync.down.i32", LAST_LANE),
    };
    b.compute(name, &[members(b), word, operand, b.i32(bound)], b.cx().i32())
}

/// The value `distance` lanes away, and whether that lane is within `bound`.
fn bounded<'c, 'a>(
    b: &Builder<'c, 'a>,
    intrinsic: &str,
    value: Value<'c, 'a>,
    distance: u32,
    bound: Value<'c, 'a>,
) -> Result<[Value<'c, 'a>; 2]> {
    let result = b.cx().structure(&[b.cx().i32(), b.cx().int(1)]);
    let mut within = None;
    let moved = b.each_word("a shuffle", value, |word| {
        let pair = b.compute(intrinsic, &[members(b), word, b.i32(distance), bound], result);
        within.get_or_insert_with(|| b.field(pair, 1));
        Ok(b.field(pair, 0))
    })?;
    Ok([moved, within.expect("a value has at least one word")])
}

pub fn reduce<'c, 'a>(
    b: &Builder<'c, 'a>,
    op: Reduce,
    mut value: Value<'c, 'a>,
) -> Result<Option<Value<'c, 'a>>> {
    if let Some(total) = redux(b, op, value)? {
        return Ok(Some(total));
    }
    match b.lanes {
        Lanes::Active => return Ok(None),
        Lanes::Full => {
            for distance in STEPS.into_iter().rev() {
                value = b.combine(op, value, b.exchange(Shuffle::Xor, value, b.i32(distance))?)?;
            }
        }
        Lanes::Leading => {
            let last = b.highest_bit(b.present());
            for distance in STEPS.into_iter().rev() {
                let [other, within] = bounded(b, "llvm.nvvm.shfl.sync.down.i32p", value, distance, last)?;
                value = b.select(within, b.combine(op, value, other)?, value);
            }
            value = b.read_lane(value, b.i32(0))?;
        }
    }
    Ok(Some(value))
}

fn redux<'c, 'a>(b: &Builder<'c, 'a>, op: Reduce, value: Value<'c, 'a>) -> Result<Option<Value<'c, 'a>>> {
    let name = match op {
        Reduce::Add => "add",
        Reduce::MinSigned => "min",
        Reduce::MaxSigned => "max",
        Reduce::MinUnsigned => "umin",
        Reduce::MaxUnsigned => "umax",
        Reduce::And => "and",
        Reduce::Or => "or",
        Reduce::Xor => "xor",
        Reduce::MinNum => "fmin",
        Reduce::MaxNum => "fmax",
        Reduce::Minimum => "fmin.NaN",
        Reduce::Maximum => "fmax.NaN",
        Reduce::Mul => return Ok(None),
    };
    let run = |word: Value<'c, 'a>| {
        b.compute(&format!("llvm.nvvm.redux.sync.{name}"), &[word, members(b)], word.r#type())
    };
    let Some(element) = value.r#type().as_element().filter(|_| b.target().has(Feature::Redux)) else {
        return Ok(None);
    };
    Ok(match (element.is_integer(), element.bits(), op) {
        (true, _, Reduce::And | Reduce::Or | Reduce::Xor) => {
            Some(b.each_word("a reduction", value, |word| Ok(run(word)))?)
        }
        (true, bits @ ..=32, Reduce::MinSigned | Reduce::MaxSigned) => {
            Some(b.resize(run(b.resize_signed(value, 32)), bits))
        }
        (true, bits @ ..=32, _) => Some(b.resize(run(b.resize(value, 32)), bits)),
        (false, ..=32, _) if op != Reduce::Add && b.target().has(Feature::ReduxF32) => {
            Some(b.resize_float(run(b.resize_float(value, ElementType::F32)), element))
        }
        _ => None,
    })
}

pub fn scan<'c, 'a>(
    b: &Builder<'c, 'a>,
    op: Reduce,
    scan: Scan,
    mut value: Value<'c, 'a>,
) -> Result<Value<'c, 'a>> {
    let below = |value, distance| bounded(b, "llvm.nvvm.shfl.sync.up.i32p", value, distance, b.i32(0));
    for distance in STEPS {
        let [earlier, within] = below(value, distance)?;
        value = b.select(within, b.combine(op, earlier, value)?, value);
    }
    if scan == Scan::Exclusive {
        let [earlier, within] = below(value, 1)?;
        value = b.select(within, earlier, b.neutral(op, value.r#type()));
    }
    Ok(value)
}
