//! Happens-before: how barriers, fences and atomics hand on what threads know.
//!
//! Time is one counter. An access has its subgroup's epoch, and whatever hands on knowledge starts a new one.

mod barriers;

use super::{
    clock::{Clock, Retained, Threads, Time},
    view::{LEVELS, Numbering, Release, Views, levels, threads_of},
};
use crate::sim::{
    code::{
        access::{Access, Ordering, Scope, Space, owner_of},
        instruction::Op,
        lanes::Lanes,
        work::Work,
    },
    machine::{
        event::Actor,
        shape::{LaneProgress, Shape},
    },
};
use barriers::{BarrierName, Brought};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};

const WRITES_BETWEEN_SWEEPS: usize = 4096;

/// What has been released at each address: by level, with the unit that may acquire it.
type Releases = FxHashMap<u64, [(u32, Clock); LEVELS]>;

#[derive(Default)]
pub struct Subgroup {
    pub id: u32,
    pub epoch: Time,
    /// Later than each of its accesses.
    pub accessed_until: Time,
    pub views: Views,
    /// The lanes that exited before a barrier of the others, in lock step.
    pub left_early: Lanes,
    all: Lanes,
    live: Lanes,
    /// In lock step: the lanes that run now, and until when others ran together.
    running: Lanes,
    company: Vec<(Lanes, Time)>,
    /// What each completed barrier has for it, and whether all of the workgroup get that.
    tickets: BTreeMap<BarrierName, (Brought, bool)>,
}

impl Subgroup {
    /// What some lanes did before a time.
    fn past(&self, lanes: Lanes, time: Time) -> Clock {
        Clock::of_some(threads_of(self.id), if lanes == self.all { u64::MAX } else { lanes.0 }, time)
    }

    /// The same with all that they know.
    fn knowledge(&self, lanes: Lanes, time: Time) -> Clock {
        self.views.among(lanes).fold(self.past(lanes, time), |all, (_, view)| all.join(&view.clock))
    }

    /// What some lanes hand on by a fence that they have passed.
    fn released(&self, lanes: Lanes, release: &Release) -> Clock {
        self.past(lanes, release.time).join(&release.clock)
    }

    /// Whether a lane has run together with one that runs now since a time.
    pub fn has_rejoined(&self, lane: usize, since: Time) -> bool {
        let is_with = |lanes: Lanes| lanes.contains(lane) && !lanes.among(self.running).is_empty();
        is_with(self.running) || self.company.iter().any(|&(lanes, until)| until > since && is_with(lanes))
    }
}

#[derive(Default)]
struct Workgroup {
    subgroups: Vec<Subgroup>,
    /// What the arrivals have brought, and their slots and numbers. A cluster's are in its first workgroup.
    barriers: BTreeMap<BarrierName, (Brought, Vec<(usize, usize)>)>,
    releases: Releases,
}

pub struct Order<'a> {
    shape: &'a Shape<'a>,
    pub numbering: Numbering,
    now: Time,
    workgroups: Vec<Workgroup>,
    releases: Releases,
    /// The levels that are the scope of some read or fence of the module.
    is_acquired: [bool; LEVELS],
    /// The releases since the last sweep.
    writes: usize,
}

impl<'a> Order<'a> {
    pub fn new(shape: &'a Shape<'a>, numbering: Numbering) -> Self {
        let mut is_acquired = [false; LEVELS];
        for instruction in shape.module.functions.iter().flat_map(|function| &function.code) {
            let scope = match instruction.op {
                Op::Load(access) | Op::Atomic(access, _) | Op::Work(Work::Test(access)) => access.scope,
                Op::Fence(ordering, scope) if ordering.acquires() => scope,
                _ => continue,
            };
            levels(scope).last().into_iter().for_each(|level| is_acquired[level] = true);
        }
        let (workgroups, releases) = Default::default();
        Self { shape, numbering, now: 0, workgroups, releases, is_acquired, writes: 0 }
    }

