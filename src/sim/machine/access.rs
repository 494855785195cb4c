//! The instructions that touch memory.

use super::{
    copies::{self, Copy},
    event::{Effect, Event},
    memory::Request,
    shared::UNWRITTEN,
    subgroup::Registers,
    turn::{InLane, Turn},
};
use crate::sim::{
    code::{
        access::{Access, Direction, Ordering, Space},
        instruction::{Instruction, LaneFunction, Op},
        lanes::{Lanes, MAX_LANES},
    },
    fault::Stop,
    ops::bits::from_bytes,
};

/// A long copy or fill counts a step for this many bytes.
const BYTES_OF_STEP: u64 = 16;
const WORD_BYTES: u64 = 4;

/// The places of an access's inputs. Each address has its origin after it.
const ADDRESS: usize = 0;
const OPERANDS: usize = 2;
/// Of a copy, whose `ADDRESS` is where it writes.
const SOURCE: usize = 2;
const LENGTH: usize = 4;

fn pad(bytes: &[u8], length: u64) -> Vec<u8> {
    bytes.iter().copied().chain(std::iter::repeat(UNWRITTEN)).take(length as usize).collect()
}

fn request(access: Access, direction: Direction, elements: usize) -> Request {
    let length = u64::from(access.element_bytes) * elements as u64;
    Request { space: access.space, direction, alignment: access.alignment, length }
}

#[inline(always)]
fn put(bytes: &mut [u8], value: u64) {
    match bytes {
        [a, b, c, d] => [*a, *b, *c, *d] = (value as u32).to_le_bytes(),
        _ => bytes.iter_mut().zip(value.to_le_bytes()).for_each(|(to, from)| *to = from),
    }
}

/// An instruction, and the lanes that run it.
#[derive(Clone, Copy)]
pub struct Issue<'a> {
    pub instruction: &'a Instruction,
    pub lanes: Lanes,
}

