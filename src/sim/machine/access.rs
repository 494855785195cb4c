//! The instructions that touch memory.

use super::{
    event::{Accessed, Content, Effect, Event, differences},
    memory::Request,
    shared::UNWRITTEN,
    span::parts,
    turn::{InLane, Turn},
};
use crate::sim::{
    code::{
        access::{Access, Direction, Ordering, Space},
        frame::Registers,
        instruction::{ADDRESS, Instruction, LENGTH, LaneFunction, OPERANDS, SOURCE},
        lanes::{Lanes, MAX_LANES, Row},
    },
    ops::bits::from_bytes,
};

/// A long copy or fill counts a step for this many bytes.
const BYTES_OF_STEP: u64 = 16;
const WORD_BYTES: u64 = 4;

fn pad(bytes: &[u8], length: u64) -> Vec<u8> {
    bytes.iter().copied().chain(std::iter::repeat(UNWRITTEN)).take(length as usize).collect()
}

pub fn request(access: Access, direction: Direction, elements: usize) -> Request {
    let length = u64::from(access.element_bytes) * elements as u64;
    Request { space: access.space, direction, alignment: access.alignment, length }
}

#[inline(always)]
pub fn put(bytes: &mut [u8], value: u64) {
    match bytes {
        [a, b, c, d] => [*a, *b, *c, *d] = (value as u32).to_le_bytes(),
        _ => bytes.iter_mut().zip(value.to_le_bytes()).for_each(|(to, from)| *to = from),
    }
}

/// The bits of [`Accessed::changed`] for one element, from those that differ in it.
#[inline(always)]
fn changed_bytes(index: usize, size: usize, differing: u64) -> u64 {
    let flags =
        (0..size).map(|byte| u64::from(differing >> (8 * byte) & 0xff != 0) << (index * size + byte).min(63));
    flags.fold(0, |all, flag| all | flag)
}

/// An instruction, and the lanes that run it.
#[derive(Clone, Copy)]
pub struct Issue<'a> {
    pub instruction: &'a Instruction,
    pub lanes: Lanes,
}

impl Issue<'_> {
    /// The addresses and the origins of the pointer that starts at an input.
    #[inline(always)]
    pub fn pointers<'r>(self, registers: &'r Registers, input: usize) -> [&'r [u64]; 2] {
        [registers.get(self.instruction.inputs[input]), registers.get(self.instruction.inputs[input + 1])]
    }

    /// An access of bytes, whose length is yet to be given.
    pub fn run<'r>(
        self,
        registers: &'r Registers,
        input: usize,
        space: Space,
        direction: Direction,
    ) -> Accessed<'r> {
        Accessed::new(
            Access::plain(space, 1, 1),
            Effect::Plain(direction),
            self.pointers(registers, input),
            0,
        )
    }
}

impl Turn<'_, '_> {
    /// A copy of the addresses, since an output may be their register. Only observers get the origins.
    #[inline(always)]
    fn keep_pointers(&self, registers: &Registers, issue: Issue) -> (Row, Option<Row>) {
        let [addresses, origins] = issue.pointers(registers, ADDRESS);
        let keep = |values: &[u64]| {
            let mut row = [0; MAX_LANES];
            row[..values.len()].copy_from_slice(values);
            row
        };
        (keep(addresses), self.is_observed().then(|| keep(origins)))
    }

    /// The bytes behind the pointer that starts at an input.
    #[inline(always)]
    pub fn look(
        &mut self,
        registers: &Registers,
        issue: Issue,
        input: usize,
        lane: usize,
        request: &Request,
    ) -> InLane<&[u8]> {
        let [addresses, origins] = issue.pointers(registers, input);
        self.memory(lane).read(request, addresses[lane], origins[lane]).map_err(|stop| (lane, stop))
    }

    /// The bytes that an instruction writes.
    #[inline(always)]
    pub fn reach(
        &mut self,
        registers: &Registers,
        issue: Issue,
        lane: usize,
        request: &Request,
    ) -> InLane<&mut [u8]> {
        let [addresses, origins] = issue.pointers(registers, ADDRESS);
        self.memory(lane).write(request, addresses[lane], origins[lane]).map_err(|stop| (lane, stop))
    }

