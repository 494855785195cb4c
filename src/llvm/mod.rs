//! Owning handles over LLVM's C API.

pub mod entry;
mod inspect;
mod machine;
pub mod newer;
mod options;
#[cfg(feature = "run")]
pub mod read;
pub mod retarget;
pub mod types;
mod value;

pub use machine::{Machine, knows};
pub use options::{FatalErrors, OptLevel};
pub use value::{KernelConvention, Value};

use crate::{
    ffi::{self, with_text},
    ir::Op,
};
use llvm_sys::{
    LLVMDiagnosticSeverity,
    analysis::{LLVMVerifierFailureAction, LLVMVerifyModule},
    bit_reader::LLVMGetBitcodeModuleInContext2,
    bit_writer::LLVMWriteBitcodeToMemoryBuffer,
    core::*,
    error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage},
    ir_reader::LLVMParseIRInContext2,
    linker::LLVMLinkModules2,
    prelude::*,
    transforms::pass_builder::*,
};
use std::{
    cell::{Cell, RefCell},
    ffi::{CStr, CString, c_char, c_void},
    iter::successors,
    mem::ManuallyDrop,
    ptr::null_mut,
};

/// A failure, as LLVM's own words.
pub type Result<T> = std::result::Result<T, String>;

/// One compile's context. It keeps LLVM's diagnostics, which would otherwise end the process.
pub struct Context {
    raw: LLVMContextRef,
    errors: Box<RefCell<Vec<String>>>,
    fatal_errors: FatalErrors,
    /// After a fatal error nothing in the context may be touched, not even to free it.
    broken: Cell<bool>,
}

impl Context {
    pub fn new(fatal_errors: FatalErrors) -> Self {
        extern "C" fn record(diagnostic: LLVMDiagnosticInfoRef, errors: *mut c_void) {
            // SAFETY: `errors` is the context's box, which outlives its handler.
            unsafe {
                if LLVMGetDiagInfoSeverity(diagnostic) == LLVMDiagnosticSeverity::LLVMDSError {
                    (*errors.cast::<RefCell<Vec<String>>>())
                        .borrow_mut()
                        .push(take_message(LLVMGetDiagInfoDescription(diagnostic)));
                }
            }
        }
        let errors = Box::<RefCell<Vec<String>>>::default();
        // SAFETY: the box does not move, and is dropped after the context.
        let raw = unsafe {
            let raw = LLVMContextCreate();
            LLVMContextSetDiagnosticHandler(
                raw,
                Some(record),
                std::ptr::from_ref(&*errors).cast_mut().cast(),
            );
            raw
        };
        Self { raw, errors, fatal_errors, broken: Cell::new(false) }
    }

    /// Runs one call into LLVM. A fatal error jumps out of `work`, so it must own nothing with a destructor.
    pub fn guard<T: Copy, F: Fn() -> T + Copy>(&self, work: F) -> Result<T> {
        unsafe extern "C" fn call<T, F: Fn() -> T>(data: *mut c_void) {
            // SAFETY: `data` is the pair below.
            let (work, result) = unsafe { &mut *data.cast::<(F, Option<T>)>() };
            *result = Some(work());
        }
        let mut job = (work, None);
        let message = match self.fatal_errors {
            FatalErrors::Recover | FatalErrors::RecoverWithoutSignals => {
                let signals = self.fatal_errors == FatalErrors::Recover;
                // SAFETY: `call` is instantiated for the type of `job`.
                with_text(|report, data| unsafe {
                    ffi::gputargetRunSafely(call::<T, F>, (&raw mut job).cast(), signals, report, data)
                })
                .1
            }
            FatalErrors::LeaveToHost => {
                job.1 = Some(work());
                String::new()
            }
        };
        let mut errors = self.errors.take();
        if job.1.is_none() {
            self.broken.set(true);
            errors.push(if message.is_empty() { "LLVM gave up, and gave no reason".into() } else { message });
        }
        errors.dedup();
        job.1.filter(|_| errors.is_empty()).ok_or_else(|| errors.join("\n"))
    }

    /// Saves the time of naming instructions and blocks. Such a context cannot parse text.
    pub fn discard_names(&self) {
        // SAFETY: the context is alive.
        unsafe { LLVMContextSetDiscardValueNames(self.raw, 1) }
    }

    pub fn is_broken(&self) -> bool {
        self.broken.get()
    }

