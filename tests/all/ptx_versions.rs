//! Code gets the lowest PTX version that serves it. ptxas judges.

use crate::{assemblers::*, kernels::Example, support::*};
use gputarget::*;
use llvm_sys::{LLVMTypeKind, core::*, prelude::*};
use std::collections::HashSet;

fn version_of(ptx: &str) -> PtxVersion {
    ptx.lines().find_map(|line| line.strip_prefix(".version ")).unwrap().parse().unwrap()
}

fn version_before(version: PtxVersion) -> PtxVersion {
    CudaVersion::all().filter_map(CudaVersion::max_ptx).rfind(|&older| older < version).unwrap()
}

/// With no handler, a fatal error in LLVM would end the tests.
fn unguarded(source: &str, target: &Target) -> Result<Compiled, CompileError> {
    assembly_for(source, target, options(|options| options.fatal_errors = FatalErrors::LeaveToHost))
}

/// Asserts that ptxas takes the code at its version and at no older one, and that an older limit is refused.
#[track_caller]
fn lowest_version(source: &str, name: &str) -> PtxVersion {
    let ptx = assembled(unguarded(source, &target(name)));
    let (version, older) = (version_of(&ptx), version_before(version_of(&ptx)));
    let relabelled = ptx.replace(&format!(".version {version}"), &format!(".version {older}"));
    assert_ne!(ptxas(&relabelled).code, Some(0), "{older} would do for {ptx}");
    if let Ok(pinned) = target(name).with_features(&older.feature()) {
        refused(unguarded(source, &pinned), &[&format!("needs PTX {version}")]);
    }
    version
}

fn inline_assembly(text: &str) -> String {
    let registers = ".reg .b16 h; .reg .b32 r; .reg .b64 d; .reg .pred p;";
    gpu_kernel(
        "",
        &format!("llvm.inline_asm has_side_effects \"{{ {registers}\\n{text} }}\", \"\" : () -> ()"),
    )
}

#[test]
fn a_plain_kernel_has_the_version_of_its_architecture() {
    for (name, version) in [("h100", "8.0"), ("rtx4090", "7.8"), ("a100", "7.0"), ("sm_120", "8.7")] {
        assert_eq!(lowest_version(Example::Softmax.twin().unwrap(), name).to_string(), version);
    }
    // A newer version has a lighter fence, which nothing needs.
    assert_eq!(lowest_version(&gpu_kernel("", "llvm.fence acquire"), "h100").to_string(), "8.0");
}

#[test]
fn a_feature_fixes_the_version_and_a_release_only_limits_it() {
    let (h100, source) = (target("h100"), gpu_kernel("", ""));
    let version = |target: Target| version_of(&assembled(unguarded(&source, &target))).to_string();
    for wanted in ["8.0", "8.4", "8.7"] {
        let feature = wanted.parse::<PtxVersion>().unwrap().feature();
        assert_eq!(version(h100.clone().with_features(&feature).unwrap()), wanted);
    }
    for cuda in ["12.2", "12.4", "13.0"] {
        assert_eq!(version(h100.clone().with_cuda(cuda.parse().unwrap()).unwrap()), "8.0");
    }
}

#[test]
fn a_newer_ptxas_assembles_a_pinned_version_but_not_for_an_older_driver() {
    let compile =
        |flags: &str| run(&mut command(&format!("compile - --emit bin {flags}")), gpu_kernel("", ""));
    for flags in [
        "sm_80 --features +ptx76",
        "sm_80 --features +ptx70",
        "rtx4090 --features +ptx78",
        "h100 --cuda 12.2",
    ] {
        let ran = compile(&format!("--target {flags}"));
        assert!(ran.bytes.starts_with(b"\x7fELF"), "{flags}: {}", ran.err);
    }
    for flags in ["sm_80 --cuda 11.0", "rtx4090 --cuda 11.8", "sm_80 --features +ptx76 --cuda 11.8"] {
        assert_has(compile(&format!("--target {flags}")).err, &["to 11.8", "that a CUDA 11 driver loads"]);
    }
}

