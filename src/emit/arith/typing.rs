//! The one type of an operation's operands, and literals in it.

use super::{Arith, Literal, Term, term::Given};
use crate::{
    emit::{OperandKind, Result, Signedness, is_number},
    ir::{OpExt, TypeExt},
    target::join,
};
use melior::ir::{Type, TypeLike, Value, ValueLike};

impl<'c: 'a, 'a> Arith<'_, 'c, 'a> {
    /// Values of one type: that of the values among the terms, or else that of the widest literal.
    pub(in crate::emit) fn unify<const N: usize>(
        self,
        operation: &str,
        terms: [Term<'c, 'a>; N],
    ) -> Result<[Value<'c, 'a>; N]> {
        let values = self.unify_all(operation, &terms)?;
        Ok(std::array::from_fn(|index| values[index]))
    }

    pub(super) fn unify_all(self, operation: &str, terms: &[Term<'c, 'a>]) -> Result<Vec<Value<'c, 'a>>> {
        let r#type = self.common_type(operation, terms)?;
        terms.iter().map(|&term| self.of_type(operation, r#type, term)).collect()
    }

    /// A value as it is, or a literal in this type.
    pub(super) fn of_type(
        self,
        operation: &str,
        r#type: Type<'c>,
        term: Term<'c, 'a>,
    ) -> Result<Value<'c, 'a>> {
        match term.0 {
            Given::Value(value) => Ok(value),
            Given::Literal(literal) => self.literal(operation, r#type, literal),
        }
    }

    pub(super) fn common_type(self, operation: &str, terms: &[Term<'c, 'a>]) -> Result<Type<'c>> {
        let types = terms
            .iter()
            .filter_map(|term| if let Given::Value(value) = term.0 { Some(value.r#type()) } else { None });
        let literals = terms
            .iter()
            .filter_map(|term| if let Given::Literal(literal) = term.0 { Some(literal.own) } else { None });
        match types.clone().next() {
            Some(first) if types.clone().all(|r#type| r#type == first) => Ok(first),
            Some(_) => {
                let found = format!("({}); `convert` or `splat` one", join(types, ", "));
                Err(OperandKind::Mismatch.error(operation, "operands of one type", found))
            }
            None => {
                let widest = literals.max_by_key(|own| (!own.is_integer(), own.bits()));
                Ok(self.b.cx().element(
                    widest.ok_or_else(|| OperandKind::Count.error(operation, "an operand", "none"))?,
                ))
            }
        }
    }

    pub(super) fn literal(
        self,
        operation: &str,
        r#type: Type<'c>,
        literal: Literal,
    ) -> Result<Value<'c, 'a>> {
        let (b, cx) = (self.b, self.b.cx());
        if let Some((length, element)) = r#type.as_vector() {
            return self.splat(self.literal(operation, element, literal)?, length);
        }
        if let (Some(bits @ 65..), Some(value)) =
            (r#type.scalar_bits().filter(|_| is_number(r#type)), literal.integer())
        {
            if value < 0 && self.sign == Some(Signedness::Unsigned) {
                return Err(OperandKind::Range.error(operation, "a natural number", literal));
            }
            let word = b.i64(value as i64);
            return Ok(if value < 0 { b.resize_signed(word, bits) } else { b.resize(word, bits) });
        }
        let name = if r#type.is_index() { "arith.constant" } else { "llvm.mlir.constant" };
        Ok(b.op(name, &[], Some(r#type), &[("value", literal.attribute(cx, operation, r#type, self.sign)?)])
            .output(0))
    }

    /// Whether a type that arithmetic takes holds floats.
    pub(super) fn is_float(self, operation: &str, r#type: Type<'c>) -> Result<bool> {
        if !(r#type.is_index() || is_number(r#type.scalar())) {
            let expected = "integers, indices, f16, bf16, f32, f64 or vectors of one dimension";
            return Err(OperandKind::Type.error(operation, expected, r#type));
        }
        Ok(r#type.scalar().is_float())
    }

    /// The bits of a number or of a vector's element. An index has 64, as in lowering.
    pub(super) fn width(self, r#type: Type<'c>) -> Option<u32> {
        if r#type.is_index() { Some(64) } else { r#type.scalar().scalar_bits() }
    }

    /// An `i64` as an index again, if that is the type wanted.
    pub(super) fn retype_index(self, value: Value<'c, 'a>, r#type: Type<'c>) -> Value<'c, 'a> {
        if r#type.is_index() { self.b.make("arith.index_cast", &[value], r#type) } else { value }
    }
}
