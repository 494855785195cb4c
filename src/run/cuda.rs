//! Owning handles over the CUDA driver, which is loaded at run time.

use super::{
    argument::Argument,
    bind::{self, Slot},
    error::RunError,
    outcome::Outcome,
    tensor_map::{MapSlot, Passing},
};
use crate::{
    compile::Format,
    llvm::c_string,
    lower::Kernel,
    sim::ops::tensor_map::{MapElement, Tensor},
    target::{
        Api, Compatibility, CudaVersion, Database, Launch, MapFill, MapSwizzle, PtxVersion, Target,
        TargetError,
    },
};
use cudarc::driver::sys::{self, CUdevice_attribute, CUfunction_attribute, CUjit_option, CUresult};
use std::{
    ffi::{CStr, c_void},
    ptr::null_mut,
    time::Duration,
};

/// Names the call that failed.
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
        // SAFETY: the library is there. Every other call needs a `Gpu`, and so comes after this one.
        let started = check("cuInit", unsafe { sys::cuInit(0) });
        let opened = started.and_then(|()| {
            // SAFETY: the call only sets the number.
            check("cuDeviceGet", unsafe {
                sys::cuDeviceGet(&mut device, ordinal.try_into().unwrap_or(i32::MAX))
            })
        });
        opened.map_err(|error| {
            RunError::NoDevice(format!(
                "there is no CUDA device {ordinal} ({error}); check `nvidia-smi`, or use the simulator"
            ))
        })?;
        Ok(Self(device))
    }

    fn name(self) -> Result<String, RunError> {
        let mut name = [0_u8; 256];
        // SAFETY: the call is told the size of the array.
        check("cuDeviceGetName", unsafe {
            sys::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, self.0)
        })?;
        Ok(text_of(&name))
    }

    fn attribute(self, attribute: CUdevice_attribute) -> Result<u32, RunError> {
        let mut value = 0;
        // SAFETY: the call only sets the number.
        check("cuDeviceGetAttribute", unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, self.0) })?;
        Ok(value as u32)
    }

    /// The newest CUDA release that the driver serves.
    pub fn release(self) -> Result<CudaVersion, RunError> {
        let mut version = 0;
        // SAFETY: the call only sets the number.
        check("cuDriverGetVersion", unsafe { sys::cuDriverGetVersion(&mut version) })?;
        Ok(CudaVersion::new((version / 1000) as u8, (version % 1000 / 10) as u8))
    }

    pub fn target(self) -> Result<Target, RunError> {
        use CUdevice_attribute::*;
        let major = self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let architecture = Target::from_compute_capability(major as u8, minor as u8)?;
        let product = Database::builtin().entry(&self.name()?);
        let target =
            architecture.identify(product, self.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?)?;
        let release = self.release()?;
        let known = CudaVersion::all().rfind(|&known| known <= release).and_then(CudaVersion::max_ptx);
        Ok(known.map_or(Ok(target.clone()), |ptx| target.limited_to_release(release, ptx))?)
    }

    pub fn load(self, code: &[u8]) -> Result<Module, RunError> {
        let context = Context::retain(self)?;
        let image = [code, b"\0"].concat();
        let mut log = vec![0_u8; 16 << 10];
        let mut options =
            [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [*mut c_void; 2] =
            [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len())];
        let mut raw = null_mut();
        context
            .with(|| {
                // SAFETY: the image ends in a zero, both lists have two entries, and the log has the size that they state.
                check("cuModuleLoadDataEx", unsafe {
                    sys::cuModuleLoadDataEx(
                        &mut raw,
                        image.as_ptr().cast(),
                        2,
                        options.as_mut_ptr(),
                        values.as_mut_ptr(),
                    )
                })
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
    pub fn check_version(self, needed: PtxVersion, what: &str) -> Result<(), RunError> {
        let release = self.release()?;
        match release.max_ptx().filter(|&allowed| needed > allowed) {
            Some(allowed) => {
                let by = format!("the driver (CUDA {release})");
                Err(TargetError::Ptx { what: what.into(), needed, allowed, by }.into())
            }
            None => Ok(()),
        }
    }

    pub fn check_runs(self, target: &Target, format: Format) -> Result<(), RunError> {
        if target.api() != Api::Cuda || !matches!(format, Format::Assembly | Format::Binary) {
            return Err(RunError::Load(format!(
                "a CUDA device takes PTX or a cubin, not {format:?} for {target}; compile for `native`"
            )));
        }
        // The driver judges for a device that is newer than the database.
        let Ok(device) = self.target() else { return Ok(()) };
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
        // SAFETY: the call only sets the handle.
        check("cuDevicePrimaryCtxRetain", unsafe { sys::cuDevicePrimaryCtxRetain(&mut raw, gpu.0) })?;
        Ok(Self(gpu, raw))
    }

    /// Makes it current for `work` alone.
    fn with<T>(&self, work: impl FnOnce() -> Result<T, RunError>) -> Result<T, RunError> {
        // SAFETY: the context is retained.
        check("cuCtxPushCurrent_v2", unsafe { sys::cuCtxPushCurrent_v2(self.1) })?;
        let (result, mut popped) = (work(), null_mut());
        // SAFETY: the call only sets the handle.
        let restored = check("cuCtxPopCurrent_v2", unsafe { sys::cuCtxPopCurrent_v2(&mut popped) });
        result.and_then(|value| restored.map(|()| value))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: it gives up the reference that `retain` took.
        let _ = check("cuDevicePrimaryCtxRelease_v2", unsafe { sys::cuDevicePrimaryCtxRelease_v2(self.0.0) });
    }
}

/// An address, and the bytes there.
struct Allocation(sys::CUdeviceptr, usize);

impl Allocation {
    fn with_contents(bytes: &[u8]) -> Result<Self, RunError> {
        let mut address = 0;
        // The driver refuses to allocate nothing.
        // SAFETY: the call only sets the address.
        check("cuMemAlloc_v2", unsafe { sys::cuMemAlloc_v2(&mut address, bytes.len().max(1)) })?;
        let allocation = Self(address, bytes.len());
        // SAFETY: both sides have as many bytes as are copied.
        check("cuMemcpyHtoD_v2", unsafe {
            sys::cuMemcpyHtoD_v2(address, bytes.as_ptr().cast(), bytes.len())
        })?;
        Ok(allocation)
    }

    fn copy_to(&self, bytes: &mut [u8]) -> Result<(), RunError> {
        // SAFETY: both sides have as many bytes as are copied.
        check("cuMemcpyDtoH_v2", unsafe {
            sys::cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), self.0, self.1.min(bytes.len()))
        })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: this is the allocation's only owner.
        let _ = check("cuMemFree_v2", unsafe { sys::cuMemFree_v2(self.0) });
    }
}

