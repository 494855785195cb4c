//! Our short pass pipeline against LLVM's own `default<O3>`.

use crate::{device, kernels::Example, support::*};
use gputarget::*;
use melior::ir::Module;
use std::collections::BTreeMap;
use strum::IntoEnumIterator;

/// Helpers, a stack array, nested loops and an invariant branch, as a front end would leave them.
const UNOPTIMISED: &str = "gpu.module @m {
  func.func @step(%sum: f32, %x: f32, %square: i1) -> f32 {
    %y = scf.if %square -> f32 {
      %product = arith.mulf %x, %x : f32
      scf.yield %product : f32
    } else { scf.yield %x : f32 }
    %next = arith.addf %sum, %y : f32
    return %next : f32
  }
  gpu.func @windows(%in: memref<?xf32>, %out: memref<?xf32>, %rounds: index, %square: i1) kernel {
    %i = gpu.global_id x
    %zero = arith.constant 0.0 : f32
    %window = memref.alloca() : memref<8xf32>
    affine.for %j = 0 to 8 {
      %at = arith.addi %i, %j : index
      %x = memref.load %in[%at] : memref<?xf32>
      memref.store %x, %window[%j] : memref<8xf32>
    }
    %total = affine.for %round = 0 to %rounds iter_args(%outer = %zero) -> f32 {
      %sum = affine.for %j = 0 to 8 iter_args(%inner = %outer) -> f32 {
        %x = memref.load %window[%j] : memref<8xf32>
        %next = func.call @step(%inner, %x, %square) : (f32, f32, i1) -> f32
        affine.yield %next : f32
      }
      %bent = math.sin %sum : f32
      affine.yield %bent : f32
    }
    memref.store %total, %out[%i] : memref<?xf32>
    gpu.return
  }
}";

fn instructions_by_function(assembly: &str) -> BTreeMap<String, f64> {
    let is_instruction = |line: &&str| {
        line.strip_prefix('\t').is_some_and(|line| line.starts_with(|c: char| c.is_lowercase() || c == '@'))
    };
    let count = |part: &str| {
        let (name, body) = part.split_once('\n').unwrap();
        (
            name.into(),
            body.split("End function").next().unwrap().lines().filter(is_instruction).count() as f64,
        )
    };
    assembly.split("Begin function ").skip(1).map(count).collect()
}

/// The code before it is optimised, and its assembly after `opt -O3` and `llc`.
pub fn through_llvms_pipeline(module: &Module, target: &Target) -> (Compiled, String) {
    let options = options(|o| o.opt_level = OptLevel::O0);
    let plain = Compiler::with_options(target, options).unwrap().compile(module, Format::LlvmIr).unwrap();
    let flags = [format!("-mcpu={}", target.arch()), format!("-mattr={}", target.features()), "-O3".into()];
    let optimised = output(llvm("opt").args(&flags).args(["-S", "-vectorize-loops=false"]), plain.bytes());
    // `llc` leaves a trap that ends its block unfinished on gfx11, so this side gets our way round that too.
    let after_trap =
        if target.amd().is_some() { "call void @llvm.amdgcn.sched.barrier(i32 0)\n" } else { "" };
    let optimised = optimised.replace("  unreachable", &format!("{after_trap}  unreachable"));
    (plain, output(llvm("llc").args(&flags), optimised))
}

/// For each kernel, our instructions over those that LLVM's pipeline leaves.
fn ratios(module: &Module, target: &Target) -> Vec<(String, f64)> {
    let (plain, assembly) = through_llvms_pipeline(module, target);
    let theirs = instructions_by_function(&assembly);
    let ours = instructions_by_function(&text_of(module, target, Format::Assembly));
    plain
        .kernels()
        .iter()
        .map(|kernel| (kernel.name.clone(), ours[&kernel.symbol] / theirs[&kernel.symbol]))
        .collect()
}

#[test]
fn our_pipeline_leaves_no_more_instructions_than_llvms() {
    let probes = device::all_probes();
    in_parallel(&["sm_90", "gfx942", "gfx1100"], |turn, name| {
        let (context, target) = (new_context(), target(name));
        let operations = probes.chunk_by(|left, right| left.operation == right.operation);
        let chosen = operations.map(|variants| &variants[(5 * turn + 2) % variants.len()]);
        let sources = Example::twins().into_iter().map(|(_, source)| source).chain([UNOPTIMISED]);
        let modules = (sources.map(|source| parse_module(&context, source, "in.mlir").unwrap()))
            .chain(Example::iter().map(|example| example.build(&context, &target).unwrap()))
            .chain([device::build(&context, &target, chosen).0]);
        let mut all: Vec<_> = modules.flat_map(|module| ratios(&module, &target)).collect();
        all.sort_by(|left, right| right.1.total_cmp(&left.1));
        let mean = (all.iter().map(|(_, ratio)| ratio.ln()).sum::<f64>() / all.len() as f64).exp();
        assert!(
            all.len() > 100 && mean <= 1.01 && all[0].1 <= 1.05,
            "{name}: {mean}, worst {:.2?}",
            &all[..5]
        );
    });
}
