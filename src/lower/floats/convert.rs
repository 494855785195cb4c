//! Conversions between floats, with and without a scale.

use super::{Format, emulated, from_storage, narrow, to_storage, wide_type, widen};
use crate::{
    emit::{Builder, OperandKind, Predicate, Result},
    ir::{Op, OpExt, TypeExt, cases::Rounding},
    lower::{Replacement, flat, flatten, reshape},
    target::ElementType,
};
use melior::ir::{Type, TypeLike, Value, ValueLike};

pub fn rewrite<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let ([input], result) = (op.leading_inputs(), op.output(0).r#type());
    let [from, to] = [input.r#type(), result].map(|r#type| Format::of(r#type.element()));
    let Some((from, to)) = from.zip(to) else { return Ok(None) };
    let rounding = rounding_of(op, to)?;
    let f32_or_f64 = |double| b.cx().element(if double { ElementType::F64 } else { ElementType::F32 });
    let converted = match op.kind() {
        "arith.scaling_extf" | "arith.scaling_truncf" => {
            // In f32 a result could underflow, and then be rounded twice or in the wrong direction.
            let exact_in_f32 =
                rounding == Rounding::NearestEven && to != Format::SCALE && from.bits().min(to.bits()) <= 8;
            let wide = f32_or_f64(
                !exact_in_f32 || [from, to].iter().any(|&format| wide_type(b.cx(), format).is_f64()),
            );
            let (x, scale) = (widen(b, input, wide), scale(b, op, wide)?);
            narrow(b, b.make("llvm.fmul", &[x, scale], x.r#type()), result, rounding)
        }
        _ if from.is_native() && to.is_native() && rounding == Rounding::NearestEven => {
            op.unset("roundingmode");
            return Ok(None);
        }
        _ if rounding == Rounding::NearestEven && has_instruction(b, input.r#type(), result) => {
            reshape(b, b.make(op.kind(), &[flatten(b, input)], flat(b, result)), result)
        }
        _ => {
            narrow(b, widen(b, input, f32_or_f64(from == Format::F64 || to == Format::F64)), result, rounding)
        }
    };
    Ok(Some(vec![converted]))
}

/// A tf32 is held in an f32, so its 19 bits move.
pub fn rewrite_bitcast<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let ([input], result) = (op.leading_inputs(), op.output(0).r#type());
    let moves = [input.r#type(), result].map(emulated).contains(&Some(Format::TF32));
    Ok(moves.then(|| vec![from_storage(b, flatten(b, to_storage(b, input)), result)]))
}

/// With no mode a scale keeps the exponent of its float, as in upstream and in the hardware's scaled conversions.
fn rounding_of(op: Op, to: Format) -> Result<Rounding> {
    let unstated = if to == Format::SCALE { Rounding::TowardZero } else { Rounding::NearestEven };
    Ok(op.optional_case("roundingmode")?.unwrap_or(unstated))
}

/// The power of two that a scaling conversion multiplies by.
fn scale<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>, wide: Type<'c>) -> Result<Value<'c, 'a>> {
    const NAN: i64 = 255;
    let [_, given] = op.leading_inputs();
    let codes = match Format::of(given.r#type().element()) {
        Some(Format::SCALE) => to_storage(b, given),
        None => return Err(OperandKind::Type.error("a scale", "a float of at most 64 bits", given.r#type())),
        Some(format) => {
            let floats = widen(b, given, wide_type(b.cx(), format));
            b.map_elements(floats, |x| Format::SCALE.encode(b, x, Rounding::TowardZero))
        }
    };
    let powers = b.map_elements(codes, |code| {
        let number = |value| b.int(code.r#type(), value);
        let keeps =
            b.or(b.flag(op.kind() == "arith.scaling_extf"), b.compare(Predicate::Equal, code, number(NAN)));
        Format::SCALE.decode(b, b.select(keeps, code, b.sub(number(NAN - 1), code)))
    });
    Ok(widen(b, powers, wide))
}

fn has_instruction(b: &Builder, from: Type, to: Type) -> bool {
    let elements = from.element().as_element().zip(to.element().as_element());
    elements.is_some_and(|(from, to)| b.backend().converts_floats(b.target(), from, to))
}
