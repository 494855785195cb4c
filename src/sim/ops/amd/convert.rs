//! Conversions to the narrow float formats.

use crate::sim::ops::{
    float::Float,
    format::{Format, Rounding, Specials, power_of_two},
};

/// An unsigned format for scales. Only the low eight bits of this one are used.
pub const E5M3: Format =
    Format { exponent_bits: 5, fraction_bits: 3, bias: 15, specials: Specials::AllOnesNan };

/// The values that become the largest one if they are too large and the wave's mode clamps. Any other
/// becomes infinity, or else NaN, or else the largest value, whichever the format has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clamp {
    Finite,
    All,
}

/// For a selector of `v_cvt_scale_pk*`: the first of the 16 lanes that hold the scales, and the byte that
/// each half of the wave reads. On the other selectors the manual and MLIR disagree.
pub fn place_of_scales(from: Format, selector: u64) -> Option<(usize, [u32; 2])> {
    match (from.bits() == 8, selector) {
        (true, 0) => Some((0, [0, 0])),
        (true, 8) | (false, 0) => Some((0, [0, 1])),
        (false, 2) => Some((0, [2, 3])),
        (false, 5) => Some((16, [0, 2])),
        (false, 7) => Some((16, [1, 3])),
        _ => None,
    }
}

#[derive(Clone, Copy)]
pub struct Narrowing {
    pub from: Float,
    pub to: Format,
    pub clamp: Clamp,
}

impl Narrowing {
    /// Divides by the scale, then rounds to nearest even, or stochastically if there is a seed.
    pub fn apply(self, bits: u64, scale: f64, seed: Option<u32>, mode_clamps: bool) -> u64 {
        let (to, value) = (self.to, self.from.decode(bits) / scale);
        let value = if to == E5M3 { value.abs() } else { value };
        if value.is_nan() {
            let is_negative = match to.specials {
                Specials::None => bits & self.from.format.sign() != 0,
                _ => to.bits() == 8,
            };
            return to.nan() | if is_negative { to.sign() } else { 0 };
        }
        let clamps = mode_clamps && (value.is_finite() || self.clamp == Clamp::All);
        let value = seed.filter(|_| value.is_finite()).map_or(value, |seed| self.dithered(value, seed));
        if clamps {
            to.round_finite(value, Rounding::NearestEven)
        } else {
            to.round(value, Rounding::NearestEven)
        }
    }

    /// Adds the seed just below the last place that is kept, and cuts there. The sum has the source's precision.
    fn dithered(self, value: f64, seed: u32) -> f64 {
        let exponent = libm::ilogb(value).max(1 - self.to.bias);
        let place = power_of_two(exponent - self.to.fraction_bits as i32);
        let precision = power_of_two((self.from.format.fraction_bits - self.to.fraction_bits) as i32);
        let places = (value.abs() / place * precision).floor() / precision;
        ((places + f64::from(seed) * power_of_two(-32)).floor() * place).copysign(value)
    }
}
