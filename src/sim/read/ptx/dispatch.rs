//! Which file reads which instruction.

use super::{
    context::Context,
    matrix,
    statement::{Reading, Refusal},
};

pub fn read(c: &mut Context) -> Reading<()> {
    match c.opcode {
        "mma" | "wmma" | "ldmatrix" | "stmatrix" | "movmatrix" => matrix::read(c),

        _ => Err(Refusal::Unknown),
    }
}
