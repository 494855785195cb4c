//! The symbols that ptxas accepts, and that hide nothing in LLVM's PTX.

use std::collections::HashSet;

/// What ptxas 12.9 and 13.5 refuse of all the words in their own programs.
const PTXAS_WORDS: [&str; 6] = ["_", "$", "A7", "WARP_SZ", "function_name", "inlined_at"];
/// The beginnings of ptxas's helpers and of LLVM's labels in PTX.
const PTX_PREFIXES: [&str; 7] =
    ["__cuda_", "__nv_reservedSMEM", "__nv_ptx_builtin", "__UDT", "__UFT", "$__internal", "$L_"];
/// With a number, what LLVM declares inside a PTX function, where it would hide a symbol.
const PTX_LOCALS: [&str; 5] = ["param", "retval", "func_retval", "__local_depot", "prototype_"];

pub fn allows(name: &str, neighbours: &HashSet<String>) -> bool {
    let unnumbered = Some(name.trim_end_matches(|c: char| c.is_ascii_digit())).filter(|&stem| stem != name);
    let function = unnumbered.and_then(|stem| stem.strip_suffix("_param_")).or(name.strip_suffix("_vararg"));
    let is_hidden = unnumbered.is_some_and(|stem| PTX_LOCALS.contains(&stem))
        || function.is_some_and(|function| neighbours.contains(function));
    name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '$')
        && !PTXAS_WORDS.contains(&name)
        && !PTX_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        && !name.contains("$$ahead")
        && !is_hidden
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_is_refused_only_where_it_would_clash() {
        let allows = |name| super::allows(name, &["f".to_string()].into());
        for name in ["param", "g_param_0", "f_param_", "g_vararg", "a$b"] {
            assert!(allows(name), "{name}");
        }
        for name in ["param0", "f_param_12", "f_vararg", "a.b", "WARP_SZ", "$L__BB0"] {
            assert!(!allows(name), "{name}");
        }
    }
}
