//! The instructions that only compute on registers.

mod bits;
mod compare;
mod convert;
mod float;
mod integer;
mod operands;

use super::{
    context::Context,
    statement::{Reading, Refusal},
    types::Type,
};
pub use operands::ROUNDINGS;

pub fn read(c: &mut Context) -> Reading<()> {
    let is_float = c.modifiers.0.iter().any(|word| word.parse().ok().and_then(Type::format).is_some());
    match c.opcode {
        "cvt" => convert::read(c),
        "set" => compare::set(c),
        "setp" => compare::setp(c),
        "selp" => compare::selp(c),
        "slct" => compare::slct(c),
        "testp" => compare::testp(c),
        "and" | "or" | "xor" | "not" | "cnot" => bits::logic(c),
        "lop3" => bits::lop3(c),
        "shl" | "shr" => bits::shift(c),
        "shf" => bits::funnel_shift(c),
        "prmt" => bits::prmt(c),
        "popc" | "clz" | "brev" => bits::count_or_reverse(c),
        "bfind" => bits::bfind(c),
        "fns" => bits::fns(c),
        "bfe" => bits::bfe(c),
        "bfi" => bits::bfi(c),
        "szext" => bits::szext(c),
        "bmsk" => bits::bmsk(c),
        "add" | "sub" | "mul" | "mad" | "fma" if is_float => float::basic(c),
        "div" | "rcp" | "sqrt" if is_float => float::quotient_or_root(c),
        "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => float::approximate(c),
        "abs" | "neg" if is_float => float::change_sign(c),
        "copysign" => float::copysign(c),
        "min" | "max" if is_float => float::extreme(c),
        "addc" | "subc" | "madc" => integer::with_carry(c),
        "add" | "sub" | "mad" if c.modifiers.0.contains(&"cc") => integer::with_carry(c),
        "add" | "sub" => integer::sum(c),
        "mul" | "mad" => integer::product(c),
        "mul24" | "mad24" => integer::product_of_24_bits(c),
        "div" | "rem" => integer::quotient(c),
        "abs" | "neg" => integer::change_sign(c),
        "min" | "max" => integer::extreme(c),
        "sad" => integer::sad(c),
        "dp4a" | "dp2a" => integer::dot_product(c),
        _ => Err(Refusal::Unknown),
    }
}
