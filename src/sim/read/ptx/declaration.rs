//! The grammar of registers, variables and parameters.

use super::{
    expression,
    statement::Number,
    tokens::{Parsed, Token, Tokens, quoted},
    types::Type,
};

/// The most that the manual allows, for `alloca`.
pub const MAX_ALIGNMENT: u64 = 1 << 23;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Storage {
    Reg,
    Param,
    Local,
    Shared,
    Const,
    Global,
}

#[derive(Clone, Debug)]
pub struct Declaration<'t> {
    pub line: u32,
    pub name: &'t str,
    pub storage: Storage,
    pub is_extern: bool,
    pub r#type: Type,
    /// Of `.v2` or `.v4`, and else 1.
    pub length: u64,
    /// The `n` of `%r<n>`.
    pub range: Option<u32>,
    pub is_array: bool,
    /// Zero for `a[]`.
    pub bytes: u64,
    pub alignment: u64,
    /// LLVM's number for the memory that a `.ptr` parameter leads to.
    pub points_to: Option<u32>,
    /// The name of a texture's, a sampler's or a surface's type, in place of `type`.
    pub opaque: Option<&'t str>,
    /// The elements that are given, each with its index.
    pub initial: Vec<(u64, Initial<'t>)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Initial<'t> {
    /// Its address is added to the number.
    pub symbol: Option<&'t str>,
    pub number: Number,
    /// Picks one byte.
    pub mask: Option<u64>,
}

pub fn is_next(tokens: &Tokens) -> bool {
    matches!(tokens.peek(), Token::Directive(word) if word.parse::<Storage>().is_ok())
}

/// Takes the directives of linkage, and says whether one is `.extern`.
pub fn linkage(tokens: &mut Tokens) -> bool {
    let is_extern = tokens.take(".extern");
    while [".visible", ".weak", ".common"].iter().any(|word| tokens.take(word)) {}
    is_extern
}

pub fn parameter<'t>(tokens: &mut Tokens<'t>) -> Parsed<Declaration<'t>> {
    let kind = kind(tokens)?;
    let declaration = declarator(tokens, kind)?;
    match declaration {
        Declaration { storage: Storage::Reg | Storage::Param, range: None, .. } => Ok(declaration),
        _ => tokens.flaw("a parameter is one `.param` or one `.reg`"),
    }
}

/// A statement that declares one name or more.
pub fn variables<'t>(tokens: &mut Tokens<'t>, is_extern: bool) -> Parsed<Vec<Declaration<'t>>> {
    let kind = Declaration { is_extern, ..kind(tokens)? };
    tokens.list_until(";", |tokens| declarator(tokens, kind.clone()))
}

