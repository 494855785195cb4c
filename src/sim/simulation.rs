//! A module that is loaded, and its launches.

use super::{
    code::module::{Entry, Module, SHARED_ARRAY_BYTES},
    fault::Fault,
    machine::{
        event::Observer,
        global::{Global, Name, Region, Store, launch_addresses},
        grid,
        shape::{LaneProgress, Shape, volume},
    },
    read::{self, error::ReadError, processor::Processor},
};
use crate::{
    llvm,
    lower::Kernel,
    target::{Launch, ResourceUse, Target},
};
use std::sync::{Mutex, PoisonError};

/// The most threads that exist at once.
const RESIDENT_THREADS: u128 = 1 << 20;
/// Some minutes' worth, even if they do nothing.
const GRID_THREADS: u64 = 1 << 29;

pub struct Simulation {
    target: Target,
    lanes: LaneProgress,
    module: Module,
    store: Mutex<Store>,
}

/// What a kernel gets for one parameter.
pub enum Parameter {
    Bytes(Vec<u8>),
    /// The address of this buffer.
    Buffer(usize),
}

pub enum LaunchError {
    Refused(String),
    Fault(Box<Fault>),
}

impl Simulation {
    /// It may run passes on the module. `machine` is the target's.
    pub fn of_llvm(
        target: &Target,
        module: &llvm::Module,
        machine: &llvm::Machine,
    ) -> Result<Self, ReadError> {
        Self::new(target, read::llvm::module::read(module, target, machine)?)
    }

    pub fn of_ptx(target: &Target, text: &str, file_name: &str) -> Result<(Self, Vec<Kernel>), ReadError> {
        let (module, kernels) = read::ptx::module::read(text, file_name, target)?;
        Ok((Self::new(target, module)?, kernels))
    }

    fn new(target: &Target, module: Module) -> Result<Self, ReadError> {
        let store = Store::new(&module).map_err(ReadError::Invalid)?.into();
        let lanes = match Processor::of(target)? {
            // Volta gave each thread its own program counter.
            Processor::Nvidia(sm) if sm.capability >= (7, 0) => LaneProgress::Independent,
            Processor::Nvidia(_) | Processor::Amd(_) => LaneProgress::LockStep,
        };
        Ok(Self { target: target.clone(), lanes, module, store })
    }

    /// Returns what the kernel printed. There is a buffer for each argument, empty if that is none.
    pub fn launch(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        step_limit: u64,
        parameters: &[Parameter],
        buffers: &mut [&mut [u8]],
    ) -> Result<String, LaunchError> {
        self.launch_observed(kernel, launch, step_limit, parameters, buffers, &mut ())
    }

    fn launch_observed(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        step_limit: u64,
        parameters: &[Parameter],
        buffers: &mut [&mut [u8]],
        observer: &mut dyn Observer,
    ) -> Result<String, LaunchError> {
        let entry = self
            .module
            .kernels
            .get(&kernel.symbol)
            .filter(|entry| entry.parameters.len() == parameters.len());
        let entry = entry.ok_or_else(|| {
            let name = &kernel.name;
            LaunchError::Refused(format!(
                "the simulator has no code for the kernel `{name}` with these parameters"
            ))
        })?;
        let shape = self.shape(kernel, entry, launch, step_limit).map_err(LaunchError::Refused)?;

        let parameter_bytes = entry.parameters.iter().map(|place| place.end).max().unwrap_or(0);
        let mut constants = [vec![0; parameter_bytes], shape.hidden_arguments(), shape.dispatch_packet()];
        let lengths: Vec<_> =
            constants.iter().map(Vec::len).chain(buffers.iter().map(|buffer| buffer.len())).collect();
        let addresses = launch_addresses(&lengths);
        for (parameter, place) in parameters.iter().zip(&entry.parameters) {
            let bytes = match parameter {
                Parameter::Bytes(bytes) => bytes,
                Parameter::Buffer(index) => &addresses[constants.len() + index].to_le_bytes()[..],
            };
            constants[0][place.clone()].iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
        }
        let names =
            ["the kernel's parameters", "the hidden arguments", "the dispatch packet"].map(Name::Other);
        let constants = constants.iter_mut().zip(names).map(|(bytes, name)| (&mut bytes[..], name, true));
        let buffers =
            buffers.iter_mut().enumerate().map(|(index, bytes)| (&mut **bytes, Name::Argument(index), false));
        let region = |((bytes, name, is_constant), address)| Region { address, bytes, name, is_constant };
        let regions = constants.chain(buffers).zip(addresses).map(region).collect();

        let mut store = self.store.lock().unwrap_or_else(PoisonError::into_inner);
        let global = Global::new(&self.module, &mut store, regions);
        grid::run(&shape, &kernel.name, global, observer).map_err(LaunchError::Fault)
    }

    /// Refuses what a target file may allow, and the simulator cannot do.
    fn shape<'a>(
        &'a self,
        kernel: &Kernel,
        entry: &Entry,
        launch: &'a Launch,
        step_limit: u64,
    ) -> Result<Shape<'a>, String> {
        let check = |what: &str, size: u128, unit: &str, limit: u128, advice: &str| match size <= limit {
            true => Ok(()),
            false => Err(format!("{what} has {size} {unit}, and the simulator's limit is {limit}; {advice}")),
        };
        let threads = |workgroups| volume(workgroups).saturating_mul(volume(launch.block));
        let cluster = launch.cluster.or(kernel.bounds.cluster_size);
        let (together, cluster_size) = cluster.map_or(("a workgroup", [1; 3]), |size| ("a cluster", size));
        check(together, threads(cluster_size), "threads", RESIDENT_THREADS, "use smaller workgroups")?;
        let (most, advice) =
            (GRID_THREADS.max(step_limit), "launch fewer, or raise the step limit to as many");
        check("the grid", threads(launch.grid), "threads", most.into(), advice)?;
        let dynamic = launch.dynamic_shared_bytes;
        check(
            "the dynamic shared memory",
            dynamic.into(),
            "bytes",
            SHARED_ARRAY_BYTES.into(),
            "use smaller arrays",
        )?;

        // No register is allocated, so registers do not limit it.
        let needs = ResourceUse::new(
            volume(launch.block) as u32,
            0,
            kernel.static_shared_bytes.saturating_add(dynamic),
        );
        let on_chip = self.target.chip().zip(self.target.occupancy(&needs).ok());
        let on_chip =
            on_chip.map(|(chip, occupancy)| u128::from(chip.wgp_count) * u128::from(occupancy.workgroups));
        let resident = (RESIDENT_THREADS / volume(launch.block).max(1)).min(on_chip.unwrap_or(u128::MAX));
        Ok(Shape {
            module: &self.module,
            kernel: entry.function,
            launch,
            cluster_size,
            subgroup_size: self.target.subgroup_size() as usize,
            static_shared_bytes: kernel.static_shared_bytes,
            lanes: self.lanes,
            resident_clusters: (resident / volume(cluster_size).max(1)).max(1) as usize,
            step_limit,
        })
    }
}

#[cfg(test)]
mod tests;
