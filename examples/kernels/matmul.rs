//! `C = A * B` for row-major f16 matrices of any size, into f32. The buffers are aligned to 16 bytes.

use super::{Example, Result, start};
use gputarget::{
    Dim,
    ElementType::{F16, F32},
    Emitter, MatmulProblem,
    MatrixOrder::RowMajor,
    MatrixView, Operand, Target, TileConfig,
    emitting::{SharedTile, Term, Unroll},
    hardware::SharedMemory,
};

/// The instruction, the tiles and the stages that suit a target.
pub fn config(target: &Target) -> Result<TileConfig> {
    let problem = MatmulProblem::new([4096; 3], [F16, F16, F32]);
    Ok(target.tile_config(&problem.pipelined(SharedMemory::Dynamic))?)
}

pub fn emit<'c: 'a, 'a>(gpu: &'a Emitter<'c, 'a>) -> Result {
    let config = config(gpu.target())?;
    let (mma, [tile_m, tile_n, tile_k], [own_m, own_n, _]) =
        (config.mma, config.workgroup_tile(), config.subgroup_tile());
    let (b, [left, right, out, m, n, k]) = start(gpu, Example::Matmul, config.bounds(), 3)?;
    let (a, f16) = (b.arith().unsigned(), b.types().f16);

    // The workgroup has one tile of C, and each subgroup a part of that.
    let (down, across, subgroup) = (b.block_id(Dim::Y)?, b.block_id(Dim::X)?, b.subgroup_id()?);
    let (own_down, own_across) =
        (a.div(subgroup, config.subgroups[1])?, a.rem(subgroup, config.subgroups[1])?);
    let (left, right) = (
        MatrixView::new(left, k, RowMajor).with_rows(m),
        MatrixView::new(right, n, RowMajor).with_columns(n),
    );
    let parts = |[left, right]: [MatrixView<'c, 'a>; 2], step| {
        [left.part(down, step, [tile_m, tile_k]), right.part(step, across, [tile_k, tile_n])]
    };
    let [left_tile, right_tile] = SharedTile::factors(&config, [("left", RowMajor), ("right", RowMajor)]);
    let tiles = [b.shared_tile(&left_tile)?, b.shared_tile(&right_tile)?];
    let depth = mma.shape().k.max(16);
    let multiply = |[left, right]: [MatrixView<'c, 'a>; 2], slice: Term<'c, 'a>, sums| {
        let left = b.mma_load(mma, Operand::A, left.part(own_down, slice, [own_m, depth]))?;
        b.mma(left, b.mma_load(mma, Operand::B, right.part(slice, own_across, [depth, own_n]))?, sums)
    };

    // The whole steps of K, if rows can be copied 16 bytes at a time.
    let is_aligned = a.eq(a.rem(a.or(k, n)?, 8)?, 0)?;
    let whole = a.select(is_aligned, a.div(k, tile_k)?, 0)?;
    let zeros = b.fragments().filled(mma, Operand::C, [own_m, own_n], a.f32(0.0))?;
    let sources = |step| Ok(parts([left.aligned(16), right.aligned(16)], step));
    let [sums] = b.pipeline(whole, tiles, sources, [zeros], |_, _, tiles, [sums]| {
        Ok([(0..tile_k / depth).try_fold(sums, |sums, slice| multiply(tiles, slice.into(), sums))?])
    })?;

    // What is left of K, element by element, in little code.
    let (all, tiles) = (a.div(a.add(k, tile_k - 1)?, tile_k)?, tiles.map(|tile| tile.stage(0)));
    let [sums] = b.for_range(whole, all, 1, [sums.value()], |b, step, sums| {
        for (from, to) in parts([left.with_columns(k), right.with_rows(k)], step).into_iter().zip(tiles) {
            b.copy_async(f16, from, to)?;
        }
        b.commit_copies();
        b.wait_for_copies(0);
        b.barrier()?;
        let sums = b.for_range(0, tile_k / depth, 1, sums, |b, slice, [sums]| {
            b.unroll_loop(Unroll::Never)?;
            Ok([multiply(tiles, slice.into(), zeros.with_value(sums))?.value()])
        })?;
        b.barrier()?;
        Ok(sums)
    })?;

    let out =
        MatrixView::new(out, n, RowMajor).with_rows(m).with_columns(n).part(down, across, [tile_m, tile_n]);
    b.mma_store(zeros.with_value(sums), out.part(own_down, own_across, [own_m, own_n]))?;
    b.finish();
    Ok(())
}
