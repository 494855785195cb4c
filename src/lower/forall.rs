//! An `scf.forall` that is mapped to threads or workgroups. Upstream would have each thread run all of it.

use super::{
    LowerError,
    lanes::uniformity::{self, Among, Node},
    memref::with_body,
};
use crate::{
    emit::{Builder, Emitter, OperandKind, Predicate, Result},
    ir::{
        BadAttribute, DYNAMIC, Op, OpExt, arguments_of, attribute_kind,
        cases::{Case, MappedAxis, Processor, Unit},
        replace_uses,
    },
    target::{Dim, matrix::WARPGROUP},
};
use melior::ir::{BlockLike, Value, operation::OperationLike};
use std::collections::HashSet;

/// A unit, and for each induction variable the axis that it runs along; a lower one varies faster.
struct Mapping {
    unit: Unit,
    is_linear: bool,
    axes: Vec<usize>,
}

impl Mapping {
    fn of(forall: Op) -> Result<Option<Self>> {
        let Some(list) = forall.get("mapping") else { return Ok(None) };
        let entries: Option<Vec<_>> = forall.items("mapping").into_iter().map(MappedAxis::of).collect();
        match entries.as_deref() {
            Some([]) => Ok(None),
            Some(all @ &[MappedAxis { unit, is_linear, .. }, ..])
                if all.iter().all(|own| (own.unit, own.is_linear) == (unit, is_linear)) =>
            {
                Ok(Some(Self { unit, is_linear, axes: all.iter().map(|own| own.axis).collect() }))
            }
            _ => Err(OperandKind::Attribute.error(
                "a mapping",
                "one of gpu.block, warpgroup, warp, lane or thread throughout",
                list,
            )),
        }
    }
}

pub fn distribute<'c: 'a, 'a>(emitter: &'a Emitter<'c, 'a>, module: Op<'c, 'a>) -> Result<(), LowerError> {
    let mut mapped = Vec::new();
    for op in module.descendants().filter(|op| matches!(op.kind(), "scf.forall" | "scf.parallel")) {
        mapped.extend(
            checked_mapping(op).map_err(|cause| LowerError::at(op, cause))?.map(|mapping| (op, mapping)),
        );
    }
    let mut loops = Vec::new();
    for (forall, mapping) in mapped {
        let own = emitter.before(&forall).and_then(|b| replace(&b, forall, &mapping));
        let among = if mapping.unit == Unit::Lane { Among::Subgroup } else { Among::Workgroup };
        let own = own.map_err(|cause| LowerError::at(forall, cause))?;
        loops.extend((mapping.unit != Unit::Block).then_some((own, among)));
        forall.erase();
    }
    for among in [Among::Subgroup, Among::Workgroup]
        .into_iter()
        .filter(|among| loops.iter().any(|own| own.1 == *among))
    {
        let divergent = uniformity::divergent(module, among);
        let is_split = |op: Op| op.block().is_some_and(|block| divergent.contains(&block.into()));
        if let Some(&(op, _)) = loops.iter().find(|&&(op, own)| own == among && is_split(op)) {
            let found = "one that only some may reach; move it out of the branch or the mapped loop, or drop its mapping";
            return Err(LowerError::at(
                op,
                OperandKind::Place.error("a mapped scf.forall", "a place that all its threads reach", found),
            ));
        }
    }
    Ok(())
}

fn checked_mapping(op: Op) -> Result<Option<Mapping>> {
    if op.kind() == "scf.parallel" {
        // Another dialect's entries are no concern of the `gpu` dialect's.
        let own = op.items("mapping").into_iter().filter(|&item| attribute_kind(item).starts_with("gpu."));
        let processors: Option<Vec<_>> = own.map(Processor::of).collect();
        let processors = processors.ok_or_else(|| BadAttribute::at(op, "mapping"))?;
        let is_mapped = processors.iter().any(|&processor| processor != Processor::Sequential);
        let found = "a mapped scf.parallel; write an scf.forall, or run `convert-parallel-loops-to-gpu` on the host code";
        return if is_mapped {
            Err(OperandKind::Attribute.error("a kernel", "loops that it can distribute", found))
        } else {
            Ok(None)
        };
    }
    let Some(mapping) = Mapping::of(op)?.filter(|_| op.result_count() == 0) else { return Ok(None) };
    // One thread runs such an iteration, and so all the loops inside it.
    let mut outer = op.ancestors().skip(1).filter(|outer| outer.kind() == "scf.forall");
    if outer.any(|outer| {
        Mapping::of(outer).ok().flatten().is_some_and(|outer| matches!(outer.unit, Unit::Thread | Unit::Lane))
    }) {
        return Ok(None);
    }
    if mapping.unit == Unit::Block && !nothing_follows(op) {
        let found =
            "one that more work follows, since workgroups cannot wait for each other; split the kernel";
        return Err(OperandKind::Place.error("a mapping to blocks", "the last loop of its kernel", found));
    }
    Ok(Some(mapping))
}

/// Whether the kernel only ends after an operation.
fn nothing_follows<'c: 'a, 'a>(op: Op<'c, 'a>) -> bool {
    let mut seen = HashSet::<Node>::new();
    let mut pending: Vec<_> = op.next_in_block().into_iter().collect();
    while let Some(next) = pending.pop() {
        let parent = next.parent_operation();
        match (next.kind(), parent) {
            _ if !seen.insert(next.into()) => {}
            ("memref.dealloc" | "gpu.barrier", _) => pending.extend(next.next_in_block()),
            ("scf.yield", Some(parent)) if parent.kind() == "scf.if" => {
                pending.extend(parent.next_in_block())
            }
            ("gpu.return" | "func.return" | "llvm.return", Some(function)) => {
                let calls = |call: &Op| {
                    call.text("callee").is_some() && call.text("callee") == function.text("sym_name")
                };
                let module = function.parent_operation().into_iter().flat_map(OpExt::descendants);
                pending.extend(module.filter(calls).filter_map(|call| call.next_in_block()));
            }
            _ if next.successor_count() > 0 => {
                pending.extend(next.successors().filter_map(|block| block.first_operation()))
            }
            _ => return false,
        }
    }
    true
}

