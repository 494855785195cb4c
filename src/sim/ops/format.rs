//! Binary float formats of up to 64 bits, and rounding to them.

use crate::sim::code::note::Number;

use super::bits::mask;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub exponent_bits: u32,
    pub fraction_bits: u32,
    pub bias: i32,
    pub specials: Specials,
}

/// Which bits stand for no number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Specials {
    /// The top exponent is for infinities and NaNs.
    Ieee,
    /// All ones are NaN, and there is no infinity.
    AllOnesNan,
    /// The bits of negative zero are NaN, and there is no infinity.
    NegativeZeroNan,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    TowardZero,
    Down,
    Up,
}

impl Rounding {
    /// Rounds to a whole number.
    pub fn to_integral(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::NearestAway => value.round(),
            Self::TowardZero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }
}

impl Format {
    pub const F64: Self = Self::new(11, 52, 1023, Specials::Ieee);
    pub const F32: Self = Self::new(8, 23, 127, Specials::Ieee);
    /// In 19 bits. A register holds them 13 places up.
    pub const TF32: Self = Self::new(8, 10, 127, Specials::Ieee);
    pub const F16: Self = Self::new(5, 10, 15, Specials::Ieee);
    pub const BF16: Self = Self::new(8, 7, 127, Specials::Ieee);
    pub const E5M2: Self = Self::new(5, 2, 15, Specials::Ieee);
    pub const E4M3: Self = Self::new(4, 3, 7, Specials::AllOnesNan);
    pub const E5M2_FNUZ: Self = Self::new(5, 2, 16, Specials::NegativeZeroNan);
    pub const E4M3_FNUZ: Self = Self::new(4, 3, 8, Specials::NegativeZeroNan);
    pub const E3M2: Self = Self::new(3, 2, 3, Specials::None);
    pub const E2M3: Self = Self::new(2, 3, 1, Specials::None);
    pub const E2M1: Self = Self::new(2, 1, 1, Specials::None);

    const fn new(exponent_bits: u32, fraction_bits: u32, bias: i32, specials: Specials) -> Self {
        Self { exponent_bits, fraction_bits, bias, specials }
    }

    pub fn number(self) -> Number {
        match self {
            Self::F64 => Number::Fp64,
            Self::F32 => Number::Fp32,
            Self::TF32 => Number::Tf32,
            Self::F16 => Number::Fp16,
            Self::BF16 => Number::Bf16,
            narrow => Number::NarrowFloat(narrow.bits()),
        }
    }

    #[inline(always)]
    pub fn bits(self) -> u32 {
        1 + self.exponent_bits + self.fraction_bits
    }

    /// The sign bit, which is also one more than the mask of the other bits.
    #[inline(always)]
    pub fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    /// The bits of the top exponent. They are infinity only in a format that has it.
    #[inline(always)]
    pub fn infinity(self) -> u64 {
        mask(self.exponent_bits) << self.fraction_bits
    }

