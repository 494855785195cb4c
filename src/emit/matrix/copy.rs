//! Copies between global and shared memory, by all threads of a workgroup or a role.

use super::{
    Direction, MatrixOrder, MatrixView,
    addresses::linear,
    slots::Slots,
    spread::{Spread, Step, place, steps},
    transport::Movers,
    view::shown,
};
use crate::{
    emit::{AddressSpace, Builder, OperandKind, Predicate, Result, Unroll, backend::DirectCopy},
    ir::{Op, OpExt},
};
use melior::ir::{Type, Value};
use std::iter::successors;

/// Marks the operation that writes what a copy holds in registers, and the place of a wait.
const WAITING: &str = "gputarget.waiting";
const WAIT: &str = "gputarget.wait";
/// What neighbouring threads read of one line, so that no cache line is fetched in parts.
const LINE_BYTES: u32 = 128;

/// Which thread copies which elements: first those of one access, and then the thread's further accesses.
pub(super) fn copy_spread(
    size: Step,
    [from, to]: [MatrixOrder; 2],
    element_bytes: u32,
    alignment: u32,
    threads: u32,
) -> Spread {
    let ([lines, length], threads) = (from.arrange(size), 1_u32 << threads.ilog2());
    let each = (u64::from(lines) * u64::from(length) / u64::from(threads)).clamp(1, u32::MAX.into()) as u32;
    let run = (alignment.min(16) / element_bytes).clamp(1, length.min(each));
    let mut slots: Vec<_> = steps(1, 1, run).collect();
    let mut rest: Vec<_> = if from == to {
        steps(1, run, length).chain(steps(0, 1, lines)).collect()
    } else {
        // A thread takes neighbouring lines, which it writes side by side.
        let (unit, line) = ((16 / element_bytes).min(lines), (LINE_BYTES / element_bytes).min(length));
        let own = unit.min(each / run);
        slots.extend(steps(0, 1, own));
        steps(1, run, line)
            .chain(steps(0, own, unit))
            .chain(steps(1, line, length))
            .chain(steps(0, unit, lines))
            .collect()
    };
    slots.extend(rest.split_off(rest.len().min(threads.ilog2() as usize)));
    Spread { lanes: rest, slots }.mapped(|step| from.arrange(step))
}

/// A copy that has been checked and divided among the threads.
pub(super) struct DividedCopy<'c, 'a> {
    from: MatrixView<'c, 'a>,
    to: MatrixView<'c, 'a>,
    element: Type<'c>,
    element_bytes: u32,
    /// All ones, or zero if there is nothing to read.
    exists: Option<Value<'c, 'a>>,
    spread: Spread,
    threads: u32,
    /// Of each access of global memory.
    bytes: u32,
}

/// What is left to do of a copy that has started.
pub(super) enum Rest<'c, 'a> {
    /// The hardware does it. These are its instructions.
    Nothing(Vec<Op<'c, 'a>>),
    Write(Box<DividedCopy<'c, 'a>>, Slots<'c, 'a>),
    /// It has too many accesses to keep them in registers.
    All(Box<DividedCopy<'c, 'a>>),
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// Starts to copy a matrix from global to shared memory, with zeros for what is beyond its bounds.
    ///
    /// All threads of the workgroup call it with the same views, and the kernel has a required size. At least one view is a
    /// [part](MatrixView::part) or a [tile](super::Tile), which gives the size. The elements may arrive at any time until
    /// [`wait_for_copies`](Self::wait_for_copies), and other threads see them after a [`barrier`](Self::barrier) that follows it.
    ///
    /// There is an example at [`through`](crate::MatrixView::through).
    #[doc(alias("cp.async", "memcpy_async", "global_load_lds"))]
    #[track_caller]
    pub fn copy_async(
        &self,
        element: Type<'c>,
        from: MatrixView<'c, 'a>,
        to: MatrixView<'c, 'a>,
    ) -> Result<()> {
        self.located(|b| {
            match b.start_copy(b.divide_copy(element, from, to, b.i32(u32::MAX))?, b.subgroup_in_team()?)? {
                rest @ Rest::Write(..) => {
                    // The writes are one operation, which the next wait in this block moves to itself.
                    b.if_then(b.flag(true), |b| b.finish_copy(rest))?;
                    b.earlier_operations().next().expect("it was just emitted").set(WAITING, b.cx().unit());
                    Ok(())
                }
                rest => b.finish_copy(rest),
            }
        })
    }

    /// Makes a group of the copies that this thread has started since the last one.
    #[doc(alias = "cp.async.commit_group")]
    #[track_caller]
    pub fn commit_copies(&self) {
        let b = &self.here();
        if b.backend().direct_copy(b.target()).is_some() {
            b.backend().commit_copies(b);
        }
    }

