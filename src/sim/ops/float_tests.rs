//! `float` and `format` against LLVM's APFloat: the Rust port, and MLIR's own for the formats that the port lacks.

use super::{
    basic::{Basic, fma},
    bits::mask,
    float::{Denormals, Float, Nans, OnNan},
    format::{Format, Rounding, Specials},
};
use crate::sim::code::{
    builder::Builder,
    frame::Registers,
    instruction::{FunctionId, Op, Reg},
    lanes::Lanes,
    module::Module,
};
use melior::ir::{Attribute, Type, attribute::FloatAttribute};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use rustc_apfloat::{
    Float as Judge, FloatConvert, Round,
    ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, IeeeFloat, Quad, Semantics, Single},
};

const ROUNDINGS: [(Rounding, Round); 5] = [
    (Rounding::NearestEven, Round::NearestTiesToEven),
    (Rounding::NearestAway, Round::NearestTiesToAway),
    (Rounding::TowardZero, Round::TowardZero),
    (Rounding::Down, Round::TowardNegative),
    (Rounding::Up, Round::TowardPositive),
];

const SMALL: [(Format, &str); 7] = [
    (Format::E5M2, "f8E5M2"),
    (Format::E4M3, "f8E4M3FN"),
    (Format::E5M2_FNUZ, "f8E5M2FNUZ"),
    (Format::E4M3_FNUZ, "f8E4M3FNUZ"),
    (Format::E3M2, "f6E3M2FN"),
    (Format::E2M3, "f6E2M3FN"),
    (Format::E2M1, "f4E2M1FN"),
];

struct Tf32;

impl Semantics for Tf32 {
    const BITS: usize = 19;
    const EXP_BITS: usize = 8;
}

/// Any bits, with a leaning to the ends of the exponents and to the short fractions that make ties.
fn bits(format: Format) -> impl Strategy<Value = u64> {
    let (top, one, width) = (mask(format.exponent_bits), format.bias as u64, format.fraction_bits);
    let exponent = prop_oneof![0..=top, 0..=2_u64, top - 2..=top, one - 3..=one + 3, one - 3..=one + 3];
    let short = (0..=mask(width), 0..=width).prop_map(|(bits, zeros)| bits >> zeros << zeros);
    let fraction = prop_oneof![3 => 0..=mask(width), 3 => short, 1 => select(vec![0, 1, mask(width)])];
    (0..2_u64, exponent, fraction)
        .prop_map(move |(sign, exponent, fraction)| (sign * format.sign()) | exponent << width | fraction)
}

fn three(format: Format) -> impl Strategy<Value = [u64; 3]> {
    [bits(format), bits(format), bits(format)]
}

#[track_caller]
fn assert_same<J: Judge>(float: Float, got: u64, expected: J, what: impl std::fmt::Debug) {
    let is_same =
        if expected.is_nan() { float.format.is_nan(got) } else { u128::from(got) == expected.to_bits() };
    assert!(is_same, "{what:x?} in {float:?}: {got:#x}, not {:#x}", expected.to_bits());
}

fn flushed<J: Judge>(value: J, denormals: Denormals) -> J {
    if denormals == Denormals::Flush && value.is_denormal() { J::ZERO.copy_sign(value) } else { value }
}

fn check_arithmetic<J: Judge>(format: Format, operands: [u64; 3]) {
    let [a, b, c] = operands;
    for denormals in [Denormals::Keep, Denormals::Flush] {
        for (rounding, round) in ROUNDINGS {
            let float = Float { rounding, denormals, ..Float::of(format) };
            let [x, y, z] = operands.map(|bits| flushed(J::from_bits(bits.into()), denormals));
            let results = [
                ("add", float.add(a, b), x.add_r(y, round)),
                ("subtract", float.subtract(a, b), x.sub_r(y, round)),
                ("multiply", float.multiply(a, b), x.mul_r(y, round)),
                ("divide", float.divide(a, b), x.div_r(y, round)),
                ("fma", float.fma(a, b, c), x.mul_add_r(y, z, round)),
            ];
            for (name, got, expected) in results {
                assert_same(float, got, flushed(expected.value, denormals), (name, operands));
            }
            assert_same(float, float.min(a, b, OnNan::Nan), x.minimum(y), ("minimum", operands));
            assert_same(float, float.max(a, b, OnNan::Nan), x.maximum(y), ("maximum", operands));
        }
    }
    check_root(format, a);
}