    #[inline(always)]
    pub fn load(&mut self, registers: &mut Registers, issue: Issue, access: Access) -> InLane<()> {
        // Only an observer cares about a plain read.
        let is_quiet = access.ordering == Ordering::Plain && !self.is_observed();
        match is_quiet {
            true if self.load_span(registers, issue, access).is_some() => Ok(()),
            true => self.load_each(registers, issue, access),
            false => self.load_and_report(registers, issue, access),
        }
    }

    #[inline(always)]
    fn load_span(&mut self, registers: &mut Registers, issue: Issue, access: Access) -> Option<()> {
        let (outputs, lanes, size) = (&issue.instruction.outputs, issue.lanes, access.element_bytes as usize);
        let (request, pointers) =
            (request(access, Direction::Read, outputs.len()), issue.pointers(registers, ADDRESS));
        let (start, bytes) = self.span(lanes, pointers, &request)?;
        let bytes = bytes.read(parts(lanes, pointers[0], start, request.length));
        // The commonest load, in a loop that has nothing left to decide.
        if let ([output], 4, Some(32 | 64)) = (&outputs[..], size, lanes.as_count())
            && request.alignment >= 4
            && start.is_multiple_of(4)
        {
            // Each index is in bounds, as the compiler sees from this limit without a branch.
            let (words, last) = (bytes.as_chunks().0, (bytes.len() / 4).checked_sub(1)?);
            for first in (0..lanes.len() as usize).step_by(32) {
                let (addresses, mut loaded) =
                    (&issue.pointers(registers, ADDRESS)[0][first..][..32], [0; 32]);
                for lane in 0..32 {
                    loaded[lane] =
                        u32::from_le_bytes(words[((addresses[lane] - start) as usize / 4).min(last)]).into();
                }
                registers.get_mut(*output)[first..][..32].copy_from_slice(&loaded);
            }
            return Some(());
        }
        // An output may be the addresses' register.
        let mut offsets = [0; MAX_LANES];
        offsets
            .iter_mut()
            .zip(pointers[0])
            .for_each(|(offset, address)| *offset = address.wrapping_sub(start) as usize);
        for (index, &output) in outputs.iter().enumerate() {
            let (bytes, row) = (&bytes[index * size..], registers.get_mut(output));
            lanes.for_each(|lane| row[lane] = from_bytes(&bytes[offsets[lane]..][..size]));
        }
        Some(())
    }

    #[inline(never)]
    fn load_and_report(&mut self, registers: &mut Registers, issue: Issue, access: Access) -> InLane<()> {
        let (addresses, origins) = self.keep_pointers(registers, issue);
        if self.may_release(access) || self.load_span(registers, issue, access).is_none() {
            self.load_each(registers, issue, access)?;
        }
        let Instruction { outputs, site, .. } = issue.instruction;
        let length = request(access, Direction::Read, outputs.len()).length;
        let pointers = [&addresses[..], origins.as_ref().unwrap_or(&addresses)];
        let accessed = Accessed::new(access, Effect::Plain(Direction::Read), pointers, length);
        self.emit(issue.lanes, *site, Event::Access(&Accessed { content: Content::Registers, ..accessed }));
        Ok(())
    }

    /// Whether a load may be the wait that some asynchronous copies land at.
    fn may_release(&self, access: Access) -> bool {
        self.workgroup.copies.has_followers() && access.ordering != Ordering::Plain
    }

