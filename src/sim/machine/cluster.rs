//! The workgroups that are on the chip together whatever they do. Without clusters that is one.

use super::{
    event::{Actor, Event, WorkgroupId},
    schedule::Outcome,
    shape::{Shape, position, volume},
    stack::Stack,
    subgroup::{Strand, Subgroup},
    turn::{ClusterState, Failure, Member, Turn, WorkgroupState, World},
};
use crate::sim::{
    code::{instruction::Op, lanes::Lanes},
    fault::{FaultKind, Stop},
};

pub struct Cluster<'a> {
    state: ClusterState,
    workgroups: Vec<(WorkgroupState<'a>, Vec<Subgroup>)>,
    /// The rank and the number of each subgroup, in the order of their turns.
    turns: Vec<(usize, usize)>,
}

/// A thread that has stopped the launch.
pub struct Stopped {
    pub workgroup: [u32; 3],
    /// Its number in the workgroup.
    pub thread: usize,
    pub site: Option<u32>,
    pub stop: Stop,
}

impl<'a> Cluster<'a> {
    /// `earlier` clusters were made before it.
    pub fn new(shape: &Shape, earlier: usize) -> Self {
        let subgroup =
            |number| Subgroup::new(number, number * shape.subgroup_size, shape.subgroup_threads(number));
        let (ranks, numbers) = (0..shape.cluster_workgroups(), 0..shape.workgroup_subgroups());
        let workgroup = |rank| {
            let id = WorkgroupId { slot: earlier * ranks.len() + rank, ..Default::default() };
            (WorkgroupState { id, rank, ..Default::default() }, numbers.clone().map(subgroup).collect())
        };
        Self {
            state: ClusterState {
                members: ranks.clone().map(|_| Member::default()).collect(),
                ..Default::default()
            },
            workgroups: ranks.clone().map(workgroup).collect(),
            turns: ranks.flat_map(|rank| numbers.clone().map(move |number| (rank, number))).collect(),
        }
    }

    /// About what [`new`](Self::new) takes of the host.
    pub fn bytes(shape: &Shape) -> usize {
        let threads = shape.workgroup_threads();
        let of_workgroup =
            threads * size_of::<Stack>() + threads.div_ceil(shape.subgroup_size) * 4 * size_of::<Subgroup>();
        of_workgroup * volume(shape.cluster_size) as usize
    }

    /// Makes it the cluster of the grid that has this number.
    pub fn start(&mut self, shape: &Shape, world: &mut World, number: u64) -> Result<(), Stopped> {
        self.state.steps = 0;
        self.state.barriers.reset(self.workgroups.iter().map(|(_, subgroups)| subgroups.len()).sum());
        for (workgroup, subgroups) in &mut self.workgroups {
            let number = number * shape.cluster_workgroups() as u64 + workgroup.rank as u64;
            workgroup.id = WorkgroupId { position: shape.workgroup_position(number), number, ..workgroup.id };
            if let Some(observer) = &mut world.observer {
                let actor = Actor { workgroup: workgroup.id, subgroup: 0, lanes: Lanes::default(), site: 0 };
                observer.observe(&actor, &Event::Start);
            }
            let member = &mut self.state.members[workgroup.rank];
            member.shared.clear();
            member.phases.clear();
            (member.tensor_memory, member.has_ended) = (Default::default(), false);
            workgroup.stores.clear();
            workgroup.registers.clear();
            workgroup.copies.clear();
            workgroup.barriers.reset(subgroups.len());
            for subgroup in subgroups {
                let (workgroup, thread) = (workgroup.id.position, subgroup.first_thread);
                let started = subgroup.start(shape.module, &mut world.budget, shape.kernel);
                started.map_err(|stop| Stopped { workgroup, thread, site: None, stop })?;
            }
        }
        Ok(())
    }

    pub fn has_ended(&self) -> bool {
        self.strands().next().is_none()
    }

