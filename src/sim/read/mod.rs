//! From PTX and LLVM IR to the simulator's operations.

pub mod amd_matrix;
pub mod amdgcn;
pub mod call;
pub mod driver;
pub mod error;
pub mod generic;
pub mod library;
pub mod llvm;
pub mod processor;
pub mod ptx;
