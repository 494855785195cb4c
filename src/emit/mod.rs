//! Portable device operations, emitted in the LLVM dialect.

/// The names of an operation in x, y and z.
macro_rules! per_dimension {
    ($name:literal) => {
        [concat!($name, ".x"), concat!($name, ".y"), concat!($name, ".z")]
    };
}

mod arithmetic;
mod atomic;
pub(crate) mod backend;
pub(crate) mod builder;
mod collective;
mod debug;
mod error;
pub(crate) mod format;
mod index;
mod kernel;
pub(crate) mod lowering;
mod math;
mod matrix;
mod memory;
mod number;
mod nvvm;
mod rocdl;
mod subgroup;
mod support;
mod symbols;
mod sync;
mod words;

pub use atomic::{AtomicOp, AtomicOptions, FloatAtomics};
pub use builder::Builder;
pub use collective::{Reduce, Scan};
pub use error::{EmitError, OperandKind};
pub use kernel::PointerFacts;
pub use math::{Math, MathSignature, Precision, Signedness};
pub use matrix::{Fragment, MatrixOrder, MatrixView};
pub use memory::{Access, AddressSpace};
pub use subgroup::{Lanes, Shuffle};
pub use support::DeviceOp;
pub use symbols::FunctionAttribute;
pub use sync::{Ordering, Scope};

pub(crate) use {
    arithmetic::{FloatPredicate, Predicate, is_number},
    debug::MAX_PRINTED_ARGUMENTS,
    error::Result,
    kernel::{bounds_of, is_kernel},
    number::{Number, Truth},
};

use crate::{
    Target, TargetAttr,
    ir::{Cx, Dialect, Op, OpExt},
};
use backend::Backend;
use melior::ir::{Attribute, BlockLike, Identifier, Location, Module, Type, operation::OperationLike};
use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
};

/// The unit attribute of a module whose f32 denormals are flushed.
pub(crate) const FLUSH_DENORMALS: &str = "gputarget.flush_denormals";

/// Emits device operations for one target into one module.
///
/// It remembers the symbols that it has declared, so make a new one after erasing any.
///
/// As with melior's own references, the borrow checker does not see that a block or an operation
/// is still alive. Do not use a [`Builder`] after its block, or the operation that it inserts before,
/// has been dropped or erased. Moving an owned block into a region is fine.
///
/// ```
/// use gputarget::{AddressSpace, Dim, Emitter, LaunchBounds, Target};
/// use melior::{Context, ir::{Location, Module, operation::OperationLike}};
///
/// let context = Context::new();
/// let location = Location::unknown(&context);
/// let module = Module::new(location);
/// let gpu = Emitter::new(&module, &"rx7900xtx".parse::<Target>()?)?;
///
/// let pointer = gpu.pointer_type(AddressSpace::Global);
/// let (b, [out]) = gpu.kernel("ids", [pointer], LaunchBounds::max_threads(64), location)?;
/// let id = b.thread_id(Dim::X)?;
/// b.store(id, b.offset(out, melior::ir::ValueLike::r#type(&id), id)?)?;
/// b.finish();
/// assert!(module.as_operation().verify());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Emitter<'c, 'm> {
    module: Op<'c, 'm>,
    cx: Cx<'c>,
    target: Target,
    backend: &'static dyn Backend,
    memo: RefCell<Memo<'c>>,
}

/// What would be slow to look up or to parse again.
#[derive(Default)]
struct Memo<'c> {
    functions: HashMap<String, Type<'c>>,
    convergent: HashSet<String>,
    symbols: HashSet<Attribute<'c>>,
    strings: HashMap<String, String>,
    ranges: HashMap<(u32, u64), Attribute<'c>>,
    /// Attribute names and short arrays are so few that a search beats the context's hashing and locking.
    names: Vec<(&'static str, Identifier<'c>)>,
    arrays: Vec<(Vec<i32>, Attribute<'c>)>,
    /// Static shared memory by function name.
    shared_bytes: HashMap<String, u64>,
    /// The number after the last fresh symbol name.
    next_symbol: usize,
}