    /// Now and then forgets the subgroups that have ended and of which no access is `recorded`, so that memory does
    /// not grow with the grid.
    pub fn forget(&mut self, recorded: impl ExactSizeIterator<Item = u32>) {
        if self.writes < WRITES_BETWEEN_SWEEPS.max(recorded.len() / 32 + self.releases.len()) {
            return;
        }
        let running = self.workgroups.iter().flat_map(|it| &it.subgroups).map(|it| it.id);
        let starts: BTreeSet<_> = recorded
            .chain(running)
            .collect::<FxHashSet<_>>()
            .into_iter()
            .map(|id| threads_of(id).start)
            .collect();
        let matters = |Threads { start, bits }| {
            starts
                .range(Threads::around(start, threads_of(0).bits).start..start + (1 << bits))
                .next()
                .is_some()
        };
        let mut done = Retained::default();
        self.releases
            .values_mut()
            .flatten()
            .for_each(|(_, clock)| *clock = clock.retain(&matters, &mut done));
        self.writes = 0;
    }

    #[inline(always)]
    pub fn subgroup(&mut self, actor: &Actor) -> &mut Subgroup {
        &mut self.workgroups[actor.workgroup.slot].subgroups[actor.subgroup]
    }

    /// The subgroup that has an id, if it is in the actor's workgroup.
    pub fn neighbour(&self, actor: &Actor, id: u32) -> Option<&Subgroup> {
        let (workgroup, subgroup) = self.numbering.split(id);
        (workgroup == actor.workgroup.number)
            .then(|| &self.workgroups[actor.workgroup.slot].subgroups[subgroup])
    }

    /// That of the workgroup of the actor's cluster that has a rank, or else its own.
    #[inline(always)]
    pub fn slot_of(&self, actor: &Actor, rank: Option<usize>) -> usize {
        let own = actor.workgroup.slot;
        rank.map_or(own, |rank| own - own % self.numbering.cluster_workgroups as usize + rank)
    }

    /// What the actor's lanes have done and know.
    pub fn all_before(&mut self, actor: &Actor) -> Clock {
        let now = self.tick(actor);
        self.subgroup(actor).knowledge(actor.lanes, now)
    }

    /// Starts a new epoch of the actor's subgroup.
    pub fn tick(&mut self, actor: &Actor) -> Time {
        self.now += 1;
        self.subgroup(actor).epoch = self.now;
        self.now
    }

    pub fn start(&mut self, actor: &Actor) {
        let (shape, slot) = (self.shape, actor.workgroup.slot);
        self.workgroups.resize_with(self.workgroups.len().max(slot + 1), Workgroup::default);
        let Workgroup { subgroups, barriers, releases } = &mut self.workgroups[slot];
        barriers.clear();
        releases.clear();
        subgroups.resize_with(shape.workgroup_subgroups(), Subgroup::default);
        for (number, subgroup) in subgroups.iter_mut().enumerate() {
            let all = Lanes::below(shape.subgroup_threads(number));
            let (id, mut views) =
                (self.numbering.id(actor.workgroup.number, number), std::mem::take(&mut subgroup.views));
            views.reset(all);
            *subgroup =
                Subgroup { id, epoch: self.now, views, all, live: all, running: all, ..Subgroup::default() };
        }
    }

    /// These lanes run now.
    #[inline(always)]
    pub fn run(&mut self, actor: &Actor, lanes: Lanes) {
        if self.shape.lanes == LaneProgress::LockStep && self.subgroup(actor).running != lanes {
            let (now, subgroup) = (self.tick(actor), self.subgroup(actor));
            let last = std::mem::replace(&mut subgroup.running, lanes);
            subgroup.company.retain(|(earlier, _)| !earlier.without(last).is_empty());
            subgroup.company.push((last, now));
        }
    }

    pub fn exit(&mut self, actor: &Actor) {
        let subgroup = self.subgroup(actor);
        subgroup.live = subgroup.live.without(actor.lanes);
    }

    pub fn subgroup_barrier(&mut self, actor: &Actor) {
        let (now, numbering, subgroup) = (self.tick(actor), self.numbering, self.subgroup(actor));
        let (clock, id) = (subgroup.knowledge(actor.lanes, now), subgroup.id);
        subgroup.views.change(actor.lanes, |view| view.learn(&clock, numbering, id));
    }

