//! Instructions and intrinsics on one float, or that make one.

use super::element::ScalarCall;
use crate::{
    llvm::read::instruction::FLOAT_PREDICATES,
    sim::{
        code::{builder::Builder, instruction::Reg, note::Note},
        ops::{
            basic::{Basic, fma},
            float::{Float, OnNan},
            format::{Format, Rounding},
            integer::{
                convert::{from_float, resize, to_float, to_register},
                value::{
                    Integer,
                    Sign::{self, Signed, Unsigned},
                },
            },
            relation::Relation,
        },
        read::{call::Mode, processor::Processor},
    },
};

pub fn instruction(b: &mut Builder, call: ScalarCall) -> Option<Vec<Reg>> {
    let (first, result) = (call.operands[0], call.result[0]);
    let Some(float) = first.scalar.format().map(|format| call.float(format)) else {
        let sign = match call.name {
            "sitofp" => Signed,
            "uitofp" => Unsigned,
            _ => return None,
        };
        return Some(vec![to_float(b, sign, first.integer(), result.format()?)]);
    };
    if matches!(call.name, "fadd" | "fsub" | "fmul" | "fdiv") {
        b.note(Note::Arithmetic(float.format.number(), 1), &[]);
    }
    Some(vec![match (call.name, &registers(call)[..]) {
        ("fneg", &[x]) => b.compute([x], move |[x]| x ^ float.format.sign()),
        ("fadd", &[x, y]) => Basic::Add.emit(b, float, [x, y]),
        ("fsub", &[x, y]) => Basic::Subtract.emit(b, float, [x, y]),
        ("fmul", &[x, y]) => Basic::Multiply.emit(b, float, [x, y]),
        ("fdiv", &[x, y]) => Basic::Divide.emit(b, float, [x, y]),
        ("frem", &[x, y]) => on_host(b, float, [x, y], |[x, y]| libm::fmod(x, y)),
        ("fptrunc" | "fpext", &[x]) => convert(b, float, x, call.float(result.format()?)),
        ("fptosi", &[x]) => return Some(to_integer(b, call.mode, float, x, Signed, result.bits())),
        ("fptoui", &[x]) => return Some(to_integer(b, call.mode, float, x, Unsigned, result.bits())),
        (name, &[x, y]) => {
            let predicate = name.strip_prefix("fcmp.")?;
            let relation = Relation(FLOAT_PREDICATES.iter().position(|&known| known == predicate)? as u8);
            b.compute([x, y], move |[x, y]| float.compare(relation, x, y))
        }
        _ => return None,
    }])
}

pub fn intrinsic(b: &mut Builder, call: ScalarCall) -> Option<Vec<Reg>> {
    let (first, result, mode) = (call.operands[0], call.result[0], call.mode);
    if call.name == "convert.from.fp16" {
        return Some(vec![convert(b, call.float(Format::F16), first.regs[0], call.float(result.format()?))]);
    }
    let float = call.float(first.scalar.format()?);
    Some(match (call.name, &registers(call)[..]) {
        ("fptosi.sat", &[x]) => from_float(b, float, x, Signed, result.bits()),
        ("fptoui.sat", &[x]) => from_float(b, float, x, Unsigned, result.bits()),
        ("lround" | "llround" | "lrint" | "llrint", &[x]) => {
            let whole = unary(b, call.name.trim_start_matches('l'), float, x)?;
            to_integer(b, mode, float, whole, Signed, result.bits())
        }
        ("sincos", &[x]) => vec![unary(b, "sin", float, x)?, unary(b, "cos", float, x)?],
        ("modf", &[x]) => vec![on_host(b, float, [x], |[x]| libm::modf(x).0), unary(b, "trunc", float, x)?],
        ("frexp", &[x]) => {
            let fraction = on_host(b, float, [x], |[x]| libm::frexp(x).0);
            let exponent = b.compute([x], move |[x]| i64::from(libm::frexp(float.decode(x)).1) as u64);
            let exponent = resize(b, Signed, Integer { bits: 64, regs: &[exponent] }, call.result[1].bits());
            [vec![fraction], exponent].concat()
        }
        (_, operands) => vec![one_register(b, call, float, operands)?],
    })
}