    /// Waits until this thread's share of all groups of copies has arrived, but for the latest `pending` groups.
    #[doc(alias = "cp.async.wait_group")]
    #[track_caller]
    pub fn wait_for_copies(&self, pending: u8) {
        let b = &self.here();
        // The writes stay ahead of any wait, also one in a loop or in a function that is no library's.
        let may_wait =
            |op: Op| op.get(WAIT).is_some() || op.text("callee").is_some_and(|name| !name.starts_with("__"));
        let since_last =
            b.earlier_operations().take_while(|&op| !may_wait(op) && !op.descendants().any(may_wait));
        let writes: Vec<_> = since_last.filter(|op| op.get(WAITING).is_some()).collect();
        writes.into_iter().rev().for_each(|write| b.insert(write.detach()).unset(WAITING));
        b.op("llvm.mlir.poison", &[], Some(b.cx().i32()), &[]).set(WAIT, b.cx().unit());
        b.wait_for_hardware(pending.into());
    }

    pub(super) fn wait_for_hardware(&self, pending: u32) {
        if self.backend().direct_copy(self.target()).is_some() {
            self.backend().wait_for_copies(self, pending);
        }
        if self.emitter.memo.borrow().has_engine_tiles {
            self.publish();
        }
    }

    /// Those of this block, the nearest first.
    fn earlier_operations(&self) -> impl Iterator<Item = Op<'c, 'a>> {
        let mark = self.op("llvm.mlir.poison", &[], Some(self.cx().i32()), &[]);
        let last = mark.previous();
        mark.erase();
        successors(last, |op| op.previous())
    }

    pub(super) fn divide_copy(
        &self,
        element: Type<'c>,
        from: MatrixView<'c, 'a>,
        to: MatrixView<'c, 'a>,
        exists: Value<'c, 'a>,
    ) -> Result<DividedCopy<'c, 'a>> {
        [&from, &to].into_iter().try_for_each(|view| self.check_view("a copy", view))?;
        if from.tile.is_some() {
            return Err(OperandKind::AddressSpace.error(
                "a copy",
                "a source in global memory",
                "a tile, which `mma_load` reads",
            ));
        }
        self.expect_global("the source of a copy", from.pointer)?;
        if !to.is_in(AddressSpace::Workgroup) {
            return Err(OperandKind::AddressSpace.error(
                "a copy",
                "a destination in workgroup memory",
                "one elsewhere",
            ));
        }
        let size = common_size(&from, &to)?;
        let element_bytes = self.bytes_of(element)?;
        let bytes = u64::from(size[0]) * u64::from(size[1]) * u64::from(element_bytes);
        self.target().check_range(
            "the bytes of a copy",
            bytes,
            0,
            self.target().wgp().max_workgroup_memory_bytes.into(),
        )?;
        let threads = self.team("a copy")?.threads;
        let spread =
            copy_spread(size, [from.order, to.order], element_bytes, from.alignment.unwrap_or(1), threads);
        let bytes = self.plan(&from, &spread, element_bytes, None).bytes;
        Ok(DividedCopy { from, to, element, element_bytes, exists: Some(exists), spread, threads, bytes })
    }

    pub(super) fn copy_out_by_threads(&self, from: MatrixView<'c, 'a>, to: MatrixView<'c, 'a>) -> Result<()> {
        const OPERATION: &str = "`copy_out`";
        [&from, &to].into_iter().try_for_each(|view| self.check_view(OPERATION, view))?;
        self.expect_global("the destination of `copy_out`", to.pointer)?;
        let tile = from.tile.ok_or_else(|| {
            OperandKind::AddressSpace.error(OPERATION, "a tile as its source", "another view")
        })?;
        let (size, element_bytes, threads) =
            (common_size(&from, &to)?, self.bytes_of(tile.element)?, self.team(OPERATION)?.threads);
        let spread =
            copy_spread(size, [to.order, from.order], element_bytes, to.alignment.unwrap_or(1), threads);
        let bytes = self.plan(&to, &spread, element_bytes, None).bytes;
        self.copy_in_rounds(&DividedCopy {
            from,
            to,
            element: tile.element,
            element_bytes,
            exists: None,
            spread,
            threads,
            bytes,
        })
    }

