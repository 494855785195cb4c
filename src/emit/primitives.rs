//! Shorthands for the plain LLVM operations that the portable ones are made of.

use super::{Builder, OperandKind, Result};
use crate::{
    ir::{
        OpExt, TypeExt,
        llvm_dialect::{FloatPredicate, Predicate},
    },
    target::ElementType,
};
use melior::ir::{Type, TypeLike, Value, ValueLike};

macro_rules! binary {
    ($($name:ident = $operation:literal,)*) => {$(
        pub(crate) fn $name(&self, left: Value<'c, 'a>, right: Value<'c, 'a>) -> Value<'c, 'a> {
            self.make($operation, &[left, right], left.r#type())
        }
    )*};
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    binary! {
        add = "llvm.add",
        sub = "llvm.sub",
        mul = "llvm.mul",
        div = "llvm.udiv",
        rem = "llvm.urem",
        and = "llvm.and",
        or = "llvm.or",
        xor = "llvm.xor",
        shl = "llvm.shl",
        shr = "llvm.lshr",
    }

    pub(crate) fn int(&self, r#type: Type<'c>, value: i64) -> Value<'c, 'a> {
        if let Some(bits @ 65..) = r#type.scalar_bits() {
            return self.resize_signed(self.i64(value), bits);
        }
        // MLIR asserts that the value fits the type, read as signed.
        let spare = 64 - r#type.scalar_bits().unwrap_or(64).clamp(1, 64);
        let value = self.cx().integer(r#type, value << spare >> spare);
        self.op("llvm.mlir.constant", &[], Some(r#type), &[("value", value)]).output(0)
    }

    pub(crate) fn float(&self, r#type: Type<'c>, value: f64) -> Value<'c, 'a> {
        self.op("llvm.mlir.constant", &[], Some(r#type), &[("value", self.cx().float(r#type, value))])
            .output(0)
    }

    pub(crate) fn i32(&self, value: u32) -> Value<'c, 'a> {
        self.int(self.cx().i32(), value.into())
    }

    pub(crate) fn i64(&self, value: i64) -> Value<'c, 'a> {
        self.int(self.cx().i64(), value)
    }

    pub(crate) fn flag(&self, value: bool) -> Value<'c, 'a> {
        self.int(self.cx().int(1), value.into())
    }

    pub(crate) fn poison(&self, r#type: Type<'c>) -> Value<'c, 'a> {
        self.make("llvm.mlir.poison", &[], r#type)
    }

    pub(crate) fn not(&self, value: Value<'c, 'a>) -> Value<'c, 'a> {
        self.xor(value, self.int(value.r#type(), -1))
    }

    pub(crate) fn compare(
        &self,
        predicate: Predicate,
        left: Value<'c, 'a>,
        right: Value<'c, 'a>,
    ) -> Value<'c, 'a> {
        let predicate = ("predicate", self.cx().i64_attribute(predicate as i64));
        self.op(
            "llvm.icmp",
            &[left, right],
            Some(self.shaped_like(left.r#type(), self.cx().int(1))),
            &[predicate],
        )
        .output(0)
    }

    pub(crate) fn compare_floats(
        &self,
        predicate: FloatPredicate,
        left: Value<'c, 'a>,
        right: Value<'c, 'a>,
    ) -> Value<'c, 'a> {
        let predicate = ("predicate", self.cx().i64_attribute(predicate as i64));
        self.op(
            "llvm.fcmp",
            &[left, right],
            Some(self.shaped_like(left.r#type(), self.cx().int(1))),
            &[predicate],
        )
        .output(0)
    }

    /// `element`, in a vector of the same length if `shape` is one.
    pub(crate) fn shaped_like(&self, shape: Type<'c>, element: Type<'c>) -> Type<'c> {
        shape.as_vector().map_or(element, |(length, _)| self.cx().vector(length, element))
    }

    pub(crate) fn is_nonzero(&self, value: Value<'c, 'a>) -> Value<'c, 'a> {
        self.compare(Predicate::NotEqual, value, self.int(value.r#type(), 0))
    }

    pub(crate) fn select(
        &self,
        condition: Value<'c, 'a>,
        then: Value<'c, 'a>,
        otherwise: Value<'c, 'a>,
    ) -> Value<'c, 'a> {
        self.make("llvm.select", &[condition, then, otherwise], then.r#type())
    }

    pub(crate) fn bitcast(&self, value: Value<'c, 'a>, to: Type<'c>) -> Value<'c, 'a> {
        if value.r#type() == to { value } else { self.make("llvm.bitcast", &[value], to) }
    }

    /// The same bits as a type that lowers to the same one.
    pub(crate) fn reinterpret(&self, value: Value<'c, 'a>, to: Type<'c>) -> Value<'c, 'a> {
        if value.r#type() == to {
            value
        } else {
            self.make("builtin.unrealized_conversion_cast", &[value], to)
        }
    }

    pub(crate) fn without_index(&self, value: Value<'c, 'a>) -> Value<'c, 'a> {
        if value.r#type().is_index() {
            self.make("arith.index_cast", &[value], self.cx().i64())
        } else {
            value
        }
    }

    /// Truncates, or extends with zeros.
    pub(crate) fn resize(&self, value: Value<'c, 'a>, bits: u32) -> Value<'c, 'a> {
        self.convert(value, self.cx().int(bits), ["llvm.trunc", "llvm.zext"])
    }

    /// Truncates, or extends the sign.
    pub(crate) fn resize_signed(&self, value: Value<'c, 'a>, bits: u32) -> Value<'c, 'a> {
        self.convert(value, self.cx().int(bits), ["llvm.trunc", "llvm.sext"])
    }

    pub(crate) fn resize_float(&self, value: Value<'c, 'a>, to: ElementType) -> Value<'c, 'a> {
        self.convert(value, self.cx().element(to), ["llvm.fptrunc", "llvm.fpext"])
    }

    fn convert(&self, value: Value<'c, 'a>, to: Type<'c>, [narrow, widen]: [&str; 2]) -> Value<'c, 'a> {
        match value.r#type() {
            from if from == to => value,
            from if from.scalar_bits() > to.scalar_bits() => self.make(narrow, &[value], to),
            _ => self.make(widen, &[value], to),
        }
    }

    /// The position of the highest set bit, as an `i32`; -1 for zero.
    pub(crate) fn highest_bit(&self, mask: Value<'c, 'a>) -> Value<'c, 'a> {
        let zeros = self.compute("llvm.ctlz", &[mask, self.flag(false)], mask.r#type());
        self.sub(self.i32(mask.r#type().scalar_bits().unwrap_or(64) - 1), self.resize(zeros, 32))
    }

    pub(crate) fn lowest_bit(&self, mask: Value<'c, 'a>) -> Value<'c, 'a> {
        self.resize(self.compute("llvm.cttz", &[mask, self.flag(false)], mask.r#type()), 32)
    }

    pub(crate) fn field(&self, aggregate: Value<'c, 'a>, index: usize) -> Value<'c, 'a> {
        let position = ("position", self.cx().i64s(&[index as i64]));
        self.op("llvm.extractvalue", &[aggregate], Some(aggregate.r#type().fields()[index]), &[position])
            .output(0)
    }

    /// A struct of these fields.
    pub(crate) fn aggregate(&self, fields: &[Value<'c, 'a>]) -> Value<'c, 'a> {
        self.filled_in(self.cx().structure(&fields.iter().map(ValueLike::r#type).collect::<Vec<_>>()), fields)
    }

    /// A struct or an array of this type.
    pub(crate) fn filled_in(&self, r#type: Type<'c>, fields: &[Value<'c, 'a>]) -> Value<'c, 'a> {
        (0..).zip(fields).fold(self.poison(r#type), |partial, (index, &field)| {
            self.op(
                "llvm.insertvalue",
                &[partial, field],
                Some(r#type),
                &[("position", self.cx().i64s(&[index]))],
            )
            .output(0)
        })
    }

    /// The elements of a vector, or the scalar alone.
    pub(crate) fn elements(&self, value: Value<'c, 'a>) -> Vec<Value<'c, 'a>> {
        match value.r#type().as_vector() {
            Some((length, element)) => (0..length)
                .map(|i| self.make("llvm.extractelement", &[value, self.i32(i)], element))
                .collect(),
            None => vec![value],
        }
    }

    /// A vector of at least one element.
    pub(crate) fn gather(&self, elements: &[Value<'c, 'a>]) -> Value<'c, 'a> {
        let vector = self.cx().vector(elements.len() as u32, elements[0].r#type());
        (0..).zip(elements).fold(self.poison(vector), |partial, (i, &element)| {
            self.make("llvm.insertelement", &[partial, element, self.i32(i)], vector)
        })
    }

    /// Applies `scalar` to a scalar, or to each element of a vector.
    pub(crate) fn each_element(
        &self,
        value: Value<'c, 'a>,
        scalar: impl FnMut(Value<'c, 'a>) -> Result<Value<'c, 'a>>,
    ) -> Result<Value<'c, 'a>> {
        let results: Vec<_> = self.elements(value).into_iter().map(scalar).collect::<Result<_>>()?;
        Ok(if value.r#type().is_vector() { self.gather(&results) } else { results[0] })
    }

    /// The same for a step that cannot fail.
    pub(crate) fn map_elements(
        &self,
        value: Value<'c, 'a>,
        scalar: impl FnMut(Value<'c, 'a>) -> Value<'c, 'a>,
    ) -> Value<'c, 'a> {
        let results: Vec<_> = self.elements(value).into_iter().map(scalar).collect();
        if value.r#type().is_vector() { self.gather(&results) } else { results[0] }
    }

    pub(super) fn expect(&self, operation: &str, value: Value<'c, 'a>, expected: Type<'c>) -> Result<()> {
        if value.r#type() == expected {
            Ok(())
        } else {
            Err(OperandKind::Type.error(operation, expected, value.r#type()))
        }
    }
}

/// The scalar types that the LLVM dialect computes with.
pub(crate) fn llvm_scalar(r#type: Type) -> Option<ElementType> {
    r#type.as_element().filter(|element| element.is_integer() || element.bits() >= 16)
}

/// Whether it is one of those, or a signless integer of another width.
pub(crate) fn is_number(r#type: Type) -> bool {
    llvm_scalar(r#type).is_some() || (r#type.is_signless() && r#type.scalar_bits() != Some(0))
}