    /// Gives its subgroups turns until all have ended or one yields.
    pub fn run(&mut self, shape: &Shape<'a>, world: &mut World<'a>) -> Result<(), Stopped> {
        loop {
            let mut most = Outcome::Idle;
            world.order.shuffle(&mut self.turns);
            for &(rank, number) in &self.turns {
                let (workgroup, subgroups) = &mut self.workgroups[rank];
                let subgroup = &mut subgroups[number];
                if !subgroup.live.is_empty() {
                    let mut turn = Turn {
                        shape,
                        world,
                        cluster: &mut self.state,
                        workgroup,
                        subgroup,
                        repeats: 0,
                        instructions: 0,
                    };
                    most = most.max(turn.take().map_err(|Failure { lane, site, stop }| Stopped {
                        workgroup: workgroup.id.position,
                        thread: subgroup.first_thread + lane,
                        site: Some(site),
                        stop,
                    })?);
                }
            }
            match most {
                Outcome::Idle => {
                    return self.failed_assertion().or_else(|| self.deadlock(shape)).map_or(Ok(()), Err);
                }
                Outcome::Ran => {}
                Outcome::Yielded => return Ok(()),
            }
        }
    }

    /// Each strand with its workgroup and the number of its first thread, in the order of those.
    fn strands(&self) -> impl Iterator<Item = ([u32; 3], usize, &Strand)> {
        self.workgroups.iter().flat_map(|(workgroup, subgroups)| {
            subgroups.iter().flat_map(|subgroup| {
                let mut strands: Vec<_> = subgroup.strands.iter().collect();
                strands.sort_by_key(|strand| strand.lanes.first());
                strands.into_iter().map(|strand| {
                    (workgroup.id.position, subgroup.first_thread + strand.lanes.first(), strand)
                })
            })
        })
    }

    /// Blames the first thread that has not ended.
    pub fn blame(&self, stop: Stop) -> Stopped {
        let (workgroup, thread) =
            self.strands().next().map_or(([0; 3], 0), |(workgroup, thread, _)| (workgroup, thread));
        Stopped { workgroup, thread, site: None, stop }
    }

    /// On AMD, Triton puts a barrier between an assertion's message and its trap, which only the failing lanes reach.
    fn failed_assertion(&self) -> Option<Stopped> {
        self.workgroups.iter().find_map(|(workgroup, subgroups)| {
            subgroups.iter().find_map(|subgroup| {
                let (lane, text) =
                    subgroup.error.as_ref().filter(|(lane, _)| subgroup.live.contains(*lane))?;
                let stop = Stop(FaultKind::Assertion, text.trim_end().into());
                Some(Stopped {
                    workgroup: workgroup.id.position,
                    thread: subgroup.first_thread + lane,
                    site: None,
                    stop,
                })
            })
        })
    }

    /// With no thread able to run, the first one that still waits.
    fn deadlock(&self, shape: &Shape) -> Option<Stopped> {
        let module = shape.module;
        let name_of = |strand: &Strand| &module.sites[strand.place.instruction(module).site as usize].name;
        let places =
            |strand: &Strand| strand.path().map(|place| (place.function, place.position)).collect::<Vec<_>>();
        let (workgroup, thread, own) = self.strands().next()?;
        let instruction = own.place.instruction(module);
        let what = if matches!(instruction.op, Op::Barrier(_)) { "barrier" } else { "subgroup operation" };
        let cause = match self.strands().find(|(_, _, other)| places(other) != places(own)) {
            Some((_, other, elsewhere)) => {
                let other = position(shape.launch.block, other as u64);
                format!("thread {other:?} waits elsewhere, in {}", name_of(elsewhere))
            }
            None => {
                "the threads that wait in it disagree about who takes part, or expect more than there are"
                    .into()
            }
        };
        let stop =
            Stop(FaultKind::Deadlock, format!("the {what} {} can never complete: {cause}", name_of(own)));
        Some(Stopped { workgroup, thread, site: Some(instruction.site), stop })
    }
}
