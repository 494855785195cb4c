//! Matrix instructions, their fragments, and the tiles in shared memory that feed them.

mod addresses;
mod copy;
pub(super) mod elementwise;
mod fragment;
mod fragments;
mod memory;
mod multiply;
mod opaque;
mod padded;
mod pipeline;
mod plan;
mod single;
mod slots;
mod spread;
mod swizzle;
mod tile;
mod transport;
mod view;

pub use fragment::Fragment;
pub use fragments::Fragments;
pub use pipeline::Carried;
pub use tile::{SharedTile, Tile};
pub use view::{MatrixOrder, MatrixView};

pub(super) use padded::Padded;
pub(crate) use plan::{Bit, Direction, Transfer};
