//! Which file reads each instruction.

use super::reader::{Reader, Reading};
use crate::{
    llvm::{Value, read::instruction::Instruction},
    sim::read::{
        call::{Call, Operand},
        error::ReadError,
        generic,
    },
};

impl<'l> Reader<'_, 'l> {
    /// The result of an instruction that does not end a block, or of a constant expression.
    pub fn compute(&mut self, value: Value<'l>, instruction: &Instruction<'l>) -> Reading<Operand> {
        let (scalars, mut sources) = (self.scalars(value)?, value.operands());
        if let Instruction::Call { alignments, .. } = instruction {
            sources.truncate(alignments.len());
        }
        let (mut operands, mut origin) = (self.operands(&sources)?, None);
        let regs = match (instruction, &mut operands[..]) {
            (Instruction::Compute(name), operands) => {
                match (&**name, &*operands) {
                    ("select", [condition, then, otherwise]) => {
                        if let (Some((_, then)), Some((_, otherwise))) = (then.pointer(), otherwise.pointer())
                        {
                            origin = Some(self.b.select(condition.regs[0], then.origin, otherwise.origin));
                        }
                    }
                    ("freeze", [frozen]) => origin = frozen.origin,
                    _ => {}
                }
                let call = Call { name, operands, result: &scalars, mode: self.mode };
                generic::instruction(&mut self.b, &call).ok_or_else(|| unknown_instruction(name, value))?
            }
            (Instruction::AddressSpaceCast, [pointers]) => return self.cast_pointers(pointers, scalars),
            (&Instruction::ElementPointer(pointee), operands) => {
                return self.element_pointers(pointee, (&sources, operands), scalars);
            }
            (Instruction::ExtractElement, [vector, index]) => {
                origin = vector.origin;
                self.extract_element(vector, index)
            }
            (Instruction::InsertElement, [vector, element, index]) => {
                self.insert_element(vector, element, index)
            }
            (Instruction::Shuffle(mask), [first, second]) => self.shuffle(first, second, mask),
            (Instruction::ExtractValue(path), [aggregate]) => {
                aggregate.regs[self.member_registers(sources[0], path)?].into()
            }
            (Instruction::InsertValue(path), [aggregate, member]) => {
                let mut regs = std::mem::take(&mut aggregate.regs);
                regs[self.member_registers(value, path)?].copy_from_slice(&member.regs);
                regs
            }
            (&Instruction::Allocate { element, alignment }, [count]) => {
                vec![self.allocate(&value.name(), element, count, alignment, scalars[0])?]
            }
            (&Instruction::Load(access), [pointer]) => {
                let place = self.place(value, access, pointer)?;
                self.load(value, place)?
            }
            (&Instruction::Store(access), [stored, pointer]) => {
                let place = self.place(value, access, pointer)?;
                self.store(sources[0], &stored.regs, place).map(|()| Vec::new())?
            }
            (&Instruction::Update(access, operation), [pointer, operand]) => {
                let place = self.place(value, access, pointer)?;
                self.update(operation, place, operand)
                    .ok_or_else(|| unknown_instruction("atomicrmw", value))?
            }
            (&Instruction::CompareAndSwap(access), [pointer, expected, new]) => {
                let place = self.place(value, access, pointer)?;
                self.compare_and_swap(place, expected, new)
                    .ok_or_else(|| unknown_instruction("cmpxchg", value))?
            }
            (&Instruction::Fence(ordering, scope), []) => {
                self.fence(value, ordering, scope).map(|()| Vec::new())?
            }
            (&Instruction::Call { callee, ref alignments }, arguments) => {
                arguments
                    .iter_mut()
                    .zip(alignments)
                    .for_each(|(argument, &alignment)| argument.alignment = alignment);
                self.call(value, callee, &sources, arguments, &scalars)?
            }
            (Instruction::Other(name), _) => {
                return Err(ReadError::unknown(format!("the instruction `{name}`")));
            }
            // `Body` reads phis and what ends a block, and the verifier has counted the operands.
            _ => {
                return Err(ReadError::unknown(format!(
                    "an instruction of the type `{}`",
                    value.signature()
                )));
            }
        };
        Ok(Operand { scalars, regs, origin, ..Operand::default() })
    }
}

fn unknown_instruction(name: &str, value: Value) -> ReadError {
    ReadError::unknown(format!("the instruction `{name}` of the type `{}`", value.signature()))
}
