//! `gputarget show`.

use crate::{
    Result, files,
    select::Selection,
    table::{join, table},
};
use gputarget::{Entry, Target};
use serde_json::{Value, json};

/// How a fact is written.
#[derive(Clone, Copy)]
enum Form {
    Plain,
    Unit(&'static str),
    Bytes,
    /// The parts of a size or of a version, with this between them.
    Joined(&'static str),
}

use Form::*;

/// A fact's label, its place in the JSON, and its form. Each key of an object has a row, with the key for `{}`.
type Fact = (&'static str, &'static str, Form);

const SECTIONS: [(&str, &[Fact]); 7] = [
    (
        "Target",
        &[
            ("name", "/name", Plain),
            ("product", "/title", Plain),
            ("other names", "/aliases", Plain),
            ("vendor", "/vendor", Plain),
            ("API", "/api", Plain),
            ("architecture", "/arch", Plain),
            ("generation", "/nvidia/generation", Plain),
            ("compute capability", "/nvidia/capability", Joined(".")),
            ("ISA version", "/amd/isa_version", Joined(".")),
            ("covers", "/amd/covers", Plain),
            ("source", "/source", Plain),
        ],
    ),
    (
        "Chip",
        &[
            ("processors", "/chip/wgp_count", Plain),
            ("memory bandwidth", "/chip/memory_bandwidth_tbps", Unit("TB/s")),
            ("peak dense {}", "/chip/perf_tflops", Unit("Top/s")),
            ("L2 cache", "/l2_cache_mib", Unit("MiB")),
            ("L3 cache", "/l3_cache_mib", Unit("MiB")),
            ("{}", "/chip/extra", Plain),
        ],
    ),
    (
        "Launch limits",
        &[
            ("subgroup", "/subgroup_size", Unit("lanes")),
            ("subgroup choices", "/wgp/subgroup_size_choices", Unit("lanes")),
            ("workgroup", "/wgp/max_thread_count_per_workgroup", Unit("threads")),
            ("workgroup shape", "/wgp/max_workgroup_sizes", Joined(" x ")),
            ("grid shape", "/wgp/max_workgroup_counts", Joined(" x ")),
            ("cluster", "/nvidia/max_cluster_size", Unit("workgroups")),
            ("shared memory", "/wgp/max_workgroup_memory_bytes", Bytes),
            ("static shared memory", "/nvidia/max_static_shared_bytes", Bytes),
            ("registers of a thread", "/nvidia/max_registers_per_thread", Plain),
            ("registers of a workgroup", "/nvidia/max_registers_per_block", Plain),
            ("vector registers of a wave", "/amd/addressable_vgprs", Plain),
            ("scalar registers of a wave", "/amd/addressable_sgprs", Plain),
        ],
    ),
    (
        "One processor (SM, CU or WGP)",
        &[
            ("resident threads", "/nvidia/max_threads_per_sm", Plain),
            ("resident workgroups", "/nvidia/max_blocks_per_sm", Plain),
            ("resident workgroups", "/amd/max_workgroups", Plain),
            ("partitions", "/nvidia/partitions", Plain),
            ("SIMD units", "/amd/simds", Plain),
            ("resident waves", "/amd/max_waves_per_simd", Unit("per SIMD unit")),
            ("registers", "/nvidia/registers_per_sm", Unit("of 32 bits")),
            ("register granule", "/nvidia/register_granule", Unit("per warp")),
            ("vector registers", "/amd/total_vgprs", Unit("of 64 lanes per SIMD unit")),
            ("vector register granule", "/amd/vgpr_granule", Unit("of 64 lanes")),
            ("scalar registers", "/amd/total_sgprs", Unit("per SIMD unit")),
            ("scalar register granule", "/amd/sgpr_granule", Plain),
            ("shared memory", "/nvidia/shared_bytes_per_sm", Bytes),
            ("shared memory", "/amd/lds_bytes", Bytes),
            ("shared memory granule", "/nvidia/shared_granule", Bytes),
            ("shared memory granule", "/amd/lds_granule", Bytes),
            ("reserved for each workgroup", "/nvidia/reserved_shared_bytes", Bytes),
            ("shared memory banks", "/wgp/workgroup_memory_bank_count", Plain),
            ("L1 cache line", "/amd/l1_cache/line_bytes", Bytes),
            ("L1 cache sets", "/amd/l1_cache/sets", Plain),
            ("{}", "/wgp/extra", Plain),
        ],
    ),
    (
        "Instructions",
        &[
            ("arithmetic", "/wgp/compute", Plain),
            ("storage", "/wgp/storage", Plain),
            ("subgroup", "/wgp/subgroup", Plain),
            ("dot product", "/wgp/dot", Plain),
            ("widest load", "/wgp/max_load_instruction_bits", Unit("bits")),
            ("copies to shared memory", "/wgp/dma_sizes", Unit("bits")),
            ("features", "/processor_features", Plain),
        ],
    ),
    (
        "Matrix instructions",
        &[
            ("for a subgroup", "/wgp/mma", Plain),
            ("with block scales", "/wgp/scaled_mma", Plain),
            ("for a workgroup", "/wgp/workgroup_mma", Plain),
        ],
    ),
    (
        "Compiling",
        &[
            ("features", "/features", Plain),
            ("target ID", "/target_id", Plain),
            ("virtual architecture", "/nvidia/virtual_name", Plain),
            ("oldest PTX", "/nvidia/min_ptx", Plain),
            ("first CUDA", "/nvidia/first_cuda", Plain),
            ("last CUDA", "/nvidia/last_cuda", Plain),
        ],
    ),
];

#[derive(clap::Args)]
pub struct Show {
    /// A GPU, an architecture, an AMD target ID, or `native`
    target: String,
    /// Print JSON, with every fact
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

impl Show {
    pub fn execute(self) -> Result {
        let (target, database) = (self.selection.target(&self.target)?, self.selection.catalogue.database()?);
        let facts = facts(&target, database.entry(&self.target).or_else(|| database.entry(target.name())))?;
        if self.json {
            return files::print(format!("{facts:#}"));
        }
        files::print(table(rows(&facts)))
    }
}

fn facts(target: &Target, entry: Option<&Entry>) -> Result<Value> {
    // Through text, so that an f32 keeps its short form.
    let own: Value = serde_json::from_str(&serde_json::to_string(target)?)?;
    Ok(json!({
        "name": entry.map_or(target.name(), Entry::name),
        "title": entry.and_then(Entry::title),
        "aliases": entry.map(Entry::aliases),
        "vendor": target.vendor(),
        "api": target.api(),
        "arch": target.arch(),
        "features": target.features(),
        "target_id": target.target_id().map(|id| id.to_string()),
        "subgroup_size": target.subgroup_size(),
        "processor_features": target.processor_features().collect::<Vec<_>>(),
        "wgp": own["wgp"],
        "chip": own["chip"],
        "l2_cache_mib": entry.and_then(Entry::l2_cache_mib),
        "l3_cache_mib": entry.and_then(Entry::l3_cache_mib),
        "nvidia": target.nvidia(),
        "amd": target.amd(),
        "source": entry.and_then(Entry::source),
    }))
}

/// A row for each fact that is known, under the headings that have any.
fn rows(facts: &Value) -> Vec<[String; 2]> {
    let mut rows = Vec::new();
    for (heading, section) in SECTIONS {
        let mut own = Vec::new();
        for &(label, place, form) in section {
            match facts.pointer(place) {
                None | Some(Value::Null) => {}
                Some(Value::Object(fields)) => own.extend(
                    fields
                        .iter()
                        .map(|(key, value)| [format!("  {}", label.replace("{}", key)), form.write(value)]),
                ),
                Some(value) => own.push([format!("  {label}"), form.write(value)]),
            }
        }
        own.retain(|[_, text]| !text.is_empty());
        if !own.is_empty() {
            rows.push([format!("{}{heading}", if rows.is_empty() { "" } else { "\n" }), String::new()]);
            rows.append(&mut own);
        }
    }
    rows
}

impl Form {
    fn write(self, value: &Value) -> String {
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(plain);
        match (self, value.as_u64()) {
            (Joined(separator), _) => join(items, separator),
            (Bytes, Some(bytes @ 1..)) if bytes.is_multiple_of(1024) => format!("{} KiB", bytes / 1024),
            (Bytes, _) => Unit("bytes").write(value),
            (Unit(unit), _) => wrapped(items).map(|text| format!("{text} {unit}")).unwrap_or_default(),
            (Plain, _) => wrapped(items).unwrap_or_default(),
        }
    }
}

fn wrapped(items: impl Iterator<Item = String>) -> Option<String> {
    const WIDTH: usize = 72;
    items.reduce(|text, item| {
        let is_full = text.lines().last().unwrap_or_default().len() + item.len() > WIDTH;
        format!("{text},{}{item}", if is_full { '\n' } else { ' ' })
    })
}
