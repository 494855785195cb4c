//! Intrinsics that compute on floats. The approximate ones are correctly rounded here.

use super::intrinsic::Intrinsic;
use crate::sim::{
    code::{builder::Builder, instruction::Reg},
    ops::{
        amd::{division, float as amd},
        bits::{mask, repack},
        float::{Denormals, Float},
        format::{Format, Rounding, power_of_two},
    },
};

pub fn read(b: &mut Builder, it: &Intrinsic) -> Option<Vec<Reg>> {
    if let ["fdot2" | "fdot2c" | "dot4", ..] = it.words {
        return Some(vec![dot(b, it)?]);
    }
    let format = it.call.operands.first()?.scalars.first()?.format()?;
    let float = it.call.mode.float(format);
    let flushing = Float { denormals: Denormals::Flush, ..float };
    // The transcendental unit knows no denormals in f32, whatever the mode.
    let unit =
        Float { rounding: Rounding::NearestEven, ..if format == Format::F32 { flushing } else { float } };
    let mut unary = |float: Float, function: fn(f64) -> f64| {
        Some(b.compute(it.call.regs()?, move |[x]| float.apply([x], |[x]| function(x))))
    };
    let has_few_turns = it.processor.generation() < 9;
    Some(vec![match *it.words {
        ["rcp", "legacy"] => unary(unit, |x| if x == 0.0 { x } else { 1.0 / x })?,
        ["rsq", "legacy"] => unary(unit, |x| if x == 0.0 { x } else { 1.0 / x.sqrt() })?,
        [name @ ("rsq" | "log"), "clamp", _] => {
            let result = unary(unit, if name == "rsq" { |x| 1.0 / x.sqrt() } else { libm::log2 })?;
            b.compute([result], move |[bits]| bits - u64::from(format.decode(bits).is_infinite()))
        }
        ["rcp", _] => unary(unit, |x| 1.0 / x)?,
        ["rsq", _] => unary(unit, |x| 1.0 / x.sqrt())?,
        ["sqrt", _] => unary(unit, f64::sqrt)?,
        ["log", _] => unary(unit, libm::log2)?,
        ["exp2", _] => unary(unit, libm::exp2)?,
        ["tanh", _] => unary(float, libm::tanh)?,
        ["sin", _] if has_few_turns => unary(float, |x| amd::sine(within_256(x)))?,
        ["cos", _] if has_few_turns => unary(float, |x| amd::cosine(within_256(x)))?,
        ["sin", _] => unary(float, amd::sine)?,
        ["cos", _] => unary(float, amd::cosine)?,
        ["frexp", "mant", _] => unary(float, |x| libm::frexp(x).0)?,
        ["frexp", "exp", ..] => {
            let bits = mask(it.result_bits()?);
            b.compute(it.call.regs()?, move |[x]| libm::frexp(float.decode(x)).1 as u64 & bits)
        }
        ["fract", _] => b.compute(it.call.regs()?, move |[x]| amd::fraction(float, x)),
        ["class", _] => b.compute(it.call.regs()?, move |[x, classes]| classes >> format.class(x) & 1),
        ["trig", "preop", "f64"] => b.compute(it.call.regs()?, amd::segment_of_two_over_pi),
        ["fmed3", _] => {
            let signals = it.processor.generation() < 12;
            b.compute(it.call.regs()?, move |operands| amd::median(float, signals, operands))
        }
        ["fmul", "legacy"] => b.compute(it.call.regs()?, move |[x, y]| {
            let [x, y] = amd::legacy_factors(float, x, y);
            float.multiply(x, y)
        }),
        ["fma", "legacy"] => b.compute(it.call.regs()?, move |[x, y, z]| {
            let [x, y] = amd::legacy_factors(float, x, y);
            float.fma(x, y, z)
        }),
        ["fmad", "ftz", _] => {
            b.compute(it.call.regs()?, move |[x, y, z]| flushing.add(flushing.multiply(x, y), z))
        }
        // As the code generator expands it.
        ["fdiv", "fast"] => b.compute(it.call.regs()?, move |[x, y]| {
            let scale = float
                .encode(power_of_two(if float.decode(y).abs() > power_of_two(96) { -32 } else { 0 }), &[]);
            float.multiply(scale, float.multiply(x, unit.apply([float.multiply(y, scale)], |[y]| 1.0 / y)))
        }),
        ["div", "scale", _] => {
            let [numerator, denominator, takes_numerator] = it.call.regs()?;
            let value = if b.value_of(takes_numerator)? != 0 { numerator } else { denominator };
            let results =
                b.try_compute([value, numerator, denominator], move |[value, numerator, denominator]| {
                    let (scaled, scales_quotient) = division::scale(float, value, numerator, denominator);
                    Ok([scaled, scales_quotient.into()])
                });
            return Some(results.into());
        }
        ["div", "fmas", _] => b.compute(it.call.regs()?, move |[x, y, z, scaled]| {
            division::fma_and_scale(float, [x, y, z], scaled != 0)
        }),
        ["div", "fixup", _] => b.compute(it.call.regs()?, move |operands| division::fix_up(float, operands)),
        _ => return None,
    }])
}

/// The oldest processors take a larger angle for zero.
fn within_256(turns: f64) -> f64 {
    if turns.is_finite() && turns.abs() > 256.0 { 0.0 } else { turns }
}

/// The manuals leave the inner roundings open. Here the sum is made in f64.
fn dot(b: &mut Builder, it: &Intrinsic) -> Option<Reg> {
    let [left, right, start, ..] = it.call.operands else { return None };
    let result = it.call.mode.float(it.call.result.first()?.format()?);
    let ([of_left, of_right], factors) = match *it.words {
        ["dot4", "f32", of_left, of_right] => (
            [of_left, of_right].map(|name| if name == "fp8" { Format::E4M3 } else { Format::E5M2 }),
            repack(b, &[left.reg()?, right.reg()?], 32, 8),
        ),
        _ => ([left.scalars[0].format()?; 2], [&left.regs[..], &right.regs].concat()),
    };
    let clamps = it.flag(b, 3) == Some(true);
    let sum = b.each(&[&[start.reg()?], &factors[..]].concat(), 1, move |inputs, outputs| {
        let (left, right) = inputs[1..].split_at(inputs.len() / 2);
        let products = left.iter().zip(right).map(|(&x, &y)| of_left.decode(x) * of_right.decode(y));
        let sum = result.encode(products.sum::<f64>() + result.decode(inputs[0]), &[]);
        outputs[0] = if clamps { result.saturate(sum) } else { sum };
        Ok(())
    });
    Some(sum[0])
}
