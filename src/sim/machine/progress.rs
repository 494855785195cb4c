//! Notices threads that spin on memory, so that those they wait for get to run.

use super::event::{Actor, Effect, Event, Observer};
use crate::sim::code::{
    access::{Direction, Ordering, Space},
    module::Site,
};
use std::collections::HashSet;

/// The polls after which lanes let others run.
const PATIENCE: u32 = 8;

#[derive(Default)]
pub struct Progress {
    /// What the running subgroup has read in this turn, other than plainly.
    watched: HashSet<u64>,
    polls: u32,
    /// Since the grid last looked: whether memory changed or threads ended, and where some spun on global memory.
    pub has_advanced: bool,
    pub spun_at: Option<Site>,
}

impl Progress {
    pub fn start_turn(&mut self) {
        self.watched.clear();
        self.polls = 0;
    }

    /// Whether the running lanes have polled for long enough. The count then starts again.
    pub fn take_spin(&mut self) -> bool {
        let is_spinning = self.polls >= PATIENCE;
        self.polls = if is_spinning { 0 } else { self.polls };
        is_spinning
    }
}

impl Observer for Progress {
    #[inline]
    fn observe(&mut self, actor: &Actor, event: &Event) {
        match *event {
            Event::Access { access, effect, addresses, .. } => {
                let address = addresses[actor.lanes.first()];
                let space =
                    if access.space == Space::Generic { Space::of_generic(address) } else { access.space };
                match (space, effect) {
                    (Space::Private, _) => {}
                    (_, Effect::Plain(Direction::Write) | Effect::Changed | Effect::Promised) => {
                        self.has_advanced = true
                    }
                    _ if access.ordering == Ordering::Plain || self.watched.insert(address) => {}
                    _ => {
                        self.polls = self.polls.saturating_add(1);
                        if space != Space::Shared && self.polls == PATIENCE {
                            self.spun_at = Some(actor.site.clone());
                        }
                    }
                }
            }
            Event::Exit => self.has_advanced = true,
            Event::Fence(..) | Event::Arrive(..) | Event::Leave(..) | Event::Meet => {}
        }
    }
}
