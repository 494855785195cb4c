//! The vendors whose code is read.

use super::error::ReadError;
use crate::target::{AmdProcessor, NvidiaProcessor, Target};

/// What differs by vendor matches on this, with an arm for each.
#[derive(Clone, Copy)]
pub enum Processor {
    Nvidia(&'static NvidiaProcessor),
    Amd(&'static AmdProcessor),
}

impl Processor {
    pub fn of(target: &Target) -> Result<Self, ReadError> {
        let known = target.nvidia().map(Self::Nvidia).or(target.amd().map(Self::Amd));
        known.ok_or_else(|| {
            ReadError::Invalid(format!(
                "the simulator cannot run {target}; choose one of NVIDIA's or AMD's targets"
            ))
        })
    }
}
