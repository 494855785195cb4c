//! One module and one target, and what is remembered about them.

use super::{
    AddressSpace, Builder, OperandKind, Result,
    backend::{self, Backend},
    builder::Place,
    location::Locating,
};
use crate::{
    attr::TargetAttr,
    ir::{Cx, Dialect, Op, OpExt},
    target::Target,
};
use melior::{
    Context,
    ir::{
        Attribute, Block, BlockLike, Identifier, Location, Module, Operation, Type, operation::OperationLike,
    },
};
use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap, HashSet},
    iter::successors,
    panic,
};

/// The unit attribute of a module whose f32 denormals are flushed.
pub(crate) const FLUSH_DENORMALS: &str = "gputarget.flush_denormals";

const OUTSIDE: &str = "one outside; insert the enclosing operation first";

/// Emits device operations for one target into one module.
///
/// ```
/// use gputarget::{Dim, Emitter, LaunchBounds, Target};
/// use melior::ir::{Location, Module, operation::OperationLike};
///
/// let context = gputarget::new_context();
/// let module = Module::new(Location::unknown(&context));
/// let gpu = Emitter::new(&module, &"rx7900xtx".parse::<Target>()?)?;
///
/// let t = gpu.types();
/// let (b, [out]) = gpu.define_kernel("squares", [t.pointer], LaunchBounds::max_threads(64))?;
/// let id = b.thread_id(Dim::X)?;
/// b.store(b.arith().mul(id, id)?, b.offset(out, t.i32, id)?)?;
/// b.finish();
/// assert!(module.as_operation().verify());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// It remembers the symbols that it has declared, so make a new one after erasing any yourself.
///
/// # Borrowing
///
/// [`new`](Self::new), [`within`](Self::within), [`append_to`](Self::append_to) and
/// [`insert_before`](Self::insert_before) borrow what they edit, so safe code cannot free it too early.
/// [`for_operation`](Self::for_operation), [`at_end`](Self::at_end) and [`before`](Self::before) do not.
pub struct Emitter<'c, 'm> {
    pub(super) module: Op<'c, 'm>,
    pub(super) cx: Cx<'c>,
    pub(super) target: Target,
    pub(super) backend: &'static dyn Backend,
    pub(super) memo: RefCell<Memo<'c>>,
    /// For each branch or loop whose closure is running, the place of the operation and the end of its body.
    pub(super) open_bodies: RefCell<Vec<(Place, Place)>>,
    /// What stands in for an unknown location.
    pub(super) fallback: Locating,
}

