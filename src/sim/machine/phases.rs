//! What the engines owe to mbarriers. It arrives when a thread would otherwise find its phase unfinished, and no sooner.

use super::{
    access::{Issue, put},
    event::{Accessed, Effect, Event, Mistake, Queue, Ticket, Unfinished},
    memory::Request,
    progress::{Advance, Stall},
    turn::{InLane, Turn},
    work::{Job, check_room},
};
use crate::sim::{
    code::{
        access::{Access, Direction, Ordering, Scope, Space, owner_of},
        frame::Registers,
        instruction::{ADDRESS, OPERANDS},
        lanes::{Lanes, MAX_LANES},
        work::NO_MULTICAST,
    },
    fault::Stop,
    ops::{bits::from_bytes, mbarrier::Mbarrier, tensor_map::UNIT},
};
use std::{collections::BTreeMap, collections::VecDeque, rc::Rc};

const BARRIER_BYTES: u64 = 8;

/// One workgroup's, by the address of the mbarrier.
#[derive(Default)]
pub struct Phases {
    by_address: BTreeMap<u64, Owed>,
    started: u64,
}

#[derive(Default)]
struct Owed {
    waiting: VecDeque<Delivery>,
    /// What has arrived, with the parity of its phase until that is over.
    arrived: Vec<(Ticket, Option<u64>)>,
}

pub struct Delivery {
    ticket: Ticket,
    payload: Payload,
    site: u32,
    /// The parity of the phase in which it started.
    phase: u64,
}

#[derive(Clone)]
pub enum Payload {
    /// The units of shared memory, and their bytes.
    Bytes(Rc<(Vec<u64>, Vec<u8>)>),
    /// One arrival, when these products are done.
    Products(Ticket),
}

impl Phases {
    pub fn clear(&mut self) {
        self.by_address.clear();
    }

    /// The sites of the copies that are still on their way.
    pub fn unfinished(&self) -> impl Iterator<Item = u32> {
        let waiting = self.by_address.values().flat_map(|owed| &owed.waiting);
        waiting.filter(|it| matches!(it.payload, Payload::Bytes(_))).map(|it| it.site)
    }
}

impl Turn<'_, '_> {
    /// The workgroups that an address and a mask stand for.
    pub fn receivers(&self, address: u64, mask: u64) -> Result<Vec<usize>, Stop> {
        let count = self.shape.cluster_workgroups();
        match mask {
            NO_MULTICAST => Ok(vec![owner_of(address).0.unwrap_or(self.workgroup.rank)]),
            _ if Lanes(mask).without(Lanes::below(count)).is_empty() => Ok(Lanes(mask).collect()),
            _ => Err(Stop::misuse(format!(
                "the mask {mask:#x} names a workgroup that a cluster of {count} lacks"
            ))),
        }
    }

    fn barrier_bytes(&mut self, rank: usize, address: u64) -> Result<&mut [u8], Stop> {
        self.shared_bytes(rank, [address; 2], Direction::Write, BARRIER_BYTES)
    }

    fn barrier(&mut self, rank: usize, address: u64) -> Result<Mbarrier, Stop> {
        Mbarrier::decode(from_bytes(self.barrier_bytes(rank, address)?))
    }

    /// Promises something to the mbarrier at an address of one workgroup.
    pub fn owe(&mut self, job: &Job, rank: usize, address: u64, payload: Payload) -> Result<Ticket, Stop> {
        let phase = self.barrier(rank, address)?.phase;
        let phases = &mut self.cluster.members[rank].phases;
        phases.started += 1;
        let (ticket, ordering) = match payload {
            Payload::Bytes(_) => {
                (Ticket { rank, queue: Queue::Barrier(address), number: phases.started }, Ordering::Relaxed)
            }
            Payload::Products(ticket) => (ticket, Ordering::Release),
        };
        let waiting = &mut phases.by_address.entry(address).or_default().waiting;
        check_room(waiting.len())?;
        waiting.push_back(Delivery { ticket, payload, site: job.site, phase });
        // The update counts as the thread's own, now: its knowledge at the landing is not the engine's.
        let (access, row) = (
            Access::plain(Space::Cluster, 8, 8).ordered(ordering, Scope::Cluster),
            &[self.address_in(rank, address); MAX_LANES],
        );
        self.emit(
            Lanes::only(job.lane),
            job.site,
            Event::Access(&Accessed::new(access, Effect::Update, [row; 2], BARRIER_BYTES)),
        );
        Ok(ticket)
    }

