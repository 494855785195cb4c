//! Our table against what LLVM's tools and ptxas say.

use crate::support::*;
use gputarget::*;
use std::{collections::BTreeSet, process::Command};

const AMD: &str = "-mtriple=amdgcn-amd-amdhsa";
const NVIDIA: &str = "-mtriple=nvptx64-nvidia-cuda";

fn amd_processors() -> Vec<Target> {
    architectures().into_iter().filter(|target| target.amd().is_some()).collect()
}

#[test]
fn the_processors_are_llvms_and_sm_107() {
    let mut known: BTreeSet<String> = ["sm_107", "sm_107a", "sm_107f"].map(String::from).into();
    for triple in [AMD, NVIDIA] {
        let help = run(llvm("llc").args([triple, "-mcpu=help"]), "").err;
        for name in help
            .lines()
            .filter(|line| line.ends_with("processor."))
            .filter_map(|line| line.split_whitespace().next())
        {
            if !name.starts_with("generic") {
                known.insert(target(name).arch().into());
            }
        }
    }
    assert_eq!(
        architectures().iter().map(|target| target.arch().into()).collect::<BTreeSet<String>>(),
        known
    );
}

#[test]
fn each_sm_has_llvms_minimum_ptx_and_defaults_to_the_lowest_that_covers_its_instructions() {
    for target in architectures() {
        let Some(sm) = target.nvidia().filter(|sm| sm.capability != (10, 7)) else { continue };
        let ptx =
            output(llvm("llc").args([NVIDIA, "-mcpu", &sm.name]), "define ptx_kernel void @k() { ret void }");
        // LLVM writes nothing older than 3.2.
        assert_has(ptx, &[&format!(".version {}", sm.min_ptx.max(PtxVersion::new(3, 2)))]);
        let has_fp8 = target.wgp().mma.iter().any(|mma| mma.name().contains("F8"));
        let expected = if has_fp8 { sm.min_ptx.max(PtxVersion::new(8, 4)) } else { sm.min_ptx };
        assert_eq!(target.ptx(), Some(expected), "{target}");
    }
}

#[test]
fn each_ptxas_knows_the_architectures_and_the_ptx_version_of_its_release() {
    let toolkit = Toolkit::in_folders([toolchain("")]);
    assert_eq!(toolkit.assemblers().len(), 2);
    for (ptxas, cuda) in toolkit.assemblers() {
        let folder = tempfile::tempdir().unwrap();
        let accepts = |arch: &str, ptx: PtxVersion| {
            let source = format!(".version {ptx}\n.target {arch}\n.address_size 64\n.entry k() {{ ret; }}");
            run(Command::new(ptxas).current_dir(&folder).args(["-arch", arch, "-"]), source).code == Some(0)
        };
        let newest = cuda.max_ptx().unwrap();
        assert!(!accepts("sm_80", PtxVersion::new(newest.major(), newest.minor() + 1)));
        for sm in architectures().iter().filter_map(Target::nvidia) {
            let supported = sm.first_cuda <= Some(*cuda) && sm.last_cuda.is_none_or(|last| *cuda <= last);
            assert_eq!(accepts(&sm.name, newest), supported, "{} in CUDA {cuda}", sm.name);
        }
    }
}

#[test]
fn amd_features_and_wave_sizes_are_clangs() {
    const FEATURES: [(Feature, &str); 14] = [
        (Feature::Float16, "16-bit-insts"),
        (Feature::Dpp, "dpp"),
        (Feature::Dot4Signed, "dot1-insts"),
        (Feature::Dot4Unsigned, "dot7-insts"),
        (Feature::Dot4Mixed, "dot8-insts"),
        (Feature::Dot2F16, "dot10-insts"),
        (Feature::Mfma, "mai-insts"),
        (Feature::Xf32, "xf32-insts"),
        (Feature::AtomicAddF32, "atomic-fadd-rtn-insts"),
        (Feature::AtomicAddBf16, "atomic-global-pk-add-bf16-inst"),
        (Feature::AtomicAddF16, "atomic-buffer-global-pk-add-f16-insts"),
        (Feature::Permlane16Swap, "permlane16-swap"),
        (Feature::Permlane32Swap, "permlane32-swap"),
        (Feature::TernaryLogic, "bitop3-insts"),
    ];
    in_parallel(&amd_processors(), |_, target| {
        let clang = |id: String, flags: &[&str]| {
            let mut clang = llvm("clang");
            clang.args([
                "--target=amdgcn-amd-amdhsa",
                "-nogpulib",
                "-xcl",
                "-cl-no-stdinc",
                "-S",
                "-emit-llvm",
                "-o-",
                "-",
                "-Werror",
            ]);
            run(clang.arg(format!("-mcpu={id}")).args(flags), "void f() {}")
        };
        let arch = target.arch();
        let ir = clang(arch.into(), &[]).out;
        for (feature, name) in FEATURES {
            assert_eq!(target.has(feature), ir.contains(&format!("+{name}")), "{arch} {feature}");
        }
        let has_fp8 = target.has(Feature::Fp8Ocp) || target.has(Feature::Fp8Fnuz);
        assert_eq!(has_fp8, ir.contains("+fp8-conversion-insts"), "{arch}");
        assert_has(&ir, &[&format!("+wavefrontsize{}", target.subgroup_size())]);
        for setting in [Feature::Xnack, Feature::Sramecc] {
            assert_eq!(
                target.has(setting),
                clang(format!("{arch}:{setting}+"), &[]).code == Some(0),
                "{arch} {setting}"
            );
        }
        for size in [32, 64] {
            let feature = format!("+wavefrontsize{size}");
            let accepted =
                clang(arch.into(), &["-Xclang", "-target-feature", "-Xclang", &feature]).code == Some(0);
            assert_eq!(target.wgp().subgroup_size_choices.contains(&size), accepted, "{arch} wave{size}");
        }
    });
}

