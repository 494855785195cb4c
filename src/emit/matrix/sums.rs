//! A workgroup's product of tiles, whose sums stay where its instruction has them until they are all made.

use super::{
    Fragment, MatrixView,
    described::{ROWS, Unit},
    fragment::Kind,
    tensor_memory::Columns,
    view::shown,
};
use crate::{
    emit::{
        Builder, OperandKind, Result,
        engines::{Addend, Described, Left},
    },
    ir::uses::users,
    target::{Operand, OperandHome, TileConfig, matrix::WARPGROUP},
};
use melior::ir::Value;

/// Of A, that a subgroup's registers hold beside the sums.
const FACTOR_ELEMENTS: u32 = 512;

/// A workgroup's part of C while products are added to it, from [`Builder::workgroup_sums`]. Each value is used once: by
/// [`Builder::workgroup_mma`], by [`wait`](Self::wait), or as the closure's result.
#[derive(Clone, Copy)]
#[doc(alias("accumulator", "tmem"))]
pub struct Sums<'c, 'a> {
    /// A subgroup's. In tensor memory its value is the number of products so far.
    pub(super) block: Fragment<'c, 'a>,
    pub(super) subgroups: [u32; 2],
    /// Its number in the team, which LLVM would not lift out of a loop.
    pub(super) subgroup: Value<'c, 'a>,
    pub(super) home: Home<'c, 'a>,
    /// Whether a product has just made it, so that all before that one are over.
    pub(super) is_fresh: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Home<'c, 'a> {
    Fragments,
    Warpgroup(Unit),
    Columns(Unit, Columns<'c, 'a>),
}

impl std::fmt::Debug for Sums<'_, '_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Sums({} of {})", shown(self.size()), self.block.mma)
    }
}