fn recall<K: PartialEq<Q> + From<Q>, Q, V: Copy>(
    known: &mut Vec<(K, V)>,
    key: Q,
    make: impl FnOnce() -> V,
) -> V {
    if let Some(&(_, value)) = known.iter().find(|(other, _)| *other == key) {
        return value;
    }
    let value = make();
    known.push((key.into(), value));
    value
}

impl<'c: 'm, 'm> Emitter<'c, 'm> {
    /// Gives the module the target's attribute, triple and data layout, and loads the dialects needed.
    pub fn new(module: &'m Module<'c>, target: &Target) -> Result<Self> {
        Self::for_operation(&module.as_operation(), target)
    }

    /// The same for a `builtin.module` or a `gpu.module`, such as the one that a pass runs on.
    pub fn for_operation(module: &impl OperationLike<'c, 'm>, target: &Target) -> Result<Self> {
        let module = Op::from_like(module);
        if !matches!(module.kind(), "builtin.module" | "gpu.module") {
            return Err(EmitError::operand("an emitter", "a builtin.module or a gpu.module", module.kind()));
        }
        let (cx, backend) = (Cx::of(module), backend::for_target(target)?);
        let names = backend.names();
        if let Some(triple) = module.text("llvm.target_triple")
            && backend::BACKENDS
                .iter()
                .any(|other| other.names().triple == triple && other.names().triple != names.triple)
        {
            let expected = format!("a module of its own for {target}");
            return Err(EmitError::operand(
                "an emitter",
                expected,
                format!("one that holds code for {triple}"),
            ));
        }
        cx.load(Dialect::Llvm);
        cx.load(Dialect::Arith);
        cx.load(names.dialect);
        TargetAttr::build(cx, target)?.attach(&module);
        module.set("llvm.target_triple", cx.string(names.triple));
        module.set("llvm.data_layout", cx.string(names.data_layout));
        backend.prepare_module(module, target);
        Ok(Self { module, cx, target: target.clone(), backend, memo: RefCell::default() })
    }

    /// An emitter for the crate's own rewrites.
    pub(crate) fn for_lowering(module: Op<'c, 'm>, target: &Target) -> Result<Self> {
        Self::for_operation(&module, target)
    }

    /// The target that operations are emitted for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    pub(crate) fn backend(&self) -> &'static dyn Backend {
        self.backend
    }

    fn identifier(&self, name: &'static str) -> Identifier<'c> {
        recall(&mut self.memo.borrow_mut().names, name, || self.cx.identifier(name))
    }

    fn i32s(&self, values: &[i32]) -> Attribute<'c> {
        recall(&mut self.memo.borrow_mut().arrays, values, || self.cx.i32s(values))
    }

    /// A builder that appends to a block, or inserts before its terminator once it has one.
    pub fn at_end<'a, 'b>(
        &'a self,
        block: &impl BlockLike<'c, 'b>,
        location: Location<'c>,
    ) -> Builder<'c, 'a> {
        Builder::new(self, block.to_raw(), None, location)
    }

    /// A builder that inserts before an operation, at that operation's location.
    pub fn before<'a, 'b>(&'a self, operation: &impl OperationLike<'c, 'b>) -> Result<Builder<'c, 'a>>
    where
        'c: 'b,
    {
        let block = operation
            .block()
            .ok_or_else(|| EmitError::operand("`before`", "an operation in a block", "a detached one"))?;
        Ok(Builder::new(self, BlockLike::to_raw(&block), Some(operation.to_raw()), operation.location()))
    }

    /// The LLVM pointer type of an address space.
    pub fn pointer_type(&self, space: AddressSpace) -> Type<'c> {
        self.cx.pointer(space as u32)
    }

    /// Makes all f32 arithmetic of the module treat denormals as zero, which is faster on some targets.
    pub fn flush_denormals(&self) {
        self.module.set(FLUSH_DENORMALS, self.cx.unit());
    }
}
