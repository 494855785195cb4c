//! From optimised LLVM IR to PTX that ptxas and the driver accept, and on to a cubin.

use super::{cycles, limits, outline::Outline, repair, version::Versions};
use crate::{
    compile::{error::CompileError, platform::Generator, unit::Unit},
    llvm::Machine,
    target::PtxVersion,
};

pub struct PtxGenerator<'t> {
    pub versions: Versions<'t>,
}

impl PtxGenerator<'_> {
    /// What LLVM writes, in a form that ptxas takes.
    fn write(&self, unit: &Unit) -> Result<String, CompileError> {
        let module = &unit.module;
        repair::pad_types(module).map_err(|why| unit.llvm_error(why))?;
        let cycles = cycles::cut(module);
        let write = |machine: &Machine| machine.assembly(module).map_err(|why| unit.llvm_error(why));
        let written = unit.compiler.with_machine(module.context(), self.ptx(), write)?;
        Ok(cycles.join(repair::repair(written, unit.compiler.options.opt_level)))
    }

    /// Checks the instructions and sizes, and states the version that they need.
    fn label(&mut self, ptx: &str, outline: &Outline, unit: &Unit) -> Result<String, CompileError> {
        self.versions.cover_ptx(outline)?;
        limits::check(&unit.compiler.target, &mut self.versions, outline, &unit.kernels)?;
        self.versions.check_none_removed(outline)?;
        Ok(repair::with_version(ptx, self.versions.chosen()))
    }
}

impl Generator for PtxGenerator<'_> {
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
        unit.compiler.assemble_ptx(&labelled, &outline, &self.versions, &mut unit.kernels)
    }
}
