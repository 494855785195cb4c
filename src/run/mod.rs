//! Launching kernels, on the simulator or on a GPU.

mod argument;
mod bind;
mod buffer;
mod detect;
mod device;
mod error;
mod gpu;
mod host;
mod kfd;
mod load;
mod outcome;
mod program;
mod ptx;
mod queue;
mod simulator;
mod tensor_map;

pub use crate::sim::{
    check::{
        finding::{Checks, Finding, FindingKind, Findings, Witness},
        profile::{Bound, Profile, Traffic, Work},
    },
    fault::{Fault, FaultKind},
    simulation::Progress,
};
pub use argument::{Argument, Difference, Element};
pub use buffer::Buffer;
pub use device::{Device, Timer};
pub use error::{MemoryKind, RunError};
pub use host::{Executed, HostRuntime};
pub use outcome::Outcome;
pub use program::Program;
