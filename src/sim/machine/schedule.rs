//! One turn of a subgroup: which strand runs next, and its calls, returns and end.

use super::{
    event::{Event, FrameRegisters},
    run::Halt,
    subgroup::{State, Strand},
    turn::{Failure, Turn},
};
use crate::sim::{
    code::instruction::{FunctionId, Instruction, Op},
    fault::{FaultKind, Stop},
};

const MAX_CALL_DEPTH: usize = 5000;

/// How a turn ended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// No lane could do anything.
    Idle,
    /// Lanes ran until they exited or had to wait.
    Ran,
    /// Lanes could run on, and let others first.
    Yielded,
}

impl Turn<'_, '_> {
    pub fn take(&mut self) -> Result<Outcome, Failure> {
        std::mem::swap(&mut self.world.progress.watch, &mut self.subgroup.watch);
        for strand in std::mem::take(&mut self.subgroup.strands) {
            let state = if strand.state == State::Paused { State::Ready } else { strand.state };
            self.subgroup.add(Strand { state, ..strand });
        }
        let outcome = self.run_strands();
        std::mem::swap(&mut self.world.progress.watch, &mut self.subgroup.watch);
        self.subgroup.watch.end_turn(matches!(outcome, Ok(Outcome::Yielded)));
        // Each thread's lines stay together.
        self.subgroup.printed.sort_by_key(|&(lane, _)| lane);
        self.world.printed.extend(self.subgroup.printed.drain(..).map(|(_, text)| text));
        outcome
    }

    fn run_strands(&mut self) -> Result<Outcome, Failure> {
        let mut outcome = Outcome::Idle;
        loop {
            let is_waiting = |strand: &Strand| matches!(strand.state, State::Gathering | State::Arrived);
            if self.subgroup.strands.iter().any(is_waiting) && self.meet()? {
                outcome = Outcome::Ran;
            }
            let ready =
                self.subgroup.strands.iter().enumerate().filter(|(_, strand)| strand.state == State::Ready);
            let Some((earliest, _)) = ready.min_by(|(_, a), (_, b)| a.path().cmp(b.path())) else {
                let has_paused = self.subgroup.strands.iter().any(|strand| strand.state == State::Paused);
                return Ok(if has_paused { Outcome::Yielded } else { outcome });
            };
            let mut strand = self.subgroup.strands.swap_remove(earliest);
            outcome = Outcome::Ran;
            match self.run(&mut strand)? {
                Halt::Moved => self.subgroup.add(strand),
                Halt::Yielded => {
                    self.subgroup.add(strand);
                    return Ok(Outcome::Yielded);
                }
                Halt::Needs => {
                    let (instruction, lane) =
                        (strand.place.instruction(self.shape.module), strand.lanes.first());
                    self.serve(strand, instruction).map_err(|stop| Failure {
                        lane,
                        site: instruction.site,
                        stop,
                    })?;
                }
            }
        }
    }

    fn serve(&mut self, mut strand: Strand, instruction: &Instruction) -> Result<(), Stop> {
        let module = self.shape.module;
        match instruction.op {
            Op::Call(callee) => self.call(strand, callee, 0)?,
            Op::CallIndirect => {
                let registers = self.subgroup.registers(module, strand.place);
                let addresses = registers.get(instruction.inputs[0]);
                let address = addresses[strand.lanes.first()];
                let others = strand.lanes.those(|lane| addresses[lane] != address);
                self.subgroup.add(strand.split(others, strand.place.position));
                let callee = module.function_at(address).ok_or_else(|| {
                    Stop(FaultKind::BadAccess, format!("the thread calls {address:#x}, where no function is"))
                })?;
                self.call(strand, callee, 1)?;
            }
            Op::Return if !strand.callers.is_empty() => self.go_back(strand, instruction)?,
            Op::Return | Op::Exit => {
                self.subgroup.live = self.subgroup.live.without(strand.lanes);
                self.emit(strand.lanes, instruction.site, Event::Exit);
                if self.subgroup.live.is_empty() {
                    self.end_products(strand.lanes, instruction.site);
                    self.workgroup.barriers.exit(self.subgroup.number);
                    self.cluster.barriers.exit(self.number_in_cluster());
                    self.show_completions(strand.lanes, instruction.site);
                    if self.workgroup.barriers.have_all_ended() {
                        self.end_work(strand.lanes, instruction.site)?;
                    }
                }
            }
            // AMD's assertion is a message to standard error, then a trap.
            Op::Trap => {
                let name = &module.sites[instruction.site as usize].name;
                return Err(match self.subgroup.error.take() {
                    Some((_, text)) => Stop(FaultKind::Assertion, text.trim_end().into()),
                    None => Stop(FaultKind::Trap, format!("the thread reached {name}")),
                });
            }
            _ => self.subgroup.add(Strand { state: State::Gathering, ..strand }),
        }
        Ok(())
    }