#[test]
fn inline_assembly_gets_the_version_of_its_instructions() {
    let cases = [
        ("sm_50", "lop3.b32 r, r, r, r, 1;"),
        ("sm_50", "mov.u32 r, %dynamic_smem_size; mov.u32 r, %clock_hi;"),
        ("sm_60", "@!p shfl.sync.up.b32 r, r, 1, 0, -1;"),
        ("sm_70", "again: nanosleep.u32 r; @p bra again;"),
        ("sm_70", ".reg .b128 q;"),
        ("sm_75", "/* wgmma.fence; */ tanh.approx.f32 r, r; // elect.sync\\n"),
        ("sm_75", "movmatrix.sync.aligned.m8n8.trans.b16\\n r,\\n r;"),
        ("sm_80", "cvt.f32.bf16 r, h;"),
        ("sm_80", "cvt.rn.bf16.f32 h, r;"),
        ("sm_80", "ld.global.L2::128B.b32 r, [d];"),
        ("sm_80", "{ wait:mbarrier.test_wait.parity.shared::cta.b64 p, [r], r; }"),
        ("sm_86", "max.xorsign.abs.f32 r, r, r;"),
        ("sm_89", "cvt.rn.satfinite.e4m3x2.f32 h, r, r;"),
        ("sm_90", "cvt.rn.satfinite.e4m3x2.f32 h, r, r;"),
        ("sm_90", "mov.u32 r, %aggr_smem_size;"),
        ("sm_90", "fence.acquire.gpu;"),
        ("sm_90", "fence.mbarrier_init.release.cluster;"),
        ("sm_90a", "multimem.st.global.b32 [d], r;"),
        ("sm_90a", "red.global.v2.f32.add [d], {r, r};"),
        ("sm_90a", "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [r], [d], 16, [r];"),
        ("sm_90a", "cp.async.bulk.global.shared::cta.bulk_group [d], [r], 16;"),
        ("sm_100a", "ld.global.v4.b64 {d, d, d, d}, [d];"),
    ];
    in_parallel(&cases, |_, (name, text)| _ = lowest_version(&inline_assembly(text), name));
}

#[test]
fn an_instruction_that_the_architecture_lacks_is_refused_as_ptxas_would() {
    let names = ["sm_61", "sm_75", "sm_89", "sm_90", "sm_90a", "sm_100f", "sm_110a", "sm_120", "sm_121a"];
    let instructions = [
        "redux.sync.add.s32 r, r, -1;",
        "mov.u32 r, %cluster_ctarank;",
        "wgmma.fence.sync.aligned;",
        "tcgen05.fence::before_thread_sync;",
        "cvt.rn.satfinite.e2m3x2.f32 h, r, r;",
    ];
    in_parallel(&names, |_, name| {
        let frame = assembled(unguarded(
            &inline_assembly("HERE:"),
            &target(name).with_features("+ptx88").unwrap_or(target(name)),
        ));
        for text in instructions {
            let ptxas_takes_it = ptxas(&frame.replace("HERE:", text)).code == Some(0);
            match unguarded(&inline_assembly(text), &target(name)) {
                Ok(_) => assert!(ptxas_takes_it, "{text} on {name}"),
                Err(error) => {
                    assert!(!ptxas_takes_it && matches!(error, CompileError::NoInstruction { .. }), "{error}")
                }
            }
        }
    });
    let unsynchronised = inline_assembly("shfl.up.b32 r, r, 1, 0;");
    assembled(unguarded(&unsynchronised, &target("sm_75")));
    refused(unguarded(&unsynchronised, &target("sm_80")), &["`shfl.up.b32`", "PTX 6.4 removed"]);
}

