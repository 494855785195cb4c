//! The grammar of a module and of a function's body. A body is one flat list, however its braces nest.

use super::{
    declaration::{self, Declaration},
    expression,
    head::Head,
    statement::{Modifiers, Operand, Statement, Term},
    tokens::{Flaw, Parsed, Token, Tokens, quoted},
};
use crate::target::LaunchBounds;
use std::{collections::HashMap, sync::Arc};

/// The paths that `.file` numbers.
pub type Files = HashMap<u32, Arc<str>>;

pub struct Text<'t> {
    pub head: Head,
    pub files: Files,
    pub variables: Vec<Declaration<'t>>,
    pub functions: Vec<Function<'t>>,
    /// The new name, the old one, and the line.
    pub aliases: Vec<(&'t str, &'t str, u32)>,
}

pub struct Function<'t> {
    pub line: u32,
    pub name: &'t str,
    pub is_kernel: bool,
    pub header: Header<'t>,
    pub body: Option<Body<'t>>,
}

pub struct Header<'t> {
    pub results: Vec<Declaration<'t>>,
    pub parameters: Vec<Declaration<'t>>,
    pub bounds: LaunchBounds,
    pub max_cluster_workgroups: Option<u32>,
}

/// Each item with its line.
pub type Body<'t> = Vec<(Item<'t>, u32)>;

pub enum Item<'t> {
    Open,
    Close,
    Label(&'t str, Labelled<'t>),
    Declaration(Box<Declaration<'t>>),
    Location {
        own: Location,
        inlined_at: Option<Location>,
    },
    /// The bytes that matter of the next load, one bit each.
    UsedBytes(u32),
    Statement(Statement<'t>),
}

pub enum Labelled<'t> {
    Code,
    Prototype(Box<Header<'t>>),
    BranchTargets(Vec<&'t str>),
    CallTargets(Vec<&'t str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

pub fn module(text: &str) -> Parsed<Text<'_>> {
    let tokens = &mut Tokens::of(text)?;
    let head = Head::take(tokens)?;
    if !tokens.take(".address_size") || tokens.count::<u64>()? != 64 {
        return Err(Flaw { line: head.line, message: "`.address_size 64` must follow `.target`".into() });
    }

    let (variables, functions, aliases) = Default::default();
    let mut text = Text { head, files: Files::new(), variables, functions, aliases };
    while tokens.peek() != Token::End {
        if aside(tokens, &mut text.files)? {
            continue;
        }
        let (line, is_extern) = (tokens.line(), declaration::linkage(tokens));
        match tokens.spelling() {
            ".entry" | ".func" => text.functions.push(function(tokens, &mut text.files)?),
            ".alias" => {
                tokens.advance();
                let (new, (), old) = (tokens.name()?, tokens.expect(",")?, tokens.name()?);
                tokens.expect(";")?;
                text.aliases.push((new, old, line));
            }
            _ if declaration::is_next(tokens) => {
                text.variables.extend(declaration::variables(tokens, is_extern)?)
            }
            _ => return tokens.expected("a kernel, a function or a variable"),
        }
    }
    Ok(text)
}

/// Inline assembly, whose braces may pair with those of another piece.
pub fn fragment(text: &str) -> Parsed<Body<'_>> {
    let (tokens, mut body) = (&mut Tokens::of(text)?, Body::new());
    while tokens.peek() != Token::End {
        item(tokens, &mut Files::new(), &mut body)?;
    }
    Ok(body)
}

/// Takes a directive that may stand anywhere and changes no result.
fn aside(tokens: &mut Tokens, files: &mut Files) -> Parsed<bool> {
    if tokens.take(".file") {
        let (number, mut path) = (tokens.count()?, tokens.text()?.to_owned());
        if let Token::Text(_) = tokens.peek() {
            path = format!("{path}/{}", tokens.text()?);
        }
        files.insert(number, unescaped(&path).into());
        while tokens.take(",") {
            tokens.count::<u64>()?;
        }
    } else if tokens.take(".pragma") {
        tokens.list_until(";", Tokens::text)?;
    } else if tokens.take(".section") {
        tokens.advance();
        tokens.expect("{")?;
        tokens.skip_past("}")?;
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// A backslash comes before a byte in octal, or before a character that stands for itself.
fn unescaped(text: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((before, after)) = rest.split_once('\\') {
        let octal = after.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        let own = octal.or(after.bytes().next().filter(|byte| b"\\\"".contains(byte)));
        bytes.extend(before.bytes().chain([own.unwrap_or(b'\\')]));
        rest = &after[if octal.is_some() { 3 } else { own.is_some().into() }..];
    }
    String::from_utf8_lossy(&[&bytes, rest.as_bytes()].concat()).into()
}

fn function<'t>(tokens: &mut Tokens<'t>, files: &mut Files) -> Parsed<Function<'t>> {
    let (line, is_kernel) = (tokens.line(), tokens.take_directive() == Some("entry"));
    if tokens.take(".attribute") {
        declaration::attribute(tokens)?;
    }
    let (name, header) = header(tokens)?;
    if tokens.take(";") {
        return Ok(Function { line, name, is_kernel, header, body: None });
    }
    tokens.expect("{")?;
    let (mut body, mut depth) = (Body::new(), 0_usize);
    while depth > 0 || !tokens.take("}") {
        match tokens.peek() {
            Token::Sign("{") => depth += 1,
            Token::Sign("}") => depth -= 1,
            Token::End => return tokens.expected(&format!("the `}}` that ends {}", quoted(name))),
            _ => {}
        }
        item(tokens, files, &mut body)?;
    }
    Ok(Function { line, name, is_kernel, header, body: Some(body) })
}

fn header<'t>(tokens: &mut Tokens<'t>) -> Parsed<(&'t str, Header<'t>)> {
    let parameters = |tokens: &mut Tokens<'t>| match tokens.take("(") {
        true => tokens.list_until(")", declaration::parameter),
        false => Ok(Vec::new()),
    };
    let (results, name, parameters) = (parameters(tokens)?, tokens.name()?, parameters(tokens)?);
    let (mut bounds, mut max_cluster_workgroups) = (LaunchBounds::none(), None);
    while let Some(word) = tokens.take_directive() {
        match word {
            "maxntid" => bounds.max_threads = Some(sizes(tokens)?.into_iter().fold(1, u32::saturating_mul)),
            "reqntid" => bounds.required_size = Some(sizes(tokens)?),
            "reqnctapercluster" => bounds.cluster_size = Some(sizes(tokens)?),
            "minnctapersm" | "maxnctapersm" => bounds.min_workgroups = Some(tokens.count()?),
            "maxclusterrank" => max_cluster_workgroups = Some(tokens.count()?),
            "maxnreg" | "abi_preserve" | "abi_preserve_control" => _ = tokens.count::<u32>()?,
            "noreturn" | "explicitcluster" => {}
            "pragma" => _ = tokens.list_until(";", Tokens::text)?,
            _ => return tokens.flaw(format!("the simulator does not know {}", quoted(&format!(".{word}")))),
        }
    }
    Ok((name, Header { results, parameters, bounds, max_cluster_workgroups }))
}

