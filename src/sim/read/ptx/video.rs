//! The video instructions, which compute on the bytes and half-words of registers.

use super::{
    context::Context,
    statement::{Reading, Refusal, Term, invalid},
    tokens::quoted,
    types::Type,
};
use crate::sim::{
    code::instruction::Reg,
    ops::{bits::mask, whole::Whole},
};

type Operation = fn(i128, i128) -> i128;

const COMPARISONS: [(&str, Operation); 6] = [
    ("eq", |a, b| (a == b).into()),
    ("ne", |a, b| (a != b).into()),
    ("lt", |a, b| (a < b).into()),
    ("le", |a, b| (a <= b).into()),
    ("gt", |a, b| (a > b).into()),
    ("ge", |a, b| (a >= b).into()),
];
const SECONDARY: [(&str, Operation); 3] = [("add", |a, b| a + b), ("min", i128::min), ("max", i128::max)];

/// Some bits of a value, as a number.
#[derive(Clone, Copy)]
struct Part {
    shift: u32,
    bits: u32,
    is_signed: bool,
}

impl Part {
    fn whole(self) -> Whole {
        Whole { bits: self.bits, is_signed: self.is_signed }
    }

    fn get(self, value: u64) -> i128 {
        self.whole().value(value >> self.shift)
    }

    fn put(self, whole: u64, value: i128) -> u64 {
        whole & !(mask(self.bits) << self.shift) | (value as u64 & mask(self.bits)) << self.shift
    }

    fn clamp(self, value: i128) -> i128 {
        self.whole().clamp(value)
    }
}

/// An operand such as `-a.b2`.
struct Selected<'a> {
    term: Term<'a>,
    selector: Option<&'a str>,
    is_negated: bool,
}

impl<'a> Selected<'a> {
    fn of(c: &mut Context<'a, '_>, index: usize) -> Reading<Self> {
        let (name, is_negated) = match c.term(index)? {
            Term::Name(name) => (name, false),
            Term::Minus(name) if c.opcode == "vmad" && index > 0 => (name, true),
            term => return Ok(Self { term, selector: None, is_negated: false }),
        };
        let (name, selector) = name.split_once('.').map_or((name, None), |(name, own)| (name, Some(own)));
        Ok(Self { term: Term::Name(name), selector, is_negated })
    }

    /// The numbers in its selector, last first.
    fn digits(&self, letter: char, usual: &str, below: u32) -> Reading<Vec<u32>> {
        let written = self.selector.map_or(Some(usual), |selector| selector.strip_prefix(letter));
        let digits =
            written.and_then(|digits| digits.chars().rev().map(|digit| digit.to_digit(below)).collect());
        digits.filter(|digits: &Vec<_>| !digits.is_empty()).map_or_else(|| self.refuse(), Ok)
    }

    fn part(&self, is_signed: bool) -> Reading<Part> {
        let (shift, bits) = match self.selector.map(str::as_bytes) {
            None => (0, 32),
            Some(&[b'b', digit @ b'0'..=b'3']) => (8 * (digit - b'0'), 8),
            Some(&[b'h', digit @ b'0'..=b'1']) => (16 * (digit - b'0'), 16),
            Some(_) => return self.refuse(),
        };
        Ok(Part { shift: shift.into(), bits, is_signed })
    }

    fn refuse<T>(&self) -> Reading<T> {
        invalid(format!("it has no selector {}", quoted(self.selector.unwrap_or_default())))
    }
}

/// What all forms have: the destination and two sources, each with whether its type is signed.
struct Form<'a> {
    operands: [Selected<'a>; 3],
    is_signed: [bool; 3],
    saturates: bool,
    /// The sources' whole values.
    x: Reg,
    y: Reg,
}

pub fn read(c: &mut Context) -> Reading<()> {
    let stem = c.opcode.trim_end_matches(['2', '4']);
    let elements = match &c.opcode[stem.len()..] {
        "" => 1,
        "2" => 2,
        "4" => 4,
        _ => return Err(Refusal::Unknown),
    };
    let operation: Operation = match (stem, elements) {
        ("vadd", _) => |a, b| a + b,
        ("vsub", _) => |a, b| a - b,
        ("vabsdiff", _) => |a, b| (a - b).abs(),
        ("vmin", _) => i128::min,
        ("vmax", _) => i128::max,
        ("vavrg", 2..) => |a, b| (a + b + i128::from(a + b >= 0)) >> 1,
        ("vmad", 1) => |a, b| a * b,
        ("vset", _) => c.modifiers.take_from(&COMPARISONS).ok_or(Refusal::Unknown)?,
        ("vshl" | "vshr", 1) => match (stem, c.modifiers.take_any(&["clamp", "wrap"])) {
            (_, None) => return Err(Refusal::Unknown),
            ("vshl", Some("clamp")) => |a, b| a << (b as u32).min(32),
            ("vshl", _) => |a, b| a << (b & 31),
            (_, Some("clamp")) => |a, b| a >> (b as u32).min(32),
            _ => |a, b| a >> (b & 31),
        },
        _ => return Err(Refusal::Unknown),
    };
    let mut is_signed = [false; 3];
    for own in &mut is_signed[usize::from(stem == "vset")..] {
        *own = c.modifiers.take_type_among(&[Type::U32, Type::S32])?.is_signed();
    }
    let [d, a, b] = [Selected::of(c, 0)?, Selected::of(c, 1)?, Selected::of(c, 2)?];
    let (destination, x, y) = (d.term, c.value(a.term, Type::B32)?, c.value(b.term, Type::B32)?);
    let form =
        Form { operands: [d, a, b], is_signed, saturates: stem != "vset" && c.modifiers.take("sat"), x, y };
    let result = match (stem, elements) {
        ("vmad", _) => multiply_and_add(c, &form, operation)?,
        (_, 1) => scalar(c, &form, operation)?,
        _ => packed(c, &form, operation, elements)?,
    };
    c.set_term(destination, Type::B32, result)
}

