//! AMD's part in lowering a user's input.

mod buffers;
mod matrices;
mod symbols;

use super::Rocdl;
use crate::{
    emit::lowering::{Lowering, Origin, Recipe, Stage},
    ir::{Op, OpExt, TypeExt},
    target::{ElementType, Feature, Target},
};
use melior::ir::{Type, Value, ValueLike};
use std::collections::HashSet;

impl Lowering for Rocdl {
    fn register_passes(&self) {
        // SAFETY: each adds one pass to MLIR's registry, which takes a pass twice.
        unsafe {
            mlir_sys::mlirRegisterConversionArithToAMDGPUConversionPass();
            mlir_sys::mlirRegisterConversionConvertGpuOpsToROCDLOps();
        }
    }

    fn gpu_conversion(&self, target: &Target, options: &str) -> String {
        format!("convert-gpu-to-rocdl{{chipset={} runtime=HIP {options}}}", chipset(target))
    }

    fn passes(&self, stage: Stage, module: Op, target: &Target) -> Vec<String> {
        if stage != Stage::First || !module.descendants().any(converts_small_float) {
            return Vec::new();
        }
        vec![
            format!("convert-arith-to-amdgpu{{chipset={}}}", chipset(target)),
            "convert-vector-to-llvm".into(),
        ]
    }

    fn recipe<'c: 'a, 'a>(&self, origin: Origin, op: Op<'c, 'a>) -> Option<Recipe<'c, 'a>> {
        Some(match (origin, op.kind().split_once('.')?) {
            (Origin::Input, ("amdgpu", name)) if name.contains("raw_buffer") => buffers::check_element,
            (Origin::Input, ("rocdl", "make.buffer.rsrc")) => buffers::check_stated,
            (Origin::Upstream, ("rocdl", "make.buffer.rsrc")) => buffers::check_derived,
            _ => return None,
        })
    }

    fn lowered_type<'c>(&self, r#type: Type<'c>, target: &Target) -> Option<Type<'c>> {
        target.amd().and_then(|_| matrices::lowered_type(r#type, target))
    }

    fn matrix_recipe<'c: 'a, 'a>(&self) -> Recipe<'c, 'a> {
        matrices::rewrite
    }

    /// The instructions take an f32, which would round an f64 twice.
    fn converts_floats(&self, target: &Target, from: ElementType, to: ElementType) -> bool {
        use ElementType::*;
        match (from, to) {
            (F8E4M3Fn | F8E5M2, F16 | Bf16 | F32 | F64) | (F16 | Bf16 | F32, F8E4M3Fn | F8E5M2) => {
                target.has(Feature::Fp8Ocp)
            }
            (F8E4M3Fnuz | F8E5M2Fnuz, F16 | Bf16 | F32 | F64)
            | (F16 | Bf16 | F32, F8E4M3Fnuz | F8E5M2Fnuz) => target.has(Feature::Fp8Fnuz),
            _ => false,
        }
    }

    fn uniform_operations(&self) -> &'static [&'static str] {
        &["rocdl.workgroup."]
    }

    fn allows_symbol(&self, name: &str, neighbours: &HashSet<String>) -> bool {
        symbols::allows(name, neighbours)
    }

    fn library_prefixes(&self) -> &'static [&'static str] {
        &["__ocml_", "__ockl_"]
    }
}

/// Upstream parses no generic name. The oldest member has what all have.
fn chipset(target: &Target) -> &str {
    target.amd().map_or(target.arch(), |processor| processor.covers.first().unwrap_or(&processor.name))
}

fn converts_small_float(op: Op) -> bool {
    let is_small = |value: Value| value.r#type().element().scalar_bits() <= Some(8);
    matches!(op.kind(), "arith.extf" | "arith.truncf")
        && op.inputs().into_iter().chain(op.outputs()).any(is_small)
}
