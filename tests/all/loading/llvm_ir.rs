//! Another compiler's LLVM IR, compiled and run.

use super::{command_fails, first_after, from_windows};
use crate::support::*;
use gputarget::*;
use std::fs;

/// Thread `i` writes `i + x`.
fn kernel_for(name: &str, attributes: &str) -> String {
    let (triple, convention, thread) = match target(name).nvidia() {
        Some(_) => ("nvptx64-nvidia-cuda", "ptx_kernel", "llvm.nvvm.read.ptx.sreg.tid.x"),
        None => ("amdgcn-amd-amdhsa", "amdgpu_kernel", "llvm.amdgcn.workitem.id.x"),
    };
    format!(
        "target triple = \"{triple}\"
         define {convention} void @k(ptr addrspace(1) %out, i32 %x) {attributes} {{
           %i = call i32 @{thread}()
           %own = getelementptr i32, ptr addrspace(1) %out, i32 %i
           %sum = add i32 %i, %x
           store i32 %sum, ptr addrspace(1) %own
           ret void
         }}
         !0 = !{{i32 4, i32 1, i32 1}}\n"
    )
}

fn compiled(ir: &str, name: &str, format: Format) -> Result<Compiled, CompileError> {
    Compiler::new(&target(name))?.compile_llvm_ir(ir, "in.ll", format)
}

fn loaded(device: &Device, ir: &str, name: &str) -> Result<Program, RunError> {
    device.load_llvm_ir_named(&Compiler::new(&target(name))?, ir.as_bytes(), "in.ll")
}

fn bitcode(ir: &str) -> Vec<u8> {
    run(llvm("opt").args(["-", "-o", "-"]), ir).bytes
}

