//! A transpose in tiles, so that reads and writes are both along rows.

use super::{Example, Result, element, start};
use gputarget::{Dim, Emitter, LaunchBounds, emitting::Variable};

const TILE: u32 = 32;
const ROWS_AT_ONCE: u32 = 8;
/// The extra column spreads each column of the tile over the banks of shared memory.
const PITCH: u32 = TILE + 1;

pub fn emit(gpu: &Emitter) -> Result {
    let (b, [x, out, rows, columns]) =
        start(gpu, Example::Transpose, LaunchBounds::required_size([TILE, ROWS_AT_ONCE, 1]), 2)?;
    let (a, f32) = (b.arith().unsigned(), b.types().f32);
    let tile = b.variable(&Variable::shared("tile", f32, TILE * PITCH))?;
    let (across, first) = (b.thread_id(Dim::X)?, b.thread_id(Dim::Y)?);
    let (left, top) = (a.mul(b.block_id(Dim::X)?, TILE)?, a.mul(b.block_id(Dim::Y)?, TILE)?);
    let is_inside = |row, column| a.and(a.lt(row, rows)?, a.lt(column, columns)?);
    let in_tile = |row, column| b.offset(tile, f32, a.add(a.mul(row, PITCH)?, column)?);

    b.for_each(0, TILE, ROWS_AT_ONCE, |b, pass| {
        let down = a.add(first, pass)?;
        let (row, column) = (a.add(top, down)?, a.add(left, across)?);
        b.if_then(is_inside(row, column)?, |b| {
            b.store(b.load(f32, element(b, x, f32, [row, columns, column])?)?, in_tile(down, across)?)
        })
    })?;
    b.barrier()?;
    b.for_each(0, TILE, ROWS_AT_ONCE, |b, pass| {
        let down = a.add(first, pass)?;
        let (row, column) = (a.add(top, across)?, a.add(left, down)?);
        b.if_then(is_inside(row, column)?, |b| {
            b.store(b.load(f32, in_tile(across, down)?)?, element(b, out, f32, [column, rows, row])?)
        })
    })?;
    b.finish();
    Ok(())
}
