//! What the host cannot judge: poison, the hardware's modes, and faults.

use super::{Code, TARGETS, launch};
use crate::support::*;

/// Runs each step in one thread, and gives the bits of its result.
fn results(
    name: &str,
    attributes: &str,
    steps: &[(&str, &str)],
    rest: &str,
) -> Result<Vec<u64>, gputarget::RunError> {
    let mut body = String::new();
    for (index, (ty, step)) in steps.iter().enumerate() {
        let (before, last) = step.rsplit_once(';').unwrap_or(("", step));
        body += &format!(
            "{}\n%r{index} = {last}\n%p{index} = getelementptr i64, ptr %out, i64 {index}\nstore {ty} %r{index}, ptr %p{index}\n",
            before.replace(';', "\n")
        );
    }
    launch(
        Code::Plain,
        &format!("define KERNEL void @k(ptr %out) {attributes} {{\n{body}ret void }}\n{rest}"),
        name,
        1,
        steps.len(),
    )
}

/// Each step is a type, instructions with `;` between them, and the bits of the last one's result.
#[track_caller]
fn assert_results(name: &str, attributes: &str, steps: &[(&str, &str, u64)], rest: &str) {
    let (steps, expected): (Vec<_>, Vec<_>) =
        steps.iter().map(|&(ty, step, bits)| ((ty, step), bits)).unzip();
    let got = results(name, attributes, &steps, rest).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(format!("{got:x?}"), format!("{expected:x?}"), "on {name}");
}

#[test]
fn poison_stops_nothing_and_is_not_made_plausible() {
    let steps = [
        ("i32", "%zero = load i32, ptr %out; udiv i32 7, %zero", 0xffff_ffff),
        ("i64", "sdiv i64 -9223372036854775808, -1", 1 << 63),
        ("i64", "%wide = srem i128 5, 0; trunc i128 %wide to i64", 5),
        ("i32", "shl i32 1, 33", 0),
        ("i64", "lshr i64 -1, 64", 0),
        ("i64", "%far = shl i128 1, -1; trunc i128 %far to i64", 0),
        ("i32", "fptosi float 1.0e10 to i32", 0x7fff_ffff),
        ("i32", "fptoui float 0x7FF8000000000000 to i32", 0),
        ("i8", "fptosi float 300.0 to i8", 44),
    ];
    for name in TARGETS {
        assert_results(name, "", &steps, "");
    }
}

