//! A pipeline whose copies go through tensor maps. Each stage has a barrier, and the first subgroup refills it.

use super::{MatrixView, Tile, mapped::Mapped, pipeline::Carried};
use crate::emit::{Builder, OperandKind, Predicate, Result, Term, Unroll, engines::Engines};
use melior::ir::Value;

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// The engines, if they can make all of a pipeline's copies.
    pub(super) fn engines_for<const TILES: usize>(
        &self,
        tiles: &[Tile<'c, 'a>; TILES],
        sources: impl Fn(Value<'c, 'a>) -> Result<[MatrixView<'c, 'a>; TILES]>,
    ) -> Result<Option<&'static dyn Engines>> {
        if tiles.iter().any(|tile| tile.stage(0).tile.and_then(|tile| tile.span()).is_none()) {
            return Ok(None);
        }
        Ok(self.all_mapped(tiles, 0.into(), &sources(self.i32(0))?)?.and(self.engines()))
    }

    /// The copies of one step, unless the threads must make one of them.
    fn all_mapped(
        &self,
        tiles: &[Tile<'c, 'a>],
        stage: Term<'c, 'a>,
        sources: &[MatrixView<'c, 'a>],
    ) -> Result<Option<Vec<Mapped<'c, 'a>>>> {
        tiles.iter().zip(sources).map(|(tile, &source)| self.mapped(tile.stage(stage), source)).collect()
    }

    /// `steps` is above zero. `body` gets a step and its stage.
    pub(super) fn mapped_pipeline<T: Carried<'c, 'a>, const TILES: usize, const N: usize>(
        &self,
        engines: &dyn Engines,
        (steps, tiles): (Value<'c, 'a>, [Tile<'c, 'a>; TILES]),
        sources: impl Fn(Value<'c, 'a>) -> Result<[MatrixView<'c, 'a>; TILES]>,
        initial: [T; N],
        body: impl FnOnce([Value<'c, 'a>; 2], [T; N]) -> Result<[T; N]>,
    ) -> Result<[T; N]> {
        let (b, count) = (self, tiles[0].stages);
        let (barriers, is_leader, [zero, one, stages]) =
            (b.unset_barriers(count, 1)?, b.is_leader()?, [0, 1, count].map(|it| b.i32(it)));
        let start = |step: Value<'c, 'a>, stage: Value<'c, 'a>| {
            let copies = b.all_mapped(&tiles, stage.into(), &sources(step)?)?;
            let changed = || {
                OperandKind::Layout.error(
                    "a pipeline",
                    "sources that are alike in each step",
                    "one that has lost its map",
                )
            };
            b.load_mapped(engines, &copies.ok_or_else(changed)?, barriers.at(stage).pointer(b)?)
        };
        let at_first = b.arith().signed().min(steps, stages)?;
        b.if_then(is_leader, |b| {
            barriers.start(b, engines)?;
            b.for_each(0, at_first, 1, |b, step| {
                b.unroll_loop(Unroll::Never).and_then(|()| start(step, step))
            })
        })?;
        b.barrier()?;

        let (refills, mut is_behind) = (b.sub(steps, at_first), false);
        let wrap =
            |values: &[Value<'c, 'a>]| std::array::from_fn(|index| initial[index].carried_by(values[index]));
        // Without a power of two, the stage, the one before it and the parity are carried, which spares a division.
        let counters = (!count.is_power_of_two()).then_some([zero; 3]);
        let first: Vec<_> =
            initial.into_iter().map(T::carrier).chain(counters.into_iter().flatten()).collect();
        let last = b.for_range(0, steps, 1, first, |b, step, values| {
            b.unroll_loop(Unroll::Never)?;
            let [stage, earlier_stage, parity] = match counters {
                None => {
                    [b.rem(step, stages), b.rem(b.sub(step, one), stages), b.and(b.div(step, stages), one)]
                }
                Some(_) => [N, N + 1, N + 2].map(|index| values[index]),
            };
            engines.wait(b, barriers.at(stage).pointer(b)?, parity);
            let mut next = body([step, stage], wrap(&values))?;
            // A product may run on into the next step, and its stage is then refilled one step later. With two stages
            // that copy would have no step to run in.
            is_behind = count > 2 && next.iter().any(|it| it.is_under_way());
            for it in next.iter_mut().filter(|it| !(is_behind && it.is_under_way())) {
                *it = it.settled(b)?;
            }
            b.barrier()?;
            let (done, free) = if is_behind { (b.sub(step, one), earlier_stage) } else { (step, stage) };
            b.if_then(b.and(is_leader, b.compare(Predicate::Less, done, refills)), |b| {
                start(b.add(done, stages), free)
            })?;
            let advanced = counters.map(|_| {
                let is_last = b.compare(Predicate::Equal, stage, b.i32(count - 1));
                [b.select(is_last, zero, b.add(stage, one)), stage, b.xor(parity, b.resize(is_last, 32))]
            });
            Ok(next.into_iter().map(T::carrier).chain(advanced.into_iter().flatten()).collect())
        })?;
        let mut last: [T; N] = wrap(&last);
        if is_behind {
            last.iter_mut().try_for_each(|it| it.settled(b).map(|settled| *it = settled))?;
            b.barrier()?;
        }
        b.if_then(is_leader, |b| barriers.end(b, engines)).map(|()| last)
    }
}
