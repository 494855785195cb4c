//! What the reader of one instruction works with: its modifiers, its operands by number, and the builder.
//!
//! ```text
//! let r#type = c.modifiers.take_type_among(&[Type::U32, Type::S32])?;
//! let sources = c.sources([r#type; 2])?;
//! let sum = c.b.compute(sources, |[a, b]| a.wrapping_add(b) & mask(32));
//! c.set(0, r#type, sum)
//! ```
//!
//! The caller applies the guard and names the site. Afterwards it refuses modifiers and operands that were
//! left over, and writes all destinations at once, so a source may be read after a destination is set.

use super::{
    statement::{Modifiers, Operand, Reading, Term, invalid},
    types::Type,
};
use crate::{
    sim::code::{
        access::Space,
        builder::Builder,
        instruction::{Pointer, Reg},
    },
    target::Target,
};

pub struct Context<'a, 'm> {
    pub b: &'a mut Builder<'m>,
    pub target: &'a Target,
    /// Such as `add.rn.f32`.
    pub name: &'a str,
    /// Such as `add`.
    pub opcode: &'a str,
    pub modifiers: Modifiers<'a>,
    operands: &'a [Operand<'a>],
}

#[allow(unused_variables)]
impl<'a> Context<'a, '_> {
    /// How many operands there are, destinations included.
    pub fn count(&self) -> usize {
        self.operands.len()
    }

    /// An operand as it is written, for the rare forms that the other methods do not read.
    pub fn operand(&mut self, index: usize) -> Reading<&'a Operand<'a>> {
        self.operands.get(index).map_or_else(|| invalid("it needs more operands"), Ok)
    }

    /// The value of a register, a number, `!p`, a special register or a variable's address, with zeros above
    /// the type's bits. A register must have the type's size; for `ld`, `st` and `cvt` it may be wider.
    pub fn value(&mut self, term: Term, r#type: Type) -> Reading<Reg> {
        Err(super::statement::Refusal::Unknown)
    }

    /// The [`value`](Self::value) of an operand.
    pub fn source(&mut self, index: usize, r#type: Type) -> Reading<Reg> {
        Err(super::statement::Refusal::Unknown)
    }

    /// Operands 1 to `N`.
    pub fn sources<const N: usize>(&mut self, types: [Type; N]) -> Reading<[Reg; N]> {
        Err(super::statement::Refusal::Unknown)
    }

    /// An operand that must be a whole number.
    pub fn immediate(&mut self, index: usize) -> Reading<u64> {
        Err(super::statement::Refusal::Unknown)
    }

    /// `{a, b, ...}` of exactly `length` elements. One element needs no braces.
    pub fn vector(&mut self, index: usize, r#type: Type, length: usize) -> Reading<Vec<Reg>> {
        Err(super::statement::Refusal::Unknown)
    }

    /// `[a+4]`, as an address in `space`.
    pub fn address(&mut self, index: usize, space: Space) -> Reading<Pointer> {
        Err(super::statement::Refusal::Unknown)
    }

    /// Takes `.global`, `.shared`, `.shared::cta`, `.local` or `.const`. Without one, addresses are generic.
    pub fn take_space(&mut self) -> Space {
        Space::Generic
    }

    /// Sets a register or `_`. `value` has zeros above the type's bits; a wider register gets it extended.
    pub fn set(&mut self, index: usize, r#type: Type, value: Reg) -> Reading<()> {
        Err(super::statement::Refusal::Unknown)
    }

    /// Sets `{a, b, ...}`, which must have as many elements as there are values.
    pub fn set_vector(&mut self, index: usize, r#type: Type, values: &[Reg]) -> Reading<()> {
        Err(super::statement::Refusal::Unknown)
    }

    /// Whether an operand is `d|p`.
    pub fn is_pair(&self, index: usize) -> bool {
        matches!(self.operands.get(index), Some(Operand::Pair(..)))
    }

    /// Sets `d|p`, or `d` alone if there is no `p`.
    pub fn set_pair(&mut self, index: usize, r#type: Type, value: Reg, predicate: Reg) -> Reading<()> {
        Err(super::statement::Refusal::Unknown)
    }

    /// The carry flag, 0 or 1.
    pub fn carry(&mut self) -> Reg {
        self.b.constant(0)
    }

    pub fn set_carry(&mut self, value: Reg) {}
}
