//! What the stages of compiling hand on, and what they ask of a vendor.

use super::{blame, error::CompileError, library::Denormals};
use crate::{
    ir::Op,
    llvm::Module,
    lower::Kernel,
    target::{PtxVersion, Target},
};

/// One module of kernels, as LLVM IR.
pub struct Unit<'u, 'c> {
    pub module: Module<'u>,
    pub kernels: Vec<Kernel>,
    pub(super) name: String,
    pub(super) target: &'u Target,
    /// The lowered MLIR, for the positions in messages. LLVM IR as input has none.
    pub(super) source: Option<Op<'c, 'u>>,
    /// What the library functions are to do.
    pub(super) denormals: Denormals,
}

impl Unit<'_, '_> {
    pub(super) fn llvm_error(&self, message: String) -> CompileError {
        blame::explain(self.source, self.target, &message)
    }
}

/// The last stages, where the vendors' tools differ. One serves one unit.
pub trait Generator {
    /// The version that the back end is to write.
    fn ptx(&self) -> Option<PtxVersion>;

    /// Adapts to the optimised code, or refuses it.
    fn accept(&mut self, unit: &Unit) -> Result<(), CompileError>;

    /// PTX or AMDGPU assembly.
    fn generate(&mut self, unit: &Unit) -> Result<Vec<u8>, CompileError>;

    /// A cubin or a code object, instead of [`generate`](Self::generate). It gives the kernels their reports.
    fn assemble(&mut self, unit: &mut Unit) -> Result<Vec<u8>, CompileError>;
}
