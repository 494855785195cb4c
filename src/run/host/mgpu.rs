//! The functions that upstream's `gpu-to-llvm` makes host code call, and those that ours does.
//!
//! All work goes to the device's one stream, in the order of the calls, which any tokens allow. So streams and events
//! need no state. Each function is unsafe since it trusts the pointers that the compiled code passes.

use super::{
    descriptor::{Head, Unranked},
    ledger::Owner,
    state::{State, current, serve, serve_work},
};
use crate::{
    run::{
        buffer::strided::{self, Strided},
        error::{MemoryKind, RunError},
        gpu::{
            Values,
            cuda::{MAP_ELEMENTS, MAP_SWIZZLES},
        },
        tensor_map,
    },
    sim::ops::tensor_map::MAP_BYTES,
    target::{Launch, MapFill, TensorMap, join},
};
use std::ffi::{CStr, c_char};

/// A name, and the address of its function.
pub type Symbol = (String, *mut ());

macro_rules! symbols {
    ($($name:expr => $function:expr),* $(,)?) => { vec![$((String::from($name), $function as *mut ())),*] };
}
pub(super) use symbols;

pub const COPY: &str = "gputarget.copy";
pub const FILL: &str = "gputarget.fill";
pub const WAIT: &str = "gputarget.wait";
pub const AT: &str = "gputarget.at";

pub fn upstream() -> Vec<Symbol> {
    symbols![
        "mgpuModuleLoad" => load,
        "mgpuModuleLoadJIT" => load_ptx,
        "mgpuModuleUnload" => unload,
        "mgpuModuleGetFunction" => function,
        "mgpuLaunchKernel" => launch_plain,
        "mgpuLaunchClusterKernel" => launch_clusters,
        "mgpuStreamCreate" => token,
        "mgpuEventCreate" => token,
        "mgpuStreamDestroy" => nothing,
        "mgpuEventDestroy" => nothing,
        "mgpuEventRecord" => nothing,
        "mgpuStreamWaitEvent" => nothing,
        "mgpuStreamSynchronize" => wait,
        "mgpuEventSynchronize" => wait,
        "mgpuMemAlloc" => allocate,
        "mgpuMemFree" => free,
        "mgpuMemcpy" => copy_bytes,
        "mgpuMemset16" => fill_16,
        "mgpuMemset32" => fill_32,
        "mgpuMemHostRegister" => register_bytes,
        "mgpuMemHostRegisterMemRef" => register,
        "mgpuMemHostUnregister" => unregister_bytes,
        "mgpuMemHostUnregisterMemRef" => unregister,
        "mgpuMemGetDeviceMemRef1dFloat" => on_device,
        "mgpuMemGetDeviceMemRef1dInt32" => on_device,
        "mgpuSetDefaultDevice" => choose_device,
        "mgpuTensorMapEncodeTiledMemref" => tensor_map,
    ]
}

pub fn own() -> Vec<Symbol> {
    symbols![COPY => copy, FILL => fill, WAIT => wait, AT => at]
}

unsafe extern "C" fn load(object: *const u8, bytes: usize) -> u64 {
    // SAFETY: it passes the object and its length.
    let object = unsafe { std::slice::from_raw_parts(object, bytes) };
    serve(|state| state.kernels.load(&state.ledger.device, object))
}

unsafe extern "C" fn load_ptx(text: *const c_char) -> u64 {
    // SAFETY: assembly ends in a zero.
    serve(|state| state.kernels.load_ptx(&state.ledger.device, unsafe { CStr::from_ptr(text) }.to_bytes()))
}

/// An engine that is dropped after its runtime calls it too.
extern "C" fn unload(module: u64) {
    current().into_iter().for_each(|state| state.borrow_mut().kernels.unload(module));
}

unsafe extern "C" fn function(module: u64, name: *const c_char) -> u64 {
    // SAFETY: the name ends in a zero.
    serve(|state| state.kernels.function(module, &unsafe { CStr::from_ptr(name) }.to_string_lossy()))
}

#[allow(clippy::too_many_arguments, reason = "it is upstream's signature")]
unsafe extern "C" fn launch_plain(
    function: u64,
    x: i64,
    y: i64,
    z: i64,
    width: i64,
    height: i64,
    depth: i64,
    shared: u32,
    _stream: u64,
    first: *const u64,
    _extra: u64,
    count: usize,
) {
    let values = Values { first, count: Some(count) };
    // SAFETY: it passes the kernel's arguments.
    serve_work(|state| unsafe {
        launch(state, function, [x, y, z], [width, height, depth], None, shared, values)
    })
}