impl<'a> Turn<'_, 'a> {
    /// The bytes behind the pointer that starts at an input.
    #[inline(always)]
    fn reach(
        &mut self,
        registers: &Registers,
        issue: Issue,
        input: usize,
        lane: usize,
        request: &Request,
    ) -> InLane<&mut [u8]> {
        let inputs = &issue.instruction.inputs;
        let (address, origin) = (registers.get(inputs[input])[lane], registers.get(inputs[input + 1])[lane]);
        self.memory(lane).resolve(request, address, origin).map_err(|stop| (lane, stop))
    }

    fn report(
        &mut self,
        registers: &Registers,
        issue: Issue,
        input: usize,
        access: Access,
        effect: Effect,
        bytes: u64,
    ) {
        let addresses = registers.get(issue.instruction.inputs[input]);
        self.emit(issue.lanes, issue.instruction.site, Event::Access { access, effect, addresses, bytes });
    }

    pub fn load(&mut self, registers: &mut Registers, issue: Issue, access: Access) -> InLane<()> {
        let Instruction { inputs, outputs, site, .. } = issue.instruction;
        let (request, size) =
            (request(access, Direction::Read, outputs.len()), access.element_bytes as usize);
        // An output may be the register of the address.
        let mut addresses = [0; MAX_LANES];
        addresses[..registers.length].copy_from_slice(registers.get(inputs[ADDRESS]));
        let may_release = self.workgroup.copies.has_followers() && access.ordering != Ordering::Plain;
        let mut one_by_one = issue.lanes;
        if !may_release
            && let Some((low, bytes)) =
                self.span(issue.lanes, &addresses, registers.get(inputs[ADDRESS + 1]), &request)
        {
            for (index, &output) in outputs.iter().enumerate() {
                let (bytes, row) = (&bytes[index * size..], registers.get_mut(output));
                for lane in issue.lanes {
                    row[lane] = from_bytes(&bytes[(addresses[lane] - low) as usize..][..size]);
                }
            }
            one_by_one = Lanes::default();
        }
        for lane in one_by_one {
            if may_release {
                self.release_followers(in_shared(access.space, addresses[lane]), lane)
                    .map_err(|stop| (lane, stop))?;
            }
            let padded;
            let bytes = match self.reach(registers, issue, ADDRESS, lane, &request) {
                Ok(bytes) => &*bytes,
                Err(stop) if access.may_be_widened => {
                    padded =
                        pad(self.reach_part(registers, issue, lane, request).ok_or(stop)?, request.length);
                    &padded
                }
                Err(stop) => return Err(stop),
            };
            for index in 0..outputs.len() {
                registers.set(outputs[index], lane, from_bytes(&bytes[index * size..][..size]));
            }
        }
        let effect = Effect::Plain(Direction::Read);
        self.emit(
            issue.lanes,
            *site,
            Event::Access { access, effect, addresses: &addresses, bytes: request.length },
        );
        Ok(())
    }

    /// The part of a widened access that is in its array.
    #[cold]
    fn reach_part(
        &mut self,
        registers: &Registers,
        issue: Issue,
        lane: usize,
        whole: Request,
    ) -> Option<&mut [u8]> {
        let least = if whole.length == WORD_BYTES { 1 } else { whole.length / 2 + 1 };
        let mut parts = (least..whole.length).rev().map(|length| Request { length, ..whole });
        let part = parts.find(|part| self.reach(registers, issue, ADDRESS, lane, part).is_ok())?;
        self.reach(registers, issue, ADDRESS, lane, &part).ok()
    }

    pub fn store(&mut self, registers: &Registers, issue: Issue, access: Access) -> InLane<()> {
        let elements = &issue.instruction.inputs[OPERANDS..];
        let (request, size) =
            (request(access, Direction::Write, elements.len()), access.element_bytes as usize);
        let write = |bytes: &mut [u8], lane: usize| {
            for (index, &element) in elements.iter().enumerate() {
                put(&mut bytes[index * size..][..size], registers.get(element)[lane]);
            }
        };
        let [addresses, origins] =
            [ADDRESS, ADDRESS + 1].map(|input| registers.get(issue.instruction.inputs[input]));
        if let Some((low, bytes)) = self.span(issue.lanes, addresses, origins, &request) {
            issue.lanes.for_each(|lane| write(&mut bytes[(addresses[lane] - low) as usize..], lane));
        } else {
            for lane in issue.lanes {
                write(self.reach(registers, issue, ADDRESS, lane, &request)?, lane);
            }
        }
        self.report(registers, issue, ADDRESS, access, Effect::Plain(Direction::Write), request.length);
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
        let (mut addresses, mut effect) = ([0; MAX_LANES], Effect::Unchanged);
        let (mut operands, mut old, mut new) = (Vec::new(), Vec::new(), Vec::new());
        for lane in issue.lanes {
            addresses[lane] = registers.get(inputs[ADDRESS])[lane];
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
            match self.reach(registers, issue, ADDRESS, lane, &request) {
                Ok(bytes) => change(bytes)?,
                Err(stop) if access.may_be_widened && request.length == WORD_BYTES => {
                    let Some(part) = self.reach_part(registers, issue, lane, request) else {
                        return Err(stop);
                    };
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
            effect = if old == new { effect } else { Effect::Changed };
        }
        self.emit(
            issue.lanes,
            *site,
            Event::Access { access, effect, addresses: &addresses, bytes: request.length },
        );
        Ok(())
    }

    /// Lanes go one by one, since each has its own length.
    fn reach_run(
        &mut self,
        registers: &Registers,
        issue: Issue,
        input: usize,
        request: Request,
    ) -> InLane<&mut [u8]> {
        let (lane, access) = (issue.lanes.first(), Access::plain(request.space, 1, request.alignment));
        self.reach(registers, issue, input, lane, &request)?;
        self.steps(request.length / BYTES_OF_STEP).map_err(|stop| (lane, stop))?;
        self.report(registers, issue, input, access, Effect::Plain(request.direction), request.length);
        self.reach(registers, issue, input, lane, &request)
    }

    pub fn copy_bytes(&mut self, registers: &Registers, issue: Issue, [to, from]: [Space; 2]) -> InLane<()> {
        for lane in issue.lanes {
            let own = Issue { lanes: Lanes(1 << lane), ..issue };
            let length = registers.get(issue.instruction.inputs[LENGTH])[lane];
            let read = Request { space: from, direction: Direction::Read, alignment: 1, length };
            let bytes = self.reach_run(registers, own, SOURCE, read)?.to_vec();
            let write = Request { space: to, direction: Direction::Write, ..read };
            self.reach_run(registers, own, ADDRESS, write)?.copy_from_slice(&bytes);
        }
        Ok(())
    }

    pub fn fill(&mut self, registers: &Registers, issue: Issue, space: Space) -> InLane<()> {
        for lane in issue.lanes {
            let [byte, length] =
                [OPERANDS, OPERANDS + 1].map(|input| registers.get(issue.instruction.inputs[input])[lane]);
            let write = Request { space, direction: Direction::Write, alignment: 1, length };
            self.reach_run(registers, Issue { lanes: Lanes(1 << lane), ..issue }, ADDRESS, write)?
                .fill(byte as u8);
        }
        Ok(())
    }

    pub fn copy_later(&mut self, registers: &Registers, issue: Issue, bytes: u32) -> InLane<()> {
        let (Instruction { inputs, site, .. }, size) = (issue.instruction, u64::from(bytes));
        for lane in issue.lanes {
            let (length, mut data) = (registers.get(inputs[LENGTH])[lane], [0; copies::MAX_BYTES]);
            let Some(data) = data.get_mut(..bytes as usize).filter(|_| length <= size) else {
                return Err((
                    lane,
                    Stop::misuse(format!("an asynchronous copy of {size} bytes cannot read {length}")),
                ));
            };
            if length > 0 {
                let read =
                    Request { space: Space::Global, direction: Direction::Read, alignment: size, length };
                let source =
                    self.reach_run(registers, Issue { lanes: Lanes(1 << lane), ..issue }, SOURCE, read)?;
                data[..source.len()].copy_from_slice(source);
            }
            let write =
                Request { space: Space::Shared, direction: Direction::Write, alignment: size, length: size };
            self.reach(registers, issue, ADDRESS, lane, &write)?;
            let (thread, address) = (self.subgroup.first_thread + lane, registers.get(inputs[ADDRESS])[lane]);
            let started = self.workgroup.copies.start(&mut self.world.budget, thread, address, data, *site);
            started.map_err(|stop| (lane, stop))?;
        }
        self.report(registers, issue, ADDRESS, Access::plain(Space::Shared, 1, size), Effect::Promised, size);
        Ok(())
    }

    pub fn wait_for_copies(&mut self, lanes: Lanes, pending_groups: usize) -> InLane<()> {
        for lane in lanes {
            let thread = self.subgroup.first_thread + lane;
            let copies = self.workgroup.copies.wait(thread, pending_groups);
            self.land(&copies, thread, lane).map_err(|stop| (lane, stop))?;
        }
        Ok(())
    }

    pub fn follow_copies(&mut self, registers: &Registers, issue: Issue<'a>, access: Access) -> InLane<()> {
        for lane in issue.lanes {
            self.reach(registers, issue, ADDRESS, lane, &request(access, Direction::Write, 1))?;
            let address = in_shared(access.space, registers.get(issue.instruction.inputs[ADDRESS])[lane]);
            let thread = self.subgroup.first_thread + lane;
            let added =
                self.workgroup.copies.follow(&mut self.world.budget, thread, address, issue.instruction);
            added.map_err(|stop| (lane, stop))?;
        }
        Ok(())
    }

    fn release_followers(&mut self, address: u64, lane: usize) -> Result<(), Stop> {
        for (follower, copies) in self.workgroup.copies.release(address) {
            self.land(&copies, follower.thread, lane)?;
            let Op::AtomicAfterCopies(access, update) = &follower.instruction.op else { continue };
            let access = Access { space: Space::Shared, ..*access };
            let bytes = self.memory(lane).resolve(&request(access, Direction::Write, 1), address, address)?;
            let mut element = [from_bytes(bytes)];
            update(&[], &mut element)?;
            put(bytes, element[0]);
            self.report_late(follower.thread, follower.instruction.site, access, Effect::Changed, address);
        }
        Ok(())
    }

    /// `thread` started the copies, and `lane` of this subgroup is running.
    fn land(&mut self, copies: &[Copy], thread: usize, lane: usize) -> Result<(), Stop> {
        for &Copy { address, ref data, length, site, .. } in copies {
            let access = Access::plain(Space::Shared, length as u32, 1);
            let bytes = self.memory(lane).resolve(&request(access, Direction::Write, 1), address, address)?;
            bytes.copy_from_slice(&data[..length]);
            self.report_late(thread, site, access, Effect::Plain(Direction::Write), address);
        }
        Ok(())
    }

    fn report_late(&mut self, thread: usize, site: u32, access: Access, effect: Effect, address: u64) {
        let (width, bytes) = (self.shape.subgroup_size, access.element_bytes.into());
        let event = Event::Access { access, effect, addresses: &[address; MAX_LANES], bytes };
        self.emit_for(thread / width, Lanes(1 << (thread % width)), site, event);
    }
}

fn in_shared(space: Space, address: u64) -> u64 {
    if space == Space::Generic { address.wrapping_sub(Space::Shared.window()) } else { address }
}
