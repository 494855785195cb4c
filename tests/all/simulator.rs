use crate::support::*;
use gputarget::*;

const TARGETS: [&str; 3] = ["sm_90", "gfx942", "gfx1100"];

/// Each thread writes eight results, from clang's own portable layer.
const C_KERNEL: &str = "
#include <gpuintrin.h>
static __gpu_local unsigned shared[128] __attribute__((loader_uninitialized));
__gpu_kernel void k(unsigned long *out) {
  unsigned thread = (__gpu_thread_id(2) * __gpu_num_threads(1) + __gpu_thread_id(1)) * __gpu_num_threads(0) + __gpu_thread_id(0);
  unsigned block = __gpu_block_id(1) * __gpu_num_blocks(0) + __gpu_block_id(0), lane = __gpu_lane_id(), x = thread * thread + block;
  unsigned long all = __gpu_lane_mask(), *own = out + 8 * (128 * block + thread);
  shared[thread] = x;
  __gpu_sync_threads();
  own[0] = shared[127 - thread];
  own[1] = lane + 100 * __gpu_num_lanes();
  own[2] = __gpu_ballot(all, x % 3 == 0);
  own[3] = __gpu_shuffle_idx_u32(all, (lane * 7 + 1) % __gpu_num_lanes(), x, __gpu_num_lanes());
  own[4] = __gpu_lane_sum_u32(all, x);
  own[5] = __gpu_lane_scan_u32(all, x);
  if (lane % 4 == 1) {
    own[6] = __gpu_lane_mask();
    own[7] = __gpu_read_first_lane_u32(__gpu_lane_mask(), x);
  }
}";

#[test]
fn kernels_that_clang_compiled_from_gpuintrin_give_the_right_results() {
    for (name, level) in TARGETS.into_iter().flat_map(|name| [(name, "-O0"), (name, "-O2")]) {
        let (target, mut clang) = (target(name), llvm("clang"));
        match target.nvidia() {
            Some(_) => clang.args([
                "--target=nvptx64-nvidia-cuda",
                "-march=sm_90",
                "-Xclang",
                "-target-feature",
                "-Xclang",
                "+ptx80",
            ]),
            None => clang.args([
                "--target=amdgcn-amd-amdhsa",
                &format!("-mcpu={name}"),
                "-Xclang",
                "-mcode-object-version=6",
            ]),
        };
        let ir = output(
            clang.args([level, "-nogpulib", "-ffreestanding", "-S", "-emit-llvm", "-xc", "-", "-o-"]),
            C_KERNEL,
        );
        let mut given = [Argument::buffer(&[0_u64; 6 * 128 * 8])];
        let program =
            Device::simulator().load_llvm_ir(&Compiler::new(&target).unwrap(), ir.as_bytes()).unwrap();
        program
            .launch("k", &Launch::new([3, 2, 1], [8, 4, 4]), &mut given)
            .unwrap_or_else(|error| panic!("{name} {level}: {error}"));

        let width = u64::from(target.subgroup_size());
        for (index, got) in (0..).zip(given[0].to_vec::<u64>().unwrap().chunks(8)) {
            let (thread, lane) = (index % 128, index % width);
            let of_lane = |other: u64| (thread - lane + other).pow(2) + index / 128;
            let mask = |test: &dyn Fn(u64) -> bool| {
                (0..width).filter(|&other| test(other)).map(|other| 1 << other).sum::<u64>()
            };
            let divergent = if lane % 4 == 1 { [mask(&|other| other % 4 == 1), of_lane(1)] } else { [0; 2] };
            let expected = [
                (127 - thread).pow(2) + index / 128,
                lane + 100 * width,
                mask(&|other| of_lane(other) % 3 == 0),
                of_lane((lane * 7 + 1) % width),
                (0..width).map(of_lane).sum(),
                (0..=lane).map(of_lane).sum(),
            ];
            assert_eq!(got, [&expected[..], &divergent].concat(), "{name} {level}, thread {index}");
        }
    }
}

