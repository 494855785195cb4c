//! For each word of a memory, the accesses that a later one could still race with.

use super::{
    clock::Time,
    pages::{PAGE, Pages},
    view::{Numbering, View},
};
use crate::sim::code::{access::Scope, lanes::Lanes, note::Provenance};

pub const WORD: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read,
    Write,
    /// A write of the value that another thread wrote, in no order.
    Twin,
    /// An asynchronous copy that has yet to land.
    InFlight,
}

/// An access of one word by some lanes of a subgroup.
#[derive(Clone, Copy)]
pub struct Record {
    pub lanes: Lanes,
    pub time: Time,
    pub subgroup: u32,
    pub site: u32,
    /// The next older record of the word, counted from 1.
    pub next: u32,
    /// A bit for each byte of the word.
    pub bytes: u8,
    pub action: Action,
    /// That of one thread, unless it is atomic.
    pub scope: Scope,
    pub provenance: Provenance,
}

impl Record {
    pub fn writes(&self) -> bool {
        self.action != Action::Read
    }

    pub fn verb(&self) -> String {
        let verb = match self.action {
            Action::Read => "reads",
            Action::Write | Action::Twin => "writes",
            Action::InFlight => "starts to copy",
        };
        match self.scope {
            Scope::Thread => verb.into(),
            scope => {
                format!("{verb} atomically, at the scope of the {}", format!("{scope:?}").to_lowercase())
            }
        }
    }

    #[inline(always)]
    fn is_like(&self, other: &Self) -> bool {
        let all = |it: &Self| (it.subgroup, it.time, it.site, it.bytes, it.action, it.scope, it.provenance);
        all(self) == all(other)
    }

    /// Whether all that could race with an earlier access could race with this one.
    #[inline(always)]
    fn replaces(&self, earlier: &Self) -> bool {
        self.scope <= earlier.scope
            && (self.writes() || !earlier.writes() && self.provenance == earlier.provenance)
    }

    /// Forgets the bytes that a later access stands for, in the lanes that it follows.
    #[inline(always)]
    fn yield_to(&mut self, later: &Self, followed: Lanes) {
        if self.lanes.without(followed).is_empty() {
            self.bytes &= !later.bytes;
        } else if self.bytes & !later.bytes == 0 {
            self.lanes = self.lanes.without(followed);
        }
    }
}

/// How a new access stands to an earlier one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    /// Nothing orders it after these lanes of the earlier one.
    Unordered(Lanes),
    SameValue(Lanes),
    /// One of them writes, and they do not race.
    Dependent,
}

/// What the accessing lanes know, and what they do beyond their [`Record`].
pub struct Visitor<'v> {
    pub view: &'v View,
    pub numbering: Numbering,
    /// The bytes of the word that a write changed.
    pub changed: u8,
    pub is_landing: bool,
    /// Whether it is an update whose thread looks at the result, and so comes after the updates before it.
    pub takes_ticket: bool,
    /// Whether to tell of each [`Relation::Dependent`].
    pub wants_all: bool,
}

struct Heads([u32; PAGE as usize]);

impl Default for Heads {
    fn default() -> Self {
        Self([0; _])
    }
}

pub struct Shadow {
    heads: Pages<Heads>,
    records: Vec<Record>,
    free: u32,
    /// The most reads, or atomics, that a word keeps side by side: the oldest and the latest.
    most_peers: u32,
}

impl Shadow {
    pub fn new(most_peers: u32) -> Self {
        Self { heads: Pages::default(), records: Vec::new(), free: 0, most_peers }
    }

    pub fn clear(&mut self) {
        self.heads.clear();
        self.records.clear();
        self.free = 0;
    }

    pub fn bytes(&self) -> usize {
        self.heads.bytes() + size_of_val(&self.records[..])
    }

    /// Those of its records, and of some that it had.
    pub fn subgroups(&self) -> impl ExactSizeIterator<Item = u32> {
        self.records.iter().map(|record| record.subgroup)
    }

    /// Those of a word, the newest first.
    pub fn records(&self, word: u64) -> impl Iterator<Item = &Record> {
        let at = |number: u32| self.records.get((number as usize).checked_sub(1)?);
        let head = self.heads.get(word).map_or(0, |Heads(heads)| heads[(word % PAGE) as usize]);
        std::iter::successors(at(head), move |record| at(record.next))
    }

    pub fn forget(&mut self, word: u64) {
        let Some(Heads(heads)) = self.heads.existing(word) else { return };
        let mut at = std::mem::take(&mut heads[(word % PAGE) as usize]);
        while at != 0 {
            (at, self.free) = (std::mem::replace(&mut self.records[at as usize - 1].next, self.free), at);
        }
    }

    /// Makes room for an access of so many words. False if the host has none.
    pub fn reserve(&mut self, words: usize) -> bool {
        self.records.try_reserve(words).is_ok()
    }

