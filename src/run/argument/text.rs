//! Arguments as the command line spells them.

use super::{Argument, Kind, number};
use crate::{
    emit::Signedness,
    run::error::RunError,
    sim::ops::bits::{from_bytes, sign_extend},
    target::{ElementType, TargetError},
};
use std::{fmt, str::FromStr};

impl Argument {
    pub(super) fn type_text(&self) -> String {
        self.type_text_with(
            self.shape().map(|shape| if shape.is_empty() { &[1] } else { shape }).unwrap_or_default(),
        )
    }

    pub(in crate::run) fn type_text_with(&self, sizes: &[u64]) -> String {
        let sizes: String = sizes.iter().map(|size| format!("{size}x")).collect();
        format!("{sizes}{}{}", if self.sign == Signedness::Unsigned { "u" } else { "" }, self.element)
    }

    fn parse_element(&self, text: &str) -> Option<u64> {
        let (element, bits) = (self.element, self.element.bits());
        if element.is_integer() {
            let value = match (text, text.strip_prefix("0x")) {
                ("true" | "false", _) if bits == 1 => (text == "true").into(),
                (_, Some(digits)) => i128::from_str_radix(digits, 16).ok()?,
                _ => text.parse().ok()?,
            };
            // MLIR's integers have no sign, so both readings are in range.
            let lowest = if self.sign == Signedness::Signed && bits > 1 { -(1 << (bits - 1)) } else { 0 };
            return (lowest..1 << bits).contains(&value).then_some(value as u64);
        }
        // Going through f64 would round an f32 twice.
        let value = if element == ElementType::F32 {
            text.parse::<f32>().ok()?.into()
        } else {
            text.parse::<f64>().ok()?
        };
        let code = number::encode(element, value);
        let kept = number::decode(element, code);
        let overflows = (kept.is_infinite() && !text.contains("inf"))
            || (bits == 8 && value.abs() > 1.125 * kept.abs().max(1.0));
        // A scale has no sign.
        let loses_sign = value < 0.0 && kept > 0.0;
        (!overflows && !loses_sign).then_some(code)
    }

    pub(super) fn format_element(&self, bits: u64) -> String {
        let value = number::decode(self.element, bits);
        let float = match self.element {
            ElementType::I1 => return (bits & 1).to_string(),
            _ if self.sign == Signedness::Unsigned => return bits.to_string(),
            integer if integer.is_integer() => return sign_extend(bits, integer.bits()).to_string(),
            ElementType::F64 => format!("{value:?}"),
            _ => format!("{:?}", value as f32),
        };
        float.trim_end_matches(".0").to_lowercase()
    }
}

/// Spaces and `_` may set the fields apart.
fn parse_bytes(text: &str) -> Option<Vec<u8>> {
    let digits = text.chars().filter(|&c| !c.is_whitespace() && c != '_').map(|c| c.to_digit(16));
    let digits: Vec<u32> = digits.collect::<Option<_>>()?;
    let (pairs, rest) = digits.as_chunks();
    rest.is_empty().then(|| pairs.iter().map(|[high, low]| (high << 4 | low) as u8).collect())
}

impl FromStr for Argument {
    type Err = RunError;

