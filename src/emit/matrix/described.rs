//! Products of a warpgroup, whose factors in shared memory are given by descriptors.

use super::{
    Fragment, MatrixOrder, MatrixView,
    addresses::linear,
    fragment::Kind,
    view::{Corner, Index},
};
use crate::{
    emit::{
        Builder, OperandKind, Result,
        engines::{Addend, Described, Engines, Left, Product},
    },
    target::{Mma, Operand, OperandHome, WorkgroupMma, matrix::WARPGROUP},
};
use melior::ir::{Value, ValueLike};

/// The rows of a subgroup in one instruction.
pub(super) const ROWS: u32 = 16;

/// The target's instruction for a team.
#[derive(Clone, Copy)]
pub(super) struct Unit {
    pub mma: WorkgroupMma,
    pub engines: &'static dyn Engines,
}

impl Unit {
    pub fn has(self, m: u32, n: u32) -> bool {
        self.mma.shapes().any(|shape| (shape.m, shape.n) == (m, n))
    }
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// The instruction whose part `mma` is, if the team is whole warpgroups and that keeps its sums there.
    pub(super) fn unit(&self, mma: Mma, home: OperandHome) -> Result<Option<Unit>> {
        let (team, group) = (self.team("a product of tiles")?, WARPGROUP * self.target().subgroup_size());
        let whole = self
            .target()
            .wgp()
            .workgroup_mma
            .iter()
            .find(|&&it| mma.is_part_of(it) && it.homes(Operand::C) == [home]);
        let whole = whole.filter(|_| team.first_subgroup % WARPGROUP == 0 && team.threads % group == 0);
        Ok(whole.zip(self.engines()).map(|(&mma, engines)| Unit { mma, engines }))
    }

    /// The size of a factor that is a tile, or a part of one.
    pub(super) fn factor_size(
        &self,
        mma: Mma,
        operand: Operand,
        view: &MatrixView<'c, 'a>,
    ) -> Result<[u32; 2]> {
        let (operation, kind) = ("a product of tiles", Kind::single(mma, operand));
        self.check_view(operation, view)?;
        match (view.tile.filter(|tile| tile.is_for_workgroup), view.size(), self.own_element(kind)?) {
            (Some(tile), _, own) if tile.element != own => {
                Err(OperandKind::Type.error(kind, format!("a tile of {own}"), tile.element))
            }
            (Some(_), Some(size), _) => Ok(size),
            _ => Err(OperandKind::Layout.error(
                operation,
                format!("as {operand} a tile that is `for_workgroup`, or a part of one"),
                "another view",
            )),
        }
    }

    /// `None` if no descriptor can say how it lies.
    pub(super) fn describe(
        &self,
        mma: Mma,
        operand: Operand,
        view: &MatrixView<'c, 'a>,
    ) -> Result<Option<Described<'c, 'a>>> {
        let Some((tile, swizzle, span)) =
            view.tile.and_then(|tile| Some((tile, tile.swizzle?, tile.span()?)))
        else {
            return Ok(None);
        };
        let (element_bytes, [lines, length]) = (self.bytes_of(tile.element)?, view.order.arrange(tile.size));
        let (size, along_k) = (view.size().unwrap_or(tile.size), usize::from(operand == Operand::A));
        let is_transposed = (view.order == MatrixOrder::RowMajor) != (operand == Operand::A);
        if is_transposed && (element_bytes != 2 || size[1 - along_k] * element_bytes < span) {
            return Ok(None);
        }
        let offset = |dimension: usize, count: u32| {
            let step = if dimension == 0 { [count, 0] } else { [0, count] };
            swizzle.in_panels(linear(view.order.arrange(step), [length * element_bytes, element_bytes]))
        };
        let mut address = self.shared_address(self.stage_start(view)?);
        for Corner { dimension, index, size, count } in self.corners(view)? {
            let further = match index {
                Index::Known(index) => self.i32(offset(dimension, index * size)),
                Index::Value(index) => self.sum_of_steps(
                    index,
                    (0..count.unwrap_or(1).ilog2()).map(|bit| offset(dimension, size << bit)),
                ),
            };
            address = self.add(address, further);
        }
        let steps =
            (0..size[along_k]).step_by(mma.shape().k as usize).map(|first| offset(along_k, first)).collect();
        let transposed = is_transposed.then_some(lines * span);
        Ok(Some(Described { address, span, transposed, stride: 8 * span, steps, blocks: vec![0] }))
    }

    /// The descriptor of a warpgroup's rows of A, such that each subgroup has neighbouring ones.
    ///
    /// An instruction gives a subgroup two runs of 8 rows. So with several for each, one takes every so-manyth run.
    pub(super) fn rows_of_warpgroup(
        &self,
        whole: Described<'c, 'a>,
        subgroup: Value<'c, 'a>,
        own_rows: u32,
    ) -> Result<Described<'c, 'a>> {
        let (count, Described { address, span, stride, .. }) = (own_rows / ROWS, &whole);
        let address =
            match self.team("a product of tiles")?.threads == WARPGROUP * self.target().subgroup_size() {
                true => *address,
                false => {
                    let warpgroup = self.div(subgroup, self.i32(WARPGROUP));
                    self.add(*address, self.mul(warpgroup, self.i32(WARPGROUP * own_rows * span)))
                }
            };
        Ok(Described {
            address,
            stride: stride * count,
            blocks: (0..count).map(|block| block * stride).collect(),
            ..whole
        })
    }

