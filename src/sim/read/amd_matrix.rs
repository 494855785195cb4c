//! AMD's dense matrix instructions.

use super::{
    amd_transpose,
    call::{Call, Operand},
};
use crate::{
    sim::{
        code::{
            builder::Builder,
            instruction::{Lanes, Reg},
            together::{Members, UNDEFINED},
        },
        fault::Stop,
        ops::{
            bits::mask,
            float::{Denormals, Float},
            format::Format,
            matrix::{
                amd,
                layout::Layout,
                multiply::{Element, Held, Matrix, Multiply, Sum},
            },
        },
    },
    target::{Feature, Target},
};

const CDNA2: [u8; 3] = [9, 0, 10];
const CDNA3: [u8; 3] = [9, 4, 0];
const CDNA4: [u8; 3] = [9, 5, 0];

/// The formats of the f8f6f4 instructions, by their codes.
const SMALL_FORMATS: [Format; 5] = [Format::E4M3, Format::E5M2, Format::E2M3, Format::E3M2, Format::E2M1];

/// A call's results, if it is to a dense matrix instruction or a transposing read that the target has.
pub fn call(b: &mut Builder, call: &Call) -> Option<Vec<Reg>> {
    let words: Vec<&str> = call.name.strip_prefix("llvm.amdgcn.")?.split('.').collect();
    let target = call.mode.target;
    match words[..] {
        ["mfma", "scale", "f32", shape, "f8f6f4", ..] if target.amd()?.isa_version >= CDNA4 => {
            scaled_mfma(b, call, Shape::of(shape)?.0)
        }
        ["mfma", ref rest @ ..] => mfma(b, call, &Name::of(rest, target)?),
        ["wmma", ref rest @ ..] if target.has(Feature::Wmma) => wmma(b, call, &Name::of(rest, target)?),
        _ => amd_transpose::call(b, call, &words),
    }
}

/// The result is `size` by `size`.
#[derive(Clone, Copy)]
struct Shape {
    size: usize,
    k: usize,
}

