//! PTX inside a function of LLVM IR.

use super::{
    body::Reader,
    frame::Frame,
    names::{Register, Symbol},
    report::Unknown,
    statement::{Operand as Written, Term},
    syntax::{self, Body, Item},
    template::{self, Constraint},
    tokens::{Flaw, quoted},
};
use crate::{
    sim::{
        code::{builder::Builder, instruction::Reg, together::UNDEFINED},
        ops::bits::{mask, regroup, sign_extend},
        read::{
            call::{Call, Operand, Scalar, limbs},
            error::ReadError,
        },
    },
    target::Target,
};

/// Lasts for one function, whose pieces of assembly share an outer scope and the carry flag.
pub struct Inline {
    target: Target,
    frame: Frame,
    pieces: usize,
}

impl Inline {
    pub fn new(target: &Target) -> Self {
        Self { target: target.clone(), frame: Frame::default(), pieces: 0 }
    }

    /// Reads a text in a scope of its own, in which each name stands for a register of so many bits.
    pub fn snippet(
        &mut self,
        b: &mut Builder,
        text: &str,
        names: &[(&str, Reg, u32)],
    ) -> Result<(), ReadError> {
        let depth = self.frame.names.depth();
        self.frame.names.open();
        for &(name, reg, bits) in names {
            self.frame.names.replace(name, Symbol::Register(Register::of(&[reg], bits)));
        }
        self.frame.names.open();
        let read = parse(text).and_then(|body| self.read(b, text, &body, false));
        self.frame.names.close_to(depth);
        read
    }

    /// Reads LLVM's inline assembly, and gives the registers of its results.
    pub fn assembly(
        &mut self,
        b: &mut Builder,
        template: &str,
        constraints: &str,
        call: &Call,
    ) -> Result<Vec<Reg>, ReadError> {
        let invalid =
            |why: String| ReadError::Invalid(format!("the inline assembly {}: {why}", excerpt(template)));
        let (outputs, inputs) = template::constraints(constraints)?;
        let results =
            split_results(call.result, &outputs).filter(|_| inputs.len() == call.operands.len()).ok_or_else(
                || invalid(format!("its types do not fit the constraints {}", quoted(constraints))),
            )?;

        self.pieces += 1;
        let mut spellings: Vec<_> =
            (0..outputs.len() + inputs.len()).map(|n| format!("%operand_{n}_")).collect();
        for (index, (&constraint, operand)) in inputs.iter().zip(call.operands).enumerate() {
            let number = outputs.len() + index;
            match constraint {
                Constraint::Register(_) => {}
                Constraint::Tied(output) => spellings[number] = spellings[output].clone(),
                Constraint::Immediate => {
                    spellings[number] = immediate(b, operand)
                        .ok_or_else(|| invalid(format!("`${number}` must be a constant")))?;
                }
            }
        }
        let text = template::expand(template, &spellings, self.pieces).map_err(invalid)?;
        let body = parse(&text)?;

        let registers: Vec<_> = outputs.iter().map(|&bits| Register::new(b, bits, 1)).collect();
        let mut bound: Vec<_> = spellings.iter().zip(registers.iter().copied()).collect();
        if text.contains('@') {
            // What a guard leaves unwritten must not pass for a result.
            for register in &registers {
                let undefined = b.constant(UNDEFINED & mask(register.bits));
                b.assign(register.parts(), &[undefined; 2]);
            }
        }
        for ((&constraint, operand), name) in
            inputs.iter().zip(call.operands).zip(&spellings[outputs.len()..])
        {
            match constraint {
                Constraint::Immediate => {}
                Constraint::Tied(output) => {
                    let value = packed(b, operand, outputs[output]);
                    b.assign(registers[output].parts(), value.parts());
                }
                Constraint::Register(bits) => {
                    let value = packed(b, operand, bits);
                    bound.push((name, if may_write(&body, name) { copy(b, value) } else { value }));
                }
            }
        }
        for (name, register) in bound {
            self.frame.names.bind_outermost(name, register);
        }
        self.read(b, template, &body, true)?;

        let unpack = |(register, scalars): (&Register, &[Scalar])| {
            let parts: Vec<_> = register.parts().iter().map(|&part| (part, register.bits.min(64))).collect();
            regroup(b, &parts, &limbs(scalars))
        };
        Ok(registers.iter().zip(results).flat_map(unpack).collect())
    }

