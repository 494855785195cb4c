//! Runs a strand within one function, until it needs the scheduler.

use super::{
    access::Issue,
    event::{Event, Issued},
    host::Thread,
    shape::LaneProgress,
    subgroup::{State, Strand},
    turn::{Failure, InLane, Turn},
};
use crate::sim::{
    code::{
        frame::Registers,
        instruction::{Instruction, Op, Special, case_of},
        lanes::{Lanes, MAX_LANES},
        note::Note,
    },
    fault::Stop,
};

/// The loop iterations after which a subgroup lets the others run, in case it waits for them unnoticed.
const TIME_SLICE: u32 = 1 << 14;

/// Arithmetic counts for little, but enough that the step limit bounds the time.
const INSTRUCTIONS_OF_STEP: u32 = 64;

/// Why a strand came back.
pub enum Halt {
    /// Another strand may now be earlier.
    Moved,
    /// The subgroup's turn is over.
    Yielded,
    /// It is at a call, a return, a collective or a barrier, or at its end.
    Needs,
}

/// Compiles the loop, and what is inlined into it, once more for the host's vector instructions.
#[multiversion::multiversion(targets("x86_64+avx2+fma+bmi1+bmi2+popcnt"))]
fn run_code<'a>(
    turn: &mut Turn<'_, 'a>,
    code: &'a [Instruction],
    registers: &mut Registers,
    strand: &mut Strand,
) -> InLane<Halt> {
    turn.run_code(code, registers, strand)
}

