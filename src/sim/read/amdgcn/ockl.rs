//! The functions of ockl that code calls before any library is linked.

use super::launch::DIMS;
use crate::{
    sim::{
        code::{
            builder::Builder,
            instruction::{Reg, Special},
        },
        ops::{
            amd::message::{self, BEGIN, END, TO_STDERR},
            bits::{from_bytes, mask},
        },
        read::call::{Call, Scalar},
    },
    target::Dim,
};

pub fn read(b: &mut Builder, name: &str, call: &Call) -> Option<Vec<Reg>> {
    let arguments: Vec<_> = call.operands.iter().map(|operand| operand.reg()).collect::<Option<_>>()?;
    let result = match (name, &arguments[..]) {
        ("printf_begin", [_]) | ("fprintf_stdout_begin", []) => begin(b, 0),
        ("fprintf_stderr_begin", []) => begin(b, TO_STDERR),
        ("printf_append_args" | "fprintf_append_args", [_, _, _, _, _, _, _, _, _, _]) => {
            b.service(&arguments, 1, |host, inputs, outputs| {
                let (words, is_last) = (&inputs[2..][..inputs[1] as usize & 7], inputs[9]);
                outputs[0] = message::receive(host, 0, ended(inputs[0], is_last), words)?;
                Ok(())
            })[0]
        }
        ("printf_append_string_n" | "fprintf_append_string_n", [_, _, _, _])
            if call.operands[1].scalars[0].space().is_some_and(|space| space.window() == 0) =>
        {
            b.service(&arguments, 1, |host, inputs, outputs| {
                let (descriptor, text, length, is_last) = (inputs[0], inputs[1], inputs[2], inputs[3]);
                let words: Vec<_> = match text {
                    0 => vec![0],
                    _ => host.read(text, length)?.chunks(8).map(from_bytes).collect(),
                };
                outputs[0] = message::receive(host, 0, ended(descriptor, is_last), &words)?;
                Ok(())
            })[0]
        }
        ("dm_alloc", [_]) => b.service(&arguments, 1, |host, inputs, outputs| {
            outputs[0] = if inputs[0] == 0 { 0 } else { host.allocate(inputs[0]) };
            Ok(())
        })[0],
        ("dm_dealloc", [_]) if call.result.is_empty() => {
            return Some(b.service(&arguments, 0, |host, inputs, _| host.free(inputs[0])));
        }
        ("lane_u32", []) => b.read(Special::Lane),
        ("get_local_id", &[dim]) => along(b, dim, 0, |b, d| b.read(Special::ThreadId(d))),
        ("get_group_id", &[dim]) => along(b, dim, 0, |b, d| b.read(Special::BlockId(d))),
        ("get_local_size", &[dim]) => along(b, dim, 1, |b, d| b.read(Special::BlockSize(d))),
        ("get_num_groups", &[dim]) => along(b, dim, 1, |b, d| b.read(Special::GridSize(d))),
        ("get_global_size", &[dim]) => along(b, dim, 1, |b, d| {
            let sizes = [Special::GridSize(d), Special::BlockSize(d)].map(|special| b.read(special));
            b.compute(sizes, |[groups, size]| groups.wrapping_mul(size))
        }),
        ("get_global_id", &[dim]) => along(b, dim, 0, |b, d| {
            let parts = [Special::BlockId(d), Special::BlockSize(d), Special::ThreadId(d)];
            let parts = parts.map(|special| b.read(special));
            b.compute(parts, |[group, size, thread]| group.wrapping_mul(size).wrapping_add(thread))
        }),
        _ => return None,
    };
    match *call.result {
        [] => Some(Vec::new()),
        [scalar @ (Scalar::Integer(..=64) | Scalar::Pointer { bits: 64, .. })] => {
            Some(vec![b.compute([result], move |[result]| result & mask(scalar.bits()))])
        }
        _ => None,
    }
}

fn begin(b: &mut Builder, stream: u64) -> Reg {
    b.service(&[], 1, move |host, _, outputs| {
        outputs[0] = message::receive(host, 0, BEGIN, &[stream])?;
        Ok(())
    })[0]
}

fn ended(descriptor: u64, is_last: u64) -> u64 {
    if is_last == 0 { descriptor } else { descriptor | END }
}

/// The value in a dimension that may be known only at run time, or `beyond` past the third.
fn along(b: &mut Builder, dim: Reg, beyond: u64, value: impl Fn(&mut Builder, Dim) -> Reg) -> Reg {
    let [x, y, z] = DIMS.map(|d| value(b, d));
    b.compute([dim, x, y, z], move |[dim, x, y, z]| [x, y, z].get(dim as usize).copied().unwrap_or(beyond))
}
