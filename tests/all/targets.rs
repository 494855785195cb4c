use crate::support::*;
use gputarget::*;
use proptest::{prelude::*, test_runner::RngSeed};

#[test]
fn names_are_found_as_drivers_print_them_and_people_type_them() {
    for (spelling, name, arch) in [
        ("H100", "h100", "sm_90a"),
        ("NVIDIA H100 80GB HBM3", "h100", "sm_90a"),
        ("  nvidia-h100 ", "h100", "sm_90a"),
        ("NVIDIA A100-SXM4-80GB", "a100", "sm_80"),
        ("Tesla T4", "t4", "sm_75"),
        ("NVIDIA GeForce RTX 4090", "rtx4090", "sm_89"),
        ("rtx-3080 Ti", "rtx3080ti", "sm_86"),
        ("sm_90", "sm_90", "sm_90"),
        ("SM90", "sm_90", "sm_90"),
        ("compute_90a", "sm_90a", "sm_90a"),
        ("9.0", "sm_90a", "sm_90a"),
        ("8.6", "sm_86", "sm_86"),
        ("AMD Instinct MI300X", "mi300x", "gfx942"),
        ("Radeon RX 7900 XTX", "rx7900xtx", "gfx1100"),
        ("GFX90A", "gfx90a", "gfx90a"),
        ("cdna3", "gfx942", "gfx942"),
        ("amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-", "gfx90a", "gfx90a"),
        ("Adreno (TM) 642L", "adreno-642l", "adreno-642l"),
    ] {
        let found = target(spelling);
        assert_eq!((found.name(), found.arch()), (name, arch), "{spelling}");
    }
}

#[test]
fn every_spelling_of_every_entry_finds_that_entry_and_it_names_a_source() {
    let database = Database::builtin();
    for entry in database.entries() {
        for spelling in entry.aliases().iter().map(String::as_str).chain(entry.title()).chain([entry.name()])
        {
            assert_eq!(database.entry(&spelling.to_uppercase()).unwrap().name(), entry.name(), "{spelling}");
        }
        assert!(entry.source().is_some(), "{}", entry.name());
    }
}

#[test]
fn a_near_name_is_refused_with_suggestions() {
    refused("h10".parse::<Target>(), &["unknown target `h10`", "h100"]);
    refused("mi300".parse::<Target>(), &["mi300x", "mi300a"]);
    refused("native".parse::<Target>(), &["Target::native"]);
    for name in ["sm_91", "gfx943", "adreno-75", "adreno-7500", "", "nvidia", "9.1"] {
        assert!(matches!(name.parse::<Target>(), Err(TargetError::Unknown { .. })), "{name}");
    }
    refused(Database::builtin().get_for_api("h100", Api::Hip), &["no hip form", "cuda or vulkan"]);
}

#[test]
fn only_products_have_chip_data() {
    let with_chip: Vec<_> = architectures().into_iter().filter(|target| target.chip().is_some()).collect();
    // IREE gives these three the data of their APUs.
    assert_eq!(with_chip.iter().map(Target::arch).collect::<Vec<_>>(), ["gfx1103", "gfx1150", "gfx1151"]);
    let h100 = target("h100");
    assert_eq!(h100.chip().map(|chip| (chip.wgp_count, chip.memory_bandwidth_tbps)), Some((132, Some(3.35))));
}

#[test]
fn cuda_versions_parse_order_and_gate() {
    let cuda = |text: &str| text.parse::<CudaVersion>().unwrap();
    assert!(cuda("12.10") > cuda("V12.9.86") && cuda("CUDA 13") == CudaVersion::new(13, 0));
    assert_eq!([cuda("9.1"), cuda("9.2")].map(CudaVersion::uses_new_launch_api), [false, true]);
    assert_eq!([cuda("10.0"), cuda("10.1")].map(CudaVersion::uses_fatbin_register_end), [false, true]);
    assert_eq!(cuda("12.6").max_ptx(), Some(PtxVersion::new(8, 5)));
    assert_eq!(target("sm_21").nvidia().unwrap().virtual_name, "compute_20");
    assert_eq!(target("h100").nvidia().unwrap().virtual_name, "compute_90a");
}

#[test]
fn what_a_cuda_release_or_a_pinned_ptx_cannot_serve_is_refused_with_the_version() {
    refused(target("h100").with_cuda(CudaVersion::new(11, 8)), &["sm_90a", "CUDA 12.0 or later"]);
    refused(target("v100").with_cuda(CudaVersion::new(13, 0)), &["sm_70", "9.0 to 12.9"]);
    refused(target("h100").with_features("+ptx78"), &["needs PTX 8.0", "7.8"]);
    refused(Compiler::new(&target("sm_107")), &["LLVM 22 does not know sm_107", "PTX 9."]);
    refused(Compiler::new(&target("h100").with_features("+ptx95").unwrap()), &["+ptx95", "to 9.0"]);

    let old = target("h100").with_cuda(CudaVersion::new(12, 2)).unwrap();
    assert_eq!((old.features(), old.max_ptx()), ("+ptx80", Some(PtxVersion::new(8, 2))));
    refused(old.check_mma("NV_MMA_SYNC_F32_16x8x32_F8E4M3FN".parse().unwrap()), &["PTX 8.4 (CUDA 12.4)"]);
}

