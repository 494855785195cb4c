//! The operation that a rewrite is looking at.

use crate::{
    emit::{Builder, EmitError, OperandKind, Result, expect_types},
    ir::{Op, OpExt, TypeExt, arguments_of, replace_uses, uses::is_defined_in},
};
use melior::ir::{
    Attribute, BlockLike, RegionLike, Type, TypeLike, Value, ValueLike, operation::OperationLike,
};
use std::{cell::RefCell, fmt, iter::successors};

/// One operation of a [`Rewriter`](super::Rewriter)'s walk, lent for one step.
///
/// It is an `OperationLike`, so melior's accessors and [`Emitter::mark_kernel`](crate::Emitter::mark_kernel) take it.
#[derive(Clone, Copy, Debug)]
pub struct Matched<'c, 'a> {
    pub(super) operation: Op<'c, 'a>,
    /// The regions that this step has emptied.
    pub(super) inlined: &'a RefCell<Vec<usize>>,
}

impl<'c: 'a, 'a> Matched<'c, 'a> {
    /// Its name, such as `toy.sum`.
    pub fn name(&self) -> &'c str {
        self.operation.kind()
    }

    /// One operand.
    pub fn operand(&self, index: usize) -> Result<Value<'c, 'a>> {
        self.operation
            .operand(index)
            .map_err(|_| self.lacks("operand", index, self.operation.operand_count()))
    }

    /// All the operands, for a pattern such as `let [x, y] = op.unpack()?`.
    pub fn unpack<const N: usize>(&self) -> Result<[Value<'c, 'a>; N]> {
        let wrong = |all: Vec<_>| OperandKind::Count.error("the rewrite", format!("{N} operands"), all.len());
        self.operation.inputs().try_into().map_err(wrong)
    }

    /// The type of one result.
    pub fn result_type(&self, index: usize) -> Result<Type<'c>> {
        let result = self
            .operation
            .result(index)
            .map_err(|_| self.lacks("result", index, self.operation.result_count()))?;
        Ok(result.r#type())
    }

    /// An attribute that the operation must have.
    pub fn attribute(&self, name: &str) -> Result<Attribute<'c>> {
        let missing = || {
            OperandKind::Attribute.error(
                "the rewrite",
                format!("the attribute `{name}`"),
                "an operation without one",
            )
        };
        self.operation.get(name).ok_or_else(missing)
    }

    /// Removes an attribute, and gives it if it was there.
    pub fn take_attribute(&self, name: &str) -> Option<Attribute<'c>> {
        self.operation.get(name).inspect(|_| self.operation.unset(name))
    }

    /// Adds or replaces an attribute.
    pub fn set_attribute(&self, name: &str, value: Attribute<'c>) {
        self.operation.set(name, value);
    }

    /// Moves the contents of a region of one block to the builder's place, with these values for the block's
    /// arguments. Its last operation stays behind, and its operands are returned. The walk still visits what moved.
    ///
    /// A region moves once, and the operation must then be replaced or erased.
    pub fn inline_region(
        &self,
        index: usize,
        b: &Builder<'c, 'a>,
        arguments: &[Value<'c, 'a>],
    ) -> Result<Vec<Value<'c, 'a>>> {
        const NAME: &str = "`inline_region`";
        let region = self
            .operation
            .region(index)
            .map_err(|_| self.lacks("region", index, self.operation.region_count()))?;
        let block = region.first_block().filter(|block| block.next_in_region().is_none());
        let contents =
            successors(block.and_then(|block| block.first_operation()), OperationLike::next_in_block);
        let mut contents: Vec<Op> = contents.collect();
        let Some((block, end)) = block.zip(contents.pop()) else {
            return Err(OperandKind::Place.error(
                NAME,
                "one block that ends in a terminator",
                "another region",
            ));
        };
        let refuse = |expected, found| Err(OperandKind::Place.error(NAME, expected, found));
        b.emitter().check_inside(&b.block())?;
        if b.emitter().around(&b.block()).any(|outer| outer == self.operation) {
            return refuse("a builder outside the operation", "one inside");
        }
        if arguments.iter().any(|&argument| is_defined_in(argument, self.operation)) {
            return refuse("values from outside the operation", "one of the operation's own");
        }
        if self.inlined.borrow().contains(&index) {
            return refuse(
                "a region that is still there",
                "one that has moved; to repeat it, move it into a loop",
            );
        }
        let parameters = arguments_of(block);
        check_stand_ins(NAME, &parameters, arguments)?;
        self.inlined.borrow_mut().push(index);
        parameters.into_iter().zip(arguments).for_each(|(old, &new)| replace_uses(old, new));
        for operation in contents {
            b.insert(operation.detach());
        }
        Ok(end.inputs())
    }

    /// A value of your own dialect's type as the type that the rest of the walk will give it, such
    /// as one that [`inline_region`](Self::inline_region) returned. The cast goes when that has come true.
    #[track_caller]
    pub fn retype(
        &self,
        b: &Builder<'c, 'a>,
        value: Value<'c, 'a>,
        r#type: Type<'c>,
    ) -> Result<Value<'c, 'a>> {
        b.located(|b| match value.r#type() == r#type || is_foreign(value.r#type()) {
            true => Ok(b.reinterpret(value, r#type)),
            false => Err(OperandKind::Mismatch.error(
                "`retype`",
                format!("{type} or a type of your own"),
                value.r#type(),
            )),
        })
    }

    fn lacks(&self, part: &str, index: usize, count: usize) -> EmitError {
        OperandKind::Count.error(
            "the rewrite",
            format!("{part} {index}"),
            format!("an operation with {count}"),
        )
    }
}

impl<'c: 'a, 'a> OperationLike<'c, 'a> for Matched<'c, 'a> {
    fn to_raw(&self) -> mlir_sys::MlirOperation {
        OperationLike::to_raw(&self.operation)
    }
}

impl fmt::Display for Matched<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.operation.fmt(f)
    }
}

/// Checks values that stand in for others. A type of the user's own dialect may become any type.
pub(super) fn check_stand_ins<'c>(
    operation: &str,
    old: &[Value<'c, '_>],
    new: &[Value<'c, '_>],
) -> Result<()> {
    let wanted = |(index, old): (usize, &Value<'c, '_>)| match new.get(index) {
        Some(new) if is_foreign(old.r#type()) => new.r#type(),
        _ => old.r#type(),
    };
    expect_types(operation, &old.iter().enumerate().map(wanted).collect::<Vec<_>>(), new)
}

fn is_foreign(r#type: Type) -> bool {
    r#type.is_opaque() || !matches!(r#type.dialect_name(), "builtin" | "llvm")
}
