//! `cvt`.

use super::operands::{ROUNDINGS, compute, take_float, take_one, whole};
use crate::sim::{
    ops::{
        bits::mask,
        float::{Denormals, Float},
        format::{Format, Rounding, from_scale},
        nvidia,
        whole::Whole,
    },
    read::ptx::{
        context::Context,
        statement::{Reading, Refusal},
        types::Type::{self, *},
    },
};

const TO_INTEGRAL: [(&str, Rounding); 4] = [
    ("rni", Rounding::NearestEven),
    ("rzi", Rounding::TowardZero),
    ("rmi", Rounding::Down),
    ("rpi", Rounding::Up),
];

pub fn read(c: &mut Context) -> Reading<()> {
    if c.modifiers.take("pack") {
        return pack(c);
    } else if c.modifiers.0.contains(&"rs") {
        // The manual does not say how the random bits line up with those of a small or a denormal result.
        return Err(Refusal::Unknown);
    }
    let (to, from) = (c.modifiers.take_type()?, c.modifiers.take_type()?);
    let is_integer = |r#type| matches!(r#type, U8 | U16 | U32 | U64 | S8 | S16 | S32 | S64);
    let is_float = |r#type| matches!(r#type, F16 | Bf16 | F32 | F64);
    let is_clamped = c.modifiers.0.iter().any(|word| matches!(*word, "relu" | "satfinite"));
    match (to, from) {
        _ if is_integer(to) && is_integer(from) => between_integers(c, to, from),
        _ if is_integer(to) && is_float(from) => to_integer(c, to, from),
        _ if is_float(to) && is_integer(from) => from_integer(c, to, from),
        _ if is_float(to) && is_float(from) && !is_clamped => between_floats(c, to, from),
        (F16 | Bf16 | F16x2 | Bf16x2 | Tf32, F32) => narrow(c, to, from),
        (E4m3x2 | E5m2x2 | E2m3x2 | E3m2x2 | E2m1x2, F32 | F16x2 | Bf16x2) => narrow(c, to, from),
        (F16x2 | Bf16x2, E4m3x2 | E5m2x2 | E2m3x2 | E3m2x2 | E2m1x2) => narrow(c, to, from),
        (Ue8m0x2, F32 | Bf16x2) => {
            let (source, rounds_up) =
                (take_float(c, from, &[])?, take_one(c, &[("rz", false), ("rp", true)])?);
            let saturates = c.modifiers.take("satfinite");
            elements(c, to, from, move |a| nvidia::to_scale(source.decode(a), rounds_up, saturates))
        }
        (Bf16x2, Ue8m0x2) => {
            c.modifiers.require("rn")?;
            elements(c, to, from, |a| nvidia::float(Format::BF16).encode(from_scale(a), &[]))
        }
        _ => Err(Refusal::Unknown),
    }
}

/// Converts one element, a pair, or two operands to a pair of which the first is the upper.
fn elements(
    c: &mut Context,
    to: Type,
    from: Type,
    convert: impl Fn(u64) -> u64 + Send + Sync + 'static,
) -> Reading<()> {
    let (to_bits, from_bits) = (to.packing().0.bits(), from.packing().0.bits());
    match (to.packing().1, from.packing().1) {
        (1, _) => compute(c, to, [from], move |[a]| convert(a)),
        (_, 1) => compute(c, to, [from; 2], move |[a, b]| convert(a) << to_bits | convert(b)),
        _ => compute(c, to, [from], move |[a]| {
            convert(a >> from_bits) << to_bits | convert(a & mask(from_bits))
        }),
    }
}

fn between_integers(c: &mut Context, to: Type, from: Type) -> Reading<()> {
    let (result, source) = (whole(to), whole(from));
    let can_overflow =
        [i128::MIN, i128::MAX].iter().any(|&end| result.clamp(source.clamp(end)) != source.clamp(end));
    match can_overflow && c.modifiers.take("sat") {
        true => compute(c, to, [from], move |[a]| result.saturate(source.value(a))),
        false => compute(c, to, [from], move |[a]| result.wrap(source.value(a))),
    }
}

