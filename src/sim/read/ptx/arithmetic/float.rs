//! Float arithmetic. An approximate instruction is correctly rounded, with its documented special cases.

use super::operands::{HALVES, ROUNDINGS, compute, each_element, take_float, take_one};
use crate::{
    sim::{
        code::note::Note,
        ops::{
            basic::{Basic, fma},
            float::{Float, OnNan},
            format::Rounding,
            nvidia,
        },
        read::ptx::{
            context::Context,
            statement::{Reading, Refusal, invalid},
            types::Type::{self, *},
        },
    },
    target::ptx::PTX,
};

const FLUSHABLE: [Type; 4] = [F16, F16x2, F32, F32x2];
const SCALARS_AND_HALVES: [Type; 6] = [F32, F64, F16, F16x2, Bf16, Bf16x2];

/// What happens to a result after it is rounded.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Clamp {
    None,
    Saturate,
    Relu,
}

/// `add`, `sub`, `mul`, `mad` and `fma`. ptxas may fuse a `mul` and an `add` that name no rounding; this does not.
pub fn basic(c: &mut Context) -> Reading<()> {
    let (opcode, is_fused) = (c.opcode, matches!(c.opcode, "mad" | "fma"));
    let types = if opcode == "mad" { &[F32, F64][..] } else { &[F32, F32x2, F64, F16, F16x2, Bf16, Bf16x2] };
    let r#type = c.modifiers.take_type_among(types)?;
    // A second type is that of all operands but the last.
    let narrow = match (r#type, opcode) {
        (F32, "add" | "sub" | "fma") => c.modifiers.take_from(&[("f16", F16), ("bf16", Bf16)]),
        _ => None,
    };
    let roundings = if HALVES.contains(&r#type) { &ROUNDINGS[..1] } else { &ROUNDINGS };
    let rounding = match is_fused {
        true => take_one(c, roundings)?,
        false => c.modifiers.take_from(roundings).unwrap_or(Rounding::NearestEven),
    };
    let float = Float { rounding, ..take_float(c, r#type, if narrow.is_some() { &[] } else { &FLUSHABLE })? };
    let clamp = match r#type {
        F32 | F16 | F16x2 if c.modifiers.take("sat") => Clamp::Saturate,
        F16 | F16x2 | Bf16 | Bf16x2 if is_fused && c.modifiers.take("relu") => Clamp::Relu,
        _ => Clamp::None,
    };
    let operations = r#type.packing().1 * if is_fused { 2 } else { 1 };
    c.b.note(Note::Arithmetic(float.format.number(), operations), &[]);
    if (r#type, narrow, clamp) == (F32, None, Clamp::None) {
        return match opcode {
            "add" => single(c, float, Basic::Add),
            "sub" => single(c, float, Basic::Subtract),
            "mul" => single(c, float, Basic::Multiply),
            _ => {
                let sources = c.sources([F32; 3])?;
                let value = fma(c.b, float, sources);
                c.set(0, F32, value)
            }
        };
    }
    let form = Form { r#type, narrow, float, clamp };
    match opcode {
        "add" => form.emit(c, move |[a, b]| float.add(a, b)),
        "sub" => form.emit(c, move |[a, b]| float.subtract(a, b)),
        "mul" => form.emit(c, move |[a, b]| float.multiply(a, b)),
        _ => form.emit(c, move |[a, b, c]| float.fma(a, b, c)),
    }
}

fn single(c: &mut Context, float: Float, operation: Basic) -> Reading<()> {
    let sources = c.sources([F32; 2])?;
    let value = operation.emit(c.b, float, sources);
    c.set(0, F32, value)
}

struct Form {
    r#type: Type,
    narrow: Option<Type>,
    float: Float,
    clamp: Clamp,
}

impl Form {
    fn emit<const N: usize>(
        self,
        c: &mut Context,
        operation: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Reading<()> {
        let Self { r#type, narrow, float, clamp } = self;
        let clamped = move |operands| match clamp {
            Clamp::None => operation(operands),
            Clamp::Saturate => float.saturate(operation(operands)),
            Clamp::Relu => nvidia::relu(float.format, operation(operands)),
        };
        let Some(narrow) = narrow else { return each_element(c, r#type, clamped) };
        let from = take_float(c, narrow, &[])?;
        let types = std::array::from_fn(|index| if index + 1 < N { narrow } else { r#type });
        compute(c, r#type, types, move |mut operands: [u64; N]| {
            operands[..N - 1].iter_mut().for_each(|bits| *bits = float.convert(from, *bits));
            clamped(operands)
        })
    }
}

/// `div`, `rcp` and `sqrt`.
pub fn quotient_or_root(c: &mut Context) -> Reading<()> {
    let r#type = c.modifiers.take_type_among(&[F32, F64])?;
    if (c.opcode, r#type) == ("rcp", F64) && c.modifiers.take("approx") {
        c.modifiers.require("ftz")?;
        return each_element(c, F64, |[a]| nvidia::on_high_word(a, f64::recip));
    }
    let is_approximate = r#type == F32 && c.modifiers.take("approx");
    let is_rough = is_approximate || (c.opcode, r#type) == ("div", F32) && c.modifiers.take("full");
    let rounding = if is_rough { Rounding::NearestEven } else { take_one(c, &ROUNDINGS)? };
    let float = Float { rounding, ..take_float(c, r#type, &FLUSHABLE)? };
    if c.opcode == "div" {
        c.b.note(Note::Arithmetic(float.format.number(), 1), &[]);
    }
    match c.opcode {
        "div" if is_approximate => {
            each_element(c, F32, move |[a, b]| nvidia::divide_approximately(float, a, b))
        }
        "div" => each_element(c, r#type, move |[a, b]| float.divide(a, b)),
        "rcp" => each_element(c, r#type, move |[a]| float.reciprocal(a)),
        _ => each_element(c, r#type, move |[a]| float.sqrt(a)),
    }
}

pub fn approximate(c: &mut Context) -> Reading<()> {
    let r#type = c.modifiers.take_type()?;
    c.modifiers.require("approx")?;
    let (function, flushable): (fn(f64) -> f64, &[Type]) = match (c.opcode, r#type) {
        ("rsqrt", F64) if c.modifiers.take("ftz") => {
            return each_element(c, F64, |[a]| nvidia::on_high_word(a, pxfm::f_rsqrt));
        }
        ("rsqrt", F32 | F64) => (pxfm::f_rsqrt, &[F32]),
        ("sin", F32) if c.modifiers.take("2pi") => (|turns| pxfm::f_sinpi(2.0 * turns), &[F32]),
        ("cos", F32) if c.modifiers.take("2pi") => (|turns| pxfm::f_cospi(2.0 * turns), &[F32]),
        ("sin", F32) => (libm::sin, &[F32]),
        ("cos", F32) => (libm::cos, &[F32]),
        ("lg2", F32) => (libm::log2, &[F32]),
        ("ex2", F32 | F16 | F16x2) => (libm::exp2, &[F32]),
        ("ex2", Bf16 | Bf16x2) if c.modifiers.0.contains(&"ftz") => (libm::exp2, &HALVES),
        ("tanh", F32 | F16 | F16x2 | Bf16 | Bf16x2) => (libm::tanh, &[]),
        _ => return Err(Refusal::Unknown),
    };
    let float = take_float(c, r#type, flushable)?;
    each_element(c, r#type, move |[a]| float.apply([a], |[x]| function(x)))
}

/// The manual leaves open which NaN comes of a NaN, but for `abs.f64`.
pub fn change_sign(c: &mut Context) -> Reading<()> {
    let r#type = c.modifiers.take_type_among(&SCALARS_AND_HALVES)?;
    let float = take_float(c, r#type, &FLUSHABLE)?;
    let sign = float.format.sign();
    match (c.opcode, r#type) {
        ("neg", _) => each_element(c, r#type, move |[a]| float.flush(a) ^ sign),
        (_, F64) => each_element(c, F64, move |[a]| if float.format.is_nan(a) { a } else { a & !sign }),
        _ => each_element(c, r#type, move |[a]| float.flush(a) & !sign),
    }
}

/// The sign is the first operand's.
pub fn copysign(c: &mut Context) -> Reading<()> {
    let r#type = c.modifiers.take_type_among(&[F32, F64])?;
    let sign = 1 << (r#type.bits() - 1);
    each_element(c, r#type, move |[a, b]| a & sign | b & !sign)
}

pub fn extreme(c: &mut Context) -> Reading<()> {
    let r#type = c.modifiers.take_type_among(&SCALARS_AND_HALVES)?;
    let float = take_float(c, r#type, &FLUSHABLE)?;
    let on_nan = if r#type != F64 && c.modifiers.take("NaN") { OnNan::Nan } else { OnNan::Other };
    let (sign, extreme) = (float.format.sign(), if c.opcode == "min" { Float::min } else { Float::max });
    let pick = move |a, b| extreme(float, a, b, on_nan);
    if r#type == F32 && c.count() == 4 {
        // A name does not show the third operand, but `.abs` alone comes only with one.
        if let Some(needed) = c.target.nvidia().and_then(|sm| PTX.needed_architectures("min.abs.f32", sm)) {
            return invalid(format!("with three sources it needs {needed}"));
        }
        let kept = if c.modifiers.take("abs") { !sign } else { u64::MAX };
        each_element(c, F32, move |[a, b, c]| pick(pick(a & kept, b & kept), c & kept))
    } else if r#type != F64 && c.modifiers.take("xorsign") {
        c.modifiers.require("abs")?;
        each_element(c, r#type, move |[a, b]| match pick(a & !sign, b & !sign) {
            size if float.format.is_nan(size) => size,
            size => size | (a ^ b) & sign,
        })
    } else if r#type == F32 {
        single(c, float, if c.opcode == "min" { Basic::Min(on_nan) } else { Basic::Max(on_nan) })
    } else {
        each_element(c, r#type, move |[a, b]| pick(a, b))
    }
}
