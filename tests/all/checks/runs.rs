//! What one launch reports, and in which order its threads run.

use super::*;
use crate::support::*;

fn launch(
    device: &Device,
    source: &str,
    workgroups: u32,
    given: &mut [Argument],
) -> Result<Outcome, RunError> {
    load_mlir(device, source, "h100").launch("k", &Launch::new([workgroups, 1, 1], [64, 1, 1]), given)
}

#[test]
fn a_race_is_told_once_with_both_threads_and_its_count() {
    let source = gpu_kernel(
        "%sums: memref<64xindex>",
        "%t = gpu.thread_id x %g = gpu.global_id x\n  memref.store %g, %sums[%t] : memref<64xindex>",
    );
    let [found] = &findings(launch(&checked(), &source, 5, &mut arguments("64xindex=0")))[..] else {
        panic!()
    };
    assert_eq!(
        found.to_string(),
        "race: nothing orders two accesses at offset 0 of the buffer of argument 0 (`sums`); use atomics, or release \
         and acquire at the scope of the device (256 times)\n\
         in.mlir:3:3: thread [0, 0, 0] of workgroup [0, 0, 0] writes\n\
         in.mlir:3:3: thread [0, 0, 0] of workgroup [1, 0, 0] writes"
    );
}

#[test]
fn stores_of_one_value_are_reported_only_on_request() {
    let source = gpu_kernel(
        "%flag: memref<index>, %out: memref<?xindex>",
        "%g = gpu.global_id x %one = arith.constant 1 : index
        memref.store %one, %flag[] : memref<index>
        %seen = memref.load %flag[] : memref<index>
        memref.store %seen, %out[%g] : memref<?xindex>",
    );
    let run = |checks| {
        findings(launch(
            &Device::simulator().with_checks(checks),
            &source,
            9,
            &mut arguments("1xindex=0 576xindex=0"),
        ))
    };
    assert_eq!(run(Checks::default()), []);
    let [found] = &run(Checks::default().with_same_value_stores(true))[..] else { panic!() };
    assert_eq!((found.kind, lines(found)), (FindingKind::SameValueRace, vec![3, 3]));
}

#[test]
fn a_seed_gives_one_order_of_lanes_subgroups_and_workgroups() {
    let source = gpu_kernel(
        "%next: memref<i32>, %tickets: memref<?xi32>",
        "%g = gpu.global_id x %one = arith.constant 1 : i32
        %ticket = memref.atomic_rmw addi %one, %next[] : (i32, memref<i32>) -> i32
        memref.store %ticket, %tickets[%g] : memref<?xi32>",
    );
    let tickets = |device: Device| {
        let mut given = arguments("1xi32=0 1024xi32=0");
        launch(&device, &source, 16, &mut given).unwrap();
        given[1].to_vec::<i32>().unwrap()
    };
    let (plain, seeded) = (tickets(Device::simulator()), tickets(Device::simulator().with_seed(7)));
    assert!(plain.iter().copied().eq(0..1024));
    assert_eq!(seeded, tickets(checked().with_seed(7)));
    assert_ne!(seeded, tickets(Device::simulator().with_seed(8)));
    for (size, step) in [(32, 1), (64, 32), (1024, 64)] {
        assert!(
            seeded.chunks(size).any(|group| !group.iter().step_by(step).is_sorted()),
            "every {step} of {size}"
        );
    }
}

#[test]
fn a_long_chain_of_releases_still_orders_the_first_workgroup_before_the_last() {
    let source = gpu_kernel(
        "%count: !llvm.ptr<1>, %data: memref<index>",
        "%g = gpu.global_id x %c0 = arith.constant 0 : index %one = arith.constant 1 : i32 %last = arith.constant 383999 : i32
        %is_first = arith.cmpi eq, %g, %c0 : index
        scf.if %is_first { memref.store %c0, %data[] : memref<index> }
        %ticket = llvm.atomicrmw add %count, %one acq_rel : !llvm.ptr<1>, i32
        %is_last = arith.cmpi eq, %ticket, %last : i32
        scf.if %is_last { memref.store %g, %data[] : memref<index> }",
    );
    let run = |source: &str| findings(launch(&checked(), source, 6000, &mut arguments("1xi32=0 1xindex=0")));
    assert_eq!(run(&source), []);
    assert_eq!(run(&source.replace("acq_rel", "release")).iter().map(lines).collect::<Vec<_>>(), [[4, 7]]);
}

