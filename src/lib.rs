//! GPU targets for MLIR compilers: hardware facts, portable device operations, and code that loads.
//!
//! | to | module | start at | feature |
//! |---|---|---|---|
//! | look up a GPU, its limits and its occupancy | [`hardware`] | [`Target`], [`Database`], [`Mma`] | none |
//! | attach it to a module | `attributes` | `TargetAttr` | `mlir` |
//! | write a kernel: arithmetic, loops, ids, barriers, math, atomics, matrices | `emitting` | `Emitter`, `Builder` | `mlir` |
//! | write a pass, or run ours | `passes` | `from_fn`, `Rewriter` | `mlir` |
//! | lower and compile to PTX, a cubin or a code object | `compiling` | `Compiler` | `mlir` |
//! | run kernels or whole programs, on the simulator or on a GPU | `running` | `Device` | `run` |
//!
//! The features need LLVM and MLIR 22. Without them, as on docs.rs, only the first row is here;
//! `make doc` in a checkout, or `cargo doc --open` in your crate, shows all. The manual is in the package's `docs` folder.
//!
//! ```
//! use gputarget::{ResourceUse, Target};
//!
//! let target: Target = "AMD Instinct MI300X".parse()?;
//! assert_eq!((target.arch(), target.subgroup_size()), ("gfx942", 64));
//! assert_eq!(target.occupancy(&ResourceUse::new(256, 128, 0))?.workgroups, 4);
//! # Ok::<(), gputarget::TargetError>(())
//! ```

#![deny(missing_docs)]
#![warn(clippy::undocumented_unsafe_blocks)]

#[cfg(feature = "mlir")]
mod attr;
#[cfg(feature = "mlir")]
mod compile;
#[cfg(feature = "mlir")]
mod emit;
#[cfg(feature = "mlir")]
mod ffi;
#[cfg(feature = "mlir")]
mod ir;
#[cfg(feature = "mlir")]
mod llvm;
#[cfg(feature = "mlir")]
mod lower;
#[cfg(feature = "mlir")]
mod rewrite;
#[cfg(feature = "run")]
mod run;
#[cfg(feature = "run")]
mod sim;
mod target;

/// GPUs by name: their facts, limits, occupancy and matrix instructions.
///
/// ```
/// use gputarget::hardware::{ElementType::*, Launch, MatmulProblem, SharedMemory, Target};
///
/// let target: Target = "RTX 4090".parse()?;
/// let problem = MatmulProblem::new([4096; 3], [F16, F16, F32]).pipelined(SharedMemory::Dynamic);
/// let config = target.tile_config(&problem)?;
/// assert_eq!((target.arch(), config.mma.shape().k), ("sm_89", 16));
///
/// let launch = Launch::new([32, 32, 1], [config.threads(), 1, 1]);
/// target.check_launch(&launch.with_dynamic_shared_bytes(config.dynamic_shared_bytes))?;
/// assert!(target.check_launch(&launch.with_dynamic_shared_bytes(1 << 20)).is_err());
/// # Ok::<(), gputarget::TargetError>(())
/// ```
///
/// There are more examples at [`Target`] for names, [`Database`] for your own targets, [`Target::occupancy`], and
/// [`Mma`] and [`WorkgroupMma`](hardware::WorkgroupMma) for matrix instructions.
pub mod hardware {
    pub use crate::target::*;
}

/// Targets as MLIR attributes.
///
/// The example at [`TargetAttr`] attaches one to a module, and reads it back.
#[cfg(feature = "mlir")]
pub mod attributes {
    pub use crate::attr::*;
}

