//! The reader of LLVM IR. It keeps the IR's calls, atomics and locations, and inlines nothing.

mod address;
mod aggregate;
mod atomic;
mod backend;
mod call;
mod constant;
mod expand;
mod function;
mod instruction;
mod memory;
pub mod module;
mod nvvm;
mod parameters;
mod reader;
mod types;
