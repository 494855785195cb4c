//! Our table against IREE 3.14.0's. `scripts/iree_fixtures.py` makes the fixture.

use crate::support::*;
use gputarget::*;
use serde_json::{Value, json};
use std::{collections::BTreeSet, process::Command};

fn iree(tool: &str) -> Command {
    Command::new(toolchain(&format!("iree/compiler/_mlir_libs/{tool}")))
}

fn rows() -> impl Iterator<Item = [&'static str; 3]> {
    include_str!("../fixtures/iree-targets.tsv")
        .lines()
        .skip(1)
        .map(|row| row.split('\t').collect::<Vec<_>>().try_into().unwrap())
}

/// What IREE is told of a target.
pub fn exported<'c>(context: &'c melior::Context, target: &Target) -> TargetAttr<'c> {
    TargetAttr::from_iree(context, &TargetAttr::new(context, target).unwrap().to_iree()).unwrap()[0]
}

/// The differences that `docs/iree.md` lists, each applied to IREE's row.
type Correction = fn(&mut Value, &Target);
const CORRECTIONS: [(&str, Correction); 10] = [
    ("empty arch", |row, ours| {
        if row["arch"] == "" {
            assert!(ours.arch().starts_with("gfx"));
            row["arch"] = ours.arch().into();
        }
    }),
    ("sm_86 shared memory", |row, _| {
        if row["arch"] == "sm_86" {
            row["wgp"]["max_workgroup_memory_bytes"] = 101_376.into();
        }
    }),
    ("NVIDIA block z", |row, ours| {
        if ours.vendor() == Vendor::Nvidia {
            row["wgp"]["max_workgroup_sizes"][2] = 64.into();
        }
    }),
    ("AMD grid", |row, ours| {
        if ours.vendor() == Vendor::Amd {
            row["wgp"]["max_workgroup_counts"] = json!([i32::MAX, 65536, 65536]);
        }
    }),
    ("mma.sync before sm_80", |row, ours| {
        if ["sm_70", "sm_72", "sm_75"].contains(&ours.arch()) {
            row["wgp"]["mma"].as_array_mut().unwrap().retain(|mma| !mma.as_str().unwrap().contains("SYNC"));
        }
    }),
    ("dot4", |row, ours| {
        if ["sm_61", "sm_62", "sm_70", "sm_72", "gfx1011", "gfx1012", "gfx1250"].contains(&ours.arch()) {
            row["wgp"]["dot"] = "dp4xi8toi32".into();
        }
    }),
    ("sm_121 FP8", |row, ours| {
        if ours.arch() == "sm_121" {
            row["wgp"]["mma"] = json!(exported(&new_context(), &target("sm_120")).wgp().mma());
        }
    }),
    // `llvm_facts` checks these versions against LLVM.
    ("lowest PTX", |row, ours| {
        if ours.api() == Api::Cuda {
            row["features"] = ours.features().into();
        }
    }),
    ("scaled formats", |row, _| {
        let is_factor = |mma: &Value| !mma.as_str().unwrap().contains("FNU");
        row["wgp"]["scaled_mma"].as_array_mut().unwrap().retain(is_factor);
    }),
    ("MI325X and VideoCore", |row, ours| match ours.name() {
        "mi325x" => row["chip"]["memory_bandwidth_tbps"] = json!(6.0),
        "videocore_vii" => {
            row["wgp"]["max_thread_count_per_workgroup"] = 256.into();
            row["wgp"]["max_workgroup_sizes"] = json!([256, 256, 256]);
        }
        _ => {}
    }),
];

/// The paths at which IREE has a value and ours is another.
fn differences(path: &str, theirs: &Value, ours: &Value) -> Vec<String> {
    match theirs {
        Value::Null => Vec::new(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, value)| differences(&format!("{path}.{key}"), value, &ours[key]))
            .collect(),
        _ if theirs == ours => Vec::new(),
        _ => vec![format!("{path}: IREE has {theirs}, we have {ours}")],
    }
}