    /// Translates a module in the LLVM dialect. The reasons for `Ok(None)` are MLIR's diagnostics.
    pub fn translate(&self, module: Op) -> Result<Option<Module<'_>>> {
        let (module, context) = (module.to_raw(), self.raw);
        // SAFETY: both are alive, and the result is a new module or null.
        let raw: LLVMModuleRef = self.guard(move || unsafe { ffi::gputargetTranslate(module, context) })?;
        Ok((!raw.is_null()).then(|| Module { raw, context: self }))
    }

    /// Reads bitcode, each function's body on first use.
    pub fn load<'l>(&'l self, bitcode: &'l [u8]) -> Result<Module<'l>> {
        let (mut raw, context) = (null_mut(), self.raw);
        let out = &raw mut raw;
        // SAFETY: the bytes outlive the module, which owns the view of them if it is made.
        self.guard(move || unsafe {
            let view = LLVMCreateMemoryBufferWithMemoryRange(
                bitcode.as_ptr().cast(),
                bitcode.len(),
                c"".as_ptr(),
                0,
            );
            LLVMGetBitcodeModuleInContext2(context, view, out)
        })?;
        Ok(Module { raw, context: self })
    }

    /// Reads LLVM IR, as text or as bitcode.
    pub fn parse(&self, ir: &[u8]) -> Result<Module<'_>> {
        let (mut raw, mut message, context) = (null_mut(), null_mut(), self.raw);
        let (module_out, message_out) = (&raw mut raw, &raw mut message);
        // SAFETY: the parser reads the copy, which is freed after it.
        let failed = self.guard(move || unsafe {
            let copy =
                LLVMCreateMemoryBufferWithMemoryRangeCopy(ir.as_ptr().cast(), ir.len(), c"input".as_ptr());
            let failed = LLVMParseIRInContext2(context, copy, module_out, message_out);
            LLVMDisposeMemoryBuffer(copy);
            failed
        })?;
        // SAFETY: a failure comes with a message.
        if failed != 0 { Err(unsafe { take_message(message) }) } else { Ok(Module { raw, context: self }) }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if !self.is_broken() {
            // SAFETY: every module borrows the context, so none is left.
            unsafe { LLVMContextDispose(self.raw) }
        }
    }
}

pub struct Module<'l> {
    raw: LLVMModuleRef,
    context: &'l Context,
}

impl<'l> Module<'l> {
    pub fn raw(&self) -> LLVMModuleRef {
        self.raw
    }

