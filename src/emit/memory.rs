//! Address spaces, the stack, and accesses.

use super::{Builder, OperandKind, Result};
use crate::ir::{
    OpExt, TypeExt,
    llvm_dialect::{CONSTANT_INDICES, DYNAMIC_INDEX, is_value_type},
};
use melior::ir::{BlockLike, Type, TypeLike, Value, ValueLike};

/// Memory by its role. Both vendors use the same numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AddressSpace {
    /// Any of global, workgroup and private memory.
    Generic = 0,
    /// The device's memory, where kernel arguments point.
    Global = 1,
    /// Shared memory: one copy for each workgroup.
    Workgroup = 3,
    /// Constant globals of the module.
    Constant = 4,
    /// A thread's stack.
    Private = 5,
}

/// Promises and hints for one load or store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// The address is a multiple of this. Without it, of the type's own alignment.
    pub alignment: Option<u32>,
    /// Nothing writes this memory while the kernel runs. For loads only.
    pub read_only: bool,
    /// The data will not be used again soon, so caches need not keep it.
    pub non_temporal: bool,
}

impl Access {
    /// A load of memory that nothing writes while the kernel runs.
    pub fn read_only() -> Self {
        Self { read_only: true, ..Self::default() }
    }

    /// An access that streams past the caches.
    pub fn non_temporal() -> Self {
        Self { non_temporal: true, ..Self::default() }
    }

    /// The same, with or without the promise that nothing writes the memory.
    pub fn with_read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    /// The same, streaming past the caches or not.
    pub fn with_non_temporal(self, non_temporal: bool) -> Self {
        Self { non_temporal, ..self }
    }

    /// The same with an alignment in bytes.
    #[doc(alias = "with_alignment")]
    pub fn aligned(self, bytes: u32) -> Self {
        Self { alignment: Some(bytes), ..self }
    }
}

pub(super) fn check_alignment(alignment: Option<u32>) -> Result<()> {
    match alignment.filter(|bytes| !bytes.is_power_of_two()) {
        Some(bytes) => Err(OperandKind::Alignment.error("an alignment", "a power of two", bytes)),
        None => Ok(()),
    }
}

