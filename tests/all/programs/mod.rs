//! Host code with its kernels.

pub mod engine;
#[path = "../../../examples/programs/mod.rs"]
pub mod examples;

use crate::support::*;
use gputarget::{
    running::{Executed, MemoryKind},
    *,
};

/// Each workgroup of a cluster takes a box of a matrix to its dynamic shared memory, and prints an element.
pub const TENSOR_MAP: &str = r#"
!map = !nvgpu.tensormap.descriptor<tensor = memref<8x16xf32, 3>, swizzle = none, l2promo = none, oob = zero, interleave = none>
!barrier = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
!tile = memref<8x16xf32, #gpu.address_space<workgroup>>
func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  %c16 = arith.constant 16 : index
  %bytes = arith.constant 512 : i32
  %host = memref.alloc() : memref<16x32xf32>
  affine.for %i = 0 to 16 {
    affine.for %j = 0 to 32 {
      %n = affine.apply affine_map<(i, j) -> (100 * i + j)>(%i, %j)
      %whole = arith.index_cast %n : index to i32
      %x = arith.sitofp %whole : i32 to f32
      affine.store %x, %host[%i, %j] : memref<16x32xf32>
    }
  }
  %matrix = gpu.alloc() : memref<16x32xf32>
  gpu.memcpy %matrix, %host : memref<16x32xf32>, memref<16x32xf32>
  %any = memref.cast %matrix : memref<16x32xf32> to memref<*xf32>
  %map = nvgpu.tma.create.descriptor %any box[%c8, %c16] : memref<*xf32> -> !map
  gpu.launch clusters(%cx, %cy, %cz) in (%sx = %c2, %sy = %c1, %sz = %c1) blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%w = %c1, %h = %c1, %d = %c1) dynamic_shared_memory_size %bytes {
    %zero = arith.constant 0 : index
    %size = arith.constant 512 : index
    %phase = arith.constant false
    %shared = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    %tile = memref.view %shared[%zero][] : memref<?xi8, #gpu.address_space<workgroup>> to !tile
    %barrier = nvgpu.mbarrier.create -> !barrier
    nvgpu.mbarrier.init %barrier[%zero], %c1 : !barrier
    nvgpu.mbarrier.arrive.expect_tx %barrier[%zero], %size : !barrier
    %rank = gpu.cluster_block_id x
    %row = arith.muli %rank, %c8 : index
    nvgpu.tma.async.load %map[%c16, %row], %barrier[%zero] to %tile : !map, !barrier -> !tile
    nvgpu.mbarrier.try_wait.parity %barrier[%zero], %phase, %size : !barrier
    %x = memref.load %tile[%c1, %c2] : !tile
    gpu.printf "%.0f\n", %x : f32
    gpu.terminator
  }
  return
}"#;

/// The body starts on line 2, and has `%c0` to `%c8`, `%one` and a device's `%m` of four floats.
fn host_function(parameters: &str, results: &str, body: &str) -> String {
    let constants: String = [0, 1, 2, 4, 8].map(|n| format!("%c{n} = arith.constant {n} : index ")).concat();
    format!(
        "func.func @main({parameters}) -> ({results}) {{ {constants} %one = arith.constant 1.0 : f32 %m = gpu.alloc(%c4) : memref<?xf32>\n{}\n}}",
        body.replace("LAUNCH", "gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%w = %c4, %h = %c1, %d = %c1)")
            .replace("MEMREF", "memref<?xf32>")
    )
}

fn execute(
    device: &Device,
    target: &Target,
    source: &str,
    given: &mut [Argument],
) -> (String, Result<Executed, RunError>) {
    let (context, mut printed) = (new_context(), Vec::new());
    let module = parse_module(&context, source, "in.mlir").unwrap_or_else(|error| panic!("{error}"));
    // SAFETY: the tests' host code keeps within its memory.
    let result =
        unsafe { device.execute(&Compiler::new(target).unwrap(), &module, "main", given, &mut printed) };
    (String::from_utf8(printed).unwrap(), result)
}

fn failure(body: &str, parts: &[&str]) -> RunError {
    let source = host_function("", "", &format!("{body}\nvector.print str \"went on\"\nreturn"));
    let (printed, result) = execute(&checked(), &target("mi300x"), &source, &mut []);
    assert!(!printed.contains("went on"), "{body}");
    refused(result, parts)
}

