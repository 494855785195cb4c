//! GPU targets for MLIR compilers: hardware facts, portable device operations, and code that loads.
//!
//! | to | start at | feature |
//! |---|---|---|
//! | look up a GPU, its limits and its occupancy | [`Target`], [`Database`], [`Mma`] | none |
//! | attach it to a module | `TargetAttr` | `mlir` |
//! | emit ids, barriers, math, atomics and matrix instructions | `Emitter`, `Builder` | `mlir` |
//! | lower and compile to PTX, a cubin or a code object | `Compiler`, `passes` | `mlir` |
//! | run a kernel on the simulator or through CUDA | `Device` | `run` |
//!
//! The features need LLVM and MLIR 22. Without them, as on docs.rs, only the first row is here;
//! `cargo doc --open` shows all. The manual is in the package's `docs` folder.
//!
//! ```
//! use gputarget::{ResourceUse, Target};
//!
//! let target: Target = "AMD Instinct MI300X".parse()?;
//! assert_eq!((target.arch(), target.subgroup_size()), ("gfx942", 64));
//! assert_eq!(target.occupancy(&ResourceUse::new(256, 128, 0))?.workgroups, 4);
//! # Ok::<(), gputarget::TargetError>(())
//! ```

#![deny(missing_docs)]
#![warn(clippy::undocumented_unsafe_blocks)]

mod target;
pub use {strum, target::*};

#[cfg(feature = "mlir")]
mod attr;
#[cfg(feature = "mlir")]
mod compile;
#[cfg(feature = "mlir")]
mod emit;
#[cfg(feature = "mlir")]
mod ffi;
#[cfg(feature = "mlir")]
mod ir;
#[cfg(feature = "mlir")]
mod llvm;
#[cfg(feature = "mlir")]
mod lower;
#[cfg(feature = "run")]
mod run;
#[cfg(feature = "run")]
mod sim;
#[cfg(feature = "mlir")]
pub use {attr::*, compile::*, emit::*, ir::*, lower::*, melior};
#[cfg(feature = "run")]
pub use {half, run::*};

/// Passes for a user's own `PassManager`. Each runs on a `builtin.module`, and reports a failure as an MLIR diagnostic.
#[cfg(feature = "mlir")]
pub mod passes {
    pub use crate::compile::binary_pass::to_binary;
    pub use crate::lower::passes::{attach_target, lower};
}

/// Runs the manual's examples as tests.
#[cfg(all(doctest, feature = "run"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/attributes.md")]
#[doc = include_str!("../docs/lowering.md")]
#[doc = include_str!("../docs/matrix.md")]
#[doc = include_str!("../docs/output.md")]
#[doc = include_str!("../docs/running.md")]
#[doc = include_str!("../docs/targets.md")]
mod manual {}
