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

    /// The elements in the order of their places.
    pub fn gather<T: Copy + Default>(&self, registers: &[Row], decode: impl Fn(u64) -> T) -> Vec<T> {
        let (mut elements, ones) = (vec![T::default(); self.layout.elements()], mask(self.element_bits));
        for (slot, register, shift) in self.slots() {
            let (row, room) = (&registers[register], self.register_bits - shift);
            for (lane, place) in self.layout.lanes.iter().enumerate() {
                let rest = if room < self.element_bits { registers[register + 1][lane] << room } else { 0 };
                elements[slot + place] = decode((row[lane] >> shift | rest) & ones);
            }
        }
        elements
    }

    pub fn scatter(&self, registers: &mut [Row], element_at: impl Fn(usize) -> u64) {
        let ones = mask(self.register_bits);
        registers.iter_mut().for_each(|row| row.fill(0));
        for (slot, register, shift) in self.slots() {
            let room = self.register_bits - shift;
            for (lane, place) in self.layout.lanes.iter().enumerate() {
                let bits = element_at(slot + place);
                registers[register][lane] |= bits << shift & ones;
                if room < self.element_bits {
                    registers[register + 1][lane] |= bits >> room;
                }
            }
        }
    }
}

/// The same matrix in another layout.
pub fn rearrange(b: &mut Builder, registers: &[Reg], from: Fragment, to: Fragment) -> Vec<Reg> {
    b.collective(Members::Whole, registers, to.registers(), move |wave| {
        let elements = from.gather(wave.inputs, |bits| bits);
        to.scatter(wave.outputs, |place| elements[place]);
        Ok(())
    })
}
