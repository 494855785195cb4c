//! The three instructions around which the code generator builds a correctly rounded division.

use super::float::exponent;
use crate::sim::ops::{float::Float, format::Format};
use rustc_apfloat::{
    Float as _, FloatConvert, Round, Status,
    ieee::{Double, Quad},
};

/// The power of two by which operands are scaled, and the difference of exponents that calls for it.
fn scaling(format: Format) -> (i32, i32) {
    if format == Format::F64 { (128, 768) } else { (64, 96) }
}

/// `v_div_scale`: one operand, scaled so that no step leaves the normal range, and whether that scales the quotient.
pub fn scale(float: Float, value: u64, numerator: u64, denominator: u64) -> (u64, bool) {
    let (format, (step, gap)) = (float.format, scaling(float.format));
    let [above, below] = [numerator, denominator].map(|bits| exponent(format, bits));
    let (is_huge, is_tiny) = (above - below >= gap, below - above >= gap);
    let (of_numerator, of_denominator) = match () {
        _ if is_huge => (0, step),
        _ if below == 0 => (step, step),
        _ if below >= 2 * format.bias - 1 => (if is_tiny { 0 } else { -step }, -step),
        _ if is_tiny => (step, 0),
        _ if above <= format.fraction_bits as i32 + 1 => (step, step),
        _ => (0, 0),
    };
    let power = if value == denominator { of_denominator } else { of_numerator };
    let scaled = match float.decode(numerator) == 0.0 || float.decode(denominator) == 0.0 {
        true => format.sign() | format.nan(),
        false => float.apply([value], |[x]| libm::scalbn(x, power)),
    };
    (scaled, of_numerator != of_denominator)
}

/// `v_div_fmas`: a fused multiply-add that undoes the scaling before it rounds. It never flushes an operand.
pub fn fma_and_scale(float: Float, operands @ [.., addend]: [u64; 3], is_scaled: bool) -> u64 {
    let (format, (step, _)) = (float.format, scaling(float.format));
    let power = i32::from(is_scaled) * if exponent(format, addend) > format.bias { step } else { -step };
    let [a, b, c]: [Quad; 3] = operands
        .map(|bits| Double::from_bits(format.decode(bits).to_bits().into()).convert(&mut false).value);
    // Each wider result is rounded to odd, which leaves the last rounding as if it were the only one.
    let sum = a.mul_add_r(b, c, Round::TowardZero);
    let sum = Quad::from_bits(sum.value.to_bits() | u128::from(sum.status.contains(Status::INEXACT)));
    let is_last = format == Format::F64;
    let round = if is_last { Round::NearestTiesToEven } else { Round::TowardZero };
    let mut is_inexact = false;
    let near: Double = sum.scalbn(power).convert_r(round, &mut is_inexact).value;
    float.encode(f64::from_bits(near.to_bits() as u64 | u64::from(is_inexact && !is_last)), &operands)
}

/// `v_div_fixup`: the quotient's sign, and every case in which an operand or the result is no ordinary number.
pub fn fix_up(float: Float, [quotient, denominator, numerator]: [u64; 3]) -> u64 {
    let (format, x, y) = (float.format, float.decode(numerator), float.decode(denominator));
    let sign = (numerator ^ denominator) & format.sign();
    let gap = exponent(format, denominator) - exponent(format, numerator);
    match () {
        _ if x.is_nan() || y.is_nan() => float.nan(&[numerator, denominator]),
        _ if [x, y].iter().any(|value| *value == 0.0 || value.is_infinite()) => {
            float.encode(x / y, &[format.sign() | format.nan()])
        }
        _ if format != Format::F16 && gap > format.bias + format.fraction_bits as i32 => sign,
        _ => sign | (quotient & !format.sign()).min(format.infinity()),
    }
}
