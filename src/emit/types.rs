//! The types that most kernels need, by name.

use super::{AddressSpace, Emitter};
use crate::target::ElementType;
use melior::ir::Type;

/// Common types, from [`Emitter::types`] or [`Builder::types`](super::Builder::types).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field has its type's name")]
pub struct Types<'c> {
    pub i1: Type<'c>,
    pub i8: Type<'c>,
    pub i16: Type<'c>,
    pub i32: Type<'c>,
    pub i64: Type<'c>,
    pub index: Type<'c>,
    pub f16: Type<'c>,
    pub bf16: Type<'c>,
    pub f32: Type<'c>,
    pub f64: Type<'c>,
    /// A pointer to global memory, as a kernel takes a buffer. [`Emitter::pointer_type`] gives the others.
    pub pointer: Type<'c>,
}

impl<'c: 'm, 'm> Emitter<'c, 'm> {
    /// The common types.
    pub fn types(&self) -> Types<'c> {
        use ElementType::*;
        let [i1, i8, i16, i32, i64, f16, bf16, f32, f64] =
            [I1, I8, I16, I32, I64, F16, Bf16, F32, F64].map(|element| self.cx.element(element));
        let (index, pointer) = (self.cx.index(), self.pointer_type(AddressSpace::Global));
        Types { i1, i8, i16, i32, i64, index, f16, bf16, f32, f64, pointer }
    }
}
