//! Follows what is read from memory that nothing has written, to where it matters: a branch, an address,
//! a message, or global memory.

mod memory;
mod registers;

use super::{
    finding::FindingKind,
    idioms::Idiom,
    log::{Key, Log, Who},
    probe::probe,
    unwritten::Unwritten,
};
use crate::sim::{
    code::{
        access::{Access, Direction, Role, Space},
        instruction::{Instruction, LaneFunction, OPERANDS, Op, Reg},
        lanes::{Lanes, MAX_LANES, Row},
        together::{Members, UNDEFINED},
        work::Work,
    },
    machine::event::{Accessed, Actor, Content, Effect, FrameRegisters, Issued, Meeting},
};
use memory::{Byte, Memory, is_global};
use registers::Registers;
use std::{cell::RefCell, rc::Rc};

const WIDEST_FIELD: u64 = 16;

/// The read that undefined bits came from.
#[derive(Clone, Copy)]
struct Source {
    site: u32,
    thread: u32,
    /// `None` if it was a shuffle that read a lane which took no part.
    byte: Option<Byte>,
    /// Whether the bits lie as the padding of a struct or of a row does.
    is_padding: bool,
    /// Whether more has been done with the bits than to move them.
    is_computed: bool,
}

/// One workgroup's.
#[derive(Default)]
pub struct Undefined {
    memory: Memory,
    /// By subgroup.
    registers: Vec<Registers>,
}

/// Whether the wholly undefined bytes of an access could be the padding of a struct. They come in order.
fn fits_padding(offsets: impl Iterator<Item = u64>, bytes: u64) -> bool {
    let offsets: Vec<_> = offsets.collect();
    let longest = offsets.chunk_by(|a, b| a + 1 == *b).map(<[_]>::len).max().unwrap_or(0) as u64;
    longest < bytes.min(WIDEST_FIELD)
}

fn thread_of(log: &Log, actor: &Actor, lane: usize) -> usize {
    actor.subgroup * log.shape.subgroup_size + lane
}

impl Undefined {
    pub fn new(buffers: Rc<RefCell<Unwritten>>) -> Self {
        let mut new = Self::default();
        new.memory.buffers = buffers;
        new
    }

    pub fn start(&mut self, subgroups: usize) {
        self.memory.clear();
        self.registers.resize_with(subgroups, Registers::default);
        self.registers.iter_mut().for_each(Registers::clear);
    }

    pub fn allocate(&mut self, log: &Log, actor: &Actor, addresses: &Row, sizes: &Row) {
        for lane in actor.lanes {
            let Some(start) = Byte::at(Space::Private, addresses[lane], thread_of(log, actor, lane)) else {
                continue;
            };
            self.memory.allocate(start, sizes[lane], actor.site);
        }
    }

    pub fn define_shared(&mut self, address: u64, bytes: u64) {
        Byte::at(Space::Shared, address, 0).into_iter().for_each(|start| self.memory.define(start, bytes));
    }

    pub fn pass(&mut self, actor: &Actor, from: FrameRegisters, to: FrameRegisters) {
        if !self.registers[actor.subgroup].is_empty() {
            self.registers[actor.subgroup].copy(from, to, actor.lanes);
        }
    }

    pub fn meet(&mut self, log: &Log, actor: &Actor, meeting: &Meeting) {
        if !self.registers[actor.subgroup].is_empty() {
            self.registers[actor.subgroup].exchange(meeting, actor.lanes, log.shape.subgroup_size);
        }
        // A shuffle gives this word for a lane that takes no part. To a vote or a reduction it is a result like any other.
        let word = UNDEFINED & u64::from(u32::MAX);
        let is_shuffle =
            matches!(&meeting.collective.members, Members::Masked(name) if name.starts_with("shfl"));
        let Some(results) = meeting.outputs.first().filter(|_| is_shuffle) else {
            return;
        };
        let missing = actor.lanes.those(|lane| results[lane] == word);
        if !missing.is_empty()
            && !meeting.inputs.iter().any(|row| actor.lanes.into_iter().any(|lane| row[lane] == word))
        {
            for &(lanes, frame, instruction) in meeting.parts {
                for lane in lanes.among(missing) {
                    let (site, thread) = (instruction.site, thread_of(log, actor, lane) as u32);
                    let source = Source { site, thread, byte: None, is_padding: false, is_computed: true };
                    self.registers[actor.subgroup].mark(
                        frame,
                        instruction.outputs[0],
                        lane,
                        u32::MAX.into(),
                        source,
                    );
                }
            }
        }
    }

