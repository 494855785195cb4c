//! Float instructions that have no counterpart in IEEE 754.

use crate::sim::ops::{
    float::{Float, OnNan},
    format::Format,
};
use std::f64::consts::TAU;

/// The first 1,201 bits of 2/π.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e_4e441529,
    0xfc2757d1_f534ddc0,
    0xdb629599_3c439041,
    0xfe5163ab_debbc561,
    0xb7246e3a_424dd2e0,
    0x06492eea_09d1921c,
    0xfe1deb1c_b129a73e,
    0xe88235f5_2ebb4484,
    0xe99c7026_b45f7e41,
    0x3991d639_835339f4,
    0x9c845f8b_bdf9283b,
    0x1ff897ff_de05980f,
    0xef2f118b_5a0a6d1f,
    0x6d367ecf_27cb09b7,
    0x4f463f66_9e5fea2d,
    0x7527bac7_ebe5f17b,
    0x3d0739f7_8a5292ea,
    0x6bfb5fb1_1f8d5d08,
    0x56033046_fc7b0000,
];

/// The biased exponent.
pub fn exponent(format: Format, bits: u64) -> i32 {
    ((bits & format.infinity()) >> format.fraction_bits) as i32
}

/// `v_trig_preop_f64`: one of the runs of 53 bits of 2/π that matter to a number of this size.
pub fn segment_of_two_over_pi([number, segment]: [u64; 2]) -> u64 {
    let exponent = exponent(Format::F64, number);
    let skipped = 53 * (segment & 31) as i32 + (exponent - 1077).max(0);
    let word = |index: i32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let bits = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64) >> (128 - 53);
    libm::scalbn(bits as f64, -53 - skipped + if exponent >= 1968 { 128 } else { 0 }).to_bits()
}

/// The sine of an angle in whole turns. The reduction is exact, so the zeros are too.
pub fn sine(turns: f64) -> f64 {
    let rest = if turns == 0.0 { turns } else { turns - turns.round() };
    libm::sin(TAU * if rest.abs() > 0.25 { 0.5_f64.copysign(rest) - rest } else { rest })
}

pub fn cosine(turns: f64) -> f64 {
    sine(0.25 - (turns - turns.round()).abs())
}

/// It stays below one, where the difference would round up to that.
pub fn fraction(float: Float, bits: u64) -> u64 {
    let result = float.apply([bits], |[x]| x - x.floor());
    result - u64::from(float.format.decode(result) == 1.0)
}

fn is_signalling(format: Format, bits: u64) -> bool {
    format.is_nan(bits) && bits & format.nan() != format.nan()
}

/// With a NaN among them it is the minimum. Where `signals`, a signalling NaN makes a minimum of two a quiet one.
pub fn median(float: Float, signals: bool, [a, b, c]: [u64; 3]) -> u64 {
    let min = |x: u64, y: u64| {
        let is_nan = signals && (is_signalling(float.format, x) || is_signalling(float.format, y));
        float.min(x, y, if is_nan { OnNan::Nan } else { OnNan::Other })
    };
    let max = |x, y| float.max(x, y, OnNan::Other);
    match [a, b, c].iter().any(|&bits| float.format.is_nan(bits)) {
        true => min(min(a, b), c),
        false => max(min(a, b), min(max(a, b), c)),
    }
}

/// The factors of a product in which zero times anything is zero, as in DirectX 9.
pub fn legacy_factors(float: Float, a: u64, b: u64) -> [u64; 2] {
    if float.decode(a) == 0.0 || float.decode(b) == 0.0 { [0, 0] } else { [a, b] }
}
