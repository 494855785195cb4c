//! The target machines that a compiler keeps.

use super::{Compiler, error::CompileError};
use crate::{
    llvm::{self, Context, Machine, OptLevel},
    target::{CudaVersion, PtxVersion, join},
};
use std::sync::PoisonError;

impl Compiler {
    /// The newest released version that LLVM writes, on NVIDIA.
    pub(crate) fn newest_ptx(&self) -> Option<PtxVersion> {
        let mut released =
            self.target.nvidia().map(|_| CudaVersion::all().filter_map(CudaVersion::max_ptx))?;
        released.rfind(|ptx| llvm::knows(self.triple(), &ptx.feature()[1..]))
    }

    /// Lends a target machine, and keeps it for the next compile unless LLVM died in it.
    pub(crate) fn with_machine<T>(
        &self,
        context: &Context,
        ptx: Option<PtxVersion>,
        work: impl FnOnce(&Machine) -> Result<T, CompileError>,
    ) -> Result<T, CompileError> {
        let idle = || self.machines.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = idle().entry(ptx).or_default().pop();
        let machine = kept.map_or_else(|| self.new_machine(context, ptx), Ok)?;
        let result = work(&machine);
        if context.is_broken() {
            std::mem::forget(machine);
        } else {
            idle().entry(ptx).or_default().push(machine);
        }
        result
    }

    fn new_machine(&self, context: &Context, ptx: Option<PtxVersion>) -> Result<Machine, CompileError> {
        let (all, ptx) = (self.target.llvm_features(), ptx.map(PtxVersion::feature));
        let others = all.split(',').filter(|feature| !feature.is_empty() && !feature.starts_with("+ptx"));
        let features = join(others.chain(ptx.as_deref()), ",");
        // AMDGPU's unoptimised path fails on some of ockl's code.
        let level = match self.options.opt_level {
            OptLevel::O0 if self.target.amd().is_some() => OptLevel::O1,
            level => level,
        };
        Machine::new(context, self.triple(), self.processor(), &features, level)
            .map_err(|log| CompileError::tool("LLVM", log))
    }
}
