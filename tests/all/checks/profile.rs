//! The profile beside the examples that the vendors' guides work through.

use super::*;
use crate::{
    kernels::{
        Example,
        cases::{Case, Version},
    },
    support::*,
};

fn profile_of(source: &str, name: &str, threads: u32, given: &mut [Argument]) -> Profile {
    let program = load_mlir(&Device::simulator().with_profile(), source, name);
    program.launch("k", &Launch::new([1; 3], [threads, 1, 1]), given).unwrap().profile.unwrap()
}

/// One subgroup, whose lanes each load or store so many words at an offset in bytes.
fn traffic(
    name: &str,
    space: AddressSpace,
    is_store: bool,
    words: u32,
    offset: impl Fn(i32) -> i32,
) -> Traffic {
    let (lanes, number, vector) =
        (target(name).subgroup_size(), space as u32, format!("vector<{words}xi32>"));
    let base = if space == AddressSpace::Global { "%global" } else { "%shared" };
    let how = format!("{{alignment = {} : i64}}", 4 * words);
    let access = match is_store {
        true => format!("llvm.store %zero, %at {how} : {vector}, !llvm.ptr<{number}>"),
        false => format!("%value = llvm.load volatile %at {how} : !llvm.ptr<{number}> -> {vector}"),
    };
    let body = format!(
        "%t = gpu.thread_id x %offset = memref.load %offsets[%t] : memref<?xi32> %zero = llvm.mlir.zero : {vector}
        %shared = llvm.mlir.addressof @tile : !llvm.ptr<3>
        %at = llvm.getelementptr {base}[%offset] : (!llvm.ptr<{number}>, i32) -> !llvm.ptr<{number}>, i8
        {access}"
    );
    let tile = "@m { llvm.mlir.global internal @tile() {addr_space = 3 : i32, alignment = 16 : i64} : !llvm.array<16384 x i8>";
    let source = gpu_kernel("%offsets: memref<?xi32>, %global: !llvm.ptr<1>", &body).replace("@m {", tile);
    let offsets: Vec<_> = (0..lanes as i32).map(offset).collect();
    let profile =
        profile_of(&source, name, lanes, &mut [Argument::buffer(&offsets), Argument::buffer(&[0_u8; 16384])]);
    let [_, own] = &profile.traffic[..] else { panic!("{profile:?}") };
    assert_eq!((own.line, own.space, own.requests, own.bytes), (5, space, 1, (4 * words * lanes).into()));
    own.clone()
}

fn counts(traffic: Traffic) -> [u64; 2] {
    assert!(traffic.is_exact);
    [traffic.transactions, traffic.ideal].map(Option::unwrap)
}

fn global(name: &str, words: u32, offset: impl Fn(i32) -> i32) -> [u64; 2] {
    counts(traffic(name, AddressSpace::Global, false, words, offset))
}

fn shared(name: &str, words: u32, offset: impl Fn(i32) -> i32) -> [u64; 2] {
    counts(traffic(name, AddressSpace::Workgroup, false, words, offset))
}

/// The CUDA C++ Best Practices Guide, "Coalesced Access to Global Memory", and Nsight Compute's sectors per request.
#[test]
fn nvidias_examples_of_global_memory() {
    assert_eq!(global("h100", 1, |lane| 4 * lane), [4, 4], "a simple access pattern");
    assert_eq!(global("h100", 1, |lane| 4 * (lane ^ 21)), [4, 4], "the same, permuted");
    assert_eq!(global("h100", 1, |lane| 4 * (lane + 1)), [5, 4], "sequential but misaligned");
    assert_eq!(global("h100", 1, |lane| 8 * lane), [8, 4], "a stride of 2, which is 50% efficient");
    assert_eq!(global("h100", 1, |lane| 32 * lane), [32, 4], "a sector for each lane, which is 12.5%");
    assert_eq!(global("h100", 1, |_| 0), [1, 1], "one word for all");
    assert_eq!([global("v100", 2, |lane| 8 * lane), global("b200", 4, |lane| 16 * lane)], [[8, 8], [16, 16]]);
}

/// The CUDA Programming Guide's figures of strided and irregular accesses, and the Best Practices Guide's C = AA^T.
#[test]
fn nvidias_examples_of_shared_memory() {
    assert_eq!([1, 2, 3].map(|stride| shared("h100", 1, |lane| 4 * stride * lane)), [[1, 1], [2, 1], [1, 1]]);
    assert_eq!(shared("h100", 1, |lane| 4 * ((13 * lane + 5) % 32)), [1, 1], "a permutation");
    assert_eq!(
        shared("h100", 1, |lane| 4 * if [3, 4, 6, 7, 9].contains(&lane) { 5 } else { lane }),
        [1, 1],
        "one word for five"
    );
    assert_eq!(shared("h100", 1, |_| 48), [1, 1], "a broadcast");
    let column =
        |pitch: i32| counts(traffic("h100", AddressSpace::Workgroup, true, 1, |lane| 4 * pitch * lane));
    assert_eq!([column(32), column(33)], [[32, 1], [1, 1]]);
}