    pub fn test_phase(&mut self, registers: &mut Registers, issue: Issue, access: Access) -> InLane<()> {
        let (instruction, mut results) = (issue.instruction, [0; MAX_LANES]);
        let pointers @ [addresses, _] = issue.pointers(registers, ADDRESS);
        let request = Request {
            space: Space::Shared,
            direction: Direction::Read,
            alignment: BARRIER_BYTES,
            length: BARRIER_BYTES,
        };
        for (same, address) in issue.lanes.grouped_by(addresses) {
            self.look(registers, issue, ADDRESS, same.first(), &request)?;
            for (lanes, parity) in same.grouped_by(registers.get(instruction.inputs[OPERANDS])) {
                let barrier = self
                    .advance(lanes, instruction.site, address, parity)
                    .map_err(|stop| (lanes.first(), stop))?;
                let is_over = barrier.phase != parity;
                let access = if is_over { access } else { access.ordered(Ordering::Relaxed, access.scope) };
                let accessed = Accessed::new(access, Effect::Plain(Direction::Read), pointers, BARRIER_BYTES);
                self.emit(lanes, instruction.site, Event::Access(&accessed));
                if is_over {
                    self.credit(lanes, instruction.site, address);
                } else {
                    self.stall(lanes, instruction.site, Stall::Phase(address, barrier));
                }
                lanes.for_each(|lane| results[lane] = is_over.into());
            }
        }
        registers.set_lanes(instruction.outputs[0], issue.lanes, &results);
        Ok(())
    }

    /// Delivers until the phase of a parity is over, or nothing is left.
    fn advance(&mut self, lanes: Lanes, site: u32, address: u64, parity: u64) -> Result<Mbarrier, Stop> {
        let rank = self.workgroup.rank;
        if self.workgroup.copies.has_followers() && self.barrier(rank, address)?.phase == parity {
            self.release_followers(address, lanes.first())?;
        }
        loop {
            let barrier = self.barrier(rank, address)?;
            let Some(owed) = self.cluster.members[rank].phases.by_address.get_mut(&address) else {
                return Ok(barrier);
            };
            owed.arrived
                .iter_mut()
                .for_each(|(_, phase)| *phase = phase.filter(|&phase| phase == barrier.phase));
            let is_late =
                |it: &&mut Delivery| matches!(it.payload, Payload::Bytes(_)) && it.phase != barrier.phase;
            let late = owed.waiting.iter_mut().filter(is_late).map(|it| {
                it.phase = barrier.phase;
                it.site
            });
            let late = late.last();
            let next = owed.waiting.pop_front_if(|_| barrier.phase == parity);
            if let Some(copy) = late {
                self.mistake(lanes, site, Mistake::PhaseBeforeCopy { address, copy });
            }
            let Some(delivery) = next else { return Ok(barrier) };
            self.deliver(address, barrier, delivery)?;
        }
    }

    fn deliver(
        &mut self,
        address: u64,
        barrier: Mbarrier,
        Delivery { ticket, payload, .. }: Delivery,
    ) -> Result<(), Stop> {
        let rank = self.workgroup.rank;
        let next = match payload {
            Payload::Bytes(contents) => {
                let (units, bytes) = &*contents;
                for (&unit, bytes) in units.iter().zip(bytes.chunks(UNIT as usize)) {
                    self.shared_bytes(rank, [unit; 2], Direction::Write, UNIT)?.copy_from_slice(bytes);
                }
                barrier.expect_bytes(-(bytes.len() as i64))?
            }
            Payload::Products(ticket) => {
                self.finish_column_products(ticket).and_then(|()| barrier.arrive(1))?
            }
        };
        put(self.barrier_bytes(rank, address)?, next.encode());
        self.world.progress.advance = self.world.progress.advance.max(Advance::Shared);
        let arrived = &mut self.cluster.members[rank].phases.by_address.entry(address).or_default().arrived;
        let is_outdated =
            |old: &(Ticket, Option<u64>)| (old.0.rank, old.0.queue) == (ticket.rank, ticket.queue);
        // Only the latest of a queue matters, among those whose phase is over and among the others.
        let over = arrived.iter().rfind(|old| is_outdated(old) && old.1.is_none()).copied();
        arrived.retain(|old| !is_outdated(old));
        arrived.extend(over.into_iter().chain([(ticket, Some(barrier.phase))]));
        Ok(())
    }

    /// The lanes now know of all that arrived in the phases that are over.
    fn credit(&mut self, lanes: Lanes, site: u32, address: u64) {
        let owed = self.cluster.members[self.workgroup.rank]
            .phases
            .by_address
            .get(&address)
            .filter(|_| self.is_observed());
        let over: Vec<_> =
            owed.iter().flat_map(|owed| &owed.arrived).filter(|it| it.1.is_none()).map(|it| it.0).collect();
        over.into_iter().for_each(|ticket| self.emit(lanes, site, Event::Awaited(ticket)));
    }

    /// The last threads of the workgroup are ending.
    pub fn end_work(&mut self, lanes: Lanes, site: u32) -> Result<(), Stop> {
        let copies: Vec<_> = self.cluster.members[self.workgroup.rank].phases.unfinished().collect();
        for start in copies {
            self.mistake(lanes, site, Mistake::Unfinished(Unfinished::CopyIn, start));
        }
        self.end_bulk(lanes, site)?;
        self.end_columns(lanes, site)?;
        self.cluster.members[self.workgroup.rank].has_ended = true;
        Ok(())
    }
}