#[test]
fn only_arithmetic_flushes_denormals_or_changes_a_nan() {
    let steps = [
        ("float", "%tiny = bitcast i32 1 to float; fadd float %tiny, %tiny", 0),
        ("float", "call float @llvm.canonicalize(float %tiny)", 0),
        ("float", "fneg float %tiny", 0x8000_0001),
        ("double", "%small = bitcast i64 1 to double; fadd double %small, %small", 2),
        ("float", "%nan = bitcast i32 -8388607 to float; call float @llvm.fabs(float %nan)", 0x7f80_0001),
        ("float", "call float @llvm.copysign(float %nan, float 1.0)", 0x7f80_0001),
        ("i1", "call i1 @llvm.is.fpclass(float %nan, i32 1)", 1),
        ("i1", "call i1 @llvm.is.fpclass(float %nan, i32 2)", 0),
    ];
    for name in TARGETS {
        assert_results(name, r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#, &steps, "");
    }
}

#[test]
fn constrained_operations_follow_the_rounding_mode() {
    let tail = r#"metadata !"round.dynamic", metadata !"fpexcept.strict")"#;
    let single =
        format!("call float @llvm.experimental.constrained.fadd(float 1.0, float 0x3E00000000000000, {tail}");
    let double =
        format!("call double @llvm.experimental.constrained.fsub(double 1.0, double 1.0e-30, {tail}");
    let (one, below_one) = (1_f64.to_bits(), 1_f64.next_down().to_bits());
    let get = "call i32 @llvm.get.rounding()";
    let steps = [
        ("i32", get, 1),
        ("float", &*single, 0x3f80_0000),
        ("float", &format!("call void @llvm.set.rounding(i32 2); {single}"), 0x3f80_0001),
        ("double", &double, one),
        ("double", &format!("call void @llvm.set.rounding(i32 0); {double}"), below_one),
        // As ocml does it: upward, in the field for `f32` alone.
        ("float", &format!("call void @llvm.amdgcn.s.setreg(i32 2049, i32 1); {single}"), 0x3f80_0001),
        ("double", &double, below_one),
        ("i32", get, 13),
        (
            "half",
            r#"call half @llvm.fptrunc.round(float 0x3FF0000100000000, metadata !"round.upward")"#,
            0x3c01,
        ),
        ("half", r#"call half @llvm.fptrunc.round(float 1.0e6, metadata !"round.towardzero")"#, 0x7bff),
    ];
    assert_results("gfx942", "strictfp", &steps, "");
    let unknown = [("i32", &*format!("call void @llvm.set.rounding(i32 4); {get}"))];
    refused(results("gfx942", "strictfp", &unknown, ""), &["no rounding mode 4"]);
}

#[test]
fn a_rounding_mode_sets_the_bits_that_llc_sets() {
    let numbers: Vec<u32> = (0..4).chain(8..20).collect();
    let set = |number| format!("call void @llvm.set.rounding(i32 {number})");
    let functions =
        numbers.iter().map(|&number| format!("define void @f{number}() {{ {} \n ret void }}\n", set(number)));
    let assembly =
        output(llvm("llc").args(["-mtriple=amdgcn", "-mcpu=gfx1100"]), functions.collect::<String>());
    let operand = |line: &str| u64::from_str_radix(line.trim().strip_prefix("s_round_mode 0x")?, 16).ok();
    let expected: Vec<_> = assembly.lines().filter_map(operand).collect();
    let steps: Vec<_> = numbers
        .iter()
        .map(|&number| format!("{}; call i32 @llvm.amdgcn.s.getreg(i32 6145)", set(number)))
        .collect();
    let steps: Vec<_> = steps.iter().map(|step| ("i32", step.as_str())).collect();
    assert_eq!(results("gfx1100", "strictfp", &steps, "").unwrap(), expected);
}

#[test]
fn hints_pass_values_on_and_tokens_need_none() {
    let module = r#"define KERNEL void @k(ptr %out) convergent {
      %entry = call token @llvm.experimental.convergence.entry()
      br label %loop
    loop:
      %count = phi i64 [0, %0], [%next, %loop]
      %token = call token @llvm.experimental.convergence.loop() ["convergencectrl"(token %entry)]
      %next = add i64 %count, 1
      %more = icmp ult i64 %next, 3
      %likely = call i1 @llvm.expect(i1 %more, i1 true)
      br i1 %likely, label %loop, label %end
    end:
      %past = getelementptr i8, ptr %out, i64 13
      %masked = call ptr @llvm.ptrmask(ptr %past, i64 -8)
      %second = call ptr @llvm.launder.invariant.group(ptr %masked)
      store i64 %next, ptr %second
      %active = call i64 @llvm.read_register(metadata !{!"exec"})
      store i64 %active, ptr %out
      ret void
    }"#;
    assert_eq!(launch(Code::Plain, module, "gfx942", 5, 2).unwrap(), [0b11111, 3]);
}

#[test]
fn a_copy_must_be_aligned_and_apart_and_a_disabled_element_touches_nothing() {
    let with = |step: &str| {
        let module = format!(
            "define KERNEL void @k(ptr %out) {{ %p = getelementptr i8, ptr %out, i64 8 \n {step} \n ret void }}"
        );
        launch(Code::Plain, &module, "sm_80", 1, 4)
    };
    refused(with("call void @llvm.memcpy(ptr %p, ptr %out, i64 16, i1 false)"), &["overlap", "llvm.memmove"]);
    refused(with("call void @llvm.memset(ptr align 16 %p, i8 1, i64 16, i1 false)"), &["aligned to 16"]);
    let store = |mask| {
        with(&format!("call void @llvm.masked.store(<4 x i64> splat (i64 7), ptr %p, <4 x i1> {mask})"))
    };
    assert_eq!(store("<i1 1, i1 0, i1 1, i1 0>").unwrap(), [0, 7, 0, 7]);
    let error = store("<i1 0, i1 0, i1 0, i1 1>").unwrap_err();
    assert!(
        matches!(&error, gputarget::RunError::Fault(fault) if fault.kind == gputarget::FaultKind::OutOfBounds),
        "{error}"
    );
}

/// The host's back end lacks these, so NVIDIA's expansion of them judges.
#[test]
fn dependence_masks_are_as_the_back_end_expands_them() {
    let module = "define KERNEL void @k(ptr %out) {
      %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      %distance = sub i32 %t, 12
      %other = getelementptr i32, ptr %out, i32 %distance
      %war = call <8 x i1> @llvm.loop.dependence.war.mask(ptr %out, ptr %other, i64 4)
      %raw = call <8 x i1> @llvm.loop.dependence.raw.mask(ptr %out, ptr %other, i64 4)
      %both = call <16 x i1> @llvm.vector.interleave2(<8 x i1> %war, <8 x i1> %raw)
      %bits = bitcast <16 x i1> %both to i16
      %own = getelementptr i64, ptr %out, i32 %t
      store i16 %bits, ptr %own
      ret void
    }";
    let [plain, expanded] =
        [Code::Plain, Code::Final].map(|code| launch(code, module, "sm_80", 24, 24).unwrap());
    assert_eq!(plain, expanded);
    assert_eq!(plain[12..15], [0xffff, 0b11, 0b1111]);
}
