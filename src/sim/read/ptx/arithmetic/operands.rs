//! What the readers of arithmetic share.

use crate::sim::{
    ops::{
        bits::mask,
        float::{Denormals, Float},
        format::Rounding,
        nvidia,
        whole::Whole,
    },
    read::ptx::{
        context::Context,
        statement::{Reading, Refusal, invalid},
        types::Type::{self, *},
    },
};

pub const UNTYPED: [Type; 3] = [B16, B32, B64];
pub const INTEGERS: [Type; 6] = [U16, U32, U64, S16, S32, S64];
pub const HALVES: [Type; 4] = [F16, F16x2, Bf16, Bf16x2];

pub const ROUNDINGS: [(&str, Rounding); 4] = [
    ("rn", Rounding::NearestEven),
    ("rz", Rounding::TowardZero),
    ("rm", Rounding::Down),
    ("rp", Rounding::Up),
];

/// Sets the first operand from those after it.
pub fn compute<const N: usize>(
    c: &mut Context,
    result: Type,
    sources: [Type; N],
    function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
) -> Reading<()> {
    let sources = c.sources(sources)?;
    let value = c.b.compute(sources, function);
    c.set(0, result, value)
}

/// [`compute`] with one type, on each element if that is a pair.
pub fn each_element<const N: usize>(
    c: &mut Context,
    r#type: Type,
    function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
) -> Reading<()> {
    let bits = r#type.packing().0.bits();
    match r#type.packing().1 {
        1 => compute(c, r#type, [r#type; N], function),
        _ => compute(c, r#type, [r#type; N], move |pairs| {
            function(pairs.map(|pair| pair >> bits)) << bits | function(pairs.map(|pair| pair & mask(bits)))
        }),
    }
}

/// Of each element.
pub fn whole(r#type: Type) -> Whole {
    Whole { bits: r#type.packing().0.bits(), is_signed: r#type.is_signed() }
}

/// Of each element. It takes `.ftz` if the type is among `flushable`.
pub fn take_float(c: &mut Context, r#type: Type, flushable: &[Type]) -> Reading<Float> {
    let float = nvidia::float(r#type.format().ok_or(Refusal::Unknown)?);
    let flushes = flushable.contains(&r#type) && c.modifiers.take("ftz");
    Ok(Float { denormals: if flushes { Denormals::Flush } else { Denormals::Keep }, ..float })
}

/// Takes one of the modifiers in a table, where PTX has no default.
pub fn take_one<T: Copy>(c: &mut Context, table: &[(&str, T)]) -> Reading<T> {
    c.modifiers.take_from(table).map_or_else(
        || {
            let words: Vec<_> = table.iter().map(|(word, _)| format!("`.{word}`")).collect();
            invalid(format!("it needs one of {}", words.join(", ")))
        },
        Ok,
    )
}

/// What a count past its range means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Excess {
    Clamp,
    Wrap,
}

impl Excess {
    pub fn take(c: &mut Context) -> Reading<Self> {
        take_one(c, &[("clamp", Self::Clamp), ("wrap", Self::Wrap)])
    }

    /// From 0 to 32.
    #[inline(always)]
    pub fn count(self, count: u64) -> u32 {
        (if matches!(self, Self::Clamp) { count.min(32) } else { count & 31 }) as u32
    }
}