/// Constants are folded by the exact function, which the other tests judge.
fn check_quick_way(float: Float, operands: [u64; 3]) {
    use Basic::*;
    let all = [
        Add,
        Subtract,
        Multiply,
        Divide,
        Min(OnNan::Other),
        Min(OnNan::Nan),
        Max(OnNan::Other),
        Max(OnNan::Nan),
    ];
    for operation in all.map(Some).into_iter().chain([None]) {
        let emit = |b: &mut Builder, regs @ [x, y, _]: [Reg; 3]| match operation {
            Some(operation) => operation.emit(b, float, [x, y]),
            None => fma(b, float, regs),
        };
        let mut module = Module::default();
        module.functions.push(Default::default());
        let mut b = Builder::new(&mut module, FunctionId(0));
        let (constants, parameters) = (operands.map(|it| b.constant(it)), operands.map(|_| b.parameter()));
        let (folded, result) = (emit(&mut b, constants), emit(&mut b, parameters));
        let expected = b.value_of(folded);
        b.return_with(&[result]);
        b.finish().unwrap();
        let Op::Compute(function) = &module.functions[0].code[0].op else { panic!("no computation") };
        let (mut values, constants) = ([0; 32], operands.map(|it| [it; _]));
        let registers = &mut Registers { values: &mut values, constants: &constants, length: 32 };
        function(registers, (&[0, 1, 2].map(Reg::constant), Reg::numbered(0)), Lanes::below(32));
        assert_eq!(Some(values[31]), expected, "{operation:?} of {operands:x?} in {float:?}");
    }
}

/// APFloat has no roots, but its widest format squares them exactly.
fn check_root(format: Format, a: u64) {
    let root = |rounding| Float { rounding, ..Float::of(format) }.sqrt(a);
    let [near, _, toward_zero, down, up] = ROUNDINGS.map(|(rounding, _)| root(rounding));
    let value = format.decode(a);
    if !(value > 0.0 && value.is_finite()) {
        let is_right = |root| if value >= 0.0 { root == a } else { format.is_nan(root) };
        return assert!([near, toward_zero, down, up].into_iter().all(is_right), "{a:#x}");
    }
    let wide =
        |bits| -> Quad { Double::from_bits(format.decode(bits).to_bits().into()).convert(&mut false).value };
    let square = |value: Quad| (value * value).value;
    let middle = (wide(down) + wide(up)).value.scalbn(-1);
    assert!(square(wide(down)) <= wide(a) && wide(a) < square(wide(down + 1)), "{a:#x} in {format:?}");
    assert_eq!(up, down + u64::from(square(wide(down)) != wide(a)), "{a:#x} in {format:?}");
    assert_eq!((toward_zero, near), (down, if wide(a) < square(middle) { down } else { up }), "{a:#x}");
}

/// From an `f64` at or just beside a value of the format, or a tie between two.
fn check_rounding<J: Judge>(format: Format, bits: u64, other: u64)
where
    Double: FloatConvert<J>,
{
    let (value, next) = (format.decode(bits), format.decode(bits ^ 1));
    let beyond = value + (value - next) / 2.0;
    let values = [value, value.midpoint(next), beyond, f64::from_bits(other)];
    for value in values.into_iter().flat_map(|value| [value.next_down(), value, value.next_up()]) {
        for (rounding, round) in ROUNDINGS {
            let float = Float { rounding, ..Float::of(format) };
            // The port forgets the sign where E4M3 overflows, so it gets only positive values.
            let size =
                |round| Double::from_bits(value.abs().to_bits().into()).convert_r(round, &mut false).value;
            let judged: J = if value.is_sign_negative() { -size(-round) } else { size(round) };
            assert_same(float, float.convert(Float::of(Format::F64), value.to_bits()), judged, value);
            let saturated = match judged.is_finite() || value.is_nan() {
                true => judged,
                false if value < 0.0 => -J::largest(),
                false => J::largest(),
            };
            assert_same(float, format.round_finite(value, rounding), saturated, ("saturating", value));
        }
    }
}

