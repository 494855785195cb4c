//! A module of LLVM IR: its symbols, and what is done to it as a whole.

use super::{Context, Machine, Result, Value, c_string, check, take_buffer, take_message};
use crate::ffi;
use llvm_sys::{
    analysis::{LLVMVerifierFailureAction, LLVMVerifyModule},
    bit_writer::LLVMWriteBitcodeToMemoryBuffer,
    core::*,
    linker::LLVMLinkModules2,
    prelude::*,
    transforms::pass_builder::*,
};
use std::{ffi::CStr, iter::successors, mem::ManuallyDrop, ptr::null_mut};

pub struct Module<'l> {
    pub(super) raw: LLVMModuleRef,
    pub(super) context: &'l Context,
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
        // SAFETY: the module is alive, and the name is copied.
        unsafe { ffi::gputargetReplaceFlag(self.raw, ffi::string_ref(name), value) }
    }

    /// A new module with one of this library's functions and all that it reaches.
    pub fn extract(&self, function: Value<'l>) -> Result<Module<'l>> {
        let (library, function) = (self.raw, function.raw());
        // SAFETY: the function belongs to the library.
        let raw = self.context.guard(move || unsafe { ffi::gputargetExtract(library, function) })?;
        Ok(Module { raw, context: self.context })
    }

    /// Drops what these functions do not reach, which makes [`extract`](Self::extract) quick. No other can be read afterwards.
    pub fn keep_only(&self, functions: impl Iterator<Item = Value<'l>>) -> Result<()> {
        let functions: Vec<_> = functions.map(Value::raw).collect();
        let (library, first, count) = (self.raw, functions.as_ptr(), functions.len());
        // SAFETY: the functions belong to the library.
        self.context.guard(move || unsafe { ffi::gputargetKeepOnly(library, first, count) })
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
    pub fn run_passes(&self, pipeline: &str, machine: Option<&Machine>) -> Result<()> {
        let pipeline = c_string(pipeline);
        let (module, text, machine) = (self.raw, pipeline.as_ptr(), machine.map_or(null_mut(), Machine::raw));
        // SAFETY: everything passed is alive for the call, and the options are freed after it.
        unsafe {
            let options = LLVMCreatePassBuilderOptions();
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