#[test]
fn code_runs_where_the_vendors_say() {
    use Compatibility::*;
    for (built, device, expected) in [
        ("sm_80", "sm_86", Binary),
        ("sm_86", "sm_80", None),
        ("sm_80", "h100", Ptx),
        ("sm_90", "h100", Binary),
        ("sm_90a", "b200", None),
        ("sm_100f", "sm_103", Binary),
        ("sm_100f", "sm_120", None),
        ("sm_100a", "sm_103a", None),
        ("gfx11-generic", "rx7900xtx", Binary),
        ("gfx11-generic", "gfx1201", None),
        ("gfx90a", "gfx90a:xnack+", Binary),
        ("gfx90a:xnack-", "gfx90a:xnack+", None),
        ("gfx942", "h100", None),
    ] {
        assert_eq!(target(built).runs_on(&target(device)), expected, "{built} on {device}");
    }
}

#[test]
fn amd_target_ids_and_wave_sizes_follow_the_processor() {
    let id: AmdTargetId = "gfx90a:xnack-:sramecc+".parse().unwrap();
    assert_eq!(id.to_string(), "gfx90a:sramecc+:xnack-");
    assert!("amdgcn-amd-amdhsa".parse::<AmdTargetId>().unwrap().processor.is_none());
    assert_eq!(
        (target("gfx90a").xnack(), target("gfx1100").xnack()),
        (AmdSetting::Any, AmdSetting::Unsupported)
    );
    refused("gfx1100:xnack+".parse::<Target>(), &["no xnack"]);
    refused("gfx900:sramecc+".parse::<Target>(), &["no sramecc"]);
    refused("gfx90a:xnack+:xnack-".parse::<Target>(), &["contradicts"]);
    refused("gfx90a:xnack".parse::<Target>(), &["xnack+, xnack-"]);
    refused(target("gfx942").with_subgroup_size(32), &["no subgroup size 32", "64"]);
    refused(target("gfx1250").with_subgroup_size(64), &["no subgroup size 64", "32"]);
    refused(target("gfx1100").with_features("+wavefrontsize32,+wavefrontsize64"), &["contradicts"]);
    refused(target("h100").with_features("é,-é"), &["contradicts"]);
    assert_eq!(["gfx1100", "gfx1100 wave64"].map(|name| target(name).subgroup_size()), [32, 64]);
    assert_eq!(AmdTargetId::resolve_option("invalid", "gfx908"), "gfx908");
    assert_eq!(AmdTargetId::resolve_option("gfx942", "gfx908"), "gfx942");
}

#[test]
fn a_launch_is_checked_in_each_dimension() {
    let h100 = target("h100");
    assert_eq!(
        h100.check_launch(&Launch::new([1 << 30, 65535, 1], [4, 4, 64]).with_dynamic_shared_bytes(232_448)),
        Ok(())
    );
    refused(h100.check_launch(&Launch::new([1; 3], [1, 1, 65])), &["size in z", "64", "65"]);
    refused(h100.check_launch(&Launch::new([1; 3], [64, 32, 1])), &["threads", "1024", "2048"]);
    refused(h100.check_launch(&Launch::new([1, 65536, 1], [1; 3])), &["grid's size in y"]);
    refused(h100.check_launch(&Launch::new([0, 1, 1], [1; 3])), &["from 1"]);
    refused(
        h100.check_launch(&Launch::new([1; 3], [1; 3]).with_dynamic_shared_bytes(232_449)),
        &["shared memory"],
    );
    refused(
        target("mi300x").check_launch(&Launch::new([1 << 24, 1, 1], [256, 1, 1])),
        &["grid's threads in x"],
    );
}

#[test]
fn an_amd_grid_has_65536_workgroups_in_y_and_z_and_32_bits_of_threads_in_x() {
    for target in architectures().iter().filter(|target| target.amd().is_some()) {
        let check = |grid, block| target.check_launch(&Launch::new(grid, block));
        assert_eq!(check([i32::MAX as u32, 65536, 65536], [2, 512, 1]), Ok(()));
        refused(check([1, 65537, 1], [1; 3]), &["grid's size in y", "65536"]);
        refused(check([1, 1, 65537], [1; 3]), &["grid's size in z", "65536"]);
        refused(check([1 << 31, 1, 1], [1; 3]), &["grid's size in x"]);
        assert_eq!(check([(1 << 22) - 1, 1, 1], [1024, 1, 1]), Ok(()));
        refused(check([1 << 22, 1, 1], [1024, 1, 1]), &["grid's threads in x"]);
    }
    let ran = run(&mut command("run - --target rx9070xt --grid 1,70000,1 --block 1"), gpu_kernel("", ""));
    assert_eq!(ran.code, Some(1));
    assert_has(ran.err, &["grid's size in y", "65536", "70000"]);
}

