//! Pipelines of any depth, and the same written with single copies.

use super::*;
use crate::values::*;
use gputarget::{MatrixOrder::*, Operand::*, emitting::SharedTile, running::FindingKind};

const SIDE: u32 = 32;

/// Adds up the first `steps` squares of a tall matrix, each times its step.
fn pipelined(device: &Device, target: &Target, stages: u32, steps: u32, alignment: u32) {
    let (mma, square) = (of_halves(target), (SIDE * SIDE) as usize);
    let x = seeded(1, square * steps.max(1) as usize, -9..9, 1.0);
    let mut buffers = [buffer("f32", &x), buffer("f32", &vec![7.0; square])];
    let outcome = launch(device, target, 2 * target.subgroup_size(), &mut buffers, |b, pointers| {
        let (a, f) = (b.arith().signed(), b.fragments());
        let [from, to] =
            pointers.map(|pointer| MatrixView::new(pointer, a.u32(SIDE), RowMajor).aligned(alignment));
        let tile =
            b.shared_tile(&SharedTile::new("squares", mma, C, [SIDE; 2], RowMajor).with_stages(stages))?;
        let (sources, zero) =
            (|step| Ok([from.part(step, 0, [SIDE; 2])]), f.filled(mma, C, [SIDE; 2], a.f32(0.0))?);
        // The second finds the tile as the first has left it.
        let [sum] = (0..2).try_fold([zero], |sum, _| {
            b.pipeline(steps, [tile], sources, sum, |b, step, [tile], [sum]| {
                Ok([f.map([sum, b.mma_load(mma, C, tile)?], |[sum, x]| {
                    a.add(sum, a.mul(x, a.convert(step, b.types().f32)?)?)
                })?])
            })
        })?;
        b.if_then(a.eq(b.subgroup_id()?, 1)?, |b| b.mma_store(sum, to))
    });
    outcome.unwrap_or_else(|error| panic!("{target}, {stages} stages, {steps} steps: {error}"));
    let expected =
        (0..square).map(|at| (0..steps as usize).map(|step| 2.0 * x[step * square + at] * step as f64).sum());
    assert_eq!(
        difference(&values(&buffers[1]), &expected.collect::<Vec<_>>(), 0.0),
        None,
        "{target}, {stages} stages, {steps} steps"
    );
}

pub fn check(device: &Device, target: &Target) {
    for (stages, steps, alignment) in [(1, 3, 16), (2, 5, 16), (3, 7, 16), (4, 2, 16), (2, 0, 16), (3, 4, 4)]
    {
        pipelined(device, target, stages, steps, alignment);
    }
}

#[test]
fn a_pipeline_gives_each_step_its_own_tiles_at_any_depth() {
    in_parallel(&["sm_70", "sm_80", "gfx942", "gfx950", "gfx1201"], |_, name| {
        check(&checked().with_final_code(), &target(name))
    });
}

/// Two copies in a group each, of which the first is read after a wait that leaves some pending.
fn read_after_waiting(name: &str, pending: u8) -> Result<Vec<f64>, RunError> {
    let (target, x) = (target(name), seeded(1, 2 * 32 * 32, -9..9, 1.0));
    let (mma, mut buffers) = (of_halves(&target), [buffer("f16", &x), buffer("f16", &[0.0; 32 * 32])]);
    launch(&checked(), &target, target.subgroup_size(), &mut buffers, |b, pointers| {
        let [from, to] =
            pointers.map(|pointer| MatrixView::new(pointer, b.arith().i32(32), RowMajor).aligned(16));
        let tile = b.shared_tile(&SharedTile::new("tile", mma, A, [32; 2], RowMajor).with_stages(2))?;
        for stage in 0..2 {
            b.copy_async(b.types().f16, from.part(stage, 0, [32; 2]), tile.stage(stage))?;
            b.commit_copies();
        }
        b.wait_for_copies(pending);
        b.barrier()?;
        b.mma_store(b.mma_load(mma, A, tile.stage(0))?, to)?;
        b.wait_for_copies(0);
        Ok(())
    })?;
    Ok(added(&values(&buffers[1]), &x[..32 * 32].iter().map(|x| -x).collect::<Vec<_>>()))
}

#[test]
fn a_wait_covers_all_but_the_latest_groups_and_one_that_covers_too_few_is_found() {
    for name in ["sm_75", "sm_80", "gfx942", "gfx950"] {
        assert_eq!(read_after_waiting(name, 1).unwrap(), [0.0; 32 * 32], "{name}");
    }
    let Err(RunError::Findings(found)) = read_after_waiting("sm_80", 2) else { panic!("nothing was found") };
    assert!(found.list.iter().any(|finding| finding.kind == FindingKind::Race), "{found}");
}

