//! The words of PTX text, each with its line.

use super::statement::Number;
use crate::sim::read::error::ReadError;
use logos::{FilterResult, Lexer, Logos};

/// About a million instructions. It bounds the memory that reading takes.
const MAX_TOKENS: usize = 1 << 23;

/// What is wrong with the text, and where.
#[derive(Debug)]
pub struct Flaw {
    pub line: u32,
    pub message: String,
}

impl Flaw {
    pub fn in_file(self, name: &str) -> ReadError {
        ReadError::Invalid(format!("{name}:{}: {}", self.line, self.message))
    }
}

pub type Parsed<T> = Result<T, Flaw>;

#[derive(Clone, Copy, Debug, PartialEq, Logos)]
#[logos(skip r"[ \t\r\n\f\x0b]+")]
#[logos(skip(r"//[^\n]*", allow_greedy = true))]
pub enum Token<'t> {
    /// A name or an opcode, with any modifiers that touch it.
    #[regex(r"([a-zA-Z_]|[$%][a-zA-Z0-9_$])[a-zA-Z0-9_$]*(\.[a-zA-Z0-9_]+(::[a-zA-Z0-9_]+)*)*")]
    Word(&'t str),
    /// Without its dot.
    #[regex(r"\.[a-zA-Z_][a-zA-Z0-9_]*(::[a-zA-Z0-9_]+)*", |lexer| &lexer.slice()[1..])]
    Directive(&'t str),
    #[regex(r"[0-9]+U?|0[xX][0-9a-fA-F]+U?|0[bB][01]+U?", |lexer| integer(lexer.slice()))]
    #[regex(r"0[fF][0-9a-fA-F]{8}", |lexer| u32::from_str_radix(&lexer.slice()[2..], 16).ok().map(Number::Single))]
    #[regex(r"0[dD][0-9a-fA-F]{16}", |lexer| double(&lexer.slice()[2..]))]
    #[regex(r"([0-9]+\.[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+", |lexer| lexer.slice().parse().ok().map(Number::Double))]
    #[token("WARP_SZ", |_| Number::Integer(32))]
    Number(Number),
    /// Without its quotes.
    #[regex(r#""([^"\\\n]|\\[^\n])*""#, |lexer| &lexer.slice()[1..lexer.slice().len() - 1])]
    Text(&'t str),
    #[regex(r"[-+*/%&|^~!?:;,@=<>(){}\[\]]|<<|>>|<=|>=|==|!=|&&|\|\|")]
    Sign(&'t str),
    #[token("/*", skip_comment)]
    End,
}

fn integer(text: &str) -> Option<Number> {
    let text = text.trim_end_matches('U');
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    u64::from_str_radix(digits, radix).ok().map(Number::Integer)
}

fn double(digits: &str) -> Option<Number> {
    u64::from_str_radix(digits, 16).ok().map(|bits| Number::Double(f64::from_bits(bits)))
}

fn skip_comment<'t>(lexer: &mut Lexer<'t, Token<'t>>) -> FilterResult<(), ()> {
    let Some(length) = lexer.remainder().find("*/") else { return FilterResult::Error(()) };
    lexer.bump(length + 2);
    FilterResult::Skip
}

/// The start of a text that may be very long, for a message.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("`{}...`", &text[..end]),
        None => format!("`{text}`"),
    }
}

pub struct Tokens<'t> {
    /// Each with its spelling and its line. The last is [`Token::End`].
    list: Vec<(Token<'t>, &'t str, u32)>,
    position: usize,
}

impl<'t> Tokens<'t> {
    pub fn of(text: &'t str) -> Parsed<Self> {
        Self::of_directives(text, usize::MAX)
    }

