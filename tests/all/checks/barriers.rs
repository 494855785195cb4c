//! Every barrier of every example is needed, and the checks say so.

use super::*;
use crate::{
    kernels::{
        Example,
        cases::{Case, Version},
    },
    support::*,
};
use gputarget::running::FindingKind::*;
use melior::ir::{
    Location, Module,
    operation::{OperationLike, OperationPrintingFlags},
};
use std::{collections::BTreeSet, fs};
use strum::IntoEnumIterator;

#[allow(dead_code)]
#[path = "../../../examples/first_kernel.rs"]
mod first_kernel;

/// Each line of an example that waits, as a location starts.
fn waits_in(folder: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for path in fs::read_dir(format!("{}/examples/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap() {
        let path = path.unwrap().path();
        let waits = |line: &str| {
            // The wait for a product gives a value, so it cannot be cut out. The tests of roles leave one out.
            !line.trim().starts_with("//")
                && !line.contains("workgroup_mma")
                && ["barrier", "wait"].iter().any(|word| line.contains(word))
        };
        let (name, text) =
            (path.file_name().unwrap().display(), fs::read_to_string(&path).unwrap_or_default());
        found.extend(
            (1..)
                .zip(text.lines())
                .filter(|(_, line)| waits(line))
                .map(|(number, _)| format!("/{name}\":{number}:")),
        );
    }
    found
}

/// Runs the module without each wait that it has in turn, and returns those that are missed.
fn remove_each(
    module: &Module,
    name: &str,
    waits: &BTreeSet<String>,
    run: impl Fn(&Program) -> Option<RunError>,
) -> Vec<String> {
    let flags = OperationPrintingFlags::new().enable_debug_info(true, false).use_local_scope();
    let text = module.as_operation().to_string_with_flags(flags).unwrap();
    assert_eq!(run(&load_mlir(&checked(), &text, name)), None);
    let own: Vec<_> = waits.iter().filter(|&wait| text.contains(wait)).cloned().collect();
    let is_missed = |wait: &String| {
        let without = text.lines().filter(|line| !line.contains(wait)).collect::<Vec<_>>().join("\n");
        match run(&load_mlir(&checked(), &without, name)) {
            Some(RunError::Findings(found)) => {
                found.list.iter().any(|it| [Race, MissingFence, EarlyReuse].contains(&it.kind))
            }
            Some(other) => panic!("on {name}, without {wait} {other}"),
            None => false,
        }
    };
    own.into_iter().filter(is_missed).collect()
}

#[test]
fn each_barrier_of_each_example_is_missed_when_it_is_removed() {
    let waits: BTreeSet<_> = ["", "kernels", "mlir"].into_iter().flat_map(waits_in).collect();
    in_parallel(&TARGETS, |_, name| {
        let (context, target, mut removed) = (new_context(), target(name), BTreeSet::new());
        for example in Example::iter() {
            let parse = |source| {
                (parse_module(&context, source, &format!("/{example}.mlir")).unwrap(), Version::GpuDialect)
            };
            let emitted = (example.build(&context, &target).unwrap(), Version::Emitted);
            for (module, version) in example.twin().map(parse).into_iter().chain([emitted]) {
                let case = Case::new(example, version, &target, 1).unwrap();
                let run = |program: &Program| case.run(program).err().map(|error| *error.downcast().unwrap());
                removed.extend(remove_each(&module, name, &waits, run));
            }
        }
        let module = Module::new(Location::unknown(&context));
        first_kernel::build(&module, &target).unwrap();
        removed.extend(remove_each(&module, name, &waits, |program| {
            program
                .launch("reverse_exp", &Launch::new([2, 1, 1], [64, 1, 1]), &mut arguments("128xf32=random"))
                .err()
        }));
        // The matmul's last copies are of single elements, which no target makes asynchronously. On Hopper that wait is
        // also a fence, and the last barrier is the needless one: a product's wait is for the whole warpgroup.
        let source = include_str!("../../../examples/kernels/matmul.rs");
        let place = source.rfind(if target.amd().is_some() { "wait_for_copies" } else { "barrier" }).unwrap();
        let needless = [format!("/matmul.rs\":{}:", source[..place].lines().count())].into_iter();
        assert_eq!(&waits - &removed, needless.collect(), "{name}");
    });
}
