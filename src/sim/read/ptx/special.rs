//! The special registers.

use super::{
    statement::{Reading, Refusal, invalid},
    tokens::quoted,
};
use crate::{
    sim::code::{
        access::Space,
        builder::Builder,
        instruction::{Reg, Special},
    },
    target::{Dim, Feature, Target},
};

/// Those that the manual has and the simulator has no value for.
const UNKNOWN: [&str; 5] = ["%envreg", "%pm", "%gridid", "%current_graph_exec", "%aggr_smem_size"];

/// `None` if it is no special register.
pub fn read(b: &mut Builder, target: &Target, name: &str) -> Reading<Option<Reg>> {
    if name.starts_with('%') && name.contains("cluster") && !target.has(Feature::Clusters) {
        return invalid(format!("{target} has no clusters, and so no {}", quoted(name)));
    }
    if let Some((vector, element)) = name.split_once('.') {
        return Ok(element_of(b, vector, element));
    }
    let Some(sm) = target.nvidia() else { return Ok(None) };
    Ok(Some(match name {
        "%laneid" => b.read(Special::Lane),
        "%lanemask_eq" => lane_mask(b, |own| own),
        "%lanemask_lt" => lane_mask(b, |own| own - 1),
        "%lanemask_le" => lane_mask(b, |own| own | (own - 1)),
        "%lanemask_gt" => lane_mask(b, |own| !(own | (own - 1))),
        "%lanemask_ge" => lane_mask(b, |own| !(own - 1)),
        "%warpid" => b.read(Special::Subgroup),
        "%nwarpid" => b.constant((sm.max_threads_per_sm / 32).into()),
        "%smid" => b.constant(0),
        "%nsmid" => b.constant(1),
        "%clock64" | "%globaltimer" => b.read(Special::Clock),
        "%clock" | "%globaltimer_lo" => half_of_clock(b, 0),
        "%clock_hi" | "%globaltimer_hi" => half_of_clock(b, 32),
        "%is_explicit_cluster" => b.read(Special::IsExplicitCluster),
        "%cluster_ctarank" => rank_in_cluster(b),
        "%cluster_nctarank" => {
            let sizes = Dim::ALL.map(|dim| b.read(Special::ClusterSize(dim)));
            b.compute(sizes, |[x, y, z]| x.wrapping_mul(y).wrapping_mul(z))
        }
        "%dynamic_smem_size" => b.read(Special::DynamicSharedBytes),
        "%total_smem_size" => {
            let parts = [Special::StaticSharedBytes, Special::DynamicSharedBytes].map(|part| b.read(part));
            let granule = u64::from(sm.shared_granule.ok_or_else(|| unknown(name))?);
            b.compute(parts, move |[fixed, dynamic]| {
                fixed.wrapping_add(dynamic).div_ceil(granule).wrapping_mul(granule)
            })
        }
        // Cooperative groups find their barrier for the whole grid here: `details/driver_abi.h`.
        "%envreg1" | "%envreg2" => {
            let address = of_the_driver(b, "the grid's workspace", Space::Global, 8)?;
            b.constant(if name == "%envreg1" { address >> 32 } else { address & 0xffff_ffff })
        }
        _ if name.starts_with("%reserved_smem_offset") && sm.reserved_shared_bytes > 0 => {
            let bytes = u64::from(sm.reserved_shared_bytes);
            let start = of_the_driver(b, "the reserved shared memory", Space::Shared, bytes)?;
            b.constant(match name.trim_start_matches("%reserved_smem_offset").trim_start_matches('_') {
                "begin" | "0" => start,
                "1" => start + bytes / 2,
                "end" => start + bytes,
                "cap" => bytes,
                _ => return Ok(None),
            })
        }
        _ if UNKNOWN.iter().any(|start| name.starts_with(start)) => return Err(unknown(name)),
        _ => return Ok(None),
    }))
}

fn unknown(name: &str) -> Refusal {
    Refusal::Lacks(quoted(name))
}

pub fn element_of(b: &mut Builder, vector: &str, element: &str) -> Option<Reg> {
    let special: fn(Dim) -> Special = match vector {
        "%tid" => Special::ThreadId,
        "%ntid" => Special::BlockSize,
        "%ctaid" => Special::BlockId,
        "%nctaid" => Special::GridSize,
        "%clusterid" => Special::ClusterId,
        "%nclusterid" => Special::ClusterCount,
        "%cluster_ctaid" => Special::ClusterBlockId,
        "%cluster_nctaid" => Special::ClusterSize,
        _ => return None,
    };
    match element {
        "w" => Some(b.constant(0)),
        _ => Dim::ALL.into_iter().find(|&dim| <&str>::from(dim) == element).map(|dim| b.read(special(dim))),
    }
}

/// `mask` gets the lane's own bit.
fn lane_mask(b: &mut Builder, mask: fn(u32) -> u32) -> Reg {
    let lane = b.read(Special::Lane);
    b.compute([lane], move |[lane]| mask(1 << (lane & 31)).into())
}

fn half_of_clock(b: &mut Builder, shift: u32) -> Reg {
    let clock = b.read(Special::Clock);
    b.compute([clock], move |[clock]| clock >> shift & 0xffff_ffff)
}

pub fn rank_in_cluster(b: &mut Builder) -> Reg {
    let [x, y, z] = Dim::ALL.map(|dim| b.read(Special::ClusterBlockId(dim)));
    let [width, height] = [Dim::X, Dim::Y].map(|dim| b.read(Special::ClusterSize(dim)));
    b.compute([x, y, z, width, height], |[x, y, z, width, height]| {
        z.wrapping_mul(height).wrapping_add(y).wrapping_mul(width).wrapping_add(x)
    })
}

/// The address of memory that the driver sets up. A module has each once.
fn of_the_driver(b: &mut Builder, name: &str, space: Space, bytes: u64) -> Reading<u64> {
    let list = if space == Space::Shared { &b.module.shared } else { &b.module.variables };
    if let Some(variable) = list.iter().rfind(|variable| variable.name == name) {
        return Ok(variable.address);
    }
    b.module.add_variable(name, space, bytes, 16).map_err(Refusal::Invalid)
}
