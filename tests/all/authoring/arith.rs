//! Rust's own arithmetic judges.

use super::*;
use gputarget::half::{bf16, f16};
use melior::ir::{Type, ValueLike};

macro_rules! integers {
    ($($test:ident: $type:literal, $signed:ty, $unsigned:ty;)*) => {$(
        #[test]
        fn $test() {
            let values = [0, 1, 2, 7, 100, -1, -2, -77, <$signed>::MIN, <$signed>::MAX];
            let pairs = all_pairs(&values.map(|value: $signed| value as $unsigned as u64));
            let got = on_pairs(&pairs, |b, places| {
                let (a, t, r#type) = (b.arith(), b.types(), element_type(b.context(), $type));
                let (s, u) = (a.signed(), a.unsigned());
                let stored = if r#type == t.index { t.i64 } else { r#type };
                let [x, y] = places.map(|place| a.convert(b.load(stored, place).unwrap(), r#type).unwrap());
                // Neither zero nor minus one.
                let (divisor, distance) = (a.select(u.lt(a.add(y, 1)?, 2)?, 3, y)?, a.and(y, 7)?);
                let mut results = vec![
                    a.add(x, y)?, a.sub(x, y)?, a.mul(x, y)?, a.and(x, y)?, a.or(x, y)?, a.xor(x, y)?,
                    a.shl(x, distance)?, a.not(x)?, a.neg(x)?, a.abs(x)?, a.sub(5, x)?, u.add(x, -3)?,
                    a.eq(x, y)?, a.ne(x, y)?,
                ];
                for a in [s, u] {
                    results.extend([
                        a.div(x, divisor)?, a.rem(x, divisor)?, a.min(x, y)?, a.max(x, y)?, a.shr(x, distance)?,
                        a.lt(x, y)?, a.le(x, y)?, a.gt(x, y)?, a.ge(x, y)?,
                        a.convert(x, t.i64)?, a.convert(x, t.i8)?, a.convert(x, t.f32)?, a.convert(a.eq(x, y)?, t.i32)?,
                    ]);
                }
                results.into_iter().map(|v| if v.r#type() == t.index { a.convert(v, t.i64) } else { Ok(v) }).collect()
            });
            assert_rows(&pairs, got, |x, y| {
                let (x, y) = (x as $signed, y as $signed);
                let (divisor, distance) = (if y == 0 || y == -1 { 3 } else { y }, y as u32 & 7);
                let same = [
                    x.wrapping_add(y), x.wrapping_sub(y), x.wrapping_mul(y), x & y, x | y, x ^ y, x << distance, !x,
                    x.wrapping_neg(), x.wrapping_abs(), (5 as $signed).wrapping_sub(x), x.wrapping_sub(3),
                ];
                let mut row = same.map(|value| value as $unsigned as u64).to_vec();
                row.extend([x == y, x != y].map(u64::from));
                macro_rules! read_as {
                    ($reading:ty) => {{
                        let [x, y, divisor] = [x, y, divisor].map(|value| value as $reading);
                        row.extend([x / divisor, x % divisor, x.min(y), x.max(y), x >> distance].map(|v| v as $unsigned as u64));
                        row.extend([x < y, x <= y, x > y, x >= y].map(u64::from));
                        row.extend([x as i128 as u64, x as u8 as u64, (x as f32).to_bits().into(), (x == y).into()]);
                    }};
                }
                read_as!($signed);
                read_as!($unsigned);
                row
            });
        }
    )*};
}

integers! {
    bytes_compute_as_in_rust: "i8", i8, u8;
    words_compute_as_in_rust: "i32", i32, u32;
    long_words_compute_as_in_rust: "i64", i64, u64;
    indices_compute_as_long_words: "index", i64, u64;
}

/// One rounding of an exact f64 result is right for these operands.
fn check_floats(r#type: &str, encode: fn(f64) -> u64, decode: fn(u64) -> f64) {
    let pairs = all_pairs(&[0.0, 1.0, -2.5, 3.0, 0.375, 100.0, f64::INFINITY, f64::NAN].map(encode));
    let got = on_pairs(&pairs, |b, places| {
        let (a, t, r#type) = (b.arith(), b.types(), element_type(b.context(), r#type));
        let [x, y] = places.map(|place| b.load(r#type, place).unwrap());
        let numbers = [
            a.add(x, y)?,
            a.sub(x, y)?,
            a.mul(x, y)?,
            a.div(x, y)?,
            a.rem(x, y)?,
            a.min(x, y)?,
            a.max(x, y)?,
            a.neg(x)?,
            a.abs(x)?,
            a.mul(x, 0.5)?,
            a.sub(2, x)?,
        ];
        // NaNs have many spellings.
        let mut results = numbers
            .map(|value| a.select(a.ne(value, value)?, 77, value))
            .into_iter()
            .collect::<Emitted<Vec<_>>>()?;
        results.extend([a.eq(x, y)?, a.ne(x, y)?, a.lt(x, y)?, a.le(x, y)?, a.gt(x, y)?, a.ge(x, y)?]);
        let small = a.max(a.min(x, 100)?, -100)?;
        results.extend([t.f16, t.bf16, t.f32, t.f64].map(|to| a.convert(small, to).unwrap()));
        results.extend([a.signed().convert(small, t.i32)?, a.unsigned().convert(a.abs(small)?, t.i8)?]);
        Ok(results)
    });
    assert_rows(&pairs, got, |x, y| {
        let (x, y) = (decode(x), decode(y));
        let numbers = [x + y, x - y, x * y, x / y, x % y, x.min(y), x.max(y), -x, x.abs(), x * 0.5, 2.0 - x];
        let mut row = numbers.map(|value| encode(if value.is_nan() { 77.0 } else { value })).to_vec();
        row.extend([x == y, x != y, x < y, x <= y, x > y, x >= y].map(u64::from));
        let small = if x.is_nan() { 100.0 } else { x.clamp(-100.0, 100.0) };
        row.extend([f16::from_f64(small).to_bits(), bf16::from_f64(small).to_bits()].map(u64::from));
        row.extend([
            (small as f32).to_bits().into(),
            small.to_bits(),
            small as i32 as u32 as u64,
            small.abs() as u64,
        ]);
        row
    });
}

#[test]
fn floats_compute_as_in_rust() {
    check_floats("f64", f64::to_bits, f64::from_bits);
    check_floats("f32", |x| (x as f32).to_bits().into(), |bits| f32::from_bits(bits as u32).into());
    check_floats("f16", |x| f16::from_f64(x).to_bits().into(), |bits| f16::from_bits(bits as u16).into());
    check_floats("bf16", |x| bf16::from_f64(x).to_bits().into(), |bits| bf16::from_bits(bits as u16).into());
}

#[test]
fn vectors_compute_element_by_element() {
    let pairs = all_pairs(&[0x0001_0002_0003_0004, 0xffff_8000_0003_7fff, 0x0005_0001_0009_0002]);
    let got = on_pairs(&pairs, |b, places| {
        let (a, t) = (b.arith().signed(), b.types());
        let [x, y] = places.map(|place| b.load(Type::vector(&[4], t.i16), place).unwrap());
        let (parts, index) = (a.elements(x)?, a.and(a.extract(y, 0)?, 3)?);
        let floats = a.mul(a.convert(x, t.f32)?, 0.5)?;
        Ok(vec![
            a.add(a.mul(x, y)?, 7)?,
            a.select(a.lt(x, y)?, x, 0)?,
            a.vector(parts.iter().rev().copied())?,
            a.splat(a.extract(x, index)?, 4)?,
            a.insert(x, index, -1)?,
            a.convert(floats, x.r#type())?,
            a.extract(a.bitcast(x, Type::vector(&[2], t.i32))?, 1)?,
            a.vector([1.5_f32, -2.0])?,
        ])
    });
    assert_rows(&pairs, got, |x, y| {
        let [xs, ys] = [x, y].map(|bits| [0, 16, 32, 48].map(|shift| (bits >> shift) as i16));
        let pack =
            |element: &dyn Fn(usize) -> i16| (0..4).map(|i| u64::from(element(i) as u16) << (16 * i)).sum();
        let index = ys[0] as usize & 3;
        vec![
            pack(&|i| xs[i].wrapping_mul(ys[i]).wrapping_add(7)),
            pack(&|i| if xs[i] < ys[i] { xs[i] } else { 0 }),
            pack(&|i| xs[3 - i]),
            pack(&|_| xs[index]),
            pack(&|i| if i == index { -1 } else { xs[i] }),
            pack(&|i| xs[i] / 2),
            x >> 32,
            u64::from(1.5_f32.to_bits()) | u64::from((-2.0_f32).to_bits()) << 32,
        ]
    });
}

#[test]
fn wide_integers_pointers_and_narrow_floats_convert() {
    // Bytes of OCP's E4M3: 1, -2 and 12.
    let pairs = [[0x38, 1], [0xc0, u64::MAX], [0x54, 12]];
    let got = on_pairs(&pairs, |b, [first, second]| {
        let (a, t) = (b.arith().unsigned(), b.types());
        let [i128, e4m3, e5m2] = ["i128", "f8E4M3FN", "f8E5M2"].map(|name| element_type(b.context(), name));
        let (narrow, y) = (a.bitcast(b.load(t.i8, first)?, e4m3)?, b.load(t.i64, second)?);
        let wide = a.convert(y, i128)?;
        let high = |value| a.convert(a.shr(value, 64)?, t.i64);
        let next = a.bitcast(a.add(a.bitcast(first, t.i64)?, 8)?, t.pointer)?;
        Ok(vec![
            high(a.mul(wide, u64::MAX)?)?,
            high(a.add(wide, -2)?)?,
            a.eq(next, second)?,
            a.convert(narrow, t.f32)?,
            a.signed().convert(narrow, t.i8)?,
            a.bitcast(a.convert(a.convert(narrow, e5m2)?, e4m3)?, t.i8)?,
            a.bitcast(a.convert(a.u32(12), e4m3)?, t.i8)?,
        ])
    });
    assert_rows(&pairs, got, |x, y| {
        let value = [1.0_f32, -2.0, 12.0][pairs.iter().position(|pair| pair[0] == x).unwrap()];
        let high = [u128::from(y) * u128::from(u64::MAX), u128::from(y).wrapping_sub(2)]
            .map(|wide| (wide >> 64) as u64);
        vec![high[0], high[1], 1, value.to_bits().into(), value as i8 as u8 as u64, x, 0x54]
    });
}

#[test]
fn false_is_less_than_true_under_any_sign() {
    let pairs = all_pairs(&[0, 1]);
    let got = on_pairs(&pairs, |b, [x, y]| {
        let (a, i64) = (b.arith().signed(), b.types().i64);
        let (x, y) = (a.ne(b.load(i64, x)?, 0)?, a.ne(b.load(i64, y)?, 0)?);
        let flags = [a.lt(x, y)?, a.ge(x, y)?, a.max(x, y)?, b.arith().min(x, y)?];
        flags.into_iter().map(|flag| a.convert(flag, i64)).collect()
    });
    assert_rows(&pairs, got, |x, y| vec![(x < y).into(), (x >= y).into(), x.max(y), x.min(y)]);
}