impl<'a> Turn<'_, 'a> {
    pub fn run(&mut self, strand: &mut Strand) -> Result<Halt, Failure> {
        let function = &self.shape.module.functions[strand.place.function.0];
        let mut values = std::mem::take(&mut self.subgroup.frames[strand.place.frame]);
        let length = self.subgroup.stacks.len();
        let mut registers = Registers { values: &mut values, constants: &function.constants, length };
        let halt = run_code(self, &function.code, &mut registers, strand);
        self.subgroup.frames[strand.place.frame] = values;
        halt.map_err(|(lane, stop)| Failure { lane, site: function.code[strand.place.position].site, stop })
    }

    #[inline(always)]
    fn run_code(
        &mut self,
        code: &'a [Instruction],
        registers: &mut Registers,
        strand: &mut Strand,
    ) -> InLane<Halt> {
        loop {
            if !self.is_observed() {
                self.run_arithmetic(code, registers, strand);
            }
            let instruction = &code[strand.place.position];
            let Instruction { op, inputs, outputs, guard, .. } = instruction;
            let (mut lanes, next) = (strand.lanes, strand.place.position + 1);
            self.instructions = self.instructions.wrapping_add(1);
            if self.instructions.is_multiple_of(INSTRUCTIONS_OF_STEP) {
                self.step(lanes)?;
            }
            if let &Some(guard) = guard {
                lanes = nonzero(registers.get(guard), lanes);
            }
            if self.is_observed() {
                self.show(instruction, registers, strand, lanes);
            }
            let target = match op {
                // So that observing does not change where the step limit falls.
                Op::Note(_) => {
                    self.instructions = self.instructions.wrapping_sub(1);
                    None
                }
                _ if lanes.is_empty() => None,
                Op::Compute(function) => {
                    function(registers, (inputs, outputs[0]), lanes);
                    None
                }
                Op::Copy => {
                    registers.copy(inputs, outputs, lanes, &mut self.world.scratch.input_rows);
                    None
                }
                &Op::Load(access) => {
                    self.step(lanes)?;
                    self.load(registers, Issue { instruction, lanes }, access).map(|()| None)?
                }
                &Op::Jump(target) => Some(target),
                &Op::Branch([then, otherwise]) => {
                    let taken = nonzero(registers.get(inputs[0]), lanes);
                    if !taken.is_empty() && taken != lanes {
                        self.subgroup.add(strand.split(lanes.without(taken), otherwise as usize));
                    }
                    Some(if taken.is_empty() { otherwise } else { then })
                }
                Op::Switch { cases, default } => {
                    let values = registers.get(inputs[0]);
                    let target = |lane: usize| case_of(cases, *default, values[lane]);
                    let own = target(lanes.first());
                    for lane in lanes.filter(|&lane| target(lane) != own) {
                        self.subgroup.add(strand.split(Lanes(1 << lane), target(lane) as usize));
                    }
                    Some(own)
                }
                &Op::Repeat(start) => {
                    self.step(lanes)?;
                    if let Some(halt) = self.pause(strand) {
                        strand.place.position = start as usize;
                        return Ok(halt);
                    }
                    Some(start)
                }
                Op::Call(_)
                | Op::CallIndirect
                | Op::Return
                | Op::Exit
                | Op::Trap
                | Op::Collective(_)
                | Op::Barrier(_) => {
                    if lanes != strand.lanes {
                        self.subgroup.add(strand.split(strand.lanes.without(lanes), next));
                    }
                    return self.step(lanes).map(|()| Halt::Needs);
                }
                _ => self.execute(registers, Issue { instruction, lanes }).map(|()| None)?,
            };
            strand.place.position = target.map_or(next, |target| target as usize);
            if target.is_some() && !self.subgroup.strands.is_empty() {
                return Ok(Halt::Moved);
            }
        }
    }

    /// The short way through the instructions that need nothing but registers, up to the next step.
    #[inline(always)]
    fn run_arithmetic(&mut self, code: &[Instruction], registers: &mut Registers, strand: &mut Strand) {
        let (free, mut count) = (INSTRUCTIONS_OF_STEP - 1 - self.instructions % INSTRUCTIONS_OF_STEP, 0);
        for instruction in code[strand.place.position..].iter().take(free as usize) {
            let Instruction { op: Op::Compute(function), guard: None, inputs, outputs, .. } = instruction
            else {
                break;
            };
            function(registers, (inputs, outputs[0]), strand.lanes);
            count += 1;
        }
        strand.place.position += count as usize;
        self.instructions = self.instructions.wrapping_add(count);
    }

    #[inline(never)]
    fn show(&mut self, instruction: &Instruction, registers: &Registers, strand: &Strand, lanes: Lanes) {
        if !self.subgroup.products.is_idle() && !lanes.is_empty() {
            self.watch_sums(registers, instruction, lanes);
        }
        self.subgroup.has_drifted &= strand.lanes != self.subgroup.live;
        let mut absent = Lanes::default();
        let gathers =
            matches!(instruction.op, Op::Barrier(_) | Op::Collective(_) | Op::Note(Note::Presence(_)));
        if gathers && !self.subgroup.has_drifted {
            let ahead = self.subgroup.strands.iter().filter(|other| other.path().gt(strand.path()));
            absent = ahead.fold(strand.lanes.without(lanes), |all, other| all.with(other.lanes));
        }
        let all = Lanes::below(self.subgroup.stacks.len());
        let delayed = if self.subgroup.has_drifted { all.without(strand.lanes) } else { Lanes::default() };
        let (frame, rows) = (strand.place.frame, registers.rows());
        let issued = Issued { instruction, frame, rows, strand: strand.lanes, absent, delayed };
        self.emit(lanes, instruction.site, Event::Issue(&issued));
    }

    /// Whether a strand that is about to loop lets others run first.
    fn pause(&mut self, strand: &mut Strand) -> Option<Halt> {
        self.repeats += 1;
        match (self.world.progress.take_spin(), self.shape.lanes) {
            (false, _) => {
                self.world.progress.has_worked |= self.repeats >= TIME_SLICE;
                return (self.repeats >= TIME_SLICE).then_some(Halt::Yielded);
            }
            (true, LaneProgress::LockStep) if !self.world.progress.frees_lanes => return Some(Halt::Yielded),
            (true, LaneProgress::LockStep) => {
                self.emit(strand.lanes, strand.place.instruction(self.shape.module).site, Event::Stuck)
            }
            (true, LaneProgress::Independent) => {}
        }
        (strand.state, self.subgroup.has_drifted) = (State::Paused, true);
        Some(Halt::Moved)
    }

    /// An instruction after which the lanes go on to the next.
    #[inline(never)]
    fn execute(&mut self, registers: &mut Registers, issue: Issue<'a>) -> InLane<()> {
        let Issue { instruction: Instruction { op, inputs, outputs, site, .. }, lanes } = issue;
        if !matches!(op, Op::Each(_)) {
            self.step(lanes)?;
        }
        match op {
            Op::Each(function) => {
                self.in_each_lane(registers, issue, |_, _, inputs, outputs| function(inputs, outputs))?
            }
            Op::Service(function) => self.in_each_lane(registers, issue, |turn, lane, inputs, outputs| {
                function(&mut Thread { turn, lane, site: *site }, inputs, outputs)
            })?,
            &Op::Read(special @ (Special::ThreadId(_) | Special::Lane)) => {
                lanes.for_each(|lane| registers.set(outputs[0], lane, self.special(special, lane)))
            }
            &Op::Read(special) => {
                self.world.progress.needs_order |= special == Special::Clock;
                registers.set_lanes(outputs[0], lanes, &[self.special(special, 0); MAX_LANES])
            }
            &Op::Store(access) => self.store(registers, issue, access)?,
            Op::Atomic(access, update) => self.atomic(registers, issue, *access, update)?,
            &Op::Fence(ordering, scope) => self.emit(lanes, *site, Event::Fence(ordering, scope)),
            &Op::CopyBytes(spaces) => self.copy_bytes(registers, issue, spaces)?,
            &Op::Fill(space) => self.fill(registers, issue, space)?,
            &Op::CopyLater { bytes } => self.copy_later(registers, issue, bytes)?,
            &Op::AtomicAfterCopies(access, _) => self.follow_copies(registers, issue, access)?,
            &Op::CommitCopies(counter) => self
                .subgroup
                .counted(counter, lanes)
                .for_each(|lane| self.workgroup.copies.commit(self.subgroup.first_thread + lane)),
            &Op::WaitForCopies { counter, pending_groups } => {
                self.wait_for_copies(self.subgroup.counted(counter, lanes), pending_groups)?
            }
            &Op::Work(work) => self.work(registers, issue, work)?,
            &Op::Allocate { alignment } => {
                let (mut addresses, mut sizes) = ([0; MAX_LANES], [0; MAX_LANES]);
                for lane in lanes {
                    let (stack, bytes) = (&mut self.subgroup.stacks[lane], registers.get(inputs[0])[lane]);
                    let allocated = stack.allocate(&mut self.world.budget, bytes, alignment, *site);
                    (addresses[lane], sizes[lane]) = (allocated.map_err(|stop| (lane, stop))?, bytes);
                    self.steps(bytes >> 10).map_err(|stop| (lane, stop))?;
                }
                registers.set_lanes(outputs[0], lanes, &addresses);
                self.emit(lanes, *site, Event::Allocate(&addresses, &sizes));
            }
            Op::SaveStack => {
                lanes.for_each(|lane| registers.set(outputs[0], lane, self.subgroup.stacks[lane].save()))
            }
            Op::RestoreStack => {
                lanes.for_each(|lane| self.subgroup.stacks[lane].restore(registers.get(inputs[0])[lane]))
            }
            // `run_code` has these.
            Op::Compute(_)
            | Op::Copy
            | Op::Load(_)
            | Op::Note(_)
            | Op::Jump(_)
            | Op::Branch(_)
            | Op::Switch { .. }
            | Op::Repeat(_) => {}
            Op::Call(_)
            | Op::CallIndirect
            | Op::Return
            | Op::Exit
            | Op::Trap
            | Op::Collective(_)
            | Op::Barrier(_) => {}
        }
        Ok(())
    }

    fn in_each_lane(
        &mut self,
        registers: &mut Registers,
        Issue { instruction, lanes }: Issue,
        function: impl Fn(&mut Self, usize, &[u64], &mut [u64]) -> Result<(), Stop>,
    ) -> InLane<()> {
        let scratch = &mut self.world.scratch;
        let (mut inputs, mut outputs) =
            (std::mem::take(&mut scratch.inputs), std::mem::take(&mut scratch.outputs));
        for lane in lanes {
            inputs.clear();
            inputs.extend(instruction.inputs.iter().map(|&input| registers.get(input)[lane]));
            outputs.clear();
            outputs.resize(instruction.outputs.len(), 0);
            function(self, lane, &inputs, &mut outputs).map_err(|stop| (lane, stop))?;
            instruction
                .outputs
                .iter()
                .zip(&outputs)
                .for_each(|(&output, &value)| registers.set(output, lane, value));
        }
        (self.world.scratch.inputs, self.world.scratch.outputs) = (inputs, outputs);
        Ok(())
    }
}

#[inline(always)]
fn nonzero(values: &[u64], lanes: Lanes) -> Lanes {
    // Mostly the lanes agree, which takes no loop over their bits to see.
    if let Some(values @ &[first, ..]) = lanes.as_count().map(|count| &values[..count])
        && values.iter().fold(0, |differences, value| differences | value ^ first) == 0
    {
        return if first == 0 { Lanes::default() } else { lanes };
    }
    lanes.those(|lane| values[lane] != 0)
}
