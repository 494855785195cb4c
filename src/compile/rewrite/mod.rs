//! Our own changes to LLVM IR, before and after LLVM's passes.

use super::Compiler;
use crate::{
    ElementType, Math, Precision, Target,
    llvm::{self, Machine, Module},
};
use llvm_sys::{prelude::LLVMModuleRef, target_machine::LLVMGetTargetMachineFeatureString};
use std::collections::HashSet;
use strum::IntoEnumIterator;

impl Compiler {
    /// On freshly translated code, for the optimiser and the simulator alike.
    pub(super) fn prepare(&self, module: &Module) -> llvm::Result<()> {
        for function in module.functions().into_iter().filter(|function| !function.is_declaration()) {
            // Any function may reach a barrier. LLVM removes the mark from those that do not.
            function.set_flag("convergent", true);
            function.set_flag("nounwind", true);
            if self.options.fast_math {
                function.instructions().into_iter().for_each(|instruction| instruction.relax_math());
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

    /// On optimised code, just before code generation.
    pub(super) fn finish(&self, module: &Module, machine: &Machine) -> llvm::Result<()> {
        unsafe extern "C" {
            fn gputargetUnpackOddVectors(module: LLVMModuleRef) -> bool;
            fn gputargetPadPtxInitializers(module: LLVMModuleRef);
            fn gputargetAvoidMiscompiles(module: LLVMModuleRef);
        }
        let raw = module.raw();
        // SAFETY: the module is alive and verified.
        if module.context().guard(move || unsafe { gputargetUnpackOddVectors(raw) })? {
            module.run_passes("function(scalarizer)", None, self.options.opt_level)?;
        }
        if self.target.nvidia().is_some() {
            // SAFETY: the module is alive and verified.
            module.context().guard(move || unsafe { gputargetPadPtxInitializers(raw) })?;
        }
        keep_global_id_a_sum(module);
        avoid_ternary_logic(module, machine, &self.target);
        // SAFETY: the module is alive and verified.
        module.context().guard(move || unsafe { gputargetAvoidMiscompiles(raw) })
    }
}

/// LLVM gives `v_bitop3` a wrong truth table where its three inputs share a term (198556). Code that asks for it keeps it.
fn avoid_ternary_logic(module: &Module, machine: &Machine, target: &Target) {
    let has_it =
        target.amd().is_some_and(|processor| matches!(processor.isa_version, [9, 5, _] | [12, 5, _]));
    if !has_it || module.functions().iter().any(|function| function.name().starts_with("llvm.amdgcn.bitop3"))
    {
        return;
    }
    // SAFETY: the machine is alive, and the caller owns the string.
    let features = unsafe { llvm::take_message(LLVMGetTargetMachineFeatureString(machine.raw())) };
    let features = crate::target::join(features.split_terminator(',').chain(["-bitop3-insts"]), ",");
    for function in module.functions().into_iter().filter(|function| !function.is_declaration()) {
        function.set_attribute("target-features", Some(&features));
    }
}

/// LLVM adds the thread id to `block * size` with an `or`. Where a grid-stride loop starts from that,
/// ptxas needs five instructions for what is one multiply-add. The id's range would bring the `or` back.
fn keep_global_id_a_sum(module: &Module) {
    let Some(thread_id) = module.function("llvm.nvvm.read.ptx.sreg.tid.x") else { return };
    for call in thread_id.users().into_iter().filter(|user| user.callee() == Some(thread_id)) {
        let widened = call.users().into_iter().filter(|user| user.is_zero_extension());
        let starts: HashSet<_> = widened
            .flat_map(llvm::Value::users)
            .filter(|user| user.is_disjoint_or() && user.users().into_iter().any(llvm::Value::is_phi))
            .collect();
        for start in starts {
            start.replace_with_sum();
            call.forget_range();
        }
    }
}
