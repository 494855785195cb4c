//! The simulator. Imports go one way: `code` is what the others share, `ops` computes on it, `read` makes
//! it from PTX and LLVM IR, and `machine` runs it.

pub mod code;
pub mod fault;
mod machine;
pub mod ops;
pub mod read;
pub mod simulation;
