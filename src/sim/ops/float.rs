//! Float arithmetic on bits, rounded once.

use super::{
    format::{Format, Rounding, direct, power_of_two, to_odd},
    relation::Relation,
};
use rustc_apfloat::{Float as _, Round, ieee::Double};
use std::cmp::Ordering;

/// A format, and how an instruction treats it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Float {
    pub format: Format,
    pub rounding: Rounding,
    pub denormals: Denormals,
    pub nans: Nans,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denormals {
    Keep,
    /// In operands and in results.
    Flush,
}

/// The bits of a result that is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nans {
    /// The first NaN among the operands, made quiet, or else the plain NaN.
    Propagate,
    /// Every bit but the sign, as NVIDIA's instructions give below 64 bits.
    Canonical,
}

impl Float {
    /// IEEE 754's default.
    pub fn of(format: Format) -> Self {
        Self { format, rounding: Rounding::NearestEven, denormals: Denormals::Keep, nans: Nans::Propagate }
    }

    #[inline(always)]
    pub fn flush(self, bits: u64) -> u64 {
        if matches!(self.denormals, Denormals::Flush) { self.format.flush(bits) } else { bits }
    }

    /// An operand's value.
    #[inline(always)]
    pub fn decode(self, bits: u64) -> f64 {
        self.format.decode(self.flush(bits))
    }

    /// A result's bits. `operands` are in this format, and matter only to a NaN.
    #[inline(always)]
    pub fn encode(self, value: f64, operands: &[u64]) -> u64 {
        if value.is_nan() { self.nan(operands) } else { self.flush(self.format.round(value, self.rounding)) }
    }

    pub fn nan(self, operands: &[u64]) -> u64 {
        match self.nans {
            Nans::Canonical => self.format.sign() - 1,
            Nans::Propagate => {
                let first = operands.iter().find(|&&bits| self.format.is_nan(bits));
                self.format.nan() | first.copied().unwrap_or(0)
            }
        }
    }

    #[inline(always)]
    fn is_double(self) -> bool {
        self.format.fraction_bits == 52
    }

    /// An `f64` has over twice the bits of the narrower formats, so one operation rounds through it unharmed.
    #[inline(always)]
    fn is_nearest(self) -> bool {
        matches!(self.rounding, Rounding::NearestEven)
    }

    #[inline]
    pub fn add(self, a: u64, b: u64) -> u64 {
        let (x, y) = (self.decode(a), self.decode(b));
        let sum = if self.is_nearest() {
            x + y
        } else if self.is_double() {
            self.exactly([x, y], |[x, y], round| x.add_r(y, round).value)
        } else {
            self.odd_sum(x, y)
        };
        self.encode(sum, &[a, b])
    }

    #[inline]
    pub fn subtract(self, a: u64, b: u64) -> u64 {
        self.add(a, if self.format.is_nan(b) { b } else { b ^ self.format.sign() })
    }

    #[inline]
    pub fn multiply(self, a: u64, b: u64) -> u64 {
        let (x, y) = (self.decode(a), self.decode(b));
        let product = match self.is_double() && !self.is_nearest() {
            true => self.exactly([x, y], |[x, y], round| x.mul_r(y, round).value),
            false => x * y,
        };
        self.encode(product, &[a, b])
    }

    #[inline]
    pub fn fma(self, a: u64, b: u64, c: u64) -> u64 {
        let (x, y, z) = (self.decode(a), self.decode(b), self.decode(c));
        let result = if self.format.fraction_bits == Format::F32.fraction_bits && self.is_nearest() {
            (x as f32).mul_add(y as f32, z as f32).into()
        } else if !self.is_double() {
            self.odd_sum(x * y, z)
        } else if self.is_nearest() {
            x.mul_add(y, z)
        } else {
            self.exactly([x, y, z], |[x, y, z], round| x.mul_add_r(y, z, round).value)
        };
        self.encode(result, &[a, b, c])
    }

