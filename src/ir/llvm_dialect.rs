//! The encodings and attribute spellings of the LLVM dialect.

use super::{
    context::Cx,
    operation::{Op, OpExt, integer_value},
};
use melior::ir::{Attribute, AttributeLike, Type, TypeLike};
use mlir_sys::*;

unsafe extern "C" {
    fn gputargetI32Range(context: MlirContext, start: u32, end: u32) -> MlirAttribute;
    fn gputargetMemoryEffects(context: MlirContext, reads: bool) -> MlirAttribute;
    fn gputargetUnrolling(context: MlirContext, count: u32) -> MlirAttribute;
    fn gputargetAliasScope(name: MlirAttribute) -> MlirAttribute;
    fn gputargetZero(context: MlirContext) -> MlirAttribute;
    fn gputargetIsLlvmValueType(r#type: MlirType) -> bool;
}

/// How many operands each group of an operation has.
pub const OPERAND_GROUPS: &str = "operandSegmentSizes";
/// How many operands each bundle of a call has.
pub const BUNDLE_SIZES: &str = "op_bundle_sizes";
/// The indices of an `llvm.getelementptr`, with [`DYNAMIC_INDEX`] for each that is an operand.
pub const CONSTANT_INDICES: &str = "rawConstantIndices";
pub const DYNAMIC_INDEX: i32 = i32::MIN;
/// The orderings that an atomic access may state.
pub const ORDERINGS: [&str; 3] = ["ordering", "success_ordering", "failure_ordering"];

/// The predicates of `llvm.icmp`.
#[derive(Clone, Copy)]
pub enum Predicate {
    Equal = 0,
    NotEqual = 1,
    SignedLess = 2,
    SignedLessOrEqual = 3,
    Less = 6,
    LessOrEqual = 7,
}

/// The predicates of `llvm.fcmp`. All but the last are false if an operand is NaN.
#[derive(Clone, Copy)]
pub enum FloatPredicate {
    Equal = 1,
    Less = 4,
    LessOrEqual = 5,
    NotEqual = 6,
    Ordered = 7,
    UnorderedOrNotEqual = 13,
}

/// What an `llvm.atomicrmw` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(i64)]
pub enum AtomicKind {
    Exchange = 0,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    MaxSigned,
    MinSigned,
    MaxUnsigned,
    MinUnsigned,
    FloatAdd,
    FloatSub,
    MaxNum,
    MinNum,
    WrappingIncrement,
    WrappingDecrement,
    ConditionalSub,
    SaturatingSub,
    Maximum,
    Minimum,
}

impl AtomicKind {
    pub fn of(atomic: Op) -> Option<Self> {
        Self::from_repr(integer_value(atomic.get("bin_op")?)?)
    }

    pub fn attribute(self, cx: Cx<'_>) -> (&'static str, Attribute<'_>) {
        ("bin_op", cx.i64_attribute(self as i64))
    }
}

/// The ordering of an access or a fence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(i64)]
pub enum AtomicOrdering {
    NotAtomic = 0,
    Unordered = 1,
    Monotonic = 2,
    Acquire = 4,
    Release = 5,
    AcquireRelease = 6,
    SequentiallyConsistent = 7,
}

impl AtomicOrdering {
    pub fn attribute(self, cx: Cx<'_>) -> Attribute<'_> {
        cx.i64_attribute(self as i64)
    }
}

#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Linkage {
    Internal = MlirLLVMLinkage_MlirLLVMLinkageInternal,
    External = MlirLLVMLinkage_MlirLLVMLinkageExternal,
}

impl Linkage {
    pub fn attribute(self, cx: Cx<'_>) -> (&'static str, Attribute<'_>) {
        ("linkage", cx.linkage(self as u32))
    }
}

/// The calling conventions of kernels.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum KernelConvention {
    Ptx = MlirLLVMCConv_MlirLLVMCConvPTX_Kernel,
    Amdgpu = MlirLLVMCConv_MlirLLVMCConvAMDGPU_KERNEL,
}

impl KernelConvention {
    pub fn is_of(self, function: Op) -> bool {
        // SAFETY: the context is alive, and the number is one of the dialect's conventions.
        let own =
            || unsafe { Attribute::from_raw(mlirLLVMCConvAttrGet(Cx::of(function).raw(), self as u32)) };
        function.get("CConv").is_some_and(|convention| convention == own())
    }
}

/// The most that a function does to any memory.
#[derive(Clone, Copy, PartialEq)]
pub enum MemoryEffects {
    None,
    Read,
}

impl MemoryEffects {
    pub fn attribute(self, cx: Cx<'_>) -> (&'static str, Attribute<'_>) {
        // SAFETY: the context is alive.
        ("memory_effects", unsafe {
            Attribute::from_raw(gputargetMemoryEffects(cx.raw(), self == Self::Read))
        })
    }
}

/// The values of an `i32` from `start` to below `end`, which wraps.
pub fn i32_range(cx: Cx<'_>, start: u32, end: u32) -> Attribute<'_> {
    // SAFETY: the context is alive.
    unsafe { Attribute::from_raw(gputargetI32Range(cx.raw(), start, end)) }
}

/// The attribute of a loop that is to be unrolled so many times, or fully for zero.
pub fn unrolling(cx: Cx<'_>, count: u32) -> (&'static str, Attribute<'_>) {
    // SAFETY: the context is alive.
    ("loop_annotation", unsafe { Attribute::from_raw(gputargetUnrolling(cx.raw(), count)) })
}

/// A list of the one alias scope with this name.
pub fn alias_scopes<'c>(cx: Cx<'c>, name: &str) -> Attribute<'c> {
    // SAFETY: the attribute is alive.
    cx.list(&[unsafe { Attribute::from_raw(gputargetAliasScope(cx.string(name).to_raw())) }])
}

/// The initialiser of an array, from integer or float attributes of the element type.
pub fn array_contents<'c>(element: Type<'c>, values: &[Attribute<'c>]) -> Attribute<'c> {
    assert!(values.iter().all(|value| value.r#type() == element));
    let shape = melior::ir::r#type::RankedTensorType::new(&[values.len() as u64], element, None);
    // SAFETY: the list, which is copied, has the shape's length and element type.
    unsafe {
        Attribute::from_raw(mlirDenseElementsAttrGet(
            shape.to_raw(),
            values.len() as isize,
            values.as_ptr().cast(),
        ))
    }
}

/// The initialiser of a variable of any type that is all zeros.
pub fn zero(cx: Cx<'_>) -> Attribute<'_> {
    // SAFETY: the context is alive.
    unsafe { Attribute::from_raw(gputargetZero(cx.raw())) }
}

/// Whether the dialect can load, store and pass a value of the type.
pub fn is_value_type(r#type: Type) -> bool {
    // SAFETY: the type is alive.
    unsafe { gputargetIsLlvmValueType(r#type.to_raw()) }
}
