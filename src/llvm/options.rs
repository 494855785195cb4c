//! The choices that reach LLVM itself.

/// How hard LLVM and ptxas optimise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OptLevel {
    /// Only what code generation needs.
    O0,
    /// A little.
    O1,
    /// Most.
    O2,
    /// All.
    #[default]
    O3,
}

/// What happens when LLVM hits a fatal error, such as an instruction that it cannot select.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FatalErrors {
    /// It becomes an `Err`, and so does a crash in LLVM or lld; the memory of that compile is not freed. The first
    /// compile installs a fatal-error handler and signal handlers for the whole process. Stack overflows, and
    /// signals from outside a compile, go on to the handlers that were there before.
    #[default]
    Recover,
    /// No handler is installed, and LLVM does as the host has arranged: by default it exits.
    LeaveToHost,
    /// It becomes an `Err`, as with `Recover`, but no signal handler is installed: a crash is the host's.
    RecoverWithoutSignals,
}
