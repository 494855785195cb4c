//! Numbers of every element type, as the bits that memory holds.

use crate::{
    sim::ops::bits::sign_extend,
    target::ElementType::{self, *},
};
use half::{bf16, f16};

/// The value of an element. Integers are signed.
pub fn decode(element: ElementType, bits: u64) -> f64 {
    // The bits of the exponent and of the fraction, and the bias.
    let (exponent_bits, fraction_bits, bias) = match (element, bits & 0xff) {
        (I1 | I8 | I16 | I32 | I64, _) => return sign_extend(bits, element.bits()) as f64,
        (F16, _) => return f16::from_bits(bits as u16).into(),
        (Bf16, _) => return bf16::from_bits(bits as u16).into(),
        (F32 | Tf32, _) => return f32::from_bits(bits as u32).into(),
        (F64, _) => return f64::from_bits(bits),
        (F8E5M2, byte) => return f16::from_bits((byte as u16) << 8).into(),
        (F8E4M3Fn, 0x7f | 0xff) | (F8E4M3Fnuz | F8E5M2Fnuz, 0x80) | (F8E8M0Fnu, 0xff) => return f64::NAN,
        (F8E8M0Fnu, byte) => return libm::ldexp(1.0, byte as i32 - 127),
        (F8E4M3Fn, _) => (4, 3, 7),
        (F8E4M3Fnuz, _) => (4, 3, 8),
        (F8E5M2Fnuz, _) => (5, 2, 16),
        (F6E2M3Fn, _) => (2, 3, 1),
        (F6E3M2Fn, _) => (3, 2, 3),
        (F4E2M1Fn, _) => (2, 1, 1),
    };
    let field = |from: i32, width: i32| (bits >> from) as i32 & ((1 << width) - 1);
    let (exponent, fraction) = (field(fraction_bits, exponent_bits), field(0, fraction_bits));
    let significand = fraction + (i32::from(exponent > 0) << fraction_bits);
    let magnitude = libm::ldexp(significand.into(), exponent.max(1) - bias - fraction_bits);
    if field(fraction_bits + exponent_bits, 1) == 1 { -magnitude } else { magnitude }
}

/// The nearest element, ties to even. Integers wrap, and floats of 8 bits and fewer saturate.
pub fn encode(element: ElementType, value: f64) -> u64 {
    match element {
        I1 | I8 | I16 | I32 | I64 => value as i64 as u64,
        F16 => f16::from_f32(round_to_odd(value)).to_bits().into(),
        Bf16 => bf16::from_f32(round_to_odd(value)).to_bits().into(),
        F32 | Tf32 => (value as f32).to_bits().into(),
        F64 => value.to_bits(),
        _ => {
            let distance = |code: u64| {
                let candidate = decode(element, code);
                let same = candidate == value || (candidate.is_nan() && value.is_nan());
                let gap = if same { 0.0 } else { (candidate - value).abs() };
                (gap.to_bits(), candidate.is_sign_negative() != value.is_sign_negative(), code & 1)
            };
            (0..1 << element.bits()).min_by_key(|&code| distance(code)).unwrap_or(0)
        }
    }
}

/// An inexact result gets an odd last bit, so that rounding it again gives what one rounding would.
fn round_to_odd(value: f64) -> f32 {
    let rounded = value as f32;
    match f64::from(rounded).partial_cmp(&value).filter(|_| rounded.to_bits() & 1 == 0) {
        Some(std::cmp::Ordering::Less) => rounded.next_up(),
        Some(std::cmp::Ordering::Greater) => rounded.next_down(),
        _ => rounded,
    }
}