#[test]
fn every_target_round_trips_through_serde() {
    let chosen = [
        target("gfx90a:xnack+"),
        target("gfx1100 wave64"),
        target("h100").with_cuda(CudaVersion::new(12, 2)).unwrap(),
    ];
    for target in all_targets().into_iter().chain(chosen) {
        assert_eq!(serde_json::from_str::<Target>(&serde_json::to_string(&target).unwrap()).unwrap(), target);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_read_back_or_refused_with_a_message(
        text in r"(sm_|gfx|90a|h100|amdgcn-amd-amdhsa-|:xnack|\+ptx|wavefrontsize|MFMA_SCALE_F32_16x16x128_B32|f32|f4E2M1FN|adreno|[-+:,.<>=x |é0-9]|\PC){0,7}"
    ) {
        fn check<T: std::str::FromStr<Err: std::fmt::Display> + std::fmt::Display>(text: &str) {
            match text.parse::<T>() {
                Ok(value) => assert_eq!(value.to_string().parse::<T>().ok().map(|v| v.to_string()), Some(value.to_string())),
                Err(error) => assert!(!error.to_string().is_empty()),
            }
        }
        check::<AmdTargetId>(&text);
        check::<CudaVersion>(&text);
        check::<PtxVersion>(&text);
        check::<Mma>(&text);
        check::<ComputeTypes>(&text);
        check::<Argument>(&text);
        let features = ["h100", "gfx1100", "apple"].map(|name| target(name).with_features(&text));
        for found in features.into_iter().chain([text.parse()]).flatten() {
            prop_assert_eq!(serde_json::from_str::<Target>(&serde_json::to_string(&found).unwrap()).unwrap(), found);
        }
        let file = format!("format = 1\n[[target]]\nname = {text:?}\ninherits = \"h100\"\n{text}");
        let added = Database::builtin().clone().add_toml("t.toml", &file);
        prop_assert!(added.err().is_none_or(|error| error.to_string().starts_with("t.toml")));
    }
}

#[test]
fn tuning_seeds_and_cache_facts_follow_the_architecture() {
    let seeds = |name, workload, size| {
        let seeds = target(name).tuning_seeds(workload, size);
        ([seeds.subgroups, seeds.mn_tiles, seeds.k_tiles, seeds.k_bits], seeds.boosted_mn_tiles)
    };
    assert_eq!(seeds("mi300x", Workload::Gemm, SizeClass::Large), ([4, 16, 2, 512], None));
    assert_eq!(seeds("mi355x", Workload::Gemm, SizeClass::Large), ([4, 16, 2, 512], Some(32)));
    assert_eq!(seeds("mi355x", Workload::ScaledGemm, SizeClass::Medium), ([8, 32, 4, 512], None));
    assert_eq!(seeds("rx9070xt", Workload::Gemm, SizeClass::Large), ([8, 16, 4, 1024], None));
    assert_eq!(seeds("h100", Workload::Convolution, SizeClass::Small), ([2, 2, 4, 1024], None));

    let l1 = |name| target(name).amd().unwrap().l1_cache.as_ref().map(|cache| (cache.line_bytes, cache.sets));
    assert_eq!(
        ["gfx908", "gfx90a", "gfx950", "gfx1100"].map(l1),
        [None, Some((128, 4)), Some((128, 4)), None]
    );
    assert_eq!(["gfx942", "gfx1250"].map(|name| target(name).amd().unwrap().buffer_record_bits), [32, 45]);
    let fp8 = |name| [Feature::Fp8Fnuz, Feature::Fp8Ocp].map(|feature| target(name).has(feature));
    assert_eq!(["gfx942", "gfx950", "gfx1201"].map(fp8), [[true, false], [false, true], [false, true]]);
}

#[test]
fn a_target_cannot_claim_another_architecture_or_a_wave_size_that_its_processor_lacks() {
    refused(target("sm_80").with_features("+sm_90"), &["name it as the target"]);
    let file = "format = 1\n[[target]]\nname = 'lab'\ninherits = 'mi300x'\nwgp.subgroup_size_choices = [32]";
    refused(Database::builtin().clone().add_toml("lab.toml", file), &["gfx942 has no subgroup size 32"]);
}
