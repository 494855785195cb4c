//! Forms of `arith`, `memref` and `vector` operations that upstream lowers wrongly for a GPU, or not at all.

use crate::{
    lower::{gives, maps},
    support::*,
};
use gputarget::*;

#[test]
fn truncation_keeps_its_rounding_mode() {
    let body = |mode| format!("%h = arith.truncf %x {mode} : f32 to f16\n%y = arith.extf %h : f16 to f32");
    for (mode, expected) in [
        ("downward", "2048,-2052,65504,0"),
        ("upward", "2050,-2050,inf,5.9604645e-8"),
        ("toward_zero", "2048,-2050,65504,0"),
        ("to_nearest_away", "2050,-2052,inf,0"),
        ("to_nearest_even", "2048,-2052,inf,0"),
    ] {
        maps("f32", &body(mode), "2049,-2051,1e9,1e-20", expected);
    }
}

#[test]
fn the_remainder_of_floats_is_exact() {
    let body = "%d = arith.constant 3.0 : f32\n%y = arith.remf %x, %d : f32";
    maps(
        "f32",
        body,
        "1e10,-7,1e30,3",
        &[1e10_f32, -7.0, 1e30, 3.0].map(|x| (x % 3.0).to_string()).join(","),
    );
    let code = compile(&gpu_kernel("%x: f32", body), "h100", Format::Mlir).unwrap();
    assert_has(code.text().unwrap(), &["@__nv_fmodf"]);
}

#[test]
fn an_allocation_in_workgroup_memory_is_one_shared_array() {
    const SHARED: &str = "memref<4xi32, #gpu.address_space<workgroup>>";
    for (allocate, free) in [("alloc", format!("memref.dealloc %s : {SHARED}")), ("alloca", String::new())] {
        let body = format!(
            "%s = memref.{allocate}() : {SHARED}\nmemref.store %x, %s[%i] : {SHARED}\ngpu.barrier
             %c1 = arith.constant 1 : index\n%j = arith.xori %i, %c1 : index\n%y = memref.load %s[%j] : {SHARED}\n{free}"
        );
        maps("i32", &body, "1,2,3,4", "2,1,4,3");
    }
    let dynamic = gpu_kernel("%n: index", "%s = memref.alloc(%n) : memref<?xi32, 3>");
    refused(compile(&dynamic, "h100", Format::Assembly), &["static shape", "gpu.dynamic_shared_memory"]);
}

#[test]
fn stack_scopes_and_private_attributions_lower_on_both_vendors() {
    let through_p = "memref.store %x, %p[%i] : memref<4xi32>\n%v = memref.load %p[%i] : memref<4xi32>";
    let scope = format!(
        "%y = memref.alloca_scope -> i32 {{\n%p = memref.alloca() : memref<4xi32>\n{through_p}\nmemref.alloca_scope.return %v : i32 }}"
    );
    maps("i32", &scope, "1,2,3,4", "1,2,3,4");
    let body = format!("%i = gpu.thread_id x\n{through_p}\nmemref.store %v, %m[%i] : memref<4xi32>");
    let private = gpu_kernel("%x: i32, %m: memref<4xi32>", &body)
        .replace(" kernel", " private(%p: memref<4xi32>) kernel");
    gives(&private, 3, "i32=7 4xi32=0", "4xi32=7,7,7,0");
    gives(&private.replace("private", "workgroup"), 3, "i32=7 4xi32=0", "4xi32=7,7,7,0");
}

