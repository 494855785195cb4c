//! The rounding mode, and the constrained intrinsics, which follow it. Other operations assume the default.

use super::{
    element::{self, ScalarCall},
    scalar,
};
use crate::sim::{
    code::{builder::Builder, instruction::Reg},
    fault::Stop,
    ops::{
        bits::mask,
        float_mode::{self, ROUNDINGS},
    },
    read::call::Call,
};

/// What `llvm.get.rounding` gives for each mode. From 8 on, which are AMD's own, the two fields differ.
const NUMBERS: [u64; 16] = [1, 11, 14, 17, 8, 2, 15, 18, 9, 12, 3, 19, 10, 13, 16, 0];

pub fn intrinsic(b: &mut Builder, call: &Call) -> Option<Vec<Reg>> {
    match call.name {
        "get.rounding" => {
            let mode = float_mode::read(b);
            Some(vec![b.compute([mode], |[mode]| NUMBERS[mode as usize % NUMBERS.len()])])
        }
        "set.rounding" if call.mode.target.amd().is_some() => {
            let [mode] = b.try_compute(call.regs()?, |[number]| {
                let mode = NUMBERS.iter().position(|&known| known == number);
                let unknown = || Stop::misuse(format!("the hardware has no rounding mode {number}"));
                Ok([mode.ok_or_else(unknown)? as u64])
            });
            float_mode::write(b, mask(float_mode::ROUNDING_BITS), mode);
            Some(Vec::new())
        }
        name => element::map(b, &Call { name: name.strip_prefix("constrained.")?, ..*call }, constrained),
    }
}

/// The rounding that a call names is only a promise about the mode.
fn constrained(b: &mut Builder, call: ScalarCall) -> Option<Vec<Reg>> {
    let nearest = scalar::either(b, call)?;
    if call.mode.target.amd().is_none() || !call.text?.starts_with("round.") {
        return Some(nearest);
    }
    let field = float_mode::read_field(b, call.result[0].format().or(call.operands[0].scalar.format())?);
    if !matches!(call.name, "fadd" | "fsub" | "fmul" | "fma" | "fmuladd" | "fptrunc") {
        let message =
            format!("the simulator rounds `{}` only to the nearest, and the mode is another", call.name);
        b.try_compute([field], move |[field]| if field == 0 { Ok([]) } else { Err(Stop::misuse(&message)) });
        return Some(nearest);
    }
    let mut result = nearest[0];
    for (value, rounding) in (0..).zip(ROUNDINGS).skip(1) {
        let directed = scalar::either(b, ScalarCall { rounding, ..call })?[0];
        result =
            b.compute([field, directed, result], move |[field, x, y]| if field == value { x } else { y });
    }
    Some(vec![result])
}
