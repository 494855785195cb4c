//! The lanes that take part in each subgroup operation.
//!
//! NVIDIA's lanes run apart after a branch, and only a member mask gathers them again. So where
//! control flow diverges, the lanes vote on the branch while they are still known.

use super::uniformity::{self, Among, Node};
use crate::{
    emit::{Builder, Emitter, Lanes, Predicate, Result},
    ir::{Op, OpExt, arguments_of},
    lower::LowerError,
};
use melior::ir::{BlockLike, BlockRef, Value, ValueLike, operation::OperationLike};
use std::collections::{HashMap, HashSet};

#[derive(Clone, Copy)]
pub enum Presence<'c, 'a> {
    /// Every lane that exists.
    All,
    /// The lanes of this `i32`.
    Mask(Value<'c, 'a>),
    /// The lanes that happen to arrive together.
    Unknown,
}

impl<'c: 'a, 'a> Presence<'c, 'a> {
    /// A builder whose subgroup operations are among these lanes.
    pub fn apply(self, b: &Builder<'c, 'a>) -> Builder<'c, 'a> {
        let (target, bounds) = (b.target(), b.bounds());
        let fills_subgroups = bounds.required_size.is_some()
            && bounds.thread_limit(target).is_multiple_of(target.subgroup_size());
        match self {
            Self::All => b.with_lanes(if fills_subgroups { Lanes::Full } else { Lanes::Leading }),
            Self::Mask(mask) => b.with_members(mask),
            Self::Unknown => b.with_lanes(Lanes::Active),
        }
    }

    /// Those of these lanes for which the `i1` is true.
    fn those(self, b: &Builder<'c, 'a>, condition: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        Ok(b.resize(self.apply(b).ballot(condition)?, 32))
    }
}

#[derive(Default)]
pub struct Members<'c, 'a>(HashMap<Node, Presence<'c, 'a>>);

impl<'c: 'a, 'a> Members<'c, 'a> {
    /// Analyses the module, and emits the votes that its subgroup operations need.
    pub fn of(emitter: &'a Emitter<'c, 'a>, module: Op<'c, 'a>) -> Result<Self, LowerError> {
        let is_collective = |op: &Op| {
            matches!(
                op.kind(),
                "gpu.shuffle" | "gpu.rotate" | "gpu.subgroup_reduce" | "gpu.subgroup_broadcast"
            )
        };
        let ops: Vec<_> = module.descendants().filter(is_collective).collect();
        if ops.is_empty() {
            return Ok(Self::default());
        }
        let mut ways_in: HashMap<_, Vec<_>> = HashMap::new();
        for branch in module.descendants() {
            for (way, block) in branch.successors().enumerate() {
                ways_in.entry(Node::from(block)).or_default().push((branch, way));
            }
        }
        let mut votes = Votes {
            emitter,
            divergent: uniformity::divergent(module, Among::Subgroup),
            ways_in,
            known: HashMap::new(),
        };
        let presence = |op: Op<'c, 'a>| match op.get("uniform") {
            Some(_) => Ok((op.into(), Presence::All)),
            None => {
                votes.at(op).map(|presence| (op.into(), presence)).map_err(|cause| LowerError::at(op, cause))
            }
        };
        ops.into_iter().map(presence).collect::<Result<_, _>>().map(Self)
    }

    pub fn at(&self, op: Op) -> Presence<'c, 'a> {
        self.0.get(&op.into()).copied().unwrap_or(Presence::Unknown)
    }
}

struct Votes<'c, 'a> {
    emitter: &'a Emitter<'c, 'a>,
    divergent: HashSet<Node>,
    /// The branches to each block, and which of their successors it is.
    ways_in: HashMap<Node, Vec<(Op<'c, 'a>, usize)>>,
    known: HashMap<Node, Presence<'c, 'a>>,
}