fn to_integer(c: &mut Context, to: Type, from: Type) -> Reading<()> {
    let source = Float { rounding: take_one(c, &TO_INTEGRAL)?, ..take_float(c, from, &[F32])? };
    // It saturates anyway.
    _ = from != Bf16 && c.modifiers.take("sat");
    let result = whole(to);
    compute(c, to, [from], move |[a]| nvidia::to_integer(source, result, a))
}

fn from_integer(c: &mut Context, to: Type, from: Type) -> Reading<()> {
    let (result, rounding) = (take_float(c, to, &[F32])?, take_one(c, &ROUNDINGS)?);
    let (source, saturates) = (whole(from), to != Bf16 && c.modifiers.take("sat"));
    compute(c, to, [from], move |[a]| {
        let bits = result.format.round_integer(source.value(a), rounding);
        if saturates { result.saturate(bits) } else { bits }
    })
}

fn between_floats(c: &mut Context, to: Type, from: Type) -> Reading<()> {
    let (mut result, source) = (take_float(c, to, &[F32])?, take_float(c, from, &[F32])?);
    let saturates = to != Bf16 && from != Bf16 && c.modifiers.take("sat");
    let clamp = move |bits| if saturates { result.saturate(bits) } else { bits };
    if to == from {
        let rounding = c.modifiers.take_from(&TO_INTEGRAL);
        let round = move |[x]: [f64; 1]| rounding.map_or(x, |rounding| rounding.to_integral(x));
        return compute(c, to, [from], move |[a]| clamp(result.apply([a], round)));
    }
    if to.bits() < from.bits() {
        result.rounding = take_one(c, &ROUNDINGS)?;
    } else if to == Bf16 || from == Bf16 {
        result.rounding = c.modifiers.take_from(&ROUNDINGS).unwrap_or(Rounding::NearestEven);
    }
    match (to, from, result.denormals) {
        (F32, Bf16, Denormals::Keep) => compute(c, to, [from], |[a]| a << 16),
        _ => compute(c, to, [from], move |[a]| clamp(result.convert(source, a))),
    }
}

/// The forms that may have `.relu` and `.satfinite`.
fn narrow(c: &mut Context, to: Type, from: Type) -> Reading<()> {
    let (result, source) = (take_float(c, to, &[])?, take_float(c, from, &[])?);
    let (format, is_small) = (result.format, result.format.bits() < 16);
    let rounding = match (to, from) {
        (Tf32, _) => take_one(c, &[ROUNDINGS[0], ROUNDINGS[1], ("rna", Rounding::NearestAway)])?,
        (_, F32) if !is_small => take_one(c, &ROUNDINGS[..2])?,
        _ => take_one(c, &ROUNDINGS[..1])?,
    };
    let has_relu = rounding != Rounding::NearestAway && c.modifiers.take("relu");
    let is_finite = match is_small {
        true => take_one(c, &[("satfinite", true)])?,
        false => (to != F16x2 || from == F32) && c.modifiers.take("satfinite"),
    };
    let round = if is_finite { Format::round_finite } else { Format::round };
    let shift = if to == Tf32 { 32 - format.bits() } else { 0 };
    elements(c, to, from, move |a| {
        let value = source.decode(a);
        let bits = if value.is_nan() { result.nan(&[]) } else { round(format, value, rounding) };
        (if has_relu { nvidia::relu(format, bits) } else { bits }) << shift
    })
}

/// Two saturated numbers, the first above the second, below the low bits of a third operand.
fn pack(c: &mut Context) -> Reading<()> {
    c.modifiers.require("sat")?;
    let part = whole(c.modifiers.take_type_among(&[U16, S16, U8, S8, U4, S4, U2, S2])?);
    c.modifiers.take_type_among(&[S32])?;
    let pair =
        move |a, b| part.saturate(Whole::S32.value(a)) << part.bits | part.saturate(Whole::S32.value(b));
    if part.bits == 16 {
        return compute(c, U32, [S32; 2], move |[a, b]| pair(a, b));
    }
    c.modifiers.take_type_among(&[B32])?;
    compute(c, U32, [S32, S32, B32], move |[a, b, rest]| rest << (2 * part.bits) & mask(32) | pair(a, b))
}
