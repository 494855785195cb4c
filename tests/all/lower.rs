use crate::{kernels::Example, support::*};
use gputarget::*;
use melior::ir::operation::OperationLike;

const TARGETS: [&str; 3] = ["h100", "mi300x", "gfx11-generic"];

/// Compiles for each target, then simulates and compares the last argument.
#[track_caller]
pub fn gives(source: &str, threads: u32, given: &str, expected: &str) {
    for name in TARGETS {
        compile(source, name, Format::Binary).unwrap_or_else(|error| panic!("{name}: {error}\n{source}"));
        let results =
            simulate(source, name, threads, given).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(results.last().unwrap(), expected, "{name}");
    }
}

/// Each of four threads stores `%y`, which `body` computes from its own element `%x` and its id `%i`.
#[track_caller]
pub fn maps(element: &str, body: &str, given: &str, expected: &str) {
    let memref = format!("memref<4x{element}>");
    let body = format!(
        "%i = gpu.thread_id x\n%x = memref.load %m[%i] : {memref}\n{body}\nmemref.store %y, %m[%i] : {memref}"
    );
    gives(
        &gpu_kernel(&format!("%m: {memref}"), &body),
        4,
        &format!("4x{element}={given}"),
        &format!("4x{element}={expected}"),
    );
}

#[test]
fn math_that_we_lower_ourselves_is_right() {
    maps("i32", "%three = arith.constant 3 : i32\n%y = math.ipowi %three, %x : i32", "0,1,5,-1", "1,3,243,0");
    maps(
        "f32",
        "%n = arith.index_cast %i : index to i64\n%y = math.fpowi %x, %n : f32, i64",
        "2,-2,3,-2",
        "1,-2,9,-8",
    );
    maps(
        "f16",
        "%l = arith.constant -1.0 : f16\n%h = arith.constant 2.0 : f16\n%y = math.clampf %x to [%l, %h] : f16",
        "-5,0.5,3,nan",
        "-1,0.5,2,nan",
    );
    maps(
        "f64",
        "%b = math.isnormal %x : f64\n%y = arith.uitofp %b : i1 to f64",
        "1,1e-320,inf,-3",
        "1,0,0,1",
    );
    maps("i8", "%y = math.ctlz %x : i8", "0,1,-1,16", "8,7,0,3");
    maps("i64", "%z = math.cttz %i : index\n%y = arith.index_cast %z : index to i64", "0", "64,0,1,0");
    maps("bf16", "%y = math.roundeven %x : bf16", "0.5,1.5,2.5,-3.25", "0,2,2,-3");
}

#[test]
fn small_types_shuffle_and_segments_keep_apart() {
    for element in ["i8", "f16", "bf16", "i64"] {
        let shuffle = |mode, width| {
            format!(
                "%one = arith.constant 1 : i32\n%w = arith.constant {width} : i32\n%z, %valid = gpu.shuffle {mode} %x, %one, %w : {element}\n%y = arith.select %valid, %z, %x : {element}"
            )
        };
        maps(element, &shuffle("xor", 32), "1,2,3,4", "2,1,4,3");
        maps(element, &shuffle("up", 32), "1,2,3,4", "1,1,2,3");
        maps(element, &shuffle("down", 4), "1,2,3,4", "2,3,4,4");
        maps(element, &shuffle("idx", 2), "1,2,3,4", "2,2,4,4");
    }
    maps("i32", "%y, %valid = gpu.rotate %x, 1, 4 : i32", "1,2,3,4", "2,3,4,1");
    maps("f32", "%y = gpu.subgroup_broadcast %x, first_active_lane : f32", "1,2,3,4", "1,1,1,1");
}

#[test]
fn reductions_are_right_in_partial_subgroups_clusters_and_branches() {
    maps("i16", "%y = gpu.subgroup_reduce add %x : (i16) -> i16", "1,2,3,4", "10,10,10,10");
    maps(
        "f32",
        "%y = gpu.subgroup_reduce mul %x cluster(size = 2, stride = 2) : (f32) -> f32",
        "1,2,3,4",
        "3,8,3,8",
    );
    maps("f16", "%y = gpu.all_reduce maximumf %x uniform {} : (f16) -> f16", "1,7,3,4", "7,7,7,7");
    let region = |step| {
        format!(
            "%y = gpu.all_reduce %x uniform {{\n^bb(%a: i32, %b: i32):\n{step}\ngpu.yield %c : i32\n}} : (i32) -> i32"
        )
    };
    maps("i32", &region("%c = arith.xori %a, %b : i32"), "1,2,4,12", "11,11,11,11");
    maps(
        "i32",
        &region(
            "%s = arith.addi %a, %b : i32\n%one = arith.constant 1 : i32\n%c = arith.addi %s, %one : i32",
        ),
        "1,2,3,4",
        "13,13,13,13",
    );
    let odd = "%odd = arith.trunci %x : i32 to i1\n%y = scf.if %odd -> i32 {\n%s = gpu.subgroup_reduce add %x : (i32) -> i32\nscf.yield %s : i32\n} else { scf.yield %x : i32 }";
    maps("i32", odd, "1,2,5,4", "6,2,6,4");
}

