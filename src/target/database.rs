//! The table of known targets, and lookup by name.

use super::{
    Target, amd, builtin, catalogue,
    error::TargetError,
    feature::Feature,
    name,
    nvidia::SmVariant,
    platform::{Api, Vendor},
    schema::{Facts, Processor, RawEntry},
    spelling,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
};

static BUILTIN: Database = Database { own: BTreeMap::new(), own_keys: BTreeMap::new() };

/// Known targets by name: the built-in ones, and any from a user's files.
///
/// ```
/// use gputarget::Database;
///
/// let mut database = Database::builtin().clone();
/// database.add_toml("lab.toml", r#"
///     format = 1
///
///     [[target]]
///     name = "h100-slice"
///     inherits = "h100"
///     chip = { wgp_count = 16 }
/// "#)?;
/// assert_eq!(database.get("H100 Slice")?.arch(), "sm_90a");
/// # Ok::<(), gputarget::TargetError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Database {
    /// A user's entries by their place: that of a built-in one which they replace, or after them all.
    own: BTreeMap<usize, Arc<Entry>>,
    own_keys: BTreeMap<String, usize>,
}

/// One name in a [`Database`], with what is known about it besides its [`Target`].
#[derive(Debug)]
pub struct Entry {
    raw: RawEntry,
    parent: Option<Arc<Entry>>,
    // Resolved on first use: a process asks for few of them.
    target: OnceLock<Result<Target, TargetError>>,
    processor: OnceLock<Option<Processor>>,
}

impl Entry {
    pub(super) fn new(raw: RawEntry, parent: Option<Arc<Entry>>) -> Arc<Self> {
        Arc::new(Self { raw, parent, target: OnceLock::new(), processor: OnceLock::new() })
    }

    /// The short name, such as `h100`.
    pub fn name(&self) -> &str {
        self.raw.name.get_ref()
    }

    /// The vendor's name for the product, as its driver prints it where that is known.
    pub fn title(&self) -> Option<&str> {
        self.raw.title.as_deref()
    }

    /// Other names that find this entry.
    pub fn aliases(&self) -> &[String] {
        &self.raw.aliases
    }

    /// Where the entry's facts come from.
    pub fn source(&self) -> Option<&str> {
        self.raw.source.as_deref()
    }

    /// The size of the chip's L2 cache in MiB.
    pub fn l2_cache_mib(&self) -> Option<u32> {
        self.facts().l2_cache_mib
    }

    /// The size of the chip's L3 cache in MiB.
    pub fn l3_cache_mib(&self) -> Option<u32> {
        self.facts().l3_cache_mib
    }

    /// The APIs that the entry has a form for, its vendor's own first.
    pub fn apis(&self) -> Vec<Api> {
        match self.facts().api {
            Some(own @ (Api::Cuda | Api::Hip)) => vec![own, Api::Vulkan],
            own => own.into_iter().collect(),
        }
    }

    /// The target for the vendor's own API.
    pub fn target(&self) -> Result<Target, TargetError> {
        self.target.get_or_init(|| self.build(None)).clone()
    }

    #[cfg(feature = "run")]
    pub(crate) fn pci_device(&self) -> Option<u64> {
        self.raw.pci_device
    }

    pub(super) fn same_as(&self) -> Option<&str> {
        self.raw.same_as.as_deref()
    }

    pub(super) fn vendor(&self) -> Option<Vendor> {
        self.raw.vendor.or_else(|| self.parent.as_ref()?.vendor())
    }

    fn target_for(&self, api: Option<Api>) -> Result<Target, TargetError> {
        let Some(api) = api else { return self.target() };
        let supported = self.apis();
        if !supported.contains(&api) {
            return Err(TargetError::Api { target: self.name().into(), api, supported });
        }
        self.build(Some(api))
    }

    fn facts(&self) -> Facts {
        let inherited = self.parent.as_ref().map(|parent| parent.facts());
        inherited.unwrap_or_default().refined_by(&self.raw)
    }

