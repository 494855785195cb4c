//! CUDA's arithmetic as nvcc compiles it, against the host's processor and CUDA's headers compiled for the host.

mod forms;
pub mod on_gpu;

use crate::support::*;
use gputarget::*;
use std::{path::Path, process::Command};

#[test]
fn cudas_arithmetic_gives_what_the_host_does() {
    let rows = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/all/cuda_arithmetic/rows.cu");
    let folder = tempfile::tempdir().unwrap();
    let [judge, ptx] = ["judge", "rows.ptx"].map(|name| folder.path().join(name));
    let flags = ["-xc++", "-w", "-frounding-math", "-ffp-contract=off", "-DBLACKWELL", "-I"];
    output(
        Command::new("c++")
            .args(flags)
            .arg(toolchain("nvidia/cu13/include"))
            .arg(&rows)
            .arg("-o")
            .arg(&judge),
        "",
    );
    let judged = output(&mut Command::new(judge), "");

    for (name, define, kernels) in [("sm_89", "-UBLACKWELL", 480), ("sm_100a", "-DBLACKWELL", 485)] {
        let mut nvcc = Command::new(toolchain("nvidia/cu13/bin/nvcc"));
        output(nvcc.args(["-ptx", "-w", define, "-arch", name, "-o"]).args([&ptx, &rows]), "");
        let program = Device::simulator()
            .load_ptx(&target(name), std::fs::read(&ptx).unwrap(), "rows.ptx")
            .unwrap_or_else(|error| panic!("{name}: {error}"));
        assert!(program.kernels().count() >= kernels);
        let lines = judged.lines().take(program.kernels().count());
        let wrong: Vec<_> = lines.filter_map(|line| difference(&program, line)).collect();
        assert!(wrong.is_empty(), "on {name}:\n{}", wrong.join("\n"));
    }
}

/// Runs the kernel of one of the host's lines.
fn difference(program: &Program, line: &str) -> Option<String> {
    let [kernel, expression, numbers] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
    let numbers: Vec<_> =
        numbers.split_terminator(' ').map(|hex| u64::from_str_radix(hex, 16).unwrap()).collect();
    let threads = numbers.as_chunks::<4>().0;
    let operands: Vec<_> = threads.iter().flat_map(|&[a, b, c, _]| [a, b, c]).collect();
    let mut arguments = [Argument::buffer(&operands), Argument::buffer(&vec![0_u64; threads.len()])];
    let launch = Launch::new([1; 3], [threads.len() as u32, 1, 1]);
    program.launch(kernel, &launch, &mut arguments).unwrap_or_else(|error| panic!("{expression}: {error}"));
    let results = arguments[1].to_vec::<u64>().unwrap();
    let ([a, b, c, expected], got) = threads.iter().zip(results).find(|(thread, got)| thread[3] != *got)?;
    Some(format!("{kernel}: {expression} of {a:#x}, {b:#x}, {c:#x} is {got:#x}, not {expected:#x}"))
}
