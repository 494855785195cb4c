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
        let regs = match *instruction {
            Instruction::Compute(ref name) => {
                if let ("select", [condition, then, otherwise]) = (&**name, &operands[..])
                    && let (Some((_, then)), Some((_, otherwise))) = (then.pointer(), otherwise.pointer())
                {
                    origin = Some(self.b.select(condition.regs[0], then.origin, otherwise.origin));
                } else if name == "freeze" {
                    origin = operands[0].origin;
                }
                let call = Call { name, operands: &operands, result: &scalars, mode: self.mode };
                generic::instruction(&mut self.b, &call).ok_or_else(|| unknown_instruction(name, value))?
            }
            Instruction::AddressSpaceCast => return self.cast_pointers(&operands[0], scalars),
            Instruction::ElementPointer(pointee) => {
                return self.element_pointers(pointee, &operands, scalars);
            }
            Instruction::ExtractElement => {
                origin = operands[0].origin;
                self.extract_element(&operands[0], &operands[1])
            }
            Instruction::InsertElement => self.insert_element(&operands[0], &operands[1], &operands[2]),
            Instruction::Shuffle(ref mask) => self.shuffle(&operands[0], &operands[1], mask),
            Instruction::ExtractValue(ref path) => {
                operands[0].regs[self.member_registers(sources[0], path)?].into()
            }
            Instruction::InsertValue(ref path) => {
                let mut regs = std::mem::take(&mut operands[0].regs);
                regs[self.member_registers(sources[0], path)?].copy_from_slice(&operands[1].regs);
                regs
            }
            Instruction::Allocate { element, alignment } => {
                vec![self.allocate(element, &operands[0], alignment, scalars[0])?]
            }
            Instruction::Load(access) => {
                let place = self.place(value, access, &operands[0])?;
                self.load(value, place)?
            }
            Instruction::Store(access) => {
                let place = self.place(value, access, &operands[1])?;
                self.store(sources[0], &operands[0].regs, place).map(|()| Vec::new())?
            }
            Instruction::Update(access, operation) => {
                let place = self.place(value, access, &operands[0])?;
                self.update(operation, place, &operands[1])
                    .ok_or_else(|| unknown_instruction("atomicrmw", value))?
            }
            Instruction::CompareAndSwap(access) => {
                let place = self.place(value, access, &operands[0])?;
                (self.compare_and_swap(place, &operands[1], &operands[2]))
                    .ok_or_else(|| unknown_instruction("cmpxchg", value))?
            }
            Instruction::Fence(ordering, scope) => self.fence(value, ordering, scope).map(|()| Vec::new())?,
            Instruction::Call { callee, ref alignments } => {
                operands
                    .iter_mut()
                    .zip(alignments)
                    .for_each(|(operand, &alignment)| operand.alignment = alignment);
                self.call(value, callee, &sources, &operands, &scalars)?
            }
            Instruction::Other(ref name) => {
                return Err(ReadError::unknown(format!("the instruction `{name}`")));
            }
            Instruction::Phi
            | Instruction::Jump(_)
            | Instruction::Branch { .. }
            | Instruction::Switch { .. }
            | Instruction::Return
            | Instruction::Unreachable => unreachable!("`Body` reads these, and no constant is one"),
        };
        Ok(Operand { scalars, regs, origin, ..Operand::default() })
    }
}

fn unknown_instruction(name: &str, value: Value) -> ReadError {
    ReadError::unknown(format!("the instruction `{name}` of the type `{}`", value.signature()))
}
