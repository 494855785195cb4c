//! What the machine tells those who watch it.

use crate::sim::code::{
    access::{Access, Direction, Ordering, Scope, Space},
    instruction::{Instruction, Reg, Rows},
    lanes::{Lanes, MAX_LANES, Row},
    note::Number,
    together::{Among, Barrier, Collective},
};

pub trait Observer {
    /// Called once some lanes of a subgroup have done something without a fault, but for [`Event::Issue`].
    fn observe(&mut self, actor: &Actor, event: &Event);
}

impl<O: Observer> Observer for Option<O> {
    fn observe(&mut self, actor: &Actor, event: &Event) {
        if let Some(observer) = self {
            observer.observe(actor, event);
        }
    }
}

impl<A: Observer, B: Observer> Observer for (A, B) {
    fn observe(&mut self, actor: &Actor, event: &Event) {
        self.0.observe(actor, event);
        self.1.observe(actor, event);
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct WorkgroupId {
    pub position: [u32; 3],
    /// Those of a cluster are neighbours.
    pub number: u64,
    /// A small number that no other running workgroup has. Here too those of a cluster are neighbours.
    pub slot: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Actor {
    pub workgroup: WorkgroupId,
    /// Its number in the workgroup.
    pub subgroup: usize,
    pub lanes: Lanes,
    pub site: u32,
}

#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// The workgroup starts. The rest of the actor means nothing.
    Start,
    /// The lanes are about to run an instruction.
    Issue(&'a Issued<'a>),
    Access(&'a Accessed<'a>),
    /// With each lane's private address and size.
    Allocate(&'a Row, &'a Row),
    /// Arguments or results go from one call's registers to another's.
    Move {
        from: FrameRegisters<'a>,
        to: FrameRegisters<'a>,
    },
    Fence(Ordering, Scope),
    /// With the barrier's number.
    Arrive(Barrier, u64),
    /// All are there that the barrier waits for.
    Complete(Completion),
    Leave(Barrier, u64),
    /// A collective, for which the lanes waited for each other.
    Meet(&'a Meeting<'a>),
    /// The lanes spin in lock step and nothing else moves, so the rest of their subgroup is let past them.
    Stuck,
    /// An engine starts on memory.
    Started(&'a Started<'a>),
    /// The lanes have waited for this work, and for all before it in its queue.
    Awaited(Ticket),
    ProxyFence,
    /// An engine does so many operations.
    Multiplied(Number, u64),
    Mistake(Mistake),
    Exit,
}

pub struct Issued<'a> {
    pub instruction: &'a Instruction,
    pub frame: usize,
    pub rows: Rows<'a>,
    /// The lanes that are here, with those that a guard leaves out.
    pub strand: Lanes,
    /// Those that went past it or by another way, if it is one for which lanes should be together.
    pub absent: Lanes,
    /// Those that a spin has parted from these, and that may have been here or may yet come.
    pub delayed: Lanes,
}

#[derive(Clone, Copy)]
pub struct Accessed<'a> {
    pub access: Access,
    pub effect: Effect,
    /// By lane, in the access's space.
    pub addresses: &'a [u64],
    pub origins: &'a [u64],
    pub bytes: u64,
    /// For each lane that writes, a bit for each byte that now differs. The last bit stands for all from there on.
    pub changed: &'a [u64],
    /// The lanes went in turn from this one on.
    pub first_lane: usize,
    pub content: Content<'a>,
}

impl<'a> Accessed<'a> {
    /// One that changes every byte, if it writes, and moves no register.
    pub fn new(access: Access, effect: Effect, [addresses, origins]: [&'a [u64]; 2], bytes: u64) -> Self {
        let changed = &[u64::MAX; MAX_LANES];
        Self { access, effect, addresses, origins, bytes, changed, first_lane: 0, content: Content::Other }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Plain(Direction),
    /// A read-modify-write.
    Update,
    /// The write of an asynchronous copy, at its start.
    Promised,
    Landed,
}

/// Where the bytes of an access come from, or go to.
#[derive(Clone, Copy)]
pub enum Content<'a> {
    /// The registers that [`Event::Issue`] showed.
    Registers,
    /// The lanes write what they have just read at these addresses.
    Copied(Space, &'a [u64]),
    /// A service reads or writes them.
    Host,
    /// The copy engine moves them, all at once.
    Bulk,
    Other,
}

#[derive(Clone, Copy)]
pub struct FrameRegisters<'a> {
    pub frame: usize,
    pub registers: &'a [Reg],
}

#[derive(Clone, Copy, Debug)]
pub struct Completion {
    pub among: Among,
    pub number: u64,
    /// Whether it waited for every subgroup to arrive or end.
    pub is_for_all: bool,
}

pub struct Meeting<'a> {
    pub collective: &'a Collective,
    /// The lanes at each instruction, with their frame.
    pub parts: &'a [(Lanes, usize, &'a Instruction)],
    pub inputs: &'a [Row],
    pub outputs: &'a [Row],
}

pub struct Started<'a> {
    pub ticket: Ticket,
    pub agent: Agent,
    pub direction: Direction,
    pub units: Units<'a>,
}

/// Names a piece of an engine's work.
#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    /// Of the workgroup that has the queue.
    pub rank: usize,
    pub queue: Queue,
    pub number: u64,
}

/// Work that is waited for in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Queue {
    /// The copies that count on the mbarrier at an address.
    Barrier(u64),
    /// A thread's copies to global memory.
    Stores(usize),
    Warpgroup(usize),
    /// A thread's products into tensor memory.
    Products(usize),
    /// A subgroup's loads from there, and its stores.
    Loads(usize),
    ColumnStores(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Copy,
    Product,
    /// Between registers and tensor memory.
    Move,
    /// The freeing of tensor memory, which is over at once.
    Release,
}

#[derive(Clone, Copy)]
pub enum Units<'a> {
    /// The addresses of 16 bytes each, in the workgroup of a rank.
    Shared(usize, &'a [u64]),
    /// Columns of tensor memory, counted on through each band of 16 lanes.
    Columns(&'a [u64]),
}

/// What the machine notices by itself. A `u32` is a site.
#[derive(Clone, Copy, Debug)]
pub enum Mistake {
    UnfencedProduct,
    TouchedSums {
        product: u32,
    },
    PhaseBeforeCopy {
        address: u64,
        copy: u32,
    },
    /// All have arrived at an mbarrier, and nothing will bring its bytes to zero.
    BytesLeft {
        address: u64,
        bytes: i64,
    },
    Unfinished(Unfinished, u32),
    Leak {
        columns: usize,
        allocation: u32,
    },
    Unaligned {
        address: u64,
        needed: u64,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Unfinished {
    CopyIn,
    CopyOut,
    Product,
}

/// The bits of [`Accessed::changed`].
pub fn differences(old: &[u8], new: &[u8]) -> u64 {
    let differing = old.iter().zip(new).enumerate();
    differing.fold(0, |bits, (index, (old, new))| bits | u64::from(old != new) << index.min(63))
}
