use super::probe::{Expect::*, *};
use crate::support::*;
use gputarget::{ElementType::*, Math::*, *};
use melior::ir::Type;
use std::f64::consts::{PI, SQRT_2};
use strum::IntoEnumIterator;

/// Where an increasing function reaches a value.
fn solve(function: impl Fn(f64) -> f64, value: f64) -> f64 {
    let halve = |(low, high): (f64, f64), _| {
        let middle = low.midpoint(high);
        if function(middle) < value { (middle, high) } else { (low, middle) }
    };
    (0..80).fold((-8.0, 8.0), halve).1
}

/// The integral form, by the midpoint rule.
fn bessel_i(order: f64, x: f64) -> f64 {
    (0..64)
        .map(|step| (f64::from(step) + 0.5) * PI / 64.0)
        .map(|angle| (x * angle.cos()).exp() * (order * angle).cos())
        .sum::<f64>()
        / 64.0
}

fn reference(function: Math, element: ElementType, [x, y, z, w]: [f64; 4]) -> Vec<f64> {
    let normal = |x: f64| (1.0 + libm::erf(x / SQRT_2)) / 2.0;
    let exponent = x.abs().log2().floor();
    let nearest_quotient = (x / y).round_ties_even();
    vec![match function {
        Acos => x.acos(),
        Acosh => x.acosh(),
        Asin => x.asin(),
        Asinh => x.asinh(),
        Atan => x.atan(),
        Atan2 => x.atan2(y),
        Atanh => x.atanh(),
        BesselI0 => bessel_i(0.0, x),
        BesselI1 => bessel_i(1.0, x),
        BesselJ0 => libm::j0(x),
        BesselJ1 => libm::j1(x),
        BesselY0 => libm::y0(x),
        BesselY1 => libm::y1(x),
        Cbrt => x.cbrt(),
        Ceil => x.ceil(),
        Copysign => x.copysign(y),
        Cos => x.cos(),
        Cosh => x.cosh(),
        Cospi => (PI * x).cos(),
        Erf => libm::erf(x),
        Erfc => libm::erfc(x),
        Erfcinv => solve(|x| -libm::erfc(x), -x),
        Erfcx => (x * x).exp() * libm::erfc(x),
        Erfinv => solve(libm::erf, x),
        Exp => x.exp(),
        Exp10 => 10_f64.powf(x),
        Exp2 => x.exp2(),
        Expm1 => x.exp_m1(),
        Fabs => x.abs(),
        Fdim => (x - y).max(0.0),
        Floor => x.floor(),
        Fma => x.mul_add(y, z),
        Fmax => x.max(y),
        Fmin => x.min(y),
        Fmod => x % y,
        Frexp => return vec![x / (exponent + 1.0).exp2(), exponent + 1.0],
        Hypot => x.hypot(y),
        Ilogb | Logb => exponent,
        IsFinite => x.is_finite().into(),
        IsInf => x.is_infinite().into(),
        IsNan => x.is_nan().into(),
        Ldexp | Scalbn => x * y.exp2(),
        Lgamma => libm::lgamma(x),
        Log => x.ln(),
        Log10 => x.log10(),
        Log1p => x.ln_1p(),
        Log2 => x.log2(),
        Modf => return vec![x.fract(), x.trunc()],
        Nearbyint | Rint => x.round_ties_even(),
        Nextafter if x == y => y,
        Nextafter => {
            decode(element, encode(element, x).wrapping_add_signed(if (x < y) == (x > 0.0) { 1 } else { -1 }))
        }
        Norm3d => x.hypot(y).hypot(z),
        Norm4d => x.hypot(y).hypot(z).hypot(w),
        NormCdf => normal(x),
        NormCdfInv => solve(normal, x),
        Pow | Powi => x.powf(y),
        Rcbrt => x.cbrt().recip(),
        Remainder => x - nearest_quotient * y,
        Remquo => return vec![x - nearest_quotient * y, nearest_quotient],
        Rhypot => x.hypot(y).recip(),
        Rnorm3d => x.hypot(y).hypot(z).recip(),
        Rnorm4d => x.hypot(y).hypot(z).hypot(w).recip(),
        Round => x.round(),
        Rsqrt => x.sqrt().recip(),
        Signbit => x.is_sign_negative().into(),
        Sin => x.sin(),
        Sincos => return vec![x.sin(), x.cos()],
        Sincospi => return vec![(PI * x).sin(), (PI * x).cos()],
        Sinh => x.sinh(),
        Sinpi => (PI * x).sin(),
        Sqrt => x.sqrt(),
        Tan => x.tan(),
        Tanh => x.tanh(),
        Tgamma => libm::tgamma(x),
        Trunc => x.trunc(),
        other => panic!("{other} has no reference"),
    }]
}

