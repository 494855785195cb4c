//! Float formats as bits. Only integer instructions are used, so no mode of the hardware changes a result.

use crate::{
    emit::{Builder, Predicate},
    ir::{FloatKind, TypeExt, cases::Rounding},
    target::ElementType,
};
use melior::ir::{Type, TypeLike, Value, ValueLike};

/// What a format has besides numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Specials {
    /// The last exponent is for infinity and NaN.
    Ieee,
    /// The last code of each sign is NaN.
    LastIsNan,
    /// The code of a negative zero is NaN.
    NegativeZeroIsNan,
    /// Nothing, so what is too large saturates.
    None,
    /// The last code is NaN, and there is no sign, no zero and no denormal.
    PowersOfTwo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
    bias: u32,
    specials: Specials,
}

impl Format {
    pub const F32: Self = Self::new(8, 23, 127, Specials::Ieee);
    pub const F64: Self = Self::new(11, 52, 1023, Specials::Ieee);
    pub const BF16: Self = Self::new(8, 7, 127, Specials::Ieee);
    pub const F16: Self = Self::new(5, 10, 15, Specials::Ieee);
    pub const TF32: Self = Self::new(8, 10, 127, Specials::Ieee);
    pub const SCALE: Self = Self::new(8, 0, 127, Specials::PowersOfTwo);

    const fn new(exponent_bits: u32, fraction_bits: u32, bias: u32, specials: Specials) -> Self {
        Self { exponent_bits, fraction_bits, bias, specials }
    }

    /// The format of a float of at most 64 bits.
    pub fn of(r#type: Type) -> Option<Self> {
        r#type.float_kind().map(Self::of_kind)
    }

    fn of_kind(kind: FloatKind) -> Self {
        use Specials::*;
        match kind {
            FloatKind::F64 => Self::F64,
            FloatKind::F32 => Self::F32,
            FloatKind::F16 => Self::F16,
            FloatKind::Bf16 => Self::BF16,
            FloatKind::Tf32 => Self::TF32,
            FloatKind::F8E5M2 => Self::new(5, 2, 15, Ieee),
            FloatKind::F8E4M3 => Self::new(4, 3, 7, Ieee),
            FloatKind::F8E3M4 => Self::new(3, 4, 3, Ieee),
            FloatKind::F8E4M3Fn => Self::new(4, 3, 7, LastIsNan),
            FloatKind::F8E5M2Fnuz => Self::new(5, 2, 16, NegativeZeroIsNan),
            FloatKind::F8E4M3Fnuz => Self::new(4, 3, 8, NegativeZeroIsNan),
            FloatKind::F8E4M3B11Fnuz => Self::new(4, 3, 11, NegativeZeroIsNan),
            FloatKind::F8E8M0Fnu => Self::SCALE,
            FloatKind::F6E2M3Fn => Self::new(2, 3, 1, None),
            FloatKind::F6E3M2Fn => Self::new(3, 2, 3, None),
            FloatKind::F4E2M1Fn => Self::new(2, 1, 1, None),
        }
    }

    /// f32, or f64 where a product or a quotient could leave f32's range and so be rounded twice.
    pub fn wide(self) -> Self {
        if matches!(self, Self::TF32 | Self::F64) { Self::F64 } else { Self::F32 }
    }

    /// Whether LLVM has the type.
    pub fn is_native(self) -> bool {
        [Self::F16, Self::BF16, Self::F32, Self::F64].contains(&self)
    }

    pub fn bits(self) -> u32 {
        self.exponent_bits + self.fraction_bits + u32::from(self != Self::SCALE)
    }

    pub fn fraction_bits(self) -> u32 {
        self.fraction_bits
    }

    pub fn bias(self) -> u32 {
        self.bias
    }

    fn sign(self) -> i64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    fn infinity(self) -> i64 {
        ((1 << self.exponent_bits) - 1) << self.fraction_bits
    }

    /// The code of the largest number.
    fn largest(self) -> i64 {
        match self.specials {
            Specials::Ieee => self.infinity() - 1,
            Specials::LastIsNan | Specials::PowersOfTwo => self.sign() - 2,
            Specials::NegativeZeroIsNan | Specials::None => self.sign() - 1,
        }
    }

