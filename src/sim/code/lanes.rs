//! The lanes of a subgroup.

pub const MAX_LANES: usize = 64;
pub type Row = [u64; MAX_LANES];

/// A set of the lanes of a subgroup. It iterates from the lowest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lanes(pub u64);

impl Lanes {
    #[inline(always)]
    pub fn below(count: usize) -> Self {
        Self(1_u64.checked_shl(count as u32).unwrap_or(0).wrapping_sub(1))
    }

    pub fn contains(self, lane: usize) -> bool {
        lane < MAX_LANES && self.0 >> lane & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// How many they are, if they are the lowest.
    #[inline(always)]
    pub fn as_count(self) -> Option<usize> {
        (self.0 & self.0.wrapping_add(1) == 0).then_some(self.0.trailing_ones() as usize)
    }

    pub fn first(self) -> usize {
        self.0.trailing_zeros() as usize
    }

    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    pub fn those(self, mut test: impl FnMut(usize) -> bool) -> Self {
        Self(self.fold(0, |found, lane| found | u64::from(test(lane)) << lane))
    }

    /// Iterates from a lane upwards, then from the lowest.
    #[inline(always)]
    pub fn starting_at(self, first: usize) -> impl Iterator<Item = usize> {
        Self(self.0.rotate_right(first as u32)).map(move |lane| (lane + first) % MAX_LANES)
    }

    pub fn only(lane: usize) -> Self {
        Self(1 << lane)
    }

    pub fn among(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// Splits it into the sets that have one value each in `row`.
    pub fn grouped_by(mut self, row: &[u64]) -> impl Iterator<Item = (Self, u64)> {
        std::iter::from_fn(move || {
            let value = *row.get(self.first()).filter(|_| !self.is_empty())?;
            let group = self.those(|lane| row[lane] == value);
            self = self.without(group);
            Some((group, value))
        })
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Iterator for Lanes {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        if self.0 == 0 {
            return None;
        }
        let lane = self.0.trailing_zeros() as usize;
        self.0 &= self.0 - 1;
        Some(lane)
    }
}
