//! Counts bytes. Each workgroup counts in shared memory, then adds its counts to the result.

use super::{Example, Result, start};
use gputarget::{AtomicOp, AtomicOptions, Dim, Emitter, LaunchBounds, Scope, emitting::Variable};

const BINS: u32 = 256;

pub fn emit(gpu: &Emitter) -> Result {
    let (b, [bytes, counts, length]) =
        start(gpu, Example::Histogram, LaunchBounds::required_size([BINS, 1, 1]), 2)?;
    let (a, t, thread) = (b.arith().unsigned(), b.types(), b.thread_id(Dim::X)?);
    let bins = b.variable(&Variable::shared("bins", t.i32, BINS))?;
    let own_bin = b.offset(bins, t.i32, thread)?;

    b.store(a.i32(0), own_bin)?;
    b.barrier()?;
    let step = a.mul(a.convert(b.grid_size(Dim::X)?, t.i64)?, BINS)?;
    b.for_each(b.global_id(Dim::X)?, a.convert(length, t.i64)?, step, |b, i| {
        let bin = a.convert(b.load(t.i8, b.offset(bytes, t.i8, i)?)?, t.i32)?;
        let in_workgroup = AtomicOptions::default().with_scope(Scope::Workgroup);
        b.atomic(AtomicOp::Add, b.offset(bins, t.i32, bin)?, a.i32(1), in_workgroup).map(drop)
    })?;
    b.barrier()?;
    b.atomic(
        AtomicOp::Add,
        b.offset(counts, t.i32, thread)?,
        b.load(t.i32, own_bin)?,
        AtomicOptions::default(),
    )?;
    b.finish();
    Ok(())
}
