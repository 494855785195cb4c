//! What lowering asks of a vendor.

use super::{Builder, EmitError, OperandKind, Result, backend::BACKENDS};
use crate::{
    ir::{BadAttribute, Op, TypeExt},
    target::{ElementType, Target},
};
use melior::ir::{Type, TypeLike, Value};
use std::collections::HashSet;

/// The values that replace an operation's results; `None` leaves the operation in place.
pub(crate) type Replacement<'c, 'a> = Result<Option<Vec<Value<'c, 'a>>>>;

/// Emits an operation's replacement before it.
pub(crate) type Recipe<'c, 'a> = fn(&Builder<'c, 'a>, Op<'c, 'a>) -> Replacement<'c, 'a>;

/// Whose operations a recipe is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The user's, before upstream's conversions.
    Input,
    /// Those that the conversions made.
    Upstream,
    /// Both.
    Any,
}

/// The places among upstream's passes where a vendor may add its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// Before all other conversions.
    First,
    /// After `vector` is gone, while `scf` is still there.
    Structured,
    /// When everything is in the LLVM dialect or the vendor's.
    Last,
}

/// The part of a back end that knows the vendor's own operations in a user's input.
pub(crate) trait Lowering {
    /// Adds the passes that the next two methods name to MLIR's registry.
    fn register_passes(&self);
    /// Upstream's conversion of the `gpu` dialect, with the options that all vendors' take.
    fn gpu_conversion(&self, target: &Target, options: &str) -> String;
    /// Those of the vendor's other passes that have work in this module.
    fn passes(&self, _stage: Stage, _module: Op, _target: &Target) -> Vec<String> {
        Vec::new()
    }
    /// The form of one of the vendor's types, if that conversion does not know it.
    fn lowered_type<'c>(&self, r#type: Type<'c>, target: &Target) -> Option<Type<'c>>;

    /// Looks at the whole input, before any recipe changes it.
    fn prepare_input(&self, _module: Op) {}
    /// For an operation that upstream or LLVM gets wrong for this vendor, and that has no portable recipe.
    fn recipe<'c: 'a, 'a>(&self, _origin: Origin, _op: Op<'c, 'a>) -> Option<Recipe<'c, 'a>> {
        None
    }
    /// The recipe for `gpu.subgroup_mma_*`.
    fn matrix_recipe<'c: 'a, 'a>(&self) -> Recipe<'c, 'a>;

    /// Whether [`Stage::First`] converts between these floats with an instruction that rounds once.
    fn converts_floats(&self, _target: &Target, _from: ElementType, _to: ElementType) -> bool {
        false
    }
    /// Whether LLVM selects an instruction for a fused multiply-add of bf16.
    fn fuses_bf16(&self, _target: &Target) -> bool {
        false
    }
    /// The prefixes of the vendor's operations that give all threads of a workgroup one value.
    fn uniform_operations(&self) -> &'static [&'static str] {
        &[]
    }
    /// The vendor's attributes that only a parameter marked `llvm.byval` may have.
    fn by_value_attributes(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether the vendor's tools take a symbol. They derive names of their own from those of `neighbours`.
    fn allows_symbol(&self, name: &str, neighbours: &HashSet<String>) -> bool;
    /// How the functions of the vendor's device libraries begin.
    fn library_prefixes(&self) -> &'static [&'static str];
    /// The operations that become a call of this function of the driver.
    fn driver_callers(&self, _function: &str) -> &'static [&'static str] {
        &[]
    }
}

/// The prefixes of every vendor's operations and intrinsics.
pub(crate) fn vendor_prefixes() -> impl Iterator<Item = &'static str> {
    BACKENDS.into_iter().flat_map(|backend| backend.names().prefixes)
}

/// The prefix of each vendor's dialect that translates to LLVM IR, and that its attributes belong to.
pub(crate) fn final_prefixes() -> impl Iterator<Item = &'static str> {
    BACKENDS.into_iter().map(|backend| backend.names().prefixes).map(|[dialect, ..]| dialect)
}

/// The width of an integer, a float or an `index`.
pub(crate) fn number_bits(operation: &str, r#type: Type) -> Result<u32> {
    let bits = if r#type.is_index() { Some(64) } else { r#type.scalar_bits() };
    bits.ok_or_else(|| OperandKind::Type.error(operation, "integers or floats", r#type))
}

impl From<BadAttribute> for EmitError {
    fn from(BadAttribute { operation, attribute, found }: BadAttribute) -> Self {
        let expected = format!("a `{attribute}` that MLIR 22 defines");
        OperandKind::Attribute.error(format!("`{operation}`"), expected, found.as_deref().unwrap_or("none"))
    }
}
