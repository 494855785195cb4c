//! From a module with host code to the LLVM dialect for this machine, without the kernels.

use super::{
    launch::{LOADED_MARK, field_sizes},
    mgpu::AT,
    operations::{self, Before},
    tasks,
};
use crate::{
    compile::{CompileError, Compiler},
    emit::is_kernel,
    ir::{
        Cx, Diagnostic, Dialect, ObjectFormat, Op, OpExt, Position, TypeExt,
        host::{kernel_operands, results_of, without_global_space},
        retype,
        uses::owner_of,
    },
    lower::{self, Kernel, LowerError, Meaning, MemRefAbi, kernel::number_of, pass_manager},
    run::{error::RunError, program::Program},
    target::join,
};
use melior::ir::{Module, Type, TypeLike, Value, ValueLike, operation::OperationLike};

const CAST: &str = "builtin.unrealized_conversion_cast";

pub struct HostCode<'c> {
    /// The entry's parameters, and its results.
    pub entry: Kernel,
    pub results: Vec<Type<'c>>,
    pub sites: Vec<Option<Position>>,
}

/// Verified, and with all dialects registered.
pub fn copy_of<'c>(module: &Module<'c>) -> Result<Module<'c>, CompileError> {
    lower::modules::check_input(module.as_operation())?;
    Cx::of(module.as_operation()).load(Dialect::Gpu);
    Ok(Module::from_operation(module.as_operation().deep_copy()).expect("it is a copy of a module"))
}

/// The module is verified, and its launches are outlined.
pub fn lower<'c>(
    root: Op<'c, '_>,
    compiler: &Compiler,
    program: Option<&Program>,
    entry: &str,
) -> Result<HostCode<'c>, RunError> {
    let run = |passes: &[&str]| {
        let passes: Vec<_> = passes.iter().map(ToString::to_string).collect();
        pass_manager::run(root, &passes)
            .map_err(|diagnostics| CompileError::from(LowerError::from(diagnostics)))
    };
    [Dialect::Arith, Dialect::Gpu, Dialect::Llvm, Dialect::MemRef]
        .into_iter()
        .for_each(|it| Cx::of(root).load(it));
    let function = find_entry(root, entry)?;
    let results = function.type_at("function_type").map(results_of).unwrap_or_default();
    let entry = Kernel::of(function, MemRefAbi::Descriptor);
    keep_host_code(root, function, compiler)?;
    run(&["symbol-dce"])?;
    check_no_tensors(root)?;
    lower::check_sizes(root).map_err(CompileError::from)?;
    retype(root, without_global_space);
    tasks::inline(root);
    operations::simplify(root);

    let has = |prefix: &str| root.descendants().any(|op| op.kind().starts_with(prefix));
    if has("nvgpu.") {
        run(&["convert-nvgpu-to-nvvm"])?;
        pass_maps_as_pointers(root);
    }
    run(&[
        "convert-linalg-to-loops",
        "scf-forall-to-for",
        "convert-vector-to-scf",
        "expand-realloc",
        "memref-expand",
        "expand-strided-metadata",
        "affine-expand-index-ops",
        "lower-affine",
        "convert-complex-to-standard",
        "arith-expand",
        "convert-scf-to-cf",
        "convert-vector-to-llvm",
        "convert-math-to-llvm",
        "convert-math-to-libm",
        &format!(
            "gpu-to-llvm{{use-bare-pointers-for-kernels={}}}",
            compiler.options().memrefs == MemRefAbi::BarePointer
        ),
        "convert-to-llvm",
        "reconcile-unrealized-casts",
    ])?;
    check_lowered(root)?;
    program.into_iter().try_for_each(|program| check_launches(root, program))?;
    let sites = mark_sites(root);
    Cx::of(root).verify(root).map_err(|diagnostics| CompileError::from(LowerError::from(diagnostics)))?;
    Ok(HostCode { entry, results, sites })
}

fn is_function(op: &Op) -> bool {
    matches!(op.kind(), "func.func" | "llvm.func") && op.entry_block().is_some() && !is_kernel(*op)
}

fn find_entry<'c: 'a, 'a>(root: Op<'c, 'a>, name: &str) -> Result<Op<'c, 'a>, RunError> {
    let functions = || root.children().filter(is_function);
    functions().find(|function| function.text("sym_name").as_deref() == Some(name)).ok_or_else(|| {
        let others = match join(functions().filter_map(|function| function.text("sym_name")), ", ") {
            none if none.is_empty() => {
                "it has none, so launch its kernels with `gputarget run` or `Program::launch`".into()
            }
            names => format!("choose among {names} with `--entry`"),
        };
        RunError::Host(format!("the module has no host function `{name}`; {others}"))
    })
}

