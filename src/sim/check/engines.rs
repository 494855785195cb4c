//! Orders the work of the engines against itself and against the threads' accesses.
//!
//! Work is over for a thread that has waited for it, or that knows of another thread's wait.

use super::{
    clock::{Clock, Time},
    finding::FindingKind,
    log::{Key, Log, Who},
    ordering::Order,
    races::Races,
    shadow::{Action, Record, WORD},
    view::{View, threads_of},
};
use crate::sim::{
    code::{
        access::{Direction, Space, owner_of},
        lanes::Lanes,
    },
    machine::event::{Accessed, Actor, Agent, Effect, Queue, Started, Ticket, Units},
    ops::{matrix::columns::COLUMNS, tensor_map::UNIT},
};
use rustc_hash::{FxHashMap, FxHashSet};

/// The fences of one subgroup that are told apart. Earlier ones count as known to all.
const MOST_FENCES: usize = 64;

/// Some lanes of a subgroup at a time.
#[derive(Clone, Copy)]
struct Moment {
    subgroup: u32,
    lanes: Lanes,
    time: Time,
}

/// One who asks whether something is over: any of these lanes, which know the same.
#[derive(Clone, Copy)]
struct Asker<'v> {
    subgroup: u32,
    lanes: Lanes,
    view: &'v View,
}

impl Asker<'_> {
    /// The lanes of a moment that it does not come after.
    fn unseen(self, Moment { subgroup, lanes, time }: Moment) -> Lanes {
        self.view.unseen(
            subgroup,
            if subgroup == self.subgroup { lanes.without(self.lanes) } else { lanes },
            time,
        )
    }

    fn knows(self, moment: Moment) -> bool {
        self.unseen(moment) != moment.lanes
    }
}

#[derive(Clone, Copy)]
struct Use {
    ticket: Ticket,
    who: Who,
    agent: Agent,
    direction: Direction,
}

/// Of one unit of memory: the last write, and since then the last read of each queue.
type Uses = Vec<Use>;

#[derive(Default)]
struct Workgroup {
    shared: FxHashMap<u64, Uses>,
    columns: FxHashMap<u64, Uses>,
    /// By queue and subgroup, in order: up to which number it has waited.
    waits: FxHashMap<Queue, FxHashMap<u32, Vec<(u64, Moment)>>>,
    /// By subgroup, in order: its proxy fences, with all that came before each.
    fences: FxHashMap<u32, Vec<(Moment, Clock)>>,
}

#[derive(Default)]
pub struct Engines {
    /// By slot.
    workgroups: Vec<Workgroup>,
    /// Compilers put no proxy fence after `cp.async`, and their kernels are right.
    sites_of_copies: FxHashSet<u32>,
}

fn now(order: &mut Order, actor: &Actor) -> Moment {
    let subgroup = order.subgroup(actor);
    subgroup.accessed_until = subgroup.epoch + 1;
    Moment { subgroup: subgroup.id, lanes: actor.lanes, time: subgroup.epoch }
}

impl Engines {
    pub fn start(&mut self, slot: usize) {
        self.workgroups.resize_with(self.workgroups.len().max(slot + 1), Workgroup::default);
        self.workgroups[slot] = Workgroup::default();
    }

    pub fn wait(&mut self, order: &mut Order, actor: &Actor, ticket: Ticket) {
        let moment = now(order, actor);
        let queue =
            self.workgroups[order.slot_of(actor, Some(ticket.rank))].waits.entry(ticket.queue).or_default();
        let waits = queue.entry(moment.subgroup).or_default();
        let is_known =
            |last: &(u64, Moment)| last.0 >= ticket.number && moment.lanes.without(last.1.lanes).is_empty();
        if !waits.last().is_some_and(is_known) {
            waits.push((ticket.number, moment));
        }
    }

    pub fn fence(&mut self, order: &mut Order, actor: &Actor) {
        let (clock, moment) = (order.all_before(actor), now(order, actor));
        let fences = self.workgroups[actor.workgroup.slot].fences.entry(moment.subgroup).or_default();
        fences
            .push((moment, fences.last().map_or_else(|| clock.clone(), |(_, earlier)| earlier.join(&clock))));
        if fences.len() > MOST_FENCES {
            fences.remove(0);
        }
    }

    fn is_over(&self, first_slot: usize, asker: Asker, ticket: Ticket) -> bool {
        let mut by_subgroup = self.workgroups[first_slot + ticket.rank]
            .waits
            .get(&ticket.queue)
            .into_iter()
            .flat_map(FxHashMap::values);
        by_subgroup.any(|waits| {
            let late_enough = &waits[waits.partition_point(|(number, _)| *number < ticket.number)..];
            late_enough.iter().any(|&(_, moment)| asker.knows(moment))
        })
    }

