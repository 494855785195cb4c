//! Buffers of any element type as plain numbers, and products to compare them with.

use gputarget::{Argument, ElementType};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use std::ops::Range;

pub fn buffer(element: &str, values: &[f64]) -> Argument {
    let values: Vec<String> = values.iter().map(f64::to_string).collect();
    format!("{}x{element}={}", values.len(), values.join(",")).parse().unwrap()
}

pub fn values(buffer: &Argument) -> Vec<f64> {
    let is_wide = buffer.element().is_integer() || buffer.element() == ElementType::F64;
    let parse =
        |text: &str| if is_wide { text.parse().unwrap() } else { text.parse::<f32>().unwrap().into() };
    buffer.to_string().split_once('=').unwrap().1.split(',').map(parse).collect()
}

/// Whole numbers in the range, times `unit`.
pub fn seeded(seed: u64, count: usize, range: Range<i32>, unit: f64) -> Vec<f64> {
    let mut random = SmallRng::seed_from_u64(seed);
    (0..count).map(|_| f64::from(random.random_range(range.clone())) * unit).collect()
}

/// Of a row-major matrix with that many columns.
pub fn transposed(matrix: &[f64], columns: usize) -> Vec<f64> {
    (0..columns).flat_map(|column| matrix[column..].iter().step_by(columns).copied()).collect()
}

/// Each row of `left` times each row of `right`.
pub fn product(left: &[f64], right: &[f64], k: usize) -> Vec<f64> {
    let dot = |x: &[f64], y: &[f64]| x.iter().zip(y).map(|(x, y)| x * y).sum::<f64>();
    left.chunks(k).flat_map(|row| right.chunks(k).map(move |column| dot(row, column))).collect()
}

pub fn added(left: &[f64], right: &[f64]) -> Vec<f64> {
    left.iter().zip(right).map(|(x, y)| x + y).collect()
}

/// The first place where they differ by more than `tolerance` of the expected size, or of 1 if that is more.
pub fn difference(found: &[f64], expected: &[f64], tolerance: f64) -> Option<String> {
    assert_eq!(found.len(), expected.len());
    let is_near = |found: f64, expected: f64| (found - expected).abs() <= tolerance * expected.abs().max(1.0);
    let place = found.iter().zip(expected).position(|(&found, &expected)| !is_near(found, expected))?;
    Some(format!("element {place} is {}, not {}", found[place], expected[place]))
}

pub fn softmax(row: &[f64]) -> Vec<f64> {
    let total: f64 = row.iter().map(|value| value.exp()).sum();
    row.iter().map(|value| value.exp() / total).collect()
}
