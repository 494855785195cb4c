//! Integer products.

use crate::emit::{Builder, OperandKind, Result, primitives::llvm_scalar};
use melior::ir::{Value, ValueLike};

/// How the bits of an integer are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(clippy::exhaustive_enums, reason = "there are two readings")]
pub enum Signedness {
    /// As two's complement.
    Signed,
    /// As a natural number.
    Unsigned,
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// The upper half of the full product of two integers of one type.
    #[doc(alias("__mulhi", "__umulhi"))]
    #[track_caller]
    pub fn mulhi(
        &self,
        sign: Signedness,
        left: Value<'c, 'a>,
        right: Value<'c, 'a>,
    ) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            let element = llvm_scalar(left.r#type()).filter(|element| element.is_integer());
            let bits = element
                .ok_or_else(|| OperandKind::Type.error("mulhi", "integers of up to 64 bits", left.r#type()))?
                .bits();
            b.expect("mulhi", right, left.r#type())?;
            // Both back ends select their instruction for this pattern.
            let product = b.mul(b.extend(sign, left, 2 * bits), b.extend(sign, right, 2 * bits));
            Ok(b.resize(b.shr(product, b.resize(b.i32(bits), 2 * bits)), bits))
        })
    }

    /// Adds the dot product of four bytes with four bytes to an `i32`, which wraps.
    /// Each factor is a `vector<4xi8>`, or an `i32` that holds the bytes.
    #[doc(alias("__dp4a"))]
    #[track_caller]
    pub fn dot4(
        &self,
        sign: Signedness,
        left: Value<'c, 'a>,
        right: Value<'c, 'a>,
        sum: Value<'c, 'a>,
    ) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            let (i32, bytes) = (b.cx().i32(), b.cx().vector(4, b.cx().int(8)));
            b.expect("dot4's sum", sum, i32)?;
            if let Some(other) =
                [left, right].iter().map(ValueLike::r#type).find(|&r#type| r#type != i32 && r#type != bytes)
            {
                return Err(OperandKind::Type.error("dot4", "vector<4xi8> or i32 factors", other));
            }
            if let Some(native) =
                b.backend().dot4(b, sign, [b.bitcast(left, i32), b.bitcast(right, i32), sum])
            {
                return Ok(native);
            }
            let pairs =
                b.elements(b.bitcast(left, bytes)).into_iter().zip(b.elements(b.bitcast(right, bytes)));
            Ok(pairs.fold(sum, |sum, (left, right)| {
                b.add(sum, b.mul(b.extend(sign, left, 32), b.extend(sign, right, 32)))
            }))
        })
    }

    fn extend(&self, sign: Signedness, value: Value<'c, 'a>, bits: u32) -> Value<'c, 'a> {
        match sign {
            Signedness::Signed => self.resize_signed(value, bits),
            Signedness::Unsigned => self.resize(value, bits),
        }
    }
}
