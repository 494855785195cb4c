//! The errors that the vendors document.
//!
//! libdevice's are from "Mathematical Functions" in the CUDA C++ Programming Guide for CUDA 13, and ocml's from
//! "Supported functions" in `doc/OCML.md` of ROCm's device libraries.

use super::points::Row;
use crate::numbers::reference::{F16, F32, F64, Float};
use gputarget::Math::{self, *};

/// Whose math runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Library {
    Libdevice,
    Ocml,
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    /// How many values of the type it may be from the correctly rounded one. NVIDIA counts this way.
    Steps(u32),
    /// Units in the last place from the exact value, as OpenCL defines them.
    Units(u32),
    Absolute(f64),
    /// The vendor promises nothing here.
    None,
}

/// libdevice in f32 and f64, then ocml in f32, f64 and f16. Zero is correctly rounded.
fn documented(function: Math) -> ([u32; 2], [u32; 3]) {
    match function {
        Acos | Asin => ([2, 2], [4, 4, 2]),
        Acosh => ([4, 3], [4, 4, 2]),
        Asinh => ([3, 3], [4, 4, 2]),
        Atan => ([2, 2], [5, 5, 2]),
        Atan2 => ([3, 2], [6, 6, 2]),
        Atanh => ([3, 2], [5, 5, 2]),
        BesselI0 | BesselI1 => ([6, 6], [6, 6, 2]),
        BesselJ0 | BesselJ1 => ([9, 7], [6, 6, 2]),
        BesselY0 | BesselY1 => ([9, 7], [2, 6, 6]),
        Cbrt | Rcbrt => ([1, 1], [2, 2, 2]),
        Cos | Sin | Sincos => ([2, 2], [4, 4, 2]),
        Cosh => ([2, 1], [4, 4, 2]),
        Cospi | Sinpi | Sincospi => ([1, 2], [4, 4, 2]),
        Erf => ([2, 2], [16, 16, 4]),
        Erfc => ([4, 5], [16, 16, 4]),
        Erfcinv => ([4, 6], [7, 8, 3]),
        Erfcx => ([4, 4], [6, 6, 2]),
        Erfinv => ([2, 5], [3, 8, 2]),
        Exp | Exp10 | Exp2 | Log10 => ([2, 1], [3, 3, 2]),
        Expm1 | Log | Log2 => ([1, 1], [3, 3, 2]),
        Hypot => ([3, 2], [4, 4, 2]),
        Lgamma => ([6, 4], [6, 4, 3]),
        Log1p => ([1, 1], [2, 2, 2]),
        Norm3d | Norm4d => ([3, 2], [2, 2, 2]),
        NormCdf => ([5, 5], [16, 16, 4]),
        NormCdfInv => ([5, 8], [16, 16, 4]),
        Pow | Powi => ([4, 2], [16, 16, 4]),
        Rhypot | Rnorm3d | Rnorm4d => ([2, 1], [2, 2, 2]),
        Rsqrt => ([2, 1], [2, 2, 1]),
        Sinh => ([3, 2], [4, 4, 2]),
        Tan => ([4, 2], [5, 5, 2]),
        Tanh => ([2, 1], [5, 5, 2]),
        Tgamma => ([5, 10], [16, 16, 4]),
        Ceil | Copysign | Fabs | Fdim | Floor | Fma | Fmax | Fmin | Fmod | Frexp | Ilogb | IsFinite
        | IsInf | IsNan | Ldexp | Logb | Modf | Nearbyint | Nextafter | Remainder | Remquo | Rint | Round
        | Scalbn | Signbit | Sqrt | Trunc => ([0; 2], [0; 3]),
        other => panic!("{other} has no bound"),
    }
}

fn is_bessel(function: Math) -> bool {
    matches!(function, BesselJ0 | BesselJ1 | BesselY0 | BesselY1)
}

fn of_libdevice(function: Math, float: Float, [x, y, ..]: Row) -> Bound {
    let is_single = float == F32;
    let loose_lgamma = if is_single { -10.001..=-2.264 } else { -23.0001..=-2.2637 };
    match function {
        // The guide has no row for it. It multiplies, each time with half a unit's error, and then may divide.
        Powi if x.abs().powf(y) < float.decode(float.smallest_normal()) => Bound::None,
        Powi => Bound::Steps(y.abs() as u32 + 1),
        Lgamma if loose_lgamma.contains(&x) => Bound::None,
        _ if is_bessel(function) && x.abs() >= 8.0 => Bound::Absolute(if is_single { 2.2e-6 } else { 5e-12 }),
        _ => Bound::Steps(documented(function).0[usize::from(!is_single)]),
    }
}

/// Where ocml 6.4.3 misses its table, and what it keeps instead.
fn ocml_falls_short(function: Math, float: Float, x: f64) -> Option<Bound> {
    Some(match (function, float) {
        (BesselY0 | BesselY1, F32) if x < 12.0 => Bound::Units(3),
        // Its divisor overflows, so it gives zero for results up to 1e-33.
        (Tgamma, F32) if x < -31.0 => Bound::Absolute(1e-33),
        // It rounds `3 - x`, which the slope makes into as many as 112 more units.
        (Tgamma, F32) if x < 0.0 => Bound::Units(16 + 112),
        // Its IR rounds a root and then a quotient. The code generator makes one instruction of them.
        (Rsqrt, F16) => Bound::Units(2),
        _ => return None,
    })
}

fn of_ocml(function: Math, float: Float, [x, ..]: Row) -> Bound {
    match documented(function).1[[F32, F64].iter().position(|&wide| wide == float).unwrap_or(2)] {
        _ if function == Lgamma && x < 0.0 || is_bessel(function) && x.abs() >= 12.0 => Bound::None,
        0 => Bound::Steps(0),
        units => Bound::Units(units),
    }
}

impl Library {
    /// ocml's table says nothing of the signs of zeros, and in these they are not C's or OpenCL's.
    pub fn signs_zeros(self, function: Math, float: Float) -> bool {
        let is_careless = matches!(
            (function, float),
            (BesselJ1 | Cospi | Expm1 | NormCdfInv | Sincospi | Sinpi | Tgamma, _)
                | (Log1p, F64)
                | (Sinh | Tanh, F16)
        );
        !(self == Self::Ocml && is_careless)
    }

    /// `has_symbol` is false for a type that goes through f32. Rounding that result may cost one step, and
    /// a step of f16 is 2^13 of f32.
    pub fn bound(self, function: Math, float: Float, has_symbol: bool, row: Row) -> Bound {
        if !has_symbol {
            return match self.bound(function, F32, true, row) {
                Bound::Steps(0) if documented(function).0 == [0; 2] => Bound::Steps(0),
                Bound::Steps(steps) => Bound::Steps(1 + (steps >> 13)),
                Bound::Units(_) => Bound::Steps(1),
                loose => loose,
            };
        }
        match self {
            Self::Libdevice => of_libdevice(function, float, row),
            Self::Ocml => ocml_falls_short(function, float, row[0]).unwrap_or(of_ocml(function, float, row)),
            Self::Host => Bound::Steps(if float == F64 { documented(function).0[1].min(1) } else { 0 }),
        }
    }
}
