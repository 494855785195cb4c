//! Whole processes.

use crate::{
    Result,
    kernels::Example,
    measure::{Goal::*, *},
    upstream,
};
use gputarget::{Format, Target};
use std::process::Command;

pub const EIGHT_TARGETS: [&str; 8] =
    ["sm_75", "gfx90a", "sm_80", "gfx942", "sm_90", "gfx1100", "sm_120", "gfx1201"];

fn file(example: Example) -> String {
    format!("{}/examples/mlir/{example}.mlir", env!("CARGO_MANIFEST_DIR"))
}

fn beside_mlir_opt(kind: &str, files: &[String], goal: f64) -> Result {
    for name in TARGETS {
        let (target, mut times, mut memory) = (name.parse::<Target>()?, Vec::new(), Vec::new());
        for file in files {
            let emit = if upstream::format(&target) == Format::Binary { "bin" } else { "asm" };
            let ours = || process(gputarget().args(["compile", file, "--target", name, "--emit", emit]));
            let pipeline = format!("--pass-pipeline={}", upstream::pipeline(&target));
            let theirs = || process(Command::new(toolchain("llvm/bin/mlir-opt")).args([file, &pipeline]));
            let Ok(peer) = theirs() else {
                println!("  left out: mlir-opt cannot compile {file} for {name}");
                continue;
            };
            memory.push([ours()?.mib, peer.mib]);
            times.push(in_turns(21, || Ok(ours()?.seconds), || Ok(theirs()?.seconds))?);
        }
        report(&format!("gputarget compile / mlir-opt, {kind}, {name}: time"), &times, "ms", AtMost(goal));
        report(&format!("gputarget compile / mlir-opt, {kind}, {name}: memory"), &memory, "MiB", AtMost(1.0));
    }
    Ok(())
}

/// Has the command read from the disk, as after the machine's start. The linker leaves it cached in small pages, which the system keeps.
#[cfg(target_os = "linux")]
fn forget_the_linkers_pages() -> Result {
    use std::os::fd::AsRawFd;
    let program = std::fs::File::open(gputarget().get_program())?;
    program.sync_all()?;
    // SAFETY: the file is open, and the advice changes no contents.
    match unsafe { libc::posix_fadvise(program.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED) } {
        0 => Ok(()),
        code => Err(std::io::Error::from_raw_os_error(code).into()),
    }
}

pub fn run() -> Result {
    #[cfg(target_os = "linux")]
    forget_the_linkers_pages()?;
    beside_mlir_opt("examples", &Example::twins().map(|(example, _)| file(example)), 0.3)?;
    let small = |name| format!("{}/benches/peers/small/{name}.mlir", env!("CARGO_MANIFEST_DIR"));
    beside_mlir_opt("small", &["axpy", "activation", "gaussian"].map(small), 0.33)?;

    let time = |arguments: &[&str]| Ok(process(gputarget().args(arguments))?.seconds);
    let naming = |name| in_turns(41, || time(&["show", name]), || time(&["--version"]));
    let times: Vec<_> = ["h100", "mi300x", "Quadro P620"].into_iter().map(naming).collect::<Result<_>>()?;
    report("gputarget show / --version", &times, "ms", AtMost(1.5));

    let folder = tempfile::tempdir()?;
    let compile = |example, names: &[&str]| {
        let targets = names.iter().flat_map(|name| ["--target", name]);
        Ok(process(gputarget().args(["compile", &file(example), "-o"]).arg(folder.path()).args(targets))?
            .seconds)
    };
    let in_turn = |example| EIGHT_TARGETS.iter().map(|name| compile(example, &[name])).sum();
    let times: Vec<_> = Example::twins()
        .into_iter()
        .map(|(example, _)| in_turns(5, || in_turn(example), || compile(example, &EIGHT_TARGETS)))
        .collect::<Result<_>>()?;
    report("8 commands / one command for 8 targets", &times, "ms", AtLeast(1.7));
    Ok(())
}
