//! Checking a launch and its arguments against a kernel.

use super::{
    argument::{Argument, Kind, stands_for},
    buffer::strided::Strided,
    error::RunError,
    tensor_map::{self, MapSlot},
};
use crate::{
    emit::AddressSpace,
    lower::{
        Kernel, MemRefAbi, Parameter,
        fields::{MemRefForm, RankedMemRef},
    },
    sim::{ops::tensor_map::MAP_BYTES, simulation::Address},
    target::{ElementType, Launch, Target, join},
};

pub const ADDRESS_BYTES: u64 = 8;

/// One parameter of the compiled function.
pub enum Slot {
    Bytes(Vec<u8>),
    Address(Address),
    Map(MapSlot),
}

impl Slot {
    fn index(value: u64) -> Self {
        Self::Bytes(value.to_le_bytes().into())
    }
}

/// A buffer of the host or of the device.
pub struct Elements {
    /// Of the first.
    pub address: Address,
    /// The elements of its allocation before that.
    offset: u64,
    pub layout: Strided,
}

impl Elements {
    /// `index` is the argument's.
    fn of(index: usize, argument: &Argument) -> Option<Self> {
        let of_host = |shape| Self {
            address: Address::Argument(index),
            offset: 0,
            layout: Strided::dense(0, argument.element_bytes() as u64, shape),
        };
        let of_device = argument.device_buffer().map(|buffer| Self {
            address: Address::Device(buffer.address()),
            offset: buffer.offset(),
            layout: buffer.strided(),
        });
        of_device.or(argument.shape().map(of_host))
    }

    /// The fields of a memref, if it can describe them.
    fn describe(&self, memref: &RankedMemRef) -> Option<Vec<Slot>> {
        let Strided { shape, strides, element_bytes, .. } = &self.layout;
        let rank = if memref.shape.is_empty() && shape[..] == [1] { 0 } else { shape.len() };
        let has_shape = memref.shape.len() == rank
            && memref.shape.iter().zip(shape).all(|(fixed, size)| fixed.is_none_or(|it| it == *size));
        let needed: Vec<i64> = match memref.strides.as_ref().filter(|_| has_shape) {
            Some(stated) => stated.iter().zip(strides).map(|(fixed, own)| fixed.unwrap_or(*own)).collect(),
            None => Strided::dense(0, 1, &shape[..rank]).strides,
        };
        let has_strides = shape.contains(&0) || (0..rank).all(|d| shape[d] == 1 || needed[d] == strides[d]);
        let offset = memref.offset.map_or(self.offset, i64::cast_unsigned);
        if !has_shape || !has_strides || offset > self.offset {
            return None;
        }
        let base = match self.address {
            Address::Device(first) => Address::Device(first - offset * element_bytes),
            of_host => of_host,
        };
        let mut slots = vec![Slot::Address(base)];
        if memref.abi == MemRefAbi::Descriptor {
            slots.extend([Slot::Address(base), Slot::index(offset)]);
            slots.extend(
                shape[..rank]
                    .iter()
                    .copied()
                    .chain(needed.into_iter().map(i64::cast_unsigned))
                    .map(Slot::index),
            );
        }
        Some(slots)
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
            Kind::SameAs(other) => arguments.get(other).filter(|it| Elements::of(other, it).is_some()).map(|it| (other, it)).ok_or_else(|| {
                RunError::Argument(format!(
                    "argument {index} is the same as argument {other}, which is no buffer; name one that is, counted from 0"
                ))
            })?,
            _ => (index, argument),
        };
        let refuse =
            |problem| RunError::Argument(format!("parameter {index} of `{name}` is {parameter}, {problem}"));
        let elements = Elements::of(source, argument);
        if let Some(slot) =
            tensor_map::bind(target, parameter, stated, (argument, elements.as_ref())).map_err(refuse)?
        {
            slots.push(slot);
            continue;
        }
        let memref = match kernel.memref(index) {
            Some(MemRefForm::Ranked(memref)) if memref.element.is_some() => Some(memref),
            _ => None,
        };
        slots.extend(bind(parameter, memref, argument, elements).ok_or_else(|| {
            let problem = match parameter {
                _ if memref.is_some() && argument.device_buffer().is_some() => {
                    format!("so it needs a view of that type, shape and layout, not {}", argument.describe())
                }
                Parameter::Other(_) if memref.is_some() => {
                    format!("so it needs a `Buffer::view` with that layout, not {}; or take it in row-major order", argument.describe())
                }
                Parameter::Other(_) => {
                    "which cannot be passed; take numbers, structs, pointers or ranked memrefs of numbers"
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

fn bind(
    parameter: &Parameter,
    memref: Option<&RankedMemRef>,
    argument: &Argument,
    elements: Option<Elements>,
) -> Option<Vec<Slot>> {
    let holds = |element: ElementType| stands_for(argument.element(), element);
    let by_value = || Some(vec![Slot::Bytes(argument.bytes().into())]);
    match (parameter, elements) {
        (&Parameter::Scalar(element), None) if argument.kind() == Kind::Numbers && holds(element) => {
            by_value()
        }
        (&Parameter::Bytes { size }, None) if size == argument.bytes().len() as u64 => by_value(),
        (Parameter::Pointer { .. }, None) if argument.kind() == Kind::Null => by_value(),
        (&Parameter::Pointer { address_space }, Some(_)) if !reaches_buffers(address_space) => None,
        (Parameter::Pointer { .. } | Parameter::Bytes { size: ADDRESS_BYTES }, Some(elements)) => {
            Some(vec![Slot::Address(elements.address)])
        }
        (_, Some(elements)) => elements.describe(memref.filter(|it| it.element.is_some_and(holds))?),
        _ => None,
    }
}
