//! The functions of ockl that code calls before any library is linked.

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
        ("printf_append_args" | "fprintf_append_args", all) => {
            let all: [Reg; 10] = all.try_into().ok()?;
            let [descriptor] = b.service(all, |host, [descriptor, count, words @ .., is_last]| {
                Ok([message::receive(host, 0, ended(descriptor, is_last), &words[..count as usize & 7])?])
            });
            descriptor
        }
        ("printf_append_string_n" | "fprintf_append_string_n", &[descriptor, text, length, is_last])
            if call.operands[1].pointer().is_some_and(|(space, _)| space.window() == 0) =>
        {
            let [descriptor] = b.service(
                [descriptor, text, length, is_last],
                |host, [descriptor, text, length, is_last]| {
                    let words: Vec<_> = match text {
                        0 => vec![0],
                        _ => host.read(text, length)?.chunks(8).map(from_bytes).collect(),
                    };
                    Ok([message::receive(host, 0, ended(descriptor, is_last), &words)?])
                },
            );
            descriptor
        }
        ("dm_alloc", &[bytes]) => {
            let [address] =
                b.service([bytes], |host, [bytes]| Ok([if bytes == 0 { 0 } else { host.allocate(bytes) }]));
            address
        }
        ("dm_dealloc", &[address]) if call.result.is_empty() => {
            return Some(b.service([address], |host, [address]| host.free(address).map(|()| [])).into());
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
    let [descriptor] = b.service([], move |host, []| Ok([message::receive(host, 0, BEGIN, &[stream])?]));
    descriptor
}

fn ended(descriptor: u64, is_last: u64) -> u64 {
    if is_last == 0 { descriptor } else { descriptor | END }
}

/// The value in a dimension that may be known only at run time, or `beyond` past the third.
fn along(b: &mut Builder, dim: Reg, beyond: u64, value: impl Fn(&mut Builder, Dim) -> Reg) -> Reg {
    let [x, y, z] = Dim::ALL.map(|d| value(b, d));
    b.compute([dim, x, y, z], move |[dim, x, y, z]| [x, y, z].get(dim as usize).copied().unwrap_or(beyond))
}