#[test]
fn every_device_side_gpu_operation_compiles_or_is_refused_by_name() {
    let dimensions = [
        "thread_id",
        "block_id",
        "block_dim",
        "grid_dim",
        "global_id",
        "cluster_id",
        "cluster_dim",
        "cluster_block_id",
        "cluster_dim_blocks",
    ];
    let mut forms: Vec<String> = dimensions.map(|name| format!("%r = gpu.{name} y")).into();
    forms.extend(
        ["gpu.lane_id", "gpu.subgroup_id : index", "gpu.subgroup_size : index", "gpu.num_subgroups : index"]
            .map(|op| format!("%r = {op}")),
    );
    forms.iter_mut().for_each(|form| *form += "\nmemref.store %r, %out[] : memref<index>");
    let tile = "!gpu.mma_matrix<16x16xf16, \"COp\">";
    let load = |name, role| {
        format!(
            "%{name} = gpu.subgroup_mma_load_matrix %m[%c0, %c0] {{leadDimension = 16 : index}} : memref<16x16xf16> -> {}\n",
            tile.replace("COp", role)
        )
    };
    let store = format!(
        "gpu.subgroup_mma_store_matrix %d, %m[%c0, %c0] {{leadDimension = 16 : index}} : {tile}, memref<16x16xf16>"
    );
    forms.extend([
        "gpu.barrier".into(),
        "gpu.printf \"%d %f\\n\", %c0, %h : index, f16".into(),
        "%t = arith.cmpf oeq, %h, %h : f16\ncf.assert %t, \"is a number\"".into(),
        format!("{}{}{}%d = gpu.subgroup_mma_compute %a, %b, %c : {}, {} -> {tile}\n{store}", load("a", "AOp"), load("b", "BOp"), load("c", "COp"), tile.replace("COp", "AOp"), tile.replace("COp", "BOp")),
        format!("%c = gpu.subgroup_mma_constant_matrix %h : {tile}\n%d = gpu.subgroup_mma_elementwise addf %c, %c : ({tile}, {tile}) -> {tile}\n{store}"),
        format!("{}%e = gpu.subgroup_mma_extract_thread_local %c[%c0] : {tile} -> f16\n%d = gpu.subgroup_mma_insert_thread_local %e, %c[%c0] : f16, {tile} -> {tile}\n{store}", load("c", "COp")),
        "gpu.warp_execute_on_lane_0(%c0)[32] { memref.store %h, %m[%c0, %c0] : memref<16x16xf16> }".into(),
    ]);
    for name in ["sm_50", "h100", "mi300x", "gfx1100"] {
        for form in &forms {
            let source = gpu_kernel(
                "%out: memref<index>, %m: memref<16x16xf16>, %h: f16",
                &format!("%c0 = arith.constant 0 : index\n{form}"),
            );
            let must_compile = !form.contains("warp_execute")
                && (name == "h100" || !(form.contains("cluster") || form.contains("mma")));
            if let Err(error) = compile(&source, name, Format::Binary) {
                let message = error.to_string();
                assert!(
                    !must_compile && !matches!(error, CompileError::Llvm(_) | CompileError::Tool { .. }),
                    "{name}: {form}: {error}"
                );
                assert!(
                    message.starts_with("in.mlir:")
                        && form
                            .split([' ', '('])
                            .any(|word| word.starts_with("gpu.") && message.contains(word)),
                    "{name}: {form}: {error}"
                );
            }
        }
    }
}

