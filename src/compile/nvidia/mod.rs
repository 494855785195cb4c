//! From optimised LLVM IR to PTX that ptxas and the driver accept, and on to a cubin.

mod cycles;
mod limits;
mod outline;
mod ptxas;
mod repair;
mod version;

pub use version::{OLDEST_PTX, Versions};

use super::{CompileError, Compiler, Format};
use crate::{
    Kernel,
    ir::Op,
    llvm::{Machine, Module},
};
use outline::Outline;

/// The functions that the driver links into every module.
pub const DRIVER_FUNCTIONS: [&str; 4] = ["vprintf", "__assertfail", "malloc", "free"];

impl Compiler {
    pub(super) fn generate_nvidia(
        &self,
        source: Op,
        module: &Module,
        mut versions: Versions,
        kernels: &mut [Kernel],
        format: Format,
    ) -> Result<Vec<u8>, CompileError> {
        versions.cover_module(module)?;
        if format == Format::LlvmIr {
            return Ok(module.to_text().into_bytes());
        }
        repair::pad_types(module).map_err(|why| self.llvm_error(source, &why))?;
        let cycles = cycles::cut(module);
        let write = |machine: &Machine| machine.assembly(module).map_err(|why| self.llvm_error(source, &why));
        let written = self.with_machine(module.context(), Some(versions.chosen()), write)?;
        let ptx = cycles.join(repair::repair(written, self.options.opt_level));

        let outline = Outline::of(&ptx);
        versions.cover_ptx(&outline)?;
        limits::check(&self.target, &mut versions, &outline, kernels)?;
        versions.check_none_removed(&outline)?;
        let labelled = repair::with_version(&ptx, versions.chosen());
        match format {
            Format::Binary => self.assemble(&labelled, &outline, &versions, kernels),
            _ => Ok(labelled.into_bytes()),
        }
    }
}