    #[inline(always)]
    pub fn issue(&mut self, log: &mut Log, actor: &Actor, issued: &Issued, idiom: Option<Idiom>) {
        let is_clean = self.registers[actor.subgroup].is_empty();
        let is_followed = |access: &Access| {
            matches!(access.space, Space::Generic | Space::Shared | Space::Cluster | Space::Private)
                || !self.memory.buffers.borrow().is_empty()
        };
        match &issued.instruction.op {
            _ if idiom == Some(Idiom::Guess) => {
                return self.registers[actor.subgroup].define(
                    issued.frame,
                    &issued.instruction.outputs,
                    actor.lanes,
                );
            }
            Op::Load(access) | Op::Store(access) | Op::Atomic(access, _) if is_followed(access) => {}
            _ if is_clean => return,
            _ => {}
        }
        self.follow(log, actor, issued);
    }

    fn follow(&mut self, log: &mut Log, actor: &Actor, issued: &Issued) {
        let (Instruction { op, inputs, outputs, guard, .. }, frame) = (issued.instruction, issued.frame);
        let own = |registers| FrameRegisters { frame, registers };
        let (used, purpose) = match op {
            Op::Compute(_)
            | Op::Each(_)
            | Op::Copy
            | Op::Collective(_)
            | Op::Call(_)
            | Op::Return
            | Op::Work(Work::GroupProduct(..) | Work::MoveColumns(..))
            | Op::Note(_) => (&[][..], ""),
            Op::Load(_) | Op::Store(_) => (&inputs[..1], "computes an address from it"),
            Op::Branch(_) | Op::Switch { .. } | Op::CallIndirect => (&inputs[..1], "branches on it"),
            _ => (&inputs[..], "uses it"),
        };
        if !self.registers[actor.subgroup].is_empty() {
            self.require(
                log,
                &Actor { lanes: issued.strand, ..*actor },
                frame,
                guard.as_slice(),
                "branches on it",
            );
            self.require(log, actor, frame, used, purpose);
        }
        let registers = &mut self.registers[actor.subgroup];
        match op {
            Op::Compute(_) | Op::Each(_) => registers.compute(issued, actor.lanes),
            Op::Copy => registers.copy(own(inputs), own(outputs), actor.lanes),
            &Op::Load(access) => self.load(log, actor, issued, access),
            &Op::Store(access) => self.store(log, actor, issued, access),
            Op::Atomic(access, update) => self.update(log, actor, issued, *access, update),
            // Their results come with events of their own.
            Op::Collective(_) | Op::Call(_) | Op::CallIndirect => {}
            _ => registers.define(frame, outputs, actor.lanes),
        }
    }

    fn require(&self, log: &mut Log, actor: &Actor, frame: usize, regs: &[Reg], purpose: &str) {
        let all: Vec<_> = regs
            .iter()
            .filter_map(|&reg| self.registers[actor.subgroup].get(frame, reg, actor.lanes))
            .collect();
        for lane in actor.lanes.filter(|_| !all.is_empty()) {
            if let Some(source) = all.iter().find_map(|marks| marks.source(lane)) {
                self.tell(log, source, Who::of(actor, lane), purpose);
            }
        }
    }

    /// Each undefined byte of a read, with its offset and its bits.
    fn read(&mut self, site: u32, thread: usize, start: Byte, bytes: u64) -> Vec<(u64, u8, Source)> {
        let all: Vec<_> = (0..bytes).map(|offset| self.memory.get(start.plus(offset))).collect();
        let unwritten = (0..bytes).filter(|&offset| all[offset as usize].0 == u8::MAX);
        let is_padding = fits_padding(unwritten.clone(), bytes)
            || unwritten
                .into_iter()
                .next()
                .is_some_and(|offset| self.memory.is_in_regular_gap(start.plus(offset)));
        let own = |offset| Source {
            site,
            thread: thread as u32,
            byte: Some(start.plus(offset)),
            is_padding,
            is_computed: false,
        };
        let undefined = (0..).zip(all).filter(|&(_, (bits, _))| bits != 0);
        undefined.map(|(offset, (bits, source))| (offset, bits, source.unwrap_or(own(offset)))).collect()
    }

