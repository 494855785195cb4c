use crate::support::*;
use gputarget::*;
use serde_json::Value;
use std::{fs, process::Stdio};

const SOFTMAX: &str = "examples/mlir/softmax.mlir";

#[track_caller]
fn prints(arguments: &str) -> String {
    output(&mut command(arguments), "")
}

#[track_caller]
fn fails(arguments: &str, input: &str, code: i32, parts: &[&str]) {
    let ran = run(&mut command(arguments), input);
    assert_eq!((ran.code, &*ran.out), (Some(code), ""), "{arguments}: {}", ran.err);
    assert_has(ran.err, parts);
}

fn json(arguments: &str) -> Value {
    serde_json::from_str(&prints(arguments)).unwrap()
}

#[test]
fn list_show_and_occupancy_print_tables_and_json() {
    let table = prints("list");
    let column = table.find("VENDOR").unwrap();
    assert!(
        table.lines().all(|line| line[column - 1..].starts_with(' ') && !line[column..].starts_with(' '))
    );
    assert_eq!(json("list --json").as_array().unwrap().len(), table.lines().count() - 1);
    assert_eq!(json("list --api metal --json")[0]["name"], "apple");
    assert_has(prints("show MI300X"), &["gfx942", "304", "source"]);
    assert_eq!(json("show rx7900xtx --wave 64 --json")["subgroup_size"], 64);
    assert_has(prints("occupancy h100 --threads 256 --registers 64"), &["32 of 64", "registers"]);
    assert_eq!(
        json("occupancy a100 --threads 128 --registers 32 --shared 40000 --json")["limiter"],
        "shared_memory"
    );
}

#[test]
fn show_has_headings_and_units() {
    let words = |name| prints(&format!("show {name}")).split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(
        words("h100"),
        &["Chip processors 132", "bandwidth 3.35 TB/s", "shared memory 227 KiB", "capability 9.0"],
    );
    assert_has(
        words("mi300x"),
        &["Launch limits subgroup 64 lanes", "1024 x 1024 x 1024", "L3 cache 256 MiB"],
    );
    assert!(!words("gfx90a").contains("Chip"));
}

#[test]
fn list_keeps_the_targets_that_have_every_word() {
    let listed = |filter| json(&format!("list {filter} --json")).as_array().unwrap().clone();
    let hoppers = listed("HOPPER");
    assert!(hoppers.iter().all(|it| it["arch"].as_str().unwrap().starts_with("sm_90")));
    assert!(hoppers.iter().any(|it| it["name"] == "h100"));
    assert_eq!(listed("radeon 7900-XTX").iter().map(|it| &it["name"]).collect::<Vec<_>>(), ["rx7900xtx"]);
    assert!(listed("cdna3").iter().any(|it| it["name"] == "mi300x"));
    assert!(listed("amd hopper").is_empty());
    fails("list amd hopper", "", 1, &["no listed target matches `amd hopper`"]);
}

#[test]
fn bash_completes_commands_options_and_targets() {
    let script = prints("completions bash");
    for (line, expected) in
        [("occ", "occupancy"), ("run --che", "--check"), ("compile --target mi300x", "mi300x")]
    {
        let ask = format!(
            "COMP_WORDS=(gputarget {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _gputarget gputarget ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[0]}}"
        );
        assert_eq!(
            output(&mut std::process::Command::new("bash"), format!("{script}\n{ask}")).trim(),
            expected
        );
    }
    assert_has(prints("completions fish"), &["-l target", "h100"]);
}

#[test]
fn attr_prints_each_form_on_one_line() {
    for (arguments, start) in [
        ("h100", "#gputarget.target<arch = \"sm_90a\", features = \"+ptx84\""),
        ("h100 --cuda 12.2 --format nvvm", "#nvvm.target<chip = \"sm_90a\", features = \"+ptx80\""),
        (
            "mi300x --format iree --features -xnack",
            "#iree_gpu.target<arch = \"gfx942\", features = \"-xnack\"",
        ),
        ("gfx90a:xnack+ --format rocdl", "#rocdl.target<chip = \"gfx90a\""),
        ("rtx4090 --format spirv", "#spirv.target_env<"),
    ] {
        let line = prints(&format!("attr {arguments}"));
        assert!(line.starts_with(start) && line.lines().count() == 1, "{line}");
    }
    assert_eq!(
        output(&mut command("attr --from-iree -"), prints("attr mi300x --format iree")),
        prints("attr mi300x")
    );
}

#[test]
fn a_targets_file_needs_no_rebuild() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("t.toml"), "format = 1\n[[target]]\nname = 'mine'\ninherits = 'l4'")
        .unwrap();
    assert_has(
        output(command("attr mine --targets-file t.toml").current_dir(&folder), ""),
        &["sm_89", "sku = \"mine\""],
    );
}

