//! The symbols that LLVM's AMDGPU assembler and lld accept, and do not define themselves.

use std::collections::HashSet;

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

pub fn allows(name: &str, neighbours: &HashSet<String>) -> bool {
    let is_generated =
        |suffix: &&str| name.strip_suffix(suffix).is_some_and(|stem| neighbours.contains(stem));
    // lld reads what follows `@` as a version.
    !name.contains(|c: char| c.is_control() || "\"\\@".contains(c))
        && ![".", "amdgpu."].iter().any(|prefix| name.starts_with(prefix))
        && !LLD_WORDS.contains(&name)
        && name.strip_prefix('$').is_none_or(|rest| rest.starts_with(char::is_alphabetic))
        && !AMD_SUFFIXES.iter().any(is_generated)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_is_refused_only_where_it_would_clash() {
        let allows = |name| super::allows(name, &["f".to_string()].into());
        for name in ["g.kd", "f.x", "a b", "$a"] {
            assert!(allows(name), "{name}");
        }
        for name in ["f.kd", "f$local", "f@1", ".text", "$1", "_DYNAMIC"] {
            assert!(!allows(name), "{name}");
        }
    }
}
