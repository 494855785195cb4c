//! The barriers of a workgroup or a cluster. As on hardware, they count subgroups.

use crate::sim::{code::together::Reduction, fault::Stop};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Barriers {
    by_number: BTreeMap<u64, State>,
    subgroups: usize,
    live: usize,
    /// The numbers of those that completed since this was last emptied, and whether each was for all.
    pub completed: Vec<(u64, bool)>,
}

#[derive(Default)]
struct State {
    tickets: Vec<Ticket>,
    arrived: usize,
    /// The first arrival since it last completed.
    first: Option<Arrival>,
    votes: u64,
    voters: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ticket {
    None,
    Arrived,
    Released { result: u64 },
}

#[derive(Clone, Copy)]
pub struct Arrival {
    /// The subgroups that it expects, if not all.
    pub expected: Option<usize>,
    /// Where it is, if all must be at one place.
    pub place: Option<u64>,
    pub reduction: Option<Reduction>,
    pub votes: u64,
    pub voters: u64,
}

impl Barriers {
    pub fn reset(&mut self, subgroups: usize) {
        *self = Self { subgroups, live: subgroups, ..Self::default() };
    }

    /// Returns false if the subgroup cannot join those that are there, which are at another place.
    pub fn arrive(&mut self, number: u64, subgroup: usize, arrival: Arrival) -> Result<bool, Stop> {
        let state = self.by_number.entry(number).or_default();
        state.tickets.resize(self.subgroups, Ticket::None);
        let first = *state.first.get_or_insert(arrival);
        if first.place.zip(arrival.place).is_some_and(|(first, own)| first != own) {
            return Ok(false);
        } else if state.tickets[subgroup] == Ticket::Arrived {
            return Err(Stop::misuse(format!(
                "the subgroup arrives at barrier {number} again before it completes"
            )));
        }
        let all = self.subgroups;
        if (first.expected.unwrap_or(all), first.reduction)
            != (arrival.expected.unwrap_or(all), arrival.reduction)
        {
            let problem = "disagree about how many threads it expects, or about what it reduces";
            return Err(Stop::misuse(format!("the subgroups at barrier {number} {problem}")));
        }
        state.tickets[subgroup] = Ticket::Arrived;
        state.arrived += 1;
        (state.votes, state.voters) = (state.votes + arrival.votes, state.voters + arrival.voters);
        self.completed.extend(state.complete(self.live).map(|is_for_all| (number, is_for_all)));
        Ok(true)
    }

    /// The reduction's result, once the barrier that the subgroup arrived at has completed.
    pub fn leave(&mut self, number: u64, subgroup: usize) -> Option<u64> {
        let ticket = self.by_number.get_mut(&number)?.tickets.get_mut(subgroup)?;
        let Ticket::Released { result } = *ticket else { return None };
        *ticket = Ticket::None;
        Some(result)
    }

    pub fn have_all_ended(&self) -> bool {
        self.live == 0
    }

    /// A barrier for all threads no longer waits for a subgroup that has exited.
    pub fn exit(&mut self, subgroup: usize) {
        self.live -= 1;
        for (&number, state) in self
            .by_number
            .iter_mut()
            .filter(|(_, state)| state.first.is_some_and(|first| first.expected.is_none()))
        {
            let ticket = std::mem::replace(&mut state.tickets[subgroup], Ticket::None);
            state.arrived -= usize::from(ticket == Ticket::Arrived);
            self.completed.extend(state.complete(self.live).map(|is_for_all| (number, is_for_all)));
        }
    }
}

impl State {
    /// If it completes, says whether that took every subgroup.
    fn complete(&mut self, live: usize) -> Option<bool> {
        let first = self.first.filter(|first| self.arrived >= first.expected.unwrap_or(live))?;
        let result = match first.reduction {
            None | Some(Reduction::Count) => self.votes,
            Some(Reduction::All) => (self.votes == self.voters).into(),
            Some(Reduction::Any) => (self.votes > 0).into(),
        };
        let arrived = self.tickets.iter_mut().filter(|ticket| **ticket == Ticket::Arrived);
        arrived.for_each(|ticket| *ticket = Ticket::Released { result });
        *self = Self { tickets: std::mem::take(&mut self.tickets), ..Self::default() };
        Some(first.expected.is_none_or(|expected| expected == self.tickets.len()))
    }
}