/// Each unit starts at its own number and strides by their count, so any launch runs each iteration once. Returns the outermost loop.
fn replace<'c: 'a, 'a>(b: &Builder<'c, 'a>, forall: Op<'c, 'a>, mapping: &Mapping) -> Result<Op<'c, 'a>> {
    let mut dynamic = forall.inputs().into_iter().map(|value| b.without_index(value));
    let [lower, upper, step] = ["staticLowerBound", "staticUpperBound", "staticStep"].map(|name| {
        let bound =
            |known| if known == DYNAMIC { dynamic.next().expect("it was verified") } else { b.i64(known) };
        forall.numbers(name).into_iter().map(bound).collect::<Vec<_>>()
    });
    let trips = |d: usize| {
        let count = b.add(b.div(b.sub(b.sub(upper[d], lower[d]), b.i64(1)), step[d]), b.i64(1));
        b.select(b.compare(Predicate::SignedLess, lower[d], upper[d]), count, b.i64(0))
    };
    let trips: Vec<_> = (0..lower.len()).map(trips).collect();
    let mut fastest_first: Vec<_> = (0..lower.len()).collect();
    fastest_first.sort_by_key(|&d| mapping.axes[d]);

    // One loop for each axis of the hardware. Where no variable runs along one, only its first unit works.
    let axes = axes_of(b, mapping);
    let mut outermost = None;
    let (mut inner, mut counters) = (b.clone(), vec![b.i64(0); lower.len()]);
    for (axis, &[id, count]) in axes.iter().enumerate().rev() {
        let own: Vec<_> =
            fastest_first.iter().copied().filter(|&d| axes.len() == 1 || mapping.axes[d] == axis).collect();
        let total = own.iter().fold(inner.i64(1), |total, &d| inner.mul(total, trips[d]));
        let (r#loop, mut rest, body) = with_body(&inner, "scf.for", &[id, total, count], b.cx().i64(), None);
        outermost.get_or_insert(r#loop);
        body.op("scf.yield", &[], None, &[]);
        for (position, &d) in own.iter().enumerate() {
            counters[d] = if position + 1 == own.len() { rest } else { body.rem(rest, trips[d]) };
            rest = body.div(rest, trips[d]);
        }
        inner = body;
    }
    let body = forall.entry_block().expect("the loop was verified");
    for (d, variable) in arguments_of(body).into_iter().enumerate() {
        let value = inner.add(lower[d], inner.mul(counters[d], step[d]));
        replace_uses(variable, inner.make("arith.index_cast", &[value], b.cx().index()));
    }
    for op in forall.children().filter(|&op| Some(op) != body.terminator()).collect::<Vec<_>>() {
        inner.insert(op.detach());
    }
    match mapping.unit {
        Unit::Block => {}
        Unit::Lane => b.subgroup_barrier()?,
        Unit::Warpgroup | Unit::Warp | Unit::Thread => b.barrier()?,
    }
    Ok(outermost.expect("each unit has an axis"))
}

/// The id and the count of units along each axis. They are `gpu` operations, so that the search for uniform values knows them.
fn axes_of<'c: 'a, 'a>(b: &Builder<'c, 'a>, mapping: &Mapping) -> Vec<[Value<'c, 'a>; 2]> {
    let read = |name: &str, attributes: &[_]| {
        b.without_index(b.op(name, &[], Some(b.cx().index()), attributes).output(0))
    };
    let along = |names: [&str; 2]| {
        Vec::from(Dim::ALL.map(|dim| names.map(|name| read(name, &[("dimension", b.cx().dimension(dim))]))))
    };
    let linear = |axes: Vec<[Value<'c, 'a>; 2]>| {
        let inside =
            |[id, count]: [_; 2], [own, size]: [_; 2]| [b.add(b.mul(id, size), own), b.mul(count, size)];
        axes.into_iter().rev().fold([b.i64(0), b.i64(1)], inside)
    };
    b.cx().load(crate::ir::Dialect::Gpu);
    let (threads, subgroup) = (["gpu.thread_id", "gpu.block_dim"], || read("gpu.subgroup_id", &[]));
    let axes = match mapping.unit {
        Unit::Block => along(["gpu.block_id", "gpu.grid_dim"]),
        Unit::Thread => along(threads),
        Unit::Warp => vec![[subgroup(), read("gpu.num_subgroups", &[])]],
        Unit::Warpgroup => {
            let rounded_up = b.add(read("gpu.num_subgroups", &[]), b.i64((WARPGROUP - 1).into()));
            vec![[subgroup(), rounded_up].map(|subgroups| b.div(subgroups, b.i64(WARPGROUP.into())))]
        }
        Unit::Lane => {
            let size = b.i64(b.target().subgroup_size().into());
            let [_, thread_count] = linear(along(threads));
            let left = b.sub(thread_count, b.mul(subgroup(), size));
            vec![[read("gpu.lane_id", &[]), b.make("llvm.intr.umin", &[size, left], b.cx().i64())]]
        }
    };
    if mapping.is_linear { vec![linear(axes)] } else { axes }
}