/// Kernels, functions and portable device operations, emitted into your module.
///
/// This kernel reverses 64 numbers through shared memory:
///
/// ```
/// use gputarget::{melior::ir::{Location, Module}, *};
///
/// let (context, target) = (new_context(), "mi300x".parse::<Target>()?);
/// let module = Module::new(Location::unknown(&context));
/// let gpu = Emitter::new(&module, &target)?;
/// let t = gpu.types();
/// let (b, [data]) = gpu.define_kernel("reverse", [t.pointer], LaunchBounds::required_size([64, 1, 1]))?;
/// let (thread, shared) = (b.thread_id(Dim::X)?, b.shared_memory(t.i32, 64)?);
/// let own = b.offset(data, t.i32, thread)?;
/// b.store(b.load(t.i32, own)?, b.offset(shared, t.i32, thread)?)?;
/// b.barrier()?;
/// b.store(b.load(t.i32, b.offset(shared, t.i32, b.arith().sub(63, thread)?)?)?, own)?;
/// b.finish();
///
/// let program = Device::simulator().load(&Compiler::new(&target)?, &module)?;
/// let mut arguments = [Argument::buffer(&Vec::from_iter(0..64))];
/// program.launch("reverse", &Launch::new([1; 3], [64, 1, 1]), &mut arguments)?;
/// assert_eq!(arguments[0].to_vec::<i32>()?, Vec::from_iter((0..64).rev()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// The other examples make `gpu`, `t` and `program` in the same way, and leave those lines out.
///
/// | for | the example is at |
/// |---|---|
/// | Device functions | [`Emitter::define_function`] |
/// | Arithmetic | [`Arith`](emitting::Arith) |
/// | Branches and loops | [`Builder::for_range`] |
/// | Named arrays | [`Variable`](emitting::Variable) |
/// | Math, and narrow floats | [`Builder::math`] |
/// | Shuffles, votes, reductions and scans | [`Builder::subgroup_reduce`] |
/// | Atomics | [`Builder::atomic`] |
/// | Matrix instructions and their fragments | [`Fragments`](emitting::Fragments) |
/// | Tiles and pipelines | [`Builder::pipeline`] |
/// | Copies and tensor maps | [`MatrixView::through`] |
/// | Roles and mbarriers | [`Builder::with_roles`] |
/// | Printing and assertions | [`Builder::printf`] |
#[cfg(feature = "mlir")]
pub mod emitting {
    pub use crate::emit::*;
}

/// Passes for your `PassManager`: ours, and your own from a closure. Each
/// runs on a `builtin.module`, and reports a failure as an MLIR diagnostic.
///
/// ```
/// use gputarget::{Dim, melior::pass::PassManager, passes::{self, Action}};
///
/// let context = gputarget::new_context();
/// context.set_allow_unregistered_dialects(true);
/// let source = r#"llvm.func @f() -> i32 { %id = "toy.id"() : () -> i32  llvm.return %id : i32 }"#;
/// let mut module = gputarget::parse_module(&context, source, "f.toy")?;
///
/// let manager = PassManager::new(&context);
/// manager.add_pass(passes::attach_target(&context, &"mi300x".parse()?));
/// manager.add_pass(passes::from_fn(&context, "lower-toy", |gpu| {
///     gpu.rewrite(|b, op| match op.name() {
///         "toy.id" => Ok(Action::Replace(vec![b.thread_id(Dim::X)?])),
///         _ => Ok(Action::Keep),
///     })
/// }));
/// passes::run(&manager, &mut module)?;
/// assert!(module.as_operation().to_string().contains("workitem.id.x"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[cfg(feature = "mlir")]
pub mod passes {
    pub use crate::compile::binary_pass::to_binary;
    pub use crate::lower::passes::{attach_target, lower};
    pub use crate::rewrite::*;
}

/// Reading a module, and compiling it to PTX, a cubin or a code object.
///
/// The example at [`Compiler`] goes from text to a code object and its report.
#[cfg(feature = "mlir")]
pub mod compiling {
    pub use crate::{compile::*, ir::SizeKind, lower::*};
}

