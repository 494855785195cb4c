//! Operations on two integers of one width.

use super::value::{
    Integer,
    Sign::{self, Signed, Unsigned},
    compute_exactly, ones,
};
use crate::sim::{
    code::{builder::Builder, instruction::Reg, note::Note},
    ops::bits::{mask, sign_extend},
};
use num_bigint::BigInt;
use std::cmp::Ordering;

/// Results wrap. Division by zero gives all ones and leaves the dividend, and a shift by the width or more
/// shifts every bit out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide(Sign),
    Remainder(Sign),
    ShiftLeft,
    ShiftRight(Sign),
    And,
    Or,
    Xor,
    Min(Sign),
    Max(Sign),
}

impl Binary {
    pub fn emit(self, b: &mut Builder, x: Integer, y: Integer) -> Vec<Reg> {
        let bits = x.bits;
        if matches!(self, Self::Divide(_) | Self::Remainder(_)) {
            b.note(Note::Divisor, y.regs);
        }
        let sign = match self {
            _ if bits <= 64 || matches!(self, Self::And | Self::Or | Self::Xor) => {
                let pairs = x.regs.iter().zip(y.regs);
                return pairs.map(|(&x, &y)| self.of_registers(b, bits, [x, y])).collect();
            }
            Self::Divide(sign) | Self::Remainder(sign) | Self::ShiftRight(sign) => sign,
            Self::Min(sign) | Self::Max(sign) => sign,
            _ => Unsigned,
        };
        compute_exactly(b, sign, [x, y], bits, move |[x, y]| self.of_numbers(bits, x, y))
    }

    fn of_registers(self, b: &mut Builder, bits: u32, operands: [Reg; 2]) -> Reg {
        let (all, signed) = (mask(bits), move |value| sign_extend(value, bits));
        match self {
            Self::Add => b.compute(operands, move |[x, y]| x.wrapping_add(y) & all),
            Self::Subtract => b.compute(operands, move |[x, y]| x.wrapping_sub(y) & all),
            // Few hosts multiply 64 bits in vectors, and most factors are strides.
            Self::Multiply
                if let Some(factor) = b.value_of(operands[1]).filter(|it| it.is_power_of_two()) =>
            {
                let places = factor.ilog2();
                b.compute([operands[0]], move |[x]| x << places & all)
            }
            Self::Multiply => b.compute(operands, move |[x, y]| x.wrapping_mul(y) & all),
            Self::Divide(Unsigned) => b.compute(operands, move |[x, y]| x.checked_div(y).unwrap_or(all)),
            Self::Divide(Signed) => b.compute(operands, move |[x, y]| match signed(y) {
                0 => all,
                y => signed(x).wrapping_div(y) as u64 & all,
            }),
            Self::Remainder(Unsigned) => b.compute(operands, |[x, y]| x.checked_rem(y).unwrap_or(x)),
            Self::Remainder(Signed) => b.compute(operands, move |[x, y]| match signed(y) {
                0 => x,
                y => signed(x).wrapping_rem(y) as u64 & all,
            }),
            Self::ShiftLeft => b.compute(operands, move |[x, y]| if y < 64 { x << y & all } else { 0 }),
            Self::ShiftRight(Unsigned) => b.compute(operands, |[x, y]| if y < 64 { x >> y } else { 0 }),
            Self::ShiftRight(Signed) => {
                b.compute(operands, move |[x, y]| (signed(x) >> y.min(63)) as u64 & all)
            }
            Self::And => b.compute(operands, |[x, y]| x & y),
            Self::Or => b.compute(operands, |[x, y]| x | y),
            Self::Xor => b.compute(operands, |[x, y]| x ^ y),
            Self::Min(Unsigned) => b.compute(operands, |[x, y]| x.min(y)),
            Self::Min(Signed) => b.compute(operands, move |[x, y]| if signed(x) < signed(y) { x } else { y }),
            Self::Max(Unsigned) => b.compute(operands, |[x, y]| x.max(y)),
            Self::Max(Signed) => b.compute(operands, move |[x, y]| if signed(x) > signed(y) { x } else { y }),
        }
    }

