//! Checking a launch and its arguments against a kernel.

use super::{
    argument::{Argument, Kind},
    error::RunError,
    tensor_map::{self, MapSlot},
};
use crate::{
    emit::AddressSpace,
    lower::{Kernel, MemRefAbi, Parameter},
    sim::ops::tensor_map::MAP_BYTES,
    target::{ElementType, Launch, Target, join},
};

pub const ADDRESS_BYTES: u64 = 8;

/// One parameter of the compiled function.
pub enum Slot {
    Bytes(Vec<u8>),
    /// The device's address of this argument.
    Address(usize),
    Map(MapSlot),
}

impl Slot {
    fn index(value: u64) -> Self {
        Self::Bytes(value.to_le_bytes().into())
    }
}

impl Kernel {
    /// Checks a launch against the target, the kernel's bounds and its shared memory, and against its
    /// registers if it has a [`report`](Self::report).
    pub fn check_launch(&self, target: &Target, launch: &Launch) -> Result<(), RunError> {
        check_bounds(target, self, launch)?;
        let allowed = self.report.and_then(|report| Some((report.registers, report.max_threads?)));
        allowed.map_or(Ok(()), |(registers, most)| check_registers(self, launch, registers, most))
    }
}

/// Checks a launch against the `most` threads that a kernel's registers allow.
pub fn check_registers(kernel: &Kernel, launch: &Launch, registers: u32, most: u32) -> Result<(), RunError> {
    match launch.block.iter().product::<u32>() {
        threads if threads > most => Err(RunError::Launch(format!(
            "`{}` uses {registers} registers, which allow workgroups of at most {most} threads, not {threads}; \
             launch fewer, or give the kernel a launch bound of {threads}",
            kernel.name
        ))),
        _ => Ok(()),
    }
}

fn check_bounds(target: &Target, kernel: &Kernel, launch: &Launch) -> Result<(), RunError> {
    target.check_launch(launch)?;
    target
        .check_shared_bytes(u64::from(kernel.static_shared_bytes) + u64::from(launch.dynamic_shared_bytes))?;
    let (bounds, threads) = (kernel.bounds, launch.block.iter().product::<u32>());
    let refuse = |needs: String| Err(RunError::Launch(format!("`{}` was compiled for {needs}", kernel.name)));
    if let Some(size) = bounds.required_size.filter(|&size| size != launch.block) {
        return refuse(format!("workgroups of {}, not {}", join(size, ","), join(launch.block, ",")));
    }
    if let Some(most) = bounds.max_threads.filter(|&most| threads > most) {
        return refuse(format!("workgroups of at most {most} threads, not {threads}"));
    }
    if let Some((own, given)) = bounds.cluster_size.zip(launch.cluster).filter(|(own, given)| own != given) {
        return refuse(format!("clusters of {}, not {}", join(own, ","), join(given, ",")));
    }
    let workgroups = launch.cluster.map_or(1, |size| size.iter().product());
    if let Some(most) = kernel.max_cluster_workgroups.filter(|&most| workgroups > most.max(1)) {
        return refuse(format!("clusters of at most {most} workgroups, not {workgroups}"));
    }
    let splits_grid = |size: &[u32; 3]| (0..3).any(|d| !launch.grid[d].is_multiple_of(size[d]));
    if let Some(size) = bounds.cluster_size.filter(splits_grid) {
        return refuse(format!(
            "grids that are multiples of its cluster {}, not {}",
            join(size, ","),
            join(launch.grid, ",")
        ));
    }
    if let Some(size) = launch.cluster.filter(splits_grid) {
        return Err(RunError::Launch(format!(
            "the grid {} is no multiple of the cluster {}; round the grid up",
            join(launch.grid, ","),
            join(size, ",")
        )));
    }
    Ok(())
}

