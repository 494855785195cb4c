//! Global and constant memory: variables, the heap, and what a launch brings.

use super::region::{Bytes, Draft, Region};
use crate::sim::{
    code::{
        access::Direction,
        module::{Module, after_gap},
    },
    fault::Stop,
};
use std::{collections::BTreeMap, ops::Range};

pub const HEAP_ADDRESSES: Range<u64> = 1 << 43..1 << 44;
const LAUNCH_ADDRESSES: Range<u64> = 1 << 44..1 << 46;
/// Those of buffers that stay on the device. No host has memory there.
pub const DEVICE_ADDRESSES: Range<u64> = 1 << 46..5 << 44;
/// CUDA's default.
const HEAP_BYTES: u64 = 8 << 20;
const HEAP_ALIGNMENT: u64 = 16;
/// What both vendors' allocators promise.
pub const BUFFER_ALIGNMENT: u64 = 256;

/// What lasts from one launch to the next.
pub struct Store {
    variables: Vec<Vec<u8>>,
    heap: Heap,
}

#[derive(Default)]
pub struct Heap {
    allocations: BTreeMap<u64, Vec<u8>>,
    bytes: u64,
    /// No address is used twice, so a use after `free` is a fault.
    end: u64,
}

impl Store {
    pub fn new(module: &Module) -> Result<Self, String> {
        let mut variables = Vec::new();
        for variable in &module.variables {
            let mut bytes = bytemuck::try_zeroed_vec(variable.bytes as usize).map_err(|()| {
                format!("the host has no memory for the {} bytes of `{}`", variable.bytes, variable.name)
            })?;
            bytes[..variable.contents.len()].copy_from_slice(&variable.contents);
            variables.push(bytes);
        }
        Ok(Self { variables, heap: Heap::default() })
    }
}

impl Heap {
    /// Returns null if it is full.
    pub fn allocate(&mut self, bytes: u64, alignment: u64, fill: u8) -> u64 {
        let address = after_gap(self.end.max(HEAP_ADDRESSES.start), 1 << 12, alignment.max(HEAP_ALIGNMENT));
        if footprint(bytes) > HEAP_BYTES - self.bytes || address + bytes > HEAP_ADDRESSES.end {
            return 0;
        }
        (self.bytes, self.end) = (self.bytes + footprint(bytes), address + bytes);
        self.allocations.insert(address, vec![fill; bytes as usize]);
        address
    }

    pub fn free(&mut self, address: u64) -> Result<(), Stop> {
        match self.allocations.remove(&address) {
            Some(bytes) => self.bytes -= footprint(bytes.len() as u64),
            None if address == 0 => {}
            None => {
                return Err(Stop::misuse(format!("`free` got {address:#x}, which is no live allocation")));
            }
        }
        Ok(())
    }
}

fn footprint(bytes: u64) -> u64 {
    bytes.max(HEAP_ALIGNMENT)
}

/// What a range of addresses is for.
#[derive(Clone, Copy)]
pub enum Name<'a> {
    Variable(&'a str),
    /// With its parameter's name.
    Argument(usize, Option<&'a str>),
    Shared(&'a str),
    Other(&'a str),
    /// A buffer that was freed.
    Gone(&'a str),
    /// The host's memory.
    Unregistered,
}

impl std::fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            // The simulator's own have words for a name.
            Self::Variable(name) | Self::Shared(name) if name.starts_with("the ") => f.write_str(name),
            Self::Variable(name) => write!(f, "the variable `{}`", demangled(name)),
            Self::Argument(index, None) => write!(f, "the buffer of argument {index}"),
            Self::Argument(index, Some(name)) => write!(f, "the buffer of argument {index} (`{name}`)"),
            Self::Shared(name) => write!(f, "the shared memory `{}`", demangled(name)),
            Self::Other(what) | Self::Gone(what) => f.write_str(what),
            Self::Unregistered => f.write_str("the host's memory"),
        }
    }
}

fn demangled(name: &str) -> String {
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| name.into())
}

