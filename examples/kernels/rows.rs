//! Softmax and layer norm, with one workgroup for each row.

use super::{Example, Result, element, start};
use gputarget::{Dim, Emitter, LaunchBounds, Math, Reduce};

const THREADS: u32 = 256;

pub fn softmax(gpu: &Emitter) -> Result {
    let (b, [x, out, _rows, columns]) =
        start(gpu, Example::Softmax, LaunchBounds::required_size([THREADS, 1, 1]), 2)?;
    let (a, f32, first) = (b.arith(), b.types().f32, b.thread_id(Dim::X)?);
    let row = [b.block_id(Dim::X)?, columns, a.i32(0)];
    let (x, out) = (element(&b, x, f32, row)?, element(&b, out, f32, row)?);
    let load = |array, j| b.load(f32, b.offset(array, f32, j)?);

    let [max] = b.for_range(first, columns, THREADS, [a.f32(f32::NEG_INFINITY)], |_, j, [max]| {
        Ok([a.max(max, load(x, j)?)?])
    })?;
    let max = b.workgroup_reduce(Reduce::MaxNum, max)?;
    let [sum] = b.for_range(first, columns, THREADS, [a.f32(0.0)], |b, j, [sum]| {
        let exp = b.math(Math::Exp, &[a.sub(load(x, j)?, max)?])?;
        b.store(exp, b.offset(out, f32, j)?)?;
        Ok([a.add(sum, exp)?])
    })?;
    let sum = b.workgroup_reduce(Reduce::Add, sum)?;
    b.for_each(first, columns, THREADS, |b, j| b.store(a.div(load(out, j)?, sum)?, b.offset(out, f32, j)?))?;
    b.finish();
    Ok(())
}

pub fn layer_norm(gpu: &Emitter) -> Result {
    let (b, [x, scale, shift, out, _rows, columns]) =
        start(gpu, Example::LayerNorm, LaunchBounds::required_size([THREADS, 1, 1]), 4)?;
    let (a, f32, first) = (b.arith().signed(), b.types().f32, b.thread_id(Dim::X)?);
    let row = [b.block_id(Dim::X)?, columns, a.i32(0)];
    let (x, out) = (element(&b, x, f32, row)?, element(&b, out, f32, row)?);
    let load = |array, j| b.load(f32, b.offset(array, f32, j)?);
    let (zero, count) = (a.f32(0.0), a.convert(columns, f32)?);

    let [sum] = b.for_range(first, columns, THREADS, [zero], |_, j, [sum]| Ok([a.add(sum, load(x, j)?)?]))?;
    let mean = a.div(b.workgroup_reduce(Reduce::Add, sum)?, count)?;
    let [squares] = b.for_range(first, columns, THREADS, [zero], |b, j, [sum]| {
        let centred = a.sub(load(x, j)?, mean)?;
        Ok([b.math(Math::Fma, &[centred, centred, sum])?])
    })?;
    let variance = a.div(b.workgroup_reduce(Reduce::Add, squares)?, count)?;
    let factor = b.math(Math::Rsqrt, &[a.add(variance, 1e-5)?])?;
    b.for_each(first, columns, THREADS, |b, j| {
        let normal = a.mul(a.sub(load(x, j)?, mean)?, factor)?;
        b.store(b.math(Math::Fma, &[normal, load(scale, j)?, load(shift, j)?])?, b.offset(out, f32, j)?)
    })?;
    b.finish();
    Ok(())
}
