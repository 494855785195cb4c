use crate::{kernels::Example, support::*};
use gputarget::*;
use melior::ir::{Type, ValueLike};
use object::{Object, ObjectSymbol};

fn llvm_kernel(declarations: &str, body: &str) -> String {
    format!(
        "llvm.func @k(%p: !llvm.ptr<1>) attributes {{nvvm.kernel}} {{\n{body}\nllvm.return }}\n{declarations}"
    )
}

fn calling(function: &str) -> String {
    llvm_kernel(
        &format!("llvm.func @{function}(f32) -> f32"),
        &format!(
            "%x = llvm.load %p : !llvm.ptr<1> -> f32\n%y = llvm.call @{function}(%x) : (f32) -> f32\nllvm.store %y, %p : f32, !llvm.ptr<1>"
        ),
    )
}

#[test]
fn xlas_functions_compile_in_both_widths_on_both_vendors_at_every_level() {
    use Math::*;
    let functions =
        [Atan2, Cbrt, Cos, Erf, Exp, Expm1, Fmod, Hypot, Log, Log1p, Pow, Rsqrt, Sin, Sqrt, Tan, Tanh];
    for (name, symbol) in [("h100", "__nv_expf"), ("mi300x", "__ocml_exp_f32")] {
        let (context, target) = (new_context(), target(name));
        assert_eq!(Exp.symbol(&target, ElementType::F32, Precision::Precise).unwrap(), symbol);
        let module = kernel(&context, &target, LaunchBounds::none(), |b, [p]| {
            for first in [b.load(Type::float32(&context), p)?, b.load(Type::float64(&context), p)?] {
                let last = functions
                    .iter()
                    .try_fold(first, |x, f| b.math(*f, &[x, first][..f.signature().operands()]))?;
                b.store(last, b.offset(p, last.r#type(), b.i32(2))?)?;
            }
            Ok(())
        });
        for level in [OptLevel::O0, OptLevel::O1, OptLevel::O2, OptLevel::O3] {
            let compiler =
                Compiler::with_options(&target, options(|options| options.opt_level = level)).unwrap();
            assert!(
                compiler
                    .compile(module.as_ref().unwrap(), Format::Binary)
                    .unwrap()
                    .bytes()
                    .starts_with(b"\x7fELF")
            );
        }
    }
}

#[test]
fn a_code_object_has_a_kernel_descriptor_and_no_undefined_symbol() {
    let (context, target) = (new_context(), target("mi300x"));
    let compiled = Compiler::new(&target)
        .unwrap()
        .compile(&Example::Softmax.build(&context, &target).unwrap(), Format::Binary)
        .unwrap();
    let file = object::File::parse(compiled.bytes()).unwrap();
    assert_eq!(file.kind(), object::ObjectKind::Dynamic);
    assert!(file.dynamic_symbols().any(|symbol| symbol.name() == Ok("softmax.kd") && symbol.size() == 64));
    assert!(!file.symbols().chain(file.dynamic_symbols()).any(|symbol| symbol.is_undefined()));
}

#[test]
fn xnack_and_sramecc_are_on_the_module_and_in_the_code_objects_flags() {
    for (id, flags, recorded) in [
        ("gfx90a", ["XNACK_ANY", "SRAMECC_ANY"], "gputarget"),
        ("gfx90a:xnack-:sramecc+", ["XNACK_OFF", "SRAMECC_ON"], "rocdl.sramecc = true, rocdl.xnack = false"),
        ("gfx942:xnack+", ["XNACK_ON", "GFX942"], "rocdl.xnack = true"),
        ("gfx11-generic", ["GFX11_GENERIC", "GENERIC_VERSION_V1"], "gputarget"),
    ] {
        let source = Example::Softmax.twin().unwrap();
        assert_has(
            output(
                llvm("llvm-readobj").args(["-h", "-"]),
                compile(source, id, Format::Binary).unwrap().bytes(),
            ),
            &flags,
        );
        assert_has(compile(source, id, Format::Mlir).unwrap().text().unwrap(), &[recorded]);
    }
}

#[test]
fn the_device_libraries_are_told_the_right_isa_and_wave_size() {
    let read = |name: &str, r#type: &str| {
        let declaration =
            format!("llvm.mlir.global external constant @{name}() {{addr_space = 4 : i32}} : {type}");
        let body = format!(
            "%g = llvm.mlir.addressof @{name} : !llvm.ptr<4>\n%v = llvm.load %g : !llvm.ptr<4> -> {type}\nllvm.store %v, %p : {type}, !llvm.ptr<1>"
        );
        llvm_kernel(&declaration, &body)
    };
    for (name, isa, wave64) in
        [("gfx942", 9402, 1), ("gfx90a", 9010, 1), ("gfx1030", 10300, 0), ("gfx1100 wave64", 11000, 1)]
    {
        let ir = |source: String| compile(&source, name, Format::LlvmIr).unwrap().text().unwrap().to_owned();
        assert_has(ir(read("__oclc_ISA_version", "i32")), &[&format!("store i32 {isa},")]);
        assert_has(ir(read("__oclc_wavefrontsize64", "i8")), &[&format!("store i8 {wave64},")]);
    }
}

#[test]
fn by_default_denormals_are_kept_and_division_and_sqrt_round_correctly() {
    let source = gpu_kernel(
        "%m: memref<f32>, %d: f32",
        "%x = memref.load %m[] : memref<f32>\n%r = math.sqrt %x : f32\n%q = arith.divf %r, %d : f32\n%e = math.sin %q : f32\nmemref.store %e, %m[] : memref<f32>",
    );
    let code = |name, options| {
        compile_with(&source, name, Format::Assembly, options).unwrap().text().unwrap().to_owned()
    };
    assert_has(code("h100", CompileOptions::default()), &["sqrt.rn.f32", "div.rn.f32"]);
    assert_has(code("mi300x", CompileOptions::default()), &["v_div_fixup_f32", "float_denorm_mode_32 3"]);
    assert_has(code("h100", options(|options| options.flush_denormals = true)), &["div.rn.ftz.f32"]);
    assert_has(
        code("mi300x", options(|options| options.flush_denormals = true)),
        &["float_denorm_mode_32 0"],
    );
    assert_has(code("h100", options(|options| options.fast_math = true)), &["sin.approx", "sqrt.approx"]);
    assert!(!code("mi300x", options(|options| options.fast_math = true)).contains("v_div_fixup_f32"));
}

#[test]
fn a_stated_denormal_mode_holds_for_each_type_that_the_hardware_can_flush() {
    let ir = |convention: &str, attributes: &str| {
        format!(
            "define {convention} void @k(ptr addrspace(1) %p) {attributes} {{
               %x = load double, ptr addrspace(1) %p
               %y = call double @twice(double %x)
               store double %y, ptr addrspace(1) %p
               ret void }}
             define double @twice(double %x) \"denormal-fp-math\"=\"dynamic,dynamic\" {{
               %y = fadd double %x, %x
               ret double %y }}"
        )
    };
    let doubled = |name: &str, ir: &str| {
        [Device::simulator(), Device::simulator().with_final_code()].map(|device| {
            let program = device.load_llvm_ir(&Compiler::new(&target(name)).unwrap(), ir.as_bytes()).unwrap();
            let mut given = arguments("1xi64=1");
            program.launch("k", &Launch::new([1; 3], [1; 3]), &mut given).unwrap();
            given[0].bytes()[0]
        })
    };
    let all = r#""denormal-fp-math"="preserve-sign,preserve-sign""#;
    let only_f32 = r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#;
    let but_f32 = format!(r#"{all} "denormal-fp-math-f32"="ieee,ieee""#);
    // The mode is 0 to flush, and 3 to keep.
    for (attributes, f32, others, result) in [(all, 0, 0, 0), (only_f32, 0, 3, 2), (&but_f32, 3, 0, 0)] {
        let ir = ir("amdgpu_kernel", attributes);
        let code = Compiler::new(&target("gfx942")).unwrap().compile_llvm_ir(&ir, "k.ll", Format::Assembly);
        let modes = [format!("denorm_mode_32 {f32}"), format!("denorm_mode_16_64 {others}")];
        assert_has(code.unwrap().text().unwrap(), &modes.each_ref().map(String::as_str));
        assert_eq!(doubled("gfx942", &ir), [result; 2], "{attributes}");
    }
    assert_eq!(doubled("sm_80", &ir("ptx_kernel", all)), [2; 2]);

    let mlir =
        "llvm.func @k() attributes {rocdl.kernel, denormal_fp_math = \"preserve-sign\"} { llvm.return }";
    assert_has(compile(mlir, "gfx942", Format::Assembly).unwrap().text().unwrap(), &["denorm_mode_16_64 0"]);
}

