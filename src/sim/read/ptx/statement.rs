//! One instruction as it is written, and why it may be refused.

use super::types::Type;
use crate::sim::ops::{
    bits::mask,
    format::{Format, Rounding},
};
use std::str::FromStr;

/// Whoever reports it adds the line and the instruction's name.
#[derive(Debug)]
pub enum Refusal {
    /// The simulator does not know this opcode, or not with these modifiers.
    Unknown,
    /// It names this register, variable or function, which the simulator does not know.
    Lacks(String),
    /// It breaks a rule of PTX, which this says.
    Invalid(String),
}

pub type Reading<T> = Result<T, Refusal>;

pub fn invalid<T>(message: impl Into<String>) -> Reading<T> {
    Err(Refusal::Invalid(message.into()))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(u64),
    /// The bits after `0f`.
    Single(u32),
    Double(f64),
}

impl Number {
    /// Its bits as a value of a type. Of 128 bits they are the low half.
    pub fn bits_as(self, r#type: Type) -> Reading<u64> {
        Ok(match (self, r#type) {
            (Self::Integer(value), Type::Pred) => (value != 0).into(),
            (Self::Integer(value), _) if !matches!(r#type, Type::F32 | Type::F64) => {
                value & mask(r#type.bits())
            }
            (Self::Integer(0), _) => 0,
            (Self::Single(bits), Type::F64) => Format::F32.decode(bits.into()).to_bits(),
            (Self::Single(bits), _) if r#type.bits() == 32 => bits.into(),
            (Self::Double(value), Type::F64 | Type::B64) => value.to_bits(),
            (Self::Double(value), Type::F32 | Type::B32) => Format::F32.round(value, Rounding::NearestEven),
            (Self::Integer(_), _) => return invalid(format!("`.{type}` takes a float, such as `1.0`")),
            _ => return invalid(format!("`.{type}` takes no such float")),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term<'t> {
    /// With whatever follows a dot, as in `%tid.x` and `%r1.b0`.
    Name(&'t str),
    /// `!p`
    Not(&'t str),
    /// `-a`
    Minus(&'t str),
    /// `array+4`
    Offset(&'t str, i64),
    /// `array[4]` or `array[i+4]`
    Element(&'t str, Option<&'t str>, i64),
    Number(Number),
    /// `_`
    Sink,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operand<'t> {
    One(Term<'t>),
    /// `{a, b}`
    Vector(Vec<Term<'t>>),
    /// `d|p`
    Pair(Term<'t>, Term<'t>),
    /// `[a+4]`
    Address(Term<'t>),
    /// `(a, b)`
    List(Vec<Term<'t>>),
    /// `[map, {x, y}]`
    Tensor(Term<'t>, Vec<Term<'t>>),
    /// What only textures and surfaces have.
    Other,
}

#[derive(Debug)]
pub struct Statement<'t> {
    pub guard: Option<Term<'t>>,
    /// Such as `add.rn.f32`.
    pub name: String,
    /// Such as `add`.
    pub opcode: &'t str,
    pub modifiers: Modifiers<'t>,
    pub operands: Vec<Operand<'t>>,
}

/// The words after the opcode, without their dots. A reader takes out those that it honours, and any
/// that are left make the instruction unknown. Each method takes the first that fits, wherever it is.
#[derive(Debug)]
pub struct Modifiers<'t>(pub Vec<&'t str>);

impl<'t> Modifiers<'t> {
    pub fn take_with<T>(&mut self, mut meaning: impl FnMut(&'t str) -> Option<T>) -> Option<T> {
        let (index, found) =
            self.0.iter().enumerate().find_map(|(index, word)| Some((index, meaning(word)?)))?;
        self.0.remove(index);
        Some(found)
    }

    pub fn take(&mut self, word: &str) -> bool {
        self.take_any(&[word]).is_some()
    }

    pub fn require(&mut self, word: &str) -> Reading<()> {
        self.take_any(&[word]).map(drop).ok_or(Refusal::Unknown)
    }

    /// For instructions whose other forms have other operands, which would be blamed instead.
    pub fn require_no_more(&self) -> Reading<()> {
        if self.0.is_empty() { Ok(()) } else { Err(Refusal::Unknown) }
    }

    pub fn take_any(&mut self, words: &[&str]) -> Option<&'t str> {
        self.take_with(|word| words.contains(&word).then_some(word))
    }

    pub fn take_from<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        self.take_with(|word| table.iter().find(|row| row.0 == word).map(|row| row.1))
    }

    pub fn take_parsed<T: FromStr>(&mut self) -> Option<T> {
        self.take_with(|word| word.parse().ok())
    }

    /// The next type, in the order in which they are written.
    pub fn take_type(&mut self) -> Reading<Type> {
        self.take_parsed().ok_or(Refusal::Unknown)
    }

    /// The next type, which must be among `allowed`.
    pub fn take_type_among(&mut self, allowed: &[Type]) -> Reading<Type> {
        self.take_parsed().filter(|r#type| allowed.contains(r#type)).ok_or(Refusal::Unknown)
    }
}
