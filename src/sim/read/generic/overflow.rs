//! Results in `f16` that an AMD wave's mode keeps from overflowing.

use super::element::ScalarCall;
use crate::sim::{
    code::{builder::Builder, instruction::Reg},
    ops::{float_mode, format::Format},
};

/// An infinity that an operand brought, or a division by zero, is no overflow.
pub fn clamp(b: &mut Builder, call: ScalarCall, results: Vec<Reg>) -> Vec<Reg> {
    let can_overflow = matches!(
        call.name,
        "fadd"
            | "fsub"
            | "fmul"
            | "fdiv"
            | "fma"
            | "fmuladd"
            | "fptrunc"
            | "sitofp"
            | "uitofp"
            | "ldexp"
            | "exp2"
    );
    if !(call.mode.is_written && can_overflow && call.result[0].format() == Some(Format::F16)) {
        return results;
    }
    let mut clamps = call.mode.clamps_overflow(b);
    for (index, operand) in call.operands.iter().enumerate() {
        let Some(float) = operand.scalar.format().map(|format| call.float(format)) else { continue };
        let is_divisor = (call.name, index) == ("fdiv", 1);
        clamps = b.compute([clamps, operand.regs[0]], move |[clamps, bits]| {
            let value = float.decode(bits);
            if value.is_infinite() || is_divisor && value == 0.0 { 0 } else { clamps }
        });
    }
    vec![
        b.compute([results[0], clamps], |[bits, clamps]| float_mode::clamped(Format::F16, bits, clamps != 0)),
    ]
}
