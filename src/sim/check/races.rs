//! Compares each access of shared and global memory with those before it.

use super::{
    finding::{Checks, FindingKind},
    idioms::Idiom,
    log::{Key, Log, Who},
    ordering::Order,
    pages::pieces,
    promises::Promises,
    shadow::{Action, Record, Relation, Shadow, Visitor, WORD},
};
use crate::sim::{
    code::{
        access::{Direction, Ordering, Role, Scope, Space, owner_of},
        lanes::Lanes,
        module::Module,
        note::Provenance,
    },
    machine::{
        event::{Accessed, Actor, Effect},
        global::HEAP_ADDRESSES,
        shape::LaneProgress,
    },
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// Each costs time at every access of its word, and in global memory also space.
const SHARED_PEERS: u32 = 8;
const GLOBAL_PEERS: u32 = 4;

/// What the other checks lend to this one.
pub struct Context<'c, 'a> {
    pub order: &'c mut Order<'a>,
    pub promises: &'c Promises<'a>,
    pub log: &'c mut Log<'a>,
    /// That of the instruction that was issued last.
    pub idiom: Option<Idiom>,
}

pub struct Races {
    checks: Checks,
    /// The memory of AMD's library, whose order rests on lock step and on the host.
    of_library: Vec<Range<u64>>,
    global: Shadow,
    /// By the workgroup's slot.
    shared: Vec<Shadow>,
    found: Vec<(Record, Relation)>,
    /// The site of each subgroup's last read that was not plain, and the sites where lanes got stuck.
    last_polls: FxHashMap<(usize, usize), u32>,
    stuck_sites: FxHashSet<u32>,
    pub is_out_of_memory: bool,
}

/// One access by lanes that have the same address and know the same.
struct Visit<'v> {
    actor: &'v Actor,
    accessed: &'v Accessed<'v>,
    place: (Space, u64),
    record: Record,
    is_poll: bool,
}

impl Races {
    pub fn new(checks: Checks, module: &Module) -> Self {
        let (shared, found, last_polls, stuck_sites) = Default::default();
        let global = Shadow::new(GLOBAL_PEERS);
        let variables = module
            .variables
            .iter()
            .filter(|it| [module.hostcall_buffer, module.heap_state].contains(&Some(it.address)));
        let of_library = variables
            .map(|it| it.address..it.address + it.bytes)
            .chain(module.heap_state.map(|_| HEAP_ADDRESSES))
            .collect();
        Self { checks, of_library, global, shared, found, last_polls, stuck_sites, is_out_of_memory: false }
    }

    pub fn start(&mut self, slot: usize) {
        self.shared.resize_with(self.shared.len().max(slot + 1), || Shadow::new(SHARED_PEERS));
        self.shared[slot].clear();
    }

    pub fn shared(&mut self, slot: usize) -> &mut Shadow {
        &mut self.shared[slot]
    }

    pub fn bytes(&self) -> usize {
        self.global.bytes()
    }

    /// One for each record of global memory.
    pub fn subgroups(&self) -> impl ExactSizeIterator<Item = u32> {
        self.global.subgroups()
    }

    pub fn get_stuck(&mut self, actor: &Actor) {
        self.stuck_sites.extend(self.last_polls.get(&(actor.workgroup.slot, actor.subgroup)));
    }

