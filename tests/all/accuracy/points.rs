//! Where the functions are tried.

use crate::numbers::reference::{BF16, F32, F64, Float};
use gputarget::{
    Math::{self, *},
    MathSignature,
    half::{bf16, f16},
};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::IndexedRandom};
use std::f64::consts::{FRAC_PI_2, PI};

/// The operands, each exact in its type, and then zeros.
pub type Row = [f64; 4];

/// The bits nearest to a value that has a little more than `near` if `rest` is positive, or less if that is negative.
pub fn nearest(float: Float, near: f64, rest: f64) -> u64 {
    // A last bit that is set stands for all that was lost, so that only the last step rounds.
    let toward = |bits: u64, rest: f64| match rest * near.signum() {
        outward if bits % 2 == 1 || outward == 0.0 || !near.is_finite() => bits,
        outward => bits.wrapping_add_signed(outward.signum() as i64),
    };
    let double = f64::from_bits(toward(near.to_bits(), rest));
    let single =
        || f32::from_bits(toward((double as f32).to_bits().into(), double - f64::from(double as f32)) as u32);
    match float {
        F64 => near.to_bits(),
        F32 => (double as f32).to_bits().into(),
        BF16 => bf16::from_f32(single()).to_bits().into(),
        _ => f16::from_f32(single()).to_bits().into(),
    }
}

/// Where a function is defined and its values are worth a look.
fn interval(function: Math) -> (f64, f64) {
    match function {
        Acos | Asin | Atanh | Erfinv => (-1.0, 1.0),
        Acosh => (1.0, 64.0),
        BesselY0 | BesselY1 | Log | Log10 | Log2 | Rsqrt | Sqrt => (0.0, 16.0),
        Log1p => (-1.0, 8.0),
        Erfcinv => (0.0, 2.0),
        NormCdfInv => (0.0, 1.0),
        BesselI0 | BesselI1 | Cosh | Exp | Exp10 | Exp2 | Expm1 | Sinh => (-1100.0, 1100.0),
        Lgamma | Tgamma => (-180.0, 180.0),
        _ => (-40.0, 40.0),
    }
}

pub fn specials(float: Float) -> Vec<f64> {
    let (one, normal) = (float.nearest(1.0), float.smallest_normal());
    let codes = [0, 1, normal - 1, normal, one - 1, one, one + 1, float.largest(), float.largest() + 1];
    let others = [0.5, 1.5, 2.0, 2.5, 3.0, FRAC_PI_2, PI].map(|value| float.nearest(value));
    let sizes = codes.into_iter().chain(others).map(|code| float.decode(code));
    sizes.flat_map(|size| [size, -size]).chain([f64::NAN]).collect()
}

/// Each special value or pair of them, and then `count` seeded rows.
pub fn rows(function: Math, float: Float, count: usize) -> Vec<Row> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(function as u64);
    let (operands, scales) = (function.signature().operands(), function.signature() == MathSignature::Scale);
    let firsts = specials(float);
    let seconds = match operands {
        1 => vec![0.0],
        _ if scales => {
            [0, 1, 2, 3, 200, 2100, i32::MAX].iter().flat_map(|&n| [n, !n]).map(f64::from).collect()
        }
        _ => firsts.clone(),
    };
    let mut rows = Vec::new();
    for (&x, &y) in firsts.iter().flat_map(|x| seconds.iter().map(move |y| (x, y))) {
        let [z, w] =
            [2, 3].map(|index| if index < operands { *firsts.choose(&mut random).unwrap() } else { 0.0 });
        rows.push([x, y, z, w]);
    }

    let (low, high) = interval(function);
    let origin = 0_f64.clamp(low, high);
    for row in 0..count {
        // One row in four is of any size. The others fill the interval, or a part of it near its origin.
        let shrink = 0.5_f64.powi(if row % 4 == 1 { 0 } else { random.random_range(0..10) });
        rows.push(std::array::from_fn(|index| match index {
            _ if index >= operands => 0.0,
            1 if scales => (random.random_range(-300.0..300.0) * shrink).round(),
            _ if row % 4 == 0 => {
                let size = float.decode(random.random_range(0..=float.largest()));
                if low < 0.0 && random.random() { -size } else { size }
            }
            _ => float.decode(
                nearest(float, origin + (random.random_range(low..high) - origin) * shrink, 0.0).into(),
            ),
        }));
    }
    rows
}
