//! The simulator's memory and scheduling, on unoptimised and on final code.

use crate::support::*;
use gputarget::*;

const TARGETS: [&str; 3] = ["sm_90", "gfx942", "gfx1100"];

fn each_form(source: &str, check: impl Fn(&str, &Program)) {
    for name in TARGETS {
        check(name, &load(source, name).unwrap());
        check(name, &load_final(source, name).unwrap());
    }
}

fn launch(program: &Program, workgroups: u32, threads: u32, given: &str) -> Result<Vec<Argument>, RunError> {
    let mut given = arguments(given);
    program.launch("k", &Launch::new([workgroups, 1, 1], [threads, 1, 1]), &mut given).map(|_| given)
}

#[track_caller]
fn fault<T>(result: Result<T, RunError>, kind: FaultKind, parts: &[&str]) {
    let error = refused(result, parts);
    assert!(matches!(&error, RunError::Fault(fault) if fault.kind == kind), "{error}");
}

/// The kernel first finds the distance between two arrays, so no layout could keep the access from the other.
#[test]
fn an_index_that_reaches_exactly_into_another_array_is_out_of_bounds() {
    let arrays = [
        ("%a = llvm.mlir.addressof @a : !p\n%b = llvm.mlir.addressof @b : !p", 3, "the shared memory `a`"),
        ("%a = llvm.mlir.addressof @a : !p\n%b = llvm.mlir.addressof @b : !p", 1, "`a`"),
        ("%a = llvm.freeze %first : !p\n%b = llvm.freeze %second : !p", 1, "argument 0"),
    ];
    for (pointers, space, missed) in arrays {
        let source = format!(
            "!p = !llvm.ptr<{space}>
            llvm.mlir.global internal @a() {{addr_space = {space} : i32}} : !llvm.array<4 x i32>
            llvm.mlir.global internal @b() {{addr_space = {space} : i32}} : !llvm.array<4 x i32>
            llvm.func @k(%first: !llvm.ptr<1>, %second: !llvm.ptr<1>, %cell: !llvm.ptr<1>) attributes {{nvvm.kernel}} {{
              {pointers}
              %from = llvm.ptrtoint %a : !p to i64\n%to = llvm.ptrtoint %b : !p to i64
              %distance = llvm.sub %to, %from : i64
              llvm.store volatile %distance, %cell : i64, !llvm.ptr<1>
              %index = llvm.load volatile %cell : !llvm.ptr<1> -> i64
              %far = llvm.getelementptr %a[%index] : (!p, i64) -> !p, i8
              %x = llvm.mlir.constant(77 : i32) : i32
              llvm.store volatile %x, %far : i32, !p
              llvm.return
            }}"
        );
        for name in TARGETS {
            let result = launch(&load(&source, name).unwrap(), 1, 1, "4xi32=0 4xi32=0 1xi64=0");
            fault(result, FaultKind::OutOfBounds, &["write of 4 bytes", missed, "(at in.mlir:14:"]);
        }
    }
}

#[test]
fn no_round_index_leads_from_one_array_into_another() {
    let body = "%c0 = arith.constant 0 : index
        %a = memref.alloc() : memref<1024xi32, 3>\n%b = memref.alloc() : memref<1024xi32, 3>
        %x = memref.load %out[%c0] : memref<?xi32>
        memref.store %x, %b[%c0] : memref<1024xi32, 3>\nmemref.store %x, %a[%shared] : memref<1024xi32, 3>
        gpu.barrier
        %y = memref.load %a[%c0] : memref<1024xi32, 3>\n%z = memref.load %b[%c0] : memref<1024xi32, 3>
        memref.store %y, %out[%global] : memref<?xi32>\nmemref.store %z, %other[%c0] : memref<?xi32>";
    let source =
        gpu_kernel("%out: memref<?xi32>, %other: memref<?xi32>, %shared: index, %global: index", body);
    each_form(&source, |_, program| {
        let run = |shared: i64, global: i64| {
            launch(program, 1, 1, &format!("1024xi32=1 1024xi32=1 index={shared} index={global}"))
        };
        run(1023, 1023).unwrap();
        for index in (10..29).flat_map(|power| [1 << power, -(1 << power)]) {
            fault(run(index, 0), FaultKind::OutOfBounds, &[]);
            fault(run(0, index), FaultKind::OutOfBounds, &[]);
        }
    });
}

