//! Operands that may be Rust numbers.

use crate::{
    emit::{OperandKind, Result, Signedness, is_number},
    ir::{Cx, TypeExt},
    target::ElementType,
};
use melior::ir::{
    Attribute, Type, TypeLike, Value, attribute::FloatAttribute, block::BlockArgument,
    operation::OperationResult,
};
use std::fmt;

/// A Rust integer, float or `bool`, which gets its MLIR type from where it is used.
///
/// An integer must fit that type, and may stand for a float. A float is rounded to its type, and must not overflow it.
#[derive(Clone, Copy, Debug)]
pub struct Literal {
    number: Number,
    /// The type to take if nothing else gives one.
    pub(super) own: ElementType,
}

#[derive(Clone, Copy, Debug)]
enum Number {
    Integer(i128),
    Float(f64),
}

/// An operand: a melior value, or a [`Literal`] that takes the type of the values beside it.
#[derive(Clone, Copy, Debug)]
pub struct Term<'c, 'a>(pub(super) Given<'c, 'a>);

#[derive(Clone, Copy, Debug)]
pub(super) enum Given<'c, 'a> {
    Value(Value<'c, 'a>),
    Literal(Literal),
}

macro_rules! literals {
    ($($rust:ty: $kind:ident $own:ident,)*) => {$(
        impl From<$rust> for Literal {
            fn from(value: $rust) -> Self {
                Self { number: Number::$kind(value as _), own: ElementType::$own }
            }
        }
    )*};
}

literals! {
    bool: Integer I1,
    i8: Integer I8, u8: Integer I8,
    i16: Integer I16, u16: Integer I16,
    i32: Integer I32, u32: Integer I32,
    i64: Integer I64, u64: Integer I64, usize: Integer I64,
    f32: Float F32, f64: Float F64,
}

impl<T: Into<Literal>> From<T> for Term<'_, '_> {
    fn from(literal: T) -> Self {
        Self(Given::Literal(literal.into()))
    }
}

impl<'c, 'a> From<Value<'c, 'a>> for Term<'c, 'a> {
    fn from(value: Value<'c, 'a>) -> Self {
        Self(Given::Value(value))
    }
}

impl<'c, 'a> From<BlockArgument<'c, 'a>> for Term<'c, 'a> {
    fn from(argument: BlockArgument<'c, 'a>) -> Self {
        Value::from(argument).into()
    }
}

impl<'c, 'a> From<OperationResult<'c, 'a>> for Term<'c, 'a> {
    fn from(result: OperationResult<'c, 'a>) -> Self {
        Value::from(result).into()
    }
}

impl Term<'_, '_> {
    pub(in crate::emit) fn integer(self) -> Option<i128> {
        match self.0 {
            Given::Literal(literal) => literal.integer(),
            Given::Value(_) => None,
        }
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.number {
            Number::Integer(value) => write!(f, "{value}"),
            Number::Float(value) => write!(f, "{value:?}"),
        }
    }
}

/// The least and the greatest integer of a width. With no signedness, those of either reading.
fn range(bits: u32, sign: Option<Signedness>) -> (i128, i128) {
    let half = 1 << (bits - 1);
    match sign {
        _ if bits == 1 => (0, 1),
        Some(Signedness::Signed) => (-half, half - 1),
        Some(Signedness::Unsigned) => (0, 2 * half - 1),
        None => (-half, 2 * half - 1),
    }
}

impl Literal {
    pub(super) fn integer(self) -> Option<i128> {
        if let Number::Integer(value) = self.number { Some(value) } else { None }
    }

    /// This number in an integer of at most 64 bits, an index or a float.
    pub(in crate::emit) fn attribute<'c>(
        self,
        cx: Cx<'c>,
        operation: &str,
        r#type: Type<'c>,
        sign: Option<Signedness>,
    ) -> Result<Attribute<'c>> {
        let bits =
            if r#type.is_index() { Some(64) } else { r#type.scalar_bits().filter(|_| is_number(r#type)) };
        let Some(bits @ 1..=64) = bits else {
            let expected =
                format!("an integer of 1 to 64 bits, an index, f16, bf16, f32 or f64 as the type of {self}");
            return Err(OperandKind::Type.error(operation, expected, r#type));
        };
        let float = match self.number {
            Number::Integer(value) if !r#type.is_float() => {
                let (least, greatest) = range(bits, sign);
                if !(least..=greatest).contains(&value) {
                    return Err(OperandKind::Range.error(
                        operation,
                        format!("an {type} from {least} to {greatest}"),
                        self,
                    ));
                }
                // MLIR takes the value as signed.
                return Ok(cx.integer(r#type, (value as i64) << (64 - bits) >> (64 - bits)));
            }
            Number::Float(_) if !r#type.is_float() => {
                return Err(OperandKind::Mismatch.error(
                    operation,
                    format!("an integer for its {type}"),
                    self,
                ));
            }
            Number::Integer(value) => value as f64,
            Number::Float(value) => value,
        };
        let rounded = cx.float(r#type, float);
        if float.is_finite() && FloatAttribute::try_from(rounded)?.value().is_infinite() {
            return Err(OperandKind::Range.error(operation, format!("a number that {type} can hold"), self));
        }
        Ok(rounded)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_width_holds_what_its_reading_allows() {
        assert_eq!(range(8, Some(Signedness::Signed)), (i8::MIN.into(), i8::MAX.into()));
        assert_eq!(range(64, Some(Signedness::Unsigned)), (0, u64::MAX.into()));
        assert_eq!(range(32, None), (i32::MIN.into(), u32::MAX.into()));
        assert_eq!(range(1, Some(Signedness::Signed)), (0, 1));
    }
}
