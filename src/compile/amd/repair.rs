//! Ways around what LLVM 22's AMDGPU back end gets wrong.

use crate::{
    llvm::{Machine, Module},
    lower::Kernel,
    target::{Feature, Target, join},
};

/// LLVM gives `v_bitop3` a wrong truth table where its three inputs share a term (198556). Code that asks for it keeps it.
pub fn avoid_ternary_logic(module: &Module, machine: &Machine, target: &Target) {
    if !target.has(Feature::TernaryLogic)
        || module.functions().iter().any(|function| function.name().starts_with("llvm.amdgcn.bitop3"))
    {
        return;
    }
    let [.., features] = machine.description();
    let features = join(features.split_terminator(',').chain(["-bitop3-insts"]), ",");
    for function in module.definitions() {
        function.set_attribute("target-features", Some(&features));
    }
}

/// A private name gets the prefix of LLVM's own labels, and could be one of them.
pub fn keep_names_apart_from_labels(module: &Module) {
    module
        .globals()
        .into_iter()
        .filter(|global| global.is_private())
        .for_each(|global| global.make_internal());
}

/// LLVM quotes an unusual name everywhere but in the directive that opens a kernel's descriptor.
pub fn quote_kernel_names(assembly: Vec<u8>, kernels: &[Kernel]) -> Vec<u8> {
    let is_plain = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_.$".contains(c));
    if kernels.iter().all(|kernel| is_plain(&kernel.symbol)) {
        return assembly;
    }
    let quote =
        |line: &str| match line.strip_prefix("\t.amdhsa_kernel ").and_then(|name| name.strip_suffix('\n')) {
            Some(name) if !is_plain(name) => format!("\t.amdhsa_kernel \"{name}\"\n"),
            _ => line.into(),
        };
    String::from_utf8_lossy(&assembly).split_inclusive('\n').map(quote).collect::<String>().into()
}