#[test]
fn upstreams_inline_assembly_and_llvms_own_instructions_get_their_versions() {
    let sparse = "%x = llvm.load %p : !llvm.ptr -> vector<2xi16>
        %m = vector.broadcast %h : f16 to vector<2x2xf16>
        %y = nvgpu.mma.sp.sync(%m, %m, %m) metadata(%x) {mmaShape = [16, 8, 16]} : (vector<2x2xf16>, vector<2x2xf16>, vector<2x2xf16>) -> vector<2x2xf16>
        %row = vector.extract %y[0] : vector<2xf16> from vector<2x2xf16>
        llvm.store %row, %p : vector<2xf16>, !llvm.ptr";
    let cases = [
        ("sm_80", "7.1", sparse),
        (
            "sm_90",
            "8.0",
            "%t = arith.trunci %n : i32 to i1\nnvvm.prefetch tensormap, %p, predicate = %t : !llvm.ptr, i1",
        ),
        ("sm_90", "8.0", "%e = nvvm.elect.sync -> i1\nllvm.store %e, %p : i1, !llvm.ptr"),
        (
            "sm_52",
            "7.3",
            "%a = llvm.alloca %n x i8 : (i32) -> !llvm.ptr\nllvm.store %a, %p : !llvm.ptr, !llvm.ptr",
        ),
        (
            "sm_70",
            "6.3",
            "%x = llvm.call_intrinsic \"llvm.nvvm.activemask\"() : () -> i32\n%old = llvm.atomicrmw fadd %p, %h syncscope(\"device\") monotonic : !llvm.ptr, f16",
        ),
        (
            "sm_90",
            "8.4",
            "%w = llvm.load %p atomic monotonic {alignment = 16} : !llvm.ptr -> i128\nllvm.store volatile %w, %p : i128, !llvm.ptr",
        ),
    ];
    for (name, version, body) in cases {
        let ptx = assembled(unguarded(&gpu_kernel("%p: !llvm.ptr, %n: i32, %h: f16", body), &target(name)));
        assert_eq!(version_of(&ptx).to_string(), version, "{ptx}");
    }
    let packed = "llvm.mlir.global @a(0 : i32) {addr_space = 1 : i32} : i32
        llvm.mlir.global @b() {addr_space = 1 : i32} : !llvm.struct<packed (i8, ptr<1>)> {
          %zero = llvm.mlir.zero : !llvm.struct<packed (i8, ptr<1>)>
          %a = llvm.mlir.addressof @a : !llvm.ptr<1>
          %b = llvm.insertvalue %a, %zero[1] : !llvm.struct<packed (i8, ptr<1>)>
          llvm.return %b : !llvm.struct<packed (i8, ptr<1>)> }
        llvm.func @k() attributes {nvvm.kernel} { llvm.return }";
    assert_eq!(lowest_version(packed, "sm_75").to_string(), "7.1");
}

#[test]
fn a_native_instruction_raises_the_version_unless_the_limit_forbids_it() {
    let wide = gpu_kernel(
        "%p: !llvm.ptr<1>, %q: !llvm.ptr<1>",
        "%x = llvm.load %p {alignment = 32} : !llvm.ptr<1> -> vector<4xi64>\nllvm.store %x, %q {alignment = 32} : vector<4xi64>, !llvm.ptr<1>",
    );
    assert_has(assembled(unguarded(&wide, &target("b200"))), &[".version 8.8", "ld.global.v4.b64"]);
    let limited = target("b200").with_cuda(CudaVersion::new(12, 8)).unwrap();
    assert_has(assembled(unguarded(&wide, &limited)), &[".version 8.6", "ld.global.v2.b64"]);
}

