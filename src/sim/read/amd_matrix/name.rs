//! The shapes and types in the names of the intrinsics.

use crate::{
    sim::ops::{
        float::{Denormals, Float},
        format::Format,
        matrix::multiply::Element,
    },
    target::{Feature, Target},
};

pub const CDNA2: [u8; 3] = [9, 0, 10];
pub const CDNA3: [u8; 3] = [9, 4, 0];
pub const CDNA4: [u8; 3] = [9, 5, 0];

/// The result is `size` by `size`.
#[derive(Clone, Copy)]
pub struct Shape {
    pub size: usize,
    pub k: usize,
}

impl Shape {
    /// With what follows, since older names have the factors' type right after K, as in `16x16x16f16`.
    pub fn of(word: &str) -> Option<(Self, &str)> {
        let (m, rest) = word.split_once('x')?;
        let (n, rest) = rest.split_once('x')?;
        let (k, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
        let shape = Self { size: m.parse().ok()?, k: k.parse().ok()? };
        (m == n && [4, 16, 32].contains(&shape.size) && shape.k.is_power_of_two() && shape.k <= 128)
            .then_some((shape, rest))
    }
}

/// What an intrinsic's name says.
pub struct Name {
    pub shape: Shape,
    pub left: Element,
    pub right: Element,
    pub addend: Element,
    pub result: Element,
    /// Whether the halves of registers that hold no result keep those of the addend.
    pub is_tied: bool,
}

impl Name {
    pub fn of(words: &[&str], target: &Target) -> Option<Self> {
        let [sum, shape, rest @ ..] = words else { return None };
        let (shape, attached) = Shape::of(shape)?;
        let mut types = [attached].into_iter().filter(|word| !word.is_empty()).chain(rest.iter().copied());
        let left = types.next()?;
        let right = if matches!(left, "fp8" | "bf8") { types.next()? } else { left };
        let (result, addend) = if *sum == "bf16f32" { ("bf16", "f32") } else { (*sum, *sum) };
        // The CDNA2 manual's "MFMA instructions": those on 16-bit floats flush whatever the mode.
        let flushes = target.amd()?.isa_version == CDNA2 && matches!(left, "f16" | "bf16");
        let denormals = if flushes { Denormals::Flush } else { Denormals::Keep };
        let [left, right, addend, result] =
            [left, right, addend, result].map(|name| element(name, denormals, target));
        Some(Self {
            shape,
            left: left?,
            right: right?,
            addend: addend?,
            result: result?,
            is_tied: rest.contains(&"tied"),
        })
    }
}

fn element(name: &str, denormals: Denormals, target: &Target) -> Option<Element> {
    let float = |format| Element::Float(Float { denormals, ..Float::of(format) });
    Some(match name {
        "f64" => float(Format::F64),
        "f32" => float(Format::F32),
        "xf32" => Element::Tf32,
        "f16" => float(Format::F16),
        "bf16" => float(Format::BF16),
        "fp8" if target.has(Feature::Fp8Fnuz) => float(Format::E4M3_FNUZ),
        "bf8" if target.has(Feature::Fp8Fnuz) => float(Format::E5M2_FNUZ),
        "fp8" if target.has(Feature::Fp8Ocp) => float(Format::E4M3),
        "bf8" if target.has(Feature::Fp8Ocp) => float(Format::E5M2),
        "i32" => Element::Signed(32),
        "i8" | "iu8" => Element::Signed(8),
        "iu4" => Element::Signed(4),
        _ => return None,
    })
}
