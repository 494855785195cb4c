//! The `gpu` dialect's shuffles, broadcasts and reductions.

mod members;
pub mod uniformity;

pub use members::Members;

use super::{LowerError, Replacement, floats, symbols};
use crate::{
    emit::{Builder, Emitter, OperandKind, Predicate, Reduce, Result, Shuffle},
    ir::{
        Cx, Op, OpExt, arguments_of,
        cases::{Reduction, ShuffleMode},
        constant_of,
    },
};
use melior::ir::{Value, ValueLike, operation::OperationLike};
use members::Presence;

const COMBINE: &str = "gputarget.combine";

pub fn rewrite<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    op: Op<'c, 'a>,
    members: &Members<'c, 'a>,
) -> Replacement<'c, 'a> {
    let ([value], presence) = (op.leading_inputs(), members.at(op));
    let r#type = value.r#type();
    let bits = || super::flatten(b, floats::to_storage(b, value));
    let restore = |moved| floats::from_storage(b, moved, r#type);
    Ok(Some(match op.kind() {
        "gpu.shuffle" => {
            let [_, offset, width] = op.leading_inputs();
            let [moved, valid] = shuffle(b, presence, op.case("mode")?, bits(), offset, width)?;
            vec![restore(moved), valid]
        }
        "gpu.rotate" => {
            let (offset, width) = (b.i32(op.case("offset")?), b.i32(op.case("width")?));
            let lane = b.lane_id()?;
            let [moved, _] =
                shuffle(b, presence, ShuffleMode::Idx, bits(), b.rem(b.add(lane, offset), width), width)?;
            vec![restore(moved), b.compare(Predicate::Less, lane, width)]
        }
        "gpu.subgroup_broadcast" => {
            let b = presence.apply(b);
            vec![restore(match op.inputs()[..] {
                [_, lane] => b.broadcast(bits(), lane)?,
                _ => b.broadcast_first(bits())?,
            })]
        }
        "gpu.subgroup_reduce" => {
            let reduce = reduction(op.case("op")?);
            let size = op.optional_case("cluster_size")?.unwrap_or(b.target().subgroup_size());
            let stride = op.optional_case("cluster_stride")?.unwrap_or(1);
            vec![floats::in_wide_type(b, value, |value| {
                presence.apply(b).subgroup_reduce_clustered(reduce, value, size, stride)
            })?]
        }
        "gpu.all_reduce" => vec![match (known_reduction(op)?, op.get(COMBINE)) {
            (Some(reduce), _) => floats::in_wide_type(b, value, |value| b.workgroup_reduce(reduce, value))?,
            (None, Some(callee)) => restore(b.workgroup_reduce_with(bits(), |left, right| {
                let call =
                    b.op("func.call", &[left, right].map(restore), Some(r#type), &[("callee", callee)]);
                Ok(floats::to_storage(b, call.output(0)))
            })?),
            (None, None) => return Ok(None),
        }],
        _ => return Ok(None),
    }))
}

/// Gives each `gpu.all_reduce` that is no [`Reduce`] a function to call.
pub fn outline_reductions<'c>(emitter: &Emitter<'c, '_>, module: Op<'c, '_>) -> Result<(), LowerError> {
    for op in module.descendants().filter(|op| op.kind() == "gpu.all_reduce").collect::<Vec<_>>() {
        if known_reduction(op).map_err(|cause| LowerError::at(op, cause))?.is_none() {
            op.set(COMBINE, Cx::of(op).symbol(&symbols::outline_reduction(emitter, op)));
        }
    }
    Ok(())
}

fn known_reduction(op: Op) -> Result<Option<Reduce>> {
    Ok(op.optional_case("op")?.map(reduction).or_else(|| reduction_in_region(op)))
}

fn reduction(case: Reduction) -> Reduce {
    match case {
        Reduction::Add => Reduce::Add,
        Reduction::Mul => Reduce::Mul,
        Reduction::MinSI => Reduce::MinSigned,
        Reduction::MaxSI => Reduce::MaxSigned,
        Reduction::MinUI => Reduce::MinUnsigned,
        Reduction::MaxUI => Reduce::MaxUnsigned,
        Reduction::And => Reduce::And,
        Reduction::Or => Reduce::Or,
        Reduction::Xor => Reduce::Xor,
        Reduction::MinNumF => Reduce::MinNum,
        Reduction::MaxNumF => Reduce::MaxNum,
        Reduction::MinimumF => Reduce::Minimum,
        Reduction::MaximumF => Reduce::Maximum,
    }
}

/// The reduction of a region that yields one `arith` operation on its two arguments.
fn reduction_in_region(op: Op) -> Option<Reduce> {
    let arguments = arguments_of(op.entry_block()?);
    let [step, end] = op.children().collect::<Vec<_>>()[..] else { return None };
    let direct = step.result_count() == 1
        && arguments.iter().all(|a| step.inputs().contains(a))
        && end.inputs() == [step.output(0)];
    Some(match step.kind().strip_prefix("arith.").filter(|_| direct)? {
        "addi" | "addf" => Reduce::Add,
        "muli" | "mulf" => Reduce::Mul,
        "minsi" => Reduce::MinSigned,
        "maxsi" => Reduce::MaxSigned,
        "minui" => Reduce::MinUnsigned,
        "maxui" => Reduce::MaxUnsigned,
        "andi" => Reduce::And,
        "ori" => Reduce::Or,
        "xori" => Reduce::Xor,
        "minnumf" => Reduce::MinNum,
        "maxnumf" => Reduce::MaxNum,
        "minimumf" => Reduce::Minimum,
        "maximumf" => Reduce::Maximum,
        _ => return None,
    })
}

/// The value and whether it is valid. A width under the subgroup size splits the subgroup into segments.
fn shuffle<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    presence: Presence<'c, 'a>,
    mode: ShuffleMode,
    value: Value<'c, 'a>,
    offset: Value<'c, 'a>,
    width: Value<'c, 'a>,
) -> Result<[Value<'c, 'a>; 2]> {
    let (size, known_width) = (i64::from(b.target().subgroup_size()), constant_of(width));
    if let Some(width) = known_width.filter(|width| !(1..=size).contains(width)) {
        return Err(OperandKind::Range.error(
            "a shuffle",
            format!("a width from 1 to {size} on {}", b.target()),
            width,
        ));
    }
    let lane = b.lane_id()?;
    let own = b.rem(lane, width);
    let first = b.sub(lane, own);
    let (mode, source) = match mode {
        ShuffleMode::Xor => (Shuffle::Xor, b.xor(own, offset)),
        ShuffleMode::Up => (Shuffle::Up, b.sub(own, offset)),
        ShuffleMode::Down => (Shuffle::Down, b.add(own, offset)),
        ShuffleMode::Idx => (Shuffle::Index, offset),
    };
    let valid = b.compare(Predicate::Less, source, width);
    let segment = || {
        let width = b.make("llvm.intr.umin", &[width, b.i32(32)], width.r#type());
        b.shl(b.shr(b.i32(u32::MAX), b.sub(b.i32(32), width)), first)
    };
    let among = match presence {
        Presence::Mask(mask) => b.with_members(b.and(segment(), mask)),
        Presence::Unknown if b.backend().names().takes_member_masks => b.with_members(segment()),
        Presence::All | Presence::Unknown => presence.apply(b),
    };
    let result = match known_width == Some(size) {
        true => among.shuffle(mode, value, offset)?,
        false => among.shuffle(Shuffle::Index, value, b.select(valid, b.add(first, source), lane))?,
    };
    Ok([result, valid])
}
