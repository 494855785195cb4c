//! Where in the source an instruction is.

use super::syntax::{Files, Location};
use crate::sim::code::module::Position;
use std::{collections::HashMap, sync::Arc};

pub struct Lines<'t> {
    /// The name of the PTX file, whose lines serve where no `.loc` does.
    own_file: Arc<str>,
    files: &'t Files,
    current: Option<Location>,
    /// What is shown for each location so far.
    shown: HashMap<Location, Location>,
}

impl<'t> Lines<'t> {
    pub fn new(own_file: Arc<str>, files: &'t Files) -> Self {
        Self { own_file, files, current: None, shown: HashMap::new() }
    }

    /// Code that was inlined from another file, such as a library's header, is shown at its call.
    pub fn move_to(&mut self, own: Location, inlined_at: Option<Location>) {
        let call = inlined_at.map(|call| self.shown.get(&call).copied().unwrap_or(call));
        let shown = call.filter(|call| call.file != own.file || own.line == 0).unwrap_or(own);
        self.shown.insert(own, shown);
        self.current = Some(shown);
    }

    pub fn position(&self, own_line: u32) -> Position {
        let in_source =
            self.current.filter(|location| location.line > 0).and_then(|Location { file, line, column }| {
                Some(Position { file: self.files.get(&file)?.clone(), line, column })
            });
        in_source.unwrap_or_else(|| Position { file: self.own_file.clone(), line: own_line, column: 0 })
    }
}
