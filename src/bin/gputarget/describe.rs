//! `gputarget list` and `occupancy`.

use crate::{
    Result, files,
    select::{Catalogue, Selection},
    table::{cell, join, table},
};
use gputarget::{Database, Entry, ResourceUse, Target};
use serde_json::{Value, json};

#[derive(clap::Args)]
pub struct List {
    /// Words that must all be in a target's names, vendor, architecture or generation, such as `amd gfx11` or `hopper`
    filter: Vec<String>,
    #[command(flatten)]
    catalogue: Catalogue,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn plain(text: &str) -> String {
    text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

/// All that a filter's word may be a part of.
fn search_names<'a>(
    database: &'a Database,
    entry: &'a Entry,
    target: &'a Target,
) -> impl Iterator<Item = String> {
    let generation = target.nvidia().map_or("", |sm| &sm.generation);
    let of_architecture = database.entry(target.arch()).map_or(&[][..], |it| it.aliases());
    let aliases = entry.aliases().iter().chain(of_architecture).map(|alias| plain(alias));
    let own = [entry.name(), entry.title().unwrap_or_default(), target.arch(), generation];
    own.into_iter().map(plain).chain(aliases).chain([target.vendor().to_string()])
}

impl List {
    pub fn execute(self) -> Result {
        let database = self.catalogue.database()?;
        let words: Vec<_> =
            self.filter.iter().flat_map(|words| words.split_whitespace()).map(plain).collect();
        let (mut objects, mut rows) = (
            Vec::new(),
            vec![["NAME", "VENDOR", "ARCH", "APIS", "SUBGROUP", "PROCESSORS", "TITLE"].map(String::from)],
        );
        for entry in database
            .entries()
            .filter(|entry| self.catalogue.api.is_none_or(|api| entry.apis().contains(&api)))
        {
            let target = self
                .catalogue
                .api
                .map_or_else(|| entry.target(), |api| database.get_for_api(entry.name(), api))?;
            if !words
                .iter()
                .all(|word| search_names(&database, entry, &target).any(|name| name.contains(word)))
            {
                continue;
            }
            let (sizes, count) =
                (&target.wgp().subgroup_size_choices, target.chip().map(|chip| chip.wgp_count));
            objects.push(json!({
                "name": entry.name(), "title": entry.title(), "aliases": entry.aliases(), "vendor": target.vendor(),
                "arch": target.arch(), "apis": entry.apis(), "subgroup_size_choices": sizes, "wgp_count": count,
            }));
            let (vendor, title) = (target.vendor().to_string(), entry.title().unwrap_or_default());
            rows.push([
                entry.name().into(),
                vendor,
                target.arch().into(),
                join(entry.apis(), ","),
                join(sizes, ","),
                cell(count),
                title.into(),
            ]);
        }
        if objects.is_empty() && !self.json {
            let filter = self.filter.join(" ");
            return Err(format!("no listed target matches `{filter}`; use fewer words, or try `gputarget show`, which knows more products").into());
        }
        files::print(if self.json { format!("{:#}", Value::Array(objects)) } else { table(rows) })
    }
}

#[derive(clap::Args)]
pub struct Occupancy {
    /// A GPU, an architecture, an AMD target ID, or `native`
    target: String,
    /// Threads of a workgroup
    #[arg(long, value_name = "N")]
    threads: u32,
    /// Registers of a thread; on AMD the vector registers
    #[arg(long, value_name = "N")]
    registers: u32,
    /// AMD's scalar registers of a wave
    #[arg(long, value_name = "N", default_value_t = 0)]
    scalar_registers: u32,
    /// Static and dynamic shared memory of a workgroup
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

impl Occupancy {
    pub fn execute(self) -> Result {
        let target = self.selection.target(&self.target)?;
        let found = target.occupancy(
            &ResourceUse::new(self.threads, self.registers, self.shared)
                .with_scalar_registers(self.scalar_registers),
        )?;
        if self.json {
            let mut object = serde_json::to_value(found)?;
            object["occupancy"] = found.fraction().into();
            return files::print(format!("{object:#}"));
        }
        let rows = [
            Some(["target".into(), target.to_string()]),
            Some(["workgroups".into(), found.workgroups.to_string()]),
            Some(["subgroups".into(), format!("{} of {}", found.subgroups, found.max_subgroups)]),
            found.waves_per_simd.map(|waves| ["waves per SIMD".into(), waves.to_string()]),
            Some(["occupancy".into(), format!("{:.0}%", 100.0 * found.fraction())]),
            Some(["limited by".into(), found.limiter.to_string()]),
        ];
        files::print(table(rows.into_iter().flatten()))
    }
}
