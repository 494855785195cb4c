/// Why code cannot be simulated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReadError {
    /// It is not valid, or passes a limit. The message names the line, if there is one, and the way out.
    Invalid(String),
    /// It uses these instructions, intrinsics or functions, each named as in "the simulator does not know ...".
    Unknown(Vec<String>),
}

impl ReadError {
    pub fn unknown(name: String) -> Self {
        Self::Unknown(vec![name])
    }
}
