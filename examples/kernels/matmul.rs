//! `C = A * B` for row-major f16 matrices of any size, into f32. The buffers are aligned to 16 bytes.
//! A and B come a second time, for the targets that copy through tensor maps, or as null if their rows are not aligned too.

use super::{Example, Result, start_with_maps};
use gputarget::{
    Dim,
    ElementType::{F16, F32},
    Emitter, MatmulProblem,
    MatrixOrder::RowMajor,
    MatrixView, Target, TileConfig,
    emitting::{SharedTile, Unroll},
    hardware::SharedMemory,
};

/// The instruction, the tiles and the stages that suit a target.
pub fn config(target: &Target) -> Result<TileConfig> {
    let problem = MatmulProblem::new([4096; 3], [F16, F16, F32]);
    Ok(target.tile_config(&problem.pipelined(SharedMemory::Dynamic).by_workgroup())?)
}

pub fn emit<'c: 'a, 'a>(gpu: &'a Emitter<'c, 'a>) -> Result {
    let config = config(gpu.target())?;
    let ([tile_m, tile_n, tile_k], [own_m, own_n, _]) = (config.workgroup_tile(), config.subgroup_tile());
    let (b, [left, right, out, left_map, right_map, m, n, k]) =
        start_with_maps(gpu, Example::Matmul, config.bounds(), [3, 2])?;
    let (a, f16) = (b.arith().unsigned(), b.types().f16);

    // The workgroup has one tile of C.
    let (down, across) = (b.block_id(Dim::Y)?, b.block_id(Dim::X)?);
    let (left, right) = (
        MatrixView::new(left, k, RowMajor).with_rows(m),
        MatrixView::new(right, n, RowMajor).with_columns(n),
    );
    let parts = |[left, right]: [MatrixView<'c, 'a>; 2], step| {
        [left.part(down, step, [tile_m, tile_k]), right.part(step, across, [tile_k, tile_n])]
    };
    let [left_tile, right_tile] = SharedTile::factors(&config, [("left", RowMajor), ("right", RowMajor)]);
    let tiles = [b.shared_tile(&left_tile)?, b.shared_tile(&right_tile)?];

    let sums = b.workgroup_sums(&config, |b, zeros| {
        // The whole steps of K, if rows can be copied 16 bytes at a time.
        let is_aligned = a.eq(a.rem(a.or(k, n)?, 8)?, 0)?;
        let whole = a.select(is_aligned, a.div(k, tile_k)?, 0)?;
        let aligned = [left.aligned(16).through(left_map), right.aligned(16).through(right_map)];
        let sources = |step| Ok(parts(aligned, step));
        let [sums] = b.pipeline(whole, tiles, sources, [zeros], |b, _, [left, right], [sums]| {
            Ok([b.workgroup_mma(left, right, sums)?])
        })?;

        // What is left of K, element by element, in little code.
        let (all, tiles) = (a.div(a.add(k, tile_k - 1)?, tile_k)?, tiles.map(|tile| tile.stage(0)));
        let [rest] = b.for_range(whole, all, 1, [sums.value()], |b, step, rest| {
            for (from, to) in parts([left.with_columns(k), right.with_rows(k)], step).into_iter().zip(tiles) {
                b.copy_async(f16, from, to)?;
            }
            b.commit_copies();
            b.wait_for_copies(0);
            b.barrier()?;
            let depth = config.mma.shape().k.max(16);
            let rest = b.for_range(0, tile_k / depth, 1, rest, |b, slice, [rest]| {
                b.unroll_loop(Unroll::Never)?;
                let (left, right) =
                    (tiles[0].part(0, slice, [tile_m, depth]), tiles[1].part(slice, 0, [depth, tile_n]));
                Ok([b.workgroup_mma(left, right, sums.with_value(rest))?.wait(b)?.value()])
            })?;
            b.barrier()?;
            Ok(rest)
        })?;
        Ok(sums.with_value(rest))
    })?;

    // Each subgroup has a part of it.
    let out =
        MatrixView::new(out, n, RowMajor).with_rows(m).with_columns(n).part(down, across, [tile_m, tile_n]);
    let (subgroup, in_a_row) = (b.subgroup_id()?, config.subgroups[1]);
    b.mma_store(sums, out.part(a.div(subgroup, in_a_row)?, a.rem(subgroup, in_a_row)?, [own_m, own_n]))?;
    b.finish();
    Ok(())
}
