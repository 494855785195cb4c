//! The insertion point, and the making of single operations.

use super::{Emitter, Lanes, OperandKind, Result, Types, backend::Backend, bounds_of, location::Locating};
use crate::{
    ir::{
        Cx, Op, OpExt, assemble,
        llvm_dialect::{BUNDLE_SIZES, OPERAND_GROUPS, i32_range},
    },
    target::{LaunchBounds, Target},
};
use melior::{
    Context,
    ir::{
        Attribute, Block, BlockLike, BlockRef, Location, Operation, OperationRef, Region, Type, Value,
        operation::OperationLike,
    },
};
use mlir_sys::*;
use std::{cell::OnceCell, rc::Rc};

/// Emits operations at one place. Get one from an [`Emitter`], or in a pass.
///
/// Arithmetic is behind [`arith`](Self::arith). No method adds a block to the
/// function, so a builder also works inside `scf` regions.
///
/// The [module](crate::emitting) has a first kernel, and lists an example for each family of operations.
#[derive(Clone)]
pub struct Builder<'c, 'a> {
    pub(super) emitter: &'a Emitter<'c, 'a>,
    pub(super) place: Place,
    pub(super) location: Location<'c>,
    pub(super) locating: Locating,
    pub(super) lanes: Lanes,
    /// The lanes that take part in the cross-lane operation being emitted.
    pub(super) members: Option<Value<'c, 'a>>,
    /// Whether a user's cross-lane operation is being emitted, whose parts are marked with `lanes`.
    pub(super) states_promises: bool,
    pub(super) bounds: Rc<OnceCell<LaunchBounds>>,
}

/// The end of a block, or the place before one of its operations.
#[derive(Clone, Copy)]
pub(super) struct Place {
    block: MlirBlock,
    before: Option<MlirOperation>,
}

impl Place {
    pub fn end_of<'c, 'a>(block: &impl BlockLike<'c, 'a>) -> Self {
        Self { block: block.to_raw(), before: None }
    }

    pub fn before(operation: Op) -> Option<Self> {
        Some(Self { block: operation.block()?.to_raw(), before: Some(OperationLike::to_raw(&operation)) })
    }

    pub fn block<'c, 'a>(self) -> BlockRef<'c, 'a> {
        // SAFETY: the block was alive when the place was taken, and melior's blocks make the same promise.
        unsafe { BlockRef::from_raw(self.block) }
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        let addresses = |place: &Self| (place.block.ptr, place.before.map(|operation| operation.ptr));
        addresses(self) == addresses(other)
    }
}

