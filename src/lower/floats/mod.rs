//! Floats that LLVM lacks, and conversions that its back ends round twice or cannot do.

pub mod convert;
mod format;
pub mod integers;
pub mod promote;

pub use format::Format;

use super::{flat, flatten, reshape};
use crate::{
    emit::{Builder, Result},
    ir::{Cx, TypeExt, cases::Rounding},
    target::ElementType,
};
use melior::ir::{Type, TypeLike, Value, ValueLike};

/// The bits of an f32 that a tf32 leaves unused.
const TF32_PADDING: u32 = 13;

/// The format of a scalar's or a vector's elements, if LLVM lacks it.
pub fn emulated(r#type: Type) -> Option<Format> {
    Format::of(r#type.element()).filter(|format| !format.is_native())
}

/// The type of [`Format::wide`].
pub fn wide_type(cx: Cx, format: Format) -> Type {
    cx.element(if format.wide() == Format::F64 { ElementType::F64 } else { ElementType::F32 })
}

/// The codes of floats that LLVM lacks, with one dimension at most. Any other value stays as it is.
pub fn to_storage<'c: 'a, 'a>(b: &Builder<'c, 'a>, value: Value<'c, 'a>) -> Value<'c, 'a> {
    let Some(format) = emulated(value.r#type()) else { return value };
    let (value, cx) = (flatten(b, value), b.cx());
    let like = |element| b.shaped_like(value.r#type(), element);
    if format != Format::TF32 {
        return b.make("arith.bitcast", &[value], like(cx.int(format.bits())));
    }
    let words = b.bitcast(b.reinterpret(value, like(cx.element(ElementType::F32))), like(cx.i32()));
    b.map_elements(words, |word| b.resize(b.shr(word, b.i32(TF32_PADDING)), format.bits()))
}

/// Undoes [`to_storage`] and [`flatten`].
pub fn from_storage<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    codes: Value<'c, 'a>,
    r#type: Type<'c>,
) -> Value<'c, 'a> {
    let floats = match emulated(r#type) {
        None => codes,
        Some(Format::TF32) => {
            let f32 = b.cx().element(ElementType::F32);
            let held =
                b.map_elements(codes, |code| b.bitcast(b.shl(b.resize(code, 32), b.i32(TF32_PADDING)), f32));
            b.reinterpret(held, flat(b, r#type))
        }
        Some(_) => b.make("arith.bitcast", &[codes], flat(b, r#type)),
    };
    reshape(b, floats, r#type)
}

/// Floats of any format and shape, exactly, as f32 or f64 with one dimension at most.
pub fn widen<'c: 'a, 'a>(b: &Builder<'c, 'a>, value: Value<'c, 'a>, to: Type<'c>) -> Value<'c, 'a> {
    let floats = match emulated(value.r#type()) {
        Some(format) => b.map_elements(to_storage(b, value), |code| format.decode(b, code)),
        None => flatten(b, value),
    };
    let to = b.shaped_like(floats.r#type(), to);
    if floats.r#type() == to { floats } else { b.make("llvm.fpext", &[floats], to) }
}

/// f32s or f64s as a type of any format and shape, rounded once.
pub fn narrow<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    wide: Value<'c, 'a>,
    to: Type<'c>,
    rounding: Rounding,
) -> Value<'c, 'a> {
    let (format, result) = (Format::of(to.element()).expect("callers pass a float type"), flat(b, to));
    let encoded = || b.map_elements(wide, |x| format.encode(b, x, rounding));
    let floats = match (format.is_native(), rounding) {
        _ if wide.r#type() == result => wide,
        (true, Rounding::NearestEven) => b.make("llvm.fptrunc", &[wide], result),
        (true, _) => b.bitcast(encoded(), result),
        (false, _) => encoded(),
    };
    from_storage(b, floats, to)
}

/// Computes on a value, in a wider type if LLVM lacks its own.
pub fn in_wide_type<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    value: Value<'c, 'a>,
    compute: impl FnOnce(Value<'c, 'a>) -> Result<Value<'c, 'a>>,
) -> Result<Value<'c, 'a>> {
    let Some(format) = emulated(value.r#type()) else { return compute(value) };
    let result = compute(widen(b, value, wide_type(b.cx(), format)))?;
    Ok(narrow(b, result, value.r#type(), Rounding::NearestEven))
}

/// `x * y + z` of floats with at most 12 bits of precision, held in f32 or f64. An inexact
/// result gets an odd last bit, so that rounding it again gives what one rounding would.
pub fn fma_to_odd<'c: 'a, 'a>(b: &Builder<'c, 'a>, [x, y, z]: [Value<'c, 'a>; 3]) -> Value<'c, 'a> {
    use crate::emit::{Number, Predicate};
    let word = b.cx().int(if x.r#type().is_f64() { 64 } else { 32 });
    let [x, y, z] = [x, y, z].map(|value| Number::new(b, value));
    let sum = x.fma(y, z);
    // Of the two terms, the one that is close to the sum cancels against it exactly.
    let error = (z.abs() * 2.0).greater(sum.abs()).select(x.fma(y, z - sum), x.fma(y, -sum) + z);
    let [bits, error_bits] = [sum, error].map(|number| b.bitcast(number.value(), word));
    let inwards = b.compare(Predicate::SignedLess, b.xor(bits, error_bits), b.int(word, 0));
    let odd = b.or(b.add(bits, b.select(inwards, b.int(word, -1), b.int(word, 0))), b.int(word, 1));
    let inexact = error.abs().greater(0.0) & error.is_finite();
    b.bitcast(b.select(inexact.value(), odd, bits), sum.value().r#type())
}
