//! AMD's GPUs as ROCm shows them to a program: Linux's KFD topology, changed by ROCm's variables.
//! The rules are those of ROCR-Runtime and clr 6.4.

use super::RunError;
use crate::target::{Database, Feature, Target};
use std::{collections::HashMap, env, fs, path::Path};

/// The HSA runtime applies this one, and HIP counts among the GPUs that it leaves.
const RUNTIME_FILTER: &str = "ROCR_VISIBLE_DEVICES";
/// The first of these that is not empty applies.
const HIP_FILTERS: [&str; 3] = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];
const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// Who reads a list of visible GPUs.
#[derive(Clone, Copy, PartialEq)]
enum Filter {
    Runtime,
    Hip,
}

/// One GPU of the topology.
#[derive(Clone)]
pub struct Node {
    /// Its place among the nodes that can be read, CPUs included.
    number: usize,
    properties: HashMap<String, u64>,
}

/// The GPUs that a HIP program sees, in its order.
pub struct Visible {
    pub nodes: Vec<Node>,
    /// The setting that hid the last of them, if there were any.
    pub hidden_by: Option<String>,
}

pub fn visible_gpus(topology: &Path) -> Visible {
    let runtime = variable(RUNTIME_FILTER).map(|list| (Filter::Runtime, RUNTIME_FILTER, list));
    let hip = HIP_FILTERS.into_iter().find_map(|name| Some((Filter::Hip, name, non_empty(name)?)));
    let mut visible = Visible { nodes: gpus(topology), hidden_by: None };
    for (filter, name, list) in runtime.into_iter().chain(hip) {
        let chosen = choose(&visible.nodes, &list, filter);
        if chosen.is_empty() && !visible.nodes.is_empty() {
            visible.hidden_by = Some(format!("{name}={list}"));
        }
        visible.nodes = chosen.into_iter().map(|index| visible.nodes[index].clone()).collect();
    }
    visible
}

fn variable(name: &str) -> Option<String> {
    Some(env::var_os(name)?.to_string_lossy().trim().into())
}

fn non_empty(name: &str) -> Option<String> {
    variable(name).filter(|value| !value.is_empty())
}

fn switch(name: &str) -> Option<bool> {
    match variable(name)?.as_str() {
        "0" => Some(false),
        "1" => Some(true),
        _ => None,
    }
}

fn gpus(topology: &Path) -> Vec<Node> {
    let folders = fs::read_dir(topology.join("nodes")).into_iter().flatten().flatten();
    let mut folders: Vec<(u32, _)> =
        folders.filter_map(|node| Some((node.file_name().to_str()?.parse().ok()?, node.path()))).collect();
    folders.sort();
    // A container cannot read the nodes of GPUs that it was not given.
    let readable = folders.iter().filter_map(|(_, node)| fs::read_to_string(node.join("properties")).ok());
    let nodes = readable.enumerate().map(|(number, text)| Node::parse(number, &text));
    nodes.filter(|node| node.positive("simd_count").is_some()).collect()
}

/// The GPUs in a list of indices and UUIDs. The list ends at an item that names none.
fn choose(nodes: &[Node], list: &str, filter: Filter) -> Vec<usize> {
    let find = |item: &str| {
        let item = item.trim().to_lowercase();
        let Some(start) = item.strip_prefix("gpu-").filter(|start| !start.is_empty()) else {
            return item.parse().ok().filter(|&index| index < nodes.len());
        };
        let has_uuid = |&index: &usize| {
            nodes[index].positive("unique_id").is_some_and(|id| format!("{id:016x}").starts_with(start))
        };
        let mut matching = (0..nodes.len()).filter(has_uuid);
        // The partitions of one GPU can share a UUID. The runtime then takes none, and HIP the first.
        matching.next().filter(|_| filter == Filter::Hip || matching.next().is_none())
    };
    let mut chosen = Vec::new();
    for index in list.split(',').map_while(find) {
        if !chosen.contains(&index) {
            chosen.push(index);
        } else if filter == Filter::Runtime {
            break;
        }
    }
    chosen
}

