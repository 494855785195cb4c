//! `nvcuda::wmma`, as nvcc compiles it.

use super::{packed, range};
use crate::{support::*, values::*};
use gputarget::*;
use std::process::Command;

const SOURCE: &str = r#"
#include <cuda_bf16.h>
#include <mma.h>
using namespace nvcuda::wmma;
using namespace experimental;
using namespace experimental::precision;
using nvcuda::wmma::precision::tf32;

// Each line has 128 elements in memory. D is stored in the order opposite to C's.
#define KERNEL(name, M, N, K, Factor, Sum, AOrder, BOrder, c_order, d_order, multiply) \
  extern "C" __global__ void name(const void *a, const void *b, const Sum *c, Sum *d) { \
    typedef const helper_traits<Factor>::storage_element_type *Stored; \
    fragment<matrix_a, M, N, K, Factor, AOrder> x; \
    fragment<matrix_b, M, N, K, Factor, BOrder> y; \
    fragment<accumulator, M, N, K, Sum> sum; \
    load_matrix_sync(x, (Stored)a, 128); \
    load_matrix_sync(y, (Stored)b, 128); \
    load_matrix_sync(sum, c, 128, c_order); \
    multiply; \
    for (int i = 0; i < sum.num_elements; i++) sum.x[i] = -sum.x[i]; \
    store_matrix_sync(d, sum, 128, d_order); \
  }
"#;
const STRIDE: usize = 128;

struct Form {
    shape: [usize; 3],
    /// CUDA's name for each type, and ours.
    factor: [&'static str; 2],
    sum: [&'static str; 2],
    /// Whether A and B are row-major.
    by_rows: [bool; 2],
    multiply: &'static str,
}

fn forms() -> Vec<Form> {
    const PLAIN: &str = "mma_sync(sum, x, y, sum)";
    let (half, float, int) = (["half", "f16"], ["float", "f32"], ["int", "i32"]);
    let mut types =
        vec![([16, 16, 8], ["tf32", "f32"], float), ([8, 8, 4], ["double", "f64"], ["double", "f64"])];
    for shape in [[16, 16, 16], [32, 8, 16], [8, 32, 16]] {
        let bytes = [["signed char", "i8"], ["unsigned char", "ui8"]].map(|factor| (factor, int));
        let floats = [(half, half), (half, float), (["__nv_bfloat16", "bf16"], float)];
        types.extend(floats.into_iter().chain(bytes).map(|(factor, sum)| (shape, factor, sum)));
    }
    let orders = [[true, true], [true, false], [false, true], [false, false]];
    let in_each_order =
        |(shape, factor, sum)| orders.map(|by_rows| Form { shape, factor, sum, by_rows, multiply: PLAIN });
    let small = [
        (32, ["s4", "i4"], PLAIN),
        (32, ["u4", "u4"], PLAIN),
        (128, ["b1", "b1"], "bmma_sync(sum, x, y, sum, bmmaBitOpXOR)"),
        (128, ["b1", "b1"], "bmma_sync(sum, x, y, sum, bmmaBitOpAND)"),
    ];
    let small = small.map(|(k, factor, multiply)| Form {
        shape: [8, 8, k],
        factor,
        sum: int,
        by_rows: [true, false],
        multiply,
    });
    types.into_iter().flat_map(in_each_order).chain(small).collect()
}

/// A row-major matrix as it lies in memory.
fn stored(matrix: &[f64], columns: usize, by_rows: bool) -> Vec<f64> {
    let (lines, length) = if by_rows {
        (matrix.to_vec(), columns)
    } else {
        (transposed(matrix, columns), matrix.len() / columns)
    };
    lines.chunks(length).flat_map(|line| line.iter().copied().chain([0.0; STRIDE]).take(STRIDE)).collect()
}

#[test]
fn nvccs_wmma_is_right_in_every_shape_type_and_order() {
    let (forms, folder) = (forms(), tempfile::tempdir().unwrap());
    let mut source = SOURCE.to_owned();
    for (index, Form { shape: [m, n, k], factor: [factor, _], sum: [sum, _], by_rows, multiply }) in
        forms.iter().enumerate()
    {
        let [a, b, d] = [by_rows[0], by_rows[1], !by_rows[0]]
            .map(|by_rows| if by_rows { "row_major" } else { "col_major" });
        source += &format!(
            "KERNEL(k{index}, {m}, {n}, {k}, {factor}, {sum}, {a}, {b}, mem_{a}, mem_{d}, {multiply})\n"
        );
    }
    let [cu, ptx] = ["wmma.cu", "wmma.ptx"].map(|name| folder.path().join(name));
    std::fs::write(&cu, source).unwrap();
    output(
        Command::new(toolchain("nvidia/cu13/bin/nvcc"))
            .args(["-ptx", "-arch=sm_80", "-w", "-o"])
            .args([&ptx, &cu]),
        "",
    );
    let ptx = std::fs::read_to_string(ptx).unwrap();
    let program = Device::simulator().load_ptx(&target("sm_80"), ptx, "wmma.ptx").unwrap();

    for (index, Form { shape: [m, n, k], factor: [_, factor], sum: [_, sum], by_rows, multiply }) in
        forms.into_iter().enumerate()
    {
        let (a, b, c) = (
            seeded(1, m * k, range(factor), 1.0),
            seeded(2, n * k, range(factor), 1.0),
            seeded(3, m * n, -99..99, 1.0),
        );
        let mut products = product(&a, &b, k);
        if multiply.contains("XOR") {
            let not = |bits: &[f64]| bits.iter().map(|bit| 1.0 - bit).collect::<Vec<_>>();
            products = added(&product(&a, &not(&b), k), &product(&not(&a), &b, k));
        }
        let negated: Vec<f64> = added(&products, &c).iter().map(|sum| -sum).collect();
        let expected = stored(&negated, n, !by_rows[0]);
        let mut given = [
            packed(factor, &stored(&a, k, by_rows[0])),
            packed(factor, &stored(&b, k, !by_rows[1])),
            buffer(sum, &stored(&c, n, by_rows[0])),
            buffer(sum, &vec![0.0; expected.len()]),
        ];
        program.launch(&format!("k{index}"), &Launch::new([1; 3], [32, 1, 1]), &mut given).unwrap();
        assert_eq!(
            difference(&values(&given[3]), &expected, 0.0),
            None,
            "{m}x{n}x{k} {factor} {by_rows:?} {multiply}"
        );
    }
}
