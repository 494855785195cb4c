use crate::support::*;
use gputarget::*;
use melior::ir::{Attribute, BlockLike, Location, Module, RegionLike, operation::OperationLike};

const SMALL: &str = "#gputarget.target<arch = \"gfx942\", features = \"\", wgp = <compute = fp32, storage = b32, subgroup = none, \
    subgroup_size_choices = [64], max_workgroup_sizes = [256, 128, 64], max_thread_count_per_workgroup = 256, \
    max_workgroup_memory_bytes = 1024, max_workgroup_counts = [7, 8, 9], dma_sizes = [32], extra = {a = true, b = 3 : i64, c = [1 : i8]}>, \
    chip = <wgp_count = 3, extra = {note = \"\\22quoted\\22\"}>>";

#[test]
fn every_target_round_trips_through_its_attribute_as_text_and_as_bytecode() {
    let small = TargetAttr::try_from(Attribute::parse(&new_context(), SMALL).unwrap()).unwrap().to_target();
    for target in
        all_targets().into_iter().chain([target("gfx90a:xnack-"), target("gfx1100 wave64"), small.unwrap()])
    {
        let (writer, reader) = (melior::Context::new_with_threading(false), new_context());
        let module = Module::new(Location::unknown(&writer));
        TargetAttr::new(&writer, &target).unwrap().attach(&module.as_operation());
        for stored in [module.as_operation().to_string().into_bytes(), module.as_operation().write_bytecode()]
        {
            let read = parse_module(&reader, stored, "stored").unwrap();
            assert_eq!(TargetAttr::enclosing(&read.as_operation()).unwrap().to_target().unwrap(), target);
        }
    }
}

#[test]
fn accessors_read_each_field_and_conversions_check_the_kind() {
    let context = new_context();
    let parsed = Attribute::parse(&context, SMALL).unwrap();
    let attribute = TargetAttr::try_from(parsed).unwrap();
    let (wgp, chip) = (attribute.wgp(), attribute.chip().unwrap());
    assert_eq!((attribute.to_string().as_str(), attribute.arch()), (SMALL, "gfx942"));
    assert_eq!(
        (wgp.max_workgroup_sizes(), wgp.max_workgroup_counts(), wgp.dma_sizes()),
        ([256, 128, 64], [7, 8, 9], &[32][..])
    );
    assert_eq!(
        (wgp.compute(), wgp.simds_per_wgp(), wgp.extra().unwrap().len()),
        (ComputeTypes::FP32, None, 3)
    );
    assert_eq!((chip.wgp_count(), chip.sku()), (3, None));
    assert_eq!(TargetAttr::new(&context, &attribute.to_target().unwrap()).unwrap(), attribute);
    assert!(
        wgp.to_string().starts_with("#gputarget.target_wgp<")
            && chip.to_string().starts_with("#gputarget.target_chip<")
    );
    assert_eq!(TargetWgpAttr::try_from(Attribute::parse(&context, &wgp.to_string()).unwrap()).unwrap(), wgp);
    assert!(
        TargetChipAttr::try_from(parsed).is_err() && TargetAttr::try_from(Attribute::from(chip)).is_err()
    );
}

#[test]
fn the_nearest_enclosing_attribute_applies() {
    let context = new_context();
    let module =
        parse_module(&context, "module { module { func.func private @f() } func.func private @g() }", "m")
            .unwrap();
    let inner = module.body().first_operation().unwrap();
    let (f, g) = (
        inner.first_region().unwrap().first_block().unwrap().first_operation().unwrap(),
        inner.next_in_block().unwrap(),
    );
    assert_eq!(TargetAttr::enclosing(&f), None);
    TargetAttr::new(&context, &target("h100")).unwrap().attach(&module.as_operation());
    TargetAttr::new(&context, &target("mi300x")).unwrap().attach(&inner);
    assert_eq!([f, g].map(|function| TargetAttr::enclosing(&function).unwrap().arch()), ["gfx942", "sm_90a"]);
}

