//! Instructions that change only how fast a kernel runs.

use super::{
    context::Context,
    statement::{Reading, Refusal, invalid},
    types::Type,
};
use crate::sim::code::access::Space;

const PRIORITIES: [&str; 4] =
    ["L2::evict_last", "L2::evict_normal", "L2::evict_first", "L2::evict_unchanged"];
const CACHE_LINE: u64 = 128;

pub fn read(c: &mut Context) -> Reading<()> {
    match c.opcode {
        "prefetch" if c.modifiers.take("tensormap") => {
            let space = if c.modifiers.take_any(&["const", "param"]).is_some() {
                Space::Constant
            } else {
                Space::Generic
            };
            c.address(0, space).map(drop)
        }
        "prefetch" | "prefetchu" => {
            c.modifiers
                .take_any(&["L1", "L2", "L2::evict_last", "L2::evict_normal"])
                .ok_or(Refusal::Unknown)?;
            match c.take_space() {
                Space::Shared | Space::Cluster | Space::Constant => {
                    invalid("it fetches from global and local memory")
                }
                space => c.address(0, space).map(drop),
            }
        }
        "applypriority" | "discard" => line(c),
        "createpolicy" => policy(c),
        "nanosleep" => {
            c.modifiers.require("u32")?;
            c.source(0, Type::U32).map(drop)
        }
        "pmevent" => {
            c.modifiers.take("mask");
            c.immediate(0).map(drop)
        }
        // `griddepcontrol`: each launch has ended before the next begins.
        _ => c.modifiers.take_any(&["launch_dependents", "wait"]).map(drop).ok_or(Refusal::Unknown),
    }
}

fn line(c: &mut Context) -> Reading<()> {
    let discards = c.opcode == "discard";
    c.modifiers.require(if discards { "L2" } else { "L2::evict_normal" })?;
    let space = if c.modifiers.take("global") { Space::Global } else { Space::Generic };
    let pointer = c.address(0, space)?;
    if c.immediate(1)? != CACHE_LINE {
        return invalid(format!("its size must be {CACHE_LINE}"));
    }
    if discards {
        // What the line held is undefined from now on.
        let (byte, length) = (c.b.constant(0xff), c.b.constant(CACHE_LINE));
        c.b.fill(space, pointer, byte, length);
    }
    Ok(())
}

fn policy(c: &mut Context) -> Reading<()> {
    let form = c.modifiers.take_any(&["fractional", "range", "cvt"]);
    c.modifiers.require("b64")?;
    c.modifiers.take_any(&PRIORITIES);
    c.modifiers.take_any(&PRIORITIES);
    match form {
        Some("range") => {
            let space = c.take_space();
            _ = (c.address(1, space)?, c.source(2, Type::U32)?, c.source(3, Type::U32)?);
        }
        Some("cvt") => _ = (c.modifiers.require("L2")?, c.source(1, Type::B64)?),
        _ if c.count() > 1 => _ = c.source(1, Type::F32)?,
        _ => {}
    }
    let opaque = c.b.constant(0);
    c.set(0, Type::B64, opaque)
}