/// Runs two workgroups of 70 threads, with `%i` the thread's id in the grid and `%bad` true in thread 5 of the second.
#[track_caller]
fn planted(body: &str, kind: FaultKind, thread: u32, parts: &[&str]) {
    let start = "%i = gpu.global_id x\n%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n%c75 = arith.constant 75 : index\n%bad = arith.cmpi eq, %i, %c75 : index\n%x = arith.constant 1.0 : f32";
    let source = gpu_kernel("%m: memref<75xf32>", &format!("{start}\n{}", body.replace("!shared", "memref<75xf32, #gpu.address_space<workgroup>>")))
        .replace(" kernel", " workgroup(%s: memref<75xf32, #gpu.address_space<workgroup>>) kernel")
        .replace("gpu.module @m {", "gpu.module @m { func.func @deeper(%x: f32) -> f32 { %y = func.call @deeper(%x) : (f32) -> f32\nreturn %y : f32 }");
    for name in TARGETS {
        let result = load(&source, name).unwrap().launch(
            "k",
            &Launch::new([2, 1, 1], [70, 1, 1]),
            &mut arguments("75xf32=0"),
        );
        let RunError::Fault(fault) = refused(result, parts) else { panic!("{name}: no fault") };
        assert_eq!(
            (fault.kind, &*fault.kernel, fault.workgroup, fault.thread),
            (kind, "k", [1, 0, 0], [thread, 0, 0]),
            "{name}"
        );
    }
}

#[test]
fn an_access_out_of_bounds_is_reported() {
    planted(
        "memref.store %x, %m[%i] : memref<75xf32>",
        FaultKind::OutOfBounds,
        5,
        &["write of 4 bytes at offset 300 of the buffer of argument 0", "300 bytes"],
    );
    planted(
        "memref.store %x, %s[%i] : !shared",
        FaultKind::OutOfBounds,
        5,
        &["offset 300 of the shared memory"],
    );
    let before = "%j = arith.subi %c0, %c1 : index\nscf.if %bad { %y = memref.load %m[%j] : memref<75xf32>\nmemref.store %y, %m[%c0] : memref<75xf32> }";
    planted(before, FaultKind::OutOfBounds, 5, &["read of 4 bytes at offset -4"]);
    planted(
        "%p = llvm.mlir.zero : !llvm.ptr\nscf.if %bad { llvm.store volatile %x, %p : f32, !llvm.ptr }",
        FaultKind::OutOfBounds,
        5,
        &["0x0"],
    );
}

#[test]
fn a_misaligned_access_is_reported() {
    let body = "%a = memref.extract_aligned_pointer_as_index %m : memref<75xf32> -> index\n%b = arith.addi %a, %c1 : index\n%n = arith.index_cast %b : index to i64
        %p = llvm.inttoptr %n : i64 to !llvm.ptr\nscf.if %bad { llvm.store %x, %p : f32, !llvm.ptr }";
    planted(body, FaultKind::BadAccess, 5, &["not aligned"]);
}

#[test]
fn a_barrier_that_can_never_complete_is_reported() {
    planted(
        "scf.if %bad { gpu.barrier\nmemref.store %x, %m[%c0] : memref<75xf32> } else { gpu.barrier }",
        FaultKind::Deadlock,
        0,
        &["can never complete", "thread [5, 0, 0] waits elsewhere"],
    );
}

#[test]
fn a_trap_and_a_failed_assertion_are_reported() {
    planted("scf.if %bad { \"llvm.intr.trap\"() : () -> () }", FaultKind::Trap, 5, &["trap"]);
    planted(
        "%good = arith.cmpi ne, %i, %c75 : index\ncf.assert %good, \"planted\"",
        FaultKind::Assertion,
        5,
        &["in.mlir:10", "`planted`"],
    );
}

#[test]
fn an_endless_loop_and_endless_recursion_are_reported() {
    planted(
        "cf.br ^again\n^again:\ncf.cond_br %bad, ^again, ^done\n^done:",
        FaultKind::StepLimit,
        5,
        &["step limit of 1000000"],
    );
    planted(
        "scf.if %bad { %y = func.call @deeper(%x) : (f32) -> f32\nmemref.store %y, %m[%c0] : memref<75xf32> }",
        FaultKind::StackOverflow,
        5,
        &["too deeply"],
    );
}

