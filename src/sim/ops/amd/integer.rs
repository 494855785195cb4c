//! Arithmetic on the fields of a 32-bit register.

use crate::sim::ops::bits::{mask, sign_extend};

/// Integers of one kind, packed from the lowest bit.
#[derive(Clone, Copy)]
pub struct Fields {
    pub bits: u32,
    pub is_signed: bool,
}

impl Fields {
    pub fn get(self, packed: u64, index: u32) -> i64 {
        let field = packed >> (index * self.bits) & mask(self.bits);
        if self.is_signed { sign_extend(field, self.bits) } else { field as i64 }
    }

    /// The nearest value that a field holds.
    pub fn saturate(self, value: i64) -> u64 {
        let most = mask(self.bits - u32::from(self.is_signed)) as i64;
        value.clamp(if self.is_signed { -most - 1 } else { 0 }, most) as u64 & mask(self.bits)
    }

    pub fn add(self, field: u64, more: i64, clamps: bool) -> u64 {
        let sum = self.get(field, 0) + more;
        if clamps { self.saturate(sum) } else { sum as u64 & mask(self.bits) }
    }
}

pub fn dot(fields: [Fields; 2], left: u64, right: u64) -> i64 {
    (0..32 / fields[0].bits).map(|index| fields[0].get(left, index) * fields[1].get(right, index)).sum()
}
