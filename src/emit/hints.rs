//! Hints to the optimiser and the scheduler. None changes a result.

use super::{Builder, OperandKind, Result, backend::Hint};
use crate::ir::{OpExt, llvm_dialect::unrolling};

/// How a loop is unrolled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Unroll {
    /// Not at all.
    Never,
    /// Into so many copies of its body.
    By(u32),
    /// Until no loop is left, if the number of rounds is a constant.
    Fully,
}

/// Machine instructions, as a scheduler tells them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum InstructionClass {
    /// Arithmetic in each lane.
    Vector,
    /// Arithmetic of the subgroup as a whole.
    Scalar,
    /// `exp2`, reciprocals and the like.
    Transcendental,
    /// Matrix instructions.
    Matrix,
    /// Loads of global memory.
    GlobalLoad,
    /// Stores to global memory.
    GlobalStore,
    /// Loads of shared memory.
    SharedLoad,
    /// Stores to shared memory.
    SharedStore,
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// Says how to unroll the innermost loop around this place. Call it in the loop's closure.
    #[doc(alias = "pragma unroll")]
    #[track_caller]
    pub fn unroll_loop(&self, unroll: Unroll) -> Result<()> {
        const MOST: u32 = 1024;
        self.located(|b| {
            let count = match unroll {
                Unroll::Never => 1,
                Unroll::By(count @ 1..=MOST) => count,
                Unroll::By(count) => {
                    return Err(OperandKind::Range.error(
                        "`unroll_loop`",
                        format!("a count from 1 to {MOST}"),
                        count,
                    ));
                }
                Unroll::Fully => 0,
            };
            let repeat = b.enclosing_loop().ok_or_else(|| {
                OperandKind::Place.error("`unroll_loop`", "a place in a loop", "one outside")
            })?;
            let (name, annotation) = unrolling(b.cx(), count);
            repeat.set(name, annotation);
            Ok(())
        })
    }

    /// Keeps AMD's scheduler from moving instructions across this place, but for those of the given classes.
    /// NVIDIA has no such hint.
    #[doc(alias = "sched_barrier")]
    #[track_caller]
    pub fn schedule_barrier(&self, passing: &[InstructionClass]) {
        let b = &self.here();
        b.backend().hint(b, Hint::Barrier(passing));
    }

    /// Asks AMD's scheduler to issue the instructions before this place in an order: so many of one class, then of the next.
    #[doc(alias = "sched_group_barrier")]
    #[track_caller]
    pub fn schedule_groups(&self, groups: &[(InstructionClass, u16)]) {
        let b = &self.here();
        groups.iter().for_each(|&(class, count)| b.backend().hint(b, Hint::Group(class, count)));
    }

    /// Lets this subgroup issue before those with a lower priority, on AMD. It starts at 0, and the highest is 3.
    #[doc(alias = "s_setprio")]
    #[track_caller]
    pub fn set_priority(&self, priority: u8) -> Result<()> {
        self.located(|b| {
            if priority > 3 {
                return Err(OperandKind::Range.error("`set_priority`", "a priority from 0 to 3", priority));
            }
            b.backend().hint(b, Hint::Priority(priority));
            Ok(())
        })
    }

    /// Whether it is inside a loop of any dialect that has regions.
    pub(super) fn is_in_loop(&self) -> bool {
        const LOOPS: [&str; 6] =
            ["scf.for", "scf.while", "scf.forall", "scf.parallel", "affine.for", "affine.parallel"];
        self.emitter.around(&self.block()).any(|op| LOOPS.contains(&op.kind()))
    }

    /// Branches between a function's blocks may make a loop too.
    pub(super) fn may_repeat(&self) -> bool {
        self.is_in_loop() || self.function().is_some_and(|function| function.blocks().len() > 1)
    }

    /// The innermost that takes hints.
    fn enclosing_loop(&self) -> Option<crate::ir::Op<'c, 'a>> {
        self.emitter.around(&self.block()).find(|op| matches!(op.kind(), "scf.for" | "scf.while"))
    }
}
