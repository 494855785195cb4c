//! `v_cvt_pk_*` for floats of 8 bits, and CDNA4's `v_cvt_scalef32_*`, which read only the exponent of their scale.

use crate::{
    emit::{
        Builder, Number, Result,
        narrow::{Narrow, SCALE_OF_ONE, in_groups},
    },
    target::{ElementType, Feature},
};
use melior::ir::Value;

type Values<'c, 'a> = Vec<Value<'c, 'a>>;

/// The name of a format in the intrinsics, if the target converts it.
fn name(b: &Builder, format: ElementType) -> Option<&'static str> {
    let (name, feature) = match format {
        ElementType::F8E4M3Fn => ("fp8", Feature::Fp8Ocp),
        ElementType::F8E5M2 => ("bf8", Feature::Fp8Ocp),
        ElementType::F8E4M3Fnuz => ("fp8", Feature::Fp8Fnuz),
        ElementType::F8E5M2Fnuz => ("bf8", Feature::Fp8Fnuz),
        ElementType::F6E2M3Fn => ("fp6", Feature::ScaledConversions),
        ElementType::F6E3M2Fn => ("bf6", Feature::ScaledConversions),
        ElementType::F4E2M1Fn => ("fp4", Feature::ScaledConversions),
        _ => return None,
    };
    b.target().has(feature).then_some(name)
}

fn as_float<'c, 'a>(b: &Builder<'c, 'a>, exponent: Option<Value<'c, 'a>>) -> Value<'c, 'a> {
    b.bitcast(b.shl(exponent.unwrap_or_else(|| b.i32(SCALE_OF_ONE)), b.i32(23)), b.types().f32)
}

pub fn pack<'c, 'a>(
    b: &Builder<'c, 'a>,
    values: &[Value<'c, 'a>],
    narrow: Narrow<'c, 'a>,
) -> Result<Option<Values<'c, 'a>>> {
    let (Some(name), i32) = (name(b, narrow.format), b.cx().i32()) else { return Ok(None) };
    let words: Values = if narrow.format.bits() == 8 {
        // The instruction makes NaN of what is too large.
        let word = |group: Values<'c, 'a>| {
            let (clamped, flips): (Values, Values) =
                group.into_iter().map(|x| narrow.clamped(b, x).into()).unzip();
            let halves = clamped.chunks(2).zip([false, true]);
            let word = halves.fold(b.poison(i32), |word, (pair, is_high)| {
                b.compute(
                    &format!("llvm.amdgcn.cvt.pk.{name}.f32"),
                    &[pair[0], pair[1], word, b.flag(is_high)],
                    i32,
                )
            });
            b.xor(word, b.regroup(&flips, 8, 32)[0])
        };
        in_groups(b, values, 4).into_iter().map(word).collect()
    } else {
        // The instructions saturate, but keep the sign of NaN.
        let has_no_scale = narrow.has_no_scale(b);
        let scale = as_float(b, narrow.scale.map(|scale| b.select(has_no_scale, b.i32(SCALE_OF_ONE), scale)));
        let without_nan = |&x| {
            b.select(
                b.or(has_no_scale, Number::new(b, x).is_nan().value()),
                b.float(b.types().f32, f64::INFINITY),
                x,
            )
        };
        let values: Values = values.iter().map(without_nan).collect();
        let of_four_bits = |group: Values<'c, 'a>| {
            (0..).zip(group.chunks(2)).fold(b.poison(i32), |word, (byte, pair)| {
                b.compute(
                    "llvm.amdgcn.cvt.scalef32.pk.fp4.f32",
                    &[word, pair[0], pair[1], scale, b.i32(byte)],
                    i32,
                )
            })
        };
        let of_six_bits = |group: Values<'c, 'a>| {
            let [even, odd] =
                [0, 1].map(|first| b.gather(&group[first..].iter().copied().step_by(2).collect::<Values>()));
            b.elements(b.compute(
                &format!("llvm.amdgcn.cvt.scalef32.2xpk16.{name}.f32"),
                &[even, odd, scale],
                b.raw_type(192),
            ))
        };
        match narrow.format.bits() {
            4 => in_groups(b, &values, 8).into_iter().map(of_four_bits).collect(),
            _ => in_groups(b, &values, 32).into_iter().flat_map(of_six_bits).collect(),
        }
    };
    Ok(Some(
        words
            .into_iter()
            .flat_map(|word| b.elements(b.bitcast(word, b.cx().vector(4, b.cx().int(8)))))
            .collect(),
    ))
}

pub fn unpack<'c, 'a>(
    b: &Builder<'c, 'a>,
    bytes: &[Value<'c, 'a>],
    narrow: Narrow<'c, 'a>,
) -> Result<Option<Values<'c, 'a>>> {
    let Some(name) = name(b, narrow.format) else { return Ok(None) };
    let words: Values =
        in_groups(b, bytes, 4).iter().map(|word| b.bitcast(b.gather(word), b.cx().i32())).collect();
    let convert = |form: &str, operands: &[Value<'c, 'a>], count| {
        b.elements(b.compute(
            &format!("llvm.amdgcn.cvt.{form}.f32.{name}"),
            operands,
            b.cx().vector(count, b.types().f32),
        ))
    };
    let (scale, halves) = (
        as_float(b, narrow.scale),
        words.iter().flat_map(|&word| [false, true].map(|is_high| (word, b.flag(is_high)))),
    );
    Ok(Some(match narrow.format.bits() {
        4 => words
            .iter()
            .flat_map(|&word| {
                (0..4).flat_map(move |byte| convert("scalef32.pk", &[word, scale, b.i32(byte)], 2))
            })
            .collect(),
        6 => in_groups(b, &words, 6)
            .iter()
            .flat_map(|group| convert("scalef32.pk32", &[b.gather(group), scale], 32))
            .collect(),
        _ if b.target().has(Feature::ScaledConversions) => {
            halves.flat_map(|(word, half)| convert("scalef32.pk", &[word, scale, half], 2)).collect()
        }
        _ => halves
            .flat_map(|(word, half)| convert("pk", &[word, half], 2))
            .map(|x| narrow.multiplied(b, x))
            .collect(),
    }))
}
