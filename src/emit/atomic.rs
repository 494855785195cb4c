//! Atomic read-modify-write and compare-and-swap.

use super::{
    AddressSpace, Builder, DeviceOp, OperandKind, Ordering, Reduce, Result, Scope, primitives::llvm_scalar,
};
use crate::ir::{
    BadAttribute, Op, OpExt,
    llvm_dialect::{AtomicKind, AtomicOrdering, ORDERINGS},
};
use melior::ir::{Block, Type, TypeLike, Value, ValueLike};
use strum::IntoEnumIterator;

/// What an atomic does to the value in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumIter)]
#[non_exhaustive]
pub enum AtomicOp {
    /// Replaces an integer or a float.
    Exchange,
    /// Adds to an integer or a float.
    Add,
    /// Subtracts from an integer or a float.
    Sub,
    /// Bitwise and.
    And,
    /// Bitwise or.
    Or,
    /// Bitwise exclusive or.
    Xor,
    /// Keeps the lesser signed integer.
    MinSigned,
    /// Keeps the greater signed integer.
    MaxSigned,
    /// Keeps the lesser unsigned integer.
    MinUnsigned,
    /// Keeps the greater unsigned integer.
    MaxUnsigned,
    /// Keeps the lesser float, passing over NaN.
    MinNum,
    /// Keeps the greater float, passing over NaN.
    MaxNum,
}

impl AtomicOp {
    /// The instruction, and the same operation outside memory.
    fn meaning(self, r#type: Type) -> Option<(AtomicKind, Option<Reduce>)> {
        Some(match (self, llvm_scalar(r#type).filter(|element| element.bits() >= 8)?.is_integer()) {
            (Self::Exchange, _) => (AtomicKind::Exchange, None),
            (Self::Add, true) => (AtomicKind::Add, Some(Reduce::Add)),
            (Self::And, true) => (AtomicKind::And, Some(Reduce::And)),
            (Self::Or, true) => (AtomicKind::Or, Some(Reduce::Or)),
            (Self::Xor, true) => (AtomicKind::Xor, Some(Reduce::Xor)),
            (Self::MaxSigned, true) => (AtomicKind::MaxSigned, Some(Reduce::MaxSigned)),
            (Self::MinSigned, true) => (AtomicKind::MinSigned, Some(Reduce::MinSigned)),
            (Self::MaxUnsigned, true) => (AtomicKind::MaxUnsigned, Some(Reduce::MaxUnsigned)),
            (Self::MinUnsigned, true) => (AtomicKind::MinUnsigned, Some(Reduce::MinUnsigned)),
            (Self::Add, false) => (AtomicKind::FloatAdd, Some(Reduce::Add)),
            (Self::MaxNum, false) => (AtomicKind::MaxNum, Some(Reduce::MaxNum)),
            (Self::MinNum, false) => (AtomicKind::MinNum, Some(Reduce::MinNum)),
            _ => return None,
        })
    }
}

/// What an atomic may give up for speed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FloatAtomics {
    /// Nothing. Where the instruction is inexact, a compare-and-swap loop takes its place.
    #[default]
    Exact,
    /// Use the instruction. It may flush f32 denormals, and on AMD it needs
    /// coarse-grained memory of this device, as `hipMalloc` returns. There it
    /// also spares an integer atomic its loop, unless the scope is the system.
    Hardware,
}

/// The scope and ordering of an atomic. The default is relaxed, for the whole device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AtomicOptions {
    /// The threads that it is atomic for.
    pub scope: Scope,
    /// How it orders other accesses.
    pub ordering: Ordering,
    /// What a float atomic may give up.
    pub floats: FloatAtomics,
}

impl AtomicOptions {
    /// Exact atomics with a scope and an ordering.
    pub fn new(scope: Scope, ordering: Ordering) -> Self {
        Self { scope, ordering, floats: FloatAtomics::Exact }
    }