#[test]
fn a_thread_may_wait_for_a_later_one_and_divide_by_zero() {
    let body = "%i = gpu.thread_id x\n%n = arith.index_cast %i : index to i32\n%one = arith.constant 1 : i32
        %last = arith.constant 39 : i32\n%turn = arith.subi %last, %n : i32\n%unused = arith.divsi %one, %turn : i32
        llvm.store volatile %unused, %spare : i32, !llvm.ptr
        cf.br ^wait
      ^wait:
        %now = llvm.load volatile %p : !llvm.ptr -> i32\n%mine = arith.cmpi eq, %now, %turn : i32
        cf.cond_br %mine, ^go, ^wait
      ^go:
        %old = llvm.atomicrmw add %p, %one monotonic : !llvm.ptr, i32";
    assert_eq!(
        simulate(&gpu_kernel("%p: !llvm.ptr, %spare: !llvm.ptr", body), "sm_90", 40, "1xi32=0 1xi32=0")
            .unwrap()[0],
        "1xi32=40"
    );
}

#[test]
fn what_the_simulator_does_not_know_is_refused_by_name_before_the_run() {
    let body = r#"llvm.inline_asm has_side_effects "{ .reg .b32 r; mov.u32 r, %pm0; }", "" : () -> ()
        %width = llvm.call_intrinsic "llvm.nvvm.txq.width"(%texture) : (i64) -> i32"#;
    let names = ["`%pm0`", "`llvm.nvvm.txq.width`"];
    let error = refused(load(&gpu_kernel("%texture: i64", body), "h100"), &names);
    assert!(matches!(error, RunError::NotSimulated(_)));
    let calls_the_host =
        gpu_kernel("", "func.call @abort() : () -> ()").replace("@m {", "@m { func.func private @abort()");
    refused(load(&calls_the_host, "mi300x"), &["`abort`"]);
}

#[test]
fn arguments_and_the_launch_are_checked_before_anything_runs() {
    let source = gpu_kernel("%m: memref<2x?xf32>, %n: index", "")
        .replace("kernel {", "kernel attributes {known_block_size = array<i32: 4, 1, 1>} {");
    let program = load(&source, "h100").unwrap();
    let launch =
        |kernel, grid, block, given| program.launch(kernel, &Launch::new(grid, block), &mut arguments(given));
    let (one, four) = ([1; 3], [4, 1, 1]);
    assert!(launch("k", one, four, "2x5xf32=0 index=1").is_ok());
    refused(launch("k", one, four, "2x5xf32=0"), &["takes 2 arguments (memref<2x?xf32>, i64), not 1"]);
    for wrong in ["3x5xf32=0 index=1", "10xf32=0 index=1", "2x5xf64=0 index=1", "f32=0 index=1"] {
        refused(launch("k", one, four, wrong), &["parameter 0 of `k` is memref<2x?xf32>"]);
    }
    refused(launch("k", one, four, "2x5xf32=0 i32=1"), &["parameter 1", "the scalar i32"]);
    refused(launch("k", one, one, "2x5xf32=0 index=1"), &["workgroups of 4,1,1, not 1,1,1"]);
    refused(launch("k", [1, 70000, 1], four, "2x5xf32=0 index=1"), &["65535"]);
    refused(launch("other", one, four, ""), &["no kernel `other`", "has k"]);
}

#[test]
fn arguments_read_back_exactly_from_text_and_from_npy() {
    for text in [
        "3xf32=0.1,-0,1e-45",
        "2x2xf64=0.1,inf,nan,1e300",
        "2xf16=0.099975586,-65504",
        "2xbf16=1.5,-3",
        "3xi8=-128,0,127",
        "2xui64=0,18446744073709551615",
        "2xi1=0,1",
        "0xi32=",
    ] {
        let argument: Argument = text.parse().unwrap();
        assert_eq!(argument.to_string(), text);
        assert_eq!(Argument::from_npy(&argument.to_npy()).unwrap(), argument);
    }
    assert_eq!(" 2 X 1xF32 = 1 , 2 ".parse::<Argument>(), "2x1xf32=1,2".parse());
    refused("i8=300".parse::<Argument>(), &["`300` is no value of i8"]);
    refused("f16=1e9".parse::<Argument>(), &["no value of f16"]);
    refused("3xf32=1,2".parse::<Argument>(), &["2 values; give 3"]);
    refused("99999999999x99999999999xf32=0".parse::<Argument>(), &["does not fit"]);
}

