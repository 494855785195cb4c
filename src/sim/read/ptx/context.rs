//! What the reader of one instruction works with: its modifiers, its operands by number, and the builder.
//!
//! ```text
//! let r#type = c.modifiers.take_type_among(&[Type::U32, Type::S32])?;
//! let sources = c.sources([r#type; 2])?;
//! let sum = c.b.compute(sources, |[a, b]| a.wrapping_add(b) & mask(32));
//! c.set(0, r#type, sum)
//! ```
//!
//! The caller applies the guard and names the site. Afterwards it refuses modifiers and operands that were
//! left over, and writes all destinations at once, so a source may be read after a destination is set.

use super::{
    frame::{Frame, Kind, Labels},
    names::{Address, Register, Shape, Symbol, Variable},
    special,
    statement::{Modifiers, Number, Operand, Reading, Refusal, Statement, Term, invalid},
    tokens::quoted,
    types::Type,
};
use crate::{
    sim::{
        code::{
            access::{Access, Space},
            builder::Builder,
            instruction::{Pointer, Reg, Special},
            module::Module,
        },
        fault::Stop,
        ops::bits::{mask, sign_extend},
    },
    target::Target,
};

pub struct Context<'a, 'm> {
    pub b: &'a mut Builder<'m>,
    pub target: &'a Target,
    /// Such as `add.rn.f32`.
    pub name: &'a str,
    /// Such as `add`.
    pub opcode: &'a str,
    pub modifiers: Modifiers<'a>,
    pub frame: &'a mut Frame,
    pub labels: &'a Labels<'a>,
    operands: &'a [Operand<'a>],
    /// One more than the last operand that was read.
    used: usize,
    /// Each variable with its new value.
    writes: Vec<(Reg, Reg)>,
}

impl<'a, 'm> Context<'a, 'm> {
    pub fn new(
        b: &'a mut Builder<'m>,
        target: &'a Target,
        frame: &'a mut Frame,
        labels: &'a Labels<'a>,
        statement: &'a Statement<'a>,
    ) -> Self {
        let Statement { name, opcode, modifiers, operands, .. } = statement;
        let modifiers = Modifiers(modifiers.0.clone());
        Self { b, target, name, opcode, modifiers, frame, labels, operands, used: 0, writes: Vec::new() }
    }

    /// Refuses what is left over, and writes the destinations.
    pub fn finish(self) -> Reading<()> {
        self.modifiers.require_no_more()?;
        if self.used < self.count() {
            return invalid(format!("it has {} operands, and takes {}", self.count(), self.used));
        }
        let (variables, values): (Vec<_>, Vec<_>) = self.writes.into_iter().unzip();
        self.b.assign(&variables, &values);
        Ok(())
    }

    /// How many operands there are, destinations included.
    pub fn count(&self) -> usize {
        self.operands.len()
    }

    /// An operand as it is written, for the rare forms that the other methods do not read.
    pub fn operand(&mut self, index: usize) -> Reading<&'a Operand<'a>> {
        self.used = self.used.max(index + 1);
        self.operands.get(index).map_or_else(|| invalid("it needs more operands"), Ok)
    }

