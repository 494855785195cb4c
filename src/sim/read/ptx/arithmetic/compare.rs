//! Comparisons, and selections by them.

use super::operands::{HALVES, INTEGERS, UNTYPED, compute, take_float, take_one, whole};
use crate::sim::{
    code::instruction::Reg,
    ops::{
        bits::mask,
        float::Float,
        relation::{EQUAL, GREATER, LESS, Relation, UNORDERED},
    },
    read::ptx::{
        context::Context,
        statement::{Reading, Refusal},
        types::Type::{self, *},
    },
};

impl Relation {
    pub const ORDERED: [(&str, Self); 6] = [
        ("eq", Self(EQUAL)),
        ("ne", Self(LESS | GREATER)),
        ("lt", Self(LESS)),
        ("le", Self(LESS | EQUAL)),
        ("gt", Self(GREATER)),
        ("ge", Self(GREATER | EQUAL)),
    ];
    const UNSIGNED: [(&str, Self); 4] = [
        ("lo", Self(LESS)),
        ("ls", Self(LESS | EQUAL)),
        ("hi", Self(GREATER)),
        ("hs", Self(GREATER | EQUAL)),
    ];
    const FLOAT: [(&str, Self); 8] = [
        ("equ", Self(UNORDERED | EQUAL)),
        ("neu", Self(UNORDERED | LESS | GREATER)),
        ("ltu", Self(UNORDERED | LESS)),
        ("leu", Self(UNORDERED | LESS | EQUAL)),
        ("gtu", Self(UNORDERED | GREATER)),
        ("geu", Self(UNORDERED | GREATER | EQUAL)),
        ("num", Self(LESS | EQUAL | GREATER)),
        ("nan", Self(UNORDERED)),
    ];

    fn take(c: &mut Context, r#type: Type) -> Reading<Self> {
        match r#type {
            _ if r#type.is_untyped() => take_one(c, &Self::ORDERED[..2]),
            _ if r#type.is_signed() => take_one(c, &Self::ORDERED),
            _ if r#type.is_unsigned() => take_one(c, &[&Self::ORDERED[..], &Self::UNSIGNED].concat()),
            _ => take_one(c, &[&Self::ORDERED[..], &Self::FLOAT].concat()),
        }
    }
}

fn scalars() -> Vec<Type> {
    [&UNTYPED[..], &INTEGERS, &[F32, F64]].concat()
}

/// One predicate for each element of operands 1 and 2.
fn compare(c: &mut Context, r#type: Type) -> Reading<Vec<Reg>> {
    let (relation, sources) = (Relation::take(c, r#type)?, c.sources([r#type; 2])?);
    if r#type.format().is_none() {
        let whole = whole(r#type);
        return Ok(vec![c.b.compute(sources, move |[a, b]| relation.holds(whole.value(a), whole.value(b)))]);
    }
    let (float, (element, count)) = (take_float(c, r#type, &[F16, F16x2, F32])?, r#type.packing());
    let of_element = |index| {
        let (shift, all) = (index * element.bits(), mask(element.bits()));
        let value = move |bits: u64| float.decode(bits >> shift & all);
        c.b.compute(sources, move |[a, b]| relation.holds(value(a), value(b)))
    };
    Ok((0..count).map(of_element).collect())
}

/// Combines each with operand 3, if a modifier says how.
fn combine(c: &mut Context, predicates: Vec<Reg>) -> Reading<Vec<Reg>> {
    let operation: fn([u64; 2]) -> u64 = match c.modifiers.take_any(&["and", "or", "xor"]) {
        None => return Ok(predicates),
        Some("and") => |[a, b]| a & b,
        Some("or") => |[a, b]| a | b,
        Some(_) => |[a, b]| a ^ b,
    };
    let other = c.source(3, Pred)?;
    Ok(predicates.into_iter().map(|predicate| c.b.compute([predicate, other], operation)).collect())
}

pub fn setp(c: &mut Context) -> Reading<()> {
    let r#type = c.modifiers.take_type_among(&[&scalars()[..], &HALVES].concat())?;
    let mut predicates = compare(c, r#type)?;
    if c.is_pair(0) && !HALVES.contains(&r#type) {
        predicates.push(c.b.compute([predicates[0]], |[holds]| holds ^ 1));
    }
    match combine(c, predicates)?[..] {
        [first, second] => c.set_pair(0, Pred, first, second),
        [only] => c.set(0, Pred, only),
        _ => Err(Refusal::Unknown),
    }
}

pub fn set(c: &mut Context) -> Reading<()> {
    let (result, r#type) = (c.modifiers.take_type()?, c.modifiers.take_type()?);
    let yes = match (result, r#type) {
        (F16 | Bf16, F16) | (Bf16, Bf16) | (F16x2, F16x2) | (Bf16x2, Bf16x2) => one(result),
        (F16 | Bf16 | F32, _) if scalars().contains(&r#type) => one(result),
        (U16 | S16, F16 | Bf16) | (U32 | S32, F16x2 | Bf16x2) => Some(mask(16)),
        (U32 | S32, _) if scalars().contains(&r#type) || HALVES.contains(&r#type) => Some(mask(32)),
        _ => None,
    };
    let yes = yes.filter(|_| result != Bf16 || !c.modifiers.0.contains(&"ftz"));
    let (yes, predicates) = (yes.ok_or(Refusal::Unknown)?, compare(c, r#type)?);
    let value = match combine(c, predicates)?[..] {
        [low, high] => c.b.compute([low, high], move |[low, high]| (high << 16 | low) * yes),
        [only] => c.b.compute([only], move |[holds]| holds * yes),
        _ => return Err(Refusal::Unknown),
    };
    c.set(0, result, value)
}

fn one(r#type: Type) -> Option<u64> {
    Some(Float::of(r#type.format()?).encode(1.0, &[]))
}

pub fn selp(c: &mut Context) -> Reading<()> {
    let r#type = c.modifiers.take_type_among(&scalars())?;
    compute(c, r#type, [r#type, r#type, Pred], |[a, b, condition]| if condition != 0 { a } else { b })
}

pub fn slct(c: &mut Context) -> Reading<()> {
    let (r#type, tested) =
        (c.modifiers.take_type_among(&scalars())?, c.modifiers.take_type_among(&[S32, F32])?);
    let sources = [r#type, r#type, tested];
    if tested == S32 {
        return compute(c, r#type, sources, |[a, b, test]| if test as i32 >= 0 { a } else { b });
    }
    let float = take_float(c, F32, &[F32])?;
    compute(c, r#type, sources, move |[a, b, test]| if float.decode(test) >= 0.0 { a } else { b })
}

/// Zeros count as normal.
pub fn testp(c: &mut Context) -> Reading<()> {
    type Test = fn(f64, bool) -> bool;
    const TESTS: [(&str, Test); 6] = [
        ("finite", |x, _| x.is_finite()),
        ("infinite", |x, _| x.is_infinite()),
        ("number", |x, _| !x.is_nan()),
        ("notanumber", |x, _| x.is_nan()),
        ("normal", |x, is_denormal| x.is_finite() && !is_denormal),
        ("subnormal", |_, is_denormal| is_denormal),
    ];
    let r#type = c.modifiers.take_type_among(&[F32, F64])?;
    let (format, test) = (take_float(c, r#type, &[])?.format, take_one(c, &TESTS)?);
    compute(c, Pred, [r#type], move |[a]| test(format.decode(a), format.flush(a) != a).into())
}
