//! `run` with its checks, profile and comparisons, and `compile -g`.

use crate::support::*;
use gputarget::*;

const SCALE: &str = "%t = gpu.thread_id x %x = memref.load %in[%t] : memref<64xf32>
%size = gpu.subgroup_size : index %whole = arith.index_cast %size : index to i32 %factor = arith.sitofp %whole : i32 to f32
%y = arith.mulf %x, %factor : f32 memref.store %y, %out[%t] : memref<64xf32>";

/// Multiplies by the subgroup size.
fn scale(words: &str) -> Ran {
    let source = gpu_kernel("%in: memref<64xf32>, %out: memref<64xf32>", SCALE);
    run(&mut command(&format!("run - --grid 1 --block 64 {words}")), source)
}

#[track_caller]
fn fails(ran: Ran, parts: &[&str]) {
    assert_eq!(ran.code, Some(1), "{}", ran.err);
    assert_has(ran.err, parts);
}

#[test]
fn random_arguments_follow_from_the_seed_and_differ_from_each_other() {
    let source = gpu_kernel("%a: memref<9xf16>, %b: memref<9xf16>, %c: memref<99xi8>", "");
    let with = |seed: &str| {
        let words = format!(
            "run - --target h100 --grid 1 --block 1 --arg 9xf16=random --arg 9xF16=Random --arg 99xi8=random {seed}"
        );
        arguments(&output(&mut command(&words), &source))
    };
    let first = with("");
    assert!(first == with("--seed 0") && first[0] != first[1] && first[0] != with("--seed 1")[0]);
    assert!(first[0].to_vec::<half::f16>().unwrap().iter().all(|value| value.to_f32().abs() <= 1.0));
    assert!(first[2].to_vec::<i8>().unwrap().iter().all(|value| (0..100).contains(value)));
    refused("4xf32=random:x".parse::<Argument>(), &["random:7"]);
}

#[test]
fn a_result_is_compared_with_what_is_expected() {
    let given = "--target h100 --arg 64xf32=1 --arg 64xf32=0";
    assert_eq!(scale(&format!("{given} --expect 1=64xf32=32 --expect 0=64xf32=1")).code, Some(0));
    assert_eq!(scale(&format!("{given} --expect 1=64xf32=32.01 --tolerance 1e-3")).code, Some(0));
    fails(
        scale(&format!("{given} --expect 1=64xf32=32.01")),
        &["argument 1", "64 of 64", "the first, [0], is 32 and not 32.01", "the worst"],
    );
    fails(scale(&format!("{given} --expect 1=8xf32=1")), &["--expect 1", "same type and shape"]);
    fails(scale(&format!("{given} --expect 2=64xf32=1")), &["argument 2", "there are 2"]);
    fails(scale(&format!("{given} --expect 64xf32=1")), &["1=64xf32=2"]);
    fails(scale("--target h100 --arg 64xf32=1 --arg same=1"), &["argument 1, which is no buffer"]);
    assert_eq!(scale("--target h100 --arg 64xf32=1 --arg same=0 --expect 1=64xf32=32").code, Some(0));
    fails(scale(&format!("{given} --expect 1=same=0")), &["is 32 and not 1"]);
}

#[test]
fn several_targets_are_compared_with_the_first() {
    let given = "--arg 64xf32=random --arg 64xf32=0 --target h100 --target rx7900xtx";
    let agreeing = scale(given);
    assert_eq!((agreeing.code, agreeing.out.lines().count()), (Some(0), 2));
    fails(scale(&format!("{given} --target mi300x")), &["on mi300x, argument 1 is not that on h100"]);
    fails(scale(&format!("{given} --target h10000")), &["on h10000, "]);
}

