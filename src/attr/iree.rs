//! IREE's spelling, which differs from ours only before the first bracket.

use super::{AttrError, TargetAttr, dialect_handle};
use crate::ir::Cx;
use melior::Context;

const OURS: &str = "#gputarget.target";
const IREE: &str = "#iree_gpu.target";

impl<'c> TargetAttr<'c> {
    /// The attribute as IREE's `#iree_gpu.target`, without the matrix instructions that IREE has no name for.
    pub fn to_iree(&self) -> String {
        self.with_wgp(self.wgp().with_irees_instructions()).to_string().replacen(OURS, IREE, 1)
    }

    /// Every distinct `#iree_gpu.target` in IR that IREE printed, in order. There is at least one.
    pub fn from_iree(context: &'c Context, ir: &str) -> Result<Vec<Self>, AttrError> {
        dialect_handle().load_dialect(context);
        let mut found = Vec::new();
        for rest in (Code { rest: ir }) {
            let Some(body) = rest.strip_prefix(IREE).filter(|body| body.starts_with('<')) else { continue };
            let body = bracketed(body).ok_or(AttrError::NoIreeTarget)?;
            let attribute = Cx::new(context).parse_attribute(&format!("{OURS}{body}"))?;
            found.extend(Self::try_from(attribute).ok().filter(|attribute| !found.contains(attribute)));
        }
        if found.is_empty() { Err(AttrError::NoIreeTarget) } else { Ok(found) }
    }
}

/// The text from each character on, passing over strings, comments and arrows.
struct Code<'a> {
    rest: &'a str,
}

impl<'a> Iterator for Code<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        loop {
            let here = self.rest;
            let mut characters = here.chars();
            let skipped = match characters.next()? {
                '"' => {
                    while let Some(character) = characters.next().filter(|&character| character != '"') {
                        if character == '\\' {
                            characters.next();
                        }
                    }
                    true
                }
                '/' if here.starts_with("//") => characters.find(|&character| character == '\n').is_some(),
                '-' if here.starts_with("->") => characters.next().is_some(),
                _ => false,
            };
            self.rest = characters.as_str();
            if !skipped {
                return Some(here);
            }
        }
    }
}

/// The text up to the bracket that closes its first one.
fn bracketed(text: &str) -> Option<&str> {
    let mut depth = 0;
    let end = Code { rest: text }.find(|rest| {
        depth += i32::from(rest.starts_with('<')) - i32::from(rest.starts_with('>'));
        depth == 0
    })?;
    Some(&text[..=text.len() - end.len()])
}
