//! Intrinsics that give every active lane one result, made from all of theirs.

use super::intrinsic::Intrinsic;
use crate::sim::{
    code::{builder::Builder, instruction::Reg, together::Members},
    ops::{atomic::Update, bits::mask, float::OnNan, relation::Relation, whole::Whole},
};

pub fn read(b: &mut Builder, it: &Intrinsic) -> Option<Vec<Reg>> {
    let condition = match *it.words {
        ["ballot", _] => it.reg(0)?,
        ["icmp", ..] => {
            let [left, right, predicate] = it.call.operands else { return None };
            // LLVM numbers `eq` and `ne` from 32, then four unsigned predicates and the same four signed.
            let predicate =
                b.value_of(predicate.reg()?)?.checked_sub(32).filter(|&predicate| predicate < 10)?;
            let whole = Whole { bits: left.scalars.first()?.bits(), is_signed: predicate >= 6 };
            b.compute([left.reg()?, right.reg()?], move |[x, y]| {
                let order = whole.value(x).cmp(&whole.value(y));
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
            let [left, right, predicate] = it.call.operands else { return None };
            let relation = Relation(b.value_of(predicate.reg()?).filter(|&predicate| predicate < 16)? as u8);
            let float = it.call.mode.float(left.scalars.first()?.format()?);
            b.compute([left.reg()?, right.reg()?], move |[x, y]| float.compare(relation, x, y))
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
