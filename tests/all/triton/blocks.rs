//! Kernels that compute on blocks: reductions, scans, changes of layout, and arithmetic.

use super::case::{Case, check, element};
use crate::values::*;
use serde_json::json;

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn softmax_is_right() {
    check([("fp32", 781, 4, 1e-7), ("fp16", 48, 1, 1e-4)].map(
        |(r#type, n, warps, tolerance): (_, usize, _, _)| {
            let x = seeded(1, 3 * n, -40..40, 0.125);
            Case::new("softmax", json!({"BLOCK": n.next_power_of_two(), "num_warps": warps}))
                .grid(3, 1)
                .input(r#type, &x)
                .output(r#type, &x.chunks(n).flat_map(softmax).collect::<Vec<_>>(), tolerance)
                .integer(n)
        },
    ));
}

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn layer_norm_is_right() {
    check([("fp32", 1001, 1e-5), ("fp16", 2560, 1e-3), ("bf16", 1040, 8e-3)].map(
        |(r#type, n, tolerance)| {
            let [x, weight, bias] =
                [(1, 2 * n), (2, n), (3, n)].map(|(seed, count)| seeded(seed, count, -20..40, 0.125));
            let mut expected = Vec::new();
            for row in x.chunks(n) {
                let mean = row.iter().sum::<f64>() / n as f64;
                let spread =
                    (row.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / n as f64 + 1e-5).sqrt();
                expected.extend(
                    (0..n).map(|column| (row[column] - mean) / spread * weight[column] + bias[column]),
                );
            }
            Case::new("layer_norm", json!({"BLOCK": 1024}))
                .grid(2, 1)
                .input(r#type, &x)
                .input(r#type, &weight)
                .input(r#type, &bias)
                .output(r#type, &expected, tolerance)
                .integer(n)
        },
    ));
}

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn scans_are_right() {
    let forms = [("fp32", 1, 2048, 1, false), ("i64", 4, 128, 1, true), ("i32", 64, 16, 0, false)];
    check(forms.map(|(r#type, rows, columns, axis, is_reversed)| {
        let x = seeded(1, rows * columns, -100..100, 1.0);
        let (mut sums, step, length) =
            if axis == 0 { (x.clone(), columns, rows) } else { (x.clone(), 1, columns) };
        let flip = |values: &mut Vec<f64>| {
            if is_reversed {
                values.reverse()
            }
        };
        flip(&mut sums);
        for place in (0..sums.len()).filter(|place| place / step % length > 0) {
            sums[place] += sums[place - step];
        }
        flip(&mut sums);
        Case::new("scan", json!({"ROWS": rows, "COLUMNS": columns, "AXIS": axis, "REVERSE": is_reversed}))
            .input(r#type, &x)
            .output(r#type, &sums, 0.0)
    }));
}

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn elements_reach_their_new_places() {
    let (rows, columns) = (32, 64);
    let x = seeded(1, rows * columns, -128..128, 1.0);
    let case =
        |kernel, r#type| Case::new(kernel, json!({"ROWS": rows, "COLUMNS": columns})).input(r#type, &x);
    let mut sorted = x.clone();
    sorted.chunks_mut(columns).for_each(|row| row.sort_by(f64::total_cmp));
    let most: Vec<f64> = sorted.chunks(columns).map(|row| row[columns - 1]).collect();
    let first_place =
        |(row, most): (&[f64], &f64)| row.iter().position(|value| value == most).unwrap() as f64;
    let places_of_most: Vec<f64> = x.chunks(columns).zip(&most).map(first_place).collect();
    let places = seeded(2, rows * columns, 0..columns as i32, 1.0);
    let gathered: Vec<f64> = (0..x.len()).map(|at| x[at - at % columns + places[at] as usize]).collect();
    let transposes = ["i8", "fp16", "fp64"]
        .map(|r#type| case("transpose", r#type).output(r#type, &transposed(&x, columns), 0.0));
    check(transposes.into_iter().chain([
        case("argmax", "fp32").output("fp32", &most, 0.0).output("i32", &places_of_most, 0.0),
        case("sort", "fp16").output("fp16", &sorted, 0.0),
        case("gather", "i32").input("i32", &places).output("i32", &gathered, 0.0),
    ]));
}

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn conversions_round_to_nearest() {
    let case = |from, to| {
        // Many are ties, and the smallest are denormal in 8 bits.
        let x = [seeded(1, 256, -1000..1000, 0.125), seeded(2, 256, -600..600, 0.5_f64.powi(13))].concat();
        let x = values(&buffer(element(from), &x));
        Case::new("convert", json!({"BLOCK": 512})).input(from, &x).output(to, &x, 0.0)
    };
    check([
        case("fp32", "bf16"),
        case("fp8e5", "bf16"),
        // For NVIDIA, Triton goes through halves and so rounds twice.
        case("fp32", "fp8e5").on(&["gfx942", "gfx950", "gfx1100", "gfx1201"]),
        case("fp16", "fp8e4nv").on(&["sm_89", "gfx942", "gfx950", "gfx1201"]),
        case("fp8e4nv", "fp32").on(&["sm_89", "gfx942", "gfx950", "gfx1201"]),
        case("fp32", "fp8e4b8").on(&["gfx942"]),
    ]);
}

/// The first word of Philox 4x32 with 10 rounds, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3".
fn philox(seed: u32, counter: u32) -> u32 {
    let (mut words, mut key) = ([counter, 0, 0, 0], [seed, 0]);
    for _ in 0..10 {
        let [low, high] = [u64::from(words[0]) * 0xd251_1f53, u64::from(words[2]) * 0xcd9e_8d57];
        words = [
            (high >> 32) as u32 ^ words[1] ^ key[0],
            high as u32,
            (low >> 32) as u32 ^ words[3] ^ key[1],
            low as u32,
        ];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    words[0]
}

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn random_numbers_are_right() {
    let expected: Vec<f64> = (0..512).map(|counter| philox(12345, counter).into()).collect();
    check([Case::new("philox", json!({"BLOCK": 256}))
        .grid(2, 1)
        .output("u32", &expected, 0.0)
        .integer(12345)]);
}

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn the_vendors_math_is_right() {
    let functions: [fn(f64) -> f64; 10] = [
        f64::sin,
        f64::cos,
        f64::ln,
        libm::erf,
        |x| x.sqrt().recip(),
        f64::tanh,
        f64::atan,
        f64::ln_1p,
        f64::exp_m1,
        |x| x.powf(x),
    ];
    let x = seeded(1, 128, 1..10_000, 0.5_f64.powi(10));
    let expected: Vec<f64> = functions.iter().flat_map(|function| x.iter().map(|&x| function(x))).collect();
    check([("fp32", 1e-6), ("fp64", 1e-14)].map(|(r#type, tolerance)| {
        Case::new("math", json!({"BLOCK": 128})).input(r#type, &x).output(r#type, &expected, tolerance)
    }));
}
