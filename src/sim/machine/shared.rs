//! One workgroup's shared memory.

use super::{budget::Budget, global::Name, region::Region, shape::Shape};
use crate::sim::{
    code::module::{DESCRIBED_BYTES, Module, Variable},
    fault::Stop,
};

/// Memory that nothing has written reads as NaN, or as -1.
pub const UNWRITTEN: u8 = 0xff;

/// The dynamic array, then the module's. Each is filled when it is first touched, since most are other kernels'.
#[derive(Default)]
pub struct Shared(Vec<Vec<u8>>);

pub struct Array<'s> {
    number: usize,
    pub address: u64,
    length: usize,
    pub alignment: u64,
    pub name: Name<'s>,
}

impl<'s> Array<'s> {
    /// The last one that starts at or before an address.
    #[inline]
    pub fn below(shape: &Shape<'s>, address: u64) -> Self {
        Self::numbered(shape, shape.module.shared.partition_point(|array| array.address <= address))
    }

    #[inline]
    fn numbered(shape: &Shape<'s>, number: usize) -> Self {
        match number.checked_sub(1).map(|index| &shape.module.shared[index]) {
            Some(&Variable { address, bytes, alignment, ref name, .. }) => {
                Self { number, address, length: bytes as usize, alignment, name: Name::Shared(name) }
            }
            None => {
                let (address, length) = (Module::DYNAMIC_SHARED, shape.launch.dynamic_shared_bytes as usize);
                // Compilers rely on its coming first, whatever they declare.
                let alignment = 1 << address.trailing_zeros();
                Self { number, address, length, alignment, name: Name::Other("the dynamic shared memory") }
            }
        }
    }
}

impl Shared {
    pub fn clear(&mut self) {
        self.0.iter_mut().for_each(Vec::clear);
    }

    /// The address that a descriptor has the low bits of. Where a module's arrays are too many for those to tell, it is
    /// in the largest that is in use.
    pub fn described(&self, shape: &Shape, low_bits: u64) -> Option<u64> {
        let offset = |array: &Array| low_bits.wrapping_sub(array.address) % DESCRIBED_BYTES;
        let arrays = (0..=shape.module.shared.len()).map(|number| Array::numbered(shape, number));
        let is_used = |array: &Array| self.0.get(array.number).is_some_and(|bytes| !bytes.is_empty());
        let array =
            arrays.filter(|it| offset(it) < it.length as u64).max_by_key(|it| (is_used(it), it.length))?;
        Some(array.address + offset(&array))
    }

    #[inline]
    pub fn below<'s>(
        &'s mut self,
        shape: &Shape<'s>,
        budget: &mut Budget,
        address: u64,
    ) -> Result<Region<'s>, Stop> {
        let Array { number, address, length, name, .. } = Array::below(shape, address);
        if self.0.is_empty() {
            budget.extend(&mut self.0, shape.module.shared.len() + 1, Vec::new())?;
        }
        let bytes = &mut self.0[number];
        if bytes.is_empty() {
            budget.extend(bytes, length, UNWRITTEN)?;
        }
        Ok(Region::new(address, bytes, name, false))
    }
}
