//! LLVM's instructions that only compute, and its intrinsics that belong to no target.

mod element;
mod float;
mod hint;
mod integer;
mod masked;
mod memory;
mod overflow;
mod rounding;
mod scalar;
mod vector;

use super::call::{Call, limbs};
use crate::sim::{
    code::{builder::Builder, instruction::Reg},
    ops::bits::regroup,
};

/// `call.name` is as LLVM spells it, with a comparison's predicate after a dot. Constants are folded.
pub fn instruction(b: &mut Builder, call: &Call) -> Option<Vec<Reg>> {
    match (call.name, call.operands) {
        ("freeze", [value]) => Some(value.regs.clone()),
        ("bitcast", [value]) => Some(regroup(b, &value.limbs(), &limbs(call.result))),
        ("select", [condition, then, otherwise]) if condition.regs.len() == 1 => {
            Some(element::select(b, condition.regs[0], &then.regs, &otherwise.regs))
        }
        _ => element::map(b, call, scalar::instruction),
    }
}

pub fn intrinsic(b: &mut Builder, call: &Call) -> Option<Vec<Reg>> {
    let call = &Call { name: stem(call.name)?, ..*call };

    hint::intrinsic(b, call)
        .or_else(|| rounding::intrinsic(b, call))
        .or_else(|| memory::intrinsic(b, call))
        .or_else(|| masked::intrinsic(b, call))
        .or_else(|| vector::intrinsic(b, call))
        .or_else(|| element::map(b, call, scalar::intrinsic))
}

/// The passes of LLVM that must run first, to turn some of these intrinsics into plainer code.
pub fn expanders(declared_intrinsic_names: &[String]) -> Vec<&'static str> {
    let expander = |name: &String| match stem(name)? {
        "objectsize" | "is.constant" | "load.relative" | "memset.pattern" => {
            Some("pre-isel-intrinsic-lowering")
        }
        name if name.starts_with("vp.") => Some("pre-isel-intrinsic-lowering"),
        name if name.starts_with("matrix.") => Some("function(lower-matrix-intrinsics<minimal>)"),
        _ => None,
    };
    let mut passes: Vec<_> = declared_intrinsic_names.iter().filter_map(expander).collect();
    passes.sort_unstable();
    passes.dedup();
    passes
}

/// An intrinsic's name without `llvm.`, `experimental.` and its types, such as `.v4f32.p0`.
fn stem(name: &str) -> Option<&str> {
    let name = name.strip_prefix("llvm.")?;
    let name = name.strip_prefix("experimental.").unwrap_or(name);
    let is_type = |rest: &str| {
        let after =
            |kind| rest.strip_prefix(kind).is_some_and(|size| size.starts_with(|c: char| c.is_ascii_digit()));
        ["i", "f", "bf", "p", "v", "a"].into_iter().any(after)
            || rest.starts_with("s_")
            || rest.starts_with("sl_")
    };
    let end = name.match_indices('.').map(|(dot, _)| dot).find(|&dot| is_type(&name[dot + 1..]));
    Some(&name[..end.unwrap_or(name.len())])
}