    fn build(&self, api: Option<Api>) -> Result<Target, TargetError> {
        let facts = self.facts();
        let missing = |key: &str| TargetError::Invalid(format!("`{key}` is missing"));
        let api = api.or(facts.api).ok_or_else(|| missing("api"))?;
        let vulkan_arch = self.raw.vulkan_arch.clone().filter(|_| api == Api::Vulkan);
        let arch = vulkan_arch.or(facts.arch).ok_or_else(|| missing("arch"))?;
        let wgp = facts.wgp.complete().map_err(TargetError::Invalid)?;
        let chip = facts.chip.map(|chip| chip.complete()).transpose().map_err(TargetError::Invalid)?;
        let features = match api {
            Api::Cuda | Api::Hip => String::new(),
            _ => facts.spirv.ok_or_else(|| missing("spirv"))?,
        };
        Ok(Target::new(arch, features, wgp, chip)?.with_default_ptx())
    }

    fn spellings(&self) -> impl Iterator<Item = &str> {
        let aliases = self.aliases().iter().map(String::as_str);
        [self.name()].into_iter().chain(self.title()).chain(aliases)
    }

    fn processor(&self) -> Option<&Processor> {
        self.processor.get_or_init(|| self.facts().into_processor().ok()).as_ref()
    }
}