fn check_integer<J: Judge>(format: Format, value: i128) {
    for (rounding, round) in ROUNDINGS {
        let float = Float { rounding, ..Float::of(format) };
        assert_same(float, format.round_integer(value, rounding), J::from_i128_r(value, round).value, value);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn arithmetic_rounds_once_in_every_mode(
        half in three(Format::F16),
        brain in three(Format::BF16),
        single in three(Format::F32),
        double in three(Format::F64),
    ) {
        check_arithmetic::<Half>(Format::F16, half);
        check_arithmetic::<BFloat>(Format::BF16, brain);
        check_arithmetic::<Single>(Format::F32, single);
        check_arithmetic::<Double>(Format::F64, double);
    }

    #[test]
    fn a_whole_subgroup_gets_the_bits_that_one_lane_gets(operands in three(Format::F32)) {
        for (denormals, nans) in [(Denormals::Keep, Nans::Propagate), (Denormals::Flush, Nans::Canonical)] {
            check_quick_way(Float { denormals, nans, ..Float::of(Format::F32) }, operands);
        }
    }

    #[test]
    fn conversions_round_once_in_every_mode(
        half in bits(Format::F16),
        brain in bits(Format::BF16),
        tensor in bits(Format::TF32),
        single in bits(Format::F32),
        byte in 0..256_u64,
        double in bits(Format::F64),
    ) {
        check_rounding::<Half>(Format::F16, half, double);
        check_rounding::<BFloat>(Format::BF16, brain, double);
        check_rounding::<IeeeFloat<Tf32>>(Format::TF32, tensor, double);
        check_rounding::<Single>(Format::F32, single, double);
        check_rounding::<Float8E5M2>(Format::E5M2, byte, double);
        check_rounding::<Float8E4M3FN>(Format::E4M3, byte, double);
    }

    #[test]
    fn whole_numbers_round_once_in_every_mode(top: u64, zeros in 0..64, down in 0..64, last in -1..=1_i128, negates: bool) {
        let size = (i128::from((top >> zeros << zeros) >> down) + last).abs();
        let value = if negates { -size } else { size };
        check_integer::<Half>(Format::F16, value);
        check_integer::<BFloat>(Format::BF16, value);
        check_integer::<Single>(Format::F32, value);
        check_integer::<Double>(Format::F64, value);
    }
}

#[test]
fn an_fma_sees_an_addend_far_below_a_tie() {
    let fma = |format: Format, operands: [f64; 3]| {
        let [a, b, c] = operands.map(|value| format.round(value, Rounding::NearestEven));
        format.decode(Float::of(format).fma(a, b, c))
    };
    assert_eq!(fma(Format::BF16, [0.875, 236.0, 1e-9]), 207.0);
    assert_eq!(fma(Format::BF16, [0.875, 236.0, 1e-38]), 207.0);
    assert_eq!(fma(Format::BF16, [0.875, 236.0, 0.0]), 206.0);
    assert_eq!(fma(Format::F16, [3.0, 683.0, 6e-8]), 2050.0);
    assert_eq!(fma(Format::F32, [4097.0, 4097.0, 1e-40]), 16_785_410.0);
}

#[test]
fn the_small_formats_have_mlirs_values_and_round_to_nearest_as_it_does() {
    let context = melior::Context::new();
    for (format, name) in SMALL {
        let r#type = Type::parse(&context, name).unwrap();
        let assert_equal = |got: f64, judged: FloatAttribute| {
            let is_same =
                got.to_bits() == judged.value().to_bits() || got.is_nan() && judged.value().is_nan();
            assert!(is_same, "{got}, not {judged}");
        };
        for bits in 0..1 << format.bits() {
            let (value, next) = (format.decode(bits), format.decode(bits ^ 1));
            assert_equal(
                value,
                Attribute::parse(&context, &format!("{bits:#x} : {name}")).unwrap().try_into().unwrap(),
            );
            assert_eq!(format.is_nan(bits), value.is_nan());
            let near =
                [value, value.midpoint(next), value + (value - next) / 2.0, value * 1e30, value * 1e-30];
            let mut values: Vec<_> = near.iter().flat_map(|x| [x.next_down(), *x, x.next_up()]).collect();
            if format.specials != Specials::None {
                values.extend([f64::NAN, f64::INFINITY, f64::NEG_INFINITY]);
            }
            for value in values {
                let got = format.decode(format.round(value, Rounding::NearestEven));
                assert_equal(got, FloatAttribute::new(&context, r#type, value));
            }
        }
    }
}

#[test]
fn the_small_formats_round_to_the_neighbour_in_a_direction_and_saturate() {
    for (format, name) in SMALL {
        let mut values: Vec<_> = (0..1 << format.bits()).map(|bits| format.decode(bits)).collect();
        values.retain(|value| value.is_finite());
        values.sort_by(f64::total_cmp);
        values.dedup();
        let round = |value, rounding| format.decode(format.round_finite(value, rounding));
        for pair in values.windows(2) {
            let (low, high, middle) = (pair[0], pair[1], pair[0].midpoint(pair[1]));
            let (inner, outer) = if middle < 0.0 { (high, low) } else { (low, high) };
            assert_eq!(round(middle, Rounding::NearestAway), outer, "{name}");
            for value in [low.next_up(), middle, high.next_down()] {
                let got = [Rounding::Down, Rounding::Up, Rounding::TowardZero].map(|mode| round(value, mode));
                assert_eq!(got, [low, high, inner], "{value} in {name}");
            }
        }
        let largest = values[values.len() - 1];
        for (rounding, _) in ROUNDINGS {
            assert_eq!([f64::NEG_INFINITY, 1e9].map(|value| round(value, rounding)), [-largest, largest]);
            assert_eq!(round(f64::NAN, rounding).is_nan(), format.specials != Specials::None, "{name}");
        }
    }
}

#[test]
fn a_nan_stays_one_in_every_format_that_has_one() {
    let mut formats = vec![Format::F64, Format::F32, Format::F16, Format::BF16];
    formats.extend(SMALL.map(|(format, _)| format).iter().filter(|format| format.specials != Specials::None));
    for &from in &formats {
        let candidates = [from.nan(), from.infinity() | 1, from.sign() | from.nan(), mask(from.bits())];
        for nan in candidates.into_iter().filter(|&bits| from.is_nan(bits)) {
            for &to in &formats {
                let bits = Float::of(to).convert(Float::of(from), nan);
                assert!(to.is_nan(bits) && bits <= mask(to.bits()), "{nan:#x} from {from:?} to {to:?}");
            }
        }
    }
}

#[test]
fn a_nan_operand_is_made_quiet_or_canonical_or_passed_over() {
    let (float, signalling, one) = (Float::of(Format::F32), 0xff80_0123, 0x3f80_0000);
    assert_eq!(float.subtract(one, signalling), 0xffc0_0123);
    assert_eq!(Float { nans: Nans::Canonical, ..float }.subtract(one, signalling), 0x7fff_ffff);
    assert_eq!(
        [float.min(one, signalling, OnNan::Other), float.max(signalling, one, OnNan::Other)],
        [one; 2]
    );
    assert_eq!([signalling, 0x8000_0000, 0x7f80_0000, 1].map(|bits| float.saturate(bits)), [0, 0, one, 1]);
}
