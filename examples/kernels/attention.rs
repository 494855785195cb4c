//! `softmax(Q * K^T / sqrt(HEAD)) * V` in one pass over the keys, for each head. Q, K, V and the result are
//! `heads x length x HEAD` in f16, with any length, and aligned to 16 bytes. K and V come a second time, for the
//! targets that copy through tensor maps.

use super::{Example, Result, start_with_maps};
use gputarget::{
    Dim,
    ElementType::{F16, F32},
    Emitter, Math, MatmulProblem,
    MatrixOrder::{ColumnMajor, RowMajor},
    MatrixView, Operand, Precision, Reduce, Target, TileConfig,
    emitting::SharedTile,
    hardware::SharedMemory,
};

pub const HEAD: u32 = 64;
/// Those of a workgroup, and those of a step.
pub const QUERIES: u32 = 128;
pub const KEYS: u32 = 64;

/// The instruction and the threads of a product as large as both of a step's together.
pub fn config(target: &Target) -> Result<TileConfig> {
    let problem = MatmulProblem::new([QUERIES, KEYS + HEAD, HEAD], [F16, F16, F32]);
    Ok(target.tile_config(&problem.pipelined(SharedMemory::Static))?)
}

pub fn emit<'c: 'a, 'a>(gpu: &'a Emitter<'c, 'a>) -> Result {
    let config = config(gpu.target())?;
    let (mma, rows) = (config.mma, QUERIES * config.mma.subgroup_size() / config.threads());
    let (b, [q, k, v, out, key_map, value_map, length]) =
        start_with_maps(gpu, Example::Attention, config.bounds(), [4, 2])?;
    let (a, f, t) = (b.arith().signed(), b.fragments(), b.types());
    // A weight below 2^-126 is as good as none, and `exp2` is then one instruction.
    gpu.flush_denormals();
    let exp2 = |x| b.math_with(Math::Exp2, &[x], Precision::Approximate);
    let scale = std::f32::consts::LOG2_E / (HEAD as f32).sqrt();

    // Each subgroup has some queries of one head, and so whole rows of their scores.
    let number = b.block_id(Dim::Y)?;
    let first = a.mul(a.mul(a.convert(number, t.i64)?, a.convert(length, t.i64)?)?, HEAD)?;
    let head = |buffer, order| {
        b.offset(buffer, t.f16, first).map(|head| MatrixView::new(head, a.u32(HEAD), order).aligned(16))
    };
    let keys = head(k, ColumnMajor)?.with_columns(length).through_slice(key_map, &[number]);
    let values = head(v, RowMajor)?.with_rows(length).through_slice(value_map, &[number]);
    let (workgroup, subgroup) = (b.block_id(Dim::X)?, b.subgroup_id()?);
    let own = |matrix: MatrixView<'c, 'a>| {
        matrix.with_rows(length).part(workgroup, 0, [QUERIES, HEAD]).part(subgroup, 0, [rows, HEAD])
    };
    let queries = b.mma_load(mma, Operand::A, own(head(q, RowMajor)?))?;

    let stages = gpu.target().pipeline_stages(2 * KEYS * HEAD * 2, SharedMemory::Static);
    let tile = |name, size, order| {
        b.shared_tile(
            &SharedTile::new(name, mma, Operand::B, size, order).with_stages(stages).for_workgroup(),
        )
    };
    let tiles = [tile("keys", [HEAD, KEYS], ColumnMajor)?, tile("values", [KEYS, HEAD], RowMajor)?];
    let sources = |step| Ok([keys.part(0, step, [HEAD, KEYS]), values.part(step, 0, [KEYS, HEAD])]);
    let steps = a.div(a.add(length, KEYS - 1)?, KEYS)?;

    // For each query: the highest score so far, the sum of the weights relative to it, and the weighted sum of the values.
    let filled = |columns, number| f.filled(mma, Operand::C, [rows, columns], a.f32(number));
    let none = [filled(1, f32::NEG_INFINITY)?, filled(1, 0.0)?, filled(HEAD, 0.0)?];
    let [_, sum, total] =
        b.pipeline(steps, tiles, sources, none, |b, step, [keys, values], [high, sum, total]| {
            let scores = b.mma_with_tile(queries, keys, filled(KEYS, 0.0)?)?;
            let left = a.sub(length, a.mul(step, KEYS)?)?;
            let without_missing_keys = |_: &_| {
                let [_, key] = f.indices(scores)?;
                Ok([f
                    .map([scores, key], |[score, key]| a.select(a.lt(key, left)?, score, f32::NEG_INFINITY))?
                    .value()])
            };
            let [seen] = b.if_else(a.lt(left, KEYS)?, without_missing_keys, |_| Ok([scores.value()]))?;
            let scores = scores.with_value(seen);

            let higher = f.map([high, f.reduce_rows(Reduce::MaxNum, scores)?], |[old, new]| {
                a.max(old, a.mul(new, scale)?)
            })?;
            let weights = f.map([scores, higher], |[score, high]| {
                exp2(b.math(Math::Fma, &[score, a.f32(scale), a.neg(high)?])?)
            })?;
            let decay = f.map([high, higher], |[old, new]| exp2(a.sub(old, new)?))?;
            let sum =
                f.map([sum, decay, f.reduce_rows(Reduce::Add, weights)?], |terms| b.math(Math::Fma, &terms))?;
            let total = f.map([total, decay], |[total, decay]| a.mul(total, decay))?;
            Ok([higher, sum, b.mma_with_tile(f.to_operand(weights, mma, Operand::A)?, values, total)?])
        })?;

    let share = f.map([sum], |[sum]| a.div(1.0, sum))?;
    b.mma_store(
        f.map([total, share], |[total, share]| a.convert(a.mul(total, share)?, t.f16))?,
        own(head(out, RowMajor)?),
    )?;
    b.finish();
    Ok(())
}
