//! Ten times the input, up to the optimised LLVM IR that the back end takes.

use crate::{
    Result,
    kernels::Example,
    long_kernels::Long,
    measure::{Goal::*, *},
};

fn many_kernels(count: usize) -> String {
    let (_, kernel) = Example::Softmax
        .twin()
        .unwrap_or_default()
        .trim_end()
        .split_once("gpu.module @kernels {")
        .unwrap_or_default();
    let kernel = kernel.strip_suffix('}').unwrap_or(kernel);
    let copies: String =
        (0..count).map(|index| kernel.replace("@softmax", &format!("@softmax.{index}"))).collect();
    format!("gpu.module @kernels {{{copies}}}")
}

type Source = fn(usize) -> String;

pub fn run() -> Result {
    // Memory is compared only where the base size needs more than the allocator's slack.
    const MEASURABLE_MIB: f64 = 8.0;
    let inputs: [(&str, Source, usize, usize); 4] = [
        ("kernels", many_kernels, 10, 9),
        ("kernels", many_kernels, 150, 2),
        ("operations", |length| Long::Math.source(length), 600, 9),
        ("operations", |length| Long::Math.source(length), 9000, 2),
    ];
    for (what, source, base, rounds) in inputs {
        let (mut times, mut memory) = (Vec::new(), Vec::new());
        for name in TARGETS {
            let [small, large] = tenfold(source, base, rounds, &["--target", name, "--emit", "llvm"])?;
            times.push([large.seconds, small.seconds]);
            memory.push([large.mib, small.mib]);
        }
        report(&format!("{} {what} / {base}: time", 10 * base), &times, "ms", AtMost(12.0));
        if memory.iter().all(|[_, small]| *small > MEASURABLE_MIB) {
            report(&format!("{} {what} / {base}: memory", 10 * base), &memory, "MiB", AtMost(12.0));
        }
    }
    Ok(())
}
