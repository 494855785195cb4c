//! From a buffer and a description to the tensor map that a kernel takes.

use super::{
    argument::{Argument, Kind},
    bind::{ADDRESS_BYTES, Elements, Slot, reaches_buffers},
    buffer::strided::{Strided, row_major},
    error::RunError,
};
use crate::{
    emit::{Aspect, Source, ViewFact},
    lower::Parameter,
    sim::{
        ops::{
            bits::from_bytes,
            tensor_map::{Dimension, MAP_BYTES, MapElement, Tensor},
        },
        simulation::Address,
    },
    target::{ElementType, Feature, MapSwizzle, Target, TensorMap},
};

pub struct MapSlot {
    /// The address that the tensor lacks.
    pub buffer: Address,
    pub tensor: Tensor,
    pub passing: Passing,
}

#[derive(Clone, Copy)]
pub enum Passing {
    Value,
    /// In global memory.
    Address,
}

/// `None` if neither the parameter nor the argument is a map. An error goes on from "the parameter is so and so, ".
pub fn bind(
    target: &Target,
    parameter: &Parameter,
    stated: Option<&TensorMap>,
    (buffer, elements): (&Argument, Option<&Elements>),
) -> Result<Option<Slot>, String> {
    let Some(elements) = elements else {
        let is_unused = matches!(parameter, Parameter::TensorMap { .. }) && buffer.kind() == Kind::Null;
        return Ok(is_unused.then(|| Slot::Bytes(vec![0; MAP_BYTES])));
    };
    let (map, passing) = match (parameter, stated) {
        (Parameter::TensorMap { element_bytes, map }, _) => {
            let given = stated.unwrap_or(map);
            let bits = buffer.element().bits();
            if (&given.box_sizes, given.swizzle, &given.steps, bits)
                != (&map.box_sizes, map.swizzle, &None, 8 * element_bytes)
            {
                return Err(format!("so it cannot be one of {} with {given}", buffer.element()));
            }
            (given, Passing::Value)
        }
        (_, None) => return Ok(None),
        (&Parameter::Bytes { size }, Some(map)) if size == MAP_BYTES as u64 => (map, Passing::Value),
        (Parameter::Bytes { size: ADDRESS_BYTES }, Some(map)) => (map, Passing::Address),
        (&Parameter::Pointer { address_space }, Some(map)) if reaches_buffers(address_space) => {
            (map, Passing::Address)
        }
        (_, Some(_)) => {
            return Err("which takes no tensor map; give one to a pointer, or to 128 bytes by value".into());
        }
    };
    let tensor = map_element(buffer.element()).and_then(|it| describe(target, map, it, &elements.layout));
    let tensor = tensor.map_err(|problem| {
        format!("and there is no tensor map with {map} over {}: {problem}", buffer.describe())
    })?;
    Ok(Some(Slot::Map(MapSlot { buffer: elements.address, tensor, passing })))
}

/// A map stands for a view, so where they differ the kernel would give other results than on a target without maps.
pub fn check_view(
    kernel: &str,
    ViewFact { map, aspect, source }: ViewFact,
    slots: &[Slot],
) -> Result<(), RunError> {
    let Some(Slot::Map(MapSlot { buffer, tensor, .. })) = slots.get(map) else { return Ok(()) };
    let [along, lines, ..] = &tensor.dimensions[..] else { return Ok(()) };
    let number = |address: Address| match address {
        Address::Argument(index) => index as u64,
        Address::Device(address) => address,
    };
    let (what, of_map) = match aspect {
        Aspect::Buffer if matches!(buffer, Address::Device(_)) => ("the address", number(*buffer)),
        Aspect::Buffer => ("the buffer of argument", number(*buffer)),
        Aspect::LeadingDimension => ("a leading dimension of", lines.stride / tensor.element.bytes()),
        Aspect::Lines => ("a number of lines of", lines.size),
        Aspect::Length => ("lines with a length of", along.size),
    };
    let of_view = match source {
        Source::Constant(number) => number as u64,
        Source::Parameter(index) => match slots.get(index) {
            Some(&Slot::Address(address)) => number(address),
            Some(Slot::Bytes(bytes)) if aspect != Aspect::Buffer => from_bytes(bytes),
            _ => return Ok(()),
        },
    };
    if of_view == of_map {
        return Ok(());
    }
    Err(RunError::Argument(format!(
        "the tensor map in parameter {map} of `{kernel}` has {what} {of_map}, and the view that goes through it {of_view}; give it \
         the view's own buffer with `same_as`, in the view's shape or with the map's `sizes`"
    )))
}

