//! CUDA's driver.

use super::{
    driver::{Api, Common, Driver, Values, plain, text_of},
    library::{Handle, Status, call, constants, functions},
};
use crate::{
    compile::{Compiled, Compiler, Format, unit::Unit},
    run::{error::RunError, queue::Lines},
    sim::ops::tensor_map::{MAP_BYTES, MapElement, Tensor},
    target::{
        self, Compatibility, CudaVersion, Database, Launch, MapFill, MapSwizzle, PtxVersion, Target,
        TargetError,
    },
};
use libloading::Library;
use std::{
    ffi::c_char,
    sync::{LazyLock, OnceLock},
};

functions! {
    Own {
        error_text = cuGetErrorString(Status, *mut *const c_char) -> Status;
        retain = cuDevicePrimaryCtxRetain(*mut Handle, i32) -> Status;
        release = cuDevicePrimaryCtxRelease_v2(i32) -> Status;
        push = cuCtxPushCurrent_v2(Handle) -> Status;
        pop = cuCtxPopCurrent_v2(*mut Handle) -> Status;
        load = cuModuleLoadDataEx(*mut Handle, Handle, u32, *const i32, *mut Handle) -> Status;
        copy = cuMemcpyAsync(Handle, Handle, usize, Handle) -> Status;
        copy_lines = cuMemcpy2DAsync_v2(*const Copy2d, Handle) -> Status;
        set_attribute = cuFuncSetAttribute(Handle, i32, i32) -> Status;
        launch = cuLaunchKernelEx(*const LaunchConfig, Handle, *const Handle, *const Handle) -> Status;
        encode = cuTensorMapEncodeTiled(*mut EncodedMap, u32, u32, Handle, *const u64, *const u64, *const u32, *const u32, u32, u32, u32, u32) -> Status;
    }
}

constants! {
    CUDA_ERROR_INVALID_VALUE: Status = 1;
    CU_MEMHOSTREGISTER_READ_ONLY: u32 = 8;
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: i32 = 16;
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: i32 = 75;
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: i32 = 76;
    CU_JIT_ERROR_LOG_BUFFER: i32 = 5;
    CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: i32 = 6;
    CU_MEMORYTYPE_UNIFIED: u32 = 4;
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: i32 = 8;
    CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION: u32 = 4;
    CU_TENSOR_MAP_INTERLEAVE_NONE: u32 = 0;
    CU_TENSOR_MAP_L2_PROMOTION_L2_128B: u32 = 2;
    CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA: u32 = 1;
}

/// With their numbers and their names after `CU_TENSOR_MAP_DATA_TYPE_`.
pub const MAP_ELEMENTS: [(MapElement, u32, &str); 11] = [
    (MapElement::U8, 0, "UINT8"),
    (MapElement::U16, 1, "UINT16"),
    (MapElement::U32, 2, "UINT32"),
    (MapElement::S32, 3, "INT32"),
    (MapElement::U64, 4, "UINT64"),
    (MapElement::S64, 5, "INT64"),
    (MapElement::F16, 6, "FLOAT16"),
    (MapElement::F32, 7, "FLOAT32"),
    (MapElement::F64, 8, "FLOAT64"),
    (MapElement::Bf16, 9, "BFLOAT16"),
    (MapElement::F32Flushed, 10, "FLOAT32_FTZ"),
];

/// The same, after `CU_TENSOR_MAP_SWIZZLE_`.
pub const MAP_SWIZZLES: [(MapSwizzle, u32, &str); 6] = [
    (MapSwizzle::None, 0, "NONE"),
    (MapSwizzle::Bytes32, 1, "32B"),
    (MapSwizzle::Bytes64, 2, "64B"),
    (MapSwizzle::Bytes128, 3, "128B"),
    (MapSwizzle::Bytes128By32, 4, "128B_ATOM_32B"),
    (MapSwizzle::Bytes128By64, 6, "128B_ATOM_64B"),
];

#[repr(C)]
#[derive(Default)]
pub struct CopySide {
    corner: [usize; 2],
    pub memory: u32,
    host: Handle,
    pub address: Handle,
    array: Handle,
    pub pitch: u64,
}

#[repr(C)]
pub struct Copy2d {
    pub from: CopySide,
    pub to: CopySide,
    pub size: [u64; 2],
}

#[repr(C)]
pub struct LaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub stream: Handle,
    pub attributes: *const LaunchAttribute,
    pub count: u32,
}

