//! Writes one function. Each method that gives registers gives new ones, which nothing else writes.

use super::{
    access::{Access, Ordering, Scope, Space},
    frame::row_function,
    instruction::{Counter, FunctionId, Instruction, Op, Pointer, Reg, Special},
    lanes::MAX_LANES,
    layout,
    module::{Function, Module, Position, Site},
    note::{Note, Notes},
    registers,
    service::Host,
    together::{Barrier, Collective, Members, Wave},
    work::Work,
};
use crate::sim::fault::Stop;
use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(u32);

pub struct Builder<'m> {
    pub module: &'m mut Module,
    function: FunctionId,
    /// Each ends in one jump, return, exit or trap, unless it is the current one or was never begun.
    blocks: Vec<Vec<Instruction>>,
    current: usize,
    /// The width of each register, or zero if it is always written before it is read.
    widths: Vec<u32>,
    parameters: Vec<Reg>,
    constants: Vec<u64>,
    numbers_of_constants: HashMap<u64, usize>,
    guard: Option<Reg>,
    site: Site,
}

impl<'m> Builder<'m> {
    pub fn new(module: &'m mut Module, function: FunctionId) -> Self {
        Self {
            module,
            function,
            blocks: vec![Vec::new()],
            current: 0,
            widths: Vec::new(),
            parameters: Vec::new(),
            constants: Vec::new(),
            numbers_of_constants: HashMap::new(),
            guard: None,
            site: Site::default(),
        }
    }

    /// Gives the function its body. A block that has no end traps.
    pub fn finish(mut self) -> Result<(), String> {
        self.describe("the end of a function that does not return");
        let site = self.site();
        let mut blocks = std::mem::take(&mut self.blocks);
        for block in blocks.iter_mut().filter(|block| !block.last().is_some_and(layout::ends_block)) {
            block.push(Instruction {
                op: Op::Trap,
                inputs: [].into(),
                outputs: [].into(),
                guard: None,
                site,
            });
        }
        registers::drop_unused(&mut blocks, self.widths.len());
        registers::skip_copies(&mut blocks, self.widths.len());
        let (mut code, loops) = layout::lay_out(blocks).ok_or_else(|| {
            let name = &self.module.functions[self.function.0].name;
            format!("the loops of `{name}` nest too deeply for the simulator; split the function")
        })?;
        let registers = registers::recycle(&mut code, &mut self.parameters, &self.widths, &loops);
        let function = &mut self.module.functions[self.function.0];
        *function = Function {
            name: std::mem::take(&mut function.name),
            allocates: code.iter().any(|instruction| matches!(instruction.op, Op::Allocate { .. })),
            code,
            parameters: self.parameters,
            registers,
            constants: self.constants.into_iter().map(|bits| [bits; MAX_LANES]).collect(),
        };
        Ok(())
    }

    /// What messages call the instructions that follow.
    pub fn describe(&mut self, name: &str) {
        if *self.site.name != *name {
            self.site.name = name.into();
        }
    }

    pub fn function(&self) -> FunctionId {
        self.function
    }

    pub fn locate(&mut self, position: Option<Position>) {
        self.site.position = position;
    }

    fn site(&mut self) -> u32 {
        if self.module.sites.last() != Some(&self.site) {
            self.module.sites.push(self.site.clone());
        }
        self.module.sites.len() as u32 - 1
    }

    /// A register for [`assign`](Self::assign) to write, any number of times.
    pub fn variable(&mut self) -> Reg {
        self.variable_of(0)
    }

    /// One that may be read before it is written, and then holds any value of so many bits.
    pub fn variable_of(&mut self, bits: u32) -> Reg {
        self.widths.push(bits);
        Reg(self.widths.len() as u32 - 1)
    }

    pub fn parameter(&mut self) -> Reg {
        let reg = self.variable();
        self.parameters.push(reg);
        reg
    }

    pub fn constant(&mut self, bits: u64) -> Reg {
        Reg::constant(*self.numbers_of_constants.entry(bits).or_insert_with(|| {
            self.constants.push(bits);
            self.constants.len() - 1
        }))
    }

    pub fn value_of(&self, reg: Reg) -> Option<u64> {
        reg.is_constant().then(|| self.constants[reg.number()])
    }