    pub(super) fn in_registers(&self, a: &Fragment<'c, 'a>) -> Result<Left<'c, 'a>> {
        let words = self.parts_of(a)?.into_iter().map(|part| self.to_words("a factor", part));
        Ok(Left::Registers(words.collect::<Result<Vec<_>>>()?.concat()))
    }

    /// Starts a product into a subgroup's block of sums, and waits for all but so many.
    pub(super) fn multiply_by_warpgroup(
        &self,
        Unit { mma, engines }: Unit,
        (left, right): (Left<'c, 'a>, Described<'c, 'a>),
        sums: Fragment<'c, 'a>,
        how: (Addend, u32),
    ) -> Result<Fragment<'c, 'a>> {
        let [down, across] = sums.kind().parts().map(|count| count as usize);
        let is_interleaved = matches!(left, Left::Shared(_));
        let runs =
            |block: usize| if is_interleaved { [block, down + block] } else { [2 * block, 2 * block + 1] };
        // Each register's part, and its half of that.
        let order = (0..down).flat_map(|block| {
            (0..across).flat_map(move |column| runs(block).map(|run| (run / 2 * across + column, run % 2)))
        });
        let product = Product { mma, m: WARPGROUP * ROWS, n: sums.size()[1], left, right };
        self.with_registers_of(sums, order.collect(), |registers| {
            engines.multiply_in_registers(self, &product, registers, how)
        })
    }

    pub(super) fn wait_for_warpgroup(&self, unit: Unit, sums: Fragment<'c, 'a>) -> Result<Fragment<'c, 'a>> {
        let order =
            (0..sums.kind().parts().iter().product::<u32>() as usize).flat_map(|part| [(part, 0), (part, 1)]);
        self.with_registers_of(sums, order.collect(), |registers| {
            unit.engines.wait_in_registers(self, registers)
        })
    }

    /// Hands the registers of a block to an instruction, by halves of its parts, and puts the results in their places.
    fn with_registers_of(
        &self,
        sums: Fragment<'c, 'a>,
        order: Vec<(usize, usize)>,
        instruction: impl FnOnce(&[Value<'c, 'a>]) -> Vec<Value<'c, 'a>>,
    ) -> Result<Fragment<'c, 'a>> {
        let parts = self.parts_of(&sums)?;
        let (r#type, each) = (parts[0].r#type(), (self.bytes_of(sums.element)? / 2) as usize);
        let of_part = |part| if each == 2 { Ok(self.built_from(part)) } else { self.to_words("sums", part) };
        let mut registers = parts.into_iter().map(of_part).collect::<Result<Vec<_>>>()?;
        let places: Vec<_> = order
            .into_iter()
            .flat_map(|(part, half)| (0..each).map(move |index| (part, half * each + index)))
            .collect();
        let results =
            instruction(&places.iter().map(|&(part, index)| registers[part][index]).collect::<Vec<_>>());
        places.into_iter().zip(results).for_each(|((part, index), result)| registers[part][index] = result);
        let parts: Vec<_> =
            registers.iter().map(|registers| self.bitcast(self.gather(registers), r#type)).collect();
        Ok(self.of_parts(sums.kind(), &parts))
    }

    /// `a * b + c`, where each subgroup has rows of its own in the blocks `a` and `c`, and all share `b`: a tile that is
    /// [`for_workgroup`](super::SharedTile::for_workgroup), or a part of one.
    ///
    /// All threads of the workgroup reach it together. The result is ready when it returns.
    #[doc(alias = "wgmma")]
    #[track_caller]
    pub fn mma_with_tile(
        &self,
        a: Fragment<'c, 'a>,
        b: MatrixView<'c, 'a>,
        c: Fragment<'c, 'a>,
    ) -> Result<Fragment<'c, 'a>> {
        self.located(|builder| {
            let (mma, [k, n]) = (c.mma, builder.factor_size(c.mma, Operand::B, &b)?);
            let is_block = |it: &Fragment<'c, 'a>, operand, size| {
                let kind = Kind::block(mma, operand, size);
                kind.is_ok_and(|kind| kind == it.kind() && builder.own_element(kind) == Ok(it.element))
            };
            let fits = |unit: &Unit| {
                unit.has(WARPGROUP * ROWS, n)
                    && is_block(&a, Operand::A, [c.size()[0], k])
                    && is_block(&c, Operand::C, [c.size()[0], n])
            };
            let unit = builder.unit(mma, OperandHome::Registers)?.filter(fits);
            let Some((unit, right)) =
                unit.zip(unit.map(|_| builder.describe(mma, Operand::B, &b)).transpose()?.flatten())
            else {
                return builder.mma(a, builder.mma_load(mma, Operand::B, b)?, c);
            };
            let addend = if c.is_zero { Addend::Zero } else { Addend::Sums };
            builder.multiply_by_warpgroup(unit, (builder.in_registers(&a)?, right), c, (addend, 0))
        })
    }
}