/// Composable Kernel's "Understanding AMD GPU LDS and Bank Conflicts", and the ROCm blog's post on CK-Tile. A wave
/// reads 16 rows of an MFMA's operand, 16 bytes for each lane, in 8 phases.
#[test]
fn amds_examples_of_the_local_data_share() {
    let write = traffic("mi300x", AddressSpace::Workgroup, true, 4, |lane| 16 * lane);
    assert_eq!(counts(write), [8, 8], "the write has no conflict");
    assert_eq!(
        shared("mi300x", 4, |lane| lane % 16 * 64 + lane / 16 * 16),
        [2 * 8, 8],
        "two ways, with rows of 64 bytes"
    );
    assert_eq!(
        shared("mi300x", 4, |lane| lane % 16 * 128 + lane / 16 * 16),
        [4 * 8, 8],
        "four ways, with 128"
    );
    assert_eq!(
        shared("mi300x", 4, |lane| lane % 16 * 128 + ((lane / 16) ^ (lane % 8)) * 16),
        [8, 8],
        "none, with xor"
    );
    // ROCm Compute Profiler's example: each further lane on the first bank is one more conflict.
    for lanes in [1, 2, 20] {
        let [passes, ideal] = shared("mi250", 1, |lane| if lane < lanes { 128 * lane } else { 0 });
        assert_eq!(passes - ideal, lanes as u64 - 1);
    }
}

/// HIP's "Hardware implementation".
#[test]
fn amds_examples_of_global_memory() {
    assert_eq!(global("rx7900xtx", 1, |lane| 4 * lane), [1, 1], "a wave of RDNA fills one line");
    assert_eq!(global("mi250", 1, |lane| 4 * lane), [4, 4], "64 neighbours take as few as 4 lines");
    assert_eq!(global("mi250", 1, |lane| 256 * lane), [64, 4], "and scattered ones a line each");
}

#[test]
fn what_no_source_gives_is_absent_or_marked_as_the_least() {
    let unknown = traffic("gfx803", AddressSpace::Global, false, 1, |lane| 4 * lane);
    assert_eq!((unknown.transactions, unknown.ideal, unknown.is_exact), (None, None, false));
    let partly = traffic("mi250", AddressSpace::Workgroup, false, 2, |lane| 128 * lane);
    assert_eq!((partly.transactions, partly.ideal, partly.is_exact), (Some(64), Some(4), false));
}

#[test]
fn a_kernel_has_its_bytes_arithmetic_branches_and_bound() {
    let source = gpu_kernel(
        "%m: memref<?xf32>",
        "%t = gpu.thread_id x %c0 = arith.constant 0 : index %c40 = arith.constant 40 : index
        %x = memref.load %m[%c0] : memref<?xf32>
        %low = arith.cmpi ult, %t, %c40 : index
        scf.if %low { %y = math.fma %x, %x, %x : f32 %z = arith.addf %y, %x : f32
          %at = arith.addi %t, %c40 : index memref.store %z, %m[%at] : memref<?xf32> }",
    );
    let it = profile_of(&source, "h100", 96, &mut arguments("80xf32=1"));
    assert_eq!((it.bytes_read, it.bytes_written, it.least_bytes), (96 * 4, 40 * 4, 41 * 4));
    assert_eq!((it.branches, it.divergent_branches), (3, 1));
    assert_eq!(
        it.work.iter().map(|it| (it.is_matrix, &*it.operands, it.operations)).collect::<Vec<_>>(),
        [(false, "fp32", 120)]
    );
    assert_eq!(profile_of(&source, "sm_90", 96, &mut arguments("80xf32=1")).bound, None);
}

#[test]
fn a_matmul_counts_the_products_of_its_tiles_as_plain_and_as_final_code() {
    for (name, is_final) in [("h100", false), ("h100", true), ("mi300x", false), ("rx7900xtx", true)] {
        let (context, target, device) = (new_context(), target(name), Device::simulator().with_profile());
        let device = if is_final { device.with_final_code() } else { device };
        let program = device
            .load(&Compiler::new(&target).unwrap(), &Example::Matmul.build(&context, &target).unwrap())
            .unwrap();
        let mut case = Case::matmul(Version::Emitted, &target, [150, 72, 136]).unwrap();
        let it = program.launch("matmul", &case.launch, &mut case.arguments).unwrap().profile.unwrap();

        let [m, n, k] = [5, 6, 7].map(|index| case.arguments[index].to_vec::<u32>().unwrap()[0]);
        let tile = crate::kernels::matmul::config(&target).unwrap().workgroup_tile();
        let products: u64 = [m, n, k]
            .into_iter()
            .zip(tile)
            .map(|(size, tile)| u64::from(size.next_multiple_of(tile)))
            .product();
        assert_eq!(
            (it.work[0].is_matrix, &*it.work[0].operands, it.work[0].operations),
            (true, "fp16", 2 * products),
            "{name}"
        );
        assert_eq!(it.least_bytes, u64::from(2 * m * k + 2 * k * n + 4 * m * n));
        let chip = target.chip().unwrap();
        let times = [
            it.least_bytes as f32 / chip.memory_bandwidth_tbps.unwrap(),
            2.0 * products as f32 / chip.perf_tflops["fp16"],
        ];
        let bound = it.bound.unwrap();
        assert_eq!(
            (bound.time.as_nanos(), bound.limiter.is_some()),
            ((times[0].max(times[1]) / 1e3) as u128, times[1] > times[0])
        );
        assert!(
            it.traffic.iter().all(|line| line.file.ends_with("matmul.rs") && line.transactions >= line.ideal),
            "{:?}",
            it.traffic
        );
    }
}
