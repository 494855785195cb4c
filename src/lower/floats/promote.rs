//! Arithmetic on floats that LLVM lacks: in a wider type, and rounded once at the end.

use super::{Format, emulated, fma_to_odd, narrow, wide_type, widen};
use crate::{
    emit::Builder,
    ir::{Op, OpExt, TypeExt, cases::Rounding},
    lower::{Replacement, flatten, reshape},
    target::Feature,
};
use melior::ir::ValueLike;

/// The format that an operation computes in, if LLVM lacks it.
pub fn format_of(op: Op) -> Option<Format> {
    op.inputs().into_iter().find_map(|value| emulated(value.r#type()))
}

/// `lower` takes the same operation on the wider type.
pub fn rewrite<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    op: Op<'c, 'a>,
    lower: impl FnOnce(Op<'c, 'a>) -> Replacement<'c, 'a>,
) -> Replacement<'c, 'a> {
    let Some(format) = format_of(op) else { return lower(op) };
    let wide = wide_type(b.cx(), format);
    let widened = |(index, value): (usize, melior::ir::Value<'c, 'a>)| {
        emulated(value.r#type())
            .map(|_| (index, reshape(b, widen(b, value, wide), value.r#type().with_element(wide))))
    };
    let operands: Vec<_> = op.inputs().into_iter().enumerate().filter_map(widened).collect();
    let copy = b.insert(op.deep_copy());
    operands.into_iter().for_each(|(index, value)| copy.set_input(index, value));
    for result in copy.outputs().into_iter().filter(|result| emulated(result.r#type()).is_some()) {
        result.set_type(result.r#type().with_element(wide));
    }
    let results = lower(copy)?.inspect(|_| copy.erase()).unwrap_or_else(|| copy.outputs());
    let results = results.into_iter().zip(op.outputs()).map(|(new, old)| match emulated(old.r#type()) {
        Some(_) => narrow(b, flatten(b, new), old.r#type(), Rounding::NearestEven),
        None => new,
    });
    Ok(Some(results.collect()))
}

/// Without an instruction for the type, LLVM rounds a fused multiply-add to f32 first.
pub fn rewrite_fma<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let r#type = op.output(0).r#type();
    let format = Format::of(r#type.element()).filter(|&format| match format {
        Format::F32 | Format::F64 => false,
        Format::F16 => !b.target().has(Feature::Float16),
        Format::BF16 => !b.backend().fuses_bf16(b.target()),
        _ => true,
    });
    let Some(format) = format else { return Ok(None) };
    // A product of two scales can leave f32's range.
    let wide = wide_type(b.cx(), if format == Format::SCALE { Format::F64 } else { format });
    let [x, y, z] = op.leading_inputs().map(|operand| widen(b, operand, wide));
    let mut others = b.elements(y).into_iter().zip(b.elements(z));
    let sums = b.map_elements(x, |x| {
        let (y, z) = others.next().expect("the operands have one shape");
        fma_to_odd(b, [x, y, z])
    });
    Ok(Some(vec![narrow(b, sums, r#type, Rounding::NearestEven)]))
}
