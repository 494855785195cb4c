//! Calls of functions, intrinsics and inline assembly.

use super::reader::{Reader, Reading};
use crate::{
    llvm::{
        Value,
        read::{constant::Constant, function::assumed_alignments},
    },
    lower::marks::Mark,
    sim::{
        code::{
            instruction::Reg,
            note::{Note, Presence},
        },
        ops::bits::regroup,
        read::{
            amd_matrix, amdgcn,
            call::{Call, Operand, Scalar, limbs},
            driver,
            error::ReadError,
            generic, library,
            processor::Processor,
        },
    },
};

impl<'l> Reader<'_, 'l> {
    pub fn call(
        &mut self,
        site: Value<'l>,
        callee: Value<'l>,
        arguments: &[Value<'l>],
        operands: &[Operand],
        result: &[Scalar],
    ) -> Reading<Vec<Reg>> {
        let (name, results) = (callee.name(), limbs(result).len());
        for pair in assumed_alignments(site) {
            let inputs = self.operands(&pair)?;
            self.b.note(Note::Alignment, &[inputs[0].regs[0], inputs[1].regs[0]]);
        }
        let call = &Call { name: &name, operands, result, mode: self.mode };
        if let Some((mark, subject)) = Mark::of_function(&name) {
            self.b.describe(&if subject.is_empty() { "a memref".into() } else { format!("`{subject}`") });
            return self
                .mark(mark, &registers(operands))
                .ok_or_else(|| ReadError::unknown(format!("`{name}`")));
        }
        let (description, regs) = match Constant::of(callee) {
            Constant::Assembly { text, constraints } => {
                let description = format!("the inline assembly `{}`", text.trim());
                self.b.describe(&description);
                (description, self.assembly(&text, &constraints, call)?)
            }
            Constant::Function if callee.is_declaration() => {
                let description = format!("`{name}`");
                self.b.describe(&description);
                let regs = match callee.is_intrinsic() {
                    true if name.starts_with("llvm.nvvm.") => self.nvvm(site, arguments, call)?,
                    true => self.intrinsic(call),
                    // Only a name that LLVM knows has had its types checked.
                    false if name.starts_with("llvm.") => None,
                    false => self.external(call),
                };
                (description, regs)
            }
            Constant::Function => {
                self.b.describe("a call");
                let id = self.function_id(callee);
                return Ok(self.b.call(id, &registers(operands), results));
            }
            _ => {
                self.b.describe("a call");
                let address = self.operand(callee)?.regs[0];
                return Ok(self.b.call_indirect(address, &registers(operands), results));
            }
        };
        regs.filter(|regs| regs.len() == results).ok_or_else(|| ReadError::unknown(description))
    }

    fn mark(&mut self, mark: Mark, inputs: &[Reg]) -> Option<Vec<Reg>> {
        let note = match (mark, inputs.len()) {
            (Mark::Index, 4) => Note::Index,
            (Mark::Full, 0) => Note::Presence(Presence::Full),
            (Mark::Leading, 0) => Note::Presence(Presence::Leading),
            (Mark::Uniform, 0) => Note::Presence(Presence::Uniform),
            _ => return None,
        };
        self.b.note(note, inputs);
        Some(Vec::new())
    }

    fn assembly(&mut self, text: &str, constraints: &str, call: &Call) -> Reading<Option<Vec<Reg>>> {
        match self.mode.processor {
            Processor::Nvidia(_) => {
                // A variable gets its address on first use. A word may only look like one, so no error is due yet.
                for word in text.split(|c: char| !c.is_ascii_alphanumeric() && !"_$".contains(c)) {
                    if let Some(&variable) = self.symbols.named.get(word) {
                        _ = self.operand(variable);
                    }
                }
                self.inline.assembly(&mut self.b, text, constraints, call).map(Some)
            }
            Processor::Amd(_) => Ok(amdgcn::assembly(&mut self.b, text, constraints, call)),
        }
    }

    fn intrinsic(&mut self, call: &Call) -> Option<Vec<Reg>> {
        let b = &mut self.b;
        match call.name.starts_with("llvm.amdgcn.") {
            true => amdgcn::call(b, call).or_else(|| amd_matrix::call(b, call)),
            false => generic::intrinsic(b, call),
        }
    }

    /// A function of a vendor's library or driver.
    fn external(&mut self, call: &Call) -> Option<Vec<Reg>> {
        let b = &mut self.b;
        library::call(b, call).or_else(|| match call.mode.processor {
            Processor::Nvidia(_) => {
                let results = driver::call(b, call.name, &registers(call.operands))?;
                Some(regroup(
                    b,
                    &results.into_iter().map(|reg| (reg, 64)).collect::<Vec<_>>(),
                    &limbs(call.result),
                ))
            }
            Processor::Amd(_) => amdgcn::call(b, call),
        })
    }
}

fn registers(operands: &[Operand]) -> Vec<Reg> {
    operands.iter().flat_map(|operand| &operand.regs).copied().collect()
}