#[test]
fn findings_come_with_the_fault_that_follows_and_with_what_was_printed() {
    let source = gpu_kernel(
        "%m: memref<2x2xindex>",
        "%t = gpu.thread_id x %c0 = arith.constant 0 : index gpu.printf \"x\"\nmemref.store %t, %m[%c0, %t] : memref<2x2xindex>",
    );
    let Err(RunError::Findings(found)) = launch(&checked(), &source, 1, &mut arguments("2x2xindex=0")) else {
        panic!()
    };
    let fault = found.fault.as_ref().unwrap();
    assert_eq!((found.list[0].kind, found.list[0].witnesses[0].thread), (FindingKind::Index, [2, 0, 0]));
    assert_eq!((fault.kind, fault.thread, found.printed.len()), (FaultKind::OutOfBounds, [4, 0, 0], 32));
    assert_eq!(fault.position.as_ref().unwrap().to_string(), "in.mlir:3:1");
}

#[test]
fn a_fault_calls_each_kind_of_array_as_its_text_does() {
    const SHARED: &str = "memref<4xindex, #gpu.address_space<workgroup>>";
    for (attribution, allocation, r#type, name) in [
        (
            format!("workgroup(%a: {SHARED}, %tile: {SHARED})"),
            String::new(),
            SHARED,
            "the shared memory `tile`",
        ),
        (String::new(), format!("%tile = memref.alloc() : {SHARED}"), SHARED, "the shared memory `tile`"),
        (
            String::new(),
            "%tile = memref.alloca() : memref<4xindex>".into(),
            "memref<4xindex>",
            "the stack memory `tile`",
        ),
    ] {
        let source = gpu_kernel(
            "",
            &format!("{allocation}\r\n%t = gpu.thread_id x memref.store %t, %tile[%t] : {type}"),
        );
        let source = format!("\u{feff}{}", source.replace(" kernel", &format!(" {attribution} kernel")));
        refused(launch(&Device::simulator(), &source, 1, &mut []), &[name]);
    }
}

#[test]
fn an_early_return_whose_store_the_optimiser_merges_with_the_last_is_no_divergent_barrier() {
    let source = gpu_kernel(
        "%out: memref<64xindex>, %n: index",
        "%t = gpu.thread_id x %past = arith.cmpi uge, %t, %n : index
        cf.cond_br %past, ^leave, ^work
        ^leave: memref.store %n, %out[%t] : memref<64xindex> gpu.return
        ^work: gpu.barrier
        memref.store %t, %out[%t] : memref<64xindex>",
    );
    for name in TARGETS {
        let program = load_mlir(&checked().with_final_code(), &source, name);
        program.launch("k", &Launch::new([1; 3], [64, 1, 1]), &mut arguments("64xindex=0 i64=9")).unwrap();
    }
}

#[test]
fn a_ballot_may_have_the_bits_that_stand_for_an_undefined_value() {
    let ptx = ".version 7.8 .target sm_80 .address_size 64
        .entry k(.param .u64 out) { .reg .b32 %v; .reg .b64 %out; .reg .pred %p;
        mov.u32 %v, %tid.x; and.b32 %v, %v, 13; setp.ne.u32 %p, %v, 1; vote.sync.ballot.b32 %v, %p, -1;
        ld.param.u64 %out, [out]; st.global.u32 [%out], %v; }";
    let (program, mut given) =
        (checked().load_ptx(&target("a100"), ptx, "in.ptx").unwrap(), arguments("1xi32=0"));
    program.launch("k", &Launch::new([1; 3], [32, 1, 1]), &mut given).unwrap();
    assert_eq!(given[0].to_vec::<i32>().unwrap(), [0xfff5_fff5_u32.cast_signed()]);
}