/// Lets `fill` add to a block that has its terminator. melior's own `append_operation` adds after that.
pub(super) fn keeping_terminator<T>(block: BlockRef, fill: impl FnOnce() -> T) -> T {
    let (terminator, result) = (block.terminator(), fill());
    if let Some(overtaken) = terminator.filter(|terminator| terminator.next_in_block().is_some()) {
        block.append_operation(overtaken.detach());
    }
    result
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    pub(super) fn new(emitter: &'a Emitter<'c, 'a>, place: Place, location: Location<'c>) -> Self {
        let locating = emitter.locating_for(location);
        Self {
            emitter,
            place,
            location,
            locating,
            lanes: Lanes::default(),
            members: None,
            states_promises: false,
            bounds: Rc::default(),
        }
    }

    /// The target that operations are emitted for.
    pub fn target(&self) -> &'a Target {
        &self.emitter.target
    }

    /// The context of the module.
    pub fn context(&self) -> &'c Context {
        self.emitter.context()
    }

    /// The emitter that this builder came from, for what concerns the whole module.
    pub fn emitter(&self) -> &'a Emitter<'c, 'a> {
        self.emitter
    }

    /// The common types.
    pub fn types(&self) -> Types<'c> {
        self.emitter.types()
    }

    /// The block that operations go into.
    pub fn block(&self) -> BlockRef<'c, 'a> {
        self.place().block()
    }

    /// A builder like this one for a block that it borrows, such as the body of an operation of your own.
    /// Insert that operation first. [`Emitter::append_to`] says which blocks are taken.
    pub fn append_to<'b>(&self, block: &'b Block<'c>) -> Result<Builder<'c, 'b>>
    where
        'a: 'b,
    {
        self.emitter.check_kept(block).map(|()| self.at_end(block))
    }

    /// Like [`append_to`](Self::append_to), but nothing checks that the block outlives the builder.
    pub fn at_end<'b>(&self, block: &impl BlockLike<'c, 'b>) -> Self {
        Self { place: Place::end_of(block), members: None, bounds: Rc::default(), ..self.clone() }
    }

    /// Inserts an operation built with melior.
    pub fn insert(&self, operation: Operation<'c>) -> OperationRef<'c, 'a> {
        let (Place { block, before }, raw) = (self.place(), operation.into_raw());
        // SAFETY: the block takes ownership; a null position means its end.
        unsafe {
            let position = before.unwrap_or_else(|| mlirBlockGetTerminator(block));
            mlirBlockInsertOwnedOperationBefore(block, position, raw);
            OperationRef::from_raw(raw)
        }
    }

    /// Inserts an operation built with melior, and returns its first result.
    #[track_caller]
    pub fn value(&self, operation: Operation<'c>) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            let operation = b.insert(operation);
            let no_result =
                |_| OperandKind::Place.error("`value`", "an operation with a result", operation.kind());
            Ok(operation.result(0).map_err(no_result)?.into())
        })
    }

    /// Ends the block with a return, as the last block of a kernel must be.
    #[track_caller]
    pub fn finish(self) {
        if self.block().terminator().is_none() {
            self.here().op("llvm.return", &[], None, &[]);
        }
    }

    /// Calls any LLVM intrinsic. An overloaded one takes its types from the
    /// operands and the result, so its name needs no suffix.
    #[track_caller]
    pub fn intrinsic(
        &self,
        name: &str,
        operands: &[Value<'c, 'a>],
        result: Option<Type<'c>>,
    ) -> Result<Option<Value<'c, 'a>>> {
        self.located(|b| {
            // SAFETY: the name is only read.
            if unsafe { llvm_sys::core::LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()) } == 0 {
                return Err(OperandKind::Name.error(
                    "`intrinsic`",
                    "the name of an LLVM 22 intrinsic",
                    format!("`{name}`"),
                ));
            }
            b.emitter.check_vendor(name)?;
            b.backend().check_intrinsic(b.target(), name)?;
            b.stay_convergent();
            let call = b.call_intrinsic(name, operands, result);
            Ok(result.map(|_| call.output(0)))
        })
    }

    /// Runs the body of a branch or a loop. Meanwhile every builder for this place emits
    /// into that block, so that an operation ends up where it stands in the Rust source.
    pub(super) fn inside<T>(&self, block: BlockRef<'c, 'a>, body: impl FnOnce(&Self) -> T) -> T {
        struct Close<'e, 'c, 'm>(&'e Emitter<'c, 'm>);
        impl Drop for Close<'_, '_, '_> {
            fn drop(&mut self) {
                self.0.open_bodies.borrow_mut().pop();
            }
        }
        let (outer, inner) = (self.place(), Place::end_of(&block));
        self.emitter.open_bodies.borrow_mut().push((outer, inner));
        let _close = Close(self.emitter);
        keeping_terminator(block, || body(&Self { place: inner, ..self.clone() }))
    }

    fn place(&self) -> Place {
        let open = self.emitter.open_bodies.borrow();
        open.iter().fold(self.place, |place, &(outer, inner)| if place == outer { inner } else { place })
    }

    pub(crate) fn cx(&self) -> Cx<'c> {
        self.emitter.cx
    }

    pub(crate) fn backend(&self) -> &'static dyn Backend {
        self.emitter.backend
    }

    /// The function around the insertion point. A block that is not yet attached has none.
    pub(super) fn function(&self) -> Option<Op<'c, 'a>> {
        self.emitter
            .around(&self.block())
            .find(|op| matches!(op.kind(), "llvm.func" | "gpu.func" | "func.func"))
    }

    pub(crate) fn bounds(&self) -> &LaunchBounds {
        self.bounds.get_or_init(|| self.function().map(bounds_of).unwrap_or_default())
    }

    pub(crate) fn op(
        &self,
        name: &str,
        operands: &[Value<'c, 'a>],
        result: Option<Type<'c>>,
        attributes: &[(&'static str, Attribute<'c>)],
    ) -> Op<'c, 'a> {
        let attributes = attributes.iter().map(|&(name, value)| (self.emitter.identifier(name), value));
        let op =
            self.insert(assemble(self.location, name, operands, result.as_slice(), attributes, Vec::new()));
        if self.states_promises {
            self.state_promise(op);
        }
        op
    }

    pub(crate) fn make(&self, name: &str, operands: &[Value<'c, 'a>], result: Type<'c>) -> Value<'c, 'a> {
        self.op(name, operands, Some(result), &[]).output(0)
    }

    pub(crate) fn call_intrinsic(
        &self,
        name: &str,
        operands: &[Value<'c, 'a>],
        result: Option<Type<'c>>,
    ) -> Op<'c, 'a> {
        self.call_op("llvm.call_intrinsic", ("intrin", self.cx().string(name)), operands, result)
    }

    /// It has side effects.
    pub(crate) fn inline_assembly(
        &self,
        text: &str,
        constraints: &str,
        operands: &[Value<'c, 'a>],
        result: Option<Type<'c>>,
    ) -> Op<'c, 'a> {
        let cx = self.cx();
        let attributes = [
            ("asm_string", cx.string(text)),
            ("constraints", cx.string(constraints)),
            ("has_side_effects", cx.unit()),
        ];
        self.op("llvm.inline_asm", operands, result, &attributes)
    }

    pub(crate) fn compute(
        &self,
        intrinsic: &str,
        operands: &[Value<'c, 'a>],
        result: Type<'c>,
    ) -> Value<'c, 'a> {
        self.call_intrinsic(intrinsic, operands, Some(result)).output(0)
    }

    pub(super) fn call_op(
        &self,
        name: &str,
        callee: (&'static str, Attribute<'c>),
        operands: &[Value<'c, 'a>],
        result: Option<Type<'c>>,
    ) -> Op<'c, 'a> {
        let segments = (OPERAND_GROUPS, self.emitter.i32s(&[operands.len() as i32, 0]));
        self.op(name, operands, result, &[callee, segments, (BUNDLE_SIZES, self.emitter.i32s(&[]))])
    }

    /// Reads a special register whose value is in `range`.
    pub(super) fn register(&self, name: &str, (start, end): (u32, u64)) -> Value<'c, 'a> {
        // The end wraps when it is 2^32, as LLVM's ranges allow.
        let range = i32_range(self.cx(), start, end as u32);
        self.op(name, &[], Some(self.cx().i32()), &[("range", range)]).output(0)
    }

    /// An operation with regions, or with any number of results.
    pub(super) fn compound(
        &self,
        name: &str,
        operands: &[Value<'c, 'a>],
        results: &[Type<'c>],
        regions: Vec<Region<'c>>,
    ) -> Op<'c, 'a> {
        self.insert(assemble(self.location, name, operands, results, [].into_iter(), regions))
    }
}