/// Messages with their place in the source.
///
/// ```
/// use gputarget::{LowerError, new_context, parse_module};
///
/// let context = new_context();
/// let parsed = parse_module(&context, "func.func @f() -> i32 {\n  return %x : i32\n}", "f.mlir");
/// let Err(LowerError::Mlir(diagnostics)) = parsed else { panic!("`%x` has no definition") };
/// let first = &diagnostics.as_slice()[0];
/// assert_eq!(first.position.as_ref().map(|at| (at.line, at.column)), Some((2, 10)));
/// assert_eq!(first.to_string(), format!("f.mlir:2:10: {}", first.message));
/// ```
#[cfg(feature = "mlir")]
pub mod diagnostics {
    pub use crate::ir::{Diagnostic, Diagnostics, Position};
}

/// Launching kernels on the simulator or on a GPU.
///
/// | for | the example is at |
/// |---|---|
/// | Loading and launching | [`Device`] |
/// | Arguments, and buffers on the device | [`Argument`], [`Buffer`](running::Buffer) |
/// | The checks and the profile | [`Device::with_checks`] |
/// | Host programs | [`Device::execute`] |
#[cfg(feature = "run")]
pub mod running {
    pub use crate::run::*;
}

// The root gains no more names: under `use gputarget::*`, a new one could clash with one of a user's other globs.
#[doc(no_inline)]
pub use hardware::{
    AmdProcessor, AmdSetting, AmdTargetId, Api, Chip, Compatibility, ComputeTypes, CudaVersion, Database,
    Dim, DotProductOps, ElementType, EncodingResolver, Entry, Extra, Feature, L1Cache, Launch, LaunchBounds,
    Layout, Limiter, MatmulProblem, Mma, MmaShape, NvidiaProcessor, Occupancy, Operand, PtxVersion,
    ResourceUse, SizeClass, SmVariant, StorageWidths, SubgroupOps, Target, TargetError, TileConfig,
    TuningSeeds, Vendor, Wgp, Workload,
};
#[cfg(feature = "run")]
#[doc(no_inline)]
pub use running::{Argument, Device, Element, Fault, FaultKind, Outcome, Program, RunError};
#[cfg(feature = "mlir")]
#[doc(no_inline)]
pub use {
    attributes::{AttrError, AttrForm, TargetAttr, TargetChipAttr, TargetWgpAttr, dialect_handle},
    compiling::{
        CompileError, CompileOptions, Compiled, Compiler, FatalErrors, Format, Kernel, LowerError,
        MAX_INPUT_BYTES, MemRefAbi, OptLevel, Parameter, Report, Toolkit, ToolkitPart, new_context,
        parse_module,
    },
    diagnostics::{Diagnostic, Diagnostics, Position},
    emitting::{
        Access, AddressSpace, AtomicOp, AtomicOptions, Builder, DeviceOp, EmitError, Emitter, FloatAtomics,
        Fragment, FunctionAttribute, Lanes, Math, MathSignature, MatrixOrder, MatrixView, Ordering,
        PointerFacts, Precision, Reduce, Scan, Scope, Shuffle, Signedness,
    },
};

#[cfg(feature = "run")]
pub use half;
#[cfg(feature = "mlir")]
pub use melior;
pub use strum;

/// Runs the manual's examples as tests.
#[cfg(all(doctest, feature = "run"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/attributes.md")]
#[doc = include_str!("../docs/debugging.md")]
#[doc = include_str!("../docs/fast-kernels.md")]
#[doc = include_str!("../docs/hopper.md")]
#[doc = include_str!("../docs/kernels.md")]
#[doc = include_str!("../docs/lowering.md")]
#[doc = include_str!("../docs/matrix.md")]
#[doc = include_str!("../docs/output.md")]
#[doc = include_str!("../docs/programs.md")]
#[doc = include_str!("../docs/running.md")]
#[doc = include_str!("../docs/targets.md")]
#[doc = include_str!("../docs/writing-a-kernel.md")]
#[doc = include_str!("../docs/writing-a-pass.md")]
mod manual {}
