//! Random kernels. `RANDOM_KERNELS=N` runs the first N seeds, and `RANDOM_KERNELS=A..B` a range of them.

mod generator;
mod operations;

use super::{launch, reference::Ty};
use crate::support::*;
use generator::{Program, THREADS};
use gputarget::*;

const SIMULATED: [&str; 10] =
    ["h100", "gfx90a", "sm_60", "gfx1100", "sm_80", "sm_90a", "mi300x", "gfx950", "gfx1201", "sm_89"];
const NVIDIA: [&str; 4] = ["h100", "sm_50", "sm_80", "sm_120"];
const AMD: [&str; 6] = ["mi300x", "gfx1201", "gfx950", "gfx803", "gfx1100", "gfx90a"];

fn compare(
    program: &Program,
    expected: &[u128],
    loaded: Result<gputarget::Program, RunError>,
) -> Result<(), String> {
    let loaded = loaded.map_err(|error| error.to_string())?;
    let results =
        launch(&loaded, &Launch::new([1; 3], [THREADS as u32, 1, 1]), &program.inputs, expected.len());
    let slots = program.outputs.iter().cycle().zip(results.into_iter().zip(expected)).enumerate();
    for (index, (&(value, ty), (got, &want))) in slots {
        if !Ty::same(ty, got & ty.mask(), want) {
            let thread = index / program.outputs.len();
            return Err(format!("%v{value} of thread {thread} is {got:#x}, not {want:#x}"));
        }
    }
    Ok(())
}

fn check(program: &Program, turn: usize) -> Result<(), String> {
    let (source, name) = (program.source(), SIMULATED[turn % SIMULATED.len()]);
    let expected = program.evaluate(target(name).subgroup_size() as usize);
    for (loaded, what) in [(load(&source, name), "as lowered"), (load_final(&source, name), "as final code")]
    {
        compare(program, &expected, loaded).map_err(|problem| format!("{what} on {name}: {problem}"))?;
    }
    for (index, name) in [NVIDIA[turn % NVIDIA.len()], AMD[turn % AMD.len()]].into_iter().enumerate() {
        let level = if (turn / 12 + index).is_multiple_of(3) { OptLevel::O0 } else { OptLevel::O3 };
        compile_with(&source, name, Format::Binary, options(|o| o.opt_level = level))
            .map_err(|error| format!("{name} at {level:?}: {error}"))?;
    }
    Ok(())
}

#[test]
fn random_kernels_agree_with_plain_rust_and_assemble() {
    let wanted = std::env::var("RANDOM_KERNELS").unwrap_or("24".into());
    let (first, end) = wanted.split_once("..").unwrap_or(("0", &wanted));
    let mut seeds: Vec<u64> = (first.parse().unwrap()..end.parse().unwrap()).collect();
    // These reach a hidden uniform value in vector registers, a vector of one element and the sign of a bf16.
    seeds.extend([240, 513, 525].into_iter().filter(|_| wanted == "24"));
    check_each(&seeds, check);
}

pub fn check_on(gpu: &Device, target: &Target) {
    check_each(&Vec::from_iter(0..500), |program, _| {
        let context = new_context();
        let module = parse_module(&context, program.source(), "in.mlir").unwrap();
        let expected = program.evaluate(target.subgroup_size() as usize);
        compare(program, &expected, gpu.load(&Compiler::new(target).unwrap(), &module))
    });
}

/// Leaves a file of each kernel that fails.
fn check_each(seeds: &[u64], check: impl Fn(&Program, usize) -> Result<(), String> + Sync) {
    let failed = std::sync::Mutex::new(Vec::new());
    in_parallel(seeds, |_, &seed| {
        let program = Program::random(seed);
        if let Err(problem) = check(&program, seed as usize) {
            let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("random{seed}.mlir"));
            std::fs::write(&path, program.to_file()).unwrap();
            eprintln!("{}: {problem}", path.display());
            failed.lock().unwrap().push(seed);
        }
    });
    assert_eq!(failed.into_inner().unwrap(), [0; 0]);
}