impl<'c: 'a, 'a> Sums<'c, 'a> {
    /// What carries it through a loop or a branch. It is only for [`with_value`](Self::with_value).
    pub fn value(&self) -> Value<'c, 'a> {
        self.block.value
    }

    /// The same sums, as a loop or a branch has carried them.
    pub fn with_value(&self, value: Value<'c, 'a>) -> Self {
        Self { block: self.block.with_value(value), is_fresh: false, ..*self }
    }

    /// Waits for the last product. All threads reach it together, and after their next barrier its tiles may be written.
    #[track_caller]
    pub fn wait(self, b: &Builder<'c, 'a>) -> Result<Self> {
        b.located(|b| match self.home {
            Home::Fragments => Ok(self),
            Home::Warpgroup(unit) => Ok(self.with_value(b.wait_for_warpgroup(unit, self.block)?.value)),
            Home::Columns(_, columns) => {
                columns.wait(b, self.value()).map(|()| self.with_value(self.value()))
            }
        })
    }

    pub(super) fn runs_on_its_own(&self) -> bool {
        !matches!(self.home, Home::Fragments)
    }

    pub(super) fn expect_like(&self, first: &Self) -> Result<()> {
        let address = |sums: &Self| {
            if let Home::Columns(_, columns) = sums.home { Some(columns.address) } else { None }
        };
        match (self.block.kind(), self.subgroups, address(self))
            == (first.block.kind(), first.subgroups, address(first))
        {
            true => Ok(()),
            false => Err(OperandKind::Fragment.error(
                "a workgroup's sums",
                format!("the {first:?} that were given"),
                format!("other {self:?}"),
            )),
        }
    }

    fn size(&self) -> [u32; 2] {
        [0, 1].map(|side| self.subgroups[side] * self.block.size()[side])
    }
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// Gives `body` zeros of a configuration's size, to add products to. Returns the subgroup's block of what that gives back: the
    /// part in row `subgroup / subgroups[1]` and column `subgroup % subgroups[1]`.
    ///
    /// All threads of the workgroup, or of a role, reach it together, and none leaves the kernel from within `body`.
    #[track_caller]
    pub fn workgroup_sums(
        &self,
        config: &TileConfig,
        body: impl FnOnce(&Self, Sums<'c, 'a>) -> Result<Sums<'c, 'a>>,
    ) -> Result<Fragment<'c, 'a>> {
        self.located(|b| {
            let (&TileConfig { mma, subgroups, .. }, threads) =
                (config, b.team("a workgroup's sums")?.threads);
            if u64::from(subgroups[0]) * u64::from(subgroups[1]) * u64::from(mma.subgroup_size())
                != u64::from(threads)
            {
                return Err(OperandKind::Count.error(
                    "a workgroup's sums",
                    format!("a configuration for these {threads} threads"),
                    format!("one for {} subgroups", shown(subgroups)),
                ));
            }
            let size @ [rows, columns] =
                [0, 1].map(|side| config.tiles[side].saturating_mul([mma.shape().m, mma.shape().n][side]));
            let kind = Kind::block(mma, Operand::C, size)?;
            let zero = b.make("llvm.mlir.zero", &[], b.own_element(kind)?);
            let block = b.fragments().filled(mma, Operand::C, size, zero)?;
            let zeros = Sums {
                block,
                subgroups,
                subgroup: b.uniform_subgroup_in_team()?,
                home: Home::Fragments,
                is_fresh: false,
            };

            let unit = |home, m| {
                Result::<_>::Ok(
                    b.unit(mma, home)?.filter(|unit: &Unit| subgroups[1] == 1 && unit.has(m, columns)),
                )
            };
            let body = |first: Sums<'c, 'a>| {
                let last = body(self, first)?;
                if last.value() == first.value() && users(first.value()).next().is_some() {
                    return Err(OperandKind::Fragment.error(
                        "a workgroup's sums",
                        "the result of their last product",
                        "the zeros",
                    ));
                }
                last.expect_like(&first).and_then(|()| last.wait(b))
            };
            if let Some((unit, count)) =
                unit(OperandHome::Tensor, WARPGROUP * rows)?.zip(b.columns_for(&zeros))
            {
                b.emitter.memo.borrow_mut().open_columns += count;
                let sums = b.sums_in_columns((unit, count), zeros, body);
                b.emitter.memo.borrow_mut().open_columns -= count;
                return sums;
            }
            let home =
                unit(OperandHome::Registers, WARPGROUP * ROWS)?.map_or(Home::Fragments, Home::Warpgroup);
            Ok(body(Sums { home, ..zeros })?.block)
        })
    }

    /// Starts `sums += a * b`. The factors are tiles that are [`for_workgroup`](super::SharedTile::for_workgroup), or parts of them.
    ///
    /// All threads reach it together. It may go on reading the tiles until the next product of these sums returns, or their
    /// [`wait`](Sums::wait); after the barrier that follows either, they may be written. A [`pipeline`](Self::pipeline) that carries the sums sees to that.
    #[doc(alias("wgmma", "tcgen05.mma", "dot"))]
    #[track_caller]
    pub fn workgroup_mma(
        &self,
        a: MatrixView<'c, 'a>,
        b: MatrixView<'c, 'a>,
        sums: Sums<'c, 'a>,
    ) -> Result<Sums<'c, 'a>> {
        self.located(|builder| {
            let (mma, [m, n]) = (sums.block.mma, sums.size());
            let sizes @ [[_, k], _] =
                [builder.factor_size(mma, Operand::A, &a)?, builder.factor_size(mma, Operand::B, &b)?];
            if sizes != [[m, k], [k, n]] || k < mma.shape().k {
                let expected =
                    format!("factors of {m} x K and K x {n}, where K is {} or more", mma.shape().k);
                return Err(OperandKind::Layout.error(
                    "a product of tiles",
                    expected,
                    format!("{} and {}", shown(sizes[0]), shown(sizes[1])),
                ));
            }
            let value = match sums.home {
                Home::Fragments => builder.add_by_subgroups([a, b], sums)?.value,
                Home::Warpgroup(unit) => builder.add_by_warpgroups(unit, [a, b], sums)?.value,
                Home::Columns(unit, columns) => builder.add_in_columns(unit, columns, [a, b], sums)?,
            };
            Ok(Sums { is_fresh: true, ..sums.with_value(value) })
        })
    }

    fn add_by_subgroups(
        &self,
        [a, b]: [MatrixView<'c, 'a>; 2],
        Sums { block, subgroups, subgroup, .. }: Sums<'c, 'a>,
    ) -> Result<Fragment<'c, 'a>> {
        let (mma, [rows, columns], k) = (block.mma, block.size(), a.size().unwrap_or_default()[1]);
        let (count, depth) = (self.i32(subgroups[1]), mma.shape().k.max(16).min(k));
        let (down, across) = (self.div(subgroup, count), self.rem(subgroup, count));
        (0..k / depth).try_fold(block, |sums, slice| {
            let left = self.mma_load(mma, Operand::A, a.part(down, slice, [rows, depth]))?;
            self.mma(left, self.mma_load(mma, Operand::B, b.part(slice, across, [depth, columns]))?, sums)
        })
    }

    fn add_by_warpgroups(
        &self,
        unit: Unit,
        [a, b]: [MatrixView<'c, 'a>; 2],
        sums: Sums<'c, 'a>,
    ) -> Result<Fragment<'c, 'a>> {
        let (mma, [rows, _], k) = (sums.block.mma, sums.block.size(), a.size().unwrap_or_default()[1]);
        let Some(right) = self.describe(mma, Operand::B, &b)? else {
            return self.add_by_subgroups([a, b], sums.wait(self)?);
        };
        if let Some(left) = self.describe(mma, Operand::A, &a)?.filter(|left| left.transposed.is_none()) {
            let left = Left::Shared(self.rows_of_warpgroup(left, sums.subgroup, rows)?);
            return self.multiply_by_warpgroup(unit, (left, right), sums.block, (Addend::Sums, 1));
        }
        // The rows of a transposed A cannot be dealt out so, and registers must not change while a product reads them.
        let depth = (FACTOR_ELEMENTS / rows).max(mma.shape().k).min(k);
        let add = |block, slice: usize| {
            let left = self.mma_load(mma, Operand::A, a.part(sums.subgroup, slice as u32, [rows, depth]))?;
            let count = (depth / mma.shape().k) as usize;
            let right =
                Described { steps: right.steps[slice * count..][..count].into(), blocks: vec![0], ..right };
            self.multiply_by_warpgroup(unit, (self.in_registers(&left)?, right), block, (Addend::Sums, 0))
        };
        (0..(k / depth) as usize).try_fold(sums.block, add)
    }
}