struct Event(sys::CUevent);

impl Event {
    fn now() -> Result<Self, RunError> {
        let mut raw = null_mut();
        // SAFETY: the call only sets the handle.
        check("cuEventCreate", unsafe { sys::cuEventCreate(&mut raw, 0) })?;
        let event = Self(raw);
        // SAFETY: the event is alive, and null is the default stream.
        check("cuEventRecord", unsafe { sys::cuEventRecord(raw, null_mut()) })?;
        Ok(event)
    }

    /// Waits for all work, and gives the time between the events.
    fn wait_since(&self, start: &Self) -> Result<Option<Duration>, RunError> {
        // SAFETY: it takes nothing.
        check("cuCtxSynchronize", unsafe { sys::cuCtxSynchronize() })?;
        let mut milliseconds = 0.0;
        // SAFETY: both events are alive, and the call only sets the number.
        check("cuEventElapsedTime", unsafe { sys::cuEventElapsedTime(&mut milliseconds, start.0, self.0) })?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).ok())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this is the event's only owner.
        let _ = check("cuEventDestroy_v2", unsafe { sys::cuEventDestroy_v2(self.0) });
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
            let function = self.function(kernel)?;
            function.check_registers(kernel, launch)?;
            let copy = |argument: &Argument| {
                argument.shape().map(|_| Allocation::with_contents(argument.bytes())).transpose()
            };
            let buffers: Vec<_> = arguments.iter().map(copy).collect::<Result<_, _>>()?;
            let address = |index: usize| buffers[index].as_ref().map_or(0, |buffer| buffer.0);
            let mut maps = Vec::new();
            let value = |slot: &Slot| match *slot {
                Slot::Bytes(ref bytes) => Ok(bytes.clone()),
                Slot::Address(index) => Ok(address(index).to_le_bytes().into()),
                Slot::Map(MapSlot { buffer, ref tensor, passing }) => {
                    match (encode(tensor, address(buffer))?, passing) {
                        (map, Passing::Value) => Ok(map),
                        (map, Passing::Address) => {
                            Ok(maps.push_mut(Allocation::with_contents(&map)?).0.to_le_bytes().into())
                        }
                    }
                }
            };
            let mut values: Vec<Vec<u8>> = slots.iter().map(value).collect::<Result<_, RunError>>()?;
            function.allow_shared_bytes(launch.dynamic_shared_bytes)?;

            let start = Event::now()?;
            // SAFETY: the slots were bound to this kernel's parameters.
            unsafe { function.start(launch, &mut values) }?;
            let elapsed = Event::now()?.wait_since(&start)?;

            for (buffer, argument) in buffers.iter().zip(arguments) {
                buffer.as_ref().map_or(Ok(()), |buffer| buffer.copy_to(argument.bytes_mut()))?;
            }
            Ok(Outcome { printed: String::new(), elapsed, profile: None })
        })
    }

    fn function(&self, kernel: &Kernel) -> Result<Function, RunError> {
        let (mut raw, symbol) = (null_mut(), c_string(&kernel.symbol));
        // SAFETY: the module is loaded, and the name is only read.
        check("cuModuleGetFunction", unsafe {
            sys::cuModuleGetFunction(&mut raw, self.raw, symbol.as_ptr())
        })?;
        Ok(Function(raw))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let _ = self.context.with(|| {
            // SAFETY: this is the module's only owner.
            check("cuModuleUnload", unsafe { sys::cuModuleUnload(self.raw) })
        });
    }
}

