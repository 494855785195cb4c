//! Branches and loops, as `scf` operations whose bodies are closures.
//!
//! Each body has its terminator before its closure runs, so the IR is valid even if the closure fails.

use super::{Builder, List, OperandKind, Result, Term};
use crate::{
    ir::{Op, OpExt, arguments_of, constant_of, uses::set_inputs},
    target::join,
};
use melior::ir::{Block, BlockLike, BlockRef, Region, RegionLike, Type, TypeLike, Value, ValueLike};

fn types_of<'c>(values: &[Value<'c, '_>]) -> Vec<Type<'c>> {
    values.iter().map(ValueLike::r#type).collect()
}

pub(crate) fn expect_types<'c>(
    operation: &str,
    expected: &[Type<'c>],
    values: &[Value<'c, '_>],
) -> Result<()> {
    let found = types_of(values);
    if found == expected {
        return Ok(());
    }
    let kind = if found.len() == expected.len() { OperandKind::Mismatch } else { OperandKind::Count };
    Err(kind.error(operation, format!("({})", join(expected, ", ")), format!("({})", join(found, ", "))))
}

/// An operation cannot gain results, so a branch is made when both its sides are done.
struct Sides<'b, 'c: 'a, 'a> {
    b: &'b Builder<'c, 'a>,
    condition: Value<'c, 'a>,
    regions: Option<[Region<'c>; 2]>,
}

impl<'c: 'a, 'a> Sides<'_, 'c, 'a> {
    fn join(&mut self, results: &[Type<'c>]) -> Option<Op<'c, 'a>> {
        Some(self.b.compound("scf.if", &[self.condition], results, self.regions.take()?.into()))
    }
}

/// The values of a side that fails must live on too.
impl Drop for Sides<'_, '_, '_> {
    fn drop(&mut self) {
        self.join(&[]);
    }
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// Emits what `then` emits under an `i1` condition.
    ///
    /// While any closure of this family runs, this builder and its [`arith`](Self::arith) emit into the body too.
    /// The body keeps the builder's [`Lanes`](super::Lanes), so state `Active` in a branch that only some lanes take.
    #[doc(alias("if", "when"))]
    #[track_caller]
    pub fn if_then(&self, condition: Value<'c, 'a>, then: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let body = self.located(|b| {
            b.expect("a branch", condition, b.cx().int(1))?;
            let (region, body) = b.body(&[], |_| Vec::new());
            b.compound("scf.if", &[condition], &[], vec![region, Region::new()]);
            Ok(body)
        })?;
        self.inside(body, then)
    }

    /// The values of one closure or of the other, which must give the same types.
    ///
    /// There is an example at [`for_range`](Self::for_range).
    #[track_caller]
    pub fn if_else<R: List<Value<'c, 'a>>>(
        &self,
        condition: Value<'c, 'a>,
        then: impl FnOnce(&Self) -> Result<R>,
        otherwise: impl FnOnce(&Self) -> Result<R>,
    ) -> Result<R::Of<Value<'c, 'a>>> {
        self.located(|b| b.expect("a branch", condition, b.cx().int(1)))?;
        let b = self.here();
        let [(first, then_body), (second, else_body)] = [(); 2].map(|()| b.body(&[], |_| Vec::new()));
        let mut sides = Sides { b: &b, condition, regions: Some([first, second]) };
        let (first, second) = (self.inside(then_body, then)?, self.inside(else_body, otherwise)?);
        let types = types_of(first.items());
        b.located(|_| expect_types("the second side of a branch", &types, second.items()))?;
        b.at_end(&then_body).set_terminator_inputs(first.items());
        b.at_end(&else_body).set_terminator_inputs(second.items());
        let branch = sides.join(&types).expect("nothing else joins them");
        Ok(first.like(|index| branch.output(index)))
    }

    /// A loop whose counter goes from `start` to below `end`, as signed integers. The step must be positive,
    /// and the counter must not overflow. A literal takes the type of the values beside it.
    #[track_caller]
    pub fn for_each(
        &self,
        start: impl Into<Term<'c, 'a>>,
        end: impl Into<Term<'c, 'a>>,
        step: impl Into<Term<'c, 'a>>,
        body: impl FnOnce(&Self, Value<'c, 'a>) -> Result<()>,
    ) -> Result<()> {
        self.for_range(start, end, step, [], |b, counter, []| body(b, counter).map(|()| [])).map(drop)
    }

    /// The same loop with values that each round gives to the next. Returns the last ones.
    ///
    /// ```
    /// # use gputarget::{melior::ir::{Location, Module}, *};
    /// # let (context, target) = (new_context(), "h100".parse::<Target>()?);
    /// # let module = Module::new(Location::unknown(&context));
    /// # let gpu = Emitter::new(&module, &target)?;
    /// # let t = gpu.types();
    /// let (b, [out, n]) = gpu.define_kernel("collatz", [t.pointer, t.i32], LaunchBounds::none())?;
    /// let a = b.arith().unsigned();
    /// // The steps that take each number below `n` to 1, all added up.
    /// let [total] = b.for_range(1, n, 1, [a.i32(0)], |b, first, [total]| {
    ///     let [_, total] = b.while_loop([first, total], |_, [x, _]| a.ne(x, 1), |b, [x, total]| {
    ///         let is_even = a.eq(a.rem(x, 2)?, 0)?;
    ///         let [next] = b.if_else(is_even, |_| Ok([a.div(x, 2)?]), |_| Ok([a.add(a.mul(x, 3)?, 1)?]))?;
    ///         Ok([next, a.add(total, 1)?])
    ///     })?;
    ///     Ok([total])
    /// })?;
    /// b.store(total, out)?;
    /// b.finish();
    ///
    /// # let device = Device::simulator().with_checks(running::Checks::default());
    /// # let program = device.load(&Compiler::new(&target)?, &module)?;
    /// let mut arguments = [Argument::buffer(&[0]), Argument::scalar(5)];
    /// program.launch("collatz", &Launch::new([1; 3], [1; 3]), &mut arguments)?;
    /// assert_eq!(arguments[0].to_vec::<i32>()?, [1 + 7 + 2]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "for")]
    #[track_caller]
    pub fn for_range<L: List<Value<'c, 'a>>>(
        &self,
        start: impl Into<Term<'c, 'a>>,
        end: impl Into<Term<'c, 'a>>,
        step: impl Into<Term<'c, 'a>>,
        initial: L,
        body: impl FnOnce(&Self, Value<'c, 'a>, L::Of<Value<'c, 'a>>) -> Result<L::Of<Value<'c, 'a>>>,
    ) -> Result<L::Of<Value<'c, 'a>>> {
        let carried = types_of(initial.items());
        let (repeat, block) = self.located(|b| {
            let range @ [start, _, step] =
                b.arith().signed().unify("a loop", [start.into(), end.into(), step.into()])?;
            let counter = start.r#type();
            if !(counter.is_index() || (counter.is_integer() && counter != b.cx().int(1))) {
                return Err(OperandKind::Type.error("a loop", "an integer or an index to count in", counter));
            }
            if let Some(step) = constant_of(step).filter(|&step| step <= 0) {
                return Err(OperandKind::Range.error("a loop", "a positive step", step));
            }
            let (region, block) =
                b.body(&[&[counter], &carried[..]].concat(), |arguments| arguments[1..].to_vec());
            Ok((b.compound("scf.for", &[&range, initial.items()].concat(), &carried, vec![region]), block))
        })?;
        let next =
            self.inside(block, |b| body(b, b.argument(0), initial.like(|index| b.argument(1 + index))))?;
        self.located(|b| b.carry(repeat, block, next.items()))?;
        Ok(initial.like(|index| repeat.output(index)))
    }

    /// A loop that runs `body` while `condition` gives a true `i1` for the carried values. Returns the last ones.
    ///
    /// There is an example at [`for_range`](Self::for_range).
    #[doc(alias = "while")]
    #[track_caller]
    pub fn while_loop<L: List<Value<'c, 'a>>>(
        &self,
        initial: L,
        condition: impl FnOnce(&Self, L::Of<Value<'c, 'a>>) -> Result<Value<'c, 'a>>,
        body: impl FnOnce(&Self, L::Of<Value<'c, 'a>>) -> Result<L::Of<Value<'c, 'a>>>,
    ) -> Result<L::Of<Value<'c, 'a>>> {
        let (b, carried) = (self.here(), types_of(initial.items()));
        let (first, test) = b.region(&carried);
        b.at_end(&test).op("scf.condition", &[], None, &[]);
        let (second, block) = b.body(&carried, <[_]>::to_vec);
        let repeat = b.compound("scf.while", initial.items(), &carried, vec![first, second]);

        let holds =
            self.inside(test, |b| condition(b, initial.like(|index| b.argument(index)))).and_then(|holds| {
                b.located(|b| b.expect("a loop's condition", holds, b.cx().int(1))).map(|()| holds)
            });
        let decision = holds.clone().unwrap_or_else(|_| b.at_end(&test).flag(false));
        b.at_end(&test).set_terminator_inputs(&[vec![decision], arguments_of(test)].concat());
        holds?;
        let next = self.inside(block, |b| body(b, initial.like(|index| b.argument(index))))?;
        self.located(|b| b.carry(repeat, block, next.items()))?;
        Ok(initial.like(|index| repeat.output(index)))
    }

    fn carry(&self, repeat: Op<'c, 'a>, body: BlockRef<'c, 'a>, next: &[Value<'c, 'a>]) -> Result<()> {
        expect_types("a loop's next round", &types_of(&repeat.outputs()), next)?;
        self.at_end(&body).set_terminator_inputs(next);
        Ok(())
    }

    pub(super) fn set_terminator_inputs(&self, values: &[Value<'c, 'a>]) {
        set_inputs(self.block().terminator().expect("it was made with one"), values);
    }

    fn region(&self, arguments: &[Type<'c>]) -> (Region<'c>, BlockRef<'c, 'a>) {
        let (region, arguments) = (Region::new(), arguments.iter().map(|&r#type| (r#type, self.location)));
        let block = region.append_block(Block::new(&arguments.collect::<Vec<_>>()));
        (region, block)
    }

    /// A region whose block yields some of its own arguments.
    fn body(
        &self,
        arguments: &[Type<'c>],
        yielded: impl FnOnce(&[Value<'c, 'a>]) -> Vec<Value<'c, 'a>>,
    ) -> (Region<'c>, BlockRef<'c, 'a>) {
        let (region, block) = self.region(arguments);
        self.at_end(&block).op("scf.yield", &yielded(&arguments_of(block)), None, &[]);
        (region, block)
    }
}