#[test]
fn text_and_bitcode_compile_and_run_for_their_own_processor_under_any_file_name() {
    let folder = tempfile::tempdir().unwrap();
    for (name, mark) in [("sm_80", ".target sm_80"), ("gfx942", "amdhsa--gfx942")] {
        let ir = kernel_for(name, &format!(r#""target-cpu"="{name}""#));
        for (file, bytes) in
            [("k.ll", from_windows(&ir).into()), ("k.bc", bitcode(&ir)), ("k.mlir", ir.into())]
        {
            fs::write(folder.path().join(file), &bytes).unwrap();
            let prints = |words: String| output(command(&words).current_dir(&folder), &bytes);
            assert_has(prints(format!("compile {file}")), &[mark]);
            for input in [file, "- --final"] {
                let words = format!("run {input} --grid 1 --block 3 --arg 3xi32=0 --arg i32=5");
                assert_eq!(prints(words), "3xi32=5,6,7\n", "{name} {input}");
            }
        }
    }
}

#[test]
fn launch_bounds_reach_the_binary_and_bind_the_launch() {
    let annotated = "!nvvm.annotations = !{!1}\n!1 = !{ptr @k, !\"maxntidx\", i32 32}";
    for (name, attributes, after, bounds) in [
        (
            "sm_80",
            r#""nvvm.maxntid"="16,2" "nvvm.minctasm"="2""#,
            "",
            LaunchBounds::max_threads(32).with_min_workgroups(2),
        ),
        ("sm_80", r#""nvvm.reqntid"="4""#, "", LaunchBounds::required_size([4, 1, 1])),
        ("sm_80", "", annotated, LaunchBounds::max_threads(32)),
        ("gfx942", r#""amdgpu-flat-work-group-size"="1,32""#, "", LaunchBounds::max_threads(32)),
        ("gfx942", "!reqd_work_group_size !0", "", LaunchBounds::required_size([4, 1, 1])),
    ] {
        let ir = kernel_for(name, attributes) + after;
        let binary = compiled(&ir, name, Format::Binary).unwrap();
        let kernel = &binary.kernels()[0];
        assert_eq!(kernel.bounds, bounds, "{ir}");
        assert_eq!(kernel.report.unwrap().threads, bounds.max_threads.unwrap_or(4));
        let program = loaded(&Device::simulator(), &ir, name).unwrap();
        assert_eq!(first_after(&program, 4, "4xi32=0 i32=1").unwrap(), "4xi32=1,2,3,4");
        refused(
            first_after(&program, 33, "33xi32=0 i32=1"),
            &["`k` was compiled for workgroups of", "not 33"],
        );
    }
}

#[test]
fn bounds_that_are_malformed_or_beyond_the_target_are_refused() {
    for (name, attributes, part) in [
        ("sm_80", r#""nvvm.maxntid"="many""#, "`many`"),
        ("sm_80", r#""nvvm.reqntid"="2048""#, "1024"),
        ("sm_80", r#""nvvm.cluster_dim"="2""#, "cluster"),
        ("gfx942", r#""amdgpu-flat-work-group-size"="64""#, "two numbers"),
    ] {
        refused(compiled(&kernel_for(name, attributes), name, Format::Assembly), &["@k", part]);
    }
}

#[test]
fn the_target_wins_over_the_stated_processor_unless_that_changes_the_meaning() {
    let older = kernel_for("sm_80", r#""target-cpu"="sm_52" "target-features"="+ptx42""#);
    assert_has(compiled(&older, "sm_90", Format::Assembly).unwrap().text().unwrap(), &[".target sm_90"]);
    let wide = kernel_for("gfx942", r#""target-cpu"="gfx942" "target-features"="+wavefrontsize64""#);
    assert_has(
        compiled(&wide, "gfx1100", Format::Assembly).unwrap().text().unwrap(),
        &[".wavefront_size: 32"],
    );

    let with = |call: &str| wide.replace("add i32 %i, %x", call);
    let across = with("call i32 @llvm.amdgcn.readfirstlane.i32(i32 %i)");
    refused(
        compiled(&across, "gfx1100", Format::Assembly),
        &["in.ll", "readfirstlane", "64 lanes", "--wave"],
    );
    compiled(&across, "gfx1100 wave64", Format::Binary).unwrap();
    let narrow = with("call i32 @llvm.amdgcn.cvt.pk.fp8.f32(float 1.0, float 2.0, i32 %x, i1 false)");
    refused(compiled(&narrow, "gfx950", Format::Assembly), &["8-bit floats", "choose gfx942"]);

    let broadcast =
        with("call i32 @llvm.amdgcn.update.dpp.i32(i32 %x, i32 %i, i32 322, i32 15, i32 15, i1 false)");
    compiled(&broadcast, "gfx90a", Format::Binary).unwrap();
    command_fails("compile - --target gfx1100 --wave 64", broadcast, &["0x142", "gfx1100"]);

    let stated = |ir: &str| Target::stated_in_llvm_ir(ir.as_bytes(), "in.ll").unwrap();
    assert_eq!(stated(&wide.replace("gfx942", "gfx1100")), [target("gfx1100 wave64")]);
    assert_eq!(stated(&kernel_for("gfx942", "")), []);
}

#[test]
fn code_for_another_machine_is_refused_with_or_without_a_triple() {
    let (nvidia, amd) = (kernel_for("sm_80", ""), kernel_for("gfx942", ""));
    let bare = |ir: &str| ir.split_once('\n').unwrap().1.to_owned();
    for (ir, name, part) in [
        (nvidia.clone(), "gfx942", "is for `nvptx64-nvidia-cuda`"),
        (amd.clone(), "sm_80", "is for `amdgcn-amd-amdhsa`"),
        (nvidia.replace("nvptx64", "nvptx"), "sm_80", "needs `nvptx64-nvidia-cuda`"),
        (nvidia.replace("nvptx64-nvidia-cuda", "x86_64-pc-linux-gnu"), "sm_80", "x86_64"),
        (bare(&nvidia), "gfx942", "another vendor"),
        (bare(&amd).replace("amdgpu_kernel", "ptx_kernel"), "sm_80", "`llvm.amdgcn.workitem.id.x`"),
    ] {
        refused(compiled(&ir, name, Format::Assembly), &["in.ll", part]);
        let error = refused(loaded(&Device::simulator(), &ir, name), &["in.ll", part]);
        assert!(matches!(error, RunError::Load(_)));
    }
    compiled(&bare(&nvidia), "sm_80", Format::Binary).unwrap();
}

/// Triton's shared pointers have 32 bits, and ours 64.
#[test]
fn another_data_layout_serves_unless_memory_depends_on_it() {
    let ir = |stored: &str| {
        let write = format!("store {stored}, ptr addrspace(1) %own");
        let kernel = kernel_for("sm_80", "").replace("store i32 %sum, ptr addrspace(1) %own", &write);
        format!("target datalayout = \"e-p3:32:32-i64:64\"\n{kernel}")
    };
    let program = loaded(&Device::simulator().with_final_code(), &ir("i32 %sum"), "sm_80").unwrap();
    assert_eq!(first_after(&program, 2, "2xi32=0 i32=1").unwrap(), "2xi32=1,2");
    let program = loaded(&Device::simulator(), &ir("ptr addrspace(3) null"), "sm_80").unwrap();
    assert_eq!(first_after(&program, 2, "3xi32=7 i32=1").unwrap(), "3xi32=0,0,7");
    refused(
        compiled(&ir("[2 x ptr addrspace(3)] zeroinitializer"), "sm_80", Format::Assembly),
        &["ptr addrspace(3)", "target datalayout"],
    );
}

#[test]
fn library_functions_are_linked_and_odd_names_replaced() {
    for (name, function) in [("sm_80", "__nv_cbrtf"), ("gfx942", "__ocml_cbrt_f32")] {
        let root = format!(
            "%f = sitofp i32 %x to float\n%r = call float @{function}(float %f)\n%sum = fptosi float %r to i32"
        );
        let ir = kernel_for(name, "").replace("%sum = add i32 %i, %x", &root)
            + &format!("declare float @{function}(float)");
        for device in [Device::simulator(), Device::simulator().with_final_code()] {
            assert_eq!(
                first_after(&loaded(&device, &ir, name).unwrap(), 1, "1xi32=0 i32=70").unwrap(),
                "1xi32=4"
            );
        }
        let binary = compiled(&ir.replace("@k(", "@\"2 k\"("), name, Format::Binary).unwrap();
        assert_eq!((&*binary.kernels()[0].name, &*binary.kernels()[0].symbol), ("2 k", "k_2_k"));
        refused(compiled(&ir.replace(function, "root"), name, Format::Assembly), &["nothing defines `root`"]);
    }
}

#[test]
fn a_constructor_is_never_left_out_in_silence() {
    for name in ["sm_80", "gfx942"] {
        let ir = kernel_for(name, "").replace("add i32 %i, %x", "load i32, ptr addrspace(1) @v")
            + "@v = addrspace(1) global i32 1
               define void @start() { store i32 7, ptr addrspace(1) @v\nret void }
               @llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @start, ptr null}]";
        refused(loaded(&Device::simulator(), &ir, name), &["`llvm.global_ctors`"]);
        let program = loaded(&Device::simulator().with_final_code(), &ir, name).unwrap();
        assert_eq!(first_after(&program, 1, "1xi32=0 i32=0").unwrap(), "1xi32=7");
    }
}

#[test]
fn bad_input_gets_an_error_that_names_the_cause() {
    let ir = kernel_for("sm_80", "");
    const HAS_DEBUG_INFORMATION: &str =
        "!llvm.module.flags = !{!1}\n!1 = !{i32 2, !\"Debug Info Version\", i32 3}";
    let whole = bitcode(&ir);
    let wide: Vec<u8> = ir.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let folder = tempfile::tempdir().unwrap();
    for (bytes, part) in [
        (ir.replace("add i32", "sum i32").as_bytes(), "in.ll:5:"),
        (ir.replace("add i32 %i, %x", "add i32 %sum, %x").as_bytes(), "is not valid LLVM IR"),
        (ir.replace("ptx_kernel", "").as_bytes(), "has no kernel"),
        (ir.replace("void @k", "i32 @k").replace("ret void", "ret i32 0").as_bytes(), "returns a value"),
        ((ir.replace("%i, %x", "%sum, %x") + HAS_DEBUG_INFORMATION).as_bytes(), "%sum = add"),
        (b"", "has no kernel"),
        (&whole[..whole.len() / 2], "damaged"),
        (&wide, "UTF-8"),
    ] {
        let file = folder.path().join("in.ll");
        fs::write(&file, bytes).unwrap();
        for words in ["compile --target sm_80", "run --target sm_80 --grid 1 --block 1"] {
            command_fails(&format!("{words} {}", file.display()), "", &[part]);
        }
    }
    command_fails("compile -", "; nothing", &["has no kernel"]);
    command_fails("compile -", &ir, &["no target", "`target-cpu`"]);
    command_fails("compile - --target sm_80 --emit mlir", &ir, &["does not go back to MLIR"]);
    command_fails("compile -", kernel_for("sm_80", r#""target-cpu"="sm_999""#), &["sm_999"]);
}

#[test]
fn a_question_to_nvvm_may_point_to_itself() {
    let ir = "@g = global ptr @g
        declare i32 @__nvvm_reflect(ptr)
        define ptx_kernel void @k(ptr %out) {
          %answer = call i32 @__nvvm_reflect(ptr @g)
          store i32 %answer, ptr %out
          ret void
        }";
    assert_has(compiled(ir, "h100", Format::LlvmIr).unwrap().text().unwrap(), &["store i32 0"]);
}