/// It registers MLIR's passes, so nothing else may run beside it.
pub fn check_examples(device: &Device, target: &Target) {
    assert!(examples::linalg::run(device, target).unwrap() < 1e-5);
    if !target.wgp().mma.is_empty() {
        assert!(examples::network::run(device, target).unwrap() < 1e-5);
    }
}

pub fn check_operations(device: &Device, target: &Target) {
    let body = r#"
        %host = memref.alloc() : memref<4xf32>
        %any = memref.cast %host : memref<4xf32> to memref<*xf32>
        gpu.host_register %any : memref<*xf32>
        %shared = gpu.alloc host_shared () : memref<f32>
        memref.store %scale, %shared[] : memref<f32>
        %first = gpu.memset async %m, %one : MEMREF, f32
        %last = scf.for %round = %c0 to %c8 step %c1 iter_args(%token = %first) -> !gpu.async.token {
          %next = gpu.launch async [%token, %first] blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%w = %c4, %h = %c1, %d = %c1) {
            %x = memref.load %m[%tx] : MEMREF
            %factor = memref.load %shared[] : memref<f32>
            %y = arith.mulf %x, %factor : f32
            memref.store %y, %m[%tx] : MEMREF
            memref.store %x, %host[%tx] : memref<4xf32>
            gpu.terminator
          }
          scf.yield %next : !gpu.async.token
        }
        gpu.wait [%last]
        %task, %promise = async.execute -> !async.value<f32> {
          %x = memref.load %host[%c2] : memref<4xf32>
          async.yield %x : f32
        }
        %before_last = async.await %promise : !async.value<f32>
        gpu.host_unregister %any : memref<*xf32>
        memref.dealloc %host : memref<4xf32>

        %longs = gpu.alloc() : memref<2x3xi64, #gpu.address_space<global>>
        %big = arith.constant -5000000000 : i64
        gpu.memset %longs, %big : memref<2x3xi64, #gpu.address_space<global>>, i64
        %middle = memref.subview %out[0, 1] [2, 3] [1, 1] : memref<2x5xi64> to memref<2x3xi64, strided<[5, 1], offset: 1>>
        gpu.memcpy %middle, %longs : memref<2x3xi64, strided<[5, 1], offset: 1>>, memref<2x3xi64, #gpu.address_space<global>>
        gpu.dealloc %longs : memref<2x3xi64, #gpu.address_space<global>>
        %flag = arith.constant true
        return %flag, %before_last, %c8 : i1, f32, index"#;
    let (source, mut given) = (
        host_function("%scale: f32, %out: memref<2x5xi64>", "i1, f32, index", body),
        arguments("f32=2 2x5xi64=0"),
    );
    assert_eq!(
        execute(device, target, &source, &mut given).1.unwrap().results,
        arguments("i1=1 f32=128 i64=8")
    );
    assert_eq!(
        given[1].to_vec::<i64>().unwrap(),
        [[0, -5_000_000_000, -5_000_000_000, -5_000_000_000, 0]; 2].concat()
    );
}

#[test]
fn the_network_and_the_linalg_program_are_right_for_both_vendors() {
    alone(|| {
        ["h100", "mi300x", "rx7900xtx"].into_iter().for_each(|name| check_examples(&checked(), &target(name)))
    });
}

#[test]
fn every_host_operation_works_with_and_without_tokens() {
    for (device, name) in
        [(checked(), "h100"), (checked(), "gfx1100"), (Device::simulator().with_final_code(), "h100")]
    {
        check_operations(&device, &target(name));
    }
}

#[test]
fn clusters_dynamic_shared_memory_and_tensor_maps_reach_the_kernel() {
    let (printed, result) = execute(&checked().with_profile(), &target("h100"), TENSOR_MAP, &mut []);
    assert_eq!((result.unwrap().profiles[0].0.as_str(), &*printed), ("main_kernel", "118\n918\n"));
    let odd = TENSOR_MAP.replace("16x32", "16x33");
    refused(
        execute(&checked(), &target("h100"), &odd, &mut []).1,
        &["in.mlir:23:", "132 bytes", "multiple of 16"],
    );
}

