//! Barriers that subgroups arrive at without waiting, and wait at without arriving. Without mbarriers, one is a counter of
//! all arrivals so far.

use super::{
    AtomicOp, AtomicOptions, Builder, Lanes, OperandKind, Ordering, Predicate, Result, Scope, Term, Variable,
    engines::Engines,
};
use crate::ir::constant_of;
use melior::ir::Value;

const MOST_BARRIERS: u64 = 256;
/// What an mbarrier can count.
const MOST_ARRIVALS: u64 = (1 << 20) - 1;

/// Some barriers in shared memory, from [`Builder::phase_barriers`].
#[derive(Clone, Copy, Debug)]
#[doc(alias = "mbarrier")]
pub struct PhaseBarriers<'c, 'a> {
    pointer: Value<'c, 'a>,
    count: u32,
    arrivals: u32,
}

/// One of them. Its phases count from 0, and each is over when so many subgroups have arrived and their copies have landed.
#[derive(Clone, Copy, Debug)]
pub struct PhaseBarrier<'c, 'a> {
    all: PhaseBarriers<'c, 'a>,
    index: Term<'c, 'a>,
}

impl<'c: 'a, 'a> PhaseBarriers<'c, 'a> {
    /// The index is an `i32` below their count, and the same in all lanes.
    pub fn at(&self, index: impl Into<Term<'c, 'a>>) -> PhaseBarrier<'c, 'a> {
        PhaseBarrier { all: *self, index: index.into() }
    }

    /// For one subgroup to call.
    pub(super) fn start(&self, b: &Builder<'c, 'a>, engines: &dyn Engines) -> Result<()> {
        self.pointers(b).map(|pointers| engines.start_barriers(b, &pointers, self.arrivals))
    }

    pub(super) fn end(&self, b: &Builder<'c, 'a>, engines: &dyn Engines) -> Result<()> {
        self.pointers(b).map(|pointers| engines.end_barriers(b, &pointers))
    }

    fn pointers(&self, b: &Builder<'c, 'a>) -> Result<Vec<Value<'c, 'a>>> {
        (0..self.count).map(|index| self.at(index).pointer(b)).collect()
    }
}

