//! Launching kernels, on the simulator or through the CUDA driver.

mod argument;
mod bind;
mod cuda;
mod detect;
mod error;
mod kfd;
mod number;
mod sim;

pub use crate::sim::fault::{Fault, FaultKind};
pub use argument::{Argument, Element};
pub use error::RunError;

use crate::{CompileError, Compiled, Compiler, Format, Kernel, Launch, Target, lower, target::join};
use melior::ir::Module;
use std::time::Duration;

/// Where kernels run.
///
/// ```
/// use gputarget::{Argument, Compiler, Device, Launch, new_context, parse_module};
///
/// let context = new_context();
/// let module = parse_module(&context, "
///     gpu.module @kernels {
///       gpu.func @fill(%out: memref<?xf32>, %value: f32) kernel {
///         %i = gpu.thread_id x
///         memref.store %value, %out[%i] : memref<?xf32>
///         gpu.return
///       }
///     }", "fill.mlir")?;
/// let program = Device::simulator().load(&Compiler::new(&"mi300x".parse()?)?, &module)?;
/// let mut arguments = [Argument::buffer(&[0.0_f32; 4]), Argument::scalar(1.5_f32)];
/// program.launch("fill", &Launch::new([1, 1, 1], [3, 1, 1]), &mut arguments)?;
/// assert_eq!(arguments[0].to_vec::<f32>()?, [1.5, 1.5, 1.5, 0.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Device(DeviceKind);

#[derive(Clone, Debug)]
enum DeviceKind {
    Simulator { step_limit: u64 },
    Cuda(cuda::Gpu),
}

/// Kernels that are loaded on a [`Device`]. The module's global variables keep their values between launches.
pub struct Program {
    target: Target,
    kernels: Vec<(Kernel, usize)>,
    modules: Vec<Loaded>,
}

enum Loaded {
    Simulated(sim::Simulation),
    Cuda(cuda::Module),
}

/// What a launch gives besides its buffers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// What `printf` wrote in the simulator. The CUDA driver writes it to standard output itself.
    pub printed: String,
    /// How long the kernel ran on a real GPU.
    pub elapsed: Option<Duration>,
}

impl Device {
    /// The steps that the simulator allows a workgroup by default: a few seconds' worth.
    pub const DEFAULT_STEP_LIMIT: u64 = 200_000_000;

    /// The CPU simulator, for any target that compiles.
    pub fn simulator() -> Self {
        Self::simulator_with_step_limit(Self::DEFAULT_STEP_LIMIT)
    }

    /// A simulator that stops a workgroup after this many loop iterations, memory accesses and intrinsic calls.
    pub fn simulator_with_step_limit(step_limit: u64) -> Self {
        Self(DeviceKind::Simulator { step_limit })
    }

    /// An NVIDIA GPU, numbered from 0. The driver is loaded now.
    pub fn cuda(ordinal: u32) -> Result<Self, RunError> {
        cuda::Gpu::open(ordinal).map(|gpu| Self(DeviceKind::Cuda(gpu)))
    }

    /// What a real device is. The simulator is any target, and gives `None`.
    pub fn target(&self) -> Result<Option<Target>, RunError> {
        match &self.0 {
            DeviceKind::Simulator { .. } => Ok(None),
            DeviceKind::Cuda(gpu) => detect::cuda_target(gpu).map(Some),
        }
    }

    /// Compiles every kernel of a module for the compiler's target, and loads it.
    /// On a CUDA device the code keeps to the PTX versions that the driver accepts.
    pub fn load(&self, compiler: &Compiler, module: &Module) -> Result<Program, RunError> {
        let mut program = Program::new(compiler.target());
        for device in lower::extract(module.as_operation()).map_err(CompileError::from)? {
            match &self.0 {
                &DeviceKind::Simulator { step_limit } => {
                    let (kernels, simulation) = sim::Simulation::of_module(compiler, &device, step_limit)?;
                    program.add(kernels, Loaded::Simulated(simulation));
                }
                DeviceKind::Cuda(gpu) => {
                    gpu.check_runs(compiler.target(), Format::Assembly)?;
                    let compiled =
                        compiler.compile_for_driver(&device, Format::Assembly, Some(gpu.release()?))?;
                    program.add(compiled.kernels().to_vec(), Loaded::Cuda(gpu.load(&compiled)?));
                }
            }
        }
        Ok(program)
    }