#[test]
fn compile_emits_each_stage_and_follows_the_modules_attribute() {
    for (emit, part) in [
        ("--emit mlir", "llvm.func @softmax"),
        ("--emit llvm -O1", "define ptx_kernel"),
        ("", ".visible .entry softmax"),
    ] {
        assert_has(prints(&format!("compile {SOFTMAX} --target h100 {emit}")), &[part]);
    }
    let lowered = prints(&format!("compile {SOFTMAX} --target gfx90a:xnack- --emit mlir"));
    assert_has(output(&mut command("compile -"), &lowered), &["gfx90a:xnack-"]);
    assert!(run(&mut command("compile - --emit bin"), &lowered).bytes.starts_with(b"\x7fELF"));
}

#[test]
fn several_targets_go_into_a_folder_and_stand_side_by_side_in_the_report() {
    let folder = tempfile::tempdir().unwrap();
    let report = output(
        command(&format!("compile {SOFTMAX} --target h100 --target mi300x --emit bin --report -o"))
            .arg(folder.path().join("out")),
        "",
    );
    assert_eq!(
        report.lines().next().unwrap().split_whitespace().collect::<Vec<_>>(),
        ["softmax", "h100", "mi300x"]
    );
    assert_has(report, &["registers", "spill bytes", "occupancy", "limited by"]);
    for file in ["out/kernels.h100.cubin", "out/kernels.mi300x.hsaco"] {
        assert!(fs::read(folder.path().join(file)).unwrap().starts_with(b"\x7fELF"));
    }
}

#[test]
fn a_failed_compile_leaves_the_output_file_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.ptx"), "earlier").unwrap();
    assert_eq!(
        run(command("compile - --target h100 -o k.ptx").current_dir(&folder), "nonsense").code,
        Some(1)
    );
    assert_eq!(fs::read_to_string(folder.path().join("k.ptx")).unwrap(), "earlier");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn run_prints_buffers_or_saves_them_and_reads_them_back() {
    let folder = tempfile::tempdir().unwrap();
    let transpose = "run examples/mlir/transpose.mlir --target mi300x --grid 1 --block 32,8";
    let first = format!("{transpose} --arg 2x3xf32=1,2,3,4,5,0.1 --arg 3x2xf32=0");
    assert_eq!(prints(&first), "2x3xf32=1,2,3,4,5,0.1\n3x2xf32=1,4,2,5,3,0.1\n");
    assert_eq!(output(command(&first).arg("--save").arg(folder.path()), ""), "");
    let saved = format!("@{}", folder.path().join("arg1.npy").display());
    assert_has(
        output(command(transpose).args(["--arg", &saved, "--arg", "2x3xf32=0"]), ""),
        &["\n2x3xf32=1,2,3,4,5,0.1\n"],
    );
    assert_eq!(Argument::from_npy(&fs::read(&saved[1..]).unwrap()).unwrap().shape(), Some(&[3, 2][..]));
}

#[test]
fn errors_exit_with_1_and_usage_errors_with_2() {
    let out_of_bounds =
        gpu_kernel("%m: memref<2xindex>", "%i = gpu.thread_id x\nmemref.store %i, %m[%i] : memref<2xindex>");
    fails("show h10", "", 1, &["did you mean", "h100"]);
    fails("attr gfx942 --wave 32", "", 1, &["subgroup size 32"]);
    fails("compile no-such.mlir --target h100", "", 1, &["cannot read no-such.mlir"]);
    fails("compile -", &out_of_bounds, 1, &["no target"]);
    fails("compile - --target apple", &out_of_bounds, 1, &["--format spirv"]);
    fails("compile - --target h100", &"(".repeat(1 << 20), 1, &["512 deep"]);
    fails(
        "run - --target h100 --grid 1 --block 3 --arg 2xindex=0",
        &out_of_bounds,
        1,
        &["thread [2, 0, 0]", "out of bounds"],
    );
    fails(
        "run - --target h100 --grid 1 --block 2 --arg 2xindex=0 --step-limit 1",
        &out_of_bounds,
        1,
        &["step limit of 1"],
    );
    fails("compile - --target h100 --target a100", &out_of_bounds, 2, &["name a folder"]);
    fails("compile - -O 4", "", 2, &["0..=3"]);
    fails("run - --grid 1,1,1,1 --block 1", "", 2, &["one to three numbers"]);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ended = command("list").stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((ended.status.code(), ended.stderr), (Some(0), Vec::new()));
}

#[test]
fn doctor_shows_where_each_part_is() {
    assert_has(
        prints("doctor"),
        &["22.", "bin/ptxas (CUDA ", "libdevice.10.bc", "ocml.bc", "ockl.bc", "CUDA", "HIP", "GPU"],
    );
}
