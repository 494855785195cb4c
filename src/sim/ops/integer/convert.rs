//! Integers to other widths, and to and from floats.

use super::value::{
    Integer,
    Sign::{self, Signed, Unsigned},
    compute_exactly,
};
use crate::sim::{
    code::{builder::Builder, instruction::Reg},
    ops::{
        bits::{mask, sign_extend},
        float::Float,
        format::{Format, Rounding},
    },
};
use num_bigint::{BigInt, ToBigInt};

/// Truncates or extends.
pub fn resize(b: &mut Builder, sign: Sign, x: Integer, bits: u32) -> Vec<Reg> {
    let limb = |done: u32| {
        let (has, wanted) = (x.bits.saturating_sub(done).min(64), (bits - done).min(64));
        let kept = mask(wanted);
        match (x.regs.get(done as usize / 64), sign) {
            (Some(&reg), _) if wanted < has => b.compute([reg], move |[x]| x & kept),
            (Some(&reg), Signed) if wanted > has => {
                b.compute([reg], move |[x]| sign_extend(x, has) as u64 & kept)
            }
            (Some(&reg), _) => reg,
            (None, Unsigned) => b.constant(0),
            (None, Signed) => {
                let (top, place) = (x.regs[x.regs.len() - 1], (x.bits - 1) % 64);
                b.compute([top], move |[top]| if top >> place == 0 { 0 } else { kept })
            }
        }
    };
    (0..bits).step_by(64).map(limb).collect()
}

/// The nearest number that fits 64 bits, extended to them.
pub fn to_register(b: &mut Builder, sign: Sign, x: Integer) -> Reg {
    match x.bits <= 64 {
        true => resize(b, sign, x, 64)[0],
        false => compute_exactly(b, sign, [x], 64, move |[x]| sign.saturate(x, 64))[0],
    }
}

/// Rounds once, to the nearest.
pub fn to_float(b: &mut Builder, sign: Sign, x: Integer, format: Format) -> Reg {
    let (bits, nearest) = (x.bits, Rounding::NearestEven);
    match (x.regs, sign) {
        (&[reg], Signed) if bits <= 53 => {
            b.compute([reg], move |[x]| format.round(sign_extend(x, bits) as f64, nearest))
        }
        (&[reg], Unsigned) if bits <= 53 => b.compute([reg], move |[x]| format.round(x as f64, nearest)),
        (&[reg], _) => b.compute([reg], move |[x]| format.round_integer(sign.whole(bits).value(x), nearest)),
        _ => compute_exactly(b, sign, [x], 64, move |[x]| {
            // The top bits, rounded to odd. For a narrower format they must pass through an `f64` unchanged.
            let dropped = x.bits().saturating_sub(if format == Format::F64 { 64 } else { 53 });
            let is_inexact = x.trailing_zeros().is_some_and(|zeros| zeros < dropped);
            let top = u64::try_from(x.magnitude() >> dropped).unwrap_or(0) | u64::from(is_inexact);
            let size = libm::scalbn(top as f64, dropped as i32);
            format.round(if x < BigInt::ZERO { -size } else { size }, nearest).into()
        })[0],
    }
}

/// Rounds toward zero and saturates. NaN gives zero.
pub fn from_float(b: &mut Builder, float: Float, x: Reg, sign: Sign, bits: u32) -> Vec<Reg> {
    if bits > 64 {
        return compute_exactly(b, Unsigned, [Integer { bits: 64, regs: &[x] }], bits, move |[x]| {
            let value = float.decode(u64::try_from(x).unwrap_or(0));
            let whole = match value.is_infinite() {
                true => BigInt::from(value.signum() as i8) << bits,
                false => value.to_bigint().unwrap_or_default(),
            };
            sign.saturate(whole, bits)
        });
    }
    let (all, most) = (mask(bits), mask(bits - 1) as i64);
    vec![match sign {
        Signed => b.compute([x], move |[x]| (float.decode(x) as i64).clamp(!most, most) as u64 & all),
        Unsigned => b.compute([x], move |[x]| (float.decode(x) as u64).min(all)),
    }]
}
