use super::{
    probe::{Expect::*, *},
    subgroups::{combine, operand, types_of},
};
use crate::shorthand::Shorthand;
use gputarget::*;
use melior::ir::ValueLike;
use strum::IntoEnumIterator;

fn options() -> [AtomicOptions; 4] {
    [
        AtomicOptions::default(),
        AtomicOptions::new(Scope::Workgroup, Ordering::AcquireRelease).with_floats(FloatAtomics::Hardware),
        AtomicOptions::default().with_floats(FloatAtomics::Hardware),
        AtomicOptions::new(Scope::System, Ordering::SequentiallyConsistent),
    ]
}

fn reduction(op: AtomicOp) -> Reduce {
    Reduce::iter().find(|reduce| reduce.to_string() == op.to_string()).unwrap_or(Reduce::Add)
}

/// Each thread changes a value of its own in global memory. Then all change one in shared memory.
fn change(op: AtomicOp, element: ElementType, options: AtomicOptions) -> Probe {
    let reduce = reduction(op);
    let value = move |thread: usize| operand(reduce, element, thread);
    let apply = move |old: u64, new: u64| match op {
        AtomicOp::Exchange => new,
        AtomicOp::Sub if element.is_integer() => wrap(element, old.wrapping_sub(new)),
        AtomicOp::Sub => encode(element, decode(element, old) - decode(element, new)),
        _ => combine(reduce, element, old, new),
    };
    let probe = Probe::new(
        format!("atomic {op}"),
        format!("{element} {options:?}"),
        move |Scene { b, inputs, memory, .. }| {
            let r#type = inputs[0].r#type();
            let old = b.atomic(op, *memory, inputs[1], options)?;
            let common = b.shared_memory(r#type, 1)?;
            b.when(b.less(b.thread_id(Dim::X)?, b.i32(1)), |b| b.store(inputs[0], common))?;
            b.barrier()?;
            b.atomic(op, common, inputs[1], options)?;
            b.barrier()?;
            Ok(vec![old, b.load(r#type, *memory)?, b.load(r#type, common)?])
        },
        move |t| {
            let (own, all) = (
                value(t.index + 1000),
                t.workgroup().map(value).fold(value(t.workgroup().start + 1000), apply),
            );
            let common = if op == AtomicOp::Exchange { Unspecified } else { Expect::value(element, all) };
            vec![Expect::value(element, own), Expect::value(element, apply(own, value(t.index))), common]
        },
    );
    probe.input(element, move |thread| value(thread + 1000)).input(element, value)
}

fn compare_exchange(element: ElementType, options: AtomicOptions) -> Probe {
    let number = move |value: usize| encode(element, value as f64);
    let probe = Probe::new(
        "compare and swap",
        format!("{element} {options:?}"),
        move |Scene { b, inputs, memory, .. }| {
            let [old, swapped] = b.compare_exchange(*memory, inputs[1], inputs[2], options)?;
            Ok(vec![old, swapped, b.load(old.r#type(), *memory)?])
        },
        move |t| {
            [number(t.index % 3), (t.index % 3 == 1).into(), number([0, 9, 2][t.index % 3])].map(Bits).into()
        },
    );
    probe
        .input(element, move |thread| number(thread % 3))
        .input(element, move |_| number(1))
        .input(element, move |_| number(9))
}

/// Every thread of the grid counts in one word, which is the first thread's result.
fn count() -> Probe {
    Probe::new(
        "atomic count",
        "",
        |Scene { b, common, .. }| {
            b.atomic(AtomicOp::Add, *common, b.i32(1), AtomicOptions::default()).map(|_| Vec::new())
        },
        |t| vec![Bits(if t.index == 0 { 2 * t.workgroup_size as u64 } else { 0 })],
    )
}

pub fn probes() -> Vec<Probe> {
    let mut probes = vec![count()];
    for op in AtomicOp::iter() {
        probes.extend(
            types_of(reduction(op))
                .iter()
                .flat_map(|&element| options().map(|options| change(op, element, options))),
        );
    }
    probes.extend(
        NUMBERS.into_iter().flat_map(|element| options().map(|options| compare_exchange(element, options))),
    );
    probes.push(change(
        AtomicOp::Add,
        ElementType::I32,
        AtomicOptions::new(Scope::Cluster, Ordering::AcquireRelease),
    ));
    probes.push(compare_exchange(ElementType::I32, AtomicOptions::new(Scope::Subgroup, Ordering::Acquire)));
    probes
}
