//! AMD's intrinsics in the simulator.

mod arithmetic;
mod buffers;
mod builtins;
mod conversions;
mod host;
mod lanes;
mod libraries;
mod mode;

use crate::support::*;
use gputarget::*;
use rand::{RngExt, SeedableRng, rngs::SmallRng};

/// The kernel `k`, with two buffers and its thread's number in the grid, `%i`.
fn module(body: &str) -> String {
    format!(
        "target triple = \"amdgcn-amd-amdhsa\"
         define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
           %thread = call i32 @llvm.amdgcn.workitem.id.x()
           %block = call i32 @llvm.amdgcn.workgroup.id.x()
           %before = mul i32 %block, 64
           %i = add i32 %before, %thread
           {body}
           ret void
         }}\n"
    )
}

/// A kernel whose threads each make `%r` from a row of operands, `%a`, `%b` and so on.
fn by_rows(operands: &[&str], result: &str, body: &str) -> String {
    let (count, mut text) = (operands.len(), String::new());
    for (index, (r#type, name)) in operands.iter().zip('a'..).enumerate() {
        text += &format!(
            "%at.{name} = getelementptr [{count} x i64], ptr addrspace(1) %in, i32 %i, i32 {index}
             %{name} = load {type}, ptr addrspace(1) %at.{name}, align 8\n"
        );
    }
    module(&format!(
        "{text}{body}
         %at.r = getelementptr i64, ptr addrspace(1) %out, i32 %i
         store {result} %r, ptr addrspace(1) %at.r, align 8"
    ))
}

fn load_ir(name: &str, ir: &str) -> Result<Program, RunError> {
    Device::simulator().load_llvm_ir(&Compiler::new(&target(name))?, ir.as_bytes())
}

/// Up to 64 threads, or a multiple of that.
fn launch(name: &str, ir: &str, threads: usize, given: &mut [Argument]) -> Result<Outcome, RunError> {
    start(&load_ir(name, ir)?, threads, given)
}

fn load_final_ir(name: &str, ir: &str) -> Program {
    let compiler = Compiler::new(&target(name)).unwrap();
    let loaded = Device::simulator().with_final_code().load_llvm_ir(&compiler, ir.as_bytes());
    loaded.unwrap_or_else(|error| panic!("{name}: {error}\n{ir}"))
}

fn start(program: &Program, threads: usize, given: &mut [Argument]) -> Result<Outcome, RunError> {
    let threads = threads as u32;
    program.launch("k", &Launch::new([threads.div_ceil(64), 1, 1], [threads.min(64), 1, 1]), given)
}

#[track_caller]
fn results<const N: usize>(name: &str, ir: &str, rows: &[[u64; N]]) -> Vec<u64> {
    let results = load_ir(name, ir).and_then(|program| results_of(&program, rows));
    results.unwrap_or_else(|error| panic!("{name}: {error}\n{ir}"))
}

#[track_caller]
fn final_results<const N: usize>(name: &str, ir: &str, rows: &[[u64; N]]) -> Vec<u64> {
    results_of(&load_final_ir(name, ir), rows).unwrap_or_else(|error| panic!("{name}: {error}\n{ir}"))
}

fn results_of<const N: usize>(program: &Program, rows: &[[u64; N]]) -> Result<Vec<u64>, RunError> {
    let mut given = [Argument::buffer(rows.as_flattened()), Argument::buffer(&vec![0_u64; rows.len()])];
    start(program, rows.len(), &mut given)?;
    given[1].to_vec()
}

fn optimised(name: &str, passes: &str, ir: &str) -> String {
    let target = target(name);
    let options = [
        format!("-mcpu={}", target.arch()),
        format!("-mattr=+wavefrontsize{}", target.subgroup_size()),
        format!("-passes={passes}"),
    ];
    output(llvm("opt").args(options).arg("-S"), ir)
}

/// With the functions of ockl that it calls, specialised for the target.
fn linked(name: &str, ir: &str) -> String {
    let target = target(name);
    let wide = if target.subgroup_size() == 64 { "on" } else { "off" };
    let libraries = [
        "ockl".into(),
        "oclc_abi_version_600".into(),
        format!("oclc_isa_version_{}", &target.arch()[3..]),
        format!("oclc_wavefrontsize64_{wide}"),
    ];
    let libraries = libraries.map(|library| toolchain(&format!("amdgcn/bitcode/{library}.bc")));
    let linked =
        output(llvm("llvm-link").args(["-S", "--only-needed", "--internalize", "-"]).args(libraries), ir);
    optimised(name, "default<O2>", &linked)
}

/// Rows of random bits, a third of which are drawn from `edges`.
fn random_rows<const N: usize>(count: usize, edges: &[u64]) -> Vec<[u64; N]> {
    let mut random = SmallRng::seed_from_u64(12);
    let mut draw = || match random.random_range(0..3) {
        0 => edges[random.random_range(0..edges.len())],
        _ => random.random(),
    };
    (0..count).map(|_| std::array::from_fn(|_| draw())).collect()
}

const WORD_EDGES: [u64; 9] = [0, 1, 8, 31, 0x7fff_ffff, 0x8000_0000, 0xffff_ffff, 0x8080_8080, 0x7f7f_7f7f];

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn bits(value: f32) -> u64 {
    value.to_bits().into()
}
