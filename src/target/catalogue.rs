//! Products of which only the architecture is known. The list is searched when the main table has no match.

use super::{
    Target,
    database::{Database, Entry},
    error::TargetError,
    name,
    platform::{Compatibility, Vendor},
    schema::RawEntry,
    spelling,
};
use std::sync::{Arc, OnceLock};

/// Names in order, each with a place in `PRODUCTS`.
type Index = &'static [(&'static str, usize)];

include!(concat!(env!("OUT_DIR"), "/products.rs"));

struct Product {
    /// Separated by commas.
    archs: &'static str,
    title: &'static str,
    source: &'static str,
    key: &'static str,
    entry: OnceLock<Arc<Entry>>,
}

impl Product {
    const fn new(archs: &'static str, title: &'static str, source: &'static str, key: &'static str) -> Self {
        Self { archs, title, source, key, entry: OnceLock::new() }
    }

    fn vendor(&self) -> Option<Vendor> {
        name::vendor(self.archs)
    }
}

fn called(index: Index, name: &str, vendor: Option<Vendor>) -> Vec<&'static Product> {
    let same =
        index[index.partition_point(|known| known.0 < name)..].iter().take_while(|known| known.0 == name);
    let products = same.map(|&(_, place)| &PRODUCTS[place]);
    products.filter(|product| vendor.is_none() || product.vendor() == vendor).collect()
}

/// The entry for a product's name, or else for its model with any memory and board.
pub(super) fn find(text: &str) -> Result<Option<&'static Arc<Entry>>, TargetError> {
    let vendor = name::vendor(text);
    let (key, model) = (spelling::key(text), spelling::model(name::whole_gpu(text).unwrap_or(text)));
    // A bare number is more likely a slip than a Radeon 550.
    if vendor.is_none() && !key.contains(char::is_alphabetic) {
        return Ok(None);
    }
    let mut found = called(BY_KEY, &key, vendor);
    if found.is_empty() {
        found = called(BY_MODEL, &model, vendor);
    }
    let Some(plainest) = found.iter().min_by_key(|product| product.key.len()) else { return Ok(None) };

    let mut archs: Vec<&str> = found.iter().flat_map(|product| product.archs.split(',')).collect();
    archs.sort_unstable();
    archs.dedup();
    let ambiguous = || TargetError::Ambiguous {
        name: text.trim().into(),
        candidates: archs.iter().map(|&arch| arch.into()).collect(),
    };
    if found.iter().any(|product| product.archs != plainest.archs) {
        return Err(ambiguous());
    }
    let parent = runs_on_all(&archs).ok_or_else(ambiguous)?;
    let raw = || RawEntry::product(plainest.key.into(), plainest.title, plainest.source);
    Ok(Some(plainest.entry.get_or_init(|| Entry::new(raw(), Some(parent.clone())))))
}

/// One of the architectures, or else a generic one, whose binaries load on them all.
fn runs_on_all(archs: &[&str]) -> Option<&'static Arc<Entry>> {
    let database = Database::builtin();
    let devices: Vec<Target> =
        archs.iter().map(|arch| database.listed(arch)?.target().ok()).collect::<Option<_>>()?;
    let generic = database.entries().map(Entry::name).filter(|name| name.ends_with("-generic"));
    let loads = |built: Target| devices.iter().all(|device| built.runs_on(device) == Compatibility::Binary);
    let mut candidates = archs.iter().copied().chain(generic).filter_map(|arch| database.listed(arch));
    candidates.find(|entry| entry.target().is_ok_and(loads))
}

pub(super) fn known<'a>() -> impl Iterator<Item = name::Known<'a>> {
    PRODUCTS.iter().map(|product| name::Known {
        key: product.key,
        name: product.title,
        vendor: product.vendor(),
    })
}
