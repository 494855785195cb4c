//! Any value as 32-bit words, which is all that lanes can exchange.

use super::{Builder, OperandKind, Result, is_number};
use crate::ir::TypeExt;
use melior::ir::{Type, TypeLike, Value, ValueLike};

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// The width of an integer, a float, a pointer or a vector of numbers.
    pub(super) fn bits_of(&self, operation: &str, r#type: Type<'c>) -> Result<u32> {
        let length = r#type.as_vector().map_or(1, |(length, _)| length);
        let numbers = r#type
            .scalar()
            .scalar_bits()
            .filter(|_| is_number(r#type.scalar()))
            .and_then(|bits| bits.checked_mul(length));
        let pointer = r#type.address_space().and_then(|space| self.backend().pointer_bits(space));
        let expected =
            "an integer, f16, bf16, f32, f64, a vector of them or a pointer that is no buffer resource";
        numbers.or(pointer).ok_or_else(|| OperandKind::Type.error(operation, expected, r#type))
    }

    pub(super) fn to_words(&self, operation: &str, value: Value<'c, 'a>) -> Result<Vec<Value<'c, 'a>>> {
        let bits = self.bits_of(operation, value.r#type())?;
        if value.r#type().is_llvm_pointer_type() {
            return self.to_words(operation, self.make("llvm.ptrtoint", &[value], self.cx().int(bits)));
        }
        let whole = if bits % 32 == 0 {
            value
        } else {
            self.resize(self.bitcast(value, self.cx().int(bits)), bits.next_multiple_of(32))
        };
        Ok(self.elements(self.bitcast(whole, self.carrier(self.cx().i32(), bits.div_ceil(32)))))
    }

    pub(super) fn join_words(&self, words: &[Value<'c, 'a>], r#type: Type<'c>) -> Result<Value<'c, 'a>> {
        let bits = self.bits_of("a subgroup operation", r#type)?;
        if r#type.is_llvm_pointer_type() {
            return Ok(self.make("llvm.inttoptr", &[self.join_words(words, self.cx().int(bits))?], r#type));
        }
        let whole = if let [word] = words { *word } else { self.gather(words) };
        let exact = if bits % 32 == 0 {
            whole
        } else {
            self.resize(self.bitcast(whole, self.cx().int(32 * words.len() as u32)), bits)
        };
        Ok(self.bitcast(exact, r#type))
    }

    /// Moves a value word by word.
    pub(super) fn each_word(
        &self,
        operation: &str,
        value: Value<'c, 'a>,
        step: impl FnMut(Value<'c, 'a>) -> Result<Value<'c, 'a>>,
    ) -> Result<Value<'c, 'a>> {
        let words: Vec<_> = self.to_words(operation, value)?.into_iter().map(step).collect::<Result<_>>()?;
        self.join_words(&words, value.r#type())
    }

    /// A vector of `length` elements, or the element alone if there is one.
    pub(super) fn carrier(&self, element: Type<'c>, length: u32) -> Type<'c> {
        if length == 1 { element } else { self.cx().vector(length, element) }
    }
}
