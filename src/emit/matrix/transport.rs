//! Moves a spread matrix between registers and a view, in the widest accesses that there are.

use super::{
    Direction, MatrixView,
    addresses::{Accessors, Addresses},
    plan::{Plan, deposit},
    slots::{Slots, bits_in_word},
    spread::{Spread, place},
};
use crate::{
    emit::{AddressSpace, Builder, OperandKind, Result},
    ir::{Op, OpExt, TypeExt, llvm_dialect::alias_scopes, uses::owner_of},
};
use melior::ir::{Type, Value};

/// The alias scope of a pipeline's copies. Without it, LLVM has each read of LDS wait for all loads to LDS.
pub(super) const COPIES_IN_FLIGHT: &str = "gputarget.copies_in_flight";

/// Who moves a matrix.
#[derive(Clone, Copy)]
pub(super) enum Movers<'c, 'a> {
    /// All lanes of a subgroup together.
    Subgroup,
    /// Each thread alone, with its number in the spread and whether the view exists at all.
    Threads(Value<'c, 'a>, Option<Value<'c, 'a>>),
}

pub(super) struct Route<'c, 'a> {
    pub plan: Plan,
    pub addresses: Addresses<'c, 'a>,
    /// In the memory's order.
    pub spread: Spread,
    /// How many bits of a slot's number are within one of the values that move.
    packed: usize,
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    pub(super) fn bytes_of(&self, element: Type<'c>) -> Result<u32> {
        match element.scalar_bits().filter(|_| crate::emit::is_number(element)) {
            Some(bits @ (8 | 16 | 32 | 64)) => Ok(bits / 8),
            _ => {
                Err(OperandKind::Type.error("a matrix in memory", "numbers of 8, 16, 32 or 64 bits", element))
            }
        }
    }

    pub(super) fn plan(
        &self,
        view: &MatrixView<'c, 'a>,
        spread: &Spread,
        bytes: u32,
        together: Option<Direction>,
    ) -> Plan {
        let together = together.filter(|_| view.is_in(AddressSpace::Workgroup));
        let transfers =
            together.map(|direction| self.backend().transfers(self.target(), direction, 8 * bytes));
        let alignment = view.alignment.unwrap_or(bytes);
        Plan::new(
            &spread.mapped(|step| view.order.arrange(step)),
            bytes,
            alignment,
            transfers.unwrap_or_default(),
        )
    }

    pub(super) fn route(
        &self,
        view: &MatrixView<'c, 'a>,
        (spread, element): (&Spread, Type<'c>),
        movers: Movers<'c, 'a>,
        direction: Direction,
    ) -> Result<Route<'c, 'a>> {
        let bytes = self.bytes_of(element)?;
        if let Some(tile) = view.tile.filter(|tile| tile.element != element) {
            return Err(OperandKind::Type.error(
                "this tile",
                format!("elements of {}", tile.element),
                element,
            ));
        }
        let (number, exists, together) = match movers {
            Movers::Subgroup => (self.lane_id()?, None, Some(direction)),
            Movers::Threads(number, exists) => (number, exists, None),
        };
        let (plan, spread) =
            (self.plan(view, spread, bytes, together), spread.mapped(|step| view.order.arrange(step)));
        self.check_edge(view, plan.bytes / bytes)?;
        let size = [0, 1]
            .map(|side| spread.lanes.iter().chain(&spread.slots).fold(0, |all, step| all | step[side]) + 1);
        let addresses =
            self.addresses(view, bytes, Accessors { number, steps: &plan.lanes, size, exists })?;
        let in_word = bits_in_word(element);
        let packed = if plan.inner.iter().copied().take(in_word).eq(0..in_word) { in_word } else { 0 };
        Ok(Route { plan, addresses, spread, packed })
    }

    pub(super) fn read(
        &self,
        view: &MatrixView<'c, 'a>,
        spread: &Spread,
        element: Type<'c>,
        movers: Movers<'c, 'a>,
    ) -> Result<Slots<'c, 'a>> {
        let mut route = self.route(view, (spread, element), movers, Direction::Load)?;
        let unit = if route.packed > 0 { self.cx().i32() } else { element };
        let mut values = vec![None; 1 << (spread.slots.len() - route.packed)];
        for first in route.plan.first_slots() {
            let (step, places) = (place(&route.spread.slots, first), route.places(first));
            let (read, units) = match &route.plan.transfer {
                Some(transfer) => {
                    self.stay_convergent();
                    let (read, words) =
                        self.backend().transfer(self, transfer, route.addresses.pointer(self, step)?, &[])?;
                    (Some(read), words.into_iter().map(|word| self.bitcast(word, unit)).collect())
                }
                None => {
                    let loaded = self
                        .load_at(self.carrier(unit, places.len() as u32), route.addresses.at(self, step)?)?;
                    (owner_of(loaded), self.elements(loaded))
                }
            };
            if let Some(read) = read.filter(|_| view.tile.is_some_and(|tile| tile.has_landed)) {
                self.set_scope(read, "noalias_scopes");
            }
            places.into_iter().zip(units).for_each(|(place, unit)| values[place] = Some(unit));
        }
        Ok(Slots { spread: spread.clone(), element, values: values.into_iter().flatten().collect() })
    }

    pub(super) fn write(
        &self,
        view: &MatrixView<'c, 'a>,
        slots: &Slots<'c, 'a>,
        movers: Movers<'c, 'a>,
    ) -> Result<()> {
        let slots = slots.regrouped(self, (0..).map(|bit| view.order.arrange([0, 1 << bit])));
        let mut route = self.route(view, (&slots.spread, slots.element), movers, Direction::Store)?;
        let values = if route.packed > 0 { slots.words(self) } else { slots.elements(self) };
        for first in route.plan.first_slots() {
            let step = place(&route.spread.slots, first);
            let units: Vec<_> = route.places(first).into_iter().map(|place| values[place]).collect();
            match (&route.plan.transfer, &units[..]) {
                (Some(transfer), _) => {
                    self.stay_convergent();
                    let words: Vec<_> =
                        units.iter().map(|&unit| self.bitcast(unit, self.cx().i32())).collect();
                    self.backend().transfer(self, transfer, route.addresses.pointer(self, step)?, &words)?;
                }
                (None, &[unit]) => self.store_at(unit, route.addresses.at(self, step)?)?,
                (None, _) => self.store_at(self.gather(&units), route.addresses.at(self, step)?)?,
            }
        }
        Ok(())
    }

    pub(super) fn set_scope(&self, access: Op<'c, 'a>, attribute: &str) {
        access.set(attribute, alias_scopes(self.cx(), COPIES_IN_FLIGHT));
    }
}

impl Route<'_, '_> {
    /// Which of a lane's values one instruction moves.
    fn places(&self, first: u32) -> Vec<usize> {
        let slots = (0..1 << self.plan.inner.len()).step_by(1 << self.packed);
        slots.map(|slot| ((first | deposit(slot, &self.plan.inner)) >> self.packed) as usize).collect()
    }
}
