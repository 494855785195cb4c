//! Intrinsics that work across a vector's elements.

use super::{
    element::{Element, ScalarCall, elements, join, select},
    scalar,
};
use crate::sim::{
    code::{builder::Builder, instruction::Reg},
    ops::integer::{
        convert::{resize, to_register},
        value::{Integer, Sign::Unsigned, compute_exactly},
    },
    read::call::{Call, Mode, Scalar},
};
use std::collections::VecDeque;

pub fn intrinsic(b: &mut Builder, call: &Call) -> Option<Vec<Reg>> {
    let columns: Vec<_> = call.operands.iter().map(elements).collect();
    let columns: Vec<_> = columns.iter().map(Vec::as_slice).collect();
    let name = call.name.strip_prefix("vector.").unwrap_or(call.name);
    match name.split_once("reduce.") {
        Some(("", operation)) => reduce(b, call.mode, operation, &columns.concat()),
        Some(("partial.", operation)) => reduce_partly(b, call.mode, operation, &columns),
        _ => rearrange(b, name, &columns, call.result.len())
            .or_else(|| count_lanes(b, name, &columns, call.result))
            .or_else(|| search(b, call, name, &columns)),
    }
}

/// One step of a reduction.
pub fn combine(b: &mut Builder, mode: Mode, operation: &str, x: Element, y: &[Reg]) -> Option<Vec<Reg>> {
    let name = match operation {
        "fmin" => "minnum",
        "fmax" => "maxnum",
        "fminimum" => "minimum",
        "fmaximum" => "maximum",
        _ => operation,
    };
    let operands = &[x, Element { regs: y, ..x }];
    scalar::either(b, ScalarCall::new(name, operands, &[x.scalar], mode))
}

fn reduce(b: &mut Builder, mode: Mode, operation: &str, all: &[Element]) -> Option<Vec<Reg>> {
    let (&first, rest) = all.split_first()?;
    rest.iter().try_fold(first.regs.to_vec(), |so_far, next| {
        combine(b, mode, operation, Element { regs: &so_far, ..first }, next.regs)
    })
}

/// Adds pieces as long as the result, in the order of LLVM's expansion.
fn reduce_partly(b: &mut Builder, mode: Mode, operation: &str, columns: &[&[Element]]) -> Option<Vec<Reg>> {
    let (all, count, mut result) = (columns.concat(), columns.first()?.len(), Vec::new());
    for index in 0..count {
        let mut terms: VecDeque<_> =
            all[index..].iter().step_by(count).map(|term| term.regs.to_vec()).collect();
        while terms.len() > 1 {
            let (x, y) = (terms.pop_front()?, terms.pop_front()?);
            terms.push_back(combine(b, mode, operation, Element { regs: &x, ..all[0] }, &y)?);
        }
        result.extend(terms.pop_front()?);
    }
    Some(result)
}

/// Those that only move elements to places that are known now.
fn rearrange(b: &Builder, name: &str, columns: &[&[Element]], count: usize) -> Option<Vec<Reg>> {
    let number = |element: &Element| usize::try_from(b.value_of(element.regs[0])?).ok();
    let window = |all: &[Element], start: usize| Some(join(all.get(start..)?.get(..count)?.to_vec()));
    match (name, columns) {
        ("reverse", [all]) => Some(join(all.iter().rev().copied())),
        ("extract", [all, [start]]) => window(all, number(start)?),
        ("insert", [all, part, [start]]) => {
            let mut all = all.to_vec();
            all.get_mut(number(start)?..)?.get_mut(..part.len())?.copy_from_slice(part);
            Some(join(all))
        }
        ("splice.left", [x, y, [places]]) => window(&[*x, *y].concat(), number(places)?),
        ("splice.right", [x, y, [places]]) => window(&[*x, *y].concat(), count.checked_sub(number(places)?)?),
        (_, [_, ..]) if name.starts_with("interleave") => {
            Some(join((0..count).map(|index| columns[index % columns.len()][index / columns.len()])))
        }
        (_, [all]) => {
            let parts: usize = name.strip_prefix("deinterleave")?.parse().ok()?;
            Some(join((0..parts).flat_map(|part| all.iter().skip(part).step_by(parts)).copied()))
        }
        _ => None,
    }
}

