//! CDNA's matrix instructions.

use super::{
    name::{CDNA2, CDNA3, CDNA4, Name, Shape},
    operand::{constant, held, modified, result},
};
use crate::{
    sim::{
        code::{builder::Builder, instruction::Reg, together::Members},
        fault::Stop,
        ops::{
            float::Float,
            format::Format,
            matrix::{
                amd,
                multiply::{Element, Extra, Matrix, Multiply, Sum},
            },
        },
        read::call::{Call, Operand},
    },
    target::{Feature, Target},
};

/// The formats of the f8f6f4 instructions, by their codes.
const SMALL_FORMATS: [Format; 5] = [Format::E4M3, Format::E5M2, Format::E2M3, Format::E3M2, Format::E2M1];

/// Each lane takes the operand of the lane that `source` names.
fn permuted(b: &mut Builder, operand: &Operand, source: impl Fn(usize) -> usize) -> Operand {
    let sources: Vec<usize> = (0..64).map(source).collect();
    if sources.iter().copied().eq(0..64) {
        return operand.clone();
    }
    let regs = b.collective(Members::Whole, &operand.regs, operand.regs.len(), move |wave| {
        for register in 0..wave.outputs.len() {
            wave.set(register, |wave, lane| wave.inputs[register][sources[lane]]);
        }
        Ok(())
    });
    Operand { regs, ..operand.clone() }
}

/// Generations differ in how many bits of a factor a lane can hold.
fn has_mfma(target: &Target, name: &Name, blocks: usize) -> bool {
    let Some(version) = target.amd().map(|processor| processor.isa_version) else { return false };
    let (factor, Shape { size, k }) = (name.left, name.shape);
    let is_bf16 = matches!(factor, Element::Float(float) if float.format == Format::BF16);
    match (factor.bits(), size * k * blocks / 64 * factor.bits() as usize) {
        _ if factor == Element::Tf32 => target.has(Feature::Xf32),
        (_, 128) => version >= CDNA4,
        (64, _) => version >= CDNA2,
        (16, 64) if is_bf16 => version >= CDNA2,
        (16, 32) => version < CDNA3,
        (8, 64) => version >= CDNA3,
        (8, 32) => version < CDNA3 || blocks > 1,
        _ => true,
    }
}

pub fn dense(b: &mut Builder, call: &Call, name: &Name) -> Option<Vec<Reg>> {
    let [left, right, addend, cbsz, abid, blgp] = call.operands else { return None };
    let (cbsz, abid, blgp) = (constant(b, cbsz)?, constant(b, abid)?, constant(b, blgp)?);
    let (Shape { size, k }, target) = (name.shape, call.mode.target);
    let (blocks, bits) = (call.result.len() * 64 / (size * size), name.left.bits());
    if blocks == 0 || blgp > 7 || !has_mfma(target, name, blocks) {
        return None;
    }
    let is_cdna3 = target.amd()?.isa_version >= CDNA3;
    let [left, right, addend] = if bits == 64 {
        // On doubles, `blgp` negates each operand from CDNA3 on.
        (cbsz == 0 && abid == 0 && (is_cdna3 || blgp == 0)).then_some(())?;
        [modified(b, left, blgp & 1)?, modified(b, right, blgp >> 1 & 1)?, modified(b, addend, blgp >> 2)?]
    } else {
        // In each group of blocks, all use one block's A.
        let group = 1_usize.checked_shl(cbsz as u32).filter(|&group| group <= blocks && abid < group)?;
        let left = permuted(b, left, |lane| lane - lane / size % group * size + abid * size);
        let right = permuted(b, right, |lane| match blgp {
            0 => lane,
            1 | 2 => lane % 32 + 32 * (blgp - 1),
            3 => (lane + 16) % 64,
            _ => lane % 16 + 16 * (blgp - 4),
        });
        [left, right, addend.clone()]
    };
    let (factor, sum) =
        (amd::mfma_factor(size, k, blocks, bits), amd::mfma_sum(size, blocks, name.result.bits()));
    let multiply = Multiply {
        left: held(&left, name.left, factor.clone())?,
        right: held(&right, name.right, factor)?,
        addend: held(&addend, name.addend, sum.clone())?,
        extra: Extra::None,
        result: result(call, name.result, sum, call.result.len())?,
        sum: Sum::Plain,
    };
    Some(multiply.emit(b))
}

pub fn scaled(b: &mut Builder, call: &Call, Shape { size, k }: Shape) -> Option<Vec<Reg>> {
    let [left, right, addend, left_format, right_format, left_byte, left_scale, right_byte, right_scale] =
        call.operands
    else {
        return None;
    };
    (call.mode.target.amd()?.isa_version >= CDNA4).then_some(())?;
    let factor = |operand, code| {
        let format = *SMALL_FORMATS.get(constant(b, code)?)?;
        held(operand, Element::Float(Float::of(format)), amd::mfma_factor(size, k, 1, format.bits()))
    };
    let (left, right) = (factor(left, left_format)?, factor(right, right_format)?);
    // LLVM takes two constant zeros to mean the instruction without scales.
    let is_scaled = [left_scale, right_scale].iter().any(|scale| constant(b, scale) != Some(0));
    let mut scales = |scale: &Operand, byte| {
        let shift = constant(b, byte)? % 4 * 8;
        let scale = b.compute([scale.reg()?], move |[bytes]| bytes >> shift & 0xff);
        Matrix::new(Element::Scale, amd::mfma_scales(size), 8).held_in(&[scale])
    };
    let extra = if is_scaled {
        Extra::Scales([scales(left_scale, left_byte)?, scales(right_scale, right_byte)?])
    } else {
        Extra::None
    };
    let (single, sum) = (Element::Float(Float::of(Format::F32)), amd::mfma_sum(size, 1, 32));
    let (addend, result) =
        (held(addend, single, sum.clone())?, result(call, single, sum, call.result.len())?);
    Some(Multiply { left, right, addend, extra, result, sum: Sum::Plain }.emit(b))
}

/// A holds two of every four elements along K. CDNA4's forms of twice the size have other layouts, and are left out.
pub fn sparse(b: &mut Builder, call: &Call, name: &Name) -> Option<Vec<Reg>> {
    let [left, right, addend, places, cbsz, abid] = call.operands else { return None };
    let (Shape { size, k }, bits) = (name.shape, name.left.bits());
    let kept = amd::mfma_factor(size, k / 2, 1, bits);
    let slots = kept.slots.len();
    (call.mode.target.amd()?.isa_version >= CDNA3 && slots * bits as usize == 64).then_some(())?;
    // The register has room for the places of several instructions.
    let shift = if constant(b, cbsz)? % 4 == 0 { constant(b, abid)? * 2 * slots % 32 } else { 0 };
    let places = b.try_compute([places.reg()?], move |[sets]| {
        let set = sets >> shift;
        match (0..slots / 2).map(|pair| set >> (4 * pair)).all(|pair| pair & 3 < pair >> 2 & 3) {
            true => Ok([set]),
            false => {
                Err(Stop::misuse("in smfmac, the first index of each pair must be less than the second"))
            }
        }
    });
    let sum = amd::mfma_sum(size, 1, 32);
    let multiply = Multiply {
        left: held(left, name.left, kept.clone())?,
        right: held(right, name.right, amd::mfma_factor(size, k, 1, bits))?,
        addend: held(addend, name.addend, sum.clone())?,
        extra: Extra::Places(Matrix::new(Element::Unsigned(2), kept, 32).held_in(&places)?),
        result: result(call, name.result, sum, call.result.len())?,
        sum: Sum::Plain,
    };
    Some(multiply.emit(b))
}
