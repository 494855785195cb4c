use super::probe::{Expect::*, *};
use crate::shorthand::Shorthand;
use gputarget::*;

const GRID: [u32; 3] = [4, 2, 3];
const BLOCK: [u32; 3] = [5, 7, 3];
const CLUSTER: [u32; 3] = [2, 1, 3];

fn position(number: usize, size: [u32; 3], dim: Dim) -> u64 {
    let inner: u32 = size[..dim as usize].iter().product();
    (number as u32 / inner % size[dim as usize]).into()
}

pub fn probes() -> Vec<Probe> {
    let mut probes = Vec::new();
    let bounds = [LaunchBounds::none(), LaunchBounds::max_threads(128), LaunchBounds::required_size(BLOCK)];
    for dim in Dim::ALL {
        let (d, launch) = (dim as usize, Launch::new(GRID, BLOCK));
        for bounds in bounds {
            let mut ids = Probe::new(
                "ids",
                format!("{dim} {bounds:?}"),
                move |Scene { b, .. }| {
                    let grid = [
                        b.thread_id(dim)?,
                        b.block_id(dim)?,
                        b.block_size(dim)?,
                        b.grid_size(dim)?,
                        b.global_id(dim)?,
                    ];
                    Ok([
                        grid,
                        [
                            b.linear_thread_id()?,
                            b.lane_id()?,
                            b.subgroup_id()?,
                            b.subgroup_size(),
                            b.subgroup_count()?,
                        ],
                    ]
                    .concat())
                },
                move |t| {
                    let (thread, block) = (
                        position(t.in_workgroup, BLOCK, dim),
                        position(t.index / t.workgroup_size, GRID, dim),
                    );
                    let grid = [
                        thread,
                        block,
                        BLOCK[d].into(),
                        GRID[d].into(),
                        block * u64::from(BLOCK[d]) + thread,
                    ];
                    let subgroup = [
                        t.in_workgroup,
                        t.lane(),
                        t.in_workgroup / t.width,
                        t.width,
                        t.workgroup_size.div_ceil(t.width),
                    ];
                    grid.into_iter().chain(subgroup.map(|n| n as u64)).map(Bits).collect()
                },
            );
            ids.bounds = bounds;
            probes.push(ids.launched(launch));
        }
    }
    for dim in Dim::ALL {
        let size = u64::from(CLUSTER[dim as usize]);
        let mut clusters = Probe::new(
            "clusters",
            dim,
            move |Scene { b, .. }| {
                b.cluster_barrier()?;
                b.fence(Scope::Cluster, Ordering::AcquireRelease)?;
                Ok(vec![
                    b.cluster_id(dim)?,
                    b.cluster_count(dim)?,
                    b.cluster_block_id(dim)?,
                    b.cluster_size(dim)?,
                ])
            },
            move |t| {
                let block = position(t.index / t.workgroup_size, GRID, dim);
                [block / size, u64::from(GRID[dim as usize]) / size, block % size, size].map(Bits).into()
            },
        );
        clusters.bounds = LaunchBounds::none().with_cluster_size(CLUSTER);
        probes.push(clusters.launched(Launch::new(GRID, BLOCK)));
    }
    probes.push(Probe::new(
        "clock",
        "",
        |Scene { b, .. }| {
            let before = b.clock();
            b.sleep();
            b.barrier()?;
            Ok(vec![b.less(before, b.clock())])
        },
        |_| vec![Bits(1)],
    ));
    probes
}
