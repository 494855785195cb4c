//! Numbers as their bits, in plain Rust. Floats are rounded by a search among their values.

use std::{cmp::Ordering, fmt};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Float {
    pub name: &'static str,
    exponent: u32,
    fraction: u32,
    bias: i32,
}

const fn float(name: &'static str, exponent: u32, fraction: u32, bias: i32) -> Float {
    Float { name, exponent, fraction, bias }
}

pub const F64: Float = float("f64", 11, 52, 1023);
pub const F32: Float = float("f32", 8, 23, 127);
pub const BF16: Float = float("bf16", 8, 7, 127);
pub const F16: Float = float("f16", 5, 10, 15);
pub const SCALE: Float = float("f8E8M0FNU", 8, 0, 127);
pub const FLOATS: [Float; 16] = [
    float("f4E2M1FN", 2, 1, 1),
    float("f6E2M3FN", 2, 3, 1),
    float("f6E3M2FN", 3, 2, 3),
    float("f8E3M4", 3, 4, 3),
    float("f8E4M3", 4, 3, 7),
    float("f8E4M3FN", 4, 3, 7),
    float("f8E4M3FNUZ", 4, 3, 8),
    float("f8E4M3B11FNUZ", 4, 3, 11),
    float("f8E5M2", 5, 2, 15),
    float("f8E5M2FNUZ", 5, 2, 16),
    SCALE,
    F16,
    BF16,
    float("tf32", 8, 10, 127),
    F32,
    F64,
];
pub const MODES: [&str; 5] = ["to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ty {
    Int(u32),
    Float(Float),
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Float(float) => f.write_str(float.name),
        }
    }
}

impl Ty {
    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) => bits,
            Self::Float(float) => float.bits(),
        }
    }

    pub fn mask(self) -> u128 {
        u128::MAX >> (128 - self.bits())
    }

    pub fn signed(self, bits: u128) -> i128 {
        (bits << (128 - self.bits())) as i128 >> (128 - self.bits())
    }

    /// Equal bits, or two NaNs.
    pub fn same(self, left: u128, right: u128) -> bool {
        left == right
            || matches!(self, Self::Float(float) if float.decode(left).is_nan() && float.decode(right).is_nan())
    }
}

impl Float {
    pub fn bits(self) -> u32 {
        self.exponent + self.fraction + u32::from(self != SCALE)
    }

    fn sign(self) -> u128 {
        1 << (self.exponent + self.fraction)
    }

    pub fn has_nan(self) -> bool {
        self.bits() >= 8
    }

    /// The code of the largest number.
    pub fn largest(self) -> u128 {
        match self.name {
            "f8E4M3FN" | "f8E8M0FNU" => self.sign() - 2,
            name if name.contains("FN") => self.sign() - 1,
            _ => self.sign() - 1 - (1 << self.fraction),
        }
    }

    pub fn smallest_normal(self) -> u128 {
        1 << self.fraction
    }

    /// The distance between the format's values around `x`.
    pub fn unit_in_last_place(self, x: f64) -> f64 {
        libm::ldexp(1.0, libm::ilogb(x).clamp(1 - self.bias, self.bias) - self.fraction as i32)
    }

    /// The value of a code without a sign, if the exponents went on for ever.
    fn magnitude(self, code: u128) -> f64 {
        let (exponent, fraction) = ((code >> self.fraction) as i32, (code % (1 << self.fraction)) as f64);
        match exponent {
            0 if self != SCALE => libm::ldexp(fraction, 1 - self.bias - self.fraction as i32),
            _ => libm::ldexp(1.0 + libm::ldexp(fraction, -(self.fraction as i32)), exponent - self.bias),
        }
    }

    pub fn decode(self, code: u128) -> f64 {
        let unsigned = code % self.sign();
        let magnitude = match unsigned.saturating_sub(self.largest()) {
            _ if self.name.ends_with("FNUZ") && code == self.sign() => f64::NAN,
            0 => self.magnitude(unsigned),
            1 if !self.name.contains("FN") => f64::INFINITY,
            _ => f64::NAN,
        };
        if code >= self.sign() { -magnitude } else { magnitude }
    }

    /// With the rounding that `arith.truncf` has by default.
    pub fn convert(self, x: f64) -> u128 {
        self.round(x, Ordering::Equal, if self == SCALE { "toward_zero" } else { MODES[0] })
    }

    pub fn nearest(self, x: f64) -> u128 {
        self.round(x, Ordering::Equal, MODES[0])
    }

    /// `error` tells on which side of `x` the exact number lies.
    pub fn round(self, x: f64, error: Ordering, mode: &str) -> u128 {
        if self == F64 {
            return x.to_bits().into();
        }
        let negative = x.is_sign_negative() && self != SCALE;
        let error = if x.is_sign_negative() { error.reverse() } else { error };
        let against = |value: f64| x.abs().total_cmp(&value).then(error);
        let beyond = self.largest() + u128::from(self.has_nan());
        let (mut low, mut high) = (0, self.largest() + 1);
        while high - low > 1 {
            let middle = low.midpoint(high);
            if against(self.magnitude(middle)).is_ge() { low = middle } else { high = middle }
        }
        let up = match (mode, against(self.magnitude(low).midpoint(self.magnitude(high)))) {
            _ if against(self.magnitude(low)).is_le() => false,
            ("to_nearest_even", Ordering::Equal) => low % 2 == 1 || self == SCALE,
            ("to_nearest_even" | "to_nearest_away", side) => side.is_ge(),
            _ => mode == if negative { "downward" } else { "upward" },
        };
        let code = match x {
            _ if x.is_nan() && !self.has_nan() => return beyond,
            _ if x.is_nan() && !self.name.contains("FN") => self.sign() - 1,
            _ if !x.is_finite() => beyond,
            _ => (low + u128::from(up)).min(beyond),
        };
        if negative && (code > 0 || !self.name.ends_with("FNUZ")) { code | self.sign() } else { code }
    }

    pub fn of_integer(self, negative: bool, magnitude: u128) -> u128 {
        let nearest = magnitude as f64;
        let error =
            if nearest >= 2_f64.powi(128) { Ordering::Less } else { magnitude.cmp(&(nearest as u128)) };
        if negative {
            self.round(-nearest, error.reverse(), MODES[0])
        } else {
            self.round(nearest, error, MODES[0])
        }
    }

    pub fn fma(self, x: f64, y: f64, z: f64) -> u128 {
        let sum = x.mul_add(y, z);
        let product = x * y;
        let error = if product.abs() >= z.abs() { z - (sum - product) } else { product - (sum - z) };
        self.round(sum, error.partial_cmp(&0.0).unwrap_or(Ordering::Equal), MODES[0])
    }
}