    #[inline(never)]
    fn load_each(&mut self, registers: &mut Registers, issue: Issue, access: Access) -> InLane<()> {
        let (outputs, size) = (&issue.instruction.outputs, access.element_bytes as usize);
        let request = request(access, Direction::Read, outputs.len());
        for lane in issue.lanes {
            if self.may_release(access) {
                let address = issue.pointers(registers, ADDRESS)[0][lane];
                self.release_followers(access.space.locate(address).1, lane).map_err(|stop| (lane, stop))?;
            }
            let padded;
            let bytes = match self.look(registers, issue, ADDRESS, lane, &request) {
                Ok(bytes) => bytes,
                Err(stop) if access.may_be_widened => {
                    let part = self.part_inside(registers, issue, lane, request).ok_or(stop)?;
                    padded = pad(self.look(registers, issue, ADDRESS, lane, &part)?, request.length);
                    &padded
                }
                Err(stop) => return Err(stop),
            };
            for index in 0..outputs.len() {
                registers.set(outputs[index], lane, from_bytes(&bytes[index * size..][..size]));
            }
        }
        Ok(())
    }

    /// The part of a widened access that is in its array.
    #[cold]
    fn part_inside(
        &mut self,
        registers: &Registers,
        issue: Issue,
        lane: usize,
        whole: Request,
    ) -> Option<Request> {
        let least = if whole.length == WORD_BYTES { 1 } else { whole.length / 2 + 1 };
        let mut shorter = (least..whole.length).rev().map(|length| Request { length, ..whole });
        shorter.find(|part| self.look(registers, issue, ADDRESS, lane, part).is_ok())
    }

    pub fn store(&mut self, registers: &Registers, issue: Issue, access: Access) -> InLane<()> {
        let elements = &issue.instruction.inputs[OPERANDS..];
        let (request, size) =
            (request(access, Direction::Write, elements.len()), access.element_bytes as usize);
        let (is_observed, first_lane, mut changed) =
            (self.is_observed(), self.world.order.first_lane(), [0; MAX_LANES]);
        let mut write = |bytes: &mut [u8], lane: usize| {
            for (index, &element) in elements.iter().enumerate() {
                let (place, value) = (&mut bytes[index * size..][..size], registers.get(element)[lane]);
                if is_observed {
                    changed[lane] |= changed_bytes(index, size, from_bytes(place) ^ value);
                }
                put(place, value);
            }
        };
        let pointers @ [addresses, _] = issue.pointers(registers, ADDRESS);
        if let Some((start, bytes)) = self.span(issue.lanes, pointers, &request) {
            let bytes = bytes.write(parts(issue.lanes, addresses, start, request.length));
            let bytes = bytes.map_err(|stop| (issue.lanes.first(), stop))?;
            for lane in issue.lanes.starting_at(first_lane) {
                write(&mut bytes[(addresses[lane] - start) as usize..], lane);
            }
        } else {
            for lane in issue.lanes.starting_at(first_lane) {
                write(self.reach(registers, issue, lane, &request)?, lane);
            }
        }
        let accessed = Accessed::new(access, Effect::Plain(Direction::Write), pointers, request.length);
        let accessed = Accessed { changed: &changed, first_lane, content: Content::Registers, ..accessed };
        self.emit(issue.lanes, issue.instruction.site, Event::Access(&accessed));
        Ok(())
    }

