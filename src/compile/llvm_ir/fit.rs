//! Whether LLVM IR means on a target what it was made to mean.

use super::parse::{binding_features, stated_target};
use crate::{
    emit::backend::{BACKENDS, Backend},
    llvm::{Module, Value, entry},
    target::{Feature, Target},
};

pub fn check_vendor(backend: &dyn Backend, target: &Target, module: &Module) -> Result<(), String> {
    let (own, stated) = (backend.names(), module.triple());
    if !stated.is_empty() && stated.split('-').next() != own.triple.split('-').next() {
        return Err(format!(
            "is for `{stated}`, but {target} needs `{}`; choose another target, or make it for this one",
            own.triple
        ));
    }
    let others = || BACKENDS.iter().map(|backend| backend.names()).filter(|names| names.triple != own.triple);
    let is_foreign = |function: &Value| match function.is_kernel() {
        true => function.is_ptx_kernel() != target.nvidia().is_some(),
        false => {
            !function.users().is_empty()
                && others().any(|names| function.name().starts_with(names.prefixes[2]))
        }
    };
    module.functions().into_iter().find(is_foreign).map_or(Ok(()), |function| {
        let what = if function.is_kernel() { "kernel" } else { "intrinsic" };
        Err(format!(
            "has the {what} `{}`, which is for another vendor than {target}'s; choose another target",
            function.name()
        ))
    })
}

/// The target wins over a function's own, unless that would change what AMD's intrinsics mean.
pub fn check_assumptions(target: &Target, module: &Module) -> Result<(), String> {
    if target.amd().is_none() {
        return Ok(());
    }
    let is_called = |function: &Value| function.is_declaration() && !function.users().is_empty();
    let called: Vec<_> = module.functions().into_iter().filter(is_called).collect();
    let calls = |test: &dyn Fn(Value, &str) -> bool| {
        called.iter().find(|function| test(**function, &function.name())).map(|function| function.name())
    };
    let across_lanes = calls(&|function, name| match name.strip_prefix("llvm.amdgcn.") {
        Some(name) => {
            name.starts_with("mbcnt") || (entry::is_convergent(function) && !name.contains("barrier"))
        }
        None => name.starts_with("__ockl_") && ["wf", "lane"].iter().any(|part| name.contains(part)),
    });
    let on_fp8 =
        calls(&|_, name| name.starts_with("llvm.amdgcn.") && (name.contains("fp8") || name.contains("bf8")));
    for kernel in module.kernels() {
        let stated = stated_target(kernel).and_then(Result::ok);
        let features = binding_features(kernel);
        let wave = [32, 64].into_iter().find(|size| features.contains(&format!("wavefrontsize{size}")));
        let wave = wave
            .or(stated.as_ref().map(Target::subgroup_size))
            .filter(|&size| size != target.subgroup_size());
        if let Some((wave, name)) = wave.zip(across_lanes.as_ref()) {
            return Err(format!(
                "calls `{name}` in waves of {wave} lanes, but {target} runs {}; choose a target and a `--wave` with {wave}",
                target.subgroup_size()
            ));
        }
        let differs = |stated: &Target| stated.has(Feature::Fp8Fnuz) != target.has(Feature::Fp8Fnuz);
        if let Some((stated, name)) = stated.filter(differs).zip(on_fp8.as_ref()) {
            return Err(format!(
                "calls `{name}` on {stated}'s 8-bit floats, which {target} lacks; choose {stated}"
            ));
        }
    }
    let hidden = calls(&|_, name| name == "llvm.amdgcn.implicitarg.ptr" || name.starts_with("__ockl_"));
    match entry::module_flag(module, "amdhsa_code_object_version")
        .filter(|&version| version < 500)
        .zip(hidden)
    {
        Some((version, name)) => Err(format!(
            "calls `{name}` for code object version {}, whose hidden arguments lie elsewhere; make it for version 5 or 6",
            version / 100
        )),
        None => Ok(()),
    }
}

/// LLVM's verifier allows a `ptx_kernel` a result, and its back end then writes PTX that is not valid.
pub fn check_results(module: &Module) -> Result<(), String> {
    match module.kernels().into_iter().find(|kernel| !kernel.signature().starts_with("void ")) {
        Some(kernel) => Err(format!(
            "has the kernel `{}`, which returns a value; write it through a pointer",
            kernel.name()
        )),
        None => Ok(()),
    }
}
