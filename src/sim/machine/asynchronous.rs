//! The instructions that start asynchronous copies, and those that make them land.

use super::{
    access::{Issue, put, request},
    copies::{MAX_BYTES, PendingCopy},
    event::{Accessed, Effect, Event, differences},
    memory::Request,
    turn::{InLane, Turn},
};
use crate::sim::{
    code::{
        access::{Access, Direction, Space},
        frame::Registers,
        instruction::{ADDRESS, Instruction, LENGTH, Op, SOURCE},
        lanes::{Lanes, MAX_LANES},
    },
    fault::Stop,
    ops::bits::from_bytes,
};

impl<'a> Turn<'_, 'a> {
    pub fn copy_later(&mut self, registers: &Registers, issue: Issue, bytes: u32) -> InLane<()> {
        let (Instruction { inputs, site, .. }, size) = (issue.instruction, u64::from(bytes));
        let lengths = registers.get(inputs[LENGTH]);
        for lane in issue.lanes {
            let (length, mut data) = (lengths[lane], [0; MAX_BYTES]);
            let Some(data) = data.get_mut(..bytes as usize).filter(|_| length <= size) else {
                return Err((
                    lane,
                    Stop::misuse(format!("an asynchronous copy of {size} bytes cannot read {length}")),
                ));
            };
            if length > 0 {
                let read =
                    Request { space: Space::Global, direction: Direction::Read, alignment: size, length };
                let source = self.look(registers, issue, SOURCE, lane, &read)?;
                data[..source.len()].copy_from_slice(source);
                self.count_run(lane, length)?;
            }
            let write =
                Request { space: Space::Shared, direction: Direction::Write, alignment: size, length: size };
            self.reach(registers, issue, lane, &write)?;
            let (thread, address) = (self.subgroup.first_thread + lane, registers.get(inputs[ADDRESS])[lane]);
            let started = self.workgroup.copies.start(&mut self.world.budget, thread, address, data, *site);
            started.map_err(|stop| (lane, stop))?;
        }
        let [from, to] = [Space::Global, Space::Shared].map(|space| Access::plain(space, 1, size));
        let read =
            Accessed::new(from, Effect::Plain(Direction::Read), issue.pointers(registers, SOURCE), size);
        self.report_runs(issue, lengths, read);
        let write = Accessed::new(to, Effect::Promised, issue.pointers(registers, ADDRESS), size);
        self.emit(issue.lanes, *site, Event::Access(&write));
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
            self.reach(registers, issue, lane, &request(access, Direction::Write, 1))?;
            let (_, address) = access.space.locate(registers.get(issue.instruction.inputs[ADDRESS])[lane]);
            let thread = self.subgroup.first_thread + lane;
            let added =
                self.workgroup.copies.follow(&mut self.world.budget, thread, address, issue.instruction);
            added.map_err(|stop| (lane, stop))?;
        }
        Ok(())
    }

    pub fn release_followers(&mut self, address: u64, lane: usize) -> Result<(), Stop> {
        for (follower, copies) in self.workgroup.copies.release(address) {
            self.land(&copies, follower.thread, lane)?;
            let Op::AtomicAfterCopies(access, update) = &follower.instruction.op else { continue };
            let access = Access { space: Space::Shared, ..*access };
            let bytes = self.memory(lane).write(&request(access, Direction::Write, 1), address, address)?;
            let mut element = [from_bytes(bytes)];
            update(&[], &mut element)?;
            put(bytes, element[0]);
            let (row, bytes) = (&[address; MAX_LANES], access.element_bytes.into());
            let accessed = Accessed::new(access, Effect::Update, [row; 2], bytes);
            self.report_late(follower.thread, follower.instruction.site, &accessed);
        }
        Ok(())
    }

    /// `thread` started the copies, and `lane` of this subgroup is running.
    fn land(&mut self, copies: &[PendingCopy], thread: usize, lane: usize) -> Result<(), Stop> {
        let is_observed = self.is_observed();
        for &PendingCopy { address, ref data, length, site, .. } in copies {
            let access = Access::plain(Space::Shared, length as u32, 1);
            let bytes = self.memory(lane).write(&request(access, Direction::Write, 1), address, address)?;
            let (row, changed) = (
                &[address; MAX_LANES],
                &[if is_observed { differences(bytes, data) } else { u64::MAX }; MAX_LANES],
            );
            bytes.copy_from_slice(&data[..length]);
            let accessed = Accessed::new(access, Effect::Landed, [row; 2], length as u64);
            self.report_late(thread, site, &Accessed { changed, ..accessed });
        }
        Ok(())
    }

    pub fn report_late(&mut self, thread: usize, site: u32, accessed: &Accessed) {
        let width = self.shape.subgroup_size;
        self.emit_for(thread / width, Lanes::only(thread % width), site, Event::Access(accessed));
    }
}
