//! Loading the input for one target.

use super::{Run, device::DeviceName};
use crate::{Result, files::Source, language::Language, select::only_target, watch};
use gputarget::{
    CompileError, CompileOptions, Compiled, Compiler, Device, Format, Kernel, Program, ResourceUse, Target,
    parse_module,
};

impl Run {
    /// Whether the workgroup is so large that a kernel's registers could forbid it. Only ptxas can tell the simulator.
    fn may_lack_registers(&self, target: &Target, program: &Program) -> bool {
        let threads = self.block.into_iter().fold(1, u32::saturating_mul);
        let most = target.nvidia().and_then(|sm| sm.max_registers_per_thread);
        let fits = |registers| {
            target.occupancy(&ResourceUse::new(threads, registers, 0)).is_ok_and(|fit| fit.workgroups > 0)
        };
        let is_unbounded =
            |kernel: &Kernel| kernel.bounds.max_threads.is_none() && kernel.bounds.required_size.is_none();
        matches!(self.device.name, DeviceName::Sim)
            && most.is_some_and(|most| !fits(most))
            && program.kernels().any(is_unbounded)
    }

    /// The program, and its binaries if the launch must be checked against them and they can be made.
    pub(super) fn load(
        &self,
        (device, options): (&Device, &CompileOptions),
        source: &Source,
        target: Option<&String>,
    ) -> Result<(Program, Vec<Compiled>)> {
        let (name, bytes) = (&source.name, &source.bytes);
        let choose = |targets: Vec<Target>| match targets.is_empty() {
            true => only_target(self.selection.refine(device.target()?.into_iter().collect())?, source),
            false => only_target(targets, source),
        };
        let compiler =
            |targets| -> Result<_> { Ok(Compiler::with_options(&choose(targets)?, options.clone())?) };
        match source.language {
            Language::Mlir => {
                let context = crate::bare_context();
                let module = source.parse_then("compiling", || parse_module(&context, bytes, name))?;
                let compiler = compiler(match target {
                    Some(name) => self.selection.targets(&[name])?,
                    None => self.selection.refine_attached(&context, &module)?,
                })?;
                let program = device.load(&compiler, &module)?;
                Ok(self.with_binaries(&compiler, program, || compiler.compile_all(&module, Format::Binary)))
            }
            Language::LlvmIr => {
                let compiler = compiler(self.selection.for_llvm_ir(target.cloned().as_slice(), source)?)?;
                let program = device.load_llvm_ir_named(&compiler, bytes, name)?;
                let assemble = || Ok(vec![compiler.compile_llvm_ir(bytes, name, Format::Binary)?]);
                Ok(self.with_binaries(&compiler, program, assemble))
            }
            Language::Ptx => {
                watch::stage(format!("loading {name}"));
                // A GPU takes older architectures' PTX with its own limits.
                let target = choose(match (target, self.device.name) {
                    (Some(name), _) => self.selection.targets(&[name])?,
                    (None, DeviceName::Sim) => {
                        self.selection.refine(vec![Target::stated_in_ptx(bytes, name)?])?
                    }
                    (None, DeviceName::Cuda | DeviceName::Hip) => Vec::new(),
                })?;
                Ok((device.load_ptx(&target, bytes, name)?, Vec::new()))
            }
        }
    }

    fn with_binaries(
        &self,
        compiler: &Compiler,
        program: Program,
        assemble: impl FnOnce() -> std::result::Result<Vec<Compiled>, CompileError>,
    ) -> (Program, Vec<Compiled>) {
        let binaries = self.may_lack_registers(compiler.target(), &program).then(|| assemble().ok());
        (program, binaries.flatten().unwrap_or_default())
    }
}
