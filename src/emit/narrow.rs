//! Packed floats of 8, 6 and 4 bits.

use super::{Builder, FloatPredicate, Number, OperandKind, Predicate, Result};
use crate::{ir::TypeExt, target::ElementType};
use melior::ir::{Type, Value, ValueLike};

/// The exponent of a scale of one, and that which stands for NaN.
pub(super) const SCALE_OF_ONE: u32 = 127;
const SCALE_OF_NAN: u32 = 255;

/// A format, and the scale that its numbers share.
#[derive(Clone, Copy)]
pub(crate) struct Narrow<'c, 'a> {
    pub format: ElementType,
    /// The exponent, as an `i32`.
    pub scale: Option<Value<'c, 'a>>,
    largest: f64,
    /// The bits in which what NaN becomes differs from the largest number.
    nan_flips: u32,
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// Rounds a vector of f16, bf16 or f32 to a float of 8, 6 or 4 bits, and packs it into a vector of `i8`s, low bits first.
    ///
    /// Each number is first divided by the scale, an `i8` that holds an `f8E8M0FNU`. Rounding is to the nearest even, and
    /// what is too large saturates, infinity too. NaN becomes `0x7f`, or `0x80` in the FNUZ formats, or else the largest positive number.
    ///
    /// There is an example at [`math`](Self::math).
    #[doc(alias("quantize", "satfinite", "cvt_scalef32", "fp8", "fp4", "mxfp"))]
    #[track_caller]
    pub fn pack_floats(
        &self,
        values: Value<'c, 'a>,
        format: ElementType,
        scale: Option<Value<'c, 'a>>,
    ) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            let (narrow, (length, element)) =
                (b.narrow_format(format, scale)?, shape_of("`pack_floats`", values)?);
            check_wide("`pack_floats`", element)?;
            if !(length * format.bits()).is_multiple_of(8) {
                return Err(OperandKind::Count.error(
                    "`pack_floats`",
                    format!("as many {format} as fill whole bytes"),
                    length,
                ));
            }
            let values: Vec<_> =
                b.built_from(values).into_iter().map(|x| b.resize_float(x, ElementType::F32)).collect();
            let bytes = match b.backend().pack_floats(b, &values, narrow)? {
                Some(bytes) => bytes,
                None => b.regroup(
                    &values.iter().map(|&x| narrow.encode(b, x)).collect::<Result<Vec<_>>>()?,
                    format.bits(),
                    8,
                ),
            };
            Ok(b.gather(&bytes[..(length * format.bits() / 8) as usize]))
        })
    }

    /// The numbers in such a vector, times the scale, as a vector of `to`: f16, bf16 or f32. A NaN stays one, of any sign and payload.
    #[doc(alias = "dequantize")]
    #[track_caller]
    pub fn unpack_floats(
        &self,
        packed: Value<'c, 'a>,
        format: ElementType,
        scale: Option<Value<'c, 'a>>,
        to: Type<'c>,
    ) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            let (narrow, (length, _)) =
                (b.narrow_format(format, scale)?, shape_of("`unpack_floats`", packed)?);
            b.expect("`unpack_floats`", packed, b.cx().vector(length, b.cx().int(8)))?;
            let to = check_wide("`unpack_floats`", to)?;
            if !(8 * length).is_multiple_of(format.bits()) {
                return Err(OperandKind::Count.error(
                    "`unpack_floats`",
                    format!("as many bytes as hold whole {format}"),
                    length,
                ));
            }
            let bytes = b.built_from(packed);
            let values = match b.backend().unpack_floats(b, &bytes, narrow)? {
                Some(values) => values,
                None => b
                    .regroup(&bytes, 8, format.bits())
                    .into_iter()
                    .map(|code| narrow.decode(b, code))
                    .collect::<Result<_>>()?,
            };
            let values = values.into_iter().take((8 * length / format.bits()) as usize);
            Ok(b.gather(&values.map(|x| b.resize_float(x, to)).collect::<Vec<_>>()))
        })
    }

    fn narrow_format(&self, format: ElementType, scale: Option<Value<'c, 'a>>) -> Result<Narrow<'c, 'a>> {
        use ElementType::*;
        let (largest, nan_flips) = match format {
            F8E4M3Fn => (448.0, 0x7e ^ 0x7f),
            F8E5M2 => (57344.0, 0x7b ^ 0x7f),
            F8E4M3Fnuz => (240.0, 0x7f ^ 0x80),
            F8E5M2Fnuz => (57344.0, 0x7f ^ 0x80),
            F6E2M3Fn => (7.5, 0),
            F6E3M2Fn => (28.0, 0),
            F4E2M1Fn => (6.0, 0),
            _ => {
                return Err(OperandKind::Type.error(
                    "packed floats",
                    "a signed float of 8, 6 or 4 bits",
                    format,
                ));
            }
        };
        scale.map_or(Ok(()), |scale| self.expect("a scale", scale, self.cx().int(8)))?;
        Ok(Narrow { format, scale: scale.map(|scale| self.resize(scale, 32)), largest, nan_flips })
    }

    /// The same bits, low ones first, in integers of another width. Zeros fill the last.
    pub(super) fn regroup(&self, fields: &[Value<'c, 'a>], from: u32, to: u32) -> Vec<Value<'c, 'a>> {
        let field = |index: u32| {
            let (start, end) = (index * to, ((index + 1) * to).div_ceil(from).min(fields.len() as u32));
            let pieces = (start / from..end).map(|source| {
                let (piece, own) = (self.resize(fields[source as usize], 32), source * from);
                if own < start {
                    self.shr(piece, self.i32(start - own))
                } else {
                    self.shl(piece, self.i32(own - start))
                }
            });
            self.resize(pieces.reduce(|all, piece| self.or(all, piece)).expect("a field has bits"), to)
        };
        (0..(fields.len() as u32 * from).div_ceil(to)).map(field).collect()
    }
}

