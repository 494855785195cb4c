//! Intrinsics that compute nothing: hints, traps, clocks and the stack.

use crate::sim::{
    code::{
        builder::Builder,
        instruction::{Reg, Special},
    },
    read::call::{Call, limbs},
};

/// As `llvm.get.rounding` numbers it. The simulator has no other mode.
const TO_NEAREST: u64 = 1;

pub fn intrinsic(b: &mut Builder, call: &Call) -> Option<Vec<Reg>> {
    let all = |b: &mut Builder, value| vec![b.constant(value); limbs(call.result).len()];
    Some(match (call.name, call.operands) {
        (
            "assume"
            | "donothing"
            | "sideeffect"
            | "fake.use"
            | "prefetch"
            | "pseudoprobe"
            | "lifetime.start"
            | "lifetime.end"
            | "invariant.end"
            | "var.annotation"
            | "codeview.annotation"
            | "noalias.scope.decl"
            | "convergence.entry"
            | "convergence.anchor"
            | "convergence.loop"
            | "dbg.assign"
            | "dbg.declare"
            | "dbg.label"
            | "dbg.value",
            _,
        ) => Vec::new(),
        (
            "expect"
            | "expect.with.probability"
            | "annotation"
            | "ptr.annotation"
            | "ssa.copy"
            | "arithmetic.fence"
            | "launder.invariant.group"
            | "strip.invariant.group"
            | "threadlocal.address",
            [value, ..],
        ) => value.regs.clone(),
        // Null is the answer of a target that cannot find the address.
        ("invariant.start" | "returnaddress" | "frameaddress" | "get.dynamic.area.offset", _) => all(b, 0),
        ("allow.runtime.check" | "allow.ubsan.check" | "widenable.condition", _) => all(b, 1),
        ("get.rounding", []) => all(b, TO_NEAREST),
        ("set.rounding", [mode]) if b.value_of(mode.reg()?) == Some(TO_NEAREST) => Vec::new(),
        ("trap" | "debugtrap" | "ubsantrap", _) => {
            b.trap();
            Vec::new()
        }
        ("readcyclecounter" | "readsteadycounter", []) => vec![b.read(Special::Clock)],
        ("stacksave", []) => vec![b.save_stack()],
        ("stackrestore", [saved]) => {
            b.restore_stack(saved.reg()?);
            Vec::new()
        }
        _ => return None,
    })
}