    fn read(&mut self, b: &mut Builder, text: &str, body: &Body, names_sites: bool) -> Result<(), ReadError> {
        let (target, mut unknown) = (&self.target, Unknown::default());
        let (sm, frame) = (target.nvidia(), &mut self.frame);
        let mut reader =
            Reader { target, sm, version: None, frame, unknown: &mut unknown, lines: None, names_sites };
        reader.read(b, body).map_err(|flaw| refusal(text, flaw))?;
        let unknown: Vec<_> = unknown.into_list().into_iter().map(|(_, name)| name).collect();
        if unknown.is_empty() { Ok(()) } else { Err(ReadError::Unknown(unknown)) }
    }
}

fn parse(text: &str) -> Result<Body<'_>, ReadError> {
    syntax::fragment(text).map_err(|flaw| refusal(text, flaw))
}

fn excerpt(text: &str) -> String {
    quoted(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn refusal(text: &str, Flaw { line, message }: Flaw) -> ReadError {
    ReadError::Invalid(format!("line {line} of the inline assembly {}: {message}", excerpt(text)))
}

/// The scalars of each output. A vector fills one register, so it takes as many as fit.
fn split_results<'a>(mut scalars: &'a [Scalar], outputs: &[u32]) -> Option<Vec<&'a [Scalar]>> {
    let mut results = Vec::new();
    for (index, &bits) in outputs.iter().enumerate() {
        let spare = scalars.len().checked_sub(outputs.len() - index)?;
        let same = scalars.iter().take_while(|&&scalar| scalar == scalars[0]).count();
        let length = ((bits / scalars[0].bits().max(1)) as usize).min(same).clamp(1, spare + 1);
        let (own, rest) = scalars.split_at(length);
        results.push(own);
        scalars = rest;
    }
    scalars.is_empty().then_some(results)
}

fn immediate(b: &Builder, operand: &Operand) -> Option<String> {
    let value = b.value_of(operand.reg()?)?;
    Some(match *operand.scalars.first()? {
        Scalar::Float(format) if format.bits() == 32 => format!("0f{value:08X}"),
        Scalar::Float(format) if format.bits() == 64 => format!("0d{value:016X}"),
        Scalar::Integer(bits @ 2..) => sign_extend(value, bits).to_string(),
        _ => value.to_string(),
    })
}

/// An operand's scalars in one register.
fn packed(b: &mut Builder, operand: &Operand, bits: u32) -> Register {
    let widths = vec![bits.min(64); bits.div_ceil(64) as usize];
    let mut register = Register::of(&regroup(b, &operand.limbs(), &widths), bits);
    register.origin = operand.pointer().zip(operand.origin).map(|((space, _), origin)| (space, origin));
    register
}

/// Keeps a write to an input from changing the value that it came from.
fn copy(b: &mut Builder, value: Register) -> Register {
    let copy = Register::new(b, value.bits, 1);
    b.assign(copy.parts(), value.parts());
    copy
}

fn may_write(body: &Body, name: &str) -> bool {
    let term = Term::Name(name);
    body.iter().any(|(item, _)| match item {
        Item::Statement(statement) => match statement.operands.first() {
            Some(Written::One(first)) => *first == term,
            Some(Written::Pair(first, second)) => *first == term || *second == term,
            Some(Written::Vector(terms) | Written::List(terms)) => terms.contains(&term),
            _ => false,
        },
        _ => false,
    })
}
