//! Locations: the one that the user gave, or else the Rust line of the call.

use super::{Builder, EmitError, Emitter, Result};
use crate::ir::Position;
use melior::ir::Location;
use std::{borrow::Cow, panic};

/// Where operations get their location from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Locating {
    Given,
    /// The Rust line that calls a public method.
    Caller,
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// The location that new operations get. If the builder was given none, it is the Rust line of this call.
    #[track_caller]
    pub fn location(&self) -> Location<'c> {
        match self.locating {
            Locating::Given => self.location,
            Locating::Caller => self.emitter.caller(),
        }
    }

    /// A builder at the same place whose operations get this location. An unknown one brings back the Rust lines.
    pub fn with_location(&self, location: Location<'c>) -> Self {
        Self { location, locating: self.emitter.locating_for(location), ..self.clone() }
    }

    /// This builder with the location of one public call, which what it calls in turn keeps.
    #[track_caller]
    pub(crate) fn here(&self) -> Cow<'_, Self> {
        match self.locating {
            Locating::Given => Cow::Borrowed(self),
            Locating::Caller => Cow::Owned(self.clone().fixed(self.emitter.caller())),
        }
    }

    /// Does the work of a public call [`here`](Self::here), and gives that place to a mistake in the call.
    #[track_caller]
    pub(crate) fn located<T>(&self, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let b = self.here();
        work(&b).map_err(|error| place_error(error, b.location))
    }

    pub(super) fn fixed(self, location: Location<'c>) -> Self {
        Self { location, locating: Locating::Given, ..self }
    }
}

impl<'c: 'm, 'm> Emitter<'c, 'm> {
    pub(super) fn locating_for(&self, location: Location<'c>) -> Locating {
        if location == self.cx.unknown_location() { self.fallback } else { Locating::Given }
    }

    #[track_caller]
    pub(super) fn or_caller(&self, location: Location<'c>) -> Location<'c> {
        if self.locating_for(location) == Locating::Caller { self.caller() } else { location }
    }

    #[track_caller]
    pub(super) fn caller(&self) -> Location<'c> {
        let caller = panic::Location::caller();
        let make =
            || Location::new(self.context(), caller.file(), caller.line() as usize, caller.column() as usize);
        *self.memo.borrow_mut().callers.entry(caller).or_insert_with(make)
    }
}

pub(super) fn place_error(mut error: EmitError, location: Location) -> EmitError {
    if let Some(position @ None) = error.position_mut() {
        *position = Position::of(location).map(Box::new);
    }
    error
}
