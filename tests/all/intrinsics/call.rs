//! One instruction or intrinsic in one set of types, as LLVM IR, and operands for it.

use super::table::Group;
use rand::{RngExt, rngs::Xoshiro256PlusPlus as Rng};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Type {
    pub scalar: &'static str,
    pub count: Option<usize>,
}

impl Type {
    fn parse(text: &'static str, tested: Option<Self>) -> Self {
        let (scalar, count) = match (text.split_once('*'), text.strip_suffix('#')) {
            _ if text == "T" => return tested.unwrap(),
            (Some((scalar, count)), _) => (scalar, Some(count.parse().unwrap())),
            (_, Some(scalar)) => (scalar, tested.unwrap().count),
            _ => (text, None),
        };
        Self { scalar: if scalar == "E" { tested.unwrap().scalar } else { scalar }, count }
    }

    pub fn with(self, scalar: &'static str) -> Self {
        Self { scalar, ..self }
    }

    /// A float's bits of exponent and of fraction.
    pub fn float(self) -> Option<(u32, u32)> {
        [("half", (5, 10)), ("bfloat", (8, 7)), ("float", (8, 23)), ("double", (11, 52))]
            .into_iter()
            .find_map(|(name, fields)| (name == self.scalar).then_some(fields))
    }

    pub fn scalar_bits(self) -> u32 {
        self.float()
            .map_or_else(|| self.scalar[1..].parse().unwrap(), |(exponent, fraction)| 1 + exponent + fraction)
    }

    pub fn bits(self) -> u32 {
        self.scalar_bits() * self.count.unwrap_or(1) as u32
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.count {
            Some(count) => write!(f, "<{count} x {}>", self.scalar),
            None => f.write_str(self.scalar),
        }
    }
}

/// The values of an operand for which the result is not poison.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Domain {
    Any,
    Nonzero,
    Finite,
    /// Neither 0 nor -1.
    Divisor,
    /// Below the width.
    Shift,
    /// A few units either side of zero.
    Small,
    /// From zero to a few units.
    Positive,
    /// A pointer that is well past the others.
    Far,
    #[strum(disabled)]
    Literal(&'static str),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: String,
    pub is_instruction: bool,
    /// Several make a struct.
    pub results: Vec<Type>,
    pub operands: Vec<(Type, Domain)>,
    /// More operands, as they are written.
    pub tail: String,
}

pub fn calls(groups: &[Group], is_instruction: bool) -> Vec<Call> {
    let mut calls = Vec::new();
    for (group, row) in groups.iter().flat_map(|group| group.rows.iter().map(move |row| (group, row))) {
        let (names, signature) = row.split_once(':').unwrap();
        let (results, operands) = signature.strip_suffix(')').unwrap().split_once('(').unwrap();
        for tested in group.types.split(' ').map(|text| Some(Type::parse(text, None))) {
            let operand = |text: &'static str| {
                let (ty, domain) = text.split_once(' ').unwrap_or((text, "any"));
                (Type::parse(ty, tested), domain.parse().unwrap_or(Domain::Literal(domain)))
            };
            calls.extend(names.split(' ').map(|name| Call {
                name: name.into(),
                is_instruction,
                results: results.split_whitespace().map(|text| Type::parse(text, tested)).collect(),
                operands: operands.split_terminator(", ").map(operand).collect(),
                tail: String::new(),
            }));
        }
    }
    calls
}

impl Call {
    pub fn result(&self) -> String {
        match &self.results[..] {
            [] => "void".into(),
            [one] => one.to_string(),
            [first, second] => format!("{{{first}, {second}}}"),
            _ => unreachable!(),
        }
    }

    /// With the operands `%a0`, `%a1` and so on, and the result `%r`.
    pub fn text(&self) -> String {
        let value = |(index, (_, domain)): (usize, &(Type, Domain))| match domain {
            Domain::Literal(text) => text.to_string(),
            _ => format!("%a{index}"),
        };
        let values: Vec<_> = self.operands.iter().enumerate().map(value).collect();
        let typed: Vec<_> =
            self.operands.iter().zip(&values).map(|((ty, _), value)| format!("{ty} {value}")).collect();
        let (name, result, all) = (&self.name, self.result(), typed.join(", "));
        match (self.is_instruction, &values[..]) {
            (false, _) if self.results.is_empty() => format!("call void @llvm.{name}({all}{})", self.tail),
            (false, _) => format!("%r = call {result} @llvm.{name}({all}{})", self.tail),
            (_, [_, second]) => format!("%r = {} {}, {second}", name.replace('.', " "), typed[0]),
            _ if ["select", "freeze", "fneg"].contains(&&**name) => format!("%r = {name} {all}"),
            _ => format!("%r = {name} {all} to {result}"),
        }
    }

