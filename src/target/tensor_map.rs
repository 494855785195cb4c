//! What the copy engine of Hopper and later GPUs is told about a tensor.

use super::error::{TargetError, join};
use std::{fmt, str::FromStr};

/// How a copy rearranges the 16-byte units of each line in shared memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[non_exhaustive]
pub enum MapSwizzle {
    /// Not at all.
    #[default]
    #[strum(to_string = "none", serialize = "0")]
    None,
    /// Within 32 bytes.
    #[strum(to_string = "32")]
    Bytes32,
    /// Within 64 bytes.
    #[strum(to_string = "64")]
    Bytes64,
    /// Within 128 bytes.
    #[strum(to_string = "128")]
    Bytes128,
    /// Within 128 bytes, in units of 32. From sm_100.
    #[strum(to_string = "128/32")]
    Bytes128By32,
    /// Within 128 bytes, in units of 64. From sm_100.
    #[strum(to_string = "128/64")]
    Bytes128By64,
}

impl MapSwizzle {
    /// The bytes within which it moves the units, and so those of a line of the box.
    pub fn span(self) -> Option<u32> {
        match self {
            Self::None => None,
            Self::Bytes32 => Some(32),
            Self::Bytes64 => Some(64),
            Self::Bytes128 | Self::Bytes128By32 | Self::Bytes128By64 => Some(128),
        }
    }
}

/// What a copy reads beyond the tensor's edge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum MapFill {
    /// Zeros.
    #[default]
    Zero,
    /// NaNs, for floats of 16 bits or more.
    Nan,
}

/// A tiled tensor map, without its buffer. Each list has the slowest dimension first, as a buffer's shape has.
///
/// As text it is `box=128x64:swizzle=128`, with `fill=nan`, `sizes=100x60`, `strides=64` and `steps=2x1` where needed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias("CUtensorMap", "TMA", "descriptor"))]
pub struct TensorMap {
    /// The elements that one copy spans.
    pub box_sizes: Vec<u32>,
    /// How they lie in shared memory.
    pub swizzle: MapSwizzle,
    /// What lies beyond the edge.
    pub fill: MapFill,
    /// Those of the tensor, if not the buffer's shape.
    pub sizes: Option<Vec<u64>>,
    /// In elements, for each dimension but the last, if not those of the buffer's shape.
    pub strides: Option<Vec<u64>>,
    /// A copy takes every so-manyth element of its box, if not each.
    pub steps: Option<Vec<u32>>,
}

impl TensorMap {
    /// One over a whole buffer, with no swizzle.
    pub fn new(box_sizes: &[u32]) -> Self {
        let (swizzle, fill) = Default::default();
        Self { box_sizes: box_sizes.into(), swizzle, fill, sizes: None, strides: None, steps: None }
    }

    /// Sets [`swizzle`](Self::swizzle).
    #[must_use]
    pub fn with_swizzle(self, swizzle: MapSwizzle) -> Self {
        Self { swizzle, ..self }
    }

    /// Sets [`fill`](Self::fill).
    #[must_use]
    pub fn with_fill(self, fill: MapFill) -> Self {
        Self { fill, ..self }
    }

    /// Sets [`sizes`](Self::sizes), as for a matrix whose rows are padded.
    #[must_use]
    pub fn with_sizes(self, sizes: &[u64]) -> Self {
        Self { sizes: Some(sizes.into()), ..self }
    }

    /// Sets [`strides`](Self::strides).
    #[must_use]
    pub fn with_strides(self, strides: &[u64]) -> Self {
        Self { strides: Some(strides.into()), ..self }
    }

    /// Sets [`steps`](Self::steps).
    #[must_use]
    pub fn with_steps(self, steps: &[u32]) -> Self {
        Self { steps: Some(steps.into()), ..self }
    }
}

fn numbers<T: FromStr>(text: &str) -> Option<Vec<T>> {
    text.split('x').map(|number| number.trim().parse().ok()).collect()
}

impl FromStr for TensorMap {
    type Err = TargetError;

    fn from_str(text: &str) -> Result<Self, TargetError> {
        let (mut map, mut keys) = (Self::new(&[]), Vec::new());
        for field in text.to_lowercase().split(':') {
            let (key, value) =
                field.split_once('=').map_or((field, ""), |(key, value)| (key.trim(), value.trim()));
            let (read, expected) = match key {
                _ if keys.contains(&key.to_owned()) => (None, "each field once"),
                "box" => (numbers(value).map(|sizes| map.box_sizes = sizes), "sizes, as in box=128x64"),
                "swizzle" => (
                    value.parse().ok().map(|it| map.swizzle = it),
                    "a swizzle of none, 32, 64, 128, 128/32 or 128/64",
                ),
                "fill" => (value.parse().ok().map(|it| map.fill = it), "a fill of zero or nan"),
                "sizes" => (numbers(value).map(|it| map.sizes = Some(it)), "sizes, as in sizes=100x60"),
                "strides" => {
                    (numbers(value).map(|it| map.strides = Some(it)), "elements, as in strides=6400x64")
                }
                "steps" => (numbers(value).map(|it| map.steps = Some(it)), "steps, as in steps=2x1"),
                _ => (None, "one of box=, swizzle=, fill=, sizes=, strides= and steps="),
            };
            read.ok_or_else(|| TargetError::syntax(field, expected))?;
            keys.push(key.to_owned());
        }
        match map.box_sizes.is_empty() {
            true => Err(TargetError::syntax(text, "a box, as in box=128x64")),
            false => Ok(map),
        }
    }
}

impl fmt::Display for TensorMap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let fields = [
            ("swizzle", (self.swizzle != MapSwizzle::None).then(|| self.swizzle.to_string())),
            ("fill", (self.fill != MapFill::Zero).then(|| self.fill.to_string())),
            ("sizes", self.sizes.as_ref().map(|it| join(it, "x"))),
            ("strides", self.strides.as_ref().filter(|it| !it.is_empty()).map(|it| join(it, "x"))),
            ("steps", self.steps.as_ref().map(|it| join(it, "x"))),
        ];
        write!(f, "box={}", join(&self.box_sizes, "x"))?;
        fields
            .iter()
            .try_for_each(|(key, value)| value.iter().try_for_each(|value| write!(f, ":{key}={value}")))
    }
}