#[test]
fn a_profile_is_a_table_or_json() {
    let given = "--target h100 --arg 64xf32=1 --arg 64xf32=0 --profile";
    let table = scale(given).out;
    assert_has(
        &table,
        &["<stdin>:2", "memref.load %in[%t]", "fp32 arithmetic", "64 operations", "not a measurement"],
    );
    assert!(!table.contains("64xf32=1"));
    let lines: serde_json::Value = serde_json::from_str(&scale(&format!("{given} --json")).out).unwrap();
    let fields = |index: usize| {
        ["line", "space", "requests", "transactions", "ideal"]
            .map(|key| lines[index][key].to_string())
            .join(" ")
    };
    assert_eq!([fields(0), fields(1)], [r#"2 "global" 2 8 8"#, r#"4 "global" 2 8 8"#]);
}

/// The blocks of a page that are in a language.
fn blocks<'p>(page: &'p str, language: &str) -> Vec<&'p str> {
    let all = page.split("```").skip(1).step_by(2);
    all.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
fn the_manual_goes_from_real_findings_to_their_fixes() {
    replay(include_str!("../../../docs/debugging.md"), "sum.mlir", 3);
    replay(include_str!("../../../README.md"), "reverse.mlir", 1);
}

fn replay(page: &str, file: &str, least_sessions: usize) {
    let (folder, mut source) = (tempfile::tempdir().unwrap(), blocks(page, "mlir")[0].to_owned());
    let (sessions, mut fixes) = (blocks(page, "console"), blocks(page, "diff").into_iter());
    assert!(sessions.len() >= least_sessions);
    for session in sessions {
        std::fs::write(folder.path().join(file), &source).unwrap();
        let (words, shown) = session.strip_prefix("$ gputarget ").unwrap().split_once('\n').unwrap();
        let ran = run(command(words).current_dir(folder.path()), "");
        assert_eq!((ran.out + &ran.err).trim_end(), shown.trim_end());
        assert_eq!(ran.code, Some(shown.contains("error: ").into()));
        if let Some(fix) = fixes.next() {
            let side = |other| {
                fix.lines()
                    .filter(|line| !line.starts_with(other))
                    .map(|line| format!("{}\n", &line[1..]))
                    .collect::<String>()
            };
            source = source.replace(&side('+'), &side('-'));
        }
    }
}

#[test]
fn line_tables_reach_the_binary_and_change_no_instruction() {
    let source = gpu_kernel("%in: memref<64xf32>, %out: memref<64xf32>", SCALE);
    for name in ["h100", "mi300x"] {
        let compile = |words: &str| run(&mut command(&format!("compile - --target {name} {words}")), &source);
        let code = |ran: Ran| {
            let is_instruction =
                |line: &&str| line.strip_prefix('\t').is_some_and(|it| it.starts_with(char::is_lowercase));
            ran.out.lines().filter(is_instruction).map(String::from).collect::<Vec<_>>()
        };
        assert_eq!(code(compile("-g")), code(compile("")));
        let binary = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(compile(&format!("-g --emit bin -o {}", binary.path().display())).code, Some(0));
        let table = output(llvm("llvm-dwarfdump").arg("--debug-line").arg(binary.path()), "");
        let has_line = |line: &str| {
            table.lines().any(|row| row.starts_with("0x") && row.split_whitespace().nth(1) == Some(line))
        };
        assert!(table.contains("<stdin>") && has_line("2") && has_line("4"), "{table}");
    }
}

#[test]
fn llvms_errors_have_the_position_of_the_operation() {
    for (name, body) in [
        ("sm_50", "%r = llvm.call_intrinsic \"llvm.nvvm.redux.sync.add\"(%v, %v) : (i32, i32) -> i32"),
        ("gfx900", "%r = llvm.call_intrinsic \"llvm.amdgcn.s.get.waveid.in.workgroup\"() : () -> i32"),
        ("gfx900", "%r = llvm.inline_asm \"\", \"=Q\" : () -> i32"),
        (
            "sm_50",
            "%q = llvm.alloca %v x i32 : (i32) -> !llvm.ptr llvm.store volatile %v, %q : i32, !llvm.ptr %r = llvm.add %v, %v : i32",
        ),
    ] {
        let source = gpu_kernel(
            "%v: i32, %p: !llvm.ptr<1>",
            &format!("\n{body}\nllvm.store %r, %p : i32, !llvm.ptr<1>"),
        );
        refused(compile(&source, name, Format::Assembly), &["in.mlir:3:6: "]);
    }
}
