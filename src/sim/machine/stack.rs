//! One thread's private memory.

use super::{budget::Budget, global::Name, region::Region, shared::UNWRITTEN};
use crate::sim::{
    code::{
        access::PRIVATE_ADDRESSES,
        module::{Module, after_gap},
    },
    fault::{FaultKind, Stop},
};
use std::ops::Range;

/// NVIDIA's limit for a thread; AMD's is lower.
const BYTES: u64 = 512 << 10;
const GAP: u64 = 1 << 15;

#[derive(Default)]
pub struct Stack {
    bytes: Vec<u8>,
    /// Each one's address, its part of the bytes, and its site.
    allocations: Vec<(u64, Range<usize>, u32)>,
    /// How many allocations there were at each open call of a function that allocates.
    marks: Vec<usize>,
}

impl Stack {
    pub fn clear(&mut self) {
        self.marks.clear();
        self.restore(0);
    }

    pub fn allocate(
        &mut self,
        budget: &mut Budget,
        bytes: u64,
        alignment: u64,
        site: u32,
    ) -> Result<u64, Stop> {
        let end =
            self.allocations.last().map_or(PRIVATE_ADDRESSES.start, |(at, part, _)| at + part.len() as u64);
        let address = after_gap(end, GAP, alignment.clamp(16, 1 << 32).next_power_of_two());
        let (start, total) = (self.bytes.len(), bytes.saturating_add(self.bytes.len() as u64));
        if total > BYTES || address + bytes > PRIVATE_ADDRESSES.end {
            let (most, count) = (BYTES >> 10, self.allocations.len() + 1);
            let message = format!(
                "the thread's stack exceeds {most} KiB, or its addresses: it needs {total} bytes in {count} allocations"
            );
            return Err(Stop(FaultKind::StackOverflow, message));
        }
        budget.extend(&mut self.bytes, bytes as usize, UNWRITTEN)?;
        budget.extend(&mut self.allocations, 1, (address, start..total as usize, site))?;
        Ok(address)
    }

    pub fn save(&self) -> u64 {
        self.allocations.len() as u64
    }

    /// It frees nothing of a caller's.
    pub fn restore(&mut self, saved: u64) {
        self.allocations.truncate((saved as usize).max(self.marks.last().copied().unwrap_or(0)));
        self.bytes.truncate(self.allocations.last().map_or(0, |(_, part, _)| part.end));
    }

    pub fn enter(&mut self, budget: &mut Budget) -> Result<(), Stop> {
        budget.extend(&mut self.marks, 1, self.allocations.len())
    }

    pub fn leave(&mut self) {
        self.restore(0);
        self.marks.pop();
    }

    /// The last allocation that starts at or before an address.
    #[inline]
    pub fn below<'s>(&'s mut self, module: &'s Module, address: u64) -> Option<Region<'s>> {
        let index = self.allocations.partition_point(|&(start, ..)| start <= address).checked_sub(1)?;
        let (address, part, site) = self.allocations[index].clone();
        let name = Name::Other(&module.sites[site as usize].name);
        Some(Region::new(address, &mut self.bytes[part], name, false))
    }
}
