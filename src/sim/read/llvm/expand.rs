//! What LLVM's back ends first turn into plainer IR, and the simulator lets them.

use crate::{
    llvm::{
        self, Machine, Module, Value,
        read::{
            function::{handles_exceptions, is_variadic},
            instruction::{AtomicOperation, Instruction},
        },
    },
    sim::read::generic::expanders,
    target::Target,
};

/// AMD's address spaces of pointers that hold a buffer resource and an offset.
const FAT_POINTERS: [u32; 2] = [7, 9];

pub fn expand(module: &Module, target: &Target, machine: &Machine) -> llvm::Result<()> {
    let (intrinsics, others): (Vec<_>, Vec<_>) =
        module.functions().into_iter().partition(|function| function.is_intrinsic());
    let names: Vec<String> = intrinsics.iter().map(|intrinsic| intrinsic.name().into()).collect();
    let mut passes = expanders(&names);
    let is_fat = |value: Value| value.address_space().is_some_and(|space| FAT_POINTERS.contains(&space));
    let mut instructions = others.iter().flat_map(|function| function.instructions());
    if target.amd().is_some()
        && instructions.any(|user| is_fat(user) || user.operands().into_iter().any(is_fat))
    {
        let mut instructions = others.iter().flat_map(|function| function.instructions());
        if instructions.any(|user| needs_a_loop_in_a_buffer(user) && is_fat(user.operands()[0])) {
            passes.push("function(atomic-expand)");
        }
        // That pass knows no masked accesses.
        passes.extend(["function(scalarize-masked-mem-intrin)", "amdgpu-lower-buffer-fat-pointers"]);
    }
    // Nothing on a GPU throws.
    if others.iter().copied().any(handles_exceptions) {
        passes.push("function(lower-invoke)");
    }
    if others.into_iter().any(|function| is_variadic(function) && !function.is_declaration()) {
        module.lower_variadics()?;
    }
    if passes.is_empty() { Ok(()) } else { module.run_passes(&passes.join(","), Some(machine)) }
}

/// Whether it is an atomic that no buffer instruction does.
fn needs_a_loop_in_a_buffer(user: Value) -> bool {
    use AtomicOperation::*;
    match Instruction::of(user) {
        Some(Instruction::Update(access, operation)) => {
            access.alignment < 4
                || matches!(
                    operation,
                    LLVMAtomicRMWBinOpNand
                        | LLVMAtomicRMWBinOpUIncWrap
                        | LLVMAtomicRMWBinOpUDecWrap
                        | LLVMAtomicRMWBinOpFSub
                        | LLVMAtomicRMWBinOpFMaximum
                        | LLVMAtomicRMWBinOpFMinimum
                )
        }
        Some(Instruction::CompareAndSwap(access)) => access.alignment < 4,
        _ => false,
    }
}