impl<'c: 'a, 'a> PhaseBarrier<'c, 'a> {
    /// All lanes of a full subgroup arrive, as one. What they did before, those who wait for the phase see.
    #[track_caller]
    pub fn arrive(self, b: &Builder<'c, 'a>) -> Result<()> {
        b.located(|b| {
            let (b, pointer) = (&b.with_lanes(Lanes::Full), self.pointer(b)?);
            b.subgroup_barrier()?;
            match b.engines() {
                Some(engines) => {
                    engines.arrive(b, pointer);
                    Ok(())
                }
                None => b.in_first_lane(|b| b.count(pointer, 1, Ordering::Release).map(drop)),
            }
        })
    }

    /// All lanes of a full subgroup wait until a phase is over. It is an `i32`: the current phase, or the one before, which at
    /// first is -1. So the next must not be able to end before they are here.
    #[track_caller]
    pub fn wait(self, b: &Builder<'c, 'a>, phase: impl Into<Term<'c, 'a>>) -> Result<()> {
        let phase = phase.into();
        b.located(|b| {
            let (pointer, [phase, _]) =
                (self.pointer(b)?, b.arith().signed().unify("a phase", [phase, b.i32(0).into()])?);
            if let Some(known) = constant_of(phase).filter(|&known| known < -1) {
                return Err(OperandKind::Range.error("a barrier's wait", "a phase from -1 on", known));
            }
            match b.engines() {
                Some(engines) => {
                    engines.wait(b, pointer, b.and(phase, b.i32(1)));
                    Ok(())
                }
                None => {
                    let least = b.mul(b.add(phase, b.i32(1)), b.i32(self.all.arrivals));
                    b.in_first_lane(|b| b.wait_for_count(pointer, least))?;
                    b.with_lanes(Lanes::Full).subgroup_barrier()
                }
            }
        })
    }

    pub(super) fn pointer(self, b: &Builder<'c, 'a>) -> Result<Value<'c, 'a>> {
        b.offset(self.all.pointer, b.cx().i64(), b.index_value("a barrier", self.index, self.all.count)?)
    }
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// Sets up some barriers, each of whose phases takes so many arrivals of subgroups. All threads of the workgroup reach it once,
    /// outside any loop and any role.
    ///
    /// There is an example at [`with_roles`](Self::with_roles).
    #[track_caller]
    pub fn phase_barriers(&self, count: u32, arrivals: u32) -> Result<PhaseBarriers<'c, 'a>> {
        self.located(|b| {
            b.kernel_name("`phase_barriers`")?;
            if b.role().is_some() || b.is_in_loop() {
                return Err(OperandKind::Place.error(
                    "`phase_barriers`",
                    "a place that all threads pass once",
                    "one in a loop or a role",
                ));
            }
            b.target().check_range("the number of barriers", count.into(), 1, MOST_BARRIERS)?;
            b.target().check_range("the arrivals of a phase", arrivals.into(), 1, MOST_ARRIVALS)?;
            let Some(engines) = b.engines() else {
                return Ok(PhaseBarriers {
                    pointer: b.counters(&b.new_counters(count)?, count)?,
                    count,
                    arrivals,
                });
            };
            let barriers = b.unset_barriers(count, arrivals)?;
            b.if_then(b.is_leader()?, |b| barriers.start(b, engines))?;
            b.barrier().map(|()| barriers)
        })
    }

    pub(super) fn unset_barriers(&self, count: u32, arrivals: u32) -> Result<PhaseBarriers<'c, 'a>> {
        Ok(PhaseBarriers {
            pointer: self.counters(&self.emitter.fresh_name("barriers"), count)?,
            count,
            arrivals,
        })
    }

    /// Each has the 8 bytes of an mbarrier.
    fn counters(&self, name: &str, count: u32) -> Result<Value<'c, 'a>> {
        self.variable(&Variable::shared(name, self.cx().i64(), count))
    }

    /// The name of some counters that the workgroup has cleared.
    pub(super) fn new_counters(&self, count: u32) -> Result<String> {
        let name = self.emitter.fresh_name("barriers");
        let (pointer, is_first) = (
            self.counters(&name, count)?,
            self.compare(Predicate::Equal, self.linear_thread_id()?, self.i32(0)),
        );
        self.if_then(is_first, |b| {
            b.for_each(0, count, 1, |b, index| b.store(b.i64(0), b.offset(pointer, b.cx().i64(), index)?))
        })?;
        self.barrier().map(|()| name)
    }

    /// A barrier for so many subgroups.
    pub(super) fn meet_at_counter(&self, name: &str, index: u32, subgroups: u32) -> Result<()> {
        let b = &self.with_lanes(Lanes::Full);
        let pointer =
            b.offset(b.address_of(name, super::AddressSpace::Workgroup), b.cx().i64(), b.i32(index))?;
        b.subgroup_barrier()?;
        b.in_first_lane(|b| {
            let (earlier, subgroups) = (b.count(pointer, 1, Ordering::Release)?, b.i32(subgroups));
            b.wait_for_count(pointer, b.add(b.sub(earlier, b.rem(earlier, subgroups)), subgroups))
        })?;
        b.subgroup_barrier()
    }

    fn in_first_lane(&self, body: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        self.if_then(self.compare(Predicate::Equal, self.lane_id()?, self.i32(0)), body)
    }

    fn count(&self, counter: Value<'c, 'a>, more: u32, ordering: Ordering) -> Result<Value<'c, 'a>> {
        self.atomic(AtomicOp::Add, counter, self.i32(more), AtomicOptions::new(Scope::Workgroup, ordering))
    }

    /// The count may wrap around.
    fn wait_for_count(&self, counter: Value<'c, 'a>, least: Value<'c, 'a>) -> Result<()> {
        let is_short = |b: &Self, []: [Value; 0]| {
            Ok(b.compare(
                Predicate::SignedLess,
                b.sub(b.count(counter, 0, Ordering::Acquire)?, least),
                b.i32(0),
            ))
        };
        let rest = |b: &Self, []: [Value; 0]| {
            b.sleep();
            Ok([])
        };
        self.while_loop([], is_short, rest).map(drop)
    }
}
