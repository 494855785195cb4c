//! The entries that the crate ships with. The build script indexes them, and each is read on its first use.

use super::{database::Entry, schema::RawEntry};
use std::sync::{Arc, OnceLock};

/// One entry of a data file. The first [`TARGETS`] are targets, and the rest families.
struct Record {
    text: &'static str,
    parent: Option<usize>,
}

include!(concat!(env!("OUT_DIR"), "/entries.rs"));

static ENTRIES: [OnceLock<Arc<Entry>>; RECORDS.len()] = [const { OnceLock::new() }; _];

pub fn entry(index: usize) -> &'static Arc<Entry> {
    let Record { text, parent } = RECORDS[index];
    let parent = || parent.map(|parent| entry(parent).clone());
    ENTRIES[index].get_or_init(|| Entry::new(RawEntry::builtin(text), parent()))
}

pub fn find(key: &str) -> Option<usize> {
    KEYS.binary_search_by_key(&key, |known| known.0).ok().map(|place| KEYS[place].1)
}
