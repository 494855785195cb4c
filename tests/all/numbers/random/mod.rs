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

fn check(seed: u64) -> Result<(), String> {
    let (program, turn) = (Program::random(seed), seed as usize);
    let source = program.source();
    let name = SIMULATED[turn % SIMULATED.len()];
    let expected = program.evaluate(target(name).subgroup_size() as usize);
    let compare = |loaded: gputarget::Program, what: &str| {
        let results =
            launch(&loaded, &Launch::new([1; 3], [THREADS as u32, 1, 1]), &program.inputs, expected.len());
        let slots = program.outputs.iter().cycle().zip(results.into_iter().zip(&expected)).enumerate();
        for (index, (&(value, ty), (got, &want))) in slots {
            if !Ty::same(ty, got & ty.mask(), want) {
                let thread = index / program.outputs.len();
                return Err(format!(
                    "{what} on {name}: %v{value} of thread {thread} is {got:#x}, not {want:#x}"
                ));
            }
        }
        Ok(())
    };
    compare(load(&source, name).map_err(|error| format!("{name}: {error}"))?, "as lowered")?;
    let loaded = load_final(&source, name).map_err(|error| format!("final code for {name}: {error}"))?;
    compare(loaded, "as final code")?;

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
    let failed = std::sync::Mutex::new(Vec::new());
    in_parallel(&seeds, |_, &seed| {
        if let Err(problem) = check(seed) {
            let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("random{seed}.mlir"));
            std::fs::write(&path, Program::random(seed).to_file()).unwrap();
            eprintln!("{}: {problem}", path.display());
            failed.lock().unwrap().push(seed);
        }
    });
    assert_eq!(failed.into_inner().unwrap(), [0; 0]);
}
