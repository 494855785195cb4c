//! Whether one result is good enough.

use super::{
    bounds::Bound,
    points::{Row, nearest},
};
use crate::numbers::reference::{F64, Float};
use gputarget::{
    Math::{self, *},
    MathSignature,
};
use std::cmp::Ordering;

#[derive(Clone, Copy)]
pub struct Exact {
    near: f64,
    /// What it has more than `near`, in units of that one's last place.
    rest: f64,
    /// The bits of the correctly rounded value.
    rounded: u64,
}

/// What a result is held to.
#[derive(Clone, Copy)]
pub struct Demand {
    pub float: Float,
    pub bound: Bound,
    pub signs_zeros: bool,
}

impl Exact {
    pub fn new(float: Float, near: f64, rest: f64) -> Self {
        Self { near, rest, rounded: nearest(float, near, rest) }
    }

    /// What is wrong with a result, if anything.
    fn flaw(self, bits: u64, Demand { float, bound, signs_zeros }: Demand) -> Option<String> {
        if bits == self.rounded {
            return None;
        }
        let [got, rounded] = [bits, self.rounded].map(|bits| float.decode(bits.into()));
        let steps = (place(float, bits) - place(float, self.rounded)).unsigned_abs();
        let [unit, small_unit] = [float, F64].map(|float| float.unit_in_last_place(self.near));
        let units = ((got - self.near) / unit - self.rest * (small_unit / unit)).abs();
        let is_good = match bound {
            _ if got.is_nan() || rounded.is_nan() => got.is_nan() && rounded.is_nan(),
            _ if got == rounded => !signs_zeros,
            _ if self.near == 0.0 && self.rest == 0.0 => false,
            Bound::Steps(most) => steps <= most.into(),
            Bound::Units(most) if got.is_infinite() || rounded.is_infinite() => steps <= most.into(),
            Bound::Units(most) => units <= most.into(),
            Bound::Absolute(most) => (got - self.near).abs() <= most || steps <= 1,
            Bound::None => true,
        };
        (!is_good)
            .then(|| format!("{got:e}, not {rounded:e}: {steps} steps and {units:.2} units, past {bound:?}"))
    }
}

/// Neighbouring values have neighbouring places.
fn place(float: Float, bits: u64) -> i128 {
    let sign = 1 << (float.bits() - 1);
    if bits < sign { bits.into() } else { -i128::from(bits - sign) }
}

pub fn flaw(function: Math, row: Row, exact: &[Exact; 2], got: &[u64], demand: Demand) -> Option<String> {
    let ([x, y, ..], float) = (row, demand.float);
    let of_float = |index: usize| exact[index].flaw(got[index], demand);
    let of_integer = |index: usize, modulus: i64| {
        let (got, expected) = (i64::from(got[index] as i32), exact[index].near as i64);
        let is_right = (got - expected) % modulus == 0 && got * expected >= 0;
        (!is_right).then(|| format!("{got}, not {expected}"))
    };
    let flaw = match (function, function.signature()) {
        // C leaves these open.
        (Ilogb, _) if x == 0.0 || x.is_nan() => None,
        (Frexp, _) if !x.is_finite() => of_float(0),
        (Remquo, _) if exact[0].near.is_nan() => of_float(0),
        (Fmax | Fmin, _) if x == y && float.decode(got[0].into()) == x => None,

        (Nextafter, _) if x.partial_cmp(&y).is_some_and(Ordering::is_ne) => {
            let step = place(float, got[0]) - place(float, nearest(float, x, 0.0));
            (step != if x < y { 1 } else { -1 }).then(|| format!("{step} steps on"))
        }
        (Remquo, _) => of_float(0).or_else(|| of_integer(1, 8)),
        (_, MathSignature::Test | MathSignature::ToInteger) => of_integer(0, i64::MAX),
        (_, MathSignature::FloatAndInteger(_)) => of_float(0).or_else(|| of_integer(1, i64::MAX)),
        (_, MathSignature::TwoFloats) => of_float(0).or_else(|| of_float(1)),
        _ => of_float(0),
    };
    flaw.map(|flaw| format!("{:?} gives {flaw}", &row[..function.signature().operands()]))
}
