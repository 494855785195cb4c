//! Operations on the elements of fragments, of one instruction and of many.

use super::*;
use crate::values::*;
use gputarget::{ElementType::*, MatrixOrder::*, Operand::*};

const PITCH: usize = 64;

/// `out[i][j] = x[i][j] - max(x[i]) + sum(x[i]) + 100 * i + j`, within bounds that cut the fragment.
fn rows(device: &Device, target: &Target, mma: Mma, size: Option<[u32; 2]>, cut: u32) {
    let [_, height, width] = size.map_or(mma.extent(C), |[rows, columns]| [1, rows, columns]);
    let x = seeded(1, 64 * PITCH, 1..50, 1.0);
    let mut buffers = [buffer("f32", &x), buffer("f32", &vec![-1.0; x.len()])];
    let outcome = launch(device, target, target.subgroup_size(), &mut buffers, |b, pointers| {
        let (a, f) = (b.arith().signed(), b.fragments());
        let [from, to] = pointers.map(|pointer| {
            let view = MatrixView::new(pointer, a.i32(PITCH as i32), RowMajor)
                .with_rows(a.u32(height - 3))
                .with_columns(a.u32(width - cut));
            size.map_or(view, |size| view.part(0, 0, size))
        });
        let x = b.mma_load(mma, C, from)?;
        let ([row, column], high) = (f.indices(x)?, f.broadcast_rows(f.reduce_rows(Reduce::MaxNum, x)?, x)?);
        let place =
            f.map([row, column], |[row, column]| a.convert(a.add(a.mul(row, 100)?, column)?, b.types().f32))?;
        let lowered = f.map([x, high], |[x, high]| a.sub(x, high))?;
        b.mma_store(
            f.map([f.reduce_rows(Reduce::Add, x)?, lowered, place], |[sum, x, place]| {
                a.add(a.add(x, sum)?, place)
            })?,
            to,
        )
    });
    outcome.unwrap_or_else(|error| panic!("{mma} on {target}: {error}"));
    let expected = (0..x.len()).map(|at| {
        let (i, j, row) = (at / PITCH, at % PITCH, &x[at / PITCH * PITCH..][..(width - cut) as usize]);
        let result = || {
            row[j] - row.iter().copied().fold(0.0, f64::max) + row.iter().sum::<f64>() + (100 * i + j) as f64
        };
        if i + 3 < height as usize && j < row.len() { result() } else { -1.0 }
    });
    assert_eq!(
        difference(&values(&buffers[1]), &expected.collect::<Vec<_>>(), 0.0),
        None,
        "{mma} on {target}, {size:?}"
    );
}

/// Sums become each factor, which is multiplied by the other.
fn operands(device: &Device, target: &Target, mma: Mma) {
    let side = mma.shape().k.max(32);
    let [x, y] = [1, 2].map(|seed| seeded(seed, (side * side) as usize, -3..4, 1.0));
    let mut buffers = [buffer("f32", &x), buffer("f32", &transposed(&y, side as usize))];
    let outcome = launch(device, target, target.subgroup_size(), &mut buffers, |b, pointers| {
        let (f, views) = (
            b.fragments(),
            pointers
                .map(|pointer| MatrixView::new(pointer, b.arith().u32(side), RowMajor).part(0, 0, [side; 2])),
        );
        let [left, right] = [(views[0], A), (views[1], B)]
            .map(|(view, operand)| f.to_operand(b.mma_load(mma, C, view)?, mma, operand));
        b.mma_store(b.mma(left?, right?, f.filled(mma, C, [side; 2], b.arith().f32(0.0))?)?, views[0])
    });
    outcome.unwrap_or_else(|error| panic!("{mma} on {target}: {error}"));
    assert_eq!(values(&buffers[0]), product(&x, &y, side as usize), "{mma} on {target}");
}

