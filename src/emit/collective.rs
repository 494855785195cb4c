//! Reductions and scans over a subgroup or a workgroup.

use super::{Builder, DeviceOp, Lanes, OperandKind, Predicate, Result, Shuffle, is_number};
use crate::ir::TypeExt;
use melior::ir::{Type, TypeLike, Value, ValueLike};

/// How two values combine. Floats combine in an order that depends on the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumIter)]
#[non_exhaustive]
pub enum Reduce {
    /// The sum of integers, which wraps, or of floats.
    Add,
    /// The product of integers, which wraps, or of floats.
    Mul,
    /// The least of signed integers.
    MinSigned,
    /// The greatest of signed integers.
    MaxSigned,
    /// The least of unsigned integers.
    MinUnsigned,
    /// The greatest of unsigned integers.
    MaxUnsigned,
    /// Bitwise and.
    And,
    /// Bitwise or.
    Or,
    /// Bitwise exclusive or.
    Xor,
    /// The least of floats; a quiet NaN counts only if all are NaN.
    MinNum,
    /// The greatest of floats; a quiet NaN counts only if all are NaN.
    MaxNum,
    /// The least of floats, or NaN if any is.
    Minimum,
    /// The greatest of floats, or NaN if any is.
    Maximum,
}

/// Whether a lane's own value is part of its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(clippy::exhaustive_enums, reason = "it is or it is not")]
pub enum Scan {
    /// It is.
    Inclusive,
    /// It is not. The first lane gets the operation's identity: 0, 1, all ones, or the far end of the range.
    Exclusive,
}

impl Reduce {
    /// The LLVM operation for integers and the one for floats.
    fn operations(self) -> (Option<&'static str>, Option<&'static str>) {
        match self {
            Self::Add => (Some("llvm.add"), Some("llvm.fadd")),
            Self::Mul => (Some("llvm.mul"), Some("llvm.fmul")),
            Self::MinSigned => (Some("llvm.intr.smin"), None),
            Self::MaxSigned => (Some("llvm.intr.smax"), None),
            Self::MinUnsigned => (Some("llvm.intr.umin"), None),
            Self::MaxUnsigned => (Some("llvm.intr.umax"), None),
            Self::And => (Some("llvm.and"), None),
            Self::Or => (Some("llvm.or"), None),
            Self::Xor => (Some("llvm.xor"), None),
            Self::MinNum => (None, Some("llvm.intr.minnum")),
            Self::MaxNum => (None, Some("llvm.intr.maxnum")),
            Self::Minimum => (None, Some("llvm.intr.minimum")),
            Self::Maximum => (None, Some("llvm.intr.maximum")),
        }
    }

