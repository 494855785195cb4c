//! The parts of MLIR's C API that melior lacks, or ties to a `&Context` that a
//! pass does not have. What depends on the MLIR version is kept here.

mod constructors;
mod context;
mod diagnostic;
pub(crate) mod llvm_dialect;
pub(crate) mod nesting;
mod operation;
pub(crate) mod sizes;
mod types;
pub(crate) mod uses;

pub(crate) use context::{Cx, Dialect};
pub use diagnostic::{Diagnostic, Diagnostics, Position};
pub(crate) use operation::{
    Op, OpExt, arguments_of, attribute_bytes, constant_of, integer_value, replace_uses,
};
pub(crate) use types::TypeExt;