#[test]
fn strided_copies_rows_of_vectors_and_mixed_contractions_are_right() {
    const VIEW: &str = "memref<2x2xf16, strided<[3, 1], offset: 4>>";
    let maps =
        ["(i, k)", "(k, j)", "(i, j)"].map(|result| format!("affine_map<(i, j, k) -> {result}>")).join(", ");
    let body = format!(
        r#"%c0 = arith.constant 0 : index
        %view = memref.subview %a[1, 1] [2, 2] [1, 1] : memref<3x3xf16> to {VIEW}
        memref.copy %view, %b : {VIEW} to memref<2x2xf16>
        %x = vector.load %b[%c0, %c0] : memref<2x2xf16>, vector<2x2xf16>
        %z = vector.load %c[%c0, %c0] : memref<2x2xf32>, vector<2x2xf32>
        %r = vector.contract {{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel", "reduction"]}}
          %x, %x, %z : vector<2x2xf16>, vector<2x2xf16> into vector<2x2xf32>
        vector.store %r, %c[%c0, %c0] : memref<2x2xf32>, vector<2x2xf32>"#
    );
    let source = gpu_kernel("%a: memref<3x3xf16>, %b: memref<2x2xf16>, %c: memref<2x2xf32>", &body);
    gives(
        &source,
        1,
        "3x3xf16=0,0,0,0,1,2,0,3,1000 2x2xf16=0 2x2xf32=0.5",
        "2x2xf32=7.5,2002.5,3003.5,1000006.5",
    );
}

#[test]
fn atomic_products_are_right() {
    for (kind, element) in [("mulf", "f32"), ("mulf", "f64"), ("muli", "i32")] {
        let body =
            format!("%old = memref.atomic_rmw {kind} %x, %m[] : ({element}, memref<{element}>) -> {element}");
        let source = gpu_kernel(&format!("%x: {element}, %m: memref<{element}>"), &body);
        gives(&source, 5, &format!("{element}=2 1x{element}=3"), &format!("1x{element}=96"));
    }
}

#[test]
fn an_llvm_atomic_keeps_its_scope_and_ordering_on_nvidia() {
    let ptx = |operation: &str, manner: &str| {
        let body = format!("%old = llvm.atomicrmw {operation} %p, %x {manner} : !llvm.ptr<1>, i32");
        let source = gpu_kernel("%x: i32, %p: !llvm.ptr<1>", &body);
        compile(&source, "sm_50", Format::Binary).unwrap();
        compile(&source, "h100", Format::Assembly).unwrap().text().unwrap().to_owned()
    };
    assert_has(ptx("sub", "seq_cst"), &["fence.sc.sys", "atom.sys.", ".add."]);
    assert_has(ptx("uinc_wrap", r#"syncscope("device") release"#), &[".gpu;", "atom.global.inc"]);
    assert!(!ptx("add", r#"syncscope("device") monotonic"#).contains("fence"));
    let source = gpu_kernel(
        "%x: i32, %p: !llvm.ptr<1>",
        "%old = llvm.atomicrmw sub %p, %x acq_rel : !llvm.ptr<1>, i32",
    );
    gives(&source, 4, "i32=3 1xi32=20", "1xi32=8");
}

#[test]
fn a_clustered_reduction_passes_over_absent_lanes() {
    for (cluster, expected) in [
        ("size = 4", "15,15,15,15,48,48"),
        ("size = 8", "63,63,63,63,63,63"),
        ("size = 2, stride = 4", "17,34,4,8,17,34"),
    ] {
        let body = format!(
            "%i = gpu.thread_id x\n%x = memref.load %m[%i] : memref<6xi32>
             %y = gpu.subgroup_reduce add %x cluster({cluster}) : (i32) -> i32\nmemref.store %y, %m[%i] : memref<6xi32>"
        );
        gives(
            &gpu_kernel("%m: memref<6xi32>", &body),
            6,
            "6xi32=1,2,4,8,16,32",
            &format!("6xi32={expected}"),
        );
    }
}

#[test]
fn launches_keep_their_clusters_and_their_kernels_can_be_told_apart() {
    let launch = |clusters: &str| {
        format!(
            "gpu.launch {clusters} blocks(%x, %y, %z) in (%gx = %c4, %gy = %c1, %gz = %c1) threads(%u, %v, %w) in (%su = %c1, %sv = %c1, %sw = %c1) {{
               %id = gpu.cluster_block_id x\nmemref.store %id, %m[%x] : memref<4xindex>\ngpu.terminator }}"
        )
    };
    let source = format!(
        "func.func @main(%m: memref<4xindex>) {{\n{}\n{}\n{}\nreturn }}",
        [1, 2, 4].map(|n| format!("%c{n} = arith.constant {n} : index")).join("\n"),
        launch(""),
        launch("clusters(%a, %b, %c) in (%sa = %c2, %sb = %c1, %sc = %c1)")
    );
    let (program, sizes) = (load(&source, "h100").unwrap(), Launch::new([4, 1, 1], [1; 3]));
    let mut given = arguments("4xindex=9");
    refused(program.launch("main_kernel", &sizes, &mut given), &["main_kernel_0::main_kernel"]);
    program.launch("main_kernel_0::main_kernel", &sizes, &mut given).unwrap();
    assert_eq!(given[0].to_vec::<i64>().unwrap(), [0, 1, 0, 1]);
}

#[test]
fn a_library_function_may_be_declared_by_the_input_too() {
    let body = "%e = func.call @__nv_expf(%x) : (f32) -> f32\n%y = math.exp %e : f32\nmemref.store %y, %m[] : memref<f32>";
    let source = gpu_kernel("%x: f32, %m: memref<f32>", body)
        .replace("@m {", "@m { func.func private @__nv_expf(f32) -> f32");
    assert_eq!(simulate(&source, "h100", 1, "f32=0 1xf32=0").unwrap()[1], format!("1xf32={}", 1_f32.exp()));
}

#[test]
fn what_llvm_writes_and_the_assembler_refuses_is_repaired() {
    let flushing = options(|o| o.flush_denormals = true);
    let compare = "%less = arith.cmpf olt, %x, %y : bf16\nmemref.store %less, %m[] : memref<i1>";
    compile_with(
        &gpu_kernel("%x: bf16, %y: bf16, %m: memref<i1>", compare),
        "h100",
        Format::Binary,
        flushing,
    )
    .unwrap();

    let plain = "llvm.func @k(%p: !llvm.ptr, %x: i32) attributes {nvvm.kernel} {\nllvm.store %x, %p : i32, !llvm.ptr\nllvm.return }";
    let flags = ["--ensure-debug-info-scope-on-llvm-func", "--mlir-print-debuginfo"];
    let with_lines = output(llvm("mlir-opt").args(flags), plain);
    let printing = gpu_kernel("%x: f32, %c: i1", "gpu.printf \"%f\", %x : f32\ncf.assert %c, \"c\"");
    for level in [OptLevel::O0, OptLevel::O3] {
        let options = options(|o| o.opt_level = level);
        let cubin = compile_with(&with_lines, "h100", Format::Binary, options.clone()).unwrap();
        assert_has(String::from_utf8_lossy(cubin.bytes()), &[".debug_line"]);
        compile_with(&printing, "gfx1100", Format::Binary, options).unwrap();
    }
}

#[test]
fn a_form_that_nothing_lowers_is_refused_with_its_types() {
    let body =
        "%y = vector.extract %x[%i, %i] : f32 from vector<2x4xf32>\nmemref.store %y, %m[] : memref<f32>";
    let source = gpu_kernel("%x: vector<2x4xf32>, %i: index, %m: memref<f32>", body);
    refused(compile(&source, "h100", Format::Assembly), &["vector.extract", "vector<2x4xf32>", "simpler"]);
    let shared_stack = gpu_kernel("%n: i32", "%p = llvm.alloca %n x i32 : (i32) -> !llvm.ptr<3>");
    refused(compile(&shared_stack, "h100", Format::Assembly), &["generic or private memory"]);
}

#[test]
fn an_fma_that_is_called_by_name_rounds_once_too() {
    let source = |fma: &str| {
        let body = format!(
            "%i = gpu.thread_id x\n%x = memref.load %m[%i] : memref<?xbf16>\n%y = {fma} : (bf16, bf16, bf16) -> bf16\nmemref.store %y, %m[%i] : memref<?xbf16>"
        );
        compile(&gpu_kernel("%m: memref<?xbf16>", &body), "sm_70", Format::Assembly).unwrap()
    };
    assert_eq!(
        source(r#"llvm.call_intrinsic "llvm.fma"(%x, %x, %x)"#).text(),
        source("llvm.intr.fma(%x, %x, %x)").text()
    );
}
