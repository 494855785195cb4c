use super::{
    platform::Api,
    version::{CudaVersion, PtxVersion},
};

/// Why a target could not be made, or a question about it has no answer.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field is named in its variant's message")]
pub enum TargetError {
    /// No entry has this name.
    #[error("unknown target `{name}`; {}", advice(name, suggestions))]
    #[non_exhaustive]
    Unknown { name: String, suggestions: Vec<String> },
    /// A version, a feature or another small piece of text is malformed.
    #[error("cannot read `{text}`: expected {expected}")]
    #[non_exhaustive]
    Syntax { text: String, expected: String },
    /// The target is not programmed through this API.
    #[error("{target} has no {api} form; use {}", join(supported, " or "))]
    #[non_exhaustive]
    Api { target: String, api: Api, supported: Vec<Api> },
    /// The target does not run at this subgroup size.
    #[error("{target} has no subgroup size {size}; use {}", join(choices, " or "))]
    #[non_exhaustive]
    SubgroupSize { target: String, size: u32, choices: Vec<u32> },
    /// A feature or an option does not apply to the target.
    #[error("{target} cannot take `{feature}`: {reason}")]
    #[non_exhaustive]
    Feature { target: String, feature: String, reason: String },
    /// The PTX version that is allowed is too old.
    #[error(
        "{what} needs PTX {needed}{}, but PTX {allowed} is the highest allowed by {by}",
        first_cuda(needed)
    )]
    #[non_exhaustive]
    Ptx { what: String, needed: PtxVersion, allowed: PtxVersion, by: String },
    /// The CUDA release does not know the architecture.
    #[error("CUDA {cuda} does not support {arch}; use {supported}")]
    #[non_exhaustive]
    Cuda { arch: String, cuda: CudaVersion, supported: String },
    /// The target cannot run a matrix instruction, or has none for the types.
    #[error("{target} cannot run {what}: {advice}")]
    #[non_exhaustive]
    Matrix { target: String, what: String, advice: String },
    /// A target file was refused.
    #[error("{file}{}: {message}", line.map(|line| format!(":{line}")).unwrap_or_default())]
    #[non_exhaustive]
    File { file: String, line: Option<usize>, message: String },
    /// The facts contradict each other or make no sense.
    #[error("invalid target: {0}")]
    Invalid(String),
    /// The database lacks a fact that the answer needs.
    #[error("the database has no {what} for {target}; it has them for sm_30, sm_35 and later, and for AMD")]
    #[non_exhaustive]
    NoFacts { target: String, what: &'static str },
    /// A launch or a kernel asks for more than the target has, or for nothing.
    #[error("{what} must be from {min} to {max} on {target}, not {value}")]
    #[non_exhaustive]
    Limit { target: String, what: String, value: u64, min: u64, max: u64 },
    /// GPUs that cannot share code were sold under this name.
    #[error("`{name}` may be {}; name the architecture, or use `native`", candidates.join(" or "))]
    #[non_exhaustive]
    Ambiguous { name: String, candidates: Vec<String> },
}

impl TargetError {
    pub(crate) fn syntax(text: &str, expected: impl Into<String>) -> Self {
        Self::Syntax { text: text.trim().into(), expected: expected.into() }
    }
}

fn advice(name: &str, suggestions: &[String]) -> String {
    match suggestions {
        _ if name.eq_ignore_ascii_case("native") => "`Target::native` asks this machine's GPU".into(),
        _ if name.to_lowercase().contains("radeon") && super::spelling::key(name).is_empty() => {
            "drivers call many GPUs that; use `native`, or the gfx name that `rocminfo` prints".into()
        }
        [] => "`gputarget list` shows the known ones, and a target file adds more".into(),
        _ => format!("did you mean {}?", suggestions.join(", ")),
    }
}

fn first_cuda(ptx: &PtxVersion) -> String {
    ptx.first_cuda().map(|cuda| format!(" (CUDA {cuda})")).unwrap_or_default()
}

pub(crate) fn join(items: impl IntoIterator<Item: ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}
