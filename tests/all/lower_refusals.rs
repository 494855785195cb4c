//! What lowering refuses, and how it says so.

use crate::{kernels::Example, support::*};
use gputarget::{emitting::OperandKind, *};

#[test]
fn each_refusal_names_its_cause() {
    let assembly = |source: &str, name| compile(source, name, Format::Assembly);
    let transpose = Example::Transpose.twin().unwrap();
    refused(assembly("func.func @f() { return }", "h100"), &["no kernel"]);
    refused(
        assembly(&gpu_kernel("", "%x = arith.addi %a, %b : i32"), "h100"),
        &["in.mlir:2:17", "undeclared SSA value"],
    );
    refused(assembly(transpose, "mali-g715"), &["no LLVM back end", "--format spirv"]);
    refused(
        assembly(&transpose.replace("32x33", "400x33"), "h100"),
        &["static shared memory of `transpose`", "49152", "52800"],
    );
    assert!(assembly(&transpose.replace("32x33", "400x33"), "mi300x").is_ok());
    refused(assembly(&transpose.replace("32x33", "500x33"), "mi300x"), &["65536", "66000"]);
    refused(
        assembly(&transpose.replace("32, 8, 1", "32, 64, 1"), "h100"),
        &["in.mlir:6:", "@transpose", "1024", "2048"],
    );
    refused(
        assembly(&gpu_kernel("", "omp.barrier"), "h100"),
        &["in.mlir:2:1", "nothing lowers `omp.barrier`"],
    );

    let context = new_context();
    let untargeted = parse_module(&context, transpose, "in.mlir").unwrap();
    refused(
        Compiler::compile_attached(&untargeted, Format::Assembly, &CompileOptions::default()),
        &["no target", "--target"],
    );
    refused(parse_module(&context, vec![b' '; MAX_INPUT_BYTES + 1], "big.mlir"), &["big.mlir", "256 MiB"]);
    refused(parse_module(&context, "module {".repeat(100_000), "deep.mlir"), &["deep.mlir", "512 deep"]);
    let negations = format!("#map = affine_map<(d) -> ({}d)>", "- ".repeat(100_000));
    refused(parse_module(&context, negations, "deep.mlir"), &["512 deep"]);
    refused(parse_module(&context, "m\0o\0d\0", "wide.mlir"), &["UTF-8"]);
}

fn refusal(parameters: &str, body: &str, name: &str) -> LowerError {
    match compile(&gpu_kernel(parameters, body), name, Format::Mlir) {
        Err(CompileError::Lower(error)) => error,
        other => panic!("{body}: {:?}", other.map(drop)),
    }
}

#[test]
fn an_integer_of_no_bits_is_refused() {
    let body = "%none = llvm.trunc %v : i32 to i0\n llvm.store %none, %p : i0, !llvm.ptr";
    assert_has(refusal("%p: !llvm.ptr, %v: i32", body, "h100"), &["`llvm.trunc` has an integer of no bits"]);
}

#[test]
fn an_unknown_scope_or_memory_space_is_refused_and_not_guessed() {
    let atomic =
        |scope| format!("%o = llvm.atomicrmw add %p, %v syncscope(\"{scope}\") acquire : !llvm.ptr, i32");
    let parameters = "%p: !llvm.ptr, %v: i32";
    let ptx = |scope| compile(&gpu_kernel(parameters, &atomic(scope)), "h100", Format::Assembly).unwrap();
    for (amd, nvidia) in [("agent", "device"), ("workgroup-one-as", "device"), ("one-as", "")] {
        assert_eq!(ptx(amd).bytes(), ptx(nvidia).bytes(), "{amd}");
    }
    for (body, expected, found) in [
        (&*atomic("board"), OperandKind::Attribute, "`board`"),
        ("%m = memref.alloca() : memref<4xf32, \"near\">", OperandKind::AddressSpace, "\"near\""),
    ] {
        let error = refusal(parameters, body, "h100");
        assert_has(&error, &[found]);
        let LowerError::Operation { position: Some(_), cause, .. } = error else { panic!("{error:?}") };
        assert!(
            matches!(*cause, EmitError::Operand { kind, position: None, .. } if kind == expected),
            "{cause:?}"
        );
    }
}

#[test]
fn errors_tell_their_kind_and_the_targets_objection() {
    let input = |text: &str| match parse_module(&melior::Context::new(), text, "k.mlir").map(drop) {
        Err(LowerError::Input { kind, .. }) => kind,
        other => panic!("{other:?}"),
    };
    assert_eq!(input("a\0"), InputKind::Malformed);
    assert_eq!(input(&"[".repeat(600)), InputKind::Size(SizeKind::Depth));
    let size = |parameter| match refusal(parameter, "", "h100") {
        LowerError::Size { kind, .. } => kind,
        other => panic!("{other:?}"),
    };
    assert_eq!(size("%v: vector<[4]xf32>"), SizeKind::ScalableVectors);
    assert_eq!(size("%n: i20000"), SizeKind::IntegerBits);

    let source =
        "llvm.func @k() attributes {nvvm.kernel, nvvm.reqntid = array<i32: 2048, 1, 1>} { llvm.return }";
    let Err(CompileError::Lower(error)) = compile(source, "h100", Format::Mlir) else {
        panic!("it compiled")
    };
    assert_has(error.target_error().unwrap(), &["2048"]);
    assert_eq!(refusal("%n: i20000", "", "h100").target_error(), None);
}

#[test]
fn a_parallel_loop_is_refused_only_for_the_gpu_dialects_mapping() {
    let mapped = |entry: &str| {
        let bounds = "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index";
        format!(
            "{bounds}\nscf.parallel (%i) = (%c0) to (%n) step (%c1) {{ scf.reduce }} {{mapping = [{entry}]}}"
        )
    };
    let to_threads = "#gpu.loop_dim_map<processor = thread_x, map = (d) -> (d), bound = (d) -> (d)>";
    assert_has(refusal("%n: index", &mapped(to_threads), "h100"), &["a mapped scf.parallel"]);
    compile(&gpu_kernel("%n: index", &mapped("\"outer\"")), "h100", Format::Mlir).unwrap();
}

#[test]
fn a_kernel_cannot_have_the_name_of_a_functions_wrapper() {
    let source = "gpu.module @m { func.func @f() { return }
        gpu.func @_mlir_ciface_f() kernel { func.call @f() : () -> () gpu.return } }";
    refused(compile(source, "h100", Format::Assembly), &["C wrapper", "rename it"]);
}
