use crate::target::TargetError;

/// Why code cannot be simulated.
#[derive(Clone, Debug, PartialEq)]
pub enum ReadError {
    /// It is not valid, or passes a limit. The message names the line, if there is one, and the way out.
    Invalid(String),
    /// It uses these instructions, intrinsics or functions, each named as in "the simulator does not know ...".
    Unknown(Vec<String>),
    /// It asks for more than the target has.
    Target(TargetError),
}

impl ReadError {
    pub fn unknown(name: String) -> Self {
        Self::Unknown(vec![name])
    }
}