    /// An earlier use that a new access does not come after. `over` remembers the last that it did.
    fn conflict(
        &self,
        first_slot: usize,
        asker: Asker,
        uses: &Uses,
        direction: Direction,
        over: &mut Vec<Ticket>,
    ) -> Option<Use> {
        let has_reads = uses.iter().any(|old| old.direction == Direction::Read);
        // The reads came after the write.
        let rivals =
            if direction == Direction::Write && has_reads { Direction::Read } else { Direction::Write };
        uses.iter().copied().filter(|old| old.direction == rivals).find(|old| {
            let covers = |it: &Ticket| {
                (it.rank, it.queue) == (old.ticket.rank, old.ticket.queue) && it.number >= old.ticket.number
            };
            let is_new = !over.iter().any(covers);
            let is_over = !is_new || self.is_over(first_slot, asker, old.ticket);
            over.extend((is_new && is_over).then_some(old.ticket));
            !is_over
        })
    }

    /// A thread's own access.
    pub fn access(&mut self, order: &mut Order, log: &mut Log, actor: &Actor, accessed: &Accessed) {
        if accessed.effect == Effect::Promised {
            self.sites_of_copies.insert(actor.site);
        }
        let first_slot = order.slot_of(actor, Some(0));
        let cluster = &self.workgroups[first_slot..][..log.shape.cluster_workgroups()];
        if accessed.effect == Effect::Landed || cluster.iter().all(|it| it.shared.is_empty()) {
            return;
        }
        let direction = if accessed.effect == Effect::Plain(Direction::Read) {
            Direction::Read
        } else {
            Direction::Write
        };
        for lane in actor.lanes {
            let (Space::Shared, address) = accessed.access.space.locate(accessed.addresses[lane]) else {
                continue;
            };
            let (rank, address) = owner_of(address);
            let (units, subgroup) =
                (&self.workgroups[order.slot_of(actor, rank)].shared, order.subgroup(actor));
            let asker =
                Asker { subgroup: subgroup.id, lanes: Lanes::only(lane), view: &subgroup.views.of(lane).1 };
            for unit in address / UNIT..(address + accessed.bytes).div_ceil(UNIT) {
                let old = units
                    .get(&unit)
                    .and_then(|uses| self.conflict(first_slot, asker, uses, direction, &mut Vec::new()));
                if let Some(old) = old {
                    let place = |log: &Log| log.place(Space::Shared, address.max(unit * UNIT));
                    tell_unfinished(
                        log,
                        old,
                        (Who::of(actor, lane), format!("{direction}s")),
                        Memory::Shared,
                        place,
                    );
                    break;
                }
            }
        }
    }

    pub fn begin(
        &mut self,
        order: &mut Order,
        races: &mut Races,
        log: &mut Log,
        actor: &Actor,
        started: &Started,
    ) {
        let (&Started { ticket, agent, direction, units }, lane) = (started, actor.lanes.first());
        let (memory, slot, numbers): (_, _, Vec<_>) = match units {
            Units::Shared(rank, units) => (
                Memory::Shared,
                order.slot_of(actor, Some(rank)),
                units.iter().map(|unit| unit / UNIT).collect(),
            ),
            Units::Columns(bands) => (Memory::Tensor, actor.workgroup.slot, bands.into()),
        };
        let (first_slot, numbering, new) = (
            order.slot_of(actor, Some(0)),
            order.numbering,
            Use { ticket, who: Who::of(actor, lane), agent, direction },
        );
        let subgroup = order.subgroup(actor);
        let asker = Asker { subgroup: subgroup.id, lanes: actor.lanes, view: &subgroup.views.of(lane).1 };
        let place = |number: u64| {
            move |log: &Log| match memory {
                Memory::Shared => log.place(Space::Shared, number * UNIT),
                Memory::Tensor => format!("column {} of tensor memory", number % COLUMNS as u64),
            }
        };

        // One thread's products into tensor memory run in order.
        let mut over = Vec::from_iter(matches!(ticket.queue, Queue::Products(_)).then_some(ticket));
        let uses = self.workgroups[slot].of(memory);
        let mut conflicts = numbers.iter().filter_map(|&it| {
            Some((it, self.conflict(first_slot, asker, uses.get(&it)?, direction, &mut over)?))
        });
        if let Some((number, old)) = conflicts.next() {
            tell_unfinished(log, old, (new.who, new.verb()), memory, place(number));
        }

        // Only a read of shared memory needs a proxy fence.
        let fenced = match (memory, direction) {
            (Memory::Shared, Direction::Read) => {
                self.fenced(first_slot..first_slot + log.shape.cluster_workgroups(), asker)
            }
            _ => View::default(),
        };
        let judge = |old: &Record| {
            let moment = Moment { subgroup: old.subgroup, lanes: old.lanes, time: old.time };
            let is_after = asker.view.surely_follows(numbering, asker.subgroup, old.subgroup, old.time);
            let unseen = if is_after { Lanes::default() } else { asker.unseen(moment) };
            match old.action {
                Action::Read if direction == Direction::Read => None,
                Action::InFlight => Some((FindingKind::MissingWait, old.lanes)),
                Action::Read => (!unseen.is_empty()).then_some((FindingKind::EarlyReuse, unseen)),
                _ if !unseen.is_empty() => Some((FindingKind::Race, unseen)),
                _ if direction == Direction::Write
                    || fenced.clock.least(threads_of(old.subgroup)) > old.time =>
                {
                    None
                }
                _ if self.sites_of_copies.contains(&old.site) => None,
                _ => Some(fenced.unseen(old.subgroup, old.lanes, old.time))
                    .filter(|it| !it.is_empty())
                    .map(|it| (FindingKind::MissingFence, it)),
            }
        };
        let words = numbers
            .iter()
            .filter(|_| memory == Memory::Shared)
            .flat_map(|unit| unit * UNIT / WORD..(unit + 1) * UNIT / WORD);
        let shadow = races.shared(slot);
        let found = words
            .clone()
            .find_map(|word| shadow.records(word).find_map(|old| Some((word, *old, judge(old)?))));
        if let Some((word, old, (kind, lanes))) = found {
            let (workgroup, subgroup) = numbering.split(old.subgroup);
            let earlier = Who { workgroup, subgroup, lane: lanes.first(), site: old.site };
            tell_unordered(log, kind, (earlier, &old), new, place(word * WORD / UNIT));
        }
        // What comes later must come after this write, and so after those before it.
        words.filter(|_| direction == Direction::Write).for_each(|word| shadow.forget(word));

        let uses = match memory {
            Memory::Shared => &mut self.workgroups[slot].shared,
            Memory::Tensor => &mut self.workgroups[slot].columns,
        };
        for number in numbers {
            let uses = uses.entry(number).or_default();
            let is_replaced = |old: &Use| {
                old.direction == Direction::Read
                    && (old.ticket.rank, old.ticket.queue) == (ticket.rank, ticket.queue)
            };
            uses.retain(|old| direction == Direction::Read && !is_replaced(old));
            uses.extend((agent != Agent::Release).then_some(new));
        }
    }

