//! What only AMD's instructions compute. The sources are its ISA manuals and, where they are silent or
//! wrong, the measurements of hardware that AMD records in its own emulator, rocjitsu.

pub mod buffer;
pub mod convert;
pub mod division;
pub mod float;
pub mod hostcall;
pub mod integer;
pub mod lanes;
pub mod message;
