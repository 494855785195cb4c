//! Random and mutated PTX is refused with its line, or it runs to an end or a fault. Nothing panics.
//!
//! `RANDOM_PTX` is the number of cases, and `RANDOM_PTX_SEED` the first one's seed. The `.ptx` files in the folder
//! `RANDOM_PTX_FOLDER` are mutated too. Each case lies there as `SEED.case` while it runs, and stays if it fails.

use super::{
    cases::modules,
    mutate::mutate,
    single::module,
    write::{INSIDE, LABELS, OUTSIDE, instruction, number},
};
use crate::support::*;
use gputarget::*;
use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::IndexedRandom};
use std::{fs, panic::AssertUnwindSafe, path::PathBuf};

/// Messages about the file as a whole, which name no line.
const OF_THE_FILE: [&str; 3] = ["has no kernel", "NUL bytes", "is PTX for"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    Refused,
    Faulted,
    Finished,
}

/// The error is the lines that are blamed.
fn load(ptx: &str) -> Result<Program, Vec<usize>> {
    let messages = match Device::simulator_with_step_limit(20_000).load_ptx(&target("sm_90"), ptx, "in.ptx") {
        Ok(program) => return Ok(program),
        Err(RunError::NotSimulated(names)) => names,
        Err(RunError::Load(message)) => vec![message],
        // The target or the launch bounds that it states do not exist.
        Err(RunError::Target(_)) => Vec::new(),
        Err(other) => panic!("{other:?}"),
    };
    let line = |message: &String| {
        let Some((_, rest)) = message.split_once("in.ptx:") else {
            assert!(OF_THE_FILE.iter().any(|part| message.contains(part)), "no line in: {message}");
            return None;
        };
        let line = rest.split(':').next().unwrap().parse().unwrap();
        assert!((1..=ptx.lines().count() + 1).contains(&line), "{message}");
        Some(line)
    };
    Err(messages.iter().filter_map(line).collect())
}

fn launch(random: &mut SmallRng, program: &Program) -> End {
    let kernel = *program.kernels().collect::<Vec<_>>().choose(random).unwrap();
    let argument = |parameter: &Parameter| match *parameter {
        Parameter::Scalar(element) => format!("{element}=1.5").parse().unwrap(),
        Parameter::Bytes { size, .. } if size != 8 => {
            Argument::by_value(&(0..size).map(|byte| if byte == 0 { 32 } else { 0 }).collect::<Vec<_>>())
        }
        _ => Argument::buffer(&[random.random_range(0..40_u8); 1 << 14]),
    };
    let mut given: Vec<_> = kernel.parameters.iter().map(argument).collect();
    let block = kernel.bounds.required_size.unwrap_or([*[1, 33, 64, 64].choose(random).unwrap(), 1, 1]);
    let launch = Launch::new([random.random_range(1..3), 1, 1], block).with_dynamic_shared_bytes(1 << 16);
    match program.launch(&kernel.symbol, &launch, &mut given) {
        Ok(_) => End::Finished,
        Err(RunError::Fault(_)) => End::Faulted,
        Err(RunError::Launch(_) | RunError::Target(_)) => End::Refused,
        Err(other) => panic!("{other:?}"),
    }
}

/// Random instructions on registers that hold awkward numbers, or nothing yet.
fn generated(random: &mut SmallRng) -> String {
    let mut lines: Vec<_> = (0..12).map(|_| instruction(random)).collect();
    for label in 0..LABELS {
        lines.insert(random.random_range(0..=lines.len()), format!("label{label}:"));
    }
    let first_values = (0..3).map(|n| {
        let [h, r, l] = [(); 3].map(|()| number(random));
        format!("mov.b16 %h{n}, {h}; mad.lo.u32 %r{n}, %t, {n}, {r}; mov.b64 %l{n}, {l}; setp.gt.u32 %p{n}, %t, {};", 20 * n)
    });
    module(&format!("{OUTSIDE} --- {INSIDE} {}\n{}", first_values.collect::<String>(), lines.join("\n")))
}

/// Blanks the lines that are blamed and tries again, so that much of what is left runs.
fn try_out(random: &mut SmallRng, mut ptx: String, attempts: usize, keep: impl Fn(&str)) -> End {
    for _ in 0..attempts {
        keep(&ptx);
        let blamed = match load(&ptx) {
            Ok(program) => return launch(random, &program),
            Err(blamed) => blamed,
        };
        let kept = |(line, number)| if blamed.contains(&number) { "\n" } else { line };
        ptx = ptx.split_inclusive('\n').zip(1..).map(kept).collect();
    }
    End::Refused
}

#[test]
fn any_text_is_refused_with_its_line_or_runs() {
    let setting = |name, usual: u64| std::env::var(name).map_or(usual, |value| value.parse().unwrap());
    let (first, count) = (setting("RANDOM_PTX_SEED", 0), setting("RANDOM_PTX", 1000));
    let folder = std::env::var_os("RANDOM_PTX_FOLDER").map(PathBuf::from);
    let mut paths: Vec<_> = folder
        .iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap())
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "ptx"));
    paths.sort();
    let (own, others) =
        (modules(), paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect::<Vec<_>>());

    let case = |seed: u64| {
        let random = &mut SmallRng::seed_from_u64(seed);
        let mut original =
            || if others.is_empty() || random.random() { &own } else { &others }.choose(random).unwrap();
        let (text, lender) = (original(), original());
        let (ptx, attempts) = match seed % 4 {
            0 => (generated(random), 12),
            _ => (mutate(random, text, lender), 1),
        };
        let path = folder.as_ref().map(|folder| folder.join(format!("{seed}.case")));
        let keep = |ptx: &str| path.iter().for_each(|path| fs::write(path, ptx).unwrap());
        let end = std::panic::catch_unwind(AssertUnwindSafe(|| try_out(random, ptx, attempts, keep))).ok()?;
        path.iter().for_each(|path| fs::remove_file(path).unwrap());
        Some(end)
    };
    let ends: Vec<_> = (first..first + count).map(case).collect();

    let share = |end| ends.iter().filter(|&&own| own == Some(end)).count() as u64;
    let shares = [End::Refused, End::Faulted, End::Finished].map(share);
    println!("{count} cases; refused, faulted, finished: {shares:?}");
    let failed: Vec<_> =
        (first..).zip(&ends).filter(|(_, end)| end.is_none()).map(|(seed, _)| seed).collect();
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
    assert!(count < 100 || shares.iter().all(|&share| share > count / 50), "the cases are too much alike");
}
