//! Running upstream's passes.

use super::error::LowerError;
use crate::{
    emit::{backend::BACKENDS, lowering::vendor_prefixes},
    ffi::{string_ref, with_text},
    ir::{Cx, Diagnostic, Diagnostics, Dialect, Op, OpExt, create},
};
use melior::{
    ir::{Block, BlockLike, Operation, Region, RegionLike, operation::OperationLike},
    pass::PassManager,
};
use std::sync::Once;

/// Registering all of upstream's passes takes longer than lowering a kernel.
fn register_passes() {
    use mlir_sys::*;
    // SAFETY: each adds one pass to MLIR's registry, which takes a pass twice.
    unsafe {
        mlirRegisterAffineAffineExpandIndexOps();
        mlirRegisterConversionConvertToLLVMPass();
        mlirRegisterConversionConvertVectorToLLVMPass();
        mlirRegisterConversionConvertVectorToSCF();
        mlirRegisterConversionLowerAffinePass();
        mlirRegisterConversionReconcileUnrealizedCastsPass();
        mlirRegisterConversionSCFToControlFlowPass();
        mlirRegisterGPUGpuKernelOutliningPass();
        mlirRegisterGPUGpuLaunchSinkIndexComputationsPass();
        mlirRegisterLLVMDIScopeForLLVMFuncOpPass();
        mlirRegisterLinalgConvertLinalgToLoopsPass();
        mlirRegisterMemRefExpandOpsPass();
        mlirRegisterMemRefExpandStridedMetadataPass();
        mlirRegisterSCFSCFForallToForLoop();
        mlirRegisterTransformsSymbolDCE();
        crate::ffi::gputargetRegisterLowerBackwards();
    }
    // Those of host code come now too, since the registry has no lock for threads that read it later.
    #[cfg(feature = "run")]
    // SAFETY: as above.
    unsafe {
        mlirRegisterArithArithExpandOpsPass();
        mlirRegisterConversionConvertComplexToStandardPass();
        mlirRegisterConversionConvertMathToLLVMPass();
        mlirRegisterConversionConvertMathToLibmPass();
        mlirRegisterConversionGpuToLLVMConversionPass();
        mlirRegisterMemRefExpandReallocPass();
    }
    BACKENDS.iter().for_each(|backend| backend.register_passes());
}

/// Runs passes of the crate's own choosing on one operation.
pub fn run(operation: Op, passes: &[String]) -> Result<(), Diagnostics> {
    static REGISTER: Once = Once::new();
    if passes.is_empty() {
        return Ok(());
    }
    REGISTER.call_once(register_passes);
    let cx = Cx::of(operation);
    // SAFETY: the manager is owned here, and the name is copied.
    let manager = unsafe {
        PassManager::from_raw(mlir_sys::mlirPassManagerCreateOnOperation(
            cx.raw(),
            string_ref(operation.kind()),
        ))
    };
    // The result is verified once, after the last step.
    manager.enable_verifier(false);
    let pipeline = passes.join(",");
    // SAFETY: the manager is alive, and the pipeline is only read.
    let (added, complaint) = with_text(|report, data| unsafe {
        mlir_sys::mlirOpPassManagerAddPipeline(
            manager.as_operation_pass_manager().to_raw(),
            string_ref(&pipeline),
            report,
            data,
        )
    });
    if added.value == 0 {
        return Err(Diagnostic::at(operation.location(), complaint).into());
    }
    // SAFETY: both are alive.
    let run = || unsafe { mlir_sys::mlirPassManagerRunOnOp(manager.to_raw(), operation.to_raw()) };
    cx.capture(|| (run().value != 0).then_some(()))
}

/// Upstream's rewrites merge equal blocks, such as the two sides of a branch, and so change which lanes
/// meet in them. A number on each operation that may be among lanes makes such blocks differ.
pub fn keeping_blocks_apart<T>(module: Op, work: impl FnOnce() -> T) -> T {
    const SITE: &str = "gputarget.site";
    let may_meet_lanes = |op: &Op| {
        let is_of_device = vendor_prefixes().chain(["gpu."]).any(|dialect| op.kind().starts_with(dialect));
        let in_first_block = || {
            op.parent_operation().is_some_and(|parent| {
                parent.parent_operation() == Some(module) && parent.entry_block() == op.block()
            })
        };
        (is_of_device || op.kind().contains(".call") || op.kind() == "llvm.inline_asm")
            && op.region_count() == 0
            && !in_first_block()
    };
    let sites: Vec<_> = module.descendants().filter(may_meet_lanes).collect();
    (0..).zip(&sites).for_each(|(number, site)| site.set(SITE, Cx::of(module).i64_attribute(number)));
    let result = work();
    if !sites.is_empty() {
        module.descendants().for_each(|op| op.unset(SITE));
    }
    result
}

/// Runs passes on a module's contents inside a `gpu.module`, the only place where upstream's GPU conversions work.
pub fn run_on_device(module: Op, passes: &[String]) -> Result<(), LowerError> {
    if passes.is_empty() {
        Ok(())
    } else {
        keeping_blocks_apart(module, || run_in_gpu_module(module, passes))
    }
}

fn run_in_gpu_module(module: Op, passes: &[String]) -> Result<(), LowerError> {
    if module.kind() == "gpu.module" {
        return Ok(run(module, passes)?);
    }
    let cx = Cx::of(module);
    cx.load(Dialect::Gpu);
    // The conversions read the data layout of the builtin.module around it, and assume that there is one.
    let outer = empty_module(cx, "builtin.module", module);
    let body = Op::from_like(&outer).entry_block().expect("it was made with a block");
    let device = body.append_operation(empty_module(cx, "gpu.module", module));
    device.update("llvm.data_layout", module.get("llvm.data_layout"));
    move_contents(module, device);
    let result = run(device, passes);
    move_contents(device, module);
    Ok(result?)
}

fn move_contents<'c>(from: Op<'c, '_>, to: Op<'c, '_>) {
    let body = to.entry_block().expect("a module has a block");
    for child in from.children().collect::<Vec<_>>() {
        body.append_operation(child.detach());
    }
}

pub fn empty_module<'c>(cx: Cx<'c>, kind: &str, original: Op<'c, '_>) -> Operation<'c> {
    let body = Region::new();
    body.append_block(Block::new(&[]));
    create(
        cx,
        original.location(),
        kind,
        &[],
        None,
        &[("sym_name", cx.string(&module_name(original)))],
        vec![body],
    )
}

pub fn module_name(module: Op) -> String {
    module.text("sym_name").map_or("kernels".into(), Into::into)
}