/// Each workgroup arrives at a counter, waits for all, and then sums what the others wrote.
const GRID_BARRIER: &str = "%id = gpu.block_id x\n%thread = gpu.thread_id x\n%count = gpu.grid_dim x
    %c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n%one = arith.constant 1 : i32
    %all = arith.index_cast %count : index to i32
    %leads = arith.cmpi eq, %thread, %c0 : index
    scf.if %leads {
      %own = arith.index_cast %id : index to i32
      memref.store %own, %values[%id] : memref<?xi32>
      %old = llvm.atomicrmw add %counter, %one release : !llvm.ptr, i32
      scf.while : () -> () {
        %now = llvm.load %counter atomic acquire {alignment = 4} : !llvm.ptr -> i32
        %waits = arith.cmpi ult, %now, %all : i32
        scf.condition(%waits)
      } do { scf.yield }
    }
    gpu.barrier
    %next = arith.addi %id, %c1 : index\n%wrapped = arith.remui %next, %count : index
    %seen = memref.load %values[%wrapped] : memref<?xi32>
    memref.store %seen, %out[%id] : memref<?xi32>";

fn grid_barrier() -> String {
    gpu_kernel("%counter: !llvm.ptr, %values: memref<?xi32>, %out: memref<?xi32>", GRID_BARRIER)
}

#[test]
fn workgroups_may_wait_for_one_another() {
    each_form(&grid_barrier(), |name, program| {
        let results = launch(program, 40, 70, "1xi32=0 40xi32=-1 40xi32=-1").unwrap();
        let expected: Vec<_> = (1..=40).map(|next| next % 40).collect();
        assert_eq!(results[2].to_vec::<i32>().unwrap(), expected, "{name}");
    });
}

/// Each workgroup waits for those after it.
#[test]
fn a_waiting_loop_may_hold_a_barrier() {
    let body = "%id = gpu.block_id x\n%thread = gpu.thread_id x\n%own = arith.index_cast %id : index to i32
        scf.while : () -> () {
          %now = llvm.load %turn atomic acquire {alignment = 4} : !llvm.ptr -> i32
          %waits = arith.cmpi ne, %now, %own : i32
          %all_wait = gpu.all_reduce or %waits uniform {} : (i1) -> i1
          scf.condition(%all_wait)
        } do { scf.yield }
        %c0 = arith.constant 0 : index\n%one = arith.constant 1 : i32
        %leads = arith.cmpi eq, %thread, %c0 : index
        scf.if %leads { %old = llvm.atomicrmw sub %turn, %one release : !llvm.ptr, i32 }";
    each_form(&gpu_kernel("%turn: !llvm.ptr", body), |name, program| {
        assert_eq!(launch(program, 2, 70, "1xi32=1").unwrap()[0].to_vec::<i32>().unwrap(), [-1], "{name}");
    });
}

#[test]
fn more_waiting_workgroups_than_the_chip_holds_are_reported() {
    // A T4 has 40 multiprocessors of 1,024 threads.
    let (program, given) = (load(&grid_barrier(), "t4").unwrap(), "1xi32=0 41xi32=0 41xi32=0");
    launch(&program, 40, 1024, given).unwrap();
    let parts = ["1 workgroups cannot start", "the chip holds only 40 at once"];
    fault(launch(&program, 41, 1024, given), FaultKind::StepLimit, &parts);
}

/// Inlining it would make 2^60 copies.
#[test]
fn a_call_tree_loads_without_being_inlined() {
    let level = |depth: u32| {
        format!(
            "func.func @f{}(%x: i32, %both: i1) -> i32 {{
               %y = func.call @f{depth}(%x, %both) : (i32, i1) -> i32
               %z = scf.if %both -> i32 {{
                 %again = func.call @f{depth}(%y, %both) : (i32, i1) -> i32\nscf.yield %again : i32
               }} else {{ %sum = arith.addi %y, %x : i32\nscf.yield %sum : i32 }}
               return %z : i32 }}\n",
            depth + 1
        )
    };
    let functions: String = (0..60).map(level).collect();
    let body = "%x = memref.load %m[] : memref<i32>\n%y = func.call @f60(%x, %both) : (i32, i1) -> i32
        memref.store %y, %m[] : memref<i32>";
    let source = gpu_kernel("%m: memref<i32>, %both: i1", body).replacen(
        "{",
        &format!("{{ func.func @f0(%x: i32, %both: i1) -> i32 {{ return %x : i32 }}\n{functions}"),
        1,
    );
    assert_eq!(simulate(&source, "sm_90", 1, "1xi32=2 i1=0").unwrap()[0], "1xi32=122");
    fault(simulate(&source, "gfx942", 1, "1xi32=2 i1=1"), FaultKind::StepLimit, &[]);
}

