//! Every operation on one element.

use super::{
    element::{ScalarCall, select},
    float, integer,
};
use crate::sim::code::{builder::Builder, instruction::Reg};

pub fn instruction(b: &mut Builder, call: ScalarCall) -> Option<Vec<Reg>> {
    match (call.name, call.operands) {
        ("select", [condition, then, otherwise]) => {
            Some(select(b, condition.regs[0], then.regs, otherwise.regs))
        }
        _ => integer::instruction(b, call).or_else(|| float::instruction(b, call)),
    }
}

pub fn intrinsic(b: &mut Builder, call: ScalarCall) -> Option<Vec<Reg>> {
    integer::intrinsic(b, call).or_else(|| float::intrinsic(b, call))
}

/// An instruction or an intrinsic, by the name that it has after a prefix such as `vp.`. Where both have one name,
/// the types decide; a comparison has its predicate as metadata.
pub fn either(b: &mut Builder, call: ScalarCall) -> Option<Vec<Reg>> {
    match call.name {
        "trunc" | "roundtozero" if call.result[0].format().is_some() => {
            intrinsic(b, ScalarCall { name: "trunc", ..call })
        }
        "icmp" | "fcmp" | "fcmps" => {
            let name = format!("{}.{}", call.name.trim_end_matches('s'), call.text?);
            instruction(b, ScalarCall { name: &name, ..call })
        }
        _ => instruction(b, call).or_else(|| intrinsic(b, call)),
    }
}
