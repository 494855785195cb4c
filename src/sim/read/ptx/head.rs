//! The first two directives, which every module has, and whether a target takes the module.

use super::tokens::{Flaw, Parsed, Tokens, quoted};
use crate::{
    sim::read::error::ReadError,
    target::{Compatibility, NvidiaProcessor, PtxVersion, Target},
};

pub struct Head {
    pub version: PtxVersion,
    /// Its real name, also if `.target` has the virtual one.
    pub architecture: String,
    /// Of `.target`.
    pub(super) line: u32,
}

impl Head {
    /// It reads no further than the head.
    pub fn of(text: &str, file_name: &str) -> Result<Self, ReadError> {
        let head = Tokens::of_directives(text, 2).and_then(|mut tokens| Self::take(&mut tokens));
        head.map_err(|flaw| flaw.in_file(file_name))
    }

    pub(super) fn take(tokens: &mut Tokens) -> Parsed<Self> {
        const START: &str =
            "PTX starts with its version and its target, as in `.version 8.0` and `.target sm_80`";
        tokens.expect(".version").or_else(|_| tokens.flaw(START))?;
        let version = tokens.spelling().parse().or_else(|_| tokens.expected("a version, such as 8.0"))?;
        tokens.advance();
        tokens.expect(".target").or_else(|_| tokens.flaw(START))?;
        let line = tokens.line();
        let mut words = tokens.list(Tokens::name)?;
        words.retain(|&word| !matches!(word, "debug" | "texmode_unified" | "texmode_independent"));
        let number = match words[..] {
            [word] => word.strip_prefix("sm_").or(word.strip_prefix("compute_")),
            _ => None,
        };
        let flaw = || Flaw { line, message: "`.target` names one architecture, such as `sm_80`".into() };
        Ok(Self { version, architecture: format!("sm_{}", number.ok_or_else(flaw)?), line })
    }

    /// The architecture's facts, if its code runs on `target`.
    pub(super) fn processor(&self, target: &Target) -> Parsed<&'static NvidiaProcessor> {
        let name = &self.architecture;
        let message = match name.parse::<Target>().ok().and_then(|stated| Some((stated.nvidia()?, stated))) {
            None => {
                format!("{} is no known architecture; `gputarget list` shows the known ones", quoted(name))
            }
            Some((_, stated)) if stated.runs_on(target) == Compatibility::None => {
                format!("PTX for {name} does not run on {target}; choose {name}")
            }
            Some((sm, _)) if self.version < sm.min_ptx => {
                format!("{name} needs `.version {}` or later", sm.min_ptx)
            }
            Some((sm, _)) => return Ok(sm),
        };
        Err(Flaw { line: self.line, message })
    }
}
