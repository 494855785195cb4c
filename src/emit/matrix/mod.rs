//! Matrix instructions, their fragments, and the tiles in shared memory that feed them.

mod addresses;
mod copy;
mod described;
pub(super) mod elementwise;
mod fragment;
mod fragments;
mod map_parameters;
mod mapped;
mod mapped_pipeline;
mod memory;
mod multiply;
mod opaque;
mod padded;
mod pipeline;
mod plan;
mod single;
mod slots;
mod spread;
mod sums;
mod swizzle;
mod tensor_memory;
mod tile;
mod transport;
mod view;

pub use fragment::Fragment;
pub use fragments::Fragments;
pub use pipeline::Carried;
pub use sums::Sums;
pub use tile::{SharedTile, Tile};
pub use view::{MatrixOrder, MatrixView};

#[cfg(feature = "run")]
pub(crate) use map_parameters::{Aspect, Source};
pub(crate) use map_parameters::{ViewFact, tensor_map_of, view_facts_of};
pub(super) use opaque::OPAQUE_ALIGNMENT;
pub(super) use padded::Padded;
pub(crate) use plan::{Bit, Direction, Transfer};