    fn from_str(text: &str) -> Result<Self, RunError> {
        let shown: String = text.trim().chars().take(60).collect();
        let refuse =
            |problem: String| RunError::Argument(format!("cannot read the argument `{shown}`: {problem}"));
        let text = text.to_lowercase();
        if let Some(rest) = text.trim().strip_prefix("tensormap") {
            let fields: Vec<_> = rest.trim().trim_start_matches(':').split(':').collect();
            let is_of_map = |field: &&&str| {
                field.trim().starts_with(char::is_alphabetic) && !field.trim().starts_with("same")
            };
            let (of_map, buffer) = fields.split_at(fields.iter().take_while(is_of_map).count());
            let map = of_map.join(":").parse().map_err(|error: TargetError| refuse(error.to_string()))?;
            if buffer.is_empty() {
                return Err(refuse(
                    "a tensor map ends in its buffer, as in tensormap:box=8x64:64x64xf16=1".into(),
                ));
            }
            return buffer.join(":").parse::<Self>()?.with_tensor_map(map);
        }
        let (mut name, values) =
            text.split_once('=').map_or((&*text, None), |(name, values)| (name, Some(values.trim())));
        match (name.trim(), values) {
            ("null", None) => return Ok(Self::null()),
            ("same", Some(index)) => {
                let problem = |_| refuse("expected the number of another argument, counted from 0".into());
                return index.parse().map(Self::same_as).map_err(problem);
            }
            ("bytes", Some(digits)) => {
                let problem = || {
                    refuse(
                        "expected two hexadecimal digits for each byte, in the order of memory, with no `0x`"
                            .into(),
                    )
                };
                return parse_bytes(digits).map(|bytes| Self::by_value(&bytes)).ok_or_else(problem);
            }
            _ => {}
        }
        let mut shape = Vec::new();
        while let Some((size, rest)) =
            name.split_once('x').and_then(|(size, rest)| Some((size.trim().parse().ok()?, rest)))
        {
            shape.push(size);
            name = rest;
        }
        let (name, sign) = match name.trim().strip_prefix("ui").or(name.trim().strip_prefix('u')) {
            Some(bits) => (format!("i{bits}"), Signedness::Unsigned),
            None => (name.trim().replace("index", "i64"), Signedness::Signed),
        };
        let element = name.parse().map_err(|_| {
            refuse(
                "expected a form such as i32=5, 64xf32=1.5 or 2x2xf32=1,2,3,4, or null or bytes=01ff".into(),
            )
        })?;
        let mut argument = Self { sign, ..Self::zeros(element, &shape)? };
        argument.shape.take_if(|shape| shape.is_empty());

        let (width, count) = (argument.element_bytes(), argument.bytes.len() / argument.element_bytes());
        let Some(values) = values.filter(|values| count > 0 || !values.is_empty()) else {
            return if shape.is_empty() {
                Err(refuse("a scalar needs a value after `=`".into()))
            } else {
                Ok(argument)
            };
        };
        if let Some(seed) = values.strip_prefix("random").map(str::trim) {
            let seed = if seed.is_empty() {
                Some(0)
            } else {
                seed.strip_prefix(':').and_then(|it| it.trim().parse().ok())
            };
            argument.randomise(
                seed.ok_or_else(|| refuse("expected `random`, or a seed as in `random:7`".into()))?,
            );
            return Ok(argument);
        }
        let parse = |value: &str| {
            argument
                .parse_element(value.trim())
                .ok_or_else(|| refuse(format!("`{}` is no value of {element}", value.trim())))
        };
        let values: Vec<u64> = values.split(',').map(parse).collect::<Result<_, _>>()?;
        if values.len() != 1 && values.len() != count {
            return Err(refuse(format!("it has {} values; give {count}, or one for all", values.len())));
        }
        for (bytes, value) in argument.bytes.chunks_exact_mut(width).zip(values.iter().cycle()) {
            bytes.copy_from_slice(&value.to_le_bytes()[..width]);
        }
        Ok(argument)
    }
}

/// Every element, floats in a form that reads back exactly.
impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            Kind::Null => return f.write_str("null"),
            Kind::SameAs(index) => return write!(f, "same={index}"),
            Kind::OnDevice => return f.write_str(&self.describe()),
            Kind::ByValue => {
                f.write_str("bytes=")?;
                return self.bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"));
            }
            Kind::Numbers => write!(f, "{}=", self.type_text())?,
        }
        for (index, bytes) in self.bytes.chunks_exact(self.element_bytes()).enumerate() {
            write!(f, "{}{}", if index > 0 { "," } else { "" }, self.format_element(from_bytes(bytes)))?;
        }
        Ok(())
    }
}
