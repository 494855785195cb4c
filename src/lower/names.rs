//! Symbol names that the vendor's assembler and linker accept, and that mean nothing else to them.

use super::Kernel;
use crate::{
    emit::{
        Emitter,
        backend::{BACKENDS, Backend},
        is_kernel,
        lowering::vendor_prefixes,
    },
    ir::{Cx, Op, OpExt, attribute_bytes, items_of},
};
use melior::ir::{Attribute, AttributeLike, operation::OperationLike};
use std::collections::{HashMap, HashSet};

/// The globals that LLVM reads itself.
const LLVM_GLOBALS: [&str; 5] =
    ["llvm.used", "llvm.compiler.used", "llvm.global_ctors", "llvm.global_dtors", "llvm.global.annotations"];

/// The names of one module, and its vendor's rules.
pub(crate) struct Spelling<'b> {
    backend: &'b dyn Backend,
    taken: HashSet<String>,
    /// Each name of the input, as it is and in plain characters.
    stems: HashSet<String>,
}

impl<'b> Spelling<'b> {
    pub fn new(backend: &'b dyn Backend, names: impl Iterator<Item = String>) -> Self {
        let taken: HashSet<String> = names.collect();
        let stems =
            taken.iter().flat_map(|name| [name.clone(), plain(name), format!("k_{}", plain(name))]).collect();
        Self { backend, taken, stems }
    }

    pub fn allows(&self, name: &str) -> bool {
        // A call of such a name would be taken for an intrinsic.
        let foreign = vendor_prefixes().filter(|prefix| !self.backend.names().prefixes.contains(prefix));
        self.backend.allows_symbol(name, &self.stems)
            && !name.is_empty()
            && !name.starts_with(|c: char| c.is_ascii_digit())
            && !foreign.chain(["llvm."]).any(|prefix| name.starts_with(prefix))
    }

    /// Takes a legal, unused name that is like the old one, and that `suits` the caller.
    pub fn replace(&mut self, old: &str, suits: impl Fn(&str) -> bool) -> String {
        let (allows, stem) = (|name: &str| self.allows(name) && suits(name), plain(old));
        let stem = if allows(&stem) { stem } else { format!("k_{stem}") };
        let candidates = [stem.clone()].into_iter().chain((1..).map(|number| format!("{stem}_{number}")));
        // A stem such as `k_param` is legal, but not with a number after it.
        let legal = |name: String| if allows(&name) { name } else { name + "_" };
        let new =
            candidates.map(legal).find(|name| !self.taken.contains(name)).expect("the numbers do not end");
        self.taken.insert(new.clone());
        new
    }
}

/// A function of the input may take a library function's place; nothing else can.
fn hides_library(backend: &dyn Backend, module: Op, op: Op, name: &str) -> bool {
    let callers = backend.driver_callers(name);
    let calls_driver = || !callers.is_empty() && module.descendants().any(|op| callers.contains(&op.kind()));
    let mut libraries = BACKENDS.iter().flat_map(|backend| backend.library_prefixes());
    (is_kernel(op) || !op.kind().ends_with(".func"))
        && (libraries.any(|prefix| name.starts_with(prefix)) || calls_driver())
}

fn plain(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect()
}

/// Gives a legal, unused name to each definition that needs one. Returns the old name of each new one.
pub(crate) fn replace_unusable(backend: &dyn Backend, module: Op) -> HashMap<String, String> {
    let cx = Cx::of(module);
    let symbols: Vec<_> =
        module.children().filter_map(|op| Some((op, attribute_bytes(op.get("sym_name")?)?))).collect();
    let mut spelling =
        Spelling::new(backend, symbols.iter().map(|(_, name)| String::from_utf8_lossy(name).into()));
    let mut renamed = HashMap::new();
    for (op, bytes) in symbols {
        let old = String::from_utf8_lossy(bytes);
        // A declared function is someone else's symbol.
        let is_foreign = (op.kind().ends_with(".func") && op.entry_block().is_none())
            || op.kind() == "llvm.comdat"
            || (op.kind() == "llvm.mlir.global" && LLVM_GLOBALS.contains(&&*old));
        let suits = |name: &str| !hides_library(backend, module, op, name);
        if is_foreign || str::from_utf8(bytes).is_ok_and(|name| spelling.allows(name) && suits(name)) {
            continue;
        }
        let new = spelling.replace(&old, suits);
        op.set("sym_name", cx.string(&new));
        renamed.insert(bytes, new);
    }
    for user in (!renamed.is_empty()).then(|| module.descendants()).into_iter().flatten() {
        for (key, value) in user.attributes().collect::<Vec<_>>() {
            let new = follow(cx, value, &renamed);
            if let (true, Ok(key)) = (new != value, key.as_string_ref().as_str()) {
                user.set(key, new);
            }
        }
    }
    renamed.into_iter().map(|(old, new)| (new, String::from_utf8_lossy(old).into())).collect()
}

/// The same after lowering, which makes names of its own.
pub fn rename(emitter: &Emitter, module: Op, kernels: &mut [Kernel]) {
    let old_names = replace_unusable(emitter.backend(), module);
    let mut new_names: HashMap<_, _> = old_names.into_iter().map(|(new, old)| (old, new)).collect();
    for kernel in kernels {
        if let Some(new) = new_names.remove(&kernel.name) {
            kernel.symbol = new;
        }
    }
}

/// An attribute with each reference to a renamed symbol replaced.
fn follow<'c>(cx: Cx<'c>, attribute: Attribute<'c>, renamed: &HashMap<&[u8], String>) -> Attribute<'c> {
    if attribute.is_array() {
        return cx
            .list(&Vec::from_iter(items_of(attribute).into_iter().map(|item| follow(cx, item, renamed))));
    }
    let new = attribute_bytes(attribute)
        .filter(|_| attribute.is_flat_symbol_ref())
        .and_then(|old| renamed.get(old));
    new.map_or(attribute, |new| cx.symbol(new))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replacements_are_legal_and_distinct_for_every_vendor() {
        let names = ["a\"b", "a\\b", "a_b", "a_b_1", "", "7", "llvm.x", "param@", "param_", "@"];
        for backend in BACKENDS {
            let mut spelling = Spelling::new(backend, names.into_iter().map(String::from));
            let mut seen = HashSet::new();
            for old in names {
                let new = if spelling.allows(old) { old.into() } else { spelling.replace(old, |_| true) };
                assert!(spelling.allows(&new) && seen.insert(new.clone()), "`{old}` became `{new}`");
            }
            assert!(
                ["a_b", "a_b_1", "a_b_2", "a_b_3", "k_7", "llvm_x"].iter().all(|&name| seen.contains(name))
            );
        }
    }
}
