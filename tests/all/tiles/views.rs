//! Views whose lines overlap, and promises about views that do not hold.

use super::*;
use crate::values::*;
use gputarget::{MatrixOrder::*, Operand::*, emitting::SharedTile, running::FindingKind};

const SIDE: usize = 32;

#[test]
fn bounds_hold_for_a_row_that_repeats_and_for_a_sliding_window() {
    in_parallel(&["sm_70", "sm_80", "gfx942", "gfx950", "gfx1201", "gfx1250"], |_, name| {
        let (target, rows) = (target(name), 21);
        for (pitch, is_constant) in [(0, true), (0, false), (8, true), (8, false), (40, false)] {
            let x = seeded(1, (rows - 1) * pitch + SIDE, 1..9, 1.0);
            let mut buffers =
                [buffer("f32", &x), buffer("i32", &[pitch as f64]), buffer("f32", &[7.0; SIDE * SIDE])];
            let outcome =
                launch(&checked(), &target, target.subgroup_size(), &mut buffers, |b, [from, given, to]| {
                    let a = b.arith();
                    let pitch = if is_constant { a.i32(pitch as i32) } else { b.load(b.types().i32, given)? };
                    let from =
                        MatrixView::new(from, pitch, RowMajor).aligned(16).with_rows(a.i32(rows as i32));
                    let block = b.mma_load(of_halves(b.target()), C, from.part(0, 0, [SIDE as u32; 2]))?;
                    b.mma_store(block, MatrixView::new(to, a.i32(SIDE as i32), RowMajor))
                });
            outcome.unwrap_or_else(|error| panic!("{name}, {pitch}: {error}"));
            let expected = (0..SIDE * SIDE)
                .map(|at| if at / SIDE < rows { x[at / SIDE * pitch + at % SIDE] } else { 0.0 });
            assert_eq!(values(&buffers[2]), expected.collect::<Vec<_>>(), "{name}, {pitch}");
        }
    });
}

/// Stores ones to five columns of a matrix.
fn five_columns(name: &str, alignment: Option<u32>, is_constant: bool) -> Result<Vec<f64>, RunError> {
    let (target, mut buffers) = (target(name), [buffer("f32", &[0.0; SIDE * SIDE]), buffer("i32", &[5.0])]);
    launch(&checked(), &target, target.subgroup_size(), &mut buffers, |b, [to, given]| {
        let columns = if is_constant { b.arith().i32(5) } else { b.load(b.types().i32, given)? };
        let to = MatrixView::new(to, b.arith().i32(SIDE as i32), RowMajor).with_columns(columns);
        let ones = b.fragments().filled(of_halves(b.target()), C, [SIDE as u32; 2], b.arith().f32(1.0))?;
        b.mma_store(ones, alignment.map_or(to, |bytes| to.aligned(bytes)))
    })?;
    Ok(values(&buffers[0]))
}

fn assert_false_assumption<T>(outcome: Result<T, RunError>) {
    let Err(RunError::Findings(found)) = outcome else { panic!("nothing was found") };
    assert_eq!(found.list[0].kind, FindingKind::Assumption, "{found}");
}

#[test]
fn an_edge_inside_an_access_is_kept_without_a_promise_and_found_with_one() {
    let expected: Vec<_> = (0..SIDE * SIDE).map(|at| f64::from(at % SIDE < 5)).collect();
    for name in ["sm_80", "gfx942"] {
        for is_constant in [true, false] {
            assert_eq!(five_columns(name, None, is_constant).unwrap(), expected, "{name}");
        }
        assert_false_assumption(five_columns(name, Some(16), false));
    }
}

#[test]
fn the_checks_find_a_part_or_a_stage_that_a_tile_lacks() {
    for (name, is_stage) in [("sm_80", false), ("sm_80", true), ("gfx942", false)] {
        let (target, mut buffers) = (target(name), [buffer("i32", &[2.0])]);
        assert_false_assumption(launch(
            &checked(),
            &target,
            target.subgroup_size(),
            &mut buffers,
            |b, [given]| {
                let (mma, two, zero) =
                    (of_halves(b.target()), b.load(b.types().i32, given)?, b.arith().i32(0));
                let tile =
                    b.shared_tile(&SharedTile::new("tile", mma, C, [64, 32], RowMajor).with_stages(2))?;
                let [stage, part] = if is_stage { [two, zero] } else { [zero, two] };
                b.mma_load(mma, C, tile.stage(stage).part(part, 0, [32; 2])).map(drop)
            },
        ));
    }
}

#[test]
fn sums_that_were_rounded_come_back_from_their_tile_as_they_are() {
    in_parallel(&["sm_70", "sm_90", "gfx942", "gfx1100"], |_, name| {
        let (target, x) = (target(name), seeded(1, SIDE * SIDE, -9..9, 1.0));
        let mut buffers = [buffer("f32", &x), buffer("f16", &[0.0; SIDE * SIDE])];
        let outcome = launch(&checked(), &target, target.subgroup_size(), &mut buffers, |b, pointers| {
            let (mma, f16) = (of_halves(b.target()), b.types().f16);
            let [from, to] =
                pointers.map(|pointer| MatrixView::new(pointer, b.arith().i32(32), RowMajor).aligned(32));
            let tile = b
                .shared_tile(&SharedTile::new("tile", mma, C, [32; 2], RowMajor).with_element(f16))?
                .stage(0);
            let sums = b.mma_load(mma, C, from.part(0, 0, [32; 2]))?;
            b.mma_store(b.fragments().map([sums], |[sum]| b.arith().convert(sum, f16))?, tile)?;
            b.barrier()?;
            b.mma_store(b.mma_load(mma, C, tile)?, to)
        });
        outcome.unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(values(&buffers[1]), x, "{name}");
    });
}