impl Database {
    /// The targets that the crate ships with.
    pub fn builtin() -> &'static Self {
        &BUILTIN
    }

    /// Every entry: each vendor's architectures, oldest first, then its products. A product of which only the
    /// architecture is known is not among them, but its name is found.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        (0..self.count()).map(|index| &**self.at(index))
    }

    /// The entry that a name means, in any spelling.
    pub fn entry(&self, name: &str) -> Option<&Entry> {
        self.shared_entry(name).map(Arc::as_ref)
    }

    /// The target that a name means, for its vendor's own API.
    pub fn get(&self, name: &str) -> Result<Target, TargetError> {
        self.lookup(name, None)
    }

    /// The target that a name means, for one API.
    pub fn get_for_api(&self, name: &str, api: Api) -> Result<Target, TargetError> {
        self.lookup(name, Some(api))
    }

    fn lookup(&self, text: &str, api: Option<Api>) -> Result<Target, TargetError> {
        let id = match amd::strip_triple(text) {
            Some("") => {
                let example = "a processor after the triple, as in amdgcn-amd-amdhsa--gfx942";
                return Err(TargetError::syntax(text, example));
            }
            Some(id) => id,
            None => text,
        };
        let mut parts = id.split(':');
        let target = self.lookup_name(parts.next().unwrap_or_default(), api)?;
        let settings: Vec<String> = parts.map(amd::setting_to_feature).collect::<Result<_, _>>()?;
        if settings.is_empty() { Ok(target) } else { target.with_features(&settings.join(",")) }
    }

    fn lookup_name(&self, name: &str, api: Option<Api>) -> Result<Target, TargetError> {
        let key = spelling::key(name);
        let entry = match name::capability(name) {
            Some(capability) => Self::sm_for(capability).and_then(|arch| self.listed(arch)),
            None => self.listed(name),
        };
        if let Some(entry) = entry {
            return entry.target_for(api);
        }
        if let Some((entry, model)) = self.numbered(&key) {
            return entry.target_for(api)?.with_arch(format!("{}-{model}", entry.name()));
        }
        match self.unlisted(name)? {
            Some(entry) => entry.target_for(api),
            None => {
                Err(TargetError::Unknown { name: name.trim().into(), suggestions: self.suggestions(name) })
            }
        }
    }

    fn suggestions(&self, name: &str) -> Vec<String> {
        let own_keys = self.own_keys.iter().map(|(key, &index)| (key.as_str(), index));
        let keys: BTreeMap<_, _> = builtin::KEYS.iter().copied().chain(own_keys).collect();
        let listed = keys.iter().map(|(key, &index)| {
            let entry = self.at(index);
            name::Known { key, name: entry.name(), vendor: entry.vendor() }
        });
        // The catalogue is long, and a slip is rarely in the first letter.
        let first = spelling::key(name).chars().next();
        let is_candidate = |key: &str| key.chars().next() == first && !keys.contains_key(key);
        let unlisted = catalogue::known().filter(|known| is_candidate(known.key));
        name::suggestions(name, listed.chain(unlisted))
    }

    pub(super) fn shared_entry(&self, name: &str) -> Option<&Arc<Entry>> {
        self.listed(name).or_else(|| self.unlisted(name).ok()?)
    }

    /// The entry of the main table that has exactly this name.
    pub(super) fn listed(&self, name: &str) -> Option<&Arc<Entry>> {
        self.place_of(name).map(|index| self.at(index))
    }

    fn place_of(&self, name: &str) -> Option<usize> {
        let key = spelling::key(name);
        self.own_keys.get(&key).copied().or_else(|| builtin::find(&key))
    }

    fn at(&self, index: usize) -> &Arc<Entry> {
        self.own.get(&index).unwrap_or_else(|| builtin::entry(index))
    }

    fn count(&self) -> usize {
        self.own.keys().next_back().map_or(0, |last| last + 1).max(builtin::TARGETS)
    }

    /// The entry whose name, with a model number after it, is the key, and that number.
    fn numbered<'k>(&self, key: &'k str) -> Option<(&Entry, &'k str)> {
        let places: BTreeSet<_> = builtin::NUMBERED.iter().chain(self.own.keys()).collect();
        let mut entries = places.into_iter().map(|&index| &**self.at(index)).filter(|it| it.raw.numbered);
        entries.find_map(|entry| Some((entry, name::model_number(key, entry.name())?)))
    }

    /// The entry for a name that has a driver's notes around it, or that only the catalogue has.
    fn unlisted(&self, name: &str) -> Result<Option<&Arc<Entry>>, TargetError> {
        let product = name::without_notes(name);
        let is_vendors =
            |entry: &&Arc<Entry>| name::vendor(name).is_none_or(|ours| entry.vendor() == Some(ours));
        self.listed(product)
            .filter(is_vendors)
            .map_or_else(|| catalogue::find(product), |entry| Ok(Some(entry)))
    }

    /// Adds an entry, or puts it in the place of the one that its name finds.
    pub(super) fn insert(&mut self, entry: Arc<Entry>) {
        let index = self.place_of(entry.name()).unwrap_or_else(|| self.count());
        self.own_keys.extend(entry.spellings().map(|name| (spelling::key(name), index)));
        self.own.insert(index, entry);
    }

    /// The built-in facts behind an attribute's `arch`.
    pub(super) fn processor(arch: &str) -> Option<&'static Processor> {
        let numbered = || BUILTIN.numbered(&spelling::key(arch)).map(|(entry, _)| entry);
        BUILTIN.listed(arch).map(Arc::as_ref).or_else(numbered)?.processor()
    }

    /// The architecture for a compute capability: its `a` variant where it has one.
    pub(super) fn sm_for(capability: (u8, u8)) -> Option<&'static str> {
        let (major, minor) = capability;
        let find = |suffix: &str, variant: SmVariant| {
            let sm = Self::processor(&format!("sm_{major}{minor}{suffix}"))?.nvidia.as_ref()?;
            (sm.capability == capability && sm.variant == variant).then_some(sm.name.as_str())
        };
        find("a", SmVariant::Specific).or_else(|| find("", SmVariant::Portable))
    }

    /// The vendor's oldest architecture with a feature.
    pub fn oldest_with(vendor: Vendor, feature: Feature) -> Option<&'static str> {
        let architectures = BUILTIN.entries().filter(|entry| entry.raw.is_processor());
        architectures
            .filter_map(Entry::processor)
            .find(|processor| processor.vendor == vendor && processor.features.contains(&feature))
            .map(|processor| processor.name.as_str())
    }
}
