//! `mov`, and the instructions that convert and test addresses.

use super::{
    context::Context,
    special,
    statement::{Operand, Reading, Refusal, Term, invalid},
    types::Type,
};
use crate::{
    sim::{
        code::{
            access::{Space, of_workgroup, owner_of},
            instruction::{Reg, Special},
        },
        fault::Stop,
        ops::bits::repack,
    },
    target::ptx::PTX,
};

pub fn mov(c: &mut Context) -> Reading<()> {
    use Type::*;
    let length = c.modifiers.take_from(&[("v2", 2), ("v4", 4)]);
    let r#type =
        c.modifiers.take_type_among(&[Pred, B16, B32, B64, B128, U16, U32, U64, S16, S32, S64, F32, F64])?;
    if let Some(length) = length {
        let values = match special_vector(c).filter(|_| r#type.bits() == 32 && length == 4) {
            Some(values) => values,
            None => c.vector(1, r#type, length)?,
        };
        return c.set_vector(0, r#type, &values);
    }
    let ((to, _), (from, length)) = (pieces(c, 0, r#type)?, pieces(c, 1, r#type)?);
    let values = c.vector(1, from, length)?;
    let values = repack(c.b, &values, from.bits().min(64), to.bits().min(64));
    c.set_vector(0, to, &values)
}

/// Such as `%tid`.
fn special_vector(c: &mut Context) -> Option<Vec<Reg>> {
    let Ok(Term::Name(name)) = c.term(1) else { return None };
    ["x", "y", "z", "w"].iter().map(|element| special::element_of(c.b, name, element)).collect()
}

/// The type and the number of the registers that hold one operand.
fn pieces(c: &mut Context, index: usize, r#type: Type) -> Reading<(Type, usize)> {
    let length = match c.operand(index)? {
        Operand::Vector(terms) => terms.len(),
        &Operand::One(Term::Name(name)) => c.register(name).map_or(1, |register| register.length),
        _ => 1,
    };
    match (length, Type::untyped(r#type.bits() / length.max(1) as u32)) {
        (1, _) => Ok((r#type, r#type.bits().div_ceil(64) as usize)),
        (2 | 4, Some(piece)) if r#type.is_untyped() => Ok((piece, length)),
        _ => invalid(format!("a `.{type}` has no {length} parts")),
    }
}

fn take_parameters(c: &mut Context) -> bool {
    c.modifiers.take_any(&["param", "param::entry"]).is_some()
}

pub fn cvta(c: &mut Context) -> Reading<()> {
    let leaves_generic = c.modifiers.take("to");
    let space = if take_parameters(c) { Space::Constant } else { c.take_space() };
    let r#type = c.modifiers.take_type_among(&[Type::U64])?;
    if space == Space::Generic {
        return Err(Refusal::Unknown);
    }
    let term = c.term(1)?;
    if c.variable(term).is_some_and(|variable| !space.holds(variable.space) || leaves_generic) {
        return invalid("its variable is in another state space");
    }
    let (address, window) = (c.source(1, r#type)?, space.window().cast_signed());
    let address = c.b.offset(address.into(), if leaves_generic { -window } else { window }).address;
    c.set(0, r#type, address)
}

/// `mapa` and `getctarank`. An address in the workgroup's own memory stays what it is, as on the hardware.
pub fn in_cluster(c: &mut Context) -> Reading<()> {
    let (space, r#type) = (c.take_space(), c.modifiers.take_type_among(&[Type::U32, Type::U64])?);
    let window = match space {
        Space::Cluster => 0,
        Space::Generic => Space::Shared.window(),
        _ => return Err(Refusal::Unknown),
    };
    let (address, own) = (c.source(1, r#type)?, special::rank_in_cluster(c.b));
    if c.opcode == "getctarank" {
        let rank = c.b.compute([address, own], move |[address, own]| {
            owner_of(address.wrapping_sub(window)).0.map_or(own, |rank| rank as u64)
        });
        return c.set(0, Type::U32, rank);
    }
    let inputs = [address, c.source(2, Type::U32)?, own];
    let [mapped] = c.b.try_compute(inputs, move |[address, rank, own]| {
        let address = address.wrapping_sub(window);
        let mapped = if rank == own {
            owner_of(address).1
        } else {
            of_workgroup(address, rank).map_err(Stop::misuse)?
        };
        Ok([mapped.wrapping_add(window)])
    });
    c.set(0, r#type, mapped)
}

pub fn isspacep(c: &mut Context) -> Reading<()> {
    let address = c.source(1, Type::U64)?;
    let result = if take_parameters(c) {
        let start = c.b.read(Special::Parameters);
        let bytes = PTX.limits.large_parameters.bytes;
        c.b.compute([address, start], move |[address, start]| (address.wrapping_sub(start) < bytes).into())
    } else {
        let space = c.take_space();
        if space == Space::Generic {
            return Err(Refusal::Unknown);
        }
        c.frame.add_table(c.b.module.variables.len())?;
        let constants = c.b.module.variables.iter().filter(|variable| variable.is_constant);
        let constants: Vec<_> = constants.map(|own| own.address..=own.address + own.bytes).collect();
        c.b.compute([address], move |[address]| {
            let is_constant = constants.iter().any(|range| range.contains(&address));
            let (memory, within) = Space::Generic.locate(address);
            u64::from(space.holds(match owner_of(within) {
                _ if is_constant => Space::Constant,
                (Some(_), _) if memory == Space::Shared => Space::Cluster,
                _ => memory,
            }))
        })
    };
    c.set(0, Type::Pred, result)
}
