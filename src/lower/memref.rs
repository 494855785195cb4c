//! `memref` operations that upstream lowers for a host only, or not at all.

use super::Replacement;
use crate::{
    emit::{AddressSpace, Builder, OperandKind, Result},
    ir::{
        Dialect, Op, OpExt, TypeExt,
        cases::{Case, MemorySpace},
        create, integer_value,
    },
};
use melior::ir::{
    Block, BlockLike, Region, RegionLike, Type, Value, ValueLike, operation::OperationLike,
    r#type::MemRefType,
};

pub fn rewrite<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    Ok(match (op.kind(), &op.inputs()[..]) {
        ("memref.alloc" | "memref.alloca", _) if is_shared(op.output(0).r#type())? => {
            Some(vec![shared_array(b, op)?])
        }
        ("memref.dealloc", &[memref]) if is_shared(memref.r#type())? => Some(Vec::new()),
        ("memref.copy", &[from, to]) => copy(b, from, to, &[]).map(|()| Vec::new()),
        _ => None,
    })
}

fn is_shared(memref: Type) -> Result<bool> {
    let Some(space) = MemRefType::try_from(memref).ok().and_then(|memref| memref.memory_space()) else {
        return Ok(false);
    };
    let numbered = integer_value(space).map(|number| number == AddressSpace::Workgroup as i64);
    numbered.or_else(|| Some(MemorySpace::of(space)? == MemorySpace::Workgroup)).ok_or_else(|| {
        OperandKind::AddressSpace.error(
            "an allocation",
            "a `#gpu.address_space` or a number as its memory space",
            space,
        )
    })
}

/// Upstream would give each thread a block of the heap or of its stack.
fn shared_array<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Result<Value<'c, 'a>> {
    let (cx, r#type) = (b.cx(), op.output(0).r#type());
    if op.operand_count() > 0 {
        let found = format!("{type}; use `gpu.dynamic_shared_memory`");
        return Err(OperandKind::Layout.error("workgroup memory", "a static shape", found));
    }
    let name = b.emitter().fresh_name("shared");
    let mut attributes = vec![
        ("sym_name", cx.string(&name)),
        ("sym_visibility", cx.string("private")),
        ("type", cx.type_attribute(r#type)),
        ("initial_value", cx.unit()),
    ];
    attributes.extend(op.get("alignment").map(|bytes| ("alignment", bytes)));
    b.emitter().add(create(cx, op.location(), "memref.global", &[], None, &attributes, Vec::new()));
    Ok(b.op("memref.get_global", &[], Some(r#type), &[("name", cx.symbol(&name))]).output(0))
}

/// Inserts an operation whose region has one block, and returns it with that block's argument and a builder for it.
pub fn with_body<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    name: &str,
    operands: &[Value<'c, 'a>],
    argument: Type<'c>,
    result: Option<Type<'c>>,
) -> (Op<'c, 'a>, Value<'c, 'a>, Builder<'c, 'a>) {
    b.cx().load(Dialect::Scf);
    let region = Region::new();
    region.append_block(Block::new(&[(argument, b.location())]));
    let op = b.insert(create(b.cx(), b.location(), name, operands, result, &[], vec![region]));
    let body = op.entry_block().expect("it was made with a block");
    (op, body.argument(0).expect("the block was made with it").into(), b.at_end(&body))
}

/// A loop for each dimension that `indices` does not yet cover. For strided memrefs upstream calls a host function.
fn copy<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    from: Value<'c, 'a>,
    to: Value<'c, 'a>,
    indices: &[Value<'c, 'a>],
) -> Option<()> {
    let ((sizes, element), index) = (to.r#type().as_shaped().and(from.r#type().as_shaped())?, b.cx().index());
    if indices.len() == sizes.len() {
        let value = b.make("memref.load", &[&[from], indices].concat(), element);
        b.op("memref.store", &[&[value, to], indices].concat(), None, &[]);
        return Some(());
    }
    let number = |value| index_constant(b, value);
    let size = b.make("memref.dim", &[from, number(indices.len() as i64)], index);
    let (_, next, body) = with_body(b, "scf.for", &[number(0), size, number(1)], index, None);
    body.op("scf.yield", &[], None, &[]);
    copy(&body, from, to, &[indices, &[next]].concat())
}

pub fn index_constant<'c: 'a, 'a>(b: &Builder<'c, 'a>, value: i64) -> Value<'c, 'a> {
    let index = b.cx().index();
    b.op("arith.constant", &[], Some(index), &[("value", b.cx().integer(index, value))]).output(0)
}

/// Upstream puts the pointer of an attribution that names no address space into a generic descriptor.
pub fn repair_descriptor<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let [descriptor, field] = op.inputs()[..] else { return Ok(None) };
    let on_chip = [AddressSpace::Private, AddressSpace::Workgroup].map(|space| Some(space as u32));
    if on_chip.contains(&field.r#type().address_space())
        && descriptor.r#type().fields().starts_with(&[b.cx().pointer(AddressSpace::Generic as u32); 2])
        && [0, 1].iter().any(|&index| op.get("position") == Some(b.cx().i64s(&[index])))
    {
        op.set_input(1, b.cast(field, AddressSpace::Generic)?);
    }
    Ok(None)
}