pub fn slots(target: &Target, kernel: &Kernel, arguments: &[Argument]) -> Result<Vec<Slot>, RunError> {
    let (name, parameters) = (&kernel.name, &kernel.parameters);
    if parameters.len() != arguments.len() {
        let (count, types) = (parameters.len(), join(parameters, ", "));
        return Err(RunError::Argument(format!(
            "`{name}` takes {count} arguments ({types}), not {}",
            arguments.len()
        )));
    }
    let mut slots = Vec::new();
    for (index, (parameter, argument)) in parameters.iter().zip(arguments).enumerate() {
        let stated = argument.tensor_map();
        let (source, argument) = match argument.kind() {
            Kind::SameAs(other) => arguments.get(other).filter(|it| it.shape().is_some()).map(|it| (other, it)).ok_or_else(|| {
                RunError::Argument(format!(
                    "argument {index} is the same as argument {other}, which is no buffer; name one that is, counted from 0"
                ))
            })?,
            _ => (index, argument),
        };
        let refuse =
            |problem| RunError::Argument(format!("parameter {index} of `{name}` is {parameter}, {problem}"));
        if let Some(slot) = tensor_map::bind(target, parameter, stated, (source, argument)).map_err(refuse)? {
            slots.push(slot);
            continue;
        }
        slots.extend(bind(source, parameter, argument).ok_or_else(|| {
            let problem = match parameter {
                Parameter::Other(_) => {
                    "which cannot be passed; take numbers, structs, pointers or memrefs in row-major order"
                        .into()
                }
                Parameter::Scalar(_) => {
                    format!("so it needs a scalar of that type, not {}", argument.describe())
                }
                &Parameter::Pointer { address_space } if !reaches_buffers(address_space) => {
                    "which cannot point to a buffer; take a global pointer, or declare the memory in the module".into()
                }
                Parameter::Pointer { .. } | Parameter::TensorMap { .. } => format!("so it needs a buffer, not {}", argument.describe()),
                Parameter::Bytes { size } => {
                    let address = match *size {
                        ADDRESS_BYTES => "a buffer, `null`, ",
                        size if size == MAP_BYTES as u64 => "a `tensormap:` or ",
                        _ => "",
                    };
                    let scalar = if [1, 2, 4, 8].contains(size) { "a scalar of that size or " } else { "" };
                    format!(
                        "so it needs {address}{scalar}`bytes=` with {} digits, not {}",
                        size.saturating_mul(2),
                        argument.describe()
                    )
                }
                Parameter::MemRef { .. } => {
                    format!("so it needs a buffer of that type and shape, not {}", argument.describe())
                }
            };
            refuse(problem)
        })?);
    }
    // Such a kernel is an llvm.func, which has a slot for each parameter.
    kernel.view_facts.iter().try_for_each(|&fact| tensor_map::check_view(name, fact, &slots)).map(|()| slots)
}

pub fn reaches_buffers(address_space: u32) -> bool {
    ![AddressSpace::Workgroup as u32, AddressSpace::Private as u32].contains(&address_space)
}

fn bind(index: usize, parameter: &Parameter, argument: &Argument) -> Option<Vec<Slot>> {
    // Bytes stand in for the 8-bit floats, which `.npy` and Rust have no type for.
    let holds = |element: ElementType| {
        argument.element() == element || (element.bits() == 8 && argument.element() == ElementType::I8)
    };
    let by_value = || Some(vec![Slot::Bytes(argument.bytes().into())]);
    match (parameter, argument.shape()) {
        (&Parameter::Scalar(element), None) if argument.kind() == Kind::Numbers && holds(element) => {
            by_value()
        }
        (&Parameter::Bytes { size }, None) if size == argument.bytes().len() as u64 => by_value(),
        (Parameter::Pointer { .. }, None) if argument.kind() == Kind::Null => by_value(),
        (&Parameter::Pointer { address_space }, Some(_)) if !reaches_buffers(address_space) => None,
        (Parameter::Pointer { .. } | Parameter::Bytes { size: ADDRESS_BYTES }, Some(_)) => {
            Some(vec![Slot::Address(index)])
        }
        (Parameter::MemRef { element, shape, abi }, Some(sizes)) if holds(*element) => {
            let sizes = if shape.is_empty() && sizes == [1] { &[] } else { sizes };
            if shape.len() != sizes.len()
                || shape.iter().zip(sizes).any(|(fixed, size)| fixed.is_some_and(|fixed| fixed != *size))
            {
                return None;
            }
            let mut slots = vec![Slot::Address(index)];
            if *abi == MemRefAbi::Descriptor {
                let strides = (1..=sizes.len())
                    .map(|inner| sizes[inner..].iter().fold(1, |all: u64, &size| all.wrapping_mul(size)));
                slots.extend([Slot::Address(index), Slot::index(0)]);
                slots.extend(sizes.iter().copied().chain(strides).map(Slot::index));
            }
            Some(slots)
        }
        _ => None,
    }
}
