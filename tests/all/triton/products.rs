//! Kernels on the matrix instructions.

use super::case::{Case, check, outcomes};
use crate::{support::assert_has, values::*};
use serde_json::{Value, json};

/// The values are small, so that every type holds them and every sum is exact.
pub fn gemm([left, right, sum]: [&str; 3], [m, n, k]: [usize; 3], changes: Value) -> Case {
    let mut settings =
        json!({"BM": 64, "BN": 64, "BK": 32, "TRANSPOSED": 0, "PRECISION": null, "num_stages": 2});
    settings.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let [bm, bn, order] = ["BM", "BN", "TRANSPOSED"].map(|name| settings[name].as_u64().unwrap() as usize);
    let range = if left == "i8" { -128..128 } else { -4..5 };
    let (a, b) = (seeded(1, m * k, range.clone(), 1.0), seeded(2, n * k, range, 1.0));
    Case::new("gemm", settings)
        .grid(m.div_ceil(bm), n.div_ceil(bn))
        .input(left, &if order & 1 == 0 { a.clone() } else { transposed(&a, k) })
        .input(right, &if order & 2 == 0 { transposed(&b, k) } else { b.clone() })
        .output(sum, &product(&a, &b, k), 0.0)
        .integer(m)
        .integer(n)
        .integer(k)
}

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn pipelined_gemms_are_right() {
    let halves = ["fp16", "fp16", "fp32"];
    check([
        gemm(halves, [144, 128, 208], json!({"BM": 128, "BN": 128, "num_stages": 3})),
        gemm(halves, [70, 45, 83], json!({"num_stages": 1})),
        gemm(
            halves,
            [32, 48, 160],
            json!({"BM": 16, "BN": 16, "TRANSPOSED": 1, "num_warps": 1, "num_stages": 4}),
        ),
        gemm(
            ["bf16", "bf16", "fp32"],
            [128, 64, 192],
            json!({"BM": 128, "BK": 64, "TRANSPOSED": 2, "num_warps": 8}),
        ),
        gemm(["fp16"; 3], [64, 64, 64], json!({"TRANSPOSED": 3})),
    ]);
}

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn gemms_of_other_types_are_right() {
    let (size, small) = ([64, 64, 128], json!({"BM": 16, "BN": 16, "BK": 16}));
    check([
        gemm(["i8", "i8", "i32"], size, json!({})),
        gemm(["i8", "i8", "i32"], size, json!({"BM": 16, "BN": 32, "BK": 64, "TRANSPOSED": 2})),
        gemm(["fp32"; 3], size, json!({"PRECISION": "ieee", "BM": 32, "BN": 32, "BK": 16})),
        gemm(["fp32"; 3], size, json!({"PRECISION": "tf32"})).on(&["sm_80", "gfx942"]),
        gemm(["fp64"; 3], [32, 32, 48], small.clone()),
        gemm(["fp64"; 3], [32, 32, 48], small).on(&["sm_90"]),
        gemm(["fp8e5", "fp8e4nv", "fp32"], size, json!({"BK": 64})).on(&["sm_89"]),
        // Its result leaves through `stmatrix`.
        gemm(["fp16"; 3], size, json!({})).on(&["sm_120a"]),
        gemm(["fp8e5", "fp8e5", "fp32"], size, json!({})),
        gemm(["fp8e4nv", "fp8e5", "fp32"], size, json!({"BK": 64})).on(&["sm_89", "gfx950"]),
        gemm(["fp8e4nv", "fp8e4nv", "fp32"], size, json!({})).on(&["gfx1201"]),
        // Triton 3.6 picks the wrong instruction for one of each: triton-lang/triton#9567.
        gemm(["fp8e4b8", "fp8e4b8", "fp32"], size, json!({})).on(&["gfx942"]),
        gemm(["fp8e5b16", "fp8e5b16", "fp32"], size, json!({})).on(&["gfx942"]),
    ]);
}

