//! Conversions: the 8-, 6- and 4-bit floats, with or without a scale, and the packing ones.

use super::intrinsic::Intrinsic;
use crate::{
    sim::{
        code::{
            builder::Builder,
            instruction::Reg,
            together::{Members, UNDEFINED},
        },
        fault::Stop,
        ops::{
            amd::{
                convert::{self, Clamp, E5M3, Narrowing},
                integer::next_random,
            },
            bits::{mask, regroup, sign_extend},
            float::Float,
            float_mode,
            format::{Format, Rounding, from_scale},
            whole::Whole,
        },
        read::call::{Operand, limbs},
    },
    target::Feature,
};

pub fn read(b: &mut Builder, it: &Intrinsic) -> Option<Vec<Reg>> {
    let ["cvt", words @ ..] = it.words else { return None };
    let single = it.call.mode.float(Format::F32);
    Some(match *words {
        ["pkrtz"] => {
            let half = Float { rounding: Rounding::TowardZero, ..it.call.mode.float(Format::F16) };
            it.call.regs::<2>()?.map(|x| b.compute([x], move |[x]| half.convert(single, x))).into()
        }
        ["pknorm", kind] => {
            let (least, most) = if kind == "i16" { (-1.0, 32767.0) } else { (0.0, 65535.0) };
            let whole = move |x: f64| (x.clamp(least, 1.0) * most).round_ties_even() as i64 as u64 & mask(16);
            it.call.regs::<2>()?.map(|x| b.compute([x], move |[x]| whole(single.decode(x)))).into()
        }
        ["pk", kind @ ("i16" | "u16")] => {
            let [from, to] = [32, 16].map(|bits| Whole { bits, is_signed: kind == "i16" });
            it.call.regs::<2>()?.map(|x| b.compute([x], move |[x]| to.saturate(from.value(x)))).into()
        }
        ["pk", "u8", "f32"] => vec![b.compute(it.call.regs()?, move |[x, byte, old]| {
            let shift = 8 * (byte & 3);
            old & !(0xff << shift) | u64::from(single.decode(x).round_ties_even() as u8) << shift
        })],
        ["off", "f32", "i4"] => {
            vec![b.compute(it.call.regs()?, move |[x]| single.encode(sign_extend(x, 4) as f64 / 16.0, &[]))]
        }
        _ => return Conversion::named(it, words)?.emit(b),
    })
}

/// A name such as `cvt.scalef32.sr.pk.fp4.f32`.
struct Conversion<'a> {
    it: &'a Intrinsic<'a>,
    to: Format,
    from: Format,
    /// The words before the two formats.
    form: &'a [&'a str],
}

/// The bits that a format takes in a register.
fn width(format: Format) -> u32 {
    if format == E5M3 { 8 } else { format.bits() }
}

