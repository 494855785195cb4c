use super::Toolkit;
use crate::{
    MemRefAbi,
    llvm::{FatalErrors, OptLevel},
};

/// What a compile produces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// The LLVM dialect.
    Mlir,
    /// LLVM IR, linked with the device libraries and optimised.
    LlvmIr,
    /// PTX or AMDGPU assembly.
    #[default]
    Assembly,
    /// A cubin or a code object.
    Binary,
}

/// The choices of a [`Compiler`](super::Compiler). Start from the default and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CompileOptions {
    /// The optimisation level.
    pub opt_level: OptLevel,
    /// Use approximate math functions, division and square roots, and let LLVM reorder
    /// and fuse float arithmetic. NaN and infinity keep their meaning.
    pub fast_math: bool,
    /// Treat f32 denormals as zero.
    pub flush_denormals: bool,
    /// How kernels take memrefs.
    pub memrefs: MemRefAbi,
    /// What happens at a fatal error in LLVM.
    pub fatal_errors: FatalErrors,
    /// The dynamic shared memory that launches will ask for. It must fit, and a report's occupancy counts it.
    pub dynamic_shared_bytes: u32,
    /// Where ptxas and the device libraries are; by default [`Toolkit::from_environment`].
    pub toolkit: Option<Toolkit>,
}
