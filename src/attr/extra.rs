//! The `extra` dictionaries.

use crate::{
    ir::{Cx, Diagnostics, TypeExt, attribute_bytes, integer_value},
    target::{ElementType, Extra},
};
use melior::ir::{
    Attribute, AttributeLike,
    attribute::{BoolAttribute, DictionaryAttribute, FloatAttribute},
};
use std::collections::BTreeMap;

pub fn to_attribute<'c>(
    cx: Cx<'c>,
    extra: &BTreeMap<String, Extra>,
) -> Result<Option<Attribute<'c>>, Diagnostics> {
    let mut entries = Vec::new();
    for (key, value) in extra {
        let value = match value {
            Extra::Bool(value) => cx.boolean(*value),
            Extra::Integer(value) => cx.i64_attribute(*value),
            Extra::Float(value) => cx.float(cx.element(ElementType::F64), *value),
            Extra::String(value) => cx.string(value),
            Extra::Other { mlir } => cx.parse_attribute(mlir)?,
        };
        entries.push((key.as_str(), value));
    }
    Ok((!entries.is_empty()).then(|| cx.dictionary(&entries)))
}

pub fn from_attribute(extra: Option<DictionaryAttribute>) -> BTreeMap<String, Extra> {
    entries(extra)
        .map(|(key, value)| (key, plain(value).unwrap_or_else(|| Extra::Other { mlir: value.to_string() })))
        .collect()
}

pub fn entries<'c>(
    dictionary: Option<DictionaryAttribute<'c>>,
) -> impl Iterator<Item = (String, Attribute<'c>)> {
    dictionary.into_iter().flat_map(|dictionary| {
        (0..dictionary.len()).filter_map(move |index| {
            let (key, value) = dictionary.element(index).ok()?;
            Some((key.as_string_ref().as_str().ok()?.to_owned(), value))
        })
    })
}

/// A value that comes back as the very same attribute.
fn plain(value: Attribute) -> Option<Extra> {
    if value.is_string() {
        let text = str::from_utf8(attribute_bytes(value)?).ok()?;
        return (Cx::of_attribute(value).string(text) == value).then(|| Extra::String(text.into()));
    }
    if !value.is_integer() && !value.is_float() {
        return None;
    }
    match value.r#type().as_element()? {
        ElementType::I1 => Some(Extra::Bool(BoolAttribute::try_from(value).ok()?.value())),
        ElementType::I64 => integer_value(value).map(Extra::Integer),
        ElementType::F64 => {
            Some(FloatAttribute::try_from(value).ok()?.value()).filter(|v| v.is_finite()).map(Extra::Float)
        }
        _ => None,
    }
}
