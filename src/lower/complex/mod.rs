//! The `complex` dialect. Upstream's formulas lose infinities, and overflow far from the ends of the range.

mod functions;

use super::{
    Replacement,
    floats::{self, Format},
};
use crate::{
    emit::{Builder, Number, Result, lowering::number_bits},
    ir::{
        Dialect, Op, OpExt, TypeExt,
        cases::{FastMath, Rounding},
        create,
    },
};
use functions::Complex;
use melior::ir::{Block, Region, RegionLike, Type, Value, ValueLike};

pub fn rewrite<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let result = op.output(0).r#type();
    let name = op.kind().trim_start_matches("complex.");
    match name {
        "create" | "re" | "im" => return Ok(None),
        "constant" => return Ok(constant(b, op).map(|z| vec![z])),
        _ => {}
    }
    let [first] = op.leading_inputs();
    if name == "bitcast" {
        return Ok(Some(vec![bitcast(b, first, result)?]));
    }
    let Some((part, format)) = first.r#type().complex_part().and_then(|part| Some((part, Format::of(part)?)))
    else {
        return Ok(None);
    };
    let (wide, flags) = (floats::wide_type(b.cx(), format), FastMath::of_operation(op)?);
    let widened = |value| {
        let [re, im] = parts(b, value, part).map(|x| Number::new(b, floats::widen(b, x, wide)));
        Complex(re, im)
    };
    let second = || {
        let [_, second] = op.leading_inputs();
        second
    };
    let narrow = |x: Number<'_, 'c, 'a>| floats::narrow(b, x.value(), part, Rounding::NearestEven);
    let z = widened(first);
    let Complex(re, im) = match name {
        "abs" => return Ok(Some(vec![narrow(z.abs()?)])),
        "angle" => return Ok(Some(vec![narrow(z.angle()?)])),
        "eq" | "neq" => {
            let w = widened(second());
            let equal = z.0.equals(w.0) & z.1.equals(w.1);
            return Ok(Some(vec![if name == "eq" { equal } else { !equal }.value()]));
        }
        "add" | "sub" => {
            let w = if name == "add" { widened(second()) } else { widened(second()).map(|part| -part) };
            Complex(z.0 + w.0, z.1 + w.1)
        }
        "mul" if flags.no_nans || flags.no_infinities => z.times(widened(second())),
        "mul" => product(b, z, widened(second()))?,
        "div" => z.div(widened(second()))?,
        "neg" => z.map(|part| -part),
        "conj" => z.conj(),
        "sign" => z.sign()?,
        "sqrt" => z.sqrt()?,
        "rsqrt" => z.rsqrt()?,
        "exp" => z.exp()?,
        "expm1" => z.expm1()?,
        "log" => z.log()?,
        "log1p" => z.log1p()?,
        "sin" => z.sin()?,
        "cos" => z.cos()?,
        "tan" => z.tan()?,
        "tanh" => z.tanh()?,
        "atan2" => z.atan2(widened(second()))?,
        "pow" => z.pow(widened(second()))?,
        "powi" => {
            let exponent = floats::integers::from_integer(b, second(), true, format.wide());
            z.pow(Complex(Number::new(b, exponent), z.0.constant(0.0)))?
        }
        _ => return Ok(None),
    };
    Ok(Some(vec![b.make("complex.create", &[narrow(re), narrow(im)], result)]))
}

fn parts<'c: 'a, 'a>(b: &Builder<'c, 'a>, z: Value<'c, 'a>, part: Type<'c>) -> [Value<'c, 'a>; 2] {
    ["complex.re", "complex.im"].map(|name| b.make(name, &[z], part))
}

/// Recovering an infinity is rare and long, so it stands behind a branch.
fn product<'b, 'c: 'a, 'a>(
    b: &'b Builder<'c, 'a>,
    z: Complex<'b, 'c, 'a>,
    w: Complex<'b, 'c, 'a>,
) -> Result<Complex<'b, 'c, 'a>> {
    let (plain, cx) = (z.times(w), b.cx());
    let pair = cx.structure(&[plain.0.value().r#type(); 2]);
    let regions = [(); 2].map(|()| Region::new());
    regions.iter().for_each(|region| _ = region.append_block(Block::new(&[])));
    cx.load(Dialect::Scf);
    let lost = plain.is_lost().value();
    let branch = b.insert(create(cx, b.location(), "scf.if", &[lost], Some(pair), &[], regions.into()));
    let [rare, usual] = [0, 1].map(|index| b.at_end(&branch.blocks()[index]));
    let [z, w] = [z, w].map(|z| Complex(Number::new(&rare, z.0.value()), Number::new(&rare, z.1.value())));
    let recovered = z.recovered_product(w);
    rare.op("scf.yield", &[rare.aggregate(&[recovered.0.value(), recovered.1.value()])], None, &[]);
    usual.op("scf.yield", &[usual.aggregate(&[plain.0.value(), plain.1.value()])], None, &[]);
    let [re, im] = [0, 1].map(|index| Number::new(b, b.field(branch.output(0), index)));
    Ok(Complex(re, im))
}

fn constant<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Option<Value<'c, 'a>> {
    let (r#type, [re, im]) = (op.output(0).r#type(), op.items("value").try_into().ok()?);
    let part = r#type.complex_part().filter(|&part| floats::emulated(part).is_some())?;
    let parts = [re, im].map(|value| b.op("arith.constant", &[], Some(part), &[("value", value)]).output(0));
    Some(b.make("complex.create", &parts, r#type))
}

/// The real part is the low half.
fn bitcast<'c: 'a, 'a>(b: &Builder<'c, 'a>, value: Value<'c, 'a>, to: Type<'c>) -> Result<Value<'c, 'a>> {
    let width = |r#type| number_bits("`complex.bitcast`", r#type);
    let to_bits = |x, width| b.bitcast(floats::to_storage(b, x), b.cx().int(width));
    let from_bits = |bits, to: Type<'c>| match floats::emulated(to) {
        Some(_) => floats::from_storage(b, bits, to),
        None => b.bitcast(bits, to),
    };
    let bits = match value.r#type().complex_part() {
        Some(part) => {
            let half = width(part)?;
            let [low, high] = parts(b, value, part).map(|x| b.resize(to_bits(x, half), 2 * half));
            b.or(low, b.shl(high, b.int(high.r#type(), half.into())))
        }
        None => to_bits(value, width(value.r#type())?),
    };
    let Some(part) = to.complex_part() else { return Ok(from_bits(bits, to)) };
    let half = width(part)?;
    let halves = [bits, b.shr(bits, b.int(bits.r#type(), half.into()))];
    Ok(b.make("complex.create", &halves.map(|bits| from_bits(b.resize(bits, half), part)), to))
}