#[allow(clippy::too_many_arguments, reason = "it is upstream's signature")]
unsafe extern "C" fn launch_clusters(
    function: u64,
    cluster_x: i64,
    cluster_y: i64,
    cluster_z: i64,
    x: i64,
    y: i64,
    z: i64,
    width: i64,
    height: i64,
    depth: i64,
    shared: u32,
    _stream: u64,
    first: *const u64,
) {
    let (cluster, values) = (Some([cluster_x, cluster_y, cluster_z]), Values { first, count: None });
    // SAFETY: it passes the kernel's arguments.
    serve_work(|state| unsafe {
        launch(state, function, [x, y, z], [width, height, depth], cluster, shared, values)
    })
}

unsafe fn launch(
    state: &mut State,
    function: u64,
    grid: [i64; 3],
    block: [i64; 3],
    cluster: Option<[i64; 3]>,
    shared: u32,
    values: Values,
) -> Result<(), RunError> {
    let sizes = |given: [i64; 3]| match given.map(u32::try_from) {
        [Ok(x), Ok(y), Ok(z)] => Ok([x, y, z]),
        _ => Err(RunError::Launch(format!(
            "a launch cannot have the size {}; keep each from 1 to 2^32 - 1",
            join(given, ",")
        ))),
    };
    let mut launch = Launch::new(sizes(grid)?, sizes(block)?).with_dynamic_shared_bytes(shared);
    launch.cluster = cluster.map(sizes).transpose()?;
    // SAFETY: the caller's promise.
    let result = unsafe { state.kernels.launch(&state.ledger, function, &launch, values) };
    let printed = match &result {
        Ok((_, outcome)) => &*outcome.printed,
        Err(RunError::Fault(fault)) => &fault.printed,
        Err(RunError::Findings(findings)) => &findings.printed,
        Err(_) => "",
    };
    let shown = state.print(printed.as_bytes());
    let (name, outcome) = result?;
    state.profiles.extend(outcome.profile.map(|profile| (name, profile)));
    shown
}

extern "C" fn token() -> u64 {
    1
}

extern "C" fn nothing() {}

extern "C" fn wait() {
    // A GPU's driver prints as it waits, so what came before must be out.
    serve(|state| state.flush().and(state.ledger.device.wait()))
}

extern "C" fn at(site: u64) {
    serve(|state| {
        state.site = site as usize;
        Ok(())
    })
}

extern "C" fn choose_device(ordinal: i32) {
    serve(|state| match state.ledger.device.gpu().map_or(0, |gpu| gpu.id.1) {
        own if u32::try_from(ordinal) == Ok(own) => Ok(()),
        own => Err(RunError::Host(format!(
            "the host code chooses the GPU {ordinal}, and can use only the one that it runs on, which is {own}"
        ))),
    })
}

extern "C" fn allocate(bytes: u64, _stream: u64, is_shared: u8) -> u64 {
    serve(|state| match (state.at(), is_shared) {
        (at, 0) => state.ledger.allocate(bytes, &at),
        (at, _) => state.ledger.allocate_shared(bytes, &at),
    })
}

extern "C" fn free(address: u64) {
    serve(|state| if address == 0 { Ok(()) } else { state.ledger.free(address, Owner::Device, &state.at()) })
}

unsafe extern "C" fn copy_bytes(to: u64, from: u64, bytes: u64) {
    // SAFETY: it passes its memrefs.
    serve_work(|state| unsafe {
        checked_copy(state, &Strided::dense(to, 1, &[bytes]), &Strided::dense(from, 1, &[bytes]))
    })
}

unsafe extern "C" fn copy(rank: i64, to: *const Head, from: *const Head, element_bytes: u64) {
    // SAFETY: it passes its memrefs.
    serve_work(|state| unsafe {
        let [to, from] = [to, from].map(|ranked| Unranked { rank, ranked }.read(element_bytes).elements);
        checked_copy(state, &to, &from)
    })
}

unsafe fn checked_copy(state: &State, to: &Strided, from: &Strided) -> Result<(), RunError> {
    if to.shape != from.shape {
        let [to, from] = [to, from].map(|side| join(&side.shape, "x"));
        return Err(MemoryKind::OutOfBounds.error(format!(
            "a copy of {from} elements to {to} is out of bounds; give both memrefs one shape"
        )));
    }
    [from, to].into_iter().try_for_each(|side| state.ledger.check_copy(side.span()))?;
    // SAFETY: the caller's promise.
    unsafe { strided::copy(state.ledger.device.queue(), to, from) }
}

unsafe extern "C" fn fill_16(address: u64, value: u16, count: u64) {
    // SAFETY: it passes its memref.
    serve_work(|state| unsafe { checked_fill(state, Strided::dense(address, 2, &[count]), value.into()) })
}

