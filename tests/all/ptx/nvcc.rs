//! nvcc's code is known to be right on hardware, so the simulator must give the right numbers from it.
//! The kernels are in tests/cuda. `FULL_SWEEP=1` adds a newer target, and code that is not optimised.

use crate::support::*;
use gputarget::*;
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use std::process::Command;

/// From the input to the first results.
type Reference = fn(&[i32]) -> Vec<i32>;

const LENGTH: usize = 512;

fn programs(file: &str) -> Vec<Program> {
    programs_in_orders(file, &[None, Some(1)])
}

fn programs_in_orders(file: &str, seeds: &[Option<u64>]) -> Vec<Program> {
    let [older, newer] = if file == "clusters.cu" { ["sm_90a", "sm_100a"] } else { ["sm_80", "sm_89"] };
    let forms = [(older, "-lineinfo"), (newer, "--use_fast_math"), (newer, "-G")];
    let load = |&(name, option): &(&str, &str)| {
        let (ptx, source) = (
            tempfile::NamedTempFile::new().unwrap(),
            format!("{}/tests/cuda/{file}", env!("CARGO_MANIFEST_DIR")),
        );
        let mut nvcc = Command::new(toolchain("nvidia/cu13/bin/nvcc"));
        output(nvcc.args(["-ptx", "-arch", name, option, &source, "-o"]).arg(ptx.path()), "");
        let (ptx, devices) = (
            std::fs::read(ptx).unwrap(),
            seeds.iter().map(|seed| seed.iter().copied().fold(checked(), Device::with_seed)),
        );
        let loaded = devices.map(|device| device.load_ptx(&target(name), &ptx, "in.ptx"));
        loaded.collect::<Result<Vec<_>, _>>().unwrap_or_else(|error| panic!("{name} {option}: {error}"))
    };
    forms[..if std::env::var_os("FULL_SWEEP").is_some() { forms.len() } else { 1 }]
        .iter()
        .flat_map(load)
        .collect()
}

fn inputs() -> Vec<i32> {
    let mut random = SmallRng::seed_from_u64(1);
    (0..LENGTH).map(|_| random.random_range(-999..999)).collect()
}

/// In two workgroups.
fn launch(program: &Program, kernel: &str, threads: u32) -> Result<Vec<i32>, RunError> {
    let mut given = [Argument::buffer(&inputs()), Argument::buffer(&[0_i32; LENGTH])];
    program.launch(kernel, &Launch::new([2, 1, 1], [threads, 1, 1]), &mut given)?;
    given[1].to_vec()
}

