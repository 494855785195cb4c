//! libdevice's names, without `__nv_`.

use super::{
    common,
    function::{Function, INT},
};
use crate::sim::{
    ops::{
        bits::mask,
        float::Float,
        format::{Format, Rounding},
        math, nvidia,
        whole::Whole,
    },
    read::call::{Mode, Scalar},
};

const LONG: Scalar = Scalar::Integer(64);
const FLOAT: Scalar = Scalar::Float(Format::F32);
const DOUBLE: Scalar = Scalar::Float(Format::F64);

pub fn function(name: &str, mode: Mode) -> Option<Function> {
    let (single, double) = (mode.float(Format::F32), mode.float(Format::F64));
    // `erf` and `modf` are of doubles, so that comes first.
    math(name, double)
        .or_else(|| math(name.strip_suffix('f')?, single))
        .or_else(|| irregular(name, single, double))
        .or_else(|| rounded(name, mode))
        .or_else(|| integer(name))
}

fn math(name: &str, float: Float) -> Option<Function> {
    let to_long = |rounding| to_integer(Float { rounding, ..float }, Whole::S64);
    let mut function = match name {
        "cyl_bessel_i0" => Function::real(float, |[x]| pxfm::f_i0(x)),
        "cyl_bessel_i1" => Function::real(float, |[x]| pxfm::f_i1(x)),
        "ilogb" => Function::to_int(float, |[x]| libm::ilogb(x)),
        "llrint" => to_long(Rounding::NearestEven),
        "llround" => to_long(Rounding::NearestAway),
        "norm3d" => Function::real(float, |values: [f64; 3]| math::length(&values)),
        "norm4d" => Function::real(float, |values: [f64; 4]| math::length(&values)),
        "normcdf" => Function::real(float, |[x]| math::normal_distribution(x)),
        "normcdfinv" => Function::real(float, |[p]| math::normal_quantile(p)),
        "powi" => Function::scaling(float, |x, n| libm::pow(x, n.into())),
        "remquo" => common::remquo(float, 3),
        "rnorm3d" => Function::real(float, |values: [f64; 3]| math::reciprocal_length(&values)),
        "rnorm4d" => Function::real(float, |values: [f64; 4]| math::reciprocal_length(&values)),
        _ => common::function(name, float)?,
    };
    if name.starts_with("sincos") {
        function.returned = 0;
    }
    Some(function)
}

fn irregular(name: &str, single: Float, double: Float) -> Option<Function> {
    let half = nvidia::float(Format::F16);
    Some(match name {
        "finitef" => common::test("isfinite", single, 1)?,
        "isinff" | "isnanf" | "signbitf" => common::test(name.strip_suffix('f')?, single, 1)?,
        "isfinited" | "isinfd" | "isnand" | "signbitd" => common::test(name.strip_suffix('d')?, double, 1)?,
        "fast_cosf" | "fast_exp10f" | "fast_expf" | "fast_log10f" | "fast_log2f" | "fast_logf"
        | "fast_sincosf" | "fast_sinf" | "fast_tanf" | "fast_tanhf" => {
            math(name.strip_prefix("fast_")?.strip_suffix('f')?, single)?
        }
        "fast_powf" => Function::real(single, |[x, y]| math::powr(x, y)),
        "fast_fdividef" => {
            Function::on_bits(single, move |[a, b]| nvidia::divide_approximately(single, a, b))
        }
        "frsqrt_rn" => common::function("rsqrt", single)?,
        "rcp64h" => Function::on_bits(double, |[a]| nvidia::on_high_word(a, f64::recip)),
        "saturatef" => Function::on_bits(single, move |[a]| single.saturate(single.flush(a))),
        "float2half_rn" => Function::new([FLOAT], Scalar::Integer(16), move |[a]| half.convert(single, a)),
        "half2float" => Function::new([Scalar::Integer(16)], FLOAT, move |[a]| single.convert(half, a)),
        "float_as_int" | "float_as_uint" => Function::new([FLOAT], INT, |[a]| a),
        "int_as_float" | "uint_as_float" => Function::new([INT], FLOAT, |[a]| a),
        "double_as_longlong" => Function::new([DOUBLE], LONG, |[a]| a),
        "longlong_as_double" => Function::new([LONG], DOUBLE, |[a]| a),
        "double2hiint" => Function::new([DOUBLE], INT, |[a]| a >> 32),
        "double2loint" => Function::new([DOUBLE], INT, |[a]| a & mask(32)),
        "hiloint2double" => Function::new([INT; 2], DOUBLE, |[high, low]| high << 32 | low),
        _ => return None,
    })
}