    pub fn access(&mut self, c: &mut Context, actor: &Actor, accessed: &Accessed) {
        let &Accessed { access, effect, addresses, .. } = accessed;
        let (is_read, is_plain) =
            (effect == Effect::Plain(Direction::Read), access.ordering == Ordering::Plain);
        if matches!(access.space, Space::Constant | Space::Private)
            || is_read && c.idiom == Some(Idiom::Guess)
        {
            return;
        }
        let reads_atomically = !is_plain && (is_read || effect == Effect::Update);
        let is_poll = reads_atomically && c.log.shape.lanes == LaneProgress::LockStep && {
            self.last_polls.insert((actor.workgroup.slot, actor.subgroup), actor.site);
            self.stuck_sites.contains(&actor.site) || c.idiom == Some(Idiom::Poll)
        };
        // Neighbours that read or update one address count as one, unless it matters which of them changes what.
        let goes_together =
            is_read || effect == Effect::Update && access.role == Role::Ordinary && !access.may_be_widened;
        let mut rest = actor.lanes;
        for lane in actor.lanes.starting_at(accessed.first_lane) {
            let place @ (space, address) = access.space.locate(addresses[lane]);
            if !rest.contains(lane)
                || space == Space::Private
                || self.of_library.iter().any(|it| it.contains(&address))
            {
                continue;
            }
            let mut lanes = Lanes::only(lane);
            if goes_together && addresses.get(lane + 1) == Some(&addresses[lane]) {
                let is_alike = |other: usize| {
                    (addresses[other], accessed.origins[other]) == (addresses[lane], accessed.origins[lane])
                };
                lanes = rest.among(c.order.subgroup(actor).views.of(lane).0).those(is_alike);
            }
            rest = rest.without(lanes);
            let own = &Actor { lanes, ..*actor };
            if reads_atomically {
                c.order.read(own, access, place);
            }
            let action = match effect {
                Effect::Plain(Direction::Read) => Action::Read,
                Effect::Update if access.role == Role::CompareAndSwap && accessed.changed[lane] == 0 => {
                    Action::Read
                }
                Effect::Plain(Direction::Write) | Effect::Update | Effect::Landed => Action::Write,
                Effect::Promised => Action::InFlight,
            };
            let subgroup = c.order.subgroup(actor);
            subgroup.accessed_until = subgroup.epoch + 1;
            // Volatile is how threads wait for each other. It does not put their data in order.
            let is_data =
                c.idiom == Some(Idiom::Increment) || c.idiom == Some(Idiom::Data) && space == Space::Shared;
            let record = Record {
                lanes,
                time: subgroup.epoch,
                subgroup: subgroup.id,
                site: actor.site,
                next: 0,
                bytes: 0,
                action,
                scope: if is_plain || is_data && is_read { Scope::Thread } else { access.scope },
                provenance: Provenance::of(accessed.origins[lane]),
            };
            self.visit(c, &Visit { actor: own, accessed, place, record, is_poll });
            if !is_plain && !is_read {
                if effect != Effect::Update {
                    c.order.overwrite(own, place);
                }
                c.order.write(own, access, place);
                if lanes.len() > 1 {
                    c.order.read(own, access, place);
                }
            }
        }
    }

    #[inline(always)]
    fn visit(&mut self, c: &mut Context, visit: &Visit) {
        let &Visit { actor, accessed, place: (space, address), record, is_poll } = visit;
        let (lane, numbering, access) = (actor.lanes.first(), c.order.numbering, accessed.access);
        let (rank, address) = owner_of(address);
        let shadow = if space == Space::Shared {
            &mut self.shared[c.order.slot_of(actor, rank)]
        } else {
            &mut self.global
        };
        if !shadow.reserve((accessed.bytes / WORD) as usize + 2) {
            self.is_out_of_memory = true;
            return;
        }
        let mut visitor = Visitor {
            view: &c.order.subgroup(actor).views.of(lane).1,
            numbering,
            changed: 0,
            // Lanes that were stuck must still find the update that freed them.
            takes_ticket: c.idiom == Some(Idiom::Ticket)
                && accessed.effect == Effect::Update
                && self.stuck_sites.is_empty(),
            is_landing: accessed.effect == Effect::Landed,
            wants_all: is_poll || access.role == Role::Invariant || c.promises.may_alias(record.provenance),
        };
        let (changed, mut first) = (accessed.changed[lane].cast_signed(), None);
        for (start, length) in pieces(address, accessed.bytes, WORD) {
            let mut bytes = ((1 << length) - 1) << (start % WORD);
            visitor.changed = ((changed >> (start - address).min(63)) as u8) << (start % WORD);
            // A narrow atomic that was widened to its word leaves its neighbours alone.
            if access.may_be_widened && accessed.effect == Effect::Update {
                bytes &= visitor.changed;
            }
            if bytes != 0 {
                shadow.visit(start / WORD, Record { bytes, ..record }, &visitor, &mut self.found);
            }
            first = first.or((!self.found.is_empty()).then_some(start));
        }
        if let Some(start) = first {
            self.report(c, &Visit { place: (space, start), ..*visit });
        }
    }