impl<'a> Conversion<'a> {
    fn named(it: &'a Intrinsic, words: &'a [&'a str]) -> Option<Self> {
        let (is_e5m3, words) = words.strip_suffix(&["e5m3"]).map_or((false, words), |rest| (true, rest));
        let format = |name: &str| {
            Some(match name {
                "f32" => Format::F32,
                "f16" => Format::F16,
                "bf16" => Format::BF16,
                "fp8" if is_e5m3 => E5M3,
                "fp8" if it.has(Feature::Fp8Fnuz) => Format::E4M3_FNUZ,
                "bf8" if it.has(Feature::Fp8Fnuz) => Format::E5M2_FNUZ,
                "fp8" if it.has(Feature::Fp8Ocp) => Format::E4M3,
                "bf8" if it.has(Feature::Fp8Ocp) => Format::E5M2,
                "fp6" => Format::E2M3,
                "bf6" => Format::E3M2,
                "fp4" => Format::E2M1,
                _ => return None,
            })
        };
        let [form @ .., to, from] = words else { return None };
        Some(Self { it, to: format(to)?, from: format(from)?, form })
    }

    fn emit(&self, b: &mut Builder) -> Option<Vec<Reg>> {
        let operands = self.it.call.operands;
        if self.to.bits() > self.from.bits() {
            let no_scale = b.constant(127);
            return match (self.form, operands) {
                (["scalef32"], [old, source, scale, from, to]) => {
                    let scale = exponent_of(b, scale)?;
                    let halves = self.widen(b, source, Some(from), 1, scale)?;
                    insert(b, &halves, 16, old, to)
                }
                (["scalef32", ..], [source, scale, part @ ..]) => {
                    let scale = exponent_of(b, scale)?;
                    self.widen(b, source, part.first(), self.it.call.result.len(), scale)
                }
                (["scale", _], [source, scales, selector]) => {
                    let scale = self.scale_of_row(b, scales.reg()?, b.value_of(selector.reg()?)?)?;
                    self.widen(b, source, None, self.it.call.result.len(), scale)
                }
                ([] | ["pk"], [source, part @ ..]) => {
                    self.widen(b, source, part.first(), self.it.call.result.len(), no_scale)
                }
                _ => None,
            };
        }
        // The old register and the part of it to write, the values, the seed and the scale.
        let (target, values, seed, scale) = match (self.form, operands) {
            (["pk"], [values]) => (None, values.regs.clone(), None, None),
            (["pk"], [x, y, old, part]) => (Some((old, part)), vec![x.reg()?, y.reg()?], None, None),
            (["sr"], [old, x, seed, part]) if self.to.bits() == 16 => {
                (Some((old, part)), x.regs.clone(), Some(seed), None)
            }
            (["sr"], [x, seed, old, part]) => (Some((old, part)), x.regs.clone(), Some(seed), None),
            (["scalef32", "pk"], [old, values @ .., scale, part]) => (
                Some((old, part)),
                values.iter().flat_map(|value| value.regs.clone()).collect(),
                None,
                Some(scale),
            ),
            (["scalef32", "sr", ..], [old, values, seed, scale, part]) => {
                (Some((old, part)), values.regs.clone(), Some(seed), Some(scale))
            }
            (["scalef32", "sr", _], [values, seed, scale]) => {
                (None, values.regs.clone(), Some(seed), Some(scale))
            }
            (["scalef32", "2xpk16"], [even, odd, scale]) => (
                None,
                even.regs.iter().zip(&odd.regs).flat_map(|(&x, &y)| [x, y]).collect(),
                None,
                Some(scale),
            ),
            (["scalef32", _], [values, scale]) => (None, values.regs.clone(), None, Some(scale)),
            _ => return None,
        };
        let narrow = self.narrow(b, &values, seed.and_then(Operand::reg), scale)?;
        match target {
            Some((old, part)) => insert(b, &narrow, width(self.to), old, part),
            None => {
                let fields: Vec<_> = narrow.into_iter().map(|field| (field, width(self.to))).collect();
                Some(regroup(b, &fields, &limbs(self.it.call.result)))
            }
        }
    }

    /// `part` says which run of `count` fields to read.
    fn widen(
        &self,
        b: &mut Builder,
        source: &Operand,
        part: Option<&Operand>,
        count: usize,
        scale: Reg,
    ) -> Option<Vec<Reg>> {
        let part = part.map_or(Some(0), |part| b.value_of(part.reg()?).filter(|&part| part < 4))? as usize;
        let fields = regroup(b, &source.limbs(), &vec![width(self.from); (part + 1) * count]);
        let (from, to) = (self.from, self.it.call.mode.float(self.to));
        let clamps =
            if to.format == Format::F32 { b.constant(0) } else { self.it.call.mode.clamps_overflow(b) };
        let widen = move |[field, scale, clamps]: [u64; 3]| {
            let value = from.decode(field) * from_scale(scale);
            float_mode::clamped(to.format, to.encode(value, &[]), clamps != 0 && value.is_finite())
        };
        Some(fields[part * count..].iter().map(|&field| b.compute([field, scale, clamps], widen)).collect())
    }

    fn narrow(
        &self,
        b: &mut Builder,
        values: &[Reg],
        mut seed: Option<Reg>,
        scale: Option<&Operand>,
    ) -> Option<Vec<Reg>> {
        let keeps_infinity =
            scale.is_none() && (self.to.bits() == 16 || self.it.processor.generation() >= 12);
        let clamp = if keeps_infinity { Clamp::Finite } else { Clamp::All };
        // Without a scale, a conversion from f16 pays no heed to the mode.
        let clamps = match scale.is_some() || self.from == Format::F32 {
            true => self.it.call.mode.clamps_overflow(b),
            false => b.constant(0),
        };
        if matches!(self.form, [.., "pk8" | "pk16"]) {
            require_power_of_two(b, scale?.reg()?);
        }
        let scale = scale.map_or(Some(b.constant(127)), |scale| exponent_of(b, scale))?;
        let narrowing = Narrowing { from: self.it.call.mode.float(self.from), to: self.to, clamp };
        let narrow = |&value: &Reg| match seed {
            None => b.compute([value, scale, clamps], move |[x, scale, clamps]| {
                narrowing.apply(x, from_scale(scale), None, clamps != 0)
            }),
            Some(own) => {
                seed = Some(b.compute([own], |[seed]| next_random(seed as u32).into()));
                b.compute([value, scale, own, clamps], move |[x, scale, seed, clamps]| {
                    narrowing.apply(x, from_scale(scale), Some(seed as u32), clamps != 0)
                })
            }
        };
        Some(values.iter().map(narrow).collect())
    }

    /// The scale of a lane's row, which one half of the wave holds for both.
    fn scale_of_row(&self, b: &mut Builder, scales: Reg, selector: u64) -> Option<Reg> {
        let (first_lane, bytes) = convert::place_of_scales(self.from, selector)?;
        let scale = b.collective(Members::Active, &[scales], 1, move |wave| {
            wave.set(0, |wave, lane| {
                let scales = wave.get(0, first_lane + lane % 16);
                scales.map_or(UNDEFINED >> 56, |scales| scales >> (8 * bytes[lane / 16 % 2]) & 0xff)
            });
            Ok(())
        });
        Some(scale[0])
    }
}

/// Of a scale that is a float, only the exponent counts.
fn exponent_of(b: &mut Builder, scale: &Operand) -> Option<Reg> {
    Some(b.compute([scale.reg()?], |[bits]| bits >> 23 & 0xff))
}

/// It is not settled whether the newest conversions use a scale's other bits too.
fn require_power_of_two(b: &mut Builder, scale: Reg) {
    b.try_compute([scale], |[scale]| match scale & !Format::F32.infinity() == 0 && scale != 0 {
        true => Ok([]),
        false => {
            Err(Stop::misuse("the simulator knows this conversion only with a scale that is a power of two"))
        }
    });
}

/// A register's old value, with one run of fields replaced.
fn insert(b: &mut Builder, new: &[Reg], bits: u32, old: &Operand, part: &Operand) -> Option<Vec<Reg>> {
    let part = b.value_of(part.reg()?).filter(|&part| part < 4)? as usize;
    let run = bits * new.len() as u32;
    let mut runs: Vec<_> =
        regroup(b, &old.limbs(), &vec![run; (32 / run) as usize]).into_iter().map(|reg| (reg, run)).collect();
    runs.get(part)?;
    runs.splice(part..=part, new.iter().map(|&field| (field, bits)));
    Some(regroup(b, &runs, &limbs(&old.scalars)))
}
