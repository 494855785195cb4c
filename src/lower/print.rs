//! `gpu.printf` and `vector.print`.

use super::{Replacement, flatten, floats};
use crate::{
    emit::{Builder, MAX_PRINTED_ARGUMENTS, OperandKind, Result, format},
    ir::{Op, OpExt, TypeExt, cases::Punctuation},
    target::ElementType,
};
use melior::ir::{TypeLike, Value, ValueLike};

/// As in C, arguments that no conversion takes are not printed. An integer takes the width that its conversion asks for.
pub fn rewrite_printf<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let text = op.required_text("format")?;
    // `printf` below reports a malformed format.
    let pieces = format::parse(&text).unwrap_or_default();
    let argument = |(conversion, value): (&format::Conversion, Value<'c, 'a>)| {
        let (r#type, bits) = (value.r#type(), if conversion.long { 64 } else { 32 });
        match r#type.scalar_bits().filter(|_| r#type.is_integer() && r#type.as_element().is_none()) {
            _ if r#type.is_index() => b.resize(b.without_index(value), bits),
            Some(own) if own <= bits => extend(
                b,
                b.reinterpret(value, b.cx().int(own)),
                conversion.class == format::Class::Signed,
                bits,
            ),
            _ if floats::emulated(r#type).is_some() => {
                floats::widen(b, value, b.cx().element(ElementType::F64))
            }
            _ => value,
        }
    };
    let arguments: Vec<_> =
        pieces.iter().filter_map(format::Piece::conversion).zip(op.inputs()).map(argument).collect();
    b.printf(&text, &arguments).map(|()| Some(Vec::new()))
}

/// Prints what MLIR's host runtime would.
pub fn rewrite_vector_print<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let mut pieces = Vec::new();
    if let Some(text) = op.text("stringLiteral") {
        pieces.push((text.replace('%', "%%"), None));
    }
    if let [value] = op.inputs()[..] {
        let sizes =
            value.r#type().as_shaped().map(|(sizes, _)| sizes.into_iter().flatten().collect::<Vec<_>>());
        // A vector of no dimension prints like one of a single element.
        let sizes = sizes.map(|sizes| if sizes.is_empty() { vec![1] } else { sizes }).unwrap_or_default();
        let (conversion, elements) = printable(b, value)?;
        for (index, element) in (0_u64..).zip(elements) {
            let ends_before = |at: u64| {
                (0..sizes.len()).filter(|&d| at.is_multiple_of(sizes[d..].iter().product())).count()
            };
            let comma = if index > 0 { ", " } else { "" };
            let (open, close) = ("( ".repeat(ends_before(index)), " )".repeat(ends_before(index + 1)));
            pieces.push((format!("{comma}{open}{conversion}{close}"), Some(element)));
        }
    }
    let end = match op.optional_case("punctuation")? {
        _ if op.get("stringLiteral").is_some() => "",
        None | Some(Punctuation::NewLine) => "\n",
        Some(Punctuation::Nothing) => "",
        Some(Punctuation::Comma) => ", ",
        Some(Punctuation::Open) => "( ",
        Some(Punctuation::Close) => " )",
    };
    pieces.push((end.into(), None));
    for chunk in pieces.chunks(MAX_PRINTED_ARGUMENTS) {
        let arguments: Vec<_> = chunk.iter().filter_map(|piece| piece.1).collect();
        b.printf(&chunk.iter().map(|piece| piece.0.as_str()).collect::<String>(), &arguments)?;
    }
    Ok(Some(Vec::new()))
}

fn printable<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    value: Value<'c, 'a>,
) -> Result<(&'static str, Vec<Value<'c, 'a>>)> {
    let element = value.r#type().element();
    match element.scalar_bits() {
        _ if element.is_index() => Ok(("%llu", b.elements(flatten(b, value)))),
        Some(..=64) if element.is_float() => {
            Ok(("%g", b.elements(floats::widen(b, value, b.cx().element(ElementType::F64)))))
        }
        Some(bits @ ..=64) => {
            let (signed, flat) = (bits > 1 && !element.is_unsigned(), flatten(b, value));
            let elements = b.elements(b.reinterpret(flat, flat.r#type().with_element(b.cx().int(bits))));
            Ok((
                if signed { "%lld" } else { "%llu" },
                elements.into_iter().map(|n| extend(b, n, signed, 64)).collect(),
            ))
        }
        _ => Err(OperandKind::Type.error(
            "printing",
            "numbers of at most 64 bits, or vectors of them",
            value.r#type(),
        )),
    }
}

fn extend<'c: 'a, 'a>(b: &Builder<'c, 'a>, value: Value<'c, 'a>, signed: bool, bits: u32) -> Value<'c, 'a> {
    if signed { b.resize_signed(value, bits) } else { b.resize(value, bits) }
}
