//! Runs a grid's clusters in order, one at a time, and more at once only when they wait for each other.
//! Those that do not depend on each other go to a [team](super::team).

use super::{
    budget::Budget,
    cluster::{Cluster, Stopped},
    event::{Actor, Event, Mistake, Observer},
    global::Global,
    meter::Meter,
    order::Order,
    progress::{Advance, Stall},
    shape::{LaneProgress, Shape, position, volume},
    shared::Array,
    team::{self, SAMPLE_STEPS, Team},
    turn::World,
};
use crate::sim::fault::{Fault, FaultKind, Stop};
use std::sync::atomic::Ordering::Relaxed;

/// The rounds after which more clusters start, although those that spin also change memory.
const BUSY_ROUNDS: u32 = 64;
/// The rounds of nothing but spinning after which threads count as stuck.
const STUCK_ROUNDS: u32 = 4;
/// And after which those that wait for something of their own cluster count as deadlocked. A loop may give up before.
const DEADLOCKED_ROUNDS: u32 = 1 << 11;

struct Grid<'g, 'a> {
    shape: &'g Shape<'a>,
    world: World<'a>,
    running: Vec<Cluster<'a>>,
    idle: Vec<Cluster<'a>>,
    started: u64,
    meter: &'g Meter,
    role: Role<'g>,
}

#[derive(Clone, Copy)]
enum Role<'t> {
    /// It runs the first clusters, and may then hand the rest to a team.
    Sampling,
    Alone,
    Member(&'t Team),
}

/// Returns what the kernel printed.
pub fn run(
    shape: &Shape,
    kernel: &str,
    global: Global,
    observer: Option<&mut dyn Observer>,
    meter: &Meter,
) -> Result<String, Box<Fault>> {
    let observer = observer.map(|observer| observer as &mut dyn Observer);
    // Both follow all the threads in one order.
    let role = if observer.is_some() || shape.seed.is_some() { Role::Alone } else { Role::Sampling };
    let world = World { observer, order: Order::new(shape.seed), ..World::new(global, Budget::WHOLE) };
    let mut grid = Grid::new(shape, world, meter, role);
    let Err(Stopped { workgroup, thread, site, stop: Stop(kind, mut message) }) = grid.run() else {
        return Ok(grid.world.printed);
    };
    let place = site.and_then(|site| shape.module.position(site));
    // An assertion names its own line.
    if let Some(place) = place.filter(|_| kind != FaultKind::Assertion) {
        message += &format!(" (at {place})");
    }
    let thread = position(shape.launch.block, thread as u64);
    Err(Box::new(Fault {
        kind,
        kernel: kernel.into(),
        workgroup,
        thread,
        message,
        position: place.map(Into::into),
        printed: grid.world.printed,
    }))
}

impl<'g, 'a> Grid<'g, 'a> {
    fn new(shape: &'g Shape<'a>, world: World<'a>, meter: &'g Meter, role: Role<'g>) -> Self {
        Self { shape, world, running: Vec::new(), idle: Vec::new(), started: 0, meter, role }
    }

    fn run(&mut self) -> Result<(), Stopped> {
        let (mut wanted, mut spinning_rounds, mut last_advance) = (1, 0, 0);
        let (mut stuck_rounds, mut stalled_rounds) = (0, 0);
        loop {
            match self.role {
                Role::Member(team) if self.world.progress.needs_order || team.has_failed() => {
                    team.fail();
                    return Ok(());
                }
                Role::Sampling if self.running.is_empty() && self.world.clock >= SAMPLE_STEPS => self.share(),
                _ => {}
            }
            let started = self.started;
            self.admit(wanted)?;
            if self.running.is_empty() {
                return Ok(());
            }
            for cluster in &mut self.running {
                cluster.run(self.shape, &mut self.world)?;
            }
            for ended in self.running.extract_if(.., |cluster| cluster.has_ended()) {
                self.meter.ended.fetch_add(self.shape.cluster_workgroups() as u64, Relaxed);
                self.idle.push(ended);
            }

            let advance = std::mem::take(&mut self.world.progress.advance);
            let spun_at = self.world.progress.spun_at.take();
            let has_worked = std::mem::take(&mut self.world.progress.has_worked);
            let has_moved = has_worked || advance > Advance::None || self.started > started;
            stuck_rounds = if has_moved { 0 } else { STUCK_ROUNDS.min(stuck_rounds + 1) };
            self.world.progress.frees_lanes |= self.shape.frees_stuck_lanes && stuck_rounds == STUCK_ROUNDS;
            let stalled = self.world.progress.stalled.take().filter(|_| !has_moved && spun_at.is_none());
            stalled_rounds = stalled.map_or(0, |_| stalled_rounds + 1);
            if let Some((actor, stall)) = stalled.filter(|_| stalled_rounds == DEADLOCKED_ROUNDS) {
                return Err(self.deadlock(actor, stall));
            }
            last_advance =
                if advance > Advance::None || spun_at.is_none() { self.world.clock } else { last_advance };
            match spun_at {
                _ if self.running.is_empty() => (wanted, spinning_rounds) = (1, 0),
                // Half, so that this comes before any one workgroup reaches its own limit.
                Some(site) if self.world.clock - last_advance > self.shape.step_limit / 2 => {
                    return Err(self.stalled(site));
                }
                Some(_) if advance < Advance::Global || spinning_rounds == BUSY_ROUNDS => {
                    (wanted, spinning_rounds) = (self.shape.resident_clusters.min(2 * wanted), 0);
                }
                Some(_) => spinning_rounds += 1,
                None => {}
            }
        }
    }