#[test]
fn printing_is_that_of_mlirs_own_runner() {
    let source = include_str!("printing.mlir");
    let passes = "--convert-vector-to-scf --expand-strided-metadata --lower-affine --convert-scf-to-cf --convert-vector-to-llvm \
                  --convert-math-to-libm --convert-to-llvm --reconcile-unrealized-casts";
    let lowered = output(llvm("mlir-opt").args(passes.split_whitespace()), source);
    let libraries = ["runner", "c_runner"].map(|name| {
        format!("--shared-libs={}", toolchain(&format!("llvm/lib/libmlir_{name}_utils.so")).display())
    });
    let expected = output(llvm("mlir-runner").arg("--entry-point-result=void").args(libraries), lowered);
    let plain = |text: &str| {
        text.split(' ')
            .map(|word| if word.starts_with("0x") { "ADDRESS" } else { word })
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(plain(&output(&mut command("exec - --target h100"), source)), plain(&expected));
}

#[test]
fn mistakes_with_memory_stop_the_program_and_name_their_lines() {
    use MemoryKind::*;
    let host = "%host = memref.alloc(%c4) : MEMREF\n";
    let freed = "gpu.dealloc %m : MEMREF\n";
    let longer =
        "%long = memref.reinterpret_cast %m to offset: [0], sizes: [%c8], strides: [1] : MEMREF to MEMREF\n";
    let cases: [(String, _, &[_]); 9] = [
        (
            format!("{host}{freed}gpu.memcpy %host, %m : MEMREF, MEMREF"),
            Freed,
            &["in.mlir:4:1: use after free", "allocated at in.mlir:1:", "freed at in.mlir:3:1"],
        ),
        (format!("{freed}{freed}"), Freed, &["in.mlir:3:1: double free"]),
        (
            format!("{host}memref.dealloc %host : MEMREF\ngpu.memcpy %m, %host : MEMREF, MEMREF"),
            Freed,
            &["use after free", "the host's memory"],
        ),
        (
            "%host = memref.alloc(%c8) : MEMREF\ngpu.memcpy %m, %host : MEMREF, MEMREF".into(),
            OutOfBounds,
            &["in.mlir:3:1: a copy of 8 elements to 4"],
        ),
        (
            format!("{longer}%host = memref.alloc(%c8) : MEMREF\ngpu.memcpy %long, %host : MEMREF, MEMREF"),
            OutOfBounds,
            &["a copy of 32 bytes", "it has 16"],
        ),
        (format!("{longer}gpu.memset %long, %one : MEMREF, f32"), OutOfBounds, &["a fill of 32 bytes"]),
        (
            format!("{host}gpu.memcpy %host, %m : MEMREF, MEMREF"),
            Uninitialised,
            &["in.mlir:3:1: uninitialised: offset 0 of the buffer allocated at in.mlir:1:"],
        ),
        ("memref.dealloc %m : MEMREF".into(), OtherDevice, &["`gpu.dealloc`"]),
        (format!("{host}gpu.memset %host, %one : MEMREF, f32"), OtherDevice, &["`gpu.host_register`"]),
    ];
    for (body, expected, parts) in cases {
        let error = failure(&body, parts);
        assert!(matches!(error, RunError::Memory { kind, .. } if kind == expected), "{error:?}");
    }
    let part = "%part = memref.subview %host[0] [2] [1] : MEMREF to memref<2xf32, strided<[1]>>
        %any = memref.cast %part : memref<2xf32, strided<[1]>> to memref<*xf32>\ngpu.host_register %any : memref<*xf32>";
    failure(&format!("{host}{part}\ngpu.memcpy %m, %host : MEMREF, MEMREF"), &["in.mlir:6:1: only a part"]);
    let store = |to: &str| format!("LAUNCH {{ memref.store %one, {to}[%tx] : MEMREF gpu.terminator }}");
    let error = failure(
        &format!("{freed}{}", store("%m")),
        &["use after free: a write of 4 bytes", "freed at in.mlir:2:1"],
    );
    assert!(matches!(error, RunError::Fault(fault) if fault.kind == FaultKind::UseAfterFree));
    failure(&format!("{host}{}", store("%host")), &["the host's memory", "`gpu.host_register`"]);
    let print = "LAUNCH { %x = memref.load %m[%tx] : MEMREF gpu.printf \"%f\", %x : f32 gpu.terminator }";
    assert!(matches!(failure(print, &["uninitialised", "in.mlir:2:"]), RunError::Findings(_)));
}

#[test]
fn what_cannot_run_says_why() {
    failure(
        "%no = arith.cmpi eq, %c0, %c1 : index\ncf.assert %no, \"planted\"",
        &["in.mlir:3:1: the host code fails an assertion: planted"],
    );
    failure(
        "%t = tensor.empty() : tensor<4xf32>\n%x = tensor.extract %t[%c0] : tensor<4xf32>\nvector.print %x : f32",
        &["in.mlir:2:6: `tensor.empty` has a tensor", "`one-shot-bufferize`"],
    );
    failure(
        "%id = gpu.thread_id x\nvector.print %id : index",
        &["in.mlir:2:7: nothing lowers `gpu.thread_id` in host code"],
    );
    let unranked = "%any = memref.cast %m : MEMREF to memref<*xf32>\nLAUNCH { %rank = memref.rank %any : memref<*xf32> gpu.printf \"%ld\", %rank : index gpu.terminator }";
    failure(unranked, &["in.mlir:3:1:", "pass a ranked one"]);
    let empty = "gpu.launch blocks(%bx, %by, %bz) in (%gx = %c0, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%w = %c1, %h = %c1, %d = %c1) { gpu.terminator }";
    failure(empty, &["in.mlir:2:1:", "the grid's size in x"]);
    let lowered = "module attributes {gpu.container_module} { gpu.module @m { llvm.func @k(%a: i64, %b: i64) attributes {gpu.kernel} { llvm.return } }
        func.func @main() { %n = arith.constant 1 : index
        gpu.launch_func @m::@k blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%n : index) return } }";
    for (source, parts) in [
        (
            "func.func private @absent()\nfunc.func @main() { call @absent() : () -> () return }",
            ["in.mlir:1:1:", "nothing defines `absent`"],
        ),
        ("func.func @other() { return }", ["no host function `main`", "among other"]),
        (
            "func.func @main(%a: f32) { %v = vector.broadcast %a : f32 to vector<100000xf32> return }",
            ["100000 elements", "the limit is 32768"],
        ),
        ("func.func @main(%n: i32) { return }", ["`main` takes 1 arguments", "i32"]),
        (
            &host_function("", "memref<?xf32>", "return %m : MEMREF"),
            ["returns memref<?xf32>", "only numbers"],
        ),
        (lowered, ["in.mlir:3:9: the launch passes (i64)", "takes (i64, i64)"]),
    ] {
        refused(execute(&checked(), &target("h100"), source, &mut []).1, &parts);
    }
}