    /// An operand that is one term, with or without braces.
    pub fn term(&mut self, index: usize) -> Reading<Term<'a>> {
        match self.operand(index)? {
            &Operand::One(term) => Ok(term),
            Operand::Vector(terms) if terms.len() == 1 => Ok(terms[0]),
            _ => invalid(format!("operand {} must be a single register, name or number", index + 1)),
        }
    }

    pub fn symbol(&mut self, name: &str) -> Option<Symbol> {
        self.frame.names.find(self.b, name).or_else(|| {
            // Inline assembly may name the variables of the LLVM module around it.
            let module = matches!(self.frame.kind, Kind::Inline).then_some(&self.b.module)?;
            let shared = module.shared.iter().map(|variable| (variable, Space::Shared));
            let others = module.variables.iter().map(|variable| match variable.is_constant {
                true => (variable, Space::Constant),
                false => (variable, Space::Global),
            });
            let (found, space) = shared.chain(others).find(|(variable, _)| variable.name == name)?;
            let shape = Shape { element: Type::B8, bytes: found.bytes, alignment: 1 };
            Some(Symbol::Variable(Variable {
                space,
                address: Address::Fixed(found.address),
                is_parameter: false,
                shape,
            }))
        })
    }

    pub fn register(&mut self, name: &str) -> Reading<Register> {
        match self.symbol(name) {
            Some(Symbol::Register(register)) => Ok(register),
            Some(_) => invalid(format!("{} is no register", quoted(name))),
            None => undeclared(name),
        }
    }

    /// The variable that a term names, if it does.
    pub fn variable(&mut self, term: Term) -> Option<Variable> {
        let (Term::Name(name) | Term::Offset(name, _) | Term::Element(name, ..)) = term else { return None };
        if let Symbol::Variable(variable) = self.symbol(name)? { Some(variable) } else { None }
    }

    /// Its address in its own space.
    pub fn address_of(&mut self, variable: Variable) -> Reg {
        match variable.address {
            Address::InRegister(address) => address,
            Address::Fixed(address) => self.b.constant(address),
            Address::Offset(offset) => {
                let start = self.b.read(Special::Parameters);
                self.b.offset(start.into(), offset.cast_signed()).address
            }
        }
    }

    fn check_size(&self, name: &str, register: &Register, r#type: Type) -> Reading<()> {
        let (has, needs) = (register.bits, r#type.bits());
        let may_be_wider = matches!(self.opcode, "ld" | "ldu" | "st" | "cvt") && needs > 1 && has <= 64;
        match has {
            _ if register.length > 1 => invalid(format!("{} is a vector", quoted(name))),
            _ if has == needs || has > needs && may_be_wider => Ok(()),
            1 => invalid(format!("{} is a predicate, and stands for a `.{type}`", quoted(name))),
            _ => invalid(format!("{} has {has} bits, and stands for a `.{type}`", quoted(name))),
        }
    }

    fn narrow(&mut self, value: Reg, from: u32, to: u32) -> Reg {
        let bits = mask(to);
        if from <= to { value } else { self.b.compute([value], move |[value]| value & bits) }
    }

    fn add(&mut self, value: Reg, offset: i64, bits: u32) -> Reg {
        let bits = mask(bits);
        if offset == 0 {
            value
        } else {
            self.b.compute([value], move |[value]| value.wrapping_add_signed(offset) & bits)
        }
    }

    /// The value of a register, a number, `!p`, a special register or a variable's address, with zeros above
    /// the type's bits. A register must have the type's size; for `ld`, `st` and `cvt` it may be wider.
    pub fn value(&mut self, term: Term, r#type: Type) -> Reading<Reg> {
        let bits = r#type.bits();
        let (name, offset) = match term {
            _ if bits > 64 => return Err(Refusal::Unknown),
            Term::Number(number) => return Ok(self.b.constant(number.bits_as(r#type)?)),
            Term::Not(name) if r#type == Type::Pred => {
                let predicate = self.value(Term::Name(name), r#type)?;
                return Ok(self.b.compute([predicate], |[predicate]| u64::from(predicate == 0)));
            }
            Term::Name(name) => (name, 0),
            Term::Offset(name, offset) if r#type.format().is_none() => (name, offset),
            Term::Element(name, register, index) => {
                let start = self.value(Term::Name(name), r#type)?;
                return self
                    .element(start, name, register, index)
                    .map(|address| self.narrow(address, 64, bits));
            }
            Term::Sink => return invalid("`_` has no value"),
            _ => return invalid("an operand has a sign that it may not have here"),
        };
        let (value, own_bits) = match self.symbol(name) {
            Some(Symbol::Register(register)) => {
                self.check_size(name, &register, r#type)?;
                (register.parts()[0], register.bits)
            }
            Some(Symbol::Variable(_))
                if !matches!(self.opcode, "mov" | "cvt" | "cvta" | "isspacep" | "mapa" | "getctarank") =>
            {
                return invalid(format!("{} is no register; `mov` its address to one", quoted(name)));
            }
            Some(Symbol::Variable(variable)) => {
                let needs = if matches!(variable.space, Space::Shared | Space::Private) { 32 } else { 64 };
                if bits < needs {
                    return invalid(format!(
                        "the address of {} has {needs} bits in the simulator",
                        quoted(name)
                    ));
                }
                (self.address_of(variable), needs)
            }
            Some(Symbol::Function(function, _)) if bits == 64 => {
                (self.b.constant(Module::address_of(function)), 64)
            }
            Some(Symbol::Function(..)) => {
                return invalid(format!("the address of {} has 64 bits", quoted(name)));
            }
            Some(Symbol::External) => return Err(Refusal::Lacks(format!("the variable {}", quoted(name)))),
            Some(Symbol::Undefined(_)) => {
                return Err(Refusal::Lacks(format!("the address of {}", quoted(name))));
            }
            None => match special::read(self.b, self.target, name)? {
                Some(_) if !matches!(self.opcode, "mov" | "cvt") => {
                    return invalid(format!("only `mov` and `cvt` read {}", quoted(name)));
                }
                Some(value) if matches!(name, "%clock64" | "%globaltimer") => (value, 64),
                Some(_) if bits > 32 => return invalid(format!("{} has 32 bits", quoted(name))),
                Some(value) => (value, 32),
                None => return undeclared(name),
            },
        };
        let value = self.narrow(value, own_bits, bits);
        Ok(self.add(value, offset, bits))
    }

    /// The address of `array[register+index]`.
    fn element(&mut self, start: Reg, array: &str, register: Option<&str>, index: i64) -> Reading<Reg> {
        let Some(array) = self.variable(Term::Name(array)) else {
            return invalid(format!("{} is no array", quoted(array)));
        };
        let (more, bits) = match register.map(|name| self.register(name)).transpose()? {
            None => (self.b.constant(0), 64),
            Some(register @ Register { bits: 32 | 64, length: 1, .. }) => {
                (register.parts()[0], register.bits)
            }
            Some(_) => return invalid("an index has 32 or 64 bits"),
        };
        let size = i64::from(array.shape.element.bits() / 8);
        Ok(self.b.compute([start, more], move |[start, more]| {
            start.wrapping_add_signed(sign_extend(more, bits).wrapping_add(index).wrapping_mul(size))
        }))
    }

    /// The [`value`](Self::value) of an operand.
    pub fn source(&mut self, index: usize, r#type: Type) -> Reading<Reg> {
        let term = self.term(index)?;
        self.value(term, r#type)
    }

    /// Operands 1 to `N`.
    pub fn sources<const N: usize>(&mut self, types: [Type; N]) -> Reading<[Reg; N]> {
        let mut sources = [self.b.constant(0); N];
        for (index, r#type) in types.into_iter().enumerate() {
            sources[index] = self.source(index + 1, r#type)?;
        }
        Ok(sources)
    }

    /// An operand that must be a whole number.
    pub fn immediate(&mut self, index: usize) -> Reading<u64> {
        match self.term(index)? {
            Term::Number(Number::Integer(value)) => Ok(value),
            _ => invalid(format!("operand {} must be a whole number", index + 1)),
        }
    }

    /// The register of `.v2`, `.v4` or `.b128` that an operand names, if `parts` of a type make one.
    fn whole_register(&mut self, index: usize, r#type: Type, parts: usize) -> Reading<Option<Register>> {
        if parts == 1 || matches!(self.operand(index)?, Operand::Vector(terms) if terms.len() > 1) {
            return Ok(None);
        }
        let Ok(Term::Name(name)) = self.term(index) else { return Ok(None) };
        let register = self.register(name)?;
        Ok(Some(register).filter(|own| own.bits == r#type.bits() && own.parts().len() == parts))
    }

    fn terms(&mut self, index: usize, r#type: Type, length: usize) -> Reading<&'a [Term<'a>]> {
        match self.operand(index)? {
            _ if r#type == Type::B128 => {
                invalid(format!("operand {} must be a register of 128 bits", index + 1))
            }
            Operand::Vector(terms) if terms.len() == length => Ok(terms),
            Operand::One(term) if length == 1 => Ok(std::slice::from_ref(term)),
            _ if length == 1 => invalid(format!("operand {} must be a single register", index + 1)),
            _ => invalid(format!("operand {} must be a vector of {length} `.{type}`", index + 1)),
        }
    }

    /// `{a, b, ...}` of exactly `length` elements. One element needs no braces. A `.b128` counts as its two halves.
    pub fn vector(&mut self, index: usize, r#type: Type, length: usize) -> Reading<Vec<Reg>> {
        match self.whole_register(index, r#type, length)? {
            Some(register) => Ok(register.parts().to_vec()),
            None => self.terms(index, r#type, length)?.iter().map(|&term| self.value(term, r#type)).collect(),
        }
    }

    /// What stands in the brackets of an address.
    pub fn address_term(&mut self, index: usize) -> Reading<Term<'a>> {
        match *self.operand(index)? {
            Operand::Address(term) | Operand::One(term @ Term::Element(..)) => Ok(term),
            _ => invalid(format!("operand {} must be an address in brackets", index + 1)),
        }
    }

    /// `[a+4]`, as an address in `space`.
    pub fn address(&mut self, index: usize, space: Space) -> Reading<Pointer> {
        self.address_term(index).and_then(|term| self.pointer(term, space))
    }

    pub fn pointer(&mut self, term: Term, space: Space) -> Reading<Pointer> {
        let (name, offset) = match term {
            Term::Number(Number::Integer(address)) => return Ok(self.b.constant(address).into()),
            Term::Name(name) => (name, 0),
            Term::Offset(name, offset) => (name, offset),
            Term::Element(name, register, index) => {
                let start = self.pointer(Term::Name(name), space)?;
                return Ok(Pointer { address: self.element(start.address, name, register, index)?, ..start });
            }
            _ => return invalid("an address is a register, a variable or a whole number, and an offset"),
        };
        match self.symbol(name) {
            Some(Symbol::Register(register @ Register { bits: 32 | 64, length: 1, .. })) => {
                let address = self.add(register.parts()[0], offset, register.bits);
                // A register alone may point anywhere: compilers move part of an index into the offset.
                let known = register.origin.filter(|(own, _)| own.window() == space.window());
                Ok(Pointer { address, origin: known.map_or(address, |(_, origin)| origin) })
            }
            Some(Symbol::Variable(variable)) if space.holds(variable.space) => {
                let (start, window) = (self.address_of(variable), variable.space.window() - space.window());
                let origin = self.add(start, window.cast_signed(), 64);
                Ok(self.b.offset(origin.into(), offset))
            }
            Some(Symbol::Variable(_)) => invalid(format!("{} is not in {space} memory", quoted(name))),
            Some(Symbol::External) => Err(Refusal::Lacks(format!("the variable {}", quoted(name)))),
            Some(_) => invalid(format!("{} holds no address", quoted(name))),
            None => undeclared(name),
        }
    }

    /// No code generator has been at inline assembly.
    pub fn as_generated(&self, access: Access) -> Access {
        Access { may_be_widened: !matches!(self.frame.kind, Kind::Inline), ..access }
    }

    /// Takes `.global`, `.shared`, `.shared::cta`, `.shared::cluster`, `.local` or `.const`. Without one, addresses are generic.
    pub fn take_space(&mut self) -> Space {
        let spaces = [
            ("global", Space::Global),
            ("shared", Space::Shared),
            ("shared::cta", Space::Shared),
            ("shared::cluster", Space::Cluster),
            ("local", Space::Private),
            ("const", Space::Constant),
        ];
        self.modifiers.take_from(&spaces).unwrap_or(Space::Generic)
    }

    pub fn set_term(&mut self, term: Term, r#type: Type, mut value: Reg) -> Reading<()> {
        let name = match term {
            Term::Sink => return Ok(()),
            Term::Name(name) => name,
            _ => return invalid("a destination must be a register"),
        };
        let (register, bits) = (self.register(name)?, r#type.bits());
        self.check_size(name, &register, r#type)?;
        if register.bits > bits && r#type.is_signed() {
            let kept = mask(register.bits);
            value = self.b.compute([value], move |[value]| sign_extend(value, bits).cast_unsigned() & kept);
        }
        self.writes.push((register.parts()[0], value));
        Ok(())
    }

    /// Sets a register or `_`. `value` has zeros above the type's bits; a wider register gets it extended.
    pub fn set(&mut self, index: usize, r#type: Type, value: Reg) -> Reading<()> {
        self.set_vector(index, r#type, &[value])
    }

    /// Sets `{a, b, ...}`, which must have as many elements as there are values.
    pub fn set_vector(&mut self, index: usize, r#type: Type, values: &[Reg]) -> Reading<()> {
        if let Some(register) = self.whole_register(index, r#type, values.len())? {
            self.writes.extend(register.parts().iter().copied().zip(values.iter().copied()));
            return Ok(());
        }
        let terms = self.terms(index, r#type, values.len())?;
        terms.iter().zip(values).try_for_each(|(&term, &value)| self.set_term(term, r#type, value))
    }

    /// Whether an operand is `d|p`.
    pub fn is_pair(&self, index: usize) -> bool {
        matches!(self.operands.get(index), Some(Operand::Pair(..)))
    }

    /// Sets `d|p`, or `d` alone if there is no `p`.
    pub fn set_pair(&mut self, index: usize, r#type: Type, value: Reg, predicate: Reg) -> Reading<()> {
        let &Operand::Pair(first, second) = self.operand(index)? else {
            return self.set(index, r#type, value);
        };
        self.set_term(first, r#type, value)?;
        self.set_term(second, Type::Pred, predicate)
    }

    /// Stops a thread whose value has a flaw. Nothing is added for a constant that has none.
    pub fn check(&mut self, value: Reg, flaw: impl Fn(u64) -> Option<String> + Send + Sync + 'static) {
        if self.b.value_of(value).is_none_or(|value| flaw(value).is_some()) {
            self.b.try_compute([value], move |[value]| {
                flaw(value).map_or(Ok([]), |why| Err(Stop::misuse(why)))
            });
        }
    }

    /// A `.u32` source with a [`check`](Self::check). A number that is written out is refused at once.
    pub fn checked(
        &mut self,
        index: usize,
        flaw: impl Fn(u64) -> Option<String> + Send + Sync + 'static,
    ) -> Reading<Reg> {
        let (term, value) = (self.term(index)?, self.source(index, Type::U32)?);
        if let (Term::Number(_), Some(why)) = (term, self.b.value_of(value).and_then(&flaw)) {
            return invalid(why);
        }
        self.check(value, flaw);
        Ok(value)
    }

    /// The carry flag, 0 or 1.
    pub fn carry(&mut self) -> Reg {
        *self.frame.carry.get_or_insert_with(|| self.b.variable_of(1))
    }

    pub fn set_carry(&mut self, value: Reg) {
        let carry = self.carry();
        self.writes.push((carry, value));
    }
}

pub fn undeclared<T>(name: &str) -> Reading<T> {
    invalid(format!("{} is not declared", quoted(name)))
}
