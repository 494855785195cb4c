//! Text from a later LLVM, such as IREE's, in LLVM 22's spelling. Only what LLVM 22 would refuse changes, and every
//! line keeps its number.

use logos::{Lexer, Logos};
use rustc_apfloat::{
    Float, FloatConvert, Status,
    ieee::{BFloat, Double, Half, Single},
};
use std::borrow::Cow;

#[derive(Logos, Clone, Copy)]
enum Token {
    #[token("half", |_| respell_float::<Half> as Respell)]
    #[token("bfloat", |_| respell_float::<BFloat> as Respell)]
    #[token("float", |_| respell_float::<Single> as Respell)]
    #[token("double", |_| respell_float::<Double> as Respell)]
    FloatType(Respell),
    #[regex(r"f0x[0-9a-fA-F]+|[-+](inf|qnan|s?nan\(0x[0-9a-fA-F]+\))|[-+]?[0-9]+\.[0-9]*([eE][-+]?[0-9]+)?")]
    Float,
    #[regex(r"denormal_fpenv\([a-z|:, ]*\)")]
    Denormals,
    /// In LLVM 22 the size always has 64 bits.
    #[regex(r"@llvm\.amdgcn\.make\.buffer\.rsrc\.p[0-9]+\.p[0-9]+\.i32")]
    NarrowResource,
    #[token("declare")]
    Declare,
    /// Names, labels, strings and comments, so that nothing within them is taken for another token.
    #[regex(r#"[%@!#]?[-a-zA-Z$._0-9]+:?|"[^"]*"|;[^\n]*"#, priority = 1, allow_greedy = true)]
    Other,
}

type Respell = fn(&str) -> Option<String>;

pub fn respell(text: &str) -> Cow<'_, str> {
    let (mut tokens, mut respelled, mut copied) = (Token::lexer(text), String::new(), 0);
    // A constant has the type that was named last.
    let mut float: Respell = |_| None;
    while let Some(token) = tokens.next() {
        let new = match token {
            Ok(Token::FloatType(respell)) => {
                float = respell;
                None
            }
            Ok(Token::Float) => float(tokens.slice()),
            Ok(Token::Denormals) => denormal_attributes(tokens.slice()),
            Ok(Token::NarrowResource) => Some(stand_in(tokens.slice())),
            Ok(Token::Declare) => define_stand_in(&mut tokens),
            Ok(Token::Other) | Err(()) => None,
        };
        if let Some(new) = new {
            respelled.extend([&text[copied..tokens.span().start], &new]);
            copied = tokens.span().end;
        }
    }
    if copied == 0 { text.into() } else { (respelled + &text[copied..]).into() }
}

/// As the bits of the equal double, which LLVM 22 takes for each of these types.
fn respell_float<F: Float + FloatConvert<Double>>(text: &str) -> Option<String>
where
    Double: FloatConvert<F>,
{
    let (quiet, hex) = (1 << (F::PRECISION - 2), |digits| u128::from_str_radix(digits, 16).ok());
    let special = |fraction: u128| {
        let size = F::from_bits(F::INFINITY.to_bits() | fraction);
        if text.starts_with('-') { -size } else { size }
    };
    let payload = |digits| hex(digits).filter(|&payload| payload < quiet);
    let value = match (text.strip_prefix("f0x"), text[1..].trim_end_matches(')').split_once("(0x")) {
        (Some(digits), _) => F::from_bits(hex(digits).filter(|_| digits.len() * 4 == F::BITS)?),
        (_, Some(("nan", digits))) => special(quiet | payload(digits)?),
        (_, Some((_, digits))) => special(payload(digits).filter(|&payload| payload != 0)?),
        _ if text.ends_with("inf") => special(0),
        _ if text.ends_with("qnan") => special(quiet),
        _ => {
            // A later LLVM prints a decimal that only rounds to the value.
            let double = Double::from_bits(text.parse::<f64>().ok()?.to_bits().into());
            let rounded = double.convert(&mut false);
            let is_in_range = rounded.value.is_finite_non_zero();
            (is_in_range && rounded.status.contains(Status::INEXACT)).then_some(rounded.value)?
        }
    };
    let mut bits = value.convert(&mut false).value.to_bits();
    if value.is_signaling() {
        // Converting made it quiet.
        bits &= !(1 << (Double::PRECISION - 2));
    }
    Some(format!("0x{bits:016X}"))
}

/// From `denormal_fpenv(OUTPUT|INPUT, float: OUTPUT|INPUT)`, of which any part may be left out.
fn denormal_attributes(text: &str) -> Option<String> {
    let attribute = |part: &str| {
        let (suffix, modes) = part.trim().strip_prefix("float:").map_or(("", part), |modes| ("-f32", modes));
        let mode = |mode: &str| match mode.trim() {
            "preservesign" => Some("preserve-sign"),
            "positivezero" => Some("positive-zero"),
            "ieee" => Some("ieee"),
            "dynamic" => Some("dynamic"),
            _ => None,
        };
        let (output, input) = modes.split_once('|').unwrap_or((modes, modes));
        Some(format!(r#""denormal-fp-math{suffix}"="{},{}""#, mode(output)?, mode(input)?))
    };
    let parts = text.split_once('(')?.1.strip_suffix(')')?.split(',');
    Some(parts.map(attribute).collect::<Option<Vec<_>>>()?.join(" "))
}

fn stand_in(intrinsic: &str) -> String {
    intrinsic.replacen("@llvm.amdgcn.", "@", 1).replace('.', "_")
}

/// Takes the rest of the line, if it declares a [`Token::NarrowResource`].
fn define_stand_in(tokens: &mut Lexer<Token>) -> Option<String> {
    let mut rest = Token::lexer(tokens.remainder()).spanned();
    let is_end = |text: &str| text.starts_with('@') || text == "declare";
    let (token, span) = rest.find(|(_, span)| is_end(&tokens.remainder()[span.clone()]))?;
    let (Ok(Token::NarrowResource), name) = (token, &tokens.remainder()[span]) else { return None };
    let wide = name.strip_suffix(".i32")?;
    let (spaces, from) = wide.rsplit_once(".p")?;
    let [to, from] = [spaces.rsplit_once(".p")?.1, from].map(|space| format!("ptr addrspace({space})"));
    let definition = format!(
        "define internal {to} {}({from} %base, i16 %stride, i32 %size, i32 %flags) alwaysinline {{ \
         %wide = zext i32 %size to i64 \
         %resource = call {to} {wide}({from} %base, i16 %stride, i64 %wide, i32 %flags) \
         ret {to} %resource }}",
        stand_in(name)
    );
    tokens.bump(tokens.remainder().lines().next()?.len());
    Some(definition)
}

/// A triple with LLVM 22's name for the architecture, and the processor if it names one: `amdgpu9.42` is gfx942.
pub fn split_triple(triple: &str) -> Option<(String, Option<String>)> {
    let (version, rest) = triple.strip_prefix("amdgpu")?.split_once('-')?;
    let processor = version.split_once('.').filter(|(_, minor)| minor.len() == 2);
    Some((format!("amdgcn-{rest}"), processor.map(|(major, minor)| format!("gfx{major}{minor}"))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_constants_are_respelled_and_each_by_its_own_type() {
        let ir = "half f0x3C00, float f0x3F800000, double 0.5, ptr @f0x3C00, !\"f0x3C00\" ; f0x3C00";
        let one = "0x3FF0000000000000";
        assert_eq!(respell(ir), ir.replacen("f0x3C00", one, 1).replace("f0x3F800000", one));
    }
}
