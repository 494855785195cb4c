//! Our kernels beside nvcc's and Triton's, timed on an NVIDIA GPU from sm_80 up.

use crate::{
    Result,
    kernels::{
        Example,
        cases::{Case, Version},
    },
    measure::{Goal::*, *},
    quality, triton,
};
use cudarc::driver::{result as cuda, sys};
use gputarget::{
    Argument, Compiler, Device, Format,
    hardware::{MapSwizzle, TensorMap},
    new_context,
};
use std::ffi::{CString, c_void};

/// Room for a number, an address or a tensor map.
#[repr(C, align(64))]
struct Parameter([u64; 16]);

/// A map of dense halves.
fn encode(to: &mut Parameter, address: u64, shape: &[u64], map: &TensorMap) -> Result {
    let (sizes, boxes): (Vec<u64>, Vec<u32>) = shape.iter().zip(&map.box_sizes).rev().unzip();
    let strides: Vec<u64> =
        (1..sizes.len()).map(|outer| 2 * sizes[..outer].iter().product::<u64>()).collect();
    if map.swizzle != MapSwizzle::Bytes128 {
        return Err(format!("expected a swizzle of 128 bytes in {map}").into());
    }
    // SAFETY: each list has an entry for each dimension, but the strides for the first.
    let result = unsafe {
        sys::cuTensorMapEncodeTiled(
            std::ptr::from_mut(to).cast(),
            sys::CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
            sizes.len() as u32,
            address as *mut c_void,
            sizes.as_ptr(),
            strides.as_ptr(),
            boxes.as_ptr(),
            [1; 5].as_ptr(),
            sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_128B,
            sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
    };
    Ok(result.result()?)
}

/// The seconds of one launch, as the mean of many in a row. An argument that is the same as a buffer has one of the maps, if any.
fn time(cubin: &[u8], example: Example, case: &Case, maps: &[TensorMap]) -> Result<f64> {
    const LAUNCHES: u32 = 200;
    let (grid, block) = (case.launch.grid.into(), case.launch.block.into());
    // SAFETY: the cubin's kernel takes the case's arguments, each buffer is a copy of one, and all is freed after use.
    unsafe {
        let module = cuda::module::load_data(cubin.as_ptr().cast())?;
        let function = cuda::module::get_function(module, CString::new(example.to_string())?)?;
        let (shared, most) = (
            case.launch.dynamic_shared_bytes,
            sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        );
        cuda::function::set_function_attribute(function, most, shared.cast_signed())?;
        let mut values: Vec<Parameter> = Vec::new();
        for argument in &case.arguments {
            let forms = |buffer| {
                maps.iter()
                    .map(move |map| (buffer, map, Argument::same_as(buffer).with_tensor_map(map.clone())))
            };
            let mut value = Parameter([0; 16]);
            if let Some((buffer, map, _)) =
                (0..values.len()).flat_map(forms).find(|it| it.2.as_ref() == Ok(argument))
            {
                encode(
                    &mut value,
                    values[buffer].0[0],
                    case.arguments[buffer].shape().unwrap_or_default(),
                    map,
                )?;
            } else if argument.shape().is_some() {
                value.0[0] = cuda::malloc_sync(argument.bytes().len())?;
                cuda::memcpy_htod_sync(value.0[0], argument.bytes())?;
            } else {
                value.0[0] = argument.bytes().iter().rfold(0, |number, &byte| number << 8 | u64::from(byte));
            }
            values.push(value);
        }
        let mut pointers: Vec<*mut c_void> =
            values.iter_mut().map(|value| std::ptr::from_mut(value).cast()).collect();
        let now = || {
            let event = cuda::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT)?;
            cuda::event::record(event, cuda::stream::null()).map(|()| event)
        };
        let start = now()?;
        (0..LAUNCHES).try_for_each(|_| {
            cuda::launch_kernel(function, grid, block, shared, cuda::stream::null(), &mut pointers)
        })?;
        let end = now()?;
        cuda::ctx::synchronize()?;
        let milliseconds = cuda::event::elapsed(start, end)?;
        [start, end].into_iter().try_for_each(|event| cuda::event::destroy(event))?;
        let mut buffers =
            case.arguments.iter().zip(values).filter(|(argument, _)| argument.shape().is_some());
        buffers.try_for_each(|(_, buffer)| cuda::free_sync(buffer.0[0]))?;
        cuda::module::unload(module)?;
        Ok(f64::from(milliseconds) / 1e3 / f64::from(LAUNCHES))
    }
}

pub fn run() -> Result {
    const SCALE: u32 = 32;
    let target = Device::cuda(0)?.target()?.ok_or("the device has no target")?;
    // SAFETY: the device exists, and its context stays for the rest of the process.
    unsafe { cuda::ctx::set_current(cuda::primary_ctx::retain(cuda::device::get(0)?)?) }?;
    let (context, file) = (new_context(), tempfile::NamedTempFile::new()?);
    quality::nvcc(&target, file.path())?;
    let theirs = std::fs::read(file.path())?;
    for example in quality::plain_examples() {
        let ours = Compiler::new(&target)?.compile(&example.build(&context, &target)?, Format::Binary)?;
        let case = Case::new(example, Version::Emitted, &target, SCALE)?;
        let times =
            in_turns(7, || time(ours.bytes(), example, &case, &[]), || time(&theirs, example, &case, &[]))?;
        report(&format!("{example} / nvcc's, on {target}"), &[times], "us", AtMost(1.05));
    }
    for example in triton::EXAMPLES {
        let ours = Compiler::new(&target)?.compile(&example.build(&context, &target)?, Format::Binary)?;
        let case = || match example {
            Example::Matmul => Case::matmul(Version::Emitted, &target, [4096; 3]),
            _ => Case::attention(&target, 32, 4096),
        };
        // As its autotuner would, by the clock.
        let mut timed = Vec::new();
        for peer in triton::compile(example, &target, &triton::variants(&target))? {
            let adapted = peer.adapt(case()?)?;
            if target.check_launch(&adapted.launch).is_ok() {
                timed.push((time(&peer.binary, example, &adapted, &peer.maps()?)?, peer, adapted));
            }
        }
        let (_, peer, adapted) =
            timed.into_iter().min_by(|left, right| left.0.total_cmp(&right.0)).ok_or("no variant fits")?;
        let (mut case, mut maps) = (case()?, Vec::new());
        for (argument, parameter) in case.arguments.iter_mut().zip(&ours.kernels()[0].parameters) {
            if let gputarget::Parameter::TensorMap { map, .. } = parameter {
                *argument = argument.clone().with_tensor_map(map.clone())?;
                maps.push(map.clone());
            }
        }
        let theirs = || time(&peer.binary, example, &adapted, &peer.maps()?);
        let times = in_turns(7, || time(ours.bytes(), example, &case, &maps), theirs)?;
        report(&format!("{example} / Triton's, on {target}"), &[times], "us", AtMost(1.0));
    }
    Ok(())
}
