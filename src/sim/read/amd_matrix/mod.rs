//! AMD's matrix instructions, and the reads that feed them.

mod mfma;
mod name;
mod operand;
mod transpose;
mod wmma;

use super::call::Call;
use crate::{
    sim::code::{builder::Builder, instruction::Reg},
    target::Feature,
};
use name::{Name, Shape};

/// A call's results, if it is to a matrix instruction or a transposing read that the target has.
pub fn call(b: &mut Builder, call: &Call) -> Option<Vec<Reg>> {
    let words: Vec<&str> = call.name.strip_prefix("llvm.amdgcn.")?.split('.').collect();
    let target = call.mode.target;
    match words[..] {
        ["mfma" | "smfmac", ..] if !target.has(Feature::Mfma) => None,
        ["mfma", "scale", "f32", shape, "f8f6f4", ..] => mfma::scaled(b, call, Shape::of(shape)?.0),
        ["mfma", ref rest @ ..] => mfma::dense(b, call, &Name::of(rest, target)?),
        ["smfmac", ref rest @ ..] => mfma::sparse(b, call, &Name::of(rest, target)?),
        ["wmma", ref rest @ ..] if target.has(Feature::Wmma) => wmma::call(b, call, &Name::of(rest, target)?),
        _ => transpose::call(b, call, &words),
    }
}
