//! Computing pointers. Each keeps the one that it came from, so that a far access cannot land in another array.

use super::{
    reader::{Reader, Reading},
    types::unknown_type,
};
use crate::{
    llvm::{
        Value,
        read::instruction::Instruction,
        types::{Type, TypeKind},
    },
    sim::{
        code::{access::Space, instruction::Reg},
        ops::bits::{mask, sign_extend},
        read::{
            call::{Operand, Scalar},
            error::ReadError,
            processor::Processor,
        },
    },
};

/// What a generic null becomes in AMD's shared and private memory.
const AMD_NULL: u64 = u32::MAX as u64;

pub fn space_of(pointer: Scalar) -> Reading<Space> {
    pointer.space().ok_or_else(|| match pointer {
        Scalar::Pointer { space, .. } => ReadError::unknown(format!("this use of the address space {space}")),
        _ => ReadError::unknown("an address that is no pointer".into()),
    })
}

/// The low register of one element. A scalar stands for a vector of itself.
fn element(operand: &Operand, index: usize) -> Reg {
    operand.regs[index % operand.scalars.len() * (operand.regs.len() / operand.scalars.len())]
}

impl<'l> Reader<'_, 'l> {
    pub fn cast_address(&mut self, address: Reg, from: Space, to: Scalar) -> Reading<Reg> {
        let (added, taken, bits) = (from.window(), space_of(to)?.window(), mask(to.bits()));
        let keeps_null = match self.mode.processor {
            Processor::Nvidia(_) => false,
            Processor::Amd(_) => true,
        };
        let null = move |window: u64| if window == 0 { 0 } else { AMD_NULL };
        Ok(match added == taken {
            true => address,
            false => self.b.compute([address], move |[address]| match keeps_null && address == null(added) {
                true => null(taken),
                false => address.wrapping_add(added).wrapping_sub(taken) & bits,
            }),
        })
    }

    pub fn cast_pointers(&mut self, from: &Operand, scalars: Vec<Scalar>) -> Reading<Operand> {
        let space = space_of(from.scalars[0])?;
        let mut cast = |&address: &Reg| self.cast_address(address, space, scalars[0]);
        let regs = from.regs.iter().map(&mut cast).collect::<Reading<_>>()?;
        let origin = from.origin.as_ref().map(cast).transpose()?;
        Ok(Operand { scalars, regs, origin, ..Operand::default() })
    }

    /// `getelementptr`.
    pub fn element_pointers(
        &mut self,
        pointee: Type<'l>,
        (sources, operands): (&[Value<'l>], &[Operand]),
        scalars: Vec<Scalar>,
    ) -> Reading<Operand> {
        space_of(scalars[0])?;
        let wrap = mask(scalars[0].bits());
        let regs = match self.at_sum(pointee, sources, wrap) {
            Some(address) => vec![address],
            None => (0..scalars.len())
                .map(|lane| self.element_pointer(pointee, operands, lane, wrap))
                .collect::<Reading<_>>()?,
        };
        Ok(Operand { scalars, regs, origin: operands[0].origin.or(operands[0].reg()), ..Operand::default() })
    }

    /// `base[row * columns + column]`, a memref's commonest address, in one instruction. The sum is then mostly dropped.
    fn at_sum(&mut self, pointee: Type<'l>, sources: &[Value<'l>], wrap: u64) -> Option<Reg> {
        let &[base, index] = sources else { return None };
        let (base, terms) = (self.operand(base).ok()?.reg()?, self.operands_of("add", index)?);
        let size = self.symbols.types.measure(pointee).ok()?.0;
        let [(x, x_places), (y, y_places)] = [self.shifted(terms[0], size)?, self.shifted(terms[1], size)?];
        Some(self.b.compute([base, x, y], move |[base, x, y]| {
            base.wrapping_add(x << x_places).wrapping_add(y << y_places) & wrap
        }))
    }

    /// A register and the shift of it that gives a value times `size`.
    fn shifted(&mut self, value: Value<'l>, size: u64) -> Option<(Reg, u32)> {
        let mut product = || {
            let [x, factor] = self.operands_of("mul", value)?;
            let factor = self.operand(factor).ok()?.reg()?;
            Some((x, self.b.value_of(factor)?.checked_mul(size).filter(|it| it.is_power_of_two())?))
        };
        let (x, factor) = product().or(size.is_power_of_two().then_some((value, size)))?;
        Some((self.operand(x).ok()?.reg()?, factor.ilog2()))
    }

    /// If the value is this operation on two `i64`s.
    fn operands_of(&mut self, operation: &str, value: Value<'l>) -> Option<[Value<'l>; 2]> {
        let is_it = matches!(Instruction::of(value)?, Instruction::Compute(name) if name == operation);
        (is_it && self.scalars(value).ok()? == [Scalar::Integer(64)])
            .then(|| value.operands().try_into().ok())?
    }

    fn element_pointer(
        &mut self,
        mut r#type: Type<'l>,
        operands: &[Operand],
        lane: usize,
        wrap: u64,
    ) -> Reading<Reg> {
        let (types, mut offset, mut terms) = (&self.symbols.types, 0_u64, Vec::new());
        for (depth, operand) in operands[1..].iter().enumerate() {
            let (index, bits) = (element(operand, lane), operand.scalars[0].bits().min(64));
            match (depth, r#type.kind(), self.b.value_of(index)) {
                (0, ..) => {}
                (_, TypeKind::Array(_, element) | TypeKind::Vector(_, element), _) => r#type = element,
                (_, _, Some(field)) => {
                    let start;
                    (start, r#type) = types.member(r#type, field)?;
                    offset = offset.wrapping_add(start);
                    continue;
                }
                _ => return Err(unknown_type(r#type)),
            }
            let (stride, _) = types.measure(r#type)?;
            match self.b.value_of(index) {
                Some(index) => offset = offset.wrapping_add(extend(index, bits).wrapping_mul(stride)),
                None => terms.push((index, bits, stride)),
            }
        }
        let mut address = element(&operands[0], lane);
        for (index, bits, stride) in terms {
            let offset = std::mem::take(&mut offset);
            let add = move |address: u64, bytes: u64| address.wrapping_add(bytes).wrapping_add(offset) & wrap;
            address = match stride.checked_ilog2().filter(|_| stride.is_power_of_two()) {
                Some(places) => self.b.compute([address, index], move |[address, index]| {
                    add(address, extend(index, bits) << places)
                }),
                None => self.b.compute([address, index], move |[address, index]| {
                    add(address, extend(index, bits).wrapping_mul(stride))
                }),
            };
        }
        Ok(match offset {
            0 => address,
            _ => self.b.compute([address], move |[address]| address.wrapping_add(offset) & wrap),
        })
    }
}

fn extend(index: u64, bits: u32) -> u64 {
    sign_extend(index, bits).cast_unsigned()
}
