//! A loop that copies the tiles of later steps while it works on those of one.

use super::{Fragment, MatrixView, Sums, Tile, copy::Rest, view::InTile};
use crate::emit::{
    Builder, InstructionClass, OperandKind, Predicate, Result, Term, Unroll, backend::DirectCopy,
};
use crate::target::Operand;
use melior::ir::Value;

mod sealed {
    pub trait Sealed {}
    impl Sealed for melior::ir::Value<'_, '_> {}
    impl Sealed for super::Fragment<'_, '_> {}
    impl Sealed for super::Sums<'_, '_> {}
}

/// What one step of a pipeline can give to the next: a melior value, a [`Fragment`] or [`Sums`].
pub trait Carried<'c, 'a>: sealed::Sealed + Copy {
    #[doc(hidden)]
    fn carrier(self) -> Value<'c, 'a>;
    #[doc(hidden)]
    fn carried_by(self, value: Value<'c, 'a>) -> Self;
    #[doc(hidden)]
    fn check_like(self, _first: Self) -> Result<()> {
        Ok(())
    }
    /// Whether only the product that this step has started still runs.
    #[doc(hidden)]
    fn is_under_way(self) -> bool {
        false
    }
    #[doc(hidden)]
    fn settled(self, _: &Builder<'c, 'a>) -> Result<Self> {
        Ok(self)
    }
}

impl<'c: 'a, 'a> Carried<'c, 'a> for Sums<'c, 'a> {
    fn carrier(self) -> Value<'c, 'a> {
        self.value()
    }

    fn carried_by(self, value: Value<'c, 'a>) -> Self {
        self.with_value(value)
    }

    fn check_like(self, first: Self) -> Result<()> {
        self.expect_like(&first)
    }

    fn is_under_way(self) -> bool {
        self.is_fresh && self.runs_on_its_own()
    }

    fn settled(self, b: &Builder<'c, 'a>) -> Result<Self> {
        self.wait(b)
    }
}

impl<'c, 'a> Carried<'c, 'a> for Value<'c, 'a> {
    fn carrier(self) -> Self {
        self
    }

    fn carried_by(self, value: Self) -> Self {
        value
    }
}

impl<'c, 'a> Carried<'c, 'a> for Fragment<'c, 'a> {
    fn carrier(self) -> Value<'c, 'a> {
        self.value
    }

    fn carried_by(self, value: Value<'c, 'a>) -> Self {
        self.with_value(value)
    }