    /// What came before the proxy fences that an asker knows of.
    fn fenced(&self, slots: std::ops::Range<usize>, asker: Asker) -> View {
        let mut fenced = View::default();
        for fences in self.workgroups[slots].iter().flat_map(|it| it.fences.values()) {
            let oldest = fences.first().filter(|_| fences.len() == MOST_FENCES);
            if let Some((_, clock)) = fences.iter().rfind(|(moment, _)| asker.knows(*moment)).or(oldest) {
                fenced.clock = fenced.clock.join(clock);
            }
        }
        fenced
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Memory {
    Shared,
    Tensor,
}

impl Workgroup {
    fn of(&self, memory: Memory) -> &FxHashMap<u64, Uses> {
        if memory == Memory::Shared { &self.shared } else { &self.columns }
    }
}

impl Use {
    fn noun(self) -> &'static str {
        match (self.agent, self.direction) {
            (Agent::Copy, _) => "a bulk copy",
            (Agent::Product, _) => "a matrix product",
            (Agent::Move, Direction::Read) => "a load",
            (Agent::Move, Direction::Write) => "a store",
            (Agent::Release, _) => "the freeing",
        }
    }

    fn verb(self) -> String {
        match self.agent {
            Agent::Release => "frees it".into(),
            _ => format!("starts {} that {}s it", self.noun(), self.direction),
        }
    }

    fn wait(self) -> &'static str {
        match self.ticket.queue {
            Queue::Barrier(_) => "wait for that phase of its mbarrier",
            Queue::Stores(_) => "commit it and wait for its group",
            Queue::Warpgroup(_) => "commit it and wait for its `wgmma` group",
            Queue::Products(_) => "commit it to an mbarrier and wait for that",
            Queue::Loads(_) => "wait with `tcgen05.wait::ld`",
            Queue::ColumnStores(_) => "wait with `tcgen05.wait::st`",
        }
    }
}

fn tell_unfinished(
    log: &mut Log,
    old: Use,
    new: (Who, String),
    memory: Memory,
    place: impl FnOnce(&Log) -> String,
) {
    let kind = match (old.direction, old.agent, memory) {
        (Direction::Read, ..) => FindingKind::EarlyReuse,
        (_, Agent::Product, Memory::Tensor) => FindingKind::AccumulatorInFlight,
        _ => FindingKind::MissingWait,
    };
    log.add(Key::new(kind, old.who.site, new.0.site), 1, |log| {
        let (place, noun, direction, wait) = (place(log), old.noun(), old.direction, old.wait());
        let message = format!("{place} is used while {noun} may still {direction} it; first {wait}, in this thread or in one that it then meets");
        (message, vec![(old.who, old.verb()), new])
    });
}

fn tell_unordered(
    log: &mut Log,
    kind: FindingKind,
    (earlier, old): (Who, &Record),
    new: Use,
    place: impl FnOnce(&Log) -> String,
) {
    log.add(Key::new(kind, earlier.site, new.who.site), 1, |log| {
        let (place, noun) = (place(log), new.noun());
        let message = match kind {
            FindingKind::MissingWait => format!("{noun} uses {place} while an asynchronous copy to it is under way; wait for the copy first"),
            FindingKind::MissingFence => format!("{noun} may not see what a thread wrote at {place}; put `fence.proxy.async` between them"),
            _ => format!("nothing orders {noun} after an access at {place}; let that thread arrive at a barrier that this one waits for"),
        };
        (message, vec![(earlier, old.verb()), (new.who, new.verb())])
    });
}
