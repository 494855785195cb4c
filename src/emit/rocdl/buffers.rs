//! Buffer resources, through which a load out of range gives zeros and a store does nothing.

use crate::{
    emit::{Builder, bounded::Address},
    ir::Op,
};
use melior::ir::Value;

const RESOURCE_SPACE: u32 = 8;
/// 32-bit floats. A resource with no format is not bound.
const FORMAT: u32 = 7 << 12 | 4 << 15;
/// RDNA's `RESOURCE_LEVEL`, and the `OOB_SELECT` that compares an offset with the size.
const CHECK_BYTES: u32 = 1 << 24 | 3 << 28;

pub fn resource<'c, 'a>(b: &Builder<'c, 'a>, pointer: Value<'c, 'a>, bytes: Value<'c, 'a>) -> Value<'c, 'a> {
    let flags = match b.target().amd() {
        Some(processor) if processor.buffer_record_bits > 32 => 0,
        Some(processor) if processor.generation() >= 10 => FORMAT | CHECK_BYTES,
        _ => FORMAT,
    };
    let operands = [pointer, b.int(b.cx().int(16), 0), b.resize(bytes, 64), b.i32(flags)];
    b.compute("llvm.amdgcn.make.buffer.rsrc", &operands, b.cx().pointer(RESOURCE_SPACE))
}

/// The resource, the lane's offset, the subgroup's offset and the cache policy.
pub fn place<'c, 'a>(b: &Builder<'c, 'a>, address: Address<'c, 'a>) -> [Value<'c, 'a>; 4] {
    let zero = b.i32(0);
    match address {
        Address::InBuffer(resource, offset) => [resource, offset, zero, zero],
        Address::Plain(_) | Address::Guarded(..) => unreachable!("a back end with buffers gets them"),
    }
}

pub fn load_to_lds<'c, 'a>(
    b: &Builder<'c, 'a>,
    from: Address<'c, 'a>,
    to: Value<'c, 'a>,
    bytes: u32,
) -> Op<'c, 'a> {
    let [resource, offset, zero, policy] = place(b, from);
    b.op(
        "rocdl.raw.ptr.buffer.load.lds",
        &[resource, to, b.i32(bytes), offset, zero, zero, policy],
        None,
        &[],
    )
}

/// The counter takes in every load and not only copies, so no group can be left out.
pub fn wait_for_loads(b: &Builder) {
    /// In gfx9's encoding: `vmcnt` is zero, and the other counters are at their largest.
    const NO_LOADS: u32 = 0xf70;
    b.call_intrinsic("llvm.amdgcn.s.waitcnt", &[b.i32(NO_LOADS)], None);
}
