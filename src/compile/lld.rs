//! lld, in this process.

use crate::ffi::{gputargetLink, with_text};
use crate::llvm::c_string;
use std::{
    fs, io,
    sync::{Mutex, PoisonError},
};

pub fn link(object: &[u8]) -> io::Result<Vec<u8>> {
    /// The log of the link after which lld could not run again.
    static LAST_WORDS: Mutex<Option<String>> = Mutex::new(None);
    let folder = tempfile::tempdir()?;
    let [input, output] = ["kernel.o", "kernel.hsaco"].map(|name| folder.path().join(name));
    fs::write(&input, object)?;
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
    let (linked, log) = {
        let mut last_words = LAST_WORDS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(log) = &*last_words {
            return Err(io::Error::other(format!(
                "it cannot run again in this process, since an earlier link ended with: {log}; link in a new process"
            )));
        }
        let mut can_run_again = true;
        // SAFETY: the arguments outlive the call, and the lock keeps other threads out of lld.
        let (linked, log) = with_text(|report, data| unsafe {
            gputargetLink(pointers.as_ptr(), pointers.len(), &mut can_run_again, report, data)
        });
        *last_words = (!can_run_again).then(|| log.trim().into());
        (linked, log)
    };
    if linked { fs::read(output) } else { Err(io::Error::other(log)) }
}
