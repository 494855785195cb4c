//! Sums in Blackwell's tensor memory: their allocation, the products into them, and their way to the registers.

use super::{
    Fragment, MatrixView,
    described::{ROWS, Unit},
    sums::{Home, Sums},
    view::shown,
};
use crate::{
    emit::{
        Builder, OperandKind, PhaseBarrier, Result,
        engines::{Described, Left, Product},
        is_kernel,
    },
    ir::{OpExt, integer_value},
    target::{Operand, matrix::WARPGROUP},
};
use melior::ir::{BlockLike, Value};

/// Those of tensor memory, the fewest of an allocation, and the lanes that one subgroup reaches.
const COLUMNS: u32 = 512;
const FEWEST_COLUMNS: u32 = 32;
const QUARTER: u32 = 32;
/// Marks the operation after which the kernel may allocate no more.
const LAST_ALLOCATION: &str = "gputarget.last_allocation";
/// On a kernel, the size of each of its allocations.
const ALLOCATED: &str = "gputarget.allocated_columns";

#[derive(Clone, Copy)]
pub(super) struct Columns<'c, 'a> {
    pub address: Value<'c, 'a>,
    /// It has a phase for each product. Only the leader waits there.
    barrier: PhaseBarrier<'c, 'a>,
    is_leader: Value<'c, 'a>,
}

impl<'c: 'a, 'a> Columns<'c, 'a> {
    /// For so many products.
    pub fn wait(self, b: &Builder<'c, 'a>, count: Value<'c, 'a>) -> Result<()> {
        b.expect("sums", count, b.cx().i32())?;
        b.if_then(self.is_leader, |b| self.barrier.wait(b, b.sub(count, b.i32(1))))
    }
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    pub(super) fn sums_in_columns(
        &self,
        (unit, count): (Unit, u32),
        sums: Sums<'c, 'a>,
        body: impl FnOnce(Sums<'c, 'a>) -> Result<Sums<'c, 'a>>,
    ) -> Result<Fragment<'c, 'a>> {
        let (engines, [rows, columns], word) = (unit.engines, sums.block.size(), self.cx().i32());
        let (barriers, slot, is_leader) =
            (self.unset_barriers(1, 1)?, self.shared_memory(word, 1)?, self.is_leader()?);
        let is_only = self.plan_allocation(count);
        self.if_then(is_leader, |b| {
            engines.allocate_columns(b, slot, count);
            if is_only {
                engines.allocate_no_more(b).set(LAST_ALLOCATION, b.cx().unit());
            }
            barriers.start(b, engines)
        })?;
        engines.meet_for_columns(self)?;

        let (address, subgroup, group) = (self.load(word, slot)?, sums.subgroup, self.i32(WARPGROUP));
        let lane = self.mul(self.rem(subgroup, group), self.i32(QUARTER << 16));
        let own = self.add(self.add(address, lane), self.mul(self.div(subgroup, group), self.i32(columns)));
        engines.clear_columns(self, own, columns);
        engines.meet_for_columns(self)?;

        let home = Home::Columns(unit, Columns { address, barrier: barriers.at(0), is_leader });
        body(Sums { home, ..sums }.with_value(self.i32(0)))?;
        engines.meet_for_columns(self)?;

        let words = (0..rows)
            .step_by(ROWS as usize)
            .flat_map(|row| engines.load_columns(self, self.add(own, self.i32(row << 16)), columns));
        let bits = 8 * self.bytes_of(sums.block.element)?;
        let elements: Vec<_> =
            words.map(|word| self.bitcast(self.resize(word, bits), sums.block.element)).collect();
        engines.meet_for_columns(self)?;
        self.if_then(is_leader, |b| {
            engines.free_columns(b, address, count);
            barriers.end(b, engines)
        })?;
        Ok(self.of_parts(
            sums.block.kind(),
            &elements.chunks(4).map(|part| self.gather(part)).collect::<Vec<_>>(),
        ))
    }

    /// `None` if tensor memory cannot take them. A kernel's allocations must fit together, and none may be larger than one
    /// before it. They may run in another order than they are emitted in, so all have the size of the first.
    pub(super) fn columns_for(&self, sums: &Sums<'c, 'a>) -> Option<u32> {
        let (kernel, width) =
            (self.function().filter(|&function| is_kernel(function))?, sums.block.size()[1]);
        let needed = (sums.subgroups[0] / WARPGROUP * width).next_power_of_two().max(FEWEST_COLUMNS);
        let count = kernel.get(ALLOCATED).and_then(integer_value).map_or(needed, |first| first as u32);
        let fits = needed <= count && self.emitter.memo.borrow().open_columns + count <= COLUMNS;
        // A narrower tile may have no descriptor.
        (width >= 16 && fits).then_some(count)
    }

    /// Whether this is the kernel's only allocation, so far.
    fn plan_allocation(&self, count: u32) -> bool {
        let kernel = self.function().expect("`columns_for` has found it");
        // A later one would not find the mark in a side of an `if_else`, which is not yet in the kernel.
        let is_inserted =
            self.block().parent_operation().is_some_and(|parent| parent.ancestors().any(|op| op == kernel));
        let is_only = is_inserted && !self.may_repeat() && kernel.get(ALLOCATED).is_none();
        kernel.set(ALLOCATED, self.cx().i32_attribute(count));
        // A rewrite that is under way may still hold the operation, so it is not erased.
        for earlier in kernel.descendants().filter(|op| op.get(LAST_ALLOCATION).is_some()) {
            earlier.set("intrin", self.cx().string("llvm.donothing"));
        }
        is_only
    }

    pub(super) fn add_in_columns(
        &self,
        Unit { mma, engines }: Unit,
        columns: Columns<'c, 'a>,
        [a, b]: [MatrixView<'c, 'a>; 2],
        sums: Sums<'c, 'a>,
    ) -> Result<Value<'c, 'a>> {
        let (count, [rows, n]) = (sums.value(), sums.block.size());
        self.expect("sums", count, self.cx().i32())?;
        self.if_then(columns.is_leader, |builder| {
            let describe = |operand, view: &MatrixView<'c, 'a>| {
                let expected = "tiles with lines of 32 bytes or more, and parts that are as wide as the lines or 128 bytes, unless K is along those";
                let found = || format!("{operand} of {}, {:?}", shown(view.size().unwrap_or_default()), view.order);
                builder.describe(sums.block.mma, operand, view)?.ok_or_else(|| OperandKind::Layout.error(mma, expected, found()))
            };
            let (left, right, m) = (describe(Operand::A, &a)?, describe(Operand::B, &b)?, WARPGROUP * rows);
            let block_bytes = left.transposed.map_or(m * left.span, |panel| 2 * m / left.span * panel);
            let left = Described { blocks: (0..sums.subgroups[0] / WARPGROUP).map(|block| block * block_bytes).collect(), ..left };
            engines.multiply_in_columns(builder, &Product { mma, m, n, left: Left::Shared(left), right }, columns.address);
            // The commit comes after the wait, so that two phases cannot end unseen.
            columns.barrier.wait(builder, builder.sub(count, builder.i32(1)))?;
            columns.barrier.pointer(builder).map(|barrier| engines.commit_columns(builder, barrier))
        })?;
        Ok(self.add(count, self.i32(1)))
    }
}
