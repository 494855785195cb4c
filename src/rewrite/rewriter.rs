//! The walk, and what it does with each answer.

use super::matched::{Matched, check_stand_ins};
use crate::{
    emit::{Builder, Emitter, OperandKind, Result},
    ir::{Op, OpExt, arguments_of, replace_uses, uses::users},
    lower::LowerError,
    target::Target,
};
use melior::ir::{Location, Module, Value, ValueLike, operation::OperationLike};
use std::{cell::RefCell, collections::HashSet, ffi::c_void, ops::Deref};

/// What becomes of an operation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Action<'c, 'a> {
    /// It stays.
    Keep,
    /// It goes, with all that is inside it. Nothing may still use its results.
    Erase,
    /// It goes, and these values take the place of its results. They have the
    /// results' types, except that a type of your own dialect may become any other.
    Replace(Vec<Value<'c, 'a>>),
}

/// An [`Emitter`] that has its module to itself, and so may also replace and erase.
///
/// [`from_fn`](super::from_fn) gives one to a pass.
///
/// ```
/// use gputarget::{Dim, passes::{Action, Rewriter}};
///
/// let context = gputarget::new_context();
/// context.set_allow_unregistered_dialects(true);
/// let source = r#"llvm.func @f() -> i32 { %id = "toy.id"() : () -> i32  llvm.return %id : i32 }"#;
/// let mut module = gputarget::parse_module(&context, source, "f.toy")?;
/// Rewriter::new(&mut module, &"h100".parse()?)?.rewrite(|b, op| {
///     Ok(match op.name() {
///         "toy.id" => Action::Replace(vec![b.thread_id(Dim::X)?]),
///         _ => Action::Keep,
///     })
/// })?;
/// assert!(module.as_operation().to_string().contains("tid.x"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Rewriter<'c: 'm, 'm> {
    emitter: Emitter<'c, 'm>,
    /// Where a walk is, or where it stopped. An error has only a position, and a panic has none.
    pub(super) visiting: Option<Location<'c>>,
}

impl<'c: 'm, 'm> Deref for Rewriter<'c, 'm> {
    type Target = Emitter<'c, 'm>;

    fn deref(&self) -> &Self::Target {
        &self.emitter
    }
}

impl<'c: 'm, 'm> Rewriter<'c, 'm> {
    /// Prepares the module as [`Emitter::new`] does.
    pub fn new(module: &'m mut Module<'c>, target: &Target) -> Result<Self> {
        Emitter::new(module, target).map(Self::around)
    }

    pub(super) fn around(emitter: Emitter<'c, 'm>) -> Self {
        Self { emitter, visiting: None }
    }

    /// Calls `step` once for each operation of the module, an operation before those inside it,
    /// with a builder that inserts before it at its location. What `step` emits is not visited.
    ///
    /// The first error ends the walk, as a [`LowerError::Operation`] that names the operation and its place.
    pub fn rewrite(
        &mut self,
        mut step: impl for<'a> FnMut(&Builder<'c, 'a>, Matched<'c, 'a>) -> Result<Action<'c, 'a>>,
    ) -> Result<(), LowerError> {
        let mut erased = HashSet::new();
        for operation in self.emitter.module().descendants() {
            if erased.contains(&address(operation)) {
                continue;
            }
            self.visiting = Some(operation.location());
            self.visit(operation, &mut step, &mut erased)
                .map_err(|cause| LowerError::at(operation, cause))?;
        }
        self.visiting = None;
        self.remove_settled_casts();
        Ok(())
    }

    fn visit(
        &self,
        operation: Op<'c, 'm>,
        step: &mut impl for<'a> FnMut(&Builder<'c, 'a>, Matched<'c, 'a>) -> Result<Action<'c, 'a>>,
        erased: &mut HashSet<*mut c_void>,
    ) -> Result<()> {
        let uses = || operation.outputs().into_iter().flat_map(users).count();
        let (uses_before, inlined) = (uses(), RefCell::default());
        let action = step(&self.emitter.before(&operation)?, Matched { operation, inlined: &inlined })?;
        match action {
            Action::Keep if inlined.borrow().is_empty() => Ok(()),
            Action::Keep => Err(OperandKind::Place.error(
                "an operation whose region has moved",
                "`Replace` or `Erase`",
                "`Keep`",
            )),
            // It would come to use itself.
            Action::Replace(_) if uses() > uses_before => Err(OperandKind::InUse.error(
                "the replacement",
                "values from outside the operation",
                "one made from the operation's own result",
            )),
            Action::Replace(new) => {
                check_stand_ins("the replacement", &operation.outputs(), &new)?;
                self.remove(operation, new, erased)
            }
            Action::Erase => self.remove(operation, Vec::new(), erased),
        }
    }

    fn remove_settled_casts(&self) {
        let casts = self
            .emitter
            .module()
            .descendants()
            .filter(|op| op.kind() == "builtin.unrealized_conversion_cast");
        for cast in casts {
            if let ([input], [output]) = (&cast.inputs()[..], &cast.outputs()[..])
                && input.r#type() == output.r#type()
                && input != output
            {
                replace_uses(*output, *input);
                cast.erase();
            }
        }
    }

    fn remove<'a>(
        &self,
        operation: Op<'c, 'a>,
        new: Vec<Value<'c, 'a>>,
        erased: &mut HashSet<*mut c_void>,
    ) -> Result<()> {
        let doomed: Vec<Op> = [operation].into_iter().chain(operation.descendants()).collect();
        check_unused(&doomed, &new)?;
        for name in doomed.iter().filter_map(|operation| operation.text("sym_name")) {
            self.emitter.forget_symbol(&name);
        }
        erased.extend(doomed.into_iter().map(address));
        operation.outputs().into_iter().zip(new).for_each(|(old, new)| replace_uses(old, new));
        operation.erase();
        Ok(())
    }
}

fn address(operation: Op) -> *mut c_void {
    OperationLike::to_raw(&operation).ptr
}

/// MLIR would free a value that is still used. `new` replaces the first operation's results, if it is not empty.
fn check_unused<'c: 'a, 'a>(doomed: &[Op<'c, 'a>], new: &[Value<'c, 'a>]) -> Result<()> {
    let inside: HashSet<_> = doomed.iter().copied().map(address).collect();
    let defined = |operation: &Op<'c, 'a>| {
        operation.outputs().into_iter().chain(operation.blocks().into_iter().flat_map(arguments_of))
    };
    for (index, value) in doomed.iter().flat_map(defined).enumerate() {
        if new.contains(&value) {
            return Err(OperandKind::InUse.error(
                "the replacement",
                "values from outside the operation",
                "one of the operation's own",
            ));
        }
        if let Some(user) = users(value).find(|&user| index >= new.len() && !inside.contains(&address(user)))
        {
            let found =
                format!("one that `{}` uses; replace the operation, or erase that one first", user.kind());
            return Err(OperandKind::InUse.error("erasing", "values that nothing uses", found));
        }
    }
    Ok(())
}
