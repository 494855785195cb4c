//! Runs the vendor's LLVM IR on the host.
//!
//! `instrument` turns every memory access, intrinsic and loop header into a request to the
//! scheduler, and the rest is compiled for the host. Each thread is a fiber, which pauses where it must wait.

mod decode;
mod edit;
mod execute;
mod fiber;
mod instrument;
mod jit;
mod lanes;
mod limits;
mod loops;
mod math;
mod matrix;
mod memory;
mod print;
mod schedule;
mod site;
mod turn;

use super::{Argument, FaultKind, Outcome, RunError, bind::Slot};
use crate::{Kernel, Launch, Target, llvm::Module};

/// Why a thread cannot go on. The scheduler adds which thread it is.
struct Stop(FaultKind, String);

/// One module, compiled for the host.
pub struct Simulation {
    target: Target,
    step_limit: u64,
    plan: instrument::Plan,
    code: jit::Code,
    /// Kept between launches, since mapping a stack costs more than most threads do.
    idle_stacks: std::cell::RefCell<Vec<corosensei::stack::DefaultStack>>,
}

impl Simulation {
    pub fn new(target: &Target, module: &Module, step_limit: u64) -> Result<Self, RunError> {
        let failed = |message: String| {
            RunError::Load(format!("the simulator cannot compile the module for this machine: {message}"))
        };
        let machine = jit::host_machine(module.context()).map_err(failed)?;
        instrument::simplify(module, &machine).map_err(failed)?;
        limits::check_variables(module)?;
        let plan = instrument::instrument(module, target)?;
        module.verify().map_err(failed)?;
        let code = machine.object(module).and_then(|object| jit::Code::link(&object)).map_err(failed)?;
        Ok(Self { target: target.clone(), step_limit, plan, code, idle_stacks: Default::default() })
    }

    pub fn launch(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        slots: &[Slot],
        arguments: &mut [Argument],
    ) -> Result<Outcome, RunError> {
        let entry = self.plan.kernels.get(&kernel.symbol).ok_or_else(|| {
            RunError::Load(format!(
                "the simulator has no code for the kernel `{}`; give it a plainer name",
                kernel.name
            ))
        })?;
        limits::check_launch(self, kernel, entry, launch)?;
        let function = self.code.entry(&entry.symbol).map_err(RunError::Load)?;
        let memory = memory::Memory::new(self, entry, launch, arguments).map_err(RunError::Load)?;
        let value = |slot: &Slot| match *slot {
            Slot::Bytes(ref bytes) => super::number::from_bytes(&bytes[..bytes.len().min(8)]) as u64,
            Slot::Address(index) => memory.address_of_argument(index),
        };
        let parameters = slots.iter().map(value).collect();
        schedule::Grid::new(self, kernel, launch, memory, fiber::Start { function, parameters }).run()
    }
}