    /// Loads PTX or a cubin on a CUDA device.
    pub fn load_compiled(&self, compiled: &Compiled) -> Result<Program, RunError> {
        let DeviceKind::Cuda(gpu) = &self.0 else {
            return Err(RunError::Load(
                "the simulator runs no compiled code; give the module to `load`".into(),
            ));
        };
        gpu.check_runs(compiled.target(), compiled.format())?;
        gpu.check_version(compiled)?;
        let mut program = Program::new(compiled.target());
        program.add(compiled.kernels().to_vec(), Loaded::Cuda(gpu.load(compiled)?));
        Ok(program)
    }

    /// Loads another compiler's LLVM IR, as text or bitcode, on the simulator. Its launch bounds are not read.
    pub fn load_llvm_ir(&self, compiler: &Compiler, ir: &[u8]) -> Result<Program, RunError> {
        let DeviceKind::Simulator { step_limit } = self.0 else {
            return Err(RunError::Load(
                "only the simulator runs LLVM IR; give a GPU the module with `load`".into(),
            ));
        };
        let (kernels, simulation) = sim::Simulation::of_llvm_ir(compiler, ir, step_limit)?;
        let mut program = Program::new(compiler.target());
        program.add(kernels, Loaded::Simulated(simulation));
        Ok(program)
    }
}

impl Program {
    fn new(target: &Target) -> Self {
        Self { target: target.clone(), kernels: Vec::new(), modules: Vec::new() }
    }

    fn add(&mut self, kernels: Vec<Kernel>, module: Loaded) {
        self.kernels.extend(kernels.into_iter().map(|kernel| (kernel, self.modules.len())));
        self.modules.push(module);
    }

    /// Its kernels, in the order of the source.
    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.kernels.iter().map(|(kernel, _)| kernel)
    }

    /// Runs a kernel to its end, and leaves the results in the buffers. The
    /// arguments and the launch are checked first. `module::kernel` tells kernels of one name apart.
    pub fn launch(
        &self,
        kernel: &str,
        launch: &Launch,
        arguments: &mut [Argument],
    ) -> Result<Outcome, RunError> {
        let qualified = |kernel: &Kernel| format!("{}::{}", kernel.module, kernel.name);
        let named = |(candidate, _): &&(Kernel, usize)| {
            candidate.name == kernel || candidate.symbol == kernel || qualified(candidate) == kernel
        };
        let (kernel, module) = match self.kernels.iter().filter(named).collect::<Vec<_>>()[..] {
            [only] => only,
            [] => {
                let known = join(self.kernels().map(|kernel| &kernel.name), ", ");
                return Err(RunError::UnknownKernel { name: kernel.into(), known });
            }
            ref several => {
                let choices = join(several.iter().map(|(kernel, _)| qualified(kernel)), ", ");
                return Err(RunError::Launch(format!(
                    "several modules have a kernel `{kernel}`; choose among {choices}"
                )));
            }
        };
        kernel.check_launch(&self.target, launch)?;
        if kernel.has_varying_clusters && launch.cluster.is_none() {
            return Err(RunError::Launch(format!(
                "the host code launches `{}` with a cluster size that is not one constant; give the launch one \
                 with `--cluster`, or remove the launches and give the kernel a `known_cluster_size`",
                kernel.name
            )));
        }
        let slots = bind::slots(kernel, arguments)?;
        match &self.modules[*module] {
            Loaded::Simulated(simulation) => simulation.launch(kernel, launch, &slots, arguments),
            Loaded::Cuda(module) => module.launch(kernel, launch, &slots, arguments),
        }
    }
}

impl std::fmt::Debug for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let kernels: Vec<_> = self.kernels().map(|kernel| &kernel.name).collect();
        f.debug_struct("Program").field("target", &self.target.name()).field("kernels", &kernels).finish()
    }
}
