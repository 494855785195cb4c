//! Launching kernels, on the simulator or through the CUDA driver.

mod argument;
mod bind;
mod cuda;
mod detect;
mod device;
mod error;
mod kfd;
mod outcome;
mod program;
mod ptx;
mod simulator;
mod tensor_map;

pub use crate::sim::{
    check::{
        finding::{Checks, Finding, FindingKind, Findings, Witness},
        profile::{Bound, Profile, Traffic, Work},
    },
    fault::{Fault, FaultKind},
};
pub use argument::{Argument, Difference, Element};
pub use device::Device;
pub use error::RunError;
pub use outcome::Outcome;
pub use program::Program;