fn parts(form: &Form) -> Reading<[Part; 3]> {
    let part = |index: usize| form.operands[index].part(form.is_signed[index]);
    Ok([part(0)?, part(1)?, part(2)?])
}

fn scalar(c: &mut Context, form: &Form, operation: Operation) -> Reading<Reg> {
    let ([d, a, b], saturates, secondary) = (parts(form)?, form.saturates, c.modifiers.take_from(&SECONDARY));
    let third = match (secondary.is_some(), d.bits < 32) {
        (true, true) => return invalid("it takes a second operation or a selector of its result, not both"),
        (false, false) => c.b.constant(0),
        _ => c.source(3, Type::B32)?,
    };
    Ok(c.b.compute([form.x, form.y, third], move |[x, y, third]| {
        let result = operation(a.get(x), b.get(y));
        let result = if saturates { d.clamp(result) } else { result };
        d.put(third, secondary.map_or(result, |secondary| secondary(result, d.get(third))))
    }))
}

fn multiply_and_add(c: &mut Context, form: &Form, multiply: Operation) -> Reading<Reg> {
    let ([d, a, b], saturates, addend) = (parts(form)?, form.saturates, Selected::of(c, 3)?);
    let scale = c.modifiers.take_from(&[("shr7", 7), ("shr15", 15)]).unwrap_or(0);
    let [_, left, right] = &form.operands;
    let (negates_product, negates_addend) = (left.is_negated != right.is_negated, addend.is_negated);
    let extras = u8::from(c.modifiers.take("po")) + u8::from(negates_product) + u8::from(negates_addend);
    if extras > 1 || d.bits < 32 || addend.selector.is_some() {
        return invalid("only its factors take selectors, and it takes one of `.po`, `-a * b` and `-c`");
    }
    let whole = Part { is_signed: a.is_signed || b.is_signed || negates_product || negates_addend, ..d };
    let addend = c.value(addend.term, Type::B32)?;
    Ok(c.b.compute([form.x, form.y, addend], move |[x, y, addend]| {
        // A negation is a complement, and one more.
        let product = multiply(a.get(x), b.get(y)) ^ -i128::from(negates_product);
        let result =
            (product + (whole.get(addend) ^ -i128::from(negates_addend)) + i128::from(extras)) >> scale;
        whole.put(0, if saturates { whole.clamp(result) } else { result })
    }))
}

/// Selectors count the elements of both sources together.
fn packed(c: &mut Context, form: &Form, operation: Operation, elements: u32) -> Reading<Reg> {
    let (letter, low, high) = if elements == 2 { ('h', "10", "32") } else { ('b', "3210", "7654") };
    let (bits, saturates, accumulates) = (32 / elements, form.saturates, c.modifiers.take("add"));
    if saturates && accumulates {
        return invalid("it takes `.sat` or `.add`, not both");
    }
    let [d, a, b] = &form.operands;
    let written = d.digits(letter, low, elements)?;
    let (left, right) = (a.digits(letter, low, 2 * elements)?, b.digits(letter, high, 2 * elements)?);
    if [left.len(), right.len()] != [elements as usize; 2] || !written.is_sorted_by(|a, b| a < b) {
        return invalid(format!(
            "a source's selector has {elements} digits, and the result's has falling ones"
        ));
    }
    let part =
        |operand: usize, number: u32| Part { shift: number * bits, bits, is_signed: form.is_signed[operand] };
    let lanes = written.iter().map(|&n| [part(0, n), part(1, left[n as usize]), part(2, right[n as usize])]);
    let (lanes, third) = (lanes.collect::<Vec<_>>(), c.source(3, Type::B32)?);
    Ok(c.b.compute([form.x, form.y, third], move |[x, y, third]| {
        lanes.iter().fold(third, |whole, [d, a, b]| match operation(a.get(y << 32 | x), b.get(y << 32 | x)) {
            result if accumulates => whole.wrapping_add(result as u64) & mask(32),
            result => d.put(whole, if saturates { d.clamp(result) } else { result }),
        })
    }))
}
