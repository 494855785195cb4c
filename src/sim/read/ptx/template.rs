//! The two strings of LLVM's inline assembly.

use super::tokens::quoted;
use crate::sim::read::error::ReadError;

#[derive(Clone, Copy)]
pub enum Constraint {
    /// Of so many bits.
    Register(u32),
    Immediate,
    /// The register of this output.
    Tied(usize),
}

/// The bits of each output, and the constraint of each input.
pub fn constraints(text: &str) -> Result<(Vec<u32>, Vec<Constraint>), ReadError> {
    let (mut outputs, mut inputs) = (Vec::new(), Vec::new());
    for written in
        text.split(',').map(str::trim).filter(|written| !written.is_empty() && !written.starts_with('~'))
    {
        let letters = written.trim_start_matches(['=', '&', '%']);
        let constraint = match letters {
            "b" => Some(Constraint::Register(1)),
            "c" | "h" => Some(Constraint::Register(16)),
            "r" | "f" => Some(Constraint::Register(32)),
            "l" | "d" | "N" => Some(Constraint::Register(64)),
            "q" => Some(Constraint::Register(128)),
            "n" | "i" => Some(Constraint::Immediate),
            _ => letters.parse().ok().filter(|&output| output < outputs.len()).map(Constraint::Tied),
        };
        match (written.starts_with('='), constraint) {
            (true, Some(Constraint::Register(bits))) => outputs.push(bits),
            (false, Some(constraint)) => inputs.push(constraint),
            _ => return Err(ReadError::Unknown(vec![format!("the constraint {}", quoted(written))])),
        }
    }
    Ok((outputs, inputs))
}

/// Writes each operand's spelling in place of its number. `unique` is what `${:uid}` stands for.
pub fn expand(template: &str, operands: &[String], unique: usize) -> Result<String, String> {
    let (mut text, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once('$') {
        text.push_str(before);
        let digits = after.find(|c: char| !c.is_ascii_digit()).unwrap_or(after.len());
        let reference;
        (reference, rest) = match after.strip_prefix('{') {
            Some(inside) => inside.split_once('}').ok_or("a `${` has no `}`")?,
            None => after.split_at_checked(digits.max(1)).unwrap_or(("", after)),
        };
        match reference {
            "$" => text.push('$'),
            "(" => text.push('{'),
            ")" => text.push('}'),
            "|" => text.push('|'),
            ":uid" => text.push_str(&unique.to_string()),
            ":comment" => text.push_str("//"),
            ":private" => text.push_str("$L__"),
            _ => {
                let number = reference.split(':').next().and_then(|number| number.parse::<usize>().ok());
                let missing = || format!("it has no operand {}", quoted(&format!("${reference}")));
                text.push_str(number.and_then(|number| operands.get(number)).ok_or_else(missing)?);
            }
        }
    }
    Ok(text + rest)
}