    fn load(&mut self, log: &Log, actor: &Actor, issued: &Issued, access: Access) {
        let (Instruction { inputs, outputs, .. }, size) =
            (issued.instruction, u64::from(access.element_bytes));
        let (addresses, bytes) = (issued.rows.get(inputs[0]), size * outputs.len() as u64);
        self.registers[actor.subgroup].define(issued.frame, outputs, actor.lanes);
        for lane in actor.lanes {
            let thread = thread_of(log, actor, lane);
            let start = self.memory.readable(access.space, addresses[lane], thread);
            let Some(start) = start.filter(|&start| !self.memory.is_defined(start, bytes)) else { continue };
            for (offset, bits, source) in self.read(actor.site, thread, start, bytes).into_iter().rev() {
                let (reg, bits) =
                    (outputs[(offset / size) as usize], u64::from(bits) << (8 * (offset % size)));
                self.registers[actor.subgroup].mark(issued.frame, reg, lane, bits, source);
            }
        }
    }

    fn store(&mut self, log: &mut Log, actor: &Actor, issued: &Issued, access: Access) {
        let (inputs, size) = (&issued.instruction.inputs, u64::from(access.element_bytes));
        let (addresses, elements) = (issued.rows.get(inputs[0]), &inputs[OPERANDS..]);
        for lane in actor.lanes {
            let (registers, mut undefined) = (&self.registers[actor.subgroup], Vec::new());
            for (first, &reg) in (0..).step_by(size as usize).zip(elements).filter(|_| !registers.is_empty())
            {
                let Some(marks) = registers.get(issued.frame, reg, actor.lanes) else { continue };
                let Some(source) = marks.source(lane) else { continue };
                let bytes = (first..first + size).zip(marks.bits[lane].to_le_bytes());
                undefined.extend(
                    bytes.filter(|&(_, bits)| bits != 0).map(|(offset, bits)| (offset, bits, source)),
                );
            }
            let start = Byte::at(access.space, addresses[lane], thread_of(log, actor, lane));
            self.write(log, Who::of(actor, lane), start, size * elements.len() as u64, &undefined);
        }
    }

    /// `start` is `None` in global memory, where only padding may be undefined.
    #[inline(always)]
    fn write(
        &mut self,
        log: &mut Log,
        who: Who,
        start: Option<Byte>,
        bytes: u64,
        undefined: &[(u64, u8, Source)],
    ) {
        if let Some(start) = start {
            self.memory.define(start, bytes);
            undefined
                .iter()
                .for_each(|&(offset, bits, source)| self.memory.set(start.plus(offset), bits, source));
        } else if !undefined.is_empty() {
            let whole = undefined.iter().filter(|&&(_, bits, _)| bits == u8::MAX).map(|&(offset, ..)| offset);
            let (fits, mut sources) =
                (fits_padding(whole, bytes), undefined.iter().map(|&(.., source)| source));
            if let Some(source) = sources.find(|source| source.is_computed || !fits && !source.is_padding) {
                self.tell(log, source, who, "stores what comes of it in global memory");
            }
        }
    }

    /// Bits of the old value and of the new one are undefined, as far as those in memory reach them.
    fn update(
        &mut self,
        log: &mut Log,
        actor: &Actor,
        issued: &Issued,
        access: Access,
        update: &LaneFunction,
    ) {
        let (Instruction { inputs, outputs, .. }, size) =
            (issued.instruction, u64::from(access.element_bytes));
        // A loop of these may be a narrow atomic, which compares its neighbours too.
        match access.role {
            Role::CompareAndSwap if access.may_be_widened => {
                self.registers[actor.subgroup].define(issued.frame, outputs, actor.lanes)
            }
            _ => self.load(log, actor, issued, access),
        }
        // What a compare-and-swap may or may not replace stays as undefined as it was.
        for lane in actor.lanes.filter(|_| access.role != Role::CompareAndSwap) {
            let (thread, bytes) = (thread_of(log, actor, lane), size * outputs.len() as u64);
            let start = self.memory.readable(access.space, issued.rows.get(inputs[0])[lane], thread);
            let Some(start) = start.filter(|&start| !self.memory.is_defined(start, bytes)) else { continue };
            let (undefined, mut old) =
                (self.read(actor.site, thread, start, bytes), vec![[0; MAX_LANES]; outputs.len()]);
            for &(offset, bits, _) in &undefined {
                old[(offset / size) as usize][0] |= u64::from(bits) << (8 * (offset % size));
            }
            let operands: Vec<_> = inputs[OPERANDS..].iter().map(|&reg| issued.rows.get(reg)[lane]).collect();
            let new = probe(
                Lanes::only(0),
                &old,
                &old.iter().map(Some).collect::<Vec<_>>(),
                old.len(),
                |old, new| {
                    let mut elements: Vec<_> = old.iter().map(|row| row[0]).collect();
                    _ = update(&operands, &mut elements);
                    new.iter_mut().zip(elements).for_each(|(row, element)| row[0] = element);
                },
            );
            if start.global().is_some() {
                if new.iter().any(|element| element.undefined[0] != 0) {
                    self.tell(
                        log,
                        undefined[0].2,
                        Who::of(actor, lane),
                        "stores what comes of it in global memory",
                    );
                }
                continue;
            }
            for offset in 0..bytes {
                let bits = (new[(offset / size) as usize].undefined[0] >> (8 * (offset % size))) as u8;
                self.memory.set(start.plus(offset), bits, Source { is_computed: true, ..undefined[0].2 });
            }
        }
    }