/// A kernel of a module that is loaded. None outlives a launch.
struct Function(sys::CUfunction);

impl Function {
    fn attribute(&self, attribute: CUfunction_attribute) -> Result<u32, RunError> {
        let mut value = 0;
        // SAFETY: the function is loaded, and the call only sets the number.
        check("cuFuncGetAttribute", unsafe { sys::cuFuncGetAttribute(&mut value, attribute, self.0) })?;
        Ok(value as u32)
    }

    /// The driver compiles PTX itself, so only it knows the registers.
    fn check_registers(&self, kernel: &Kernel, launch: &Launch) -> Result<(), RunError> {
        const WARP: u32 = 32;
        // One warp always fits.
        if launch.block.iter().product::<u32>() <= WARP {
            return Ok(());
        }
        let registers = self.attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_NUM_REGS)?;
        let most = self.attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        bind::check_registers(kernel, launch, registers, most)
    }

    /// Beyond 48 KiB in all, a kernel must opt in.
    fn allow_shared_bytes(&self, dynamic: u32) -> Result<(), RunError> {
        if dynamic == 0 {
            return Ok(());
        }
        let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function is loaded.
        check("cuFuncSetAttribute", unsafe { sys::cuFuncSetAttribute(self.0, limit, dynamic as i32) })
    }

    /// # Safety
    /// There must be a value for each parameter, of at least its size.
    unsafe fn start(&self, launch: &Launch, values: &mut [Vec<u8>]) -> Result<(), RunError> {
        let mut pointers: Vec<*mut c_void> =
            values.iter_mut().map(|value| value.as_mut_ptr().cast()).collect();
        let ([x, y, z], [width, height, depth]) = (launch.grid, launch.block);
        let (shared, stream, values) = (launch.dynamic_shared_bytes, null_mut(), pointers.as_mut_ptr());
        // Drivers that are older than clusters have only the plain call.
        let Some(cluster) = launch.cluster.filter(|&size| size != [1; 3]) else {
            // SAFETY: the caller's promise. The driver copies the values before it returns.
            return check("cuLaunchKernel", unsafe {
                sys::cuLaunchKernel(self.0, x, y, z, width, height, depth, shared, stream, values, null_mut())
            });
        };
        let mut attribute = cluster_attribute(cluster);
        let config = sys::CUlaunchConfig {
            gridDimX: x,
            gridDimY: y,
            gridDimZ: z,
            blockDimX: width,
            blockDimY: height,
            blockDimZ: depth,
            sharedMemBytes: shared,
            hStream: stream,
            attrs: &mut attribute,
            numAttrs: 1,
        };
        // SAFETY: as above, and the configuration has one attribute.
        check("cuLaunchKernelEx", unsafe { sys::cuLaunchKernelEx(&config, self.0, values, null_mut()) })
    }
}

