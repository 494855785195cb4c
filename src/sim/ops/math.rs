//! The math functions that neither `libm` nor `pxfm` has in the form that the GPUs' libraries do.

use super::float::Float;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, SQRT_2};

/// The length of a vector.
pub fn length(values: &[f64]) -> f64 {
    let (root, correction, exponent) = scaled_length(values);
    libm::scalbn(root + correction, exponent)
}

pub fn reciprocal_length(values: &[f64]) -> f64 {
    let (root, correction, exponent) = scaled_length(values);
    let near = root.recip();
    if !near.is_normal() {
        return near;
    }
    libm::scalbn(near + near * ((-near).mul_add(root, 1.0) - near * correction), -exponent)
}

/// The length is the sum of the first two, times two to the power of the third.
fn scaled_length(values: &[f64]) -> (f64, f64, i32) {
    let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
    if largest.is_infinite() {
        return (largest, 0.0, 0);
    } else if largest == 0.0 {
        return (values.iter().map(|value| value.abs()).sum(), 0.0, 0);
    }
    let (exponent, mut sum, mut lost) = (libm::ilogb(largest), 0.0, 0.0);
    for value in values.iter().map(|&value| libm::scalbn(value, -exponent)) {
        let square = value * value;
        let next: f64 = sum + square;
        lost += value.mul_add(value, -square) + (square.min(sum) - (next - square.max(sum)));
        sum = next;
    }
    let root = sum.sqrt();
    (root, ((-root).mul_add(root, sum) + lost) / (2.0 * root), exponent)
}

pub fn normal_distribution(x: f64) -> f64 {
    const REST_OF_FRAC_1_SQRT_2: f64 = -4.833646656726457e-17;
    // The tail magnifies the rounding of the argument, so a step along the tangent makes up for it.
    let x = -x.clamp(-40.0, 40.0);
    let argument = x * FRAC_1_SQRT_2;
    let lost = x.mul_add(FRAC_1_SQRT_2, -argument) + x * REST_OF_FRAC_1_SQRT_2;
    (pxfm::f_erfc(argument) - lost * FRAC_2_SQRT_PI * libm::exp(-argument * argument)) / 2.0
}

pub fn normal_quantile(p: f64) -> f64 {
    const REST_OF_SQRT_2: f64 = -9.667293313452913e-17;
    let root = 0.0 - pxfm::f_erfcinv(2.0 * p);
    if root.is_finite() { SQRT_2.mul_add(root, REST_OF_SQRT_2 * root) } else { root }
}

/// From here on `pxfm`'s wide products overflow, and the first terms of a series are exact enough.
const HUGE: f64 = 1e290;

pub fn erfcx(x: f64) -> f64 {
    if x > HUGE { FRAC_2_SQRT_PI / 2.0 / x } else { pxfm::f_erfcx(x) }
}

pub fn lgamma(x: f64) -> f64 {
    if x > HUGE { libm::lgamma(x) } else { pxfm::f_lgamma(x) }
}

pub fn j1(x: f64) -> f64 {
    if x.is_infinite() { x.recip() } else { pxfm::f_j1(x) }
}

pub fn logb(x: f64) -> f64 {
    if x == 0.0 || !x.is_finite() { libm::log(x.abs()) } else { libm::ilogb(x).into() }
}

/// A power with the special cases of `exp(y * log(x))`.
pub fn powr(x: f64, y: f64) -> f64 {
    if (y * libm::log(x)).is_nan() { f64::NAN } else { libm::pow(x.abs(), y) }
}

pub fn rootn(x: f64, n: i32) -> f64 {
    if n == 0 || x < 0.0 && n % 2 == 0 {
        return f64::NAN;
    }
    let (degree, power) = (f64::from(n), f64::from(n).recip());
    let (near, lost) = (libm::pow(x.abs(), power), (-power).mul_add(degree, 1.0) / degree);
    let root = if near.is_normal() { near + near * (lost * libm::log(x.abs())) } else { near };
    if n % 2 == 0 { root } else { root.copysign(x) }
}

/// The remainder to the nearest multiple, and the low `bits` bits of the quotient with its sign.
pub fn remquo(x: f64, y: f64, bits: u32) -> (f64, i32) {
    let period = 1 << bits;
    let (remainder, quotient) = libm::remquo(libm::fmod(x, y * f64::from(period)), y);
    (remainder, quotient % period)
}

/// `x - floor(x)`, kept below one.
pub fn fraction(float: Float, a: u64) -> u64 {
    let below_one = float.format.decode(float.encode(1.0, &[]) - 1);
    float.apply([a], |[x]| if x.is_infinite() { 0.0 } else { (x - x.floor()).clamp(0.0, below_one) })
}

pub fn next_after(float: Float, a: u64, b: u64) -> u64 {
    let (x, y) = (float.decode(a), float.decode(b));
    match x.partial_cmp(&y) {
        None => float.nan(&[a, b]),
        Some(std::cmp::Ordering::Equal) => float.flush(b),
        _ if x == 0.0 => b & float.format.sign() | 1,
        _ if (x < y) == (x > 0.0) => a + 1,
        _ => a - 1,
    }
}
