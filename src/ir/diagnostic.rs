use melior::{diagnostic::DiagnosticSeverity, ir::Location};
use std::fmt;

/// Reports an error to the handlers of the location's context.
pub(crate) fn emit_error(location: Location, message: &str) {
    let message = std::ffi::CString::new(message.replace('\0', " ")).unwrap_or_default();
    // SAFETY: the message is copied.
    unsafe { mlir_sys::mlirEmitError(location.to_raw(), message.as_ptr()) }
}

/// A place in a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// The file's name.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// The column, from 1, or 0 where only the line is known.
    pub column: usize,
}

impl Position {
    /// The first place in a file. Locations share their parts, so the search is bounded and does not recurse.
    pub(crate) fn of(location: Location) -> Option<Self> {
        let mut pending = vec![location];
        for _ in 0..1 << 16 {
            let location = pending.pop()?;
            if location.is_file_line_col_range() {
                let Ok(file) =
                    location.file_line_col_range_filename().as_string_ref().as_str().map(Into::into)
                else {
                    continue;
                };
                return Some(Self {
                    file,
                    line: location.file_line_col_range_start_line(),
                    column: location.file_line_col_range_start_column(),
                });
            } else if location.is_name() {
                pending.push(location.name_child_location());
            } else if location.is_call_site() {
                pending.push(location.call_site_callee());
            } else if location.is_fused() {
                pending.extend(
                    (0..location.fused_num_locations()).rev().map(|index| location.fused_location(index)),
                );
            }
        }
        None
    }

    /// What a message starts with, if it has a position.
    pub(crate) fn prefix(position: Option<&Self>) -> String {
        position.map(|position| format!("{position}: ")).unwrap_or_default()
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// One message from MLIR, LLVM or this crate, with its place in the source.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Where, if the operation says.
    pub position: Option<Position>,
    /// What is wrong.
    pub message: String,
}

impl Diagnostic {
    pub(crate) fn at(location: Location, message: impl ToString) -> Self {
        Self { position: Position::of(location), message: message.to_string() }
    }

    /// # Safety
    /// The diagnostic must be alive.
    pub(super) unsafe fn of_error(raw: mlir_sys::MlirDiagnostic) -> Option<Self> {
        // SAFETY: the caller's promise.
        let diagnostic = unsafe { melior::diagnostic::Diagnostic::from_raw(raw) };
        matches!(diagnostic.severity(), DiagnosticSeverity::Error).then(|| {
            // SAFETY: as above. melior's `Display` fails on bytes that are not UTF-8.
            let ((), message) = crate::ffi::with_text(|report, data| unsafe {
                mlir_sys::mlirDiagnosticPrint(raw, report, data)
            });
            Self::at(diagnostic.location(), shorten(message))
        })
    }
}

/// MLIR quotes whole types and attributes, which may take megabytes. The reason is at one end or the other.
fn shorten(message: String) -> String {
    const KEPT: usize = 1000;
    if message.len() <= 4 * KEPT {
        return message;
    }
    let (head, tail) = (message.floor_char_boundary(KEPT), message.ceil_char_boundary(message.len() - KEPT));
    format!("{} [...] {}", &message[..head], &message[tail..])
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", Position::prefix(self.position.as_ref()), self.message)
    }
}

/// The messages of one failure, printed one on each line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", crate::target::join(.0, "\n"))]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub(crate) fn new(mut list: Vec<Diagnostic>) -> Self {
        if list.is_empty() {
            list.push(Diagnostic { position: None, message: "MLIR failed and gave no reason".into() });
        }
        Self(list)
    }

    /// MLIR takes a lone attribute's whole text for its file name.
    pub(super) fn in_file(mut self, name: &str) -> Self {
        let positions = self.0.iter_mut().filter_map(|diagnostic| diagnostic.position.as_mut());
        positions.for_each(|position| position.file = name.into());
        self
    }

    /// The messages, of which there is at least one.
    pub fn as_slice(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}
