//! From an address to bytes. Every buffer, array and allocation has a range of its own with gaps around
//! it, so that a kernel cannot reach the host's memory, and a fault can name what it missed.

use super::{
    budget::Budget,
    global::{Global, Name},
    region::{Bytes, Region},
    shape::Shape,
    stack::Stack,
    turn::Member,
};
use crate::sim::{
    code::{
        access::{Direction, NEIGHBOUR_ADDRESSES, PRIVATE_ADDRESSES, SHARED_ADDRESSES, Space, owner_of},
        note::Provenance,
    },
    fault::{FaultKind, Stop},
};

/// An access that starts this near before a region is taken to be meant for it.
const NEAR: u64 = 1 << 11;
/// And one that starts this far after it is not.
const FAR: u64 = 1 << 32;

#[derive(Clone, Copy)]
pub struct Request {
    pub space: Space,
    pub direction: Direction,
    pub alignment: u64,
    pub length: u64,
}

/// All that one thread can reach.
pub struct Memory<'m, 'a> {
    pub shape: &'m Shape<'a>,
    pub budget: &'m mut Budget,
    pub global: &'m mut Global<'a>,
    pub members: &'m mut [Member],
    pub rank: usize,
    pub stack: &'m mut Stack,
}

/// The memory that an address is in, whatever its pointer claims, and the window that it includes.
#[inline(always)]
fn classify(address: u64) -> (Space, u64) {
    if address >= NEIGHBOUR_ADDRESSES.end {
        let memory = Space::of_generic(address);
        (memory, memory.window())
    } else if address >= NEIGHBOUR_ADDRESSES.start {
        (Space::Cluster, 0)
    } else if address >= PRIVATE_ADDRESSES.start {
        (Space::Private, 0)
    } else if address >= SHARED_ADDRESSES.start {
        (Space::Shared, 0)
    } else {
        (Space::Global, 0)
    }
}

#[inline(always)]
fn reaches(space: Space, (memory, window): (Space, u64)) -> bool {
    match space {
        Space::Generic => window == memory.window(),
        Space::Global | Space::Constant => matches!(memory, Space::Global),
        Space::Shared | Space::Private => space == memory && window == 0,
        Space::Cluster => matches!(memory, Space::Shared | Space::Cluster) && window == 0,
    }
}

