//! Which operations we lower ourselves, before and after upstream's conversions.

use super::{
    LowerError, atomics, complex, floats, generic, gpu, integer,
    lanes::{self, Members},
    math, memref, print,
    replacement::apply,
    vectors,
};
use crate::{
    emit::{
        Builder, EmitError, Emitter, OperandKind,
        backend::Backend,
        lowering::{Origin, Recipe, Replacement},
    },
    ir::{Cx, Op, OpExt, TypeExt},
};
use melior::ir::{TypeLike, Value, ValueLike, operation::OperationLike};

/// Marks the operations that were in the LLVM dialect before upstream's conversions, and so mean what they say.
const STATED: &str = "gputarget.stated";

/// Replaces every operation that the emitter does better than upstream, or that upstream cannot do.
pub fn input<'c: 'a, 'a>(emitter: &'a Emitter<'c, 'a>, module: Op<'c, 'a>) -> Result<(), LowerError> {
    let (backend, members) = (emitter.backend(), Members::of(emitter, module)?);
    backend.prepare_input(module);
    // A reduction's region is erased with it.
    let in_reduction = |op: Op| op.parent_operation().is_some_and(|parent| parent.kind() == "gpu.all_reduce");
    for op in module.descendants().filter(|&op| !in_reduction(op)).collect::<Vec<_>>() {
        match op.kind() {
            "gpu.shuffle"
            | "gpu.rotate"
            | "gpu.subgroup_broadcast"
            | "gpu.subgroup_reduce"
            | "gpu.all_reduce" => apply(emitter, op, |b, op| lanes::rewrite(b, op, &members))?,
            _ => for_input(backend, op).map_or(Ok(()), |recipe| apply(emitter, op, recipe))?,
        }
    }
    Ok(())
}

/// Runs upstream's conversions, and repairs what they make.
pub fn around_conversions<'c: 'a, 'a>(
    emitter: &'a Emitter<'c, 'a>,
    module: Op<'c, 'a>,
    convert: impl FnOnce() -> Result<(), LowerError>,
) -> Result<(), LowerError> {
    let backend = emitter.backend();
    let needs_mark = |op: &Op| for_made(backend, *op).is_some();
    module.descendants().filter(needs_mark).for_each(|op| op.set(STATED, Cx::of(op).unit()));
    convert()?;
    for op in module.descendants().collect::<Vec<_>>() {
        let recipe = for_made(backend, op).filter(|_| op.get(STATED).inspect(|_| op.unset(STATED)).is_none());
        recipe.or_else(|| for_llvm(backend, op)).map_or(Ok(()), |recipe| apply(emitter, op, recipe))?;
    }
    Ok(())
}

fn for_input<'c: 'a, 'a>(backend: &dyn Backend, op: Op<'c, 'a>) -> Option<Recipe<'c, 'a>> {
    Some(match op.kind().split_once('.')? {
        ("gpu", "printf") => print::rewrite_printf,
        ("gpu", name) if name.starts_with("subgroup_mma") => matrix,
        ("gpu", _) | ("cf", "assert") => gpu::rewrite,
        ("memref", "atomic_rmw") => atomics::rewrite_memref,
        ("memref", "generic_atomic_rmw") => atomics::rewrite_generic,
        ("memref", _) => memref::rewrite,
        ("complex", _) => complex::rewrite,
        ("vector", "print") => print::rewrite_vector_print,
        ("vector", "load") => vectors::rewrite_load,
        ("vector", "store") => vectors::rewrite_store,
        ("vector", "type_cast") => vectors::check_type_cast,
        ("vector", "contract") => {
            |b, op| floats::promote::rewrite(b, op, |op| vectors::extend_factors(b, op))
        }
        ("vector", "reduction" | "fma" | "outerproduct") => {
            |b, op| floats::promote::rewrite(b, op, |_| Ok(None))
        }
        ("arith", "constant" | "select") => return None,
        ("arith", "bitcast") => floats::convert::rewrite_bitcast,
        ("arith" | "math", name) if name != "negf" && has_wide_float(op).is_some() => refuse_wide_float,
        ("arith", "extf" | "truncf" | "scaling_extf" | "scaling_truncf") => floats::convert::rewrite,
        ("arith", "sitofp" | "uitofp" | "fptosi" | "fptoui") => floats::integers::rewrite,
        ("arith", "ceildivsi" | "ceildivui" | "floordivsi")
        | ("index", "ceildivs" | "ceildivu" | "floordivs") => integer::rewrite_rounding_division,
        ("arith", "addui_extended" | "mulsi_extended" | "mului_extended") => integer::rewrite_flattened,
        ("math", "fma") => fma,
        ("math", _) | ("arith", "remf" | "maxnumf" | "minnumf") => {
            |b, op| floats::promote::rewrite(b, op, |op| math::rewrite(b, op))
        }
        ("arith", _) if floats::promote::format_of(op).is_some() => {
            |b, op| floats::promote::rewrite(b, op, |_| Ok(None))
        }
        _ => return backend.recipe(Origin::Input, op).or_else(|| for_llvm(backend, op)),
    })
}

