use crate::{
    kernels::{
        Example,
        cases::{Case, Version},
    },
    support::*,
};
use gputarget::*;
use strum::IntoEnumIterator;

pub fn check_all(device: &Device, target: &Target) {
    Example::twins().into_iter().for_each(|(example, _)| check(device, target, example, Version::GpuDialect));
    let can_run = |example: &Example| !(example.needs_matrix_instructions() && target.wgp().mma.is_empty());
    Example::iter().filter(can_run).for_each(|example| check(device, target, example, Version::Emitted));
}

fn check(device: &Device, target: &Target, example: Example, version: Version) {
    let context = new_context();
    let module = match version {
        Version::Emitted => example.build(&context, target).unwrap(),
        Version::GpuDialect => parse_module(&context, example.twin().unwrap(), "example.mlir").unwrap(),
    };
    let program = device.load(&Compiler::new(target).unwrap(), &module).unwrap();
    let case = Case::new(example, version, target, 1).unwrap();
    let error = case.run(&program).unwrap();
    assert!(error < case.tolerance(), "{example} on {target}, {version:?}: an error of {error}");
}

#[test]
fn each_example_gives_the_right_numbers_in_the_simulator() {
    in_parallel(&["h100", "mi300x", "rx7900xtx"], |_, name| check_all(&checked(), &target(name)));
}

#[test]
fn each_example_gives_the_right_numbers_as_final_code() {
    let device = || checked().with_final_code();
    in_parallel(&["h100", "t4", "mi300x", "rx7900xtx"], |_, name| check_all(&device(), &target(name)));
}

#[test]
fn the_gpu_dialect_examples_compile_for_every_architecture() {
    let source: String = Example::twins()
        .into_iter()
        .map(|(example, source)| {
            source.replace("@kernels", &format!("@{example}")).replace("!tile", &format!("!{example}"))
        })
        .collect();
    in_parallel(&compilable(), |_, target| {
        let context = new_context();
        let module = parse_module(&context, &source, "examples.mlir").unwrap();
        let binaries = Compiler::new(target)
            .unwrap()
            .compile_all(&module, Format::Binary)
            .unwrap_or_else(|error| panic!("{target}: {error}"));
        assert_eq!(binaries.len(), 6);
        assert!(
            binaries
                .iter()
                .all(|binary| binary.kernels()[0].report.is_some_and(|report| report.registers > 0)),
            "{target}"
        );
    });
}