fn one_register(b: &mut Builder, call: ScalarCall, float: Float, operands: &[Reg]) -> Option<Reg> {
    let sign = float.format.sign();
    Some(match (call.name, operands) {
        ("fabs", &[x]) => b.compute([x], move |[x]| x & !sign),
        ("copysign", &[x, y]) => b.compute([x, y], move |[x, y]| x & !sign | y & sign),
        ("sqrt", &[x]) => b.compute([x], move |[x]| float.sqrt(x)),
        ("fma" | "fmuladd", &[x, y, z]) => {
            b.note(Note::Arithmetic(float.format.number(), 2), &[]);
            fma(b, float, [x, y, z])
        }
        ("minnum" | "minimumnum", &[x, y]) => Basic::Min(OnNan::Other).emit(b, float, [x, y]),
        ("maxnum" | "maximumnum", &[x, y]) => Basic::Max(OnNan::Other).emit(b, float, [x, y]),
        ("minimum", &[x, y]) => Basic::Min(OnNan::Nan).emit(b, float, [x, y]),
        ("maximum", &[x, y]) => Basic::Max(OnNan::Nan).emit(b, float, [x, y]),
        ("pow", &[x, y]) => on_host(b, float, [x, y], |[x, y]| libm::pow(x, y)),
        ("atan2", &[y, x]) => on_host(b, float, [y, x], |[y, x]| libm::atan2(y, x)),
        ("ldexp" | "powi", &[x, _]) => {
            let function: fn(f64, i64) -> f64 = match call.name {
                "ldexp" => |x, power| libm::scalbn(x, power.clamp(-4096, 4096) as i32),
                _ => |x, power| libm::pow(x, power as f64),
            };
            let power = to_register(b, Signed, call.operands[1].integer());
            b.compute([x, power], move |[x, power]| float.apply([x], |[x]| function(x, power as i64)))
        }
        ("is.fpclass", &[x, classes]) => {
            b.compute([x, classes], move |[x, classes]| classes >> float.format.class(x) & 1)
        }
        ("fptrunc.round", &[x]) => {
            let to = call.float(call.result[0].format()?);
            convert(b, float, x, Float { rounding: rounding(call.text?)?, ..to })
        }
        ("convert.to.fp16", &[x]) => convert(b, float, x, call.float(Format::F16)),
        (name, &[x]) => unary(b, name, float, x)?,
        _ => return None,
    })
}

fn unary(b: &mut Builder, name: &str, float: Float, x: Reg) -> Option<Reg> {
    let function: fn(f64) -> f64 = match name {
        "canonicalize" => |x| x,
        "floor" => f64::floor,
        "ceil" => f64::ceil,
        "trunc" => f64::trunc,
        "round" => f64::round,
        "roundeven" | "rint" | "nearbyint" => f64::round_ties_even,
        "sin" => libm::sin,
        "cos" => libm::cos,
        "tan" => libm::tan,
        "asin" => libm::asin,
        "acos" => libm::acos,
        "atan" => libm::atan,
        "sinh" => libm::sinh,
        "cosh" => libm::cosh,
        "tanh" => libm::tanh,
        "exp" => libm::exp,
        "exp2" => libm::exp2,
        "exp10" => libm::exp10,
        "log" => libm::log,
        "log2" => libm::log2,
        "log10" => libm::log10,
        _ => return None,
    };
    Some(on_host(b, float, [x], move |[x]| function(x)))
}

fn registers(call: ScalarCall) -> Vec<Reg> {
    call.operands.iter().map(|operand| operand.regs[0]).collect()
}

fn on_host<const N: usize>(
    b: &mut Builder,
    float: Float,
    operands: [Reg; N],
    function: impl Fn([f64; N]) -> f64 + Send + Sync + 'static,
) -> Reg {
    b.compute(operands, move |operands| float.apply(operands, &function))
}

fn convert(b: &mut Builder, from: Float, x: Reg, to: Float) -> Reg {
    b.compute([x], move |[x]| to.convert(from, x))
}

/// What is out of range is poison. The hardware saturates, but at the width of its narrowest conversion.
fn to_integer(b: &mut Builder, mode: Mode, float: Float, x: Reg, sign: Sign, bits: u32) -> Vec<Reg> {
    let converted = bits.max(match mode.processor {
        Processor::Nvidia(_) => 16,
        Processor::Amd(_) => 32,
    });
    let regs = from_float(b, float, x, sign, converted);
    resize(b, sign, Integer { bits: converted, regs: &regs }, bits)
}

fn rounding(text: &str) -> Option<Rounding> {
    Some(match text.strip_prefix("round.")? {
        "tonearest" => Rounding::NearestEven,
        "tonearestaway" => Rounding::NearestAway,
        "towardzero" => Rounding::TowardZero,
        "downward" => Rounding::Down,
        "upward" => Rounding::Up,
        _ => return None,
    })
}