impl Shape {
    /// With what follows, since older names have the factors' type right after K, as in `16x16x16f16`.
    fn of(word: &str) -> Option<(Self, &str)> {
        let (m, rest) = word.split_once('x')?;
        let (n, rest) = rest.split_once('x')?;
        let (k, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
        let shape = Self { size: m.parse().ok()?, k: k.parse().ok()? };
        (m == n && [4, 16, 32].contains(&shape.size) && shape.k.is_power_of_two() && shape.k <= 128)
            .then_some((shape, rest))
    }
}

/// What an intrinsic's name says.
struct Name {
    shape: Shape,
    factors: [Element; 2],
    addend: Element,
    result: Element,
    /// Whether the halves of registers that hold no result keep those of the addend.
    is_tied: bool,
}

impl Name {
    fn of(words: &[&str], target: &Target) -> Option<Self> {
        let [sum, shape, rest @ ..] = words else { return None };
        let (shape, attached) = Shape::of(shape)?;
        let mut types = [attached].into_iter().filter(|word| !word.is_empty()).chain(rest.iter().copied());
        let left = types.next()?;
        let right = if matches!(left, "fp8" | "bf8") { types.next()? } else { left };
        let (result, addend) = if *sum == "bf16f32" { ("bf16", "f32") } else { (*sum, *sum) };
        // The CDNA2 manual's "MFMA instructions": those on 16-bit floats flush whatever the mode.
        let flushes = target.amd()?.isa_version == CDNA2 && matches!(left, "f16" | "bf16");
        let denormals = if flushes { Denormals::Flush } else { Denormals::Keep };
        let [left, right, addend, result] =
            [left, right, addend, result].map(|name| element(name, denormals, target));
        Some(Self {
            shape,
            factors: [left?, right?],
            addend: addend?,
            result: result?,
            is_tied: rest.contains(&"tied"),
        })
    }
}

fn element(name: &str, denormals: Denormals, target: &Target) -> Option<Element> {
    let float = |format| Element::Float(Float { denormals, ..Float::of(format) });
    Some(match name {
        "f64" => float(Format::F64),
        "f32" => float(Format::F32),
        "xf32" => Element::Tf32,
        "f16" => float(Format::F16),
        "bf16" => float(Format::BF16),
        "fp8" if target.has(Feature::Fp8Fnuz) => float(Format::E4M3_FNUZ),
        "bf8" if target.has(Feature::Fp8Fnuz) => float(Format::E5M2_FNUZ),
        "fp8" if target.has(Feature::Fp8Ocp) => float(Format::E4M3),
        "bf8" if target.has(Feature::Fp8Ocp) => float(Format::E5M2),
        "i32" => Element::Signed(32),
        "i8" | "iu8" => Element::Signed(8),
        "iu4" => Element::Signed(4),
        _ => return None,
    })
}

fn constant(b: &Builder, operand: &Operand) -> Option<usize> {
    b.value_of(operand.reg()?).map(|value| value as usize)
}

fn held(operand: &Operand, element: Element, layout: Layout) -> Option<Held> {
    Matrix::new(element, layout, operand.scalars.first()?.bits().min(64)).held_in(&operand.regs)
}

/// The result's form, if it has `registers` registers.
fn result(call: &Call, element: Element, layout: Layout, registers: usize) -> Option<Matrix> {
    let matrix = Matrix::new(element, layout, call.result.first()?.bits());
    (matrix.fragment.registers() == registers && matrix.fragment.register_bits == element.bits())
        .then_some(matrix)
}

/// Applies a source modifier to floats: bit 1 takes their size, and then bit 0 negates them.
fn modified(b: &mut Builder, operand: &Operand, modifier: usize) -> Option<Operand> {
    if modifier == 0 {
        return Some(operand.clone());
    }
    let sign = operand.scalars.first()?.format()?.sign();
    let [flipped, cleared] = [1, 2].map(|bit| if modifier & bit == 0 { 0 } else { sign });
    let regs =
        operand.regs.iter().map(|&reg| b.compute([reg], move |[bits]| bits & !cleared ^ flipped)).collect();
    Some(Operand { regs, ..operand.clone() })
}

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
    let (factor, Shape { size, k }) = (name.factors[0], name.shape);
    let is_bf16 = matches!(factor, Element::Float(float) if float.format == Format::BF16);
    target.has(Feature::Mfma)
        && match (factor.bits(), size * k * blocks / 64 * factor.bits() as usize) {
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

fn mfma(b: &mut Builder, call: &Call, name: &Name) -> Option<Vec<Reg>> {
    let [left, right, addend, cbsz, abid, blgp] = call.operands else { return None };
    let (cbsz, abid, blgp) = (constant(b, cbsz)?, constant(b, abid)?, constant(b, blgp)?);
    let (Shape { size, k }, target) = (name.shape, call.mode.target);
    let (blocks, bits) = (call.result.len() * 64 / (size * size), name.factors[0].bits());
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
        left: held(&left, name.factors[0], factor.clone())?,
        right: held(&right, name.factors[1], factor)?,
        addend: held(&addend, name.addend, sum.clone())?,
        scales: None,
        result: result(call, name.result, sum, call.result.len())?,
        sum: Sum::Plain,
    };
    Some(multiply.emit(b))
}

fn scaled_mfma(b: &mut Builder, call: &Call, Shape { size, k }: Shape) -> Option<Vec<Reg>> {
    let [left, right, addend, left_format, right_format, left_byte, left_scale, right_byte, right_scale] =
        call.operands
    else {
        return None;
    };
    call.mode.target.has(Feature::Mfma).then_some(())?;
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
    let scales = if is_scaled {
        Some([scales(left_scale, left_byte)?, scales(right_scale, right_byte)?])
    } else {
        None
    };
    let (single, sum) = (Element::Float(Float::of(Format::F32)), amd::mfma_sum(size, 1, 32));
    let (addend, result) =
        (held(addend, single, sum.clone())?, result(call, single, sum, call.result.len())?);
    Some(Multiply { left, right, addend, scales, result, sum: Sum::Plain }.emit(b))
}

/// The operands of a WMMA intrinsic. The flags that are left out are hints.
struct Wmma<'a> {
    factors: [&'a Operand; 2],
    addend: &'a Operand,
    /// These make integers signed, and negate floats.
    signs: Option<[&'a Operand; 2]>,
    addend_modifier: Option<&'a Operand>,
    upper_halves: Option<&'a Operand>,
    clamp: Option<&'a Operand>,
}

impl<'a> Wmma<'a> {
    fn of(operands: &'a [Operand], factor: Element) -> Option<Self> {
        let plain = |factors, addend| Self {
            factors,
            addend,
            signs: None,
            addend_modifier: None,
            upper_halves: None,
            clamp: None,
        };
        Some(match (factor, operands) {
            (Element::Signed(_), [a_sign, a, b_sign, b, c, .., clamp]) => {
                Self { signs: Some([a_sign, b_sign]), clamp: Some(clamp), ..plain([a, b], c) }
            }
            (_, [a, b, c]) => plain([a, b], c),
            (_, [a, b, c, upper]) => Self { upper_halves: Some(upper), ..plain([a, b], c) },
            (_, [a, b, modifier, c, _, _]) => Self { addend_modifier: Some(modifier), ..plain([a, b], c) },
            (_, [a_sign, a, b_sign, b, modifier, c, _, _]) => {
                Self { signs: Some([a_sign, b_sign]), addend_modifier: Some(modifier), ..plain([a, b], c) }
            }
            _ => return None,
        })
    }
}

fn wmma(b: &mut Builder, call: &Call, name: &Name) -> Option<Vec<Reg>> {
    let (operands, target) = (Wmma::of(call.operands, name.factors[0])?, call.mode.target);
    let flag =
        |b: &Builder, operand: Option<&Operand>| operand.map_or(Some(0), |operand| constant(b, operand));
    let (Shape { size, k }, lanes, bits) =
        (name.shape, target.subgroup_size() as usize, name.factors[0].bits());
    let (factor, sum, is_rdna3) = match (target.amd()?.isa_version, size, k) {
        ([11, ..], 16, 16) => (amd::rdna3_factor(), amd::rdna3_sum(lanes), true),
        ([12, 0, _], 16, _) if !name.is_tied && (k == 16 || (k, bits) == (32, 4)) => {
            (amd::rdna4_factor(k, bits, lanes), amd::rdna4_sum(lanes), false)
        }
        ([12, 5, _], 16, 4 | 32..) if bits > 4 => {
            (amd::rdna4_factor(k, bits, lanes), amd::rdna4_sum(lanes), false)
        }
        _ => return None,
    };

    let [left, right] = [0, 1].map(|side| {
        let (operand, sign) = (operands.factors[side], flag(b, operands.signs.map(|signs| signs[side]))?);
        if is_rdna3 {
            require_copies(b, operand, call.name);
        }
        match name.factors[side] {
            Element::Signed(bits) if sign == 0 => held(operand, Element::Unsigned(bits), factor.clone()),
            Element::Signed(bits) => held(operand, Element::Signed(bits), factor.clone()),
            float => held(&modified(b, operand, sign)?, float, factor.clone()),
        }
    });

    // RDNA3 gives each 16-bit sum one half of a register.
    let (spread, first) =
        (if is_rdna3 && name.result.bits() == 16 { 2 } else { 1 }, flag(b, operands.upper_halves)?);
    (first < spread && call.result.len().is_multiple_of(spread)).then_some(())?;
    let modifier = flag(b, operands.addend_modifier)?;
    let mut addend = modified(b, operands.addend, modifier)?;
    addend.regs = addend.regs.into_iter().skip(first).step_by(spread).collect();
    let multiply = Multiply {
        left: left?,
        right: right?,
        addend: held(&addend, name.addend, sum.clone())?,
        scales: None,
        result: result(call, name.result, sum, call.result.len() / spread)?,
        sum: if flag(b, operands.clamp)? == 0 { Sum::Plain } else { Sum::Clamped },
    };
    let mut results = match name.is_tied {
        true => operands.addend.regs.clone(),
        false => vec![b.constant(UNDEFINED & mask(16)); call.result.len()],
    };
    results
        .iter_mut()
        .skip(first)
        .step_by(spread)
        .zip(multiply.emit(b))
        .for_each(|(result, sum)| *result = sum);
    Some(results)
}

fn require_copies(b: &mut Builder, factor: &Operand, name: &str) {
    let name = name.to_owned();
    b.collective(Members::Whole, &factor.regs, 0, move |wave| {
        let differs = |&lane: &usize| wave.inputs.iter().any(|row| row[lane] != row[lane % 16]);
        match wave.members.without(Lanes::below(16)).find(differs).map(|lane| lane / 16 * 16) {
            Some(first) => Err(Stop::misuse(format!(
                "lanes {first} to {} must repeat the factors of lanes 0 to 15 in {name}",
                first + 15
            ))),
            None => Ok(()),
        }
    });
}
