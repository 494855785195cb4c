//! Runs a grid one cluster at a time, and decides which threads go on together.

use super::{
    Simulation, Stop,
    fiber::{self, Fiber, Request, SPARE_STACK, Start},
    memory::{Memory, Private},
    print::Message,
    site::{Barrier, Call, Operands, Operation, Order, Site},
    turn::Turn,
};
use crate::{Fault, FaultKind, Kernel, Launch, Outcome, RunError};
use corosensei::stack::DefaultStack;
use std::ops::Range;

/// The cross-lane operations after which a subgroup lets the others run, so that one may wait for another.
const SUBGROUP_SLICE: u32 = 64;

#[derive(Clone, Copy, Default)]
pub enum State {
    #[default]
    Ready,
    Waiting(Request),
    Exited,
}

#[derive(Default)]
pub struct Thread {
    pub id: [u32; 3],
    /// Its number in its workgroup, and that workgroup's number in the cluster.
    pub number: u32,
    pub workgroup: usize,
    pub private: Private,
    pub message: Message,
    pub cluster_arrivals: u64,
    fiber: Option<Fiber>,
    state: State,
}

/// A thread that has stopped the launch.
type Failure = (usize, Stop);

pub struct Grid<'a> {
    pub simulation: &'a Simulation,
    pub launch: &'a Launch,
    pub cluster_size: [u32; 3],
    pub cluster: [u32; 3],
    pub steps: u64,
    pub threads: Vec<Thread>,
    pub memory: Memory<'a>,
    pub printed: String,
    kernel: &'a Kernel,
    start: Start,
}

/// Every position in a box, with x varying fastest.
fn positions([x, y, z]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..z).flat_map(move |k| (0..y).flat_map(move |j| (0..x).map(move |i| [i, j, k])))
}

fn chunks(whole: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    whole.clone().step_by(size).map(move |start| start..whole.end.min(start + size))
}

impl<'a> Grid<'a> {
    pub fn new(
        simulation: &'a Simulation,
        kernel: &'a Kernel,
        launch: &'a Launch,
        memory: Memory<'a>,
        start: Start,
    ) -> Self {
        let cluster_size = launch.cluster.or(kernel.bounds.cluster_size).unwrap_or([1; 3]);
        let of_workgroup = |workgroup| {
            positions(launch.block).zip(0..).map(move |(id, number)| Thread {
                id,
                number,
                workgroup,
                ..Thread::default()
            })
        };
        let threads = (0..positions(cluster_size).count()).flat_map(of_workgroup).collect();
        Self {
            simulation,
            launch,
            cluster_size,
            cluster: [0; 3],
            steps: 0,
            threads,
            memory,
            printed: String::new(),
            kernel,
            start,
        }
    }

    pub fn run(mut self) -> Result<Outcome, RunError> {
        for cluster in positions([0, 1, 2].map(|d| self.launch.grid[d] / self.cluster_size[d])) {
            self.cluster = cluster;
            if let Err((thread, Stop(kind, message))) = self.run_cluster() {
                let (workgroup, thread) = (self.block_id(thread), self.threads[thread].id);
                let fault = Fault {
                    kind,
                    kernel: self.kernel.name.clone(),
                    workgroup,
                    thread,
                    message,
                    printed: self.printed,
                };
                return Err(RunError::Fault(Box::new(fault)));
            }
        }
        Ok(Outcome { printed: self.printed, elapsed: None })
    }

    pub fn block_id(&self, thread: usize) -> [u32; 3] {
        let ([x, y, _], number) = (self.cluster_size, self.threads[thread].workgroup as u32);
        let inside = if number == 0 { [0; 3] } else { [number % x, number / x % y, number / x / y] };
        [0, 1, 2].map(|d| self.cluster[d] * self.cluster_size[d] + inside[d])
    }

    fn run_cluster(&mut self) -> Result<(), Failure> {
        let (count, size) = (self.threads.len(), self.launch.block.iter().product::<u32>() as usize);
        self.steps = 0;
        self.memory.start_cluster(count / size);
        for thread in &mut self.threads {
            (thread.state, thread.cluster_arrivals) = (State::Ready, 0);
        }
        loop {
            for workgroup in chunks(0..count, size) {
                for subgroup in chunks(workgroup.clone(), self.simulation.target.subgroup_size() as usize) {
                    self.run_subgroup(subgroup)?;
                }
                self.release_barrier(workgroup);
            }
            self.release_cluster_barrier();
            if !self.threads.iter().any(|thread| matches!(thread.state, State::Ready)) {
                return self.deadlock().map_or(Ok(()), Err);
            }
        }
    }

