//! Vectors of one dimension, and their elements.

use super::{Arith, Term};
use crate::{
    emit::{OperandKind, Result, is_number},
    ir::{OpExt, TypeExt},
};
use melior::ir::{Type, TypeLike, Value, ValueLike};

/// The most elements that lowering takes.
const MAX_LENGTH: usize = 1 << 15;

impl<'c: 'a, 'a> Arith<'_, 'c, 'a> {
    /// A vector of these numbers, which have one type.
    #[doc(alias = "make_float4")]
    #[track_caller]
    pub fn vector(self, elements: impl IntoIterator<Item: Into<Term<'c, 'a>>>) -> Result<Value<'c, 'a>> {
        let terms: Vec<_> = elements.into_iter().map(Into::into).collect();
        self.located(|a| {
            check_shape("`vector`", terms.len(), a.common_type("`vector`", &terms)?)?;
            Ok(a.b.gather(&a.either_sign().unify_all("`vector`", &terms)?))
        })
    }

    /// A vector with one number in each element.
    #[track_caller]
    pub fn splat(self, value: Value<'c, 'a>, length: u32) -> Result<Value<'c, 'a>> {
        self.located(|Arith { b, .. }| {
            check_shape("`splat`", length as usize, value.r#type())?;
            let (one, mask) = (b.gather(&[value]), ("mask", b.cx().i32s(&vec![0; length as usize])));
            Ok(b.op("llvm.shufflevector", &[one, one], Some(b.cx().vector(length, value.r#type())), &[mask])
                .output(0))
        })
    }

    /// One element. The index is an integer below the length.
    #[track_caller]
    pub fn extract(self, vector: Value<'c, 'a>, index: impl Into<Term<'c, 'a>>) -> Result<Value<'c, 'a>> {
        self.located(|a| {
            let (element, index) = a.position("`extract`", vector, index.into())?;
            Ok(a.b.make("llvm.extractelement", &[vector, index], element))
        })
    }

    /// The vector with another value in one element.
    #[track_caller]
    pub fn insert(
        self,
        vector: Value<'c, 'a>,
        index: impl Into<Term<'c, 'a>>,
        value: impl Into<Term<'c, 'a>>,
    ) -> Result<Value<'c, 'a>> {
        self.located(|a| {
            let (element, index) = a.position("`insert`", vector, index.into())?;
            let value = a.either_sign().of_type("`insert`", element, value.into())?;
            if value.r#type() != element {
                return Err(OperandKind::Mismatch.error(
                    "`insert`",
                    format!("an element of {}", vector.r#type()),
                    value.r#type(),
                ));
            }
            Ok(a.b.make("llvm.insertelement", &[vector, value, index], vector.r#type()))
        })
    }

    /// Every element, in order.
    #[track_caller]
    pub fn elements(self, vector: Value<'c, 'a>) -> Result<Vec<Value<'c, 'a>>> {
        self.located(|a| shape_of("`elements`", vector).map(|_| a.b.elements(vector)))
    }

    /// The element type, and the index as LLVM takes it.
    fn position(
        self,
        operation: &str,
        vector: Value<'c, 'a>,
        index: Term<'c, 'a>,
    ) -> Result<(Type<'c>, Value<'c, 'a>)> {
        let (length, element) = shape_of(operation, vector)?;
        if let Some(index) = index.integer().filter(|index| !(0..length.into()).contains(index)) {
            return Err(OperandKind::Range.error(operation, format!("an index below {length}"), index));
        }
        let index = self.b.without_index(self.of_type(operation, self.b.cx().i32(), index)?);
        match index.r#type().is_integer() {
            true => Ok((element, index)),
            false => Err(OperandKind::Type.error(operation, "an integer index", index.r#type())),
        }
    }
}

fn check_shape(operation: &str, length: usize, element: Type) -> Result<()> {
    if !is_number(element) {
        Err(OperandKind::Type.error(operation, "integers, f16, bf16, f32 or f64", element))
    } else if !(1..=MAX_LENGTH).contains(&length) {
        Err(OperandKind::Range.error(operation, format!("a length from 1 to {MAX_LENGTH}"), length))
    } else {
        Ok(())
    }
}

fn shape_of<'c>(operation: &str, vector: Value<'c, '_>) -> Result<(u32, Type<'c>)> {
    let shape = vector.r#type().as_vector().filter(|&(_, element)| is_number(element));
    let expected = "a vector of one dimension of integers, f16, bf16, f32 or f64";
    shape.ok_or_else(|| OperandKind::Type.error(operation, expected, vector.r#type()))
}
