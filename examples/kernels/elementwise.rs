//! `out[i] = tanh(x[i]) + exp(y[i]) * pow(abs(x[i]), y[i])`, with one thread for each element.

use super::{Example, Result, start};
use gputarget::{Dim, Emitter, LaunchBounds, Math, emitting::Types};

pub fn emit(gpu: &Emitter) -> Result {
    let (b, [x, y, out, length]) =
        start(gpu, Example::Elementwise, LaunchBounds::required_size([256, 1, 1]), 3)?;
    let (a, Types { f32, i64, .. }, i) = (b.arith().unsigned(), b.types(), b.global_id(Dim::X)?);
    b.if_then(a.lt(i, a.convert(length, i64)?)?, |b| {
        let (x, y) = (b.load(f32, b.offset(x, f32, i)?)?, b.load(f32, b.offset(y, f32, i)?)?);
        let (tanh, exp) = (b.math(Math::Tanh, &[x])?, b.math(Math::Exp, &[y])?);
        let power = b.math(Math::Pow, &[b.math(Math::Fabs, &[x])?, y])?;
        b.store(b.math(Math::Fma, &[exp, power, tanh])?, b.offset(out, f32, i)?)
    })?;
    b.finish();
    Ok(())
}
