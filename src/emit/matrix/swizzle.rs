//! Rearranges the 16-byte units in each row of banks, so that no access of a tile has a bank conflict.

/// The bytes that stay together.
const UNIT_BITS: u32 = 4;
const MOST_ROW_BITS: usize = 12;
const WIDEST_SPAN: u32 = 128;

/// A map of byte offsets: each bit of a row's number flips some bits of a unit's. Without panels it is its own inverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Swizzle {
    /// Of an offset within one row of banks.
    low_bits: u32,
    flips: [u8; MOST_ROW_BITS],
    panels: Option<Panels>,
}

/// The engines take lines of at most 128 bytes, so a wider tile is several narrow ones. All three are powers of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Panels {
    lines: u32,
    line_bytes: u32,
    span: u32,
}

/// One kind of access, in byte offsets before the swizzle.
pub struct Pattern {
    /// What separates two lanes that the banks serve together, as a basis under exclusive or.
    pub phase: Vec<u32>,
    /// The same for any two lanes, and for two instructions.
    pub lanes: Vec<u32>,
    pub instructions: Vec<u32>,
}

impl Swizzle {
    /// The one that NVIDIA's engines know for such lines, which repeats after 8 of them.
    pub fn of_engines(lines: u32, line_bytes: u32) -> Option<Self> {
        let span = line_bytes.min(WIDEST_SPAN);
        let flips = std::array::from_fn(|bit| ((1 << bit) % (span >> UNIT_BITS).max(1)) as u8);
        let panels = Some(Panels { lines, line_bytes, span });
        (lines >= 8 && span >= 32).then_some(Self { low_bits: WIDEST_SPAN.ilog2(), flips, panels })
    }

    pub fn span(&self) -> Option<u32> {
        self.panels.map(|panels| panels.span)
    }

    /// Where an offset goes before the flips.
    pub fn in_panels(&self, offset: u32) -> u32 {
        let Some(Panels { lines, line_bytes, span }) = self.panels else { return offset };
        (offset % line_bytes / span * lines + offset / line_bytes) * span + offset % span
    }

    pub fn apply(&self, offset: u32) -> u32 {
        let offset = self.in_panels(offset);
        let set = (self.low_bits..).zip(self.flips).filter(|(bit, _)| offset >> bit & 1 == 1);
        set.fold(offset, |offset, (_, flip)| offset ^ u32::from(flip) << UNIT_BITS)
    }

    /// The one with the fewest conflicts, and then with the fewest registers for addresses.
    pub fn best(bank_bytes: u32, patterns: &[Pattern]) -> Self {
        let (low_bits, units) = (bank_bytes.ilog2(), (bank_bytes >> UNIT_BITS) as u8);
        let used =
            patterns.iter().flat_map(|pattern| &pattern.phase).fold(0, |all, step| all | step >> low_bits);
        let bits: Vec<_> = (0..MOST_ROW_BITS).filter(|bit| used >> bit & 1 == 1).collect();
        // A descent can end short of the best, so it starts from several swizzles.
        let descend = |start: u8| {
            let mut best = Self { low_bits, flips: [0; MOST_ROW_BITS], panels: None };
            (1..).zip(&bits).for_each(|(index, &bit)| best.flips[bit] = start.wrapping_mul(index) % units);
            for &bit in bits.iter().cycle().take(3 * bits.len()) {
                let with = |flip| Self {
                    flips: std::array::from_fn(|i| if i == bit { flip } else { best.flips[i] }),
                    ..best
                };
                best = (0..units).map(with).min_by_key(|other| other.cost(patterns)).unwrap_or(best);
            }
            best
        };
        (0..units)
            .map(descend)
            .min_by_key(|swizzle| swizzle.cost(patterns))
            .expect("a row of banks has units")
    }

    fn cost(&self, patterns: &[Pattern]) -> (u32, u32) {
        patterns.iter().fold((0, 0), |(passes, registers), pattern| {
            let swizzled = |steps| <&Vec<u32>>::into_iter(steps).map(|&step| self.apply(step));
            let words = swizzled(&pattern.phase).map(|offset| offset >> 2);
            let banks = words.clone().map(|word| word % (1 << (self.low_bits - 2)));
            // An instruction's own offset is a constant, but for the bits that differ between lanes.
            let varying = swizzled(&pattern.lanes).fold(0, |all, step| all | step);
            let addresses = rank(swizzled(&pattern.instructions).map(|step| step & varying));
            (passes + (1 << (rank(words) - rank(banks))), registers + (1 << addresses))
        })
    }
}

/// How many of the numbers are independent under exclusive or.
fn rank(numbers: impl Iterator<Item = u32>) -> u32 {
    let (mut basis, mut count) = ([0; 32], 0);
    for number in numbers {
        let rest = basis[..count].iter().fold(number, |rest: u32, other| rest.min(rest ^ other));
        if rest != 0 {
            (basis[count], count) = (rest, count + 1);
        }
    }
    count as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eight_lanes_down_a_column_reach_all_banks_and_a_row_stays_in_its_place() {
        let down =
            Pattern { phase: vec![128, 256, 512], lanes: vec![128, 256, 512], instructions: vec![16, 1024] };
        let swizzle = Swizzle::best(128, &[down]);
        let mut units: Vec<_> = (0..8).map(|row| swizzle.apply(128 * row) % 128 / 16).collect();
        units.sort_unstable();
        assert_eq!(units, [0, 1, 2, 3, 4, 5, 6, 7]);
        assert!((0..4096).all(|offset| swizzle.apply(swizzle.apply(offset)) == offset
            && swizzle.apply(offset) / 128 == offset / 128));
    }
}
