//! Every device operation, for every type, against plain Rust.

mod atomics;
mod debug;
mod indexing;
mod math;
mod memory;
mod probe;
mod streaming;
mod subgroups;

use crate::support::*;
use gputarget::*;
pub use probe::{Probe, build, check};

pub fn all_probes() -> Vec<Probe> {
    [
        indexing::probes(),
        subgroups::probes(),
        math::probes(),
        memory::probes(),
        atomics::probes(),
        streaming::probes(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

const SIMULATED: [&str; 7] = ["sm_70", "sm_90a", "gfx90a", "gfx942", "gfx1100", "gfx1100 wave64", "gfx1201"];

fn simulate_on_each_target(probes: Vec<Probe>) {
    in_parallel(&SIMULATED, |_, name| {
        let skipped = check(&checked(), &target(name), &probes);
        assert!(
            skipped.iter().all(|probe| probe.to_lowercase().contains("cluster") && *name != "sm_90a"),
            "{name}: {skipped:?}"
        );
    });
}

#[test]
fn indexing_is_right() {
    simulate_on_each_target(indexing::probes());
}

#[test]
fn subgroup_operations_are_right() {
    simulate_on_each_target(subgroups::probes());
}

#[test]
fn subgroup_operations_are_right_where_other_instructions_serve() {
    in_parallel(&["sm_50", "sm_100a", "gfx803", "gfx1030 wave64", "gfx1250"], |_, name| {
        let skipped = check(&checked(), &target(name), &subgroups::probes());
        assert_eq!(skipped.is_empty(), *name != "gfx1030 wave64");
    });
}

#[test]
fn math_is_right() {
    simulate_on_each_target(math::probes());
}

#[test]
fn memory_operations_are_right() {
    simulate_on_each_target(memory::probes());
}

#[test]
fn bounded_accesses_copies_packed_floats_and_hints_are_right() {
    simulate_on_each_target(streaming::probes());
}

#[test]
fn atomics_are_right() {
    simulate_on_each_target(atomics::probes());
}

/// The same checks of the PTX, and of AMD's linked and optimised IR. Each target gets every operation, in a
/// variant that changes from one target to the next; with `FULL_SWEEP` set it gets every variant.
#[test]
fn every_operation_is_right_as_final_code() {
    let (probes, full) = (all_probes(), std::env::var_os("FULL_SWEEP").is_some());
    let names = [&SIMULATED[..], &["sm_50", "sm_100a", "gfx803", "gfx1250"]].concat();
    in_parallel(&names, |turn, name| {
        let operations = probes.chunk_by(|left, right| left.operation == right.operation && !full);
        let chosen = operations.map(|variants| &variants[(3 * turn + 1) % variants.len()]);
        let device = checked().with_final_code();
        assert!(probe::run_all(&device, &target(name), chosen).len() > 100, "{name}");
    });
}

/// Each architecture gets every operation, in a variant that changes from one architecture
/// to the next. With `FULL_SWEEP` set it gets every variant, which takes many minutes.
#[test]
fn every_operation_compiles_for_every_architecture_or_is_refused_with_the_way_out() {
    let (probes, full) = (all_probes(), std::env::var_os("FULL_SWEEP").is_some());
    let targets = [
        compilable(),
        ["gfx1030", "gfx1100", "gfx1201"].map(|name| target(&format!("{name} wave64"))).into(),
    ]
    .concat();
    in_parallel(&targets, |turn, target| {
        let operations = probes.chunk_by(|left, right| left.operation == right.operation && !full);
        let debug = debug::probe();
        let chosen = operations.map(|variants| &variants[turn % variants.len()]).chain([&debug]);
        let context = new_context();
        let (module, _) = probe::build(&context, target, chosen);
        let compiled = Compiler::new(target)
            .unwrap()
            .compile(&module, Format::Binary)
            .unwrap_or_else(|error| panic!("{target}: {error}"));
        assert!(
            compiled.kernels().len() > 100 && compiled.kernels().iter().all(|kernel| kernel.report.is_some()),
            "{target}"
        );
    });
}
