//! From the LLVM dialect to machine code.

use super::{
    CompileError, Compiler, Format, OptLevel, blame,
    library::Denormals,
    nvidia::{self, Versions},
};
use crate::{
    AddressSpace, CudaVersion, Diagnostics, Kernel, PtxVersion,
    emit::FLUSH_DENORMALS,
    ir::{Cx, Op, OpExt},
    llvm::{Context, Machine, Module},
    target::ptx::PTX,
};
use std::sync::PoisonError;

impl Compiler {
    /// `driver` is the release of the CUDA driver that is about to load the code.
    pub(super) fn generate(
        &self,
        source: Op,
        kernels: &mut [Kernel],
        format: Format,
        driver: Option<CudaVersion>,
    ) -> Result<Vec<u8>, CompileError> {
        let failed = |message: String| self.llvm_error(source, &message);
        let context = Context::new(self.options.fatal_errors);
        context.discard_names();
        let module = self.translate(&context, source)?;
        self.check_no_kernel_is_called(&module, source)?;
        let denormals = if self.options.flush_denormals || source.get(FLUSH_DENORMALS).is_some() {
            Denormals::Flush
        } else {
            Denormals::Keep
        };
        self.configure(&module, denormals);
        self.link_libraries(&module, denormals)?;
        for function in module.functions().into_iter().filter(|function| !function.is_declaration()) {
            if function.is_kernel() { function.make_external() } else { function.make_internal() }
        }
        if self.target.amd().is_some() {
            module.set_flag("amdhsa_code_object_version", super::amd::CODE_OBJECT_VERSION);
        }

        let versions = self.target.nvidia().map(|sm| Versions::new(&self.target, sm, driver)).transpose()?;
        self.with_machine(&context, versions.as_ref().map(Versions::chosen), |machine| {
            let level = self.options.opt_level;
            module
                .run_passes(&super::passes::pipeline(level, &self.target), Some(machine), level)
                .map_err(failed)?;
            self.finish(&module, machine).map_err(failed)?;
            self.check_resolved(&module, source)?;
            self.check_allocations(&module)?;
            self.measure_shared_memory(&module, kernels)
        })?;
        match versions {
            Some(versions) => self.generate_nvidia(source, &module, versions, kernels, format),
            None => self.generate_amd(source, &module, kernels, format),
        }
    }

    /// The module's own code as LLVM IR, with no library linked and nothing optimised.
    pub(crate) fn translate<'l>(&self, context: &'l Context, source: Op) -> Result<Module<'l>, CompileError> {
        let translated = Cx::of(source).capture(|| context.translate(source).transpose())?;
        let module = translated.map_err(|message| self.llvm_error(source, &message))?;
        module.verify().map_err(|message| self.llvm_error(source, &message))?;
        self.prepare(&module).map_err(|message| self.llvm_error(source, &message))?;
        Ok(module)
    }

    /// Lends a target machine, and keeps it for the next compile unless LLVM died in it.
    pub(super) fn with_machine<T>(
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
        let features = crate::target::join(others.chain(ptx.as_deref()), ",");
        // AMDGPU's unoptimised path fails on some of ockl's code.
        let level = match self.options.opt_level {
            OptLevel::O0 if self.target.amd().is_some() => OptLevel::O1,
            level => level,
        };
        Machine::new(context, self.triple(), self.processor(), &features, level)
            .map_err(|log| CompileError::tool("LLVM", log))
    }

    /// ptxas refuses such a call, and the optimiser takes it for unreachable.
    fn check_no_kernel_is_called(&self, module: &Module, source: Op) -> Result<(), CompileError> {
        let mut kernels = module.functions().into_iter().filter(|function| function.is_kernel());
        match kernels.find(|&kernel| kernel.users().iter().any(|user| user.callee() == Some(kernel))) {
            Some(kernel) => {
                let name = kernel.name();
                let message =
                    format!("`{name}` is a kernel, so no code can call it; move its body to a function");
                Err(CompileError::Llvm(blame::at_use(source, &name, message).into()))
            }
            None => Ok(()),
        }
    }

    fn check_resolved(&self, module: &Module, source: Op) -> Result<(), CompileError> {
        let from_driver =
            |name: &str| self.target.nvidia().is_some() && nvidia::DRIVER_FUNCTIONS.contains(&name);
        let unresolved = (module.functions().into_iter().chain(module.globals()))
            .filter(|value| value.is_declaration() && !value.is_intrinsic() && !value.users().is_empty() && !from_driver(&value.name()))
            // A declared shared array is dynamic shared memory.
            .filter(|value| value.address_space() != Some(AddressSpace::Workgroup as u32))
            .map(|value| {
                let message = format!("nothing defines `{}` for {}; define it in the module, or call a function of the device library", value.name(), self.target);
                blame::at_use(source, &value.name(), message)
            });
        let unresolved: Vec<_> = unresolved.collect();
        if unresolved.is_empty() {
            Ok(())
        } else {
            Err(CompileError::Unresolved(Diagnostics::new(unresolved)))
        }
    }

    /// Each back end sums a stack frame itself, in numbers that an absurd allocation overflows.
    fn check_allocations(&self, module: &Module) -> Result<(), CompileError> {
        for function in module.functions() {
            let sizes = function.instructions().into_iter().filter_map(|value| module.allocated_bytes(value));
            // An AMD stack pointer has 32 bits; the back end knows the processor's lower limit.
            let most = self.target.nvidia().map_or(u32::MAX.into(), |_| PTX.limits.stack_bytes);
            if let Some(bytes) = sizes.max().filter(|&bytes| bytes > most) {
                self.target.check_range(
                    &format!("the bytes of stack of `{}`", function.name()),
                    bytes,
                    0,
                    most,
                )?;
            }
        }
        Ok(())
    }

    pub(crate) fn measure_shared_memory(
        &self,
        module: &Module,
        kernels: &mut [Kernel],
    ) -> Result<(), CompileError> {
        for kernel in kernels {
            let reached =
                module.function(&kernel.symbol).map(|function| function.reach()).unwrap_or_default();
            let arrays = reached.into_iter().filter(|value| {
                value.is_variable() && value.address_space() == Some(AddressSpace::Workgroup as u32)
            });
            let mut layouts: Vec<_> = arrays.map(|array| module.layout_of(array)).collect();
            layouts.sort_by_key(|&(_, alignment)| std::cmp::Reverse(alignment));
            let bytes = layouts.iter().fold(0, |end: u64, &(size, alignment)| {
                end.next_multiple_of(alignment).saturating_add(size).min(u64::MAX / 2)
            });
            let what = format!("the bytes of static shared memory of `{}`", kernel.name);
            self.target.check_range(&what, bytes, 0, self.target.max_static_shared_bytes().into())?;
            kernel.static_shared_bytes = bytes as u32;
            if self.options.dynamic_shared_bytes > 0 {
                self.target.check_shared_bytes(bytes + u64::from(self.options.dynamic_shared_bytes))?;
            }
        }
        Ok(())
    }

    pub(super) fn llvm_error(&self, source: Op, message: &str) -> CompileError {
        CompileError::Llvm(blame::explain(source, &self.target, message).into())
    }
}
