//! Counting and moving an integer's bits.

use super::value::{Integer, Sign::Unsigned, compute_exactly};
use crate::sim::{
    code::{builder::Builder, instruction::Reg},
    ops::bits::mask,
};
use num_bigint::BigInt;

pub fn count_ones(b: &mut Builder, x: Integer) -> Vec<Reg> {
    match *x.regs {
        [reg] => vec![b.compute([reg], |[x]| x.count_ones().into())],
        _ => compute_exactly(b, Unsigned, [x], x.bits, |[x]| x.magnitude().count_ones().into()),
    }
}

pub fn leading_zeros(b: &mut Builder, x: Integer) -> Vec<Reg> {
    let bits = x.bits;
    match *x.regs {
        [reg] => vec![b.compute([reg], move |[x]| x.leading_zeros().saturating_sub(64 - bits).into())],
        _ => compute_exactly(b, Unsigned, [x], bits, move |[x]| BigInt::from(bits) - x.bits()),
    }
}

pub fn trailing_zeros(b: &mut Builder, x: Integer) -> Vec<Reg> {
    let bits = x.bits;
    match *x.regs {
        [reg] => vec![b.compute([reg], move |[x]| x.trailing_zeros().min(bits).into())],
        _ => compute_exactly(b, Unsigned, [x], bits, move |[x]| {
            x.trailing_zeros().unwrap_or(bits.into()).into()
        }),
    }
}

/// `reversal` turns one whole register round, by bits or by bytes.
pub fn reverse(b: &mut Builder, x: Integer, reversal: fn(u64) -> u64) -> Vec<Reg> {
    let bits = x.bits;
    match *x.regs {
        [reg] => vec![b.compute([reg], move |[x]| reversal(x) >> (64 - bits))],
        _ => compute_exactly(b, Unsigned, [x], bits, move |[x]| {
            let limbs = x.iter_u64_digits().chain(std::iter::repeat(0)).take(bits.div_ceil(64) as usize);
            limbs.fold(BigInt::ZERO, |high, limb| (high << 64) + reversal(limb)) >> (bits.wrapping_neg() % 64)
        }),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Toward {
    Left,
    Right,
}

/// Shifts two integers as one, by an amount modulo the width, and keeps the half that they move toward.
pub fn funnel_shift(b: &mut Builder, toward: Toward, [high, low, amount]: [Integer; 3]) -> Vec<Reg> {
    let bits = u64::from(high.bits);
    let down = move |amount| if toward == Toward::Left { bits - amount } else { amount };
    match (high.regs, low.regs, amount.regs) {
        (&[high], &[low], &[amount]) => vec![b.compute([high, low, amount], move |[high, low, amount]| {
            ((u128::from(high) << bits | u128::from(low)) >> down(amount % bits)) as u64 & mask(bits as u32)
        })],
        _ => compute_exactly(b, Unsigned, [high, low, amount], high.bits, move |[high, low, amount]| {
            (high << bits | low) >> down(u64::try_from(amount % bits).unwrap_or(0))
        }),
    }
}

/// The low half of a product without carries.
pub fn carryless_multiply(b: &mut Builder, x: Integer, y: Integer) -> Vec<Reg> {
    compute_exactly(b, Unsigned, [x, y], x.bits, |[x, y]| {
        (0..y.bits()).filter(|&place| y.bit(place)).fold(BigInt::ZERO, |sum, place| sum ^ (&x << place))
    })
}