    /// The largest finite value.
    pub fn largest(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.infinity() - 1,
            Specials::AllOnesNan => self.sign() - 2,
            Specials::NegativeZeroNan | Specials::None => self.sign() - 1,
        }
    }

    /// The plain quiet NaN, or the largest value in a format without one.
    pub fn nan(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.infinity() | 1 << (self.fraction_bits - 1),
            Specials::AllOnesNan | Specials::None => self.sign() - 1,
            Specials::NegativeZeroNan => self.sign(),
        }
    }

    #[inline(always)]
    pub fn is_nan(self, bits: u64) -> bool {
        match self.specials {
            Specials::Ieee => bits & (self.sign() - 1) > self.infinity(),
            Specials::AllOnesNan => bits & (self.sign() - 1) == self.sign() - 1,
            Specials::NegativeZeroNan => bits & mask(self.bits()) == self.sign(),
            Specials::None => false,
        }
    }

    /// A value's bit in the masks of `llvm.is.fpclass` and `v_cmp_class`: signalling NaN, quiet NaN, then from
    /// negative infinity up.
    pub fn class(self, bits: u64) -> u32 {
        let from_zero = match bits & (self.sign() - 1) {
            size if self.is_nan(size) => return (size >= self.nan()).into(),
            0 => 0,
            size if size & self.infinity() == 0 => 1,
            size if size < self.infinity() => 2,
            _ => 3,
        };
        if bits & self.sign() == 0 { 6 + from_zero } else { 5 - from_zero }
    }

    /// A denormal becomes the zero of its sign.
    #[inline(always)]
    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 { bits & self.sign() } else { bits }
    }

    /// The exact value of the low bits.
    #[inline(always)]
    pub fn decode(self, bits: u64) -> f64 {
        let size = bits & (self.sign() - 1);
        match self.fraction_bits {
            52 => f64::from_bits(bits),
            23 => f32::from_bits(bits as u32).into(),
            // The fields are only moved. A denormal is the least normal number with its fraction, less that number.
            _ if matches!(self.specials, Specials::Ieee) => {
                let moved = (size << (52 - self.fraction_bits)) + (((1023 - self.bias) as u64) << 52);
                let tiny = f64::from_bits(moved + (1 << 52)) - power_of_two(1 - self.bias);
                let finite = if size >> self.fraction_bits == 0 { tiny } else { f64::from_bits(moved) };
                let special = if size == self.infinity() { f64::INFINITY } else { f64::NAN };
                let value = if size < self.infinity() { finite } else { special };
                f64::from_bits(value.to_bits() | u64::from(bits & self.sign() != 0) << 63)
            }
            _ => self.decode_finite(bits),
        }
    }

    /// For a format without infinities.
    fn decode_finite(self, bits: u64) -> f64 {
        let (exponent, fraction) =
            ((bits & self.infinity()) >> self.fraction_bits, bits & mask(self.fraction_bits));
        let size = if self.is_nan(bits) {
            f64::NAN
        } else {
            let significand = fraction | u64::from(exponent > 0) << self.fraction_bits;
            significand as f64 * power_of_two(exponent.max(1) as i32 - self.bias - self.fraction_bits as i32)
        };
        if bits & self.sign() == 0 { size } else { -size }
    }

    /// Rounds once, if `value` is exact or was [rounded to odd](to_odd). What is too large becomes infinity
    /// or the largest value, as IEEE 754 says; for infinity a format without one has [`nan`](Self::nan), signed if it can be.
    #[inline]
    pub fn round(self, value: f64, rounding: Rounding) -> u64 {
        match (self.fraction_bits, rounding) {
            _ if value.is_nan() => self.nan(),
            (52, _) => value.to_bits(),
            (23, Rounding::NearestEven) => (value as f32).to_bits().into(),
            (_, Rounding::NearestEven) => {
                self.nearest_normal(value).unwrap_or_else(|| self.round_number(value, rounding))
            }
            _ => self.round_number(value, rounding),
        }
    }

    /// The quick way, for a value that neither underflows nor nearly overflows.
    #[inline(always)]
    fn nearest_normal(self, value: f64) -> Option<u64> {
        let (size, dropped) =
            (value.abs().to_bits().checked_sub(((1023 - self.bias) as u64) << 52)?, 52 - self.fraction_bits);
        let rounded = (size + mask(dropped - 1) + (size >> dropped & 1)) >> dropped;
        let sign = if value.is_sign_negative() { self.sign() } else { 0 };
        (size >> 52 > 0 && rounded < self.infinity()).then_some(sign | rounded)
    }

    fn round_number(self, value: f64, rounding: Rounding) -> u64 {
        let sign = if value.is_sign_negative() { self.sign() } else { 0 };
        let exponent = ((value.to_bits() >> 52 & 0x7ff) as i32 - 1023).clamp(1 - self.bias, 512);
        // Scaling leaves a whole number of units in the last place, and the part to round. A carry runs into the exponent.
        let units = rounding.to_integral(value * power_of_two(self.fraction_bits as i32 - exponent)).abs();
        let size = (((exponent + self.bias - 1) as u64) << self.fraction_bits).saturating_add(units as u64);
        let stays_finite = match rounding {
            Rounding::NearestEven | Rounding::NearestAway => false,
            Rounding::TowardZero => true,
            Rounding::Down => sign == 0,
            Rounding::Up => sign != 0,
        };
        match self.specials {
            Specials::NegativeZeroNan if size == 0 => 0,
            _ if size <= self.largest() => sign | size,
            _ if stays_finite && value.is_finite() => sign | self.largest(),
            Specials::Ieee => sign | self.infinity(),
            _ => sign | self.nan(),
        }
    }

    /// Like [`round`](Self::round), but infinities and all that is too large become the largest value.
    pub fn round_finite(self, value: f64, rounding: Rounding) -> u64 {
        let largest = self.decode(self.largest());
        self.round(value.clamp(-largest, largest), rounding)
    }

    /// Rounds a whole number once.
    pub fn round_integer(self, value: i128, rounding: Rounding) -> u64 {
        let near = value as f64;
        let excess = value.saturating_sub(near as i128) as f64;
        let outer = f64::from_bits(near.to_bits() + 1);
        match rounding {
            _ if self != Self::F64 => self.round(to_odd(near, excess), rounding),
            Rounding::NearestAway if outer - near == 2.0 * excess => outer.to_bits(),
            _ => direct(near, excess, rounding).to_bits(),
        }
    }
}

/// `exponent` is within the normal range of an `f64`.
#[inline(always)]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The power of two that eight bits of exponent stand for. All ones are NaN.
pub fn from_scale(bits: u64) -> f64 {
    if bits & 0xff == 0xff { f64::NAN } else { power_of_two((bits & 0xff) as i32 - 127) }
}

/// `near` is the nearest `f64` to a value, and `excess` has the sign of what that value has more. If they differ, the
/// result is the neighbour whose last bit is set, which any narrower format rounds as it would the value.
#[inline]
pub fn to_odd(near: f64, excess: f64) -> f64 {
    match near.to_bits() & 1 == 0 && near.is_finite() {
        true if excess > 0.0 => near.next_up(),
        true if excess < 0.0 => near.next_down(),
        _ => near,
    }
}

/// The same value rounded to an `f64` in a direction. A tie is the caller's to round away.
pub fn direct(near: f64, excess: f64, rounding: Rounding) -> f64 {
    match rounding {
        Rounding::Up if excess > 0.0 => near.next_up(),
        Rounding::Down if excess < 0.0 => near.next_down(),
        Rounding::TowardZero if excess > 0.0 && near < 0.0 => near.next_up(),
        Rounding::TowardZero if excess < 0.0 && near > 0.0 => near.next_down(),
        _ => near,
    }
}
