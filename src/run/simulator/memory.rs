//! The memory of a simulated device, which lasts from one launch to the next.

use crate::{
    run::{
        argument::zeroed,
        error::{MemoryKind, RunError},
        queue::Lines,
    },
    sim::{
        check::unwritten::Unwritten,
        code::module::after_gap,
        simulation::{BUFFER_ALIGNMENT, DEVICE_ADDRESSES, Name, Region, Resident, UNWRITTEN},
    },
};
use std::{
    collections::{BTreeMap, VecDeque},
    io::Write,
    os::fd::AsRawFd,
};

/// No address is used twice. So many of those that were freed keep their names.
const REMEMBERED: usize = 256;
const GAP: u64 = 1 << 16;
/// Stands for all of the host's memory that is not registered.
pub const UNREGISTERED: u64 = DEVICE_ADDRESSES.start;

#[derive(Default)]
pub struct Memory {
    blocks: BTreeMap<u64, Block>,
    freed: VecDeque<u64>,
    end: u64,
    unwritten: Unwritten,
}

struct Block {
    contents: Contents,
    name: String,
    is_constant: bool,
}

enum Contents {
    Own(Vec<u8>),
    /// Registered memory, by its address and its length.
    Host(usize, usize),
    Gone,
}

impl Contents {
    fn bytes(&mut self) -> &mut [u8] {
        match self {
            Self::Own(bytes) => bytes,
            // SAFETY: whoever registered it keeps it there.
            &mut Self::Host(address, length) => unsafe { on_host(address as u64, length as u64) },
            Self::Gone => &mut [],
        }
    }
}

/// # Safety
/// The host must have these bytes, and leave them alone while the slice lives.
unsafe fn on_host<'a>(address: u64, length: u64) -> &'a mut [u8] {
    // SAFETY: the caller's promise.
    unsafe {
        std::slice::from_raw_parts_mut(
            std::ptr::with_exposed_provenance_mut(address as usize),
            length as usize,
        )
    }
}

/// Has the system write a byte back, which fails where a store would crash.
///
/// # Safety
/// The host must have the byte.
unsafe fn is_read_only(host: u64) -> bool {
    let Ok((reader, mut writer)) = std::io::pipe() else { return false };
    // SAFETY: the caller's promise, and the byte keeps its value.
    unsafe {
        writer.write_all(&[*(host as *const u8)]).is_ok()
            && libc::read(reader.as_raw_fd(), host as *mut _, 1) < 0
    }
}

impl Memory {
    pub fn is_unused(&self) -> bool {
        self.blocks.is_empty()
    }

    pub fn allocate(&mut self, bytes: u64, name: &str) -> Result<u64, RunError> {
        let mut contents =
            zeroed(Some(bytes)).map_err(|why| MemoryKind::OutOfMemory.error(format!("{name} {why}")))?;
        contents.fill(UNWRITTEN);
        self.add(Block { contents: Contents::Own(contents), name: name.into(), is_constant: false }, 0)
    }

    /// From now on a read of its bytes is a mistake until they are written.
    pub fn watch(&mut self, address: u64, bytes: u64) {
        self.unwritten.add(address, bytes);
    }

    /// # Safety
    /// The memory must be there until it is released.
    pub unsafe fn register(&mut self, host: u64, bytes: u64, name: &str) -> Result<u64, RunError> {
        // SAFETY: the caller's promise.
        let (contents, is_constant) =
            (Contents::Host(host as usize, bytes as usize), bytes > 0 && unsafe { is_read_only(host) });
        self.add(Block { contents, name: name.into(), is_constant }, host % BUFFER_ALIGNMENT)
    }

    fn add(&mut self, mut block: Block, misalignment: u64) -> Result<u64, RunError> {
        // Far enough from the first address that no access through it seems meant for a block.
        let address = after_gap(self.end.max(UNREGISTERED + (1 << 40)), GAP, BUFFER_ALIGNMENT) + misalignment;
        let end = address + block.contents.bytes().len() as u64;
        if end > DEVICE_ADDRESSES.end {
            let message = "this simulator has used all its addresses; make a new one, or reuse buffers";
            return Err(MemoryKind::OutOfMemory.error(message));
        }
        self.end = end;
        self.blocks.insert(address, block);
        Ok(address)
    }