    /// The result before it wraps.
    fn of_numbers(self, bits: u32, x: BigInt, y: BigInt) -> BigInt {
        let places = || u32::try_from(&y).map_or(bits, |places| places.min(bits));
        match self {
            Self::Add => x + y,
            Self::Subtract => x - y,
            Self::Multiply => x * y,
            Self::Divide(_) => x.checked_div(&y).unwrap_or_else(|| ones(bits)),
            Self::Remainder(_) if y == BigInt::ZERO => x,
            Self::Remainder(_) => x % y,
            Self::ShiftLeft => x << places(),
            Self::ShiftRight(_) => x >> places(),
            Self::And => x & y,
            Self::Or => x | y,
            Self::Xor => x ^ y,
            Self::Min(_) => x.min(y),
            Self::Max(_) => x.max(y),
        }
    }

    /// For the commonest operations, a function of one register each that is out of range only if the result is.
    fn unwrapped(self, bits: u32) -> Option<fn(i128, i128) -> i128> {
        match self {
            _ if bits > 64 => None,
            Self::Add => Some(i128::saturating_add),
            Self::Subtract => Some(i128::saturating_sub),
            Self::Multiply => Some(i128::saturating_mul),
            _ => None,
        }
    }

    /// Gives the nearest result that fits.
    pub fn saturating(self, b: &mut Builder, sign: Sign, x: Integer, y: Integer) -> Vec<Reg> {
        let bits = x.bits;
        let Some(function) = self.unwrapped(bits) else {
            return compute_exactly(b, sign, [x, y], bits, move |[x, y]| {
                sign.saturate(self.of_numbers(bits, x, y), bits)
            });
        };
        let whole = sign.whole(bits);
        vec![b.compute([x.regs[0], y.regs[0]], move |[x, y]| {
            whole.saturate(function(whole.value(x), whole.value(y)))
        })]
    }

    /// Whether the result wraps.
    pub fn overflows(self, b: &mut Builder, sign: Sign, x: Integer, y: Integer) -> Reg {
        let bits = x.bits;
        let Some(function) = self.unwrapped(bits) else {
            return compute_exactly(b, sign, [x, y], 1, move |[x, y]| {
                let result = self.of_numbers(bits, x, y);
                (sign.saturate(result.clone(), bits) != result).into()
            })[0];
        };
        let whole = sign.whole(bits);
        b.compute([x.regs[0], y.regs[0]], move |[x, y]| {
            let exact = function(whole.value(x), whole.value(y));
            (whole.clamp(exact) != exact).into()
        })
    }
}

/// Whether the order of two integers passes a test.
pub fn compare(
    b: &mut Builder,
    sign: Sign,
    [x, y]: [Integer; 2],
    test: impl Fn(Ordering) -> bool + Send + Sync + 'static,
) -> Reg {
    let (&[left], &[right]) = (x.regs, y.regs) else {
        return compute_exactly(b, sign, [x, y], 1, move |[x, y]| test(x.cmp(&y)).into())[0];
    };
    // Flipping the sign bits puts signed numbers in the order of unsigned ones.
    let flip = u64::from(sign == Signed) << (x.bits - 1);
    b.compute([left, right], move |[x, y]| test((x ^ flip).cmp(&(y ^ flip))).into())
}

/// The least number stays as it is.
pub fn absolute(b: &mut Builder, x: Integer) -> Vec<Reg> {
    let bits = x.bits;
    match *x.regs {
        [reg] => vec![b.compute([reg], move |[x]| sign_extend(x, bits).unsigned_abs())],
        _ => compute_exactly(b, Signed, [x], bits, |[x]| x.into_parts().1.into()),
    }
}

/// Numbers with `scale` bits after the point. Results round down.
#[derive(Clone, Copy, Debug)]
pub struct FixedPoint {
    pub sign: Sign,
    pub scale: u32,
    pub saturates: bool,
}

impl FixedPoint {
    pub fn multiply(self, b: &mut Builder, x: Integer, y: Integer) -> Vec<Reg> {
        let bits = x.bits;
        compute_exactly(b, self.sign, [x, y], bits, move |[x, y]| self.fit((x * y) >> self.scale, bits))
    }

    pub fn divide(self, b: &mut Builder, x: Integer, y: Integer) -> Vec<Reg> {
        let bits = x.bits;
        compute_exactly(b, self.sign, [x, y], bits, move |[x, y]| {
            let x = x << self.scale;
            let Some(quotient) = x.checked_div(&y) else { return ones(bits) };
            let was_rounded_up = x.sign() != y.sign() && &quotient * y != x;
            self.fit(quotient - u8::from(was_rounded_up), bits)
        })
    }

    fn fit(self, value: BigInt, bits: u32) -> BigInt {
        if self.saturates { self.sign.saturate(value, bits) } else { value }
    }
}
