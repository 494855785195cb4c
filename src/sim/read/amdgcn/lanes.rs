//! Intrinsics that move values between the lanes of a wave.

use super::intrinsic::Intrinsic;
use crate::{
    sim::{
        code::{
            builder::Builder,
            instruction::{Reg, Special},
            lanes::Lanes,
            together::{Members, UNDEFINED, Wave},
        },
        fault::Stop,
        ops::{
            amd::lanes::{Dpp, InGroup, swizzled},
            bits::mask,
        },
        read::call::Operand,
    },
    target::Feature,
};

/// Where a lane's result comes from.
#[derive(Clone, Copy)]
enum Source {
    /// That lane if it is active, or else what `Missing` says.
    Lane(usize),
    Missing,
    Old,
}

/// What a lane gets that has no active lane to read.
#[derive(Clone, Copy)]
enum Missing {
    Undefined,
    Zero,
    Old,
}

/// A move of a value of any type.
struct Move<'a> {
    value: &'a Operand,
    /// What the result's register held before, if that is known.
    old: Option<&'a Operand>,
    /// The first inputs of the wave that picks each lane's source.
    selectors: &'a [Reg],
    missing: Missing,
}

impl<'a> Move<'a> {
    fn new(value: &'a Operand, selectors: &'a [Reg], missing: Missing) -> Self {
        Self { value, old: None, selectors, missing }
    }

    fn emit(
        self,
        b: &mut Builder,
        source: impl Fn(&Wave, usize) -> Source + Send + Sync + 'static,
    ) -> Vec<Reg> {
        let masks: Vec<_> = self.value.limbs().iter().map(|&(_, bits)| mask(bits)).collect();
        let inputs = [self.selectors, &self.value.regs, self.old.map_or(&[], |old| &old.regs)].concat();
        let (first, count, missing) = (self.selectors.len(), masks.len(), self.missing);
        b.collective(Members::Active, &inputs, count, move |wave| {
            for lane in wave.members {
                let source = source(wave, lane);
                for (limb, mask) in masks.iter().enumerate() {
                    let old = || wave.inputs.get(first + count + limb).map_or(UNDEFINED, |old| old[lane]);
                    let found = match source {
                        Source::Lane(from) => wave.get(first + limb, from),
                        Source::Missing => None,
                        Source::Old => Some(old()),
                    };
                    let value = found.unwrap_or_else(|| match missing {
                        Missing::Undefined => UNDEFINED,
                        Missing::Zero => 0,
                        Missing::Old => old(),
                    });
                    wave.outputs[limb][lane] = value & mask;
                }
            }
            Ok(())
        })
    }
}

/// An input that is in a scalar register, which holds the first active lane's value.
fn uniform(wave: &Wave, input: usize) -> usize {
    wave.get(input, wave.members.first()).unwrap_or(0) as usize
}

pub fn first_lane(b: &mut Builder, value: Reg) -> Reg {
    b.collective(Members::Active, &[value], 1, |wave| {
        wave.set(0, |wave, _| uniform(wave, 0) as u64);
        Ok(())
    })[0]
}

