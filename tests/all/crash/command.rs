//! The command ends with a status and a sentence, whatever its input and its surroundings.

use super::empty_kernel;
use crate::support::*;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::{fs::PermissionsExt, process::ExitStatusExt},
    process::{Command, Stdio},
};

const COMPILE: &str = "compile - --target sm_90";
const KERNELS: [&str; 3] = ["elementwise", "histogram", "transpose"];

fn source(name: &str) -> Vec<u8> {
    fs::read(format!("examples/mlir/{name}.mlir")).unwrap()
}

fn bytecode(text: impl AsRef<[u8]>) -> Vec<u8> {
    let ran = run(llvm("mlir-opt").arg("--emit-bytecode"), text);
    assert_eq!(ran.code, Some(0), "{}", ran.err);
    ran.bytes
}

/// Runs a line of shell, in which `gputarget` is ours.
fn shell(line: &str) -> Command {
    let mut shell = Command::new("bash");
    let line = line.replace("gputarget", "exec \"$0\"");
    shell.args(["-c", &line, env!("CARGO_BIN_EXE_gputarget")]).env("RUST_BACKTRACE", "1");
    shell
}

#[track_caller]
fn fails_in_one_line(ran: Ran, parts: &[&str]) {
    assert_eq!((ran.code, ran.err.lines().count()), (Some(1), 1), "{}", ran.err);
    assert!(ran.err.starts_with("error: "), "{}", ran.err);
    assert_has(ran.err, parts);
}

#[test]
fn damaged_input_gives_code_or_an_error() {
    const WORDS: [&str; 10] = ["index", "<", "0", "-1", "4294967296", "[4]", "vector<", "i0", "\r", "\""];
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(11);
    let mut inputs = Vec::new();
    for text in KERNELS.map(source) {
        let whole = bytecode(&text);
        for _ in 0..25 {
            let (mut bytes, mut text) = (whole.clone(), text.clone());
            for _ in 0..random.random_range(1..4) {
                bytes[random.random_range(4..whole.len())] = random.random();
            }
            let at = random.random_range(0..text.len() - 8);
            text.splice(
                at..at + random.random_range(0..8),
                WORDS[random.random_range(0..WORDS.len())].bytes(),
            );
            inputs.extend([bytes, text]);
        }
    }
    let ir = run(&mut command(&format!("{COMPILE} --emit llvm")), source("transpose")).bytes;
    for whole in [run(llvm("opt").args(["-", "-o", "-"]), &ir).bytes, ir] {
        for _ in 0..15 {
            let mut bytes = whole.clone();
            bytes[random.random_range(4..whole.len())] = random.random();
            inputs.push(bytes);
        }
    }
    in_parallel(&inputs, |index, input| {
        let ran = run(command(COMPILE).env("RUST_BACKTRACE", "1"), input);
        let is_clean = match ran.code {
            Some(0) => ran.out.contains(".entry"),
            code => code == Some(1) && ran.err.starts_with("error: ") && !ran.err.contains("internal error"),
        };
        assert!(is_clean, "input {index} ended with {:?}: {}", ran.code, ran.err);
    });
}

/// Bytecode in which `from` is replaced. Numbers below 128 are stored as one byte, `2 * n + 1`.
fn damaged(text: &str, from: &[u8], to: &[u8]) -> Vec<u8> {
    let mut bytes = bytecode(text);
    let at = bytes.windows(from.len()).position(|window| window == from).expect("the bytecode has changed");
    bytes[at..at + to.len()].copy_from_slice(to);
    bytes
}

#[test]
fn a_crash_or_an_abort_in_mlirs_reader_is_an_error() {
    // An attribute that has no binary form is stored as text, which no guard of ours sees.
    let map = b"affine_map<(d0) -> (d0)>";
    let text = "module attributes {t.a = affine_map<(d0) -> (d0)>} {}";
    let crash = damaged(text, map, b"array<index: 1, 2, 3, 4>");
    fails_in_one_line(run(&mut command(COMPILE), crash), &["stopped by", "while parsing <stdin>", "damaged"]);

    // The rank of the type, and then its sizes.
    let text = "module attributes {t.a = tensor<1x1x1x1x1x1x1x1x1xi8>} {}";
    let abort = damaged(text, &[19, 5, 5, 5, 5, 5, 5, 5, 5], &[0, 5, 5, 5, 5, 5, 5, 5, 5]);
    let run_it = "run - --target sm_90 --grid 1 --block 1";
    fails_in_one_line(run(&mut command(run_it), abort), &["stopped by LLVM", "while parsing <stdin>"]);
}

#[test]
fn a_stack_overflow_is_an_error() {
    const DEPTH: usize = 1 << 20;
    let text = format!("module attributes {{t.a = #nvvm.target<chip = \"{}\">}} {{}}", "x".repeat(DEPTH));
    let deep = damaged(&text, b"#nvvm.target<", &vec![b'['; DEPTH]);
    // The limit makes the stack small.
    let ran = run(&mut shell(&format!("ulimit -v 1000000; gputarget {COMPILE}")), deep);
    fails_in_one_line(ran, &["out of stack", "while parsing <stdin>"]);
}