/// Operands in the function's domain that every type holds exactly.
fn operand(function: Math, index: usize, thread: usize) -> f64 {
    let random = noise(thread, index as u64);
    let (size, sign) = ((random % 63 + 1) as f64, if random & 256 == 0 { 1.0 } else { -1.0 });
    match (function, index) {
        (Ldexp | Scalbn | Powi, 1) => (random % 7) as f64 - 3.0,
        (IsFinite | IsInf | IsNan, _) => [size, f64::NAN, f64::INFINITY, f64::NEG_INFINITY][thread % 4],
        (Acos | Asin | Atanh | Erfinv | Log1p, _) => sign * size / 64.0,
        (Erfcinv | NormCdfInv, _) => size / 64.0,
        (Acosh | Remquo, _) => 1.0 + size / 16.0,
        (BesselY0 | BesselY1 | Lgamma | Log | Log10 | Log2 | Rsqrt | Sqrt | Tgamma | Pow, 0) => size / 16.0,
        _ => sign * size / 32.0,
    }
}

fn expect(function: Math, element: ElementType, precision: Precision, thread: usize) -> Vec<Expect> {
    let error = match (function, element, precision) {
        (Nextafter, ..) => 0.0,
        (_, Bf16, _) => 1e-2,
        (_, F16, _) => 2e-3,
        (_, F32, Precision::Approximate) => 2e-4,
        (BesselJ0 | BesselJ1 | BesselY0 | BesselY1 | Lgamma, F32, _) => 2e-5,
        (_, F32, _) => 2e-6,
        _ => 1e-12,
    };
    let results = reference(function, element, [0, 1, 2, 3].map(|index| operand(function, index, thread)));
    let of_result = |(index, value): (usize, f64)| match (function.signature(), index) {
        (MathSignature::Test | MathSignature::ToInteger, _) | (MathSignature::FloatAndInteger(_), 1) => {
            Bits(encode(I32, value))
        }
        _ => Near(element, value, error),
    };
    results.into_iter().enumerate().map(of_result).collect()
}

fn function(function: Math, element: ElementType, precision: Precision) -> Probe {
    let signature = function.signature();
    let probe = Probe::new(
        function,
        format!("{element} {precision:?}"),
        move |Scene { b, inputs, .. }| match signature {
            MathSignature::TwoFloats | MathSignature::FloatAndInteger(_) => {
                Ok(b.math_pair(function, inputs)?.into())
            }
            _ => Ok(vec![b.math_with(function, inputs, precision)?]),
        },
        move |t| expect(function, element, precision, t.index),
    );
    (0..signature.operands()).fold(probe, |probe, index| {
        let element = if (signature, index) == (MathSignature::Scale, 1) { I32 } else { element };
        probe.input(element, move |thread| encode(element, operand(function, index, thread)))
    })
}

