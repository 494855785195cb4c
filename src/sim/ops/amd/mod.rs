//! What only AMD's instructions compute, after its ISA manuals.

pub mod hostcall;
pub mod integer;
pub mod lanes;
pub mod message;
