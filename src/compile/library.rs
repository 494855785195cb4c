//! Linking what a module uses of libdevice, ocml and ockl.

use super::{CompileError, Compiler, OptLevel, ToolkitPart};
use crate::llvm::{Module, Value};
use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

/// Of AMD's code objects, which its libraries must know. Version 6 is the first with generic targets; ROCm 6.3 loads it.
pub const CODE_OBJECT_VERSION: u32 = 600;

/// Library functions that were used before, each as bitcode with all that it calls.
/// Reading these is much faster than opening the library again.
#[derive(Default)]
pub struct Cache(Mutex<HashMap<(String, Denormals), Bitcode>>);

type Bitcode = Arc<[u8]>;

/// The one setting that differs between the modules of one compiler.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Denormals {
    Keep,
    Flush,
}

impl Denormals {
    pub fn flush_if(flush: bool) -> Self {
        if flush { Self::Flush } else { Self::Keep }
    }

    pub fn apply(self, function: Value) {
        function.set_attribute("denormal-fp-math", None);
        function.set_attribute(
            "denormal-fp-math-f32",
            (self == Self::Flush).then_some("preserve-sign,preserve-sign"),
        );
    }

    pub fn apply_to_all(self, module: &Module) {
        module
            .functions()
            .into_iter()
            .filter(|function| !function.is_declaration())
            .for_each(|function| self.apply(function));
    }
}

fn part_for(symbol: &str) -> Option<ToolkitPart> {
    let libraries =
        [("__nv_", ToolkitPart::Libdevice), ("__ocml_", ToolkitPart::Ocml), ("__ockl_", ToolkitPart::Ockl)];
    libraries.into_iter().find(|(prefix, _)| symbol.starts_with(prefix)).map(|(_, part)| part)
}

impl Compiler {
    /// Defines each library function that the module calls. One that no library has stays a declaration.
    pub(super) fn link_libraries(&self, module: &Module, denormals: Denormals) -> Result<(), CompileError> {
        let own_prefix = self.backend.names().library_prefix;
        let mut wanted: BTreeMap<String, String> = BTreeMap::new();
        for function in module
            .functions()
            .into_iter()
            .filter(|function| function.is_declaration() && !function.users().is_empty())
        {
            if function.name().starts_with(own_prefix) {
                wanted.insert(function.name().into(), function.signature());
            }
        }
        let cached = |symbol: &str| {
            self.libraries
                .0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .get(&(symbol.into(), denormals))
                .cloned()
        };
        for part in [ToolkitPart::Libdevice, ToolkitPart::Ocml, ToolkitPart::Ockl] {
            let new: Vec<&str> = wanted
                .keys()
                .map(String::as_str)
                .filter(|s| part_for(s) == Some(part) && cached(s).is_none())
                .collect();
            if !new.is_empty() {
                self.fill_cache(module, part, &new, denormals)?;
            }
        }

        // The modules read these bytes until they are linked.
        let parts: Vec<_> = wanted
            .iter()
            .filter_map(|(symbol, signature)| Some((symbol, signature, cached(symbol)?)))
            .collect();
        for (symbol, signature, bitcode) in &parts {
            let broken = |problem: String| CompileError::Library {
                path: part_for(symbol).and_then(|part| self.toolkit.find(part).next()).unwrap_or_default(),
                problem,
            };
            let part = module.context().parse(bitcode).map_err(broken)?;
            if let Some(actual) =
                part.function(symbol).map(Value::signature).filter(|actual| actual != *signature)
            {
                return Err(broken(format!(
                    "`{symbol}` has the type `{actual}`, but the module declares it as `{signature}`"
                )));
            }
            module.link(part).map_err(broken)?;
        }
        Ok(())
    }

    fn fill_cache(
        &self,
        user: &Module,
        part: ToolkitPart,
        symbols: &[&str],
        denormals: Denormals,
    ) -> Result<(), CompileError> {
        let missing = || self.toolkit.missing(part, part.to_string(), format!("`{}`", symbols[0]));
        let path: PathBuf = self.toolkit.find(part).next().ok_or_else(missing)?;
        let broken = |problem: String| CompileError::Library { path: path.clone(), problem };
        let bitcode = std::fs::read(&path).map_err(|error| broken(error.to_string()))?;
        // A context of its own keeps the result the same, whichever module asks first.
        let context = self.new_context();
        let library = context.load(&bitcode).map_err(|why| {
            broken(format!("LLVM 22 cannot read it ({why}); use one built with LLVM 22 or older"))
        })?;
        library.adopt_target(user);
        for &symbol in symbols {
            let Some(function) = library.function(symbol).filter(|function| !function.is_declaration())
            else {
                if symbol.contains("printf") {
                    return Err(broken(format!(
                        "it has no `{symbol}`; printf and assertions need a newer ockl, such as ROCm 6's"
                    )));
                }
                continue;
            };
            let extracted = library.extract(function).map_err(broken)?;
            for value in extracted
                .functions()
                .into_iter()
                .chain(extracted.globals())
                .filter(|value| !value.is_declaration())
            {
                if value.name() == symbol { value.make_external() } else { value.make_internal() }
            }
            denormals.apply_to_all(&extracted);
            self.configure(&extracted, denormals);
            extracted.run_passes(super::passes::FOLD_TARGET_CHECKS, None, OptLevel::O0).map_err(broken)?;
            let mut cache = self.libraries.0.lock().unwrap_or_else(PoisonError::into_inner);
            cache.insert((symbol.into(), denormals), extracted.to_bitcode().into());
        }
        Ok(())
    }

    /// Answers the questions that library code asks about the target, and makes every function's attributes agree with it.
    pub(super) fn configure(&self, module: &Module, denormals: Denormals) {
        let (flush, precise) = (denormals == Denormals::Flush, !self.options.fast_math);
        for reflect in
            ["__nvvm_reflect", "llvm.nvvm.reflect"].into_iter().filter_map(|name| module.function(name))
        {
            for call in reflect
                .users()
                .into_iter()
                .filter(|user| user.callee() == Some(reflect) && reflect.signature().starts_with("i32 ("))
            {
                call.fold_to(match call.pointed_text().as_deref() {
                    Some("__CUDA_FTZ") => flush.into(),
                    Some("__CUDA_PREC_SQRT" | "__CUDA_PREC_DIV") => precise.into(),
                    Some("__CUDA_ARCH") => self
                        .target
                        .nvidia()
                        .map_or(0, |sm| 100 * u64::from(sm.capability.0) + 10 * u64::from(sm.capability.1)),
                    _ => 0,
                });
            }
        }
        if let Some(processor) = self.target.amd() {
            let wave = self.target.subgroup_size();
            for global in module.globals().into_iter().filter(|global| global.is_declaration()) {
                global.define_as(match &*global.name() {
                    "__oclc_ISA_version" => processor.isa_number().into(),
                    "__oclc_ABI_version" => CODE_OBJECT_VERSION.into(),
                    "__oclc_wavefrontsize64" => (wave == 64).into(),
                    "__oclc_wavefrontsize_log2" => wave.ilog2().into(),
                    "__oclc_daz_opt" => flush.into(),
                    "__oclc_correctly_rounded_sqrt32" => precise.into(),
                    "__oclc_unsafe_math_opt" => (!precise).into(),
                    "__oclc_finite_only_opt" => 0,
                    _ => continue,
                });
            }
        }
        for function in module.functions().into_iter().filter(|function| !function.is_declaration()) {
            // A function's own processor or features would replace the machine's, wave size and all.
            for key in ["target-cpu", "target-features", "frame-pointer"] {
                function.set_attribute(key, None);
            }
        }
    }
}
