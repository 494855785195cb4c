//! Types, and how a module lays them out.

use crate::llvm::{Context, Module, Value, take_message};
use llvm_sys::{LLVMTypeKind::*, core::*, prelude::*, target::*};
use std::{fmt, marker::PhantomData};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type<'l>(LLVMTypeRef, PhantomData<&'l Context>);

pub enum TypeKind<'l> {
    Integer(u32),
    Half,
    Bfloat,
    Float,
    Double,
    /// With its address space.
    Pointer(u32),
    Vector(u32, Type<'l>),
    Array(u64, Type<'l>),
    Struct(Vec<Type<'l>>),
    /// Void, a token or metadata.
    Empty,
    Other,
}

impl<'l> Type<'l> {
    /// # Safety
    /// `raw` must be alive.
    pub(super) unsafe fn from_raw(raw: LLVMTypeRef) -> Self {
        Self(raw, PhantomData)
    }

    pub fn of(value: Value<'l>) -> Self {
        // SAFETY: the value is alive.
        unsafe { Self::from_raw(LLVMTypeOf(value.raw())) }
    }

    pub fn kind(self) -> TypeKind<'l> {
        let raw = self.0;
        // SAFETY: each accessor gets its own kind of type.
        unsafe {
            let element = || Self::from_raw(LLVMGetElementType(raw));
            match LLVMGetTypeKind(raw) {
                LLVMIntegerTypeKind => TypeKind::Integer(LLVMGetIntTypeWidth(raw)),
                LLVMHalfTypeKind => TypeKind::Half,
                LLVMBFloatTypeKind => TypeKind::Bfloat,
                LLVMFloatTypeKind => TypeKind::Float,
                LLVMDoubleTypeKind => TypeKind::Double,
                LLVMPointerTypeKind => TypeKind::Pointer(LLVMGetPointerAddressSpace(raw)),
                LLVMVectorTypeKind => TypeKind::Vector(LLVMGetVectorSize(raw), element()),
                LLVMArrayTypeKind => TypeKind::Array(LLVMGetArrayLength2(raw), element()),
                LLVMStructTypeKind if LLVMIsOpaqueStruct(raw) == 0 => TypeKind::Struct(
                    (0..LLVMCountStructElementTypes(raw))
                        .map(|index| Self::from_raw(LLVMStructGetTypeAtIndex(raw, index)))
                        .collect(),
                ),
                LLVMVoidTypeKind | LLVMTokenTypeKind | LLVMMetadataTypeKind => TypeKind::Empty,
                _ => TypeKind::Other,
            }
        }
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // SAFETY: the caller owns the printed string.
        f.write_str(&unsafe { take_message(LLVMPrintTypeToString(self.0)) })
    }
}

#[derive(Clone, Copy)]
pub struct Layout<'m>(LLVMTargetDataRef, PhantomData<&'m ()>);

impl<'m> Layout<'m> {
    pub fn of(module: &'m Module) -> Self {
        // SAFETY: the module owns it.
        Self(unsafe { LLVMGetModuleDataLayout(module.raw()) }, PhantomData)
    }

    pub fn pointer_bits(self, address_space: u32) -> u32 {
        // SAFETY: any address space has a size.
        8 * unsafe { LLVMPointerSizeForAS(self.0, address_space) }
    }

    /// The size with its padding, and the alignment, of a type that has a fixed size.
    pub fn measure(self, r#type: Type) -> Option<(u64, u64)> {
        // SAFETY: only such a type is measured.
        has_fixed_size(r#type).then(|| unsafe {
            (LLVMABISizeOfType(self.0, r#type.0), LLVMABIAlignmentOfType(self.0, r#type.0).into())
        })
    }

    /// The offset and the type of a struct's field, or of an array's element.
    pub fn member(self, aggregate: Type<'m>, index: u64) -> Option<(u64, Type<'m>)> {
        // SAFETY: each accessor gets its own kind of type, and a field that the struct has.
        unsafe {
            match LLVMGetTypeKind(aggregate.0) {
                LLVMStructTypeKind
                    if has_fixed_size(aggregate)
                        && index < LLVMCountStructElementTypes(aggregate.0).into() =>
                {
                    let field = Type::from_raw(LLVMStructGetTypeAtIndex(aggregate.0, index as u32));
                    Some((LLVMOffsetOfElement(self.0, aggregate.0, index as u32), field))
                }
                LLVMArrayTypeKind => {
                    let element = Type::from_raw(LLVMGetElementType(aggregate.0));
                    Some((self.measure(element)?.0.wrapping_mul(index), element))
                }
                _ => None,
            }
        }
    }
}

/// A scalable vector can only be the first field of a struct of them, or an array's element.
fn has_fixed_size(mut r#type: Type) -> bool {
    // SAFETY: each accessor gets its own kind of type.
    unsafe {
        if LLVMTypeIsSized(r#type.0) == 0 {
            return false;
        }
        loop {
            r#type.0 = match LLVMGetTypeKind(r#type.0) {
                LLVMScalableVectorTypeKind | LLVMTargetExtTypeKind => return false,
                LLVMArrayTypeKind => LLVMGetElementType(r#type.0),
                LLVMStructTypeKind if LLVMCountStructElementTypes(r#type.0) > 0 => {
                    LLVMStructGetTypeAtIndex(r#type.0, 0)
                }
                _ => return true,
            };
        }
    }
}
