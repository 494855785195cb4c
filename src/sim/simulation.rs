//! A module that is loaded, and its launches.

use super::{
    check::{
        finding::{Checks, Findings},
        profile::Profile,
        profiler::Profiler,
        sanitizer::{Binding, Sanitizer},
        unwritten::Unwritten,
    },
    code::{
        instruction::Op,
        module::{Entry, Module, SHARED_ARRAY_BYTES, Site},
        note::Notes,
    },
    fault::Fault,
    machine::{
        event::Observer,
        global::{Global, Store, launch_addresses},
        grid,
        shape::{LaneProgress, Shape, volume},
    },
    ops::tensor_map::{MAP_BYTES, Tensor},
    read::{self, error::ReadError, processor::Processor},
};
use crate::{
    llvm,
    lower::{Kernel, array_names::ArrayNames},
    target::{Launch, ResourceUse, Target},
};
use std::{
    cell::RefCell,
    ops::Range,
    rc::Rc,
    sync::{Mutex, PoisonError},
};

pub use super::machine::{
    global::{BUFFER_ALIGNMENT, DEVICE_ADDRESSES, Name},
    meter::{Meter, Progress},
    region::Region,
    shared::UNWRITTEN,
};

/// The most threads that exist at once.
const RESIDENT_THREADS: u128 = 1 << 20;
/// Some minutes' worth, even if they do nothing.
const GRID_THREADS: u64 = 1 << 29;
const DRAFT_BYTES: u64 = 512 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub step_limit: u64,
    pub host_bytes: u64,
    pub seed: Option<u64>,
    pub checks: Option<Checks>,
    pub profiles: bool,
}

impl Settings {
    pub fn notes(self) -> Notes {
        if self.checks.is_some() || self.profiles { Notes::Kept } else { Notes::Dropped }
    }
}

pub struct Simulation {
    settings: Settings,
    target: Target,
    lanes: LaneProgress,
    module: Module,
    store: Mutex<Store>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    /// That of the buffer which this argument brings from the host.
    Argument(usize),
    Device(u64),
}

/// What a kernel gets for one parameter.
pub enum Parameter {
    Bytes(Vec<u8>),
    Address(Address),
    /// A tensor map from this address on, and the address of one.
    Map(Address, Tensor),
    MapAddress(Address, Tensor),
}

/// The buffers that stay on the device.
pub struct Resident<'a> {
    /// In the order of their addresses.
    pub regions: Vec<Region<'a>>,
    pub unwritten: &'a mut Unwritten,
}

pub struct Finished {
    pub printed: String,
    pub profile: Option<Profile>,
}

pub enum LaunchError {
    Refused(String),
    Fault(Box<Fault>),
    Findings(Box<Findings>),
}

impl Simulation {
    /// It may run passes on the module. `machine` is the target's.
    pub fn of_llvm(
        target: &Target,
        module: &llvm::Module,
        machine: &llvm::Machine,
        settings: Settings,
    ) -> Result<Self, ReadError> {
        Self::new(target, read::llvm::module::read(module, target, machine, settings.notes())?, settings)
    }

    pub fn of_ptx(
        target: &Target,
        text: &str,
        file_name: &str,
        settings: Settings,
    ) -> Result<(Self, Vec<Kernel>), ReadError> {
        let (module, kernels) = read::ptx::module::read(text, file_name, target, settings.notes())?;
        Ok((Self::new(target, module, settings)?, kernels))
    }

    fn new(target: &Target, module: Module, settings: Settings) -> Result<Self, ReadError> {
        let store = Store::new(&module).map_err(ReadError::Invalid)?.into();
        let lanes = match Processor::of(target)? {
            // Volta gave each thread its own program counter.
            Processor::Nvidia(sm) if sm.capability >= (7, 0) => LaneProgress::Independent,
            Processor::Nvidia(_) | Processor::Amd(_) => LaneProgress::LockStep,
        };
        Ok(Self { settings, target: target.clone(), lanes, module, store })
    }

    /// Calls arrays as the source did before it was lowered.
    pub fn name_arrays(&mut self, names: &ArrayNames) {
        let Module { shared, functions, sites, .. } = &mut self.module;
        for (array, name) in
            shared.iter_mut().filter_map(|it| names.symbols.get(&it.name).map(|name| (it, name)))
        {
            array.name.clone_from(name);
        }
        let code = functions.iter().flat_map(|function| &function.code);
        for allocation in code.filter(|instruction| matches!(instruction.op, Op::Allocate { .. })) {
            let site = &mut sites[allocation.site as usize];
            let place =
                site.position.as_ref().map(|at| (at.file.to_string(), at.line as usize, at.column as usize));
            if let Some(name) = place.and_then(|place| names.positions.get(&place)) {
                site.name = Site::of_allocation(name).into();
            }
        }
    }