fn sizes(tokens: &mut Tokens) -> Parsed<[u32; 3]> {
    match tokens.list(Tokens::count::<u32>)?[..] {
        [x @ 1..=u32::MAX] => Ok([x, 1, 1]),
        [x @ 1..=u32::MAX, y @ 1..=u32::MAX] => Ok([x, y, 1]),
        [x @ 1..=u32::MAX, y @ 1..=u32::MAX, z @ 1..=u32::MAX] => Ok([x, y, z]),
        _ => tokens.flaw("a size is one, two or three numbers above zero"),
    }
}

fn item<'t>(tokens: &mut Tokens<'t>, files: &mut Files, body: &mut Body<'t>) -> Parsed<()> {
    let line = tokens.line();
    let item = match (tokens.peek(), tokens.peek_second()) {
        _ if tokens.take("{") => Item::Open,
        _ if tokens.take("}") => Item::Close,
        _ if tokens.take(";") => return Ok(()),
        (Token::Word(name), Token::Sign(":")) => {
            tokens.advance();
            tokens.advance();
            Item::Label(name, labelled(tokens)?)
        }
        (Token::Word(_) | Token::Sign("@"), _) => Item::Statement(statement(tokens)?),
        _ if tokens.take(".loc") => locations(tokens)?,
        (Token::Directive("pragma"), Token::Text(text)) if text.starts_with("used_bytes_mask") => {
            let mask = Tokens::of(&text["used_bytes_mask".len()..]).and_then(|mut own| own.count());
            let mask = mask.or_else(|_| tokens.flaw("`used_bytes_mask` takes a number of 32 bits"))?;
            aside(tokens, files).map(|_| Item::UsedBytes(mask))?
        }
        _ if aside(tokens, files)? => return Ok(()),
        _ => {
            let is_extern = declaration::linkage(tokens);
            if !declaration::is_next(tokens) {
                return tokens.expected("an instruction, a label or a declaration");
            }
            let declarations = declaration::variables(tokens, is_extern)?;
            body.extend(declarations.into_iter().map(|declared| (Item::Declaration(declared.into()), line)));
            return Ok(());
        }
    };
    body.push((item, line));
    Ok(())
}

