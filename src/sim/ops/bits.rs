//! Values of fewer than 64 bits, and their packing into registers.

use crate::sim::code::{builder::Builder, instruction::Reg};

/// The low `bits` bits.
#[inline(always)]
pub fn mask(bits: u32) -> u64 {
    if bits >= 64 { u64::MAX } else { (1 << bits) - 1 }
}

/// `bits` is from 1 to 64.
#[inline(always)]
pub fn sign_extend(value: u64, bits: u32) -> i64 {
    // Unlike a signed shift of 64 bits, this is vectorised everywhere.
    let sign = 1 << (bits - 1);
    (value & mask(bits) ^ sign).wrapping_sub(sign) as i64
}

/// Up to 8 little-endian bytes.
#[inline(always)]
pub fn from_bytes(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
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

/// Cuts a run of bits into other pieces, lowest first. `from` has each register with its bits, and
/// `to` the bits of each new one. Bits past the end are zero.
pub fn regroup(b: &mut Builder, from: &[(Reg, u32)], to: &[u32]) -> Vec<Reg> {
    let (mut source, mut used) = (0, 0);
    let mut piece = |bits: u32| {
        let (mut result, mut filled) = (None, 0);
        while let Some(&(reg, width)) = from.get(source).filter(|_| filled < bits) {
            let (down, up, taken) = (used, filled, (width - used).min(bits - filled));
            let part = move |value: u64| (value >> down & mask(taken)) << up;
            result = Some(match result {
                None if taken == width => reg,
                None => b.compute([reg], move |[value]| part(value)),
                Some(low) => b.compute([low, reg], move |[low, value]| low | part(value)),
            });
            filled += taken;
            (source, used) = if used + taken == width { (source + 1, 0) } else { (source, used + taken) };
        }
        result.unwrap_or_else(|| b.constant(0))
    };
    to.iter().map(|&bits| piece(bits)).collect()
}

/// [`regroup`] for registers of one width into pieces of one width.
pub fn repack(b: &mut Builder, from: &[Reg], from_bits: u32, to_bits: u32) -> Vec<Reg> {
    let count = (from.len() * from_bits as usize).div_ceil(to_bits as usize);
    regroup(b, &from.iter().map(|&reg| (reg, from_bits)).collect::<Vec<_>>(), &vec![to_bits; count])
}
