//! Conversions between floats and integers. LLVM reaches bf16 through f32, which
//! rounds twice, and beyond 64 bits it calls a library that no GPU has.

use super::{Format, narrow, wide_type, widen};
use crate::{
    emit::{Builder, Predicate},
    ir::{Op, OpExt, TypeExt, cases::Rounding},
    lower::{Replacement, flatten, reshape},
    target::ElementType,
};
use melior::ir::{Value, ValueLike};

pub fn rewrite<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let ([input], result) = (op.leading_inputs(), op.output(0).r#type());
    let (to_float, signed) = (op.kind().ends_with("tofp"), op.kind().contains("si"));
    let [float, integer] =
        if to_float { [result, input.r#type()] } else { [input.r#type(), result] }.map(TypeExt::element);
    let Some((format, bits)) = Format::of(float).zip(integer.scalar_bits()) else { return Ok(None) };
    // What an f32 does not hold exactly is infinite as an f16.
    let rounds_twice = to_float && format == Format::BF16 && bits > Format::F32.fraction_bits() + 1;
    if format.is_native() && bits <= 64 && !rounds_twice {
        return Ok(None);
    }
    Ok(Some(vec![match to_float {
        true => {
            let wide = b.map_elements(flatten(b, input), |n| from_integer(b, n, signed, format));
            narrow(b, wide, result, Rounding::NearestEven)
        }
        false => {
            let floats = widen(b, input, wide_type(b.cx(), format));
            reshape(b, b.map_elements(floats, |x| to_integer(b, x, format.wide(), signed, bits)), result)
        }
    }]))
}

/// An f32 or an f64 that rounds to `format` as the integer does.
pub fn from_integer<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    n: Value<'c, 'a>,
    signed: bool,
    format: Format,
) -> Value<'c, 'a> {
    let (wide, element, kept) = match format {
        Format::F64 => (Format::F64, ElementType::F64, 64),
        Format::F32 => (Format::F32, ElementType::F32, 64),
        _ => (Format::F32, ElementType::F32, Format::F32.fraction_bits() + 1),
    };
    let (float, integer) = (b.cx().element(element), n.r#type());
    let bits = integer.scalar_bits().expect("callers pass an integer");
    if bits <= kept {
        return b.make(if signed { "llvm.sitofp" } else { "llvm.uitofp" }, &[n], float);
    }
    let number = |value: u32| b.int(integer, value.into());
    let negative = b.and(b.flag(signed), b.compare(Predicate::SignedLess, n, number(0)));
    let magnitude = b.select(negative, b.sub(number(0), n), n);
    let zeros = b.compute("llvm.ctlz", &[magnitude, b.flag(false)], integer);
    let dropped = b.compute("llvm.usub.sat", &[number(bits - kept), zeros], integer);
    // The last bit that is kept remembers whether any was dropped.
    let top = b.shr(magnitude, dropped);
    let inexact = b.compare(Predicate::NotEqual, b.shl(top, dropped), magnitude);
    let top = b.or(b.resize(top, kept.max(32)), b.resize(inexact, kept.max(32)));
    let exponent = b.resize(b.make("llvm.intr.umin", &[dropped, number(wide.bias())], integer), wide.bits());
    let word = |value: u32| b.int(exponent.r#type(), value.into());
    let power = b.bitcast(b.shl(b.add(exponent, word(wide.bias())), word(wide.fraction_bits())), float);
    let value = b.make("llvm.fmul", &[b.make("llvm.uitofp", &[top], float), power], float);
    b.select(negative, b.make("llvm.fneg", &[value], float), value)
}

fn to_integer<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    x: Value<'c, 'a>,
    format: Format,
    signed: bool,
    bits: u32,
) -> Value<'c, 'a> {
    let to = b.cx().int(bits);
    if bits <= 64 {
        return b.make(if signed { "llvm.fptosi" } else { "llvm.fptoui" }, &[x], to);
    }
    let (code, fraction) =
        (b.resize_signed(b.bitcast(x, b.cx().int(format.bits())), bits), format.fraction_bits());
    let number = |value: i64| b.int(to, value);
    let significand = b.or(b.and(code, number((1 << fraction) - 1)), number(1 << fraction));
    let exponent = b.and(b.shr(code, number(fraction.into())), number((2 * format.bias() + 1).into()));
    let of_last_bit = number((format.bias() + fraction).into());
    let distance = |from, to_| {
        b.make(
            "llvm.intr.umin",
            &[b.compute("llvm.usub.sat", &[from, to_], to), number((bits - 1).into())],
            to,
        )
    };
    let magnitude =
        b.shr(b.shl(significand, distance(exponent, of_last_bit)), distance(of_last_bit, exponent));
    b.select(b.compare(Predicate::SignedLess, code, number(0)), b.sub(number(0), magnitude), magnitude)
}
