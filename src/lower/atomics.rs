//! The `memref` dialect's atomics.

use super::{Replacement, floats, memref::with_body};
use crate::{
    emit::{Builder, OperandKind, Scope, lowering::number_bits},
    ir::{Op, OpExt, TypeExt, arguments_of, cases::MemRefAtomic, replace_uses},
};
use melior::ir::{Type, TypeLike, ValueLike};

/// What an atomic computes from the old value and its own. An assignment computes nothing.
fn step_of(kind: MemRefAtomic) -> Option<&'static str> {
    Some(match kind {
        MemRefAtomic::AddF => "llvm.fadd",
        MemRefAtomic::AddI => "llvm.add",
        MemRefAtomic::AndI => "llvm.and",
        MemRefAtomic::MaximumF => "llvm.intr.maximum",
        MemRefAtomic::MaxNumF => "llvm.intr.maxnum",
        MemRefAtomic::MaxS => "llvm.intr.smax",
        MemRefAtomic::MaxU => "llvm.intr.umax",
        MemRefAtomic::MinimumF => "llvm.intr.minimum",
        MemRefAtomic::MinNumF => "llvm.intr.minnum",
        MemRefAtomic::MinS => "llvm.intr.smin",
        MemRefAtomic::MinU => "llvm.intr.umin",
        MemRefAtomic::MulF => "llvm.fmul",
        MemRefAtomic::MulI => "llvm.mul",
        MemRefAtomic::OrI => "llvm.or",
        MemRefAtomic::XorI => "llvm.xor",
        MemRefAtomic::Assign => return None,
    })
}

/// The bits that an element takes in memory, if LLVM has no atomics on the element itself.
fn carrier_bits(element: Type) -> Option<u32> {
    element
        .stride_bits()
        .or_else(|| floats::emulated(element).map(|format| format.bits().next_power_of_two()))
}

/// No hardware multiplies atomically, or computes on such elements.
pub fn rewrite_memref<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let (operands, r#type, kind) = (op.inputs(), op.output(0).r#type(), op.case("kind")?);
    let needs_loop = matches!(kind, MemRefAtomic::MulF | MemRefAtomic::MulI)
        || carrier_bits(r#type).is_some()
        || r#type.scalar_bits() > Some(64);
    let Some((&value, place)) = operands.split_first().filter(|_| needs_loop) else { return Ok(None) };
    let (atomic, old, body) = with_body(b, "memref.generic_atomic_rmw", place, r#type, Some(r#type));
    let new = match step_of(kind) {
        Some(step) => floats::in_wide_type(&body, old, |old| {
            let given = floats::emulated(r#type).map_or(value, |_| floats::widen(&body, value, old.r#type()));
            Ok(body.make(step, &[old, given], old.r#type()))
        })?,
        None => value,
    };
    body.op("memref.atomic_yield", &[new], None, &[]);
    Ok(Some(rewrite_generic(b, atomic)?.inspect(|_| atomic.erase()).unwrap_or_else(|| atomic.outputs())))
}

/// A loop on such an element swaps the integer that holds it.
pub fn rewrite_generic<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let (operands, element) = (op.inputs(), op.output(0).r#type());
    let Some((&memref, indices)) = operands.split_first() else { return Ok(None) };
    let bits = number_bits("an atomic on a memref", element)?;
    if bits > 64 {
        return Err(OperandKind::Type.error("an atomic on a memref", "elements of at most 64 bits", element));
    }
    // A tf32 is held in an f32, which upstream's loop takes.
    let Some(word) = carrier_bits(element).filter(|_| !element.is_tf32()).map(|bits| b.cx().int(bits)) else {
        return Ok(None);
    };
    let unpack = |b: &Builder<'c, 'a>, word| floats::from_storage(b, b.resize(word, bits), element);
    let words = b.reinterpret(memref, memref.r#type().with_element(word));
    let (atomic, old, body) = with_body(b, op.kind(), &[&[words], indices].concat(), word, Some(word));
    replace_uses(arguments_of(op.blocks()[0])[0], unpack(&body, old));
    for step in op.children().collect::<Vec<_>>() {
        if step.kind() == "memref.atomic_yield" {
            let [yielded] = step.leading_inputs();
            let new = body.resize(floats::to_storage(&body, yielded), bits.max(8).next_power_of_two());
            // Upstream needs a value of the loop's own, which a folded constant is not.
            step.set_input(0, body.make("llvm.freeze", &[new], word));
        }
        body.insert(step.detach());
    }
    Ok(Some(vec![unpack(b, atomic.output(0))]))
}

/// What upstream made of a `memref` atomic, which promises no ordering and serves one device.
pub fn relax<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    b.relax_atomic(op, Scope::Device);
    b.backend().promise_device_memory(op);
    // Upstream compares and swaps floats, which LLVM does only as integers.
    let ("llvm.cmpxchg", &[pointer, expected, new]) = (op.kind(), &op.inputs()[..]) else { return Ok(None) };
    let r#type = new.r#type();
    let Some(bits) = r#type.scalar_bits().filter(|_| r#type.is_float()).map(|bits| b.cx().int(bits)) else {
        return Ok(None);
    };
    let operands = [pointer, b.bitcast(expected, bits), b.bitcast(new, bits)];
    let swap = b.insert(op.deep_copy());
    operands.into_iter().enumerate().for_each(|(index, operand)| swap.set_input(index, operand));
    let pair = swap.output(0);
    pair.set_type(b.cx().structure(&[bits, b.cx().int(1)]));
    let old = b.bitcast(b.field(pair, 0), r#type);
    let succeeded = b.field(pair, 1);
    Ok(Some(vec![b.aggregate(&[old, succeeded])]))
}