/// For the LLVM dialect, whether the input has it or upstream made it.
fn for_llvm<'c: 'a, 'a>(backend: &dyn Backend, op: Op<'c, 'a>) -> Option<Recipe<'c, 'a>> {
    let Some(name) = op.kind().strip_prefix("llvm.") else { return backend.recipe(Origin::Any, op) };
    Some(match name {
        "intr.stacksave" | "intr.stackrestore" => generic::rewrite_stack_pointer,
        "alloca" => generic::rewrite_alloca,
        "sitofp" | "uitofp" | "fptosi" | "fptoui" => floats::integers::rewrite,
        "intr.fma" => fma,
        "call_intrinsic" if is_fma(op) => fma,
        "frem" | "call_intrinsic" => math::rewrite,
        name if name.starts_with("intr.") => math::rewrite,
        _ => return backend.recipe(Origin::Any, op),
    })
}

/// For what upstream made.
fn for_made<'c: 'a, 'a>(backend: &dyn Backend, op: Op<'c, 'a>) -> Option<Recipe<'c, 'a>> {
    Some(match op.kind() {
        "llvm.insertvalue" => memref::repair_descriptor,
        "llvm.atomicrmw" | "llvm.cmpxchg" => atomics::relax,
        "llvm.load"
        | "llvm.store"
        | "llvm.intr.masked.load"
        | "llvm.intr.masked.store"
        | "llvm.intr.masked.expandload"
        | "llvm.intr.masked.compressstore" => vectors::pad_elements,
        _ => return backend.recipe(Origin::Upstream, op),
    })
}

fn matrix<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    if b.target().wgp().mma.is_empty() {
        let advice = "it has no matrix instructions; the oldest architectures that do are sm_70 and gfx908";
        return Err(EmitError::unsupported("`gpu.subgroup_mma_*`", b.target(), advice));
    }
    b.backend().matrix_recipe()(b, op)
}

fn is_fma(call: Op) -> bool {
    let is_named =
        call.text("intrin").is_some_and(|name| name == "llvm.fma" || name.starts_with("llvm.fma."));
    let is_alike = |result: Value| call.inputs().iter().map(Value::r#type).eq([result.r#type(); 3]);
    is_named && call.outputs().first().copied().is_some_and(is_alike)
}

fn fma<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    floats::promote::rewrite_fma(b, op)?.map_or_else(|| math::rewrite(b, op), |sum| Ok(Some(sum)))
}

fn has_wide_float<'c>(op: Op<'c, '_>) -> Option<melior::ir::Type<'c>> {
    let mut elements = op.inputs().into_iter().chain(op.outputs()).map(|value| value.r#type().element());
    elements.find(|element| element.is_float() && element.scalar_bits() > Some(64))
}

fn refuse_wide_float<'c: 'a, 'a>(_: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let refuse =
        |found| Err(OperandKind::Type.error("arithmetic on a GPU", "floats of at most 64 bits", found));
    has_wide_float(op).map_or(Ok(None), refuse)
}
