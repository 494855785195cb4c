//! Telling the inputs apart.

use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Mlir,
    LlvmIr,
    Ptx,
}

impl Language {
    /// By the contents. Where those do not tell, the extension chooses which reader complains.
    pub fn of(path: &Path, bytes: &[u8]) -> Self {
        let extension = path.extension().map(|extension| extension.to_string_lossy().to_lowercase());
        Self::of_contents(bytes).unwrap_or(match extension.as_deref() {
            Some("ll" | "bc") => Self::LlvmIr,
            Some("ptx") => Self::Ptx,
            _ => Self::Mlir,
        })
    }

    fn of_contents(bytes: &[u8]) -> Option<Self> {
        const LLVM: [&[u8]; 7] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b", b";", b"@", b"$", b"!0 ", b"!llvm."];
        const MLIR: [&[u8]; 3] = [b"ML\xefR", b"#", b"\""];
        let code = after_comments(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))?;
        let starts = |starts: &[&[u8]]| starts.iter().any(|start| code.starts_with(start));
        let line = String::from_utf8_lossy(code[..code.len().min(4096)].split(|&byte| byte == b'\n').next()?);
        let words: Vec<_> = line.split_whitespace().collect();
        Some(match words[..] {
            _ if starts(&LLVM) => Self::LlvmIr,
            _ if starts(&MLIR) => Self::Mlir,
            ["define" | "declare" | "target" | "attributes", ..]
            | ["module", "asm", ..]
            | [_, "=", "type", ..] => Self::LlvmIr,
            [first, ..] if first.starts_with("source_filename") => Self::LlvmIr,
            [first, ..]
                if [".version", ".target", ".visible", ".entry"]
                    .iter()
                    .any(|start| first.starts_with(start)) =>
            {
                Self::Ptx
            }
            [first, ..]
                if first.starts_with("module")
                    || (first.contains('.') && first.starts_with(char::is_alphabetic)) =>
            {
                Self::Mlir
            }
            _ => return None,
        })
    }
}

fn after_comments(mut rest: &[u8]) -> Option<&[u8]> {
    loop {
        rest = rest.trim_ascii_start();
        let end: &[u8] = match rest.get(..2) {
            Some(b"//") => b"\n",
            Some(b"/*") => b"*/",
            _ => return Some(rest),
        };
        let length = rest[2..].windows(end.len()).position(|window| window == end)?;
        rest = &rest[2 + length + end.len()..];
    }
}
