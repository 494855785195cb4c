//! Bulk and tensor copies. One into shared memory reads at its start, and one out of it at its wait.

use super::{
    event::{Accessed, Agent, Content, Effect, Event, Mistake, Queue, Started, Ticket, Unfinished, Units},
    memory::Request,
    phases::Payload,
    shared::Array,
    turn::Turn,
    work::{Job, check_room},
};
use crate::sim::{
    code::{
        access::{Access, Direction, NEIGHBOUR_ADDRESSES, Space, owner_of},
        lanes::{Lanes, MAX_LANES},
        work::{Addressing, NO_MULTICAST, Route, Stage},
    },
    fault::Stop,
    ops::tensor_map::{MAP_ALIGNMENT, MAP_BYTES, Piece, Tensor, UNIT, swizzled},
};
use std::{
    collections::{BTreeMap, VecDeque},
    rc::Rc,
};

/// Of a tensor copy's box in shared memory.
const BOX_ALIGNMENT: u64 = 128;

/// A workgroup's copies to global memory, by thread.
#[derive(Default)]
pub struct Stores(BTreeMap<usize, StoreQueue>);

#[derive(Default)]
struct StoreQueue {
    pending: VecDeque<Store>,
    started: u64,
    committed_groups: u64,
}

struct Store {
    transfer: Transfer,
    /// Once they have been read.
    bytes: Option<Vec<u8>>,
    site: u32,
    number: u64,
    group: u64,
}

/// What a copy moves: a run of bytes that fills some units of shared memory, and the pieces of it that are elsewhere.
struct Transfer {
    units: Vec<u64>,
    pieces: Vec<Piece>,
    origin: u64,
}

impl Transfer {
    /// The units that hold a piece.
    fn units_of(&self, piece: &Piece) -> &[u64] {
        &self.units[(piece.offset / UNIT) as usize..(piece.offset + piece.bytes).div_ceil(UNIT) as usize]
    }
}

