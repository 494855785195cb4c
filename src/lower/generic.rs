//! LLVM-dialect code that was written with no GPU in mind.

use super::Replacement;
use crate::{
    emit::{AddressSpace, Builder, OperandKind},
    ir::{Op, OpExt, TypeExt},
};
use melior::ir::ValueLike;

/// Moves a generic stack allocation to the address space that the vendor demands.
pub fn rewrite_alloca<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let (space, generic) = (b.backend().names().stack_space, AddressSpace::Generic as u32);
    let declared = op.output(0).r#type();
    let castable = [generic, AddressSpace::Private as u32].map(Some).contains(&declared.address_space());
    if !castable {
        return Err(OperandKind::AddressSpace.error(
            "a stack allocation",
            "generic or private memory",
            declared,
        ));
    }
    if declared.address_space() == Some(space as u32) {
        return Ok(None);
    }
    let moved = b.insert(op.deep_copy()).output(0);
    moved.set_type(b.cx().pointer(space as u32));
    Ok(Some(vec![b.make("llvm.addrspacecast", &[moved], declared)]))
}

/// The same for the pointer that `llvm.stacksave` gives and `llvm.stackrestore` takes.
pub fn rewrite_stack_pointer<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let stack = b.backend().names().stack_space;
    if let [saved] = op.inputs()[..] {
        op.set_input(0, b.cast(saved, stack)?);
        return Ok(None);
    }
    let (declared, needed) = (op.output(0).r#type(), b.cx().pointer(stack as u32));
    Ok((declared != needed)
        .then(|| vec![b.make("llvm.addrspacecast", &[b.make(op.kind(), &[], needed)], declared)]))
}
