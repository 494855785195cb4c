//! Every operation on one element.

use super::{
    element::{ScalarCall, select},
    float, integer, overflow,
};
use crate::sim::code::{builder::Builder, instruction::Reg};

pub fn instruction(b: &mut Builder, call: ScalarCall) -> Option<Vec<Reg>> {
    match (call.name, call.operands) {
        ("select", [condition, then, otherwise]) => {
            Some(select(b, condition.regs[0], then.regs, otherwise.regs))
        }
        _ => integer::instruction(b, call)
            .or_else(|| float::instruction(b, call).map(|regs| overflow::clamp(b, call, regs))),
    }
}

pub fn intrinsic(b: &mut Builder, call: ScalarCall) -> Option<Vec<Reg>> {
    integer::intrinsic(b, call)
        .or_else(|| float::intrinsic(b, call).map(|regs| overflow::clamp(b, call, regs)))
}

/// An instruction or an intrinsic, by the name that it has after `constrained.` or `reduce.`.
pub fn either(b: &mut Builder, call: ScalarCall) -> Option<Vec<Reg>> {
    match call.name {
        "trunc" => intrinsic(b, call),
        "fcmp" | "fcmps" => {
            let name = format!("fcmp.{}", call.text?);
            instruction(b, ScalarCall { name: &name, ..call })
        }
        _ => instruction(b, call).or_else(|| intrinsic(b, call)),
    }
}
