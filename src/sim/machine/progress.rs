//! Notices threads that spin on memory, so that those they wait for get to run.

use super::event::{Accessed, Actor, Effect, Event, Observer};
use crate::sim::{
    code::access::{Direction, Ordering, Space},
    ops::mbarrier::Mbarrier,
};
use std::collections::HashSet;

/// The polls after which lanes let others run.
const PATIENCE: u32 = 8;

/// The most addresses that a subgroup's [`Watch`] keeps while it waits at a barrier.
const MAX_KEPT: usize = 64;

/// What a subgroup has read other than plainly, and how often it has read any of that again.
#[derive(Default)]
pub struct Watch {
    addresses: HashSet<u64>,
    polls: u32,
}

impl Watch {
    pub fn clear(&mut self) {
        self.addresses.clear();
        self.polls = 0;
    }

    /// A loop that polls may hold a barrier, and so take many turns.
    pub fn end_turn(&mut self, has_yielded: bool) {
        if has_yielded || self.addresses.len() > MAX_KEPT {
            self.clear();
        }
    }
}

/// How far the effects of running threads reach.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Advance {
    #[default]
    None,
    /// Only shared memory changed, as it does where a workgroup hands round what one thread has polled.
    Shared,
    /// Global memory changed, or threads ended.
    Global,
}

/// What threads could not have yet.
#[derive(Clone, Copy)]
pub enum Stall {
    /// The end of a phase of the mbarrier at an address.
    Phase(u64, Mbarrier),
    /// So many registers, with those of the workgroup's other threads.
    Registers(u32),
    Columns(usize),
}

impl Stall {
    /// Whether a phase has all its arrivals, and lacks only bytes.
    pub fn bytes_left(self) -> Option<(u64, i64)> {
        let Self::Phase(address, barrier) = self else { return None };
        (barrier.pending == 0).then_some((address, barrier.bytes))
    }
}

#[derive(Default)]
pub struct Progress {
    /// The running subgroup's.
    pub watch: Watch,
    /// Since the grid last looked: what threads have done, and where some spun on global memory.
    pub advance: Advance,
    pub spun_at: Option<u32>,
    /// The stall that is likeliest to be the cause of the others.
    pub stalled: Option<(Actor, Stall)>,
    /// Whether some used up their turn without spinning.
    pub has_worked: bool,
    /// Whether lanes in lock step now let others of their subgroup past.
    pub frees_lanes: bool,
    /// Whether a thread did what depends on the order of workgroups: an atomic in global memory, or using the clock, the heap or the output.
    pub needs_order: bool,
}

impl Progress {
    pub fn stall(&mut self, actor: Actor, stall: Stall) {
        let is_phase = matches!(stall, Stall::Phase(..));
        // A phase's access is counted.
        self.watch.polls = self.watch.polls.saturating_add((!is_phase).into());
        if self.stalled.is_none() || !is_phase || stall.bytes_left().is_some() {
            self.stalled = Some((actor, stall));
        }
    }

    /// Whether the running lanes have polled for long enough. The count then starts again.
    pub fn take_spin(&mut self) -> bool {
        let is_spinning = self.watch.polls >= PATIENCE;
        self.watch.polls = if is_spinning { 0 } else { self.watch.polls };
        is_spinning
    }
}

impl Observer for Progress {
    #[inline]
    fn observe(&mut self, actor: &Actor, event: &Event) {
        match *event {
            Event::Access(&Accessed { access, effect, addresses, changed, .. }) => {
                let address = addresses[actor.lanes.first()];
                let has_written = match effect {
                    Effect::Plain(direction) => direction == Direction::Write,
                    Effect::Update => actor.lanes.into_iter().any(|lane| changed[lane] != 0),
                    Effect::Promised | Effect::Landed => true,
                };
                let space = access.space.locate(address).0;
                self.needs_order |= access.ordering != Ordering::Plain && space == Space::Global;
                match space {
                    Space::Private => {}
                    _ if has_written => {
                        let reach = if space == Space::Shared { Advance::Shared } else { Advance::Global };
                        self.advance = self.advance.max(reach);
                    }
                    _ if access.ordering == Ordering::Plain || self.watch.addresses.insert(address) => {}
                    _ => {
                        self.watch.polls = self.watch.polls.saturating_add(1);
                        if space != Space::Shared && self.watch.polls == PATIENCE {
                            self.spun_at = Some(actor.site);
                        }
                    }
                }
            }
            Event::Exit => self.advance = Advance::Global,
            _ => {}
        }
    }
}
