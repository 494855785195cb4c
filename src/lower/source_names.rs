//! What the user calls parameters and arrays. A name is held by a name location, since MLIR's parser keeps none.

use crate::ir::{Cx, Op, OpExt, Position, arguments_of, name_value};
use melior::ir::{
    Location, TypeLike, Value, ValueLike,
    operation::{OperationLike, OperationResult},
};

pub fn allocates(op: Op) -> bool {
    matches!(op.kind(), "memref.alloc" | "memref.alloca" | "llvm.alloca")
}

/// With a `gpu.func`'s attributions.
fn parameters<'c: 'a, 'a>(op: Op<'c, 'a>) -> Vec<Value<'c, 'a>> {
    let is_function = matches!(op.kind(), "gpu.func" | "func.func" | "llvm.func");
    is_function.then(|| op.entry_block().map(arguments_of)).flatten().unwrap_or_default()
}

fn location_of<'c>(value: Value<'c, '_>) -> Location<'c> {
    // SAFETY: the value is alive, and its context owns the location.
    unsafe { Location::from_raw(mlir_sys::mlirValueGetLocation(value.to_raw())) }
}

pub fn name_of(value: Value) -> Option<String> {
    let global = OperationResult::try_from(value).ok().map(|result| result.owner());
    if let Some(global) = global.filter(|op| op.kind() == "memref.get_global") {
        return global.text("name").map(Into::into);
    }
    let location = Some(location_of(value)).filter(|location| location.is_name())?;
    location.name_value().as_string_ref().as_str().ok().map(Into::into)
}

pub fn parameter_names(function: Op) -> Vec<Option<String>> {
    parameters(function).into_iter().map(name_of).collect()
}

/// Names each parameter, allocation and memref of a module as the text that it was parsed from does.
pub fn name_as_in_text(module: Op, text: &[u8], file: &str) {
    let lines: Vec<_> = text.split(|&byte| byte == b'\n').collect();
    let around = |location: Location| {
        let at = location
            .is_file_line_col_range()
            .then(|| Position::of(location))?
            .filter(|at| at.file == file)?;
        lines.get(at.line.checked_sub(1)?)?.split_at_checked(at.column.checked_sub(1)?)
    };
    let name_at = |text: &[u8]| {
        let name =
            text.strip_prefix(b"%")?.split(|c| !c.is_ascii_alphanumeric() && !b"_$.-".contains(c)).next()?;
        name.first()
            .is_some_and(|first| !first.is_ascii_digit())
            .then(|| String::from_utf8_lossy(name).into_owned())
    };
    for op in module.descendants() {
        let is_array = allocates(op) || op.result_count() == 1 && op.output(0).r#type().is_mem_ref();
        let results = if is_array { op.outputs() } else { parameters(op) };
        for value in results {
            let start = around(location_of(value)).and_then(|(before, after)| match is_array {
                true => before.get(
                    before
                        .iter()
                        .rposition(|&c| c == b'%')
                        .filter(|_| before.trim_ascii().ends_with(b"="))?..,
                ),
                false => Some(after),
            });
            start.and_then(name_at).into_iter().for_each(|name| name_value(Cx::of(op), value, &name));
        }
    }
}