    fn run_subgroup(&mut self, lanes: Range<usize>) -> Result<(), Failure> {
        for _ in 0..SUBGROUP_SLICE {
            for thread in lanes.clone() {
                if matches!(self.threads[thread].state, State::Ready) {
                    self.threads[thread].state = self.run_thread(thread).map_err(|stop| (thread, stop))?;
                }
            }
            if !self.release_lanes(lanes.clone())? {
                break;
            }
        }
        Ok(())
    }

    fn run_thread(&mut self, index: usize) -> Result<State, Stop> {
        let mut fiber = self.threads[index].fiber.take().map_or_else(|| self.new_fiber(), Ok)?;
        let state = Turn::take(self, index, &mut fiber)?;
        if matches!(state, State::Exited) {
            self.simulation.idle_stacks.borrow_mut().extend(fiber.into_stack());
            self.threads[index].private.0.clear();
        } else {
            self.threads[index].fiber = Some(fiber);
        }
        Ok(state)
    }

    fn new_fiber(&mut self) -> Result<Fiber, Stop> {
        const FOR_RECURSION: u64 = 512 << 10;
        let bytes = 3 * self.simulation.plan.frame_bytes + SPARE_STACK + FOR_RECURSION;
        let stack = self
            .simulation
            .idle_stacks
            .borrow_mut()
            .pop()
            .map_or_else(|| DefaultStack::new(bytes as usize), Ok);
        let stack = stack.map_err(|error| {
            Stop(FaultKind::StackOverflow, format!("the host has no memory for its stack: {error}"))
        })?;
        // SAFETY: the grid owns the parameters and borrows the code, and drops its fibers without resuming them.
        Ok(unsafe { Fiber::new(stack, &self.start) })
    }

