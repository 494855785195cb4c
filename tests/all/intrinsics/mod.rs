//! LLVM's language and target-independent intrinsics in the simulator.

mod behaviour;
mod call;
mod coverage;
mod language;
mod sweep;
mod table;

use crate::support::*;
use gputarget::*;

const TARGETS: [&str; 2] = ["sm_80", "gfx942"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Code {
    Plain,
    Final,
}

/// Without `llvm.`.
fn intrinsic_names() -> Vec<String> {
    let header = std::fs::read_to_string(toolchain("llvm/include/llvm/IR/IntrinsicEnums.inc")).unwrap();
    let name = |line: &str| Some(line.split_once("// llvm.")?.1.split(' ').next()?.to_string());
    let names: Vec<_> = header.lines().filter_map(name).collect();
    assert!(names.len() > 400);
    names
}

/// `KERNEL` stands for the target's calling convention.
fn load_ir(code: Code, module: &str, name: &str) -> Result<Program, RunError> {
    let target = target(name);
    let convention = if target.nvidia().is_some() { "ptx_kernel" } else { "amdgpu_kernel" };
    let device = match code {
        Code::Plain => Device::simulator(),
        Code::Final => Device::simulator().with_final_code(),
    };
    device.load_llvm_ir(&Compiler::new(&target)?, module.replace("KERNEL", convention).as_bytes())
}

/// Runs `k` on a buffer of zeros.
fn launch(code: Code, module: &str, name: &str, threads: u32, words: usize) -> Result<Vec<u64>, RunError> {
    let mut arguments = [Argument::buffer(&vec![0_u64; words])];
    load_ir(code, module, name)?.launch("k", &Launch::new([1; 3], [threads, 1, 1]), &mut arguments)?;
    arguments[0].to_vec()
}

/// Code for the host calls this, and older runtimes lack it.
const ROUND_TO_BFLOAT: &str = "define bfloat @__truncsfbf2(float %x) {
  %bits = bitcast float %x to i32
  %high = lshr i32 %bits, 16
  %odd = and i32 %high, 1
  %bias = add i32 %odd, 32767
  %sum = add i32 %bits, %bias
  %rounded = lshr i32 %sum, 16
  %is_nan = fcmp uno float %x, %x
  %wide = select i1 %is_nan, i32 -1, i32 %rounded
  %narrow = trunc i32 %wide to i16
  %result = bitcast i16 %narrow to bfloat
  ret bfloat %result
}";

/// What `calls` leave in the zeros at `@out`, by `opt` with these passes and then `lli`.
fn on_host(module: &str, calls: &str, passes: &str, words: usize) -> Vec<u64> {
    let bytes = 8 * words;
    let module = format!(
        "{module}{ROUND_TO_BFLOAT}\n@out = global [{bytes} x i8] zeroinitializer, align 128\ndeclare i64 @write(i32, ptr, i64)
        define i32 @main() {{ {calls} \n call i64 @write(i32 1, ptr @out, i64 {bytes}) \n ret i32 0 }}"
    );
    let prepared = output(llvm("opt").args(["-S", "-passes", passes]), module);
    let ran = run(llvm("lli").args(["-O0", "-jit-kind=mcjit"]), prepared);
    assert_eq!((ran.code, ran.bytes.len()), (Some(0), bytes), "{}", ran.err);
    ran.bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect()
}
