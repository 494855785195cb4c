use super::probe::{Expect::*, *};
use crate::shorthand::Shorthand;
use gputarget::{ElementType::*, *};
use melior::ir::ValueLike;

fn value(element: ElementType, thread: usize) -> u64 {
    encode(element, (thread % 120) as f64)
}

/// Each thread reads what the next one wrote to static and to dynamic shared memory.
fn shared(element: ElementType) -> Probe {
    let probe = Probe::new(
        "shared memory",
        element,
        |Scene { b, inputs, .. }| {
            let (r#type, own) = (inputs[0].r#type(), b.thread_id(Dim::X)?);
            let arrays = [b.shared_memory(r#type, 107)?, b.dynamic_shared_memory()?];
            arrays.iter().try_for_each(|&array| b.store(inputs[0], b.offset(array, r#type, own)?))?;
            b.barrier()?;
            let next = b.arith().unsigned().rem(b.add(own, b.i32(1)), 107)?;
            arrays.iter().map(|&array| b.load(r#type, b.offset(array, r#type, next)?)).collect()
        },
        move |t| vec![Bits(value(element, t.workgroup().start + (t.in_workgroup + 1) % 107)); 2],
    );
    let launch = probe.launch.with_dynamic_shared_bytes(107 * element.bits() / 8);
    probe.input(element, move |thread| value(element, thread)).launched(launch)
}

fn accesses(element: ElementType) -> Probe {
    let probe = Probe::new(
        "accesses",
        element,
        |Scene { b, inputs, memory, .. }| {
            let r#type = inputs[0].r#type();
            let spare = b.offset(*memory, b.integer_type(64), b.i32(2))?;
            b.store_with(b.load_with(r#type, *memory, Access::read_only())?, spare, Access::non_temporal())?;
            let slot =
                b.offset(b.stack_memory(r#type, 4)?, r#type, b.arith().unsigned().rem(b.lane_id()?, 4)?)?;
            b.store(
                b.load_with(r#type, spare, Access::non_temporal())?,
                b.cast(slot, AddressSpace::Private)?,
            )?;
            Ok(vec![b.load(r#type, slot)?])
        },
        move |t| vec![Bits(value(element, t.index))],
    );
    probe.input(element, move |thread| value(element, thread))
}

fn spaces() -> Probe {
    Probe::new(
        "address spaces",
        "",
        |Scene { b, memory, .. }| {
            let i32 = b.integer_type(32);
            let pointers = [*memory, b.shared_memory(i32, 1)?, b.stack_memory(i32, 1)?];
            let tests = pointers.into_iter().flat_map(|pointer| {
                [AddressSpace::Workgroup, AddressSpace::Private].map(|space| b.points_into(pointer, space))
            });
            tests.collect()
        },
        |_| [0, 0, 1, 0, 0, 1].map(Bits).into(),
    )
}

fn fences_and_intrinsics() -> Probe {
    let probe = Probe::new(
        "fences and intrinsics",
        "",
        |Scene { b, inputs, .. }| {
            for scope in [Scope::Subgroup, Scope::Workgroup, Scope::Device, Scope::System] {
                for ordering in [
                    Ordering::Acquire,
                    Ordering::Release,
                    Ordering::AcquireRelease,
                    Ordering::SequentiallyConsistent,
                ] {
                    b.fence(scope, ordering)?;
                }
            }
            inputs
                .iter()
                .map(|&x| b.intrinsic("llvm.ctpop", &[x], Some(x.r#type())).map(Option::unwrap))
                .collect()
        },
        |t| [I16, I64].map(|element| Bits(wrap(element, noise(t.index, 0)).count_ones().into())).into(),
    );
    probe.input(I16, |thread| noise(thread, 0)).input(I64, |thread| noise(thread, 0))
}

pub fn probes() -> Vec<Probe> {
    NUMBERS
        .map(shared)
        .into_iter()
        .chain(NUMBERS.map(accesses))
        .chain([spaces(), fences_and_intrinsics()])
        .collect()
}