    /// Starts it without registers if the hardware can.
    pub(super) fn start_copy(
        &self,
        copy: DividedCopy<'c, 'a>,
        subgroup: Value<'c, 'a>,
    ) -> Result<Rest<'c, 'a>> {
        let is_whole = self.plan(&copy.to, &copy.spread, copy.element_bytes, None).bytes == copy.bytes
            && copy.from.order == copy.to.order;
        let is_full = copy.bytes == 16 && copy.threads.is_multiple_of(self.target().subgroup_size());
        let whole_tile =
            copy.to.tile.filter(|tile| Some(tile.size) == copy.to.size() && tile.element == copy.element);
        let swizzle = whole_tile.and_then(|tile| tile.swizzle);
        let instructions = match self
            .backend()
            .direct_copy(self.target())
            .filter(|_| is_whole && copy.is_short())
        {
            Some(DirectCopy::EachLane) => {
                let threads = Movers::Threads(self.thread_in_team()?, None);
                let mut to = self.route(&copy.to, (&copy.spread, copy.element), threads, Direction::Store)?;
                self.copy_directly(&copy, &copy.spread, |step| to.addresses.pointer(self, step))?
            }
            // Here the lanes write in order, so each reads what the swizzle puts in its place.
            Some(DirectCopy::InLaneOrder) if is_full && swizzle.is_some() => {
                let (order, swizzle) = (copy.to.order, swizzle.expect("it was just tested"));
                let bytes = [
                    order.arrange(copy.to.size().unwrap_or_default())[1] * copy.element_bytes,
                    copy.element_bytes,
                ];
                let swizzled = |step| swizzle.apply(linear(step, bytes));
                let spread = copy.spread.mapped(|step| {
                    let offset = swizzled(order.arrange(step));
                    order.arrange([offset / bytes[0], offset % bytes[0] / bytes[1]])
                });
                let own = self.mul(subgroup, self.i32(16 * self.target().subgroup_size()));
                let start = self.byte_offset(self.stage_start(&copy.to)?, own)?;
                self.copy_directly(&copy, &spread, |step| self.byte_offset(start, self.i32(swizzled(step))))?
            }
            _ => return self.load_for_later(copy),
        };
        Ok(Rest::Nothing(instructions))
    }

    fn copy_directly(
        &self,
        copy: &DividedCopy<'c, 'a>,
        spread: &Spread,
        mut destination: impl FnMut(Step) -> Result<Value<'c, 'a>>,
    ) -> Result<Vec<Op<'c, 'a>>> {
        let threads = Movers::Threads(self.thread_in_team()?, copy.exists);
        let mut from = self.route(&copy.from, (spread, copy.element), threads, Direction::Load)?;
        let start = |first| {
            let step = place(&from.spread.slots, first);
            Ok(self.backend().start_copy(
                self,
                from.addresses.at(self, step)?,
                destination(step)?,
                copy.bytes,
            ))
        };
        from.plan.first_slots().map(start).collect()
    }

    /// Starts it so that nothing is written yet.
    pub(super) fn load_for_later(&self, copy: DividedCopy<'c, 'a>) -> Result<Rest<'c, 'a>> {
        if !copy.is_short() {
            return Ok(Rest::All(copy.into()));
        }
        let held = self.read(
            &copy.from,
            &copy.spread,
            copy.element,
            Movers::Threads(self.thread_in_team()?, copy.exists),
        )?;
        Ok(Rest::Write(copy.into(), held))
    }

    pub(super) fn finish_copy(&self, rest: Rest<'c, 'a>) -> Result<()> {
        match rest {
            Rest::Nothing(_) => Ok(()),
            Rest::Write(copy, held) => {
                self.write(&copy.to, &held, Movers::Threads(self.thread_in_team()?, None))
            }
            Rest::All(copy) => self.copy_in_rounds(&copy),
        }
    }

    /// A loop in which each thread makes a few accesses at a time.
    fn copy_in_rounds(&self, copy: &DividedCopy<'c, 'a>) -> Result<()> {
        let mut spread = copy.spread.clone();
        let kept = spread.slots.len().min(copy.run_bits() + 2);
        spread.lanes.extend(spread.slots.split_off(kept));
        let total = self.i32(1 << spread.lanes.len());
        self.for_each(0, total, copy.threads, |b, first| {
            b.unroll_loop(Unroll::Never)?;
            let number = b.add(first, b.thread_in_team()?);
            let has_work = if copy.fills_the_threads() {
                b.flag(true)
            } else {
                b.compare(Predicate::Less, number, total)
            };
            b.if_then(has_work, |b| {
                let held = b.read(&copy.from, &spread, copy.element, Movers::Threads(number, copy.exists))?;
                b.write(&copy.to, &held, Movers::Threads(number, None))
            })
        })
    }
}

pub(super) fn common_size(from: &MatrixView, to: &MatrixView) -> Result<Step> {
    match (from.size(), to.size()) {
        (Some(first), Some(second)) if first != second => Err(OperandKind::Layout.error(
            "a copy",
            "views of one size",
            format!("{} and {}", shown(first), shown(second)),
        )),
        (Some(size), _) | (_, Some(size)) => Ok(size),
        (None, None) => {
            Err(OperandKind::Layout.error("a copy", "a part or a tile", "two views with no size"))
        }
    }
}

impl DividedCopy<'_, '_> {
    fn run_bits(&self) -> usize {
        (self.bytes / self.element_bytes).ilog2() as usize
    }

    fn fills_the_threads(&self) -> bool {
        1 << self.spread.lanes.len() == self.threads
    }

    /// Whether each thread has the same few accesses, of a word or more.
    fn is_short(&self) -> bool {
        self.fills_the_threads() && self.bytes >= 4 && self.spread.slots.len() - self.run_bits() <= 5
    }
}