#[test]
fn dynamic_shared_memory_is_sized_by_the_launch() {
    let body = "%i = gpu.thread_id x\n%c0 = arith.constant 0 : index
        %raw = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
        %s = memref.view %raw[%c0][] : memref<?xi8, #gpu.address_space<workgroup>> to memref<4xf32, #gpu.address_space<workgroup>>
        %x = memref.load %m[%i] : memref<4xf32>
        memref.store %x, %s[%i] : memref<4xf32, #gpu.address_space<workgroup>>
        gpu.barrier
        %y = memref.load %s[%c0] : memref<4xf32, #gpu.address_space<workgroup>>
        memref.store %y, %m[%i] : memref<4xf32>";
    let source = gpu_kernel("%m: memref<4xf32>", body);
    assert_has(compile(&source, "h100", Format::Assembly).unwrap().text().unwrap(), &[".extern .shared"]);
    for name in TARGETS {
        let compiled = compile(&source, name, Format::Binary).unwrap();
        assert_eq!(compiled.kernels()[0].report.unwrap().static_shared_bytes, 0);
        let (program, launch, mut given) =
            (load(&source, name).unwrap(), Launch::new([1; 3], [4, 1, 1]), arguments("4xf32=5,6,7,8"));
        refused(
            program.launch("k", &launch.with_dynamic_shared_bytes(12), &mut given),
            &["dynamic shared memory is out of bounds"],
        );
        program.launch("k", &launch.with_dynamic_shared_bytes(16), &mut given).unwrap();
        assert_eq!(given, arguments("4xf32=5"));
    }
}

#[test]
fn the_companion_dialects_lower() {
    maps(
        "f32",
        "%z = complex.create %x, %x : complex<f32>\n%w = complex.mul %z, %z : complex<f32>\n%y = complex.abs %w : complex<f32>",
        "1,2,3,0",
        "2,8,18,0",
    );
    maps(
        "i32",
        "%j = affine.apply affine_map<(d) -> (d * 3 mod 4)>(%i)\n%k = index.ceildivu %j, %j\n%l = index.add %j, %j\n%y = index.casts %l : index to i32",
        "0",
        "0,6,4,2",
    );
    maps(
        "i32",
        "%two = arith.constant 2 : i32\n%a = arith.ceildivsi %x, %two : i32\n%b = arith.floordivsi %x, %two : i32\n%y = arith.muli %a, %b : i32",
        "3,-3,4,5",
        "2,2,4,6",
    );
    maps(
        "i32",
        "%u = ub.poison : i32\n%t = arith.constant true\ncf.cond_br %t, ^next(%x : i32), ^next(%u : i32)\n^next(%y: i32):",
        "1,2,3,4",
        "1,2,3,4",
    );
    maps(
        "i32",
        "%y = scf.while (%v = %x) : (i32) -> i32 {\n%l = arith.constant 10 : i32\n%c = arith.cmpi slt, %v, %l : i32\nscf.condition(%c) %v : i32\n} do {\n^bb(%v: i32):\n%n = arith.addi %v, %v : i32\nscf.yield %n : i32\n}",
        "1,3,5,11",
        "16,12,10,11",
    );
    maps(
        "f32",
        "%s = memref.alloca() : memref<4xf32>\nmemref.store %x, %s[%i] : memref<4xf32>\n%y = memref.load %s[%i] : memref<4xf32>",
        "1,2,3,4",
        "1,2,3,4",
    );
    let vectors = "%c0 = arith.constant 0 : index\n%pad = arith.constant 10.0 : f32\n%zero = arith.constant dense<0.0> : vector<2xf32>
        %view = memref.subview %a[0, 1] [2, 2] [1, 1] : memref<2x3xf32> to memref<2x2xf32, strided<[3, 1], offset: 1>>
        %v = vector.transfer_read %view[%c0, %c0], %pad : memref<2x2xf32, strided<[3, 1], offset: 1>>, vector<2x3xf32>
        %w = math.absf %v : vector<2x3xf32>
        %rows = vector.multi_reduction <add>, %w, %zero [1] : vector<2x3xf32> to vector<2xf32>
        vector.store %rows, %out[%c0] : memref<2xf32>, vector<2xf32>";
    gives(
        &gpu_kernel("%a: memref<2x3xf32>, %out: memref<2xf32>", vectors),
        1,
        "2x3xf32=1,-2,3,4,5,6 2xf32=0",
        "2xf32=15,21",
    );
    gives(
        &gpu_kernel(
            "%a: memref<2xi32>, %b: memref<2xi32>",
            "memref.copy %a, %b : memref<2xi32> to memref<2xi32>",
        ),
        1,
        "2xi32=4,5 2xi32=0",
        "2xi32=4,5",
    );
}

