//! Kernels on Hopper's and Blackwell's tensor copies and matrix instructions.

use super::{
    case::{Case, check, outcomes},
    products::{attention, gemm},
};
use crate::{support::assert_has, values::*};
use serde_json::{Value, json};

const BOTH: &[&str] = &["sm_90a", "sm_100a"];
const HALVES: [&str; 3] = ["fp16", "fp16", "fp32"];

fn through_pointers(types: [&str; 3], size: [usize; 3], settings: Value) -> Case {
    gemm(types, size, settings).on(BOTH).showing("wgmma.mma_async").showing("tcgen05.mma")
}

fn through_descriptors(
    types: [&str; 3],
    size @ [m, n, k]: [usize; 3],
    [bm, bn, bk]: [usize; 3],
    order: usize,
    more: Value,
) -> Case {
    let mut settings =
        json!({"BM": bm, "BN": bn, "BK": bk, "TRANSPOSED": order, "ROLES": false, "num_stages": 3});
    settings.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let arranged = |bit: usize, [rows, columns]: [usize; 2]| {
        if order & bit == 0 { [rows, columns] } else { [columns, rows] }
    };
    let case = gemm(types, size, settings).of_kernel("descriptor_gemm").without_arguments(3..5).on(BOTH);
    let case = case.described(0, &arranged(1, [m, k]), &arranged(1, [bm, bk])).described(
        1,
        &arranged(2, [k, n]),
        &arranged(2, [bk, bn]),
    );
    case.described(2, &[m, n], &[bm, bn]).showing("cp.async.bulk.tensor")
}

/// The length of a tile's lines chooses its swizzle.
#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn gemms_are_right_in_every_swizzle_and_order() {
    let tiles = [[128, 128, 64], [64, 32, 32], [64, 16, 16], [128, 256, 128]];
    let all = tiles.into_iter().flat_map(|tile| (0..4).map(move |order| (tile, order)));
    check(all.flat_map(|(tile @ [bm, bn, bk], order)| {
        let (size, warps) = ([bm + 16, bn + 16, 3 * bk + 16], if bn == 256 { 8 } else { 4 });
        let settings = json!({"BM": bm, "BN": bn, "BK": bk, "TRANSPOSED": order, "num_warps": warps});
        let stages = if bn == 256 { 1 } else { 3 };
        [
            through_pointers(HALVES, size, settings),
            through_descriptors(HALVES, size, tile, order, json!({"num_warps": warps, "num_stages": stages}))
                .showing("wgmma.mma_async")
                .showing("tcgen05.mma"),
        ]
    }));
}

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn gemms_of_every_type_are_right() {
    let types = [
        ["bf16", "bf16", "fp32"],
        ["fp16"; 3],
        ["fp32"; 3],
        ["fp8e4nv", "fp8e5", "fp32"],
        ["i8", "i8", "i32"],
    ];
    check(types.into_iter().flat_map(|types| {
        let [size, tile] = [[128, 64, 208], [128, 64, 64]];
        [0, 1, 2].into_iter().flat_map(move |order| {
            let plain = json!({"BM": 128, "BK": 64, "TRANSPOSED": order});
            let both = [
                gemm(types, size, plain).on(BOTH),
                through_descriptors(
                    types,
                    size,
                    tile,
                    order,
                    json!({"num_stages": if types[0] == "fp32" && order != 2 { 1 } else { 2 }}),
                ),
            ];
            // Triton leaves integers to `mma.sync` on Blackwell.
            both.map(|case| case.showing(if types[0] == "i8" { "wgmma" } else { "tcgen05.mma" }))
        })
    }));
}

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn gemms_with_roles_with_clusters_and_with_maps_of_their_own_are_right() {
    let (size, tile) = ([144, 144, 464], [128, 128, 64]);
    check([
        through_descriptors(HALVES, size, tile, 2, json!({"ROLES": true}))
            .on(&["sm_100a"])
            .showing("setmaxnreg.dec"),
        through_pointers(HALVES, size, json!({"ROLES": true, "BM": 128}))
            .of_kernel("gemm_that_makes_its_descriptors")
            .showing("setmaxnreg"),
        through_pointers(HALVES, size, json!({"ROLES": false}))
            .of_kernel("gemm_that_makes_its_descriptors")
            .showing("tensormap.replace"),
        gemm(HALVES, size, json!({"BM": 256, "BN": 128, "num_ctas": 2})).on(&["sm_90a"]),
    ]);
}

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn attention_is_right() {
    let cases = [
        attention("fp16", [128, 64, 64], [4, 2], false, 2e-3),
        attention("bf16", [64, 32, 32], [4, 3], true, 2e-2),
        attention("fp16", [128, 32, 128], [8, 1], true, 2e-3),
    ];
    check(cases.map(|case| case.on(BOTH).showing("wgmma.mma_async").showing("tcgen05.mma")));
}

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn chosen_swizzles_and_patterns_of_tensor_memory_are_right() {
    let case = |[m, n, k]: [usize; 3], swizzle: u32, order: u32, pattern: Option<&str>| {
        let (a, b) = (seeded(1, m * k, -4..5, 1.0), seeded(2, n * k, -4..5, 1.0));
        let settings =
            json!({"M": m, "N": n, "K": k, "SWIZZLE": swizzle, "TRANSPOSED": order, "PATTERN": pattern});
        let case = Case::new("chosen_layouts", settings)
            .input("fp16", &a)
            .input("fp16", &transposed(&b, k))
            .sums(&product(&a, &b, k));
        pattern
            .into_iter()
            .filter(|&it| (m, it) != (64, "32x32b"))
            .fold(case.on(if pattern.is_some() { &BOTH[1..] } else { &BOTH[..1] }), Case::showing)
    };
    let swizzles = [32, 64, 128].into_iter().flat_map(|swizzle| (0..4).map(move |order| (swizzle, order)));
    let swizzles = swizzles.flat_map(|(swizzle, order)| {
        [None, Some("32x32b")].map(|it| case([128, 128, 64], swizzle, order, it))
    });
    let patterns =
        ["16x64b", "16x128b", "16x256b"].map(|it| [64, 128].map(|m| case([m, 64, 64], 128, 0, Some(it))));
    let halves = case([64, 64, 64], 128, 0, Some("32x32b")).showing("16x32bx2");
    check(swizzles.chain(patterns.into_iter().flatten()).chain([halves]));
}

