//! A function gets its parameters in registers, and a kernel from constant memory.

use super::{
    address::space_of,
    memory::Place,
    reader::{Reader, Reading},
};
use crate::{
    llvm::{
        Value,
        read::function::{Parameter, Passing, parameters},
        types::Type,
    },
    sim::{
        code::{
            access::{Access, Space},
            instruction::{Pointer, Special},
            note::{Note, Notes, PointerParameter, Provenance},
        },
        read::{call::Operand, error::ReadError},
    },
};
use std::ops::Range;

/// Far more than any driver passes.
const KERNEL_PARAMETER_BYTES: u64 = 1 << 26;

impl<'l> Reader<'_, 'l> {
    pub fn function_parameters(&mut self, function: Value<'l>) -> Reading<()> {
        for parameter in parameters(function) {
            let mut operand = self.filled(parameter.value, |b, _| b.parameter())?;
            if let Passing::Copy(pointee) = parameter.passing {
                operand =
                    self.copy(&parameter, pointee, (space_of(operand.scalars[0])?, operand.regs[0].into()))?;
            }
            self.define(parameter.value, operand);
        }
        self.note_promises(function)
    }

    /// Marks the origin of each pointer parameter, if any of them comes with a promise.
    fn note_promises(&mut self, function: Value<'l>) -> Reading<()> {
        let all = parameters(function);
        let promises = |it: &Parameter| it.is_noalias || it.is_read_only || it.alignment.is_some();
        if self.b.module.notes == Notes::Dropped || !all.iter().any(promises) {
            return Ok(());
        }
        for (index, parameter) in
            all.iter().enumerate().filter(|(_, it)| matches!(it.passing, Passing::Direct))
        {
            let operand = self.operand(parameter.value)?;
            let Some((_, pointer)) = operand.pointer() else { continue };
            let earlier = &self.b.module.pointer_parameters;
            let provenance = match function.is_kernel() {
                true => Provenance::of_kernel(
                    earlier.iter().rev().take_while(|it| it.function == self.b.function()).count(),
                ),
                false => Provenance::of_function(
                    earlier.iter().filter(|it| it.provenance.is_of_function()).count(),
                ),
            };
            let Some(provenance) = provenance else { break };
            let noted = PointerParameter {
                provenance,
                function: self.b.function(),
                index,
                name: parameter.value.name().into(),
                is_noalias: parameter.is_noalias,
                is_read_only: parameter.is_read_only,
                alignment: parameter.alignment.unwrap_or(1),
            };
            self.b.module.pointer_parameters.push(noted);
            self.b.note(Note::Parameter(provenance), &[pointer.address]);
            let origin = Some(self.b.compute([pointer.address], move |[address]| provenance.mark(address)));
            self.define(parameter.value, Operand { origin, ..operand });
        }
        Ok(())
    }

    /// Returns the bytes of each.
    pub fn kernel_parameters(&mut self, kernel: Value<'l>) -> Reading<Vec<Range<usize>>> {
        self.b.describe("a read of a parameter");
        let (all, mut places, mut end) = (Pointer::from(self.b.read(Special::Parameters)), Vec::new(), 0_u64);
        for parameter in parameters(kernel) {
            let (size, alignment) = match parameter.passing {
                Passing::Direct => self.symbols.types.measure(Type::of(parameter.value))?,
                Passing::Copy(pointee) | Passing::Reference(pointee) => {
                    let (size, alignment) = self.symbols.types.measure(pointee)?;
                    (size, parameter.alignment.unwrap_or(alignment))
                }
            };
            let start = end.next_multiple_of(alignment);
            end = start.saturating_add(size);
            if end > KERNEL_PARAMETER_BYTES {
                return Err(ReadError::Invalid(format!(
                    "the parameters of `{}` have over {KERNEL_PARAMETER_BYTES} bytes; pass a buffer instead",
                    kernel.name()
                )));
            }
            places.push(start as usize..end as usize);
            let (pointer, scalars) =
                (self.b.offset(all, start.cast_signed()), self.scalars(parameter.value)?);
            let regs = match parameter.passing {
                Passing::Direct => self
                    .load(parameter.value, Place { access: Access::plain(Space::Constant, 1, 1), pointer })?,
                Passing::Copy(pointee) => self.copy(&parameter, pointee, (Space::Constant, pointer))?.regs,
                Passing::Reference(_) => {
                    vec![self.cast_address(pointer.address, Space::Constant, scalars[0])?]
                }
            };
            self.define(parameter.value, Operand { scalars, regs, ..Operand::default() });
        }
        self.note_promises(kernel).map(|()| places)
    }

    fn copy(
        &mut self,
        parameter: &Parameter<'l>,
        pointee: Type<'l>,
        from: (Space, Pointer),
    ) -> Reading<Operand> {
        let (size, alignment) = self.symbols.types.measure(pointee)?;
        let (size, scalars) = (self.b.constant(size), self.scalars(parameter.value)?);
        let own =
            self.b.allocate(&parameter.value.name(), size, alignment.max(parameter.alignment.unwrap_or(1)));
        self.b.describe("the copy of a parameter");
        self.b.copy_bytes((Space::Private, own.into()), from, size);
        let regs = vec![self.cast_address(own, Space::Private, scalars[0])?];
        Ok(Operand { scalars, regs, ..Operand::default() })
    }
}
