//! Random buffers, and the difference between two.

use super::{Argument, Kind, number};
use crate::{
    emit::Signedness,
    run::error::RunError,
    sim::ops::bits::{from_bytes, sign_extend},
    target::ElementType,
};
use std::fmt;

/// Where a buffer differs from the one that was expected. It prints the first and the worst element.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    /// How many elements do.
    pub count: usize,
    /// The index of the first in each dimension.
    pub first: Vec<u64>,
    /// That of the one with the largest error.
    pub worst: Vec<u64>,
    /// That error, as the tolerance counts it. It is infinite where only one of the two is finite.
    pub error: f64,
    description: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.description)
    }
}

impl Argument {
    /// A buffer of floats between -1 and 1, or of integers from 0 to 99, that follow from the seed.
    pub fn random(element: ElementType, shape: &[u64], seed: u64) -> Result<Self, RunError> {
        let mut argument = Self::zeros(element, shape)?;
        argument.randomise(seed);
        Ok(argument)
    }

    pub(super) fn randomise(&mut self, seed: u64) {
        let (element, width, mut random) =
            (self.element, self.element_bytes(), fastrand::Rng::with_seed(seed));
        for bytes in self.bytes.chunks_exact_mut(width) {
            let bits = match element {
                ElementType::I1 => random.u64(..2),
                _ if element.is_integer() => random.u64(..100),
                _ => number::encode(element, 2.0 * random.f64() - 1.0),
            };
            bytes.copy_from_slice(&bits.to_le_bytes()[..width]);
        }
    }

    /// Compares a buffer with one of the same type and shape. A float may be off by `tolerance`, times the expected
    /// magnitude where that is above 1. Integers must be equal. A NaN matches any other.
    pub fn difference_from(&self, expected: &Self, tolerance: f64) -> Result<Option<Difference>, RunError> {
        let is_alike = self.kind == Kind::Numbers
            && self.shape == expected.shape
            && super::stands_for(expected.element, self.element);
        let Some(shape) = self.shape().filter(|_| is_alike) else {
            return Err(RunError::Argument(format!(
                "{} cannot be compared with {}; give a buffer of the same type and shape",
                self.describe(),
                expected.describe()
            )));
        };
        if tolerance.is_nan() || tolerance < 0.0 {
            return Err(RunError::Argument(format!("a tolerance is zero or more, not {tolerance}")));
        }
        let (width, allowed) =
            (self.element_bytes(), if self.element.is_integer() { 0.0 } else { tolerance });
        let bits = |it: &Self, index: usize| from_bytes(&it.bytes[index * width..][..width]);
        let errors = (0..self.bytes.len() / width)
            .map(|index| (index, self.error(bits(self, index), bits(expected, index))));
        let mut wrong = errors.filter(|&(_, error)| error > allowed);
        let Some(first) = wrong.next() else { return Ok(None) };
        let (count, worst) = wrong
            .fold((1, first), |(count, worst), own| (count + 1, if own.1 > worst.1 { own } else { worst }));

        let place = |index: usize| {
            let stride = |dimension: usize| shape[dimension + 1..].iter().product::<u64>();
            (0..shape.len())
                .map(|dimension| index as u64 / stride(dimension) % shape[dimension])
                .collect::<Vec<_>>()
        };
        let tell = |index: usize| {
            let [got, wanted] = [self, expected].map(|it| self.format_element(bits(it, index)));
            format!("{:?}, is {got} and not {wanted}", place(index))
        };
        let description = format!(
            "{count} of {} elements differ; the first, {}; the worst, {}, an error of {:.3e}",
            self.bytes.len() / width,
            tell(first.0),
            tell(worst.0),
            worst.1
        );
        Ok(Some(Difference {
            count,
            first: place(first.0),
            worst: place(worst.0),
            error: worst.1,
            description,
        }))
    }

    fn error(&self, got: u64, expected: u64) -> f64 {
        if self.element.is_integer() {
            let whole = |bits: u64| match self.sign {
                Signedness::Unsigned => i128::from(bits),
                _ => sign_extend(bits, self.element.bits()).into(),
            };
            return whole(got).abs_diff(whole(expected)) as f64;
        }
        let [got, expected] = [got, expected].map(|bits| number::decode(self.element, bits));
        match (got - expected).abs() / expected.abs().max(1.0) {
            _ if got == expected || got.is_nan() && expected.is_nan() => 0.0,
            error if error.is_nan() => f64::INFINITY,
            error => error,
        }
    }
}
