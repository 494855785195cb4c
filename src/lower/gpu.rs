//! The `gpu` dialect's ids and barrier, through the emitter.

use super::Replacement;
use crate::{
    emit::Builder,
    ir::{Op, OpExt},
};

pub fn rewrite<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let dim = || op.case("dimension");
    let index = |value| Ok(Some(vec![b.make("arith.index_castui", &[value], b.cx().index())]));
    let results = match op.kind() {
        "gpu.thread_id" => return index(b.thread_id(dim()?)?),
        "gpu.block_id" => return index(b.block_id(dim()?)?),
        "gpu.block_dim" => return index(b.block_size(dim()?)?),
        "gpu.grid_dim" => return index(b.grid_size(dim()?)?),
        "gpu.global_id" => return index(b.global_id(dim()?)?),
        "gpu.cluster_id" => return index(b.cluster_id(dim()?)?),
        "gpu.cluster_dim" => return index(b.cluster_count(dim()?)?),
        "gpu.cluster_block_id" => return index(b.cluster_block_id(dim()?)?),
        "gpu.cluster_dim_blocks" => return index(b.cluster_size(dim()?)?),
        "gpu.lane_id" => return index(b.lane_id()?),
        "gpu.subgroup_id" => return index(b.subgroup_id()?),
        "gpu.subgroup_size" => return index(b.subgroup_size()),
        "gpu.num_subgroups" => return index(b.subgroup_count()?),
        "gpu.barrier" => b.barrier().map(|()| vec![])?,
        "cf.assert" => {
            let [condition] = op.leading_inputs();
            b.assert(condition, &op.required_text("msg")?).map(|()| vec![])?
        }
        _ => return Ok(None),
    };
    Ok(Some(results))
}