    /// The same for other threads.
    pub fn with_scope(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    /// The same with another ordering.
    pub fn with_ordering(self, ordering: Ordering) -> Self {
        Self { ordering, ..self }
    }

    /// The same with another rule for floats.
    pub fn with_floats(self, floats: FloatAtomics) -> Self {
        Self { floats, ..self }
    }
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// Changes an integer of 8 to 64 bits or a float in global or workgroup memory, and returns the old value.
    ///
    /// ```
    /// # use gputarget::{melior::ir::{Location, Module}, *};
    /// # let (context, target) = (new_context(), "mi300x".parse::<Target>()?);
    /// # let module = Module::new(Location::unknown(&context));
    /// # let gpu = Emitter::new(&module, &target)?;
    /// # let t = gpu.types();
    /// let (b, [count, flag]) = gpu.define_kernel("count", [t.pointer; 2], LaunchBounds::none())?;
    /// let (a, options) = (b.arith(), AtomicOptions::default());
    /// b.atomic(AtomicOp::Add, count, a.i32(1), options)?;
    /// // Only the first thread finds a zero.
    /// let [_old, is_first] = b.compare_exchange(flag, a.i32(0), a.i32(1), options)?;
    /// b.if_then(is_first, |b| b.atomic(AtomicOp::Add, count, a.i32(1000), options).map(drop))?;
    /// b.finish();
    ///
    /// # let device = Device::simulator().with_checks(running::Checks::default());
    /// # let program = device.load(&Compiler::new(&target)?, &module)?;
    /// let mut arguments = [Argument::buffer(&[0]), Argument::buffer(&[0])];
    /// program.launch("count", &Launch::new([3, 1, 1], [64, 1, 1]), &mut arguments)?;
    /// assert_eq!(arguments[0].to_vec::<i32>()?, [3 * 64 + 1000]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias(
        "atomicAdd",
        "atomicSub",
        "atomicExch",
        "atomicMin",
        "atomicMax",
        "atomicAnd",
        "atomicOr",
        "atomicXor"
    ))]
    #[track_caller]
    pub fn atomic(
        &self,
        op: AtomicOp,
        pointer: Value<'c, 'a>,
        value: Value<'c, 'a>,
        options: AtomicOptions,
    ) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            let r#type = value.r#type();
            b.check_atomic(pointer, options)?;
            let plain = if op == AtomicOp::Sub { AtomicOp::Add } else { op };
            if plain.meaning(r#type).is_none() {
                return Err(OperandKind::Type.error(
                    format!("AtomicOp::{op}"),
                    "a scalar of the kind that it names",
                    r#type,
                ));
            }
            let value = match (op, r#type.is_integer()) {
                (AtomicOp::Sub, true) => b.sub(b.int(r#type, 0), value),
                (AtomicOp::Sub, false) => b.make("llvm.fneg", &[value], r#type),
                _ => value,
            };
            b.backend().atomic(b, plain, pointer, value, options)
        })
    }

    /// Stores `new` if memory holds the bits of `expected`. Returns the old value, and an `i1` for success.
    #[doc(alias("atomicCAS"))]
    #[track_caller]
    pub fn compare_exchange(
        &self,
        pointer: Value<'c, 'a>,
        expected: Value<'c, 'a>,
        new: Value<'c, 'a>,
        options: AtomicOptions,
    ) -> Result<[Value<'c, 'a>; 2]> {
        self.located(|b| {
            const NAME: &str = "a compare-and-swap";
            b.check_atomic(pointer, options)?;
            b.expect(NAME, new, expected.r#type())?;
            let element = llvm_scalar(new.r#type()).filter(|element| element.bits() >= 8);
            let element = element.ok_or_else(|| {
                OperandKind::Type.error(NAME, "an integer of 8 to 64 bits or a float", new.r#type())
            })?;
            let bits = b.cx().int(element.bits());
            let operands = [pointer, b.bitcast(expected, bits), b.bitcast(new, bits)];
            let swap = |ordering| Ok(b.swap(operands, options.scope, ordering));
            let pair = match b.backend().has_ordered_atomics(b.target()) {
                true => swap(options.ordering),
                false => b.between_fences(options, || swap(Ordering::Relaxed)),
            }?;
            Ok([b.bitcast(b.field(pair, 0), new.r#type()), b.field(pair, 1)])
        })
    }

    /// A struct of the old integer and the success.
    fn swap(
        &self,
        operands @ [_, _, new]: [Value<'c, 'a>; 3],
        scope: Scope,
        ordering: Ordering,
    ) -> Value<'c, 'a> {
        let on_failure = match ordering {
            Ordering::Release => Ordering::Relaxed,
            Ordering::AcquireRelease => Ordering::Acquire,
            other => other,
        };
        let attributes =
            self.ordered(scope, &[("success_ordering", ordering), ("failure_ordering", on_failure)]);
        let pair = self.cx().structure(&[new.r#type(), self.cx().int(1)]);
        self.op("llvm.cmpxchg", &operands, Some(pair), &attributes).output(0)
    }

    /// Another's `llvm.atomicrmw` again, with its scope and ordering spelled out.
    pub(crate) fn repeat_atomic(&self, atomic: Op<'c, 'a>, options: AtomicOptions) -> Result<Value<'c, 'a>> {
        let (Some(kind), [pointer, value]) = (AtomicKind::of(atomic), &atomic.inputs()[..]) else {
            return Err(BadAttribute::at(atomic, "bin_op").into());
        };
        let kind_of = |op: AtomicOp| op.meaning(value.r#type()).map(|(kind, _)| kind);
        let portable = match kind {
            AtomicKind::Sub | AtomicKind::FloatSub => kind_of(AtomicOp::Add).map(|_| AtomicOp::Sub),
            _ => AtomicOp::iter().find(|&op| kind_of(op) == Some(kind)),
        };
        match portable {
            Some(op) => self.atomic(op, *pointer, *value, options),
            None => Ok(self.repeat_between_fences(atomic, options)?.output(0)),
        }
    }

    /// A relaxed copy of an atomic access of any kind, with fences for its ordering.
    pub(crate) fn repeat_between_fences(
        &self,
        atomic: Op<'c, 'a>,
        options: AtomicOptions,
    ) -> Result<Op<'c, 'a>> {
        self.between_fences(options, || {
            let copy = self.insert(atomic.deep_copy());
            self.drop_ordering(copy);
            Ok(copy)
        })
    }

    /// Makes an atomic access relaxed, within a scope.
    pub(crate) fn relax_atomic(&self, atomic: Op<'c, 'a>, scope: Scope) {
        self.drop_ordering(atomic);
        atomic.update("syncscope", self.backend().scope_name(scope).map(|name| self.cx().string(name)));
    }

    fn drop_ordering(&self, atomic: Op<'c, 'a>) {
        for name in ORDERINGS.into_iter().filter(|name| atomic.get(name).is_some()) {
            atomic.set(name, AtomicOrdering::Monotonic.attribute(self.cx()));
        }
    }

    fn check_atomic(&self, pointer: Value<'c, 'a>, options: AtomicOptions) -> Result<()> {
        if self.space_of("an atomic", pointer)? > AddressSpace::Workgroup as u32 {
            return Err(OperandKind::AddressSpace.error(
                "an atomic",
                "a generic, global or workgroup pointer",
                pointer.r#type(),
            ));
        }
        if options.scope == Scope::System {
            self.target().supports(DeviceOp::SystemAtomics)?;
        }
        self.check_scope(options.scope)
    }

    /// Gives a relaxed atomic its ordering.
    pub(super) fn between_fences<T>(
        &self,
        options: AtomicOptions,
        relaxed: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        match options.ordering {
            Ordering::Relaxed | Ordering::Acquire => {}
            Ordering::SequentiallyConsistent => self.plain_fence(options.scope, options.ordering),
            Ordering::Release | Ordering::AcquireRelease => {
                self.plain_fence(options.scope, Ordering::Release)
            }
        }
        let old = relaxed()?;
        if !matches!(options.ordering, Ordering::Relaxed | Ordering::Release) {
            self.plain_fence(options.scope, Ordering::Acquire);
        }
        Ok(old)
    }

    pub(super) fn atomic_instruction(
        &self,
        op: AtomicOp,
        pointer: Value<'c, 'a>,
        value: Value<'c, 'a>,
        options: AtomicOptions,
    ) -> Op<'c, 'a> {
        let (kind, _) = op.meaning(value.r#type()).expect("`atomic` has checked the type");
        let mut attributes = self.ordered(options.scope, &[("ordering", options.ordering)]);
        attributes.push(kind.attribute(self.cx()));
        self.op("llvm.atomicrmw", &[pointer, value], Some(value.r#type()), &attributes)
    }

    /// A relaxed atomic as a compare-and-swap loop, in a helper function.
    pub(super) fn atomic_loop(
        &self,
        op: AtomicOp,
        pointer: Value<'c, 'a>,
        value: Value<'c, 'a>,
        scope: Scope,
    ) -> Result<Value<'c, 'a>> {
        let (cx, r#type, space) = (self.cx(), value.r#type(), self.space_of("an atomic", pointer)?);
        let (bits, nowhere) = (cx.int(self.bits_of("an atomic", r#type)?), cx.unknown_location());
        let (_, step) = op.meaning(r#type).expect("`atomic` has checked the type");
        let name = format!("__gputarget_atomic_{op}_{type}_{space}_{scope:?}").to_lowercase();
        let old =
            self.call_helper(&name, nowhere, [pointer, value], Some(r#type), |b, [pointer, value]| {
                let (retry, done) = (Block::new(&[(bits, nowhere)]), Block::new(&[]));
                let guess = b.op("llvm.load", &[pointer], Some(bits), &[("volatile_", cx.unit())]).output(0);
                b.jump((&retry, &[guess]));

                let b = b.at_end(&retry);
                let seen = b.argument(0);
                let old = b.bitcast(seen, r#type);
                let new = step.map_or(Ok(value), |step| b.combine(step, old, value))?;
                let pair = b.swap([pointer, seen, b.bitcast(new, bits)], scope, Ordering::Relaxed);
                let [found, stored] = [0, 1].map(|index| b.field(pair, index));
                b.branch(stored, (&done, &[]), (&retry, &[found]));
                b.at_end(&done).op("llvm.return", &[old], None, &[]);
                Ok(vec![retry, done])
            })?;
        Ok(old.expect("the helper has a result"))
    }
}