    #[cold]
    fn report(&mut self, c: &mut Context, visit: &Visit) {
        let mut told = Vec::new();
        for (old, relation) in self.found.drain(..) {
            let Some((kind, lanes)) = judge(c, visit, &old, relation, self.checks) else { continue };
            let key = Key::new(kind, old.site, visit.actor.site);
            if !told.contains(&key) {
                told.push(key);
                tell(c, key, visit, &Record { lanes, ..old });
            }
        }
    }
}

/// What is wrong, if anything, and with which lanes of the earlier access.
fn judge(
    c: &mut Context,
    visit: &Visit,
    old: &Record,
    relation: Relation,
    checks: Checks,
) -> Option<(FindingKind, Lanes)> {
    let (actor, new) = (visit.actor, &visit.record);
    match relation {
        Relation::SameValue(lanes) => checks.same_value_stores.then_some((FindingKind::SameValueRace, lanes)),
        Relation::Unordered(lanes) => {
            let left = c.order.neighbour(actor, old.subgroup).map(|it| it.left_early.among(lanes));
            Some(
                left.filter(|left| !left.is_empty())
                    .map_or((FindingKind::Race, lanes), |left| (FindingKind::EarlyExit, left)),
            )
        }
        Relation::Dependent if visit.accessed.access.role == Role::Invariant => {
            Some((FindingKind::NeverWritten, old.lanes))
        }
        Relation::Dependent if c.promises.breaks_noalias(actor, old, new) => {
            Some((FindingKind::Noalias, old.lanes))
        }
        Relation::Dependent if visit.is_poll && old.writes() && old.subgroup == new.subgroup => {
            let subgroup = c.order.subgroup(actor);
            let apart = old.lanes.those(|lane| !subgroup.has_rejoined(lane, old.time));
            (!apart.is_empty()).then_some((FindingKind::LockStep, apart))
        }
        Relation::Dependent => None,
    }
}

fn tell(c: &mut Context, key: Key, visit: &Visit, old: &Record) {
    let (new, numbering, promises) = (&visit.record, c.order.numbering, c.promises);
    let (workgroup, subgroup) = numbering.split(old.subgroup);
    let lane = old.lanes.first();
    let others = if old.subgroup == new.subgroup { new.lanes.without(Lanes::only(lane)) } else { new.lanes };
    let own = Who::of(visit.actor, if others.is_empty() { lane } else { others.first() });
    c.log.add(key, new.lanes.len(), |log| {
        let place = log.place(visit.place.0, visit.place.1);
        let message = match key.kind {
            FindingKind::NeverWritten => format!("{place} is written, and then loaded as read-only; use a plain load"),
            FindingKind::Noalias => {
                let [first, second] = [old, new].map(|record| promises.name(record.provenance));
                format!("{first} and {second} both reach {place}, which is written; pass memory that is apart, or drop the promise")
            }
            FindingKind::LockStep => format!(
                "a lane waits at {place} for another of its subgroup, and on this target they run in lock step, so it can \
                 wait for ever; let one lane of the subgroup do it, or put the work inside the loop"
            ),
            FindingKind::EarlyExit => format!(
                "a lane uses {place} and exits, and on this target that can come after the barrier that the rest of its \
                 subgroup goes to; let it reach the barrier before it exits"
            ),
            FindingKind::SameValueRace => format!("two threads store the same value at {place} in no order; let one do it"),
            _ if old.action == Action::InFlight => {
                format!("{place} is used while an asynchronous copy to it is under way; wait for the copy first")
            }
            _ if old.scope.min(new.scope) > Scope::Thread => {
                format!("the scope of the atomics at {place} is too narrow to take in both threads; widen it")
            }
            _ => {
                let advice = match (old.subgroup == new.subgroup, workgroup == own.workgroup) {
                    (true, _) => "put a barrier between them, even within a subgroup, or use atomics",
                    (_, true) => "put a barrier between them, or use atomics",
                    _ => "use atomics, or release and acquire at the scope of the device",
                };
                format!("nothing orders two accesses at {place}; {advice}")
            }
        };
        (message, vec![(Who { workgroup, subgroup, lane, site: old.site }, old.verb()), (own, new.verb())])
    });
}
