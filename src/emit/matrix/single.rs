//! The operand of one instruction in a plain view. Only here may it have a batch, or elements under 8 bits.

use super::{Fragment, MatrixView, fragment::stored};
use crate::{
    emit::{Access, Builder, OperandKind, Result},
    ir::TypeExt,
    target::{ElementType, Layout, Mma, Operand},
};
use melior::ir::{Value, ValueLike};

/// Slots of a lane that are neighbours in memory.
struct Run<'c, 'a> {
    pointer: Value<'c, 'a>,
    /// In stored elements.
    length: u32,
    access: Access,
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    pub(super) fn load_single(
        &self,
        mma: Mma,
        operand: Operand,
        view: MatrixView<'c, 'a>,
    ) -> Result<Value<'c, 'a>> {
        let Some(layout) = mma.layout(operand) else {
            return Ok(self.gather(&self.backend().load_opaque(self, mma, operand, view)?));
        };
        let (element, mut elements) = (self.cx().element(stored(mma.element_type(operand))), Vec::new());
        for run in self.runs(mma, operand, layout, view)? {
            elements.extend(self.elements(self.load_with(
                self.carrier(element, run.length),
                run.pointer,
                run.access,
            )?));
        }
        Ok(self.gather(&elements))
    }

    pub(super) fn store_single(&self, fragment: Fragment<'c, 'a>, view: MatrixView<'c, 'a>) -> Result<()> {
        let Fragment { mma, operand, value, .. } = fragment;
        let Some(layout) = mma.layout(operand) else {
            return self.backend().store_opaque(self, fragment, view);
        };
        let mut elements = self.elements(value).into_iter();
        for run in self.runs(mma, operand, layout, view)? {
            let part: Vec<_> = elements.by_ref().take(run.length as usize).collect();
            self.store_with(
                if let [single] = part[..] { single } else { self.gather(&part) },
                run.pointer,
                run.access,
            )?;
        }
        Ok(())
    }

    fn runs(
        &self,
        mma: Mma,
        operand: Operand,
        layout: &Layout,
        view: MatrixView<'c, 'a>,
    ) -> Result<Vec<Run<'c, 'a>>> {
        let [major, minor] = view.order.arrange([1, 2]);
        let (element, extent) = (mma.element_type(operand), mma.extent(operand));
        let (bits, unit) = (element.bits(), stored(element));
        let place = |lane, slot| {
            let coordinate: [u32; 3] = layout.coordinate(lane, slot);
            (coordinate[0] * extent[major] + coordinate[major], coordinate[minor])
        };
        let mut slots: Vec<(u32, u32)> = Vec::new();
        for slot in 0..layout.slots() {
            match slots.last_mut() {
                Some((first, count))
                    if place(0, slot) == (place(0, *first).0, place(0, *first).1 + *count) =>
                {
                    *count += 1
                }
                _ => slots.push((slot, 1)),
            }
        }
        if slots.iter().any(|(_, count)| count * bits % 8 != 0) {
            return Err(OperandKind::Layout.error(
                format!("{operand} of {mma}"),
                "a matrix that is contiguous along K",
                format!("{:?}", view.order),
            ));
        }

        let index = view.leading_dimension.r#type();
        let constant = |value: u32| self.int(index, value.into());
        let lane = self.resize(self.lane_id()?, index.scalar_bits().unwrap_or(32));
        let mut own = [constant(0); 3];
        let skipped = 3 - layout.lanes.len();
        for d in (0..layout.lanes.len()).filter(|&d| layout.lanes[d] > 1) {
            let along = self.rem(self.div(lane, constant(layout.lane_strides[d])), constant(layout.lanes[d]));
            own[skipped + d] = self.mul(along, constant(layout.element[d]));
        }
        let own_major = self.add(self.mul(own[0], constant(extent[major])), own[major]);
        let own_start = self.add(self.mul(own_major, view.leading_dimension), own[minor]);

        let run = |&(first, count): &(u32, u32)| {
            let (row, column) = place(0, first);
            let mut start = self
                .add(own_start, self.add(self.mul(constant(row), view.leading_dimension), constant(column)));
            if bits < 8 {
                start = self.div(self.mul(start, constant(bits)), constant(8));
            }
            // The alignment that every lane's offset within its row keeps.
            let offsets =
                (0..mma.subgroup_size()).fold(0, |all, lane| all | (place(lane, first).1 * bits / 8));
            let alignment =
                (1 << (offsets | view.alignment.unwrap_or(1)).trailing_zeros()).max(unit.bits() / 8);
            let pointer = self.offset(view.pointer, self.cx().element(unit), start)?;
            Ok(Run {
                pointer,
                length: count * bits / ElementType::bits(unit),
                access: Access::default().aligned(alignment),
            })
        };
        slots.iter().map(run).collect()
    }
}