#[test]
fn ptx_has_its_files_unescaped_and_its_arrays_demangled() {
    let ptx = r#".version 7.8 .target sm_80 .address_size 64 .file 1 "C:\\caf\303\251.cu"
        .entry k() { .shared .u32 _ZZ3sumE4tile; .reg .u32 %t; mov.u32 %t, %tid.x;
        .loc 1 7 3
        st.shared.u32 [_ZZ3sumE4tile], %t; }"#;
    let program = checked().load_ptx(&target("a100"), ptx, "in.ptx").unwrap();
    refused(
        program.launch("k", &Launch::new([1; 3], [2, 1, 1]), &mut []),
        &["`sum::tile`", "C:\\caf\u{e9}.cu:7:3: "],
    );
}

#[test]
fn llvm_ir_has_its_own_names_and_the_lines_of_its_debug_information() {
    let ir = r#"
        define amdgpu_kernel void @k(ptr addrspace(1) %sums) !dbg !3 {
          %t = call i32 @llvm.amdgcn.workitem.id.x(), !dbg !5
          store i32 %t, ptr addrspace(1) %sums, !dbg !6
          ret void
        }
        !llvm.dbg.cu = !{!0}
        !llvm.module.flags = !{!2}
        !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
        !1 = !DIFile(filename: "sum.hip", directory: "")
        !2 = !{i32 2, !"Debug Info Version", i32 3}
        !3 = distinct !DISubprogram(name: "k", file: !1, line: 4, unit: !0, spFlags: DISPFlagDefinition)
        !4 = distinct !DISubprogram(name: "put", file: !7, line: 90, unit: !0, spFlags: DISPFlagDefinition)
        !5 = !DILocation(line: 6, column: 3, scope: !3)
        !6 = !DILocation(line: 91, column: 5, scope: !4, inlinedAt: !5)
        !7 = !DIFile(filename: "library.h", directory: "")"#;
    let program = checked().load_llvm_ir(&Compiler::new(&target("mi300x")).unwrap(), ir.as_bytes()).unwrap();
    let launched = program.launch("k", &Launch::new([1; 3], [2, 1, 1]), &mut arguments("1xi32=0"));
    refused(launched, &["race", "(`sums`)", "sum.hip:6:3: thread [1, 0, 0]"]);
}

#[test]
fn a_difference_has_the_first_and_the_worst_element() {
    let [got, expected] = ["2x3xf32=1,nan,100.5,4.25,5,inf", "2x3xf32=1,nan,100,4,9,inf"]
        .map(|it| it.parse::<Argument>().unwrap());
    let found = got.difference_from(&expected, 0.01).unwrap().unwrap();
    assert_eq!((found.count, found.first, found.worst, found.error), (2, vec![1, 0], vec![1, 1], 4.0 / 9.0));
    assert_eq!(got.difference_from(&expected, 0.5), Ok(None));
    for (got, expected) in [
        ("1xf32=nan", "1xf32=1"),
        ("1xf32=1", "1xf32=inf"),
        ("1xi64=9007199254740993", "1xi64=9007199254740992"),
    ] {
        assert!(arguments(got)[0].difference_from(&arguments(expected)[0], 1e9).unwrap().is_some(), "{got}");
    }
    refused(got.difference_from(&arguments("6xf32=1")[0], 0.0), &["2x3xf32", "6xf32", "same type and shape"]);
    refused(got.difference_from(&expected, f64::NAN), &["zero or more"]);
}

#[test]
fn a_saved_buffer_of_8_bit_floats_is_what_is_expected_of_it() {
    let floats: Argument = "2xf8E4M3FN=1,-2".parse().unwrap();
    let saved = Argument::from_npy(&floats.to_npy()).unwrap();
    assert_eq!(floats.difference_from(&saved, 0.0), Ok(None));
    assert_eq!(floats.to_vec::<u8>().unwrap(), [0x38, 0xc0]);
    refused("1xf8E8M0FNU=-1".parse::<Argument>(), &["`-1` is no value"]);
}
