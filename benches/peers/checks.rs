//! What `--check` costs.

use crate::{
    Result,
    kernels::{
        Example,
        cases::{Case, Version},
    },
    measure::{Goal::*, *},
};
use gputarget::{running::Checks, *};
use strum::IntoEnumIterator;

/// Each example in both versions, with and without the checks. A seed keeps the plain run on one core too.
pub fn time() -> Result {
    for name in ["h100", "mi300x", "rx7900xtx"] {
        let (context, target, mut pairs) = (new_context(), name.parse::<Target>()?, Vec::new());
        for example in Example::iter() {
            let parsed =
                example.twin().map(|source| parse_module(&context, source, "in.mlir")).transpose()?;
            let emitted = (Version::Emitted, example.build(&context, &target)?);
            for (version, module) in
                parsed.map(|parsed| (Version::GpuDialect, parsed)).into_iter().chain([emitted])
            {
                let case = Case::new(
                    example,
                    version,
                    &target,
                    if example.needs_matrix_instructions() { 1 } else { 4 },
                )?;
                let load = |device: Device| device.load(&Compiler::new(&target)?, &module);
                let (checked, plain) = (
                    load(Device::simulator().with_checks(Checks::default()))?,
                    load(Device::simulator().with_seed(0))?,
                );
                let launch = |program: &Program| {
                    let mut arguments = case.arguments.clone();
                    seconds(|| Ok(program.launch(&example.to_string(), &case.launch, &mut arguments)?))
                };
                pairs.push((format!("{example}"), in_turns(3, || launch(&checked), || launch(&plain))?));
            }
        }
        report(
            &format!("checks, {name}"),
            &pairs.iter().map(|it| it.1).collect::<Vec<_>>(),
            "ms",
            AtMost(5.0),
        );
        pairs.sort_by(|(_, a), (_, b)| (b[0] / b[1]).total_cmp(&(a[0] / a[1])));
        report(&format!("checks, {name}, worst: {}", pairs[0].0), &[pairs[0].1], "ms", AtMost(5.0));
    }
    Ok(())
}

/// The command's peak memory when a kernel with a barrier and an atomic that releases has ten times the threads, or the bytes.
pub fn memory() -> Result {
    const COUNT: &str = "!s = memref<256xf32, #gpu.address_space<workgroup>>
        gpu.module @m { gpu.func @count(%x: memref<?xf32>, %sum: !llvm.ptr<1>) workgroup(%s: !s) kernel {
        %t = gpu.thread_id x %g = gpu.global_id x %c0 = arith.constant 0 : index %c1 = arith.constant 1 : index
        %size = memref.dim %x, %c0 : memref<?xf32>
        %i = arith.remui %g, %size : index
        %own = memref.load %x[%i] : memref<?xf32>
        memref.store %own, %s[%t] : !s
        gpu.barrier
        %next = arith.xori %t, %c1 : index
        %other = memref.load %s[%next] : !s
        %old = llvm.atomicrmw fadd %sum, %other acq_rel : !llvm.ptr<1>, f32
        gpu.return } }";
    let file = tempfile::Builder::new().suffix(".mlir").tempfile()?;
    std::fs::write(&file, COUNT)?;
    let peak = |threads: u32, words: u32, check: &str| {
        let words = format!(
            "--target mi300x --grid {} --block 256 --arg {words}xf32=1 --arg 1xf32=0 {check}",
            threads / 256
        );
        Result::Ok(process(gputarget().arg("run").arg(file.path()).args(words.split_whitespace()))?.mib)
    };
    let added = |threads, words| Result::Ok(peak(threads, words, "--check")? - peak(threads, words, "")?);
    const WORDS: u32 = 1 << 18;
    // Even the smaller grid reads each word more often than the checks keep track of.
    let of_threads = [added(80 * WORDS, WORDS)?, added(8 * WORDS, WORDS)?];
    report("memory of checks, 10x the threads", &[of_threads], "MiB", AtMost(1.1));
    let of_bytes = [added(10 * WORDS, 10 * WORDS)?, added(WORDS, WORDS)?];
    report("memory of checks, 10x the bytes", &[of_bytes], "MiB", AtMost(11.0));
    Ok(())
}