#[test]
fn amd_matrix_and_lane_instructions_are_those_that_llvms_assembler_takes() {
    in_parallel(&amd_processors(), |_, target| {
        let assembles = |text: &&str| {
            run(llvm("llvm-mc").args(["-triple=amdgcn-amd-amdhsa", "-mcpu", target.arch()]), text).code
                == Some(0)
        };
        let probes: [(Feature, &[&str]); 5] = [
            (Feature::PermlaneX16, &["v_permlanex16_b32 v0, v1, s0, s1"]),
            (Feature::Permlane64, &["v_permlane64_b32 v0, v1"]),
            (Feature::DppAcrossRows, &["v_mov_b32_dpp v0, v1 row_bcast:15"]),
            (Feature::Shuffle, &["ds_bpermute_b32 v0, v1, v2"]),
            (
                Feature::Wmma,
                &[
                    "v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[0:7]",
                    "v_wmma_f32_16x16x16_f16 v[0:7], v[8:11], v[16:19], v[0:7]",
                    "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7]",
                ],
            ),
        ];
        for (feature, forms) in probes {
            assert_eq!(target.has(feature), forms.iter().any(assembles), "{target} {feature}");
        }
    });
}

#[test]
fn amd_shared_memory_limits_are_llcs() {
    in_parallel(&amd_processors(), |_, target| {
        let limit = target.wgp().max_workgroup_memory_bytes;
        let source = format!(
            "@s = internal addrspace(3) global [{} x i8] poison
            define amdgpu_kernel void @k() {{ store volatile i8 0, ptr addrspace(3) @s\nret void }}",
            limit + 4
        );
        let complaint = run(llvm("llc").args([AMD, "-mcpu", target.arch()]), source).err;
        assert_has(complaint, &[&format!("exceeds limit ({limit})")]);
    });
}

#[test]
fn upstream_lowers_a_kernel_for_each_spirv_target_env() {
    let context = new_context();
    let environments: BTreeSet<String> = all_targets()
        .iter()
        .filter(|target| !matches!(target.api(), Api::Cuda | Api::Hip))
        .map(|target| target.to_attribute(&context, AttrForm::Spirv).unwrap().to_string())
        .collect();
    let module = |environment: &String| {
        format!(
            "module attributes {{gpu.container_module, spirv.target_env = {environment}}} {{ gpu.module @m {{
              gpu.func @k(%x: memref<16xf32, #spirv.storage_class<StorageBuffer>>) kernel
                  attributes {{spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [16, 1, 1]>}} {{
                %i = gpu.thread_id x
                %v = memref.load %x[%i] : memref<16xf32, #spirv.storage_class<StorageBuffer>>
                %w = arith.addf %v, %v : f32
                memref.store %w, %x[%i] : memref<16xf32, #spirv.storage_class<StorageBuffer>>
                gpu.return
            }} }} }}"
        )
    };
    let source = environments.iter().map(module).collect::<Vec<_>>().join("\n// -----\n");
    let pipeline = "--pass-pipeline=builtin.module(convert-gpu-to-spirv,spirv.module(spirv-lower-abi-attrs,spirv-update-vce))";
    let lowered = output(llvm("mlir-opt").args(["--split-input-file", pipeline]), source);
    assert!(environments.len() > 20);
    assert_eq!(lowered.matches("spirv.FAdd").count(), environments.len());
}

#[test]
fn each_amd_processor_can_name_the_scalar_registers_that_llvms_assembler_takes() {
    in_parallel(&amd_processors(), |_, target| {
        let assembles = |register: u32| {
            let mut assembler = llvm("llvm-mc");
            assembler.args(["-triple=amdgcn-amd-amdhsa", "-mcpu", target.arch()]);
            let kernel = format!(
                ".amdhsa_kernel k\n.amdhsa_next_free_vgpr 4\n.amdhsa_next_free_sgpr {register}\n{}.end_amdhsa_kernel",
                if target.has(Feature::UnifiedRegisterFile) { ".amdhsa_accum_offset 4\n" } else { "" }
            );
            run(&mut assembler, kernel).code == Some(0)
        };
        // Other generations count reserved registers too, or ignore the number.
        let processor = target.amd().unwrap();
        if processor.generation() == 9 {
            assert!(
                assembles(processor.addressable_sgprs) && !assembles(processor.addressable_sgprs + 1),
                "{target}"
            );
        }
    });
}
