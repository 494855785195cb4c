//! The shape of a data file, and how an entry inherits from its parent.

use super::{
    amd::{AmdLayer, AmdProcessor},
    feature::Feature,
    limits::{ChipLayer, WgpLayer},
    nvidia::{NvidiaLayer, NvidiaProcessor},
    platform::{Api, Vendor},
};
use serde::Deserialize;
use std::collections::BTreeSet;
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DataFile {
    #[expect(dead_code, reason = "checked before the rest of the file is read")]
    format: u32,
    /// Entries that others inherit from, and that no name finds.
    #[serde(default)]
    pub family: Vec<RawEntry>,
    #[serde(default)]
    pub target: Vec<RawEntry>,
}

/// One entry as it is written.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RawEntry {
    pub name: Spanned<String>,
    pub inherits: Option<Spanned<String>>,
    /// The vendor's name for a product.
    pub title: Option<String>,
    #[serde(default)]
    pub aliases: Vec<String>,
    pub source: Option<String>,
    /// The PCI device number, by which Linux names a GPU.
    #[cfg_attr(not(feature = "run"), expect(dead_code))]
    pub pci_device: Option<u64>,
    pub vendor: Option<Vendor>,
    pub api: Option<Api>,
    pub arch: Option<String>,
    /// The `arch` under Vulkan, where it differs.
    pub vulkan_arch: Option<String>,
    /// The features of the SPIR-V form.
    pub spirv: Option<String>,
    /// Whether the name also matches with a model number after it.
    #[serde(default)]
    pub numbered: bool,
    /// The architecture's name in other CUDA releases.
    pub same_as: Option<String>,
    pub wgp: Option<WgpLayer>,
    pub chip: Option<ChipLayer>,
    /// Three of AMD's processors have the chip of one product, which their other products must not inherit.
    #[serde(skip)]
    pub without_chip: bool,
    pub l2_cache_mib: Option<u32>,
    pub l3_cache_mib: Option<u32>,
    pub nvidia: Option<NvidiaLayer>,
    pub amd: Option<AmdLayer>,
    pub tuning: Option<String>,
    /// Features gained and lost since the parent.
    #[serde(default)]
    pub adds: Vec<Feature>,
    #[serde(default)]
    pub drops: Vec<Feature>,
}

impl RawEntry {
    /// Tests read every one of them.
    pub fn builtin(text: &str) -> Self {
        toml::from_str(text).expect("built-in data matches its schema")
    }

    /// A product of which only the name is known.
    pub fn product(name: String, title: &str, source: &str) -> Self {
        let fields = [("name", name.as_str()), ("title", title), ("source", source)];
        let table: toml::Table = fields.into_iter().map(|(key, text)| (key.into(), text.into())).collect();
        Self { without_chip: true, ..Self::builtin(&table.to_string()) }
    }

    pub fn is_processor(&self) -> bool {
        self.nvidia.is_some() || self.amd.is_some()
    }
}

/// An entry with all that it inherits.
#[derive(Clone, Debug, Default)]
pub(crate) struct Facts {
    pub vendor: Option<Vendor>,
    pub api: Option<Api>,
    pub arch: Option<String>,
    pub spirv: Option<String>,
    pub wgp: WgpLayer,
    pub chip: Option<ChipLayer>,
    pub l2_cache_mib: Option<u32>,
    pub l3_cache_mib: Option<u32>,
    nvidia: Option<NvidiaLayer>,
    amd: Option<AmdLayer>,
    tuning: Option<String>,
    features: BTreeSet<Feature>,
}

fn merge<T: Clone>(own: &Option<T>, parent: Option<T>, over: fn(&T, &T) -> T) -> Option<T> {
    match (own, parent) {
        (Some(own), Some(parent)) => Some(over(own, &parent)),
        (own, parent) => own.clone().or(parent),
    }
}

impl Facts {
    pub fn refined_by(self, entry: &RawEntry) -> Self {
        let name = entry.name.get_ref();
        let mut features = self.features;
        features.extend(&entry.adds);
        features.retain(|feature| !entry.drops.contains(feature));
        let mut chip = merge(&entry.chip, self.chip.filter(|_| !entry.without_chip), ChipLayer::over);
        if let Some(chip) = &mut chip {
            let own_sku = entry.chip.as_ref().and_then(|chip| chip.sku.clone());
            chip.sku = own_sku.or_else(|| Some(Some(name.clone())));
        }
        Self {
            vendor: entry.vendor.or(self.vendor),
            api: entry.api.or(self.api),
            arch: entry.arch.clone().or(entry.is_processor().then(|| name.clone())).or(self.arch),
            spirv: entry.spirv.clone().or(self.spirv),
            wgp: merge(&entry.wgp, Some(self.wgp), WgpLayer::over).unwrap_or_default(),
            chip,
            l2_cache_mib: entry.l2_cache_mib.or(self.l2_cache_mib),
            l3_cache_mib: entry.l3_cache_mib.or(self.l3_cache_mib),
            nvidia: merge(&entry.nvidia, self.nvidia, NvidiaLayer::over),
            amd: merge(&entry.amd, self.amd, AmdLayer::over),
            tuning: entry.tuning.clone().or(self.tuning),
            features,
        }
    }

    /// The facts of the entry's architecture, which no attribute carries.
    pub fn into_processor(self) -> Result<Processor, String> {
        let name = self.arch.ok_or("`arch` is missing")?;
        let nvidia = self.nvidia.map(|mut layer| {
            layer.virtual_name.get_or_insert_with(|| name.replace("sm_", "compute_"));
            layer.name = Some(name.clone());
            layer.complete()
        });
        let amd = self.amd.map(|layer| AmdLayer { name: Some(name.clone()), ..layer }.complete());
        Ok(Processor {
            vendor: self.vendor.ok_or("`vendor` is missing")?,
            api: self.api.ok_or("`api` is missing")?,
            nvidia: nvidia.transpose()?,
            amd: amd.transpose()?,
            subgroup_sizes: self.wgp.subgroup_size_choices.unwrap_or_default(),
            max_workgroup_counts: self.wgp.max_workgroup_counts,
            tuning: self.tuning,
            features: self.features,
            name,
        })
    }
}

/// What an `arch` string stands for.
#[derive(Debug)]
pub(crate) struct Processor {
    pub name: String,
    pub vendor: Vendor,
    pub api: Api,
    pub nvidia: Option<NvidiaProcessor>,
    pub amd: Option<AmdProcessor>,
    pub subgroup_sizes: Vec<u32>,
    pub max_workgroup_counts: Option<[u32; 3]>,
    pub tuning: Option<String>,
    pub features: BTreeSet<Feature>,
}
