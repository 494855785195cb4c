//! Loaded kernels, and their launches.

use super::{argument::Argument, bind, cuda, error::RunError, outcome::Outcome, simulator::Simulated};
use crate::{
    lower::Kernel,
    target::{Launch, Target, join},
};

/// Kernels that are loaded on a [`Device`](crate::Device). The module's global variables keep their values between launches.
#[doc(alias("CUmodule", "hipModule_t"))]
pub struct Program {
    target: Target,
    kernels: Vec<(Kernel, usize)>,
    modules: Vec<Loaded>,
}

pub(super) enum Loaded {
    Simulated(Simulated),
    Cuda(cuda::Module),
}

impl Program {
    pub(super) fn new(target: &Target) -> Self {
        Self { target: target.clone(), kernels: Vec::new(), modules: Vec::new() }
    }

    pub(super) fn of(target: &Target, module: (Vec<Kernel>, Loaded)) -> Self {
        let mut program = Self::new(target);
        program.add(module);
        program
    }

    pub(super) fn add(&mut self, (kernels, module): (Vec<Kernel>, Loaded)) {
        self.kernels.extend(kernels.into_iter().map(|kernel| (kernel, self.modules.len())));
        self.modules.push(module);
    }

    /// Its kernels, in the order of the source.
    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.kernels.iter().map(|(kernel, _)| kernel)
    }

    /// Runs a kernel to its end, and leaves the results in the buffers. The
    /// arguments and the launch are checked first. `module::kernel` tells kernels of one name apart.
    #[doc(alias("cuLaunchKernel", "cudaLaunchKernel", "hipModuleLaunchKernel"))]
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
        let slots = bind::slots(&self.target, kernel, arguments)?;
        match &self.modules[*module] {
            Loaded::Simulated(simulation) => simulation.launch(kernel, launch, slots, arguments),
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
