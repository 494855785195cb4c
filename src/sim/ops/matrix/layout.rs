//! Which element of a matrix each slot of each lane holds.

/// A lane's or a slot's number is cut into digits, lowest first. `Row(size, step)` is a digit of `size` values,
/// each of which moves on by `step` rows.
#[derive(Clone, Copy)]
pub enum Digit {
    Row(usize, usize),
    Column(usize, usize),
    /// Some instructions work on several matrices at once.
    Block(usize, usize),
}

/// An element's place is its index by block, row and column: the sum of what its lane and its slot add.
/// A right factor is described transposed, so the columns of either factor run along K.
#[derive(Clone)]
pub struct Layout {
    pub blocks: usize,
    pub rows: usize,
    pub columns: usize,
    /// Any further lanes hold nothing.
    pub lanes: Vec<usize>,
    pub slots: Vec<usize>,
}

impl Layout {
    /// The digits must reach each place once.
    pub fn new(lanes: &[Digit], slots: &[Digit]) -> Self {
        let (mut blocks, mut rows, mut columns) = (1, 1, 1);
        for digit in lanes.iter().chain(slots) {
            match digit {
                Digit::Row(size, _) => rows *= size,
                Digit::Column(size, _) => columns *= size,
                Digit::Block(size, _) => blocks *= size,
            }
        }
        let places = |digits: &[Digit]| {
            digits.iter().fold(vec![0], |lower: Vec<usize>, digit| {
                let (size, step) = match *digit {
                    Digit::Row(size, step) => (size, step * columns),
                    Digit::Column(size, step) => (size, step),
                    Digit::Block(size, step) => (size, step * rows * columns),
                };
                (0..size).flat_map(|value| lower.iter().map(move |place| place + value * step)).collect()
            })
        };
        Self { blocks, rows, columns, lanes: places(lanes), slots: places(slots) }
    }

    pub fn elements(&self) -> usize {
        self.lanes.len() * self.slots.len()
    }
}

#[cfg(test)]
mod tests {
    use super::{Digit::*, *};

    #[test]
    fn the_first_digit_changes_fastest_and_steps_count_whole_rows_and_blocks() {
        let layout = Layout::new(&[Column(2, 2), Row(3, 1)], &[Column(2, 1), Block(2, 1)]);
        assert_eq!((layout.blocks, layout.rows, layout.columns), (2, 3, 4));
        assert_eq!((layout.lanes, layout.slots), (vec![0, 2, 4, 6, 8, 10], vec![0, 1, 12, 13]));
    }
}
