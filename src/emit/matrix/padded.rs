//! A matrix of a size that no instruction has, as one vector. Where a block is larger, it holds the matrix more than once.

use super::{
    Fragment, MatrixView,
    fragment::Kind,
    slots::Slots,
    spread::{Spread, Step, place},
    transport::Movers,
};
use crate::{
    emit::{Builder, Lanes, Predicate, Result},
    ir::TypeExt,
    target::{Mma, Operand},
};
use melior::ir::{Type, Value, ValueLike};

#[derive(Clone)]
pub(in crate::emit) struct Padded {
    kind: Kind,
    size: Step,
    spread: Spread,
}

impl Padded {
    /// The sizes are powers of two.
    pub fn new(mma: Mma, operand: Operand, size: Step) -> Result<Self> {
        let [_, rows, columns] = mma.extent(operand);
        let kind = Kind::block(mma, operand, [size[0].max(rows), size[1].max(columns)])?;
        Ok(Self { kind, size, spread: kind.spread()? })
    }

    pub fn mma(&self) -> Mma {
        self.kind.mma
    }

    /// That of a lane's vector.
    pub fn length(&self) -> u32 {
        1 << self.spread.slots.len()
    }

    fn is_beyond(&self, step: Step) -> bool {
        step[0] >= self.size[0] || step[1] >= self.size[1]
    }

    /// Whether the lane holds a part of the first copy.
    fn is_first<'c: 'a, 'a>(&self, b: &Builder<'c, 'a>) -> Result<Value<'c, 'a>> {
        let further =
            (0..).zip(&self.spread.lanes).filter(|(_, step)| self.is_beyond(**step)).map(|(bit, _)| 1 << bit);
        Ok(b.compare(Predicate::Equal, b.and(b.lane_id()?, b.i32(further.sum())), b.i32(0)))
    }

    pub fn load<'c: 'a, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        element: Type<'c>,
        view: MatrixView<'c, 'a>,
    ) -> Result<Value<'c, 'a>> {
        let repeating = self.spread.mapped(|step| if self.is_beyond(step) { [0; 2] } else { step });
        Ok(b.gather(&b.read(&view, &repeating, element, Movers::Threads(b.lane_id()?, None))?.elements(b)))
    }

    pub fn store<'c: 'a, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        vector: Value<'c, 'a>,
        view: MatrixView<'c, 'a>,
    ) -> Result<()> {
        let inside = (0..)
            .zip(b.built_from(vector))
            .filter(|&(slot, _)| !self.is_beyond(place(&self.spread.slots, slot)));
        let mut slots = Slots {
            spread: self.spread.clone(),
            element: vector.r#type().scalar(),
            values: inside.map(|(_, value)| value).collect(),
        };
        slots.spread.slots.retain(|&step| !self.is_beyond(step));
        // Other lanes may have loaded what this one stores.
        if self.kind.size() != self.size {
            b.with_lanes(Lanes::Full).subgroup_barrier()?;
        }
        b.if_then(self.is_first(b)?, |b| b.write(&view, &slots, Movers::Threads(b.lane_id()?, None)))
    }

    /// As an operand of `mma`. A factor has zeros in place of the further copies, which would count in a sum.
    pub fn fragment<'c: 'a, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        mma: Mma,
        vector: Value<'c, 'a>,
    ) -> Result<Fragment<'c, 'a>> {
        let mut slots = Slots::of_vectors(b, self.spread.clone(), &[vector]);
        if self.kind.operand != Operand::C && self.kind.size() != self.size {
            let (is_first, zero) = (self.is_first(b)?, b.make("llvm.mlir.zero", &[], slots.element));
            for (slot, value) in (0..).zip(&mut slots.values) {
                *value = if self.is_beyond(place(&self.spread.slots, slot)) {
                    zero
                } else {
                    b.select(is_first, *value, zero)
                };
            }
        }
        b.of_slots(Kind { mma, ..self.kind }, slots)
    }

    pub fn vector<'c: 'a, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        fragment: Fragment<'c, 'a>,
    ) -> Result<Value<'c, 'a>> {
        Ok(b.gather(&b.slots_of(&fragment)?.respread(b, &self.spread)?.elements(b)))
    }
}