impl Node {
    fn parse(number: usize, text: &str) -> Self {
        let pairs = text.lines().filter_map(|line| line.trim().split_once(' '));
        let properties = pairs.filter_map(|(key, value)| Some((key.into(), value.trim().parse().ok()?)));
        Self { number, properties: properties.collect() }
    }

    fn get(&self, key: &str) -> Option<u64> {
        self.properties.get(key).copied()
    }

    fn positive(&self, key: &str) -> Option<u64> {
        self.get(key).filter(|&value| value > 0)
    }

    /// The target, or `None` if the database lacks the processor.
    pub fn target(&self) -> Result<Option<Target>, RunError> {
        const SRAM_ECC: u64 = 0x0400_0000;
        let Ok(architecture) = self.processor_name()?.parse::<Target>() else { return Ok(None) };
        let Some(processor) = architecture.amd() else { return Ok(None) };
        // RDNA's processor is a WGP: two CUs.
        let count = self.get("simd_count").unwrap_or(0) / u64::from(processor.simds);
        let is_this = |id| Some(id) == self.get("device_id");
        let product = Database::builtin().entries().find(|entry| entry.pci_device().is_some_and(is_this));
        let mut target = architecture.identify(product, count.max(1).try_into().unwrap_or(u32::MAX))?;

        let sramecc =
            switch("HSA_ENABLE_SRAMECC").or(self.get("capability").map(|bits| bits & SRAM_ECC != 0));
        // Linux does not turn xnack on for RDNA. Where the mode is not known, the code suits both.
        let xnack = switch("HSA_XNACK").filter(|&on| !on || processor.generation() < 10);
        for (feature, setting) in [(Feature::Sramecc, sramecc), (Feature::Xnack, xnack)] {
            if let Some(on) = setting.filter(|_| target.has(feature)) {
                target = target.with_features(&format!("{}{feature}", if on { '+' } else { '-' }))?;
            }
        }
        Ok(Some(target))
    }

    /// Why [`target`](Self::target) gave none.
    pub fn unknown(&self) -> RunError {
        self.processor_name().map_or_else(
            |error| error,
            |name| {
                RunError::NoDevice(format!(
                    "the first AMD GPU is a {name}, which the database lacks; choose another with \
                     HIP_VISIBLE_DEVICES, set {OVERRIDE} to a processor whose code it runs, or name a target"
                ))
            },
        )
    }

    fn processor_name(&self) -> Result<String, RunError> {
        let names = [format!("{OVERRIDE}_{}", self.number), OVERRIDE.into()];
        let [major, minor, stepping] = match names.iter().find_map(|name| Some((name, non_empty(name)?))) {
            Some((name, value)) => parse_version(&value).ok_or_else(|| {
                RunError::NoDevice(format!(
                    "cannot read {name}={value}: write a version such as 10.3.0 for gfx1030, or unset it"
                ))
            })?,
            None => {
                let version = self.get("gfx_target_version").ok_or_else(|| {
                    let advice =
                        "a GPU's KFD node has no `gfx_target_version`; update Linux, or name the target";
                    RunError::NoDevice(advice.into())
                })?;
                [version / 10000, version / 100 % 100, version % 100]
            }
        };
        Ok(format!("gfx{major}{minor:x}{stepping:x}"))
    }
}

/// Reads `9.0.10`. The last two numbers are one hexadecimal digit each in a processor's name.
fn parse_version(text: &str) -> Option<[u64; 3]> {
    let numbers: Option<Vec<u64>> = text.split('.').map(|number| number.parse().ok()).collect();
    numbers?.try_into().ok().filter(|&[_, minor, stepping]: &[u64; 3]| minor < 16 && stepping < 16)
}
