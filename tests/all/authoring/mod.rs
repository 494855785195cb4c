//! Writing kernels and passes in Rust.

mod arith;
mod errors;
mod flow;
mod places;
mod released;
mod rewrite;
mod symbols;

use crate::support::*;
use gputarget::*;
use melior::ir::{Location, Module, Value, operation::OperationLike};

type Emitted<T = ()> = Result<T, EmitError>;

const VENDORS: [&str; 2] = ["h100", "mi300x"];

/// A verified module that `fill` made, with no location given.
fn module_of<'c>(
    context: &'c melior::Context,
    name: &str,
    fill: impl for<'m> FnOnce(&'m Emitter<'c, 'm>) -> Emitted,
) -> Emitted<Module<'c>> {
    let module = Module::new(Location::unknown(context));
    fill(&Emitter::new(&module, &target(name))?)?;
    assert!(module.as_operation().verify());
    Ok(module)
}

fn final_code(module: &Module, name: &str) -> Program {
    let compiler = Compiler::new(&target(name)).unwrap();
    Device::simulator_with_step_limit(1_000_000).with_final_code().load(&compiler, module).unwrap()
}

/// The bits of what `body` makes of each pair, in the final code of each vendor. It gets the addresses of the pair.
fn on_pairs(
    pairs: &[[u64; 2]],
    body: impl for<'c, 'a> Fn(&Builder<'c, 'a>, [Value<'c, 'a>; 2]) -> Emitted<Vec<Value<'c, 'a>>>,
) -> [Vec<Vec<u64>>; 2] {
    const SLOTS: usize = 64;
    VENDORS.map(|name| {
        let (context, mut count) = (new_context(), 0);
        let module = kernel(&context, &target(name), LaunchBounds::none(), |b, [inputs, outputs]| {
            let (a, i64, thread) = (b.arith(), b.types().i64, b.thread_id(Dim::X)?);
            let slot =
                |array, size: usize, index: usize| b.offset(array, i64, a.add(a.mul(thread, size)?, index)?);
            let results = body(b, [slot(inputs, 2, 0)?, slot(inputs, 2, 1)?])?;
            count = results.len();
            results
                .into_iter()
                .enumerate()
                .try_for_each(|(index, value)| b.store(value, slot(outputs, SLOTS, index)?))
        });
        let mut arguments =
            [Argument::buffer(pairs.as_flattened()), Argument::buffer(&vec![0_u64; pairs.len() * SLOTS])];
        let launch = Launch::new([1; 3], [pairs.len() as u32, 1, 1]);
        final_code(&module.unwrap(), name).launch("k", &launch, &mut arguments).unwrap();
        arguments[1].to_vec::<u64>().unwrap().chunks(SLOTS).map(|row| row[..count].to_vec()).collect()
    })
}

#[track_caller]
fn assert_rows(pairs: &[[u64; 2]], got: [Vec<Vec<u64>>; 2], expected: impl Fn(u64, u64) -> Vec<u64>) {
    for (name, rows) in VENDORS.into_iter().zip(got) {
        for (&[x, y], row) in pairs.iter().zip(rows) {
            assert_eq!(row, expected(x, y), "{name}, {x:#x} and {y:#x}");
        }
    }
}

fn all_pairs(values: &[u64]) -> Vec<[u64; 2]> {
    values.iter().flat_map(|&x| values.iter().map(move |&y| [x, y])).collect()
}