unsafe extern "C" fn fill_32(address: u64, value: u32, count: u64) {
    // SAFETY: it passes its memref.
    serve_work(|state| unsafe { checked_fill(state, Strided::dense(address, 4, &[count]), value.into()) })
}

unsafe extern "C" fn fill(rank: i64, ranked: *const Head, bits: u64, element_bytes: u64) {
    // SAFETY: it passes its memref.
    serve_work(|state| unsafe {
        checked_fill(state, Unranked { rank, ranked }.read(element_bytes).elements, bits)
    })
}

unsafe fn checked_fill(state: &State, to: Strided, bits: u64) -> Result<(), RunError> {
    state.ledger.check("a fill", to.span())?;
    let to = Strided { address: state.ledger.on_device("`gpu.memset`", &to)?, ..to };
    // SAFETY: the caller's promise.
    unsafe {
        strided::fill(state.ledger.device.queue(), &to, &bits.to_le_bytes()[..to.element_bytes as usize])
    }
}

fn registered_name(state: &State) -> String {
    format!("the host's memory registered{}", state.at())
}

unsafe extern "C" fn register_bytes(address: u64, bytes: u64) {
    // SAFETY: host code keeps what it registers.
    serve(|state| unsafe {
        state.ledger.register(address, address..address.saturating_add(bytes), &registered_name(state))
    })
}

unsafe extern "C" fn register(rank: i64, ranked: *const Head, element_bytes: u64) {
    // SAFETY: it passes its memref, and keeps it.
    serve(|state| unsafe {
        let memref = Unranked { rank, ranked }.read(element_bytes);
        state.ledger.register(memref.base, memref.elements.span(), &registered_name(state))
    })
}

extern "C" fn unregister_bytes(address: u64) {
    serve(|state| {
        state
            .ledger
            .unregister(address..address.saturating_add(1), "the host's memory that is no longer registered")
    })
}

unsafe extern "C" fn unregister(rank: i64, ranked: *const Head, element_bytes: u64) {
    // SAFETY: it passes its memref.
    let start = unsafe { Unranked { rank, ranked }.read(element_bytes) }.elements.span().start;
    unregister_bytes(start)
}

#[repr(C)]
struct Vector([u64; 5]);

/// MLIR's tests for ROCm ask for the device's view of a registered memref.
extern "C" fn on_device(_allocation: u64, base: u64, offset: u64, size: u64, stride: u64) -> Vector {
    let base = serve(|state| Ok(state.ledger.for_kernel(base)));
    Vector([base, base, offset, size, stride])
}

#[allow(clippy::too_many_arguments, reason = "it is upstream's signature")]
unsafe extern "C" fn tensor_map(
    rank: i64,
    ranked: *const Head,
    element: u32,
    interleave: u32,
    swizzle: u32,
    _promotion: u32,
    fill: u32,
    boxes: *const u64,
) -> u64 {
    serve(|state| {
        let refuse = |problem: String| RunError::Argument(format!("there is no such tensor map: {problem}"));
        let kinds = MAP_ELEMENTS
            .into_iter()
            .find(|it| it.1 == element)
            .zip(MAP_SWIZZLES.into_iter().find(|it| it.1 == swizzle));
        let ((element, ..), (swizzle, ..)) = kinds
            .filter(|_| interleave == 0)
            .ok_or_else(|| refuse("it is interleaved, or of tf32; use `interleave = none` and f32".into()))?;
        // SAFETY: it passes its memref, and a box size for each dimension.
        let (elements, boxes) = unsafe {
            (
                Unranked { rank, ranked }.read(element.bytes()).elements,
                std::slice::from_raw_parts(boxes, rank as usize),
            )
        };
        state.ledger.check("a tensor map", elements.span())?;
        let layout = Strided { address: state.ledger.on_device("a tensor map", &elements)?, ..elements };
        let boxes: Vec<_> = boxes.iter().map(|&size| u32::try_from(size).unwrap_or(u32::MAX)).collect();
        let fill = if fill == 0 { MapFill::Zero } else { MapFill::Nan };
        let stated = TensorMap::new(&boxes).with_swizzle(swizzle).with_fill(fill);
        let tensor =
            tensor_map::describe(&state.kernels.target, &stated, element, &layout).map_err(refuse)?;
        let (map, address) = (
            state.ledger.device.queue().encode(&tensor)?,
            state.ledger.allocate(MAP_BYTES as u64, &state.at())?,
        );
        let [to, from] =
            [address, map.as_ptr() as u64].map(|start| Strided::dense(start, 1, &[MAP_BYTES as u64]));
        // SAFETY: both have a map's bytes.
        unsafe { strided::copy_and_wait(state.ledger.device.queue(), &to, &from) }.map(|()| address)
    })
}
