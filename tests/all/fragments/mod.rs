//! The simulator's matrix instructions, in the forms that the emitter does not use.

mod amd;
mod cutlass;
mod nvcc;
mod ptx;

use crate::values::buffer;
use gputarget::Argument;

/// Like `buffer`, and packs `i4`, `u4` and `b1` from the low bits up.
fn packed(element: &str, values: &[f64]) -> Argument {
    let bits = match element {
        "i4" | "u4" => 4,
        "b1" => 1,
        _ => return buffer(element, values),
    };
    let byte = |values: &[f64]| {
        values.iter().rfold(0, |byte, &value| byte << bits | value as i8 as u8 & ((1 << bits) - 1))
    };
    Argument::buffer(&values.chunks(8 / bits).map(byte).collect::<Vec<u8>>())
}

/// Values that the type holds, and whose sums are exact.
fn range(element: &str) -> std::ops::Range<i32> {
    match element {
        "i8" => -128..128,
        "ui8" => 0..256,
        "i4" => -8..8,
        "u4" => 0..16,
        "b1" => 0..2,
        _ => -4..5,
    }
}

/// What each slot of each lane holds.
fn by_lane(lanes: usize, slots: usize, value: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    (0..lanes * slots).map(|place| value(place / slots, place % slots)).collect()
}