#[test]
fn the_targets_objection_is_found_in_each_error_that_wraps_it() {
    let compiler = Compiler::new(&target("sm_80")).unwrap();
    let error = |ir: &str| compiler.compile_llvm_ir(ir, "k.ll", Format::Assembly).unwrap_err();
    let bounds = error(r#"define ptx_kernel void @k() "nvvm.reqntid"="2048" { ret void }"#);
    assert!(matches!(bounds, CompileError::Lower(_)));
    assert_has(bounds.target_error().unwrap(), &["2048"]);
    let stack = error(
        "define ptx_kernel void @k() { %a = alloca [9000000 x i8]\nstore volatile ptr %a, ptr %a\nret void }",
    );
    assert_has(stack.target_error().unwrap(), &["9000000"]);
    assert_eq!(error("define").target_error(), None);
}

#[test]
fn a_missing_library_is_an_error_only_for_a_kernel_that_calls_it() {
    let nowhere = || options(|options| options.toolkit = Some(Toolkit::in_folders(["/no/such/toolkit"])));
    for (name, function, part) in [("h100", "__nv_expf", "libdevice"), ("mi300x", "__ocml_exp_f32", "ocml")] {
        let error = refused(
            compile_with(&calling(function), name, Format::Assembly, nowhere()),
            &[part, function, "Looked in: /no/such/toolkit", "install"],
        );
        assert!(matches!(error, CompileError::Missing { kind, .. } if kind.to_string() == part));
        assert!(compile_with(Example::Transpose.twin().unwrap(), name, Format::Assembly, nowhere()).is_ok());
    }
    refused(
        compile_with(Example::Transpose.twin().unwrap(), "v100", Format::Binary, nowhere()),
        &["ptxas from CUDA", "to 12.9", "sm_70"],
    );
}

#[test]
fn an_ockl_that_is_too_old_or_damaged_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let (library, toolkit) = (folder.path().join("ockl.bc"), Toolkit::in_folders([folder.path()]));
    let assert_refused = |words: &str, cause: LibraryKind| {
        let options = CompileOptions::default().with_toolkit(toolkit.clone());
        let result =
            compile_with(&gpu_kernel("", "gpu.printf \"hello\""), "mi300x", Format::Assembly, options);
        assert!(
            matches!(refused(result, &["ockl.bc", words]), CompileError::Library { kind, .. } if kind == cause)
        );
    };
    output(llvm("llvm-as").arg("-o").arg(&library), "define void @__ockl_other() { ret void }");
    assert_refused("newer ockl", LibraryKind::TooOld);
    std::fs::write(&library, "no bitcode").unwrap();
    assert_refused("cannot read it", LibraryKind::Bitcode);
}

