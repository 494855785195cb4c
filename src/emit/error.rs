use crate::{
    attr::AttrError,
    ir::{Diagnostic, Diagnostics, Position},
    target::{Target, TargetError},
};

/// Why an operation was not emitted. A `position` is the builder's location, or the Rust line of the call.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field is named in its variant's message")]
pub enum EmitError {
    /// The request exceeds a limit of the target, or needs a newer PTX version.
    #[error(transparent)]
    Target(#[from] TargetError),
    /// The target's attribute could not be made.
    #[error(transparent)]
    Attr(#[from] AttrError),
    /// MLIR refused what was built.
    #[error(transparent)]
    Mlir(#[from] Diagnostics),
    /// LLVM generates no code for the target.
    #[error("{target} has no LLVM back end; {advice}")]
    #[non_exhaustive]
    NoBackend { target: String, advice: &'static str },
    /// The target lacks the instruction.
    #[error("{}{target} does not support {operation}; {advice}", Position::prefix(position.as_deref()))]
    #[non_exhaustive]
    Unsupported { position: Option<Box<Position>>, operation: String, target: String, advice: String },
    /// An operand, a type or a piece of text does not suit the operation. `kind` is the cause.
    #[error("{}{operation} needs {expected}, not {found}", Position::prefix(position.as_deref()))]
    #[non_exhaustive]
    Operand {
        kind: OperandKind,
        position: Option<Box<Position>>,
        operation: String,
        expected: String,
        found: String,
    },
    /// The module already has another thing of this name.
    #[error(
        "{}the module already has `{name}` as {existing}, so it cannot be {wanted}; rename one",
        Position::prefix(position.as_deref())
    )]
    #[non_exhaustive]
    Symbol { position: Option<Box<Position>>, name: String, existing: String, wanted: String },
    /// The caller's own reason, from [`EmitError::custom`].
    #[error("{0}")]
    Custom(String),
}

/// What is wrong with an operand, in an [`EmitError::Operand`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OperandKind {
    /// The operation takes no value of this type.
    Type,
    /// Values that must have one type have two.
    Mismatch,
    /// There are too many or too few values.
    Count,
    /// The result depends on whether integers are signed, and the call does not say.
    Signedness,
    /// A constant, a size or an index is outside its range.
    Range,
    /// An alignment is no power of two, or is too small.
    Alignment,
    /// A pointer is into memory that the operation cannot use.
    AddressSpace,
    /// The operation cannot have this memory ordering.
    Ordering,
    /// A name is reserved, malformed or unknown.
    Name,
    /// A format or a message is malformed.
    Text,
    /// The operation, block or value is not the kind that the call works on, or is in the wrong place.
    Place,
    /// Another method does this job.
    Method,
    /// A fragment belongs to another instruction or operand.
    Fragment,
    /// The shape or the layout in memory does not suit the operation.
    Layout,
    /// An attribute is missing, or has a value that is not supported.
    Attribute,
    /// An operation to be erased has a value that is still used.
    InUse,
}

impl OperandKind {
    pub(crate) fn error(
        self,
        operation: impl ToString,
        expected: impl ToString,
        found: impl ToString,
    ) -> EmitError {
        EmitError::Operand {
            kind: self,
            position: None,
            operation: operation.to_string(),
            expected: expected.to_string(),
            found: found.to_string(),
        }
    }
}

impl EmitError {
    /// An error of your own, for a closure that must return this type.
    pub fn custom(message: impl ToString) -> Self {
        Self::Custom(message.to_string())
    }

    /// The target's own objection, however deeply this error wraps it.
    pub fn target_error(&self) -> Option<&TargetError> {
        match self {
            Self::Target(error) | Self::Attr(AttrError::Target(error)) => Some(error),
            _ => None,
        }
    }

    pub(crate) fn unsupported(operation: impl ToString, target: &Target, advice: impl ToString) -> Self {
        let (operation, target, advice) = (operation.to_string(), target.to_string(), advice.to_string());
        Self::Unsupported { position: None, operation, target, advice }
    }

    pub(crate) fn position_mut(&mut self) -> Option<&mut Option<Box<Position>>> {
        match self {
            Self::Operand { position, .. }
            | Self::Unsupported { position, .. }
            | Self::Symbol { position, .. } => Some(position),
            _ => None,
        }
    }
}

impl From<melior::Error> for EmitError {
    fn from(error: melior::Error) -> Self {
        Self::Mlir(Diagnostic { position: None, message: error.to_string() }.into())
    }
}

pub(crate) type Result<T, E = EmitError> = std::result::Result<T, E>;
