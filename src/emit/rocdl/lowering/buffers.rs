//! AMD's buffer resources, whose size and offsets have 32 bits. LLVM cuts a larger size without a word.

use crate::{
    emit::{
        Builder, OperandKind, Predicate, Result,
        lowering::{Replacement, number_bits},
    },
    ir::{Op, OpExt, TypeExt, constant_of},
};
use melior::ir::{TypeLike, Value, ValueLike};

const LARGEST: i64 = u32::MAX as i64;

/// A resource that the input makes itself. A size of all ones asks for the largest.
pub fn check_stated<'c: 'a, 'a>(_: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    check_constant(size_of(op)).map(|()| None)
}

/// Upstream computes sizes and offsets from an element's bits, and not from the bytes that it takes in a memref.
pub fn check_element<'c: 'a, 'a>(_: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let memrefs = op.inputs().into_iter().map(|value| value.r#type()).filter(TypeLike::is_mem_ref);
    for (_, element) in memrefs.filter_map(TypeExt::as_shaped) {
        let is_padded = match element.as_vector() {
            Some((length, inner)) => {
                !(length * number_bits("a buffer resource", inner)? / 8).is_power_of_two()
            }
            None => element.stride_bits().is_some() || element.is_tf32(),
        };
        if is_padded {
            let found = format!("{element}; pack the data into a memref of i8, or use a plain pointer");
            return Err(OperandKind::Type.error(
                "a buffer resource",
                "elements of 1, 2, 4, 8 or 16 bytes",
                found,
            ));
        }
    }
    Ok(None)
}

/// A resource that upstream made for a memref. A size that only the launch tells is checked by the kernel.
pub fn check_derived<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let bytes = size_of(op);
    check_constant(bytes)?;
    if constant_of(bytes).is_none() {
        b.trap_if(b.compare(Predicate::Less, b.i64(LARGEST), bytes))?;
    }
    Ok(None)
}

fn size_of<'c: 'a, 'a>(resource: Op<'c, 'a>) -> Value<'c, 'a> {
    let [_base, _stride, bytes] = resource.leading_inputs();
    bytes
}

fn check_constant(bytes: Value) -> Result<()> {
    match constant_of(bytes).filter(|bytes| !(-1..=LARGEST).contains(bytes)) {
        Some(bytes) => {
            let found =
                format!("{bytes} bytes; make it from a subview with `resetOffset`, or use a plain pointer");
            Err(OperandKind::Range.error("a buffer resource", "less than 4 GiB", found))
        }
        None => Ok(()),
    }
}
