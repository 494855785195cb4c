//! How to call a matrix instruction's LLVM intrinsic.
#![cfg_attr(not(feature = "mlir"), expect(dead_code))]

use super::element::ElementType;
use serde::{Deserialize, Deserializer, de::Error};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Call {
    pub intrinsic: String,
    /// The element types that the factors and the accumulator are reinterpreted as.
    pub carriers: [ElementType; 2],
    /// The data file has them between spaces.
    #[serde(deserialize_with = "arguments")]
    pub arguments: Vec<CallArgument>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallArgument {
    A,
    B,
    C,
    /// An accumulator that fills every second slot.
    SpacedC,
    AFormat,
    BFormat,
    AScale,
    BScale,
    /// Written `type=value`.
    Immediate(ElementType, i64),
}

impl CallArgument {
    fn parse(word: &str) -> Option<Self> {
        Some(match word {
            "a" => Self::A,
            "b" => Self::B,
            "c" => Self::C,
            "c_spaced" => Self::SpacedC,
            "a_format" => Self::AFormat,
            "b_format" => Self::BFormat,
            "a_scale" => Self::AScale,
            "b_scale" => Self::BScale,
            _ => {
                let (r#type, value) = word.split_once('=')?;
                let integer = r#type.parse().ok().filter(|r#type: &ElementType| r#type.is_integer());
                Self::Immediate(integer?, value.parse().ok()?)
            }
        })
    }
}

fn arguments<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<CallArgument>, D::Error> {
    let parse =
        |word| CallArgument::parse(word).ok_or_else(|| Error::custom(format!("unknown argument `{word}`")));
    let text = String::deserialize(deserializer)?;
    text.split(' ').map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_argument_is_refused_when_the_table_is_read() {
        let read = |arguments: &str| {
            toml::from_str::<Call>(&format!(
                "intrinsic = 'x'\ncarriers = ['i32', 'f32']\narguments = '{arguments}'"
            ))
        };
        assert_eq!(
            read("i1=1 c_spaced").unwrap().arguments,
            [CallArgument::Immediate(ElementType::I1, 1), CallArgument::SpacedC]
        );
        for bad in ["d", "f32=0", "i32=x", "i3=0"] {
            assert!(read(bad).is_err_and(|error| error.to_string().contains(bad)));
        }
    }
}