/// Such as `fadd_rz` and `double2int_rd`.
fn rounded(name: &str, mode: Mode) -> Option<Function> {
    let (name, rounding) = name.rsplit_once('_')?;
    let rounding = match rounding {
        "rn" => Rounding::NearestEven,
        "rz" => Rounding::TowardZero,
        "rd" => Rounding::Down,
        "ru" => Rounding::Up,
        _ => return None,
    };
    let [single, double] = [Format::F32, Format::F64].map(|format| Float { rounding, ..mode.float(format) });
    let float = |name| [("float", single), ("double", double)].into_iter().find(|row| row.0 == name);
    let wholes = [("int", Whole::S32), ("uint", Whole::U32), ("ll", Whole::S64), ("ull", Whole::U64)];
    let whole = |name| wholes.into_iter().find(|row| row.0 == name);
    match (name, name.split_once('2')) {
        ("fma", _) => common::arithmetic("fma", double),
        ("fmaf", _) => common::arithmetic("fma", single),
        ("fmaf_ieee", _) => common::arithmetic("fma", Float { rounding, ..nvidia::float(Format::F32) }),
        ("ffma" | "dfma", _) => None,
        ("double2float", _) => Some(Function::new([DOUBLE], FLOAT, move |[a]| single.convert(double, a))),
        (_, Some((from, to))) => match float(from) {
            Some((_, from)) => Some(to_integer(from, whole(to)?.1)),
            None => Some(common::from_integer(whole(from)?.1, float(to)?.1)),
        },
        (_, None) => match name.split_at_checked(1)? {
            ("f", name) => common::arithmetic(name, single),
            ("d", name) => common::arithmetic(name, double),
            _ => None,
        },
    }
}

fn to_integer(from: Float, to: Whole) -> Function {
    let result = Scalar::Integer(to.bits);
    Function::new([Scalar::Float(from.format)], result, move |[a]| nvidia::to_integer(from, to, a))
}

fn integer(name: &str) -> Option<Function> {
    let is_long = name.contains("ll") || name.contains("64");
    let whole = Whole { bits: if is_long { 64 } else { 32 }, is_signed: !name.starts_with('u') };
    let scalar = Scalar::Integer(whole.bits);
    let binary = |meaning: fn(Whole, u64, u64) -> u64| {
        Function::new([scalar; 2], scalar, move |[a, b]| meaning(whole, a, b))
    };
    Some(match name {
        "abs" | "llabs" => Function::new([scalar], scalar, move |[a]| whole.wrap(whole.value(a).abs())),
        "brev" | "brevll" => Function::new([scalar], scalar, move |[a]| whole.reverse(a)),
        "byte_perm" => Function::new([INT; 3], INT, |[a, b, c]| nvidia::permute(a, b, c & 0x7777)),
        "clz" | "clzll" => Function::new([scalar], INT, move |[a]| whole.leading_zeros(a)),
        "ffs" | "ffsll" => Function::new([scalar], INT, |[a]| u64::from(a.trailing_zeros() + 1) % 65),
        "popc" | "popcll" => Function::new([scalar], INT, |[a]| a.count_ones().into()),
        "hadd" | "uhadd" => binary(|whole, a, b| whole.wrap((whole.value(a) + whole.value(b)) >> 1)),
        "rhadd" | "urhadd" => binary(|whole, a, b| whole.wrap((whole.value(a) + whole.value(b) + 1) >> 1)),
        "max" | "umax" | "llmax" | "ullmax" => binary(Whole::max),
        "min" | "umin" | "llmin" | "ullmin" => binary(Whole::min),
        "mul24" | "umul24" => binary(|whole, a, b| whole.wrap(whole.resized(24).product(a, b))),
        "mulhi" | "umulhi" | "mul64hi" | "umul64hi" => binary(Whole::high_product),
        "sad" | "usad" => Function::new([INT; 3], INT, move |[a, b, c]| whole.add_distance(a, b, c)),
        _ => return None,
    })
}
