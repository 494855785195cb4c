use crate::{Diagnostics, EmitError, Position, TargetError};

/// Why a module was not read or lowered.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field is named in its variant's message")]
pub enum LowerError {
    /// The input does not parse or verify, or one of upstream's conversions failed.
    #[error(transparent)]
    Mlir(#[from] Diagnostics),
    /// The target's attribute is unusable.
    #[error(transparent)]
    Target(#[from] TargetError),
    /// The target has no LLVM back end.
    #[error(transparent)]
    Emit(#[from] EmitError),
    /// The target cannot run an operation, or cannot meet a kernel's launch bounds.
    #[error("{}`{operation}`: {cause}", place(position))]
    #[non_exhaustive]
    Operation { position: Option<Position>, operation: String, cause: Box<EmitError> },
    /// No conversion handles these operations.
    #[error("{0}")]
    NotLowered(Diagnostics),
    /// The input holds nothing to launch.
    #[error(
        "the input has no kernel; add a `gpu.launch`, a `gpu.func` marked `kernel`, or an `llvm.func` marked `nvvm.kernel` or `rocdl.kernel`; in LLVM IR, define a `ptx_kernel` or an `amdgpu_kernel`"
    )]
    NoKernel,
    /// Neither the caller nor the module names a target.
    #[error(
        "no target for the module `{0}`; name one with `--target`, or give the module a `gputarget.target`, an `#nvvm.target` or a `#rocdl.target`"
    )]
    NoTarget(String),
    /// The input is too large or nested too deeply, or is LLVM IR that does not suit the target or the format.
    #[error("{name} {problem}")]
    #[non_exhaustive]
    Input { name: String, problem: String },
    /// A vector, an integer, a type or a variable is too large to compile, or a vector is scalable.
    #[error("{}`{operation}` {problem}", place(position))]
    #[non_exhaustive]
    Size { position: Option<Position>, operation: String, problem: String },
}

fn place(position: &Option<Position>) -> String {
    position.as_ref().map(|position| format!("{position}: ")).unwrap_or_default()
}

/// Its symbol if it has one, or else its kind.
pub(super) fn name_of(operation: crate::ir::Op) -> String {
    use crate::ir::OpExt;
    operation.text("sym_name").map_or(operation.kind().into(), |name| format!("@{name}"))
}

impl LowerError {
    pub(crate) fn at(operation: crate::ir::Op, cause: impl Into<EmitError>) -> Self {
        use melior::ir::operation::OperationLike;
        let position = crate::Diagnostic::at(operation.location(), "").position;
        Self::Operation { position, operation: name_of(operation), cause: Box::new(cause.into()) }
    }
}
