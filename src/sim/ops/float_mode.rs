//! The bits of an AMD wave's MODE register that say how it rounds, and what becomes of an overflow.

use super::format::{Format, Rounding};
use crate::sim::code::{builder::Builder, instruction::Reg, together::Members};

/// The lowest. Two are for `f32`, and two for the other formats.
pub const ROUNDING_BITS: u32 = 4;
/// `FP16_OVFL`: a result of 16 bits or fewer that is too large becomes the largest value.
pub const CLAMPS_OVERFLOW: u64 = 1 << 23;
/// By the value of a field.
pub const ROUNDINGS: [Rounding; 4] =
    [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::TowardZero];

pub fn read(b: &mut Builder) -> Reg {
    let [mode] = b.service([], |host, []| Ok([*host.float_mode()]));
    mode
}

/// The field that a format follows.
pub fn read_field(b: &mut Builder, format: Format) -> Reg {
    let (mode, place) = (read(b), if format == Format::F32 { 0 } else { 2 });
    b.compute([mode], move |[mode]| mode >> place & 3)
}

/// Sets the bits in `changed` for the whole wave, from the first active lane.
pub fn write(b: &mut Builder, changed: u64, mode: Reg) {
    let mode = b.collective(Members::Active, &[mode], 1, |wave| {
        wave.set(0, |wave, _| wave.inputs[0][wave.members.first()]);
        Ok(())
    });
    b.service([mode[0]], move |host, [new]| {
        let mode = host.float_mode();
        *mode = *mode & !changed | new & changed;
        Ok([])
    });
}

/// A result in a format with infinities, which becomes the largest value instead of one if it `clamps`.
pub fn clamped(format: Format, bits: u64, clamps: bool) -> u64 {
    bits - u64::from(clamps && bits & !format.sign() == format.infinity())
}