    pub(super) fn operation(self, r#type: Type) -> Result<&'static str> {
        let (integers, floats) = self.operations();
        let operation = if r#type.scalar().is_integer() { integers } else { floats }
            .filter(|_| is_number(r#type.scalar()));
        operation.ok_or_else(|| {
            let expected = match (integers, floats) {
                (Some(_), Some(_)) => "integers or floats",
                (Some(_), None) => "integers",
                _ => "floats",
            };
            OperandKind::Type.error(format!("Reduce::{self}"), expected, r#type)
        })
    }
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// Combines the values of the lanes that take part; each gets the same result.
    /// A vector is reduced element by element.
    ///
    /// ```
    /// # use gputarget::{melior::ir::{Location, Module}, *};
    /// # let (context, target) = (new_context(), "h100".parse::<Target>()?);
    /// # let module = Module::new(Location::unknown(&context));
    /// # let gpu = Emitter::new(&module, &target)?;
    /// # let t = gpu.types();
    /// let (b, [out]) = gpu.define_kernel("lanes", [t.pointer], LaunchBounds::required_size([64, 1, 1]))?;
    /// let (a, id) = (b.arith().unsigned(), b.thread_id(Dim::X)?);
    /// let results = a.vector([
    ///     b.subgroup_reduce(Reduce::Add, id)?,
    ///     b.workgroup_reduce(Reduce::Add, id)?,
    ///     b.subgroup_scan(Reduce::Add, Scan::Inclusive, id)?,
    ///     b.shuffle(Shuffle::Xor, id, a.i32(1))?,
    /// ])?;
    /// let votes = b.ballot(a.lt(id, 3)?)?;
    /// b.assert(a.or(a.eq(votes, 0b111)?, a.ge(id, 32)?)?, "three lanes of the first subgroup vote")?;
    /// b.if_then(a.eq(id, 4)?, |b| b.store(results, out))?;
    /// b.finish();
    ///
    /// # let device = Device::simulator().with_checks(running::Checks::default());
    /// # let program = device.load(&Compiler::new(&target)?, &module)?;
    /// let mut arguments = [Argument::buffer(&[0; 4])];
    /// program.launch("lanes", &Launch::new([1; 3], [64, 1, 1]), &mut arguments)?; // two subgroups of an H100
    /// assert_eq!(arguments[0].to_vec::<i32>()?, [(0..32).sum(), (0..64).sum(), (0..=4).sum(), 4 ^ 1]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias("__reduce_add_sync", "WarpReduce"))]
    #[track_caller]
    pub fn subgroup_reduce(&self, op: Reduce, value: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            op.operation(value.r#type())?;
            let b = b.among_members(DeviceOp::Subgroup)?;
            b.each_element(value, |value| match b.backend().reduce(&b, op, value)? {
                Some(total) => Ok(total),
                None => {
                    let present = b.present();
                    b.read_lane(
                        b.scan_any_lanes(op, Scan::Inclusive, value, present)?,
                        b.highest_bit(present),
                    )
                }
            })
        })
    }

    /// The same within each cluster of `size` lanes that are `stride` apart. Both are powers of two. With a
    /// size of 4, a stride of 1 groups lanes 0 to 3, 4 to 7 and so on, and a stride of 2 groups lanes 0, 2, 4 and 6.
    #[doc(alias("tiled_partition"))]
    #[track_caller]
    pub fn subgroup_reduce_clustered(
        &self,
        op: Reduce,
        mut value: Value<'c, 'a>,
        size: u32,
        stride: u32,
    ) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            op.operation(value.r#type())?;
            let width = b.target().subgroup_size();
            if !size.is_power_of_two() || !stride.is_power_of_two() || size.saturating_mul(stride) > width {
                return Err(OperandKind::Range.error(
                    "a clustered reduction",
                    format!("clusters within {width} lanes, whose size and stride are powers of two"),
                    format!("{size} lanes, {stride} apart"),
                ));
            }
            if size == width {
                return b.subgroup_reduce(op, value);
            }
            if b.lanes != Lanes::Full {
                return b.reduce_any_lanes_of_cluster(op, value, size, stride);
            }
            for step in 0..size.ilog2() {
                value = b.combine(op, value, b.shuffle(Shuffle::Xor, value, b.i32(stride << step))?)?;
            }
            Ok(value)
        })
    }

    /// Combines, for each lane, the values of the lanes below it that take part.
    #[doc(alias("WarpScan"))]
    #[track_caller]
    pub fn subgroup_scan(&self, op: Reduce, scan: Scan, value: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            op.operation(value.r#type())?;
            let b = b.among_members(DeviceOp::Subgroup)?;
            b.each_element(value, |value| {
                let (result, first) = match b.lanes {
                    Lanes::Active => (b.scan_any_lanes(op, scan, value, b.present())?, None),
                    _ => (b.backend().scan(&b, op, scan, value)?, Some(0)),
                };
                // The neutral -0.0 and NaN are right within a scan, but no one expects them as a result.
                let identity = match op {
                    _ if scan == Scan::Inclusive || value.r#type().is_integer() => return Ok(result),
                    Reduce::Add => 0.0,
                    Reduce::MinNum => f64::INFINITY,
                    Reduce::MaxNum => f64::NEG_INFINITY,
                    _ => return Ok(result),
                };
                let first = first.map_or_else(|| b.lowest_bit(b.present()), |lane| b.i32(lane));
                Ok(b.select(
                    b.compare(Predicate::Equal, b.lane_id()?, first),
                    b.float(value.r#type(), identity),
                    result,
                ))
            })
        })
    }

