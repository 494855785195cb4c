//! Handing the simulator its code, from the stage of compiling that was asked for, and its launches.

mod memory;

use super::{
    bind::Slot,
    error::RunError,
    outcome::Outcome,
    queue::{Lines, Queue, Word},
    tensor_map::{MapSlot, Passing},
};
use crate::{
    compile::{Compiler, unit::Unit},
    llvm::{Machine, Module, Value},
    lower::{Kernel, array_names::ArrayNames},
    sim::{
        ops::tensor_map::{MAP_BYTES, Tensor},
        read::processor::Processor,
        simulation::{
            DEVICE_ADDRESSES, Finished, LaunchError, Meter, Parameter, Progress, Settings, Simulation,
        },
    },
    target::{Launch, Target},
};
use memory::{Memory, UNREGISTERED};
use std::{
    fmt,
    panic::AssertUnwindSafe,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

/// Which code is simulated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// LLVM IR before it is linked or optimised.
    Plain,
    /// PTX, or on AMD the LLVM IR that goes to the code generator.
    Final,
}

#[derive(Clone)]
pub struct Simulator {
    pub settings: Settings,
    pub code: Code,
    memory: Arc<Mutex<Memory>>,
    /// That of the latest launch, while it runs.
    meter: Arc<Mutex<Weak<Meter>>>,
}

impl fmt::Debug for Simulator {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Simulator").field("settings", &self.settings).field("code", &self.code).finish()
    }
}

/// One module, ready to launch.
pub struct Simulated {
    /// Its closures never change, and its variables are behind a lock.
    simulation: AssertUnwindSafe<Box<Simulation>>,
    simulator: Simulator,
}

impl Simulator {
    pub fn new(settings: Settings) -> Self {
        Self { settings, code: Code::Plain, memory: Arc::default(), meter: Arc::default() }
    }

    pub fn with_code(&self, code: Code) -> Self {
        Self { code, ..self.clone() }
    }

    pub fn shares_memory_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.memory, &other.memory)
    }

    pub fn progress(&self) -> Option<Progress> {
        self.meter.lock().unwrap_or_else(PoisonError::into_inner).upgrade().map(|meter| meter.read())
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn loaded(&self, simulation: Simulation) -> Simulated {
        Simulated { simulation: AssertUnwindSafe(simulation.into()), simulator: self.clone() }
    }

    pub fn load(
        &self,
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
                        return Ok((unit.kernels, self.loaded(simulation)));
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
        Ok((unit.kernels, self.loaded(simulation)))
    }

    pub fn load_ptx(
        &self,
        target: &Target,
        ptx: &str,
        name: &str,
    ) -> Result<(Vec<Kernel>, Simulated), RunError> {
        let (simulation, kernels) = Simulation::of_ptx(target, ptx, name, self.settings)?;
        Ok((kernels, self.loaded(simulation)))
    }
}

/// Its work is done when each call returns.
impl Queue for Simulator {
    fn allocate(&self, bytes: u64, name: &str) -> Result<u64, RunError> {
        let mut memory = self.memory();
        let address = memory.allocate(bytes, name)?;
        if self.settings.checks.is_some() {
            memory.watch(address, bytes);
        }
        Ok(address)
    }

    unsafe fn free(&self, address: u64, name: &str) -> Result<(), RunError> {
        self.memory().release(address, name);
        Ok(())
    }

    unsafe fn register(&self, host: u64, bytes: u64, name: &str) -> Result<u64, RunError> {
        // SAFETY: the caller's promise.
        unsafe { self.memory().register(host, bytes, name) }
    }

    fn unregister(&self, _host: u64, on_device: u64, name: &str) -> Result<(), RunError> {
        self.memory().release(on_device, name);
        Ok(())
    }

    fn unregistered(&self, host: u64) -> u64 {
        if host == 0 || DEVICE_ADDRESSES.contains(&host) { host } else { UNREGISTERED }
    }

    unsafe fn copy(&self, to: Lines, from: Lines, width: u64, height: u64) -> Result<(), RunError> {
        // SAFETY: the caller's promise.
        unsafe { self.memory().copy(to, from, width, height) }
    }

    unsafe fn fill(&self, address: u64, word: Word, count: u64) -> Result<(), RunError> {
        match word {
            Word::Byte(word) => self.memory().fill(address, &[word], count),
            Word::Half(word) => self.memory().fill(address, &word.to_le_bytes(), count),
            Word::Whole(word) => self.memory().fill(address, &word.to_le_bytes(), count),
        }
    }

    fn encode(&self, tensor: &Tensor) -> Result<[u8; MAP_BYTES], RunError> {
        Ok(tensor.encode())
    }

    fn wait(&self) -> Result<(), RunError> {
        Ok(())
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
    /// There is a buffer for each argument that an address names.
    pub fn launch(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        slots: Vec<Slot>,
        buffers: &mut [&mut [u8]],
    ) -> Result<Outcome, RunError> {
        let parameter = |slot| match slot {
            Slot::Bytes(bytes) => Parameter::Bytes(bytes),
            Slot::Address(address) => Parameter::Address(address),
            Slot::Map(MapSlot { buffer, tensor, passing: Passing::Value }) => Parameter::Map(buffer, tensor),
            Slot::Map(MapSlot { buffer, tensor, passing: Passing::Address }) => {
                Parameter::MapAddress(buffer, tensor)
            }
        };
        let parameters: Vec<_> = slots.into_iter().map(parameter).collect();
        // Where a device has no buffers, its launches share nothing, and several threads may run them at once.
        let (mut own, mut none) =
            (Some(self.simulator.memory()).filter(|it| !it.is_unused()), Memory::default());
        let resident = own.as_deref_mut().unwrap_or(&mut none).resident();
        let meter = Arc::new(Meter::new(launch.grid));
        *self.simulator.meter.lock().unwrap_or_else(PoisonError::into_inner) = Arc::downgrade(&meter);
        match self.simulation.launch(kernel, launch, &parameters, buffers, resident, &meter) {
            Ok(Finished { printed, profile }) => Ok(Outcome { printed, elapsed: None, profile }),
            Err(LaunchError::Findings(findings)) => Err(RunError::Findings(findings)),
            Err(LaunchError::Refused(message)) => Err(RunError::Launch(message)),
            Err(LaunchError::Fault(fault)) => Err(RunError::Fault(fault)),
        }
    }
}
