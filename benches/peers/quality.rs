//! Our machine code beside nvcc's and clang's for the same kernels.

use crate::{
    Result,
    kernels::{
        Example,
        cases::{Case, Version},
    },
    main_loop,
    measure::{Goal::*, *},
};
use gputarget::*;
use std::{fs, path::Path, process::Command};
use strum::IntoEnumIterator;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers");

/// Those that have a twin in C.
pub fn plain_examples() -> impl Iterator<Item = Example> {
    Example::iter().filter(|example| !example.needs_matrix_instructions())
}

/// Writes a cubin, and returns what ptxas said of it.
pub fn nvcc(target: &Target, cubin: &Path) -> Result<String> {
    let mut nvcc = Command::new(toolchain("nvidia/cu13/bin/nvcc"));
    nvcc.args([
        "-O3",
        "-cubin",
        "--resource-usage",
        "-arch",
        target.arch(),
        &format!("{SOURCES}/kernels.cu"),
    ]);
    output(nvcc.arg("-o").arg(cubin))
}

/// Writes a code object, and returns clang's remarks on it. The simulator first checks that the kernels are the same.
fn clang(target: &Target, object: &Path) -> Result<String> {
    let clang = || {
        let mut clang = Command::new(toolchain("llvm/bin/clang"));
        clang.args([
            "--target=amdgcn-amd-amdhsa",
            "-O3",
            "-ffreestanding",
            "-nogpulib",
            "-Xclang",
            "-mcode-object-version=6",
        ]);
        clang.args([format!("-mcpu={}", target.arch()), format!("{SOURCES}/kernels.c")]);
        clang
    };
    output(clang().args(["-c", "-emit-llvm", "-o"]).arg(object))?;
    let program = Device::simulator().load_llvm_ir(&Compiler::new(target)?, &fs::read(object)?)?;
    for example in plain_examples() {
        if Case::new(example, Version::Emitted, target, 1)?.run(&program)? > 2e-6 {
            return Err(format!("the C version of {example} computes something else").into());
        }
    }
    let libraries = Toolkit::from_environment().find(ToolkitPart::Ocml).next().ok_or("ocml is missing")?;
    let names = [
        "ocml",
        "oclc_isa_version_942",
        "oclc_wavefrontsize64_on",
        "oclc_daz_opt_off",
        "oclc_finite_only_off",
        "oclc_unsafe_math_off",
        "oclc_correctly_rounded_sqrt_on",
    ];
    let mut linked = clang();
    for library in names
        .map(|name| libraries.with_file_name(format!("{name}.bc")))
        .iter()
        .filter(|library| library.exists())
    {
        linked.args(["-Xclang", "-mlink-builtin-bitcode", "-Xclang"]).arg(library);
    }
    output(linked.args(["-c", "-Rpass-analysis=kernel-resource-usage", "-o"]).arg(object))
}

/// The machine instructions of a kernel, without the padding after it.
fn instructions(target: &Target, binary: &Path, kernel: &str) -> Result<f64> {
    let lines: Vec<String> = main_loop::disassemble(target, binary, kernel)?.instructions;
    let is_padding =
        |line: &&String| ["NOP", "s_nop", "s_code_end"].iter().any(|padding| line.starts_with(padding));
    match lines.iter().rev().skip_while(is_padding).count() {
        0 => Err(format!("found no code of {kernel} in {}", binary.display()).into()),
        count => Ok(count as f64),
    }
}

/// The peer's registers and shared memory, from its log.
fn resources(target: &Target, log: &str, kernel: &str, threads: u32) -> Option<ResourceUse> {
    if target.nvidia().is_some() {
        let line = log
            .split_once(&format!("entry function '{kernel}'"))?
            .1
            .lines()
            .find(|line| line.contains("Used"))?;
        let before = |unit: &str| line.split_once(unit)?.0.rsplit(' ').next()?.parse().ok();
        return Some(ResourceUse::new(threads, before(" registers")?, before(" bytes smem").unwrap_or(0)));
    }
    let own = log.split_once(&format!("Function Name: {kernel} "))?.1;
    let after = |label: &str| own.split_once(label)?.1.split(' ').next()?.parse::<u32>().ok();
    let registers = after(" VGPRs: ")?.next_multiple_of(4) + after(" AGPRs: ")?;
    Some(
        ResourceUse::new(threads, registers, after("[bytes/block]: ")?)
            .with_scalar_registers(after("SGPRs: ")?),
    )
}

pub fn run() -> Result {
    let (context, folder) = (new_context(), tempfile::tempdir()?);
    let [our_file, their_file] = ["ours", "theirs"].map(|name| folder.path().join(name));
    for name in TARGETS {
        let target: Target = name.parse()?;
        let (peer, log) = match target.nvidia() {
            Some(_) => ("nvcc", nvcc(&target, &their_file)?),
            None => ("clang", clang(&target, &their_file)?),
        };
        for example in plain_examples() {
            let (kernel, compiled) = (
                example.to_string(),
                Compiler::new(&target)?.compile(&example.build(&context, &target)?, Format::Binary)?,
            );
            fs::write(&our_file, compiled.bytes())?;
            let counts =
                [instructions(&target, &our_file, &kernel)?, instructions(&target, &their_file, &kernel)?];
            report(&format!("{kernel} / {peer}'s, {name}"), &[counts], "instructions", AtMost(1.05));

            let ours = compiled.kernels()[0].report.ok_or("no report")?;
            let theirs = target.occupancy(
                &resources(&target, &log, &kernel, ours.threads).ok_or("the peer's log has no registers")?,
            )?;
            let subgroups = ours.occupancy.ok_or("no occupancy")?.subgroups;
            let verdict = if subgroups < theirs.subgroups || ours.spill_bytes > 0 { "  MISSED" } else { "" };
            println!(
                "    resident subgroups {subgroups} / {}; {} bytes spilled{verdict}",
                theirs.subgroups, ours.spill_bytes
            );
        }
    }
    Ok(())
}
