//! Atomics, a lock, printing and assertions.

use super::case::{Case, check, outcomes};
use crate::{support::*, values::*};
use serde_json::json;

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn atomic_histograms_are_right() {
    let (n, bins) = (1000, 32);
    let x = seeded(1, n, 0..bins, 1.0);
    let counts: Vec<f64> =
        (0..bins).map(|bin| x.iter().filter(|&&x| x == f64::from(bin)).count() as f64).collect();
    check([Case::new("histogram", json!({"BLOCK": 256, "BINS": bins}))
        .grid(4, 1)
        .input("i32", &x)
        .output("i32", &counts, 0.0)
        .output("i32", &counts, 0.0)
        .integer(n)]);
}

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn atomics_and_a_lock_combine_the_rows() {
    let (rows, columns) = (5, 512);
    let x = seeded(1, rows * columns, -20..20, 1.0);
    let case = |kernel, r#type| Case::new(kernel, json!({"BLOCK": columns})).grid(rows, 1).input(r#type, &x);
    let folded = |step: fn(f64, f64) -> f64| -> Vec<f64> {
        transposed(&x, columns).chunks(rows).map(|column| column.iter().copied().rfold(0.0, step)).collect()
    };
    let sums = ["fp32", "fp16", "bf16", "fp64", "i64"]
        .map(|r#type| case("column_sums", r#type).output(r#type, &folded(|sum, x| sum + x), 0.0));
    let extremes = ["fp32", "i32"].map(|r#type| {
        case("column_extremes", r#type).output(r#type, &folded(f64::min), 0.0).output(
            r#type,
            &folded(f64::max),
            0.0,
        )
    });
    let locked = case("locked_sums", "i32").output("i32", &folded(|sum, x| 2.0 * sum + x), 0.0);
    check(sums.into_iter().chain(extremes).chain([locked.output("i32", &[rows as f64], 0.0)]));
}

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn printing_shows_each_element() {
    let case = Case::new("printing", json!({"BLOCK": 64, "num_warps": 1}));
    let x: Vec<f64> = (0..64).map(|index| f64::from(index) - 2.5).collect();
    for (name, outcome) in outcomes(&[case.input("fp32", &x)]) {
        let printed = outcome.unwrap_or_else(|error| panic!("{name}: {error}"));
        let mut lines: Vec<&str> = printed.lines().collect();
        lines.sort_unstable();
        let line = |(index, x): (usize, &f64)| format!("pid (0, 0, 0) idx ({index:2}) seen: {x:.6}");
        assert_eq!(lines, x.iter().enumerate().map(line).collect::<Vec<_>>(), "{name}");
    }
}

#[test]
#[ignore = "needs Triton; `make test-all` runs it"]
fn only_a_false_assertion_stops_the_kernel() {
    let mut x = vec![1.0; 256];
    let case = |x: &[f64]| Case::new("asserting", json!({"BLOCK": 256, "debug": true})).input("i32", x);
    check([case(&x)]);
    x[77] = -1.0;
    for (_, outcome) in outcomes(&[case(&x)]) {
        refused(outcome, &["no element is negative"]);
    }
}