    pub fn atomic(
        &mut self,
        registers: &mut Registers,
        issue: Issue,
        access: Access,
        update: &LaneFunction,
    ) -> InLane<()> {
        let Instruction { inputs, outputs, site, .. } = issue.instruction;
        let (request, size) =
            (request(access, Direction::Write, outputs.len()), access.element_bytes as usize);
        let (addresses, origins) = self.keep_pointers(registers, issue);
        let (first_lane, mut changed) = (self.world.order.first_lane(), [0; MAX_LANES]);
        let (mut operands, mut old, mut new) = (Vec::new(), Vec::new(), Vec::new());
        for lane in issue.lanes.starting_at(first_lane) {
            operands.clear();
            operands.extend(inputs[OPERANDS..].iter().map(|&operand| registers.get(operand)[lane]));
            let mut change = |bytes: &mut [u8]| {
                old.clear();
                old.extend(bytes.chunks(size).map(from_bytes));
                new.clone_from(&old);
                update(&operands, &mut new).map_err(|stop| (lane, stop))?;
                bytes.chunks_mut(size).zip(&new).for_each(|(bytes, &element)| put(bytes, element));
                Ok(())
            };
            match self.reach(registers, issue, lane, &request) {
                Ok(bytes) => change(bytes)?,
                Err(stop) if access.may_be_widened && request.length == WORD_BYTES => {
                    let Some(part) = self.part_inside(registers, issue, lane, request) else {
                        return Err(stop);
                    };
                    let part = self.reach(registers, issue, lane, &part)?;
                    let mut word = pad(part, WORD_BYTES);
                    change(&mut word)?;
                    if word[part.len()..].iter().any(|&byte| byte != UNWRITTEN) {
                        return Err(stop);
                    }
                    part.copy_from_slice(&word[..part.len()]);
                }
                Err(stop) => return Err(stop),
            }
            outputs.iter().zip(&old).for_each(|(&output, &element)| registers.set(output, lane, element));
            for (index, (old, new)) in old.iter().zip(&new).enumerate() {
                changed[lane] |= changed_bytes(index, size, old ^ new);
            }
        }
        let pointers = [&addresses[..], origins.as_ref().unwrap_or(&addresses)];
        let accessed = Accessed::new(access, Effect::Update, pointers, request.length);
        let accessed = Accessed { changed: &changed, first_lane, content: Content::Registers, ..accessed };
        self.emit(issue.lanes, *site, Event::Access(&accessed));
        Ok(())
    }

    /// Counts the steps of a run of bytes. Lanes go one by one, since each has its own length.
    pub fn count_run(&mut self, lane: usize, length: u64) -> InLane<()> {
        self.steps(length / BYTES_OF_STEP).map_err(|stop| (lane, stop))
    }

    /// One event for the lanes of each length.
    pub fn report_runs(&mut self, issue: Issue, lengths: &[u64], accessed: Accessed) {
        for (lanes, bytes) in issue.lanes.grouped_by(lengths).filter(|&(_, bytes)| bytes > 0) {
            self.emit(lanes, issue.instruction.site, Event::Access(&Accessed { bytes, ..accessed }));
        }
    }

    pub fn copy_bytes(&mut self, registers: &Registers, issue: Issue, [to, from]: [Space; 2]) -> InLane<()> {
        let (lengths, mut changed) = (registers.get(issue.instruction.inputs[LENGTH]), [0; MAX_LANES]);
        let is_observed = self.is_observed();
        for lane in issue.lanes {
            let read =
                Request { space: from, direction: Direction::Read, alignment: 1, length: lengths[lane] };
            let bytes = self.look(registers, issue, SOURCE, lane, &read)?.to_vec();
            let write = Request { space: to, direction: Direction::Write, ..read };
            let place = self.reach(registers, issue, lane, &write)?;
            if is_observed {
                changed[lane] = differences(place, &bytes);
            }
            place.copy_from_slice(&bytes);
            self.count_run(lane, 2 * lengths[lane])?;
        }
        let read = issue.run(registers, SOURCE, from, Direction::Read);
        self.report_runs(issue, lengths, read);
        let (write, content) =
            (issue.run(registers, ADDRESS, to, Direction::Write), Content::Copied(from, read.addresses));
        self.report_runs(issue, lengths, Accessed { changed: &changed, content, ..write });
        Ok(())
    }

    pub fn fill(&mut self, registers: &Registers, issue: Issue, space: Space) -> InLane<()> {
        let [fillings, lengths] =
            [OPERANDS, OPERANDS + 1].map(|input| registers.get(issue.instruction.inputs[input]));
        let mut changed = [0; MAX_LANES];
        for lane in issue.lanes {
            let write = Request { space, direction: Direction::Write, alignment: 1, length: lengths[lane] };
            let (place, byte) = (self.reach(registers, issue, lane, &write)?, fillings[lane] as u8);
            changed[lane] = if place.iter().all(|&old| old == byte) { 0 } else { u64::MAX };
            place.fill(byte);
            self.count_run(lane, lengths[lane])?;
        }
        let write = issue.run(registers, ADDRESS, space, Direction::Write);
        self.report_runs(issue, lengths, Accessed { changed: &changed, ..write });
        Ok(())
    }
}
