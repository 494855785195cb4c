//! `C = A * B` for row-major f16 matrices of any size, into f32, on the target's own matrix instruction.

use super::{Example, Result, element, start};
use gputarget::{
    Builder, Dim,
    ElementType::{F16, F32},
    Emitter, Fragment, MatmulProblem,
    MatrixOrder::{ColumnMajor, RowMajor},
    MatrixView, Operand, Target, TileConfig,
    emitting::{Types, Variable},
};
use melior::ir::Value;

/// Padding of this many bytes keeps rows aligned for every instruction, and spreads them over the banks.
const ALIGNMENT: u32 = 32;

/// The target's starting configuration, with K cut so that the padding and the scratch space fit too.
pub fn config(target: &Target) -> Result<TileConfig> {
    let mut config = target.tile_config(&MatmulProblem::new([1024; 3], [F16, F16, F32]))?;
    let ([m, n, _], shape) = (config.workgroup_tile(), config.mma.shape());
    let more = (m + n) * ALIGNMENT + config.subgroups[0] * config.subgroups[1] * shape.m * shape.n * 4;
    while config.tiles[2] > 1 && config.shared_bytes() + more > target.max_static_shared_bytes() {
        config.tiles[2] /= 2;
    }
    Ok(config)
}

pub fn emit(gpu: &Emitter) -> Result {
    let config = config(gpu.target())?;
    let TileConfig { mma, subgroups, tiles, .. } = config;
    let (shape, [tile_m, tile_n, tile_k], threads) = (mma.shape(), config.workgroup_tile(), config.threads());
    let (b, [a_matrix, b_matrix, c_matrix, m, n, k]) = start(gpu, Example::Matmul, [threads, 1, 1], 3)?;
    let (a, Types { f16, f32, .. }, pitch) = (b.arith().unsigned(), b.types(), tile_k + ALIGNMENT / 2);

    // Both tiles have K along their rows, so that a lane loads neighbours.
    let a_tile = b.variable(&Variable::shared("a_tile", f16, tile_m * pitch))?;
    let b_tile = b.variable(&Variable::shared("b_tile", f16, tile_n * pitch))?;
    let (top, left) = (a.mul(b.block_id(Dim::Y)?, tile_m)?, a.mul(b.block_id(Dim::X)?, tile_n)?);
    let subgroup = b.subgroup_id()?;
    let own_row = a.mul(a.div(subgroup, subgroups[1])?, tiles[0] * shape.m)?;
    let own_column = a.mul(a.rem(subgroup, subgroups[1])?, tiles[1] * shape.n)?;

    let zero = b.mma_fill(mma, Operand::C, a.f32(0.0))?;
    let zeros = vec![zero.value(); (tiles[0] * tiles[1]) as usize];
    let sums = b.for_range(0, k, tile_k, zeros, |b, start, sums| {
        let of_a = Part { matrix: a_matrix, size: [m, k], corner: [top, start] };
        let of_b = Part { matrix: b_matrix, size: [k, n], corner: [start, left] };
        stage(b, threads, of_a, [tile_m, tile_k], a_tile, [pitch, 1])?;
        stage(b, threads, of_b, [tile_k, tile_n], b_tile, [1, pitch])?;
        b.barrier()?;
        let mut sums: Vec<Fragment> = sums.iter().map(|&sum| zero.with_value(sum)).collect();
        for step in 0..tiles[2] {
            let load = |operand, tile, line, order| {
                let first = b.offset(tile, f16, a.add(a.mul(line, pitch)?, step * shape.k)?)?;
                b.mma_load(mma, operand, MatrixView::new(first, a.u32(pitch), order).aligned(ALIGNMENT))
            };
            let rows =
                (0..tiles[0]).map(|i| load(Operand::A, a_tile, a.add(own_row, i * shape.m)?, RowMajor));
            let columns =
                (0..tiles[1]).map(|j| load(Operand::B, b_tile, a.add(own_column, j * shape.n)?, ColumnMajor));
            let (rows, columns) = (rows.collect::<Result<Vec<_>>>()?, columns.collect::<Result<Vec<_>>>()?);
            for (index, sum) in sums.iter_mut().enumerate() {
                *sum = b.mma(rows[index / columns.len()], columns[index % columns.len()], *sum)?;
            }
        }
        b.barrier()?;
        Ok(sums.iter().map(Fragment::value).collect())
    })?;

    // Only some layouts are known, so each fragment passes through shared memory to be cut at the edges.
    let elements = shape.m * shape.n;
    let scratch = b.variable(&Variable::shared("scratch", f32, subgroups[0] * subgroups[1] * elements))?;
    let scratch = b.offset(scratch, f32, a.mul(subgroup, elements)?)?;
    for (index, sum) in (0..).zip(sums) {
        let top = a.add(a.add(top, own_row)?, index / tiles[1] * shape.m)?;
        let left = a.add(a.add(left, own_column)?, index % tiles[1] * shape.n)?;
        let view = MatrixView::new(scratch, a.u32(shape.n), RowMajor).aligned(ALIGNMENT);
        b.mma_store(zero.with_value(sum), view)?;
        b.subgroup_barrier()?;
        b.for_each(0, elements, b.subgroup_size(), |b, pass| {
            let i = a.add(pass, b.lane_id()?)?;
            let (row, column) = (a.add(top, a.div(i, shape.n)?)?, a.add(left, a.rem(i, shape.n)?)?);
            b.if_then(a.and(a.lt(row, m)?, a.lt(column, n)?)?, |b| {
                b.store(
                    b.load(f32, b.offset(scratch, f32, i)?)?,
                    element(b, c_matrix, f32, [row, n, column])?,
                )
            })
        })?;
        b.subgroup_barrier()?;
    }
    b.finish();
    Ok(())
}

/// The part of a matrix from a corner on. Sizes and positions are rows, then columns.
struct Part<'c, 'a> {
    matrix: Value<'c, 'a>,
    size: [Value<'c, 'a>; 2],
    corner: [Value<'c, 'a>; 2],
}

/// Copies a tile to shared memory, with zeros beyond the matrix.
fn stage<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    threads: u32,
    Part { matrix, size, corner }: Part<'c, 'a>,
    [rows, columns]: [u32; 2],
    tile: Value<'c, 'a>,
    strides: [u32; 2],
) -> Result {
    let (a, f16) = (b.arith().unsigned(), b.types().f16);
    b.for_each(0, rows * columns, threads, |b, pass| {
        let i = a.add(pass, b.thread_id(Dim::X)?)?;
        let (down, across) = (a.div(i, columns)?, a.rem(i, columns)?);
        let (row, column) = (a.add(corner[0], down)?, a.add(corner[1], across)?);
        let [value] = b.if_else(
            a.and(a.lt(row, size[0])?, a.lt(column, size[1])?)?,
            |b| Ok([b.load(f16, element(b, matrix, f16, [row, size[1], column])?)?]),
            |_| Ok([a.constant(f16, 0)?]),
        )?;
        b.store(value, b.offset(tile, f16, a.add(a.mul(down, strides[0])?, a.mul(across, strides[1])?)?)?)
    })
}
