//! Kernels, their launch bounds and their parameters.

use super::{
    Builder, Emitter, List, OperandKind, Result, backend::BACKENDS, location::place_error,
    memory::check_alignment,
};
use crate::{
    ir::{Cx, Op, OpExt, TypeExt, name_value},
    target::LaunchBounds,
};
use melior::ir::{
    Attribute, BlockLike, Location, Type, TypeLike, Value, ValueLike,
    attribute::{ArrayAttribute, DictionaryAttribute},
    block::BlockArgument,
    operation::OperationLike,
};

/// What a kernel promises about one of its pointer parameters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PointerFacts {
    /// No other parameter reaches memory that is written through this one, or the other way round.
    pub noalias: bool,
    /// The kernel does not write through it.
    pub read_only: bool,
    /// Its address is a multiple of this power of two.
    pub alignment: Option<u32>,
}

impl PointerFacts {
    /// A pointer to memory of its own: C's `restrict`.
    #[doc(alias = "__restrict__")]
    pub fn noalias() -> Self {
        Self { noalias: true, ..Self::default() }
    }

    /// The same, with or without the promise of [`noalias`](Self::noalias).
    pub fn with_noalias(self, noalias: bool) -> Self {
        Self { noalias, ..self }
    }

    /// The same, with or without the promise of [`never_written`](Self::never_written).
    pub fn with_read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    /// Also promises that the kernel only reads it.
    pub fn never_written(self) -> Self {
        Self { read_only: true, ..self }
    }

    /// Also promises an alignment in bytes.
    #[doc(alias = "with_alignment")]
    pub fn aligned(self, bytes: u32) -> Self {
        Self { alignment: Some(bytes), ..self }
    }
}

pub(crate) fn is_kernel(function: Op) -> bool {
    let marked = |name: &str| function.get(name).is_some();
    let is_vendors = || {
        let mut names = BACKENDS.iter().map(|backend| backend.names());
        names.any(|names| marked(names.kernel_attribute) || names.kernel_convention.is_of(function))
    };
    matches!(function.kind(), "llvm.func" | "gpu.func" | "func.func")
        && (marked("gpu.kernel") || is_vendors())
}

/// The bounds in a function's attributes, in either vendor's spelling or the `gpu` dialect's.
pub(crate) fn bounds_of(function: Op) -> LaunchBounds {
    let size = |name: &str| function.sizes(name).and_then(|sizes| sizes.try_into().ok());
    let portable = LaunchBounds {
        required_size: ["known_block_size", "gpu.known_block_size", "reqd_work_group_size"]
            .into_iter()
            .find_map(size),
        cluster_size: size("known_cluster_size").or_else(|| size("gpu.known_cluster_size")),
        ..LaunchBounds::none()
    };
    BACKENDS.iter().map(|backend| backend.bounds(function)).fold(portable, |first, second| LaunchBounds {
        max_threads: first.max_threads.or(second.max_threads),
        required_size: first.required_size.or(second.required_size),
        min_workgroups: first.min_workgroups.or(second.min_workgroups),
        cluster_size: first.cluster_size.or(second.cluster_size),
    })
}

