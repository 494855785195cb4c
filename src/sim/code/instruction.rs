use super::{
    access::{Access, Ordering, Scope, Space},
    frame::Registers,
    lanes::{Lanes, Row},
    note::Note,
    service::Service,
    together::{Barrier, Collective},
    work::Work,
};
use crate::{sim::fault::Stop, target::Dim};

/// One 64-bit value in each lane. A narrower value has zeros above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg(pub(super) u32);

impl Reg {
    const CONSTANT: u32 = 1 << 31;

    /// The register of this number in some [`Rows`].
    pub fn numbered(number: usize) -> Self {
        Self(number as u32)
    }

    pub fn constant(number: usize) -> Self {
        Self(Self::CONSTANT | number as u32)
    }

    #[inline(always)]
    pub fn is_constant(self) -> bool {
        self.0 & Self::CONSTANT != 0
    }

    /// Its number among a function's registers, or among its constants.
    #[inline(always)]
    pub fn number(self) -> usize {
        (self.0 & !Self::CONSTANT) as usize
    }
}

/// The registers of one call in one subgroup, for reading.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub values: &'a [u64],
    pub constants: &'a [Row],
    /// The lanes that the subgroup has.
    pub length: usize,
}

impl<'a> Rows<'a> {
    #[inline(always)]
    pub fn get(self, reg: Reg) -> &'a [u64] {
        match reg.is_constant() {
            true => &self.constants[reg.number()][..self.length],
            false => &self.values[reg.number() * self.length..][..self.length],
        }
    }
}

/// From some inputs to an output.
pub type RowFunction = Box<dyn Fn(&mut Registers, (&[Reg], Reg), Lanes) + Send + Sync>;
/// From one lane's inputs to its outputs.
pub type LaneFunction = Box<dyn Fn(&[u64], &mut [u64]) -> Result<(), Stop> + Send + Sync>;

pub struct Instruction {
    pub op: Op,
    pub inputs: Box<[Reg]>,
    pub outputs: Box<[Reg]>,
    /// Only the lanes in which this is not zero take part.
    pub guard: Option<Reg>,
    /// Its entry in the module's table of sites.
    pub site: u32,
}

/// The places of an access's inputs. Each address has its origin after it.
pub const ADDRESS: usize = 0;
pub const OPERANDS: usize = 2;
/// Of a copy, whose `ADDRESS` is where it writes.
pub const SOURCE: usize = 2;
pub const LENGTH: usize = 4;

/// Where an access has a pointer, that is two inputs: the address and its origin.
pub enum Op {
    Compute(RowFunction),
    Each(LaneFunction),
    /// Reads every input before it writes any output.
    Copy,
    Read(Special),
    Load(Access),
    Store(Access),
    /// The function gets the operands, and changes the old elements in place.
    Atomic(Access, LaneFunction),
    Fence(Ordering, Scope),
    /// To, from, and the length.
    CopyBytes([Space; 2]),
    /// To, the byte, and the length.
    Fill(Space),
    /// From global to shared memory: to, from, and how many of the bytes are read and not zero.
    CopyLater {
        bytes: u32,
    },
    /// An atomic that happens when the thread's earlier copies have landed.
    AtomicAfterCopies(Access, LaneFunction),
    CommitCopies(Counter),
    WaitForCopies {
        counter: Counter,
        pending_groups: usize,
    },
    Work(Work),
    Allocate {
        alignment: u64,
    },
    SaveStack,
    RestoreStack,
    Barrier(Barrier),
    Collective(Collective),
    Service(Service),
    Note(Note),
    /// To a position in the function's code, or to a block until that is laid out.
    Jump(u32),
    Branch([u32; 2]),
    /// The cases are sorted.
    Switch {
        cases: Vec<(u64, u32)>,
        default: u32,
    },
    /// The one way back to the start of a loop.
    Repeat(u32),
    Call(FunctionId),
    /// The first input is a function's address.
    CallIndirect,
    Return,
    Exit,
    Trap,
}

/// Who counts groups of asynchronous copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    Thread,
    /// For all its lanes, active or not.
    Subgroup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(pub usize);

/// What a thread can ask about itself and its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    ThreadId(Dim),
    BlockId(Dim),
    BlockSize(Dim),
    GridSize(Dim),
    ClusterId(Dim),
    ClusterCount(Dim),
    ClusterBlockId(Dim),
    ClusterSize(Dim),
    /// Whether the kernel or the launch states a size of clusters.
    IsExplicitCluster,
    Lane,
    Subgroup,
    /// The steps of the launch so far.
    Clock,
    StaticSharedBytes,
    DynamicSharedBytes,
    /// The address of the kernel's parameters, in constant memory.
    Parameters,
    HiddenArguments,
    DispatchPacket,
}

/// An address, and the pointer that it was computed from. The access must stay in what that points into.
#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    pub address: Reg,
    pub origin: Reg,
}

impl From<Reg> for Pointer {
    fn from(address: Reg) -> Self {
        Self { address, origin: address }
    }
}

/// Where an [`Op::Switch`] goes for a value.
#[inline]
pub fn case_of(cases: &[(u64, u32)], default: u32, value: u64) -> u32 {
    cases.binary_search_by_key(&value, |case| case.0).map_or(default, |index| cases[index].1)
}

impl Op {
    pub(super) fn targets(&mut self) -> Vec<&mut u32> {
        match self {
            Self::Jump(target) | Self::Repeat(target) => vec![target],
            Self::Branch(targets) => targets.iter_mut().collect(),
            Self::Switch { cases, default } => {
                cases.iter_mut().map(|(_, target)| target).chain([default]).collect()
            }
            _ => Vec::new(),
        }
    }
}