/// The box is read from before the tensor's start, and written past its end.
#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn boxes_of_one_to_five_dimensions_are_filled_and_cut_at_the_edges() {
    let case = |rank: usize| {
        let (side, count) = (6_usize, 6_usize.pow(rank as u32));
        let (x, places) = (seeded(1, count, 1..99, 1.0), |at: usize| {
            (0..rank as u32).map(move |d| at / side.pow(d) % side)
        });
        let shifted: usize = (0..rank as u32).map(|d| 4 * side.pow(d)).sum();
        let expected: Vec<_> = (0..count)
            .map(|at| if places(at).all(|place| place >= 4) { x[at - shifted] } else { 0.0 })
            .collect();
        let case = Case::new("moved_box", json!({"FROM": -2, "TO": 2}))
            .input("i64", &x)
            .output("i64", &expected, 0.0)
            .on(BOTH);
        let (shape, block) = (vec![side; rank], [vec![4; rank - 1], vec![8]].concat());
        case.described(0, &shape, &block).described(1, &shape, &block).showing(&format!("tensor.{rank}d"))
    };
    check((1..=5).map(case));
}

/// Triton 3.6 transposes such a factor into one buffer, and waits for a product only after it has started the next.
#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn a_pipelined_gemm_that_must_transpose_its_words_does_race_on_blackwell() {
    let case = through_descriptors(["fp32"; 3], [128, 64, 208], [128, 64, 64], 0, json!({"num_stages": 2}));
    for (name, outcome) in outcomes(&[case.on(&BOTH[1..])]) {
        assert_has(
            outcome.expect_err(&name),
            &["buffer reused too early", "starts a matrix product that reads it"],
        );
    }
}

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn attention_through_descriptors_is_right_also_with_roles() {
    let case = |tile @ [bm, bn, d]: [usize; 3], has_roles: bool| {
        let plain = attention("fp16", tile, [4, 2], false, 2e-3)
            .of_kernel("descriptor_attention")
            .setting("ROLES", has_roles);
        (0..)
            .zip([bm, bn, bn, bm])
            .fold(plain.on(BOTH), |case, (number, rows)| case.described(number, &[128, d], &[rows, d]))
    };
    check([
        case([64, 32, 128], false),
        case([128, 32, 64], false),
        case([128, 32, 64], true).on(&BOTH[1..]).showing("setmaxnreg"),
    ]);
}

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn bytes_are_transposed_on_their_way_to_shared_memory() {
    let [a, b] = [1, 2].map(|seed| seeded(seed, 64 * 64, -1..2, 1.0));
    let case = Case::new("transposed_product", json!({})).input("i8", &a).input("i8", &transposed(&b, 64));
    let case = case.output("i8", &product(&b, &a, 64), 0.0).on(BOTH).showing("m16n8.x4.trans");
    check([(0..3).fold(case, |case, number| case.described(number, &[64; 2], &[64; 2]))]);
}
