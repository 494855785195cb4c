//! From optimised LLVM IR to PTX that ptxas and the driver accept, and on to a cubin.

mod cycles;
mod limits;
mod outline;
mod ptxas;
mod repair;
mod version;

pub use version::OLDEST_PTX;

use super::{
    Compiler,
    error::CompileError,
    unit::{Generator, Unit},
};
use crate::{
    llvm::Machine,
    target::{CudaVersion, NvidiaProcessor, PtxVersion},
};
use outline::Outline;
use version::Versions;

/// The functions that the driver links into every module.
pub const DRIVER_FUNCTIONS: [&str; 4] = ["vprintf", "__assertfail", "malloc", "free"];

pub struct Nvidia<'c> {
    compiler: &'c Compiler,
    versions: Versions<'c>,
}

impl<'c> Nvidia<'c> {
    pub fn new(
        compiler: &'c Compiler,
        sm: &'c NvidiaProcessor,
        driver: Option<CudaVersion>,
    ) -> Result<Self, CompileError> {
        Ok(Self { compiler, versions: Versions::new(&compiler.target, sm, driver)? })
    }

    /// What LLVM writes, in a form that ptxas takes.
    fn write(&self, unit: &Unit) -> Result<String, CompileError> {
        let module = &unit.module;
        repair::pad_types(module).map_err(|why| unit.llvm_error(why))?;
        let cycles = cycles::cut(module);
        let write = |machine: &Machine| machine.assembly(module).map_err(|why| unit.llvm_error(why));
        let written = self.compiler.with_machine(module.context(), self.ptx(), write)?;
        Ok(cycles.join(repair::repair(written, self.compiler.options.opt_level)))
    }

    /// Checks the instructions and sizes, and states the version that they need.
    fn label(&mut self, ptx: &str, outline: &Outline, unit: &Unit) -> Result<String, CompileError> {
        self.versions.cover_ptx(outline)?;
        limits::check(unit.target, &mut self.versions, outline, &unit.kernels)?;
        self.versions.check_none_removed(outline)?;
        Ok(repair::with_version(ptx, self.versions.chosen()))
    }
}

impl Generator for Nvidia<'_> {
    fn ptx(&self) -> Option<PtxVersion> {
        Some(self.versions.chosen())
    }

    fn accept(&mut self, unit: &Unit) -> Result<(), CompileError> {
        Ok(self.versions.cover_module(&unit.module)?)
    }

    fn generate(&mut self, unit: &Unit) -> Result<Vec<u8>, CompileError> {
        let ptx = self.write(unit)?;
        self.label(&ptx, &Outline::of(&ptx), unit).map(String::into_bytes)
    }

    fn assemble(&mut self, unit: &mut Unit) -> Result<Vec<u8>, CompileError> {
        let ptx = self.write(unit)?;
        let outline = Outline::of(&ptx);
        let labelled = self.label(&ptx, &outline, unit)?;
        self.compiler.assemble_ptx(&labelled, &outline, &self.versions, &mut unit.kernels)
    }
}
