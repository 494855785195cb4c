//! Timing, and the lines of the report.

use crate::Result;
use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

pub const TARGETS: [&str; 2] = ["sm_90", "gfx942"];

pub fn toolchain(path: &str) -> PathBuf {
    Path::new(env!("GPUTARGET_TOOLCHAIN")).join(path)
}

pub fn gputarget() -> Command {
    Command::new(env!("CARGO_BIN_EXE_gputarget"))
}

pub fn seconds<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    let result = work()?;
    let elapsed = start.elapsed();
    drop(std::hint::black_box(result));
    Ok(elapsed.as_secs_f64())
}

#[derive(Clone, Copy)]
pub struct Process {
    pub seconds: f64,
    pub mib: f64,
}

/// The wall time and the peak resident memory of a command that succeeds.
pub fn process(command: &mut Command) -> Result<Process> {
    let start = Instant::now();
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let mut status = 0;
    // SAFETY: `rusage` is plain numbers, and the child is ours to wait for.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id().cast_signed(), &mut status, 0, &mut usage);
        usage
    };
    if status != 0 {
        return Err(format!("{command:?} failed").into());
    }
    Ok(Process { seconds: start.elapsed().as_secs_f64(), mib: usage.ru_maxrss as f64 / 1024.0 })
}

pub fn output(command: &mut Command) -> Result<String> {
    let output =
        command.output().map_err(|error| format!("{command:?}: {error}; run `scripts/setup.sh --tests`"))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() { Ok(text) } else { Err(format!("{command:?}: {text}").into()) }
}

/// The medians of two measures that take turns, so that a slow moment of the machine hits both.
pub fn in_turns(
    rounds: usize,
    mut ours: impl FnMut() -> Result<f64>,
    mut theirs: impl FnMut() -> Result<f64>,
) -> Result<[f64; 2]> {
    let pairs: Vec<[f64; 2]> = (0..=rounds).map(|_| Ok([ours()?, theirs()?])).collect::<Result<_>>()?;
    Ok([0, 1].map(|side| {
        let mut warm: Vec<f64> = pairs[1..].iter().map(|pair| pair[side]).collect();
        warm.sort_by(f64::total_cmp);
        warm[warm.len() / 2]
    }))
}

pub enum Goal {
    AtMost(f64),
    AtLeast(f64),
}

/// Prints the geometric mean of each side, and their ratio.
pub fn report(what: &str, pairs: &[[f64; 2]], unit: &str, goal: Goal) {
    let [ours, theirs] =
        [0, 1].map(|side| (pairs.iter().map(|pair| pair[side].ln()).sum::<f64>() / pairs.len() as f64).exp());
    let (ratio, scale) = (
        ours / theirs,
        [("ms", 1e3), ("us", 1e6)].iter().find(|(name, _)| *name == unit).map_or(1.0, |found| found.1),
    );
    let (is_met, goal) = match goal {
        Goal::AtMost(most) => (ratio <= most, format!("<= {most}")),
        Goal::AtLeast(least) => (ratio >= least, format!(">= {least}")),
    };
    let verdict = if is_met { "" } else { "  MISSED" };
    println!(
        "{what:58}{ratio:6.2}x  ({:.1} / {:.1} {unit}; goal {goal}){verdict}",
        ours * scale,
        theirs * scale
    );
}

/// The best runs of `gputarget compile` on inputs of a size and of ten times that. What it needs for any input would
/// hide the growth, and is taken off.
pub fn tenfold(
    source: impl Fn(usize) -> String,
    base: usize,
    rounds: usize,
    options: &[&str],
) -> Result<[Process; 2]> {
    let (folder, mut least) =
        (tempfile::tempdir()?, [Process { seconds: f64::INFINITY, mib: f64::INFINITY }; 3]);
    let file = folder.path().join("input.mlir");
    for _ in 0..rounds {
        for (best, size) in least.iter_mut().zip([1, base, 10 * base]) {
            std::fs::write(&file, source(size))?;
            let run = process(gputarget().arg("compile").arg(&file).args(options))?;
            *best = Process { seconds: best.seconds.min(run.seconds), mib: best.mib.min(run.mib) };
        }
    }
    let [floor, runs @ ..] = least;
    Ok(runs.map(|run| Process { seconds: run.seconds - floor.seconds, mib: run.mib - floor.mib }))
}
