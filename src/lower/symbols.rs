//! Functions and globals that upstream's conversions need made, or make wrongly.

use super::LowerError;
use crate::{
    emit::{AddressSpace, Emitter, OperandKind},
    ir::{Cx, Dialect, Op, OpExt, TypeExt, attribute_kind, create, integer_value, llvm_dialect::Linkage},
};
use melior::ir::{Attribute, BlockLike, ValueLike, operation::OperationLike};
use std::collections::HashSet;

const WRAPPER_PREFIX: &str = "_mlir_ciface_";

/// Moves the region of a `gpu.all_reduce` into a function of two values, and returns its name.
pub fn outline_reduction<'c>(emitter: &Emitter<'c, '_>, reduction: Op<'c, '_>) -> String {
    let (cx, name, r#type) = (Cx::of(reduction), emitter.fresh_name("combine"), reduction.output(0).r#type());
    cx.load(Dialect::Func);
    let ends = |op: &Op| op.kind() == "gpu.yield" && op.parent_operation() == Some(reduction);
    for end in reduction.descendants().filter(ends).collect::<Vec<_>>() {
        let r#return = create(cx, end.location(), "func.return", &end.inputs(), None, &[], Vec::new());
        end.block().expect("it is inside the reduction").append_operation(r#return);
        end.erase();
    }
    let attributes = [
        ("sym_name", cx.string(&name)),
        ("sym_visibility", cx.string("private")),
        ("function_type", cx.type_attribute(cx.builtin_function(r#type, &[r#type; 2]))),
    ];
    emitter.add(create(
        cx,
        reduction.location(),
        "func.func",
        &[],
        None,
        &attributes,
        vec![reduction.take_region()],
    ));
    name
}

/// The `func.func`s that asked for no C wrapper. Upstream's GPU conversions give one to each,
/// and turn a declared `@f` into a definition that calls `@_mlir_ciface_f`.
pub struct Unwrapped {
    all: HashSet<String>,
    declared: HashSet<String>,
}

impl Unwrapped {
    pub fn of(module: Op) -> Result<Self, LowerError> {
        let functions = || {
            module
                .children()
                .filter(|op| op.kind() == "func.func" && op.get("llvm.emit_c_interface").is_none())
        };
        let name = |function: Op| function.text("sym_name").map(Into::into);
        let unwrapped = Self {
            all: functions().filter_map(name).collect(),
            declared: functions()
                .filter(|function| function.entry_block().is_none())
                .filter_map(name)
                .collect(),
        };
        match module.children().find(|op| op.text("sym_name").is_some_and(|name| unwrapped.is_wrapper(&name)))
        {
            Some(symbol) => {
                let found = "the one that MLIR gives to the C wrapper of another function; rename it";
                Err(LowerError::at(
                    symbol,
                    OperandKind::Attribute.error("a symbol", "a name of its own", found),
                ))
            }
            None => Ok(unwrapped),
        }
    }

    fn is_wrapper(&self, name: &str) -> bool {
        name.strip_prefix(WRAPPER_PREFIX).is_some_and(|wrapped| self.all.contains(wrapped))
    }

    pub fn remove_wrappers(&self, module: Op) {
        for function in module.children().filter(|op| op.kind() == "llvm.func").collect::<Vec<_>>() {
            let name = function.text("sym_name").unwrap_or_default();
            if self.is_wrapper(&name) {
                function.erase();
            } else if self.all.contains(&*name) {
                function.unset("llvm.emit_c_interface");
                if self.declared.contains(&*name) {
                    drop(function.take_region());
                    make_external(function);
                }
            }
        }
    }
}

/// An empty shared array is the dynamic memory. Both back ends take it as that only if it is declared,
/// and neither can give a shared array a first value.
pub fn settle_shared_variables(module: Op) -> Result<(), LowerError> {
    let is_shared = |global: &Op| {
        global.kind() == "llvm.mlir.global"
            && global.get("addr_space").and_then(integer_value) == Some(AddressSpace::Workgroup as i64)
    };
    for global in module.children().filter(is_shared) {
        let is_undefined =
            |op: Op| matches!(op.kind(), "llvm.mlir.undef" | "llvm.mlir.poison" | "llvm.return");
        let is_defined = |value: Attribute| !matches!(attribute_kind(value), "llvm.undef" | "llvm.poison");
        if global.type_at("global_type").is_some_and(TypeExt::is_empty_array) {
            global.unset("value");
            drop(global.take_region());
            make_external(global);
        } else if global.get("value").is_some_and(is_defined) || !global.children().all(is_undefined) {
            let found = "one with an initialiser; store the values in the kernel, before a barrier";
            return Err(LowerError::at(
                global,
                OperandKind::Attribute.error("workgroup memory", "an uninitialised variable", found),
            ));
        }
    }
    Ok(())
}

fn make_external(symbol: Op) {
    let (name, linkage) = Linkage::External.attribute(Cx::of(symbol));
    symbol.set(name, linkage);
}
