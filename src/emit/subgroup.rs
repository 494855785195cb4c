//! Votes and exchanges among the lanes of a subgroup.

use super::{Builder, DeviceOp, Predicate, Result, location::Locating};
use crate::ir::{Op, OpExt};
use melior::ir::{Value, ValueLike};

pub(crate) const PROMISED_LANES: &str = "gputarget.lanes";

/// Which lanes take part in a subgroup operation. A stronger promise gives shorter code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Lanes {
    /// Every lane of a full subgroup.
    Full,
    /// Every lane that exists and has not exited, and those are the first lanes of
    /// the subgroup. This covers a partial last subgroup and `if (i >= n) return`.
    #[default]
    Leading,
    /// Whichever lanes happen to reach the operation together, as inside a divergent branch. From sm_70
    /// on, lanes that took the same branch may still arrive apart, and then form separate groups.
    Active,
}

/// Which lane a shuffle reads. Its operand counts modulo the subgroup size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Shuffle {
    /// The lane that the operand names.
    Index,
    /// The own lane, xor the operand.
    Xor,
    /// The own lane minus the operand; the own value if there is no such lane.
    Up,
    /// The own lane plus the operand; the own value beyond the subgroup size.
    Down,
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// A builder at the same place whose subgroup operations assume these lanes.
    pub fn with_lanes(&self, lanes: Lanes) -> Self {
        let mut builder = self.clone();
        (builder.lanes, builder.members) = (lanes, None);
        builder
    }

    /// The same for exactly the lanes of an `i32`, on a target whose instructions take a member mask.
    pub(crate) fn with_members(&self, mask: Value<'c, 'a>) -> Self {
        let mut builder = self.with_lanes(Lanes::Active);
        builder.members = Some(mask);
        builder
    }

    /// An `i64` whose bit `i` tells whether lane `i` takes part and its `i1` is true.
    #[doc(alias("__ballot", "__ballot_sync", "__activemask"))]
    #[track_caller]
    pub fn ballot(&self, predicate: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            b.expect("a ballot", predicate, b.cx().int(1))?;
            Ok(b.resize(b.backend().ballot(&b.among_members(DeviceOp::Subgroup)?, predicate), 64))
        })
    }

    /// Whether the `i1` is true in any lane that takes part.
    #[doc(alias("__any", "__any_sync"))]
    #[track_caller]
    pub fn any(&self, predicate: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        self.located(|b| Ok(b.is_nonzero(b.ballot(predicate)?)))
    }

    /// Whether the `i1` is true in every lane that takes part.
    #[doc(alias("__all", "__all_sync"))]
    #[track_caller]
    pub fn all(&self, predicate: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            b.expect("a vote", predicate, b.cx().int(1))?;
            Ok(b.not(b.any(b.not(predicate))?))
        })
    }

    /// Another lane's value: a number, a vector or a pointer. The operand is an
    /// `i32`. Reading a lane that takes no part gives an unspecified value.
    ///
    /// There is an example at [`subgroup_reduce`](Self::subgroup_reduce).
    #[doc(alias("__shfl", "__shfl_sync", "__shfl_xor_sync", "__shfl_up_sync", "__shfl_down_sync"))]
    #[track_caller]
    pub fn shuffle(
        &self,
        mode: Shuffle,
        value: Value<'c, 'a>,
        operand: Value<'c, 'a>,
    ) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            b.expect("a shuffle's lane", operand, b.cx().i32())?;
            b.among_members(DeviceOp::Shuffle)?.exchange(mode, value, operand)
        })
    }

    /// The value of one lane, whose `i32` number is the same in all lanes.
    #[doc(alias("readlane"))]
    #[track_caller]
    pub fn broadcast(&self, value: Value<'c, 'a>, lane: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            b.expect("a broadcast's lane", lane, b.cx().i32())?;
            b.among_members(DeviceOp::Subgroup)?.read_lane(value, lane)
        })
    }

    /// The value of the first lane that takes part.
    #[doc(alias("readfirstlane"))]
    #[track_caller]
    pub fn broadcast_first(&self, value: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            let b = b.among_members(DeviceOp::Subgroup)?;
            b.read_lane(value, if b.lanes == Lanes::Active { b.lowest_bit(b.present()) } else { b.i32(0) })
        })
    }

    /// An `i64` with a bit for each lane that takes part and whose value has the same bits.
    #[doc(alias("__match_any_sync"))]
    #[track_caller]
    pub fn match_any(&self, value: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            let b = b.among_members(DeviceOp::Subgroup)?;
            let bits = b.bits_of("a match", value.r#type())?;
            let mut equal = b.present();
            for (index, word) in (0..).zip(b.to_words("a match", value)?) {
                if let Some(lanes) = b.backend().match_any(&b, word) {
                    equal = b.and(equal, lanes);
                    continue;
                }
                for bit in 0..(bits - 32 * index).min(32) {
                    let set = b.is_nonzero(b.and(word, b.i32(1 << bit)));
                    let lanes = b.backend().ballot(&b, set);
                    equal = b.and(equal, b.select(set, lanes, b.not(lanes)));
                }
            }
            Ok(b.resize(equal, 64))
        })
    }

    /// Whether the value has the same bits in every lane that takes part.
    #[doc(alias("__match_all_sync"))]
    #[track_caller]
    pub fn match_all(&self, value: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            let first = b.to_words("a match", b.broadcast_first(value)?)?;
            let pairs = b.to_words("a match", value)?.into_iter().zip(first);
            b.all(pairs.fold(b.flag(true), |same, (own, first)| {
                b.and(same, b.compare(Predicate::Equal, own, first))
            }))
        })
    }

    /// Checks that the target can, and fixes the set of lanes for one operation.
    pub(super) fn among_members(&self, operation: DeviceOp) -> Result<Self> {
        self.target().supports(operation)?;
        if self.lanes == Lanes::Active && self.members.is_none() {
            self.target().supports(DeviceOp::ActiveLanes)?;
        }
        self.stay_convergent();
        let mut builder = self.clone();
        builder.members = self.members.or_else(|| self.backend().member_mask(self));
        // What lowering emits rests on its own analysis, and on no promise of the user's.
        builder.states_promises = self.emitter.fallback == Locating::Caller;
        Ok(builder)
    }

    /// Writes the promise on an operation that may exchange values, where the simulator's checks find it.
    pub(super) fn state_promise(&self, op: Op<'c, 'a>) {
        let promise = match self.lanes {
            Lanes::Full => "full",
            Lanes::Leading => "leading",
            Lanes::Active => return,
        };
        if op.kind() == "llvm.call_intrinsic" || !op.kind().starts_with("llvm.") {
            op.set(PROMISED_LANES, self.cx().string(promise));
        }
    }

    /// A bit for each lane that takes part, as wide as the subgroup.
    pub(super) fn present(&self) -> Value<'c, 'a> {
        self.backend().ballot(self, self.flag(true))
    }

    pub(super) fn exchange(
        &self,
        mode: Shuffle,
        value: Value<'c, 'a>,
        operand: Value<'c, 'a>,
    ) -> Result<Value<'c, 'a>> {
        self.each_word("a shuffle", value, |word| self.backend().shuffle(self, mode, word, operand))
    }

    pub(super) fn read_lane(&self, value: Value<'c, 'a>, lane: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        self.each_word("a broadcast", value, |word| Ok(self.backend().read_lane(self, word, lane)))
    }
}