#[test]
fn an_endless_loop_in_mlirs_reader_is_an_error() {
    // A list of seven, whose first member is made the list itself. Of the numbers, one is its own.
    let whole = bytecode("module attributes {t.a = [unit, unit, unit, unit, unit, unit, unit]} {}");
    let is_list = |bytes: &[u8]| bytes[0] == 15 && bytes[1..].iter().all(|&member| member == bytes[1]);
    let first = whole.windows(8).position(is_list).expect("the bytecode has changed") + 1;
    let with_member = |number: u8| {
        let mut bytes = whole.clone();
        bytes[first] = 2 * number + 1;
        run(&mut command(COMPILE), bytes)
    };
    let hung = (0..8).map(with_member).find(|ran| ran.err.contains("gave up"));
    fails_in_one_line(hung.expect("MLIR no longer loops here"), &["processor time", "while parsing <stdin>"]);
}

#[test]
fn waiting_is_not_a_hang() {
    let waited = run(&mut shell(&format!("(sleep 2.5; cat) | gputarget {COMPILE}")), empty_kernel());
    assert_eq!((waited.code, &*waited.err), (Some(0), ""));
}

#[test]
fn running_out_of_memory_or_time_is_an_error() {
    let kernel = gpu_kernel("%p: !llvm.ptr", "");
    let launch = "gputarget run - --target sm_90 --block 1";
    fails_in_one_line(
        run(&mut shell(&format!("ulimit -v 1000000; {launch} --grid 1 --arg 1000000000xi8=1")), &kernel),
        &["out of memory", "1000000000 bytes", "while reading the argument"],
    );
    fails_in_one_line(
        run(&mut shell(&format!("ulimit -St 1; {launch} --grid 500000000 --arg 1xi8")), &kernel),
        &["limit on processor time", "while running the kernel `m::k`"],
    );
    fails_in_one_line(
        run(&mut shell(&format!("{launch} --grid 1 --arg @/dev/zero")), &kernel),
        &["no .npy file"],
    );
}

#[test]
fn a_buffer_is_saved_without_a_copy() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/dev/null", folder.path().join("arg0.npy")).unwrap();
    let line =
        "ulimit -v 2500000; gputarget run - --target sm_90 --grid 1 --block 1 --arg 1400000000xi8 --save .";
    output(shell(line).current_dir(&folder), gpu_kernel("%p: !llvm.ptr", ""));
}

#[test]
fn an_output_that_takes_nothing_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    for (line, parts) in [
        (format!("gputarget {COMPILE} >/dev/full"), ["standard output", "No space"]),
        ("gputarget --help >/dev/full".into(), ["standard output", "No space"]),
        (format!("gputarget {COMPILE} >&-"), ["standard output", "closed"]),
        (format!("ulimit -f 0; gputarget {COMPILE} -o k.ptx"), ["k.ptx", "too large"]),
    ] {
        fails_in_one_line(run(shell(&line).current_dir(&folder), empty_kernel()), &parts);
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    assert_eq!(run(&mut shell("gputarget show h10 2>/dev/full"), "").code, Some(1));
}

#[test]
fn an_interrupt_stops_the_command_and_its_tools() {
    for signal in [libc::SIGTERM, libc::SIGINT] {
        let folder = tempfile::tempdir().unwrap();
        let (ptxas, pipe) = (folder.path().join("bin/ptxas"), folder.path().join("pipe"));
        fs::create_dir(folder.path().join("bin")).unwrap();
        output(Command::new("mkfifo").arg(&pipe), "");
        let script = format!(
            "#!/bin/sh\n[ $1 = --version ] && echo 'Cuda compilation tools, release 12.9, V12.9.86' && exit
            (echo started; sleep 20; echo survived) >'{}'\nexit 1\n",
            pipe.display()
        );
        fs::write(&ptxas, script).unwrap();
        fs::set_permissions(&ptxas, fs::Permissions::from_mode(0o755)).unwrap();

        let mut compile = command(&format!("{COMPILE} --emit bin"));
        compile.env("GPUTARGET_TOOLCHAIN", folder.path()).env("CUDA_HOME", folder.path());
        // SAFETY: the call is safe after a fork. A test run in the background inherits an ignored SIGINT.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut compile, move || {
                libc::signal(signal, libc::SIG_DFL);
                Ok(())
            })
        };
        let mut child = compile.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(empty_kernel().as_bytes()).unwrap();
        let (sender, said) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(fs::File::open(pipe).unwrap())
                .lines()
                .try_for_each(|line| sender.send(line.unwrap()))
        });
        let started = said.recv_timeout(std::time::Duration::from_secs(60));
        // SAFETY: the process is our child, and has not been waited for.
        unsafe { libc::kill(child.id() as libc::pid_t, signal) };
        let ended = child.wait_with_output().unwrap();
        assert_eq!((started.as_deref(), &*String::from_utf8_lossy(&ended.stderr)), (Ok("started"), ""));
        assert_eq!((ended.status.signal(), said.recv().ok()), (Some(signal), None));
    }
}
