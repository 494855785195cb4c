//! The dense matrix instructions of a warp, of a warpgroup, and on tensor memory.

pub mod columns;
mod form;
mod multiply;
mod opaque;
mod scaled;
mod tiles;
pub mod warpgroup;

use super::{
    context::Context,
    statement::{Reading, Refusal},
};

pub fn read(c: &mut Context) -> Reading<()> {
    c.modifiers.require("sync")?;
    // `wmma` could leave it out before PTX 6.3.
    if !c.modifiers.take("aligned") && c.opcode != "wmma" {
        return Err(Refusal::Unknown);
    }
    match c.opcode {
        "mma" if c.modifiers.take("block_scale") => scaled::mma(c),
        "mma" => multiply::mma(c),
        "wmma" if c.modifiers.take("mma") => multiply::wmma(c),
        "wmma" if c.modifiers.take("load") => opaque::load(c),
        "wmma" if c.modifiers.take("store") => opaque::store(c),
        "ldmatrix" => tiles::load(c),
        "stmatrix" => tiles::store(c),
        "movmatrix" => tiles::transpose(c),
        _ => Err(Refusal::Unknown),
    }
}
