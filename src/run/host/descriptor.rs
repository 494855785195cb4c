//! A memref as compiled host code holds it.

use crate::run::buffer::strided::Strided;

/// The start of a ranked descriptor. Its sizes and its strides follow.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Head {
    allocation: u64,
    base: u64,
    offset: i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Unranked {
    pub rank: i64,
    pub ranked: *const Head,
}

pub struct MemRef {
    /// What its elements are counted from.
    pub base: u64,
    pub offset: i64,
    pub elements: Strided,
}

impl Unranked {
    /// # Safety
    /// It must point to a descriptor of its rank.
    pub unsafe fn read(self, element_bytes: u64) -> MemRef {
        let rank = self.rank as usize;
        // SAFETY: the caller's promise.
        let (Head { base, offset, .. }, numbers) =
            unsafe { (*self.ranked, std::slice::from_raw_parts(self.ranked.add(1).cast::<i64>(), 2 * rank)) };
        let address = base.wrapping_add_signed(offset.wrapping_mul(element_bytes.cast_signed()));
        let shape = numbers[..rank].iter().map(|size| size.cast_unsigned()).collect();
        MemRef {
            base,
            offset,
            elements: Strided { address, element_bytes, shape, strides: numbers[rank..].into() },
        }
    }
}
