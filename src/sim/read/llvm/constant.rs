//! Constants, as registers and as a variable's first bytes, and the addresses of symbols.

use super::{
    reader::{Pending, Reader, Reading, undefined},
    types::unknown_type,
};
use crate::{
    llvm::{
        Value,
        read::{
            constant::{Constant, Variable},
            instruction::Instruction,
        },
        types::{Type, TypeKind},
    },
    sim::{
        code::{access::Space, instruction::FunctionId, module::Module},
        ops::bits::{from_bytes, mask, regroup},
        read::{call::Operand, error::ReadError},
    },
};
use num_bigint::BigInt;

impl<'l> Reader<'_, 'l> {
    pub fn constant(&mut self, value: Value<'l>) -> Reading<Operand> {
        match Constant::of(value) {
            Constant::Zero => self.filled(value, |b, _| b.constant(0)),
            Constant::Undefined => self.filled(value, undefined),
            Constant::Bits(mut rest) => self.filled(value, |b, bits| {
                let low = &rest & BigInt::from(mask(bits));
                rest >>= bits;
                b.constant(low.iter_u64_digits().next().unwrap_or(0))
            }),
            Constant::Data(mut rest) => self.filled(value, |b, bits| {
                b.constant(rest.split_off(..bits as usize / 8).map_or(0, from_bytes))
            }),
            Constant::Members(members) => {
                let scalars = self.scalars(value)?;
                let regs = self.operands(&members)?.into_iter().flat_map(|member| member.regs).collect();
                Ok(Operand { scalars, regs, ..Operand::default() })
            }
            Constant::Expression => match Instruction::of(value) {
                Some(instruction) => self.compute(value, &instruction),
                None => Err(unknown_constant(value)),
            },
            Constant::Function => {
                let address = Module::address_of(self.function_id(value));
                self.filled(value, |b, _| b.constant(address))
            }
            Constant::Variable(variable) => {
                let address = self.variable_address(value, &variable)?;
                self.filled(value, |b, _| b.constant(address))
            }
            Constant::Alias(aliasee) => self.operand(aliasee),
            Constant::Metadata(text) => Ok(Operand { text, ..Operand::default() }),
            Constant::Assembly { .. } | Constant::Other => Err(unknown_constant(value)),
        }
    }

    pub fn function_id(&mut self, function: Value<'l>) -> FunctionId {
        *self.symbols.functions.entry(function).or_insert_with(|| {
            let id = self.b.module.declare(&function.name());
            if !function.is_declaration() {
                self.symbols.pending.push(Pending::Function(function, id));
            }
            id
        })
    }

    fn variable_address(&mut self, global: Value<'l>, variable: &Variable<'l>) -> Reading<u64> {
        if let Some(&address) = self.symbols.variables.get(&global) {
            return Ok(address);
        }
        let (name, space) = (global.name(), self.scalars(global)?[0].space());
        let space = match (space, variable.initializer) {
            (Some(Space::Shared), None) => return Ok(Module::DYNAMIC_SHARED),
            (_, None) => return Err(ReadError::unknown(format!("the undefined variable `{name}`"))),
            (None | Some(Space::Private), _) => {
                return Err(ReadError::unknown(format!("the address space of the variable `{name}`")));
            }
            (Some(Space::Global | Space::Generic), _) if variable.is_constant => Space::Constant,
            (Some(space), _) => space,
        };
        let (bytes, alignment) = self.symbols.types.measure(variable.holds)?;
        let address = match (space, bytes) {
            (Space::Shared, 0) => Module::DYNAMIC_SHARED,
            _ => (self.b.module.add_variable(&name, space, bytes, alignment.max(variable.alignment)))
                .map_err(ReadError::Invalid)?,
        };
        self.symbols.variables.insert(global, address);
        let initializer = variable.initializer.filter(|_| space != Space::Shared);
        self.symbols.pending.extend(initializer.map(|constant| Pending::Initializer(constant, address)));
        Ok(address)
    }

    /// Lengthens `contents` with zeros as far as it must.
    pub fn write_constant(&mut self, value: Value<'l>, offset: u64, contents: &mut Vec<u8>) -> Reading<()> {
        let r#type = Type::of(value);
        let bytes = match (Constant::of(value), r#type.kind()) {
            (Constant::Zero | Constant::Undefined, _) => return Ok(()),
            (Constant::Data(bytes), _) => bytes.to_vec(),
            (Constant::Members(members), TypeKind::Array(..) | TypeKind::Struct(_)) => {
                for (index, member) in (0..).zip(members) {
                    let (start, _) = self.symbols.types.member(r#type, index)?;
                    self.write_constant(member, offset + start, contents)?;
                }
                return Ok(());
            }
            (_, TypeKind::Array(..) | TypeKind::Struct(_)) => return Err(unknown_type(r#type)),
            _ => {
                let limbs = self.constant(value)?.limbs();
                let length = limbs.iter().map(|(_, bits)| bits).sum::<u32>().div_ceil(8);
                let regs = regroup(&mut self.b, &limbs, &vec![8; length as usize]);
                let bytes = regs.into_iter().map(|reg| Some(self.b.value_of(reg)? as u8));
                bytes.collect::<Option<_>>().ok_or_else(|| unknown_constant(value))?
            }
        };
        let place = offset as usize..offset as usize + bytes.len();
        contents.resize(contents.len().max(place.end), 0);
        contents[place].copy_from_slice(&bytes);
        Ok(())
    }
}

fn unknown_constant(value: Value) -> ReadError {
    ReadError::unknown(format!("this kind of value of the type `{}`", Type::of(value)))
}
