//! Loading the host's machine code into this process.

use super::fiber::Entry;
use crate::{
    ElementType, OptLevel,
    llvm::{Context, Machine, Result, c_string, check, take_message},
    run::number,
};
use llvm_sys::{
    core::LLVMCreateMemoryBufferWithMemoryRangeCopy,
    error::{LLVMConsumeError, LLVMErrorRef},
    orc2::{lljit::*, *},
    target_machine::LLVMGetDefaultTargetTriple,
};
use std::{ffi::c_void, ptr::null_mut};

/// The baseline processor, so that results are the same on every host of an architecture.
pub fn host_machine(context: &Context) -> Result<Machine> {
    // SAFETY: the caller owns the string.
    Machine::new(context, &unsafe { take_message(LLVMGetDefaultTargetTriple()) }, "", "", OptLevel::O0)
}

// A 16-bit float travels in the low half of a float register. System libraries need not have these conversions.
fn in_register(element: ElementType, value: f64) -> f32 {
    f32::from_bits(number::encode(element, value) as u32)
}

extern "C" fn half_to_single(half: f32) -> f32 {
    number::decode(ElementType::F16, half.to_bits().into()) as f32
}

extern "C" fn half_to_double(half: f32) -> f64 {
    half_to_single(half).into()
}

extern "C" fn to_half<T: Into<f64>>(value: T) -> f32 {
    in_register(ElementType::F16, value.into())
}

extern "C" fn to_bfloat<T: Into<f64>>(value: T) -> f32 {
    in_register(ElementType::Bf16, value.into())
}

pub struct Code(LLVMOrcLLJITRef);

impl Code {
    pub fn link(object: &[u8]) -> Result<Self> {
        extern "C" fn ignore(_: *mut c_void, error: LLVMErrorRef) {
            // SAFETY: the reporter owns the error. The lookup that caused it fails too.
            unsafe { LLVMConsumeError(error) }
        }
        let conversions = [
            (c"__extendhfsf2", half_to_single as *const ()),
            (c"__extendhfdf2", half_to_double as *const ()),
            (c"__truncsfhf2", to_half::<f32> as *const ()),
            (c"__truncdfhf2", to_half::<f64> as *const ()),
            (c"__truncsfbf2", to_bfloat::<f32> as *const ()),
            (c"__truncdfbf2", to_bfloat::<f64> as *const ()),
        ];
        // SAFETY: the JIT takes over the names, the unit and the copy of the object.
        unsafe {
            let mut raw = null_mut();
            check(LLVMOrcCreateLLJIT(&mut raw, null_mut()))?;
            let (code, library) = (Self(raw), LLVMOrcLLJITGetMainJITDylib(raw));
            LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(raw), ignore, null_mut());
            let mut symbols = conversions.map(|(name, address)| LLVMOrcCSymbolMapPair {
                Name: LLVMOrcLLJITMangleAndIntern(raw, name.as_ptr()),
                Sym: LLVMJITEvaluatedSymbol {
                    Address: address as u64,
                    Flags: LLVMJITSymbolFlags { GenericFlags: 0, TargetFlags: 0 },
                },
            });
            check(LLVMOrcJITDylibDefine(
                library,
                LLVMOrcAbsoluteSymbols(symbols.as_mut_ptr(), symbols.len()),
            ))?;
            let copy = LLVMCreateMemoryBufferWithMemoryRangeCopy(
                object.as_ptr().cast(),
                object.len(),
                c"kernels".as_ptr(),
            );
            check(LLVMOrcLLJITAddObjectFile(raw, library, copy))?;
            Ok(code)
        }
    }

    pub fn address(&self, symbol: &str) -> Result<*mut u8> {
        let mut address = 0;
        // SAFETY: the name is only read.
        unsafe { check(LLVMOrcLLJITLookup(self.0, &mut address, c_string(symbol).as_ptr())) }?;
        Ok(address as *mut u8)
    }

    pub fn entry(&self, symbol: &str) -> Result<Entry> {
        // SAFETY: callers name a wrapper that the instrumentation made with this signature.
        self.address(symbol).map(|address| unsafe { std::mem::transmute::<*mut u8, Entry>(address) })
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        // SAFETY: this handle is its only owner, and no fiber outlives a launch.
        let _ = unsafe { check(LLVMOrcDisposeLLJIT(self.0)) };
    }
}
