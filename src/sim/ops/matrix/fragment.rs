//! A matrix in registers, and moving its elements between lanes.

use super::layout::Layout;
use crate::sim::{
    code::{builder::Builder, instruction::Reg, lanes::Row, together::Members},
    ops::bits::mask,
};

/// Slots of `element_bits` are packed from the low bits up into registers of `register_bits`, which is no less.
#[derive(Clone)]
pub struct Fragment {
    pub layout: Layout,
    pub element_bits: u32,
    pub register_bits: u32,
}

impl Fragment {
    pub fn registers(&self) -> usize {
        (self.layout.slots.len() * self.element_bits as usize).div_ceil(self.register_bits as usize)
    }

    /// Each slot's place, its register, and its first bit in that.
    fn slots(&self) -> impl Iterator<Item = (usize, usize, u32)> {
        let starts = (0..).step_by(self.element_bits as usize);
        let locate = |(&place, start): (&usize, u32)| {
            (place, (start / self.register_bits) as usize, start % self.register_bits)
        };
        self.layout.slots.iter().zip(starts).map(locate)
    }

    /// The bits of the elements, in the order of their places.
    pub fn gather(&self, registers: &[Row]) -> Vec<u64> {
        let (mut elements, ones) = (vec![0; self.layout.elements()], mask(self.element_bits));
        for (slot, register, shift) in self.slots() {
            let (of_slot, room) = (&mut elements[slot..], self.register_bits - shift);
            for (&place, bits) in self.layout.lanes.iter().zip(&registers[register]) {
                of_slot[place] = bits >> shift & ones;
            }
            if room < self.element_bits {
                for (&place, bits) in self.layout.lanes.iter().zip(&registers[register + 1]) {
                    of_slot[place] |= bits << room & ones;
                }
            }
        }
        elements
    }

    /// The registers must be zero.
    pub fn scatter(&self, elements: &[u64], registers: &mut [Row]) {
        let ones = mask(self.register_bits);
        for (slot, register, shift) in self.slots() {
            let (of_slot, room) = (&elements[slot..], self.register_bits - shift);
            for (&place, bits) in self.layout.lanes.iter().zip(&mut registers[register]) {
                *bits |= of_slot[place] << shift & ones;
            }
            if room < self.element_bits {
                for (&place, bits) in self.layout.lanes.iter().zip(&mut registers[register + 1]) {
                    *bits |= of_slot[place] >> room;
                }
            }
        }
    }
}

/// The same matrix in another layout.
pub fn rearrange(b: &mut Builder, registers: &[Reg], from: Fragment, to: Fragment) -> Vec<Reg> {
    b.collective(Members::Whole, registers, to.registers(), move |wave| {
        to.scatter(&from.gather(wave.inputs), wave.outputs);
        Ok(())
    })
}