    /// Combines the values of all threads of the workgroup, which must all reach it; each
    /// gets the same result. It holds two barriers and takes a little static shared memory.
    ///
    /// There is an example at [`subgroup_reduce`](Self::subgroup_reduce).
    #[doc(alias("BlockReduce"))]
    #[track_caller]
    pub fn workgroup_reduce(&self, op: Reduce, value: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            /// Up to this many, reading every subgroup's result is shorter than a second reduction.
            const FEW_SUBGROUPS: u32 = 8;
            let (width, threads) = (b.target().subgroup_size(), b.bounds().thread_limit(b.target()));
            let full = b.lanes == Lanes::Full || (b.bounds().required_size.is_some() && threads % width == 0);
            let b = b.with_lanes(if full { Lanes::Full } else { Lanes::Leading });
            b.across_subgroups(b.subgroup_reduce(op, value)?, |slot| {
                if !full || threads <= FEW_SUBGROUPS * width {
                    return b.fold_subgroups(slot, |left, right| b.combine(op, left, right));
                }
                let lane = b.lane_id()?;
                let used = b.compare(Predicate::Less, lane, b.subgroup_count()?);
                let neutral = b.each_element(value, |element| Ok(b.neutral(op, element.r#type())))?;
                b.subgroup_reduce(op, b.select(used, slot(b.select(used, lane, b.i32(0)))?, neutral))
            })
        })
    }

    /// The same with any associative function, which sees only values that threads have or made.
    pub(crate) fn workgroup_reduce_with(
        &self,
        mut value: Value<'c, 'a>,
        combine: impl Fn(Value<'c, 'a>, Value<'c, 'a>) -> Result<Value<'c, 'a>>,
    ) -> Result<Value<'c, 'a>> {
        let b = self.with_lanes(Lanes::Leading).among_members(DeviceOp::Shuffle)?;
        let lanes_above = b.sub(b.highest_bit(b.present()), b.lane_id()?);
        for distance in (0..b.target().subgroup_size().ilog2()).map(|step| b.i32(1 << step)) {
            let alone = b.compare(Predicate::Less, lanes_above, distance);
            let other = b.select(alone, value, b.exchange(Shuffle::Down, value, distance)?);
            value = b.select(alone, value, combine(value, other)?);
        }
        b.across_subgroups(b.read_lane(value, b.i32(0))?, |slot| b.fold_subgroups(slot, combine))
    }

    /// Reduces within each cluster of `size` lanes that are `stride` apart, of which any may be absent.
    pub(crate) fn reduce_any_lanes_of_cluster(
        &self,
        op: Reduce,
        value: Value<'c, 'a>,
        size: u32,
        stride: u32,
    ) -> Result<Value<'c, 'a>> {
        let (b, width) = (self.among_members(DeviceOp::Shuffle)?, self.target().subgroup_size());
        let pattern = (0..size).fold(0, |mask, index| mask | 1 << (index * stride));
        let first = b.and(b.lane_id()?, b.i32(!((size - 1) * stride)));
        let members = b.and(b.present(), b.shl(b.int(b.cx().int(width), pattern), b.resize(first, width)));
        b.each_element(value, |value| {
            b.exchange(
                Shuffle::Index,
                b.scan_any_lanes(op, Scan::Inclusive, value, members)?,
                b.highest_bit(members),
            )
        })
    }

    /// Shares each subgroup's result, so that `total` can read any of them by its number.
    fn across_subgroups(
        &self,
        partial: Value<'c, 'a>,
        total: impl FnOnce(&dyn Fn(Value<'c, 'a>) -> Result<Value<'c, 'a>>) -> Result<Value<'c, 'a>>,
    ) -> Result<Value<'c, 'a>> {
        let r#type = partial.r#type();
        if self.role().is_some() {
            return Err(OperandKind::Place.error("a workgroup's reduction", "the whole workgroup", "a role"));
        } else if self.max_subgroups() <= 1 {
            return Ok(partial);
        }
        let slots = self.shared_memory(r#type, self.max_subgroups())?;
        // All lanes store the same value, so the store needs no branch.
        self.store(partial, self.offset(slots, r#type, self.subgroup_id()?)?)?;
        self.barrier()?;
        let total = total(&|index| self.load(r#type, self.offset(slots, r#type, index)?))?;
        // In a loop, the next round stores to the same slots.
        self.barrier()?;
        Ok(total)
    }

    fn fold_subgroups(
        &self,
        slot: &dyn Fn(Value<'c, 'a>) -> Result<Value<'c, 'a>>,
        combine: impl Fn(Value<'c, 'a>, Value<'c, 'a>) -> Result<Value<'c, 'a>>,
    ) -> Result<Value<'c, 'a>> {
        let count = self.bounds().required_size.is_none().then(|| self.subgroup_count()).transpose()?;
        (1..self.max_subgroups()).map(|index| self.i32(index)).try_fold(slot(self.i32(0))?, |total, index| {
            let next = slot(index)?;
            match count.map(|count| self.compare(Predicate::Less, index, count)) {
                Some(exists) => {
                    Ok(self.select(exists, combine(total, self.select(exists, next, total))?, total))
                }
                None => combine(total, next),
            }
        })
    }

    fn max_subgroups(&self) -> u32 {
        self.bounds().thread_limit(self.target()).div_ceil(self.target().subgroup_size())
    }

    pub(crate) fn combine(
        &self,
        op: Reduce,
        left: Value<'c, 'a>,
        right: Value<'c, 'a>,
    ) -> Result<Value<'c, 'a>> {
        Ok(self.make(op.operation(left.r#type())?, &[left, right], left.r#type()))
    }

    /// The scalar that leaves every value as it is, signed zeros and NaN included.
    pub(super) fn neutral(&self, op: Reduce, r#type: Type<'c>) -> Value<'c, 'a> {
        let bits = r#type.scalar_bits().unwrap_or(64);
        let lowest = || self.shl(self.int(r#type, 1), self.int(r#type, (bits - 1).into()));
        match (op, r#type.is_integer()) {
            (Reduce::Add, false) => self.float(r#type, -0.0),
            (Reduce::Mul, false) => self.float(r#type, 1.0),
            (Reduce::MinNum | Reduce::MaxNum, _) => self.float(r#type, f64::NAN),
            (Reduce::Minimum, _) => self.float(r#type, f64::INFINITY),
            (Reduce::Maximum, _) => self.float(r#type, f64::NEG_INFINITY),
            (Reduce::Add | Reduce::Or | Reduce::Xor | Reduce::MaxUnsigned, _) => self.int(r#type, 0),
            (Reduce::Mul, true) => self.int(r#type, 1),
            (Reduce::And | Reduce::MinUnsigned, _) => self.int(r#type, -1),
            (Reduce::MinSigned, _) => self.not(lowest()),
            (Reduce::MaxSigned, _) => lowest(),
        }
    }

    /// Each lane points at the member below it, and each round doubles the distance.
    fn scan_any_lanes(
        &self,
        op: Reduce,
        scan: Scan,
        mut value: Value<'c, 'a>,
        members: Value<'c, 'a>,
    ) -> Result<Value<'c, 'a>> {
        self.target().supports(DeviceOp::Shuffle)?;
        let (lane, width) = (self.lane_id()?, self.target().subgroup_size());
        let one = self.int(self.cx().int(width), 1);
        let below = self.and(members, self.sub(self.shl(one, self.resize(lane, width)), one));
        let neighbour = self.highest_bit(below);
        let read = |from: Value<'c, 'a>, value| {
            let none = self.compare(Predicate::SignedLess, from, self.i32(0));
            Result::<_>::Ok((none, self.exchange(Shuffle::Index, value, self.select(none, lane, from))?))
        };
        let mut from = neighbour;
        for _ in 0..width.ilog2() {
            let (none, earlier) = read(from, value)?;
            value = self.select(none, value, self.combine(op, earlier, value)?);
            from = read(from, from)?.1;
        }
        if scan == Scan::Exclusive {
            let (none, earlier) = read(neighbour, value)?;
            value = self.select(none, self.neutral(op, value.r#type()), earlier);
        }
        Ok(value)
    }
}
