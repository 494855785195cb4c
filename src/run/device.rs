//! Choosing where kernels run.

use super::{
    argument::host_memory_bytes,
    error::RunError,
    gpu::{Api, Event, Gpu},
    queue::Queue,
    simulator::{Code, Simulator},
};
use crate::{
    sim::{
        check::finding::Checks,
        simulation::{DEVICE_ADDRESSES, Progress, Settings},
    },
    target::Target,
};
use std::time::Duration;

/// Where kernels run. Its clones have the same memory.
///
/// ```
/// use gputarget::{Argument, Compiler, Device, Launch, new_context, parse_module};
///
/// let context = new_context();
/// let module = parse_module(&context, "
///     gpu.module @kernels {
///       gpu.func @fill(%out: memref<?xf32>, %value: f32) kernel {
///         %i = gpu.thread_id x
///         memref.store %value, %out[%i] : memref<?xf32>
///         gpu.return
///       }
///     }", "fill.mlir")?;
/// let program = Device::simulator().load(&Compiler::new(&"mi300x".parse()?)?, &module)?;
/// let mut arguments = [Argument::buffer(&[0.0_f32; 4]), Argument::scalar(1.5_f32)];
/// program.launch("fill", &Launch::new([1, 1, 1], [3, 1, 1]), &mut arguments)?;
/// assert_eq!(arguments[0].to_vec::<f32>()?, [1.5, 1.5, 1.5, 0.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias("CUdevice", "hipDevice_t"))]
pub struct Device(DeviceKind);

#[derive(Clone, Debug)]
pub(super) enum DeviceKind {
    Simulator(Simulator),
    /// With what it was asked for that only a simulator does.
    Gpu(Gpu, Option<&'static str>),
}

impl Device {
    /// The steps that the simulator allows a workgroup by default: a few seconds' worth.
    pub const DEFAULT_STEP_LIMIT: u64 = 200_000_000;

    /// The CPU simulator, for any target that compiles.
    pub fn simulator() -> Self {
        Self::simulator_with_step_limit(Self::DEFAULT_STEP_LIMIT)
    }

    /// A simulator that stops a workgroup after this many steps. A step is one thread's loop iteration, access, call
    /// or subgroup operation, or 64 of its instructions.
    pub fn simulator_with_step_limit(step_limit: u64) -> Self {
        let settings = Settings {
            step_limit,
            host_bytes: host_memory_bytes(),
            seed: None,
            checks: None,
            profiles: false,
        };
        Self(DeviceKind::Simulator(Simulator::new(settings)))
    }

    /// Makes a simulator run the code that ships: the PTX that a compile gives, or on AMD the linked and optimised
    /// LLVM IR. Math then comes from the vendor's library, which must be installed. A GPU always runs such code.
    pub fn with_final_code(mut self) -> Self {
        if let DeviceKind::Simulator(simulator) = &mut self.0 {
            simulator.code = Code::Final;
        }
        self
    }

    /// Makes a simulator look for races, uninitialised memory and broken promises. A launch with any then fails with
    /// [`RunError::Findings`]. A GPU refuses to load code for this.
    ///
    /// ```
    /// use gputarget::{running::{Checks, FindingKind}, *};
    ///
    /// let context = new_context();
    /// let module = parse_module(&context, "gpu.module @kernels {
    ///     gpu.func @mark(%out: memref<32xindex>) kernel {
    ///       %i = gpu.thread_id x
    ///       %block = gpu.block_id x
    ///       memref.store %block, %out[%i] : memref<32xindex>
    ///       gpu.return
    ///     } }", "mark.mlir")?;
    /// let device = Device::simulator().with_checks(Checks::default()).with_profile();
    /// let program = device.load(&Compiler::new(&"h100".parse()?)?, &module)?;
    /// let mut arguments = [Argument::buffer(&[0_i64; 32])];
    /// let mut launch = |blocks| program.launch("mark", &Launch::new([blocks, 1, 1], [32, 1, 1]), &mut arguments);
    ///
    /// let store = &launch(1)?.profile.ok_or("no profile")?.traffic[0];
    /// assert_eq!((store.line, store.transactions, store.ideal), (5, Some(8), Some(8)));
    /// assert!(matches!(launch(2), Err(RunError::Findings(found)) if found.list[0].kind == FindingKind::Race));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias("compute-sanitizer", "racecheck", "sanitizer"))]
    #[must_use]
    pub fn with_checks(self, checks: Checks) -> Self {
        self.simulating("check kernels", |settings| settings.checks = Some(checks))
    }

    /// Makes a simulator count what each launch does, in [`Outcome::profile`](crate::Outcome::profile).
    /// A GPU refuses to load code for this.
    ///
    /// There is an example at [`with_checks`](Self::with_checks).
    #[doc(alias("ncu", "rocprof"))]
    #[must_use]
    pub fn with_profile(self) -> Self {
        self.simulating("count a profile", |settings| settings.profiles = true)
    }

