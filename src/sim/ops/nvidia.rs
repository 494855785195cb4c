//! Arithmetic whose corners are NVIDIA's own, as the PTX ISA gives them.

use super::{
    bits::mask,
    float::{Denormals, Float, Nans},
    format::{Format, power_of_two},
    whole::Whole,
};

/// Rounding to nearest, with denormals.
pub fn float(format: Format) -> Float {
    Float { nans: if format == Format::F64 { Nans::Propagate } else { Nans::Canonical }, ..Float::of(format) }
}

/// Rounds as `from` does, and saturates. NaN gives zero, or just the top bit if either side has 64 bits.
pub fn to_integer(from: Float, to: Whole, bits: u64) -> u64 {
    match from.decode(bits) {
        value if !value.is_nan() => to.saturate(from.rounding.to_integral(value) as i128),
        _ if from.format == Format::F64 || to.bits == 64 => 1 << (to.bits - 1),
        _ => 0,
    }
}

/// It multiplies by a reciprocal, which is zero for the largest divisors.
pub fn divide_approximately(float: Float, a: u64, b: u64) -> u64 {
    let divisor = float.decode(b);
    match divisor.abs() > power_of_two(126) {
        true => float.multiply(a, b & float.format.sign()),
        false => float.divide(a, b),
    }
}

/// A function of an `f64` whose operand and result have only their high words, and no denormals.
pub fn on_high_word(bits: u64, function: fn(f64) -> f64) -> u64 {
    let (float, high) = (Float { denormals: Denormals::Flush, ..Float::of(Format::F64) }, !mask(32));
    match function(float.decode(bits & high)) {
        value if value.is_nan() => 0x7fff_ffff << 32,
        value => float.flush((value.to_bits() + (1 << 31)) & high),
    }
}

/// A negative result becomes zero.
pub fn relu(format: Format, bits: u64) -> u64 {
    if bits & format.sign() == 0 || format.is_nan(bits) { bits } else { 0 }
}

/// Each digit of `selectors` picks a byte of `b:a`, or with its top bit set that byte's sign.
#[inline]
pub fn permute(a: u64, b: u64, selectors: u64) -> u64 {
    let (bytes, mut result) = (b << 32 | a, 0);
    for index in 0..4 {
        let selector = selectors >> (4 * index);
        let byte = bytes >> (8 * (selector & 7)) & 0xff;
        result |= (if selector & 8 == 0 { byte } else { (byte >> 7) * 0xff }) << (8 * index);
    }
    result
}

/// The power of two at or below a number's size, or at or above it, as a biased exponent. All ones are NaN.
pub fn to_scale(value: f64, rounds_up: bool, saturates: bool) -> u64 {
    let bits = value.abs().to_bits() + if rounds_up { mask(52) } else { 0 };
    let largest = if saturates { 254 } else { 255 };
    if value.is_nan() { 255 } else { (bits >> 52).saturating_sub(1023 - 127).min(largest) }
}
