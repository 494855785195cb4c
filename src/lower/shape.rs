//! Values of any shape as scalars or vectors of one dimension, which is what the LLVM dialect computes on.

use crate::{
    emit::Builder,
    ir::{Dialect, TypeExt},
};
use melior::ir::{Type, TypeLike, Value, ValueLike};

/// A vector of any rank as one of rank 1, and an `index` as an `i64`.
pub fn flat<'c>(b: &Builder<'c, '_>, r#type: Type<'c>) -> Type<'c> {
    let element = if r#type.element().is_index() { b.cx().i64() } else { r#type.element() };
    match r#type.as_shaped().filter(|_| r#type.is_vector()) {
        Some(_) if r#type.is_scalable_vector() => r#type,
        Some((sizes, _)) => b.cx().vector(sizes.iter().flatten().product::<u64>() as u32, element),
        None => element,
    }
}

pub fn flatten<'c: 'a, 'a>(b: &Builder<'c, 'a>, value: Value<'c, 'a>) -> Value<'c, 'a> {
    reshape(b, value, flat(b, value.r#type()))
}

/// The same elements in another shape, or between `index` and `i64`.
pub fn reshape<'c: 'a, 'a>(b: &Builder<'c, 'a>, mut value: Value<'c, 'a>, to: Type<'c>) -> Value<'c, 'a> {
    if value.r#type().element() != to.element() {
        value = b.make("arith.index_cast", &[value], value.r#type().with_element(to.element()));
    }
    if value.r#type() == to {
        return value;
    }
    b.cx().load(Dialect::Vector);
    b.make("vector.shape_cast", &[value], to)
}
