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

pub fn run() -> Result {
    for name in TARGETS {
        let (target, mut times, mut memory) = (name.parse::<Target>()?, Vec::new(), Vec::new());
        for (example, _) in Example::twins() {
            let emit = if upstream::format(&target) == Format::Binary { "bin" } else { "asm" };
            let ours =
                || process(gputarget().args(["compile", &file(example), "--target", name, "--emit", emit]));
            let pipeline = format!("--pass-pipeline={}", upstream::pipeline(&target));
            let theirs =
                || process(Command::new(toolchain("llvm/bin/mlir-opt")).args([&file(example), &pipeline]));
            let Ok(peer) = theirs() else {
                println!("  left out: mlir-opt cannot compile {example} for {name}");
                continue;
            };
            memory.push([ours()?.mib, peer.mib]);
            times.push(in_turns(11, || Ok(ours()?.seconds), || Ok(theirs()?.seconds))?);
        }
        report(&format!("gputarget compile / mlir-opt, {name}: time"), &times, "ms", AtMost(0.4));
        report(&format!("gputarget compile / mlir-opt, {name}: memory"), &memory, "MiB", AtMost(1.0));
    }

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
