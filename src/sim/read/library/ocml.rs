//! ocml's names, without `__ocml_`.

use super::{common, function::Function};
use crate::sim::{
    ops::{
        float::Float,
        format::{Format, Rounding},
        math,
        whole::Whole,
    },
    read::call::{Mode, Scalar},
};

pub fn function(name: &str, mode: Mode) -> Option<Function> {
    if let Some(rest) = name.strip_prefix("cvt") {
        return conversion(rest, mode);
    }
    let (name, suffix) = name.rsplit_once('_')?;
    let (width, suffix) = suffix.strip_prefix('2').map_or((1, suffix), |element| (2, element));
    let float = mode.float(format(suffix)?);
    if width == 2 && suffix != "f16" && !(suffix == "f32" && matches!(name, "fma" | "fmuladd" | "mad")) {
        return None;
    }
    let mut function =
        common::test(name, float, width).or_else(|| math(name, float)).or_else(|| rounded(name, float))?;
    function.width = width;
    Some(function)
}

fn format(name: &str) -> Option<Format> {
    match name {
        "f16" => Some(Format::F16),
        "f32" => Some(Format::F32),
        "f64" => Some(Format::F64),
        _ => None,
    }
}

fn rounding(name: &str) -> Option<Rounding> {
    match name {
        "rte" => Some(Rounding::NearestEven),
        "rtz" => Some(Rounding::TowardZero),
        "rtn" => Some(Rounding::Down),
        "rtp" => Some(Rounding::Up),
        _ => None,
    }
}

fn math(name: &str, float: Float) -> Option<Function> {
    let real = |meaning: fn(f64) -> f64| Function::real(float, move |[x]| meaning(x));
    Some(match name {
        "acospi" => real(pxfm::f_acospi),
        "asinpi" => real(pxfm::f_asinpi),
        "atan2pi" => Function::real(float, |[y, x]| pxfm::f_atan2pi(y, x)),
        "atanpi" => real(pxfm::f_atanpi),
        "fmuladd" | "mad" => common::arithmetic("fma", float)?,
        "fract" => Function::on_bits(float, move |[a]| math::fraction(float, a)).and(real(f64::floor)),
        "i0" => real(pxfm::f_i0),
        "i1" => real(pxfm::f_i1),
        "ilogb" => Function::to_int(float, |[x]| if x.is_nan() { i32::MAX } else { libm::ilogb(x) }),
        "len3" => Function::real(float, |values: [f64; 3]| math::length(&values)),
        "len4" => Function::real(float, |values: [f64; 4]| math::length(&values)),
        "max" => common::function("fmax", float)?,
        "min" => common::function("fmin", float)?,
        "native_cos" | "native_exp" | "native_exp10" | "native_exp2" | "native_log" | "native_log10"
        | "native_log2" | "native_rsqrt" | "native_sin" | "native_sqrt" => {
            common::function(name.strip_prefix("native_")?, float)?
        }
        "native_rcp" | "native_recip" => common::arithmetic("rcp", float)?,
        "ncdf" => real(math::normal_distribution),
        "ncdfinv" => real(math::normal_quantile),
        "pown" => Function::scaling(float, |x, n| libm::pow(x, n.into())),
        "powr" => Function::real(float, |[x, y]| math::powr(x, y)),
        "remquo" => common::remquo(float, 7),
        "rlen3" => Function::real(float, |values: [f64; 3]| math::reciprocal_length(&values)),
        "rlen4" => Function::real(float, |values: [f64; 4]| math::reciprocal_length(&values)),
        "rootn" => Function::scaling(float, math::rootn),
        "tanpi" => real(pxfm::f_tanpi),
        _ => common::function(name, float)?,
    })
}

/// Such as `add_rtz`.
fn rounded(name: &str, float: Float) -> Option<Function> {
    let (name, mode) =
        name.split_once('_').filter(|(name, _)| matches!(*name, "add" | "sub" | "mul" | "fma"))?;
    common::arithmetic(name, Float { rounding: rounding(mode)?, ..float })
}

/// What follows `cvt`, such as `rtz_f16_f32`.
fn conversion(name: &str, mode: Mode) -> Option<Function> {
    let (direction, types) = name.split_once('_')?;
    let (to, from) = types.split_once('_')?;
    let to = Float { rounding: rounding(direction)?, ..mode.float(format(to)?) };
    Some(match from {
        "s32" => common::from_integer(Whole::S32, to),
        "u32" => common::from_integer(Whole::U32, to),
        "s64" => common::from_integer(Whole::S64, to),
        "u64" => common::from_integer(Whole::U64, to),
        _ => {
            let from = mode.float(format(from)?);
            Function::new([Scalar::Float(from.format)], Scalar::Float(to.format), move |[a]| {
                to.convert(from, a)
            })
        }
    })
}
