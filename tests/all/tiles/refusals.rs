//! Mistakes with tiles, views and fragments.

use super::*;
use gputarget::{
    ElementType::*,
    MatrixOrder::*,
    Operand::*,
    emitting::{OperandKind, SharedTile, Unroll},
};

type Mistake = for<'c, 'a> fn(&Builder<'c, 'a>, Mma, MatrixView<'c, 'a>) -> Result<(), EmitError>;

fn tile<'c, 'a>(b: &Builder<'c, 'a>, mma: Mma, stages: u32) -> Result<emitting::Tile<'c, 'a>, EmitError> {
    b.shared_tile(&SharedTile::new(&format!("tile{stages}"), mma, A, [32, 32], RowMajor).with_stages(stages))
}

fn sums<'c, 'a>(b: &Builder<'c, 'a>, mma: Mma, size: [u32; 2]) -> Result<Fragment<'c, 'a>, EmitError> {
    b.fragments().filled(mma, C, size, b.arith().f32(0.0))
}

#[test]
fn each_mistake_is_refused_with_its_kind_its_place_and_what_would_work() {
    use OperandKind::*;
    let cases: &[(Mistake, OperandKind, &str)] = &[
        (|b, mma, view| b.mma_load(mma, A, view.part(0, 0, [48, 32])).map(drop), Range, "powers of two"),
        (|b, mma, view| b.mma_load(mma, A, view.part(0, 0, [4, 32])).map(drop), Layout, "a multiple of"),
        (|b, mma, view| b.mma_load(mma, A, view.part(0, 0, [4096, 4096])).map(drop), Layout, "in each lane"),
        (|b, mma, view| b.mma_load(mma, A, view.part(-1, 0, [32, 32])).map(drop), Range, "not -1"),
        (
            |b, mma, view| b.mma_load(mma, A, view.part(b.arith().i64(0), 0, [32, 32])).map(drop),
            Type,
            "needs i32",
        ),
        (
            |b, mma, view| {
                b.mma_load(mma, A, (0..5).fold(view, |view, _| view.part(0, 0, [32, 32]))).map(drop)
            },
            Count,
            "nested",
        ),
        (
            |b, mma, _| b.mma_load(mma, A, tile(b, mma, 1)?.stage(0).part(0, 0, [64, 32])).map(drop),
            Range,
            "within 32 x 32",
        ),
        (
            |b, mma, _| b.mma_load(mma, A, tile(b, mma, 1)?.stage(0).part(0, 2, [32, 16])).map(drop),
            Range,
            "below 2",
        ),
        (
            |b, mma, _| b.mma_load(mma, A, tile(b, mma, 2)?.stage(2)).map(drop),
            Range,
            "a stage needs an index below 2",
        ),
        (
            |b, mma, _| b.mma_load(mma, A, tile(b, mma, 2)?.stage(b.arith().i32(2))).map(drop),
            Range,
            "below 2",
        ),
        (
            |b, mma, view| b.copy_async(b.types().bf16, view, tile(b, mma, 1)?.stage(0)),
            Type,
            "elements of f16",
        ),
        (
            |b, mma, _| b.mma_store(sums(b, mma, [32, 32])?, tile(b, mma, 1)?.stage(0)),
            Type,
            "elements of f16",
        ),
        (
            |b, mma, view| b.copy_async(b.types().f16, tile(b, mma, 1)?.stage(0), view),
            AddressSpace,
            "`mma_load`",
        ),
        (
            |b, mma, view| {
                b.mma_store(sums(b, mma, [32, 32])?, view.aligned(16).with_columns(b.arith().i32(5)))
            },
            Alignment,
            "not 5",
        ),
        (
            |b, mma, _| b.shared_tile(&SharedTile::new("t", mma, A, [256, 4], RowMajor)).map(drop),
            Layout,
            "256 x 4",
        ),
        (
            |b, mma, view| {
                b.pipeline(
                    1,
                    [tile(b, mma, 1)?; 2],
                    |_| Ok([view; 2]),
                    [b.arith().i32(0)],
                    |_, _, _, it| Ok(it),
                )
                .map(drop)
            },
            Name,
            "overlap",
        ),
        (
            |b, mma, view| {
                b.pipeline(
                    b.arith().i64(1),
                    [tile(b, mma, 1)?],
                    |_| Ok([view]),
                    [b.arith().i32(0)],
                    |_, _, _, it| Ok(it),
                )
                .map(drop)
            },
            Type,
            "the steps of a pipeline",
        ),
        (
            |b, mma, _| b.mma_load(mma, A, tile(b, mma, 1)?.stage(0).with_rows(b.arith().i32(3))).map(drop),
            AddressSpace,
            "global memory",
        ),
        (
            |b, mma, _| {
                b.shared_tile(&SharedTile::new("t", mma, A, [32, 32], RowMajor).in_dynamic_memory(8))
                    .map(drop)
            },
            Alignment,
            "multiple of 32",
        ),
        (
            |b, mma, view| b.mma_store(sums(b, mma, [32, 32])?, view.part(0, 0, [64, 32])),
            Layout,
            "a view of its size",
        ),
        (
            |b, mma, view| b.copy_async(b.types().f16, view.part(0, 0, [64, 32]), tile(b, mma, 1)?.stage(0)),
            Layout,
            "one size",
        ),
        (
            |b, mma, view| b.copy_async(b.types().f32, view.aligned(16), tile(b, mma, 1)?.stage(0)),
            Type,
            "elements of f16",
        ),
        (
            |b, _, view| b.copy_async(b.types().f16, view.part(0, 0, [32, 32]), view),
            AddressSpace,
            "workgroup memory",
        ),
        (
            |b, mma, view| {
                b.pipeline(
                    1,
                    [tile(b, mma, 1)?, tile(b, mma, 2)?],
                    |_| Ok([view; 2]),
                    [b.arith().i32(0)],
                    |_, _, _, same| Ok(same),
                )
                .map(drop)
            },
            Count,
            "(1, 2)",
        ),
        (
            |b, mma, view| {
                b.pipeline(
                    1,
                    [tile(b, mma, 1)?],
                    |_| Ok([view]),
                    [sums(b, mma, [32, 64])?],
                    |b, _, _, _| Ok([sums(b, mma, [64, 32])?]),
                )
                .map(drop)
            },
            Fragment,
            "32 x 64 of C",
        ),
        (
            |b, mma, _| {
                b.fragments().map([sums(b, mma, [32, 32])?, sums(b, mma, [64, 1])?], |[x, _]| Ok(x)).map(drop)
            },
            Layout,
            "one size",
        ),
        (
            |b, mma, _| b.fragments().reduce_rows(Reduce::Xor, sums(b, mma, [32, 32])?).map(drop),
            Type,
            "integers",
        ),
        (
            |b, mma, view| {
                let [x, y] = [A, B].map(|operand| b.mma_load(mma, operand, view.part(0, 0, [32, 32])));
                b.mma(x?, y?, sums(b, mma, [64, 32])?).map(drop)
            },
            Layout,
            "32 x 32, 32 x 32 and 64 x 32",
        ),
        (|b, _, _| b.unroll_loop(Unroll::Fully), Place, "in a loop"),
        (|b, _, _| b.for_each(0, 9, 1, |b, _| b.unroll_loop(Unroll::By(0))), Range, "from 1"),
        (|b, _, _| b.set_priority(4), Range, "0 to 3"),
        (
            |b, _, _| b.pack_floats(b.arith().vector([1.0_f32; 3])?, F4E2M1Fn, None).map(drop),
            Count,
            "whole bytes",
        ),
        (
            |b, _, _| b.pack_floats(b.arith().vector([1.0_f64; 2])?, F8E5M2, None).map(drop),
            Type,
            "f16, bf16 or f32",
        ),
        (
            |b, _, _| b.pack_floats(b.arith().vector([1.0_f32; 2])?, F8E8M0Fnu, None).map(drop),
            Type,
            "signed float",
        ),
        (
            |b, _, _| b.unpack_floats(b.arith().vector([1_u8; 2])?, F6E2M3Fn, None, b.types().f32).map(drop),
            Count,
            "whole f6E2M3FN",
        ),
        (
            |b, _, _| {
                b.load_bounded(
                    b.types().f32,
                    b.shared_memory(b.types().f32, 4)?,
                    b.arith().i32(0),
                    b.arith().i32(4),
                )
                .map(drop)
            },
            AddressSpace,
            "global memory",
        ),
    ];
    for name in ["a100", "mi300x"] {
        let (context, target) = (new_context(), target(name));
        for &(mistake, expected, words) in cases {
            let module =
                kernel(&context, &target, LaunchBounds::required_size([128, 1, 1]), |b, [memory]| {
                    mistake(
                        &b.with_location(melior::ir::Location::unknown(b.context())),
                        of_halves(b.target()),
                        MatrixView::new(memory, b.arith().i32(64), RowMajor),
                    )
                });
            let error = refused(module.map(drop), &["refusals.rs:", words]);
            assert!(matches!(error, EmitError::Operand { kind, .. } if kind == expected), "{error:?}");
        }
    }
}

#[test]
fn a_copy_needs_to_know_its_threads() {
    let context = new_context();
    let module = kernel(&context, &target("a100"), LaunchBounds::max_threads(128), |b, [memory]| {
        b.copy_async(
            b.types().f16,
            MatrixView::new(memory, b.arith().i32(64), RowMajor),
            tile(b, of_halves(b.target()), 1)?.stage(0),
        )
    });
    refused(module.map(drop), &["required_size"]);
}
