//! Small functions that hold the branches of an operation, so that the caller's block stays whole.

use super::{Builder, Result};
use crate::ir::{
    OpExt,
    llvm_dialect::{Linkage, OPERAND_GROUPS},
};
use melior::ir::{Block, BlockLike, Location, Type, Value, ValueLike, operation::OperationBuilder};

/// A block to go to, and its arguments.
type Edge<'e, 'c, 'a> = (&'e Block<'c>, &'e [Value<'c, 'a>]);

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// Calls an inlined helper. Unless the module has it, `define` gets a builder for its entry
    /// block and its parameters, and gives its other blocks.
    pub(super) fn call_helper<const N: usize>(
        &self,
        name: &str,
        location: Location<'c>,
        operands: [Value<'c, 'a>; N],
        result: Option<Type<'c>>,
        define: impl FnOnce(&Self, [Value<'c, 'a>; N]) -> Result<Vec<Block<'c>>>,
    ) -> Result<Option<Value<'c, 'a>>> {
        let (gpu, cx) = (self.emitter, self.cx());
        let is_known = gpu.memo.borrow().functions.contains_key(name);
        if !is_known && gpu.lookup_new(name).is_none() {
            let types = operands.map(|operand| operand.r#type());
            let entry = Block::new(&types.map(|r#type| (r#type, location)));
            let b = self.at_end(&entry).fixed(location);
            let others = define(&b, std::array::from_fn(|index| b.argument(index)))?;
            let r#type = cx.function(result.unwrap_or(cx.void()), &types);
            let helper = gpu.add_function(name, r#type, [entry].into_iter().chain(others), location);
            let (key, linkage) = Linkage::Internal.attribute(cx);
            helper.set(key, linkage);
            helper.set("always_inline", cx.unit());
        }
        let call = self.call_function(name, &operands, result, &[])?;
        Ok(result.map(|_| call.output(0)))
    }

    pub(super) fn argument(&self, index: usize) -> Value<'c, 'a> {
        self.block().argument(index).expect("the block was made with this argument").into()
    }

    pub(super) fn jump(&self, (block, arguments): Edge<'_, 'c, 'a>) {
        let jump = OperationBuilder::new("llvm.br", self.location).add_operands(arguments);
        self.insert(jump.add_successors(&[block]).build().expect("a branch infers nothing"));
    }

    pub(super) fn branch(
        &self,
        condition: Value<'c, 'a>,
        then: Edge<'_, 'c, 'a>,
        otherwise: Edge<'_, 'c, 'a>,
    ) {
        let groups = self.emitter.i32s(&[1, then.1.len() as i32, otherwise.1.len() as i32]);
        let branch = OperationBuilder::new("llvm.cond_br", self.location)
            .add_operands(&[&[condition], then.1, otherwise.1].concat())
            .add_attributes(&[(self.emitter.identifier(OPERAND_GROUPS), groups)])
            .add_successors(&[then.0, otherwise.0]);
        self.insert(branch.build().expect("a branch infers nothing"));
    }
}
