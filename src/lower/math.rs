//! The `math` dialect and LLVM's generic math, through the emitter.

use super::{Replacement, flat, flatten, floats, reshape};
use crate::{
    emit::{
        Builder, Math, MathSignature, Number, OperandKind, Precision, Predicate, Result, is_number,
        lowering::number_bits,
    },
    ir::{Op, OpExt, TypeExt, cases::FastMath},
    target::ElementType,
};
use melior::ir::{TypeLike, Value, ValueLike, operation::OperationLike};

/// What an operation becomes.
#[derive(Clone, Copy)]
enum Recipe {
    Library(Math),
    /// An intrinsic that both back ends select, so no library is needed. It is called by name,
    /// because upstream's GPU conversions refuse several of the `llvm.intr` operations.
    Native(&'static str),
    /// An intrinsic whose last operand would make its edge case poison.
    Defined(&'static str),
    /// `llvm.is.fpclass` with this mask.
    Class(u32),
    Clamp,
    IntegerPower,
}

/// The classes of `llvm.is.fpclass`, each with both its signs or kinds.
const NAN: u32 = 0x003;
const INFINITE: u32 = 0x204;
const NORMAL: u32 = 0x108;
const DENORMAL_OR_ZERO: u32 = 0x0f0;

const NATIVE: [&str; 10] = [
    "llvm.fabs",
    "llvm.ceil",
    "llvm.copysign",
    "llvm.floor",
    "llvm.fma",
    "llvm.trunc",
    "llvm.sqrt",
    "llvm.rint",
    "llvm.nearbyint",
    "llvm.roundeven",
];

fn recipe(op: Op, precision: Precision) -> Option<Recipe> {
    let called = op.text("intrin");
    let kind = op.kind();
    let generic = called
        .as_deref()
        .and_then(|name| name.strip_prefix("llvm.")?.split('.').next())
        .or(kind.strip_prefix("llvm.intr."));
    Some(match kind {
        "math.absf" => Recipe::Native("llvm.fabs"),
        "math.ceil" => Recipe::Native("llvm.ceil"),
        "math.copysign" => Recipe::Native("llvm.copysign"),
        "math.floor" => Recipe::Native("llvm.floor"),
        "math.fma" => Recipe::Native("llvm.fma"),
        "math.roundeven" => Recipe::Native("llvm.roundeven"),
        "math.trunc" => Recipe::Native("llvm.trunc"),
        "math.sqrt" if precision == Precision::Precise => Recipe::Native("llvm.sqrt"),
        "arith.maxnumf" => Recipe::Native("llvm.maxnum"),
        "arith.minnumf" => Recipe::Native("llvm.minnum"),
        "math.ctpop" => Recipe::Native("llvm.ctpop"),
        "math.absi" => Recipe::Defined("llvm.abs"),
        "math.ctlz" => Recipe::Defined("llvm.ctlz"),
        "math.cttz" => Recipe::Defined("llvm.cttz"),
        "math.isnan" => Recipe::Class(NAN),
        "math.isinf" => Recipe::Class(INFINITE),
        "math.isnormal" => Recipe::Class(NORMAL),
        "math.isfinite" => Recipe::Class(NORMAL | DENORMAL_OR_ZERO),
        "math.clampf" => Recipe::Clamp,
        "math.ipowi" => Recipe::IntegerPower,
        "math.powf" => Recipe::Library(Math::Pow),
        "math.fpowi" => Recipe::Library(Math::Powi),
        // LLVM's NVPTX back end computes `frem` inexactly.
        "arith.remf" | "llvm.frem" => Recipe::Library(Math::Fmod),
        _ => match generic {
            Some(name) => match NATIVE.iter().find(|native| native.strip_prefix("llvm.") == Some(name)) {
                Some(native) => called.is_none().then_some(Recipe::Native(native))?,
                None => Recipe::Library(name.parse().ok()?),
            },
            None => Recipe::Library(kind.strip_prefix("math.")?.parse().ok()?),
        },
    })
}

pub fn rewrite<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let precision =
        if FastMath::of_operation(op)?.approximates { Precision::Approximate } else { Precision::Precise };
    let Some(recipe) = recipe(op, precision).filter(|_| op.operand_count() > 0 && op.result_count() > 0)
    else {
        return Ok(None);
    };
    let operands: Vec<_> = op.inputs().into_iter().map(|operand| flatten(b, operand)).collect();
    if let Some(other) = operands.iter().map(ValueLike::r#type).find(|r#type| !is_number(r#type.scalar())) {
        return Err(OperandKind::Type.error(
            "math",
            "integers, f16, bf16, f32 or f64, or vectors of them",
            other,
        ));
    }
    let (result, declared) = (flat(b, op.output(0).r#type()), op.output(0).r#type());
    let results = match (recipe, &operands[..]) {
        (Recipe::Native(name), _) => vec![b.compute(name, &operands, result)],
        (Recipe::Defined(name), &[x]) => vec![b.compute(name, &[x, b.flag(false)], result)],
        (Recipe::Class(mask), _) => vec![
            b.op("llvm.intr.is.fpclass", &operands, Some(result), &[("bit", b.cx().i32_attribute(mask))])
                .output(0),
        ],
        (Recipe::Clamp, &[x, least, most]) => {
            let capped = b.make("llvm.intr.minimum", &[x, most], result);
            vec![b.make("llvm.intr.maximum", &[capped, least], result)]
        }
        (Recipe::IntegerPower, &[bases, exponents]) => {
            vec![pairwise(b, [bases, exponents], |base, exponent| integer_power(b, base, exponent))?]
        }
        (Recipe::Library(function), _) => match (function.signature(), &operands[..]) {
            (MathSignature::Scale, &[x, n]) => vec![pairwise(b, [x, n], |x, n| scale(b, function, x, n))?],
            (MathSignature::TwoFloats | MathSignature::FloatAndInteger(_), _) => {
                b.math_pair(function, &operands)?.into()
            }
            _ => vec![b.math_with(function, &operands, precision)?],
        },
        (Recipe::Defined(_) | Recipe::Clamp | Recipe::IntegerPower, _) => {
            return Err(OperandKind::Count.error(
                op.kind(),
                "the operands that MLIR 22 gives it",
                operands.len(),
            ));
        }
    };
    if !declared.fields().is_empty() {
        return Ok(Some(vec![b.aggregate(&results)]));
    }
    Ok(Some(results.into_iter().zip(op.results()).map(|(new, old)| reshape(b, new, old.r#type())).collect()))
}

/// Applies `step` to each pair of elements. The second operand may be a scalar beside a vector.
fn pairwise<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    [firsts, seconds]: [Value<'c, 'a>; 2],
    step: impl Fn(Value<'c, 'a>, Value<'c, 'a>) -> Result<Value<'c, 'a>>,
) -> Result<Value<'c, 'a>> {
    let mut seconds = b.elements(seconds).into_iter().cycle();
    b.each_element(firsts, |first| step(first, seconds.next().expect("a cycle has no end")))
}

/// `powi` or `ldexp` with an exponent of any width. The libraries take an `i32`.
fn scale<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    function: Math,
    x: Value<'c, 'a>,
    n: Value<'c, 'a>,
) -> Result<Value<'c, 'a>> {
    let element = x.r#type().as_element().filter(|_| n.r#type().is_integer());
    let element =
        element.ok_or_else(|| OperandKind::Type.error(function, "a float and an integer", n.r#type()))?;
    if n.r#type().scalar_bits() <= Some(32) {
        return b.math(function, &[x, b.resize_signed(n, 32)]);
    }
    if function == Math::Powi {
        // An f64 may not hold the exponent's last bit, which decides the sign.
        let exponent = floats::integers::from_integer(b, n, true, floats::Format::F64);
        let x = Number::new(b, b.resize_float(x, ElementType::F64));
        let magnitude = x.abs().call(Math::Pow, &[Number::new(b, exponent)])?;
        return Ok(
            b.resize_float(b.select(b.resize(n, 1), x.signs(magnitude).value(), magnitude.value()), element)
        );
    }
    let capped = b.make("llvm.intr.smin", &[n, b.int(n.r#type(), i32::MAX.into())], n.r#type());
    b.math(
        function,
        &[
            x,
            b.resize(b.make("llvm.intr.smax", &[capped, b.int(n.r#type(), i32::MIN.into())], n.r#type()), 32),
        ],
    )
}

/// Square and multiply. A negative exponent gives 0, unless the base is 1 or -1.
fn integer_power<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    base: Value<'c, 'a>,
    exponent: Value<'c, 'a>,
) -> Result<Value<'c, 'a>> {
    let constant = |value| b.int(base.r#type(), value);
    let (mut power, mut square) = (constant(1), base);
    for bit in 0..number_bits("an integer power", base.r#type())? {
        power = b.select(b.resize(b.shr(exponent, constant(bit.into())), 1), b.mul(power, square), power);
        square = b.mul(square, square);
    }
    let is_unit =
        b.or(b.compare(Predicate::Equal, base, constant(1)), b.compare(Predicate::Equal, base, constant(-1)));
    let vanishes = b.and(b.compare(Predicate::SignedLess, exponent, constant(0)), b.not(is_unit));
    Ok(b.select(vanishes, constant(0), power))
}

/// With fast math, a call of the precise f32 `pow` becomes the approximate one, which takes more than a change of name.
pub fn approximate_pow<'c: 'a, 'a>(b: &Builder<'c, 'a>, call: Op<'c, 'a>) -> Replacement<'c, 'a> {
    Ok(Some(vec![b.math_with(Math::Pow, &call.inputs(), Precision::Approximate)?]))
}
