use crate::{
    compile::CompileError,
    sim::{check::finding::Findings, fault::Fault, read::error::ReadError},
    target::TargetError,
};

/// Why a kernel did not run, or did not finish.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field is named in its variant's message")]
pub enum RunError {
    /// The module did not compile.
    #[error(transparent)]
    Compile(#[from] CompileError),
    /// The launch exceeds the target's limits, or the device is unknown.
    #[error(transparent)]
    Target(#[from] TargetError),
    /// The device cannot take this code.
    #[error("{0}")]
    Load(String),
    /// The code calls intrinsics, functions or assembly that the simulator does not know.
    #[error("the simulator does not know {}; {}", .0.join(", "), way_out(.0))]
    NotSimulated(Vec<String>),
    /// The program has no kernel of this name.
    #[error("there is no kernel `{name}`; the module has {known}")]
    #[non_exhaustive]
    UnknownKernel { name: String, known: String },
    /// The launch breaks the kernel's bounds.
    #[error("{0}")]
    Launch(String),
    /// An argument is malformed, or does not suit its parameter.
    #[error("{0}")]
    Argument(String),
    /// A thread went wrong in the simulator.
    #[error(transparent)]
    Fault(Box<Fault>),
    /// The simulator's [checks](crate::Device::with_checks) found mistakes. The buffers hold what the kernel left.
    #[error(transparent)]
    Findings(Box<Findings>),
    /// There is no driver, or no GPU.
    #[error("{0}")]
    NoDevice(String),
    /// A call of the CUDA driver or of the HIP runtime failed.
    #[error("the {} failed in {call}: {log}", if call.starts_with("hip") { "HIP runtime" } else { "CUDA driver" })]
    #[non_exhaustive]
    Driver { call: &'static str, log: String },
    /// Host code cannot run, or ended in an assertion, an abort or an exit with a status.
    #[error("{0}")]
    Host(String),
    /// An allocation, a copy or a use of a device's memory went wrong.
    #[error("{message}")]
    #[non_exhaustive]
    Memory { kind: MemoryKind, message: String },
}

/// What went wrong, in a [`RunError::Memory`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// The device has no room.
    OutOfMemory,
    /// A copy, a fill or a view does not fit its buffer.
    OutOfBounds,
    /// The memory was freed, or never allocated.
    Freed,
    /// With [checks](crate::Device::with_checks), bytes that nothing wrote are copied to the host.
    Uninitialised,
    /// The memory belongs to another device, or to the host.
    OtherDevice,
}

impl MemoryKind {
    pub(super) fn error(self, message: impl Into<String>) -> RunError {
        RunError::Memory { kind: self, message: message.into() }
    }
}

impl RunError {
    /// `what` reaches so many bytes at an offset of the memory with this name and size.
    pub(super) fn out_of_bounds(what: &str, length: u64, offset: u64, name: &str, size: u64) -> Self {
        MemoryKind::OutOfBounds.error(format!(
            "{what} of {length} bytes at offset {offset} of {name} is out of bounds; it has {size} bytes"
        ))
    }

    /// The error about the target, if that is the cause, however deeply it is wrapped.
    pub fn target_error(&self) -> Option<&TargetError> {
        match self {
            Self::Target(error) => Some(error),
            Self::Compile(error) => error.target_error(),
            _ => None,
        }
    }
}

impl From<ReadError> for RunError {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Invalid(message) => Self::Load(message),
            ReadError::Unknown(names) => Self::NotSimulated(names),
            ReadError::Target(error) => Self::Target(error),
        }
    }
}

fn way_out(unknown: &[String]) -> &'static str {
    let is_of_vendor =
        |name: &String| ["`__nv_", "`__ocml_", "`__ockl_"].iter().any(|prefix| name.contains(prefix));
    let is_function = |name: &String| name.starts_with('`') && !name.contains(['.', ' ']);
    if unknown.iter().any(is_of_vendor) {
        "`--final` (`Device::with_final_code`) links the vendor's library; or run the kernel on a GPU"
    } else if unknown.iter().any(is_function) {
        "link a library that defines it with `--link`, do without it, or run the kernel on a GPU"
    } else {
        "do without it, or run the kernel on a GPU"
    }
}
