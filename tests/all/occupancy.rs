use crate::support::*;
use gputarget::*;
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use std::process::Command;

/// Reads a device and a kernel from each line, and prints the resident workgroups and the limiting factors.
const CALCULATOR: &str = r#"
#include <cstdio>
#include <cuda_occupancy.h>
int main() {
  cudaOccDeviceProp d;
  cudaOccFuncAttributes f;
  cudaOccDeviceState state;
  int threads;
  size_t shared;
  while (scanf("%d %d %d %d %d %zu %zu %zu %d %d %zu", &d.computeMajor, &d.computeMinor, &d.maxThreadsPerMultiprocessor,
               &d.regsPerBlock, &d.regsPerMultiprocessor, &d.sharedMemPerMultiprocessor, &d.sharedMemPerBlockOptin,
               &d.reservedSharedMemPerBlock, &threads, &f.numRegs, &shared) == 11) {
    d.maxThreadsPerBlock = f.maxThreadsPerBlock = 1024;
    d.warpSize = 32;
    d.numSms = 1;
    d.sharedMemPerBlock = 49152;
    f.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    f.maxDynamicSharedSizeBytes = d.sharedMemPerBlockOptin;
    cudaOccResult r;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&r, &d, &f, &state, threads, shared)) return 1;
    printf("%d %u\n", r.activeBlocksPerMultiprocessor, r.limitingFactors);
  }
}"#;

fn kernel(random: &mut SmallRng, target: &Target, registers: u32) -> ResourceUse {
    let most = target.wgp().max_workgroup_memory_bytes >> random.random_range(0..8);
    let most_threads = 1024 >> random.random_range(0..4);
    let threads = random.random_range(1..=most_threads);
    ResourceUse::new(threads, random.random_range(1..=registers), random.random_range(0..=most))
}

#[test]
fn nvidia_occupancy_equals_cuda_occupancy_h() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("occupancy");
    output(
        Command::new("c++")
            .arg("-I")
            .arg(toolchain("nvidia/cu13/include"))
            .args(["-xc++", "-", "-o"])
            .arg(&program),
        CALCULATOR,
    );

    let (mut random, mut cases, mut input) = (SmallRng::seed_from_u64(1), Vec::new(), String::new());
    for target in architectures() {
        let Some(sm) = target.nvidia().filter(|sm| sm.capability >= (3, 5)) else { continue };
        for _ in 0..200 {
            let kernel = kernel(&mut random, &target, 255);
            let (major, minor) = sm.capability;
            let device = [
                major.into(),
                minor.into(),
                sm.max_threads_per_sm,
                sm.max_registers_per_block.unwrap(),
                sm.registers_per_sm,
            ];
            let shared =
                [sm.shared_bytes_per_sm, target.wgp().max_workgroup_memory_bytes, sm.reserved_shared_bytes];
            input.extend(
                device
                    .iter()
                    .chain(&shared)
                    .chain(&[kernel.threads, kernel.registers, kernel.shared_bytes])
                    .map(|n| format!("{n} ")),
            );
            cases.push((target.clone(), kernel));
        }
    }
    let answers = output(&mut Command::new(program), input);
    assert!(cases.len() > 1000 && answers.lines().count() == cases.len());
    for ((target, kernel), answer) in cases.iter().zip(answers.lines()) {
        let (blocks, factors) = answer.split_once(' ').unwrap();
        let ours = target.occupancy(kernel).unwrap();
        let bits = [Limiter::Subgroups, Limiter::Registers, Limiter::SharedMemory, Limiter::Workgroups];
        let bit = 1 << bits.iter().position(|&limiter| limiter == ours.limiter).unwrap();
        assert_eq!(ours.workgroups.to_string(), blocks, "{target} {kernel:?}");
        assert_ne!(factors.parse::<u32>().unwrap() & bit, 0, "{target} {kernel:?}");
    }
}

