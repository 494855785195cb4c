//! PTX as a user gives it: its text, and what its kernels ask of a target.

use super::error::RunError;
use crate::{
    lower::{Kernel, MAX_INPUT_BYTES},
    sim::read::ptx::head::Head,
    target::{LaunchBounds, Target},
};

pub fn text_of<'p>(ptx: &'p [u8], name: &str) -> Result<std::borrow::Cow<'p, str>, RunError> {
    if ptx.len() > MAX_INPUT_BYTES {
        return Err(RunError::Load(format!("{name} is larger than 256 MiB; split it into modules")));
    }
    // NVRTC's PTX ends in a zero.
    let ptx = ptx.strip_prefix("\u{feff}".as_bytes()).unwrap_or(ptx);
    let ptx = ptx.strip_suffix(b"\0").unwrap_or(ptx);
    if ptx.contains(&0) {
        return Err(RunError::Load(format!("{name} holds NUL bytes, so it is no PTX; save text as UTF-8")));
    }
    Ok(String::from_utf8_lossy(ptx))
}

pub fn check_kernels(target: &Target, kernels: &[Kernel], name: &str) -> Result<(), RunError> {
    if kernels.is_empty() {
        return Err(RunError::Load(format!("{name} has no kernel; add an `.entry`")));
    }
    for kernel in kernels {
        // ptxas ignores a number of resident workgroups that is out of reach.
        target.check_bounds(&LaunchBounds { min_workgroups: None, ..kernel.bounds })?;
    }
    Ok(())
}

impl Target {
    /// The architecture in the `.target` of a PTX module. `name` is the file that messages point to.
    pub fn stated_in_ptx(ptx: impl AsRef<[u8]>, name: &str) -> Result<Self, RunError> {
        Ok(Head::of(&text_of(ptx.as_ref(), name)?, name)?.architecture.parse()?)
    }
}
