//! The memory that host code has allocated or registered. It checks copies on every device, and frees what is left.

use crate::run::{
    buffer::strided::Strided,
    device::Device,
    error::{MemoryKind, RunError},
};
use std::{collections::BTreeMap, ops::Range};

/// So many freed blocks keep their names.
const REMEMBERED: usize = 4096;
/// What the devices' allocators give.
const SHARED_ALIGNMENT: usize = 256;
/// MLIR's tests hand plain allocations to matrix loads, which need more than `malloc` promises.
const LEAST_ALIGNMENT: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Device,
    /// The device's allocator, for memory that the host reaches too.
    Managed,
    /// The host's allocator, for the same.
    Shared,
    Host,
}

struct Block {
    bytes: u64,
    owner: Owner,
    name: String,
}

struct Registration {
    bytes: u64,
    /// That of the memref, which may lie before its elements.
    base: u64,
    on_device: u64,
}

pub struct Ledger {
    pub device: Device,
    /// Otherwise an address that it has freed may be in use again, by someone else.
    pub is_only_allocator: bool,
    live: BTreeMap<u64, Block>,
    freed: BTreeMap<u64, Block>,
    registered: BTreeMap<u64, Registration>,
}

/// The block that has an address, or ends at it.
fn find(blocks: &BTreeMap<u64, Block>, address: u64) -> Option<(u64, &Block)> {
    let (&start, block) = blocks.range(..=address).next_back()?;
    (address - start <= block.bytes).then_some((start, block))
}

impl Ledger {
    pub fn new(device: &Device) -> Self {
        let (live, freed, registered) = Default::default();
        Self { device: device.clone(), is_only_allocator: false, live, freed, registered }
    }

    /// `at` completes "allocated".
    pub fn allocate(&mut self, bytes: u64, at: &str) -> Result<u64, RunError> {
        let name = format!("the buffer allocated{at}");
        let address = self.device.queue().allocate(bytes, &name)?;
        Ok(self.add(address, Block { bytes, owner: Owner::Device, name }))
    }

    pub fn allocate_shared(&mut self, bytes: u64, at: &str) -> Result<u64, RunError> {
        let name = format!("the buffer allocated{at}");
        if let Some(address) = self.device.queue().allocate_managed(bytes) {
            return Ok(self.add(address?, Block { bytes, owner: Owner::Managed, name }));
        }
        let address = self.add(
            host_memory(bytes, SHARED_ALIGNMENT)?,
            Block { bytes, owner: Owner::Shared, name: name.clone() },
        );
        // SAFETY: freeing it unregisters it first.
        unsafe { self.register(address, address..address + bytes, &name) }.map(|()| address)
    }

    pub fn allocate_on_host(&mut self, bytes: u64, alignment: usize, at: &str) -> Result<u64, RunError> {
        let name = format!("the host's memory allocated{at}");
        Ok(self.add(host_memory(bytes, alignment)?, Block { bytes, owner: Owner::Host, name }))
    }

    fn add(&mut self, address: u64, block: Block) -> u64 {
        let first = find(&self.freed, address).map_or(address, |(start, _)| start);
        self.freed.extract_if(first..=address + block.bytes, |_, _| true).for_each(drop);
        self.live.insert(address, block);
        address
    }

    /// Whether it has, or had, a block there.
    pub fn knows(&self, address: u64) -> bool {
        self.live.contains_key(&address) || self.freed.contains_key(&address)
    }

    /// `by` is [`Owner::Host`] or [`Owner::Device`].
    pub fn free(&mut self, address: u64, by: Owner, at: &str) -> Result<(), RunError> {
        let Some(Block { owner, name, .. }) = self.live.get(&address) else {
            let name =
                self.freed.get(&address).map_or(format!("{address:#x} is no buffer of the device"), |it| {
                    format!("double free: this is {}", it.name)
                });
            return Err(MemoryKind::Freed.error(format!("{name}; free each allocation once")));
        };
        if (*owner == Owner::Host) != (by == Owner::Host) {
            let right = if by == Owner::Host { "gpu.dealloc" } else { "memref.dealloc" };
            return Err(MemoryKind::OtherDevice.error(format!("{name} must be freed with `{right}`")));
        }
        let name = format!("{name}, which was freed{at}");
        let block = Block { name, ..self.live.remove(&address).expect("it was just found") };
        let result = self.release(address, &block);
        if self.freed.len() == REMEMBERED {
            self.freed.clear();
        }
        // The simulator uses no address twice.
        if self.is_only_allocator || (block.owner == Owner::Device && self.device.gpu().is_none()) {
            self.freed.insert(address, block);
        }
        result
    }

    fn release(&mut self, address: u64, block: &Block) -> Result<(), RunError> {
        // SAFETY: the block was live, and the device is done with it.
        unsafe {
            if matches!(block.owner, Owner::Device | Owner::Managed) {
                return self.device.queue().free(address, &block.name);
            }
            let result = self.unregister(address..address + block.bytes, &block.name).and(self.device.wait());
            libc::free(address as *mut _);
            result
        }
    }