    pub fn divide(self, a: u64, b: u64) -> u64 {
        let (x, y) = (self.decode(a), self.decode(b));
        let quotient = if self.is_nearest() {
            x / y
        } else if self.is_double() {
            self.exactly([x, y], |[x, y], round| x.div_r(y, round).value)
        } else {
            to_odd(x / y, (-(x / y)).mul_add(y, x) * y.signum())
        };
        self.encode(quotient, &[a, b])
    }

    pub fn sqrt(self, a: u64) -> u64 {
        // Scaled, so that the remainder of a tiny operand does not vanish.
        let scale = power_of_two(if self.decode(a) < 1.0 { 200 } else { 0 });
        let x = self.decode(a) * scale * scale;
        let (root, excess) = (x.sqrt(), (-x.sqrt()).mul_add(x.sqrt(), x));
        let root = if self.is_double() { direct(root, excess, self.rounding) } else { to_odd(root, excess) };
        self.encode(root / scale, &[a])
    }

    /// A function that the host computes in `f64`. For a narrower format that is correct but for the rarest ties.
    pub fn apply<const N: usize>(self, operands: [u64; N], function: impl Fn([f64; N]) -> f64) -> u64 {
        self.encode(function(operands.map(|bits| self.decode(bits))), &operands)
    }

    /// Converts from another format. A NaN that propagates keeps its sign and the top of its payload.
    pub fn convert(self, from: Self, bits: u64) -> u64 {
        let (source, result) = (from.format, self.format);
        if !source.is_nan(bits) {
            return self.encode(from.decode(bits), &[]);
        }
        let payload = (bits << (64 - source.fraction_bits)) >> (64 - result.fraction_bits);
        let sign = if bits & source.sign() == 0 { 0 } else { result.sign() };
        self.nan(&[sign | result.nan() | payload])
    }

    #[inline]
    pub fn compare(self, relation: Relation, a: u64, b: u64) -> u64 {
        relation.holds(self.decode(a), self.decode(b))
    }

    /// The smaller operand, where negative zero is below zero.
    #[inline]
    pub fn min(self, a: u64, b: u64, on_nan: OnNan) -> u64 {
        self.extreme(a, b, on_nan, Ordering::Less)
    }

    #[inline]
    pub fn max(self, a: u64, b: u64, on_nan: OnNan) -> u64 {
        self.extreme(a, b, on_nan, Ordering::Greater)
    }

    #[inline(always)]
    fn extreme(self, a: u64, b: u64, on_nan: OnNan, wanted: Ordering) -> u64 {
        let (x, y) = (self.decode(a), self.decode(b));
        match (x.is_nan(), y.is_nan(), on_nan) {
            (false, false, _) => self.flush(if x.total_cmp(&y) == wanted { a } else { b }),
            (false, true, OnNan::Other) => self.flush(a),
            (true, false, OnNan::Other) => self.flush(b),
            _ => self.nan(&[a, b]),
        }
    }

    pub fn reciprocal(self, a: u64) -> u64 {
        self.divide(self.encode(1.0, &[]), a)
    }

    /// Clamps a result from zero to one. NaN becomes zero.
    pub fn saturate(self, bits: u64) -> u64 {
        let value = self.format.decode(bits);
        if value > 0.0 { self.format.round(value.min(1.0), self.rounding) } else { 0 }
    }

    #[inline(always)]
    fn odd_sum(self, x: f64, y: f64) -> f64 {
        let sum = x + y;
        if sum == 0.0 && matches!(self.rounding, Rounding::Down) {
            return -(-x - y);
        }
        let part = sum - x;
        to_odd(sum, (x - (sum - part)) + (y - part))
    }

    fn exactly<const N: usize>(self, operands: [f64; N], operation: fn([Double; N], Round) -> Double) -> f64 {
        let round = match self.rounding {
            Rounding::NearestEven => Round::NearestTiesToEven,
            Rounding::NearestAway => Round::NearestTiesToAway,
            Rounding::TowardZero => Round::TowardZero,
            Rounding::Down => Round::TowardNegative,
            Rounding::Up => Round::TowardPositive,
        };
        let operands = operands.map(|value| Double::from_bits(value.to_bits().into()));
        f64::from_bits(operation(operands, round).to_bits() as u64)
    }
}

/// What a minimum or a maximum gives if one operand is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnNan {
    Other,
    Nan,
}
