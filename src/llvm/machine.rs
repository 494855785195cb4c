use super::{Context, Module, OptLevel, Result, c_string, take_buffer, take_message};
use crate::ffi::{gputargetLlvmKnows, string_ref};
use llvm_sys::{target::*, target_machine::*};
use std::{ptr::null_mut, sync::Once};

/// Starts only the back end of a triple, since the other's pages need not be read.
fn initialize(triple: &str) {
    static ONCE: [Once; 3] = [const { Once::new() }; 3];
    let [names, nvptx, amdgpu] = &ONCE;
    // SAFETY: the list of targets is whole before any lookup of ours.
    names.call_once(|| unsafe {
        LLVMInitializeNVPTXTargetInfo();
        LLVMInitializeAMDGPUTargetInfo();
    });
    if triple.starts_with("nvptx") {
        // SAFETY: each fills in its own target, which nothing uses yet.
        nvptx.call_once(|| unsafe {
            LLVMInitializeNVPTXTarget();
            LLVMInitializeNVPTXTargetMC();
            LLVMInitializeNVPTXAsmPrinter();
        });
    } else {
        // SAFETY: as above.
        amdgpu.call_once(|| unsafe {
            LLVMInitializeAMDGPUTarget();
            LLVMInitializeAMDGPUTargetMC();
            LLVMInitializeAMDGPUAsmPrinter();
            LLVMInitializeAMDGPUAsmParser();
        });
    }
}

/// Whether a back end has a processor or a feature of this name. Given one that it lacks, it only prints a warning.
pub fn knows(triple: &str, name: &str) -> bool {
    initialize(triple);
    // SAFETY: both strings are only read.
    unsafe { gputargetLlvmKnows(string_ref(triple), string_ref(name)) }
}

/// A code generator. It caches its subtarget, so reusing one is faster than making one.
pub struct Machine(LLVMTargetMachineRef);

// SAFETY: it belongs to no context or thread, and is not `Sync`.
unsafe impl Send for Machine {}

impl Machine {
    pub fn new(
        context: &Context,
        triple: &str,
        processor: &str,
        features: &str,
        level: OptLevel,
    ) -> Result<Self> {
        initialize(triple);
        let level = match level {
            OptLevel::O0 => LLVMCodeGenOptLevel::LLVMCodeGenLevelNone,
            OptLevel::O1 => LLVMCodeGenOptLevel::LLVMCodeGenLevelLess,
            OptLevel::O2 => LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
            OptLevel::O3 => LLVMCodeGenOptLevel::LLVMCodeGenLevelAggressive,
        };
        let [triple, processor, features] = [triple, processor, features].map(c_string);
        let (mut target, mut message) = (null_mut(), null_mut());
        // SAFETY: the strings are copied, and a failed lookup comes with a message.
        unsafe {
            if LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut message) != 0 {
                return Err(take_message(message));
            }
            let (position, model) = (LLVMRelocMode::LLVMRelocPIC, LLVMCodeModel::LLVMCodeModelDefault);
            let [triple, processor, features] = [&triple, &processor, &features].map(|text| text.as_ptr());
            let machine = context.guard(move || {
                LLVMCreateTargetMachine(target, triple, processor, features, level, position, model)
            })?;
            Ok(Self(machine))
        }
    }

    pub fn raw(&self) -> LLVMTargetMachineRef {
        self.0
    }

    /// The triple, the processor and the features.
    pub fn description(&self) -> [String; 3] {
        // SAFETY: the machine is alive, and the caller owns each string.
        [LLVMGetTargetMachineTriple, LLVMGetTargetMachineCPU, LLVMGetTargetMachineFeatureString]
            .map(|get| unsafe { take_message(get(self.0)) })
    }

    pub fn assembly(&self, module: &Module) -> Result<Vec<u8>> {
        // The comments hold AMD's register counts and occupancy. But LLVM copies names from debug
        // information into them as they are, where a line break would start a line of code.
        // SAFETY: the machine is alive.
        unsafe { LLVMSetTargetMachineAsmVerbosity(self.0, (!module.has_odd_debug_names()).into()) };
        self.emit(module, LLVMCodeGenFileType::LLVMAssemblyFile)
    }

    /// Compiles a text of IR for this machine's target, so that a fatal error spoils neither it nor `like`.
    #[cfg(feature = "run")]
    pub fn assembly_apart(&self, like: &Context, ir: &str) -> Result<String> {
        let context = Context::new(like.fatal_errors);
        let [triple, processor, features] = self.description();
        let module = context.parse(format!("target triple = \"{triple}\"\n{ir}").as_bytes())?;
        module.verify()?;
        let machine = Self::new(&context, &triple, &processor, &features, OptLevel::O1)?;
        let assembly = machine.assembly(&module);
        if context.is_broken() {
            std::mem::forget(machine);
        }
        Ok(String::from_utf8_lossy(&assembly?).into())
    }

    pub fn object(&self, module: &Module) -> Result<Vec<u8>> {
        self.emit(module, LLVMCodeGenFileType::LLVMObjectFile)
    }

    fn emit(&self, module: &Module, kind: LLVMCodeGenFileType) -> Result<Vec<u8>> {
        let (mut message, mut buffer) = (null_mut(), null_mut());
        let (machine, raw, message_out, buffer_out) =
            (self.0, module.raw(), &raw mut message, &raw mut buffer);
        // SAFETY: the call sets the buffer, or else the message, and the caller owns either.
        unsafe {
            let failed = module.context().guard(move || {
                LLVMTargetMachineEmitToMemoryBuffer(machine, raw, kind, message_out, buffer_out)
            });
            let bytes = (!buffer.is_null()).then(|| take_buffer(buffer));
            if failed? != 0 { Err(take_message(message)) } else { Ok(bytes.unwrap_or_default()) }
        }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // SAFETY: this handle is its only owner.
        unsafe { LLVMDisposeTargetMachine(self.0) }
    }
}