    /// A fault in a team is dropped too. It comes again in order, where it is the first.
    fn share(&mut self) {
        let (meter, left, ended) = (self.meter, self.started..self.count(), self.meter.ended.load(Relaxed));
        let is_done = !self.world.progress.needs_order
            && team::run(self.shape, &mut self.world, left, |shape, world, team| {
                if Grid::new(shape, world, meter, Role::Member(team)).run().is_err() {
                    team.fail();
                }
            })
            .is_some();
        if is_done {
            self.started = self.count();
        } else {
            meter.ended.store(ended, Relaxed);
        }
        self.role = Role::Alone;
    }

    fn count(&self) -> u64 {
        volume(self.shape.cluster_counts()) as u64
    }

    fn admit(&mut self, wanted: usize) -> Result<(), Stopped> {
        while self.running.len() < wanted && self.started < self.count() {
            let mut cluster = match self.idle.pop() {
                Some(cluster) => cluster,
                None if self.world.budget.is_half_spent() => break,
                None => {
                    let spent = self.world.budget.spend(Cluster::bytes(self.shape));
                    spent.map_err(|stop| Stopped { workgroup: [0; 3], thread: 0, site: None, stop })?;
                    Cluster::new(self.shape, self.running.len())
                }
            };
            let (count, resident) = (self.count(), self.shape.resident_clusters);
            let number = match self.role {
                Role::Member(team) => team.take(),
                Role::Sampling | Role::Alone => {
                    Some(self.world.order.next_cluster(self.started, count, resident))
                }
            };
            let Some(number) = number else { break };
            cluster.start(self.shape, &mut self.world, number)?;
            self.running.push(cluster);
            self.started += 1;
        }
        Ok(())
    }

    fn deadlock(&mut self, actor: Actor, stall: Stall) -> Stopped {
        if let Some(((address, bytes), observer)) = stall.bytes_left().zip(self.world.observer.as_mut()) {
            observer.observe(&actor, &Event::Mistake(Mistake::BytesLeft { address, bytes }));
        }
        let message = match stall {
            Stall::Phase(address, barrier) => {
                let Array { address: start, name, .. } = Array::below(self.shape, address);
                format!(
                    "a phase of the mbarrier at offset {} of {name} can never complete: its count of missing arrivals is {}, and \
                     its count of bytes is {}",
                    address - start,
                    barrier.pending,
                    barrier.bytes
                )
            }
            Stall::Registers(count) => format!(
                "the workgroup asks for at least {count} registers, and the processor has {}; lower a budget",
                self.shape.processor_registers
            ),
            Stall::Columns(count) => {
                format!("tensor memory has no {count} columns left, and nothing frees any")
            }
        };
        let thread = actor.subgroup * self.shape.subgroup_size + actor.lanes.first();
        Stopped {
            workgroup: actor.workgroup.position,
            thread,
            site: Some(actor.site),
            stop: Stop(FaultKind::Deadlock, message),
        }
    }

    fn stalled(&self, site: u32) -> Stopped {
        let (size, limit) = (volume(self.shape.cluster_size) as u64, self.shape.step_limit);
        let (resident, waiting) = (self.running.len() as u64 * size, (self.count() - self.started) * size);
        let advice = if waiting > 0 {
            let holder = if self.running.len() < self.shape.resident_clusters { "simulator" } else { "chip" };
            format!(
                "{waiting} workgroups cannot start, since the {holder} holds only {resident} at once; launch fewer"
            )
        } else if self.shape.lanes == LaneProgress::LockStep {
            "look for an endless loop, or for lanes that wait for others of their subgroup, which runs in lock step".into()
        } else {
            "look for an endless loop, or raise the limit".into()
        };
        let message = format!(
            "threads wait for memory that nothing changes, and would run past the step limit of {limit}; {advice}"
        );
        Stopped { site: Some(site), ..self.running[0].blame(Stop(FaultKind::StepLimit, message)) }
    }
}