fn check_target(target: &Target, swizzle: MapSwizzle) -> Result<(), String> {
    let has_wide_units = target.nvidia().is_some_and(|sm| sm.capability >= (10, 0));
    match swizzle {
        _ if !target.has(Feature::TensorCopy) => {
            Err(format!("{target} has no tensor copies; give the plain buffer"))
        }
        MapSwizzle::Bytes128By32 | MapSwizzle::Bytes128By64 if !has_wide_units => {
            Err("that swizzle needs sm_100 or later".into())
        }
        _ => Ok(()),
    }
}

fn map_element(element: ElementType) -> Result<MapElement, String> {
    Ok(match element {
        ElementType::F16 => MapElement::F16,
        ElementType::Bf16 => MapElement::Bf16,
        ElementType::F32 => MapElement::F32,
        ElementType::F64 => MapElement::F64,
        ElementType::I16 => MapElement::U16,
        ElementType::I32 => MapElement::U32,
        ElementType::I64 => MapElement::U64,
        other if other.bits() <= 8 => MapElement::U8,
        other => return Err(format!("it cannot hold {other}")),
    })
}

/// The tensor that a map describes over some elements, if the target and the driver's rules allow it.
pub fn describe(
    target: &Target,
    map: &TensorMap,
    element: MapElement,
    layout: &Strided,
) -> Result<Tensor, String> {
    check_target(target, map.swizzle)?;
    let (shape, rank) = (&layout.shape[..], map.box_sizes.len());
    let (sizes, steps) = (map.sizes.as_deref().unwrap_or(shape), map.steps.clone().unwrap_or(vec![1; rank]));
    if !layout.is_row_major() && (shape.len() != rank || layout.strides.last() != Some(&1)) {
        return Err(format!("a view needs {rank} dimensions, and a stride of 1 in the last"));
    }
    let mut strides = match shape.len() == rank {
        true => layout.strides.iter().map(|stride| stride.cast_unsigned()).collect(),
        false => row_major(sizes),
    };
    strides.pop();
    let strides: Vec<_> = map.strides.clone().unwrap_or(strides).into_iter().chain([1]).collect();
    if [sizes.len(), steps.len(), strides.len()] != [rank; 3] {
        return Err(format!(
            "its box has {rank} dimensions, so give the buffer a shape with as many, or the map as many sizes and steps, and one stride fewer"
        ));
    }
    let dimension = |index: usize| Dimension {
        size: sizes[index],
        stride: strides[index].saturating_mul(element.bytes()),
        box_size: map.box_sizes[index].into(),
        step: steps[index].into(),
    };
    let dimensions: Vec<_> = (0..rank).rev().map(dimension).collect();
    let tensor =
        Tensor { address: layout.address, element, dimensions, swizzle: map.swizzle, fill: map.fill };
    tensor.check()?;
    let last: u128 = tensor.dimensions.iter().map(|it| u128::from(it.size - 1) * u128::from(it.stride)).sum();
    let held = layout.span().end - layout.address;
    match last + u128::from(element.bytes()) {
        spanned if spanned > held.into() => {
            Err(format!("it spans {spanned} bytes, and the buffer has {held}"))
        }
        _ => Ok(tensor),
    }
}
