//! Integer operations that upstream expands wrongly, or for vectors of one dimension only.

use super::{Replacement, flat, flatten, reshape};
use crate::{
    emit::{Builder, Predicate},
    ir::{Op, OpExt, TypeExt},
};
use melior::ir::{TypeLike, ValueLike};

/// Upstream negates the dividend, which overflows for the least integer.
pub fn rewrite_rounding_division<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let [dividends, divisors] = op.leading_inputs().map(|operand| flatten(b, operand));
    let (signed, upwards) = (op.kind().contains("divs"), op.kind().contains("ceil"));
    let mut divisors = b.elements(divisors).into_iter();
    let quotients = b.map_elements(dividends, |n| {
        let (d, r#type) = (divisors.next().expect("the operands have one shape"), n.r#type());
        let quotient = b.make(if signed { "llvm.sdiv" } else { "llvm.udiv" }, &[n, d], r#type);
        let inexact = b.compare(Predicate::NotEqual, b.mul(quotient, d), n);
        let negative = b.and(b.flag(signed), b.compare(Predicate::SignedLess, b.xor(n, d), b.int(r#type, 0)));
        let short = b.and(inexact, if upwards { b.not(negative) } else { negative });
        b.select(short, b.add(quotient, b.int(r#type, if upwards { 1 } else { -1 })), quotient)
    });
    Ok(Some(vec![reshape(b, quotients, op.output(0).r#type())]))
}

/// The same operation on a vector of one dimension, with no `index` in it.
pub fn rewrite_flattened<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let r#type = op.output(0).r#type();
    if flat(b, r#type) == r#type && !r#type.element().is_index() {
        return Ok(None);
    }
    let operands: Vec<_> = op.inputs().into_iter().map(|operand| flatten(b, operand)).collect();
    let copy = b.insert(op.deep_copy());
    operands.into_iter().enumerate().for_each(|(index, operand)| copy.set_input(index, operand));
    let restore = |result: melior::ir::Value<'c, 'a>| {
        let declared = result.r#type();
        result.set_type(flat(b, declared));
        reshape(b, result, declared)
    };
    Ok(Some(copy.outputs().into_iter().map(restore).collect()))
}
