//! Conversions, which keep the number, and casts, which keep the bits.

use super::{Arith, ForIntegers::BySign};
use crate::{
    emit::{OperandKind, Result, is_number},
    ir::TypeExt,
    target::ElementType,
};
use melior::ir::{Type, TypeLike, Value, ValueLike};
use std::cmp::Ordering;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Integer(u32),
    Float(u32),
    /// A float under 16 bits, which only the `arith` dialect has.
    Narrow,
}

impl Class {
    fn of(r#type: Type) -> Option<Self> {
        let scalar = r#type.scalar();
        match (is_number(scalar), scalar.is_float()) {
            (true, false) => scalar.scalar_bits().map(Self::Integer),
            (true, true) => scalar.scalar_bits().map(Self::Float),
            (false, true) => scalar.as_element().map(|_| Self::Narrow),
            (false, false) => None,
        }
    }
}

impl<'c: 'a, 'a> Arith<'_, 'c, 'a> {
    /// The same number in another type. For a vector, `to` is the new element or the whole new vector.
    ///
    /// A narrower integer keeps the low bits. A wider one, and a conversion between an integer and a float, need a sign;
    /// an `i1` is always 0 or 1. A float rounds to the nearest float, or towards zero to an integer, which must hold it.
    /// Floats of 8 bits and fewer convert to and from other floats.
    #[doc(alias("cast", "zext", "sext", "trunc", "__float2half", "__half2float"))]
    #[track_caller]
    pub fn convert(self, value: Value<'c, 'a>, to: Type<'c>) -> Result<Value<'c, 'a>> {
        self.located(|a| {
            let (b, given) = (a.b, value.r#type());
            let result = if to.is_vector() { to } else { b.shaped_like(given, to) };
            if result == given {
                return Ok(value);
            }
            let length = |r#type: Type| r#type.as_vector().map(|(length, _)| length);
            let [from, into] =
                [given, result].map(|r#type| if r#type.is_index() { b.cx().i64() } else { r#type });
            let Some(classes) =
                Class::of(from).zip(Class::of(into)).filter(|_| length(given) == length(result))
            else {
                let expected = "numbers, or vectors of them of one length";
                return Err(OperandKind::Type.error("`convert`", expected, format!("{given} to {result}")));
            };
            let a = if classes.0 == Class::Integer(1) { a.unsigned() } else { a };
            let by_sign = |signed, unsigned| {
                Result::<_>::Ok(a.choose("`convert`", given, BySign { signed, unsigned })?.1)
            };
            let refuse = |expected: &str| {
                Err(OperandKind::Method.error(format!("{given} to {result}"), expected, "`convert` alone"))
            };
            let through_f32 = || a.convert(a.convert(value, b.cx().element(ElementType::F32))?, result);
            let name = match classes {
                (_, Class::Integer(1)) => return refuse("a comparison, such as `ne(value, 0)`"),
                (Class::Integer(from), Class::Integer(to)) => match from.cmp(&to) {
                    Ordering::Equal => return Ok(a.retype_index(b.without_index(value), result)),
                    Ordering::Less => by_sign("llvm.sext", "llvm.zext")?,
                    Ordering::Greater => "llvm.trunc",
                },
                (Class::Integer(_), Class::Float(_)) => by_sign("llvm.sitofp", "llvm.uitofp")?,
                (Class::Float(_), Class::Integer(_)) => by_sign("llvm.fptosi", "llvm.fptoui")?,
                (Class::Float(from), Class::Float(to)) => match from.cmp(&to) {
                    Ordering::Equal => return through_f32(),
                    Ordering::Less => "llvm.fpext",
                    Ordering::Greater => "llvm.fptrunc",
                },
                (Class::Narrow, Class::Float(_)) => "arith.extf",
                (Class::Float(_), Class::Narrow) => "arith.truncf",
                (Class::Narrow, Class::Narrow | Class::Integer(_)) => return through_f32(),
                // An f32 on the way would round twice.
                (Class::Integer(_), Class::Narrow) => by_sign("arith.sitofp", "arith.uitofp")?,
            };
            Ok(a.retype_index(b.make(name, &[b.without_index(value)], into), result))
        })
    }

    /// The same bits as another number or vector of the same size, or a pointer as an integer and back.
    #[doc(alias("__float_as_int", "__int_as_float", "reinterpret_cast"))]
    #[track_caller]
    pub fn bitcast(self, value: Value<'c, 'a>, to: Type<'c>) -> Result<Value<'c, 'a>> {
        self.located(|a| {
            let (b, from) = (a.b, value.r#type());
            let is_narrow = |r#type| Class::of(r#type) == Some(Class::Narrow);
            // A narrow float goes through the integers of its own shape.
            let carrier = |r#type: Type<'c>| match a.width(r#type).filter(|_| is_narrow(r#type)) {
                Some(bits) => b.shaped_like(r#type, b.cx().int(bits)),
                None => r#type,
            };
            let [source, goal] = [from, to].map(carrier);
            let [bits, wanted] = [b.bits_of("`bitcast`", source)?, b.bits_of("`bitcast`", goal)?];
            if bits != wanted {
                let found = format!("{from} of {bits} bits and {to} of {wanted}");
                return Err(OperandKind::Mismatch.error("`bitcast`", "types of one size", found));
            }
            let step = |name, value: Value<'c, 'a>, to| {
                if value.r#type() == to { value } else { b.make(name, &[value], to) }
            };
            let (value, integer) = (step("arith.bitcast", value, source), b.cx().int(bits));
            let value = match [from, to].map(|r#type| r#type.is_llvm_pointer_type()) {
                [true, true] if from != to => {
                    return Err(OperandKind::Method.error(
                        "a change of address space",
                        "`Builder::cast`",
                        "`bitcast`",
                    ));
                }
                [true, false] => b.bitcast(step("llvm.ptrtoint", value, integer), goal),
                [false, true] => step("llvm.inttoptr", b.bitcast(value, integer), goal),
                _ => b.bitcast(value, goal),
            };
            Ok(step("arith.bitcast", value, to))
        })
    }
}