    fn push(&mut self, op: Op, inputs: &[Reg], outputs: usize) -> Vec<Reg> {
        let outputs: Vec<_> = (0..outputs).map(|_| self.variable()).collect();
        self.push_into(op, inputs, &outputs);
        outputs
    }

    fn push_into(&mut self, op: Op, inputs: &[Reg], outputs: &[Reg]) {
        let (guard, site) = (self.guard, self.site());
        self.blocks[self.current].push(Instruction {
            op,
            inputs: inputs.into(),
            outputs: outputs.into(),
            guard,
            site,
        });
    }

    /// Only the lanes in which `condition` is not zero run what `body` writes. Its results are arbitrary in the others.
    pub fn guarded<T>(&mut self, condition: Reg, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.guard.take();
        // A new register, since the body may assign to the condition.
        let also = outer.unwrap_or_else(|| self.constant(1));
        self.guard = Some(self.compute([condition, also], |[a, b]| u64::from(a != 0 && b != 0)));
        let result = body(self);
        self.guard = outer;
        result
    }

    /// `function` must not panic, whatever the bits. Constants are folded.
    pub fn compute<const N: usize>(
        &mut self,
        inputs: [Reg; N],
        function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Reg {
        match self.values_of(inputs) {
            Some(values) => self.constant(function(values)),
            None => self.push(Op::Compute(row_function::<N, false, _, _>(function, |_| 0)), &inputs, 1)[0],
        }
    }

    /// The same with a second way, for the operands that `quick` does not [decline](super::frame::DECLINED).
    pub fn compute_quickly<const N: usize>(
        &mut self,
        inputs: [Reg; N],
        quick: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
        exact: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Reg {
        match self.values_of(inputs) {
            Some(values) => self.constant(exact(values)),
            None => self.push(Op::Compute(row_function::<N, true, _, _>(quick, exact)), &inputs, 1)[0],
        }
    }

    fn values_of<const N: usize>(&self, regs: [Reg; N]) -> Option<[u64; N]> {
        regs.iter().all(|reg| reg.is_constant()).then(|| regs.map(|reg| self.constants[reg.number()]))
    }

    /// The slower form of [`compute`](Self::compute), for what can fail or has several results.
    pub fn try_compute<const N: usize, const M: usize>(
        &mut self,
        inputs: [Reg; N],
        function: impl Fn([u64; N]) -> Result<[u64; M], Stop> + Send + Sync + 'static,
    ) -> [Reg; M] {
        fixed(&self.each(&inputs, M, move |inputs, outputs| {
            function(fixed(inputs)).map(|results| outputs.copy_from_slice(&results))
        }))
    }

    /// The same for numbers of operands and results that are known only while reading.
    pub fn each(
        &mut self,
        inputs: &[Reg],
        outputs: usize,
        function: impl Fn(&[u64], &mut [u64]) -> Result<(), Stop> + Send + Sync + 'static,
    ) -> Vec<Reg> {
        self.push(Op::Each(Box::new(function)), inputs, outputs)
    }

    pub fn select(&mut self, condition: Reg, then: Reg, otherwise: Reg) -> Reg {
        match self.value_of(condition) {
            Some(0) => otherwise,
            Some(_) => then,
            None => self.compute([condition, then, otherwise], |[test, a, b]| if test != 0 { a } else { b }),
        }
    }

    /// Writes variables, all at once. Constants among them are left out.
    pub fn assign(&mut self, variables: &[Reg], values: &[Reg]) {
        let pairs = variables.iter().zip(values).filter(|(variable, _)| !variable.is_constant());
        let (variables, values): (Vec<Reg>, Vec<Reg>) = pairs.unzip();
        if !variables.is_empty() {
            self.push_into(Op::Copy, &values, &variables);
        }
    }

    pub fn read(&mut self, special: Special) -> Reg {
        self.push(Op::Read(special), &[], 1)[0]
    }

    /// A pointer some bytes further on.
    pub fn offset(&mut self, pointer: Pointer, bytes: i64) -> Pointer {
        match bytes {
            0 => pointer,
            _ => Pointer {
                address: self.compute([pointer.address], move |[address]| address.wrapping_add_signed(bytes)),
                ..pointer
            },
        }
    }

    fn access(&mut self, op: Op, pointer: Pointer, operands: &[Reg], outputs: usize) -> Vec<Reg> {
        self.push(op, &[&[pointer.address, pointer.origin], operands].concat(), outputs)
    }

    pub fn load(&mut self, access: Access, pointer: Pointer, elements: usize) -> Vec<Reg> {
        self.access(Op::Load(access), pointer, &[], elements)
    }

    pub fn store(&mut self, access: Access, pointer: Pointer, elements: &[Reg]) {
        self.access(Op::Store(access), pointer, elements, 0);
    }

    /// `update` gets the operands and changes the elements. The result is the old elements.
    pub fn atomic(
        &mut self,
        access: Access,
        pointer: Pointer,
        operands: &[Reg],
        elements: usize,
        update: impl Fn(&[u64], &mut [u64]) -> Result<(), Stop> + Send + Sync + 'static,
    ) -> Vec<Reg> {
        self.access(Op::Atomic(access, Box::new(update)), pointer, operands, elements)
    }

    pub fn fence(&mut self, ordering: Ordering, scope: Scope) {
        self.push(Op::Fence(ordering, scope), &[], 0);
    }

    /// The ranges may overlap.
    pub fn copy_bytes(&mut self, to: (Space, Pointer), from: (Space, Pointer), length: Reg) {
        self.access(Op::CopyBytes([to.0, from.0]), to.1, &[from.1.address, from.1.origin, length], 0);
    }

    pub fn fill(&mut self, space: Space, to: Pointer, byte: Reg, length: Reg) {
        self.access(Op::Fill(space), to, &[byte, length], 0);
    }

    /// Starts a copy of `bytes` to shared memory: `read` of them from global memory, then zeros.
    pub fn copy_later(&mut self, to: Pointer, from: Pointer, bytes: u32, read: Reg) {
        self.access(Op::CopyLater { bytes }, to, &[from.address, from.origin, read], 0);
    }

    /// Updates one element of shared memory once the thread's earlier copies have landed. They land, at the
    /// latest, when any thread next reads that element other than plainly.
    pub fn atomic_after_copies(
        &mut self,
        access: Access,
        pointer: Pointer,
        update: impl Fn(&[u64], &mut [u64]) -> Result<(), Stop> + Send + Sync + 'static,
    ) {
        self.access(Op::AtomicAfterCopies(access, Box::new(update)), pointer, &[], 0);
    }

    pub fn commit_copies(&mut self, counter: Counter) {
        self.push(Op::CommitCopies(counter), &[], 0);
    }

    pub fn wait_for_copies(&mut self, counter: Counter, pending_groups: usize) {
        self.push(Op::WaitForCopies { counter, pending_groups }, &[], 0);
    }

    pub fn work(&mut self, work: Work, inputs: &[Reg], outputs: usize) -> Vec<Reg> {
        self.push(Op::Work(work), inputs, outputs)
    }

    /// The same with results that stay in these variables, whose registers nothing else will use.
    pub fn work_in_place(&mut self, work: Work, inputs: &[Reg], variables: &[Reg]) {
        variables.iter().for_each(|variable| self.widths[variable.number()] = u32::MAX - variable.0);
        self.push_into(Op::Work(work), inputs, variables);
    }

    /// Tries work until its first result is not zero, and gives the others.
    pub fn insist(&mut self, work: Work, inputs: &[Reg], outputs: usize) -> Vec<Reg> {
        let (again, done) = (self.new_block(), self.new_block());
        self.begin(again);
        let mut results = self.work(work, inputs, outputs + 1);
        self.branch(results.remove(0), done, again);
        self.begin(done);
        results
    }

    /// Waits until all lanes of the subgroup are here.
    pub fn converge(&mut self) {
        self.collective(Members::Whole, &[], 0, |_| Ok(()));
    }

    /// A private address, good until the function returns. `name` is empty if the source gives none.
    pub fn allocate(&mut self, name: &str, bytes: Reg, alignment: u64) -> Reg {
        let outer = std::mem::replace(&mut self.site.name, Site::of_allocation(name).into());
        let address = self.push(Op::Allocate { alignment }, &[bytes], 1)[0];
        self.site.name = outer;
        address
    }

    pub fn save_stack(&mut self) -> Reg {
        self.push(Op::SaveStack, &[], 1)[0]
    }

    pub fn restore_stack(&mut self, saved: Reg) {
        self.push(Op::RestoreStack, &[saved], 0);
    }

    /// `threads` is how many it expects, or zero for all. The result is the reduction of `vote`.
    pub fn barrier(&mut self, barrier: Barrier, number: Reg, threads: Reg, vote: Reg) -> Reg {
        self.push(Op::Barrier(barrier), &[number, threads, vote], 1)[0]
    }

    pub fn collective(
        &mut self,
        members: Members,
        inputs: &[Reg],
        outputs: usize,
        function: impl Fn(&mut Wave) -> Result<(), Stop> + Send + Sync + 'static,
    ) -> Vec<Reg> {
        let collective = Collective { members, function: Box::new(function), is_barrier: false };
        self.push(Op::Collective(collective), inputs, outputs)
    }

    pub fn subgroup_barrier(&mut self, members: Members, inputs: &[Reg]) {
        let collective = Collective { members, function: Box::new(|_| Ok(())), is_barrier: true };
        self.push(Op::Collective(collective), inputs, 0);
    }

    pub fn note(&mut self, note: Note, inputs: &[Reg]) {
        if self.module.notes == Notes::Kept {
            self.push(Op::Note(note), inputs, 0);
        }
    }

    pub fn service<const N: usize, const M: usize>(
        &mut self,
        inputs: [Reg; N],
        function: impl Fn(&mut dyn Host, [u64; N]) -> Result<[u64; M], Stop> + Send + Sync + 'static,
    ) -> [Reg; M] {
        let of_slices = move |host: &mut dyn Host, inputs: &[u64], outputs: &mut [u64]| {
            function(host, fixed(inputs)).map(|results| outputs.copy_from_slice(&results))
        };
        fixed(&self.push(Op::Service(Box::new(of_slices)), &inputs, M))
    }

    /// The machine checks the numbers of arguments and results against the callee's.
    pub fn call(&mut self, callee: FunctionId, arguments: &[Reg], results: usize) -> Vec<Reg> {
        self.push(Op::Call(callee), arguments, results)
    }

    pub fn call_indirect(&mut self, address: Reg, arguments: &[Reg], results: usize) -> Vec<Reg> {
        self.push(Op::CallIndirect, &[&[address], arguments].concat(), results)
    }

    pub fn new_block(&mut self) -> Block {
        self.blocks.push(Vec::new());
        Block(self.blocks.len() as u32 - 1)
    }

    /// Goes on in a block that is still empty. The current one falls through to it.
    pub fn begin(&mut self, block: Block) {
        let guard = self.guard.take();
        self.push(Op::Jump(block.0), &[], 0);
        (self.current, self.guard) = (block.0 as usize, guard);
    }

    /// Ends the block, and goes on in a new one, which the lanes that a guard leaves out fall through to.
    fn end(&mut self, op: Op, inputs: &[Reg]) {
        let (next, guard) = (self.new_block(), self.guard.take());
        match (guard, op) {
            (Some(guard), Op::Jump(target)) => _ = self.push(Op::Branch([target, next.0]), &[guard], 0),
            (Some(guard), op) => {
                let taken = self.new_block();
                self.push(Op::Branch([taken.0, next.0]), &[guard], 0);
                self.current = taken.0 as usize;
                self.push(op, inputs, 0);
            }
            (None, op) => _ = self.push(op, inputs, 0),
        }
        (self.current, self.guard) = (next.0 as usize, guard);
    }

    pub fn jump(&mut self, target: Block) {
        self.end(Op::Jump(target.0), &[]);
    }

    pub fn branch(&mut self, condition: Reg, then: Block, otherwise: Block) {
        self.end(Op::Branch([then.0, otherwise.0]), &[condition]);
    }

    pub fn switch(&mut self, value: Reg, cases: &[(u64, Block)], default: Block) {
        let mut cases: Vec<_> = cases.iter().map(|&(case, block)| (case, block.0)).collect();
        cases.sort_unstable();
        self.end(Op::Switch { cases, default: default.0 }, &[value]);
    }

    /// From a kernel it exits.
    pub fn return_with(&mut self, results: &[Reg]) {
        self.end(Op::Return, results);
    }

    pub fn exit(&mut self) {
        self.end(Op::Exit, &[]);
    }

    /// The fault says that the thread reached what [`describe`](Self::describe) last named.
    pub fn trap(&mut self) {
        self.end(Op::Trap, &[]);
    }
}

fn fixed<T: Copy, const N: usize>(items: &[T]) -> [T; N] {
    std::array::from_fn(|index| items[index])
}
