//! `vector` operations that upstream lowers wrongly, or not at all.

use super::{Replacement, memref::index_constant};
use crate::{
    emit::{Builder, OperandKind},
    ir::{Dialect, Op, OpExt, TypeExt},
};
use melior::ir::{Type, TypeLike, Value, ValueLike, operation::OperationLike, operation::OperationResult};

pub fn rewrite_load<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let whole = op.output(0).r#type();
    let Some((row, places)) = rows(b, whole, &op.inputs()) else { return Ok(None) };
    b.cx().load(Dialect::Ub);
    let insert = |partial, (position, place): Row<'c, 'a>| {
        let at = [("static_position", b.cx().i64s(&position))];
        b.op("vector.insert", &[b.make("vector.load", &place, row), partial], Some(whole), &at).output(0)
    };
    Ok(Some(vec![places.into_iter().fold(b.make("ub.poison", &[], whole), insert)]))
}

pub fn rewrite_store<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let [whole, ref start @ ..] = op.inputs()[..] else { return Ok(None) };
    let Some((row, places)) = rows(b, whole.r#type(), start) else { return Ok(None) };
    for (position, place) in places {
        let at = [("static_position", b.cx().i64s(&position))];
        let value = b.op("vector.extract", &[whole], Some(row), &at).output(0);
        b.op("vector.store", &[vec![value], place].concat(), None, &[]);
    }
    Ok(Some(Vec::new()))
}

pub fn check_type_cast<'c: 'a, 'a>(_: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let [memref] = op.leading_inputs();
    let padded = memref.r#type().as_shaped().filter(|(_, element)| element.stride_bits().is_some());
    let Some((_, element)) = padded else { return Ok(None) };
    let found =
        format!("{element}, which a vector packs and a memref pads; use `vector.load` and `vector.store`");
    Err(OperandKind::Layout.error("a cast of memory", "elements of 1, 2, 4, 8 or 16 bytes", found))
}

/// A row's position in its vector, and its memref and indices.
type Row<'c, 'a> = (Vec<i64>, Vec<Value<'c, 'a>>);

/// Upstream accesses vectors of one dimension only. Gives the type of a row, and the rows.
fn rows<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    vector: Type<'c>,
    start: &[Value<'c, 'a>],
) -> Option<(Type<'c>, Vec<Row<'c, 'a>>)> {
    let (sizes, element) = vector.as_shaped().filter(|_| !vector.is_scalable_vector())?;
    let sizes: Vec<u64> = sizes.into_iter().flatten().collect();
    let (&length, outer) = sizes.split_last().filter(|(_, outer)| !outer.is_empty())?;
    let is_plain = start.first()?.r#type().as_shaped()?.1 == element;
    let first = start.len().checked_sub(sizes.len()).filter(|&first| first > 0 && is_plain)?;
    let mut rows = vec![(Vec::new(), start.to_vec())];
    for (dimension, &size) in (first..).zip(outer) {
        let step = |(position, place): &Row<'c, 'a>, distance: i64| {
            let mut place = place.clone();
            place[dimension] =
                b.make("arith.addi", &[place[dimension], index_constant(b, distance)], b.cx().index());
            ([position, &[distance][..]].concat(), place)
        };
        rows = rows.iter().flat_map(|row| (0..size as i64).map(|distance| step(row, distance))).collect();
    }
    Some((b.cx().vector(length as u32, element), rows))
}

/// Upstream lowers a contraction only if its factors have the accumulator's element type.
pub fn extend_factors<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let (factors, sum) = (op.leading_inputs::<2>(), op.output(0).r#type());
    let wide = sum.as_shaped().map_or(sum, |(_, element)| element);
    for (index, factor) in factors.into_iter().enumerate() {
        let Some((sizes, element)) = factor.r#type().as_shaped() else { continue };
        if element.scalar_bits() < wide.scalar_bits() {
            let sizes: Vec<_> = sizes.into_iter().flatten().collect();
            let extend = if wide.is_integer() { "arith.extsi" } else { "arith.extf" };
            op.set_input(index, b.make(extend, &[factor], Type::vector(&sizes, wide)));
        }
    }
    Ok(None)
}

/// LLVM packs a vector's elements, while a memref pads each. So what upstream made
/// of an access to a memref of scalars must move a vector of the padded elements.
pub fn pad_elements<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let operands = op.inputs();
    let [stored] = op.leading_inputs();
    let vector = op.outputs().first().unwrap_or(&stored).r#type();
    let Some((_, element)) = vector.as_vector() else { return Ok(None) };
    let steps_by_element = |pointer: &Value| {
        OperationResult::try_from(*pointer)
            .is_ok_and(|address| address.owner().type_at("elem_type") == Some(element))
    };
    let Some(stride) = element.stride_bits().filter(|_| operands.iter().any(steps_by_element)) else {
        return Ok(None);
    };
    if stride > 128 {
        return Err(OperandKind::Type.error(
            "a vector access",
            "elements of at most 128 bits, or of a multiple of that",
            element,
        ));
    }
    let padded = vector.with_element(b.cx().int(stride));
    let data = match operands[..] {
        _ if op.result_count() == 0 => Some((0, stored)),
        [_pointer, _mask, where_off] => Some((2, where_off)),
        _ => None,
    };
    let data = data.map(|(index, value)| (index, b.make("llvm.zext", &[value], padded)));
    let access = b.insert(op.deep_copy());
    data.into_iter().for_each(|(index, value)| access.set_input(index, value));
    let narrow = |loaded: Value<'c, 'a>| {
        loaded.set_type(padded);
        b.make("llvm.trunc", &[loaded], vector)
    };
    Ok(Some(access.outputs().into_iter().map(narrow).collect()))
}
