//! Making types and attributes through MLIR's C API. Each belongs to the context, which is alive for `'c`.

use super::context::Cx;
use crate::{ffi, target::ElementType};
use melior::ir::{Attribute, AttributeLike, Identifier, Location, Type, TypeLike};
use mlir_sys::*;

impl<'c> Cx<'c> {
    pub fn int(self, bits: u32) -> Type<'c> {
        // SAFETY: the context is alive.
        unsafe { Type::from_raw(mlirIntegerTypeGet(self.raw(), bits)) }
    }

    pub fn index(self) -> Type<'c> {
        // SAFETY: the context is alive.
        unsafe { Type::from_raw(mlirIndexTypeGet(self.raw())) }
    }

    pub fn pointer(self, space: u32) -> Type<'c> {
        // SAFETY: the context is alive.
        unsafe { Type::from_raw(mlirLLVMPointerTypeGet(self.raw(), space)) }
    }

    pub fn void(self) -> Type<'c> {
        // SAFETY: the context is alive.
        unsafe { Type::from_raw(mlirLLVMVoidTypeGet(self.raw())) }
    }

    pub fn vector(self, length: u32, element: Type<'c>) -> Type<'c> {
        // SAFETY: the one size is copied.
        unsafe { Type::from_raw(mlirVectorTypeGet(1, &i64::from(length), element.to_raw())) }
    }

    pub fn array(self, length: u32, element: Type<'c>) -> Type<'c> {
        // SAFETY: the context is alive.
        unsafe { Type::from_raw(mlirLLVMArrayTypeGet(element.to_raw(), length)) }
    }

    pub fn structure(self, fields: &[Type<'c>]) -> Type<'c> {
        // SAFETY: the list is copied.
        unsafe {
            Type::from_raw(mlirLLVMStructTypeLiteralGet(
                self.raw(),
                fields.len() as isize,
                fields.as_ptr().cast(),
                false,
            ))
        }
    }

    pub fn function(self, result: Type<'c>, inputs: &[Type<'c>]) -> Type<'c> {
        // SAFETY: the list is copied.
        unsafe {
            Type::from_raw(mlirLLVMFunctionTypeGet(
                result.to_raw(),
                inputs.len() as isize,
                inputs.as_ptr().cast(),
                false,
            ))
        }
    }

    pub fn builtin_function(self, result: Type<'c>, inputs: &[Type<'c>]) -> Type<'c> {
        // SAFETY: the list is copied.
        unsafe {
            Type::from_raw(mlirFunctionTypeGet(
                self.raw(),
                inputs.len() as isize,
                inputs.as_ptr().cast(),
                1,
                &result.to_raw(),
            ))
        }
    }

    pub fn element(self, element: ElementType) -> Type<'c> {
        // SAFETY: the context is alive.
        unsafe {
            Type::from_raw(match element {
                ElementType::F16 => mlirF16TypeGet(self.raw()),
                ElementType::Bf16 => mlirBF16TypeGet(self.raw()),
                ElementType::F32 => mlirF32TypeGet(self.raw()),
                ElementType::F64 => mlirF64TypeGet(self.raw()),
                ElementType::F8E4M3Fn => mlirFloat8E4M3FNTypeGet(self.raw()),
                ElementType::F8E5M2 => mlirFloat8E5M2TypeGet(self.raw()),
                ElementType::F8E4M3Fnuz => mlirFloat8E4M3FNUZTypeGet(self.raw()),
                ElementType::F8E5M2Fnuz => mlirFloat8E5M2FNUZTypeGet(self.raw()),
                ElementType::F8E8M0Fnu => mlirFloat8E8M0FNUTypeGet(self.raw()),
                ElementType::F6E2M3Fn => mlirFloat6E2M3FNTypeGet(self.raw()),
                ElementType::F6E3M2Fn => mlirFloat6E3M2FNTypeGet(self.raw()),
                ElementType::F4E2M1Fn => mlirFloat4E2M1FNTypeGet(self.raw()),
                ElementType::Tf32 => mlirTF32TypeGet(self.raw()),
                integer => mlirIntegerTypeGet(self.raw(), integer.bits()),
            })
        }
    }

    pub fn identifier(self, name: &str) -> Identifier<'c> {
        // SAFETY: the bytes are copied.
        unsafe { Identifier::from_raw(mlirIdentifierGet(self.raw(), ffi::string_ref(name))) }
    }

    pub fn unknown_location(self) -> Location<'c> {
        // SAFETY: the context is alive.
        unsafe { Location::from_raw(mlirLocationUnknownGet(self.raw())) }
    }

    pub fn unit(self) -> Attribute<'c> {
        // SAFETY: the context is alive.
        unsafe { Attribute::from_raw(mlirUnitAttrGet(self.raw())) }
    }

    pub fn boolean(self, value: bool) -> Attribute<'c> {
        // SAFETY: the context is alive.
        unsafe { Attribute::from_raw(mlirBoolAttrGet(self.raw(), value.into())) }
    }

    pub fn integer(self, r#type: Type<'c>, value: i64) -> Attribute<'c> {
        // SAFETY: the context is alive.
        unsafe { Attribute::from_raw(mlirIntegerAttrGet(r#type.to_raw(), value)) }
    }

    pub fn float(self, r#type: Type<'c>, value: f64) -> Attribute<'c> {
        // SAFETY: the context is alive.
        unsafe { Attribute::from_raw(mlirFloatAttrDoubleGet(self.raw(), r#type.to_raw(), value)) }
    }

    pub fn string(self, text: &str) -> Attribute<'c> {
        // SAFETY: the bytes are copied.
        unsafe { Attribute::from_raw(mlirStringAttrGet(self.raw(), ffi::string_ref(text))) }
    }

    pub fn symbol(self, name: &str) -> Attribute<'c> {
        // SAFETY: the bytes are copied.
        unsafe { Attribute::from_raw(mlirFlatSymbolRefAttrGet(self.raw(), ffi::string_ref(name))) }
    }

    pub fn nested_symbol(self, outer: &str, inner: &str) -> Attribute<'c> {
        // SAFETY: the bytes are copied.
        unsafe {
            Attribute::from_raw(mlirSymbolRefAttrGet(
                self.raw(),
                ffi::string_ref(outer),
                1,
                &self.symbol(inner).to_raw(),
            ))
        }
    }

    pub fn type_attribute(self, r#type: Type<'c>) -> Attribute<'c> {
        // SAFETY: the context is alive.
        unsafe { Attribute::from_raw(mlirTypeAttrGet(r#type.to_raw())) }
    }

    pub fn i32s(self, values: &[i32]) -> Attribute<'c> {
        // SAFETY: the list is copied.
        unsafe {
            Attribute::from_raw(mlirDenseI32ArrayGet(self.raw(), values.len() as isize, values.as_ptr()))
        }
    }

    pub fn i64s(self, values: &[i64]) -> Attribute<'c> {
        // SAFETY: the list is copied.
        unsafe {
            Attribute::from_raw(mlirDenseI64ArrayGet(self.raw(), values.len() as isize, values.as_ptr()))
        }
    }

    pub fn list(self, items: &[Attribute<'c>]) -> Attribute<'c> {
        // SAFETY: the list is copied.
        unsafe {
            Attribute::from_raw(mlirArrayAttrGet(self.raw(), items.len() as isize, items.as_ptr().cast()))
        }
    }

    pub fn linkage(self, linkage: MlirLLVMLinkage) -> Attribute<'c> {
        // SAFETY: the context is alive.
        unsafe { Attribute::from_raw(mlirLLVMLinkageAttrGet(self.raw(), linkage)) }
    }

    pub fn plain_calling_convention(self) -> Attribute<'c> {
        // SAFETY: the context is alive.
        unsafe { Attribute::from_raw(mlirLLVMCConvAttrGet(self.raw(), MlirLLVMCConv_MlirLLVMCConvC)) }
    }

    pub fn dictionary(self, entries: &[(&str, Attribute<'c>)]) -> Attribute<'c> {
        // SAFETY: the call only pairs the two.
        let named = |&(name, value): &(&str, Attribute)| unsafe {
            mlirNamedAttributeGet(self.identifier(name).to_raw(), value.to_raw())
        };
        let entries: Vec<_> = entries.iter().map(named).collect();
        // SAFETY: the list is copied.
        unsafe {
            Attribute::from_raw(mlirDictionaryAttrGet(self.raw(), entries.len() as isize, entries.as_ptr()))
        }
    }

    pub fn i32(self) -> Type<'c> {
        self.int(32)
    }

    pub fn i64(self) -> Type<'c> {
        self.int(64)
    }

    pub fn i32_attribute(self, value: u32) -> Attribute<'c> {
        self.integer(self.i32(), value.into())
    }

    pub fn i64_attribute(self, value: i64) -> Attribute<'c> {
        self.integer(self.i64(), value)
    }
}