    /// Records an access, and adds to `found` what is remarkable about those before it.
    #[inline]
    pub fn visit(
        &mut self,
        word: u64,
        mut new: Record,
        visitor: &Visitor,
        found: &mut Vec<(Record, Relation)>,
    ) {
        let (Heads(heads), index) = self.heads.at(word);
        let (head, first_found) = (&mut heads[index], found.len());
        let (mut at, mut previous) = (*head, 0);
        let (mut like, mut peers, mut oldest, mut knows_value) = (0, 0, [(0, 0); 2], false);
        while at != 0 {
            let old = &mut self.records[at as usize - 1];
            if old.bytes & new.bytes != 0 {
                knows_value |= old.action == Action::Twin && visitor.follows_some(old, &new);
                let is_peer = visitor.meet(old, &mut new, found);
                if old.is_like(&new) {
                    like = at;
                } else if is_peer && old.bytes != 0 && old.writes() == new.writes() {
                    (peers, oldest) = (peers + 1, [(previous, at), oldest[0]]);
                }
            }
            let next = old.next;
            if old.bytes == 0 {
                (old.next, self.free) = (self.free, at);
                *(if previous == 0 { &mut *head } else { &mut self.records[previous as usize - 1].next }) =
                    next;
            } else {
                previous = at;
            }
            at = next;
        }
        if found.len() > first_found && (new.action == Action::Twin || knows_value && !new.writes()) {
            // Whichever of the equal stores a read sees, it gets the same.
            let harmless = if new.writes() { Action::Read } else { Action::Twin };
            found
                .extract_if(first_found.., |(old, how)| old.action == harmless && *how != Relation::Dependent)
                .count();
        }
        if like != 0 {
            let old = &mut self.records[like as usize - 1];
            old.lanes = old.lanes.with(new.lanes);
            return;
        }
        // Newer peers come before the second oldest, so it is not the head.
        if let (before, evicted) = oldest[1]
            && peers >= self.most_peers
        {
            let next = std::mem::replace(&mut self.records[evicted as usize - 1].next, self.free);
            (self.records[before as usize - 1].next, self.free) = (next, evicted);
        }
        new.next = *head;
        if self.free == 0 {
            self.records.push(new);
            *head = self.records.len() as u32;
        } else {
            *head = self.free;
            self.free = std::mem::replace(&mut self.records[self.free as usize - 1], new).next;
        }
    }
}

impl Visitor<'_> {
    /// The lanes of an earlier access that every new lane comes after, by the order of its own program.
    #[inline(always)]
    fn own(old: &Record, new: &Record) -> Lanes {
        if old.subgroup == new.subgroup && new.lanes.0.is_power_of_two() {
            new.lanes
        } else {
            Lanes::default()
        }
    }

    #[inline(always)]
    fn surely_follows(&self, old: &Record, new: &Record) -> bool {
        self.view.surely_follows(self.numbering, new.subgroup, old.subgroup, old.time)
    }

    #[inline(always)]
    fn unordered(&self, old: &Record, new: &Record) -> Lanes {
        match old.lanes.without(Self::own(old, new)) {
            others if others.is_empty() || self.surely_follows(old, new) => Lanes::default(),
            others => self.view.unseen(old.subgroup, others, old.time),
        }
    }

    fn follows_some(&self, old: &Record, new: &Record) -> bool {
        old.subgroup == new.subgroup && new.lanes.without(old.lanes).is_empty()
            || self.unordered(old, new) != old.lanes
    }

    /// Compares two accesses of the same bytes. Returns whether they may stay side by side in no order.
    #[inline(always)]
    fn meet(&self, old: &mut Record, new: &mut Record, found: &mut Vec<(Record, Relation)>) -> bool {
        let one_writes = old.writes() || new.writes();
        if one_writes && self.wants_all {
            found.push((*old, Relation::Dependent));
        }
        if !one_writes || self.numbering.share(old.scope.min(new.scope), old.subgroup, new.subgroup) {
            if new.replaces(old) && !old.is_like(new) {
                let own = if old.subgroup == new.subgroup { new.lanes } else { Lanes::default() };
                let is_followed = self.takes_ticket && old.writes() || self.surely_follows(old, new);
                old.yield_to(new, if is_followed { old.lanes } else { own });
            }
            return true;
        } else if old.action == Action::InFlight {
            self.meet_copy(old, new, found);
            return false;
        }
        let unordered = self.unordered(old, new);
        let stores = matches!(new.action, Action::Write | Action::Twin);
        if unordered.is_empty() {
            if new.replaces(old) {
                old.yield_to(new, old.lanes);
            }
        } else if stores && old.writes() && self.changed & old.bytes & new.bytes == 0 {
            (old.action, new.action) = (Action::Twin, Action::Twin);
            found.push((*old, Relation::SameValue(unordered)));
            return true;
        } else {
            found.push((*old, Relation::Unordered(unordered)));
            // One report of it is enough.
            if new.writes() && new.scope == Scope::Thread {
                old.yield_to(new, old.lanes);
            }
        }
        false
    }

    /// Copies of different threads are compared when they land, since only then are their values known.
    fn meet_copy(&self, old: &mut Record, new: &Record, found: &mut Vec<(Record, Relation)>) {
        let own = old.lanes.among(Self::own(old, new));
        if self.is_landing {
            old.yield_to(new, own);
        } else if new.action != Action::InFlight {
            found.push((*old, Relation::Unordered(old.lanes)));
        } else if !own.is_empty() {
            found.push((*old, Relation::Unordered(own)));
        }
    }
}
