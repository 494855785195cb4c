//! lld, in this process.

use crate::{
    compile::error::{CompileError, ToolKind},
    ffi::{gputargetLink, with_text},
    llvm::c_string,
};
use std::{
    fs,
    sync::{Mutex, PoisonError},
};

pub fn link(object: &[u8]) -> Result<Vec<u8>, CompileError> {
    /// The log of the link after which lld could not run again.
    static LAST_WORDS: Mutex<Option<String>> = Mutex::new(None);
    let not_run = |error| ToolKind::NotRun.error("lld", error);
    let folder = tempfile::tempdir().map_err(not_run)?;
    let [input, output] = ["kernel.o", "kernel.hsaco"].map(|name| folder.path().join(name));
    fs::write(&input, object).map_err(not_run)?;
    let arguments = [
        "ld.lld",
        "-shared",
        "--no-undefined",
        "--threads=1",
        &input.to_string_lossy(),
        "-o",
        &output.to_string_lossy(),
    ]
    .map(c_string);
    let pointers = arguments.each_ref().map(|argument| argument.as_ptr());
    let mut can_run_again = true;
    let (linked, log) = {
        let mut last_words = LAST_WORDS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(log) = &*last_words {
            return Err(ToolKind::NotRun.error("lld", format!(
                "it cannot run again in this process, since an earlier link ended with: {log}; link in a new process"
            )));
        }
        // SAFETY: the arguments outlive the call, and the lock keeps other threads out of lld.
        let (linked, log) = with_text(|report, data| unsafe {
            gputargetLink(pointers.as_ptr(), pointers.len(), &mut can_run_again, report, data)
        });
        *last_words = (!can_run_again).then(|| log.trim().into());
        (linked, log)
    };
    match (linked, can_run_again) {
        (true, _) => fs::read(output).map_err(|error| ToolKind::NoOutput.error("lld", error)),
        (false, true) => Err(ToolKind::Refused.error("lld", log)),
        (false, false) => Err(ToolKind::Died.error("lld", log)),
    }
}
