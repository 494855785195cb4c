//! Portable device operations, emitted in the LLVM dialect.

/// The names of an operation in x, y and z.
macro_rules! per_dimension {
    ($name:literal) => {
        [concat!($name, ".x"), concat!($name, ".y"), concat!($name, ".z")]
    };
}

mod arith;
mod atomic;
pub(crate) mod backend;
#[cfg(doctest)]
mod borrowing;
mod bounded;
mod builder;
mod collective;
mod debug;
mod emitter;
mod engines;
mod error;
mod flow;
pub(crate) mod format;
mod function;
mod helper;
mod hints;
mod index;
mod kernel;
mod list;
mod location;
pub(crate) mod lowering;
mod math;
mod matrix;
mod memory;
mod narrow;
mod number;
mod nvvm;
mod phases;
mod primitives;
mod rocdl;
mod roles;
mod subgroup;
mod support;
mod symbols;
mod sync;
mod types;
mod variable;
mod words;

pub use arith::{Arith, Literal, Term};
pub use atomic::{AtomicOp, AtomicOptions, FloatAtomics};
pub use builder::Builder;
pub use collective::{Reduce, Scan};
pub use emitter::Emitter;
pub use error::{EmitError, OperandKind};
pub use function::Function;
pub use hints::{InstructionClass, Unroll};
pub use kernel::PointerFacts;
pub use list::List;
pub use math::{Math, MathSignature, Precision, Signedness};
pub use matrix::{Carried, Fragment, Fragments, MatrixOrder, MatrixView, SharedTile, Sums, Tile};
pub use memory::{Access, AddressSpace};
pub use phases::{PhaseBarrier, PhaseBarriers};
pub use roles::Role;
pub use subgroup::{Lanes, Shuffle};
pub use support::DeviceOp;
pub use symbols::FunctionAttribute;
pub use sync::{Ordering, Scope};
pub use types::Types;
pub use variable::Variable;

#[cfg(feature = "run")]
pub(crate) use matrix::{Aspect, Source};
pub(crate) use {
    crate::ir::llvm_dialect::{FloatPredicate, Predicate},
    debug::MAX_PRINTED_ARGUMENTS,
    emitter::FLUSH_DENORMALS,
    error::Result,
    flow::expect_types,
    kernel::{bounds_of, is_kernel},
    matrix::{ViewFact, tensor_map_of, view_facts_of},
    number::{Number, Truth},
    primitives::is_number,
    subgroup::PROMISED_LANES,
};
