//! Changes to what LLVM 22 writes and ptxas refuses.

use crate::{
    OptLevel, PtxVersion,
    llvm::{self, Module},
};
use llvm_sys::prelude::LLVMModuleRef;

/// LLVM would declare an `i24` as `.u24`, and pass eight `i1`s in eight bytes of a parameter that has one.
pub fn pad_types(module: &Module) -> llvm::Result<()> {
    unsafe extern "C" {
        fn gputargetPadPtxTypes(module: LLVMModuleRef);
    }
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
