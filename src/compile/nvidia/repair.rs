//! Ways around what LLVM 22's NVPTX back end gets wrong, or writes so that ptxas refuses it.

use crate::{
    llvm::{self, Module, OptLevel},
    target::PtxVersion,
};
use llvm_sys::prelude::LLVMModuleRef;
use std::collections::HashSet;

unsafe extern "C" {
    fn gputargetPadPtxInitializers(module: LLVMModuleRef);
    fn gputargetPadPtxTypes(module: LLVMModuleRef);
}

/// LLVM adds the thread id to `block * size` with an `or`. Where a grid-stride loop starts from that,
/// ptxas needs five instructions for what is one multiply-add. The id's range would bring the `or` back.
pub fn keep_global_id_a_sum(module: &Module) {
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

/// LLVM would write the members of an array or a struct without their padding. [`pad_types`] takes the other globals.
pub fn pad_initializers(module: &Module) -> llvm::Result<()> {
    let raw = module.raw();
    // SAFETY: the module is alive and verified.
    module.context().guard(move || unsafe { gputargetPadPtxInitializers(raw) })
}

/// LLVM would declare an `i24` as `.u24`, and pass eight `i1`s in eight bytes of a parameter that has one.
pub fn pad_types(module: &Module) -> llvm::Result<()> {
    let raw = module.raw();
    // SAFETY: the module is alive and verified.
    module.context().guard(move || unsafe { gputargetPadPtxTypes(raw) })
}

pub fn repair(mut ptx: Vec<u8>, level: OptLevel) -> String {
    // ptxas takes only ASCII, even in the comments of inline assembly.
    ptx.iter_mut().filter(|byte| !byte.is_ascii()).for_each(|byte| *byte = b'?');
    let text = String::from_utf8(ptx).expect("it is ASCII now");
    if ![".ftz.bf16", ", debug", "\\\"", "[]", "[0]"].iter().any(|fault| text.contains(fault)) {
        return text;
    }
    let repair_line = |line: &str| match line {
        // A bf16 comparison cannot flush.
        _ if line.starts_with("\tset") => line.replace(".ftz.bf16", ".bf16"),
        // Optimised code cannot promise full debug information. Its line table stays.
        _ if line.starts_with(".target ") && level != OptLevel::O0 => line.replace(", debug", ""),
        // ptxas ends a string at any quote.
        _ if line.starts_with("\t.file") => line.replace("\\\\", "\\134").replace("\\\"", "\\042"),
        // Only a declaration may have no size.
        _ if line.starts_with('.') && !line.starts_with(".extern") => {
            line.replace("[]", "[1]").replace("[0]", "[1]")
        }
        _ => line.into(),
    };
    text.split_inclusive('\n').map(repair_line).collect()
}

pub fn with_version(ptx: &str, version: PtxVersion) -> String {
    let parts = ptx.split_once("\n.version ").and_then(|(head, rest)| Some((head, rest.split_once('\n')?.1)));
    parts.map_or_else(|| ptx.into(), |(head, rest)| format!("{head}\n.version {version}\n{rest}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_definition_gets_a_size() {
        let ptx = ".extern .shared .b8 dynamic[];\n.global .b8 none[0];\n\tld.u8 %r1, [0];\n";
        assert_eq!(repair(ptx.into(), OptLevel::O3), ptx.replace("none[0]", "none[1]"));
    }
}