#[repr(C, align(8))]
#[derive(Default)]
pub struct LaunchAttribute {
    pub id: u32,
    padding: u32,
    pub cluster: [u32; 3],
    rest: [u32; 13],
}

#[repr(C, align(128))]
pub struct EncodedMap([u8; MAP_BYTES]);

static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| {
    // SAFETY: it is NVIDIA's driver, which any program may load.
    ["libcuda.so.1", "libcuda.so"].into_iter().find_map(|name| unsafe { Library::new(name) }.ok())
});

pub struct Cuda {
    common: Common,
    own: Own,
    device: i32,
    /// The primary one, which the host program may share. Making it takes time and memory, so it waits for its first use.
    context: OnceLock<Result<Handle, RunError>>,
}

impl Cuda {
    pub fn open(ordinal: u32) -> Result<Self, RunError> {
        let missing = "there is no CUDA driver (libcuda.so.1); install NVIDIA's driver, or use the simulator";
        let library = LIBRARY.as_ref().ok_or_else(|| RunError::NoDevice(missing.into()))?;
        // SAFETY: it is CUDA's library.
        let (common, own) = unsafe { (Common::find(library, Api::Cuda as usize), Own::find(library, 0)) };
        let mut cuda = Self { common, own, device: 0, context: OnceLock::new() };
        cuda.device = plain::open(&cuda, ordinal).map_err(|error| {
            RunError::NoDevice(format!(
                "there is no CUDA device {ordinal} ({error}); check `nvidia-smi`, or use the simulator"
            ))
        })?;
        Ok(cuda)
    }

    /// The newest CUDA release that the driver serves.
    fn release(&self) -> Result<CudaVersion, RunError> {
        plain::version(self)
            .map(|version| CudaVersion::new((version / 1000) as u8, (version % 1000 / 10) as u8))
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        if let Some(Ok(_)) = self.context.get() {
            // SAFETY: it gives up the reference that `enter` took.
            let _ = unsafe { call!(self, self.own.release, self.device) };
        }
    }
}

impl Driver for Cuda {
    fn common(&self) -> &Common {
        &self.common
    }

    fn error_text(&self, status: Status) -> *const c_char {
        let mut text = std::ptr::null();
        // SAFETY: the call sets the pointer, or leaves it null.
        let _ = self.own.error_text.get().map(|function| unsafe { function(status, &mut text) });
        text
    }

    fn target(&self) -> Result<Target, RunError> {
        let attribute = |attribute| plain::attribute(self, self.device, attribute);
        let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let architecture = Target::from_compute_capability(major as u8, minor as u8)?;
        let product = Database::builtin().entry(&plain::name(self, self.device)?);
        let target = architecture.identify(product, attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?)?;
        let release = self.release()?;
        let known = release.max_ptx_of_driver();
        Ok(known.map_or(Ok(target.clone()), |ptx| target.limited_to_release(release, ptx))?)
    }

