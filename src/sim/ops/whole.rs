//! Whole numbers of up to 64 bits with a sign or without, for operations that need the exact result first.

use super::bits::{mask, sign_extend};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Whole {
    /// From 1 to 64.
    pub bits: u32,
    pub is_signed: bool,
}

impl Whole {
    pub const S32: Self = Self { bits: 32, is_signed: true };
    pub const U32: Self = Self { bits: 32, is_signed: false };
    pub const S64: Self = Self { bits: 64, is_signed: true };
    pub const U64: Self = Self { bits: 64, is_signed: false };

    pub fn resized(self, bits: u32) -> Self {
        Self { bits, ..self }
    }

    /// The value of the low bits.
    #[inline(always)]
    pub fn value(self, bits: u64) -> i128 {
        if self.is_signed { sign_extend(bits, self.bits) as i128 } else { (bits & mask(self.bits)) as i128 }
    }

    /// The value of one of the numbers that are packed in `bits`.
    #[inline(always)]
    pub fn element(self, bits: u64, index: u32) -> i128 {
        self.value(bits >> (index * self.bits))
    }

    #[inline(always)]
    pub fn wrap(self, value: i128) -> u64 {
        value as u64 & mask(self.bits)
    }

    pub fn clamp(self, value: i128) -> i128 {
        let lowest = if self.is_signed { -1 << (self.bits - 1) } else { 0 };
        value.clamp(lowest, lowest + i128::from(mask(self.bits)))
    }

    pub fn saturate(self, value: i128) -> u64 {
        self.wrap(self.clamp(value))
    }

    /// Exact, but that a product of two `u64`s may wrap to a negative number with the right bits.
    #[inline(always)]
    pub fn product(self, a: u64, b: u64) -> i128 {
        self.value(a).wrapping_mul(self.value(b))
    }

    #[inline(always)]
    pub fn high_product(self, a: u64, b: u64) -> u64 {
        self.wrap(self.product(a, b) >> self.bits)
    }

    /// `c` plus the distance between `a` and `b`.
    pub fn add_distance(self, a: u64, b: u64, c: u64) -> u64 {
        self.wrap((self.value(a) - self.value(b)).abs() + i128::from(c))
    }

    #[inline(always)]
    pub fn min(self, a: u64, b: u64) -> u64 {
        if self.value(a) < self.value(b) { a } else { b }
    }

    #[inline(always)]
    pub fn max(self, a: u64, b: u64) -> u64 {
        if self.value(a) > self.value(b) { a } else { b }
    }

    pub fn leading_zeros(self, a: u64) -> u64 {
        (a << (64 - self.bits)).leading_zeros().min(self.bits).into()
    }

    pub fn reverse(self, a: u64) -> u64 {
        a.reverse_bits() >> (64 - self.bits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn saturating_keeps_to_the_range_of_each_width_and_sign() {
        let ends = |whole: Whole| [i128::MIN, -1, i128::MAX].map(|value| whole.saturate(value));
        assert_eq!(ends(Whole::S32.resized(8)), [0x80, 0xff, 0x7f]);
        assert_eq!(ends(Whole::S32.resized(1)), [1, 1, 0]);
        assert_eq!(ends(Whole::S64), [1 << 63, u64::MAX, u64::MAX >> 1]);
        assert_eq!(ends(Whole::U64), [0, 0, u64::MAX]);
    }

    #[test]
    fn the_high_product_is_right_where_the_whole_one_wraps() {
        assert_eq!(Whole::U64.high_product(u64::MAX, u64::MAX), u64::MAX - 1);
        assert_eq!(Whole::S64.high_product(u64::MAX, u64::MAX), 0);
        assert_eq!(Whole::S32.high_product(0x8000_0000, 2), 0xffff_ffff);
    }

    #[test]
    fn an_element_takes_nothing_from_its_neighbours() {
        let bytes = |whole: Whole| [0, 1, 2].map(|index| whole.resized(8).element(0x01_80_7f, index));
        assert_eq!([Whole::S32, Whole::U32].map(bytes), [[127, -128, 1], [127, 128, 1]]);
    }
}