    pub fn context(&self) -> &'l Context {
        self.context
    }

    pub fn functions(&self) -> Vec<Value<'l>> {
        // SAFETY: the list ends in null.
        unsafe {
            successors(Value::new(LLVMGetFirstFunction(self.raw)), |last| {
                Value::new(LLVMGetNextFunction(last.raw()))
            })
            .collect()
        }
    }

    /// The functions that have a body.
    pub fn definitions(&self) -> impl Iterator<Item = Value<'l>> + use<'l> {
        self.functions().into_iter().filter(|function| !function.is_declaration())
    }

    /// The functions that are used and have no body.
    pub fn called_declarations(&self) -> impl Iterator<Item = Value<'l>> + use<'l> {
        self.functions()
            .into_iter()
            .filter(|function| function.is_declaration() && !function.users().is_empty())
    }

    /// The kernels that it defines.
    pub fn kernels(&self) -> Vec<Value<'l>> {
        self.definitions().filter(|function| function.is_kernel()).collect()
    }

    pub fn globals(&self) -> Vec<Value<'l>> {
        // SAFETY: the list ends in null.
        unsafe {
            successors(Value::new(LLVMGetFirstGlobal(self.raw)), |last| {
                Value::new(LLVMGetNextGlobal(last.raw()))
            })
            .collect()
        }
    }

    pub fn function(&self, name: &str) -> Option<Value<'l>> {
        // SAFETY: the name is only read.
        unsafe { Value::new(LLVMGetNamedFunctionWithLength(self.raw, name.as_ptr().cast(), name.len())) }
    }

    /// A function of this name with the type of `like`, declared if the module has none.
    pub fn declare_like(&self, name: &str, like: Value<'l>) -> Value<'l> {
        // SAFETY: `like` is a function, and the name is copied.
        unsafe {
            Value::from_raw(LLVMGetOrInsertFunction(
                self.raw,
                name.as_ptr().cast(),
                name.len(),
                LLVMGlobalGetValueType(like.raw()),
            ))
        }
    }

    pub fn triple(&self) -> String {
        // SAFETY: the module owns the string.
        unsafe { CStr::from_ptr(LLVMGetTarget(self.raw)) }.to_string_lossy().into_owned()
    }

    /// Gives the module another's triple and data layout, and drops what would make linking warn.
    pub fn adopt_target(&self, other: &Module) {
        // SAFETY: both strings are copied.
        unsafe {
            LLVMSetTarget(self.raw, LLVMGetTarget(other.raw));
            LLVMSetDataLayout(self.raw, LLVMGetDataLayoutStr(other.raw));
        }
    }

    pub fn set_flag(&self, name: &str, value: u32) {
        // SAFETY: the name is copied, and the constant belongs to the module's context.
        unsafe {
            if LLVMGetModuleFlag(self.raw, name.as_ptr().cast(), name.len()).is_null() {
                let value = LLVMValueAsMetadata(LLVMConstInt(
                    LLVMInt32TypeInContext(self.context.raw),
                    value.into(),
                    0,
                ));
                LLVMAddModuleFlag(
                    self.raw,
                    llvm_sys::LLVMModuleFlagBehavior::LLVMModuleFlagBehaviorOverride,
                    name.as_ptr().cast(),
                    name.len(),
                    value,
                );
            }
        }
    }

    /// A new module with one of this library's functions and all that it reaches.
    pub fn extract(&self, function: Value<'l>) -> Result<Module<'l>> {
        let (library, function) = (self.raw, function.raw());
        // SAFETY: the function belongs to the library.
        let raw = self.context.guard(move || unsafe { ffi::gputargetExtract(library, function) })?;
        Ok(Module { raw, context: self.context })
    }

    pub fn link(&self, other: Module<'l>) -> Result<()> {
        let (own, other) = (self.raw, ManuallyDrop::new(other).raw);
        // SAFETY: the linker destroys `other`, and reports through the context.
        self.context.guard(move || unsafe { LLVMLinkModules2(own, other) }).map(drop)
    }

    pub fn verify(&self) -> Result<()> {
        let mut message = null_mut();
        // SAFETY: the message is always set.
        let (failed, message) = unsafe {
            (
                LLVMVerifyModule(self.raw, LLVMVerifierFailureAction::LLVMReturnStatusAction, &mut message),
                take_message(message),
            )
        };
        if failed != 0 { Err(message) } else { Ok(()) }
    }

    /// Runs a pipeline in the syntax of `opt -passes`.
    pub fn run_passes(&self, pipeline: &str, machine: Option<&Machine>, level: OptLevel) -> Result<()> {
        let pipeline = c_string(pipeline);
        let (module, text, machine) = (self.raw, pipeline.as_ptr(), machine.map_or(null_mut(), Machine::raw));
        // SAFETY: everything passed is alive for the call, and the options are freed after it.
        unsafe {
            let options = LLVMCreatePassBuilderOptions();
            LLVMPassBuilderOptionsSetLoopVectorization(options, 0);
            LLVMPassBuilderOptionsSetLoopInterleaving(options, 0);
            LLVMPassBuilderOptionsSetSLPVectorization(
                options,
                matches!(level, OptLevel::O2 | OptLevel::O3).into(),
            );
            let error = self.context.guard(move || LLVMRunPasses(module, text, machine, options));
            LLVMDisposePassBuilderOptions(options);
            check(error?)
        }
    }

    /// Passes variadic arguments in a buffer, as the back end would.
    #[cfg(feature = "run")]
    pub fn lower_variadics(&self) -> Result<()> {
        let module = self.raw;
        let stores = || {
            let instructions = self.functions().into_iter().flat_map(Value::instructions);
            instructions.filter(|instruction| instruction.is_store())
        };
        let earlier: std::collections::HashSet<_> = stores().map(Value::raw).collect();
        // SAFETY: the module is alive.
        self.context.guard(move || unsafe { ffi::gputargetLowerVariadics(module) })?;
        // The pass packs AMD's buffer to four bytes, yet claims each type's own alignment for its stores.
        for store in stores().filter(|store| !earlier.contains(&store.raw())) {
            // SAFETY: a store has an alignment.
            unsafe { LLVMSetAlignment(store.raw(), 1) }
        }
        Ok(())
    }

    pub fn to_text(&self) -> String {
        // SAFETY: the caller owns the printed string.
        unsafe { take_message(LLVMPrintModuleToString(self.raw)) }
    }

    pub fn to_bitcode(&self) -> Vec<u8> {
        // SAFETY: the caller owns the buffer.
        unsafe { take_buffer(LLVMWriteBitcodeToMemoryBuffer(self.raw)) }
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        if !self.context.is_broken() {
            // SAFETY: this handle is the module's only owner.
            unsafe { LLVMDisposeModule(self.raw) }
        }
    }
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).unwrap_or_default()
}

/// # Safety
/// `error` must be null, or an error that the caller owns.
pub unsafe fn check(error: LLVMErrorRef) -> Result<()> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: taking the message consumes the error.
    unsafe {
        let message = LLVMGetErrorMessage(error);
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeErrorMessage(message);
        Err(text)
    }
}

/// # Safety
/// `message` must be a string from LLVM that the caller owns.
pub unsafe fn take_message(message: *mut c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeMessage(message);
        text
    }
}

/// # Safety
/// The caller must own the buffer.
unsafe fn take_buffer(buffer: LLVMMemoryBufferRef) -> Vec<u8> {
    // SAFETY: the caller's promise.
    unsafe {
        let bytes = ffi::slice(LLVMGetBufferStart(buffer).cast::<u8>(), LLVMGetBufferSize(buffer)).to_vec();
        LLVMDisposeMemoryBuffer(buffer);
        bytes
    }
}