    /// Makes a simulator run workgroups, subgroups and the lanes of a store in an order that follows from the seed,
    /// and not by their numbers. A GPU keeps its own order.
    #[must_use]
    pub fn with_seed(mut self, seed: u64) -> Self {
        if let DeviceKind::Simulator(simulator) = &mut self.0 {
            simulator.settings.seed = Some(seed);
        }
        self
    }

    fn simulating(mut self, purpose: &'static str, change: impl FnOnce(&mut Settings)) -> Self {
        match &mut self.0 {
            DeviceKind::Simulator(simulator) => change(&mut simulator.settings),
            DeviceKind::Gpu(_, asked) => *asked = Some(purpose),
        }
        self
    }

    /// Where to load code.
    pub(super) fn kind(&self) -> Result<&DeviceKind, RunError> {
        match &self.0 {
            DeviceKind::Gpu(_, Some(purpose)) => Err(RunError::Load(format!(
                "only the simulator can {purpose}; run there, for this GPU's target"
            ))),
            kind => Ok(kind),
        }
    }

    /// An NVIDIA GPU, numbered from 0. The driver is loaded now.
    pub fn cuda(ordinal: u32) -> Result<Self, RunError> {
        Gpu::open(Api::Cuda, ordinal).map(|gpu| Self(DeviceKind::Gpu(gpu, None)))
    }

    /// An AMD GPU, numbered from 0. The runtime is loaded now: the file that `GPUTARGET_HIP_LIBRARY` names, or else
    /// `libamdhip64.so` from `ROCM_PATH`, the loader's folders or `/opt/rocm`.
    #[doc(alias("rocm", "amd"))]
    pub fn hip(ordinal: u32) -> Result<Self, RunError> {
        Gpu::open(Api::Hip, ordinal).map(|gpu| Self(DeviceKind::Gpu(gpu, None)))
    }

    /// Puts the work of the programs and buffers that it makes from now on in your `CUstream` or `hipStream_t`, and not
    /// in the default stream. The simulator has no streams, and ignores it.
    ///
    /// # Safety
    /// The stream must be this GPU's, on CUDA in its primary context, and must outlive those programs and buffers. If a buffer
    /// is used on another stream than its own, you must order that work, and wait for it before the buffer is dropped.
    #[must_use]
    pub unsafe fn with_stream(mut self, stream: *mut std::ffi::c_void) -> Self {
        if let DeviceKind::Gpu(gpu, _) = &mut self.0 {
            gpu.stream = stream.expose_provenance() as u64;
        }
        self
    }

    /// What a real device is. The simulator is any target, and gives `None`.
    pub fn target(&self) -> Result<Option<Target>, RunError> {
        self.gpu().map(|gpu| gpu.driver.target()).transpose()
    }

    /// Waits for the queued work. On a GPU, this is where a kernel's fault shows.
    #[doc(alias("synchronize", "cudaStreamSynchronize", "hipStreamSynchronize"))]
    pub fn wait(&self) -> Result<(), RunError> {
        self.queue().wait()
    }

    /// How far a simulator is with its latest launch, while that runs on another thread. A GPU does not tell.
    pub fn progress(&self) -> Option<Progress> {
        match &self.0 {
            DeviceKind::Simulator(simulator) => simulator.progress(),
            DeviceKind::Gpu(..) => None,
        }
    }

    /// A timer that starts when the work that is queued now ends.
    #[doc(alias("cudaEventRecord", "hipEventRecord"))]
    pub fn timer(&self) -> Result<Timer, RunError> {
        self.gpu().map(Gpu::now).transpose().map(Timer)
    }

    pub(super) fn gpu(&self) -> Option<&Gpu> {
        match &self.0 {
            DeviceKind::Simulator(_) => None,
            DeviceKind::Gpu(gpu, _) => Some(gpu),
        }
    }

    pub(super) fn queue(&self) -> &dyn Queue {
        match &self.0 {
            DeviceKind::Simulator(simulator) => simulator,
            DeviceKind::Gpu(gpu, _) => gpu,
        }
    }

    /// Whether the address may be one of its own. Only the simulator can tell.
    pub(super) fn could_reach(&self, address: u64) -> bool {
        self.gpu().is_some() || DEVICE_ADDRESSES.contains(&address)
    }

    pub(super) fn shares_memory_with(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (DeviceKind::Simulator(own), DeviceKind::Simulator(other)) => own.shares_memory_with(other),
            (DeviceKind::Gpu(own, _), DeviceKind::Gpu(other, _)) => own.id == other.id,
            _ => false,
        }
    }
}

/// Measures a GPU's own time, from [`Device::timer`].
#[derive(Debug)]
pub struct Timer(Option<Event>);

impl Timer {
    /// Waits for the work that is queued now, and gives the time up to its end. The simulator has none.
    pub fn elapsed(&self) -> Result<Option<Duration>, RunError> {
        self.0.as_ref().map_or(Ok(None), Event::elapsed)
    }
}
