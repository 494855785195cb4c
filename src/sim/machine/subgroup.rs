//! The state of one subgroup: where its lanes are, and their registers.

use super::{budget::Budget, progress::Watch, stack::Stack, warpgroup::Products};
use crate::sim::{
    code::{
        frame::Registers,
        instruction::{Counter, FunctionId, Instruction},
        lanes::Lanes,
        module::Module,
    },
    fault::Stop,
};
use std::collections::HashMap;

pub struct Subgroup {
    /// Its number in the workgroup, and that of its first thread.
    pub number: usize,
    pub first_thread: usize,
    pub live: Lanes,
    pub strands: Vec<Strand>,
    /// One for each lane.
    pub stacks: Vec<Stack>,
    /// Strands have different lanes, so all that are in one function at one depth share a frame.
    pub frames: Vec<Vec<u64>>,
    numbers_of_frames: HashMap<(FunctionId, usize), usize>,
    /// What lanes printed in this turn.
    pub printed: Vec<(usize, String)>,
    /// The first message to standard error, with its lane.
    pub error: Option<(usize, String)>,
    pub watch: Watch,
    pub float_mode: u64,
    pub products: Products,
    /// Whether lanes have overtaken some that spun, and are not all together again.
    pub has_drifted: bool,
}

/// Lanes that are at the same instruction, by the same calls.
#[derive(Clone)]
pub struct Strand {
    pub lanes: Lanes,
    /// The open calls, outermost first.
    pub callers: Vec<Place>,
    pub place: Place,
    pub state: State,
}

/// Places are ordered as lanes pass them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub function: FunctionId,
    pub position: usize,
    pub frame: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Ready,
    /// It spun, and goes on in the subgroup's next turn.
    Paused,
    /// At a collective or a barrier, for other lanes.
    Gathering,
    /// At a barrier, for other subgroups.
    Arrived,
}

impl Place {
    pub fn instruction(self, module: &Module) -> &Instruction {
        &module.functions[self.function.0].code[self.position]
    }
}

impl Strand {
    pub fn path(&self) -> impl Iterator<Item = &Place> {
        self.callers.iter().chain([&self.place])
    }

    /// Moves some of its lanes to a new strand.
    pub fn split(&mut self, lanes: Lanes, position: usize) -> Self {
        self.lanes = self.lanes.without(lanes);
        Self {
            lanes,
            callers: self.callers.clone(),
            place: Place { position, ..self.place },
            state: State::Ready,
        }
    }
}

impl Subgroup {
    pub fn new(number: usize, first_thread: usize, length: usize) -> Self {
        Self {
            number,
            first_thread,
            live: Lanes::default(),
            strands: Vec::new(),
            stacks: std::iter::repeat_with(Stack::default).take(length).collect(),
            frames: Vec::new(),
            numbers_of_frames: HashMap::new(),
            printed: Vec::new(),
            error: None,
            watch: Watch::default(),
            float_mode: 0,
            products: Products::default(),
            has_drifted: false,
        }
    }

    pub fn start(&mut self, module: &Module, budget: &mut Budget, kernel: FunctionId) -> Result<(), Stop> {
        let place = self.entrance(module, budget, kernel, 0)?;
        (self.live, self.error, self.float_mode) = (Lanes::below(self.stacks.len()), None, 0);
        self.strands.push(Strand { lanes: self.live, callers: Vec::new(), place, state: State::Ready });
        self.stacks.iter_mut().for_each(Stack::clear);
        self.watch.clear();
        // So that nothing depends on which workgroup had the registers before.
        self.frames.iter_mut().for_each(|frame| frame.fill(0));
        Ok(())
    }

    /// The start of a function that is called under `depth` others.
    pub fn entrance(
        &mut self,
        module: &Module,
        budget: &mut Budget,
        function: FunctionId,
        depth: usize,
    ) -> Result<Place, Stop> {
        let frame = *self.numbers_of_frames.entry((function, depth)).or_insert(self.frames.len());
        if frame == self.frames.len() {
            budget.extend(&mut self.frames, 1, Vec::new())?;
            budget.extend(
                &mut self.frames[frame],
                module.functions[function.0].registers * self.stacks.len(),
                0,
            )?;
        }
        Ok(Place { function, position: 0, frame })
    }

    /// The lanes whose copies are counted when the `active` ones commit or wait.
    pub fn counted(&self, counter: Counter, active: Lanes) -> Lanes {
        match counter {
            Counter::Thread => active,
            Counter::Subgroup => Lanes::below(self.stacks.len()),
        }
    }

    /// Adds a strand, unless it is empty or can join one.
    pub fn add(&mut self, new: Strand) {
        let is_same = |old: &&mut Strand| {
            (old.state, old.place) == (new.state, new.place) && old.callers == new.callers
        };
        match self.strands.iter_mut().find(is_same) {
            Some(old) => old.lanes = old.lanes.with(new.lanes),
            None if new.lanes.is_empty() => {}
            None => self.strands.push(new),
        }
    }

    pub fn registers<'s>(&'s mut self, module: &'s Module, place: Place) -> Registers<'s> {
        let constants = &module.functions[place.function.0].constants;
        Registers { values: &mut self.frames[place.frame], constants, length: self.stacks.len() }
    }
}