    /// A shuffle or a vote orders none of the lanes' own accesses. It does hand on what one of them has acquired, as
    /// cooperative groups expect where one lane waits for its subgroup.
    pub fn exchange(&mut self, actor: &Actor) {
        let (numbering, Subgroup { id, views, .. }) = (self.numbering, self.subgroup(actor));
        if views.among(actor.lanes).nth(1).is_some() {
            let clock =
                views.among(actor.lanes).fold(Clock::default(), |all, (_, view)| all.join(&view.clock));
            views.change(actor.lanes, |view| view.learn(&clock, numbering, *id));
        }
    }

    pub fn fence(&mut self, actor: &Actor, ordering: Ordering, scope: Scope) {
        let (time, numbering, subgroup) = (self.tick(actor), self.numbering, self.subgroup(actor));
        let id = subgroup.id;
        subgroup.views.change(actor.lanes, |view| {
            for level in levels(scope).filter(|_| ordering.acquires()) {
                let offered = std::mem::take(&mut view.offered[level]);
                if !offered.is_empty() {
                    view.learn(&offered, numbering, id);
                }
            }
            if ordering.releases() {
                view.released[levels(scope)].fill(Some(Release { clock: view.clock.clone(), time }));
            }
        });
    }

    /// Those of the memory that a place is in, and its address there.
    fn releases(&mut self, actor: &Actor, (space, address): (Space, u64)) -> (&mut Releases, u64) {
        let (rank, address) = owner_of(address);
        let slot = self.slot_of(actor, rank);
        (
            if space == Space::Shared { &mut self.workgroups[slot].releases } else { &mut self.releases },
            address,
        )
    }

    /// The actor's lanes read one address other than plainly.
    pub fn read(&mut self, actor: &Actor, access: Access, place: (Space, u64)) {
        let (releases, address) = self.releases(actor, place);
        let Some(found) = releases.get(&address).cloned() else { return };
        let (numbering, subgroup) = (self.numbering, self.subgroup(actor));
        let id = subgroup.id;
        subgroup.views.change(actor.lanes, |view| {
            for level in levels(access.scope).filter(|&level| found[level].0 == numbering.unit(level, id)) {
                match access.ordering.acquires() {
                    true => view.learn(&found[level].1, numbering, id),
                    false => view.offered[level] = view.offered[level].join(&found[level].1),
                }
            }
        });
    }

    /// A store ends the sequence of releases at its address, which an update goes on with.
    pub fn overwrite(&mut self, actor: &Actor, place: (Space, u64)) {
        let (releases, address) = self.releases(actor, place);
        releases.remove(&address);
    }

    /// The actor's lanes, which know the same, write one address other than plainly.
    pub fn write(&mut self, actor: &Actor, access: Access, place: (Space, u64)) {
        let now = access.ordering.releases().then(|| self.tick(actor));
        let (numbering, is_acquired, subgroup) = (self.numbering, self.is_acquired, self.subgroup(actor));
        let (id, (_, view), reach) =
            (subgroup.id, subgroup.views.of(actor.lanes.first()), levels(access.scope));
        let release = |level: usize| match now.filter(|_| reach.contains(&level)) {
            Some(time) => Some((&view.clock, time)),
            None => view.released[..reach.end].get(level)?.as_ref().map(|it| (&it.clock, it.time)),
        };
        // A reader looks at each level up to its own, so one that a wider release covers is only for narrow readers.
        let clocks: [_; LEVELS] = std::array::from_fn(|level| {
            let (clock, time) = release(level)?;
            let is_needed = is_acquired[level] || release(level + 1).is_none_or(|(_, wider)| wider < time);
            is_needed.then(|| subgroup.past(actor.lanes, time).join(clock))
        });
        for (level, clock) in (0..).zip(clocks).filter_map(|(level, clock)| Some((level, clock?))) {
            let (releases, address) = self.releases(actor, place);
            let (unit, kept) = &mut releases.entry(address).or_default()[level];
            let own_unit = numbering.unit(level, id);
            (*kept, *unit) = (if *unit == own_unit { clock.join(kept) } else { clock }, own_unit);
            self.writes += 1;
        }
    }

    pub fn bytes(&self) -> usize {
        self.releases.capacity() * size_of::<(u64, [(u32, Clock); LEVELS])>()
    }
}