/// A factor of `size` lines, as Triton takes it, and its values with the scales applied.
fn scaled_factor(format: &str, size: usize, k: usize, along_k: bool, seed: u64) -> [Vec<f64>; 3] {
    const E2M1: [f64; 8] = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];
    let (codes, scales) =
        (seeded(seed, size * k, 0..16, 1.0), seeded(seed + 1, size * k / 32, 125..129, 1.0));
    let plain: Vec<f64> =
        codes.iter().map(|&code| E2M1[code as usize % 8] * if code < 8.0 { 1.0 } else { -1.0 }).collect();
    let scaled =
        plain.iter().enumerate().map(|(place, value)| value * (scales[place / 32] - 127.0).exp2()).collect();
    let pairs = |codes: &[f64]| codes.chunks(2).map(|pair| pair[0] + 16.0 * pair[1]).collect::<Vec<_>>();
    let stored = match format {
        "e2m1" if along_k => pairs(&codes),
        "e2m1" => transposed(&pairs(&transposed(&codes, k)), size / 2),
        _ => plain,
    };
    [stored, scales, scaled]
}

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn products_with_scales_are_right() {
    let case = |left: &str, right: &str, size: usize, along_k: bool| {
        let k = 128;
        let [a, a_scales, x] = scaled_factor(left, size, k, along_k, 1);
        let [b, b_scales, y] = scaled_factor(right, size, k, along_k, 3);
        let stored = |format| match format {
            "e2m1" => "u8",
            "e4m3" => "fp8e4nv",
            _ => "fp8e5",
        };
        Case::new(
            "scaled_product",
            json!({"SIZE": size, "K": k, "LEFT": left, "RIGHT": right, "ALONG_K": along_k, "BLOCK": 32}),
        )
        .input(stored(left), &a)
        .input("u8", &a_scales)
        .input(stored(right), &transposed(&b, if along_k && right == "e2m1" { k / 2 } else { k }))
        .input("u8", &b_scales)
        .output("fp32", &product(&x, &y, k), 0.0)
    };
    check([
        case("e2m1", "e5m2", 32, true).on(&["sm_80", "gfx950", "gfx1100", "gfx1201"]),
        case("e4m3", "e2m1", 16, true).on(&["gfx950"]),
        case("e5m2", "e4m3", 64, true).on(&["gfx950", "sm_120a"]),
        case("e2m1", "e2m1", 32, true).on(&["sm_120a"]),
        case("e2m1", "e2m1", 64, false).on(&["gfx950"]),
    ]);
}

pub fn attention(
    r#type: &str,
    [bm, bn, d]: [usize; 3],
    [warps, stages]: [u32; 2],
    is_causal: bool,
    tolerance: f64,
) -> Case {
    let (n, scale) = (128, 0.25);
    let [q, k, v] = [1, 2, 3].map(|seed| seeded(seed, n * d, -16..17, 0.125));
    let scores = product(&q, &k, d);
    let weights = scores.chunks(n).enumerate().flat_map(|(row, scores)| {
        let seen = if is_causal { row + 1 } else { n };
        let mut weights = softmax(&scores[..seen].iter().map(|score| score * scale).collect::<Vec<_>>());
        weights.resize(n, 0.0);
        weights
    });
    let expected = product(&weights.collect::<Vec<_>>(), &transposed(&v, d), n);
    Case::new(
        "attention",
        json!({"BM": bm, "BN": bn, "D": d, "CAUSAL": is_causal, "num_warps": warps, "num_stages": stages}),
    )
    .grid(n / bm, 1)
    .input(r#type, &q)
    .input(r#type, &k)
    .input(r#type, &v)
    .output(r#type, &expected, tolerance)
    .integer(n)
    .float(scale as f32)
}

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn fused_attention_is_right() {
    check([
        attention("fp16", [128, 32, 64], [4, 2], false, 2e-3),
        attention("bf16", [64, 16, 32], [4, 3], true, 2e-2),
    ]);
}

/// One of those for sm_80 is needless.
#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn the_checks_miss_the_barriers_that_attention_needs() {
    for name in ["sm_80", "gfx942", "gfx1100"] {
        let failures = attention("fp16", [128, 32, 64], [4, 2], false, 2e-3).without_each_barrier(name);
        let reported = failures.iter().flatten().filter(|failure| failure.contains("race: ")).count();
        assert_eq!(
            reported,
            failures.iter().flatten().count(),
            "a wrong result with no finding: {failures:?}"
        );
        assert!(
            reported >= 5 && reported + 1 >= failures.len(),
            "on {name}, {reported} of {}",
            failures.len()
        );
    }
}

/// Triton 3.6 lets half of the waves run one barrier behind the others here, and still gives all of them one scratch
/// area for changing layouts. With more than 128 keys, the result depends on the order of the waves.
#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn attention_in_four_stages_and_eight_waves_does_race() {
    for (name, outcome) in outcomes(&[attention("fp16", [128, 32, 64], [8, 4], false, 2e-3).on(&["gfx942"])])
    {
        assert_has(outcome.expect_err(&name), &["race: ", "the dynamic shared memory", "kernels.py:105:"]);
    }
}
