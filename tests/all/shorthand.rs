//! Short forms for the tests' own kernels. Users may put such names on `Builder` too, so it must never gain them.

use gputarget::{Builder, EmitError};
use melior::ir::{Type, Value, r#type::IntegerType};

pub trait Shorthand<'c, 'a> {
    fn i32(&self, value: u32) -> Value<'c, 'a>;
    fn integer_type(&self, bits: u32) -> Type<'c>;
    fn add(&self, left: Value<'c, 'a>, right: Value<'c, 'a>) -> Value<'c, 'a>;
    /// `left * factor + right`.
    fn scaled(&self, left: Value<'c, 'a>, factor: u32, right: Value<'c, 'a>) -> Value<'c, 'a>;
    fn less(&self, left: Value<'c, 'a>, right: Value<'c, 'a>) -> Value<'c, 'a>;
    fn when(
        &self,
        condition: Value<'c, 'a>,
        then: impl FnOnce(&Self) -> Result<(), EmitError>,
    ) -> Result<(), EmitError>;
}

impl<'c: 'a, 'a> Shorthand<'c, 'a> for Builder<'c, 'a> {
    fn i32(&self, value: u32) -> Value<'c, 'a> {
        self.arith().u32(value)
    }

    fn integer_type(&self, bits: u32) -> Type<'c> {
        IntegerType::new(self.context(), bits).into()
    }

    fn add(&self, left: Value<'c, 'a>, right: Value<'c, 'a>) -> Value<'c, 'a> {
        self.arith().add(left, right).unwrap()
    }

    fn scaled(&self, left: Value<'c, 'a>, factor: u32, right: Value<'c, 'a>) -> Value<'c, 'a> {
        self.add(self.arith().mul(left, factor).unwrap(), right)
    }

    fn less(&self, left: Value<'c, 'a>, right: Value<'c, 'a>) -> Value<'c, 'a> {
        self.arith().unsigned().lt(left, right).unwrap()
    }

    fn when(
        &self,
        condition: Value<'c, 'a>,
        then: impl FnOnce(&Self) -> Result<(), EmitError>,
    ) -> Result<(), EmitError> {
        self.if_then(condition, then)
    }
}