/// A vector of two, through memory.
fn vector(element: ElementType) -> Probe {
    let probe = Probe::new(
        "vector math",
        element,
        move |Scene { b, inputs, .. }| {
            let (scalar, vector) =
                (element_type(b.context(), element), Type::vector(&[2], element_type(b.context(), element)));
            let pair = b.stack_memory(vector, 1)?;
            let second = b.offset(pair, scalar, b.i32(1))?;
            b.store(inputs[0], pair)?;
            b.store(inputs[1], second)?;
            b.store(b.math(Exp, &[b.load(vector, pair)?])?, pair)?;
            Ok(vec![b.load(scalar, pair)?, b.load(scalar, second)?])
        },
        move |t| {
            [t.index, t.index + 1].map(|thread| expect(Exp, element, Precision::Precise, thread)[0]).into()
        },
    );
    [0, 1].into_iter().fold(probe, |probe, next| {
        probe.input(element, move |thread| encode(element, operand(Exp, 0, thread + next)))
    })
}

fn widen(sign: Signedness, element: ElementType, bits: u64) -> i128 {
    if sign == Signedness::Signed { signed(element, bits).into() } else { wrap(element, bits).into() }
}

fn mulhi(sign: Signedness, element: ElementType) -> Probe {
    let probe = Probe::new(
        "mulhi",
        format!("{sign:?} {element}"),
        move |Scene { b, inputs, .. }| Ok(vec![b.mulhi(sign, inputs[0], inputs[1])?]),
        move |t| {
            let [x, y] = [0, 1].map(|salt| widen(sign, element, noise(t.index, salt)));
            vec![Expect::value(element, (x.wrapping_mul(y) >> element.bits()) as u64)]
        },
    );
    probe.input(element, |thread| noise(thread, 0)).input(element, |thread| noise(thread, 1))
}

fn dot4(sign: Signedness) -> Probe {
    let probe = Probe::new(
        format!("dot4 {sign:?}"),
        "",
        move |Scene { b, inputs, .. }| Ok(vec![b.dot4(sign, inputs[0], inputs[1], inputs[2])?]),
        move |t| {
            let byte = |salt, index: u64| widen(sign, I8, noise(t.index, salt) >> (8 * index));
            let sum: i128 = (0..4).map(|index| byte(0, index) * byte(1, index)).sum();
            vec![Expect::value(I32, noise(t.index, 2).wrapping_add(sum as u64))]
        },
    );
    (0..3).fold(probe, |probe, salt| probe.input(I32, move |thread| noise(thread, salt)))
}

pub fn probes() -> Vec<Probe> {
    let mut probes = Vec::new();
    for math in Math::iter() {
        probes.extend(FLOATS.map(|element| function(math, element, Precision::Precise)));
        if matches!(
            math,
            Cos | Exp | Exp10 | Exp2 | Log | Log10 | Log2 | Pow | Rsqrt | Sin | Sqrt | Tan | Tanh
        ) {
            probes.extend([F16, Bf16, F32].map(|element| function(math, element, Precision::Approximate)));
        }
    }
    let signs = [Signedness::Signed, Signedness::Unsigned];
    probes.extend(FLOATS.map(vector));
    probes.extend(signs.into_iter().flat_map(|sign| INTEGERS.map(|element| mulhi(sign, element))));
    probes.extend(signs.map(dot4));
    probes
}

/// Linking refuses a symbol that the library lacks, or has with another type.
#[test]
fn every_symbol_of_the_table_is_in_the_real_libraries_with_its_signature() {
    assert!(Math::iter().count() >= 60);
    in_parallel(&["sm_90", "gfx942"], |_, name| {
        let (context, target, probes) = (new_context(), target(name), probes());
        let (module, _) = build(&context, &target, probes.iter());
        let declared = module.as_operation().to_string();
        for (math, element) in Math::iter().flat_map(|math| [(math, F32), (math, F64)]) {
            assert_has(
                &declared,
                &[&format!("llvm.func @{}(", math.symbol(&target, element, Precision::Precise).unwrap())],
            );
        }
        assert_eq!(
            Compiler::new(&target).unwrap().compile(&module, Format::Binary).unwrap().kernels().len(),
            probes.len()
        );
    });
}
