//! The stages from the LLVM dialect to machine code: translate, link, optimise, then generate or assemble.
//! LLVM IR as input is [read](Compiler::read) instead of translated. The simulator stops after any of them.

use super::{
    Compiled, Compiler, blame::IntrinsicCalls, error::CompileError, options::Format, passes,
    platform::Generator, unit::Unit,
};
use crate::{
    emit::FLUSH_DENORMALS,
    ir::{Cx, Op, OpExt},
    llvm::{Context, entry},
    lower::{self, DeviceModule, Kernel, marks::Marks},
    target::CudaVersion,
};

/// Which of the source's locations reach LLVM IR.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Locations {
    /// Those in functions that have debug information.
    Stated,
    All,
}

impl Compiler {
    /// Each compile has its own, which is abandoned after a fatal error.
    pub(crate) fn new_context(&self) -> Context {
        Context::new(self.options.fatal_errors)
    }

    /// Those of the code that it gives.
    pub(crate) fn locations(&self) -> Locations {
        if self.options.line_tables { Locations::All } else { Locations::Stated }
    }

    /// Lowers a module, and gives its own code as LLVM IR, with no library linked and nothing optimised.
    #[cfg(feature = "run")]
    pub(crate) fn translate<'u, 'c>(
        &'u self,
        context: &'u Context,
        device: &'u DeviceModule<'c>,
        locations: Locations,
        marks: Marks,
    ) -> Result<Unit<'u, 'c>, CompileError> {
        self.translate_lowered(context, device, self.lower(device, marks)?, locations)
    }

    /// From MLIR to any later format.
    pub(super) fn compile_mlir(
        &self,
        device: &DeviceModule,
        format: Format,
    ) -> Result<Compiled, CompileError> {
        let kernels = self.lower(device, Marks::None)?;
        let attempt = |locations| {
            self.complete(
                self.translate_lowered(&self.new_context(), device, kernels.clone(), locations)?,
                format,
                None,
            )
        };
        let is_placed = |error: &CompileError| !matches!(error, CompileError::Llvm(it) if it.as_slice().iter().any(|it| it.position.is_none()));
        attempt(self.locations()).map_err(|error| {
            match is_placed(&error) || self.locations() == Locations::All {
                true => error,
                false => attempt(Locations::All).err().filter(is_placed).unwrap_or(error),
            }
        })
    }

    fn translate_lowered<'u, 'c>(
        &'u self,
        context: &'u Context,
        device: &'u DeviceModule<'c>,
        mut kernels: Vec<Kernel>,
        locations: Locations,
    ) -> Result<Unit<'u, 'c>, CompileError> {
        let (source, calls) = (Op::from_like(&device.code), IntrinsicCalls::default());
        let failed = |message: String| self.explain(Some(source), &calls, &message);
        if locations == Locations::All {
            lower::keep_locations(source)?;
        }
        context.discard_names();
        let module = Cx::of(source).capture(|| context.translate(source).transpose())?.map_err(failed)?;
        module.verify().map_err(failed)?;
        for kernel in &mut kernels {
            let compiled =
                module.function(&kernel.symbol).map(|function| entry::parameters(&module, function));
            kernel.complete_parameters(compiled.unwrap_or_default());
        }
        self.link_own_libraries(&module)?;
        self.prepare(&module).map_err(failed)?;
        let denormals = self.settle_denormals(&module, source.get(FLUSH_DENORMALS).is_some());
        self.configure(&module, denormals);
        Ok(Unit {
            name: device.name.clone(),
            module,
            kernels,
            calls,
            compiler: self,
            source: Some(source),
            denormals,
        })
    }

    /// Adds the library functions that the code calls, and leaves only the kernels visible.
    pub(crate) fn link(&self, unit: &Unit) -> Result<(), CompileError> {
        self.check_no_kernel_is_called(unit)?;
        self.link_libraries(&unit.module, unit.denormals)?;
        for function in unit.module.definitions() {
            if function.is_kernel() { function.make_external() } else { function.make_internal() }
        }
        self.platform.after_linking(&unit.module);
        Ok(())
    }

    /// `driver` is the release of the CUDA driver that is about to load the code.
    pub(crate) fn generator(
        &self,
        driver: Option<CudaVersion>,
    ) -> Result<Box<dyn Generator + '_>, CompileError> {
        self.platform.generator(driver)
    }

    /// Makes linked code what the generator gets, and checks it against the target's limits.
    pub(crate) fn optimise(
        &self,
        unit: &mut Unit,
        generator: &mut dyn Generator,
    ) -> Result<(), CompileError> {
        let (module, level) = (&unit.module, self.options.opt_level);
        let pipeline = passes::pipeline(level, &self.platform.passes());
        self.with_machine(module.context(), generator.ptx(), |machine| {
            let optimised =
                self.shorten_call_chains(module).and_then(|()| module.run_passes(&pipeline, Some(machine)));
            optimised.and_then(|()| self.finish(module, machine)).map_err(|why| unit.llvm_error(why))
        })?;
        unit.calls = IntrinsicCalls::of(&unit.module);
        self.check_resolved(unit)?;
        self.check_allocations(&unit.module)?;
        self.measure_shared_memory(unit)?;
        generator.accept(unit)
    }

    /// Every stage after the first, up to the one that gives `format`.
    pub(crate) fn complete(
        &self,
        mut unit: Unit,
        format: Format,
        driver: Option<CudaVersion>,
    ) -> Result<Compiled, CompileError> {
        self.link(&unit)?;
        let mut generator = self.generator(driver)?;
        self.optimise(&mut unit, &mut *generator)?;
        let bytes = match format {
            Format::LlvmIr => unit.module.to_text().into_bytes(),
            Format::Assembly => generator.generate(&unit)?,
            Format::Binary => generator.assemble(&mut unit)?,
            Format::Mlir => unreachable!("the LLVM dialect comes before the first stage"),
        };
        Ok(Compiled { name: unit.name, target: self.target.clone(), format, bytes, kernels: unit.kernels })
    }
}