#[test]
fn each_vendors_own_dialects_lower_for_it_and_are_refused_for_the_other() {
    let shared = "memref<16x16xf16, #gpu.address_space<workgroup>>";
    let nvidia = format!(
        "%c0 = arith.constant 0 : index\n%t = nvvm.read.ptx.sreg.tid.x : i32\n%v = nvgpu.ldmatrix %s[%c0, %c0] {{numTiles = 1 : i32, transpose = false}} : {shared} -> vector<1x2xf16>\nmemref.store %v, %m[] : memref<vector<1x2xf16>>"
    );
    let nvidia = gpu_kernel("%m: memref<vector<1x2xf16>>", &nvidia)
        .replace(" kernel", &format!(" workgroup(%s: {shared}) kernel"));
    let amd = gpu_kernel(
        "%m: memref<4xi32>",
        "%t = rocdl.workitem.id.x : i32\namdgpu.lds_barrier\namdgpu.raw_buffer_store %t -> %m[%t] : i32 -> memref<4xi32>, i32",
    );
    assert_has(compile(&nvidia, "h100", Format::Assembly).unwrap().text().unwrap(), &["ldmatrix"]);
    assert_has(
        compile(&amd, "gfx11-generic", Format::Assembly).unwrap().text().unwrap(),
        &["buffer_store", "s_barrier"],
    );
    refused(
        compile(&nvidia, "mi300x", Format::Assembly),
        &["in.mlir:3:", "nvvm.read.ptx.sreg.tid.x", "other vendor"],
    );
    refused(compile(&amd, "h100", Format::Assembly), &["in.mlir:2:", "rocdl.workitem.id.x", "other vendor"]);
}

pub const WITH_HOST_CODE: &str = "
    func.func private @host_only(tensor<4xf32>)
    func.func @\"fill.v2\"(%out: memref<8xf32>, %value: f32) {
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c8, %sy = %c1, %sz = %c1) {
        memref.store %value, %out[%tx] : memref<8xf32>
        gpu.terminator
      }
      return
    }";

#[test]
fn a_launch_is_outlined_with_its_block_size_from_text_or_bytecode_and_the_input_stays() {
    let context = new_context();
    let module = parse_module(&context, WITH_HOST_CODE, "in.mlir").unwrap();
    let (before, compiler) = (module.as_operation().to_string(), Compiler::new(&target("h100")).unwrap());
    let compiled = compiler.compile(&module, Format::Assembly).unwrap();
    assert_has(compiled.text().unwrap(), &[".entry fill_v2_kernel(", ".reqntid 8, 1, 1"]);
    assert_eq!(module.as_operation().to_string(), before);
    let bytecode = parse_module(&context, module.as_operation().write_bytecode(), "in.mlirbc").unwrap();
    assert_eq!(compiler.compile(&bytecode, Format::Assembly).unwrap(), compiled);
    let saved =
        parse_module(&context, format!("\u{feff}{}", WITH_HOST_CODE.replace('\n', "\r\n")), "in.mlir")
            .unwrap();
    assert_eq!(compiler.compile(&saved, Format::Assembly).unwrap(), compiled);
}

#[test]
fn memrefs_pass_as_descriptors_or_as_bare_pointers() {
    let parameters = |source: &str, abi| {
        let mut options = CompileOptions::default();
        options.memrefs = abi;
        compile_with(source, "h100", Format::Assembly, options)
            .map(|ptx| ptx.text().unwrap().matches("\t.param .").count())
    };
    assert_eq!(
        [MemRefAbi::Descriptor, MemRefAbi::BarePointer].map(|abi| parameters(WITH_HOST_CODE, abi).unwrap()),
        [6, 2]
    );
    refused(
        parameters(Example::Softmax.twin().unwrap(), MemRefAbi::BarePointer),
        &["in.mlir:3:", "static shape", "memref<?x?xf32>"],
    );
}

