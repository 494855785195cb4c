//! The instructions that move a spread matrix between memory and registers. Steps are in the memory's order here.

use super::spread::{Spread, Step};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Load,
    Store,
}

/// A bit of the number of the lane, or of the slot, that holds an element.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bit {
    Lane(usize),
    Slot(usize),
}

/// An instruction with which a lane addresses elements that other lanes hold. It covers a lane's first slots.
#[derive(Clone)]
pub(crate) struct Transfer {
    pub name: String,
    /// What tells apart the neighbours after one address.
    pub run: Vec<Bit>,
    /// What each bit of the addressing lane's number stands for.
    pub addresses: Vec<Bit>,
    /// The 32-bit registers of each lane.
    pub words: u32,
}

pub struct Plan {
    pub transfer: Option<Transfer>,
    /// The steps from one lane's address to another's.
    pub lanes: Vec<Step>,
    /// The bits of a slot's number that one instruction covers, and the others.
    pub inner: Vec<usize>,
    pub outer: Vec<usize>,
    /// How many bytes follow each address.
    pub bytes: u32,
}

impl Plan {
    /// The widest access that an alignment allows.
    pub fn new(spread: &Spread, element_bytes: u32, alignment: u32, transfers: Vec<Transfer>) -> Self {
        let step = |bit: &Bit| match *bit {
            Bit::Lane(index) => spread.lanes.get(index).copied(),
            Bit::Slot(index) => spread.slots.get(index).copied(),
        };
        let by_transfer = transfers.into_iter().find_map(|transfer| {
            let bytes = element_bytes << transfer.run.len();
            let is_run = (0..).zip(&transfer.run).all(|(index, bit)| step(bit) == Some([0, 1 << index]));
            let lanes = transfer
                .addresses
                .iter()
                .map(step)
                .collect::<Option<_>>()
                .filter(|_| is_run && bytes <= alignment)?;
            let inner = (0..(4 * transfer.words / element_bytes).ilog2() as usize).collect();
            Some((Some(transfer), lanes, inner, bytes))
        });
        let (transfer, lanes, inner, bytes): (_, _, Vec<_>, _) = by_transfer.unwrap_or_else(|| {
            let neighbour = |bit: u32| spread.slots.iter().position(|&step| step == [0, 1 << bit]);
            let inner: Vec<_> =
                (0..(alignment.min(16) / element_bytes).max(1).ilog2()).map_while(neighbour).collect();
            (None, spread.lanes.clone(), inner.clone(), element_bytes << inner.len())
        });
        let outer = (0..spread.slots.len()).filter(|bit| !inner.contains(bit)).collect();
        Self { transfer, lanes, inner, outer, bytes }
    }

    /// The first slot of each instruction.
    pub fn first_slots(&self) -> impl Iterator<Item = u32> {
        (0..1 << self.outer.len()).map(|number| deposit(number, &self.outer))
    }
}

/// A number whose bits are moved to these places.
pub fn deposit(number: u32, places: &[usize]) -> u32 {
    (0..).zip(places).map(|(bit, place)| (number >> bit & 1) << place).sum()
}
