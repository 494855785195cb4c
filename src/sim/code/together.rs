//! Operations for which threads meet.

use super::lanes::{Lanes, Row};
use crate::sim::fault::Stop;

/// The subgroups that make one `wgmma`.
pub const WARPGROUP: usize = 4;

pub struct Collective {
    pub members: Members,
    pub function: WaveFunction,
    /// Whether it orders the members' accesses.
    pub is_barrier: bool,
}

type WaveFunction = Box<dyn Fn(&mut Wave) -> Result<(), Stop> + Send + Sync>;

/// Who takes part in a [`Collective`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Members {
    /// The lanes that are here now.
    Active,
    /// Every lane of a full subgroup, at this very instruction.
    Whole,
    /// Those in the mask that is the first input, less any that have exited. They may come by different
    /// instructions, if those have this same name, which must tell apart all that compute differently.
    Masked(String),
}

/// The operands of a [`Collective`]. Only the members' lanes are read and written.
pub struct Wave<'a> {
    pub members: Lanes,
    /// The target's subgroup size.
    pub width: usize,
    pub inputs: &'a [Row],
    /// They start as zeros.
    pub outputs: &'a mut [Row],
}

impl Wave<'_> {
    /// An input of a lane, if that is a member.
    pub fn get(&self, input: usize, lane: usize) -> Option<u64> {
        self.members.contains(lane).then(|| self.inputs[input][lane])
    }

    /// The members in which an input is not zero.
    pub fn ballot(&self, input: usize) -> Lanes {
        self.members.those(|lane| self.inputs[input][lane] != 0)
    }

    /// Sets one output in each member.
    pub fn set(&mut self, output: usize, value: impl Fn(&Self, usize) -> u64) {
        for lane in self.members {
            self.outputs[output][lane] = value(self, lane);
        }
    }
}

/// What a lane gets where the manuals leave the result undefined. As any float it is a NaN.
pub const UNDEFINED: u64 = 0xfff5_fff5_fff5_fff5;

/// Its inputs are its number, the threads that it expects or zero for all, and what it reduces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Barrier {
    pub among: Among,
    pub step: Step,
    pub alignment: Alignment,
    pub reduction: Option<Reduction>,
    pub orders: Orders,
}

/// Which of a thread's earlier accesses a barrier puts before what the others do after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Orders {
    All,
    /// Those before a fence that releases.
    Fenced,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Among {
    Warpgroup,
    Workgroup,
    Cluster,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Arrive,
    /// Until the barrier completes that the subgroup last arrived at.
    Wait,
    ArriveAndWait,
}

/// The threads that must be at the same instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alignment {
    None,
    Subgroup,
    Workgroup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Count,
    All,
    Any,
}