#[test]
fn a_copy_through_registers_loads_where_it_starts_and_writes_at_the_wait() {
    let (context, target) = (new_context(), target("gfx942"));
    let module = kernel(&context, &target, LaunchBounds::required_size([64, 1, 1]), |b, [memory]| {
        let (shared, f32) = (b.shared_memory(b.types().f32, 256)?, b.types().f32);
        let [from, to] =
            [memory, shared].map(|pointer| MatrixView::new(pointer, b.arith().i32(16), RowMajor).aligned(16));
        b.copy_async(f32, from.part(0, 0, [16; 2]), to)?;
        b.commit_copies();
        b.sleep();
        b.wait_for_copies(0);
        b.barrier()?;
        b.store(b.load(f32, shared)?, memory)
    });
    let code = text_of(&module.unwrap(), &target, Format::Assembly);
    let places = ["buffer_load_dwordx4", "s_sleep", "ds_write_b128"].map(|name| code.find(name).unwrap());
    assert!(places.is_sorted(), "{code}");
}

#[test]
fn a_part_whose_offsets_would_wrap_stops_the_kernel_on_amd() {
    let (target, mut buffers) =
        (target("gfx942"), [buffer("f32", &[0.0; 32]), buffer("i32", &[f64::from(1 << 25)])]);
    let outcome = launch(&checked(), &target, 64, &mut buffers, |b, [memory, pitch]| {
        let view =
            MatrixView::new(memory, b.load(b.types().i32, pitch)?, RowMajor).with_rows(b.arith().i32(1));
        b.mma_store(b.mma_fill(of_halves(b.target()), C, b.arith().f32(1.0))?, view)
    });
    refused(outcome, &["trap"]);
}

#[test]
fn a_wait_after_a_loop_leaves_the_first_copy_to_the_wait_inside_it() {
    for name in ["sm_70", "sm_80", "gfx942", "gfx950"] {
        let (target, x) = (target(name), seeded(1, 4 * 32 * 32, -9..9, 1.0));
        let (mma, mut buffers) =
            (of_halves(&target), [buffer("f32", &x), buffer("f32", &[0.0; 3 * 32 * 32])]);
        let outcome = launch(&checked(), &target, target.subgroup_size(), &mut buffers, |b, pointers| {
            let (a, f32) = (b.arith().unsigned(), b.types().f32);
            let [from, to] =
                pointers.map(|pointer| MatrixView::new(pointer, a.i32(32), RowMajor).aligned(32));
            let tile = b.shared_tile(&SharedTile::new("tile", mma, C, [32; 2], RowMajor).with_stages(2))?;
            b.copy_async(f32, from.part(0, 0, [32; 2]), tile.stage(0))?;
            b.commit_copies();
            b.for_each(0, 3, 1, |b, step| {
                let next = a.add(step, 1)?;
                b.copy_async(f32, from.part(next, 0, [32; 2]), tile.stage(a.rem(next, 2)?))?;
                b.commit_copies();
                b.wait_for_copies(1);
                b.barrier()?;
                b.mma_store(b.mma_load(mma, C, tile.stage(a.rem(step, 2)?))?, to.part(step, 0, [32; 2]))?;
                b.barrier()
            })?;
            b.wait_for_copies(0);
            Ok(())
        });
        outcome.unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(values(&buffers[1]), x[..3 * 32 * 32], "{name}");
    }
}

#[test]
fn an_opaque_factor_keeps_its_order_through_a_pipeline() {
    let (context, target) = (new_context(), target("v100"));
    let module = kernel(&context, &target, LaunchBounds::required_size([32, 1, 1]), |b, [memory]| {
        let (mma, view) =
            (of_halves(b.target()), MatrixView::new(memory, b.arith().i32(32), ColumnMajor).aligned(32));
        let tile = b.shared_tile(&SharedTile::new("tile", mma, B, [32; 2], ColumnMajor))?;
        let first = b.mma_load(
            mma,
            B,
            MatrixView::new(memory, b.arith().i32(32), RowMajor).aligned(32).part(0, 0, [32; 2]),
        )?;
        let sources = |step| Ok([view.part(0, step, [32; 2])]);
        b.pipeline(2, [tile], sources, [first], |b, _, [tile], _| Ok([b.mma_load(mma, B, tile)?])).map(drop)
    });
    refused(module.map(drop), &["loaded RowMajor", "loaded ColumnMajor"]);
}
