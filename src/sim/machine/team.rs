//! Runs the rest of a grid on every core, and keeps the result only if it is the one that running in order gives.
//!
//! Each thread of the host takes clusters in rising order, and has its own draft of each region that earlier clusters
//! wrote. If no byte that one wrote was reached by another, no cluster could tell the difference.

use super::{global::Heap, region::Draft, shape::Shape, turn::World};
use std::{
    ops::Range,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    thread,
};

/// After so many steps the clusters so far tell what the others will do.
pub const SAMPLE_STEPS: u64 = 1 << 15;
/// Fewer take no longer than starting threads.
const LEAST_STEPS: u64 = 1 << 19;
/// A step takes about as long as making so many bytes of a draft.
const BYTES_OF_STEP: u64 = 4;
/// A cluster that takes so many times what all that are left were expected to may be looping on what is stale in its draft.
const PATIENCE: u64 = 4;

pub struct Team {
    next: AtomicU64,
    end: u64,
    has_failed: AtomicBool,
}

impl Team {
    pub fn take(&self) -> Option<u64> {
        Some(self.next.fetch_add(1, Relaxed)).filter(|&number| number < self.end)
    }

    pub fn fail(&self) {
        self.has_failed.store(true, Relaxed);
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }
}

/// How many threads are worth starting for so many clusters and steps.
fn size(shape: &Shape, world: &World, clusters: u64, steps: u64) -> usize {
    let bytes: u64 = world.global.written().map(|bytes| bytes.len() as u64).sum();
    if steps < LEAST_STEPS.max(bytes / BYTES_OF_STEP) {
        return 1;
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    cores.min(clusters.min(shape.draft_bytes / bytes.max(1)) as usize)
}

/// `work` runs the clusters that it takes from the team. With `None` the world is as it was, and they are still to run.
pub fn run(
    shape: &Shape,
    world: &mut World,
    left: Range<u64>,
    work: impl for<'w> Fn(&Shape<'w>, World<'w>, &Team) + Sync,
) -> Option<()> {
    let clusters = left.end - left.start;
    let steps = (world.clock / left.start).saturating_mul(clusters);
    let size = Some(size(shape, world, clusters, steps)).filter(|&size| size > 1)?;
    let shape = &Shape { step_limit: shape.step_limit.min(steps.saturating_mul(PATIENCE)), ..*shape };
    let (global, budget) = (&world.global, &world.budget);
    let team = Team { next: left.start.into(), end: left.end, has_failed: false.into() };
    let member = || {
        let (mut drafts, mut heap) = (global.written().map(Draft::of).collect::<Vec<_>>(), Heap::default());
        work(shape, World::new(global.lend(&mut drafts, &mut heap), budget.share(size)), &team);
        drafts
    };
    let (own, others) = thread::scope(|scope| {
        // The threads that did start take over the work of one that did not.
        let threads: Vec<_> =
            (1..size).flat_map(|_| thread::Builder::new().spawn_scoped(scope, member)).collect();
        let own = member();
        let others =
            threads.into_iter().map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        (own, others.collect::<Vec<_>>())
    });
    if team.has_failed() {
        return None;
    }
    let merge = |all: Vec<Draft>, own: Vec<Draft>| {
        all.into_iter().zip(own).map(|(all, own)| all.merge(own)).collect()
    };
    let drafts: Option<Vec<_>> = others.into_iter().try_fold(own, merge);
    world.global.adopt(&drafts?);
    Some(())
}
