//! Whole functions, by hand and from clang, must write in the simulator what they write under `lli`.

use super::{Code, TARGETS, launch, on_host};
use crate::support::*;
use std::fmt::Write;

/// More than a subgroup of NVIDIA's, so that some lanes are idle.
const THREADS: usize = 37;
const WORDS: usize = 16;

/// The module's cases, and a function `@all` that runs them for one thread.
fn with_all_cases(module: &str) -> (Vec<&str>, String) {
    let definitions = module.lines().filter(|line| line.starts_with("define"));
    let cases: Vec<_> =
        definitions.filter_map(|line| line.split_once("@case_")?.1.split('(').next()).collect();
    assert!(!cases.is_empty());
    let mut all = format!("{module}\ndefine internal void @all(i32 %t, ptr %out) {{\n");
    for (number, case) in cases.iter().enumerate() {
        let slot = format!("getelementptr [{THREADS} x [{WORDS} x i64]], ptr %out, i32 {number}, i32 %t");
        writeln!(all, "%p{number} = {slot}\ncall void @case_{case}(i32 %t, ptr %p{number})").unwrap();
    }
    (cases, all + "ret void }\n")
}

fn by_lli(module: &str) -> Vec<u64> {
    let (cases, all) = with_all_cases(module);
    let calls: String = (0..THREADS).map(|t| format!("call void @all(i32 {t}, ptr @out)\n")).collect();
    on_host(&all, &calls, "lower-atomic", cases.len() * THREADS * WORDS)
}

fn assert_gives(module: &str, name: &str, code: Code, expected: &[u64]) {
    let (cases, all) = with_all_cases(module);
    let id =
        if target(name).nvidia().is_some() { "nvvm.read.ptx.sreg.tid.x" } else { "amdgcn.workitem.id.x" };
    let body = format!("%t = call i32 @llvm.{id}()\ncall void @all(i32 %t, ptr %out)\nret void");
    let module = format!("{all}define KERNEL void @k(ptr %out) {{ {body} }}");
    let results = launch(code, &module, name, THREADS as u32, expected.len())
        .unwrap_or_else(|error| panic!("{code:?} code on {name}: {error}"));
    let mut wrong = Vec::new();
    for (index, (got, want)) in results.chunks(WORDS).zip(expected.chunks(WORDS)).enumerate() {
        if got != want {
            wrong.push((
                cases[index / THREADS],
                format!("thread {}: {got:x?}, not {want:x?}", index % THREADS),
            ));
        }
    }
    wrong.dedup_by_key(|(case, _)| *case);
    assert!(wrong.is_empty(), "{code:?} code on {name}: {wrong:#?}");
}

/// AMD's stack is in an address space of its own.
fn with_private_slots(module: &str) -> String {
    let line = |line: &str| match line.split_once(" = alloca ") {
        Some((slot, ty)) => format!(
            "{slot}.own = alloca {ty}, addrspace(5)\n{slot} = addrspacecast ptr addrspace(5) {slot}.own to ptr\n"
        ),
        None => format!("{line}\n"),
    };
    module.lines().map(line).collect()
}

#[test]
fn handwritten_functions_do_what_they_do_on_the_host() {
    let module = include_str!("language.ll");
    let expected = by_lli(module);
    for code in [Code::Plain, Code::Final] {
        assert_gives(module, "sm_80", code, &expected);
        assert_gives(&with_private_slots(module), "gfx942", code, &expected);
    }
}

#[test]
fn clangs_functions_do_what_they_do_on_the_host() {
    let from_c = |flags: &str| {
        let common = "-x c - -S -emit-llvm -o - -ffreestanding -fsigned-char -ffp-contract=off";
        output(llvm("clang").args(common.split(' ')).args(flags.split(' ')), include_str!("language.c"))
    };
    let expected = by_lli(&from_c("-O0"));
    for (name, flags) in TARGETS
        .into_iter()
        .zip(["nvptx64-nvidia-cuda --cuda-feature=+ptx80 -march", "amdgcn-amd-amdhsa -mcpu"])
    {
        for (level, code) in [("-O0 -g", Code::Plain), ("-O2", Code::Plain), ("-O1", Code::Final)] {
            assert_gives(
                &from_c(&format!("{level} -nogpulib --target={flags}={name}")),
                name,
                code,
                &expected,
            );
        }
    }
}

/// Each thread takes another pair of the operands: one for the memory, between other bytes, and one to update it.
fn atomic_case(operation: &str, ty: &str, operands: [&str; 6]) -> String {
    let name = format!("{operation}_{}", ty.replace(['<', ' ', '>'], ""));
    let table = operands.map(|operand| match ty.strip_prefix("<2 x ") {
        Some(element) => format!("{ty} <{0} {operand}, {0} 3.0>", element.trim_end_matches('>')),
        None => format!("{ty} {operand}"),
    });
    format!(
        "@{name} = internal addrspace(1) constant [6 x {ty}] [{}]\n\
        define internal void @case_{name}(i32 %t, ptr %out) {{
          %row = udiv i32 %t, 6
          %i = urem i32 %row, 6
          %j = urem i32 %t, 6
          %first = getelementptr {ty}, ptr addrspace(1) @{name}, i32 %i
          %second = getelementptr {ty}, ptr addrspace(1) @{name}, i32 %j
          %x = load {ty}, ptr addrspace(1) %first
          %y = load {ty}, ptr addrspace(1) %second
          store <4 x i64> splat (i64 u0x5a5a5a5a5a5a5a5a), ptr %out
          %value = getelementptr {ty}, ptr %out, i32 1
          store {ty} %x, ptr %value
          %old = atomicrmw {operation} ptr %value, {ty} %y monotonic
          %kept = getelementptr i64, ptr %out, i32 4
          store {ty} %old, ptr %kept
          ret void
        }}\n",
        table.join(", ")
    )
}

#[test]
fn atomics_of_every_kind_do_what_they_do_on_the_host() {
    let mut module = String::new();
    let on_integers = "xchg add sub and nand or xor max min umax umin uinc_wrap udec_wrap usub_cond usub_sat";
    for operation in on_integers.split(' ') {
        for ty in ["i8", "i16", "i32", "i64"] {
            module += &atomic_case(operation, ty, ["0", "1", "-1", "127", "-128", "6"]);
        }
    }
    for operation in ["fadd", "fsub", "fmax", "fmin", "fmaximum", "fminimum"] {
        for ty in ["half", "bfloat", "float", "double", "<2 x half>", "<2 x bfloat>", "<2 x float>"] {
            module += &atomic_case(operation, ty, ["0.0", "1.0", "-1.5", "0.0078125", "-4096.0", "6.0"]);
        }
    }
    let expected = by_lli(&module);
    for name in TARGETS {
        for code in [Code::Plain, Code::Final] {
            assert_gives(&module, name, code, &expected);
        }
    }
}