impl<'c: 'm, 'm> Emitter<'c, 'm> {
    /// Adds a kernel to the module. Returns a builder for its first block, and its parameters: an array for
    /// an array of types, and otherwise a `Vec`. End it with [`Builder::finish`].
    #[doc(alias = "__global__")]
    #[track_caller]
    pub fn define_kernel<'a, P: List<Type<'c>>>(
        &'a self,
        name: &str,
        parameters: P,
        bounds: LaunchBounds,
    ) -> Result<(Builder<'c, 'a>, P::Of<Value<'c, 'a>>)> {
        self.define_kernel_at(name, parameters, bounds, self.cx.unknown_location())
    }

    /// The same with a location for the kernel and its builder, in place of the Rust lines.
    #[track_caller]
    pub fn define_kernel_at<'a, P: List<Type<'c>>>(
        &'a self,
        name: &str,
        parameters: P,
        bounds: LaunchBounds,
        location: Location<'c>,
    ) -> Result<(Builder<'c, 'a>, P::Of<Value<'c, 'a>>)> {
        let own = self.or_caller(location);
        self.check_bounds(&bounds)?;
        let (function, b) = self
            .start_function("kernel", name, parameters.items(), own)
            .map_err(|error| place_error(error, own))?;
        self.backend.mark_kernel(function, &self.target, &bounds);
        Ok((b.with_location(location), parameters.like(|index| b.argument(index))))
    }

    /// [`define_kernel_at`](Self::define_kernel_at) for an array of types.
    #[track_caller]
    pub fn kernel<'a, const N: usize>(
        &'a self,
        name: &str,
        parameters: [Type<'c>; N],
        bounds: LaunchBounds,
        location: Location<'c>,
    ) -> Result<(Builder<'c, 'a>, [Value<'c, 'a>; N])> {
        self.define_kernel_at(name, parameters, bounds, location)
    }

    /// Makes a kernel of an `llvm.func` that returns nothing. Mark it before
    /// emitting its body, so that thread ids get the narrower ranges of its bounds.
    pub fn mark_kernel<'a>(&self, function: &impl OperationLike<'c, 'a>, bounds: LaunchBounds) -> Result<()>
    where
        'c: 'a,
    {
        let function = Op::from_like(function);
        let r#type = function.type_at("function_type").filter(|_| function.kind() == "llvm.func");
        if !r#type.is_some_and(TypeExt::returns_nothing) {
            let found = r#type.map_or(function.kind().into(), |r#type| r#type.to_string());
            return Err(OperandKind::Place.error("a kernel", "an llvm.func that returns nothing", found));
        }
        self.check_bounds(&bounds)?;
        self.backend.mark_kernel(function, &self.target, &bounds);
        Ok(())
    }

    /// Gives a parameter, or what [`Builder::stack_memory`] returns, the name that faults and findings call it by.
    pub fn name(&self, value: Value<'c, '_>, name: &str) {
        name_value(self.cx, value, name);
    }

    /// Records facts about a pointer parameter of a function.
    pub fn promise(&self, parameter: Value<'c, '_>, facts: PointerFacts) -> Result<()> {
        let cx = self.cx;
        let argument =
            BlockArgument::try_from(parameter).ok().filter(|_| parameter.r#type().is_llvm_pointer_type());
        let owner = argument.as_ref().and_then(|argument| {
            let function = argument.owner().parent_operation().filter(|op| op.kind() == "llvm.func")?;
            (function.entry_block()? == argument.owner()).then(|| (function, argument.argument_number()))
        });
        let Some((function, index)) = owner else {
            return Err(OperandKind::Place.error(
                "`promise`",
                "a pointer parameter of an llvm.func",
                "another value",
            ));
        };
        check_alignment(facts.alignment)?;

        let entries = [
            facts.noalias.then(|| ("llvm.noalias", cx.unit())),
            facts.read_only.then(|| ("llvm.readonly", cx.unit())),
            facts.alignment.map(|bytes| ("llvm.align", cx.i64_attribute(bytes.into()))),
        ];
        add_parameter_attributes(function, index, &entries.into_iter().flatten().collect::<Vec<_>>());
        Ok(())
    }

    fn check_bounds(&self, bounds: &LaunchBounds) -> Result<()> {
        if bounds.cluster_size.is_some() {
            self.target.supports(super::DeviceOp::Clusters)?;
        }
        Ok(self.target.check_bounds(bounds)?)
    }
}

pub(super) fn add_parameter_attributes<'c>(
    function: Op<'c, '_>,
    index: usize,
    more: &[(&str, Attribute<'c>)],
) {
    let (cx, count) = (Cx::of(function), function.entry_block().map_or(0, |entry| entry.argument_count()));
    let known = function.get("arg_attrs").and_then(|list| ArrayAttribute::try_from(list).ok());
    let mut all: Vec<Attribute> = (0..count)
        .map(|i| known.and_then(|list| list.element(i).ok()).unwrap_or(cx.dictionary(&[])))
        .collect();
    let mut entries: std::collections::BTreeMap<_, _> =
        crate::attr::dictionary_entries(DictionaryAttribute::try_from(all[index]).ok()).collect();
    entries.extend(more.iter().map(|&(name, value)| (name.into(), value)));
    all[index] =
        cx.dictionary(&entries.iter().map(|(name, &value)| (name.as_str(), value)).collect::<Vec<_>>());
    function.set("arg_attrs", cx.list(&all));
}
