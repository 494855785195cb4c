//! NVIDIA's part in lowering a user's input.

mod atomics;
mod inline_ptx;
mod symbols;
mod wmma;

use super::Nvvm;
use crate::{
    emit::lowering::{Lowering, Origin, Recipe, Stage},
    ir::{Cx, Op, OpExt, TypeExt},
    target::Target,
};
use melior::ir::Type;
use std::collections::HashSet;

impl Lowering for Nvvm {
    fn register_passes(&self) {
        // SAFETY: each adds one pass to MLIR's registry, which takes a pass twice.
        unsafe {
            mlir_sys::mlirRegisterConversionConvertGpuOpsToNVVMOps();
            mlir_sys::mlirRegisterConversionConvertNVGPUToNVVMPass();
            mlir_sys::mlirRegisterConversionConvertNVVMToLLVMPass();
        }
    }

    fn gpu_conversion(&self, _target: &Target, options: &str) -> String {
        format!("convert-gpu-to-nvvm{{{options}}}")
    }

    fn passes(&self, stage: Stage, module: Op, _target: &Target) -> Vec<String> {
        let (pass, is_work): (_, fn(&str) -> bool) = match stage {
            Stage::First => return Vec::new(),
            Stage::Structured => ("convert-nvgpu-to-nvvm", |kind| kind.starts_with("nvgpu.")),
            // Some operations have no intrinsic, and become inline PTX.
            Stage::Last => ("convert-nvvm-to-llvm", |kind| {
                kind.starts_with("nvvm.") && !kind.starts_with("nvvm.read.") && kind != "nvvm.barrier0"
            }),
        };
        Vec::from_iter(module.descendants().any(|op| is_work(op.kind())).then(|| pass.into()))
    }

    fn lowered_type<'c>(&self, r#type: Type<'c>, _target: &Target) -> Option<Type<'c>> {
        let cx = Cx::of_type(r#type);
        match r#type.kind() {
            "nvgpu.tensormap.descriptor" => Some(cx.pointer(0)),
            "nvgpu.mbarrier.token" | "nvgpu.warpgroup.descriptor" => Some(cx.i64()),
            "nvgpu.device.async.token" => Some(cx.i32()),
            _ => None,
        }
    }

    fn prepare_input(&self, module: Op) {
        wmma::record_orders(module);
    }

    fn recipe<'c: 'a, 'a>(&self, origin: Origin, op: Op<'c, 'a>) -> Option<Recipe<'c, 'a>> {
        Some(match (origin, op.kind()) {
            (Origin::Input, "llvm.atomicrmw" | "llvm.cmpxchg" | "llvm.load" | "llvm.store") => {
                atomics::rewrite
            }
            (Origin::Input, "nvvm.inline_ptx") => inline_ptx::rewrite,
            (Origin::Any, "nvvm.wmma.load") => wmma::rewrite_load,
            _ => return None,
        })
    }

    fn matrix_recipe<'c: 'a, 'a>(&self) -> Recipe<'c, 'a> {
        wmma::rewrite
    }

    fn fuses_bf16(&self, target: &Target) -> bool {
        target.nvidia().is_some_and(|sm| sm.capability >= (8, 0))
    }

    fn uniform_operations(&self) -> &'static [&'static str] {
        &[
            "nvvm.read.ptx.sreg.ctaid",
            "nvvm.read.ptx.sreg.nctaid",
            "nvvm.read.ptx.sreg.ntid",
            "nvvm.read.ptx.sreg.warpsize",
        ]
    }

    fn by_value_attributes(&self) -> &'static [&'static str] {
        &["nvvm.grid_constant"]
    }

    fn allows_symbol(&self, name: &str, neighbours: &HashSet<String>) -> bool {
        symbols::allows(name, neighbours)
    }

    fn library_prefixes(&self) -> &'static [&'static str] {
        &["__nv_"]
    }

    fn driver_callers(&self, function: &str) -> &'static [&'static str] {
        match function {
            "vprintf" => &["gpu.printf", "vector.print"],
            "__assertfail" => &["cf.assert"],
            "malloc" => &["memref.alloc"],
            "free" => &["memref.dealloc"],
            _ => &[],
        }
    }
}
