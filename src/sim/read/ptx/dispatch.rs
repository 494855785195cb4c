//! Which file reads which instruction.

use super::{
    context::Context,
    statement::{Reading, Refusal},
};

pub fn read(c: &mut Context) -> Reading<()> {
    match c.opcode {
        "mma" | "wmma" | "ldmatrix" | "stmatrix" | "movmatrix" => Err(Refusal::Unknown),

        _ => Err(Refusal::Unknown),
    }
}
