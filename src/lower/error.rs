use crate::{
    emit::EmitError,
    ir::{Diagnostics, Op, OpExt, Position, SizeKind, nesting::Hazard, sizes::Excess},
    target::TargetError,
};
use melior::ir::operation::OperationLike;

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
    #[error("{}`{operation}`: {cause}", Position::prefix(position.as_ref()))]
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
    Input { kind: InputKind, name: String, problem: String },
    /// A vector, an integer, a type or a variable is too large to compile, or a vector is scalable.
    #[error("{}`{operation}` {problem}", Position::prefix(position.as_ref()))]
    #[non_exhaustive]
    Size { kind: SizeKind, position: Option<Position>, operation: String, problem: String },
}

/// Why an input is refused, in a [`LowerError::Input`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum InputKind {
    /// It is longer than [`MAX_INPUT_BYTES`](super::MAX_INPUT_BYTES).
    Length,
    /// Something in it is too large, or is nested too deeply.
    Size(SizeKind),
    /// It is no text, or holds what the parser would not survive.
    Malformed,
    /// It is LLVM IR for another machine, or needs what the target lacks.
    Target,
    /// It holds what no GPU takes, such as a kernel with a result, or cannot become the format that was asked for.
    Unsupported,
}

impl InputKind {
    /// `problem` is the rest of a sentence that begins with the input's name.
    pub(crate) fn error(self, name: &str, problem: impl ToString) -> LowerError {
        LowerError::Input { kind: self, name: name.into(), problem: problem.to_string() }
    }
}

/// Its symbol if it has one, or else its kind.
fn name_of(operation: Op) -> String {
    operation.text("sym_name").map_or(operation.kind().into(), |name| format!("@{name}"))
}

impl LowerError {
    /// The target's own objection, however deeply this error wraps it.
    pub fn target_error(&self) -> Option<&TargetError> {
        match self {
            Self::Target(error) => Some(error),
            Self::Emit(error) => error.target_error(),
            Self::Operation { cause, .. } => cause.target_error(),
            _ => None,
        }
    }

    pub(crate) fn at(operation: Op, cause: impl Into<EmitError>) -> Self {
        let mut cause = Box::new(cause.into());
        // The message would have two.
        if let Some(position) = cause.position_mut() {
            *position = None;
        }
        Self::Operation { position: Position::of(operation.location()), operation: name_of(operation), cause }
    }

    pub(super) fn too_large(operation: Op, excess: Excess) -> Self {
        let (kind, problem) = (excess.kind(), excess.to_string());
        Self::Size {
            kind,
            position: Position::of(operation.location()),
            operation: name_of(operation),
            problem,
        }
    }

    pub(super) fn hazardous(name: &str, hazard: Hazard) -> Self {
        let kind = match hazard {
            Hazard::TooDeep => InputKind::Size(SizeKind::Depth),
            Hazard::TooManyParts(_) => InputKind::Size(SizeKind::Parts),
            Hazard::IndexArray(_) | Hazard::ResultNumber(_) => InputKind::Malformed,
        };
        kind.error(name, hazard)
    }
}
