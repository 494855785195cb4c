//! How an instruction touches memory, and where each memory lies among the addresses.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Space {
    Generic,
    Global,
    Shared,
    /// The shared memory of any workgroup of the cluster.
    Cluster,
    /// Constants and kernel parameters. Their addresses are global ones.
    Constant,
    Private,
}

/// Shared and private addresses fit 32 bits, and no address is in two memories.
pub const SHARED_ADDRESSES: Range<u64> = 1 << 24..1 << 30;
pub const PRIVATE_ADDRESSES: Range<u64> = 1 << 30..3 << 30;
/// The shared memory of the cluster's other workgroups: a rank above the address that its owner has.
pub const NEIGHBOUR_ADDRESSES: Range<u64> = 3 << 30..1 << 32;
const RANK_SHIFT: u32 = 26;
const SHARED_WINDOW: u64 = 0x7f01 << 32;
const PRIVATE_WINDOW: u64 = 0x7f02 << 32;

impl Space {
    /// What a generic address adds to an address of this space.
    pub fn window(self) -> u64 {
        match self {
            Self::Shared | Self::Cluster => SHARED_WINDOW,
            Self::Private => PRIVATE_WINDOW,
            Self::Generic | Self::Global | Self::Constant => 0,
        }
    }

    /// Whether its addresses reach all of another.
    pub fn holds(self, other: Self) -> bool {
        self == other || self == Self::Generic || (self, other) == (Self::Cluster, Self::Shared)
    }

    /// The memory that a generic address points into.
    pub fn of_generic(address: u64) -> Self {
        match address >> 32 << 32 {
            SHARED_WINDOW => Self::Shared,
            PRIVATE_WINDOW => Self::Private,
            _ => Self::Global,
        }
    }

    /// The memory that an address of this space is in, and the address there.
    #[inline(always)]
    pub fn locate(self, address: u64) -> (Self, u64) {
        match self {
            Self::Generic => (Self::of_generic(address), address - Self::of_generic(address).window()),
            Self::Cluster => (Self::Shared, address),
            _ => (self, address),
        }
    }
}

/// The rank of the workgroup that a shared address is in, if that is another, and the address that it has for it.
#[inline(always)]
pub fn owner_of(address: u64) -> (Option<usize>, u64) {
    match NEIGHBOUR_ADDRESSES.contains(&address) {
        true => (
            Some(((address - NEIGHBOUR_ADDRESSES.start) >> RANK_SHIFT) as usize),
            address % (1 << RANK_SHIFT),
        ),
        false => (None, address),
    }
}

/// The address that other workgroups have for a shared address of the one that has a rank.
pub fn of_workgroup(address: u64, rank: u64) -> Result<u64, String> {
    let own = owner_of(address).1;
    let mapped = NEIGHBOUR_ADDRESSES.start + (rank << RANK_SHIFT) + own;
    match own >> RANK_SHIFT == 0 && NEIGHBOUR_ADDRESSES.contains(&mapped) {
        true => Ok(mapped),
        false => Err(format!(
            "the simulator cannot map {address:#x} to workgroup {rank}; it reaches 16 workgroups, and a module's first hundred shared arrays"
        )),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordering {
    Plain,
    Volatile,
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    Sequential,
}

impl Ordering {
    pub fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcquireRelease | Self::Sequential)
    }

    pub fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcquireRelease | Self::Sequential)
    }
}

/// The threads with which an atomic access or a fence synchronises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Thread,
    Subgroup,
    Workgroup,
    Cluster,
    Device,
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Direction {
    Read,
    Write,
}

/// An access of neighbouring elements, one for each register that it fills or stores.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub space: Space,
    /// From 1 to 8.
    pub element_bytes: u32,
    /// A power of two that the address must be a multiple of.
    pub alignment: u64,
    pub ordering: Ordering,
    pub scope: Scope,
    /// A code generator rounds an aligned read up to a power of two, and a narrow atomic up to its word. So part of
    /// such an access may lie past the end of an array, if it changes nothing there.
    pub may_be_widened: bool,
    pub role: Role,
}

/// What an access is for, where that decides what it may overlap with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Ordinary,
    /// A load of what is promised not to change while the kernel runs.
    Invariant,
    /// It writes only where it finds what it expects.
    CompareAndSwap,
}

impl Access {
    pub fn plain(space: Space, element_bytes: u32, alignment: u64) -> Self {
        Self {
            space,
            element_bytes,
            alignment,
            ordering: Ordering::Plain,
            scope: Scope::Thread,
            may_be_widened: false,
            role: Role::Ordinary,
        }
    }

    pub fn ordered(self, ordering: Ordering, scope: Scope) -> Self {
        Self { ordering, scope, ..self }
    }
}