pub fn read(b: &mut Builder, it: &Intrinsic) -> Option<Vec<Reg>> {
    // The permutes take a byte's address, and some processors' stay in their own half of a wave.
    let span = if it.has(Feature::HalfWaveShuffle) { 32 } else { it.wave_size() };
    let addressed =
        move |wave: &Wave, lane: usize| lane / span * span + wave.inputs[0][lane] as usize / 4 % span;
    Some(match (it.words, it.call.operands) {
        (["inverse", "ballot", _], [lanes]) => {
            let (lanes, lane) = (first_lane(b, lanes.reg()?), b.read(Special::Lane));
            vec![b.compute([lanes, lane], |[lanes, lane]| Lanes(lanes).contains(lane as usize).into())]
        }
        (["readfirstlane", ..], [value]) => value.regs.iter().map(|&reg| first_lane(b, reg)).collect(),
        (["readlane", ..], [value, lane]) => Move::new(value, &[lane.reg()?], Missing::Undefined)
            .emit(b, |wave, _| Source::Lane(uniform(wave, 0) % wave.width)),
        (["writelane", ..], [value, lane, old]) => {
            Move { old: Some(old), ..Move::new(value, &[lane.reg()?], Missing::Undefined) }.emit(
                b,
                |wave, lane| match uniform(wave, 0) % wave.width == lane {
                    true => Source::Lane(wave.members.first()),
                    false => Source::Old,
                },
            )
        }
        (["wave", "shuffle", ..], [value, lane]) => Move::new(value, &[lane.reg()?], Missing::Undefined)
            .emit(b, |wave, lane| Source::Lane(wave.inputs[0][lane] as usize)),
        (["update", "dpp", ..], [old, rest @ ..]) => dpp(b, it, Some(old), rest)?,
        (["mov", "dpp", ..], operands) => dpp(b, it, None, operands)?,
        (["mov", "dpp8", ..], [value, selectors]) => {
            let selectors = b.value_of(selectors.reg()?)? as usize;
            Move::new(value, &[], Missing::Zero)
                .emit(b, move |_, lane| Source::Lane(lane & !7 | selectors >> (3 * (lane & 7)) & 7))
        }
        (["ds", "swizzle"], [value, pattern]) => {
            let (pattern, has_all_modes) =
                (b.value_of(pattern.reg()?)? as u16, it.processor.generation() >= 9);
            Move::new(value, &[], Missing::Zero)
                .emit(b, move |_, lane| Source::Lane(swizzled(lane, pattern.into(), has_all_modes)))
        }
        (["ds", "bpermute"] | ["ds", "bpermute", "fi", "b32"], [address, value]) => {
            let missing = if it.words.len() == 2 { Missing::Zero } else { Missing::Undefined };
            Move::new(value, &[address.reg()?], missing)
                .emit(b, move |wave, lane| Source::Lane(addressed(wave, lane)))
        }
        // Of the lanes that write to one, the highest wins.
        (["ds", "permute"], [address, value]) => {
            Move::new(value, &[address.reg()?], Missing::Zero).emit(b, move |wave, lane| {
                let writers = wave.members.filter(|&writer| addressed(wave, writer) == lane);
                writers.last().map_or(Source::Missing, Source::Lane)
            })
        }
        (&[name @ ("permlane16" | "permlane32"), "swap"], [first, second, ..]) => {
            swap(b, first.reg()?, second.reg()?, if name == "permlane16" { 16 } else { 32 })
        }
        (
            &[name @ ("permlane16" | "permlanex16"), form, ..],
            [old, value, selectors @ .., fetches, zeroes],
        ) => {
            let (other_row, is_per_lane) = (if name == "permlane16" { 0 } else { 16 }, form == "var");
            let selectors: Vec<_> = selectors.iter().map(Operand::reg).collect::<Option<_>>()?;
            let [fetches_inactive, zeroes] =
                [fetches, zeroes].map(|flag| b.value_of(flag.regs[0]) == Some(1));
            let missing = match (fetches_inactive, zeroes) {
                (true, _) => Missing::Undefined,
                (false, true) => Missing::Zero,
                (false, false) => Missing::Old,
            };
            let moved = Move { value, old: Some(old), selectors: &selectors, missing };
            moved.emit(b, move |wave, lane| {
                let column = match is_per_lane {
                    true => wave.inputs[0][lane] as usize,
                    false => uniform(wave, lane / 8 % 2) >> (4 * (lane % 8)),
                };
                Source::Lane((lane & !15 ^ other_row) | column & 15)
            })
        }
        (["permlane", "idx", "gen"], [index, width]) => {
            let (width, lane) = (group_width(b, it, width)?, b.read(Special::Lane));
            vec![b.compute([index.reg()?, width, lane], |[index, width, lane]| {
                let within = width.wrapping_sub(1);
                (lane & !within | index & within) << 2
            })]
        }
        (&["permlane", name], [value, amount, width]) => {
            let kind = match name {
                "bcast" => InGroup::Broadcast,
                "up" => InGroup::Up,
                "down" => InGroup::Down,
                "xor" => InGroup::Xor,
                _ => return None,
            };
            Move::new(value, &[amount.reg()?, group_width(b, it, width)?], Missing::Undefined)
                .emit(b, move |wave, lane| {
                    Source::Lane(kind.source(lane, uniform(wave, 0), uniform(wave, 1)))
                })
        }
        (["permlane64", ..], [value]) => Move::new(value, &[], Missing::Undefined)
            .emit(b, |wave, lane| Source::Lane((lane ^ 32) % wave.width)),
        // Compute kernels have no helper lanes, and `set.inactive` sees to it that no lane is inactive.
        (["softwqm" | "wqm" | "wwm", ..] | ["strict", "wwm" | "wqm", ..], [value, ..])
            if it.words[1] != "vote" && !it.call.result.is_empty() =>
        {
            value.regs.iter().map(|&reg| b.compute([reg], |[value]| value)).collect()
        }
        (&["set", "inactive", kind, ..], [value, _]) if kind != "chain" => {
            b.collective(Members::Active, &value.regs, value.regs.len(), |wave| {
                if wave.members != Lanes::below(wave.width) {
                    return Err(Stop::misuse(
                        "the simulator computes nothing in inactive lanes, so it runs \
                         `llvm.amdgcn.set.inactive` only where a whole wave is active",
                    ));
                }
                wave.outputs.copy_from_slice(wave.inputs);
                Ok(())
            })
        }
        _ => return None,
    })
}

