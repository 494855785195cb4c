//! MLIR's parser recurses over its text, and prints whole types in its errors, so text is checked before it
//! gets there. Tokens are read as `mlir/lib/AsmParser/Lexer.cpp` reads them.

use std::collections::HashMap;

pub const MAX_DEPTH: usize = 512;
/// Of a type or an attribute with each shared part written out.
pub const MAX_PARTS: usize = 1 << 20;
/// An affine expression nests with each operator, but in smaller frames than a bracket does.
const OPERATORS_PER_LEVEL: usize = 8;

/// What the parser would not survive. It reads as the rest of a sentence about the text.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Hazard {
    #[error("is nested more than {MAX_DEPTH} deep; flatten it, or move inner parts into functions")]
    TooDeep,
    #[error(
        "has a type or an attribute of {0} parts when written out, and the limit is {MAX_PARTS}; use arrays for what repeats"
    )]
    TooManyParts(u64),
    #[error("has an `array<index>` on line {0}, which MLIR cannot read; use `array<i32>` or `array<i64>`")]
    IndexArray(usize),
    #[error("uses a result on line {0} whose number no operation can have; correct the number after `#`")]
    ResultNumber(usize),
}

pub fn check(text: &[u8]) -> Result<(), Hazard> {
    // MLIR reads the body of a dialect's type or attribute twice: to find its end it knows no comments.
    let mut parser = Scan::new(text, Reading::Parser);
    parser.run()?;
    if parser.has_comment_in_body { Scan::new(text, Reading::BodyFinder).run() } else { Ok(()) }
}

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Parser,
    BodyFinder,
}

#[derive(Clone, Copy)]
struct Bracket {
    closer: u8,
    in_dialect_body: bool,
    /// The operators of the expressions around it.
    operators: usize,
}

#[derive(Clone, Copy, Default)]
struct Alias {
    depth: usize,
    parts: usize,
    is_index: bool,
}