pub struct Global<'a> {
    /// In the order of their addresses.
    regions: Vec<Region<'a>>,
    /// For each of those, whether a thread has tried to write it.
    are_written: Vec<bool>,
    pub heap: &'a mut Heap,
    pub parameters: u64,
    pub hidden_arguments: u64,
    pub dispatch_packet: u64,
}

/// Gives each of a launch's ranges its address.
pub fn launch_addresses(lengths: &[usize]) -> Vec<u64> {
    let gap =
        ((LAUNCH_ADDRESSES.end - LAUNCH_ADDRESSES.start) / 4 / lengths.len().max(1) as u64).min(1 << 38);
    let place = |end: &mut u64, &length: &usize| {
        let address = after_gap(*end, gap, BUFFER_ALIGNMENT);
        *end = address + length as u64;
        Some(address)
    };
    lengths.iter().scan(LAUNCH_ADDRESSES.start, place).collect()
}

impl<'a> Global<'a> {
    /// `of_launch` starts with the parameters, the hidden arguments and the dispatch packet.
    pub fn new(module: &'a Module, store: &'a mut Store, of_launch: Vec<Region<'a>>) -> Self {
        let [parameters, hidden_arguments, dispatch_packet] = [0, 1, 2].map(|index| of_launch[index].address);
        let variables = module
            .variables
            .iter()
            .zip(&mut store.variables)
            .map(|(it, bytes)| Region::new(it.address, bytes, Name::Variable(&it.name), it.is_constant));
        let regions: Vec<_> = variables.chain(of_launch).collect();
        let are_written = vec![false; regions.len()];
        Self { regions, are_written, heap: &mut store.heap, parameters, hidden_arguments, dispatch_packet }
    }

    /// The bytes of each region that has been written so far.
    pub fn written(&self) -> impl Iterator<Item = &[u8]> {
        self.regions.iter().zip(&self.are_written).filter(|it| *it.1).map(|(region, _)| region.bytes.all())
    }

    /// The same memory for another thread of the host. It has a draft for each region that is [written](Self::written).
    pub fn lend<'l>(&'l self, drafts: &'l mut [Draft], heap: &'l mut Heap) -> Global<'l> {
        let mut drafts = drafts.iter_mut();
        let lend = |(region, &is_written): (&'l Region, _)| {
            let draft = if is_written { drafts.next() } else { None };
            Region { bytes: draft.map_or(Bytes::Lent(region.bytes.all()), Bytes::Draft), ..*region }
        };
        let regions = self.regions.iter().zip(&self.are_written).map(lend).collect();
        Global { regions, are_written: self.are_written.clone(), heap, ..*self }
    }

    pub fn adopt(&mut self, drafts: &[Draft]) {
        let written = self.regions.iter_mut().zip(&self.are_written).filter(|it| *it.1);
        for ((region, _), draft) in written.zip(drafts) {
            let Bytes::Own(bytes) = &mut region.bytes else { unreachable!("lent memory is not lent again") };
            bytes.copy_from_slice(draft.bytes());
        }
    }

    pub fn names(&self) -> Vec<(Range<u64>, String)> {
        let name = |it: &Region| (it.address..it.address + it.size(), it.name.to_string());
        self.regions.iter().map(name).collect()
    }

    /// The last region that starts at or before an address.
    #[inline(always)]
    pub fn below(&mut self, address: u64, direction: Direction) -> Option<Region<'_>> {
        if HEAP_ADDRESSES.contains(&address) {
            let (&address, bytes) = self.heap.allocations.range_mut(..=address).next_back()?;
            return Some(Region::new(address, bytes, Name::Other("a heap allocation"), false));
        }
        // A processor predicts the way through a short list, and must wait for each step of a bisection.
        let is_below = |region: &Region| region.address <= address;
        let index = match self.regions.len() {
            ..=16 => self.regions.iter().rposition(is_below),
            _ => self.regions.partition_point(is_below).checked_sub(1),
        }?;
        self.are_written[index] |= direction == Direction::Write;
        Some(self.regions[index].reborrow())
    }
}
