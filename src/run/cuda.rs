//! Owning handles over the CUDA driver, which is loaded at run time.

use super::{
    Argument, Outcome, RunError,
    bind::{self, Slot},
    detect,
};
use crate::{
    Api, Compatibility, Compiled, CudaVersion, Format, Kernel, Launch, Target, TargetError, llvm::c_string,
};
use cudarc::driver::sys::{self, CUdevice_attribute, CUjit_option, CUresult};
use std::{
    ffi::{CStr, c_void},
    ptr::null_mut,
    time::Duration,
};

/// Calls the driver, and names the call if it fails.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: `Gpu::open` has found the library. Each handle belongs to a live owner, and each pointer to a live variable.
        check(stringify!($function), unsafe { sys::$function($($argument),*) })
    };
}

fn check(call: &'static str, result: CUresult) -> Result<(), RunError> {
    if result == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut text = std::ptr::null();
    // SAFETY: the driver sets the pointer to a static string, or leaves it null.
    let text = unsafe {
        let _ = sys::cuGetErrorString(result, &mut text);
        if text.is_null() { "unknown error".into() } else { CStr::from_ptr(text).to_string_lossy() }
    };
    Err(RunError::Driver { call, log: format!("{text} (error {})", result as u32) })
}

fn text_of(buffer: &[u8]) -> String {
    CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_string_lossy().trim().into()
}

#[derive(Clone, Copy, Debug)]
pub struct Gpu(sys::CUdevice);

impl Gpu {
    pub fn open(ordinal: u32) -> Result<Self, RunError> {
        // SAFETY: it only tries to open the library.
        if !unsafe { sys::is_culib_present() } {
            return Err(RunError::NoDevice(
                "there is no CUDA driver (libcuda.so.1); install NVIDIA's driver, or use the simulator"
                    .into(),
            ));
        }
        let mut device = 0;
        let opened = call!(cuInit(0))
            .and_then(|()| call!(cuDeviceGet(&mut device, ordinal.try_into().unwrap_or(i32::MAX))));
        opened.map_err(|error| {
            RunError::NoDevice(format!(
                "there is no CUDA device {ordinal} ({error}); check `nvidia-smi`, or use the simulator"
            ))
        })?;
        Ok(Self(device))
    }

    pub fn name(self) -> Result<String, RunError> {
        let mut name = [0_u8; 256];
        call!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, self.0))?;
        Ok(text_of(&name))
    }

    pub fn attribute(self, attribute: CUdevice_attribute) -> Result<u32, RunError> {
        let mut value = 0;
        call!(cuDeviceGetAttribute(&mut value, attribute, self.0))?;
        Ok(value as u32)
    }

    /// The newest CUDA release that the driver serves.
    pub fn release(self) -> Result<CudaVersion, RunError> {
        let mut version = 0;
        call!(cuDriverGetVersion(&mut version))?;
        Ok(CudaVersion::new((version / 1000) as u8, (version % 1000 / 10) as u8))
    }

    pub fn load(self, compiled: &Compiled) -> Result<Module, RunError> {
        let context = Context::retain(self)?;
        let image = [compiled.bytes(), b"\0"].concat();
        let mut log = vec![0_u8; 16 << 10];
        let mut options =
            [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [*mut c_void; 2] =
            [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len())];
        let mut raw = null_mut();
        context
            .with(|| {
                call!(cuModuleLoadDataEx(
                    &mut raw,
                    image.as_ptr().cast(),
                    2,
                    options.as_mut_ptr(),
                    values.as_mut_ptr()
                ))
            })
            .map_err(|error| match error {
                RunError::Driver { call, log: cause } => {
                    RunError::Driver { call, log: format!("{cause}\n{}", text_of(&log)).trim_end().into() }
                }
                other => other,
            })?;
        Ok(Module { raw, context })
    }

    /// Refuses PTX that is newer than the driver.
    pub fn check_version(self, compiled: &Compiled) -> Result<(), RunError> {
        let version = |ptx: &str| ptx.lines().find_map(|line| line.strip_prefix(".version "))?.parse().ok();
        let release = self.release()?;
        match compiled.text().and_then(version).zip(release.max_ptx()) {
            Some((needed, allowed)) if needed > allowed => {
                let (what, by) =
                    (format!("the module `{}`", compiled.name()), format!("the driver (CUDA {release})"));
                Err(TargetError::Ptx { what, needed, allowed, by }.into())
            }
            _ => Ok(()),
        }
    }

    pub fn check_runs(self, target: &Target, format: Format) -> Result<(), RunError> {
        if target.api() != Api::Cuda || !matches!(format, Format::Assembly | Format::Binary) {
            return Err(RunError::Load(format!(
                "a CUDA device takes PTX or a cubin, not {format:?} for {target}; compile for `native`"
            )));
        }
        // The driver judges for a device that is newer than the database.
        let Ok(device) = detect::cuda_target(&self) else { return Ok(()) };
        match (target.runs_on(&device), format) {
            (Compatibility::Binary, _) | (Compatibility::Ptx, Format::Assembly) => Ok(()),
            _ => Err(RunError::Load(format!(
                "code for {target} does not run on {device}; compile for `native`"
            ))),
        }
    }
}

