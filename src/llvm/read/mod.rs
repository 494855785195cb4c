//! Verified IR as plain data, for a reader that has no `unsafe` of its own.

pub mod constant;
pub mod function;
pub mod instruction;

use crate::ffi;
use std::ffi::c_char;

/// Copies a string that LLVM owns and gives with its length.
///
/// # Safety
/// `get` must return null or the start of as many bytes as it says.
unsafe fn text<Length: Default + TryInto<usize>>(get: impl FnOnce(*mut Length) -> *const c_char) -> String {
    let mut length = Length::default();
    let start = get(&raw mut length);
    // SAFETY: the caller's promise.
    String::from_utf8_lossy(unsafe { ffi::slice(start.cast(), length.try_into().unwrap_or(0)) }).into()
}