    /// `base` is the pointer that kernels get for it.
    ///
    /// # Safety
    /// The memory must be there until it is unregistered, or freed through the ledger, or this is dropped.
    pub unsafe fn register(&mut self, base: u64, span: Range<u64>, name: &str) -> Result<(), RunError> {
        self.check_on_host("`gpu.host_register`", span.clone())?;
        let is_managed = find(&self.live, span.start).is_some_and(|(_, block)| block.owner == Owner::Managed);
        if !span.is_empty() && !is_managed && !self.is_registered(&span)? {
            let bytes = span.end - span.start;
            // SAFETY: the caller's promise.
            let on_device = unsafe { self.device.queue().register(span.start, bytes, name) }?;
            self.registered.insert(span.start, Registration { bytes, base, on_device });
        }
        Ok(())
    }

    /// All that starts in the range. `name` is what messages call it afterwards.
    pub fn unregister(&mut self, starts: Range<u64>, name: &str) -> Result<(), RunError> {
        let (queue, gone) = (self.device.queue(), self.registered.extract_if(starts, |_, _| true));
        gone.map(|(host, it)| queue.unregister(host, it.on_device, name)).fold(Ok(()), Result::and)
    }

    /// A kernel's address for a pointer into the host's registered memory.
    pub fn registered(&self, pointer: u64) -> Option<u64> {
        let inside =
            self.registered.range(..=pointer).next_back().filter(|&(start, it)| pointer - start <= it.bytes);
        let (start, registration) =
            inside.or_else(|| self.registered.iter().find(|(_, it)| it.base == pointer))?;
        Some(registration.on_device.wrapping_add(pointer.wrapping_sub(*start)))
    }

    /// The same for any pointer.
    pub fn for_kernel(&self, pointer: u64) -> u64 {
        self.registered(pointer).unwrap_or_else(|| self.device.queue().unregistered(pointer))
    }

    /// The device's address of the first element.
    pub fn on_device(&self, what: &str, elements: &Strided) -> Result<u64, RunError> {
        match self.owner(elements.address).filter(|_| self.registered(elements.address).is_none()) {
            Some((Owner::Host, name)) => Err(MemoryKind::OtherDevice.error(format!(
                "{what} cannot reach {name}; use a `gpu.alloc`, or register it with `gpu.host_register`"
            ))),
            _ => Ok(self.for_kernel(elements.address)),
        }
    }

    /// Refuses bytes that are freed, or leave their block. Stacks, globals and a caller's memory are in none.
    pub fn check(&self, what: &str, span: Range<u64>) -> Result<(), RunError> {
        match (find(&self.live, span.start), find(&self.freed, span.start)) {
            _ if span.is_empty() => Ok(()),
            (Some((start, Block { bytes, name, .. })), _)
                if span.start < start + bytes.max(&1) && span.end > start + bytes =>
            {
                Err(RunError::out_of_bounds(what, span.end - span.start, span.start - start, name, *bytes))
            }
            (None, Some((start, block))) if span.start < start + block.bytes => {
                Err(MemoryKind::Freed.error(format!("use after free: {what} reaches {}", block.name)))
            }
            _ => Ok(()),
        }
    }

    /// Neither vendor copies across the edge of registered memory.
    pub fn check_copy(&self, span: Range<u64>) -> Result<(), RunError> {
        self.check("a copy", span.clone())?;
        self.is_registered(&span).map(drop)
    }

    /// A part is an error.
    fn is_registered(&self, span: &Range<u64>) -> Result<bool, RunError> {
        match self.registered.range(..span.end).next_back().map(|(&start, it)| start..start + it.bytes) {
            Some(other) if other.start <= span.start && span.end <= other.end => Ok(true),
            Some(other) if span.start < other.end && !span.is_empty() => Err(MemoryKind::OutOfBounds
                .error("only a part of this memory is registered; register the whole, once")),
            _ => Ok(false),
        }
    }

    pub fn check_on_host(&self, what: &str, span: Range<u64>) -> Result<(), RunError> {
        self.check(what, span.clone())?;
        match self.owner(span.start) {
            Some((Owner::Device, name)) if !span.is_empty() => Err(MemoryKind::OtherDevice.error(format!(
                "{what} cannot reach {name}, which is on the device; copy it to the host with `gpu.memcpy`"
            ))),
            _ => Ok(()),
        }
    }

    fn owner(&self, address: u64) -> Option<(Owner, &str)> {
        find(&self.live, address)
            .filter(|(start, block)| address < start + block.bytes)
            .map(|(_, block)| (block.owner, &*block.name))
    }
}

fn host_memory(bytes: u64, alignment: usize) -> Result<u64, RunError> {
    let mut address = std::ptr::null_mut();
    // SAFETY: the call only sets the address.
    match unsafe { libc::posix_memalign(&mut address, alignment.max(LEAST_ALIGNMENT), bytes.max(1) as usize) }
    {
        0 => Ok(address.expose_provenance() as u64),
        _ => {
            Err(MemoryKind::OutOfMemory
                .error(format!("the host has no memory for {bytes} bytes; allocate less")))
        }
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        const NAME: &str = "the memory of a host program that has ended";
        let _ = self.unregister(0..u64::MAX, NAME);
        for (address, block) in std::mem::take(&mut self.live) {
            let _ = self.release(address, &Block { name: NAME.into(), ..block });
        }
    }
}