/// Puts a name in the place of each module of kernels, and lets all go that the entry does not reach.
fn keep_host_code(root: Op, entry: Op, compiler: &Compiler) -> Result<(), CompileError> {
    let cx = Cx::of(root);
    for child in root.children().collect::<Vec<_>>() {
        let name = child.text("sym_name");
        if let Some(name) = name.as_ref().filter(|_| child.kind() == "gpu.module") {
            let contents = format!("{LOADED_MARK}{name}");
            let object =
                cx.object(compiler.upstream_attribute(cx)?, ObjectFormat::Binary, contents.as_bytes());
            let attributes = [
                ("sym_name", cx.string(name)),
                ("objects", cx.list(&[object])),
                ("offloadingHandler", cx.select_object()),
            ];
            Before(child).op("gpu.binary", &[], &[], &attributes);
            child.erase();
        } else if child.kind() == "builtin.module" || is_kernel(child) {
            child.erase();
        } else if name.is_some() && child.kind() != "gpu.binary" {
            child.update("sym_visibility", (child != entry).then(|| cx.string("private")));
        }
    }
    entry.unset("linkage");
    // They are the device's.
    ["llvm.target_triple", "llvm.data_layout"].into_iter().for_each(|name| root.unset(name));
    Ok(())
}

/// The conversion leaves a launch with a cast back to the descriptor's type, which nothing else knows.
fn pass_maps_as_pointers(root: Op) {
    for launch in root.descendants().filter(|op| op.kind() == "gpu.launch_func") {
        for (index, input) in launch.inputs().into_iter().enumerate() {
            let source = owner_of(input).filter(|op| op.kind() == CAST).and_then(|cast| cast.inputs().pop());
            if let Some(pointer) =
                source.filter(|it| it.r#type().address_space().is_some() && !input.r#type().is_mem_ref())
            {
                launch.set_input(index, pointer);
            }
        }
    }
}

fn check_no_tensors(root: Op) -> Result<(), CompileError> {
    let has_tensor =
        |op: &Op| op.inputs().iter().chain(&op.outputs()).any(|value| value.r#type().is_tensor());
    root.descendants().find(has_tensor).map_or(Ok(()), |op| {
        let message = format!(
            "`{}` has a tensor, and host code runs only on memrefs; run `one-shot-bufferize` first",
            op.kind()
        );
        Err(LowerError::NotLowered(Diagnostic::at(op.location(), message).into()).into())
    })
}

fn check_lowered(root: Op) -> Result<(), CompileError> {
    let is_final =
        |kind: &str| kind.starts_with("llvm.") || ["gpu.binary", "gpu.launch_func"].contains(&kind);
    let advice = "convert it to the func, arith, math, scf, memref, vector or llvm dialect first";
    Ok(lower::check_none_left(root, is_final, |op| {
        format!("nothing lowers `{}` in host code; {advice}", op.kind())
    })?)
}

/// MLIR's verifier compares a launch only with a `gpu.func`, and a kernel would read past too few arguments.
fn check_launches(root: Op, program: &Program) -> Result<(), RunError> {
    for launch in root.descendants().filter(|op| op.kind() == "gpu.launch_func") {
        let cx = Cx::of(launch);
        let Some(kernel) =
            program.kernels().find(|it| launch.get("kernel") == Some(cx.nested_symbol(&it.module, &it.name)))
        else {
            continue;
        };
        if kernel.meanings().any(|(_, meaning)| meaning == Meaning::Descriptor) {
            let message = format!(
                "`{}` takes an unranked memref, whose descriptor stays on the host; pass a ranked one",
                kernel.name
            );
            return Err(RunError::Argument(Diagnostic::at(launch.location(), message).to_string()));
        }
        let size = |value: &Value| match value.r#type() {
            it if it.address_space().is_some() => Some(8),
            it => number_of(it).map(|element| u64::from(element.bits().div_ceil(8))),
        };
        let (given, taken) = (kernel_operands(launch), field_sizes(kernel)?);
        if given.len() != taken.len()
            || given.iter().zip(&taken).any(|(value, &bytes)| size(value).is_some_and(|it| it != bytes))
        {
            let message = format!(
                "the launch passes ({}), but `{}` takes ({}); make them agree: an index has 64 bits, and a memref is one pointer only with `--bare-ptr`",
                join(given.iter().map(ValueLike::r#type), ", "),
                kernel.name,
                join(&kernel.parameters, ", ")
            );
            return Err(RunError::Argument(Diagnostic::at(launch.location(), message).to_string()));
        }
    }
    Ok(())
}

/// Tells the runtime where each call that can fail comes from.
fn mark_sites(root: Op) -> Vec<Option<Position>> {
    const OTHERS: [&str; 8] =
        ["malloc", "aligned_alloc", "free", "puts", "abort", "exit", "memrefCopy", "printMemref"];
    let can_fail = |op: &Op| {
        let callee = op.text("callee").unwrap_or_default();
        op.kind() == "gpu.launch_func"
            || ["mgpu", "gputarget."].iter().chain(&OTHERS).any(|start| callee.starts_with(start))
    };
    let mut sites = vec![None];
    for call in root.descendants().filter(can_fail) {
        let position = Position::of(call.location());
        if sites.last() != Some(&position) {
            sites.push(position);
        }
        Before(call).call(AT, &[Before(call).constant(sites.len() as u64 - 1)]);
    }
    root.children().take(1).for_each(|first| Before(first).declare(AT, &[Cx::of(root).i64()]));
    sites
}
