//! The instructions that Triton does not emit, as nvcc compiles CUTLASS's descriptions of them.

use crate::{support::*, values::*};
use gputarget::*;
use std::process::Command;

fn program(file: &str, arch: &str) -> Program {
    let (headers, ptx) =
        (toolchain("cutlass_library/source/include"), tempfile::NamedTempFile::new().unwrap());
    assert!(headers.exists(), "{} is missing; run `scripts/setup.sh --all-tests`", headers.display());
    let mut nvcc = Command::new(toolchain("nvidia/cu13/bin/nvcc"));
    nvcc.args(["-arch", arch])
        .args("-ptx -w -std=c++17 --expt-relaxed-constexpr -DNDEBUG -I".split(' '))
        .arg(headers);
    output(
        nvcc.arg(format!("{}/tests/cuda/{file}", env!("CARGO_MANIFEST_DIR"))).arg("-o").arg(ptx.path()),
        "",
    );
    checked()
        .load_ptx(&target(arch), std::fs::read(ptx).unwrap(), "in.ptx")
        .unwrap_or_else(|error| panic!("{error}"))
}

#[test]
#[ignore = "needs CUTLASS; `make test-all` runs it"]
fn descriptors_and_tensor_copies_that_triton_never_makes_are_right() {
    let of_both = ["unswizzled", "unswizzled_transposed", "bytes"];
    let of_blackwell = [&of_both[..], &["bytes_transposed", "words_transposed"]].concat();
    for (arch, kernels, maps) in [("sm_90a", &of_both[..], 1), ("sm_100a", &of_blackwell, 2)] {
        let (program, [x, y]) = (
            program("descriptors.cu", arch),
            [(1, 128), (2, 64)].map(|(seed, lines)| seeded(seed, lines * 64, -4..5, 1.0)),
        );
        for name in kernels {
            let mut given = [&x, &y, &vec![0.0; 128 * 64]].map(|values| buffer("f32", values));
            let launch = Launch::new([1; 3], [128, 1, 1]).with_dynamic_shared_bytes(49152);
            program
                .launch(name, &launch, &mut given)
                .unwrap_or_else(|error| panic!("{name} on {arch}: {error}"));
            assert_eq!(difference(&values(&given[2]), &product(&x, &y, 64), 0.0), None, "{name} on {arch}");
        }
        for (name, swizzle) in &[("share_128", "128"), ("share_128_by_32", "128/32")][..maps] {
            let map = hardware::TensorMap::new(&[8, 32]).with_swizzle(swizzle.parse().unwrap());
            let tensor =
                buffer("f32", &x[..512]).with_shape(&[16, 32]).unwrap().with_tensor_map(map).unwrap();
            let mut given = [tensor, buffer("f32", &[0.0; 1024])];
            program
                .launch(name, &Launch::new([2, 1, 1], [64, 1, 1]), &mut given)
                .unwrap_or_else(|error| panic!("{name} on {arch}: {error}"));
            assert_eq!(values(&given[1]), x[..512].repeat(2), "{name} on {arch}");
        }
    }
}

#[test]
#[ignore = "needs CUTLASS; `make test-all` runs it"]
fn turings_products_and_those_with_block_scales_are_right() {
    let program = program("atoms.cu", "sm_120a");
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
