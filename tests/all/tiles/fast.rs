//! The matmul and the attention of the examples. `make bench` compares them with Triton's.

use super::*;
use crate::{
    kernels::{
        Example,
        cases::{Case, Version},
    },
    main_loop::{Round, disassemble},
};
use melior::ir::Module;

const EXAMPLES: [Example; 2] = [Example::Matmul, Example::Attention];
const GPUS: [&str; 7] = ["a100", "h100", "b200", "mi300x", "mi355x", "rx7900xtx", "rx9070xt"];

pub fn check(device: &Device, target: &Target) {
    let context = new_context();
    // Whole steps and a rest; rows that are not aligned; less than a step; one element.
    let products = [[130, 136, 264], [67, 131, 75], [9, 8, 8], [1, 1, 1]]
        .map(|size| Case::matmul(Version::Emitted, target, size));
    let attentions =
        [(1, 201), (2, 64), (3, 1)].map(|(heads, length)| Case::attention(target, heads, length));
    for (example, cases) in EXAMPLES.into_iter().zip([Vec::from(products), attentions.into()]) {
        let program =
            device.load(&Compiler::new(target).unwrap(), &example.build(&context, target).unwrap()).unwrap();
        for (index, case) in cases.into_iter().map(Result::unwrap).enumerate() {
            let error =
                case.run(&program).unwrap_or_else(|error| panic!("{example} {index} on {target}: {error}"));
            assert!(error < case.tolerance(), "{example} {index} on {target}: an error of {error}");
        }
    }
}

#[test]
fn both_are_right_and_clean_as_final_code_on_every_target_with_matrix_instructions() {
    let targets = if is_full_sweep() { with_matrix_instructions() } else { FAMILIES.map(target).into() };
    in_parallel(&targets, |_, target| check(&checked().with_final_code(), target));
}

#[test]
fn both_assemble_for_every_such_target_without_spills() {
    let spilling = std::sync::Mutex::new(Vec::new());
    in_parallel(&with_matrix_instructions(), |_, target| {
        for example in EXAMPLES {
            let compiled = Compiler::new(target)
                .unwrap()
                .compile(&example.build(&new_context(), target).unwrap(), Format::Binary);
            let report = compiled.unwrap_or_else(|error| panic!("{example} on {target}: {error}")).kernels()
                [0]
            .report
            .unwrap();
            if report.spill_bytes + report.stack_bytes > 0 {
                spilling.lock().unwrap().push(format!("{example} on {target}: {report:?}"));
            }
        }
    });
    assert_eq!(spilling.into_inner().unwrap().join("\n"), "");
}

#[test]
fn on_hopper_and_blackwell_they_use_the_engines_and_ptxas_serialises_nothing() {
    let uses = [
        (Example::Matmul, "h100", "wgmma.mma_async"),
        (Example::Matmul, "b200", "tcgen05.mma"),
        (Example::Attention, "h100", "wgmma.mma_async"),
    ];
    for (example, name, instruction) in uses {
        let (context, target) = (new_context(), target(name));
        let ptx = text_of(&example.build(&context, &target).unwrap(), &target, Format::Assembly);
        assert_has(&ptx, &["cp.async.bulk.tensor", instruction]);
        assert!(!ptx.contains("\tmma.sync"), "{example} on {name}");
        assert_eq!(complaints_of_ptxas(target.arch(), &ptx), "");
        if name == "h100" {
            let without_waits = ptx.replace("wgmma.wait_group.sync.aligned", "//");
            assert_has(complaints_of_ptxas(target.arch(), &without_waits), &["C75"]);
        }
    }
}

fn main_loop(target: &Target, example: Example, binary: &[u8]) -> Round {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, binary).unwrap();
    let code = disassemble(target, file.path(), &example.to_string()).unwrap();
    assert!(!code.uses_the_stack());
    code.main_loop().unwrap()
}

fn our_loop(target: &Target, example: Example, module: &Module) -> Round {
    main_loop(
        target,
        example,
        Compiler::new(target).unwrap().compile(module, Format::Binary).unwrap().bytes(),
    )
}

#[test]
fn their_loops_load_16_bytes_well_ahead_and_waste_no_transaction() {
    in_parallel(&GPUS, |_, name| {
        let (context, target) = (new_context(), target(name));
        for example in EXAMPLES {
            let module = example.build(&context, &target).unwrap();
            let round = our_loop(&target, example, &module);
            assert!(
                round.loads_16_bytes_each() && round.overlap().is_none_or(|share| share >= 0.5),
                "{example} on {name}: {}",
                round.0.join("; ")
            );
            let profiled = Device::simulator()
                .with_final_code()
                .with_profile()
                .load(&Compiler::new(&target).unwrap(), &module)
                .unwrap();
            let traffic = Case::traffic_of_a_step(example, &target, &profiled).unwrap();
            assert!(
                traffic.iter().all(|&[count, least]| count == least && count > 0),
                "{example} on {name}: {traffic:?}"
            );
        }
    });
}

#[test]
fn their_loops_are_no_longer_than_after_llvms_own_pipeline() {
    // How many waits a loop has depends on the order in which the scheduler happens to put its loads, and how many moves
    // of descriptors on the registers that ptxas happens to choose.
    let cost = |Round(all)| {
        let chance = if all.iter().any(|it| it.contains("gdesc")) { "UMOV" } else { "s_wait" };
        Round(all.into_iter().filter(|it| !it.starts_with(chance)).collect()).cost()
    };
    let lengths = std::sync::Mutex::new(Vec::new());
    in_parallel(&GPUS, |_, name| {
        let (context, target, file) = (new_context(), target(name), tempfile::NamedTempFile::new().unwrap());
        for example in EXAMPLES {
            let module = example.build(&context, &target).unwrap();
            let assembly = crate::optimiser::through_llvms_pipeline(&module, &target).1;
            let mut assembler = if target.amd().is_some() {
                llvm("llvm-mc")
            } else {
                std::process::Command::new(toolchain("nvidia/cu13/bin/ptxas"))
            };
            match target.amd() {
                Some(_) => {
                    assembler.args(["-triple=amdgcn-amd-amdhsa", "-filetype=obj", "-mcpu", target.arch()])
                }
                None => assembler.args(["-arch", target.arch()]),
            };
            output(assembler.args(["-", "-o"]).arg(file.path()), assembly);
            let theirs = main_loop(&target, example, &std::fs::read(&file).unwrap());
            lengths.lock().unwrap().push((
                example,
                name.to_string(),
                cost(our_loop(&target, example, &module)),
                cost(theirs),
            ));
        }
    });
    let lengths = lengths.into_inner().unwrap();
    assert!(lengths.iter().all(|(_, _, ours, theirs)| ours <= theirs), "{lengths:?}");
}