    /// The call that a thread waits in.
    fn waiting_in(&self, thread: usize) -> Option<Operands<'a>> {
        let State::Waiting(request) = self.threads[thread].state else { return None };
        let Site::Call(call) = &self.simulation.plan.sites[request.site] else { return None };
        // SAFETY: the fiber is suspended at this request, and `answer` writes only after the last reader.
        Some(Operands { call, frame: unsafe { fiber::frame(request, call) } })
    }

    fn site_of(&self, thread: usize) -> Option<usize> {
        if let State::Waiting(request) = self.threads[thread].state { Some(request.site) } else { None }
    }

    fn has_exited(&self, thread: usize) -> bool {
        matches!(self.threads[thread].state, State::Exited)
    }

    /// Lets the earliest group of lanes that is complete go on. Returns whether there was one.
    fn release_lanes(&mut self, lanes: Range<usize>) -> Result<bool, Failure> {
        let order_of = |thread: usize| -> Option<(Order, usize)> {
            match &self.simulation.plan.sites[self.site_of(thread)?] {
                Site::Loop { end, .. } => Some((*end, thread)),
                Site::Call(call) => call.operation.meets_lanes().then_some((call.order, thread)),
                _ => None,
            }
        };
        let mut waiting: Vec<_> = lanes.clone().filter_map(order_of).collect();
        waiting.sort_unstable();
        let Some(group) =
            waiting.into_iter().find_map(|(_, thread)| self.complete_group(thread, lanes.clone()))
        else {
            return Ok(false);
        };

        let mut operands = vec![None; self.simulation.target.subgroup_size() as usize];
        group.iter().for_each(|&thread| operands[thread - lanes.start] = self.waiting_in(thread));
        let fail = |message: String| (group[0], Stop(FaultKind::Misuse, message));
        match self.waiting_in(group[0]).map(|own| (&own.call.operation, own)) {
            Some((&Operation::Lanes(op), own)) => {
                if let Some(mask) =
                    op.member_mask(own).filter(|mask| mask >> (group[0] - lanes.start) & 1 == 0)
                {
                    return Err(fail(format!(
                        "the mask {mask:#x} of {} leaves out the thread's own lane",
                        own.call.name
                    )));
                }
                let results: Vec<_> = (0..)
                    .zip(&operands)
                    .filter_map(|(lane, own)| Some(op.result(lane, (*own)?, &operands)))
                    .collect();
                group
                    .iter()
                    .zip(results)
                    .for_each(|(&thread, result)| self.answer(thread, &result.to_le_bytes()));
            }
            Some((Operation::Matrix(matrix), own)) => {
                let all: Option<Vec<_>> = operands.iter().copied().collect();
                let all = all.ok_or_else(|| {
                    fail(format!(
                        "{} needs all {} lanes, and {} reached it",
                        own.call.name,
                        operands.len(),
                        group.len()
                    ))
                })?;
                let results = matrix.multiply(&all).map_err(fail)?;
                group.iter().zip(results).for_each(|(&thread, result)| self.answer(thread, &result));
            }
            _ => group.iter().for_each(|&thread| self.threads[thread].state = State::Ready),
        }
        Ok(true)
    }

    /// The lanes that go on with a waiting thread, unless it must wait for more.
    fn complete_group(&self, thread: usize, lanes: Range<usize>) -> Option<Vec<usize>> {
        let synchronised = |thread: usize| match self.waiting_in(thread)? {
            own @ Operands { call: &Call { operation: Operation::Lanes(op), .. }, .. } => {
                Some((op, op.member_mask(own)?))
            }
            _ => None,
        };
        match synchronised(thread) {
            Some(key @ (_, mask)) => {
                let named = |&other: &usize| {
                    other != thread && mask >> (other - lanes.start) & 1 == 1 && !self.has_exited(other)
                };
                let complete = lanes.clone().filter(named).all(|other| synchronised(other) == Some(key));
                complete.then(|| lanes.clone().filter(|other| *other == thread || named(other)).collect())
            }
            // A lane that is still running may yet arrive.
            None if self.threads[lanes.clone()].iter().any(|other| matches!(other.state, State::Ready)) => {
                None
            }
            None => Some(lanes.filter(|&other| self.site_of(other) == self.site_of(thread)).collect()),
        }
    }

    fn answer(&mut self, thread: usize, result: &[u8]) {
        if let State::Waiting(request) = std::mem::take(&mut self.threads[thread].state)
            && let Site::Call(call) = &self.simulation.plan.sites[request.site]
        {
            // SAFETY: the fiber is suspended at this request.
            super::execute::set_result(call, unsafe { fiber::frame(request, call) }, result);
        }
    }

    fn barrier_of(&self, thread: usize) -> Option<Barrier> {
        if let Operation::Barrier(barrier) = self.waiting_in(thread)?.call.operation {
            Some(barrier)
        } else {
            None
        }
    }

    fn release_barrier(&mut self, workgroup: Range<usize>) {
        let live: Vec<usize> = workgroup.filter(|&thread| !self.has_exited(thread)).collect();
        let has_arrived = |&thread: &usize| match self.barrier_of(thread) {
            Some(Barrier::Aligned) => self.site_of(thread) == self.site_of(live[0]),
            other => other == Some(Barrier::Unaligned),
        };
        if live.iter().all(has_arrived) {
            live.into_iter().for_each(|thread| self.threads[thread].state = State::Ready);
        }
    }

    fn release_cluster_barrier(&mut self) {
        let live = self.threads.iter().filter(|thread| !matches!(thread.state, State::Exited));
        let Some(completed) =
            live.map(|thread| thread.cluster_arrivals).min().filter(|&completed| completed > 0)
        else {
            return;
        };
        for thread in 0..self.threads.len() {
            if self.barrier_of(thread) == Some(Barrier::ClusterWait)
                && self.threads[thread].cluster_arrivals <= completed
            {
                self.threads[thread].state = State::Ready;
            }
        }
    }

    /// With no thread able to run, the first one that still waits.
    fn deadlock(&self) -> Option<Failure> {
        let mut waiting =
            (0..self.threads.len()).filter_map(|thread| Some((thread, self.waiting_in(thread)?.call)));
        let (thread, call) = waiting.next()?;
        let what =
            if matches!(call.operation, Operation::Barrier(_)) { "barrier" } else { "subgroup operation" };
        let cause = match waiting.find(|(_, other)| !std::ptr::eq(*other, call)) {
            Some((other, elsewhere)) => {
                format!("thread {:?} waits elsewhere, in {}", self.threads[other].id, elsewhere.name)
            }
            None => "the threads that wait in it disagree about who takes part".into(),
        };
        Some((
            thread,
            Stop(FaultKind::Deadlock, format!("the {what} {} can never complete: {cause}", call.name)),
        ))
    }
}
