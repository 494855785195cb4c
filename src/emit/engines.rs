//! What some targets have beside their threads: barriers that count bytes, a copy engine, and matrix units that read
//! shared memory. All that is built on them has a portable way too.

use super::{Builder, Result};
use crate::{ir::Op, target::WorkgroupMma};
use melior::ir::Value;

/// A factor in shared memory, as a descriptor has it. All numbers are bytes.
pub(crate) struct Described<'c, 'a> {
    /// An `i32`.
    pub address: Value<'c, 'a>,
    /// Within which the swizzle moves a line's units.
    pub span: u32,
    /// From one span to the next, if neighbours in memory are not neighbours along K.
    pub transposed: Option<u32>,
    /// From 8 lines to the next 8.
    pub stride: u32,
    /// From the address to each step of K, and to each block of rows.
    pub steps: Vec<u32>,
    pub blocks: Vec<u32>,
}

pub(crate) enum Left<'c, 'a> {
    Shared(Described<'c, 'a>),
    /// For each block of rows, four words for each step of K.
    Registers(Vec<Value<'c, 'a>>),
}

/// The instructions of one product: for each block of `m` rows, one for each step of K.
pub(crate) struct Product<'c, 'a> {
    pub mma: WorkgroupMma,
    pub m: u32,
    pub n: u32,
    pub left: Left<'c, 'a>,
    pub right: Described<'c, 'a>,
}

/// A box of a tensor, and where it is in shared memory.
pub(crate) struct TensorBox<'c, 'a> {
    pub map: Value<'c, 'a>,
    /// The fastest first.
    pub corner: Vec<Value<'c, 'a>>,
    pub shared: Value<'c, 'a>,
}

/// A method that says "one lane" is for all lanes of a subgroup to call.
pub(crate) trait Engines {
    /// One lane sets up each of the barriers, or ends them.
    fn start_barriers<'c, 'a>(&self, b: &Builder<'c, 'a>, barriers: &[Value<'c, 'a>], arrivals: u32);
    fn end_barriers<'c, 'a>(&self, b: &Builder<'c, 'a>, barriers: &[Value<'c, 'a>]);
    /// One lane arrives.
    fn arrive<'c, 'a>(&self, b: &Builder<'c, 'a>, barrier: Value<'c, 'a>);
    /// For the phase whose number has this lowest bit.
    fn wait<'c, 'a>(&self, b: &Builder<'c, 'a>, barrier: Value<'c, 'a>, parity: Value<'c, 'a>);
    /// Lets the engines see what the thread has written to shared memory.
    fn publish(&self, b: &Builder);
    /// The same for global memory too, and for all writes that the thread has met at a barrier.
    fn publish_all(&self, b: &Builder);

    /// Makes a kernel's pointer parameter a tensor map by value.
    fn pass_map(&self, kernel: Op, index: usize);
    /// One lane arrives, and starts copies of so many bytes in all that the phase then waits for.
    fn load_boxes<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        boxes: &[TensorBox<'c, 'a>],
        barrier: Value<'c, 'a>,
        bytes: u32,
    );
    /// One lane makes the copies, and waits for them.
    fn store_boxes<'c, 'a>(&self, b: &Builder<'c, 'a>, boxes: &[TensorBox<'c, 'a>]);

    /// Gives a kernel's threads so many registers at their start.
    fn start_with_registers(&self, kernel: Op, count: u32) -> Result<()>;
    fn change_registers(&self, b: &Builder, from: u32, to: u32);

    /// A warpgroup starts a product, and waits for all but so many. `sums` has the registers of each block of rows in
    /// turn.
    fn multiply_in_registers<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        product: &Product<'c, 'a>,
        sums: &[Value<'c, 'a>],
        how: (Addend, u32),
    ) -> Vec<Value<'c, 'a>>;
    fn wait_in_registers<'c, 'a>(&self, b: &Builder<'c, 'a>, sums: &[Value<'c, 'a>]) -> Vec<Value<'c, 'a>>;

    /// A subgroup allocates tensor memory, and writes its address to shared memory.
    fn allocate_columns<'c, 'a>(&self, b: &Builder<'c, 'a>, slot: Value<'c, 'a>, count: u32);
    /// Lets other workgroups start on this processor. None may be allocated after it.
    fn allocate_no_more<'c, 'a>(&self, b: &Builder<'c, 'a>) -> Op<'c, 'a>;
    fn free_columns<'c, 'a>(&self, b: &Builder<'c, 'a>, address: Value<'c, 'a>, count: u32);
    /// A subgroup clears its 32 lanes.
    fn clear_columns<'c, 'a>(&self, b: &Builder<'c, 'a>, address: Value<'c, 'a>, count: u32);
    /// 16 lanes, as the words of a row of accumulator fragments.
    fn load_columns<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        address: Value<'c, 'a>,
        count: u32,
    ) -> Vec<Value<'c, 'a>>;
    /// One lane starts a product, whose blocks of rows follow each other in the columns.
    fn multiply_in_columns<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        product: &Product<'c, 'a>,
        address: Value<'c, 'a>,
    );
    /// That lane has the barrier's phase end when its products have.
    fn commit_columns<'c, 'a>(&self, b: &Builder<'c, 'a>, barrier: Value<'c, 'a>);
    /// A barrier across which the work on tensor memory keeps its order.
    fn meet_for_columns(&self, b: &Builder) -> Result<()>;
}

/// What a product is added to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Addend {
    Sums,
    Zero,
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    pub(crate) fn engines(&self) -> Option<&'static dyn Engines> {
        self.backend().engines(self.target())
    }

    /// Lets the engines, if there are any, see what the thread has written to shared memory.
    pub(crate) fn publish(&self) {
        self.engines().into_iter().for_each(|engines| engines.publish(self));
    }

    /// The 32 bits of a pointer to shared memory.
    pub(crate) fn shared_address(&self, pointer: Value<'c, 'a>) -> Value<'c, 'a> {
        self.make("llvm.ptrtoint", &[pointer], self.cx().i32())
    }
}