/// Those whose elements depend on their index.
fn count_lanes(b: &mut Builder, name: &str, columns: &[&[Element]], result: &[Scalar]) -> Option<Vec<Reg>> {
    let (indices, bits) = (0..result.len() as u64, result.first()?.bits());
    let active = match (name, columns) {
        ("stepvector", []) => {
            let indices: Vec<_> = indices.map(|index| b.constant(index)).collect();
            return Some(indices.into_iter().flat_map(|index| unsigned(b, index, bits)).collect());
        }
        ("get.vector.length", [[count], [most], [is_scalable]]) if b.value_of(is_scalable.regs[0])? == 0 => {
            let count = to_register(b, Unsigned, count.integer());
            return Some(vec![b.compute([count, most.regs[0]], |[count, most]| count.min(most))]);
        }
        ("get.active.lane.mask", [[base], [end]]) => {
            compute_exactly(b, Unsigned, [base.integer(), end.integer()], 64, |[base, end]| {
                Unsigned.saturate(end - base, 64)
            })[0]
        }
        ("loop.dependence.war.mask" | "loop.dependence.raw.mask", [[first], [second], [size]]) => {
            let either_way = name.contains("raw");
            b.compute([first.regs[0], second.regs[0], size.regs[0]], move |[first, second, size]| {
                let bytes = second.wrapping_sub(first) as i64;
                let bytes = if either_way || bytes > 0 { bytes.unsigned_abs() } else { 0 };
                bytes.checked_div(size).filter(|&distance| distance > 0).unwrap_or(u64::MAX)
            })
        }
        _ => return None,
    };
    Some(indices.map(|index| b.compute([active], move |[active]| (index < active).into())).collect())
}

/// Those that a mask steers.
fn search(b: &mut Builder, call: &Call, name: &str, columns: &[&[Element]]) -> Option<Vec<Reg>> {
    Some(match (name, columns) {
        ("extract.last.active", [all, mask, [otherwise]]) => {
            let pairs = all.iter().zip(*mask);
            pairs.fold(otherwise.regs.to_vec(), |last, (one, on)| select(b, on.regs[0], one.regs, &last))
        }
        ("cttz.elts", [all, _]) => {
            let mut first = b.constant(all.len() as u64);
            for (index, one) in all.iter().enumerate().rev() {
                let index = b.constant(index as u64);
                first = one.regs.iter().fold(first, |later, &limb| b.select(limb, index, later));
            }
            unsigned(b, first, call.result[0].bits())
        }
        ("match", [all, needles, mask]) => {
            let mut result = Vec::new();
            for (&one, on) in all.iter().zip(*mask) {
                let mut found = b.constant(0);
                for needle in *needles {
                    let is_equal = combine(b, call.mode, "icmp.eq", one, needle.regs)?[0];
                    found = b.select(is_equal, on.regs[0], found);
                }
                result.push(found);
            }
            result
        }
        ("compress", [all, mask, rest]) => {
            let mut result: Vec<_> = rest.iter().map(|element| element.regs.to_vec()).collect();
            let mut taken = b.constant(0);
            for (index, (one, on)) in all.iter().zip(*mask).enumerate() {
                for (place, slot) in (0..).zip(&mut result[..=index]) {
                    let lands =
                        b.compute([taken, on.regs[0]], move |[taken, on]| u64::from(taken == place) & on);
                    *slot = select(b, lands, one.regs, slot);
                }
                taken = b.compute([taken, on.regs[0]], |[taken, on]| taken + on);
            }
            result.concat()
        }
        _ => return None,
    })
}

fn unsigned(b: &mut Builder, value: Reg, bits: u32) -> Vec<Reg> {
    resize(b, Unsigned, Integer { bits: 64, regs: &[value] }, bits)
}
