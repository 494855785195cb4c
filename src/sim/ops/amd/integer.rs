//! Arithmetic on the fields of a 32-bit register.

use crate::sim::ops::{bits::mask, whole::Whole};

pub fn accumulate(whole: Whole, start: u64, more: i128, clamps: bool) -> u64 {
    let sum = whole.value(start) + more;
    if clamps { whole.saturate(sum) } else { whole.wrap(sum) }
}

pub fn dot([of_left, of_right]: [Whole; 2], left: u64, right: u64) -> i128 {
    (0..32 / of_left.bits).map(|index| of_left.element(left, index) * of_right.element(right, index)).sum()
}

/// The sum of the distances between fields. A masked sum leaves out those where the reference is zero.
pub fn distance(bits: u32, value: u64, reference: u64, is_masked: bool) -> u64 {
    let field = |packed: u64, index: u32| packed >> (index * bits) & mask(bits);
    let counted = (0..32 / bits).filter(|&index| !is_masked || field(reference, index) != 0);
    counted.map(|index| field(value, index).abs_diff(field(reference, index))).sum()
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
    let shifted = Whole { bits: 32, is_signed }.value(value) >> (offset & 31);
    match width as u32 & 31 {
        0 => 0,
        bits => Whole { bits, is_signed }.value(shifted as u64) as u64 & mask(32),
    }
}

/// `v_prng_b32`, which also gives a packed stochastic conversion the seed of its next element.
pub fn next_random(seed: u32) -> u32 {
    seed << 1 ^ if seed >> 31 == 1 { 197 } else { 0 }
}

pub fn pack(count: u32, bits: u32, field: impl Fn(u32) -> u64) -> u64 {
    (0..count).fold(0, |packed, index| packed | (field(index) & mask(bits)) << (index * bits))
}