    /// `name` is what messages call it afterwards.
    pub fn release(&mut self, address: u64, name: &str) {
        let Some(block) = self.blocks.get_mut(&address) else { return };
        *block = Block { contents: Contents::Gone, name: name.into(), is_constant: false };
        self.unwritten.remove(address);
        self.freed.push_back(address);
        if let Some(oldest) =
            self.freed.len().checked_sub(REMEMBERED + 1).and_then(|_| self.freed.pop_front())
        {
            self.blocks.remove(&oldest);
        }
    }

    /// The bytes at an address of the device.
    fn reach(&mut self, what: &str, address: u64, length: u64) -> Result<&mut [u8], RunError> {
        let Some((&start, Block { contents, name, .. })) = self.blocks.range_mut(..=address).next_back()
        else {
            return Err(MemoryKind::Freed
                .error(format!("{what} reaches {address:#x}, where the device has no memory")));
        };
        if matches!(contents, Contents::Gone) {
            return Err(MemoryKind::Freed.error(format!("{what} reaches {name}; keep it until its last use")));
        }
        let (offset, bytes) = ((address - start) as usize, contents.bytes());
        let size = bytes.len() as u64;
        let reached = bytes.get_mut(offset..).and_then(|rest| rest.get_mut(..length as usize));
        reached.ok_or_else(|| RunError::out_of_bounds(what, length, address - start, name, size))
    }

    pub fn fill(&mut self, address: u64, word: &[u8], count: u64) -> Result<(), RunError> {
        let length = count.saturating_mul(word.len() as u64);
        self.reach("a fill", address, length)?
            .chunks_exact_mut(word.len())
            .for_each(|place| place.copy_from_slice(word));
        self.unwritten.write(address, length);
        Ok(())
    }

    /// # Safety
    /// A side that is not the device's must be the host's, and the two must not overlap.
    pub unsafe fn copy(&mut self, to: Lines, from: Lines, width: u64, height: u64) -> Result<(), RunError> {
        for line in 0..height {
            let [to, from] = [to, from].map(|side| side.address + line * side.pitch);
            let mut start = |address: u64| match DEVICE_ADDRESSES.contains(&address) {
                true => self.reach("a copy", address, width).map(<[u8]>::as_mut_ptr),
                false => Ok(std::ptr::with_exposed_provenance_mut(address as usize)),
            };
            let (source, destination) = (start(from)?, start(to)?);
            // SAFETY: the caller's promise for the host's side, and the device's has been checked.
            unsafe { std::ptr::copy(source, destination, width as usize) };
            match self.unwritten.first(from, width) {
                None => self.unwritten.write(to, width),
                Some(_) if DEVICE_ADDRESSES.contains(&to) => {
                    let (&start, block) = self.blocks.range_mut(..=to).next_back().expect("it was reached");
                    self.unwritten.copy(start..start + block.contents.bytes().len() as u64, to, from, width)
                }
                Some(byte) => return Err(self.read_too_early(byte)),
            }
        }
        Ok(())
    }

    fn read_too_early(&self, byte: u64) -> RunError {
        let (start, block) = self.blocks.range(..=byte).next_back().expect("only blocks are watched");
        MemoryKind::Uninitialised.error(format!(
            "uninitialised: offset {} of {} is copied to the host before anything writes it; fill it first, or copy only what is written",
            byte - start,
            block.name
        ))
    }

    pub fn resident(&mut self) -> Resident<'_> {
        let regions = self.blocks.iter_mut().map(|(&address, Block { contents, name, is_constant })| {
            let name = if matches!(contents, Contents::Gone) { Name::Gone(name) } else { Name::Other(name) };
            Region::new(address, contents.bytes(), name, *is_constant)
        });
        let host = Region::new(UNREGISTERED, &mut [], Name::Unregistered, false);
        Resident { regions: [host].into_iter().chain(regions).collect(), unwritten: &mut self.unwritten }
    }
}