impl<'c: 'a, 'a> Narrow<'c, 'a> {
    /// Whether the scale is NaN.
    pub fn has_no_scale(self, b: &Builder<'c, 'a>) -> Value<'c, 'a> {
        b.compare(Predicate::Equal, self.scale.unwrap_or_else(|| b.i32(SCALE_OF_ONE)), b.i32(SCALE_OF_NAN))
    }

    /// The power of two with this exponent, or NaN if the scale is. The least is a denormal.
    fn power(self, b: &Builder<'c, 'a>, exponent: Value<'c, 'a>) -> Value<'c, 'a> {
        let bits = b.make("llvm.intr.umax", &[b.shl(exponent, b.i32(23)), b.i32(1 << 22)], b.cx().i32());
        b.bitcast(b.select(self.has_no_scale(b), b.i32(f32::NAN.to_bits()), bits), b.types().f32)
    }

    pub fn divided(self, b: &Builder<'c, 'a>, x: Value<'c, 'a>) -> Value<'c, 'a> {
        let inverse = self.scale.map(|scale| self.power(b, b.sub(b.i32(2 * SCALE_OF_ONE), scale)));
        inverse.map_or(x, |inverse| b.make("llvm.fmul", &[x, inverse], x.r#type()))
    }

    pub fn multiplied(self, b: &Builder<'c, 'a>, x: Value<'c, 'a>) -> Value<'c, 'a> {
        self.scale.map_or(x, |scale| b.make("llvm.fmul", &[x, self.power(b, scale)], x.r#type()))
    }

    /// A number that rounds as `x` must under any rule for overflow, and an `i32` of the bits to flip in its code.
    pub fn clamped(self, b: &Builder<'c, 'a>, x: Value<'c, 'a>) -> [Value<'c, 'a>; 2] {
        let x = Number::new(b, self.divided(b, x));
        let is_in_range =
            b.compare_floats(FloatPredicate::LessOrEqual, x.abs().value(), x.constant(self.largest).value());
        let limit = x.constant(self.largest).unless(x.less(0.0), -self.largest);
        [
            b.select(is_in_range, x.value(), limit.value()),
            b.select(x.is_nan().value(), b.i32(self.nan_flips), b.i32(0)),
        ]
    }

    fn encode(self, b: &Builder<'c, 'a>, x: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        let ([clamped, flips], a, bits) = (self.clamped(b, x), b.arith(), self.format.bits());
        Ok(b.xor(
            a.bitcast(a.convert(clamped, b.cx().element(self.format))?, b.cx().int(bits))?,
            b.resize(flips, bits),
        ))
    }

    fn decode(self, b: &Builder<'c, 'a>, code: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        let a = b.arith();
        Ok(self.multiplied(b, a.convert(a.bitcast(code, b.cx().element(self.format))?, b.types().f32)?))
    }
}

/// So many values at a time, with zeros after the last.
pub(super) fn in_groups<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    values: &[Value<'c, 'a>],
    size: usize,
) -> Vec<Vec<Value<'c, 'a>>> {
    let zero = b.make("llvm.mlir.zero", &[], values[0].r#type());
    values
        .chunks(size)
        .map(|group| group.iter().copied().chain([zero].repeat(size - group.len())).collect())
        .collect()
}

fn shape_of<'c>(operation: &str, vector: Value<'c, '_>) -> Result<(u32, Type<'c>)> {
    vector
        .r#type()
        .as_vector()
        .ok_or_else(|| OperandKind::Type.error(operation, "a vector of one dimension", vector.r#type()))
}

fn check_wide(operation: &str, element: Type) -> Result<ElementType> {
    let wide = element
        .as_element()
        .filter(|element| matches!(element, ElementType::F16 | ElementType::Bf16 | ElementType::F32));
    wide.ok_or_else(|| OperandKind::Type.error(operation, "f16, bf16 or f32", element))
}