#[test]
fn lanes_that_part_in_a_called_function_meet_again_after_it() {
    let function = "{ func.func @count(%n: i32) -> i32 attributes {no_inline} {
        %zero = arith.constant 0 : i32\n%one = arith.constant 1 : i32
        %last = arith.cmpi eq, %n, %zero : i32
        cf.cond_br %last, ^end, ^deeper
      ^end:
        return %zero : i32
      ^deeper:
        %less = arith.subi %n, %one : i32\n%rest = func.call @count(%less) : (i32) -> i32
        %sum = arith.addi %rest, %n : i32
        return %sum : i32 }";
    let body = "%t = gpu.thread_id x\n%n = arith.index_cast %t : index to i32
        %own = func.call @count(%n) : (i32) -> i32
        %all = gpu.subgroup_reduce add %own : (i32) -> i32
        memref.store %all, %m[%t] : memref<?xi32>";
    each_form(&gpu_kernel("%m: memref<?xi32>", body).replacen("{", function, 1), |name, program| {
        let sum: i32 = (0..32).map(|n| n * (n + 1) / 2).sum();
        assert_eq!(
            launch(program, 1, 32, "32xi32=0").unwrap()[0].to_vec::<i32>().unwrap(),
            [sum; 32],
            "{name}"
        );
    });
}

/// LLVM reads the six bytes with one instruction that reads eight, and changes one byte through its word.
#[test]
fn an_access_that_the_code_generator_widened_is_in_bounds() {
    let body = "%v = llvm.load %in {alignment = 8} : !llvm.ptr -> vector<6xi8>
        llvm.store %v, %out {alignment = 8} : vector<6xi8>, !llvm.ptr
        %three = arith.constant 3 : i8
        %old = llvm.atomicrmw add %byte, %three monotonic : !llvm.ptr, i8";
    each_form(&gpu_kernel("%in: !llvm.ptr, %out: !llvm.ptr, %byte: !llvm.ptr", body), |name, program| {
        let results = launch(program, 1, 2, "6xi8=1,2,3,4,5,6 6xi8=0 1xi8=1").unwrap();
        assert_eq!(format!("{} {}", results[1], results[2]), "6xi8=1,2,3,4,5,6 1xi8=7", "{name}");
        fault(launch(program, 1, 1, "4xi8=1 6xi8=0 1xi8=1"), FaultKind::OutOfBounds, &["read", "argument 0"]);
    });
    let whole_word =
        "%x = arith.constant 7 : i32\n%old = llvm.atomicrmw _and %p, %x monotonic : !llvm.ptr, i32";
    each_form(&gpu_kernel("%p: !llvm.ptr", whole_word), |_, program| {
        fault(launch(program, 1, 1, "3xi8=0"), FaultKind::OutOfBounds, &["write of 4 bytes"]);
    });
}

#[test]
fn a_fault_names_its_place_whatever_kind_of_location_holds_it() {
    let scope = r#"#file = #llvm.di_file<"own.c" in "">
        #unit = #llvm.di_compile_unit<id = distinct[0]<>, sourceLanguage = DW_LANG_C, file = #file, isOptimized = false, emissionKind = Full>
        #own = #llvm.di_subprogram<id = distinct[1]<>, compileUnit = #unit, scope = #file, name = "k", file = #file, subprogramFlags = Definition, type = #llvm.di_subroutine_type<>>"#;
    for (function, store, place) in [
        (r#""k.py":1:1"#, r#""k.py":3:4"#, "(at k.py:3:4)"),
        ("unknown", r#""name"("k.py":3:4)"#, "(at k.py:3:4)"),
        (
            r#""k.py":1:1"#,
            r#"callsite("other.py":3:4 at callsite(unknown at "k.py":2:1))"#,
            "(at other.py:3:4)",
        ),
        (r#""k.py":1:1"#, r#"fused[unknown, "k.py":3:4, "k.py":9:9]"#, "(at k.py:3:4)"),
        (r#"fused<#own>["own.c":1:1]"#, r#""own.c":3:4"#, "(at own.c:3:4)"),
        ("unknown", "unknown", "buffer and array"),
    ] {
        let source = format!(
            "{scope}
            llvm.func @other() {{ llvm.return }}
            llvm.func @k(%p: !llvm.ptr) attributes {{nvvm.kernel}} {{
              llvm.call @other() : () -> () loc(unknown)
              llvm.store %p, %p : !llvm.ptr, !llvm.ptr loc({store})
              llvm.return
            }} loc({function})"
        );
        let error = refused(simulate(&source, "sm_90", 1, "null"), &[]).to_string();
        assert!(error.ends_with(place), "{store}: {error}");
    }
}
