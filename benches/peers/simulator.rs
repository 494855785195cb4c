//! `gputarget run` beside the same computation in scalar C, both as whole commands.

use crate::{
    Result,
    kernels::{Example, attention},
    measure::{Goal::*, *},
};
use gputarget::{Argument, ElementType, Target, half::f16, new_context};
use std::{fs, path::Path, process::Command};

const TARGETS: [&str; 4] = ["a100", "h100", "mi300x", "rx7900xtx"];
const TOKENS: u32 = 4096;

/// A kernel's inputs, and a buffer like them for its result.
struct Job {
    name: &'static str,
    inputs: Vec<Argument>,
    tolerance: f32,
    rounds: usize,
    goal: f64,
}

fn floats(buffer: &Argument) -> Result<Vec<f32>> {
    match buffer.element() {
        ElementType::F16 => Ok(buffer.to_vec::<f16>()?.into_iter().map(f32::from).collect()),
        _ => Ok(buffer.to_vec()?),
    }
}

impl Job {
    /// `kernel` is the file with its launch, and `last` the arguments after the buffers.
    fn compare(&self, folder: &Path, target: &str, kernel: &[&str], last: &[&str]) -> Result {
        let (mut ours, mut all) = (gputarget(), Vec::new());
        ours.arg("run").args(kernel).args(["--target", target, "--save", "saved"]).current_dir(folder);
        for (index, input) in self.inputs.iter().enumerate() {
            fs::write(folder.join(format!("{index}.npy")), input.to_npy())?;
            all.extend(floats(input)?.into_iter().flat_map(f32::to_le_bytes));
            ours.args(["--arg", &format!("@{index}.npy")]);
        }
        ours.args(["--arg", "@0.npy"]).args(last.iter().flat_map(|argument| ["--arg", argument]));
        fs::write(folder.join("floats"), all)?;
        let scalar = || -> Result<Command> {
            let mut scalar = Command::new(folder.join("scalar"));
            scalar.arg(self.name).stdin(fs::File::open(folder.join("floats"))?);
            Ok(scalar)
        };
        let times = in_turns(
            self.rounds,
            || Ok(process(&mut ours)?.seconds),
            || Ok(process(&mut scalar()?)?.seconds),
        )?;

        let saved = fs::read(folder.join(format!("saved/arg{}.npy", self.inputs.len())))?;
        let (got, expected) = (floats(&Argument::from_npy(&saved)?)?, scalar()?.output()?.stdout);
        let expected: Vec<_> =
            expected.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
        if got.len() != expected.len()
            || !got.iter().zip(expected).all(|(a, b)| (a - b).abs() <= self.tolerance)
        {
            return Err(format!("the {} on {target} differs from C's", self.name).into());
        }
        report(
            &format!("gputarget run / scalar C, {}, {target}", self.name),
            &[times],
            "ms",
            AtMost(self.goal),
        );
        Ok(())
    }
}

pub fn run() -> Result {
    let temporary = tempfile::tempdir()?;
    let (folder, sources) = (temporary.path(), concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers"));
    let mut clang = Command::new(toolchain("llvm/bin/clang"));
    clang.args([
        "-O2",
        "-fno-vectorize",
        "-fno-slp-vectorize",
        "-ffp-contract=off",
        &format!("{sources}/scalar.c"),
    ]);
    output(clang.args(["-lm", "-o"]).arg(folder.join("scalar")))?;
    let random = |element, shape: &[u64], count| -> Result<Vec<_>> {
        (0..count).map(|seed| Ok(Argument::random(element, shape, seed)?)).collect()
    };

    let inputs = random(ElementType::F32, &[256, 256], 2)?;
    let (job, file) = (
        Job { name: "product", inputs, tolerance: 0.0, rounds: 15, goal: 6.0 },
        format!("{sources}/product.mlir"),
    );
    for name in TARGETS {
        job.compare(folder, name, &[&file, "--grid", "16,16", "--block", "16,16"], &[])?;
    }

    let inputs = random(ElementType::F16, &[1, TOKENS.into(), attention::HEAD.into()], 3)?;
    let job = Job { name: "attention", inputs, tolerance: 1e-3, rounds: 3, goal: 3.0 };
    for name in TARGETS {
        let (context, target) = (new_context(), name.parse::<Target>()?);
        fs::write(
            folder.join("attention.mlir"),
            Example::Attention.build(&context, &target)?.as_operation().to_string(),
        )?;
        let [grid, block] =
            [TOKENS / attention::QUERIES, attention::config(&target)?.threads()].map(|it| it.to_string());
        let last = ["same=1", "same=2", &format!("i32={TOKENS}")];
        job.compare(folder, name, &["attention.mlir", "--grid", &grid, "--block", &block], &last)?;
    }
    Ok(())
}
