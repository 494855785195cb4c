//! Which cell of tensor memory belongs to which register and to which element.

use crate::sim::code::work::{Columns, Pattern};

pub const LANES: usize = 128;
pub const COLUMNS: usize = 512;
/// The lanes that one subgroup of four can reach.
pub const QUARTER: usize = 32;

/// A lane and a column.
pub type Cell = [usize; 2];

pub fn cell_at(address: u64) -> Cell {
    [(address >> 16) as usize, (address & 0xffff) as usize]
}

impl Pattern {
    pub fn lanes(self) -> usize {
        if self == Self::Of32x32 { 32 } else { 16 }
    }

    /// Those of one repetition.
    pub fn registers(self) -> usize {
        match self {
            Self::Of32x32 | Self::Of16x64 | Self::Of16x32Twice(_) => 1,
            Self::Of16x128 => 2,
            Self::Of16x256 => 4,
        }
    }
}

impl Columns {
    /// Counted from the instruction's address. A packed register has the next column too.
    pub fn cell(self, thread: usize, register: usize) -> Cell {
        let (lane, column, further) = match self.pattern {
            Pattern::Of32x32 => (thread, register, 0),
            Pattern::Of16x64 => (thread / 4 + thread % 2 * 8, thread / 2 % 2 + 2 * register, 0),
            Pattern::Of16x128 => (thread / 4 + register % 2 * 8, thread % 4 + register / 2 * 4, 0),
            Pattern::Of16x256 => {
                (thread / 4 + register / 2 % 2 * 8, thread % 4 * 2 + register % 2 + register / 4 * 8, 0)
            }
            Pattern::Of16x32Twice(offset) => (thread % 16, register, thread / 16 * offset as usize),
        };
        [lane, (column << usize::from(self.is_packed)) + further]
    }
}

/// The lane of a row, counted from that of the first. 64 rows take half of each quarter.
pub fn lane_of_row(row: usize, rows: usize) -> usize {
    let each = rows * QUARTER / LANES;
    row / each * QUARTER + row % each
}
