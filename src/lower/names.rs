//! Symbol names that the vendor's assembler and linker accept, and that mean nothing else to them.

use super::Kernel;
use crate::{
    Emitter,
    emit::{backend::Backend, is_kernel},
    ir::{Cx, Op, OpExt, attribute_bytes},
};
use melior::ir::{Attribute, AttributeLike, attribute::ArrayAttribute, operation::OperationLike};
use std::collections::{HashMap, HashSet};

/// What ptxas 12.9 and 13.5 refuse of all the words in their own programs.
const PTXAS_WORDS: [&str; 6] = ["_", "$", "A7", "WARP_SZ", "function_name", "inlined_at"];
/// The beginnings of ptxas's helpers and of LLVM's labels in PTX.
const PTX_PREFIXES: [&str; 7] =
    ["__cuda_", "__nv_reservedSMEM", "__nv_ptx_builtin", "__UDT", "__UFT", "$__internal", "$L_"];
/// With a number, what LLVM declares inside a PTX function, where it would hide a symbol.
const PTX_LOCALS: [&str; 5] = ["param", "retval", "func_retval", "__local_depot", "prototype_"];
/// What LLVM adds to an AMD function's name for symbols of its own.
const AMD_SUFFIXES: [&str; 12] = [
    ".kd",
    "$local",
    ".num_vgpr",
    ".num_agpr",
    ".numbered_sgpr",
    ".num_named_barrier",
    ".private_seg_size",
    ".uses_vcc",
    ".uses_flat_scratch",
    ".has_dyn_sized_stack",
    ".has_recursion",
    ".has_indirect_call",
];
const LLD_WORDS: [&str; 2] = ["_DYNAMIC", "_GLOBAL_OFFSET_TABLE_"];
const LIBRARY_PREFIXES: [&str; 3] = ["__nv_", "__ocml_", "__ockl_"];
/// The CUDA driver's functions, each with an operation that calls it.
const DRIVER_CALLS: [(&str, &str); 5] = [
    ("vprintf", "gpu.printf"),
    ("vprintf", "vector.print"),
    ("__assertfail", "cf.assert"),
    ("malloc", "memref.alloc"),
    ("free", "memref.dealloc"),
];
/// The globals that LLVM reads itself.
const LLVM_GLOBALS: [&str; 5] =
    ["llvm.used", "llvm.compiler.used", "llvm.global_ctors", "llvm.global_dtors", "llvm.global.annotations"];

/// The names of one module, and its vendor's rules.
pub(crate) struct Spelling {
    is_ptx: bool,
    taken: HashSet<String>,
    /// Each name of the input, as it is and in plain characters.
    stems: HashSet<String>,
}

impl Spelling {
    pub fn new(backend: &dyn Backend, names: impl Iterator<Item = String>) -> Self {
        let taken: HashSet<String> = names.collect();
        let stems =
            taken.iter().flat_map(|name| [name.clone(), plain(name), format!("k_{}", plain(name))]).collect();
        Self { is_ptx: backend.names().restricts_symbols, taken, stems }
    }

    pub fn allows(&self, name: &str) -> bool {
        let vendor_allows = if self.is_ptx { self.ptx_allows(name) } else { self.amd_allows(name) };
        vendor_allows
            && !name.is_empty()
            && !name.starts_with(|c: char| c.is_ascii_digit())
            && !["llvm.", "nvvm.", "nvgpu."].iter().any(|prefix| name.starts_with(prefix))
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

    fn ptx_allows(&self, name: &str) -> bool {
        let unnumbered =
            Some(name.trim_end_matches(|c: char| c.is_ascii_digit())).filter(|&stem| stem != name);
        let function =
            unnumbered.and_then(|stem| stem.strip_suffix("_param_")).or(name.strip_suffix("_vararg"));
        let is_hidden = unnumbered.is_some_and(|stem| PTX_LOCALS.contains(&stem))
            || function.is_some_and(|function| self.stems.contains(function));
        name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '$')
            && !PTXAS_WORDS.contains(&name)
            && !PTX_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            && !name.contains("$$ahead")
            && !is_hidden
    }

    fn amd_allows(&self, name: &str) -> bool {
        let is_generated =
            |suffix: &&str| name.strip_suffix(suffix).is_some_and(|stem| self.stems.contains(stem));
        // lld reads what follows `@` as a version.
        !name.contains(|c: char| c.is_control() || "\"\\@".contains(c))
            && ![".", "amdgpu."].iter().any(|prefix| name.starts_with(prefix))
            && !LLD_WORDS.contains(&name)
            && name.strip_prefix('$').is_none_or(|rest| rest.starts_with(char::is_alphabetic))
            && !AMD_SUFFIXES.iter().any(is_generated)
    }
}

/// A function of the input may take a library function's place; nothing else can.
fn hides_library(backend: &dyn Backend, module: Op, op: Op, name: &str) -> bool {
    let calls_driver = || {
        let mut callers = DRIVER_CALLS
            .iter()
            .filter(|&&(function, _)| backend.names().restricts_symbols && function == name);
        callers.any(|&(_, caller)| module.descendants().any(|op| op.kind() == caller))
    };
    (is_kernel(op) || !op.kind().ends_with(".func"))
        && (LIBRARY_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) || calls_driver())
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
    if let Ok(list) = ArrayAttribute::try_from(attribute) {
        let items = (0..list.len()).filter_map(|index| list.element(index).ok());
        return cx.list(&items.map(|item| follow(cx, item, renamed)).collect::<Vec<_>>());
    }
    let new = attribute_bytes(attribute)
        .filter(|_| attribute.is_flat_symbol_ref())
        .and_then(|old| renamed.get(old));
    new.map_or(attribute, |new| cx.symbol(new))
}
