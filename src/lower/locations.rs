//! Carrying the source's locations into LLVM IR, which keeps them only as debug information.

use super::{error::LowerError, pass_manager};
use crate::{
    ffi::string_ref,
    ir::{Cx, Diagnostic, Op, OpExt, Position},
};
use melior::ir::operation::OperationLike;

/// Gives lowered code line tables, unless it has debug information of its own.
pub fn keep_locations(module: Op) -> Result<(), LowerError> {
    if module.descendants().any(has_debug_information) {
        return Ok(());
    }
    // Upstream's pass makes invalid IR of some nested locations, and of a call that has none.
    let nowhere = Position { file: String::new(), line: 0, column: 0 };
    for op in module.descendants() {
        let is_call = matches!(op.kind(), "llvm.call" | "llvm.invoke");
        let position = Diagnostic::at(op.location(), "").position;
        let Some(Position { file, line, column }) = position.as_ref().or(is_call.then_some(&nowhere)) else {
            continue;
        };
        let (context, file) = (Cx::of(module).raw(), string_ref(file));
        // SAFETY: the operation is alive, the location is of its context, and the name is copied.
        unsafe {
            let plain = mlir_sys::mlirLocationFileLineColGet(context, file, *line as u32, *column as u32);
            mlir_sys::mlirOperationSetLocation(op.to_raw(), plain);
        }
    }
    Ok(pass_manager::run(module, &["ensure-debug-info-scope-on-llvm-func".into()])?)
}

fn has_debug_information(op: Op) -> bool {
    let location = op.location();
    // SAFETY: only a fused location is asked for its metadata.
    let has_scope = location.is_fused()
        && !unsafe { mlir_sys::mlirLocationFusedGetMetadata(location.to_raw()) }.ptr.is_null();
    has_scope && op.kind() == "llvm.func" || op.kind().starts_with("llvm.intr.dbg.")
}
