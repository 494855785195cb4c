//! Taking vectors and aggregates apart and putting them together, which mostly only renames registers.

use super::reader::{Reader, Reading, undefined};
use crate::{
    llvm::{
        Value,
        types::{Type, TypeKind},
    },
    sim::{
        code::instruction::Reg,
        ops::integer::{
            convert::to_register,
            value::{Integer, Sign},
        },
        read::call::Operand,
    },
};
use std::{ops::Range, slice::Chunks};

fn elements(vector: &Operand) -> Chunks<'_, Reg> {
    vector.regs.chunks(vector.regs.len() / vector.scalars.len())
}

impl<'l> Reader<'_, 'l> {
    /// The registers of the member that a path of indices leads to.
    pub fn member_registers(&mut self, aggregate: Value<'l>, path: &[u32]) -> Reading<Range<usize>> {
        let (types, mut start, mut r#type) = (&mut self.symbols.types, 0, Type::of(aggregate));
        for &index in path {
            let (_, member) = types.member(r#type, index.into())?;
            start += match r#type.kind() {
                TypeKind::Struct(fields) => fields[..index as usize]
                    .iter()
                    .map(|&field| types.registers(field))
                    .sum::<Reading<usize>>()?,
                _ => index as usize * types.registers(member)?,
            };
            r#type = member;
        }
        Ok(start..start + types.registers(r#type)?)
    }

    /// An unsigned integer in one register.
    pub fn count(&mut self, integer: &Operand) -> Reg {
        to_register(
            &mut self.b,
            Sign::Unsigned,
            Integer { bits: integer.scalars[0].bits(), regs: &integer.regs },
        )
    }

    fn undefined_element(&mut self, vector: &Operand) -> Vec<Reg> {
        vector.scalars[0].limbs().map(|bits| undefined(&mut self.b, bits)).collect()
    }

    /// Replaces `kept` with `chosen` in the lanes where `index` is `number`.
    fn choose(&mut self, index: Reg, number: u64, chosen: &[Reg], kept: &mut [Reg]) {
        let known = self.b.value_of(index);
        for (&chosen, kept) in chosen.iter().zip(kept) {
            *kept = match known {
                Some(index) if index == number => chosen,
                Some(_) => *kept,
                None => self.b.compute(
                    [index, chosen, *kept],
                    move |[index, a, b]| if index == number { a } else { b },
                ),
            };
        }
    }

    pub fn extract_element(&mut self, vector: &Operand, index: &Operand) -> Vec<Reg> {
        let (index, mut result) = (self.count(index), self.undefined_element(vector));
        (0..)
            .zip(elements(vector))
            .for_each(|(number, element)| self.choose(index, number, element, &mut result));
        result
    }

    pub fn insert_element(&mut self, vector: &Operand, new: &Operand, index: &Operand) -> Vec<Reg> {
        let (index, mut result) = (self.count(index), vector.regs.clone());
        (0..)
            .zip(result.chunks_mut(new.regs.len()))
            .for_each(|(number, old)| self.choose(index, number, &new.regs, old));
        result
    }

    pub fn shuffle(&mut self, first: &Operand, second: &Operand, mask: &[Option<usize>]) -> Vec<Reg> {
        let (all, poison): (Vec<_>, _) =
            (elements(first).chain(elements(second)).collect(), self.undefined_element(first));
        mask.iter().flat_map(|index| index.map_or(&poison[..], |index| all[index])).copied().collect()
    }
}
