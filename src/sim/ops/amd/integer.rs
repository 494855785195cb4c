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

/// The sum of the distances between fields. A masked sum leaves out those where the reference is zero.
pub fn distance(bits: u32, value: u64, reference: u64, is_masked: bool) -> u64 {
    let fields = Fields { bits, is_signed: false };
    let counted = (0..32 / bits).filter(|&index| !is_masked || fields.get(reference, index) != 0);
    counted.map(|index| fields.get(value, index).abs_diff(fields.get(reference, index))).sum()
}

/// The mean of each pair of bytes, which the low bit of a third rounds up.
pub fn lerp([left, right, up]: [u64; 3]) -> u64 {
    pack(4, 8, |byte| {
        let at = |value: u64| value >> (8 * byte) & 0xff;
        (at(left) + at(right) + (at(up) & 1)) / 2
    })
}

/// `v_perm_b32`: each selector picks a byte, a spread sign bit, zeros or ones.
pub fn permute([high, low, selectors]: [u64; 3]) -> u64 {
    let bytes = high << 32 | low;
    pack(4, 8, |byte| match selectors >> (8 * byte) & 0xff {
        index @ 0..8 => bytes >> (8 * index),
        index @ 8..12 => (bytes >> (16 * (index - 8) + 15) & 1) * 0xff,
        12 => 0,
        _ => 0xff,
    })
}

/// `v_bfe`: only five bits of the offset and of the width count.
pub fn extract(is_signed: bool, [value, offset, width]: [u64; 3]) -> u64 {
    let shifted = Fields { bits: 32, is_signed }.get(value, 0) >> (offset & 31);
    match width as u32 & 31 {
        0 => 0,
        bits => Fields { bits, is_signed }.get(shifted as u64, 0) as u64 & mask(32),
    }
}

/// The operands' bits, the first one highest, number a bit of the table.
pub fn look_up(table: u64, operands: [u64; 3]) -> u64 {
    let matching = |row: u64| {
        let each = operands.iter().zip([4, 2, 1]);
        each.fold(u64::MAX, |bits, (&operand, weight)| {
            bits & if row & weight == 0 { !operand } else { operand }
        })
    };
    (0..8).filter(|row| table >> row & 1 == 1).fold(0, |bits, row| bits | matching(row))
}

/// `v_prng_b32`, which also gives a packed stochastic conversion the seed of its next element.
pub fn next_random(seed: u32) -> u32 {
    seed << 1 ^ if seed >> 31 == 1 { 197 } else { 0 }
}

pub fn pack(count: u32, bits: u32, field: impl Fn(u32) -> u64) -> u64 {
    (0..count).fold(0, |packed, index| packed | (field(index) & mask(bits)) << (index * bits))
}
