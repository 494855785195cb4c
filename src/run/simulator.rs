//! Handing the simulator its code, from the stage of compiling that was asked for, and its launches.

use super::{argument::Argument, bind::Slot, error::RunError, outcome::Outcome, sim};
use crate::{
    compile::{Compiler, unit::Unit},
    llvm::{Machine, Module},
    lower::Kernel,
    target::{Launch, Target},
};

/// Which code is simulated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// LLVM IR before it is linked or optimised, with the host's math.
    Plain,
    /// PTX, or on AMD the LLVM IR that goes to the code generator.
    Final,
}

#[derive(Clone, Copy, Debug)]
pub struct Simulator {
    pub step_limit: u64,
    pub code: Code,
}

/// One module, ready to launch.
pub struct Simulated {
    simulation: sim::Simulation,
    step_limit: u64,
}

impl Simulator {
    pub fn load(self, compiler: &Compiler, mut unit: Unit) -> Result<(Vec<Kernel>, Simulated), RunError> {
        let target = compiler.target();
        match self.code {
            Code::Plain => compiler.measure_shared_memory(&mut unit)?,
            Code::Final => {
                compiler.link(&unit)?;
                let mut generator = compiler.generator(None)?;
                compiler.optimise(&mut unit, &mut *generator)?;
                if target.nvidia().is_some() {
                    let ptx = String::from_utf8_lossy(&generator.generate(&unit)?).into_owned();
                    // The source knows the parameters' types, and PTX only their sizes.
                    return Ok((unit.kernels, self.load_ptx(target, &ptx, "the final PTX")?.1));
                }
            }
        }
        let read = |machine: &Machine| Ok(self.load_llvm(target, &unit.module, machine));
        let simulated = compiler.with_machine(unit.module.context(), compiler.newest_ptx(), read)??;
        Ok((unit.kernels, simulated))
    }

    fn load_llvm(self, target: &Target, module: &Module, _machine: &Machine) -> Result<Simulated, RunError> {
        let simulation = sim::Simulation::new(target, module, self.step_limit)?;
        Ok(Simulated { simulation, step_limit: self.step_limit })
    }

    pub fn load_ptx(
        self,
        _target: &Target,
        _ptx: &str,
        name: &str,
    ) -> Result<(Vec<Kernel>, Simulated), RunError> {
        Err(RunError::Load(format!("the simulator cannot read {name}")))
    }
}

impl Simulated {
    pub fn launch(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        slots: &[Slot],
        arguments: &mut [Argument],
    ) -> Result<Outcome, RunError> {
        let launch = Launch { cluster: launch.cluster.or(kernel.bounds.cluster_size), ..*launch };
        let _ = self.step_limit;
        self.simulation.launch(kernel, &launch, slots, arguments)
    }
}