fn labelled<'t>(tokens: &mut Tokens<'t>) -> Parsed<Labelled<'t>> {
    Ok(if tokens.take(".callprototype") {
        let (_, header) = header(tokens)?;
        tokens.expect(";")?;
        Labelled::Prototype(header.into())
    } else if tokens.take(".branchtargets") {
        Labelled::BranchTargets(tokens.list_until(";", Tokens::name)?)
    } else if tokens.take(".calltargets") {
        Labelled::CallTargets(tokens.list_until(";", Tokens::name)?)
    } else {
        Labelled::Code
    })
}

fn locations<'t>(tokens: &mut Tokens) -> Parsed<Item<'t>> {
    let location = |tokens: &mut Tokens| {
        Ok(Location { file: tokens.count()?, line: tokens.count()?, column: tokens.count()? })
    };
    let (own, mut inlined_at) = (location(tokens)?, None);
    if tokens.take(",") {
        tokens.expect("function_name")?;
        tokens.skip_past(",")?;
        tokens.expect("inlined_at")?;
        inlined_at = Some(location(tokens)?);
    }
    Ok(Item::Location { own, inlined_at })
}

fn statement<'t>(tokens: &mut Tokens<'t>) -> Parsed<Statement<'t>> {
    let guard = tokens.take("@").then(|| term(tokens)).transpose()?;
    let Some(word) = tokens.take_word() else { return tokens.expected("an instruction") };
    let (opcode, attached) = word.split_once('.').unwrap_or((word, ""));
    let (mut name, mut modifiers) = (word.to_owned(), attached.split_terminator('.').collect::<Vec<_>>());
    while let Some(modifier) = tokens.take_directive() {
        name.extend([".", modifier]);
        modifiers.push(modifier);
    }
    let operands = tokens.list_until(";", |tokens| operand(tokens, opcode))?;
    Ok(Statement { guard, name, opcode, modifiers: Modifiers(modifiers), operands })
}

fn operand<'t>(tokens: &mut Tokens<'t>, opcode: &str) -> Parsed<Operand<'t>> {
    Ok(if tokens.take("[") {
        let address = term(tokens)?;
        match tokens.take(",") {
            true if opcode == "cp" => {
                tokens.expect("{")?;
                let corner = tokens.list_until("}", term)?;
                tokens.expect("]").map(|()| Operand::Tensor(address, corner))?
            }
            true => tokens.skip_past("]").map(|()| Operand::Other)?,
            false => tokens.expect("]").map(|()| Operand::Address(address))?,
        }
    } else if tokens.take("{") {
        let terms = tokens.list_until("}", term)?;
        match tokens.take("|") {
            true => term(tokens).map(|_| Operand::Other)?,
            false => Operand::Vector(terms),
        }
    } else if opcode == "call" && tokens.take("(") {
        Operand::List(tokens.list_until(")", term)?)
    } else {
        let first = term(tokens)?;
        if tokens.take("|") { Operand::Pair(first, term(tokens)?) } else { Operand::One(first) }
    })
}

fn term<'t>(tokens: &mut Tokens<'t>) -> Parsed<Term<'t>> {
    Ok(match (tokens.peek(), tokens.peek_second()) {
        _ if tokens.take("_") => Term::Sink,
        (Token::Word(_), Token::Sign("+" | "-")) => {
            Term::Offset(tokens.name()?, expression::integer(tokens)?.cast_signed())
        }
        (Token::Word(_), Token::Sign("[")) => {
            let (name, (), register) = (tokens.name()?, tokens.expect("[")?, tokens.take_word());
            let is_all = register.is_some() && !matches!(tokens.spelling(), "+" | "-");
            let index = if is_all { 0 } else { expression::integer(tokens)? };
            tokens.expect("]")?;
            Term::Element(name, register, index.cast_signed())
        }
        (Token::Word(_), _) => Term::Name(tokens.name()?),
        (_, Token::Word(_)) if tokens.take("!") => Term::Not(tokens.name()?),
        (_, Token::Word(_)) if tokens.take("-") => Term::Minus(tokens.name()?),
        (Token::Number(_) | Token::Sign("(" | "+" | "-" | "!" | "~"), _) => {
            Term::Number(expression::number(tokens)?)
        }
        _ => return tokens.expected("an operand"),
    })
}