    /// Only so many directives, each with what follows it.
    pub fn of_directives(text: &'t str, mut count: usize) -> Parsed<Self> {
        // The driver takes PTX as a C string, which tools save with its zero.
        let text = text.trim_start_matches('\u{feff}').trim_end_matches('\0');
        let (mut list, mut line, mut counted) = (Vec::new(), 1_u32, 0);
        for (token, span) in Token::lexer(text).spanned() {
            let breaks = text.as_bytes()[counted..span.start].iter().filter(|&&byte| byte == b'\n').count();
            (line, counted) = (line.saturating_add(breaks as u32), span.start);
            if let Ok(Token::Directive(_)) = token {
                let Some(left) = count.checked_sub(1) else { break };
                count = left;
            }
            let spelling = &text[span];
            let message = || match spelling.as_bytes().first() {
                Some(b'/') => "this comment has no end".into(),
                Some(b'"') => "this string has no end".into(),
                Some(b'0'..=b'9') => format!("{} is no number of 64 bits", quoted(spelling)),
                _ => format!("PTX has no {}", quoted(&spelling.escape_debug().to_string())),
            };
            if list.len() == MAX_TOKENS {
                let message =
                    format!("the simulator reads {MAX_TOKENS} words and signs at most; split the module");
                return Err(Flaw { line, message });
            }
            list.push((token.map_err(|()| Flaw { line, message: message() })?, spelling, line));
        }
        list.push((Token::End, "", line));
        Ok(Self { list, position: 0 })
    }

    pub fn peek(&self) -> Token<'t> {
        self.list[self.position].0
    }

    pub fn peek_second(&self) -> Token<'t> {
        self.list.get(self.position + 1).map_or(Token::End, |entry| entry.0)
    }

    /// How the next token is written.
    pub fn spelling(&self) -> &'t str {
        self.list[self.position].1
    }

    /// The line of the next token.
    pub fn line(&self) -> u32 {
        self.list[self.position].2
    }

    pub fn advance(&mut self) {
        self.position = (self.position + 1).min(self.list.len() - 1);
    }

    /// Takes the next token if it has a meaning.
    pub fn take_with<T>(&mut self, meaning: impl FnOnce(Token<'t>) -> Option<T>) -> Option<T> {
        meaning(self.peek()).inspect(|_| self.advance())
    }

    /// Takes the next token if it is written so.
    pub fn take(&mut self, spelling: &str) -> bool {
        let is_next = self.spelling() == spelling;
        self.take_with(|_| is_next.then_some(())).is_some()
    }

    pub fn take_word(&mut self) -> Option<&'t str> {
        self.take_with(|token| if let Token::Word(word) = token { Some(word) } else { None })
    }

    pub fn take_directive(&mut self) -> Option<&'t str> {
        self.take_with(|token| if let Token::Directive(word) = token { Some(word) } else { None })
    }

    pub fn expect(&mut self, spelling: &str) -> Parsed<()> {
        if self.take(spelling) { Ok(()) } else { self.expected(&format!("`{spelling}`")) }
    }

    pub fn name(&mut self) -> Parsed<&'t str> {
        self.take_word().map_or_else(|| self.expected("a name"), Ok)
    }

    pub fn text(&mut self) -> Parsed<&'t str> {
        let text = self.take_with(|token| if let Token::Text(text) = token { Some(text) } else { None });
        text.map_or_else(|| self.expected("a string"), Ok)
    }

    /// A plain whole number.
    pub fn count<T: TryFrom<u64>>(&mut self) -> Parsed<T> {
        match self.peek() {
            Token::Number(Number::Integer(value)) => self
                .take_with(|_| T::try_from(value).ok())
                .map_or_else(|| self.flaw(format!("{value} is too large here")), Ok),
            _ => self.expected("a whole number"),
        }
    }

    /// One or more, between commas.
    pub fn list<T>(&mut self, mut element: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut list = vec![element(self)?];
        while self.take(",") {
            list.push(element(self)?);
        }
        Ok(list)
    }

    /// Any number of them, and the closing bracket.
    pub fn list_until<T>(
        &mut self,
        close: &str,
        element: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let list = if self.spelling() == close { Vec::new() } else { self.list(element)? };
        self.expect(close).map(|()| list)
    }

    pub fn skip_past(&mut self, close: &str) -> Parsed<()> {
        while self.spelling() != close && self.peek() != Token::End {
            self.advance();
        }
        self.expect(close)
    }

    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        match self.peek() {
            Token::End => self.flaw(format!("expected {what}, but the text ends")),
            _ => self.flaw(format!("expected {what}, but found {}", quoted(self.spelling()))),
        }
    }

    pub fn flaw<T>(&self, message: impl Into<String>) -> Parsed<T> {
        Err(Flaw { line: self.line(), message: message.into() })
    }
}