    fn check_like(self, first: Self) -> Result<()> {
        let is_opaque_factor = self.operand != Operand::C && self.mma.layout(self.operand).is_none();
        if self.kind() != first.kind() {
            Err(OperandKind::Fragment.error("a pipeline's next step", first.kind(), self.kind()))
        } else if is_opaque_factor && self.order != first.order {
            let [expected, found] =
                [first, self].map(|it| format!("{} that was loaded {:?}", it.kind(), it.order));
            Err(OperandKind::Fragment.error("a pipeline's next step", expected, found))
        } else {
            Ok(())
        }
    }
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// A loop of `steps` rounds, an `i32`, whose `body` gets the step, the tiles with that step's matrices in them, and
    /// what the last round gave. `sources` says which matrices in global memory those are. It runs several times, and also
    /// for steps beyond the last, whose matrices are not read; so a load of its own is a [bounded one](Self::load_bounded).
    ///
    /// The tiles have one number of stages, and their copies run that many steps ahead, less one. With one stage the next step's
    /// matrices wait in registers. All threads of the workgroup must reach it, and it has all the waits and barriers that it needs:
    /// no thread may still use the tiles before it, and none does after it.
    ///
    /// If all sources go [through tensor maps](MatrixView::through), the copy engine fills the tiles where there is one.
    ///
    /// One subgroup multiplies 32 x 128 by 128 x 32, in four steps:
    ///
    /// ```
    /// # use gputarget::{melior::ir::{Location, Module}, *};
    /// # let (context, target) = (new_context(), "a100".parse::<Target>()?);
    /// # let module = Module::new(Location::unknown(&context));
    /// # let gpu = Emitter::new(&module, &target)?;
    /// # let t = gpu.types();
    /// use gputarget::{ElementType::{F16, F32}, MatrixOrder::RowMajor, Operand::*, emitting::SharedTile, half::f16};
    ///
    /// let (mma, block) = (target.preferred_mma(&MatmulProblem::new([32; 3], [F16, F16, F32]))?, [32, 1, 1]);
    /// let (b, [x, y, out]) = gpu.define_kernel("product", [t.pointer; 3], LaunchBounds::required_size(block))?;
    /// let matrix = |first, columns| MatrixView::new(first, b.arith().i32(columns), RowMajor).aligned(16);
    /// let tile = |name, of| b.shared_tile(&SharedTile::new(name, mma, of, [32; 2], RowMajor).with_stages(2));
    /// let sources = |step| Ok([matrix(x, 128).part(0, step, [32; 2]), matrix(y, 32).part(step, 0, [32; 2])]);
    /// let zeros = b.fragments().filled(mma, C, [32; 2], b.arith().f32(0.0))?;
    /// let [sums] = b.pipeline(4, [tile("x", A)?, tile("y", B)?], sources, [zeros], |b, _step, [x, y], [sums]| {
    ///     Ok([b.mma(b.mma_load(mma, A, x)?, b.mma_load(mma, B, y)?, sums)?])
    /// })?;
    /// b.mma_store(sums, matrix(out, 32).part(0, 0, [32; 2]))?;
    /// b.finish();
    ///
    /// # let device = Device::simulator().with_checks(running::Checks::default());
    /// # let program = device.load(&Compiler::new(&target)?, &module)?;
    /// let ones = || Argument::buffer(&[f16::ONE; 32 * 128]);
    /// let mut arguments = [ones(), ones(), Argument::buffer(&[0.0_f32; 32 * 32])];
    /// program.launch("product", &Launch::new([1; 3], block), &mut arguments)?;
    /// assert_eq!(arguments[2].to_vec::<f32>()?, [128.0; 32 * 32]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias("double buffering", "multistage"))]
    #[track_caller]
    pub fn pipeline<T: Carried<'c, 'a>, const TILES: usize, const N: usize>(
        &self,
        steps: impl Into<Term<'c, 'a>>,
        tiles: [Tile<'c, 'a>; TILES],
        sources: impl Fn(Value<'c, 'a>) -> Result<[MatrixView<'c, 'a>; TILES]>,
        initial: [T; N],
        body: impl FnOnce(&Self, Value<'c, 'a>, [MatrixView<'c, 'a>; TILES], [T; N]) -> Result<[T; N]>,
    ) -> Result<[T; N]> {
        let (steps, values) = (steps.into(), initial.map(T::carrier));
        let wrap = |values: [Value<'c, 'a>; N]| {
            std::array::from_fn(|index| initial[index].carried_by(values[index]))
        };
        self.located(|b| {
            let steps = b.index_value("the steps of a pipeline", steps, i32::MAX as u32)?;
            let stages = common_stages(&tiles)?;
            let (ahead, subgroup) = ((stages - 1).max(1), b.subgroup_in_team()?);
            let is_in_lane_order = b.backend().direct_copy(b.target()) == Some(DirectCopy::InLaneOrder);
            let start = |step: Value<'c, 'a>| {
                let exists = b.arith().signed().shr(b.sub(step, steps), 31)?;
                let stage = b.rem(step, b.i32(stages));
                let start = |(tile, source): (&Tile<'c, 'a>, _)| {
                    // What a tensor copy would refuse is refused on every target.
                    b.mapped(tile.stage(stage), source)?;
                    let copy = b.divide_copy(tile.element, source, tile.stage(stage), exists)?;
                    let rest =
                        if stages == 1 { b.load_for_later(copy) } else { b.start_copy(copy, subgroup) }?;
                    if let (Rest::Nothing(copies), true) = (&rest, is_in_lane_order) {
                        copies.iter().for_each(|&copy| b.set_scope(copy, "alias_scopes"));
                    }
                    Ok(rest)
                };
                let rests = tiles.iter().zip(sources(step)?).map(start).collect::<Result<Vec<_>>>()?;
                b.commit_copies();
                Result::<_>::Ok(rests)
            };
            let finish = |rests: Vec<_>| rests.into_iter().try_for_each(|rest| b.finish_copy(rest));
            let meet = |pending: u32| {
                b.wait_for_hardware(pending);
                b.barrier()
            };

            let step_on = |[step, stage]: [Value<'c, 'a>; 2], carried| {
                let views = tiles.map(|tile| {
                    let mut view = tile.stage(stage);
                    view.tile = view.tile.map(|tile| InTile { has_landed: is_in_lane_order, ..tile });
                    view
                });
                let next = body(self, step, views, carried)?;
                next.iter().zip(initial).try_for_each(|(next, first)| next.check_like(first)).map(|()| next)
            };

            let run = |_: &Self| {
                if let Some(engines) = b.engines_for(&tiles, &sources)? {
                    return Ok(b
                        .mapped_pipeline(engines, (steps, tiles), &sources, initial, step_on)?
                        .map(T::carrier));
                }
                (0..ahead).try_for_each(|step| finish(start(b.i32(step))?))?;
                meet(ahead - 1)?;
                let last = b.for_range(0, steps, 1, values, |_, step, values| {
                    b.unroll_loop(Unroll::Never)?;
                    let rests = start(b.add(step, b.i32(ahead)))?;
                    // A scheduler would put loads off to save registers, and start early on what waits for them.
                    let is_in_registers = rests.iter().any(|rest| matches!(rest, Rest::Write(..)));
                    let keep_apart = |passing: &[_]| is_in_registers.then(|| b.schedule_barrier(passing));
                    keep_apart(&[]);
                    let mut next = step_on([step, b.rem(step, b.i32(stages))], wrap(values))?;
                    next.iter_mut().try_for_each(|it| it.settled(b).map(|settled| *it = settled))?;
                    keep_apart(&[InstructionClass::Matrix]);
                    if stages == 1 {
                        b.barrier()?;
                    }
                    finish(rests)?;
                    meet(ahead - 1).map(|()| next.map(T::carrier))
                })?;
                // The copies beyond the last step still write their zeros.
                if ahead > 1 { meet(0).map(|()| last) } else { Ok(last) }
            };
            b.if_else(b.compare(Predicate::SignedLess, b.i32(0), steps), run, |_| Ok(values)).map(wrap)
        })
    }
}

fn common_stages(tiles: &[Tile]) -> Result<u32> {
    let first = tiles.first().ok_or_else(|| OperandKind::Count.error("a pipeline", "a tile", "none"))?;
    if tiles.iter().any(|tile| tile.stages != first.stages) {
        let found =
            format!("stages of ({})", crate::target::join(tiles.iter().map(|tile| tile.stages), ", "));
        return Err(OperandKind::Count.error("a pipeline", "tiles with one number of stages", found));
    }
    if (1..tiles.len()).any(|index| tiles[..index].iter().any(|earlier| earlier.overlaps(&tiles[index]))) {
        return Err(OperandKind::Name.error(
            "a pipeline",
            "tiles with different names, or apart in dynamic memory",
            "two that overlap",
        ));
    }
    Ok(first.stages)
}