/// All that comes before the name.
fn kind<'t>(tokens: &mut Tokens<'t>) -> Parsed<Declaration<'t>> {
    let line = tokens.line();
    let storage =
        tokens.take_with(|token| if let Token::Directive(word) = token { word.parse().ok() } else { None });
    let Some(storage) = storage else { return tokens.expected("a state space, such as `.param`") };
    let (mut r#type, mut length, mut alignment, mut points_to, mut opaque) = (None, 1, 1, None, None);
    while let Some(word) = tokens.take_directive() {
        match word {
            "align" => {
                let stated: u64 = tokens.count()?;
                if !stated.is_power_of_two() || stated > MAX_ALIGNMENT {
                    return tokens.flaw(format!("an alignment is a power of two, up to {MAX_ALIGNMENT}"));
                }
                // After `.ptr` it is the alignment of what is pointed to.
                alignment = if points_to.is_some() { alignment } else { stated };
            }
            "v2" => length = 2,
            "v4" => length = 4,
            "ptr" => points_to = Some(0),
            "global" if points_to.is_some() => points_to = Some(1),
            "shared" if points_to.is_some() => points_to = Some(3),
            "const" if points_to.is_some() => points_to = Some(4),
            "local" if points_to.is_some() => points_to = Some(5),
            "attribute" => attribute(tokens)?,
            "texref" | "samplerref" | "surfref" => {
                (r#type, opaque) = (r#type.or(Some(Type::B64)), Some(word))
            }
            _ => match word.parse::<Type>() {
                Ok(Type::Pred) if storage == Storage::Reg && r#type.is_none() => r#type = Some(Type::Pred),
                Ok(found) if found.bits() >= 8 && r#type.is_none() => r#type = Some(found),
                _ => return tokens.flaw(format!("{} has no place here", quoted(&format!(".{word}")))),
            },
        }
    }
    let Some(r#type) = r#type else { return tokens.expected("a type") };
    if u64::from(r#type.bits()) * length > 256 || r#type == Type::B128 && length > 1 {
        return tokens.flaw("this vector is too long");
    }
    let bytes = u64::from(r#type.bits().div_ceil(8)) * length;
    Ok(Declaration {
        line,
        name: "",
        storage,
        is_extern: false,
        r#type,
        length,
        range: None,
        is_array: false,
        bytes,
        alignment: alignment.max(bytes),
        points_to,
        opaque,
        initial: Vec::new(),
    })
}

/// `(.managed)` or `(.unified(1, 2))`, which change nothing with one device.
pub fn attribute(tokens: &mut Tokens) -> Parsed<()> {
    tokens.expect("(")?;
    let one = |tokens: &mut Tokens| match tokens.take(".unified") {
        true => tokens.skip_past(")"),
        false => tokens.expect(".managed"),
    };
    tokens.list_until(")", one).map(drop)
}

fn declarator<'t>(tokens: &mut Tokens<'t>, mut declared: Declaration<'t>) -> Parsed<Declaration<'t>> {
    declared.name = tokens.name()?;
    if tokens.take("<") {
        declared.range = Some(tokens.count()?);
        tokens.expect(">")?;
    }
    let mut sizes = Vec::new();
    while tokens.take("[") {
        let is_open = sizes.is_empty() && tokens.spelling() == "]";
        sizes.push(if is_open { 0 } else { expression::integer(tokens)? });
        tokens.expect("]")?;
    }
    declared.is_array = !sizes.is_empty();
    if declared.storage == Storage::Reg && declared.is_array {
        return tokens.flaw("registers make no array; write `name<count>`");
    }
    sizes.extend((declared.length > 1).then_some(declared.length));

    // The elements that the braces of each depth hold, and last 1.
    let mut spans = vec![1_u64; sizes.len() + 1];
    for (depth, &size) in sizes.iter().enumerate().rev() {
        spans[depth] = spans[depth + 1].saturating_mul(size);
    }
    if tokens.take("=") {
        match declared.storage {
            _ if declared.opaque.is_some() => tokens.skip_past("}")?,
            Storage::Const | Storage::Global if !declared.is_extern => {
                declared.initial = initialiser(tokens, &mut spans)?;
            }
            _ => {
                return tokens
                    .flaw("only `.global` and `.const` variables that are defined here take a value");
            }
        }
    }
    declared.bytes = spans[0].saturating_mul(declared.bytes / declared.length);
    Ok(declared)
}

/// An array of no size gets the size of its values.
fn initialiser<'t>(tokens: &mut Tokens<'t>, spans: &mut [u64]) -> Parsed<Vec<(u64, Initial<'t>)>> {
    let is_open = spans[0] == 0;
    // Where the part of each open brace ends.
    let (mut values, mut ends, mut next) = (Vec::new(), Vec::<u64>::new(), 0_u64);
    loop {
        if ends.last().is_some_and(|&end| next >= end) {
            return tokens.flaw("there are more values than elements");
        }
        if ends.len() + 1 < spans.len() {
            tokens.expect("{")?;
            ends.push(if is_open && ends.is_empty() {
                u64::MAX
            } else {
                next.saturating_add(spans[ends.len()])
            });
            if tokens.spelling() != "}" {
                continue;
            }
        } else {
            values.push((next, initial(tokens)?));
            next += 1;
        }
        while !ends.is_empty() && !tokens.take(",") {
            tokens.expect("}")?;
            next = ends.pop().filter(|_| !ends.is_empty()).unwrap_or(next);
        }
        if ends.is_empty() {
            spans[0] = if is_open { next } else { spans[0] };
            return Ok(values);
        }
    }
}

fn initial<'t>(tokens: &mut Tokens<'t>) -> Parsed<Initial<'t>> {
    let has_mask = matches!((tokens.peek(), tokens.peek_second()), (Token::Number(_), Token::Sign("(")));
    let mask = has_mask.then(|| tokens.count::<u64>()).transpose()?;
    if mask.is_some_and(|mask| (0..8).all(|byte| mask != 0xff << (8 * byte))) {
        return tokens.flaw("a mask picks one byte, as `0xFF00` does");
    }
    if has_mask {
        tokens.advance();
    }
    let mut symbol = tokens.take_word();
    // Only global and constant variables may be named, and their addresses are generic ones already.
    if symbol == Some("generic") && tokens.take("(") {
        symbol = Some(tokens.name()?);
        tokens.expect(")")?;
    }
    let number = match (symbol, tokens.spelling()) {
        (None, _) => expression::number(tokens)?,
        (_, "+" | "-") => Number::Integer(expression::integer(tokens)?),
        _ => Number::Integer(0),
    };
    if has_mask {
        tokens.expect(")")?;
    }
    Ok(Initial { symbol, number, mask })
}
