//! Linking what a module uses of libdevice, ocml and ockl.

use super::{
    Compiler,
    denormals::{Denormals, Mode},
    error::{CompileError, LibraryKind},
    passes::FOLD_TARGET_CHECKS,
    toolkit::ToolkitPart,
};
use crate::llvm::{Module, types::Type};
use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, PoisonError},
};

/// Library functions that were used before, each as bitcode with all that it calls.
/// Reading these is much faster than opening the library again.
#[derive(Default)]
pub struct Cache(Mutex<HashMap<(String, Denormals), Bitcode>>);

type Bitcode = Arc<[u8]>;

impl Cache {
    fn get(&self, symbol: &str, denormals: Denormals) -> Option<Bitcode> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(&(symbol.into(), denormals)).cloned()
    }

    fn insert(&self, symbol: &str, denormals: Denormals, bitcode: Bitcode) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert((symbol.into(), denormals), bitcode);
    }
}

/// What library code may give up for speed.
#[derive(Clone, Copy)]
pub struct Liberties {
    pub flushes_f32: bool,
    pub approximates: bool,
}

impl Compiler {
    /// Defines each library function that the module calls. One that no library has stays a declaration.
    pub(super) fn link_libraries(&self, module: &Module, denormals: Denormals) -> Result<(), CompileError> {
        let mut wanted = BTreeMap::new();
        for &(prefix, part) in self.platform.facts().libraries {
            let called = module.called_declarations().filter(|function| function.name().starts_with(prefix));
            let own: BTreeMap<_, _> = called
                .map(|function| (function.name().into_owned(), (part, Type::held_by(function))))
                .collect();
            let is_new = |symbol: &&str| self.libraries.get(symbol, denormals).is_none();
            let new: Vec<_> = own.keys().map(String::as_str).filter(is_new).collect();
            self.fill_cache(module, part, &new, denormals)?;
            wanted.extend(own);
        }
        for (symbol, (part, declared)) in wanted {
            let Some(bitcode) = self.libraries.get(&symbol, denormals) else { continue };
            let broken = |kind: LibraryKind, problem: String| {
                kind.error(&self.toolkit.find(part).next().unwrap_or_default(), problem)
            };
            let extracted =
                module.context().parse(&bitcode).map_err(|why| broken(LibraryKind::Bitcode, why))?;
            if let Some(actual) =
                extracted.function(&symbol).map(Type::held_by).filter(|&actual| actual != declared)
            {
                let problem =
                    format!("`{symbol}` has the type `{actual}`, but the module declares it as `{declared}`");
                return Err(broken(LibraryKind::Signature, problem));
            }
            module.link(extracted).map_err(|why| broken(LibraryKind::Link, why))?;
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
        let [first, ..] = symbols else { return Ok(()) };
        let missing = || self.toolkit.missing(part, part.to_string(), format!("`{first}`"));
        let path = self.toolkit.find(part).next().ok_or_else(missing)?;
        let broken = |problem: String| LibraryKind::Bitcode.error(&path, problem);
        let bitcode = std::fs::read(&path).map_err(|error| LibraryKind::File.error(&path, error))?;
        // A context of its own keeps the result the same, whichever module asks first.
        let context = self.new_context();
        let library = context.load(&bitcode).map_err(|why| {
            broken(format!("LLVM 22 cannot read it ({why}); use one built with LLVM 22 or older"))
        })?;
        library.adopt_target(user);
        library.keep_only(symbols.iter().filter_map(|symbol| library.function(symbol))).map_err(broken)?;
        for &symbol in symbols {
            let Some(function) = library.function(symbol).filter(|function| !function.is_declaration())
            else {
                if let Some(reason) = self.platform.why_library_needs(symbol) {
                    return Err(LibraryKind::TooOld.error(&path, format!("it has no `{symbol}`; {reason}")));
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
            extracted.definitions().for_each(|function| denormals.apply(function));
            self.configure(&extracted, denormals);
            extracted.run_passes(FOLD_TARGET_CHECKS, None).map_err(broken)?;
            self.libraries.insert(symbol, denormals, extracted.to_bitcode().into());
        }
        Ok(())
    }

    /// Answers the questions that library code asks about the target, and makes every function's attributes agree with it.
    pub(super) fn configure(&self, module: &Module, denormals: Denormals) {
        let liberties =
            Liberties { flushes_f32: denormals.f32 == Mode::Flush, approximates: self.options.fast_math };
        self.platform.configure(module, liberties);
        for function in module.definitions() {
            // A function's own processor or features would replace the machine's, wave size and all.
            for key in ["target-cpu", "target-features", "frame-pointer"] {
                function.set_attribute(key, None);
            }
        }
    }
}