impl<'m, 'a> Memory<'m, 'a> {
    #[inline]
    pub fn read(self, request: &Request, address: u64, origin: u64) -> Result<&'m [u8], Stop> {
        let (bytes, start) = self.locate(request, address, origin)?;
        let part = start..start + request.length as usize;
        Ok(&bytes.read([part.clone()])[part])
    }

    #[inline]
    pub fn write(self, request: &Request, address: u64, origin: u64) -> Result<&'m mut [u8], Stop> {
        let (bytes, start) = self.locate(request, address, origin)?;
        let part = start..start + request.length as usize;
        Ok(&mut bytes.write([part.clone()])?[part])
    }

    /// Checks an access, and gives its region's bytes with its offset. That must be the region that `origin` is in, if it is in any.
    #[inline]
    pub fn locate(
        mut self,
        request: &Request,
        address: u64,
        origin: u64,
    ) -> Result<(Bytes<'m>, usize), Stop> {
        let origin = if origin == address { origin } else { Provenance::strip(origin) };
        let is_inside = |region: Region| origin.wrapping_sub(region.address) <= region.size();
        let anchor = match origin != address
            && self.reborrow().below(origin, Direction::Read)?.is_some_and(is_inside)
        {
            true => origin,
            false => address.saturating_add(NEAR),
        };
        let Some(region) = self
            .below(anchor, request.direction)?
            .filter(|region| anchor.abs_diff(region.address) < FAR + region.size())
        else {
            return if request.length == 0 {
                Ok((Bytes::Own(&mut []), 0))
            } else {
                Err(nowhere(request, address))
            };
        };
        let (offset, size) = (address.wrapping_sub(region.address), region.size());
        let problem = if offset > size || request.length > size - offset {
            if request.length == 0 {
                return Ok((Bytes::Own(&mut []), 0));
            }
            Problem::OutOfBounds
        } else if !reaches(request.space, classify(address)) {
            Problem::WrongSpace
        } else if address & request.alignment.wrapping_sub(1) != 0 {
            Problem::Misaligned
        } else if region.is_constant && matches!(request.direction, Direction::Write) {
            Problem::Constant
        } else {
            return Ok((region.bytes, offset as usize));
        };
        Err(problem.stop(request, address, &region))
    }

    /// The region that an address is in or after, if it admits such an access. The bounds are the caller's to check.
    #[inline(always)]
    pub fn around(self, request: &Request, address: u64) -> Option<Region<'m>> {
        let region = self.below(address, request.direction).ok()??;
        let changes_constant = region.is_constant && request.direction == Direction::Write;
        (reaches(request.space, classify(address)) && !changes_constant).then_some(region)
    }

    #[inline(always)]
    fn reborrow(&mut self) -> Memory<'_, 'a> {
        Memory {
            shape: self.shape,
            budget: self.budget,
            global: self.global,
            members: self.members,
            rank: self.rank,
            stack: self.stack,
        }
    }

    /// The region's address has the window that `address` has.
    #[inline(always)]
    fn below(self, address: u64, direction: Direction) -> Result<Option<Region<'m>>, Stop> {
        let (memory, window) = classify(address);
        let region = match memory {
            Space::Shared | Space::Cluster => {
                let (rank, own) = owner_of(address - window);
                let Some(member) = self.members.get_mut(rank.unwrap_or(self.rank)) else { return Ok(None) };
                if let (Some(rank), true) = (rank, member.has_ended) {
                    return Err(ended(rank));
                }
                let region = member.shared.below(self.shape, self.budget, own)?;
                Some(Region { address: region.address + (address - window - own), ..region })
            }
            Space::Private => self.stack.below(self.shape.module, address - window),
            _ => self.global.below(address, direction),
        };
        Ok(region.map(|region| Region { address: region.address + window, ..region }))
    }
}

enum Problem {
    OutOfBounds,
    WrongSpace,
    Misaligned,
    Constant,
}

impl Problem {
    #[cold]
    fn stop(self, request: &Request, address: u64, region: &Region) -> Stop {
        let Request { space, direction, alignment, length } = request;
        let (kind, problem) = match self {
            Self::OutOfBounds if matches!(region.name, Name::Gone(_)) => {
                let message =
                    format!("use after free: a {direction} of {length} bytes reaches {}", region.name);
                return Stop(FaultKind::UseAfterFree, message);
            }
            Self::OutOfBounds if matches!(region.name, Name::Unregistered) => {
                let advice = "copy it to a `gpu.alloc`, or register it with `gpu.host_register`";
                let message = format!("a {direction} of {length} bytes reaches {}; {advice}", region.name);
                return Stop(FaultKind::BadAccess, message);
            }
            Self::OutOfBounds => {
                (FaultKind::OutOfBounds, format!("is out of bounds; it has {} bytes", region.size()))
            }
            Self::WrongSpace => (
                FaultKind::BadAccess,
                format!("uses a pointer of the {space} address space, and its address is not one"),
            ),
            Self::Misaligned => {
                (FaultKind::BadAccess, format!("is not aligned to the {alignment} bytes that it promises"))
            }
            Self::Constant => (FaultKind::BadAccess, "changes a constant".into()),
        };
        let (offset, name) = (address.wrapping_sub(region.address).cast_signed(), region.name);
        Stop(kind, format!("a {direction} of {length} bytes at offset {offset} of {name} {problem}"))
    }
}

#[cold]
fn ended(rank: usize) -> Stop {
    let advice = "let it wait at a cluster barrier until the others are done with it";
    Stop(
        FaultKind::BadAccess,
        format!("workgroup {rank} of the cluster has ended, and its shared memory is gone; {advice}"),
    )
}

#[cold]
fn nowhere(&Request { direction, length, .. }: &Request, address: u64) -> Stop {
    let message =
        format!("a {direction} of {length} bytes at {address:#x} is out of bounds of every buffer and array");
    Stop(FaultKind::OutOfBounds, message)
}