/// A reference to a device's primary context, which the host program may share.
struct Context(Gpu, sys::CUcontext);

impl Context {
    fn retain(gpu: Gpu) -> Result<Self, RunError> {
        let mut raw = null_mut();
        call!(cuDevicePrimaryCtxRetain(&mut raw, gpu.0))?;
        Ok(Self(gpu, raw))
    }

    /// Makes it current for `work` alone.
    fn with<T>(&self, work: impl FnOnce() -> Result<T, RunError>) -> Result<T, RunError> {
        call!(cuCtxPushCurrent_v2(self.1))?;
        let (result, mut popped) = (work(), null_mut());
        let restored = call!(cuCtxPopCurrent_v2(&mut popped));
        result.and_then(|value| restored.map(|()| value))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let _ = call!(cuDevicePrimaryCtxRelease_v2(self.0.0));
    }
}

struct Allocation(sys::CUdeviceptr);

impl Allocation {
    fn with_contents(bytes: &[u8]) -> Result<Self, RunError> {
        let mut address = 0;
        // The driver refuses to allocate nothing.
        call!(cuMemAlloc_v2(&mut address, bytes.len().max(1)))?;
        let allocation = Self(address);
        call!(cuMemcpyHtoD_v2(address, bytes.as_ptr().cast(), bytes.len()))?;
        Ok(allocation)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let _ = call!(cuMemFree_v2(self.0));
    }
}

struct Event(sys::CUevent);

impl Event {
    fn now() -> Result<Self, RunError> {
        let mut raw = null_mut();
        call!(cuEventCreate(&mut raw, 0))?;
        let event = Self(raw);
        call!(cuEventRecord(raw, null_mut()))?;
        Ok(event)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let _ = call!(cuEventDestroy_v2(self.0));
    }
}

pub struct Module {
    raw: sys::CUmodule,
    context: Context,
}

impl Module {
    pub fn launch(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        slots: &[Slot],
        arguments: &mut [Argument],
    ) -> Result<Outcome, RunError> {
        self.context.with(|| {
            let (mut function, symbol) = (null_mut(), c_string(&kernel.symbol));
            call!(cuModuleGetFunction(&mut function, self.raw, symbol.as_ptr()))?;
            check_registers(function, kernel, launch)?;
            if launch.dynamic_shared_bytes > 0 {
                // Beyond 48 KiB in all, a kernel must opt in.
                let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                call!(cuFuncSetAttribute(function, limit, launch.dynamic_shared_bytes as i32))?;
            }
            let copy = |argument: &Argument| {
                argument.shape().map(|_| Allocation::with_contents(argument.bytes())).transpose()
            };
            let buffers: Vec<_> = arguments.iter().map(copy).collect::<Result<_, _>>()?;
            let value = |slot: &Slot| match *slot {
                Slot::Bits(bits) => bits,
                Slot::Address(index) => buffers[index].as_ref().map_or(0, |buffer| buffer.0),
            };
            let mut values: Vec<u64> = slots.iter().map(value).collect();
            let mut pointers: Vec<*mut c_void> =
                values.iter_mut().map(|value| std::ptr::from_mut(value).cast()).collect();

            let ([x, y, z], [width, height, depth], shared) =
                (launch.grid, launch.block, launch.dynamic_shared_bytes);
            let start = Event::now()?;
            call!(cuLaunchKernel(
                function,
                x,
                y,
                z,
                width,
                height,
                depth,
                shared,
                null_mut(),
                pointers.as_mut_ptr(),
                null_mut()
            ))?;
            let end = Event::now()?;
            call!(cuCtxSynchronize())?;
            let mut milliseconds = 0.0;
            call!(cuEventElapsedTime(&mut milliseconds, start.0, end.0))?;

            for (buffer, argument) in buffers.iter().zip(arguments) {
                if let (Some(buffer), bytes) = (buffer, argument.bytes_mut()) {
                    call!(cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), buffer.0, bytes.len()))?;
                }
            }
            Ok(Outcome {
                printed: String::new(),
                elapsed: Duration::try_from_secs_f32(milliseconds / 1e3).ok(),
            })
        })
    }
}

/// The driver compiles PTX itself, so only it knows the registers.
fn check_registers(function: sys::CUfunction, kernel: &Kernel, launch: &Launch) -> Result<(), RunError> {
    use sys::CUfunction_attribute::*;
    const WARP: u32 = 32;
    // One warp always fits.
    if launch.block.iter().product::<u32>() <= WARP {
        return Ok(());
    }
    let (mut registers, mut most) = (0, 0);
    call!(cuFuncGetAttribute(&mut registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function))?;
    call!(cuFuncGetAttribute(&mut most, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function))?;
    bind::check_registers(kernel, launch, registers as u32, most as u32)
}

impl Drop for Module {
    fn drop(&mut self) {
        let _ = self.context.with(|| call!(cuModuleUnload(self.raw)));
    }
}
