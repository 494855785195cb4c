//! All that a subgroup works on while it runs.

use super::{
    barriers::Barriers,
    budget::Budget,
    bulk::Stores,
    columns::TensorMemory,
    copies::Copies,
    event::{Actor, Event, Observer, WorkgroupId},
    global::Global,
    memory::Memory,
    order::Order,
    phases::Phases,
    progress::Progress,
    shape::Shape,
    shared::Shared,
    subgroup::Subgroup,
};
use crate::sim::{
    code::{
        instruction::Special,
        lanes::{Lanes, Row},
    },
    fault::{FaultKind, Stop},
};
use crate::target::Dim;
use std::collections::HashMap;

/// What all the threads of a launch share.
pub struct World<'a> {
    pub global: Global<'a>,
    pub budget: Budget,
    pub progress: Progress,
    pub observer: Option<&'a mut dyn Observer>,
    pub order: Order,
    pub clock: u64,
    pub printed: String,
    /// Also what subgroups have yet to add to it.
    pub printed_bytes: usize,
    pub messages: HashMap<u64, Vec<u64>>,
    pub scratch: Scratch,
}

impl<'a> World<'a> {
    pub fn new(global: Global<'a>, budget: Budget) -> Self {
        Self {
            global,
            budget,
            progress: Progress::default(),
            observer: None,
            order: Order::new(None),
            clock: 0,
            printed: String::new(),
            printed_bytes: 0,
            messages: HashMap::new(),
            scratch: Scratch::default(),
        }
    }
}

/// Room for one instruction's operands.
#[derive(Default)]
pub struct Scratch {
    pub input_rows: Vec<Row>,
    pub output_rows: Vec<Row>,
    pub inputs: Vec<u64>,
    pub outputs: Vec<u64>,
}

#[derive(Default)]
pub struct ClusterState {
    pub barriers: Barriers,
    pub steps: u64,
    /// By rank.
    pub members: Vec<Member>,
}

/// What the others of its cluster can reach of a workgroup.
#[derive(Default)]
pub struct Member {
    pub shared: Shared,
    pub phases: Phases,
    pub tensor_memory: TensorMemory,
    pub has_ended: bool,
}

#[derive(Default)]
pub struct WorkgroupState<'a> {
    pub id: WorkgroupId,
    /// Its number in the cluster.
    pub rank: usize,
    pub barriers: Barriers,
    pub copies: Copies<'a>,
    pub stores: Stores,
    /// By subgroup, what it has asked for.
    pub registers: Vec<Option<u32>>,
}

pub struct Turn<'t, 'a> {
    pub shape: &'t Shape<'a>,
    pub world: &'t mut World<'a>,
    pub cluster: &'t mut ClusterState,
    pub workgroup: &'t mut WorkgroupState<'a>,
    pub subgroup: &'t mut Subgroup,
    /// The loop iterations so far.
    pub repeats: u32,
    /// The instructions so far, wrapping around.
    pub instructions: u32,
}

/// Why a lane stopped the launch, and at which site.
pub struct Failure {
    pub lane: usize,
    pub site: u32,
    pub stop: Stop,
}

/// Why a lane stopped in the instruction at hand.
pub type InLane<T> = Result<T, (usize, Stop)>;

impl<'a> Turn<'_, 'a> {
    #[inline(always)]
    pub fn memory(&mut self, lane: usize) -> Memory<'_, 'a> {
        Memory {
            shape: self.shape,
            budget: &mut self.world.budget,
            global: &mut self.world.global,
            members: &mut self.cluster.members,
            rank: self.workgroup.rank,
            stack: &mut self.subgroup.stacks[lane],
        }
    }

    pub fn actor(&self, lanes: Lanes, site: u32) -> Actor {
        Actor { workgroup: self.workgroup.id, subgroup: self.subgroup.number, lanes, site }
    }

    #[inline]
    pub fn emit(&mut self, lanes: Lanes, site: u32, event: Event) {
        self.emit_for(self.subgroup.number, lanes, site, event);
    }

    #[inline]
    pub fn emit_for(&mut self, subgroup: usize, lanes: Lanes, site: u32, event: Event) {
        let actor = Actor { workgroup: self.workgroup.id, subgroup, lanes, site };
        self.world.progress.observe(&actor, &event);
        if let Some(observer) = &mut self.world.observer {
            observer.observe(&actor, &event);
        }
    }

    #[inline(always)]
    pub fn is_observed(&self) -> bool {
        self.world.observer.is_some()
    }

    /// Counts a step for each lane.
    #[inline]
    pub fn step(&mut self, lanes: Lanes) -> InLane<()> {
        self.steps(lanes.len().into()).map_err(|stop| (lanes.first(), stop))
    }

    #[inline]
    pub fn steps(&mut self, count: u64) -> Result<(), Stop> {
        self.world.clock += count;
        self.cluster.steps += count;
        if self.cluster.steps <= self.shape.step_limit { Ok(()) } else { Err(self.past_step_limit()) }
    }

    #[cold]
    fn past_step_limit(&self) -> Stop {
        let (limit, advice) = (self.shape.step_limit, "look for an endless loop, or raise the limit");
        Stop(FaultKind::StepLimit, format!("the workgroup ran past the step limit of {limit}; {advice}"))
    }

    /// Its number among the subgroups of the cluster.
    pub fn number_in_cluster(&self) -> usize {
        self.workgroup.rank * self.shape.workgroup_subgroups() + self.subgroup.number
    }

    pub fn special(&self, special: Special, lane: usize) -> u64 {
        let (Shape { launch, cluster_size, .. }, id) = (self.shape, self.workgroup.id.position);
        u64::from(match special {
            Special::ThreadId(d) => {
                let (thread, [x, y, _]) = ((self.subgroup.first_thread + lane) as u32, launch.block);
                match d {
                    Dim::X => thread % x,
                    Dim::Y => thread / x % y,
                    Dim::Z => thread / x / y,
                }
            }
            Special::BlockId(d) => id[d as usize],
            Special::BlockSize(d) => launch.block[d as usize],
            Special::GridSize(d) => launch.grid[d as usize],
            Special::ClusterId(d) => id[d as usize] / cluster_size[d as usize],
            Special::ClusterCount(d) => self.shape.cluster_counts()[d as usize],
            Special::ClusterBlockId(d) => id[d as usize] % cluster_size[d as usize],
            Special::ClusterSize(d) => cluster_size[d as usize],
            Special::IsExplicitCluster => (launch.cluster.is_some() || *cluster_size != [1; 3]).into(),
            Special::Lane => lane as u32,
            Special::Subgroup => self.subgroup.number as u32,
            Special::StaticSharedBytes => self.shape.static_shared_bytes,
            Special::DynamicSharedBytes => launch.dynamic_shared_bytes,
            Special::Clock => return self.world.clock,
            Special::Parameters => return self.world.global.parameters,
            Special::HiddenArguments => return self.world.global.hidden_arguments,
            Special::DispatchPacket => return self.world.global.dispatch_packet,
        })
    }
}
