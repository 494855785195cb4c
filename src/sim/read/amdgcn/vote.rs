//! Intrinsics that give every active lane one result, made from all of theirs.

use super::intrinsic::Intrinsic;
use crate::sim::{
    code::{builder::Builder, instruction::Reg, together::Members},
    ops::{amd::integer::Fields, atomic::Update, bits::mask, float::OnNan},
};
use std::cmp::Ordering::{Equal, Greater, Less};

pub fn read(b: &mut Builder, it: &Intrinsic) -> Option<Vec<Reg>> {
    let condition = match *it.words {
        ["ballot", _] => it.reg(0)?,
        ["icmp", ..] => {
            // LLVM numbers `eq` and `ne` from 32, then four unsigned predicates and the same four signed.
            let predicate = it.constant(b, 2)?.checked_sub(32).filter(|&predicate| predicate < 10)?;
            let fields = Fields { bits: it.call.operands[0].scalars[0].bits(), is_signed: true };
            b.compute([it.reg(0)?, it.reg(1)?], move |[x, y]| {
                let order = if predicate < 6 { x.cmp(&y) } else { fields.get(x, 0).cmp(&fields.get(y, 0)) };
                u64::from(match predicate {
                    0 => order.is_eq(),
                    1 => order.is_ne(),
                    2 | 6 => order.is_gt(),
                    3 | 7 => order.is_ge(),
                    4 | 8 => order.is_lt(),
                    _ => order.is_le(),
                })
            })
        }
        ["fcmp", ..] => {
            // The predicate has a bit for each outcome.
            let outcomes = it.constant(b, 2).filter(|&predicate| predicate < 16)?;
            let float = it.call.mode.float(it.call.operands[0].scalars[0].format()?);
            b.compute([it.reg(0)?, it.reg(1)?], move |[x, y]| {
                outcomes
                    & match float.decode(x).partial_cmp(&float.decode(y)) {
                        Some(Equal) => 1,
                        Some(Greater) => 2,
                        Some(Less) => 4,
                        None => 8,
                    }
            })
        }
        ["wave", "reduce", name, _] => return reduce(b, it, name),
        _ => return None,
    };
    let bits = it.result_bits().filter(|&bits| bits <= 64)?;
    Some(b.collective(Members::Active, &[condition], 1, move |wave| {
        let lanes = wave.ballot(0).0 & mask(bits);
        wave.set(0, |_, _| lanes);
        Ok(())
    }))
}

/// From the lowest lane up, as the code generator's loop goes. Subtractions start from zero.
fn reduce(b: &mut Builder, it: &Intrinsic, name: &str) -> Option<Vec<Reg>> {
    let (bits, float) =
        (it.result_bits()?, it.call.result[0].format().map(|format| it.call.mode.float(format)));
    let update = match name {
        "add" => Update::Add,
        "sub" => Update::Subtract,
        "and" => Update::And,
        "or" => Update::Or,
        "xor" => Update::Xor,
        "min" => Update::SignedMin,
        "max" => Update::SignedMax,
        "umin" => Update::UnsignedMin,
        "umax" => Update::UnsignedMax,
        "fadd" => Update::FloatAdd(float?),
        "fsub" => Update::FloatSubtract(float?),
        "fmin" => Update::FloatMin(float?, OnNan::Other),
        "fmax" => Update::FloatMax(float?, OnNan::Other),
        _ => return None,
    };
    let start = name.ends_with("sub").then_some(0);
    Some(b.collective(Members::Active, &[it.reg(0)?], 1, move |wave| {
        let values = start.into_iter().chain(wave.members.map(|lane| wave.inputs[0][lane]));
        let result = values.reduce(|so_far, value| update.apply(bits, so_far, value)).unwrap_or(0);
        wave.set(0, |_, _| result);
        Ok(())
    }))
}