    /// The same as a member of a family, such as `vp`, if LLVM has that.
    fn in_family(&self, family: &str, known: &[String]) -> Option<Self> {
        let (name, tail) = match self.name.split_once("cmp.") {
            Some((kind, predicate)) => (format!("{kind}cmp"), format!(", metadata !\"{predicate}\"")),
            None => (self.name.clone(), String::new()),
        };
        let name = format!("{family}.{name}");
        known.contains(&name).then(|| Self { name, is_instruction: false, tail, ..self.clone() })
    }

    pub fn constrained(&self, known: &[String]) -> Option<Self> {
        let exact = "fptosi fptoui fpext minnum maxnum minimum maximum ceil floor round roundeven trunc lround llround";
        let is_scalar_only =
            self.name.starts_with('l') && self.name != "ldexp" && self.results.first()?.count.is_some();
        if is_scalar_only
            || ["fcmp.true", "fcmp.false"].contains(&&*self.name)
            || self.is_instruction && self.name == "trunc"
        {
            return None;
        }
        let mut call = self.in_family("experimental.constrained", known)?;
        if call.tail.is_empty() && !exact.split(' ').any(|name| name == self.name) {
            call.tail += ", metadata !\"round.dynamic\"";
        }
        call.tail += ", metadata !\"fpexcept.ignore\"";
        Some(call)
    }

    pub fn predicated(&self, known: &[String]) -> Option<Self> {
        let count = self.operands.first()?.0.count?;
        let name = if self.name == "trunc" && !self.is_instruction { "roundtozero" } else { &self.name };
        let mut call = Self { name: name.into(), ..self.clone() }.in_family("vp", known)?;
        if name != "select" {
            call.tail += &format!(", <{count} x i1> splat (i1 true)");
        }
        call.tail += &format!(", i32 {count}");
        (!["fcmp.true", "fcmp.false"].contains(&name)).then_some(call)
    }
}

/// A constant. For a pointer it is an offset.
pub fn random(rng: &mut Rng, ty: Type, domain: Domain) -> String {
    let mut scalar = || match ty.float() {
        _ if ty.scalar == "ptr" => {
            (16 * rng.random_range(0..4) + if domain == Domain::Far { 128 } else { 0 }).to_string()
        }
        Some(fields) => format!(
            "bitcast (i{} {} to {})",
            ty.bits() / ty.count.unwrap_or(1) as u32,
            float(rng, fields, domain),
            ty.scalar
        ),
        None => integer(rng, ty.scalar_bits(), domain),
    };
    let element = if ty.scalar == "ptr" { "i64" } else { ty.scalar };
    match ty.count {
        Some(count) => format!(
            "<{}>",
            (0..count).map(|_| format!("{element} {}", scalar())).collect::<Vec<_>>().join(", ")
        ),
        None => scalar(),
    }
}

/// Highest first. Long runs make the limits, carries and ties that random bits would miss.
fn pattern(rng: &mut Rng, length: u32) -> String {
    let (kind, mut bit) = (rng.random_range(0..6), rng.random());
    let next = |place| {
        bit ^= match kind {
            0 => false,
            1 => place == 1,
            2 => place == length - 1,
            3 => rng.random_ratio(2, length + 2),
            _ => rng.random(),
        };
        if bit { '1' } else { '0' }
    };
    (0..length).map(next).collect()
}

fn integer(rng: &mut Rng, bits: u32, domain: Domain) -> String {
    match domain {
        Domain::Shift => return rng.random_range(0..bits).to_string(),
        Domain::Small => return rng.random_range(-8..8).to_string(),
        Domain::Positive => return rng.random_range(0..12).to_string(),
        _ => {}
    }
    let digits = pattern(rng, bits);
    if domain != Domain::Any && !digits.contains('1') || domain == Domain::Divisor && !digits.contains('0') {
        return integer(rng, bits, domain);
    }
    format!("u0x{:x}", num_bigint::BigUint::parse_bytes(digits.as_bytes(), 2).unwrap())
}

/// A NaN is quiet, since LLVM leaves open what a signalling one does.
fn float(rng: &mut Rng, (exponent_bits, fraction_bits): (u32, u32), domain: Domain) -> u64 {
    let top = (1_u64 << exponent_bits) - 1;
    let exponent = match (domain, rng.random_range(0..4)) {
        (Domain::Small | Domain::Positive, _) | (_, 0) => top / 2 - 3 + rng.random_range(0..9),
        (_, 1) => (top / 2 - 15 + rng.random_range(0..130)).min(top - 1),
        _ => u64::from_str_radix(&pattern(rng, exponent_bits), 2).unwrap(),
    };
    let mut fraction = u64::from_str_radix(&pattern(rng, fraction_bits), 2).unwrap();
    match (exponent, domain) {
        (_, Domain::Finite) if exponent == top => return float(rng, (exponent_bits, fraction_bits), domain),
        (0, Domain::Nonzero) => fraction |= 1,
        _ if (exponent == 0 || exponent == top) && rng.random() => fraction = 0,
        _ if exponent == top => fraction |= 1 << (fraction_bits - 1),
        _ => {}
    }
    let sign = u64::from(domain != Domain::Positive && rng.random());
    (sign << exponent_bits | exponent) << fraction_bits | fraction
}