#[test]
fn amd_occupancy_equals_llcs_for_the_shared_memory_that_is_allocated() {
    const CASES: usize = 30;
    let with_each_wave = |target: Target| {
        let sizes = target.wgp().subgroup_size_choices.clone();
        sizes.into_iter().map(move |size| target.clone().with_subgroup_size(size).unwrap())
    };
    let targets: Vec<_> = architectures()
        .into_iter()
        .filter(|target| target.amd().is_some())
        .flat_map(with_each_wave)
        .collect();
    assert!(targets.len() * CASES > 1000);
    in_parallel(&targets, |seed, target| {
        let mut random = SmallRng::seed_from_u64(seed as u64);
        let kernels: Vec<_> = (0..CASES).map(|i| kernel(&mut random, target, 255 >> (i % 3))).collect();
        let define = |(index, kernel): (usize, &ResourceUse)| {
            let ResourceUse { threads, registers, shared_bytes, .. } = kernel;
            let shared_bytes = shared_bytes.next_multiple_of(target.amd().unwrap().lds_granule);
            format!(
                r#"define amdgpu_kernel void @k{index}() "amdgpu-flat-work-group-size"="{threads},{threads}" "amdgpu-lds-size"="{shared_bytes}" {{
                  call void asm sideeffect "", "~{{v{registers}}},~{{s{}}}"()
                  ret void
                }}"#,
                random.random_range(0..80)
            )
        };
        let source: String = kernels.iter().enumerate().map(define).collect();
        let assembly = output(
            llvm("llc").args([
                "-mtriple=amdgcn-amd-amdhsa",
                "-mcpu",
                target.arch(),
                "-mattr",
                target.features(),
            ]),
            source,
        );
        let reports: Vec<_> = assembly.split("; Kernel info:").skip(1).collect();
        assert_eq!(reports.len(), CASES);
        for (kernel, report) in kernels.iter().zip(reports) {
            let figure = |name: &str| {
                report.split_once(name).unwrap().1.lines().next().unwrap().parse::<u32>().unwrap()
            };
            let used = ResourceUse::new(kernel.threads, figure("; NumVgprs: "), kernel.shared_bytes)
                .with_scalar_registers(figure("; TotalNumSgprs: "));
            assert_eq!(
                target.occupancy(&used).unwrap().waves_per_simd,
                Some(figure("; Occupancy: ")),
                "{target} {} {used:?}",
                target.features()
            );
        }
    });
}

#[test]
fn amd_allocates_shared_memory_in_granules() {
    for (name, granule, shared_bytes, workgroups) in [
        ("gfx600", 256, 10_900, 2),
        ("gfx803", 512, 13_000, 4),
        ("gfx942", 512, 21_800, 2),
        ("gfx950", 1280, 32_768, 4),
        ("gfx950", 1280, 32_000, 5),
        ("gfx950", 1280, 163_840, 1),
        ("gfx9-4-generic", 512, 65_536, 1),
        ("gfx1010", 512, 26_000, 5),
        ("gfx1030", 1024, 26_000, 4),
        ("gfx1100", 1024, 26_000, 4),
        ("gfx1151", 1024, 26_000, 4),
        ("gfx1201", 1024, 26_000, 4),
        ("gfx1250", 2048, 109_000, 2),
    ] {
        let target = target(name);
        let found = target.occupancy(&ResourceUse::new(64, 8, shared_bytes)).unwrap();
        assert_eq!(
            (target.amd().unwrap().lds_granule, found.workgroups, found.limiter),
            (granule, workgroups, Limiter::SharedMemory),
            "{name} {shared_bytes}"
        );
    }
}

/// Once this fails, llc can be given the size as it is above.
#[test]
fn llc_still_ignores_the_granule() {
    let source = r#"define amdgpu_kernel void @k() "amdgpu-flat-work-group-size"="256,256" "amdgpu-lds-size"="32768" { ret void }"#;
    assert_has(
        output(llvm("llc").args(["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx950"]), source),
        &["; Occupancy: 5"],
    );
    assert_eq!(target("gfx950").occupancy(&ResourceUse::new(256, 8, 32768)).unwrap().waves_per_simd, Some(4));
}

#[test]
fn occupancy_refuses_what_cannot_launch_and_what_is_unknown() {
    refused(target("h100").occupancy(&ResourceUse::new(0, 32, 0)), &["threads", "from 1 to 1024"]);
    refused(target("h100").occupancy(&ResourceUse::new(32, 256, 0)), &["registers", "255"]);
    refused(target("apple").occupancy(&ResourceUse::new(32, 32, 0)), &["no register allocation rules"]);
}

#[test]
fn each_setter_changes_its_own_field() {
    let needs = ResourceUse::new(1, 2, 3).with_scalar_registers(4);
    let changed = needs.with_threads(5).with_registers(6).with_shared_bytes(7);
    assert_eq!(changed, ResourceUse::new(5, 6, 7).with_scalar_registers(4));
    let launch = Launch::new([1; 3], [2; 3]).with_cluster([3; 3]).with_grid([4; 3]).with_block([5; 3]);
    assert_eq!(launch, Launch::new([4; 3], [5; 3]).with_cluster([3; 3]));
    let bounds = LaunchBounds::max_threads(64).with_required_size([128, 1, 1]);
    refused(target("h100").check_bounds(&bounds), &["64", "128"]);
    assert_eq!(target("h100").check_bounds(&bounds.with_max_threads(128)), Ok(()));
}
