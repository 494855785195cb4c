//! The commonest float operations. In `f32` and rounded to the nearest, the host's own instructions do nearly all of them.

use super::{
    float::{Denormals, Float, OnNan},
    format::{Format, Rounding},
};
use crate::sim::code::{builder::Builder, frame::DECLINED, instruction::Reg};

#[derive(Clone, Copy, Debug)]
pub enum Basic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min(OnNan),
    Max(OnNan),
}

impl Basic {
    pub fn emit(self, b: &mut Builder, float: Float, operands: [Reg; 2]) -> Reg {
        match self {
            Self::Add => emit(b, float, operands, |[x, y]| x + y, move |[x, y]| float.add(x, y)),
            Self::Subtract => emit(b, float, operands, |[x, y]| x - y, move |[x, y]| float.subtract(x, y)),
            Self::Multiply => emit(b, float, operands, |[x, y]| x * y, move |[x, y]| float.multiply(x, y)),
            Self::Divide => emit(b, float, operands, |[x, y]| x / y, move |[x, y]| float.divide(x, y)),
            Self::Min(on_nan) => {
                emit(b, float, operands, |[x, y]| -larger(-x, -y), move |[x, y]| float.min(x, y, on_nan))
            }
            Self::Max(on_nan) => {
                emit(b, float, operands, |[x, y]| larger(x, y), move |[x, y]| float.max(x, y, on_nan))
            }
        }
    }
}

pub fn fma(b: &mut Builder, float: Float, operands: [Reg; 3]) -> Reg {
    emit(b, float, operands, |[x, y, z]| x.mul_add(y, z), move |[x, y, z]| float.fma(x, y, z))
}

/// NaN unless it is clear which is.
#[inline(always)]
fn larger(x: f32, y: f32) -> f32 {
    match (x > y || x.to_bits() == y.to_bits(), y > x) {
        (true, _) => x,
        (_, true) => y,
        _ => f32::NAN,
    }
}

/// `map` is not always inlined, and the loop around it then not vectorised.
#[inline(always)]
fn singles<const N: usize>(operands: [u64; N], change: impl Fn(f32) -> f32) -> [f32; N] {
    let mut values = [0.0; N];
    for index in 0..N {
        values[index] = change(f32::from_bits(operands[index] as u32));
    }
    values
}

fn emit<const N: usize>(
    b: &mut Builder,
    float: Float,
    operands: [Reg; N],
    on_host: impl Fn([f32; N]) -> f32 + Send + Sync + 'static,
    exact: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
) -> Reg {
    // Which NaN comes out differs between processors.
    let bits = |result: f32| u64::from(result.to_bits()) | if result.is_nan() { DECLINED } else { 0 };
    let flush = |x: f32| if x.abs() < f32::MIN_POSITIVE { 0.0_f32.copysign(x) } else { x };
    match (float.format, float.rounding, float.denormals) {
        (Format::F32, Rounding::NearestEven, Denormals::Keep) => {
            b.compute_quickly(operands, move |all| bits(on_host(singles(all, |x| x))), exact)
        }
        (Format::F32, Rounding::NearestEven, Denormals::Flush) => {
            b.compute_quickly(operands, move |all| bits(flush(on_host(singles(all, flush)))), exact)
        }
        _ => b.compute(operands, exact),
    }
}
