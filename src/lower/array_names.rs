//! The names of a module's arrays, which lowering drops or replaces.

use super::source_names::{allocates, name_of, parameter_names};
use crate::ir::{Op, OpExt, Position, TypeExt};
use melior::ir::operation::OperationLike;
use std::collections::HashMap;

#[derive(Default)]
pub struct ArrayNames {
    /// Of shared memory, by its symbol.
    pub symbols: HashMap<String, String>,
    /// Of allocations, by their file, line and column.
    pub positions: HashMap<(String, usize, usize), String>,
}

impl ArrayNames {
    pub fn before_lowering(module: Op) -> Self {
        let mut names = Self::default();
        for op in module.descendants() {
            if allocates(op) {
                let place = Position::of(op.location()).map(|at| (at.file, at.line, at.column));
                names.positions.extend(place.zip(name_of(op.output(0))));
            } else if op.kind() == "gpu.func" {
                let (function, count) =
                    (op.text("sym_name").unwrap_or_default(), op.type_at("function_type"));
                let attributions =
                    parameter_names(op).into_iter().skip(count.map_or(0, |it| it.parameters().len()));
                let named = attributions
                    .enumerate()
                    .filter_map(|(index, name)| Some((format!("__wg_{function}_{index}"), name?)));
                names.symbols.extend(named);
            }
        }
        names
    }

    /// An allocation of shared memory is now a global at the same place.
    pub fn after_lowering(mut self, module: Op) -> Self {
        for global in module.children().filter(|op| op.kind() == "llvm.mlir.global") {
            let name = Position::of(global.location())
                .and_then(|at| self.positions.get(&(at.file, at.line, at.column)));
            self.symbols.extend(global.text("sym_name").map(Into::into).zip(name.cloned()));
        }
        self
    }
}