pub(super) fn check_type(operation: &str, r#type: Type) -> Result<()> {
    match is_value_type(r#type) {
        true => Ok(()),
        false => Err(OperandKind::Type.error(operation, "a type of the LLVM dialect", r#type)),
    }
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// A generic pointer to a new array on the thread's stack. It is allocated
    /// once, at the start of the function, even if this place is in a loop.
    #[doc(alias("alloca"))]
    #[track_caller]
    pub fn stack_memory(&self, element: Type<'c>, count: u32) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            check_type("stack memory", element)?;
            b.cast(b.stack_slot(element, count)?, AddressSpace::Generic)
        })
    }

    /// The same pointer in another address space. A cast that no memory satisfies is refused.
    #[track_caller]
    pub fn cast(&self, pointer: Value<'c, 'a>, to: AddressSpace) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            let from = b.space_of("a cast", pointer)?;
            if from == to as u32 {
                return Ok(pointer);
            }
            if from != AddressSpace::Generic as u32 && to != AddressSpace::Generic {
                return Err(OperandKind::AddressSpace.error(
                    format!("a cast to {to:?}"),
                    "a generic pointer",
                    pointer.r#type(),
                ));
            }
            Ok(b.make("llvm.addrspacecast", &[pointer], b.emitter.pointer_type(to)))
        })
    }

    /// Whether a generic pointer points into workgroup memory, or into private memory.
    #[doc(alias("__isShared", "__isLocal"))]
    #[track_caller]
    pub fn points_into(&self, pointer: Value<'c, 'a>, space: AddressSpace) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            let is_inside = b.backend().is_in_space(b, b.cast(pointer, AddressSpace::Generic)?, space);
            is_inside.ok_or_else(|| {
                OperandKind::AddressSpace.error("`points_into`", "Workgroup or Private", format!("{space:?}"))
            })
        })
    }

    /// The address `index` elements after a pointer. The index is a signed integer.
    #[track_caller]
    pub fn offset(
        &self,
        pointer: Value<'c, 'a>,
        element: Type<'c>,
        index: Value<'c, 'a>,
    ) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            check_type("an offset", element)?;
            b.space_of("an offset", pointer)?;
            if !index.r#type().is_integer() {
                return Err(OperandKind::Type.error("an offset", "an integer index", index.r#type()));
            }
            let attributes = [
                ("elem_type", b.cx().type_attribute(element)),
                (CONSTANT_INDICES, b.emitter.i32s(&[DYNAMIC_INDEX])),
            ];
            Ok(b.op("llvm.getelementptr", &[pointer, index], Some(pointer.r#type()), &attributes).output(0))
        })
    }

    /// A plain load.
    #[track_caller]
    pub fn load(&self, r#type: Type<'c>, pointer: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        self.load_with(r#type, pointer, Access::default())
    }

    /// A load with promises or hints.
    #[doc(alias("__ldg", "__ldcs"))]
    #[track_caller]
    pub fn load_with(
        &self,
        r#type: Type<'c>,
        pointer: Value<'c, 'a>,
        access: Access,
    ) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            check_type("a load", r#type)?;
            let attributes = b.access_attributes("a load", pointer, access)?;
            Ok(match b.backend().special_load(b, r#type, pointer, access)? {
                Some(value) => value,
                None => b.op("llvm.load", &[pointer], Some(r#type), &attributes).output(0),
            })
        })
    }

    /// A plain store.
    #[track_caller]
    pub fn store(&self, value: Value<'c, 'a>, pointer: Value<'c, 'a>) -> Result<()> {
        self.store_with(value, pointer, Access::default())
    }

    /// A store with promises or hints.
    #[doc(alias("__stcs"))]
    #[track_caller]
    pub fn store_with(&self, value: Value<'c, 'a>, pointer: Value<'c, 'a>, access: Access) -> Result<()> {
        self.located(|b| {
            check_type("a store", value.r#type())?;
            let attributes = b.access_attributes("a store", pointer, access)?;
            if access.read_only || pointer.r#type().address_space() == Some(AddressSpace::Constant as u32) {
                return Err(OperandKind::AddressSpace.error(
                    "a store",
                    "writable memory",
                    "read-only or constant memory",
                ));
            }
            if b.backend().special_store(b, value, pointer, access)?.is_none() {
                b.op("llvm.store", &[value, pointer], None, &attributes);
            }
            Ok(())
        })
    }

    /// A stack allocation in the address space that the vendor allocates in.
    pub(super) fn stack_slot(&self, element: Type<'c>, count: u32) -> Result<Value<'c, 'a>> {
        let first = self.function().and_then(OpExt::entry_block).and_then(|block| block.first_operation());
        let b = first.map_or(Ok(self.clone()), |first| self.emitter.before(&first))?.fixed(self.location);
        let pointer = self.emitter.pointer_type(self.backend().names().stack_space);
        Ok(b.op(
            "llvm.alloca",
            &[b.i32(count)],
            Some(pointer),
            &[("elem_type", self.cx().type_attribute(element))],
        )
        .output(0))
    }

    pub(super) fn space_of(&self, operation: &str, pointer: Value<'c, 'a>) -> Result<u32> {
        pointer
            .r#type()
            .address_space()
            .ok_or_else(|| OperandKind::Type.error(operation, "an LLVM pointer", pointer.r#type()))
    }

    fn access_attributes(
        &self,
        operation: &str,
        pointer: Value<'c, 'a>,
        access: Access,
    ) -> Result<Vec<(&'static str, melior::ir::Attribute<'c>)>> {
        self.space_of(operation, pointer)?;
        check_alignment(access.alignment)?;
        let mut attributes = Vec::new();
        attributes.extend(access.alignment.map(|bytes| ("alignment", self.cx().i64_attribute(bytes.into()))));
        attributes.extend(access.read_only.then(|| ("invariant", self.cx().unit())));
        attributes.extend(access.non_temporal.then(|| ("nontemporal", self.cx().unit())));
        Ok(attributes)
    }
}
