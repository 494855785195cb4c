//! The instructions that Triton does not emit, as nvcc compiles CUTLASS's descriptions of them.

use crate::{support::*, values::*};
use gputarget::*;
use std::process::Command;

#[test]
#[ignore = "needs CUTLASS; `make test-all` runs it"]
fn turings_products_and_those_with_block_scales_are_right() {
    let (headers, ptx) =
        (toolchain("cutlass_library/source/include"), tempfile::NamedTempFile::new().unwrap());
    assert!(headers.exists(), "{} is missing; run `scripts/setup.sh --all-tests`", headers.display());
    let mut nvcc = Command::new(toolchain("nvidia/cu13/bin/nvcc"));
    nvcc.args("-ptx -arch=sm_120a -w -std=c++17 --expt-relaxed-constexpr -DNDEBUG -I".split(' '))
        .arg(headers);
    output(
        nvcc.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cuda/atoms.cu")).arg("-o").arg(ptx.path()),
        "",
    );
    let program =
        checked().load_ptx(&target("sm_120a"), std::fs::read_to_string(ptx).unwrap(), "atoms.ptx").unwrap();

    let kernels = [
        ("halves", 16, 8, 0),
        ("half_sums", 16, 8, 0),
        ("bytes", 8, 16, 0),
        ("e2m3_e2m1", 16, 32, 1),
        ("e2m1_e3m2", 16, 32, 1),
        ("mxfp4", 16, 64, 2),
        ("nvfp4", 16, 64, 4),
    ];
    for (name, m, k, blocks) in kernels {
        let [x, y] = [(1, m), (2, 8)].map(|(seed, lines)| seeded(seed, lines * k, -4..5, 1.0));
        let scale = |power: f64| power.exp2() * if name == "nvfp4" { 1.25 } else { 1.0 };
        let [of_x, of_y] =
            [3, 4].map(|seed| seeded(seed, 64, -2..3, 1.0).into_iter().map(scale).collect::<Vec<_>>());
        let scaled = |values: &[f64], scales: &[f64]| -> Vec<f64> {
            (0..values.len())
                .map(|at| values[at] * if blocks == 0 { 1.0 } else { scales[at * blocks / k] })
                .collect()
        };
        let mut given = [&x, &y, &of_x, &of_y, &vec![0.0; m * 8]].map(|values| buffer("f32", values));
        program.launch(name, &Launch::new([1; 3], [32, 1, 1]), &mut given).unwrap();
        assert_eq!(values(&given[4]), product(&scaled(&x, &of_x), &scaled(&y, &of_y), k), "{name}");
    }
}
