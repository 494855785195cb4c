//! Operations that treat each element of a vector alone.

use crate::sim::{
    code::{builder::Builder, instruction::Reg},
    ops::{
        float::Float,
        format::{Format, Rounding},
        integer::value::Integer,
    },
    read::call::{Call, Mode, Operand, Scalar},
};

/// One scalar of an operand.
#[derive(Clone, Copy, Debug)]
pub struct Element<'a> {
    pub scalar: Scalar,
    pub regs: &'a [Reg],
}

impl<'a> Element<'a> {
    pub fn integer(self) -> Integer<'a> {
        Integer { bits: self.scalar.bits(), regs: self.regs }
    }
}

pub fn elements(operand: &Operand) -> Vec<Element<'_>> {
    let mut rest = &operand.regs[..];
    let element =
        |&scalar: &Scalar| Some(Element { scalar, regs: rest.split_off(..scalar.limbs().count())? });
    operand.scalars.iter().map_while(element).collect()
}

pub fn first(operand: &Operand) -> Option<Element<'_>> {
    elements(operand).first().copied()
}

pub fn join<'a>(elements: impl IntoIterator<Item = Element<'a>>) -> Vec<Reg> {
    elements.into_iter().flat_map(|element| element.regs).copied().collect()
}

pub fn select(b: &mut Builder, condition: Reg, then: &[Reg], otherwise: &[Reg]) -> Vec<Reg> {
    then.iter().zip(otherwise).map(|(&then, &otherwise)| b.select(condition, then, otherwise)).collect()
}

/// An operation on one element of each operand.
#[derive(Clone, Copy)]
pub struct ScalarCall<'a> {
    /// With no `llvm.` and no types.
    pub name: &'a str,
    pub operands: &'a [Element<'a>],
    /// One, or one for each field of a struct.
    pub result: &'a [Scalar],
    /// The string of the first metadata, which is no operand here.
    pub text: Option<&'a str>,
    pub mode: Mode<'a>,
    pub rounding: Rounding,
}

impl<'a> ScalarCall<'a> {
    pub fn new(name: &'a str, operands: &'a [Element], result: &'a [Scalar], mode: Mode<'a>) -> Self {
        Self { name, operands, result, text: None, mode, rounding: Rounding::NearestEven }
    }

    pub fn float(self, format: Format) -> Float {
        Float { rounding: self.rounding, ..self.mode.float(format) }
    }
}

pub type ScalarReader = fn(&mut Builder, ScalarCall) -> Option<Vec<Reg>>;

/// Reads a call once for each element. A scalar among vectors goes to them all.
pub fn map(b: &mut Builder, call: &Call, read: ScalarReader) -> Option<Vec<Reg>> {
    let (texts, values): (Vec<_>, Vec<_>) =
        call.operands.iter().partition(|operand| operand.scalars.is_empty());
    let text = texts.first().and_then(|operand| operand.text.as_deref());
    let columns: Vec<_> = values.into_iter().map(elements).collect();
    let count = columns.iter().map(Vec::len).max()?;
    let result: Vec<_> = call.result.chunks_exact(count).map(|field| field[0]).collect();
    let mut fields = vec![Vec::new(); Some(result.len()).filter(|&fields| fields > 0)?];
    for index in 0..count {
        let operands: Vec<_> = columns.iter().map(|column| column[index % column.len()]).collect();
        let one = ScalarCall { text, ..ScalarCall::new(call.name, &operands, &result, call.mode) };
        let mut regs = read(b, one)?.into_iter();
        for (field, scalar) in fields.iter_mut().zip(&result) {
            field.extend(regs.by_ref().take(scalar.limbs().count()));
        }
    }
    Some(fields.concat())
}