struct Scan<'t> {
    text: &'t [u8],
    at: usize,
    reading: Reading,
    has_comment_in_body: bool,
    open: Vec<Bracket>,
    operators: usize,
    /// The last two tokens, the latest last.
    recent: [&'t [u8]; 2],
    aliases: HashMap<&'t [u8], Alias>,
    defining: Option<(&'t [u8], Alias)>,
}

impl<'t> Scan<'t> {
    fn new(text: &'t [u8], reading: Reading) -> Self {
        let (open, aliases) = Default::default();
        let recent = [&[][..]; 2];
        Self {
            text,
            at: 0,
            reading,
            has_comment_in_body: false,
            open,
            operators: 0,
            recent,
            aliases,
            defining: None,
        }
    }

    fn run(&mut self) -> Result<(), Hazard> {
        while let Some(token) = self.token() {
            let inner = self.take(token)?;
            let depth = self.open.len() + self.operators / OPERATORS_PER_LEVEL + inner.depth;
            if depth > MAX_DEPTH {
                return Err(Hazard::TooDeep);
            }
            if let Some((_, alias)) = self.defining.as_mut().filter(|_| token != b"=") {
                alias.is_index = alias.parts == 0 && inner.is_index;
                alias.depth = alias.depth.max(depth);
                alias.parts += inner.parts.max(token[0].is_ascii_alphanumeric().into());
                if alias.parts > MAX_PARTS + self.at {
                    return Err(Hazard::TooManyParts(alias.parts as u64));
                }
            }
            self.recent = [self.recent[1], token];
        }
        Ok(())
    }

    /// Follows one token, and returns what it stands for.
    fn take(&mut self, token: &'t [u8]) -> Result<Alias, Hazard> {
        let mut inner = Alias::default();
        match token {
            b"(" => self.push(b')'),
            b"[" => self.push(b']'),
            b"{" => self.push(b'}'),
            b"<" => self.push(b'>'),
            // In an integer set, `>` and `<` compare.
            b">" if self.open.last().is_none_or(|bracket| bracket.closer != b'>') => {}
            b"=" if self.recent[1] == b"<" => self.pop(),
            b")" | b"]" | b"}" | b">" => self.pop(),
            b"=" if self.open.is_empty() && matches!(self.recent[1], [b'!' | b'#', ..]) => {
                self.defining = Some((self.recent[1], Alias::default()));
            }
            b"," | b":" | b"=" => self.operators = self.open.last().map_or(0, |bracket| bracket.operators),
            b"+" | b"-" | b"*" | b"mod" | b"floordiv" | b"ceildiv" => self.operators += 1,
            b"index" => inner.is_index = true,
            // The parser makes room for all the results before it.
            [b'#', digits @ ..] if self.recent[1].starts_with(b"%") => {
                let number = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
                if number > Some(self.text.len().max(MAX_PARTS)) {
                    return Err(Hazard::ResultNumber(self.line()));
                }
            }
            // Debug information shares much, and MLIR handles each of its nodes once.
            _ if token == b"loc" || token.starts_with(b"#llvm.di_") => self.defining = None,
            [b'!' | b'#', ..] => {
                if self.open.is_empty() {
                    self.end_definition();
                }
                inner = self.aliases.get(token).copied().unwrap_or_default();
            }
            _ => {}
        }
        if inner.is_index && self.recent == [&b"array"[..], b"<"] {
            return Err(Hazard::IndexArray(self.line()));
        }
        Ok(inner)
    }

    fn line(&self) -> usize {
        self.text[..self.at].split(|&byte| byte == b'\n').count()
    }

    fn push(&mut self, closer: u8) {
        let starts_body = closer == b'>' && matches!(self.recent[1], [b'!' | b'#', ..]);
        let in_dialect_body = starts_body || self.in_dialect_body();
        self.open.push(Bracket { closer, in_dialect_body, operators: self.operators });
    }

    fn pop(&mut self) {
        self.operators = self.open.pop().map_or(0, |bracket| bracket.operators);
    }

    fn in_dialect_body(&self) -> bool {
        self.open.last().is_some_and(|bracket| bracket.in_dialect_body)
    }

    /// Only the grammar knows where a definition ends. The end of its line, or the next name, is near enough.
    fn end_definition(&mut self) {
        self.aliases.extend(self.defining.take_if(|(_, alias)| alias.parts > 0));
    }

    fn token(&mut self) -> Option<&'t [u8]> {
        loop {
            let start = self.at;
            let (&first, rest) = self.text.get(start..)?.split_first()?;
            self.at += 1;
            match (first, rest.first()) {
                (b'\n' | b'\r', _) if self.open.is_empty() => {
                    self.end_definition();
                    continue;
                }
                (b' ' | b'\t' | b'\n' | b'\r', _) => continue,
                (b'/', Some(b'/')) if self.reading == Reading::Parser || !self.in_dialect_body() => {
                    self.has_comment_in_body |= self.in_dialect_body();
                    self.skip_while(|byte| !matches!(byte, b'\n' | b'\r'));
                    continue;
                }
                (b'"', _) => self.skip_string(),
                (b'-', Some(b'>')) => self.at += 1,
                (b'!' | b'#' | b'%' | b'^', Some(b'0'..=b'9')) | (b'0'..=b'9', _) => {
                    self.skip_while(|byte| byte.is_ascii_digit());
                }
                (b'!' | b'#' | b'%' | b'^', _) => self.skip_while(|byte| is_in_name(byte) || byte == b'-'),
                (b'@' | b'_' | b'a'..=b'z' | b'A'..=b'Z', _) => self.skip_while(is_in_name),
                _ => {}
            }
            return Some(&self.text[start..self.at]);
        }
    }

    fn skip_while(&mut self, belongs: impl Fn(u8) -> bool) {
        self.at += self.text[self.at..].iter().take_while(|&&byte| belongs(byte)).count();
    }

    /// A carriage return ends a comment, but not a string.
    fn skip_string(&mut self) {
        loop {
            self.skip_while(|byte| !matches!(byte, b'"' | b'\\' | b'\n' | b'\x0b' | b'\x0c'));
            let is_escape = self.text.get(self.at) == Some(&b'\\');
            self.at = self.text.len().min(self.at + 1 + usize::from(is_escape));
            if !is_escape {
                return;
            }
        }
    }
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checked(text: impl AsRef<str>) -> Result<(), Hazard> {
        check(text.as_ref().as_bytes())
    }

    #[test]
    fn only_brackets_that_the_parser_sees_count() {
        let deep = "[".repeat(MAX_DEPTH + 1);
        assert_eq!(checked(&deep[1..]), Ok(()));
        assert_eq!(checked(&deep), Err(Hazard::TooDeep));
        assert_eq!(checked(format!("// {deep}\n\"\\\"{deep}\"")), Ok(()));
        assert_eq!(checked(format!("// a comment ends here\r{deep}")), Err(Hazard::TooDeep));
        assert_eq!(checked("tuple<() -> ".repeat(MAX_DEPTH + 1)), Err(Hazard::TooDeep));
    }

    #[test]
    fn an_alias_counts_as_what_it_stands_for() {
        let chain = |links: usize, uses: usize| {
            let link =
                |n: usize| format!("!t{} = tuple<{}>\n", n + 1, vec![format!("!t{n}"); uses].join(", "));
            checked("!t0 = i8\n".to_string() + &(0..links).map(link).collect::<String>())
        };
        assert_eq!((chain(MAX_DEPTH - 1, 1), chain(10, 2)), (Ok(()), Ok(())));
        assert_eq!(chain(MAX_DEPTH + 1, 1), Err(Hazard::TooDeep));
        assert!(matches!(chain(30, 2), Err(Hazard::TooManyParts(_))));
        assert_eq!(checked("!i = index\n#a = array<!i: 1>"), Err(Hazard::IndexArray(2)));
    }
}