    pub fn access(&mut self, log: &mut Log, actor: &Actor, accessed: &Accessed) {
        self.follow_bytes(log, actor, accessed);
        if !self.memory.buffers.borrow().is_empty() {
            self.access_buffers(log, actor, accessed);
        }
    }

    /// A copy to shared memory is not followed, and may take a buffer's padding along with its data.
    fn access_buffers(&mut self, log: &mut Log, actor: &Actor, accessed: &Accessed) {
        let &Accessed { access, effect, addresses, bytes, content, .. } = accessed;
        for lane in actor.lanes.filter(|&lane| is_global(access.space, addresses[lane])) {
            match (effect, content) {
                (Effect::Plain(Direction::Write) | Effect::Update | Effect::Landed, _) => {
                    self.memory.buffers.borrow_mut().write(addresses[lane], bytes)
                }
                (Effect::Plain(Direction::Read), Content::Bulk | Content::Other)
                    if self.memory.buffers.borrow().has_all(addresses[lane], bytes) =>
                {
                    let (site, thread) = (actor.site, thread_of(log, actor, lane));
                    let byte = self.memory.readable(access.space, addresses[lane], thread);
                    let source =
                        Source { site, thread: thread as u32, byte, is_padding: false, is_computed: false };
                    self.tell(log, source, Who::of(actor, lane), "copies it");
                }
                _ => {}
            }
        }
    }

    /// For the accesses that move no register.
    fn follow_bytes(&mut self, log: &mut Log, actor: &Actor, accessed: &Accessed) {
        let &Accessed { access, effect, addresses, bytes, content, .. } = accessed;
        for lane in actor.lanes {
            let (thread, who) = (thread_of(log, actor, lane), Who::of(actor, lane));
            let mut read = |space, address| match Byte::at(space, address, thread) {
                Some(start) if !self.memory.is_defined(start, bytes) => {
                    self.read(actor.site, thread, start, bytes)
                }
                _ => Vec::new(),
            };
            let undefined = match (effect, content) {
                (Effect::Plain(Direction::Read), Content::Host) => {
                    let first = read(access.space, addresses[lane]).first().copied();
                    first.into_iter().for_each(|(.., source)| self.tell(log, source, who, "uses it"));
                    continue;
                }
                (_, Content::Registers)
                | (Effect::Plain(Direction::Read) | Effect::Update | Effect::Promised, _) => return,
                // A copy of bytes may be of a struct with any padding, or of an array that is partly used.
                (_, Content::Copied(space, from)) => {
                    let mut undefined = read(space, from[lane]);
                    let is_partial = (undefined.len() as u64) < bytes;
                    undefined.iter_mut().for_each(|(.., source)| source.is_padding |= is_partial);
                    undefined
                }
                (_, Content::Host | Content::Bulk | Content::Other) => Vec::new(),
            };
            self.write(log, who, Byte::at(access.space, addresses[lane], thread), bytes, &undefined);
        }
    }

    #[cold]
    fn tell(&self, log: &mut Log, source: Source, user: Who, purpose: &str) {
        let kind = if source.byte.is_some() { FindingKind::Uninitialised } else { FindingKind::MemberMask };
        log.add(Key::new(kind, source.site, source.site), 1, |log| {
            let (width, thread) = (log.shape.subgroup_size, source.thread as usize);
            let reader = Who { subgroup: thread / width, lane: thread % width, site: source.site, ..user };
            let message = match source.byte {
                Some(byte) => format!("{} is read before anything writes it; store to it first", self.memory.place(log, byte)),
                None => "a shuffle reads a lane that has exited or is not in its mask; keep that lane in, or drop the value".into(),
            };
            (message, vec![(reader, "reads it".into()), (user, purpose.into())])
        });
    }
}
