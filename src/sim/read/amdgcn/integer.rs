//! Intrinsics that compute on integers.

use super::intrinsic::Intrinsic;
use crate::sim::{
    code::{builder::Builder, instruction::Reg},
    ops::{
        amd::integer::{self, pack},
        bits::{look_up, mask, regroup, sign_extend},
        whole::Whole,
    },
    read::call::limbs,
};

pub fn read(b: &mut Builder, it: &Intrinsic) -> Option<Vec<Reg>> {
    let call = it.call;
    Some(vec![match *it.words {
        [name @ ("sdot2" | "udot2" | "sdot4" | "udot4" | "sdot8" | "udot8")] => {
            let fields =
                Whole { bits: 32 / name[4..].parse::<u32>().ok()?, is_signed: name.starts_with('s') };
            let [left, right] = [0, 1].map(|index| regroup(b, &call.operands[index].limbs(), &[32])[0]);
            let (sum, clamps) = (fields.resized(32), it.flag(b, 3)?);
            b.compute([left, right, it.reg(2)?], move |[left, right, start]| {
                integer::accumulate(sum, start, integer::dot([fields; 2], left, right), clamps)
            })
        }
        [name @ ("sudot4" | "sudot8")] => {
            let bits = 32 / name[5..].parse::<u32>().ok()?;
            let fields = [it.flag(b, 0)?, it.flag(b, 2)?].map(|is_signed| Whole { bits, is_signed });
            let (sum, clamps) = (Whole::S32, it.flag(b, 5)?);
            b.compute([it.reg(1)?, it.reg(3)?, it.reg(4)?], move |[left, right, start]| {
                integer::accumulate(sum, start, integer::dot(fields, left, right), clamps)
            })
        }
        [name @ ("ubfe" | "sbfe"), "i32"] => {
            let is_signed = name == "sbfe";
            b.compute(call.regs()?, move |operands| integer::extract(is_signed, operands))
        }
        [name @ ("mul" | "mulhi"), kind @ ("i24" | "u24"), ..] => {
            let (fields, bits) = (Whole { bits: 24, is_signed: kind == "i24" }, mask(it.result_bits()?));
            let shift = if name == "mul" { 0 } else { 32 };
            b.compute(call.regs()?, move |[x, y]| (fields.product(x, y) >> shift) as u64 & bits)
        }
        // The bits from the top that equal the sign, or all ones if all do.
        ["sffbh", "i32"] => b.compute(call.regs()?, |[x]| match sign_extend(x, 32) as i32 {
            0 | -1 => mask(32),
            x => (x ^ x >> 31).leading_zeros().into(),
        }),
        ["perm"] => b.compute(call.regs()?, integer::permute),
        // Sixteen fields, each of which four bits pick from a table of sixteen.
        ["perm", "pk16", size, "u4"] => {
            let (bits, [high, low, selectors]) = (size[1..].parse::<u32>().ok()?, call.operands) else {
                return None;
            };
            let table = regroup(b, &[low.limbs(), high.limbs()].concat(), &[64, 64]);
            let pick = move |[low, high, index]: [u64; 3]| {
                ((u128::from(high) << 64 | u128::from(low)) >> (bits * (index & 15) as u32)) as u64
                    & mask(bits)
            };
            let indices = regroup(b, &selectors.limbs(), &[4; 16]).into_iter();
            let fields: Vec<_> =
                indices.map(|index| (b.compute([table[0], table[1], index], pick), bits)).collect();
            return Some(regroup(b, &fields, &limbs(call.result)));
        }
        ["lerp"] => b.compute(call.regs()?, integer::lerp),
        ["alignbyte"] => {
            b.compute(call.regs()?, |[high, low, bytes]| (high << 32 | low) >> (8 * (bytes & 3)) & mask(32))
        }
        ["bitop3", _] => {
            let bits = mask(it.result_bits()?);
            b.compute(call.regs()?, move |[x, y, z, table]| look_up(table, [x, y, z]) & bits)
        }
        ["prng", "b32"] => b.compute(call.regs()?, |[seed]| integer::next_random(seed as u32).into()),
        [name @ ("sad" | "msad"), ref form @ ..] => {
            let (bits, shift) = (if form == ["u16"] { 16 } else { 8 }, if form[0] == "hi" { 16 } else { 0 });
            let is_masked = name == "msad";
            b.compute(call.regs()?, move |[value, reference, sum]| {
                ((integer::distance(bits, value, reference, is_masked) << shift) + sum) & mask(32)
            })
        }
        // Four sums, each over the bytes one further on.
        [name @ ("qsad" | "mqsad"), form, ..] => {
            let (bits, is_masked) = (if form == "pk" { 16 } else { 32 }, name == "mqsad");
            let mut sums = Vec::new();
            for (first, sum) in regroup(b, &call.operands[2].limbs(), &[bits; 4]).into_iter().enumerate() {
                let sum = b.compute([it.reg(0)?, it.reg(1)?, sum], move |[value, reference, sum]| {
                    (integer::distance(8, value >> (8 * first), reference, is_masked) + sum) & mask(bits)
                });
                sums.push((sum, bits));
            }
            return Some(regroup(b, &sums, &limbs(call.result)));
        }
        ["ashr", "pk", kind, "i32"] => {
            let byte = Whole { bits: 8, is_signed: kind == "i8" };
            b.compute(call.regs()?, move |[x, y, shift]| {
                pack(2, 8, |index| byte.saturate(Whole::S32.value([x, y][index as usize]) >> (shift & 31)))
            })
        }
        ["sat", "pk4", kind, _] => {
            let [from, to] = [8, 4].map(|bits| Whole { bits, is_signed: kind == "i4" });
            b.compute(call.regs()?, move |[x]| pack(4, 4, |index| to.saturate(from.element(x, index))))
        }
        ["s", "bitreplicate"] => b.compute(call.regs()?, |[x]| pack(32, 2, |bit| 3 * (x >> bit & 1))),
        ["s", name @ ("quadmask" | "wqm"), ..] => {
            let bits = if name == "wqm" { 4 } else { 1 };
            b.compute(call.regs()?, move |[x]| {
                pack(16, bits, |quad| if x >> (4 * quad) & 15 == 0 { 0 } else { 15 })
            })
        }
        _ => return None,
    }])
}