impl Stores {
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl Turn<'_, '_> {
    pub fn start_bulk(&mut self, job: Job, route: Route, addressing: Addressing) -> Result<(), Stop> {
        let &[to, to_origin, from, from_origin, length, barrier, _, mask, ref corner @ ..] = &job.inputs[..]
        else {
            unreachable!("the reader gives it these inputs")
        };
        let (to, from) = ([to, to_origin], [from, from_origin]);
        let (near, [far, origin], space, direction) = match route {
            Route::Out => (from, to, Space::Shared, Direction::Read),
            Route::In | Route::Across => (to, from, Space::Cluster, Direction::Write),
        };
        let tensor = (addressing == Addressing::Tensor).then(|| self.tensor(job.lane, far)).transpose()?;
        let length = tensor.as_ref().map_or(length, Tensor::box_bytes);
        if !length.is_multiple_of(UNIT) {
            return Err(Stop::misuse(format!("a bulk copy moves a multiple of {UNIT} bytes, not {length}")));
        }
        let alignment = if tensor.is_some() { BOX_ALIGNMENT } else { UNIT };
        self.memory(job.lane).locate(&Request { space, direction, alignment, length }, near[0], near[1])?;
        self.steps(length / UNIT)?;

        let start = owner_of(near[0]).1;
        let units = (start..start + length).step_by(UNIT as usize);
        let transfer = match &tensor {
            None => Transfer {
                units: units.collect(),
                pieces: vec![Piece { offset: 0, address: far, bytes: length }],
                origin,
            },
            Some(tensor) => {
                let corner: Vec<_> = corner.iter().map(|&index| i64::from(index as i32)).collect();
                if route == Route::Out && corner.iter().any(|&index| index < 0) {
                    return Err(Stop::misuse(
                        "a copy out of shared memory cannot start at a negative coordinate",
                    ));
                } else if Array::below(self.shape, start).alignment < BOX_ALIGNMENT {
                    self.mistake(
                        Lanes::only(job.lane),
                        job.site,
                        Mistake::Unaligned { address: start, needed: BOX_ALIGNMENT },
                    );
                }
                let (units, pieces) =
                    (units.map(|unit| swizzled(tensor.swizzle, unit, 0)), tensor.pieces(&corner));
                Transfer {
                    units: units.collect(),
                    pieces: pieces.map_err(of_the_map)?,
                    origin: tensor.address,
                }
            }
        };
        if route == Route::Out {
            return self.start_store(&job, transfer);
        }

        let mut bytes = tensor.as_ref().map_or_else(|| vec![0; length as usize], Tensor::filling);
        for piece in &transfer.pieces {
            let space = if route == Route::In { Space::Global } else { Space::Shared };
            let request = Request { space, direction: Direction::Read, alignment: UNIT, length: piece.bytes };
            let source = self.memory(0).read(&request, piece.address, transfer.origin)?;
            bytes[piece.offset as usize..][..source.len()].copy_from_slice(source);
            if route == Route::In {
                self.show_piece(
                    self.subgroup.first_thread + job.lane,
                    job.site,
                    piece,
                    transfer.origin,
                    Effect::Plain(Direction::Read),
                );
            }
        }
        if mask == NO_MULTICAST && self.receivers(barrier, mask)? != self.receivers(near[0], mask)? {
            return Err(Stop::misuse("its mbarrier is not in the workgroup that it copies to"));
        }
        let contents = Rc::new((transfer.units, bytes));
        for rank in self.receivers(near[0], mask)? {
            let ticket = self.owe(&job, rank, owner_of(barrier).1, Payload::Bytes(contents.clone()))?;
            self.show_copy(&job, ticket, Direction::Write, Units::Shared(rank, &contents.0));
            if route == Route::Across {
                let units: Vec<_> = (far..far + length).step_by(UNIT as usize).collect();
                self.show_copy(&job, ticket, Direction::Read, Units::Shared(self.workgroup.rank, &units));
            }
        }
        Ok(())
    }

    fn tensor(&mut self, lane: usize, address: u64) -> Result<Tensor, Stop> {
        if Space::of_generic(address) != Space::Global || address < NEIGHBOUR_ADDRESSES.end {
            let advice = "keep it in global or constant memory, or in a parameter that is `grid_constant`";
            return Err(of_the_map(format!("the copy engine cannot reach it; {advice}")));
        }
        let request = Request {
            space: Space::Generic,
            direction: Direction::Read,
            alignment: MAP_ALIGNMENT,
            length: MAP_BYTES as u64,
        };
        Tensor::decode(self.memory(lane).read(&request, address, address)?).map_err(of_the_map)
    }

    fn far_place(&mut self, transfer: &Transfer, piece: &Piece) -> Result<&mut [u8], Stop> {
        let request = Request {
            space: Space::Global,
            direction: Direction::Write,
            alignment: UNIT,
            length: piece.bytes,
        };
        self.memory(0).write(&request, piece.address, transfer.origin)
    }

    fn show_copy(&mut self, job: &Job, ticket: Ticket, direction: Direction, units: Units) {
        let started = Started { ticket, agent: Agent::Copy, direction, units };
        self.emit(Lanes::only(job.lane), job.site, Event::Started(&started));
    }

    /// In global memory a copy counts as an access of the thread that started it.
    fn show_piece(&mut self, thread: usize, site: u32, piece: &Piece, origin: u64, effect: Effect) {
        let (access, pointers) =
            (Access::plain(Space::Global, 1, UNIT), [&[piece.address; MAX_LANES][..], &[origin; MAX_LANES]]);
        if piece.bytes > 0 {
            self.report_late(
                thread,
                site,
                &Accessed { content: Content::Bulk, ..Accessed::new(access, effect, pointers, piece.bytes) },
            );
        }
    }

    fn store_ticket(&self, thread: usize, number: u64) -> Ticket {
        Ticket { rank: self.workgroup.rank, queue: Queue::Stores(thread), number }
    }

    fn start_store(&mut self, job: &Job, transfer: Transfer) -> Result<(), Stop> {
        let thread = self.subgroup.first_thread + job.lane;
        for piece in &transfer.pieces {
            self.far_place(&transfer, piece)?;
            self.show_piece(thread, job.site, piece, transfer.origin, Effect::Promised);
        }
        let queue = self.workgroup.stores.0.entry(thread).or_default();
        queue.started += 1;
        let (number, group) = (queue.started, queue.committed_groups);
        let units: Vec<_> =
            transfer.pieces.iter().flat_map(|piece| transfer.units_of(piece)).copied().collect();
        check_room(queue.pending.iter().filter(|it| it.bytes.is_none()).count())?;
        queue.pending.push_back(Store { transfer, bytes: None, site: job.site, number, group });
        self.show_copy(
            job,
            self.store_ticket(thread, number),
            Direction::Read,
            Units::Shared(self.workgroup.rank, &units),
        );
        Ok(())
    }

    pub fn commit_bulk(&mut self, job: Job) -> Result<(), Stop> {
        let queue = self.workgroup.stores.0.get_mut(&(self.subgroup.first_thread + job.lane));
        queue.into_iter().for_each(|queue| queue.committed_groups += 1);
        Ok(())
    }

    pub fn wait_for_bulk(&mut self, job: Job, pending_groups: u64, until: Stage) -> Result<(), Stop> {
        let thread = self.subgroup.first_thread + job.lane;
        let Some(queue) = self.workgroup.stores.0.get(&thread) else { return Ok(()) };
        let first_kept = queue.committed_groups.saturating_sub(pending_groups);
        if let Some(number) = self.advance_stores(thread, first_kept, until)? {
            self.emit(Lanes::only(job.lane), job.site, Event::Awaited(self.store_ticket(thread, number)));
        }
        Ok(())
    }

    /// Gives the number of the last copy before a group.
    fn advance_stores(&mut self, thread: usize, first_kept: u64, until: Stage) -> Result<Option<u64>, Stop> {
        // So many are kept unwritten, which is enough to show that a thread relies on one.
        const MOST_UNWRITTEN: usize = 64;
        let mut pending = std::mem::take(&mut self.workgroup.stores.0.entry(thread).or_default().pending);
        let count = pending.partition_point(|store| store.group < first_kept);
        let last = count.checked_sub(1).map(|index| pending[index].number);
        for store in pending.iter_mut().take(count).filter(|store| store.bytes.is_none()) {
            store.bytes = Some(self.read_units(self.workgroup.rank, &store.transfer.units)?);
        }
        let written = if until == Stage::Written { count } else { count.saturating_sub(MOST_UNWRITTEN) };
        for Store { transfer, bytes, site, .. } in pending.drain(..written) {
            for (piece, bytes) in
                transfer.pieces.iter().zip(std::iter::repeat(bytes.as_deref().unwrap_or_default()))
            {
                let place = self.far_place(&transfer, piece)?;
                place.copy_from_slice(&bytes[piece.offset as usize..][..piece.bytes as usize]);
                self.show_piece(thread, site, piece, transfer.origin, Effect::Landed);
            }
        }
        self.workgroup.stores.0.entry(thread).or_default().pending = pending;
        Ok(last)
    }

    /// What nothing waited for finds that the shared memory is gone.
    pub fn end_bulk(&mut self, lanes: Lanes, site: u32) -> Result<(), Stop> {
        let mut unread = Vec::new();
        for store in self
            .workgroup
            .stores
            .0
            .values_mut()
            .flat_map(|queue| &mut queue.pending)
            .filter(|it| it.bytes.is_none())
        {
            store.bytes = Some(vec![super::shared::UNWRITTEN; store.transfer.units.len() * UNIT as usize]);
            unread.push(store.site);
        }
        unread
            .into_iter()
            .for_each(|start| self.mistake(lanes, site, Mistake::Unfinished(Unfinished::CopyOut, start)));
        let threads: Vec<_> = self.workgroup.stores.0.keys().copied().collect();
        threads
            .into_iter()
            .try_for_each(|thread| self.advance_stores(thread, u64::MAX, Stage::Written).map(drop))
    }
}

fn of_the_map(problem: String) -> Stop {
    Stop::misuse(format!("a copy cannot use its tensor map: {problem}"))
}
