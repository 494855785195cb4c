//! What is known while one function is read, and the way from a value to its registers.

use super::{backend::Backend, types::Types};
use crate::{
    llvm::{Value, location::location, types::Type},
    sim::{
        code::{
            builder::Builder,
            instruction::{FunctionId, Reg},
            module::Position,
            together::UNDEFINED,
        },
        ops::bits::mask,
        read::{
            call::{Mode, Operand, Scalar, limbs},
            error::ReadError,
            ptx::inline::Inline,
        },
    },
};
use std::collections::{BTreeSet, HashMap};

pub type Reading<T> = Result<T, ReadError>;

/// What lasts for the whole module. A function or a variable is read only once a kernel reaches it.
pub struct Symbols<'l> {
    pub types: Types<'l>,
    pub backend: Backend<'l>,
    pub functions: HashMap<Value<'l>, FunctionId>,
    pub variables: HashMap<Value<'l>, u64>,
    /// All the module's variables, by the names that inline assembly has for them.
    pub named: HashMap<String, Value<'l>>,
    pub pending: Vec<Pending<'l>>,
    pub unknown: BTreeSet<String>,
}

pub enum Pending<'l> {
    Function(Value<'l>, FunctionId),
    Initializer(Value<'l>, u64),
}

impl Symbols<'_> {
    /// Notes what is unknown, so that reading can go on and all of it is reported together.
    pub fn sort<T>(&mut self, reading: Reading<T>) -> Reading<Option<T>> {
        match reading {
            Ok(value) => Ok(Some(value)),
            Err(ReadError::Unknown(names)) => {
                self.unknown.extend(names);
                Ok(None)
            }
            Err(invalid) => Err(invalid),
        }
    }
}

pub struct Reader<'r, 'l> {
    pub b: Builder<'r>,
    pub symbols: &'r mut Symbols<'l>,
    pub mode: Mode<'r>,
    pub inline: Inline,
    values: HashMap<Value<'l>, Operand>,
}

impl<'r, 'l> Reader<'r, 'l> {
    pub fn new(b: Builder<'r>, symbols: &'r mut Symbols<'l>, mode: Mode<'r>) -> Self {
        Self { b, symbols, mode, inline: Inline::new(mode.target), values: HashMap::new() }
    }

    /// What follows is where an instruction or a function is in the source.
    pub fn locate(&mut self, value: Value) {
        self.b.locate(location(value).map(|(file, line, column)| Position {
            file: file.into(),
            line,
            column,
        }));
    }

    pub fn define(&mut self, value: Value<'l>, operand: Operand) {
        self.values.insert(value, operand);
    }

    pub fn operand(&mut self, value: Value<'l>) -> Reading<Operand> {
        if let Some(known) = self.values.get(&value) {
            return Ok(known.clone());
        }
        // An instruction is missing only if its type is unknown, and that is the cause to name.
        self.scalars(value)?;
        let operand = self.constant(value)?;
        if operand.regs.iter().all(|reg| reg.is_constant()) {
            self.define(value, operand.clone());
        }
        Ok(operand)
    }

    pub fn operands(&mut self, values: &[Value<'l>]) -> Reading<Vec<Operand>> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    pub fn scalars(&mut self, value: Value<'l>) -> Reading<Vec<Scalar>> {
        self.symbols.types.scalars(Type::of(value))
    }

    /// An operand of a value's type, with each register made from its bits.
    pub fn filled(
        &mut self,
        value: Value<'l>,
        mut fill: impl FnMut(&mut Builder, u32) -> Reg,
    ) -> Reading<Operand> {
        let scalars = self.scalars(value)?;
        let regs = limbs(&scalars).into_iter().map(|bits| fill(&mut self.b, bits)).collect();
        Ok(Operand { scalars, regs, ..Operand::default() })
    }
}

pub fn undefined(b: &mut Builder, bits: u32) -> Reg {
    b.constant(UNDEFINED & mask(bits))
}
