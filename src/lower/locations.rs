//! Carrying the source's locations into LLVM IR, which keeps them only as debug information.

use super::{error::LowerError, pass_manager};
use crate::{
    ffi::string_ref,
    ir::{Cx, Op, OpExt, Position},
};
use melior::ir::{AttributeLike, operation::OperationLike};
use mlir_sys::*;

/// Gives lowered code line tables, unless it has debug information of its own.
pub fn keep_locations(module: Op) -> Result<(), LowerError> {
    let is_described = |op: Op| scope_of(op).is_some() || op.kind().starts_with("llvm.intr.dbg.");
    if module.descendants().any(is_described) {
        return Ok(());
    }
    // Upstream's pass fails on some nested locations, and gives every operation its function's file.
    let functions = module.children().filter(|op| op.kind() == "llvm.func");
    let bodies: Vec<_> = functions.map(|function| (function, take_positions(function))).collect();
    pass_manager::run(module, &["ensure-debug-info-scope-on-llvm-func".into()])?;
    for (function, positions) in bodies {
        let Some(scope) = scope_of(function) else { continue };
        positions.into_iter().for_each(|(op, position)| place(op, &position, scope));
    }
    Ok(())
}

/// A function's debug scope.
fn scope_of(op: Op) -> Option<MlirAttribute> {
    let location = Some(op.location()).filter(|location| op.kind() == "llvm.func" && location.is_fused())?;
    // SAFETY: the location is a fused one.
    Some(unsafe { mlirLocationFusedGetMetadata(location.to_raw()) }).filter(|scope| !scope.ptr.is_null())
}

/// Leaves a function's operations with no location. LLVM wants one on every call, so there it is line 0 if unknown.
fn take_positions<'c, 'a>(function: Op<'c, 'a>) -> Vec<(Op<'c, 'a>, Position)> {
    let take = |op: Op<'c, 'a>| {
        let position = Position::of(op.location());
        // SAFETY: the operation is alive, and the location is of its context.
        unsafe { mlirOperationSetLocation(op.to_raw(), Cx::of(op).unknown_location().to_raw()) };
        let is_call = matches!(op.kind(), "llvm.call" | "llvm.invoke");
        Some((op, position.or(is_call.then(|| Position { file: String::new(), line: 0, column: 0 }))?))
    };
    function.descendants().filter(|&op| op != function).filter_map(take).collect()
}

fn place(op: Op, Position { file, line, column }: &Position, function_scope: MlirAttribute) {
    let (cx, context) = (Cx::of(op), Cx::of(op).raw());
    // SAFETY: everything is of the operation's context, and the name is copied.
    unsafe {
        let described = mlirLLVMDIFileAttrGet(context, cx.string(file).to_raw(), cx.string("").to_raw());
        let scope = mlirLLVMDILexicalBlockFileAttrGet(context, function_scope, described, 0);
        let plain = mlirLocationFileLineColGet(context, string_ref(file), *line as u32, *column as u32);
        mlirOperationSetLocation(op.to_raw(), mlirLocationFusedGet(context, 1, &plain, scope));
    }
}