#[test]
fn the_command_prints_in_order_and_ends_with_the_results() {
    let body = "vector.print str \"before\\n\"\nLAUNCH { gpu.printf \"%d \", %x : i32 gpu.terminator }\nvector.print %x : i32\nreturn %one : f32";
    let source = host_function("%x: i32", "f32", body).replace("@main", "@start");
    for flags in ["--target h100", "--target mi300x --check --final"] {
        let printed = output(
            &mut command(&format!("exec - --entry start --arg i32=7 {flags}")),
            format!("\u{feff}{}", source.replace('\n', "\r\n")),
        );
        assert_eq!(printed, "before\n7 7 7 7 7\nf32=1\n");
    }
    let racing = host_function(
        "",
        "",
        "LAUNCH { %n = arith.index_cast %tx : index to i32 %x = arith.sitofp %n : i32 to f32\nmemref.store %x, %m[%c0] : MEMREF gpu.terminator }\nreturn",
    );
    let ran = run(&mut command("exec - --target h100 --check"), racing);
    assert_eq!(ran.code, Some(1));
    assert_has(ran.err, &["race", "<stdin>:3:1:", "3 | memref.store"]);
    let crash = run(
        &mut command("exec - --target h100"),
        host_function("", "f32", "%x = memref.load %m[%c0] : MEMREF\nreturn %x : f32"),
    );
    assert_eq!(crash.code, Some(1));
    assert_has(crash.err, &["a bad memory access while running `main`", "host code runs natively"]);
    assert_has(
        run(&mut command("exec - --target h100"), gpu_kernel("", "")).err,
        &["no host function `main`", "`gputarget run`"],
    );
}

