//! How a matrix is spread over lanes and their slots. All sizes are powers of two, so each bit of a lane's or a slot's
//! number moves on by a step of its own, and a place is the exclusive or of those steps.

use crate::target::{Layout, Mma, Operand};

/// Rows and columns. In memory they are lines, and elements along a line.
pub type Step = [u32; 2];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spread {
    /// Lanes that differ only in bits with no step hold the same.
    pub lanes: Vec<Step>,
    pub slots: Vec<Step>,
}

/// Where a lane's or a slot's number leads.
pub fn place(steps: &[Step], number: u32) -> Step {
    let set = (0..).zip(steps).filter(|(bit, _)| number >> bit & 1 == 1);
    set.fold([0; 2], |[row, column], (_, step)| [row ^ step[0], column ^ step[1]])
}

/// The steps along one dimension, from one power of two to below another.
pub fn steps(dimension: usize, from: u32, below: u32) -> impl Iterator<Item = Step> {
    (from.ilog2()..below.ilog2()).map(move |bit| if dimension == 0 { [1 << bit, 0] } else { [0, 1 << bit] })
}

impl Spread {
    /// An operand of one instruction. The matrices of a batch count as further rows.
    pub fn single(mma: Mma, operand: Operand) -> Self {
        let [_, rows, _] = mma.extent(operand);
        let Some(layout) = mma.layout(operand) else {
            // What stands in for an opaque fragment outside of its instruction.
            return Self {
                lanes: steps(0, 1, 16).chain([[0, 8]]).collect(),
                slots: steps(1, 1, 8).collect(),
            };
        };
        let step = |lane, slot| {
            let [batch, row, column] = Layout::coordinate(layout, lane, slot);
            [batch * rows + row, column]
        };
        Self {
            lanes: (0..mma.subgroup_size().ilog2()).map(|bit| step(1 << bit, 0)).collect(),
            slots: (0..layout.slots().ilog2()).map(|bit| step(0, 1 << bit)).collect(),
        }
    }

    /// An operand of many instructions, whose parts follow each other row by row.
    ///
    /// The order of K does not matter to a product, and that of N only moves its columns. Both are chosen so that a lane
    /// reads 16 bytes of a factor at once, and so that sums lie as the next product's A must.
    pub fn block(mma: Mma, operand: Operand, size: [u32; 2]) -> Self {
        let plain = Self::repeated(mma, operand, size);
        if !is_mirrored(mma) {
            return plain;
        }
        match operand {
            Operand::A => plain.reordered(1, &depth_order(mma, size[1])),
            Operand::B => {
                plain.reordered(0, &depth_order(mma, size[0])).reordered(1, &column_order(mma, size[1]))
            }
            _ => plain.reordered(1, &column_order(mma, size[1])),
        }
    }

    fn repeated(mma: Mma, operand: Operand, size: [u32; 2]) -> Self {
        let mut spread = match (is_mirrored(mma), operand) {
            (false, _) => Self::single(mma, operand),
            (true, Operand::A) => Self::single(mma, Operand::B).transposed(),
            (true, Operand::B) => Self::single(mma, Operand::A).transposed(),
            (true, _) => Self::single(mma, operand).transposed(),
        };
        let [_, rows, columns] = mma.extent(operand);
        spread.slots.extend(steps(1, columns, size[1]).chain(steps(0, rows, size[0])));
        spread
    }

    pub fn transposed(&self) -> Self {
        self.mapped(|[row, column]| [column, row])
    }

    /// One value for each row, in every lane that holds a part of that row.
    pub fn of_rows(&self) -> Self {
        let mut spread = self.mapped(|[row, _]| [row, 0]);
        spread.slots.retain(|step| step[0] > 0);
        spread
    }

    pub fn mapped(&self, change: impl Fn(Step) -> Step) -> Self {
        let [lanes, slots] =
            [&self.lanes, &self.slots].map(|steps| steps.iter().copied().map(&change).collect());
        Self { lanes, slots }
    }

    /// `order` lists the old steps along a dimension that become 1, 2, 4 and so on.
    fn reordered(&self, dimension: usize, order: &[u32]) -> Self {
        self.mapped(|mut step| {
            let new = order.iter().position(|&old| old == step[dimension]);
            step[dimension] = new.map_or(step[dimension], |bit| 1 << bit);
            step
        })
    }
}

/// Whether blocks compute `B^T * A^T`. AMD's sums have a lane for each column, and a row should stay in few lanes.
pub fn is_mirrored(mma: Mma) -> bool {
    mma.layout(Operand::C).is_some_and(|layout| layout.coordinate(1, 0) == [0, 0, 1])
}

/// The steps along the columns, the shortest first.
fn across(steps: &[Step]) -> Vec<u32> {
    let mut found: Vec<u32> = steps.iter().map(|step| step[1]).filter(|&step| step > 0).collect();
    found.sort_unstable();
    found
}

fn depth_order(mma: Mma, depth: u32) -> Vec<u32> {
    let a = Spread::repeated(mma, Operand::A, [mma.shape().m, depth]);
    let (lanes, mut order) = (across(&a.lanes), across(&a.slots));
    let neighbours = order.iter().take_while(|step| lanes.first().is_none_or(|first| *step < first)).count();
    let wide = (128 / mma.element_type(Operand::A).bits()).ilog2() as usize;
    let first = wide.clamp(neighbours, order.len());
    order.splice(first..first, lanes);
    order
}

fn column_order(mma: Mma, columns: u32) -> Vec<u32> {
    let size = [mma.shape().m, columns];
    if mma.element_type(Operand::A).bits() != 16 || columns < mma.shape().k {
        return Vec::new();
    }
    let (a, c) = (Spread::block(mma, Operand::A, size), Spread::repeated(mma, Operand::C, size));
    let mut order = across(&c.slots);
    if a.lanes.iter().zip(&c.lanes).any(|(a, c)| (a[1] == 0) != (c[1] == 0)) {
        // Lanes must exchange their sums in any case, so each gets neighbours.
        let first = order.len().min(3);
        order.splice(first..first, across(&c.lanes));
        return order;
    }
    for (new, old) in across(&a.lanes).into_iter().zip(across(&c.lanes)) {
        order.insert(new.ilog2() as usize, old);
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_of_halves_are_in_the_lanes_that_the_next_product_wants_them_in_but_on_rdna3() {
        let of_halves = |mma: &Mma| mma.element_type(Operand::A).bits() == 16 && mma.shape().batch == 1;
        for mma in Mma::all().filter(of_halves) {
            let [a, c] = [Operand::A, Operand::C].map(|operand| Spread::block(mma, operand, [64, 64]));
            assert_eq!(a.lanes == c.lanes, !mma.name().starts_with("WMMAR3"), "{mma}");
        }
    }
}
