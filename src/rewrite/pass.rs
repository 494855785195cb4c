//! A closure as a melior pass.

use super::rewriter::Rewriter;
use crate::{
    emit::Emitter,
    ir::{Cx, Diagnostics, Op, OpExt, emit_error},
    lower::{LowerError, passes::PassId, register, target_of},
};
use melior::{
    Context,
    ir::{Location, Module, operation::OperationLike, r#type::TypeId},
    pass::{ExternalPass, Pass, PassManager, create_external},
};
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex, PoisonError},
};

/// A pass that calls `run` with a [`Rewriter`] for the module's attached target.
///
/// If the module holds other modules, such as `gpu.module`s beside host code, it is called for each
/// innermost one instead. An error, or a panic, fails the pass with a diagnostic at the operation.
///
/// The [module](crate::passes) has an example.
pub fn from_fn(
    context: &Context,
    name: &'static str,
    run: impl for<'c, 'm> FnMut(&mut Rewriter<'c, 'm>) -> Result<(), LowerError> + Send + 'static,
) -> Pass {
    static ID: PassId = PassId(3);
    // A running pass may not add to its context.
    register(Cx::new(context));
    Cx::new(context).load_accepted();
    // MLIR copies a pass for each thread.
    let run = Arc::new(Mutex::new(run));
    let on_root = move |root: Op, pass: ExternalPass| {
        let run = &mut *run.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = innermost_modules(root).into_iter().try_for_each(|module| on_module(module, name, run));
        if let Err((location, message)) = outcome {
            emit_error(location, &message);
            pass.signal_failure();
        }
    };
    create_external(on_root, TypeId::create(&ID), name, name, "", "builtin.module", &[])
}

fn innermost_modules<'c: 'a, 'a>(root: Op<'c, 'a>) -> Vec<Op<'c, 'a>> {
    let is_module = |operation: &Op| matches!(operation.kind(), "builtin.module" | "gpu.module");
    let modules = [root].into_iter().chain(root.descendants()).filter(is_module);
    modules.filter(|module| !module.descendants().any(|inner| is_module(&inner))).collect()
}

fn on_module<'c>(
    module: Op<'c, '_>,
    name: &str,
    run: &mut impl for<'m> FnMut(&mut Rewriter<'c, 'm>) -> Result<(), LowerError>,
) -> Result<(), (Location<'c>, String)> {
    let at_module = |error: LowerError| (module.location(), error.to_string());
    let emitter = target_of(module).and_then(|target| Ok(Emitter::for_operation(&module, &target)?));
    let mut rewriter = Rewriter::around(emitter.map_err(at_module)?);
    // A panic must not unwind into MLIR.
    match (catch_unwind(AssertUnwindSafe(|| run(&mut rewriter))), rewriter.visiting) {
        (Ok(Err(LowerError::Operation { operation, cause, .. })), Some(location)) => {
            Err((location, format!("`{operation}`: {cause}")))
        }
        (Ok(outcome), _) => outcome.map_err(at_module),
        (Err(payload), visiting) => {
            let message =
                payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
            let reason = message.map(|message| format!(": {message}")).unwrap_or_default();
            Err((visiting.unwrap_or(module.location()), format!("the pass `{name}` panicked{reason}")))
        }
    }
}

/// Runs a pass manager. On failure it gives the diagnostics, which melior's own `run` leaves to be printed.
pub fn run(manager: &PassManager, module: &mut Module) -> Result<(), Diagnostics> {
    Cx::of(module.as_operation()).capture(|| manager.run(module).ok())
}
