//! Ten times the input, up to the optimised LLVM IR that the back end takes.

use crate::{
    Result,
    kernels::Example,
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

fn long_kernel(operations: usize) -> String {
    let steps = operations.div_ceil(3);
    let step = |i: usize| {
        format!(
            "%e{i} = math.exp %x{i} : f32\n%s{i} = arith.mulf %e{i}, %x{i} : f32\n%x{} = arith.subf %s{i}, %x0 : f32\n",
            i + 1
        )
    };
    let body: String = (0..steps).map(step).collect();
    format!(
        "gpu.module @kernels {{ gpu.func @long(%m: memref<?xf32>) kernel {{\n%i = gpu.thread_id x\n%x0 = memref.load %m[%i] : memref<?xf32>\n\
         {body}memref.store %x{steps}, %m[%i] : memref<?xf32>\ngpu.return }} }}"
    )
}

type Source = fn(usize) -> String;

pub fn run() -> Result {
    // Memory is compared only where the base size needs more than the allocator's slack.
    const MEASURABLE_MIB: f64 = 8.0;
    let folder = tempfile::tempdir()?;
    let inputs: [(&str, Source, usize, usize); 4] = [
        ("kernels", many_kernels, 10, 9),
        ("kernels", many_kernels, 150, 2),
        ("operations", long_kernel, 600, 9),
        ("operations", long_kernel, 9000, 2),
    ];
    for (what, source, base, rounds) in inputs {
        let (mut times, mut memory) = (Vec::new(), Vec::new());
        for name in TARGETS {
            let mut least = [Process { seconds: f64::INFINITY, mib: f64::INFINITY }; 3];
            for (index, size) in
                (0..rounds).flat_map(|_| [1, 1 + base, 1 + 10 * base].into_iter().enumerate())
            {
                let file = folder.path().join("input.mlir");
                std::fs::write(&file, source(size))?;
                let run =
                    process(gputarget().arg("compile").arg(file).args(["--target", name, "--emit", "llvm"]))?;
                let best = &mut least[index];
                *best = Process { seconds: best.seconds.min(run.seconds), mib: best.mib.min(run.mib) };
            }
            // What a process needs for any input would hide the growth.
            let [floor, small, large] = least;
            times.push([large, small].map(|run| run.seconds - floor.seconds));
            memory.push([large, small].map(|run| run.mib - floor.mib));
        }
        report(&format!("{} {what} / {base}: time", 10 * base), &times, "ms", AtMost(12.0));
        if memory.iter().all(|[_, small]| *small > MEASURABLE_MIB) {
            report(&format!("{} {what} / {base}: memory", 10 * base), &memory, "MiB", AtMost(12.0));
        }
    }
    Ok(())
}
