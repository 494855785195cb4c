//! Intrinsics that compute on integers.

use super::intrinsic::Intrinsic;
use crate::sim::{
    code::{builder::Builder, instruction::Reg},
    ops::{
        amd::integer::{self, Fields},
        bits::{mask, regroup, sign_extend},
    },
};

pub fn read(b: &mut Builder, it: &Intrinsic) -> Option<Vec<Reg>> {
    let call = it.call;
    Some(vec![match *it.words {
        [name @ ("sdot2" | "udot2" | "sdot4" | "udot4" | "sdot8" | "udot8")] => {
            let fields =
                Fields { bits: 32 / name[4..].parse::<u32>().ok()?, is_signed: name.starts_with('s') };
            let [left, right] = [0, 1].map(|index| regroup(b, &call.operands[index].limbs(), &[32])[0]);
            let (sum, clamps) = (Fields { bits: 32, ..fields }, it.flag(b, 3)?);
            b.compute([left, right, it.reg(2)?], move |[left, right, start]| {
                sum.add(start, integer::dot([fields; 2], left, right), clamps)
            })
        }
        [name @ ("sudot4" | "sudot8")] => {
            let bits = 32 / name[5..].parse::<u32>().ok()?;
            let fields = [it.flag(b, 0)?, it.flag(b, 2)?].map(|is_signed| Fields { bits, is_signed });
            let (sum, clamps) = (Fields { bits: 32, is_signed: true }, it.flag(b, 5)?);
            b.compute([it.reg(1)?, it.reg(3)?, it.reg(4)?], move |[left, right, start]| {
                sum.add(start, integer::dot(fields, left, right), clamps)
            })
        }
        _ => return None,
    }])
}
