//! What threads hand to the engines that run beside them: the copy engine and the tensor cores.

use super::access::{Access, Direction};

/// Each tells its inputs. A pointer is two: its address and its origin.
#[derive(Clone, Copy, Debug)]
pub enum Work {
    /// Whether the phase of a parity is over. An mbarrier's pointer, and the parity.
    Test(Access),
    /// To, from, the bytes, an mbarrier's pointer, a mask of workgroups or [`NO_MULTICAST`], and any coordinates.
    Bulk(Route, Addressing),
    CommitBulk,
    WaitForBulk {
        pending_groups: u64,
        until: Stage,
    },
    /// Lets the engines see what threads have written.
    ProxyFence,
    /// Two descriptors, whether it adds, the sums, and the left factor if that is in registers.
    GroupProduct(Product, Left),
    FenceProducts,
    CommitProducts,
    WaitForProducts {
        pending_groups: u64,
    },
    /// Gives whether each thread of the subgroup now has so many.
    SetRegisters(Change, u32),
    /// Their count. Gives whether they were free, and their address.
    AllocateColumns,
    /// Their address and their count.
    FreeColumns,
    RelinquishColumns,
    /// An address in tensor memory, and what is stored.
    MoveColumns(Direction, Columns),
    WaitForColumns(Direction),
    /// The sums' address, the left factor, the right one's descriptor, the instruction's descriptor, whether it adds, the
    /// power of a half that scales the sums, and four words that mask lanes.
    ColumnProduct(Kind, Left),
    /// An mbarrier's pointer, and a mask as for [`Work::Bulk`].
    CommitColumns,
}

pub const NO_MULTICAST: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// From global to shared memory.
    In,
    Out,
    /// From the workgroup's shared memory to that of any in its cluster.
    Across,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    Linear,
    /// The pointer to global memory is that of a tensor map.
    Tensor,
}

/// How far a copy has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Read,
    Written,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    More,
    Fewer,
}

/// Where a left factor is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Left {
    Shared,
    /// Where the sums are: in registers, or in tensor memory.
    WithTheSums,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Scalar {
    F16,
    Bf16,
    Tf32,
    F32,
    E4m3,
    E5m2,
    S8,
    U8,
    S32,
}

/// A family of types, among which an instruction's descriptor chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    F16,
    Tf32,
    NarrowFloat,
    Integer,
}

/// Which neighbours of a factor are neighbours in shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Major {
    K,
    Lines,
}

#[derive(Clone, Copy, Debug)]
pub struct Factor {
    pub scalar: Scalar,
    pub major: Major,
    pub is_negated: bool,
}

/// K is 32 bytes of a factor.
#[derive(Clone, Copy, Debug)]
pub struct Product {
    pub m: usize,
    pub n: usize,
    pub factors: [Factor; 2],
    pub sums: Scalar,
    pub saturates: bool,
}

/// What a subgroup moves between its registers and tensor memory.
#[derive(Clone, Copy, Debug)]
pub struct Columns {
    pub pattern: Pattern,
    pub registers: usize,
    /// Whether a register stands for the low halves of two columns.
    pub is_packed: bool,
}

/// By lanes and bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    Of32x32,
    Of16x64,
    Of16x128,
    Of16x256,
    /// The upper half of the threads is so many columns further on.
    Of16x32Twice(u64),
}
