//! The functions in `dialect/` that work on whole modules, and what they pass.

use llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef, LLVMValueRef};
use mlir_sys::{
    MlirBlock, MlirContext, MlirDialectRegistry, MlirModule, MlirOperation, MlirStringCallback, MlirStringRef,
};
use std::{
    ffi::{c_char, c_void},
    marker::PhantomData,
};

unsafe extern "C" {
    pub fn gputargetRunSafely(
        work: unsafe extern "C" fn(*mut c_void),
        data: *mut c_void,
        signals: bool,
        report: MlirStringCallback,
        report_data: *mut c_void,
    ) -> bool;
    pub fn gputargetRegisterNvvmPatterns(registry: MlirDialectRegistry);
    pub fn gputargetParseModule(
        context: MlirContext,
        source: MlirStringRef,
        name: MlirStringRef,
    ) -> MlirModule;
    pub fn gputargetPrevious(block: MlirBlock, next: MlirOperation) -> MlirOperation;
    pub fn gputargetExpandVectors(module: MlirOperation);
    pub fn gputargetTranslate(module: MlirOperation, context: LLVMContextRef) -> LLVMModuleRef;
    pub fn gputargetCulprit(diagnostic: llvm_sys::prelude::LLVMDiagnosticInfoRef) -> LLVMValueRef;
    pub fn gputargetLlvmKnows(triple: MlirStringRef, name: MlirStringRef) -> bool;
    pub fn gputargetReplaceFlag(module: LLVMModuleRef, name: MlirStringRef, value: u32);
    pub fn gputargetRegisterLowerBackwards();
    pub fn gputargetKeepOnly(library: LLVMModuleRef, functions: *const LLVMValueRef, count: usize);
    pub fn gputargetExtract(library: LLVMModuleRef, function: LLVMValueRef) -> LLVMModuleRef;
    #[cfg(feature = "run")]
    pub fn gputargetLowerVariadics(module: LLVMModuleRef);
    /// llvm-sys declares it with the length passed by value.
    #[cfg(feature = "run")]
    pub fn LLVMGetRawDataValues(constant: LLVMValueRef, bytes: *mut usize) -> *const c_char;
    pub fn gputargetLink(
        arguments: *const *const c_char,
        count: usize,
        can_run_again: *mut bool,
        report: MlirStringCallback,
        report_data: *mut c_void,
    ) -> bool;
}

/// Borrows bytes for the length of one call.
pub fn string_ref(bytes: &(impl AsRef<[u8]> + ?Sized)) -> MlirStringRef {
    let bytes = bytes.as_ref();
    MlirStringRef { data: bytes.as_ptr().cast(), length: bytes.len() }
}

/// # Safety
/// `data` must point to `length` items that outlive `'a`, unless there are none.
pub unsafe fn slice<'a, T>(data: *const T, length: usize) -> &'a [T] {
    // SAFETY: the caller's promise; C++ may pass null for an empty list.
    if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(data, length) } }
}

/// A name that MLIR or LLVM registered, and so is ASCII.
///
/// # Safety
/// Its bytes must outlive `'a`.
pub unsafe fn name<'a>(text: MlirStringRef) -> &'a str {
    // SAFETY: the caller's promise.
    str::from_utf8(unsafe { slice(text.data.cast(), text.length) }).unwrap_or_default()
}

/// Calls a function that reports text through a callback, and returns the text too.
pub fn with_text<T>(call: impl FnOnce(MlirStringCallback, *mut c_void) -> T) -> (T, String) {
    unsafe extern "C" fn append(text: MlirStringRef, bytes: *mut c_void) {
        // SAFETY: `bytes` is the vector below, and `text` lives for this call.
        unsafe { (*bytes.cast::<Vec<u8>>()).extend(slice(text.data.cast::<u8>(), text.length)) }
    }
    let mut bytes = Vec::<u8>::new();
    let result = call(Some(append), (&raw mut bytes).cast());
    (result, String::from_utf8_lossy(&bytes).into_owned())
}

/// A list as `dialect/Slice.h` takes it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Slice<'a, T>(*const T, usize, PhantomData<&'a [T]>);

impl<'a, T> Slice<'a, T> {
    pub fn new(items: &'a [T]) -> Self {
        Self(items.as_ptr(), items.len(), PhantomData)
    }

    pub fn get(self) -> &'a [T] {
        // SAFETY: made from a slice, or by C++ from storage that the context owns for `'a`.
        unsafe { slice(self.0, self.1) }
    }
}
