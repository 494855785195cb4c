//! RDNA's and gfx1250's matrix instructions.

use super::{
    name::{Name, Shape},
    operand::{constant, held, modified, result},
};
use crate::sim::{
    code::{
        builder::Builder,
        instruction::Reg,
        lanes::Lanes,
        together::{Members, UNDEFINED},
    },
    fault::Stop,
    ops::{
        bits::mask,
        matrix::{
            amd,
            multiply::{Element, Extra, Multiply, Sum},
        },
    },
    read::call::{Call, Operand},
};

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

pub fn call(b: &mut Builder, call: &Call, name: &Name) -> Option<Vec<Reg>> {
    let (operands, target) = (Wmma::of(call.operands, name.left)?, call.mode.target);
    let flag =
        |b: &Builder, operand: Option<&Operand>| operand.map_or(Some(0), |operand| constant(b, operand));
    let (Shape { size, k }, lanes, bits) = (name.shape, target.subgroup_size() as usize, name.left.bits());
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
        match [name.left, name.right][side] {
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
        extra: Extra::None,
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
