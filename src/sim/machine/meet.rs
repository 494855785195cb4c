//! Collectives and barriers: which lanes go on together.

use super::{
    barriers::{Arrival, Barriers},
    event::{Completion, Event, Meeting},
    subgroup::{State, Strand},
    turn::{Failure, Turn},
};
use crate::sim::{
    code::{
        instruction::{Instruction, Op},
        lanes::{Lanes, MAX_LANES},
        together::{Alignment, Among, Barrier, Collective, Members, Step, WARPGROUP, Wave},
    },
    fault::Stop,
};
use std::{
    hash::{DefaultHasher, Hash, Hasher},
    mem::take,
};

/// NVIDIA's. AMD numbers its few with constants.
const WORKGROUP_BARRIERS: u64 = 16;

impl<'a> Turn<'_, 'a> {
    fn instruction_of(&self, strand: &Strand) -> &'a Instruction {
        strand.place.instruction(self.shape.module)
    }

    fn input_of(&mut self, strand: usize, input: usize, lane: usize) -> u64 {
        let (place, module) = (self.subgroup.strands[strand].place, self.shape.module);
        self.subgroup.registers(module, place).get(place.instruction(module).inputs[input])[lane]
    }

    fn misuse(&self, lane: usize, instruction: &Instruction, message: impl Fn(&str) -> String) -> Failure {
        let name = &self.shape.module.sites[instruction.site as usize].name;
        Failure { lane, site: instruction.site, stop: Stop::misuse(message(name)) }
    }

    /// Lets every group of lanes that is complete go on. Returns whether there was one.
    pub fn meet(&mut self) -> Result<bool, Failure> {
        let mut has_met = false;
        while let Some((members, instruction, collective)) = self.complete_group()? {
            self.exchange(members, instruction, collective)?;
            has_met = true;
        }
        Ok(has_met || self.pass_barrier()?)
    }

    fn complete_group(&mut self) -> Result<Option<(Lanes, &'a Instruction, &'a Collective)>, Failure> {
        for index in 0..self.subgroup.strands.len() {
            let strand = &self.subgroup.strands[index];
            let (instruction, lanes) = (self.instruction_of(strand), strand.lanes);
            let (State::Gathering, Op::Collective(collective)) = (strand.state, &instruction.op) else {
                continue;
            };
            let members = match &collective.members {
                Members::Active => Some(lanes),
                Members::Whole => self.whole(lanes, instruction)?,
                Members::Masked(_) => self.masked(index, instruction, collective)?,
            };
            if let Some(members) = members {
                return Ok(Some((members, instruction, collective)));
            }
        }
        Ok(None)
    }

    fn whole(&self, lanes: Lanes, instruction: &Instruction) -> Result<Option<Lanes>, Failure> {
        let width = self.shape.subgroup_size;
        let may_come = |other: &Strand| matches!(other.state, State::Ready | State::Paused);
        if lanes == Lanes::below(width) {
            Ok(Some(lanes))
        } else if self.subgroup.strands.iter().any(may_come) {
            Ok(None)
        } else {
            let message =
                |name: &str| format!("{name} needs all {width} lanes, and {} reached it", lanes.len());
            Err(self.misuse(lanes.first(), instruction, message))
        }
    }

    /// A group with lanes of this strand in which all wait in the same collective, with the same mask.
    fn masked(
        &mut self,
        own: usize,
        instruction: &Instruction,
        collective: &Collective,
    ) -> Result<Option<Lanes>, Failure> {
        let (mut masks, mut waiting) = (vec![], Lanes::default());
        for index in 0..self.subgroup.strands.len() {
            let (strand, module) = (&self.subgroup.strands[index], self.shape.module);
            let (other, lanes, place) = (self.instruction_of(strand), strand.lanes, strand.place);
            let is_alike = matches!(&other.op, Op::Collective(other) if other.members == collective.members)
                && (other.inputs.len(), other.outputs.len())
                    == (instruction.inputs.len(), instruction.outputs.len());
            if strand.state == State::Gathering && is_alike {
                self.subgroup.registers(module, place).gather(&other.inputs[..1], lanes, &mut masks);
                waiting = waiting.with(lanes);
            }
        }
        for lane in self.subgroup.strands[own].lanes {
            let mask = masks[0][lane];
            if !Lanes(mask).contains(lane) {
                let message =
                    |name: &str| format!("the mask {mask:#x} of {name} leaves out the thread's own lane");
                return Err(self.misuse(lane, instruction, message));
            }
            let members = Lanes(mask).among(self.subgroup.live);
            if members.without(waiting).is_empty() && members.into_iter().all(|other| masks[0][other] == mask)
            {
                return Ok(Some(members));
            }
        }
        Ok(None)
    }

    fn exchange(
        &mut self,
        members: Lanes,
        instruction: &Instruction,
        collective: &Collective,
    ) -> Result<(), Failure> {
        let (module, scratch) = (self.shape.module, &mut self.world.scratch);
        let mut parts: Vec<_> =
            self.subgroup.strands.extract_if(.., |strand| strand.lanes.0 & members.0 != 0).collect();
        for Strand { lanes, place, .. } in &parts {
            let inputs = &place.instruction(module).inputs;
            self.subgroup.registers(module, *place).gather(inputs, *lanes, &mut scratch.input_rows);
        }
        scratch.output_rows.clear();
        scratch.output_rows.resize(instruction.outputs.len(), [0; MAX_LANES]);
        let (inputs, outputs) =
            (&scratch.input_rows[..instruction.inputs.len()], &mut scratch.output_rows[..]);
        (collective.function)(&mut Wave { members, width: self.shape.subgroup_size, inputs, outputs })
            .map_err(|stop| Failure { lane: members.first(), site: instruction.site, stop })?;
        if self.is_observed() {
            self.show_meeting(members, instruction, collective, &parts);
        }
        let outputs = &self.world.scratch.output_rows;
        for mut strand in parts.drain(..) {
            let (lanes, place) = (strand.lanes.among(members), strand.place);
            self.subgroup.registers(module, place).scatter(
                &place.instruction(module).outputs,
                lanes,
                outputs,
            );
            self.subgroup.add(strand.split(lanes, place.position + 1));
            self.subgroup.add(strand);
        }
        Ok(())
    }

    fn show_meeting(&mut self, members: Lanes, at: &Instruction, collective: &Collective, parts: &[Strand]) {
        let part =
            |strand: &Strand| (strand.lanes.among(members), strand.place.frame, self.instruction_of(strand));
        let (parts, scratch) = (parts.iter().map(part).collect::<Vec<_>>(), take(&mut self.world.scratch));
        let (inputs, outputs) = (&scratch.input_rows[..at.inputs.len()], &scratch.output_rows[..]);
        self.emit(members, at.site, Event::Meet(&Meeting { collective, parts: &parts, inputs, outputs }));
        self.world.scratch = scratch;
    }

    /// Tells of the barriers that an arrival or an exit has completed.
    pub fn show_completions(&mut self, lanes: Lanes, site: u32) {
        for among in [Among::Workgroup, Among::Cluster] {
            while let Some((number, is_for_all)) = self.barriers(among).0.completed.pop() {
                self.emit(lanes, site, Event::Complete(Completion { among, number, is_for_all }));
            }
        }
    }

    /// The barrier that every live lane is at, with its number.
    fn common_barrier(&mut self) -> Option<(Barrier, u64)> {
        let mut common = None;
        for index in 0..self.subgroup.strands.len() {
            let strand = &self.subgroup.strands[index];
            let (State::Gathering | State::Arrived, &Op::Barrier(barrier)) =
                (strand.state, &self.instruction_of(strand).op)
            else {
                return None;
            };
            // Each warpgroup has one of the workgroup's barriers, beyond those that code can name.
            let own = match barrier.among {
                Among::Warpgroup => (barrier, WORKGROUP_BARRIERS + (self.subgroup.number / WARPGROUP) as u64),
                _ => (barrier, self.input_of(index, 0, strand.lanes.first())),
            };
            if index > 0 && (barrier.alignment != Alignment::None || common != Some(own)) {
                return None;
            }
            common = Some(own);
        }
        common
    }

    fn barriers(&mut self, among: Among) -> (&mut Barriers, usize) {
        match among {
            Among::Warpgroup | Among::Workgroup => (&mut self.workgroup.barriers, self.subgroup.number),
            Among::Cluster => {
                let own = self.number_in_cluster();
                (&mut self.cluster.barriers, own)
            }
        }
    }

    /// Returns whether the subgroup arrived at a barrier or left one.
    fn pass_barrier(&mut self) -> Result<bool, Failure> {
        let Some((barrier, number)) = self.common_barrier() else { return Ok(false) };
        let (site, lanes) = (self.instruction_of(&self.subgroup.strands[0]).site, self.subgroup.live);
        let must_arrive = self.subgroup.strands[0].state == State::Gathering && barrier.step != Step::Wait;
        if must_arrive {
            let arrived = self.arrival(barrier, number).and_then(|arrival| {
                let (barriers, own) = self.barriers(barrier.among);
                barriers.arrive(number, own, arrival)
            });
            if !arrived.map_err(|stop| Failure { lane: lanes.first(), site, stop })? {
                return Ok(false);
            }
            self.subgroup.strands.iter_mut().for_each(|strand| strand.state = State::Arrived);
            self.emit(lanes, site, Event::Arrive(barrier, number));
            self.show_completions(lanes, site);
        }
        let mut result = 0;
        if barrier.step != Step::Arrive {
            let (barriers, own) = self.barriers(barrier.among);
            let Some(reduced) = barriers.leave(number, own) else { return Ok(must_arrive) };
            result = reduced;
            self.emit(lanes, site, Event::Leave(barrier, number));
        }
        for mut strand in take(&mut self.subgroup.strands) {
            let (module, place) = (self.shape.module, strand.place);
            let outputs = &place.instruction(module).outputs;
            self.subgroup.registers(module, place).scatter(outputs, strand.lanes, &[[result; MAX_LANES]]);
            (strand.state, strand.place.position) = (State::Ready, place.position + 1);
            self.subgroup.add(strand);
        }
        Ok(true)
    }

    fn arrival(&mut self, barrier: Barrier, number: u64) -> Result<Arrival, Stop> {
        let (width, threads) =
            (self.shape.subgroup_size as u64, self.input_of(0, 1, self.subgroup.strands[0].lanes.first()));
        if number >= WORKGROUP_BARRIERS && barrier.among != Among::Warpgroup {
            return Err(Stop::misuse(format!(
                "there is no barrier {number}; they count from 0 to {}",
                WORKGROUP_BARRIERS - 1
            )));
        } else if !threads.is_multiple_of(width) {
            return Err(Stop::misuse(format!(
                "a barrier expects {threads} threads, which is no multiple of {width}"
            )));
        }
        let mut votes = 0;
        for index in (0..self.subgroup.strands.len()).filter(|_| barrier.reduction.is_some()) {
            votes +=
                self.subgroup.strands[index].lanes.those(|lane| self.input_of(index, 2, lane) != 0).len();
        }
        let place = (barrier.alignment == Alignment::Workgroup).then(|| {
            let mut hasher = DefaultHasher::new();
            self.subgroup.strands[0]
                .path()
                .for_each(|place| (place.function, place.position).hash(&mut hasher));
            hasher.finish()
        });
        Ok(Arrival {
            expected: (threads > 0).then_some((threads / width) as usize),
            place,
            reduction: barrier.reduction,
            votes: votes.into(),
            voters: self.subgroup.live.len().into(),
        })
    }
}
