//! Instructions and intrinsics on one integer or pointer.

use super::element::{ScalarCall, select};
use crate::sim::{
    code::{builder::Builder, instruction::Reg},
    ops::{
        bits::mask,
        integer::{
            arithmetic::{Binary, FixedPoint, absolute, compare},
            bitwise::{self, Toward},
            convert::resize,
            value::{
                Integer,
                Sign::{self, Signed, Unsigned},
            },
        },
    },
    read::processor::Processor,
};
use std::cmp::Ordering;

pub fn instruction(b: &mut Builder, call: ScalarCall) -> Option<Vec<Reg>> {
    let bits = call.result[0].bits();
    Some(match (call.name, &integers(call)[..]) {
        ("trunc" | "zext" | "ptrtoint" | "ptrtoaddr" | "inttoptr", &[x]) => resize(b, Unsigned, x, bits),
        ("sext", &[x]) => resize(b, Signed, x, bits),
        (name, &[x, y]) => match name.strip_prefix("icmp.") {
            Some(predicate) => vec![icmp(b, predicate, [x, y])?],
            None => binary(name)?.emit(b, x, y),
        },
        _ => return None,
    })
}

pub fn intrinsic(b: &mut Builder, call: ScalarCall) -> Option<Vec<Reg>> {
    Some(match (call.name, &integers(call)[..]) {
        ("abs", &[x, _]) => absolute(b, x),
        ("ctpop", &[x]) => bitwise::count_ones(b, x),
        ("ctlz" | "cttz", &[x, zero_is_poison]) => {
            let count = if call.name == "ctlz" { bitwise::leading_zeros } else { bitwise::trailing_zeros };
            let zeros = count(b, x);
            // AMD's instructions give all ones for zero, and the back end then leaves out the correction.
            match (x.regs, b.value_of(zero_is_poison.regs[0]), call.mode.processor) {
                (&[reg], Some(1), Processor::Amd(_)) => {
                    let ones = b.constant(mask(x.bits));
                    select(b, reg, &zeros, &[ones])
                }
                _ => zeros,
            }
        }
        ("bswap", &[x]) => bitwise::reverse(b, x, u64::swap_bytes),
        ("bitreverse", &[x]) => bitwise::reverse(b, x, u64::reverse_bits),
        ("fshl", &[high, low, amount]) => bitwise::funnel_shift(b, Toward::Left, [high, low, amount]),
        ("fshr", &[high, low, amount]) => bitwise::funnel_shift(b, Toward::Right, [high, low, amount]),
        ("clmul", &[x, y]) => bitwise::carryless_multiply(b, x, y),
        ("ptrmask", &[pointer, kept]) => {
            // The bits of a pointer above its address stay.
            let mut regs = pointer.regs.to_vec();
            let above = !mask(kept.bits);
            regs[0] = b.compute([regs[0], kept.regs[0]], move |[low, kept]| low & (kept | above));
            regs
        }
        (name, operands) => {
            let (sign, name) = split_sign(name)?;
            with_sign(b, sign, name, operands, call.result[0].bits())?
        }
    })
}

/// The intrinsics whose names begin with `s` or `u`, without that.
fn with_sign(b: &mut Builder, sign: Sign, name: &str, operands: &[Integer], bits: u32) -> Option<Vec<Reg>> {
    let (operation, form) = name.split_once('.').unwrap_or((name, ""));
    Some(match (operation, form, operands) {
        ("min", "", &[x, y]) => Binary::Min(sign).emit(b, x, y),
        ("max", "", &[x, y]) => Binary::Max(sign).emit(b, x, y),
        ("cmp", "", &[x, y]) => {
            let tests =
                [compare(b, sign, [x, y], Ordering::is_lt), compare(b, sign, [x, y], Ordering::is_ne)];
            let order = b.compute(tests, |[is_less, differs]| is_less << 1 | differs);
            resize(b, Signed, Integer { bits: 2, regs: &[order] }, bits)
        }
        (_, "sat", &[x, y]) => binary(operation)?.saturating(b, sign, x, y),
        (_, "with.overflow", &[x, y]) => {
            let operation = binary(operation)?;
            [operation.emit(b, x, y), vec![operation.overflows(b, sign, x, y)]].concat()
        }
        ("mul" | "div", "fix" | "fix.sat", &[x, y, scale]) => {
            let fixed =
                FixedPoint { sign, scale: b.value_of(scale.regs[0])? as u32, saturates: form != "fix" };
            if operation == "mul" { fixed.multiply(b, x, y) } else { fixed.divide(b, x, y) }
        }
        _ => return None,
    })
}

fn integers(call: ScalarCall<'_>) -> Vec<Integer<'_>> {
    call.operands.iter().map(|operand| operand.integer()).collect()
}

fn split_sign(name: &str) -> Option<(Sign, &str)> {
    match name.split_at_checked(1)? {
        ("s", rest) => Some((Signed, rest)),
        ("u", rest) => Some((Unsigned, rest)),
        _ => None,
    }
}

fn binary(name: &str) -> Option<Binary> {
    Some(match name {
        "add" => Binary::Add,
        "sub" => Binary::Subtract,
        "mul" => Binary::Multiply,
        "udiv" => Binary::Divide(Unsigned),
        "sdiv" => Binary::Divide(Signed),
        "urem" => Binary::Remainder(Unsigned),
        "srem" => Binary::Remainder(Signed),
        "shl" => Binary::ShiftLeft,
        "lshr" => Binary::ShiftRight(Unsigned),
        "ashr" => Binary::ShiftRight(Signed),
        "and" => Binary::And,
        "or" => Binary::Or,
        "xor" => Binary::Xor,
        _ => return None,
    })
}

fn icmp(b: &mut Builder, predicate: &str, operands: [Integer; 2]) -> Option<Reg> {
    let (sign, order) = split_sign(predicate).unwrap_or((Unsigned, predicate));
    Some(match order {
        "eq" => compare(b, sign, operands, Ordering::is_eq),
        "ne" => compare(b, sign, operands, Ordering::is_ne),
        "lt" => compare(b, sign, operands, Ordering::is_lt),
        "le" => compare(b, sign, operands, Ordering::is_le),
        "gt" => compare(b, sign, operands, Ordering::is_gt),
        "ge" => compare(b, sign, operands, Ordering::is_ge),
        _ => return None,
    })
}