/// # Safety
/// The type must be alive.
unsafe fn mlir_type(r#type: LLVMTypeRef) -> String {
    // SAFETY: each accessor gets its own kind of type.
    unsafe {
        match LLVMGetTypeKind(r#type) {
            LLVMTypeKind::LLVMIntegerTypeKind => format!("i{}", LLVMGetIntTypeWidth(r#type)),
            LLVMTypeKind::LLVMHalfTypeKind => "f16".into(),
            LLVMTypeKind::LLVMBFloatTypeKind => "bf16".into(),
            LLVMTypeKind::LLVMFloatTypeKind => "f32".into(),
            LLVMTypeKind::LLVMDoubleTypeKind => "f64".into(),
            LLVMTypeKind::LLVMPointerTypeKind => format!("!llvm.ptr<{}>", LLVMGetPointerAddressSpace(r#type)),
            LLVMTypeKind::LLVMVectorTypeKind => {
                format!("vector<{}x{}>", LLVMGetVectorSize(r#type), mlir_type(LLVMGetElementType(r#type)))
            }
            LLVMTypeKind::LLVMStructTypeKind => {
                let field = |index| mlir_type(LLVMStructGetTypeAtIndex(r#type, index));
                let fields: Vec<_> = (0..LLVMCountStructElementTypes(r#type)).map(field).collect();
                format!("!llvm.struct<({})>", fields.join(", "))
            }
            LLVMTypeKind::LLVMVoidTypeKind => "()".into(),
            other => panic!("an intrinsic has a type of the kind {other:?}"),
        }
    }
}

/// For one intrinsic of each family, its name and a kernel that calls it.
fn calls_of_intrinsics() -> Vec<(String, String)> {
    const FIRST: &str = "llvm.nvvm.activemask";
    let (mut calls, mut families) = (Vec::new(), HashSet::new());
    // SAFETY: the ids up to the next target's are valid, and all that is read belongs to the context.
    unsafe {
        let context = LLVMContextCreate();
        let module = LLVMModuleCreateWithNameInContext(c"intrinsics".as_ptr(), context);
        let immediate = LLVMGetEnumAttributeKindForName(c"immarg".as_ptr(), 6);
        for id in (LLVMLookupIntrinsicID(FIRST.as_ptr().cast(), FIRST.len())..)
            .filter(|&id| LLVMIntrinsicIsOverloaded(id) == 0)
        {
            let mut length = 0;
            let name = LLVMIntrinsicGetName(id, &mut length);
            let name = String::from_utf8_lossy(std::slice::from_raw_parts(name.cast(), length)).into_owned();
            if !name.starts_with("llvm.nvvm.") {
                break;
            }
            // LLVM's forms with a separate sampler do not fit the texture mode that it declares.
            let has_sampler = name.starts_with("llvm.nvvm.tex.") && !name.contains(".unified.");
            if has_sampler || !families.insert(name.split('.').take(5).collect::<String>()) {
                continue;
            }
            let function = LLVMGetIntrinsicDeclaration(module, id, std::ptr::null_mut(), 0);
            let (mut body, mut values, mut types) = (String::new(), Vec::new(), Vec::new());
            for index in 0..LLVMCountParams(function) {
                let r#type = mlir_type(LLVMTypeOf(LLVMGetParam(function, index)));
                let number = if name.contains("applypriority") || name.contains("discard") { 128 } else { 0 };
                body += &match LLVMGetEnumAttributeAtIndex(function, index + 1, immediate).is_null() {
                    true => format!("%a{index} = llvm.load volatile %p : !llvm.ptr -> {type}\n"),
                    false => format!("%a{index} = llvm.mlir.constant({number} : {type}) : {type}\n"),
                };
                values.push(format!("%a{index}"));
                types.push(r#type);
            }
            let result = mlir_type(LLVMGetReturnType(LLVMGlobalGetValueType(function)));
            let call = format!(
                "llvm.call_intrinsic \"{name}\"({}) : ({}) -> {result}",
                values.join(", "),
                types.join(", ")
            );
            body += &match result.as_str() {
                "()" => call,
                _ => format!("%r = {call}\nllvm.store %r, %p : {result}, !llvm.ptr"),
            };
            calls.push((
                name,
                format!("llvm.func @k(%p: !llvm.ptr) attributes {{nvvm.kernel}} {{\n{body}\nllvm.return }}"),
            ));
        }
        LLVMContextDispose(context);
    }
    calls
}

/// What LLVM writes is never called invalid, and up to sm_89 the simulator knows all but a few kinds of it.
fn check_simulated(intrinsic: &str, compiled: &Compiled) {
    const UNKNOWN: [&str; 11] =
        ["tex", "tld", "txq", "suld", "sust", "suq", "istypep", "sp", "envreg", "pm", "gridid"];
    let is_excused = compiled.target().has(Feature::Clusters)
        || intrinsic.split('.').any(|word| UNKNOWN.contains(&word.trim_end_matches(char::is_numeric)));
    match Device::simulator().load_compiled(compiled) {
        Err(RunError::NotSimulated(_)) if is_excused => {}
        loaded => _ = loaded.unwrap_or_else(|error| panic!("{intrinsic}: {error}")),
    }
}

/// A sample of the families; `FULL_SWEEP=1` takes them all.
#[test]
fn an_intrinsic_compiles_wherever_the_newest_version_has_it() {
    let step = if std::env::var_os("FULL_SWEEP").is_some() { 1 } else { 13 };
    let calls: Vec<_> = calls_of_intrinsics().into_iter().step_by(step).collect();
    assert!(calls.len() > 30);
    in_parallel(&calls, |_, (intrinsic, source)| {
        for name in ["sm_50", "sm_75", "sm_80", "sm_89", "sm_90a", "sm_100a"] {
            let compile = |target: Target| assembly_for(source, &target, CompileOptions::default());
            match compile(target(name)) {
                Ok(compiled) => {
                    check_simulated(intrinsic, &compiled);
                    assembled(Ok(compiled));
                    break;
                }
                Err(error) => {
                    let newest = compile(target(name).with_features("+ptx90").unwrap());
                    assert!(newest.is_err(), "{intrinsic} on {name}: {error}");
                }
            }
        }
    });
}
