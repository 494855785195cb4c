//! The functions that both libraries have, by their names in C.

use super::function::{Function, INT};
use crate::sim::{
    ops::{
        float::{Float, OnNan},
        math,
        whole::Whole,
    },
    read::call::Scalar,
};

/// `libm` has those that it computes to within one unit in the last place, and `pxfm` the rest.
fn unary(name: &str) -> Option<fn(f64) -> f64> {
    Some(match name {
        "acos" => libm::acos,
        "acosh" => pxfm::f_acosh,
        "asin" => libm::asin,
        "asinh" => pxfm::f_asinh,
        "atan" => libm::atan,
        "atanh" => pxfm::f_atanh,
        "cbrt" => libm::cbrt,
        "ceil" => f64::ceil,
        "cos" => libm::cos,
        "cosh" => pxfm::f_cosh,
        "cospi" => pxfm::f_cospi,
        "erf" => libm::erf,
        "erfc" => pxfm::f_erfc,
        "erfcinv" => pxfm::f_erfcinv,
        "erfcx" => math::erfcx,
        "erfinv" => pxfm::f_erfinv,
        "exp" => libm::exp,
        "exp10" => pxfm::f_exp10,
        "exp2" => libm::exp2,
        "expm1" => libm::expm1,
        "floor" => f64::floor,
        "j0" => pxfm::f_j0,
        "j1" => math::j1,
        "lgamma" => math::lgamma,
        "log" => libm::log,
        "log10" => libm::log10,
        "log1p" => libm::log1p,
        "log2" => libm::log2,
        "logb" => math::logb,
        "nearbyint" | "rint" => f64::round_ties_even,
        "rcbrt" => pxfm::f_rcbrt,
        "round" => f64::round,
        "rsqrt" => pxfm::f_rsqrt,
        "sin" => libm::sin,
        "sinh" => pxfm::f_sinh,
        "sinpi" => pxfm::f_sinpi,
        "sqrt" => f64::sqrt,
        "tan" => libm::tan,
        "tanh" => pxfm::f_tanh,
        "tgamma" => pxfm::f_tgamma,
        "trunc" => f64::trunc,
        "y0" => pxfm::f_y0,
        "y1" => pxfm::f_y1,
        _ => return None,
    })
}

pub fn function(name: &str, float: Float) -> Option<Function> {
    let real = |meaning: fn(f64) -> f64| Function::real(float, move |[x]| meaning(x));
    let sign = float.format.sign();
    Some(match name {
        "atan2" => Function::real(float, |[y, x]| pxfm::f_atan2(y, x)),
        "copysign" => Function::on_bits(float, move |[a, b]| a & !sign | b & sign),
        "fabs" => Function::on_bits(float, move |[a]| a & !sign),
        "fdim" => Function::real(float, |[x, y]| libm::fdim(x, y)),
        "fmax" => Function::on_bits(float, move |[a, b]| float.max(a, b, OnNan::Other)),
        "fmin" => Function::on_bits(float, move |[a, b]| float.min(a, b, OnNan::Other)),
        "fmod" => Function::real(float, |[x, y]| libm::fmod(x, y)),
        "frexp" => real(|x| libm::frexp(x).0).and(Function::to_int(float, |[x]| libm::frexp(x).1)),
        "hypot" => Function::real(float, |values: [f64; 2]| math::length(&values)),
        "ldexp" | "scalbn" => Function::scaling(float, libm::scalbn),
        "modf" => real(|x| libm::modf(x).0).and(real(f64::trunc)),
        "nextafter" => Function::on_bits(float, move |[a, b]| math::next_after(float, a, b)),
        "pow" => Function::real(float, |[x, y]| libm::pow(x, y)),
        "remainder" => Function::real(float, |[x, y]| math::remquo(x, y, 1).0),
        "rhypot" => Function::real(float, |values: [f64; 2]| math::reciprocal_length(&values)),
        "sincos" => real(libm::sin).and(real(libm::cos)),
        "sincospi" => real(pxfm::f_sinpi).and(real(pxfm::f_cospi)),
        "fma" => return arithmetic(name, float),
        _ => real(unary(name)?),
    })
}

/// The operations that come in every rounding mode.
pub fn arithmetic(name: &str, float: Float) -> Option<Function> {
    Some(match name {
        "add" => Function::on_bits(float, move |[a, b]| float.add(a, b)),
        "sub" => Function::on_bits(float, move |[a, b]| float.subtract(a, b)),
        "mul" => Function::on_bits(float, move |[a, b]| float.multiply(a, b)),
        "div" => Function::on_bits(float, move |[a, b]| float.divide(a, b)),
        "fma" => Function::on_bits(float, move |[a, b, c]| float.fma(a, b, c)),
        "rcp" => Function::on_bits(float, move |[a]| float.reciprocal(a)),
        "sqrt" => Function::on_bits(float, move |[a]| float.sqrt(a)),
        _ => return None,
    })
}

/// The library keeps `bits` bits of the quotient.
pub fn remquo(float: Float, bits: u32) -> Function {
    Function::real(float, move |[x, y]| math::remquo(x, y, bits).0)
        .and(Function::to_int(float, move |[x, y]| math::remquo(x, y, bits).1))
}

/// A question about a float. The answer yes is the `int` 1, or in a vector 16 set bits.
pub fn test(name: &str, float: Float, width: usize) -> Option<Function> {
    let test: fn(Float, u64) -> bool = match name {
        "isfinite" => |float, a| float.decode(a).is_finite(),
        "isinf" => |float, a| float.decode(a).is_infinite(),
        "isnan" => |float, a| float.format.is_nan(a),
        "isnormal" => |float, a| float.decode(a).is_finite() && a & float.format.infinity() != 0,
        "signbit" => |float, a| a & float.format.sign() != 0,
        _ => return None,
    };
    let (result, yes) = if width == 1 { (INT, 1) } else { (Scalar::Integer(16), 0xffff) };
    Some(Function::new([Scalar::Float(float.format)], result, move |[a]| yes * u64::from(test(float, a))))
}

pub fn from_integer(from: Whole, to: Float) -> Function {
    let meaning = move |[a]: [u64; 1]| to.format.round_integer(from.value(a), to.rounding);
    Function::new([Scalar::Integer(from.bits)], Scalar::Float(to.format), meaning)
}
