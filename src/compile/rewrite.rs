//! Our own changes to LLVM IR, before and after LLVM's passes.

use super::Compiler;
use crate::{
    emit::{Math, Precision},
    llvm::{self, Machine, Module, OptLevel},
    target::ElementType,
};
use llvm_sys::prelude::LLVMModuleRef;
use strum::IntoEnumIterator;

impl Compiler {
    /// On freshly translated code, for the optimiser and the simulator alike.
    pub(super) fn prepare(&self, module: &Module) -> llvm::Result<()> {
        unsafe extern "C" {
            fn gputargetSplitArrayPhis(module: LLVMModuleRef);
        }
        let raw = module.raw();
        // SAFETY: the module is alive and verified.
        module.context().guard(move || unsafe { gputargetSplitArrayPhis(raw) })?;
        for function in module.definitions() {
            // Any function may reach a barrier. LLVM removes the mark from those that do not.
            function.set_flag("convergent");
            function.set_flag("nounwind");
            if self.options.fast_math {
                function.instructions().into_iter().for_each(|instruction| instruction.relax_math());
            } else if self.options.fuse {
                function.instructions().into_iter().for_each(|instruction| instruction.allow_fusing());
            }
        }
        if self.options.fast_math {
            for math in Math::iter().filter(|&math| math != Math::Pow) {
                let [precise, fast] = [Precision::Precise, Precision::Approximate]
                    .map(|p| math.symbol(&self.target, ElementType::F32, p));
                let declared = precise
                    .as_ref()
                    .and_then(|name| module.function(name))
                    .filter(|function| function.is_declaration());
                if let Some((slow, fast)) = declared.zip(fast.as_ref().filter(|_| fast != precise)) {
                    slow.replace_with(module.declare_like(fast, slow));
                }
            }
        }
        Ok(())
    }

    /// On linked code, for the optimiser.
    pub(super) fn shorten_call_chains(&self, module: &Module) -> llvm::Result<()> {
        unsafe extern "C" {
            fn gputargetInlineDeepCalls(module: LLVMModuleRef);
        }
        let raw = module.raw();
        match self.options.opt_level {
            OptLevel::O0 => Ok(()),
            // SAFETY: the module is alive and verified.
            _ => module.context().guard(move || unsafe { gputargetInlineDeepCalls(raw) }),
        }
    }

    /// On optimised code, just before code generation.
    pub(super) fn finish(&self, module: &Module, machine: &Machine) -> llvm::Result<()> {
        unsafe extern "C" {
            fn gputargetUnpackOddVectors(module: LLVMModuleRef) -> bool;
            fn gputargetSplitWideVectors(module: LLVMModuleRef);
            fn gputargetAvoidMiscompiles(module: LLVMModuleRef);
            fn gputargetCutLongBlocks(module: LLVMModuleRef);
        }
        let raw = module.raw();
        // SAFETY: the module is alive and verified.
        if module.context().guard(move || unsafe { gputargetUnpackOddVectors(raw) })? {
            module.run_passes("function(scalarizer)", None)?;
        }
        self.platform.after_optimising(module, machine)?;
        // SAFETY: the module is alive and verified.
        module.context().guard(move || unsafe {
            gputargetSplitWideVectors(raw);
            gputargetAvoidMiscompiles(raw);
            gputargetCutLongBlocks(raw);
        })
    }
}