#[test]
fn the_command_needs_no_dialect_that_the_input_lacks() {
    let source = "func.func @main(%a: memref<2xi8>, %b: memref<2xi8>) {
        %m = gpu.alloc() : memref<2xi8, 1>
        gpu.memcpy %m, %a : memref<2xi8, 1>, memref<2xi8>
        gpu.memcpy %b, %m : memref<2xi8>, memref<2xi8, 1>
        return }";
    assert_eq!(
        output(&mut command("exec - --target h100 --arg 2xi8=1,2 --arg 2xi8=0"), source),
        "2xi8=1,2\n2xi8=1,2\n"
    );
}

#[test]
fn a_global_is_one_variable_for_the_host_and_its_launches() {
    let (get, kind) = ("memref.get_global @w : memref<4xf32>", "memref<4xf32>");
    let double = format!(
        "LAUNCH {{ %own = {get} %x = memref.load %own[%tx] : {kind} %y = arith.addf %x, %x : f32 memref.store %y, %own[%tx] : {kind} gpu.terminator }}"
    );
    let body = format!(
        "{double}\n{double}\n%all = {get}\n%heap = memref.alloc() : {kind}\nmemref.copy %all, %heap : {kind} to {kind}
         %more = memref.realloc %heap : {kind} to memref<8xf32>\n%last = memref.load %more[%c2] : memref<8xf32>\nreturn %last : f32"
    );
    let source = format!("memref.global @w : {kind} = dense<3.0>\n{}", host_function("", "f32", &body));
    assert_eq!(
        execute(&checked(), &target("h100"), &source, &mut []).1.unwrap().results,
        arguments("f32=12")
    );
    let body = format!(
        "%all = {get}\n%any = memref.cast %all : {kind} to memref<*xf32>\ngpu.host_register %any : memref<*xf32>
         LAUNCH {{ memref.store %one, %all[%tx] : {kind} gpu.terminator }}\nreturn"
    );
    let source = format!("memref.global constant @w : {kind} = dense<3.0>\n{}", host_function("", "", &body));
    refused(
        execute(&checked(), &target("h100"), &source, &mut []).1,
        &["registered at in.mlir:5:1 changes a constant"],
    );
}

#[test]
fn memory_from_another_allocator_may_have_an_address_that_was_freed() {
    let body =
        "%n = arith.constant 1 : i64\n%bytes = arith.constant 5000 : i64\n%many = arith.constant 100 : index
        scf.for %i = %c0 to %many step %c1 {
          %own = memref.alloc() : memref<5000xi8>
          memref.dealloc %own : memref<5000xi8>
          %other = llvm.call @calloc(%n, %bytes) : (i64, i64) -> !llvm.ptr
          llvm.call @free(%other) : (!llvm.ptr) -> ()
        }\nreturn %one : f32";
    let source = format!(
        "llvm.func @calloc(i64, i64) -> !llvm.ptr\nllvm.func @free(!llvm.ptr)\n{}",
        host_function("", "f32", body)
    );
    assert_eq!(output(&mut command("exec - --target h100 -O 0"), source), "f32=1\n");
}

#[test]
fn a_long_loop_of_launches_and_copies_needs_no_more_stack() {
    let body = "%host = memref.alloc(%c4) : MEMREF\n%n = arith.constant 20000 : index\ngpu.memset %m, %one : MEMREF, f32
        scf.for %i = %c0 to %n step %c1 {
          LAUNCH { %x = memref.load %m[%tx] : MEMREF %y = arith.addf %x, %one : f32 memref.store %y, %m[%tx] : MEMREF gpu.terminator }
          gpu.memcpy %host, %m : MEMREF, MEMREF
        }
        %x = memref.load %host[%c2] : MEMREF\nreturn %x : f32";
    let work = || {
        execute(&Device::simulator(), &target("h100"), &host_function("", "f32", body), &mut [])
            .1
            .unwrap()
            .results
    };
    let results = std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(1 << 20).spawn_scoped(scope, work).unwrap().join()
    });
    assert_eq!(results.unwrap(), arguments("f32=20001"));
}
