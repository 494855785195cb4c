//! The instructions by which the lanes of a warp exchange values.

use super::{
    context::Context,
    statement::{Reading, Refusal},
    types::Type::{self, *},
};
use crate::sim::{
    code::{
        instruction::Reg,
        together::{Members, UNDEFINED, Wave},
    },
    ops::{atomic::Update, float::OnNan, format::Format, nvidia},
};

/// The first input is the mask, and these follow.
const VALUE: usize = 1;
const LANE: usize = 2;
const CONTROL: usize = 3;

pub fn read(c: &mut Context) -> Reading<()> {
    match c.opcode {
        "shfl" => shuffle(c),
        "vote" => vote(c),
        "match" => r#match(c),
        "redux" => reduce(c),
        "elect" => {
            let results = together(c, &[], 2, |wave| {
                wave.set(0, |wave, _| wave.members.first() as u64);
                wave.set(1, |wave, lane| (lane == wave.members.first()).into());
            })?;
            c.set_pair(0, U32, results[0], results[1])
        }
        _ => {
            c.modifiers.require("b32")?;
            let active = c.b.collective(Members::Active, &[], 1, |wave| {
                wave.set(0, |wave, _| wave.members.0);
                Ok(())
            });
            c.set(0, B32, active[0])
        }
    }
}

/// Reads the sources and the mask that follows them. The old forms without `.sync` have none.
fn together(
    c: &mut Context,
    types: &[Type],
    outputs: usize,
    function: impl Fn(&mut Wave) + Send + Sync + 'static,
) -> Reading<Vec<Reg>> {
    let (members, mask) = match c.modifiers.take("sync") {
        true => (Members::Masked(c.name.into()), c.source(types.len() + 1, B32)?),
        false if matches!(c.opcode, "shfl" | "vote") => (Members::Active, c.b.constant(0)),
        false => return Err(Refusal::Unknown),
    };
    let mut inputs = vec![mask];
    for (index, &r#type) in types.iter().enumerate() {
        inputs.push(c.source(index + 1, r#type)?);
    }
    Ok(c.b.collective(members, &inputs, outputs, move |wave| {
        function(wave);
        Ok(())
    }))
}

#[derive(Clone, Copy, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Shuffle {
    Idx,
    Bfly,
    Up,
    Down,
}

impl Shuffle {
    /// The lane to read, if it is in range. `control` packs a clamp and a segment mask.
    fn source(self, lane: u64, operand: u64, control: u64) -> Option<u64> {
        let (operand, clamp, segment) = (operand & 31, control & 31, control >> 8 & 31);
        let (first, bound) = (lane & segment, lane & segment | clamp & !segment);
        match self {
            Self::Up => lane.checked_sub(operand).filter(|&source| source >= bound),
            Self::Down => Some(lane + operand).filter(|&source| source <= bound),
            Self::Bfly => Some(lane ^ operand).filter(|&source| source <= bound),
            Self::Idx => Some(first | operand & !segment).filter(|&source| source <= bound),
        }
    }
}

fn shuffle(c: &mut Context) -> Reading<()> {
    let mode: Shuffle = c.modifiers.take_parsed().ok_or(Refusal::Unknown)?;
    c.modifiers.require("b32")?;
    let results = together(c, &[B32; 3], 2, move |wave| {
        for lane in wave.members {
            let source = mode.source(lane as u64, wave.inputs[LANE][lane], wave.inputs[CONTROL][lane]);
            let value = wave.get(VALUE, source.map_or(lane, |source| source as usize));
            wave.outputs[0][lane] = value.unwrap_or(UNDEFINED & 0xffff_ffff);
            wave.outputs[1][lane] = source.is_some().into();
        }
    })?;
    c.set_pair(0, B32, results[0], results[1])
}

fn vote(c: &mut Context) -> Reading<()> {
    // From the lanes that say yes, and all that take part.
    let (r#type, count): (_, fn(u64, u64) -> u64) =
        match c.modifiers.take_any(&["ballot", "any", "all", "uni"]) {
            Some("ballot") => (B32, |yes, _| yes),
            Some("any") => (Pred, |yes, _| (yes != 0).into()),
            Some("all") => (Pred, |yes, all| (yes == all).into()),
            Some(_) => (Pred, |yes, all| (yes == 0 || yes == all).into()),
            None => return Err(Refusal::Unknown),
        };
    c.modifiers.take_type_among(&[r#type])?;
    let results = together(c, &[Pred], 1, move |wave| {
        let result = count(wave.ballot(VALUE).0, wave.members.0);
        wave.set(0, |_, _| result);
    })?;
    c.set(0, r#type, results[0])
}

fn r#match(c: &mut Context) -> Reading<()> {
    let needs_all = c.modifiers.take_from(&[("any", false), ("all", true)]).ok_or(Refusal::Unknown)?;
    let r#type = c.modifiers.take_type_among(&[B32, B64])?;
    let results = together(c, &[r#type], 2, move |wave| {
        for lane in wave.members {
            let same = wave.members.those(|other| wave.inputs[VALUE][other] == wave.inputs[VALUE][lane]);
            wave.outputs[0][lane] = if needs_all && same != wave.members { 0 } else { same.0 };
            wave.outputs[1][lane] = (same == wave.members).into();
        }
    })?;
    if needs_all { c.set_pair(0, B32, results[0], results[1]) } else { c.set(0, B32, results[0]) }
}

fn reduce(c: &mut Context) -> Reading<()> {
    let operation =
        c.modifiers.take_any(&["add", "min", "max", "and", "or", "xor"]).ok_or(Refusal::Unknown)?;
    let r#type = c.modifiers.take_type()?;
    let kept = if r#type == F32 && c.modifiers.take("abs") { 0x7fff_ffff } else { 0xffff_ffff };
    let on_nan = if r#type == F32 && c.modifiers.take("NaN") { OnNan::Nan } else { OnNan::Other };
    let float = nvidia::float(Format::F32);
    let update = match (operation, r#type) {
        ("add", U32 | S32) => Update::Add,
        ("min", U32) => Update::UnsignedMin,
        ("max", U32) => Update::UnsignedMax,
        ("min", S32) => Update::SignedMin,
        ("max", S32) => Update::SignedMax,
        ("min", F32) => Update::FloatMin(float, on_nan),
        ("max", F32) => Update::FloatMax(float, on_nan),
        ("and", B32) => Update::And,
        ("or", B32) => Update::Or,
        ("xor", B32) => Update::Xor,
        _ => return Err(Refusal::Unknown),
    };
    let results = together(c, &[r#type], 1, move |wave| {
        let values = wave.members.map(|lane| wave.inputs[VALUE][lane] & kept);
        let result = values.reduce(|left, right| update.apply(32, left, right)).unwrap_or(0);
        wave.set(0, |_, _| result);
    })?;
    c.set(0, r#type, results[0])
}
