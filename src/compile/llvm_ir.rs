//! Another compiler's LLVM IR as the first stage: reading it, and fitting it to the target.

use super::{Compiler, bounds, error::CompileError, library::Denormals, unit::Unit};
use crate::{
    emit::backend::BACKENDS,
    ir::{Diagnostic, Position, sizes::Limits},
    llvm::{Context, FatalErrors, Module, Value, entry, newer, retarget},
    lower::{Kernel, LowerError, MAX_INPUT_BYTES, names::Spelling},
    target::{Feature, Target, TargetError, join},
};
use std::collections::HashMap;

/// Plain bitcode, and bitcode in a wrapper.
const BITCODE_MAGIC: [&[u8]; 2] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"];

fn refuse(name: &str, problem: impl ToString) -> CompileError {
    LowerError::Input { name: name.into(), problem: problem.to_string() }.into()
}

fn parse<'l>(context: &'l Context, ir: &[u8], name: &str) -> Result<Module<'l>, CompileError> {
    if ir.len() > MAX_INPUT_BYTES {
        return Err(refuse(name, "is larger than 256 MiB; split it into modules"));
    }
    let ir = ir.strip_prefix("\u{feff}".as_bytes()).unwrap_or(ir);
    if ir.contains(&0) && !BITCODE_MAGIC.iter().any(|magic| ir.starts_with(magic)) {
        return Err(refuse(
            name,
            "holds NUL bytes, so it is neither LLVM IR text nor bitcode; save text as UTF-8",
        ));
    }
    let respelled = str::from_utf8(ir).ok().map(newer::respell);
    let ir = respelled.as_deref().map_or(ir, str::as_bytes);
    let module = context.parse(ir).map_err(|message| CompileError::Llvm(locate(&message, name).into()))?;
    if let Some((triple, processor)) = newer::split_triple(&module.triple()) {
        retarget::set_triple(&module, &triple);
        for kernel in kernels_of(&module).into_iter().filter(|&kernel| stated_target(kernel).is_none()) {
            kernel.set_attribute("target-cpu", processor.as_deref());
        }
    }
    Ok(module)
}

/// Reads a complaint of the parser, such as `input:3:14: error: expected type`.
fn locate(message: &str, name: &str) -> Diagnostic {
    let first = message.lines().next().unwrap_or_default();
    let located = || {
        let (place, message) = first.strip_prefix("input:")?.split_once(": error: ")?;
        let (line, column) = place.split_once(':')?;
        let position = Position { file: name.into(), line: line.parse().ok()?, column: column.parse().ok()? };
        Some(Diagnostic { position: Some(position), message: message.into() })
    };
    located().unwrap_or_else(|| {
        let cause = first.trim_start_matches("input: ").trim_start_matches("error: ");
        let message = format!("LLVM 22 cannot read {name}: {cause}; it is damaged, or from a newer LLVM");
        Diagnostic { position: None, message }
    })
}

fn kernels_of<'l>(module: &Module<'l>) -> Vec<Value<'l>> {
    module
        .functions()
        .into_iter()
        .filter(|function| function.is_kernel() && !function.is_declaration())
        .collect()
}

/// The features of a kernel that change what its code means, or where it loads. The others only allow instructions.
fn binding_features(kernel: Value) -> String {
    const BINDING: [&str; 6] =
        ["+wavefrontsize32", "+wavefrontsize64", "+xnack", "-xnack", "+sramecc", "-sramecc"];
    let features = entry::attribute(kernel, "target-features").unwrap_or_default();
    join(features.split(',').filter(|feature| BINDING.contains(feature)), ",")
}

fn stated_target(kernel: Value) -> Option<Result<Target, TargetError>> {
    let processor =
        entry::attribute(kernel, "target-cpu").filter(|name| !["", "generic"].contains(&&**name))?;
    Some(processor.parse().and_then(|target: Target| target.with_features(&binding_features(kernel))))
}

impl Target {
    /// The targets that the kernels of some LLVM IR name in `target-cpu`, each once, with their wave size, `xnack`
    /// and `sramecc`. `name` is the file that diagnostics point to.
    pub fn stated_in_llvm_ir(ir: &[u8], name: &str) -> Result<Vec<Self>, CompileError> {
        let (context, mut targets) = (Context::new(FatalErrors::default()), Vec::new());
        let module = parse(&context, ir, name)?;
        let kernels = kernels_of(&module);
        if kernels.is_empty() {
            return Err(LowerError::NoKernel.into());
        }
        for target in kernels.into_iter().filter_map(stated_target) {
            let target = target?;
            targets.extend((!targets.contains(&target)).then_some(target));
        }
        Ok(targets)
    }
}

