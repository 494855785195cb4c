//! Which lane each lane reads.

/// A `dpp_ctrl` value.
#[derive(Clone, Copy)]
pub enum Dpp {
    /// Two bits for each lane of a quad.
    Quad(usize),
    RowLeft(usize),
    RowRight(usize),
    RowRotateRight(usize),
    WaveLeft,
    WaveRotateLeft,
    WaveRight,
    WaveRotateRight,
    /// The last lane of the row before.
    Broadcast15,
    Broadcast31,
    RowShare(usize),
    RowXor(usize),
}

impl Dpp {
    pub fn source(self, lane: usize) -> Option<usize> {
        let (row, column) = (lane & !15, lane & 15);
        match self {
            Self::Quad(selectors) => Some(in_quad(lane, selectors)),
            Self::RowLeft(amount) => (column + amount < 16).then_some(lane + amount),
            Self::RowRight(amount) => column.checked_sub(amount).map(|column| row + column),
            Self::RowRotateRight(amount) => Some(row + (column + 16 - amount) % 16),
            Self::WaveLeft => (lane < 63).then_some(lane + 1),
            Self::WaveRotateLeft => Some((lane + 1) % 64),
            Self::WaveRight => lane.checked_sub(1),
            Self::WaveRotateRight => Some((lane + 63) % 64),
            Self::Broadcast15 => row.checked_sub(1),
            Self::Broadcast31 => (lane >= 32).then_some(31),
            Self::RowShare(column) => Some(row + column),
            Self::RowXor(bits) => Some(lane ^ bits),
        }
    }
}

/// `v_permlane_*`, on groups of lanes. A lane whose source would be outside its group keeps its own value.
#[derive(Clone, Copy)]
pub enum InGroup {
    Broadcast,
    Up,
    Down,
    /// As in NVIDIA's butterfly, it may read an earlier group.
    Xor,
}

impl InGroup {
    /// `width` is a power of two.
    pub fn source(self, lane: usize, selector: usize, width: usize) -> usize {
        let (within, first) = (width.wrapping_sub(1), lane & !width.wrapping_sub(1));
        let source = match self {
            Self::Broadcast => Some(first | selector & within),
            Self::Up => lane.checked_sub(selector).filter(|&source| source >= first),
            Self::Down => lane.checked_add(selector),
            Self::Xor => Some(lane ^ selector),
        };
        source.filter(|&source| source <= first | within).unwrap_or(lane)
    }
}

fn in_quad(lane: usize, selectors: usize) -> usize {
    lane & !3 | selectors >> (2 * (lane & 3)) & 3
}

/// `ds_swizzle_b32`, which stays within 32 lanes. The oldest processors lack the rotating and FFT modes.
pub fn swizzled(lane: usize, pattern: usize, has_all_modes: bool) -> usize {
    let field = |shift: usize| pattern >> shift & 31;
    let source = match pattern {
        0xe000.. if has_all_modes => {
            usize::from((lane as u8).reverse_bits() >> 3) >> field(0).count_ones() | lane & field(0)
        }
        0xc000.. if has_all_modes => {
            let amount = if pattern & 0x400 == 0 { field(5) } else { 32 - field(5) };
            lane & field(0) | (lane + amount) & !field(0)
        }
        0x8000.. => in_quad(lane, pattern),
        _ => (lane & field(0) | field(5)) ^ field(10),
    };
    lane & 32 | source & 31
}