#[test]
fn npy_files_of_either_order_are_read_and_broken_ones_refused() {
    let file = |header: &str, data: &[u8]| {
        [b"\x93NUMPY\x01\x00", &(header.len() as u16 + 1).to_le_bytes()[..], header.as_bytes(), b"\n", data]
            .concat()
    };
    let header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }";
    let data = [0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 1, 0];
    assert_eq!(Argument::from_npy(&file(header, &data)).unwrap().to_string(), "2x3xi16=1,2,3,4,5,256");
    refused(Argument::from_npy(&file(header, &data[1..])), &["11 bytes"]);
    refused(Argument::from_npy(&file(&header.replace(">i2", "<c8"), &data)), &["<c8"]);
    refused(
        Argument::from_npy(&file(&header.replace("2, 3", "9999999999999, 9999999999999, 99999"), &data)),
        &["numpy.save"],
    );
    refused(Argument::from_npy(&file(&"[".repeat(40), &data)), &["records"]);
    refused(Argument::from_npy(&file(header, &data)[..20]), &["cut short"]);
    refused(Argument::from_npy(b"1,2,3"), &["no .npy file"]);
}

#[test]
fn a_parameter_by_value_is_a_copy() {
    let source = "
      llvm.func @spoil(%own: !llvm.ptr {llvm.byval = i32}, %depth: i32) -> i32 {
        %old = llvm.load %own : !llvm.ptr -> i32
        %zero = llvm.mlir.constant(0 : i32) : i32
        %done = llvm.icmp \"eq\" %depth, %zero : i32
        llvm.cond_br %done, ^end(%old : i32), ^deeper
      ^deeper:
        %next = llvm.add %old, %depth : i32
        llvm.store %next, %own : i32, !llvm.ptr
        %last = llvm.call @spoil(%own, %zero) : (!llvm.ptr {llvm.byval = i32}, i32) -> i32
        llvm.br ^end(%last : i32)
      ^end(%result: i32):
        llvm.return %result : i32
      }
      llvm.func @k(%in: !llvm.ptr, %depth: i32, %out: !llvm.ptr) attributes {nvvm.kernel} {
        %result = llvm.call @spoil(%in, %depth) : (!llvm.ptr {llvm.byval = i32}, i32) -> i32
        llvm.store %result, %out : i32, !llvm.ptr
        llvm.return
      }";
    for name in TARGETS {
        assert_eq!(
            simulate(source, name, 1, "1xi32=5 i32=3 1xi32=0").unwrap(),
            ["1xi32=5", "i32=3", "1xi32=8"]
        );
    }
    let by_value = source.replace("%in: !llvm.ptr", "%in: !llvm.ptr {llvm.byval = i32}");
    refused(simulate(&by_value, "h100", 1, "1xi32=5 i32=3 1xi32=0"), &["parameter 0", "4 bytes"]);
    assert_eq!(simulate(&by_value, "h100", 1, "i32=5 i32=3 1xi32=0").unwrap()[2], "1xi32=8");
}

#[test]
fn a_mask_without_the_threads_own_lane_is_reported() {
    let source = gpu_kernel("%mask: i32", "nvvm.bar.warp.sync %mask : i32");
    let result = simulate(&source, "h100", 1, "i32=2");
    assert!(
        matches!(refused(result, &["own lane"]), RunError::Fault(fault) if fault.kind == FaultKind::Misuse)
    );
}

#[test]
fn signed_and_unsigned_parameters_take_integers_of_their_width() {
    let source = gpu_kernel("%x: ui8, %m: memref<ui8>", "memref.store %x, %m[] : memref<ui8>");
    assert_eq!(simulate(&source, "h100", 1, "ui8=200 1xui8=0").unwrap()[1], "1xui8=200");
}
