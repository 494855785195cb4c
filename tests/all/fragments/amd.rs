//! AMD's modifiers, wave64 forms and transposing reads. The formulas go from an element to its lane and slot, as
//! those of ROCm/amd_matrix_instruction_calculator do.

use super::{by_lane, packed, range};
use crate::{support::*, values::*};
use gputarget::*;

/// Runs one call in which each lane has its part of the arguments as `%a`, `%b` and `%c`, of `types`, and stores its
/// result in the last. `@shared` has a copy of the first, and `%near` and `%far` point to the lane's part of the two.
fn run_call(name: &str, types: &[&str], call: &str, mut given: Vec<Argument>) -> Result<Vec<f64>, RunError> {
    let target = target(name);
    let (lanes, result) = (target.subgroup_size(), call.split(" @").next().unwrap());
    let parameters: Vec<String> =
        (0..given.len()).map(|index| format!("ptr addrspace(1) %p{index}")).collect();
    let mut body = String::new();
    for (index, argument) in given.iter().enumerate() {
        let bytes = argument.bytes().len() / lanes as usize;
        body +=
            &format!("%at{index} = getelementptr [{bytes} x i8], ptr addrspace(1) %p{index}, i32 %lane\n");
    }
    for (index, (r#type, letter)) in types.iter().zip('a'..).enumerate() {
        body += &format!("%{letter} = load {type}, ptr addrspace(1) %at{index}, align 4\n");
    }
    let ir = format!(
        "target triple = \"amdgcn-amd-amdhsa\"
         @shared = addrspace(3) global [4096 x i8] poison, align 64
         define amdgpu_kernel void @k({}) {{
           %lane = call i32 @llvm.amdgcn.workitem.id.x()
           {body}%near = getelementptr {1}, ptr addrspace(3) @shared, i32 %lane
           %far = getelementptr i8, ptr addrspace(1) %at0, i32 0
           store {1} %a, ptr addrspace(3) %near, align 4
           %d = call {call}
           store {result} %d, ptr addrspace(1) %at{2}, align 4
           ret void }}",
        parameters.join(", "),
        types[0],
        given.len() - 1
    );
    let program = Device::simulator().load_llvm_ir(&Compiler::new(&target)?, ir.as_bytes())?;
    program.launch("k", &Launch::new([1; 3], [lanes, 1, 1]), &mut given)?;
    Ok(values(given.last().unwrap()))
}

/// A row-major matrix by lane. `place` gives an element's lane and slot.
fn spread(
    matrix: &[f64],
    columns: usize,
    slots: usize,
    place: impl Fn(usize, usize) -> (usize, usize),
) -> Vec<f64> {
    let mut spread = vec![f64::NAN; matrix.len()];
    for (index, &value) in matrix.iter().enumerate() {
        let (lane, slot) = place(index / columns, index % columns);
        spread[lane * slots + slot] = value;
    }
    spread
}

#[test]
fn blocks_share_their_factors_as_cbsz_abid_and_blgp_say() {
    // Four blocks of 16 by 16, with one element of A and of B in each lane.
    let [a, b] = [1, 2].map(|seed| seeded(seed, 64, -99..99, 1.0));
    let run = |cbsz: usize, abid: usize, blgp: usize| {
        let call = format!(
            "<16 x float> @llvm.amdgcn.mfma.f32.16x16x1f32(float %a, float %b, <16 x float> zeroinitializer, \
             i32 {cbsz}, i32 {abid}, i32 {blgp})"
        );
        run_call(
            "gfx942",
            &["float"; 2],
            &call,
            vec![buffer("f32", &a), buffer("f32", &b), buffer("f32", &[0.0; 1024])],
        )
    };
    for (modifiers, lefts, rights) in [
        ([1, 1, 0], [1, 1, 3, 3], [0, 1, 2, 3]),
        ([2, 2, 1], [2, 2, 2, 2], [0, 1, 0, 1]),
        ([0, 0, 2], [0, 1, 2, 3], [2, 3, 2, 3]),
        ([1, 0, 3], [0, 0, 2, 2], [1, 2, 3, 0]),
        ([0, 0, 6], [0, 1, 2, 3], [2, 2, 2, 2]),
    ] {
        let expected = by_lane(64, 16, |lane, slot| {
            a[16 * lefts[slot / 4] + lane / 16 * 4 + slot % 4] * b[16 * rights[slot / 4] + lane % 16]
        });
        let [cbsz, abid, blgp] = modifiers;
        assert_eq!(difference(&run(cbsz, abid, blgp).unwrap(), &expected, 0.0), None, "{modifiers:?}");
    }
    refused(run(3, 0, 0), &["mfma.f32.16x16x1f32"]);
}

#[test]
fn blgp_negates_doubles() {
    for (blgp, expected) in [(0, 29.0), (1, -19.0), (3, 29.0), (6, -29.0)] {
        let call = format!(
            "double @llvm.amdgcn.mfma.f64.4x4x4f64(double %a, double %b, double %c, i32 0, i32 0, i32 {blgp})"
        );
        let given = arguments("64xf64=2 64xf64=3 64xf64=5 64xf64=0");
        assert_eq!(run_call("gfx942", &["double"; 3], &call, given).unwrap(), [expected; 64]);
    }
}

#[test]
fn gfx90a_alone_flushes_denormal_halves() {
    let call = "<4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(<4 x half> %a, <4 x half> %b, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)";
    for (name, expected) in [("gfx90a", 0.0), ("gfx942", 0.5)] {
        let given = arguments("256xf16=0.000030517578125 256xf16=1024 256xf32=7");
        assert_eq!(run_call(name, &["<4 x half>"; 2], call, given).unwrap(), [expected; 256]);
    }
}

#[test]
fn each_scale_is_the_byte_that_is_named() {
    let call = "<4 x float> @llvm.amdgcn.mfma.scale.f32.16x16x128.f8f6f4(<8 x i32> %a, <8 x i32> %a, \
                <4 x float> zeroinitializer, i32 1, i32 1, i32 3, i32 %b, i32 1, i32 %b)";
    let given = arguments("2048xf8E5M2=1 64xi32=0x82ff7eff 256xf32=0");
    assert_eq!(run_call("gfx950", &["<8 x i32>", "i32"], call, given).unwrap(), [128.0 * 8.0 / 2.0; 256]);
}

#[test]
fn sparse_products_read_only_the_elements_that_their_indices_name() {
    // Each lane's B is 1, 2, 4, infinity, twice over. Each set of indices is a byte.
    let run = |cbsz: u8, abid: u8| {
        let call = format!(
            "<16 x float> @llvm.amdgcn.smfmac.f32.32x32x16.f16(<4 x half> %a, <8 x half> %b, \
             <16 x float> zeroinitializer, i32 {}, i32 {cbsz}, i32 {abid})",
            0x1199_8444
        );
        let (left, right) = ([1.0, 10.0].repeat(128), [1.0, 2.0, 4.0, f64::INFINITY].repeat(128));
        let given = vec![buffer("f16", &left), buffer("f16", &right), buffer("f32", &[0.0; 1024])];
        run_call("gfx942", &["<4 x half>", "<8 x half>"], &call, given)
    };
    for (cbsz, abid, sum) in [(0, 0, 84.0), (0, 1, 124.0), (0, 2, 168.0), (1, 2, 84.0)] {
        assert_eq!(run(cbsz, abid).unwrap(), [sum; 1024]);
    }
    refused(run(0, 3), &["less than the second"]);
}

/// The lane and the slot of a row and a column of the sum.
fn sum_place(name: &str, row: usize, column: usize) -> (usize, usize) {
    match name {
        "gfx1100" => (16 * (row % 2) + column, row / 2),
        "gfx1100 wave64" => (16 * (row % 4) + column, row / 4),
        "gfx1201" => (16 * (row / 8) + column, row % 8),
        _ => (16 * (row / 8) + 32 * (row / 4 % 2) + column, row % 4),
    }
}

#[test]
fn integer_wmma_has_signs_and_clamps_in_both_wave_sizes() {
    for (name, bits, k, factor) in [
        ("gfx1100", 4, 16, "<2 x i32>"),
        ("gfx1100 wave64", 8, 16, "<4 x i32>"),
        ("gfx1201", 4, 32, "<2 x i32>"),
        ("gfx1201 wave64", 8, 16, "i32"),
        ("gfx1201 wave64", 4, 32, "i32"),
        ("gfx1201 wave64", 4, 16, "i32"),
    ] {
        let (lanes, [left, right]) =
            (target(name).subgroup_size() as usize, if bits == 4 { ["u4", "i4"] } else { ["ui8", "i8"] });
        let (a, b) = (seeded(1, 16 * k, range(left), 1.0), seeded(2, 16 * k, range(right), 1.0));
        let c = vec![f64::from(i32::MIN + 50); 256];
        let sums: Vec<f64> =
            added(&product(&a, &b, k), &c).iter().map(|&sum| f64::from(sum as i32)).collect();
        // Any order along K does, if A and B share it. The lanes that are left over must not count.
        let factors = |matrix: &[f64]| match (name.starts_with("gfx11"), (16 * k / lanes).max(32 / bits)) {
            (true, _) => matrix.repeat(lanes / 16),
            (false, slots) => {
                let mut held =
                    spread(matrix, k, slots, |line, along| (line + 16 * (along / slots), along % slots));
                held.resize(lanes * slots, 1.0);
                held
            }
        };
        let sum = format!("<{} x i32>", 256 / lanes);
        let call = format!(
            "{sum} @llvm.amdgcn.wmma.i32.16x16x{k}.iu{bits}(i1 0, {factor} %a, i1 1, {factor} %b, {sum} %c, i1 1)"
        );
        let given = vec![
            packed(left, &factors(&a)),
            packed(right, &factors(&b)),
            buffer("i32", &c),
            buffer("i32", &c),
        ];
        let found = run_call(name, &[factor, factor, &sum], &call, given).unwrap();
        let expected = spread(&sums, 16, 256 / lanes, |row, column| sum_place(name, row, column));
        assert_eq!(difference(&found, &expected, 0.0), None, "{name} {call}");
    }
}

#[test]
fn rdna3_sums_use_one_half_of_each_register_and_factors_must_repeat() {
    let run = |suffix: &str, upper: u8, left: &[f64]| {
        let call = format!(
            "<16 x half> @llvm.amdgcn.wmma.f16.16x16x16.f16{suffix}(<16 x half> %a, <16 x half> %b, <16 x half> %c, i1 {upper})"
        );
        let given =
            [left, &[2.0; 512], &[100.0, 200.0].repeat(256), &[0.0; 512]].map(|values| buffer("f16", values));
        run_call("gfx1100", &["<16 x half>"; 3], &call, given.into())
    };
    let mut left = [1.0; 512];
    assert_eq!(run(".tied", 0, &left).unwrap(), [132.0, 200.0].repeat(256));
    assert_eq!(run(".tied", 1, &left).unwrap(), [100.0, 232.0].repeat(256));
    assert!(run("", 1, &left).unwrap().chunks(2).all(|halves| halves[0].is_nan() && halves[1] == 232.0));
    left[300] = 0.0;
    refused(run("", 0, &left), &["lanes 16 to 31 must repeat"]);
}

#[test]
fn gfx1250_negates_factors_and_the_size_of_the_addend() {
    let call = "<8 x float> @llvm.amdgcn.wmma.f32.16x16x4.f32(i1 1, <2 x float> %a, i1 0, <2 x float> %b, i16 3, <8 x float> %c, i1 0, i1 0)";
    let given = arguments("64xf32=2 64xf32=3 256xf32=-5 256xf32=0");
    assert_eq!(
        run_call("gfx1250", &["<2 x float>", "<2 x float>", "<8 x float>"], call, given).unwrap(),
        [-29.0; 256]
    );
}

#[test]
fn transposing_reads_trade_elements() {
    /// From a lane and a slot to the lane that read it. It is that lane's element `lane % elements`.
    type Source = fn(usize, usize) -> usize;
    let (near, far) = ("(ptr addrspace(3) %near)", "(ptr addrspace(1) %far)");
    let forms: [(&str, &str, &str, &str, &str, Source); 6] = [
        ("gfx950", "ds.read.tr16.b64", near, "i16", "<4 x i16>", |lane, slot| {
            lane / 16 * 16 + lane / 4 % 4 + 4 * slot
        }),
        ("gfx950", "ds.read.tr8.b64", near, "ui8", "<2 x i32>", |lane, slot| {
            lane / 16 * 16 + lane / 8 % 2 + 2 * slot
        }),
        ("gfx1201", "global.load.tr.b128", far, "i16", "<8 x i16>", |lane, slot| lane / 8 * 8 + slot),
        ("gfx1201", "global.load.tr.b64", far, "ui8", "<2 x i32>", |lane, slot| {
            lane / 16 * 16 + lane / 8 % 2 * 4 + slot % 4 + slot / 4 * 8
        }),
        ("gfx1250", "ds.load.tr16.b128", near, "i16", "<8 x i16>", |lane, slot| lane / 8 * 8 + slot),
        ("gfx1201 wave64", "global.load.tr.b128", far, "i16", "<4 x i16>", |lane, slot| {
            lane % 32 / 8 * 8 + lane / 32 * 4 + slot
        }),
    ];
    for (name, intrinsic, operand, element, r#type, source) in forms {
        let (lanes, slots) =
            (target(name).subgroup_size() as usize, if r#type == "<4 x i16>" { 4 } else { 8 });
        let read = if intrinsic == "ds.read.tr16.b64" { 4 } else { 8 };
        let memory = seeded(1, lanes * read, 0..256, 1.0);
        let expected = by_lane(lanes, slots, |lane, slot| memory[source(lane, slot) * read + lane % read]);
        let given = vec![buffer(element, &memory), buffer(element, &vec![0.0; expected.len()])];
        let found =
            run_call(name, &[r#type], &format!("{type} @llvm.amdgcn.{intrinsic}{operand}"), given).unwrap();
        assert_eq!(difference(&found, &expected, 0.0), None, "{name} {intrinsic}");
    }
}

#[test]
fn an_instruction_that_the_target_lacks_is_refused() {
    let call = "<4 x float> @llvm.amdgcn.mfma.f32.16x16x32.f16(<8 x half> %a, <8 x half> %a, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)";
    let run = |name| run_call(name, &["<8 x half>"], call, arguments("512xf16=2 256xf32=0"));
    assert_eq!(run("gfx950").unwrap(), [128.0; 256]);
    for name in ["gfx942", "gfx1100 wave64"] {
        refused(run(name), &["mfma.f32.16x16x32.f16"]);
    }
}