    fn check_runs(&self, target: &Target, format: Format) -> Result<(), RunError> {
        if target.api() != target::Api::Cuda || !matches!(format, Format::Assembly | Format::Binary) {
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

    fn check_ptx_version(&self, needed: PtxVersion, what: &str) -> Result<(), RunError> {
        let release = self.release()?;
        match release.max_ptx_of_driver().filter(|&allowed| needed > allowed) {
            Some(allowed) => {
                let by = format!("the driver (CUDA {release})");
                Err(TargetError::Ptx { what: what.into(), needed, allowed, by }.into())
            }
            None => Ok(()),
        }
    }

    fn format(&self) -> Format {
        Format::Assembly
    }

    fn complete(&self, compiler: &Compiler, unit: Unit) -> Result<Compiled, RunError> {
        Ok(compiler.complete(unit, self.format(), Some(self.release()?))?)
    }

    fn enter(&self) -> Result<i32, RunError> {
        let mut raw = 0;
        // SAFETY: the first call only sets the handle, which stays retained.
        unsafe {
            let context = self
                .context
                .get_or_init(|| call!(self, self.own.retain, &mut raw, self.device).map(|()| raw))
                .clone()?;
            call!(self, self.own.push, context).map(|()| self.device)
        }
    }

    fn leave(&self, _previous: i32) -> Result<(), RunError> {
        // SAFETY: the call only sets the handle.
        unsafe { call!(self, self.own.pop, &mut 0) }
    }

    unsafe fn load(&self, image: *const u8) -> Result<Handle, RunError> {
        let (mut log, mut module) = (vec![0_u8; 16 << 10], 0);
        let options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let (image, mut values) = (image as Handle, [log.as_mut_ptr() as Handle, log.len() as u64]);
        // SAFETY: the caller's promise. Both lists have two entries, and the log has the size that they state.
        match unsafe {
            call!(self, self.own.load, &mut module, image, 2, options.as_ptr(), values.as_mut_ptr())
        } {
            Err(RunError::Driver { call, log: cause }) => {
                Err(RunError::Driver { call, log: format!("{cause}\n{}", text_of(&log)).trim_end().into() })
            }
            other => other.map(|()| module),
        }
    }

    unsafe fn copy(&self, to: Handle, from: Handle, bytes: usize, stream: Handle) -> Result<(), RunError> {
        // SAFETY: the caller's promise.
        unsafe { call!(self, self.own.copy, to, from, bytes, stream) }
    }

    unsafe fn copy_lines(
        &self,
        to: Lines,
        from: Lines,
        size: [u64; 2],
        stream: Handle,
    ) -> Option<Result<(), RunError>> {
        let side = |Lines { address, pitch }| CopySide {
            memory: CU_MEMORYTYPE_UNIFIED,
            address,
            pitch,
            ..CopySide::default()
        };
        // SAFETY: the caller's promise.
        let status = unsafe {
            self.own.copy_lines.get().ok()?(&Copy2d { from: side(from), to: side(to), size }, stream)
        };
        // Within a device, the header lets it refuse any pitch that it did not choose.
        (status != CUDA_ERROR_INVALID_VALUE).then(|| self.check(self.own.copy_lines.name, status))
    }

    fn read_only_flag(&self) -> Option<u32> {
        Some(CU_MEMHOSTREGISTER_READ_ONLY)
    }

    fn encode(&self, tensor: &Tensor) -> Result<[u8; MAP_BYTES], RunError> {
        let (_, element, _) =
            MAP_ELEMENTS.into_iter().find(|it| it.0 == tensor.element).expect("each has a number");
        let (_, swizzle, _) =
            MAP_SWIZZLES.into_iter().find(|it| it.0 == tensor.swizzle).expect("each has a number");
        let (sizes, strides): (Vec<_>, Vec<_>) =
            tensor.dimensions.iter().map(|it| (it.size, it.stride)).unzip();
        let (boxes, steps): (Vec<_>, Vec<_>) =
            tensor.dimensions.iter().map(|it| (it.box_size as u32, it.step as u32)).unzip();
        let fill =
            if tensor.fill == MapFill::Nan { CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA } else { 0 };
        let mut map = EncodedMap([0; MAP_BYTES]);
        // SAFETY: each list has an entry for each dimension, but the strides for the first.
        unsafe {
            call!(
                self,
                self.own.encode,
                &mut map,
                element,
                sizes.len() as u32,
                tensor.address,
                sizes.as_ptr(),
                strides[1..].as_ptr(),
                boxes.as_ptr(),
                steps.as_ptr(),
                CU_TENSOR_MAP_INTERLEAVE_NONE,
                swizzle,
                CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                fill
            )
        }
        .map(|()| map.0)
    }

    unsafe fn launch(
        &self,
        function: Handle,
        launch: &Launch,
        stream: Handle,
        Values { first: values, .. }: Values,
    ) -> Result<(), RunError> {
        let &Launch { grid, block, dynamic_shared_bytes: shared_bytes, .. } = launch;
        // SAFETY: the caller's promise, and the configuration has one attribute.
        unsafe {
            // Beyond 48 KiB in all, a kernel must opt in.
            if shared_bytes > 0 {
                let limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                call!(self, self.own.set_attribute, function, limit, shared_bytes as i32)?;
            }
            // Drivers that are older than clusters have only the plain call.
            let Some(cluster) = launch.cluster.filter(|&size| size != [1; 3]) else {
                return plain::launch(self, function, launch, stream, values);
            };
            let attributes = &LaunchAttribute {
                id: CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                cluster,
                ..LaunchAttribute::default()
            };
            let config = LaunchConfig { grid, block, shared_bytes, stream, attributes, count: 1 };
            call!(self, self.own.launch, &config, function, values, std::ptr::null())
        }
    }
}
