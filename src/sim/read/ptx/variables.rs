//! Variables in global, constant and shared memory.

use super::{
    declaration::{Declaration, Initial, Storage},
    names::{Address, Names, Shape, Symbol, Variable},
    statement::{Reading, Refusal, invalid},
    tokens::quoted,
    types::Type,
};
use crate::sim::code::{access::Space, module::Module};

pub fn define(module: &mut Module, names: &mut Names, declared: &Declaration) -> Reading<()> {
    let Declaration { name, bytes, alignment, .. } = *declared;
    let space = match declared.storage {
        _ if declared.range.is_some() => {
            return invalid("the simulator takes `name<count>` only for registers; declare each variable");
        }
        Storage::Global => Space::Global,
        Storage::Const => Space::Constant,
        Storage::Shared => Space::Shared,
        _ => return invalid(format!("{} must be declared in a function", quoted(name))),
    };
    let address = match space {
        Space::Shared if declared.is_extern && bytes == 0 => Module::DYNAMIC_SHARED,
        _ if declared.is_extern && names.get(name).is_some() => return Ok(()),
        _ if declared.is_extern => return names.define(name, Symbol::External),
        _ => module.add_variable(name, space, bytes, alignment).map_err(Refusal::Invalid)?,
    };
    let variable =
        Variable { space, address: Address::Fixed(address), is_parameter: false, shape: Shape::of(declared) };
    names.define(name, Symbol::Variable(variable))
}

/// Gives a variable its first value, once all that this names is defined.
pub fn initialise(module: &mut Module, names: &Names, declared: &Declaration) -> Reading<()> {
    let (Some(&Symbol::Variable(Variable { address: Address::Fixed(address), .. })), Some(&(last, _))) =
        (names.get(declared.name), declared.initial.last())
    else {
        return Ok(());
    };
    let size = declared.r#type.bits() as usize / 8;
    let mut contents = vec![0; (last as usize + 1) * size];
    for &(index, initial) in &declared.initial {
        let bytes = u128::from(value(module, names, declared, initial)?).to_le_bytes();
        contents[index as usize * size..][..size].copy_from_slice(&bytes[..size]);
    }
    module.initialise(address, contents);
    Ok(())
}

fn value(module: &mut Module, names: &Names, declared: &Declaration, initial: Initial) -> Reading<u64> {
    let Initial { symbol, number, mask } = initial;
    let address = match symbol.map(|name| (name, names.get(name))) {
        None if mask.is_none() => return number.bits_as(declared.r#type),
        None => 0,
        Some((name, _)) if mask.is_none() && declared.r#type.bits() != 64 => {
            return invalid(format!("the address of {} has 64 bits", quoted(name)));
        }
        Some((_, Some(&Symbol::Function(function, _)))) => Module::address_of(function),
        Some((_, Some(&Symbol::Variable(Variable { space, address: Address::Fixed(address), .. }))))
            if space != Space::Shared =>
        {
            address
        }
        // Tables of virtual functions name `__cxa_pure_virtual`. A call of this address faults.
        Some((name, Some(Symbol::Undefined(_)))) => Module::address_of(module.declare(name)),
        Some((name, Some(Symbol::External))) => {
            return Err(Refusal::Lacks(format!("the variable {}", quoted(name))));
        }
        Some((name, _)) => {
            return invalid(format!("{} is no function, nor in `.global` or `.const`", quoted(name)));
        }
    };
    let whole = address.wrapping_add(number.bits_as(Type::U64)?);
    Ok(mask.map_or(whole, |mask| (whole & mask) >> mask.trailing_zeros()))
}