#[test]
fn the_verifier_rejects_nonsense() {
    let context = new_context();
    for (old, new, cause) in [
        ("[64]", "[]", "at least one size"),
        ("[64]", "[48]", "powers of two"),
        ("[256, 128, 64]", "[256, 128]", "three dimensions"),
        ("= 1024", "= 0", "`max_workgroup_memory_bytes` must be from 1"),
        ("[7, 8, 9]", "[7, -8, 9]", "`max_workgroup_counts` must be from 1"),
        ("wgp_count = 3", "wgp_count = 0", "`wgp_count` must be from 1"),
        ("wgp_count = 3", "wgp_count = 3, perf_tflops = {fp17 = 1.0 : f32}", "compute types"),
        ("\"gfx942\"", "\"\"", "must name an architecture"),
        ("none", "none, mma = [<MFMA_F32_1x1x1>]", "no unscaled matrix instruction"),
        (SMALL, "7", "must be a #gputarget.target"),
    ] {
        let source = format!("module attributes {{gputarget.target = {}}} {{}}", SMALL.replace(old, new));
        refused(parse_module(&context, source, "m.mlir"), &["m.mlir:1:", cause]);
    }
}

#[test]
fn upstreams_forms_carry_the_chip_and_the_features() {
    let context = new_context();
    let form = |name, form| target(name).to_attribute(&context, form).map(|attribute| attribute.to_string());
    assert_eq!(
        form("h100", AttrForm::Nvvm).unwrap(),
        r#"#nvvm.target<chip = "sm_90a", features = "+ptx84">"#
    );
    assert_eq!(
        form("gfx90a:xnack-", AttrForm::Rocdl).unwrap(),
        r#"#rocdl.target<chip = "gfx90a", features = "-xnack">"#
    );
    assert_has(form("rx7900xtx", AttrForm::Rocdl).unwrap(), &["+wavefrontsize32", "no_wave64"]);
    refused(form("h100", AttrForm::Rocdl), &["use the nvvm form"]);
    refused(form("apple", AttrForm::Nvvm), &["use the spirv form"]);
}

#[test]
fn upstreams_forms_are_read_by_field_and_not_by_their_spelling() {
    let context = new_context();
    let read = |text: &str| Target::from_attribute(Attribute::parse(&context, text).unwrap());
    assert_eq!(read(r#"#nvvm.target<flags = {chip = "sm_90"}>"#).unwrap(), target("sm_50"));
    let nested = r#"#rocdl.target<chip = "gfx1100", flags = {a = {}, wave64}>"#;
    assert_eq!(read(nested).unwrap(), target("gfx1100 wave64"));
    let unknown = refused(read(r#"#rocdl.target<chip = "gfx9999">"#), &["gfx9999"]);
    assert!(matches!(unknown.target_error(), Some(TargetError::Unknown { .. })));
    assert_eq!(refused(read("[]"), &["expected one"]).target_error(), None);
}

#[test]
fn each_form_is_what_upstreams_parser_makes_of_it() {
    let context = melior::Context::new_with_threading(false);
    for (name, form) in [("h100", AttrForm::Nvvm), ("gfx1100", AttrForm::Rocdl), ("gfx942", AttrForm::Rocdl)]
    {
        let attribute = target(name).to_attribute(&context, form).unwrap();
        assert_eq!(Attribute::parse(&context, &attribute.to_string()), Some(attribute));
    }
    let vulkan = Database::builtin().get_for_api("gfx1100", Api::Vulkan).unwrap();
    let attribute = vulkan.to_attribute(&context, AttrForm::Spirv).unwrap();
    assert_eq!(Attribute::parse(&context, &attribute.to_string()), Some(attribute));
    let matrix =
        "m_size = 16, n_size = 16, k_size = 16, a_type = i8, b_type = i8, c_type = i32, result_type = i32";
    assert_has(
        attribute.to_string(),
        &["api=Vulkan, AMD", "min_subgroup_size = 32, max_subgroup_size = 64", matrix],
    );

    let odd = target("apple").with_features("cap:Bogus,ext:SPV_none,spirv:v9").unwrap();
    let causes = ["unknown capability: Bogus", "unknown extension: SPV_none", "unknown version: v9"];
    assert!(matches!(refused(odd.to_attribute(&context, AttrForm::Spirv), &causes), AttrError::Mlir(_)));
}
