//! Which file reads which instruction.

use super::{arithmetic, context::Context, matrix, statement::Reading};

pub fn read(c: &mut Context) -> Reading<()> {
    match c.opcode {
        "mma" | "wmma" | "ldmatrix" | "stmatrix" | "movmatrix" => matrix::read(c),

        _ => arithmetic::read(c),
    }
}
