//! Constant expressions, which have C's operators. Lists stand in for recursion.

use super::{
    statement::Number,
    tokens::{Parsed, Token, Tokens},
};

#[derive(Clone, Copy)]
struct Value {
    number: Number,
    is_unsigned: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Pending<'t> {
    Parenthesis,
    Question,
    /// `? :`, which waits for its last operand.
    Choice,
    Binary(&'t str, u8),
    Unary(&'t str),
}

/// From the loosest to the tightest.
const BINARY: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

pub fn integer(tokens: &mut Tokens) -> Parsed<u64> {
    match number(tokens)? {
        Number::Integer(value) => Ok(value),
        _ => tokens.flaw("expected a whole number, but found a float"),
    }
}

pub fn number(tokens: &mut Tokens) -> Parsed<Number> {
    let mut pending = Vec::new();
    let mut operands = Vec::new();
    let mut last = operand(tokens, &mut pending)?;
    loop {
        let sign = tokens.spelling();
        let level = BINARY.iter().position(|signs| signs.contains(&sign)).map(|level| level as u8);
        while let Some(&top) = pending.last() {
            let result = match top {
                Pending::Unary(sign) => unary(sign, last),
                Pending::Binary(sign, own) if Some(own) >= level => {
                    operands.pop().and_then(|left| binary(sign, left, last))
                }
                Pending::Choice if level.is_none() && sign != "?" => {
                    operands.pop().zip(operands.pop()).and_then(|(then, test)| choose(test, then, last))
                }
                _ => break,
            };
            let Some(result) = result else {
                return tokens.flaw("this constant divides by zero, or mixes kinds of numbers");
            };
            last = result;
            pending.pop();
        }
        match (level, sign, pending.last_mut()) {
            (Some(level), ..) => pending.push(Pending::Binary(sign, level)),
            (_, "?", _) => pending.push(Pending::Question),
            (_, ":", Some(top @ Pending::Question)) => *top = Pending::Choice,
            (.., Some(Pending::Question)) => return tokens.expected("`:`"),
            (.., Some(_)) => {
                tokens.expect(")")?;
                pending.pop();
                continue;
            }
            (.., None) => return Ok(last.number),
        }
        tokens.advance();
        operands.push(last);
        last = operand(tokens, &mut pending)?;
    }
}

/// The next number. What comes before it becomes pending.
fn operand<'t>(tokens: &mut Tokens<'t>, pending: &mut Vec<Pending<'t>>) -> Parsed<Value> {
    loop {
        match (tokens.peek(), tokens.peek_second()) {
            (Token::Number(number), _) => {
                let is_large = matches!(number, Number::Integer(value) if value.cast_signed() < 0);
                let is_unsigned = is_large || tokens.spelling().ends_with('U');
                tokens.advance();
                return Ok(Value { number, is_unsigned });
            }
            (Token::Sign("("), Token::Directive(cast @ ("s64" | "u64"))) => {
                pending.push(Pending::Unary(cast));
                tokens.advance();
                tokens.advance();
                tokens.expect(")")?;
                continue;
            }
            (Token::Sign("("), _) => pending.push(Pending::Parenthesis),
            (Token::Sign(sign @ ("+" | "-" | "!" | "~")), _) => pending.push(Pending::Unary(sign)),
            _ => return tokens.expected("a number"),
        }
        tokens.advance();
    }
}

fn whole(value: u64, is_unsigned: bool) -> Value {
    Value { number: Number::Integer(value), is_unsigned }
}

fn unary(sign: &str, value: Value) -> Option<Value> {
    Some(match (sign, value.number) {
        ("+", _) => value,
        ("-", Number::Double(x)) => Value { number: Number::Double(-x), ..value },
        ("-", Number::Single(bits)) => Value { number: Number::Single(bits ^ 1 << 31), ..value },
        ("-", Number::Integer(x)) => whole(x.wrapping_neg(), value.is_unsigned),
        ("!", Number::Integer(x)) => whole((x == 0).into(), false),
        ("~", Number::Integer(x)) => whole(!x, true),
        (cast, Number::Integer(x)) => whole(x, cast == "u64"),
        _ => return None,
    })
}

fn choose(test: Value, then: Value, otherwise: Value) -> Option<Value> {
    let Number::Integer(test) = test.number else { return None };
    let number = if test != 0 { then.number } else { otherwise.number };
    Some(Value { number, is_unsigned: then.is_unsigned || otherwise.is_unsigned })
}

fn compare<T: PartialOrd>(sign: &str, a: T, b: T) -> Option<Value> {
    let holds = match sign {
        "==" => a == b,
        "!=" => a != b,
        "<" => a < b,
        ">" => a > b,
        "<=" => a <= b,
        ">=" => a >= b,
        _ => return None,
    };
    Some(whole(holds.into(), false))
}

fn binary(sign: &str, left: Value, right: Value) -> Option<Value> {
    let is_unsigned = left.is_unsigned || right.is_unsigned;
    match (left.number, right.number) {
        (Number::Double(a), Number::Double(b)) => {
            let result = match sign {
                "+" => a + b,
                "-" => a - b,
                "*" => a * b,
                "/" => a / b,
                _ => return compare(sign, a, b),
            };
            Some(Value { number: Number::Double(result), is_unsigned })
        }
        (Number::Integer(a), Number::Integer(b)) => Some(match sign {
            "+" => whole(a.wrapping_add(b), is_unsigned),
            "-" => whole(a.wrapping_sub(b), is_unsigned),
            "*" => whole(a.wrapping_mul(b), is_unsigned),
            "/" if is_unsigned => whole(a.checked_div(b)?, true),
            "/" => whole(a.cast_signed().checked_div(b.cast_signed())?.cast_unsigned(), false),
            "%" => whole(a.checked_rem(b)?, true),
            "<<" => whole(a.wrapping_shl(b as u32), left.is_unsigned),
            ">>" if left.is_unsigned => whole(a.wrapping_shr(b as u32), true),
            ">>" => whole(a.cast_signed().wrapping_shr(b as u32).cast_unsigned(), false),
            "&" => whole(a & b, is_unsigned),
            "|" => whole(a | b, is_unsigned),
            "^" => whole(a ^ b, is_unsigned),
            "&&" => whole((a != 0 && b != 0).into(), false),
            "||" => whole((a != 0 || b != 0).into(), false),
            _ if is_unsigned => compare(sign, a, b)?,
            _ => compare(sign, a.cast_signed(), b.cast_signed())?,
        }),
        _ => None,
    }
}
