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
use gputarget::{Argument, Compiler, Device, Format, new_context};
use std::ffi::{CString, c_void};

/// The seconds of one launch, as the mean of many in a row.
fn time(cubin: &[u8], example: Example, case: &Case) -> Result<f64> {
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
        let pass = |argument: &Argument| -> Result<u64> {
            if *argument == Argument::null() {
                return Ok(0);
            }
            if argument.shape().is_none() {
                return Ok(argument.to_vec::<u32>()?[0].into());
            }
            let buffer = cuda::malloc_sync(argument.bytes().len())?;
            Ok(cuda::memcpy_htod_sync(buffer, argument.bytes()).map(|()| buffer)?)
        };
        let mut values: Vec<u64> = case.arguments.iter().map(pass).collect::<Result<_>>()?;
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
        buffers.try_for_each(|(_, buffer)| cuda::free_sync(buffer))?;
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
        let times = in_turns(7, || time(ours.bytes(), example, &case), || time(&theirs, example, &case))?;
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
            let adapted = peer.adapt(case()?);
            if target.check_launch(&adapted.launch).is_ok() {
                timed.push((time(&peer.binary, example, &adapted)?, peer, adapted));
            }
        }
        let (_, peer, adapted) =
            timed.into_iter().min_by(|left, right| left.0.total_cmp(&right.0)).ok_or("no variant fits")?;
        let case = case()?;
        let times =
            in_turns(7, || time(ours.bytes(), example, &case), || time(&peer.binary, example, &adapted))?;
        report(&format!("{example} / Triton's, on {target}"), &[times], "us", AtMost(1.0));
    }
    Ok(())
}
