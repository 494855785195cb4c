//! How far a launch is, for another thread to see.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

/// How far a simulated launch is, from [`Device::progress`](crate::Device::progress).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The workgroups that have ended. It falls back once if several cores ran some that depend on each other.
    pub ended: u64,
    /// All the workgroups of the grid.
    pub workgroups: u64,
    /// The time since the launch began.
    pub elapsed: Duration,
}

pub struct Meter {
    pub(super) ended: AtomicU64,
    workgroups: u64,
    start: Instant,
}

impl Meter {
    pub fn new(grid: [u32; 3]) -> Self {
        Self { ended: 0.into(), workgroups: super::shape::volume(grid) as u64, start: Instant::now() }
    }

    pub fn read(&self) -> Progress {
        Progress {
            ended: self.ended.load(Relaxed),
            workgroups: self.workgroups,
            elapsed: self.start.elapsed(),
        }
    }
}