#[test]
fn every_row_equals_ours_but_for_the_listed_differences() {
    let (context, mut used, mut unlisted) = (new_context(), BTreeSet::new(), Vec::new());
    assert_eq!(rows().count(), 181);
    for [api, name, text] in rows() {
        let attribute = TargetAttr::from_iree(&context, text).unwrap()[0];
        assert_eq!(attribute.to_iree(), text);
        let ours = Database::builtin().get_for_api(name, api.parse().unwrap()).unwrap();
        let mut row = json!(attribute.to_target().unwrap());
        let exported = exported(&context, &ours).to_target().unwrap();
        for (correction, apply) in CORRECTIONS {
            let before = row.clone();
            apply(&mut row, &ours);
            used.extend((before != row).then_some(correction));
        }
        assert!(
            row["chip"].is_object()
                || ours.chip().is_none()
                || Database::builtin().entry(name).unwrap().title().is_some(),
            "{name}"
        );
        unlisted.extend(differences(&format!("{api} {name} "), &row, &json!(exported)));
    }
    assert!(unlisted.is_empty(), "{}", unlisted.join("\n"));
    assert_eq!(used.len(), CORRECTIONS.len(), "{used:?}");
}

#[test]
fn iree_opt_reads_every_attribute_that_we_export_and_we_read_what_it_prints() {
    let (context, mut exported) = (new_context(), Vec::new());
    for target in
        all_targets().into_iter().chain([target("h100").with_cuda(CudaVersion::new(12, 2)).unwrap()])
    {
        let attribute = self::exported(&context, &target);
        exported.extend((!exported.contains(&attribute)).then_some(attribute));
    }
    let resolvers =
        [EncodingResolver::DataTiling, EncodingResolver::Padding].map(|resolver| resolver.iree_text().into());
    let texts = exported.iter().map(TargetAttr::to_iree).chain(resolvers);
    let source: String = texts.map(|text| format!("module attributes {{test.a = {text}}} {{}}\n")).collect();
    let printed = output(&mut iree("iree-opt"), source);
    assert_eq!(TargetAttr::from_iree(&context, &printed).unwrap(), exported);
}

#[test]
fn iree_compiles_for_our_h100() {
    let attribute = TargetAttr::new(&new_context(), &target("h100")).unwrap().to_iree();
    let source = format!(
        r#"#gpu = #hal.executable.target<"cuda", "cuda-nvptx-fb", {{iree_codegen.target_info = {attribute}}}>
        module attributes {{stream.affinity.default = #hal.device.affinity<@device>}} {{
          util.global private @device = #hal.device.target<"cuda", [#gpu]> : !hal.device
          func.func @double(%x: tensor<256xf32>) -> tensor<256xf32> {{
            %y = arith.addf %x, %x : tensor<256xf32>
            return %y : tensor<256xf32>
          }}
        }}"#
    );
    assert_has(output(iree("iree-compile").arg("-"), source), &[".target sm_90a", ".version 8.4"]);
}

#[test]
fn text_without_a_whole_attribute_is_refused() {
    let context = new_context();
    for text in ["module {}", "#iree_gpu.target<arch = \"sm_80\"", "// #iree_gpu.target<>"] {
        refused(TargetAttr::from_iree(&context, text), &["no whole `#iree_gpu.target"]);
    }
    let deep = format!("#iree_gpu.target<{}{}>", "[".repeat(100_000), "]".repeat(100_000));
    refused(TargetAttr::from_iree(&context, &deep), &["512 deep"]);
    refused(TargetAttr::from_iree(&context, "#iree_gpu.target<ark>"), &["<attribute>:1:"]);
}

#[test]
fn layouts_equal_irees_but_for_the_documented_rearrangements() {
    let rows = include_str!("../fixtures/iree-mma-layouts.tsv").lines().skip(1);
    assert_eq!(rows.clone().count(), 3 * 96);
    for row in rows {
        let [name, operand, vector, fields @ ..]: [&str; 7] =
            row.split('\t').collect::<Vec<_>>().try_into().unwrap();
        let mma: Mma = name.parse().unwrap();
        let which =
            [Operand::A, Operand::B, Operand::C].into_iter().find(|o| o.to_string() == operand).unwrap();
        let layout = mma.layout(which).unwrap();
        let mut theirs =
            fields.map(|field| field.split(',').map(|n| n.parse().unwrap()).collect::<Vec<u32>>());
        assert!(vector.ends_with(&format!("x{}>", mma.element_type(which))), "{row}");
        if name.contains("x2B_") && which == Operand::C {
            // The batch moves from the innermost part of the slot to the outermost.
            (theirs[0][0], theirs[3][0]) = (theirs[3][0], theirs[0][0]);
        }
        assert_eq!(
            theirs.each_ref(),
            [&layout.outer, &layout.lanes, &layout.lane_strides, &layout.element],
            "{row}"
        );
        assert_eq!(
            layout.outer_column_major,
            name.starts_with("NV_MMA_SYNC") && which == Operand::A,
            "{row}"
        );
    }
}
