//! Accesses of global memory that do nothing past an edge.

use super::{Access, AddressSpace, Builder, OperandKind, Predicate, Result};
use crate::ir::TypeExt;
use melior::ir::{Type, TypeLike, Value, ValueLike};

/// Where one access of a lane goes. It is aligned to its size.
#[derive(Clone, Copy)]
pub(crate) enum Address<'c, 'a> {
    Plain(Value<'c, 'a>),
    /// A pointer to global memory, and whether to use it.
    Guarded(Value<'c, 'a>, Value<'c, 'a>),
    /// What the back end's `buffer` gave, and the bytes after its start.
    InBuffer(Value<'c, 'a>, Value<'c, 'a>),
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// Element `index` of an array of `count` in global memory, or zero if the index is not below the count.
    ///
    /// The type has 1, 2, 4, 8 or 16 bytes, and the array is aligned to as many. The index and the count are unsigned `i32`s, and the
    /// array has less than 2 GiB. No branch is emitted. On AMD it is slow unless all lanes give the same array and count.
    #[doc(alias = "buffer_load")]
    #[track_caller]
    pub fn load_bounded(
        &self,
        r#type: Type<'c>,
        array: Value<'c, 'a>,
        index: Value<'c, 'a>,
        count: Value<'c, 'a>,
    ) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            b.load_at(r#type, b.element_address("`load_bounded`", r#type, array, [index, count])?)
        })
    }

    /// Stores to such an element, or nowhere.
    #[doc(alias = "buffer_store")]
    #[track_caller]
    pub fn store_bounded(
        &self,
        value: Value<'c, 'a>,
        array: Value<'c, 'a>,
        index: Value<'c, 'a>,
        count: Value<'c, 'a>,
    ) -> Result<()> {
        self.located(|b| {
            b.store_at(value, b.element_address("`store_bounded`", value.r#type(), array, [index, count])?)
        })
    }

    fn element_address(
        &self,
        operation: &str,
        r#type: Type<'c>,
        array: Value<'c, 'a>,
        [index, count]: [Value<'c, 'a>; 2],
    ) -> Result<Address<'c, 'a>> {
        let bits = self.bits_of(operation, r#type)?;
        if !matches!(bits, 8 | 16 | 32 | 64 | 128)
            || r#type.scalar().scalar_bits().is_some_and(|bits| bits < 8)
        {
            return Err(OperandKind::Type.error(operation, "a type of 1, 2, 4, 8 or 16 bytes", r#type));
        }
        self.expect_global(operation, array)?;
        [index, count].into_iter().try_for_each(|number| self.expect(operation, number, self.cx().i32()))?;
        let bytes = self.i32(bits / 8);
        if !self.backend().has_buffers() {
            let pointer = self.offset(array, r#type, self.resize(index, 64))?;
            return Ok(Address::Guarded(pointer, self.compare(Predicate::Less, index, count)));
        }
        // The offset of a large index would wrap into the array.
        let index = self.make("llvm.intr.umin", &[index, self.i32(u32::MAX / (bits / 8))], self.cx().i32());
        Ok(Address::InBuffer(
            self.backend().buffer(self, array, self.mul(count, bytes)),
            self.mul(index, bytes),
        ))
    }

    pub(super) fn expect_global(&self, operation: &str, pointer: Value<'c, 'a>) -> Result<()> {
        match self.space_of(operation, pointer)? == AddressSpace::Global as u32 {
            true => Ok(()),
            false => Err(OperandKind::AddressSpace.error(
                operation,
                "a pointer to global memory, which `cast` makes of a generic one",
                pointer.r#type(),
            )),
        }
    }

    pub(super) fn load_at(&self, r#type: Type<'c>, address: Address<'c, 'a>) -> Result<Value<'c, 'a>> {
        let bits = self.bits_of("a load", r#type)?;
        if let Address::Plain(pointer) = address {
            return self.load_with(r#type, pointer, Access::default().aligned(bits / 8));
        }
        let loaded = self.backend().load_bounded(self, bits, address)?;
        match r#type.is_llvm_pointer_type() {
            true => self.arith().bitcast(loaded, r#type),
            false => Ok(self.bitcast(loaded, r#type)),
        }
    }

    pub(super) fn store_at(&self, value: Value<'c, 'a>, address: Address<'c, 'a>) -> Result<()> {
        let bits = self.bits_of("a store", value.r#type())?;
        match address {
            Address::Plain(pointer) => self.store_with(value, pointer, Access::default().aligned(bits / 8)),
            _ => {
                self.backend().store_bounded(self, self.arith().bitcast(value, self.raw_type(bits))?, address)
            }
        }
    }

    /// An `i8`, an `i16`, an `i32` or a vector of `i32`s.
    pub(super) fn raw_type(&self, bits: u32) -> Type<'c> {
        self.carrier(self.cx().int(bits.min(32)), bits.div_ceil(32))
    }
}