/// Has the driver make a tensor map.
fn encode(tensor: &Tensor, address: sys::CUdeviceptr) -> Result<Vec<u8>, RunError> {
    // The numbers of `cuda.h`, which has more swizzles than the bindings of CUDA 12.0.
    type Encode = unsafe extern "C" fn(
        *mut sys::CUtensorMap,
        u32,
        u32,
        u64,
        *const u64,
        *const u64,
        *const u32,
        *const u32,
        u32,
        u32,
        u32,
        u32,
    ) -> CUresult;
    const PROMOTE_128_BYTES: u32 = 2;
    let element = match tensor.element {
        MapElement::F64 => 8,
        MapElement::Bf16 => 9,
        MapElement::F32Flushed => 10,
        element => element as u32,
    };
    let swizzle = match tensor.swizzle {
        MapSwizzle::None => 0,
        MapSwizzle::Bytes32 => 1,
        MapSwizzle::Bytes64 => 2,
        MapSwizzle::Bytes128 => 3,
        MapSwizzle::Bytes128By32 => 4,
        MapSwizzle::Bytes128By64 => 6,
    };
    let (sizes, strides): (Vec<_>, Vec<_>) = tensor.dimensions.iter().map(|it| (it.size, it.stride)).unzip();
    let (boxes, steps): (Vec<_>, Vec<_>) =
        tensor.dimensions.iter().map(|it| (it.box_size as u32, it.step as u32)).unzip();
    let (mut map, fill) = (sys::CUtensorMap { opaque: [0; 16] }, u32::from(tensor.fill == MapFill::Nan));
    // SAFETY: the type is the header's, and each list has an entry for each dimension, but the strides for the first.
    let result = unsafe {
        let missing = |error| RunError::Driver {
            call: "cuTensorMapEncodeTiled",
            log: format!("{error}; it needs a driver for CUDA 12"),
        };
        let call = sys::culib().get::<Encode>(b"cuTensorMapEncodeTiled\0").map_err(missing)?;
        let (rank, strides) = (sizes.len() as u32, strides[1..].as_ptr());
        call(
            &mut map,
            element,
            rank,
            address,
            sizes.as_ptr(),
            strides,
            boxes.as_ptr(),
            steps.as_ptr(),
            0,
            swizzle,
            PROMOTE_128_BYTES,
            fill,
        )
    };
    check("cuTensorMapEncodeTiled", result).map(|()| bytemuck::cast_slice(&map.opaque).into())
}

fn cluster_attribute([x, y, z]: [u32; 3]) -> sys::CUlaunchAttribute {
    let mut value = sys::CUlaunchAttributeValue { pad: [0; 64] };
    value.clusterDim = sys::CUlaunchAttributeValue_union__bindgen_ty_1 { x, y, z };
    let id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    sys::CUlaunchAttribute { id, pad: [0; 4], value }
}