    /// The f32 of a code, for a format that LLVM lacks.
    pub fn decode<'c: 'a, 'a>(self, b: &Builder<'c, 'a>, code: Value<'c, 'a>) -> Value<'c, 'a> {
        const NAN: u32 = 0x7fc0_0000;
        let (wide, f32, code) = (Self::F32, b.cx().element(ElementType::F32), b.resize(code, 32));
        let magnitude = b.and(code, b.i32(self.sign() as u32 - 1));
        let sign = b.shl(b.and(code, b.i32(self.sign() as u32)), b.i32(32 - self.bits()));
        let shifted = b.shl(magnitude, b.i32(wide.fraction_bits - self.fraction_bits));
        let is = |value, other: i64| b.compare(Predicate::Equal, value, b.i32(other as u32));
        let is_below = |limit: i64| b.compare(Predicate::Less, magnitude, b.i32(limit as u32));
        let finite = match self {
            Self::SCALE => b.select(is(code, 0), b.i32(1 << (wide.fraction_bits - 1)), shifted),
            Self::TF32 => shifted,
            _ => {
                let smallest = b.float(f32, 0.5_f64.powi((self.bias - 1 + self.fraction_bits) as i32));
                let denormal =
                    b.make("llvm.fmul", &[b.make("llvm.uitofp", &[magnitude], f32), smallest], f32);
                let normal = b.add(shifted, b.i32((wide.bias - self.bias) << wide.fraction_bits));
                b.select(is_below(1 << self.fraction_bits), b.bitcast(denormal, b.cx().i32()), normal)
            }
        };
        let otherwise = |special| b.select(is_below(self.largest() + 1), finite, special);
        let bits = match self.specials {
            Specials::Ieee => otherwise(b.or(shifted, b.i32(wide.infinity() as u32))),
            Specials::LastIsNan | Specials::PowersOfTwo => otherwise(b.i32(NAN)),
            Specials::NegativeZeroIsNan => b.select(is(code, self.sign()), b.i32(NAN), finite),
            Specials::None => finite,
        };
        b.bitcast(b.or(bits, sign), f32)
    }

    /// The code of an f32 or an f64 of more precision, rounded once. What is too large
    /// becomes infinity, or else NaN, or else the largest number, by what the format has.
    pub fn encode<'c: 'a, 'a>(
        self,
        b: &Builder<'c, 'a>,
        x: Value<'c, 'a>,
        rounding: Rounding,
    ) -> Value<'c, 'a> {
        let wide = if x.r#type().is_f64() { Self::F64 } else { Self::F32 };
        let word = b.cx().int(wide.bits());
        let number = |value: i64| b.int(word, value);
        let less = |left, right| b.compare(Predicate::SignedLess, left, right);
        let [min, max] =
            ["llvm.intr.smin", "llvm.intr.smax"].map(|name| move |x, y| b.make(name, &[x, y], word));
        let bits = b.bitcast(x, word);
        let (negative, magnitude) = (less(bits, number(0)), b.and(bits, number(wide.sign().wrapping_sub(1))));

        // Each exponent is counted from the format's first normal one. What lies below loses further bits.
        let own_exponent =
            b.sub(max(b.shr(magnitude, number(wide.fraction_bits.into())), number(1)), number(1));
        let significand = b.sub(magnitude, b.shl(own_exponent, number(wide.fraction_bits.into())));
        let exponent = b.add(own_exponent, number(i64::from(self.bias) - i64::from(wide.bias)));
        let dropped =
            b.sub(number((wide.fraction_bits - self.fraction_bits).into()), min(exponent, number(0)));
        let dropped = min(dropped, number(i64::from(wide.fraction_bits) + 2));
        let almost_one = b.sub(b.shl(number(1), dropped), number(1));
        let almost_half = b.shr(almost_one, number(1));
        let outwards = match rounding {
            Rounding::Down if self != Self::SCALE => negative,
            Rounding::Up if self != Self::SCALE => b.not(negative),
            _ => b.flag(!matches!(rounding, Rounding::Down | Rounding::TowardZero)),
        };
        let nudge = match rounding {
            Rounding::NearestEven => b.add(almost_half, b.and(b.shr(significand, dropped), number(1))),
            Rounding::NearestAway => b.add(almost_half, number(1)),
            _ => b.select(outwards, almost_one, number(0)),
        };
        let rounded = b.shr(b.add(significand, nudge), dropped);
        let mut code = b.add(b.shl(max(exponent, number(0)), number(self.fraction_bits.into())), rounded);
        if self == Self::SCALE {
            // Code 0 is half of code 1, not zero, so their midpoint is three quarters.
            let least = |quarters: f64| b.bitcast(b.float(x.r#type(), quarters * 0.5_f64.powi(128)), word);
            let last_of_zero = match rounding {
                Rounding::NearestEven | Rounding::NearestAway => b.sub(least(3.0), number(1)),
                Rounding::Up => least(2.0),
                Rounding::Down | Rounding::TowardZero => b.sub(least(4.0), number(1)),
            };
            code = b.select(less(last_of_zero, magnitude), code, number(0));
        }

        let (largest, is_finite) = (self.largest(), less(magnitude, number(wide.infinity())));
        let beyond = number(largest + i64::from(self.specials != Specials::None));
        let code = b.select(is_finite, min(code, b.select(outwards, beyond, number(largest))), beyond);
        let is_nan = less(number(wide.infinity()), magnitude);
        let signed = |code| b.or(code, b.select(negative, number(self.sign()), number(0)));
        let code = match self.specials {
            Specials::Ieee => {
                signed(b.select(is_nan, number(self.infinity() | 1 << (self.fraction_bits - 1)), code))
            }
            Specials::LastIsNan => signed(code),
            Specials::NegativeZeroIsNan => b.select(b.is_nonzero(code), signed(code), code),
            Specials::None => b.select(is_nan, code, signed(code)),
            Specials::PowersOfTwo => code,
        };
        b.resize(code, self.bits())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The limits are those of LLVM's `APFloat` and of OCP's microscaling formats.
    #[test]
    fn each_format_has_its_published_width_and_largest_number() {
        use FloatKind::*;
        for (kind, bits, largest) in [
            (F32, 32, f32::MAX.into()),
            (F16, 16, 65504.0),
            (F8E5M2, 8, 57344.0),
            (F8E4M3, 8, 240.0),
            (F8E3M4, 8, 15.5),
            (F8E4M3Fn, 8, 448.0),
            (F8E5M2Fnuz, 8, 57344.0),
            (F8E4M3Fnuz, 8, 240.0),
            (F8E4M3B11Fnuz, 8, 30.0),
            (F8E8M0Fnu, 8, 2_f64.powi(127)),
            (F6E2M3Fn, 6, 7.5),
            (F6E3M2Fn, 6, 28.0),
            (F4E2M1Fn, 4, 6.0),
        ] {
            let format = Format::of_kind(kind);
            let (code, one) = (format.largest(), 1 << format.fraction_bits);
            let value = (1.0 + (code % one) as f64 / one as f64)
                * 2_f64.powi((code / one) as i32 - format.bias as i32);
            assert_eq!((format.bits(), value), (bits, largest), "{kind:?}");
        }
    }
}
