//! Collects findings, each once, and puts threads and memory in the user's terms.

use super::finding::{Finding, FindingKind, Witness};
use crate::sim::{
    code::access::{Space, owner_of},
    machine::{
        event::Actor,
        shape::{Shape, position},
        shared::Array,
    },
};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A thread at a site.
#[derive(Clone, Copy)]
pub struct Who {
    pub workgroup: u64,
    pub subgroup: usize,
    pub lane: usize,
    pub site: u32,
}

impl Who {
    pub fn of(actor: &Actor, lane: usize) -> Self {
        Self { workgroup: actor.workgroup.number, subgroup: actor.subgroup, lane, site: actor.site }
    }
}

/// What tells one finding from another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    pub kind: FindingKind,
    pub sites: [u32; 2],
    /// Such as a dimension or a parameter.
    pub detail: usize,
}

impl Key {
    pub fn new(kind: FindingKind, first: u32, second: u32) -> Self {
        Self { kind, sites: [first, second], detail: 0 }
    }
}

/// The message, and what each thread does.
pub type Story = (String, Vec<(Who, String)>);

pub struct Log<'a> {
    pub shape: &'a Shape<'a>,
    /// What is in global memory, apart from the heap.
    regions: Vec<(Range<u64>, String)>,
    /// For each site, the first that has its position.
    first_sites: Vec<u32>,
    numbers: FxHashMap<Key, usize>,
    findings: Vec<(Key, Finding)>,
}

impl<'a> Log<'a> {
    pub fn new(shape: &'a Shape<'a>, regions: Vec<(Range<u64>, String)>) -> Self {
        let (mut first, module) = (FxHashMap::default(), shape.module);
        let first_of = |site| module.position(site).map_or(site, |place| *first.entry(place).or_insert(site));
        let first_sites = (0..module.sites.len() as u32).map(first_of).collect();
        Self { shape, regions, first_sites, numbers: FxHashMap::default(), findings: Vec::new() }
    }

    pub fn add(&mut self, key: Key, count: u32, tell: impl FnOnce(&Self) -> Story) {
        let key = Key { sites: key.sites.map(|site| self.first_sites[site as usize]), ..key };
        let [first, second] = key.sites;
        let unordered = Key { sites: [first.min(second), first.max(second)], ..key };
        let number = *self.numbers.entry(unordered).or_insert(self.findings.len());
        if number == self.findings.len() {
            let (message, parts) = tell(self);
            let witnesses = parts.into_iter().map(|(who, action)| self.witness(who, action)).collect();
            self.findings.push((key, Finding { kind: key.kind, message, witnesses, count: 0 }));
        }
        self.findings[number].1.count += u64::from(count);
    }

    fn witness(&self, Who { workgroup, subgroup, lane, site }: Who, action: String) -> Witness {
        let shape = self.shape;
        Witness {
            position: shape.module.position(site).map(Into::into),
            workgroup: shape.workgroup_position(workgroup),
            thread: position(shape.launch.block, (subgroup * shape.subgroup_size + lane) as u64),
            action,
        }
    }

    /// A byte of shared or global memory.
    pub fn place(&self, space: Space, address: u64) -> String {
        if space == Space::Shared {
            let address = owner_of(address).1;
            let array = Array::below(self.shape, address);
            return format!("offset {} of {}", address - array.address, array.name);
        }
        match self.regions.iter().find(|(range, _)| range.contains(&address)) {
            Some((range, name)) => format!("offset {} of {name}", address - range.start),
            None => format!("{address:#x} in a heap allocation"),
        }
    }

    /// Leaves out what only follows from another finding at the same place.
    pub fn finish(self) -> Vec<Finding> {
        use FindingKind::*;
        let is_explained = |own: &Key| {
            let causes: &[_] = match own.kind {
                Uninitialised => &[Race, EarlyExit, Index, MissingWait],
                MemberMask => &[MissingLanes],
                _ => return false,
            };
            self.findings
                .iter()
                .any(|(other, _)| causes.contains(&other.kind) && other.sites.contains(&own.sites[0]))
        };
        self.findings
            .iter()
            .filter(|(key, _)| !is_explained(key))
            .map(|(_, finding)| finding.clone())
            .collect()
    }
}
