//! Collects what a text is refused for. All that is unknown is reported together.

use super::{
    statement::{Reading, Refusal},
    tokens::{Flaw, Parsed, quoted},
};
use std::collections::BTreeMap;

/// Each thing that the simulator does not know, with the first line that has it.
#[derive(Default)]
pub struct Unknown(BTreeMap<String, u32>);

impl Unknown {
    /// Notes what is unknown and goes on; what is invalid ends the reading. `instruction` may be empty.
    pub fn sort(&mut self, reading: Reading<()>, instruction: &str, line: u32) -> Parsed<()> {
        let name = match reading {
            Ok(()) => return Ok(()),
            Err(Refusal::Unknown) => quoted(instruction),
            Err(Refusal::Lacks(name)) => name,
            Err(Refusal::Invalid(message)) if instruction.is_empty() => return Err(Flaw { line, message }),
            Err(Refusal::Invalid(why)) => {
                return Err(Flaw { line, message: format!("{}: {why}", quoted(instruction)) });
            }
        };
        self.0.entry(name).or_insert(line);
        Ok(())
    }

    /// In the order of the text.
    pub fn into_list(self) -> Vec<(u32, String)> {
        let mut list: Vec<_> = self.0.into_iter().map(|(name, line)| (line, name)).collect();
        list.sort();
        list
    }
}