/// The results past those of the reference must be zero.
fn check(program: &Program, threads: u32, cases: &[(&str, Reference)]) {
    let mut failures = String::new();
    for (kernels, reference) in cases {
        let mut expected = reference(&inputs());
        expected.resize(LENGTH, 0);
        for kernel in kernels.split(' ') {
            match launch(program, kernel, threads) {
                Ok(found) if found == expected => {}
                Ok(found) => failures += &format!("{kernel}: {found:?} is not {expected:?}\n"),
                Err(error) => failures += &format!("{kernel}: {error}\n"),
            }
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

fn in_groups(values: &[i32], size: usize, results: impl Fn(&[i32]) -> Vec<i32>) -> Vec<i32> {
    values
        .chunks(size)
        .flat_map(|group| results(group).into_iter().chain(std::iter::repeat(0)).take(size))
        .collect()
}

fn sum<'a>(values: impl IntoIterator<Item = &'a i32>) -> i32 {
    values.into_iter().sum()
}

fn sums(values: &[i32]) -> Vec<i32> {
    vec![sum(values); values.len()]
}

fn scan(values: &[i32]) -> Vec<i32> {
    (1..=values.len()).map(|end| sum(&values[..end])).collect()
}

fn reversed(values: &[i32]) -> Vec<i32> {
    values.iter().rev().copied().collect()
}

fn sorted_by<K: Ord>(values: impl Iterator<Item = i32>, key: impl Fn(&i32) -> K) -> Vec<i32> {
    let mut values: Vec<_> = values.collect();
    values.sort_by_key(key);
    values
}

#[test]
fn cubs_block_algorithms() {
    let cases: &[(&str, Reference)] = &[
        ("reduce_by_warps reduce_raking", |x| {
            in_groups(x, 256, |x| vec![sum(x), *x.iter().max().unwrap(), sum(&x[..41])])
        }),
        ("scan_raking scan_floats scan_by_warps", |x| in_groups(x, 256, scan)),
        ("sort_ints sort_floats sort_by_merging", |x| {
            in_groups(x, 256, |x| sorted_by(x.iter().copied(), |&key| key))
        }),
        ("sort_pairs", |x| in_groups(x, 256, |x| sorted_by(0..256, |&place| -x[place as usize]))),
        ("move_vectors move_by_warps", |x| {
            in_groups(x, 256, |x| x.iter().zip(0..250).map(|(x, place)| x + place).collect())
        }),
        ("histogram_by_sorting histogram_by_atomics", |x| {
            in_groups(x, 256, |x| {
                (0..32).map(|bin| x.iter().filter(|&x| x & 31 == bin).count() as i32).collect()
            })
        }),
    ];
    programs("blocks.cu").iter().for_each(|program| check(program, 64, cases));
}

#[test]
fn cooperative_groups_atomics_barriers_and_pipelines() {
    let cases: &[(&str, Reference)] = &[
        ("sums_of_8", |x| in_groups(&x[..256], 8, sums)),
        ("sums_of_32", |x| in_groups(&x[..256], 32, sums)),
        ("sums_of_64", |x| in_groups(&x[..256], 64, sums)),
        ("scans_of_16", |x| in_groups(&x[..256], 16, scan)),
        ("scans_of_the_odd", |x| {
            in_groups(&x[..256], 32, |x| {
                (0..32).map(|own| (x[own] & 1) * sum(x[..=own].iter().filter(|&x| x & 1 == 1))).collect()
            })
        }),
        ("sums_by_label", |x| {
            in_groups(&x[..256], 32, |x| {
                x.iter().map(|own| sum(x.iter().filter(|&x| x & 3 == own & 3))).collect()
            })
        }),
        ("reverse_the_grid", |x| reversed(&x[..256])),
        ("reverse_by_group_copy reverse_by_barrier", |x| in_groups(&x[..256], 128, reversed)),
        ("columns_by_thread_pipeline columns_by_block_pipeline", |x| {
            (0..256).map(|own| sum(x[own % 128..].iter().step_by(128))).collect()
        }),
        ("atomics", |x| {
            let (x, total) = (&x[..256], sum(&x[..256]));
            let bits = x.iter().fold(0, |bits, x| bits ^ x);
            vec![total, *x.iter().min().unwrap(), (total as f32).to_bits() as i32, bits, total & 0xffff]
        }),
        ("sum_under_a_lock", |x| vec![sum(x[..256].iter().step_by(8))]),
        ("message", |x| vec![x[0]; 2]),
    ];
    let programs = programs("cooperation.cu");
    programs.iter().for_each(|program| check(program, 128, cases));
    // Without inlining, the checks cannot see that a load only feeds a compare-and-swap.
    check(
        &programs[0],
        128,
        &[("narrow_atomics", |x| {
            [*x[..256].iter().max().unwrap()].into_iter().chain([0x0102_0102; 64]).collect()
        })],
    );
}

#[test]
fn bulk_copies_and_the_shared_memory_of_a_cluster() {
    let cases: &[(&str, Reference)] = &[
        ("reverse_by_bulk_load reverse_by_bulk_store", |x| in_groups(&x[..256], 128, reversed)),
        ("reverse_all_by_loads reverse_all_by_asynchronous_stores", |x| reversed(&x[..256])),
        ("reverse_all_by_a_copy_between_them reverse_all_by_multicast", |x| reversed(&x[..256])),
        ("sum_in_the_neighbour", |x| x[..256].chunks(128).map(sum).collect()),
    ];
    programs("clusters.cu").iter().for_each(|program| check(program, 128, cases));
}

#[test]
fn cubs_scan_that_looks_back_at_other_workgroups() {
    for program in programs_in_orders("look_back.cu", &[None, Some(1), Some(2), Some(3)]) {
        for values in ["ints", "structs"] {
            let mut given = [Argument::buffer(&inputs()), Argument::buffer(&[0_i32; LENGTH])];
            for (kernel, workgroups) in [("prepare", 1), ("scan", 8)] {
                let launched = program.launch(
                    &format!("{kernel}_{values}"),
                    &Launch::new([workgroups, 1, 1], [64, 1, 1]),
                    &mut given,
                );
                launched.unwrap_or_else(|error| panic!("{error}"));
            }
            assert_eq!(given[1].to_vec::<i32>().unwrap(), scan(&inputs()), "{values}");
        }
    }
}

#[test]
fn calls_tables_the_heap_and_messages() {
    fn each(values: &[i32], result: impl Fn(i32) -> i32) -> Vec<i32> {
        values[..64].iter().copied().map(result).collect()
    }
    let cases: &[(&str, Reference)] = &[
        ("virtual_calls", |x| each(x, |x| if x & 1 == 1 { x + 7 } else { -x })),
        ("recursion", |x| each(x, |x| [0, 1, 1, 2, 3, 5, 8, 13][x as usize & 7])),
        ("structs", |x| each(x, |x| 6 + 2 * x + [10, 20, 30, 10][x as usize & 3])),
        ("tables", |x| {
            each(x, |x| match [2, 3, 5, 7, 11, 13, 17, 19][x as usize & 7] {
                prime if x & 1 == 1 => prime * prime + i32::from(b'd'),
                prime => 2 * prime + i32::from(b'v'),
            })
        }),
        ("turns", |x| each(x, |x| [1, 10, -1, -10][x as usize & 3])),
        ("bytes", |x| {
            in_groups(&x[..64], 2, |pair| {
                let [a, b] = [pair[0], pair[1]].map(|x| x.to_le_bytes().map(i32::from));
                let parts =
                    (0..4).map(|n| (a[n] - b[n]).abs().wrapping_add(((a[n] + b[n] + 1) / 2) << (8 * n)));
                vec![parts.fold(0, i32::wrapping_add); 2]
            })
        }),
    ];
    let programs = programs("language.cu");
    programs.iter().for_each(|program| check(program, 32, cases));

    let RunError::Fault(fault) = refused(launch(&programs[0], "talk", 128), &["language.cu:", "OWN != 200"])
    else {
        panic!()
    };
    assert_eq!((fault.kind, &*fault.printed), (FaultKind::Assertion, "odd 3 2.5\n"));
    let line =
        include_str!("../../cuda/language.cu").lines().position(|line| line.contains("overrun")).unwrap() + 1;
    refused(launch(&programs[0], "overrun", 32), &["out of bounds", &format!("language.cu:{line}:")]);
}