/// The operand that says how many lanes make a group.
fn group_width(b: &mut Builder, it: &Intrinsic, width: &Operand) -> Option<Reg> {
    let (width, most) = (first_lane(b, width.reg()?), it.wave_size() as u64);
    b.try_compute([width], move |[width]| match width {
        width if width.is_power_of_two() && width <= most => Ok([]),
        width => Err(Stop::misuse(format!("a group has {width} lanes; make it a power of two up to {most}"))),
    });
    Some(width)
}

fn dpp(b: &mut Builder, it: &Intrinsic, old: Option<&Operand>, operands: &[Operand]) -> Option<Vec<Reg>> {
    let [value, control, rows, banks, zeroes] = operands else { return None };
    let [control, rows, banks, zeroes] =
        [control, rows, banks, zeroes].map(|operand| b.value_of(operand.reg()?));
    let (control, rows, banks) = (dpp_control(it, control? as usize)?, rows?, banks?);
    let missing = if zeroes? == 0 { Missing::Old } else { Missing::Zero };
    let moved = Move { value, old, selectors: &[], missing };
    Some(moved.emit(b, move |_, lane| match rows >> (lane / 16) & banks >> (lane % 16 / 4) & 1 {
        0 => Source::Old,
        _ => control.source(lane).map_or(Source::Missing, Source::Lane),
    }))
}

fn dpp_control(it: &Intrinsic, control: usize) -> Option<Dpp> {
    let (amount, crosses_rows) = (control & 15, it.has(Feature::DppAcrossRows));
    Some(match control {
        _ if !it.has(Feature::Dpp) => return None,
        0..=0xff => Dpp::Quad(control),
        0x101..=0x10f => Dpp::RowLeft(amount),
        0x111..=0x11f => Dpp::RowRight(amount),
        0x121..=0x12f => Dpp::RowRotateRight(amount),
        0x130 if crosses_rows => Dpp::WaveLeft,
        0x134 if crosses_rows => Dpp::WaveRotateLeft,
        0x138 if crosses_rows => Dpp::WaveRight,
        0x13c if crosses_rows => Dpp::WaveRotateRight,
        0x140 => Dpp::RowXor(15),
        0x141 => Dpp::RowXor(7),
        0x142 if crosses_rows => Dpp::Broadcast15,
        0x143 if crosses_rows => Dpp::Broadcast31,
        // CDNA has it as `row_newbcast`, since the generation that unified its registers.
        0x150..=0x15f if !crosses_rows || it.has(Feature::UnifiedRegisterFile) => Dpp::RowShare(amount),
        0x160..=0x16f if !crosses_rows => Dpp::RowXor(amount),
        _ => return None,
    })
}

/// The upper `half` lanes of each block of the first register change places with the lower ones of the second.
fn swap(b: &mut Builder, first: Reg, second: Reg, half: usize) -> Vec<Reg> {
    b.collective(Members::Active, &[first, second], 2, move |wave| {
        for own in 0..2 {
            wave.set(own, |wave, lane| match (lane & half == 0) == (own == 0) {
                true => wave.inputs[own][lane],
                false => wave.get(1 - own, lane ^ half).unwrap_or(UNDEFINED & mask(32)),
            });
        }
        Ok(())
    })
}
