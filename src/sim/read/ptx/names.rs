//! What each name stands for, in nested scopes.

use super::{
    declaration::Declaration,
    statement::{Reading, invalid},
    tokens::quoted,
    types::Type,
};
use crate::sim::code::{
    access::Space,
    builder::Builder,
    instruction::{FunctionId, Reg},
};
use std::{collections::HashMap, rc::Rc};

/// Finding a name may visit each scope.
pub const MAX_DEPTH: usize = 1000;

#[derive(Clone, Debug)]
pub enum Symbol {
    Register(Register),
    Variable(Variable),
    Function(FunctionId, Rc<Signature>),
    /// A function that is only declared, which the driver may have.
    Undefined(Rc<Signature>),
    /// A variable that some other module defines.
    External,
}

#[derive(Clone, Copy, Debug)]
pub struct Register {
    /// Of each element.
    pub bits: u32,
    pub length: usize,
    /// One for each element, or two for 128 bits.
    parts: [Reg; 4],
    /// For a pointer that inline assembly gets, its space and the pointer that it was computed from.
    pub origin: Option<(Space, Reg)>,
}

impl Register {
    /// `parts` has one to four.
    pub fn of(parts: &[Reg], bits: u32) -> Self {
        let length = if bits > 64 { 1 } else { parts.len() };
        Self { bits, length, parts: std::array::from_fn(|index| parts[index % parts.len()]), origin: None }
    }

    pub fn new(b: &mut Builder, bits: u32, length: usize) -> Self {
        let parts: Vec<_> =
            (0..length * bits.div_ceil(64) as usize).map(|_| b.variable_of(bits.min(64))).collect();
        Self::of(&parts, bits)
    }

    pub fn parts(&self) -> &[Reg] {
        &self.parts[..self.length * self.bits.div_ceil(64) as usize]
    }

    /// The bytes of each part in memory.
    pub fn part_bytes(&self) -> u32 {
        self.bits.min(64).div_ceil(8)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub space: Space,
    pub address: Address,
    pub is_parameter: bool,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug)]
pub enum Address {
    Fixed(u64),
    InRegister(Reg),
    /// Among the kernel's parameters.
    Offset(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub element: Type,
    /// Zero for an array of no stated size.
    pub bytes: u64,
    pub alignment: u64,
}

impl Shape {
    pub fn of(declared: &Declaration) -> Self {
        Self { element: declared.r#type, bytes: declared.bytes, alignment: declared.alignment }
    }
}

#[derive(Debug)]
pub struct Signature {
    pub results: Vec<Shape>,
    pub parameters: Vec<Shape>,
}

impl Signature {
    pub fn of(results: &[Declaration], parameters: &[Declaration]) -> Rc<Self> {
        let [results, parameters] = [results, parameters].map(|list| list.iter().map(Shape::of).collect());
        Rc::new(Self { results, parameters })
    }
}

/// `%r<n>`. Its registers are made when they are first named, since `n` may be huge.
struct Range {
    count: u32,
    bits: u32,
    length: usize,
    made: HashMap<u32, Register>,
}

#[derive(Default)]
struct Scope {
    symbols: HashMap<String, Symbol>,
    ranges: HashMap<String, Range>,
}

#[derive(Default)]
pub struct Names {
    outermost: Scope,
    inner: Vec<Scope>,
}

impl Names {
    pub fn depth(&self) -> usize {
        self.inner.len()
    }

    pub fn open(&mut self) {
        self.inner.push(Scope::default());
    }

    /// Closes the scopes that are deeper than `depth`.
    pub fn close_to(&mut self, depth: usize) {
        self.inner.truncate(depth);
    }

    fn innermost(&mut self) -> &mut Scope {
        self.inner.last_mut().unwrap_or(&mut self.outermost)
    }

    /// Returns what the name meant in this scope before.
    pub fn replace(&mut self, name: &str, symbol: Symbol) -> Option<Symbol> {
        self.innermost().symbols.insert(name.into(), symbol)
    }

    /// Binds an operand of inline assembly, which may open and close scopes.
    pub fn bind_outermost(&mut self, name: &str, register: Register) {
        self.outermost.symbols.insert(name.into(), Symbol::Register(register));
    }

    pub fn define(&mut self, name: &str, symbol: Symbol) -> Reading<()> {
        match self.replace(name, symbol) {
            None | Some(Symbol::External) => Ok(()),
            Some(_) => twice(name),
        }
    }

    pub fn define_registers(&mut self, b: &mut Builder, declared: &Declaration) -> Reading<()> {
        let (name, bits, length) = (declared.name, declared.r#type.bits(), declared.length as usize);
        let Some(count) = declared.range else {
            return self.define(name, Symbol::Register(Register::new(b, bits, length)));
        };
        let range = Range { count, bits, length, made: HashMap::new() };
        self.innermost().ranges.insert(name.into(), range).map_or(Ok(()), |_| twice(name))
    }

    /// A name that is declared whole, and not as part of a range.
    pub fn get(&self, name: &str) -> Option<&Symbol> {
        self.inner.iter().rev().chain([&self.outermost]).find_map(|scope| scope.symbols.get(name))
    }

    pub fn find(&mut self, b: &mut Builder, name: &str) -> Option<Symbol> {
        let Some((vector, element)) = name.split_once('.') else { return self.find_whole(b, name) };
        let Symbol::Register(register @ Register { length: 2.., .. }) = self.find_whole(b, vector)? else {
            return None;
        };
        let index = ["x", "y", "z", "w", "r", "g", "b", "a"].iter().position(|own| *own == element)? % 4;
        Some(Symbol::Register(Register::of(&[*register.parts().get(index)?], register.bits)))
    }

    fn find_whole(&mut self, b: &mut Builder, name: &str) -> Option<Symbol> {
        let (stem, digits) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let number = digits.parse::<u32>().ok();
        self.inner.iter_mut().rev().chain([&mut self.outermost]).find_map(|scope| {
            scope.symbols.get(name).cloned().or_else(|| {
                let (number, range) =
                    number.zip(scope.ranges.get_mut(stem)).filter(|(n, range)| *n < range.count)?;
                let new = || Register::new(b, range.bits, range.length);
                Some(Symbol::Register(*range.made.entry(number).or_insert_with(new)))
            })
        })
    }
}

pub fn twice<T>(name: &str) -> Reading<T> {
    invalid(format!("{} is declared twice", quoted(name)))
}