    /// There is a buffer for each argument, empty if that is none.
    pub fn launch(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        parameters: &[Parameter],
        buffers: &mut [&mut [u8]],
        resident: Resident,
        meter: &Meter,
    ) -> Result<Finished, LaunchError> {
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
        let shape = self.shape(kernel, entry, launch).map_err(LaunchError::Refused)?;

        let parameter_bytes = entry.parameters.iter().map(|place| place.end).max().unwrap_or(0);
        let mut constants = [vec![0; parameter_bytes], shape.hidden_arguments(), shape.dispatch_packet()];
        let mut maps =
            vec![
                0;
                MAP_BYTES * parameters.iter().filter(|it| matches!(it, Parameter::MapAddress(..))).count()
            ];
        let lengths = constants.iter().map(Vec::len).chain(buffers.iter().map(|buffer| buffer.len()));
        let lengths: Vec<_> = lengths.chain((!maps.is_empty()).then_some(maps.len())).collect();
        let addresses = launch_addresses(&lengths);
        let ranges: Vec<_> =
            addresses.iter().zip(lengths).map(|(&start, length)| start..start + length as u64).collect();
        let of_buffers = &ranges[constants.len()..];
        let number = |address: Address| match address {
            Address::Argument(index) => of_buffers[index].start,
            Address::Device(address) => address,
        };
        let encoded = |buffer, tensor: &Tensor| Tensor { address: number(buffer), ..tensor.clone() }.encode();
        let mut places_of_maps =
            maps.chunks_mut(MAP_BYTES).zip((addresses[addresses.len() - 1]..).step_by(MAP_BYTES));
        for (parameter, place) in parameters.iter().zip(&entry.parameters) {
            let bytes = match parameter {
                Parameter::Bytes(bytes) => bytes.clone(),
                &Parameter::Address(address) => number(address).to_le_bytes().into(),
                Parameter::Map(buffer, tensor) => encoded(*buffer, tensor).into(),
                Parameter::MapAddress(buffer, tensor) => {
                    let (map, address) = places_of_maps.next().expect("there is one for each");
                    map.copy_from_slice(&encoded(*buffer, tensor));
                    address.to_le_bytes().into()
                }
            };
            constants[0][place.clone()].iter_mut().zip(bytes).for_each(|(to, from)| *to = from);
        }
        let names =
            ["the kernel's parameters", "the hidden arguments", "the dispatch packet"].map(Name::Other);
        let constants = constants.iter_mut().zip(names).map(|(bytes, name)| (&mut bytes[..], name, true));
        let buffers = (0..)
            .zip(buffers)
            .map(|(index, bytes)| (&mut **bytes, Name::Argument(index, kernel.parameter_name(index)), false));
        let region = |((bytes, name, is_constant), address)| Region::new(address, bytes, name, is_constant);
        let maps = (&mut maps[..], Name::Other("the tensor maps"), false);
        let regions = constants.chain(buffers).chain([maps]).zip(addresses).map(region);

        let mut store = self.store.lock().unwrap_or_else(PoisonError::into_inner);
        let global = Global::new(&self.module, &mut store, regions.chain(resident.regions).collect());
        // A launch that nothing watches may write anything.
        let unwritten = Rc::new(RefCell::new(std::mem::take(resident.unwritten)));
        let sanitizer = self.settings.checks.map(|checks| {
            let names = global.names();
            let bindings = bindings(kernel, parameters, |address| match address {
                Address::Argument(index) => Some(of_buffers[index].clone()),
                Address::Device(at) => names.iter().map(|it| it.0.clone()).find(|range| range.contains(&at)),
            });
            Sanitizer::new(&shape, checks, names, bindings, unwritten.clone())
        });
        let result =
            self.run(&shape, kernel, global, sanitizer.transpose().map_err(LaunchError::Refused)?, meter);
        if self.settings.checks.is_some() {
            *resident.unwritten = unwritten.take();
        }
        result
    }

    fn run(
        &self,
        shape: &Shape,
        kernel: &Kernel,
        global: Global,
        sanitizer: Option<Sanitizer>,
        meter: &Meter,
    ) -> Result<Finished, LaunchError> {
        let profiler = self.settings.profiles.then(|| Profiler::new(&self.target, &self.module));
        let mut observers = (sanitizer, profiler);
        let observer = (self.settings.notes() == Notes::Kept).then_some(&mut observers as &mut dyn Observer);
        let result = grid::run(shape, &kernel.name, global, observer, meter);

        let (sanitizer, profiler) = observers;
        let list = sanitizer.map_or(Ok(Vec::new()), Sanitizer::finish).map_err(LaunchError::Refused)?;
        if list.is_empty() {
            let profile = profiler.map(Profiler::finish);
            return result.map(|printed| Finished { printed, profile }).map_err(LaunchError::Fault);
        }
        let (printed, fault) = match result {
            Ok(printed) => (printed, None),
            Err(fault) => (fault.printed.clone(), Some(*fault)),
        };
        Err(LaunchError::Findings(Box::new(Findings { kernel: kernel.name.clone(), list, fault, printed })))
    }

    /// Refuses what a target file may allow, and the simulator cannot do.
    fn shape<'a>(&'a self, kernel: &Kernel, entry: &Entry, launch: &'a Launch) -> Result<Shape<'a>, String> {
        let Settings { step_limit, host_bytes, seed, checks, .. } = self.settings;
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
            processor_registers: self.target.nvidia().map_or(0, |sm| sm.registers_per_sm),
            lanes: self.lanes,
            resident_clusters: (resident / volume(cluster_size).max(1)).max(1) as usize,
            step_limit,
            draft_bytes: DRAFT_BYTES.min(host_bytes / 16),
            seed,
            frees_stuck_lanes: checks.is_some(),
        })
    }
}

/// A memref is several parameters of the compiled kernel.
fn bindings(
    kernel: &Kernel,
    parameters: &[Parameter],
    buffer_at: impl Fn(Address) -> Option<Range<u64>>,
) -> Vec<Binding> {
    let owners = kernel.meanings().map(|(index, _)| index);
    let bind = |(index, parameter): (usize, &Parameter)| Binding {
        name: match kernel.parameter_name(index) {
            Some(name) => format!("the parameter `{name}`"),
            None => format!("parameter {index}"),
        },
        buffer: if let &Parameter::Address(address) = parameter { buffer_at(address) } else { None },
    };
    owners.zip(parameters).map(bind).collect()
}
