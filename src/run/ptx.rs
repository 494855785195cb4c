//! What the head of a PTX module says, and whether a target takes it.

use super::error::RunError;
use crate::{
    lower::{Kernel, MAX_INPUT_BYTES},
    target::{Compatibility, PtxVersion, Target},
};

pub fn text_of<'p>(ptx: &'p [u8], name: &str) -> Result<std::borrow::Cow<'p, str>, RunError> {
    if ptx.len() > MAX_INPUT_BYTES {
        return Err(RunError::Load(format!("{name} is larger than 256 MiB; split it into modules")));
    }
    // NVRTC's PTX ends in a zero.
    let ptx = ptx.strip_prefix("\u{feff}".as_bytes()).unwrap_or(ptx);
    let ptx = ptx.strip_suffix(b"\0").unwrap_or(ptx);
    if ptx.contains(&0) {
        return Err(RunError::Load(format!("{name} holds NUL bytes, so it is no PTX; save text as UTF-8")));
    }
    Ok(String::from_utf8_lossy(ptx))
}

/// The words outside comments. The head has no strings.
fn words(mut rest: &str) -> impl Iterator<Item = &str> {
    let is_separator = |c: char| c.is_whitespace() || c == ',';
    std::iter::from_fn(move || {
        loop {
            rest = rest.trim_start_matches(is_separator);
            let end = match rest.get(..2) {
                Some("//") => "\n",
                Some("/*") => "*/",
                _ => break,
            };
            rest = rest[2..].split_once(end)?.1;
        }
        let word;
        (word, rest) = rest.split_at(rest.find(|c| is_separator(c) || c == '/').unwrap_or(rest.len()));
        (!word.is_empty()).then_some(word)
    })
}

/// The first two directives, which every module has.
pub struct Head {
    pub version: PtxVersion,
    architecture: String,
}

impl Head {
    pub fn of(ptx: &str, name: &str) -> Result<Self, RunError> {
        let read = || {
            let mut words = words(ptx);
            let version = words.next().filter(|&word| word == ".version").and(words.next())?.parse().ok()?;
            words.next().filter(|&word| word == ".target")?;
            let mut options = words.take_while(|word| !word.starts_with('.'));
            let number =
                options.find_map(|word| word.strip_prefix("sm_").or(word.strip_prefix("compute_")))?;
            Some(Self { version, architecture: format!("sm_{number}") })
        };
        read().ok_or_else(|| {
            let line = words(ptx).next().map_or(0, |first| ptx[..first.as_ptr().addr() - ptx.as_ptr().addr()].matches('\n').count());
            RunError::Load(format!("{name}:{}: PTX starts with its version and its target, as in `.version 8.0` and `.target sm_80`", line + 1))
        })
    }

    pub fn check(&self, target: &Target, name: &str) -> Result<(), RunError> {
        let architecture = &self.architecture;
        let runs = match architecture.parse::<Target>() {
            Ok(stated) => stated.runs_on(target) != Compatibility::None,
            // Architectures that are older than the database's run everywhere.
            Err(_) if architecture[3..].parse().is_ok_and(|number: u32| number < 50) => {
                target.nvidia().is_some()
            }
            Err(error) => return Err(error.into()),
        };
        match runs {
            true => Ok(target.check_ptx(name, self.version)?),
            false => Err(RunError::Load(format!(
                "{name} is PTX for {architecture}, which does not run on {target}; choose {architecture}"
            ))),
        }
    }
}

/// What a compile checks of each kernel.
pub fn check_kernels(target: &Target, kernels: &[Kernel], name: &str) -> Result<(), RunError> {
    if kernels.is_empty() {
        return Err(RunError::Load(format!("{name} has no kernel; add an `.entry`")));
    }
    for kernel in kernels {
        // ptxas ignores a number of resident workgroups that is out of reach.
        target.check_bounds(&crate::target::LaunchBounds { min_workgroups: None, ..kernel.bounds })?;
        kernel.check_static_shared_bytes(target, kernel.static_shared_bytes.into())?;
    }
    Ok(())
}

impl Target {
    /// The architecture in the `.target` of a PTX module. `name` is the file that messages point to.
    pub fn stated_in_ptx(ptx: impl AsRef<[u8]>, name: &str) -> Result<Self, RunError> {
        Ok(Head::of(&text_of(ptx.as_ref(), name)?, name)?.architecture.parse()?)
    }
}
