//! Handing the simulator its code, from the stage of compiling that was asked for, and its launches.

use super::{
    argument::Argument,
    bind::Slot,
    error::RunError,
    outcome::Outcome,
    tensor_map::{MapSlot, Passing},
};
use crate::{
    compile::{Compiler, unit::Unit},
    llvm::{Machine, Module, Value},
    lower::{Kernel, array_names::ArrayNames},
    sim::{
        read::processor::Processor,
        simulation::{Finished, LaunchError, Parameter, Settings, Simulation},
    },
    target::{Launch, Target},
};
use std::panic::AssertUnwindSafe;

/// Which code is simulated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// LLVM IR before it is linked or optimised.
    Plain,
    /// PTX, or on AMD the LLVM IR that goes to the code generator.
    Final,
}

#[derive(Clone, Copy, Debug)]
pub struct Simulator {
    pub settings: Settings,
    pub code: Code,
}

/// One module, ready to launch.
pub struct Simulated {
    /// Its closures never change, and its variables are behind a lock.
    simulation: AssertUnwindSafe<Box<Simulation>>,
}

impl Simulator {
    pub fn load(
        self,
        compiler: &Compiler,
        mut unit: Unit,
        names: &ArrayNames,
    ) -> Result<(Vec<Kernel>, Simulated), RunError> {
        let target = compiler.target();
        match self.code {
            Code::Plain => compiler.measure_shared_memory(&mut unit)?,
            Code::Final => {
                compiler.link(&unit)?;
                let mut generator = compiler.generator(None)?;
                compiler.optimise(&mut unit, &mut *generator)?;
                match Processor::of(target)? {
                    Processor::Nvidia(_) => {
                        let ptx = String::from_utf8_lossy(&generator.generate(&unit)?).into_owned();
                        // The source knows the parameters' types, and PTX only their sizes.
                        let (mut simulation, _) =
                            Simulation::of_ptx(target, &ptx, "the final PTX", self.settings)?;
                        simulation.name_arrays(names);
                        return Ok((unit.kernels, simulation.into()));
                    }
                    // The simulator reads no machine code.
                    Processor::Amd(_) => {}
                }
            }
        }
        check_no_constructors(&unit.module)?;
        let read = |machine: &Machine| Ok(Simulation::of_llvm(target, &unit.module, machine, self.settings));
        let mut simulation = compiler.with_machine(unit.module.context(), compiler.newest_ptx(), read)??;
        simulation.name_arrays(names);
        Ok((unit.kernels, simulation.into()))
    }

    pub fn load_ptx(
        self,
        target: &Target,
        ptx: &str,
        name: &str,
    ) -> Result<(Vec<Kernel>, Simulated), RunError> {
        let (simulation, kernels) = Simulation::of_ptx(target, ptx, name, self.settings)?;
        Ok((kernels, simulation.into()))
    }
}

impl From<Simulation> for Simulated {
    fn from(simulation: Simulation) -> Self {
        Self { simulation: AssertUnwindSafe(simulation.into()) }
    }
}

/// Only some runtimes call them. The optimiser turns the simple ones into constants.
fn check_no_constructors(module: &Module) -> Result<(), RunError> {
    let is_list = |global: &Value| global.name() == "llvm.global_ctors";
    match module.globals().into_iter().find(is_list).filter(|list| !list.signature().starts_with("[0 x")) {
        Some(_) => Err(RunError::NotSimulated(vec!["the constructors in `llvm.global_ctors`".into()])),
        None => Ok(()),
    }
}

impl Simulated {
    pub fn launch(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        slots: Vec<Slot>,
        arguments: &mut [Argument],
    ) -> Result<Outcome, RunError> {
        let parameter = |slot| match slot {
            Slot::Bytes(bytes) => Parameter::Bytes(bytes),
            Slot::Address(index) => Parameter::Buffer(index),
            Slot::Map(MapSlot { buffer, tensor, passing: Passing::Value }) => Parameter::Map(buffer, tensor),
            Slot::Map(MapSlot { buffer, tensor, passing: Passing::Address }) => {
                Parameter::MapAddress(buffer, tensor)
            }
        };
        let parameters: Vec<_> = slots.into_iter().map(parameter).collect();
        let mut buffers: Vec<_> = arguments.iter_mut().map(buffer_of).collect();
        match self.simulation.launch(kernel, launch, &parameters, &mut buffers) {
            Ok(Finished { printed, profile }) => Ok(Outcome { printed, elapsed: None, profile }),
            Err(LaunchError::Findings(findings)) => Err(RunError::Findings(findings)),
            Err(LaunchError::Refused(message)) => Err(RunError::Launch(message)),
            Err(LaunchError::Fault(fault)) => Err(RunError::Fault(fault)),
        }
    }
}

/// No address reaches a scalar.
fn buffer_of(argument: &mut Argument) -> &mut [u8] {
    if argument.shape().is_some() { argument.bytes_mut() } else { &mut [] }
}
