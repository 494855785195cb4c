//! `mma` with `.block_scale`, from the PTX ISA's "Block Scaling".

use super::form::{self, Shape};
use crate::{
    sim::{
        code::together::Members,
        ops::{
            bits::mask,
            float::Float,
            format::{Format, Rounding},
            matrix::{
                layout::{Digit::*, Layout},
                multiply::{Element, Extra, Held, Matrix, Multiply, Sum},
                nvidia,
            },
        },
        read::ptx::{
            context::Context,
            statement::{Reading, Refusal, invalid},
            types::Type::{self, *},
        },
    },
    target::Feature,
};

const M: usize = 16;
const N: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Any narrow floats, each in a byte.
    Mixed,
    Fp4,
    /// The same with a choice of scales.
    NvidiaFp4,
}

pub fn mma(c: &mut Context) -> Reading<()> {
    let shape = Shape::take(c)?;
    ["row", "col"].into_iter().try_for_each(|word| c.modifiers.require(word))?;
    let kinds =
        [("kind::mxf8f6f4", Kind::Mixed), ("kind::mxf4", Kind::Fp4), ("kind::mxf4nvf4", Kind::NvidiaFp4)];
    let kind = c.modifiers.take_from(&kinds).ok_or(Refusal::Unknown)?;
    let blocks = c.modifiers.take_from(&[("scale_vec::1X", 1), ("scale_vec::2X", 2), ("scale_vec::4X", 4)]);
    let types: Vec<Type> = std::iter::from_fn(|| c.modifiers.take_parsed()).collect();
    let [F32, left, right, F32, scale] = types[..] else { return Err(Refusal::Unknown) };
    let (k, blocks, factors): (_, _, &[_]) = match (kind, blocks, scale) {
        (Kind::Mixed, None | Some(1), Ue8m0) => (32, 1, &[E4m3, E5m2, E2m3, E3m2, E2m1]),
        (Kind::Fp4, None | Some(2), Ue8m0) | (Kind::NvidiaFp4, Some(2), Ue8m0) => (64, 2, &[E2m1]),
        (Kind::NvidiaFp4, Some(4), Ue4m3) => (64, 4, &[E2m1]),
        _ => return Err(Refusal::Unknown),
    };
    if shape != (Shape { m: M, n: N, k }) || !factors.contains(&left) || !factors.contains(&right) {
        return Err(Refusal::Unknown);
    }
    if !c.target.has(Feature::NarrowConversions) || c.target.nvidia().is_none_or(|sm| sm.capability.0 != 12) {
        return invalid(format!("it needs sm_120a or its family, and the target is {}", c.target.arch()));
    }
    let sums = || form::matrix(F32, Rounding::NearestEven, nvidia::sum(M, N));
    let multiply = Multiply {
        left: factor(c, 1, left, [M, k])?,
        right: factor(c, 2, right, [N, k])?,
        addend: sums().held_in(&c.vector(3, F32, 4)?).ok_or(Refusal::Unknown)?,
        extra: Extra::Scales([scales(c, 4, scale, [M, blocks])?, scales(c, 6, scale, [N, blocks])?]),
        result: sums(),
        sum: Sum::Plain,
    };
    let results = multiply.emit(c.b);
    c.set_vector(0, F32, &results)
}

/// In a byte, 6 bits are the low ones and 4 bits start at bit 2.
fn factor(c: &mut Context, operand: usize, r#type: Type, [lines, k]: [usize; 2]) -> Reading<Held> {
    let (format, room) = (r#type.format().ok_or(Refusal::Unknown)?, 256 / k as u32);
    let (bits, count) = (format.bits(), 32 / room);
    let skipped = if (bits, room) == (4, 8) { 2 } else { 0 };
    let dense = move |[word]: [u64; 1]| {
        (0..count).map(|i| (word >> (room * i + skipped) & mask(bits)) << (bits * i)).sum()
    };
    let registers: Vec<_> =
        c.vector(operand, B32, lines / 4)?.into_iter().map(|word| c.b.compute([word], dense)).collect();
    let matrix = Matrix::new(Element::Float(Float::of(format)), nvidia::factor(lines, k, room), count * bits);
    matrix.held_in(&registers).ok_or(Refusal::Unknown)
}

/// Four lanes share two rows of A or a column of B, and the selectors say which of them, and which bytes, have the scales.
fn scales(c: &mut Context, operand: usize, r#type: Type, [lines, blocks]: [usize; 2]) -> Reading<Held> {
    let (word, selectors, each) = (c.source(operand, B32)?, c.vector(operand + 1, U16, 2)?, lines / 8);
    c.check(selectors[0], move |byte| {
        (byte >= 4 || byte % blocks as u64 != 0)
            .then(|| format!("{blocks} scales cannot start at byte {byte}"))
    });
    c.check(selectors[1], move |thread| {
        (thread as usize * each >= 4).then(|| format!("no lanes have the selector {thread}"))
    });
    let by_line = c.b.collective(Members::Whole, &[word, selectors[0], selectors[1]], 1, move |wave| {
        wave.set(0, |wave, line| {
            let [words, bytes, threads] = [0, 1, 2].map(|input| &wave.inputs[input]);
            let word =
                words[4 * (line % 8) + each * threads[line] as usize + line / 8 % each] >> (8 * bytes[line]);
            // The top bit of a `ue4m3` must be zero. With it, the scale is NaN here.
            if r#type == Ue4m3 { word | (((word & 0x8080_8080) >> 7) * 0x7f) } else { word }
        });
        Ok(())
    });
    let element = if r#type == Ue4m3 { Element::Float(Float::of(Format::E4M3)) } else { Element::Scale };
    Matrix::new(element, Layout::new(&[Row(lines, 1)], &[Column(blocks, 1)]), 32)
        .held_in(&by_line)
        .ok_or(Refusal::Unknown)
}