/// What would be slow to look up again.
#[derive(Default)]
pub(super) struct Memo<'c> {
    pub functions: HashMap<String, Type<'c>>,
    pub convergent: HashSet<String>,
    pub symbols: HashSet<Attribute<'c>>,
    pub strings: HashMap<String, String>,
    /// The static shared arrays of each function, by name, and their bytes.
    pub shared: HashMap<String, (HashSet<String>, u64)>,
    pub role: Option<super::roles::OpenRole>,
    /// Whether an engine may read a tile that threads have written.
    pub has_engine_tiles: bool,
    /// Those of tensor memory whose sums' closures are running.
    pub open_columns: u32,
    /// The number after the last fresh symbol name.
    pub next_symbol: usize,
    pub callers: BTreeMap<*const panic::Location<'static>, Location<'c>>,
    /// Attribute names and short arrays are so few that a search beats the context's hashing and locking.
    names: Vec<(&'static str, Identifier<'c>)>,
    arrays: Vec<(Vec<i32>, Attribute<'c>)>,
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
    /// Gives the module the target's attribute, triple and data layout, and loads every dialect that lowering accepts for it.
    pub fn new(module: &'m Module<'c>, target: &Target) -> Result<Self> {
        Self::for_operation(&module.as_operation(), target)
    }

    /// The same for a `gpu.module` or a `builtin.module` that is inside `outer`.
    pub fn within(outer: &'m Module<'c>, module: &Operation<'c>, target: &Target) -> Result<Self> {
        let module = Op::from_like(module);
        if !module.ancestors().any(|ancestor| ancestor == outer.as_operation()) {
            return Err(OperandKind::Place.error("an emitter", "a module inside the outer one", OUTSIDE));
        }
        Self::for_operation(&module, target)
    }

    /// Like [`within`](Self::within), but nothing checks that the module outlives the emitter.
    pub fn for_operation(module: &impl OperationLike<'c, 'm>, target: &Target) -> Result<Self> {
        let emitter = Self::for_lowering(Op::from_like(module), target)?;
        emitter.cx.load_harmless();
        Ok(Self { fallback: Locating::Caller, ..emitter })
    }

    /// An emitter for the crate's own rewrites, whose Rust lines would mean nothing to a user.
    pub(crate) fn for_lowering(module: Op<'c, 'm>, target: &Target) -> Result<Self> {
        if !matches!(module.kind(), "builtin.module" | "gpu.module") {
            return Err(OperandKind::Place.error(
                "an emitter",
                "a builtin.module or a gpu.module",
                module.kind(),
            ));
        }
        let (cx, backend) = (Cx::of(module), backend::for_target(target)?);
        let names = backend.names();
        if let Some(triple) = module.text("llvm.target_triple")
            && backend::BACKENDS
                .iter()
                .any(|other| other.names().triple == triple && other.names().triple != names.triple)
        {
            let expected = format!("a module of its own for {target}");
            return Err(OperandKind::Place.error(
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
        let (memo, open_bodies) = Default::default();
        Ok(Self { module, cx, target: target.clone(), backend, memo, open_bodies, fallback: Locating::Given })
    }

    /// The target that operations are emitted for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The context of the module.
    pub fn context(&self) -> &'c Context {
        self.cx.context()
    }

    /// A builder that appends to a block, or inserts before its terminator once it has one.
    /// The block is one of the module's, or one that you own and that is in no region yet.
    pub fn append_to<'a>(&'a self, block: &'a Block<'c>) -> Result<Builder<'c, 'a>> {
        self.check_kept(block).map(|()| self.at_end(block, self.cx.unknown_location()))
    }

    /// A builder that inserts before an operation of the module, at that operation's location.
    pub fn insert_before<'a>(&'a self, operation: &'a Operation<'c>) -> Result<Builder<'c, 'a>> {
        let b = self.before(operation)?;
        self.check_inside(&b.block()).map(|()| b)
    }

    /// Like [`append_to`](Self::append_to), but nothing checks that the block outlives the builder.
    /// Moving an owned block into a region is fine.
    pub fn at_end<'a, 'b>(
        &'a self,
        block: &impl BlockLike<'c, 'b>,
        location: Location<'c>,
    ) -> Builder<'c, 'a> {
        Builder::new(self, Place::end_of(block), location)
    }

    /// Like [`insert_before`](Self::insert_before), but nothing checks that the operation outlives the builder.
    pub fn before<'a, 'b>(&'a self, operation: &impl OperationLike<'c, 'b>) -> Result<Builder<'c, 'a>>
    where
        'c: 'b,
    {
        let place = Place::before(Op::from_like(operation)).ok_or_else(|| {
            OperandKind::Place.error("a builder", "an operation in a block", "a detached one")
        })?;
        Ok(Builder::new(self, place, operation.location()))
    }

    /// The LLVM pointer type of an address space.
    pub fn pointer_type(&self, space: AddressSpace) -> Type<'c> {
        self.cx.pointer(space as u32)
    }

    /// Makes all f32 arithmetic of the module treat denormals as zero, which is faster on some targets.
    #[doc(alias = "ftz")]
    pub fn flush_denormals(&self) {
        self.module.set(FLUSH_DENORMALS, self.cx.unit());
    }

    /// melior's references do not borrow the region or the operation that owns a block, so only the module's are sure to live.
    pub(super) fn check_kept(&self, block: &Block<'c>) -> Result<()> {
        block.parent_region().map_or(Ok(()), |_| self.check_inside(block))
    }

    pub(crate) fn check_inside(&self, block: &Block<'c>) -> Result<()> {
        match self.around(block).any(|outer| outer == self.module) {
            true => Ok(()),
            false => Err(OperandKind::Place.error("a builder", "a place in the emitter's module", OUTSIDE)),
        }
    }

    /// The operations around a block, the innermost first.
    pub(crate) fn around(&self, block: &Block<'c>) -> impl Iterator<Item = Op<'c, 'm>> {
        successors(self.parent_of(block), |operation| self.parent_of(&*operation.block()?))
    }

    /// A side of an `if_else` has no operation until both are done, and counts as part of the block that will hold it.
    fn parent_of(&self, block: &Block<'c>) -> Option<Op<'c, 'm>> {
        block.parent_operation().or_else(|| {
            let side = Place::end_of(block);
            let (outer, _) = *self.open_bodies.borrow().iter().find(|(_, inner)| *inner == side)?;
            self.parent_of(&outer.block())
        })
    }

    pub(crate) fn backend(&self) -> &'static dyn Backend {
        self.backend
    }

    pub(crate) fn module(&self) -> Op<'c, 'm> {
        self.module
    }

    /// To be called when a symbol is erased.
    pub(crate) fn forget_symbol(&self, name: &str) {
        let memo = &mut *self.memo.borrow_mut();
        memo.shared.remove(name);
        memo.functions.clear();
        memo.convergent.clear();
        memo.symbols.clear();
        memo.strings.clear();
    }

    pub(super) fn identifier(&self, name: &'static str) -> Identifier<'c> {
        recall(&mut self.memo.borrow_mut().names, name, || self.cx.identifier(name))
    }

    pub(super) fn i32s(&self, values: &[i32]) -> Attribute<'c> {
        recall(&mut self.memo.borrow_mut().arrays, values, || self.cx.i32s(values))
    }
}