#[test]
fn an_unresolved_or_mistyped_symbol_is_named_with_its_place() {
    for name in ["h100", "mi300x"] {
        refused(
            compile(&calling("helper"), name, Format::Assembly),
            &["in.mlir:3:6", "nothing defines `helper`"],
        );
    }
    refused(compile(&calling("__nv_nothing"), "h100", Format::Assembly), &["nothing defines `__nv_nothing`"]);
    refused(compile(&calling("__nv_expf"), "mi300x", Format::Assembly), &["nothing defines `__nv_expf`"]);
    let error = refused(
        compile(&calling("__nv_exp"), "h100", Format::Assembly),
        &["`__nv_exp` has the type `double (double)`"],
    );
    assert!(matches!(error, CompileError::Library { kind: LibraryKind::Signature, .. }));
}

#[test]
fn a_fatal_error_in_llvm_is_an_err_and_the_compiler_goes_on() {
    let redux = llvm_kernel(
        "",
        "%x = llvm.load %p : !llvm.ptr<1> -> i32\n%y = llvm.call_intrinsic \"llvm.nvvm.redux.sync.add\"(%x, %x) : (i32, i32) -> i32\nllvm.store %y, %p : i32, !llvm.ptr<1>",
    );
    let (context, compiler) = (new_context(), Compiler::new(&target("sm_70")).unwrap());
    let compile = |source: &str| {
        compiler.compile(&parse_module(&context, source, "in.mlir").unwrap(), Format::Assembly)
    };
    let before = compile(Example::Softmax.twin().unwrap()).unwrap();
    refused(compile(&redux), &["in.mlir:3:6", "`llvm.nvvm.redux.sync.add`", "sm_70 has no such instruction"]);
    assert_eq!(compile(Example::Softmax.twin().unwrap()).unwrap(), before);
}

#[test]
fn an_intrinsic_that_needs_a_later_ptx_gets_the_lowest_that_works() {
    let source = llvm_kernel(
        "",
        "llvm.call_intrinsic \"llvm.nvvm.discard.global.L2\"(%p, %n) : (!llvm.ptr<1>, i64) -> ()",
    )
    .replacen("\n", "\n%n = llvm.mlir.constant(128) : i64\n", 1);
    assert_has(compile(&source, "sm_80", Format::Assembly).unwrap().text().unwrap(), &[".version 7.4"]);
    assert!(compile(&source, "sm_80", Format::Binary).is_ok());
}

