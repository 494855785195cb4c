//! From the `gpu` dialect and its companions to the LLVM dialect of one target.

#[cfg(feature = "run")]
pub(crate) mod array_names;
mod atomics;
mod clusters;
mod complex;
mod entry;
mod error;
pub(crate) mod fields;
mod floats;
mod forall;
mod generic;
mod gpu;
mod input;
mod integer;
pub(crate) mod kernel;
mod lanes;
mod locations;
pub(crate) mod marks;
mod math;
mod memref;
pub(crate) mod modules;
pub(crate) mod names;
pub(crate) mod pass_manager;
pub(crate) mod passes;
mod print;
mod replacement;
mod rewrite;
mod shape;
mod source_names;
mod symbols;
mod upstream;
mod vectors;

pub use error::{InputKind, LowerError};
pub use fields::{ArgumentBlock, Field, Meaning};
pub use input::{MAX_INPUT_BYTES, new_context, parse_module};
pub use kernel::{Kernel, MemRefAbi, Parameter, Report};
pub(crate) use {
    input::{check_sizes, register},
    locations::keep_locations,
    modules::{DeviceModule, device_modules, extract, outline_launches, target_of},
};

use crate::{
    emit::{
        DeviceOp, Emitter, Math, OperandKind, Precision, is_kernel,
        lowering::{Replacement, Stage, vendor_prefixes},
    },
    ir::{Cx, Diagnostic, Diagnostics, Op, OpExt, TypeExt},
    target::{ElementType, Target},
};
use marks::Marks;
use melior::ir::{ValueLike, operation::OperationLike};
use shape::{flat, flatten, reshape};

/// Lowers a `gpu.module`, or a `builtin.module` of device code, in place.
pub(crate) fn lower(
    module: Op,
    target: &Target,
    abi: MemRefAbi,
    marks: Marks,
) -> Result<Vec<Kernel>, LowerError> {
    check_sizes(module)?;
    let cx = Cx::of(module);
    // The module may have been made for the other vendor; its operations decide whether it can serve this one.
    module.unset("llvm.target_triple");
    let emitter = Emitter::for_lowering(module, target)?;
    let mut kernels = Vec::new();
    for function in module.children().filter(|&op| is_kernel(op)) {
        let kernel = Kernel::of(function, abi);
        check_kernel(function, &kernel, target)?;
        kernels.push(Kernel { module: pass_manager::module_name(module), ..kernel });
    }
    if abi == MemRefAbi::BarePointer {
        module.children().try_for_each(check_static_memrefs)?;
    }
    for op in module.descendants() {
        let intrinsic =
            op.kind().contains(".call").then(|| op.text("intrin").or_else(|| op.text("callee"))).flatten();
        emitter
            .check_vendor(intrinsic.as_deref().unwrap_or(op.kind()))
            .map_err(|cause| LowerError::at(op, cause))?;
    }

    lanes::outline_reductions(&emitter, module)?;
    upstream::expand_to_loops(module)?;
    if marks == Marks::ForChecks {
        marks::insert(&emitter, module)?;
    }
    forall::distribute(&emitter, module)?;
    pass_manager::run_on_device(module, &upstream::before_rewrites(module))?;
    rewrite::input(&emitter, module)?;
    let passes = upstream::after_rewrites(&emitter, module, abi);
    if !passes.is_empty() {
        let unwrapped = symbols::Unwrapped::of(module)?;
        // The conversions erase and add symbols, so the first emitter's memory of them is stale.
        rewrite::around_conversions(&Emitter::for_lowering(module, target)?, module, || {
            upstream::convert(module, target, &passes)?;
            unwrapped.remove_wrappers(module);
            Ok(())
        })?;
    }
    symbols::settle_shared_variables(module)?;
    pass_manager::run(module, &emitter.backend().passes(Stage::Last, module, target))?;
    check_lowered(module, target)?;

    let functions: std::collections::HashMap<_, _> =
        module.children().filter_map(|op| Some((op.text("sym_name")?, op))).collect();
    for kernel in &kernels {
        let function = functions[kernel.name.as_str()];
        entry::clear_foreign_marks(&emitter, function);
        entry::pass_structs(&emitter, function)?;
        emitter.mark_kernel(&function, kernel.bounds).map_err(|cause| LowerError::at(function, cause))?;
    }
    names::rename(&emitter, module, &mut kernels);
    cx.verify(module)?;
    Ok(kernels)
}

