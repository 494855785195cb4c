//! Upstream's conversions, each run only if the module holds something for it.

use super::{
    LowerError, MemRefAbi,
    pass_manager::{keeping_blocks_apart, run_on_device},
};
use crate::{
    emit::{
        Emitter,
        backend::BACKENDS,
        lowering::{Stage, final_prefixes},
    },
    ir::{Cx, Op, OpExt, TypeExt, arguments_of, create, replace_uses, retype},
    target::{ElementType, Target},
};
use melior::ir::{
    BlockLike, Type, TypeLike, ValueLike,
    operation::{OperationLike, OperationResult},
};
use std::collections::BTreeSet;

/// The names of the operations in a module.
pub struct Contents<'c>(BTreeSet<&'c str>);

impl<'c> Contents<'c> {
    pub fn of(module: Op<'c, '_>) -> Self {
        Self(module.descendants().map(OpExt::kind).collect())
    }

    pub fn has(&self, prefixes: &[&str]) -> bool {
        self.0.iter().any(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
    }

    pub fn is_lowered(&self) -> bool {
        self.0.iter().all(|name| is_final(name))
    }

    fn passes(&self, table: &[(&[&str], &str)]) -> Vec<String> {
        table.iter().filter(|(prefixes, _)| self.has(prefixes)).map(|(_, pass)| (*pass).into()).collect()
    }
}

/// Whether an operation translates to LLVM IR.
pub fn is_final(name: &str) -> bool {
    name.starts_with("llvm.") || final_prefixes().any(|prefix| name.starts_with(prefix))
}

/// Turns `linalg` and `affine` into `scf`, so that our rewrites see each loop and each operation in it.
pub fn expand_to_loops(module: Op) -> Result<(), LowerError> {
    const STATED: &str = "gputarget.stated";
    let passes = Contents::of(module).passes(&[
        (&["linalg."], "convert-linalg-to-loops"),
        (&["affine.delinearize_index", "affine.linearize_index"], "affine-expand-index-ops"),
        (&["linalg.", "affine."], "lower-affine"),
    ]);
    if passes.is_empty() {
        return Ok(());
    }
    let divisions = || module.descendants().filter(|op| op.kind() == "arith.divsi").collect::<Vec<_>>();
    divisions().into_iter().for_each(|division| division.set(STATED, Cx::of(module).unit()));
    run_on_device(module, &passes)?;
    // Upstream rounds an affine quotient by dividing a magnitude. That of the least integer is right only if unsigned.
    for division in divisions() {
        let operands @ [dividend, _divisor] = division.leading_inputs();
        let of_magnitude =
            OperationResult::try_from(dividend).is_ok_and(|value| value.owner().kind() == "arith.select");
        if division.get(STATED).is_none() && of_magnitude {
            let r#type = Some(dividend.r#type());
            let unsigned = create(
                Cx::of(module),
                division.location(),
                "arith.divui",
                &operands,
                r#type,
                &[],
                Vec::new(),
            );
            let block = division.block().expect("it is inside the module");
            replace_uses(division.output(0), block.insert_operation_before(division, unsigned).output(0));
            division.erase();
        } else {
            division.unset(STATED);
        }
    }
    Ok(())
}

/// What can produce operations that we rewrite, and so must come before.
pub fn before_rewrites(module: Op) -> Vec<String> {
    let contents = Contents::of(module);
    // Upstream's passes for these vector operations run only on a `func.func`, if at all.
    if contents.has(&["vector.multi_reduction", "vector.scan", "vector.mask"]) {
        // SAFETY: the module is alive.
        keeping_blocks_apart(module, || unsafe { crate::ffi::gputargetExpandVectors(module.to_raw()) })
    }
    contents.passes(&[(&["scf.forall"], "scf-forall-to-for")])
}

/// Runs the passes of [`after_rewrites`]. The last conversion knows neither tf32 nor some of the vendors' types in a signature.
pub fn convert(module: Op, target: &Target, passes: &[String]) -> Result<(), LowerError> {
    let is_unknown = |value: melior::ir::Value| {
        let r#type = value.r#type();
        let element = r#type.as_shaped().map_or(r#type, |(_, element)| element).element();
        lowered_type(element.complex_part().unwrap_or(element), target).is_some()
    };
    let values = |op: Op<'_, '_>| {
        op.outputs().into_iter().chain(op.blocks().into_iter().flat_map(arguments_of)).any(is_unknown)
    };
    if !module.descendants().any(values) {
        return run_on_device(module, passes);
    }
    let (first, last) = passes.split_at(passes.len() - 2);
    run_on_device(module, first)?;
    retype(module, |r#type| lowered_type(r#type, target));
    run_on_device(module, last)
}

fn lowered_type<'c>(r#type: Type<'c>, target: &Target) -> Option<Type<'c>> {
    match r#type.is_tf32() {
        true => Some(Cx::of_type(r#type).element(ElementType::F32)),
        false => BACKENDS.iter().find_map(|backend| backend.lowered_type(r#type, target)),
    }
}

/// Everything else, down to the LLVM dialect.
pub fn after_rewrites(emitter: &Emitter, module: Op, abi: MemRefAbi) -> Vec<String> {
    const VIEWS: [&str; 5] = [
        "memref.subview",
        "memref.expand_shape",
        "memref.collapse_shape",
        "memref.reinterpret_cast",
        "memref.extract",
    ];
    const TRANSFERS: &str = "vector.transfer";
    const TO_BRANCHES: &str = "gputarget-lower-many-branches,convert-scf-to-cf";
    let contents = Contents::of(module);
    if contents.is_lowered() {
        return Vec::new();
    }
    // All that the emitter leaves. The vendors' conversions would first fold and simplify every operation.
    const STRUCTURED: [&str; 5] = ["scf.if", "scf.for", "scf.while", "scf.condition", "scf.yield"];
    if contents.0.iter().all(|name| is_final(name) || STRUCTURED.contains(name)) {
        let passes = [TO_BRANCHES, "convert-to-llvm{filter-dialects=arith,cf}", "reconcile-unrealized-casts"];
        return passes.map(String::from).into();
    }
    let (backend, target) = (emitter.backend(), emitter.target());
    let mut passes = backend.passes(Stage::First, module, target);
    passes.extend(contents.passes(&[
        (&[TRANSFERS], "convert-vector-to-scf{full-unroll=true}"),
        (&["memref.reshape"], "memref-expand"),
        (&VIEWS, "expand-strided-metadata"),
        (&[&VIEWS[..], &[TRANSFERS]].concat(), "lower-affine"),
        (&["vector."], "convert-vector-to-llvm"),
    ]));
    passes.extend(backend.passes(Stage::Structured, module, target));
    passes.extend(contents.passes(&[(&["scf.", TRANSFERS], TO_BRANCHES)]));
    let bare = format!("use-bare-ptr-memref-call-conv={}", abi == MemRefAbi::BarePointer);
    passes.extend([backend.gpu_conversion(target, &bare), "reconcile-unrealized-casts".into()]);
    passes
}
