//! Files stored by the first release, commit ab14fbf, open whole. That release wrote everything in
//! `fixtures/release-0.1` but `targets.toml`, which it read. They are never written again.

use crate::support::*;
use gputarget::*;
use melior::ir::{Attribute, BlockLike, Module, operation::OperationLike};
use serde_json::Value;

const TEXT: &str = include_str!("../fixtures/release-0.1/attributes.mlir");
const BYTECODE: &[u8] = include_bytes!("../fixtures/release-0.1/attributes.mlirbc");
const SERIALISED: &str = include_str!("../fixtures/release-0.1/serialised.jsonl");

fn deserialised() -> Vec<Target> {
    let targets: Vec<Target> = SERIALISED.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(targets.len(), 17);
    targets
}

fn targets_of(module: &Module) -> Vec<Target> {
    std::iter::successors(module.body().first_operation(), |inner| inner.next_in_block())
        .map(|inner| TargetAttr::enclosing(&inner).unwrap().to_target().unwrap())
        .collect()
}

/// Whether `now` has every value of `stored`. It may have more fields.
fn keeps(now: &Value, stored: &Value) -> bool {
    match stored {
        Value::Object(fields) => fields.iter().all(|(key, value)| keeps(&now[key], value)),
        _ => now == stored,
    }
}

#[test]
fn a_serialised_target_keeps_every_field_and_its_meaning() {
    let meanings = include_str!("../fixtures/release-0.1/meanings.tsv").lines();
    assert_eq!(meanings.clone().count(), deserialised().len());
    for ((target, stored), meaning) in deserialised().iter().zip(SERIALISED.lines()).zip(meanings) {
        // Through text, so that an f32 keeps its short form.
        let now = serde_json::to_string(target).unwrap();
        let [now, stored] = [now.as_str(), stored].map(|text| serde_json::from_str(text).unwrap());
        assert!(keeps(&now, &stored), "{stored} became {now}");
        let max_ptx = target.max_ptx().map_or("-".into(), |ptx| ptx.to_string());
        let id = target.target_id().map_or("-".into(), |id| id.to_string());
        let (vendor, api, size) = (target.vendor(), target.api(), target.subgroup_size());
        assert_eq!(format!("{target}\t{vendor}\t{api}\t{size}\t{max_ptx}\t{id}"), meaning);
    }
}

#[test]
fn attribute_text_and_bytecode_hold_the_same_targets() {
    for stored in [TEXT.as_bytes(), BYTECODE] {
        let context = new_context();
        let module = parse_module(&context, stored, "stored").unwrap();
        assert_eq!(targets_of(&module), deserialised());
        assert_eq!(module.as_operation().to_string(), TEXT);
    }
}

#[test]
fn a_stored_target_still_compiles() {
    let (context, mut compiled) = (new_context(), 0);
    let kernel =
        gpu_kernel("%m: memref<index>", "%y = gpu.block_id y\nmemref.store %y, %m[] : memref<index>");
    let module = parse_module(&context, kernel, "in.mlir").unwrap();
    for target in deserialised().iter().filter(|target| matches!(target.api(), Api::Cuda | Api::Hip)) {
        assert_has(text_of(&module, target, Format::Assembly), &[target.arch()]);
        compiled += 1;
    }
    assert_eq!(compiled, 14);
}

#[test]
fn a_stored_amd_target_keeps_its_grid_limit_but_launches_only_what_the_hardware_takes() {
    let targets: Vec<_> = deserialised().into_iter().filter(|target| target.api() == Api::Hip).collect();
    assert_eq!(targets.len(), 7);
    for target in targets {
        assert_eq!(target.wgp().max_workgroup_counts, [i32::MAX as u32; 3]);
        assert_eq!(target.check_launch(&Launch::new([1 << 20, 65536, 65536], [1; 3])), Ok(()));
        for grid in [[1, 65537, 1], [1, 1, 65537]] {
            refused(target.check_launch(&Launch::new(grid, [1; 3])), &["65536"]);
        }
    }
}

#[test]
fn a_target_file_gives_the_targets_that_it_gave() {
    let (context, mut database) = (new_context(), Database::builtin().clone());
    database.add_toml("targets.toml", include_str!("../fixtures/release-0.1/targets.toml")).unwrap();
    let mut printed = include_str!("../fixtures/release-0.1/targets.txt").lines();
    for name in ["rack 7", "AMD Instinct MI300X", "NVIDIA A10G", "RTX 5060 Ti", "lab-vulkan"] {
        let attribute = Attribute::parse(&context, printed.next().unwrap()).unwrap();
        let stored = TargetAttr::try_from(attribute).unwrap().to_target().unwrap();
        // What inherits from an NVIDIA architecture has gained the instructions that IREE lacks.
        assert_eq!(
            crate::iree::exported(&context, &database.get(name).unwrap()).to_target().unwrap(),
            stored,
            "{name}"
        );
    }
    let lab = database.entry("Käthe's GPU").unwrap();
    assert_eq!((lab.name(), lab.l2_cache_mib(), lab.l3_cache_mib()), ("lab-gpu", Some(25), Some(1)));
}

#[test]
fn every_name_means_what_it_meant() {
    let rows = include_str!("../fixtures/release-0.1/names.tsv").lines();
    assert!(rows.clone().count() > 200);
    for row in rows {
        let (meant, spellings) = row.split_once('\t').unwrap();
        spellings.split('\t').for_each(|spelling| assert_eq!(target(spelling).to_string(), meant));
    }
}