pub fn check(device: &Device, target: &Target) {
    let fits = |mma: &&Mma| mma.shape().batch == 1 && mma.element_type(C) == F32 && mma.shape().k <= 32;
    let mut all: Vec<_> = target.wgp().mma.iter().filter(fits).copied().collect();
    if !is_full_sweep() {
        all.retain(|mma| {
            [F16, F8E4M3Fn].contains(&mma.element_type(A)) && mma.element_type(A) == mma.element_type(B)
        });
    }
    for mma in all {
        rows(device, target, mma, None, 1);
        rows(device, target, mma, Some([32, 64]), 4);
        operands(device, target, mma);
    }
}

#[test]
fn fragments_are_mapped_indexed_reduced_converted_and_cut_at_their_bounds() {
    in_parallel(&FAMILIES, |_, name| check(&checked().with_final_code(), &target(name)));
}

#[test]
fn a_tile_of_one_instruction_serves_a_single_accumulator() {
    in_parallel(&FAMILIES, |_, name| {
        let (target, mma) = (target(name), of_halves(&target(name)));
        let MmaShape { m, n, k, .. } = mma.shape();
        let (x, y) = (seeded(1, (m * k) as usize, -3..4, 1.0), seeded(2, (n * k) as usize, -3..4, 1.0));
        let mut buffers = [buffer("f16", &x), buffer("f16", &y), buffer("f32", &vec![0.0; (m * n) as usize])];
        let outcome =
            launch(&checked(), &target, target.subgroup_size(), &mut buffers, |b, [left, right, out]| {
                let (a, f) = (b.arith(), b.fragments());
                let left =
                    b.mma_load(mma, A, MatrixView::new(left, a.u32(k), RowMajor).part(0, 0, [m, k]))?;
                let right =
                    b.mma_load(mma, B, MatrixView::new(right, a.u32(k), ColumnMajor).part(0, 0, [k, n]))?;
                let ones = f.of_value(mma, C, a.constant(b.emitter().fragment_type(mma, C)?, 1.0)?)?;
                assert_eq!((f.elements(ones)?.len() as u32, ones.size()), (mma.lane_elements(C), [m, n]));
                b.mma_store(b.mma(left, right, ones)?, MatrixView::new(out, a.u32(n), RowMajor).aligned(32))
            });
        outcome.unwrap();
        assert_eq!(
            values(&buffers[2]),
            added(&product(&x, &y, k as usize), &vec![1.0; (m * n) as usize]),
            "{name}"
        );
    });
}

#[test]
fn a_factor_of_bytes_is_converted_to_another_format_or_refused() {
    for name in ["sm_89", "gfx1201"] {
        let target = target(name);
        let of = |types| target.preferred_mma(&MatmulProblem::new([32; 3], types)).unwrap();
        let [e4m3, e5m2, halves, bytes] =
            [[F8E4M3Fn, F8E4M3Fn, F32], [F8E5M2, F8E5M2, F32], [F16, F16, F32], [I8, I8, I32]].map(of);
        let x = seeded(1, 32 * 32, -7..8, 1.0);
        for (mma, element) in [(e5m2, "f8E5M2"), (halves, "f16")] {
            let mut buffers = [buffer("f8E4M3FN", &x), buffer(element, &[0.0; 32 * 32])];
            let outcome = launch(&checked(), &target, 32, &mut buffers, |b, pointers| {
                let [from, to] = pointers
                    .map(|pointer| MatrixView::new(pointer, b.arith().i32(32), RowMajor).part(0, 0, [32; 2]));
                b.mma_store(b.fragments().to_operand(b.mma_load(e4m3, A, from)?, mma, A)?, to)
            });
            outcome.unwrap();
            assert_eq!(values(&buffers[1]), x, "{mma}");
        }
        for (from, to, words) in [(bytes, e4m3, "not i8"), (e4m3, bytes, "not f8E4M3FN")] {
            let context = new_context();
            let module = kernel(&context, &target, LaunchBounds::none(), |b, []| {
                let f = b.fragments();
                f.to_operand(f.filled(from, A, [32; 2], b.arith().constant(b.types().i8, 1)?)?, to, A)
                    .map(drop)
            });
            refused(module.map(drop), &[words]);
        }
    }
}