fn check_kernel(function: Op, kernel: &Kernel, target: &Target) -> Result<(), LowerError> {
    if function.entry_block().is_none() {
        return Err(LowerError::at(
            function,
            OperandKind::Place.error("a kernel", "a body", "a declaration"),
        ));
    }
    if kernel.bounds.cluster_size.is_some() {
        target.supports(DeviceOp::Clusters).map_err(|cause| LowerError::at(function, cause))?;
    }
    target.check_bounds(&kernel.bounds).map_err(|cause| LowerError::at(function, cause))
}

fn check_static_memrefs(function: Op) -> Result<(), LowerError> {
    let parameters = function.type_at("function_type").map(TypeExt::parameters).unwrap_or_default();
    match parameters
        .into_iter()
        .find(|r#type| r#type.as_shaped().is_some_and(|(sizes, _)| sizes.contains(&None)))
    {
        Some(memref) => {
            let found = format!("{memref}; pass descriptors");
            Err(LowerError::at(
                function,
                OperandKind::Layout.error("a bare pointer", "a static shape", found),
            ))
        }
        None => Ok(()),
    }
}

/// The part of fast math that is done on lowered code.
pub(crate) fn approximate(module: Op, target: &Target) -> Result<(), LowerError> {
    let [precise, fast] =
        [Precision::Precise, Precision::Approximate].map(|p| Math::Pow.symbol(target, ElementType::F32, p));
    let is_call = |op: &Op| op.kind() == "llvm.call" && op.text("callee").as_deref() == precise.as_deref();
    let calls: Vec<_> = module.descendants().filter(|op| precise != fast && is_call(op)).collect();
    if calls.is_empty() {
        return Ok(());
    }
    let emitter = Emitter::for_lowering(module, target)?;
    calls.into_iter().try_for_each(|call| replacement::apply(&emitter, call, math::approximate_pow))
}

/// The error has a message for one operation of each kind that is not final.
pub(crate) fn check_none_left(
    module: Op,
    is_final: fn(&str) -> bool,
    describe: impl Fn(&Op) -> String,
) -> Result<(), LowerError> {
    const CAST: &str = "builtin.unrealized_conversion_cast";
    let mut left: Vec<Op> = module.descendants().filter(|op| !is_final(op.kind())).collect();
    // Casts surround whatever else is left, and say nothing about it.
    if left.iter().any(|op| op.kind() != CAST) {
        left.retain(|op| op.kind() != CAST);
    }
    let mut named = std::collections::HashSet::new();
    left.retain(|op| named.insert(op.kind()));
    if left.is_empty() {
        return Ok(());
    }
    Err(LowerError::NotLowered(Diagnostics::new(
        left.iter().map(|op| Diagnostic::at(op.location(), describe(op))).collect(),
    )))
}

fn check_lowered(module: Op, target: &Target) -> Result<(), LowerError> {
    let describe = |op: &Op| {
        const DIALECTS: [&str; 10] =
            ["affine.", "arith.", "cf.", "complex.", "gpu.", "index.", "math.", "memref.", "scf.", "vector."];
        let advice = if vendor_prefixes().chain(DIALECTS).any(|dialect| op.kind().starts_with(dialect)) {
            let types =
                op.operands().map(|value| value.r#type()).chain(op.results().map(|value| value.r#type()));
            format!(
                "the target or upstream lacks this form, on ({}); spell it with simpler operations",
                crate::target::join(types, ", ")
            )
        } else {
            "convert it to the gpu, arith, math, scf, memref, vector or llvm dialect first".into()
        };
        format!("nothing lowers `{}` for {target}; {advice}", op.kind())
    };
    check_none_left(module, upstream::is_final, describe)
}