impl<'c: 'a, 'a> Votes<'c, 'a> {
    fn at(&mut self, op: Op<'c, 'a>) -> Result<Presence<'c, 'a>> {
        let Some(block) = op.block().filter(|&block| self.divergent.contains(&block.into())) else {
            return Ok(Presence::All);
        };
        if !self.emitter.backend().names().takes_member_masks {
            return Ok(Presence::Unknown);
        }
        if let Some(&known) = self.known.get(&block.into()) {
            return Ok(known);
        }
        // Unreachable blocks can form a ring.
        self.known.insert(block.into(), Presence::Unknown);
        let presence = self.vote(block)?.map_or(Presence::Unknown, Presence::Mask);
        self.known.insert(block.into(), presence);
        Ok(presence)
    }

    fn vote(&mut self, block: BlockRef<'c, 'a>) -> Result<Option<Value<'c, 'a>>> {
        let entering =
            |owner: Op<'c, 'a>| Some((owner, owner.blocks().iter().position(|&own| own == block)?));
        let way_in = match self.ways_in.get(&block.into()).map(Vec::as_slice) {
            Some(&[only]) => Some(only),
            Some(_) => None,
            None => block
                .parent_operation()
                .filter(|owner| owner.get("function_type").is_none())
                .and_then(entering),
        };
        let Some((decider, way)) = way_in else { return Ok(None) };
        let outer = self.at(decider)?;
        if matches!(outer, Presence::Unknown) {
            return Ok(None);
        }
        let b = self.emitter.before(&decider)?;
        let condition = match decider.kind() {
            "cf.br" | "llvm.br" | "scf.execute_region" | "memref.alloca_scope" => b.flag(true),
            "scf.if" | "cf.cond_br" | "llvm.cond_br" => {
                let [condition] = decider.leading_inputs();
                if way == 0 { condition } else { b.not(condition) }
            }
            "scf.index_switch" => takes_case(&b, decider, way),
            "scf.for" => return self.in_for(decider, outer).map(Some),
            "scf.while" => return self.in_while(decider, outer).map(|masks| Some(masks[way])),
            _ => return Ok(None),
        };
        outer.those(&b, condition).map(Some)
    }

    /// Each round ends with a vote on who goes on. A stack slot carries it, which LLVM makes a register.
    fn in_for(&mut self, r#loop: Op<'c, 'a>, outer: Presence<'c, 'a>) -> Result<Value<'c, 'a>> {
        let (before, body) =
            (self.emitter.before(&r#loop)?, r#loop.entry_block().expect("the loop was verified"));
        let ([lower, upper, step], counter) = (r#loop.leading_inputs(), arguments_of(body)[0]);
        let less = if r#loop.get("unsignedCmp").is_some() { Predicate::Less } else { Predicate::SignedLess };
        let goes_on =
            |b: &Builder<'c, 'a>, counter| b.compare(less, b.without_index(counter), b.without_index(upper));
        let slot = before.stack_memory(before.cx().i32(), 1)?;
        before.store(outer.those(&before, goes_on(&before, lower))?, slot)?;
        let (mask, end) = (self.load_at_start(body, slot)?, before.at_end(&body));
        let next = end.make("arith.addi", &[counter, step], step.r#type());
        end.store(Presence::Mask(mask).those(&end, goes_on(&end, next))?, slot)?;
        Ok(mask)
    }

    /// The masks of the test and of the body.
    fn in_while(&mut self, r#loop: Op<'c, 'a>, outer: Presence<'c, 'a>) -> Result<[Value<'c, 'a>; 2]> {
        let before = self.emitter.before(&r#loop)?;
        let blocks @ [test, body] = r#loop.blocks().try_into().expect("the loop was verified");
        let slot = before.stack_memory(before.cx().i32(), 1)?;
        before.store(outer.those(&before, before.flag(true))?, slot)?;
        let masks @ [testing, _] = [self.load_at_start(test, slot)?, self.load_at_start(body, slot)?];
        let (end, [goes_on]) =
            (before.at_end(&test), test.terminator().expect("the loop was verified").leading_inputs());
        end.store(Presence::Mask(testing).those(&end, goes_on)?, slot)?;
        self.known.extend(blocks.into_iter().map(Node::from).zip(masks.map(Presence::Mask)));
        Ok(masks)
    }

    fn load_at_start(&self, block: BlockRef<'c, 'a>, slot: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        let b = self.emitter.before(&block.first_operation().expect("it has a terminator"))?;
        b.load(b.cx().i32(), slot)
    }
}

/// The first region of a switch is its default.
fn takes_case<'c: 'a, 'a>(b: &Builder<'c, 'a>, switch: Op<'c, 'a>, region: usize) -> Value<'c, 'a> {
    let ([value], cases) =
        (switch.leading_inputs().map(|value| b.without_index(value)), switch.numbers("cases"));
    let is = |case: i64| b.compare(Predicate::Equal, value, b.i64(case));
    match region.checked_sub(1) {
        Some(case) => is(cases[case]),
        None => cases.iter().fold(b.flag(true), |none, &case| b.and(none, b.not(is(case)))),
    }
}