impl Compiler {
    /// The first stage, for LLVM IR as text or bitcode.
    pub(crate) fn read<'u>(
        &'u self,
        context: &'u Context,
        ir: &[u8],
        name: &str,
    ) -> Result<Unit<'u, 'u>, CompileError> {
        let module = parse(context, ir, name)?;
        self.check_vendor(&module).map_err(|problem| refuse(name, problem))?;
        retarget::set_triple(&module, self.triple());
        module.verify().map_err(|why| {
            let message = format!("{name} is not valid LLVM IR for {}: {}", self.target, why.trim_end());
            CompileError::Llvm(Diagnostic { position: None, message }.into())
        })?;
        let layout = self.backend.names().data_layout;
        retarget::set_data_layout(&module, layout).map_err(|r#type| {
            let advice = format!("make it with `target datalayout = \"{layout}\"`");
            refuse(
                name,
                format!("keeps `{type}` in memory in another layout than {} has; {advice}", self.target),
            )
        })?;
        // SAFETY: the module is alive.
        unsafe { Limits::Device.check_llvm_ir(module.raw()) }.map_err(|excess| refuse(name, excess))?;
        self.check_assumptions(&module).map_err(|problem| refuse(name, problem))?;

        let mut old_names = self.replace_unusable_names(&module);
        let describe = |function: Value| {
            let symbol = function.name().into_owned();
            let own = old_names.remove(&symbol).unwrap_or_else(|| symbol.clone());
            let kernel = Kernel::new(own, entry::parameters(&module, function), Default::default());
            bounds::read(function, Kernel { symbol, ..kernel }, &self.target)
        };
        let kernels: Vec<_> = kernels_of(&module).into_iter().map(describe).collect::<Result<_, _>>()?;
        if kernels.is_empty() {
            return Err(LowerError::NoKernel.into());
        }
        let denormals = self.settle_denormals(&module);
        let unit = Unit {
            name: kernels[0].module.clone(),
            module,
            kernels,
            target: &self.target,
            source: None,
            denormals,
        };
        self.prepare(&unit.module).map_err(|why| unit.llvm_error(why))?;
        self.configure(&unit.module, denormals);
        Ok(unit)
    }

    fn check_vendor(&self, module: &Module) -> Result<(), String> {
        let (own, target, stated) = (self.backend.names(), &self.target, module.triple());
        if !stated.is_empty() && stated.split('-').next() != own.triple.split('-').next() {
            return Err(format!(
                "is for `{stated}`, but {target} needs `{}`; choose another target, or make it for this one",
                own.triple
            ));
        }
        let others =
            || BACKENDS.iter().map(|backend| backend.names()).filter(|names| names.triple != own.triple);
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
    fn check_assumptions(&self, module: &Module) -> Result<(), String> {
        let target = &self.target;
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
        let on_fp8 = calls(&|_, name| {
            name.starts_with("llvm.amdgcn.") && (name.contains("fp8") || name.contains("bf8"))
        });
        for kernel in kernels_of(module) {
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

    /// Returns the old name of each new one.
    fn replace_unusable_names(&self, module: &Module) -> HashMap<String, String> {
        let symbols: Vec<_> = module.functions().into_iter().chain(module.globals()).collect();
        let mut spelling = Spelling::new(self.backend, symbols.iter().map(|symbol| symbol.name().into()));
        // A declared function is someone else's symbol, and LLVM names what has no name.
        let is_own = |symbol: &Value| match symbol.is_function() {
            true => symbol.is_kernel() || !(symbol.is_declaration() || symbol.name().is_empty()),
            false => !symbol.name().starts_with("llvm.") && !symbol.name().is_empty(),
        };
        let mut renamed = HashMap::new();
        for symbol in symbols.into_iter().filter(is_own) {
            let old = symbol.name().into_owned();
            if !spelling.allows(&old) || old.contains(char::REPLACEMENT_CHARACTER) {
                let new = spelling.replace(&old, |_| true);
                entry::rename(symbol, &new);
                renamed.insert(new, old);
            }
        }
        renamed
    }

    /// Each function keeps what it states, unless the options ask to flush. The library follows the kernels.
    fn settle_denormals(&self, module: &Module) -> Denormals {
        let flushes = |function: Value| {
            let mode = entry::attribute(function, "denormal-fp-math-f32")
                .or_else(|| entry::attribute(function, "denormal-fp-math"));
            self.options.flush_denormals || mode.is_some_and(|mode| mode.starts_with("preserve-sign"))
        };
        let of_kernels = Denormals::flush_if(kernels_of(module).into_iter().all(flushes));
        for function in module.functions().into_iter().filter(|function| !function.is_declaration()) {
            // Library code that was linked before takes the mode of its caller.
            let follows = ["denormal-fp-math-f32", "denormal-fp-math"]
                .into_iter()
                .find_map(|key| entry::attribute(function, key));
            match follows.is_some_and(|mode| mode.starts_with("dynamic")) {
                true => of_kernels.apply(function),
                false => Denormals::flush_if(flushes(function)).apply(function),
            }
        }
        of_kernels
    }
}
