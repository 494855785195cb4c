//! Intrinsics that copy and fill bytes.

use super::element::first;
use crate::sim::{
    code::{
        access::Space,
        builder::Builder,
        instruction::{Pointer, Reg},
    },
    fault::{FaultKind, Stop},
    ops::integer::{convert::to_register, value::Sign::Unsigned},
    read::call::{Call, Operand},
};

pub fn intrinsic(b: &mut Builder, call: &Call) -> Option<Vec<Reg>> {
    let (name, form) = call.name.split_once('.').unwrap_or((call.name, ""));
    let ("memcpy" | "memmove" | "memset", "" | "inline" | "element.unordered.atomic", [to, from, length, _]) =
        (name, form, call.operands)
    else {
        return None;
    };
    let length = to_register(b, Unsigned, first(length)?.integer());
    let to = aligned(b, to, length)?;
    if name == "memset" {
        b.fill(to.0, to.1, from.reg()?, length);
        return Some(Vec::new());
    }
    let from = aligned(b, from, length)?;
    b.copy_bytes(to, from, length);
    // After the copy, so that a length which reaches another array is reported as out of bounds.
    if name == "memcpy" {
        check_apart(b, to, from, length);
    }
    Some(Vec::new())
}

/// The back end moves as many bytes at once as a pointer's `align` allows.
fn aligned(b: &mut Builder, operand: &Operand, length: Reg) -> Option<(Space, Pointer)> {
    let (space, pointer) = operand.pointer()?;
    if let Some(alignment) = operand.alignment.filter(|&alignment| alignment > 1) {
        b.try_compute([pointer.address, length], move |inputs| match inputs {
            [address, length] if length > 0 && address % alignment != 0 => Err(Stop(
                FaultKind::BadAccess,
                format!("the {space} address {address:#x} is not aligned to {alignment} bytes"),
            )),
            _ => Ok([]),
        });
    }
    Some((space, pointer))
}

/// A `memcpy` may go in any order, so only `memmove` takes ranges that overlap in part.
fn check_apart(b: &mut Builder, to: (Space, Pointer), from: (Space, Pointer), length: Reg) {
    let [(to_window, to), (from_window, from)] =
        [to, from].map(|(space, pointer)| (space.window(), pointer.address));
    b.try_compute([to, from, length], move |[to, from, length]| {
        match to.wrapping_add(to_window).abs_diff(from.wrapping_add(from_window)) {
            distance if distance > 0 && distance < length => Err(Stop::misuse(format!(
                "the {length} bytes to copy overlap their source, which is {distance} bytes away; use `llvm.memmove`"
            ))),
            _ => Ok([]),
        }
    });
}