#[test]
fn the_report_has_spills_stack_shared_memory_and_the_limiter() {
    let loads: String =
        (0..200).map(|i| format!("%v{i} = llvm.load volatile %own : !llvm.ptr<1> -> f32\n")).collect();
    let stores: String =
        (0..200).rev().map(|i| format!("llvm.store volatile %v{i}, %own : f32, !llvm.ptr<1>\n")).collect();
    let own = "%t = gpu.thread_id x\n%i = arith.index_cast %t : index to i64\n%own = llvm.getelementptr %p[%i] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, f32";
    let hungry = gpu_kernel("%p: !llvm.ptr<1>", &format!("{own}\n{loads}{stores}"))
        .replace("kernel {", "kernel attributes {known_block_size = array<i32: 1024, 1, 1>} {");
    for name in ["h100", "mi300x"] {
        let report = |source| compile(source, name, Format::Binary).unwrap().kernels()[0].report.unwrap();
        let (spilling, tiled) = (report(&hungry), report(Example::Transpose.twin().unwrap()));
        assert!(spilling.spill_bytes > 0 && spilling.stack_bytes > 0, "{name}: {spilling:?}");
        assert_eq!(
            spilling.occupancy.map(|occupancy| (occupancy.workgroups, occupancy.limiter)),
            Some((1, Limiter::Registers))
        );
        assert_eq!(
            (tiled.spill_bytes, tiled.static_shared_bytes, tiled.threads),
            (0, 32 * 33 * 4, 256),
            "{name}"
        );
    }
}

#[test]
fn eight_threads_give_the_same_bytes_as_one() {
    let sources =
        [Example::Elementwise, Example::Softmax, Example::LayerNorm].map(|example| example.twin().unwrap());
    for name in ["h100", "mi300x"] {
        let alone = sources.map(|source| compile(source, name, Format::Binary).unwrap());
        let (shared, start) = (Compiler::new(&target(name)).unwrap(), std::sync::Barrier::new(8));
        let work = |thread: usize| {
            let context = new_context();
            start.wait();
            for index in (thread..thread + 3).map(|turn| turn % 3) {
                let module = parse_module(&context, sources[index], "in.mlir").unwrap();
                assert!(shared.compile(&module, Format::Binary).unwrap() == alone[index], "{name}");
            }
        };
        std::thread::scope(|scope| (0..8).for_each(|thread| _ = scope.spawn(move || work(thread))));
    }
}

/// The test starts itself again, so that no other test's memory counts.
#[test]
fn a_thousand_compiles_leave_memory_flat() {
    const ALONE: &str = "GPUTARGET_TEST_ALONE";
    if std::env::var_os(ALONE).is_none() {
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        let ran = run(
            again.env(ALONE, "1").args(["--exact", "compile::a_thousand_compiles_leave_memory_flat"]),
            "",
        );
        return assert_has(ran.out, &["1 passed"]);
    }
    let resident_kib = || {
        output(
            std::process::Command::new("ps").args(["-o", "rss=", "-p", &std::process::id().to_string()]),
            "",
        )
        .trim()
        .parse::<u64>()
        .unwrap()
    };
    let compilers = [("h100", Format::Assembly), ("mi300x", Format::Binary)]
        .map(|(name, format)| (Compiler::new(&target(name)).unwrap(), format));
    let source = gpu_kernel(
        "%m: memref<f32>",
        "%x = memref.load %m[] : memref<f32>\n%y = math.exp %x : f32\nmemref.store %y, %m[] : memref<f32>",
    );
    let compile = |count: usize| {
        for (compiler, format) in compilers.iter().cycle().take(count) {
            compiler.compile(&parse_module(&new_context(), &source, "in.mlir").unwrap(), *format).unwrap();
        }
        resident_kib()
    };
    let (warm, after) = (compile(100), compile(1000));
    assert!(after < warm + 2048, "from {warm} KiB to {after} KiB");
}

#[test]
fn leaving_fatal_errors_to_the_host_changes_no_code() {
    let (source, options) =
        (Example::Softmax.twin().unwrap(), options(|o| o.fatal_errors = FatalErrors::LeaveToHost));
    let left = compile_with(source, "mi300x", Format::Binary, options).unwrap();
    assert_eq!(left, compile(source, "mi300x", Format::Binary).unwrap());
}