#[test]
fn llvm_code_written_with_no_gpu_in_mind_compiles() {
    let source = r#"
        llvm.mlir.global internal constant @"table.0"(2.0 : f32) : f32
        llvm.func @"std::twice<f32>"(%x: f32) -> f32 attributes {no_inline} {
          %g = llvm.mlir.addressof @"table.0" : !llvm.ptr
          %two = llvm.load %g : !llvm.ptr -> f32
          %y = llvm.intr.pow(%x, %two) : (f32, f32) -> f32
          llvm.return %y : f32
        }
        llvm.func @my_kernel(%p: !llvm.ptr) attributes {rocdl.kernel} { llvm.return }
        llvm.func @"my.kernel"(%p: !llvm.ptr) attributes {nvvm.kernel} {
          %one = llvm.mlir.constant(1 : i32) : i32
          %slot = llvm.alloca %one x f32 : (i32) -> !llvm.ptr
          %x = llvm.load %p : !llvm.ptr -> f32
          llvm.store volatile %x, %slot : f32, !llvm.ptr
          %v = llvm.load volatile %slot : !llvm.ptr -> f32
          %a = llvm.intr.fabs(%v) : (f32) -> f32
          %l = llvm.intr.log2(%a) : (f32) -> f32
          %e = llvm.call_intrinsic "llvm.exp2"(%l) : (f32) -> f32
          %r = llvm.call @"std::twice<f32>"(%e) : (f32) -> f32
          llvm.store %r, %p : f32, !llvm.ptr
          llvm.return
        }"#;
    for (name, symbol) in [("h100", "my_kernel_1"), ("mi300x", "my.kernel")] {
        let compiled = compile(source, name, Format::Binary).unwrap();
        assert_eq!(
            compiled.kernels().iter().map(|kernel| &*kernel.symbol).collect::<Vec<_>>(),
            ["my_kernel", symbol]
        );
        let mut given = arguments("1xf32=-4");
        load(source, name).unwrap().launch("my.kernel", &Launch::new([1; 3], [1; 3]), &mut given).unwrap();
        assert_eq!(given, arguments("1xf32=16"));
    }
}

#[test]
fn the_amd_barrier_is_fenced_and_the_wave_size_is_the_targets() {
    let ir = compile(Example::Transpose.twin().unwrap(), "gfx1100", Format::LlvmIr).unwrap();
    let words = ir
        .text()
        .unwrap()
        .split_whitespace()
        .filter(|word| ["release", "acquire", "@llvm.amdgcn.s.barrier()"].contains(word));
    assert_eq!(words.take(3).collect::<Vec<_>>(), ["release", "@llvm.amdgcn.s.barrier()", "acquire"]);
    for (name, size) in [("gfx1100", 32), ("gfx1100 wave64", 64), ("gfx10-3-generic", 32)] {
        assert_has(
            compile(Example::Softmax.twin().unwrap(), name, Format::Assembly).unwrap().text().unwrap(),
            &[&format!(".wavefront_size: {size}")],
        );
    }
}

#[test]
fn a_declared_function_keeps_its_name() {
    let body = "%x = memref.load %m[] : memref<f32>\n%y = func.call @F(%x) : (f32) -> f32\nmemref.store %y, %m[] : memref<f32>";
    let source = gpu_kernel("%m: memref<f32>", body).replace("@m {", "@m { func.func private @F(f32) -> f32");
    for (name, function) in [("h100", "@__nv_cbrtf"), ("mi300x", "@__ocml_cbrt_f32")] {
        let source = source.replace("@F", function);
        assert!(compile(&source, name, Format::Binary).is_ok());
        assert_eq!(simulate(&source, name, 1, "1xf32=27").unwrap(), ["1xf32=3"]);
    }
}

#[test]
fn a_reduction_with_its_own_region_keeps_the_order_of_threads_across_subgroups() {
    let body = "%i = gpu.thread_id x\n%x = arith.index_cast %i : index to i32
        %y = gpu.all_reduce %x uniform {\n^bb(%a: i32, %b: i32):\ncf.br ^last\n^last:\ngpu.yield %b : i32\n} : (i32) -> i32
        memref.store %y, %m[] : memref<i32>";
    gives(&gpu_kernel("%m: memref<i32>", body), 150, "1xi32=0", "1xi32=149");
}

#[test]
fn a_new_context_takes_operations_of_every_accepted_dialect_and_a_plain_one_compiles() {
    let context = new_context();
    let operations = "affine.for amdgpu.mfma arith.addi cf.br complex.add func.call gpu.barrier index.add linalg.fill \
        llvm.add math.exp memref.load nvgpu.ldmatrix nvvm.barrier0 rocdl.barrier scf.if ub.poison vector.load";
    for name in operations.split_whitespace() {
        assert!(context.is_registered_operation(name), "{name}");
    }

    let plain = melior::Context::new();
    let module = parse_module(&plain, gpu_kernel("", "gpu.barrier"), "k.mlir").unwrap();
    assert_has(text_of(&module, &target("mi300x"), Format::Assembly), &["s_barrier"]);
    assert!(!plain.is_registered_operation("linalg.fill"));
}