    /// The call's arguments are its inputs from `first_argument` on.
    fn call(&mut self, mut strand: Strand, callee: FunctionId, first_argument: usize) -> Result<(), Stop> {
        let (module, world) = (self.shape.module, &mut *self.world);
        let (function, arguments) =
            (&module.functions[callee.0], &strand.place.instruction(module).inputs[first_argument..]);
        if function.code.is_empty() {
            return Err(Stop::misuse(format!("the thread calls `{}`, which nothing defines", function.name)));
        } else if arguments.len() != function.parameters.len() {
            return Err(Stop::misuse(format!(
                "the arguments of a call do not match those of `{}`",
                function.name
            )));
        } else if strand.callers.len() == MAX_CALL_DEPTH {
            return Err(Stop(FaultKind::StackOverflow, "the thread's calls are nested too deeply".into()));
        }
        let entrance = self.subgroup.entrance(module, &mut world.budget, callee, strand.callers.len() + 1)?;
        let rows = &mut world.scratch.input_rows;
        self.subgroup.registers(module, strand.place).gather(arguments, strand.lanes, rows);
        self.subgroup.registers(module, entrance).scatter(&function.parameters, strand.lanes, rows);
        let from = FrameRegisters { frame: strand.place.frame, registers: arguments };
        let to = FrameRegisters { frame: entrance.frame, registers: &function.parameters };
        self.emit(strand.lanes, strand.place.instruction(module).site, Event::Move { from, to });
        if function.allocates {
            strand
                .lanes
                .into_iter()
                .try_for_each(|lane| self.subgroup.stacks[lane].enter(&mut self.world.budget))?;
        }
        strand.callers.push(std::mem::replace(&mut strand.place, entrance));
        self.subgroup.add(strand);
        Ok(())
    }

    fn go_back(&mut self, mut strand: Strand, instruction: &Instruction) -> Result<(), Stop> {
        let (module, rows) = (self.shape.module, &mut self.world.scratch.input_rows);
        let (function, Some(call)) = (&module.functions[strand.place.function.0], strand.callers.pop())
        else {
            return Ok(());
        };
        let results = &call.instruction(module).outputs;
        if results.len() > instruction.inputs.len() {
            return Err(Stop::misuse(format!("a call expects more results than `{}` gives", function.name)));
        }
        self.subgroup.registers(module, strand.place).gather(&instruction.inputs, strand.lanes, rows);
        self.subgroup.registers(module, call).scatter(results, strand.lanes, rows);
        let from = FrameRegisters { frame: strand.place.frame, registers: &instruction.inputs };
        let to = FrameRegisters { frame: call.frame, registers: results };
        self.emit(strand.lanes, instruction.site, Event::Move { from, to });
        if function.allocates {
            strand.lanes.for_each(|lane| self.subgroup.stacks[lane].leave());
        }
        strand.place = call;
        strand.place.position += 1;
        self.subgroup.add(strand);
        Ok(())
    }
}
