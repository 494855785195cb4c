//! Which file reads which instruction.

use super::{
    arithmetic, asynchronous, barriers, bulk,
    context::Context,
    control, hints, lanes, matrix, memory, moves,
    statement::{Reading, Refusal},
    transfer, video,
};

const OTHER_INSTRUCTIONS: [&str; 2] = ["sp", "sp::ordered_metadata"];

pub fn read(c: &mut Context) -> Reading<()> {
    match c.opcode {
        // These have other operands than their namesakes, which would be blamed instead.
        _ if c.modifiers.0.iter().any(|word| OTHER_INSTRUCTIONS.contains(word)) => Err(Refusal::Unknown),
        "st" if c.modifiers.0.contains(&"bulk") => Err(Refusal::Unknown),
        "st" | "red" if c.modifiers.0.contains(&"async") => bulk::counted_store(c),
        "mov" => moves::mov(c),
        "cvta" => moves::cvta(c),
        "isspacep" => moves::isspacep(c),
        "mapa" | "getctarank" => moves::in_cluster(c),
        "ld" | "ldu" => transfer::load(c),
        "st" => transfer::store(c),
        "atom" | "red" => memory::atomic(c),
        "fence" | "membar" => memory::fence(c),
        "alloca" | "stacksave" | "stackrestore" => memory::stack(c),
        "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "brkpt" => control::read(c),
        "bar" | "barrier" => barriers::read(c),
        "shfl" | "vote" | "match" | "redux" | "elect" | "activemask" => lanes::read(c),
        "cp" => asynchronous::copy(c),
        "tensormap" => bulk::tensor_map(c),
        "mbarrier" => asynchronous::mbarrier(c),
        "prefetch" | "prefetchu" | "applypriority" | "discard" | "createpolicy" => hints::read(c),
        "nanosleep" | "pmevent" | "griddepcontrol" => hints::read(c),
        "mma" | "wmma" | "ldmatrix" | "stmatrix" | "movmatrix" => matrix::read(c),
        "wgmma" => matrix::warpgroup::read(c),
        "setmaxnreg" => matrix::warpgroup::set_registers(c),
        "tcgen05" => matrix::columns::read(c),
        opcode if opcode.starts_with('v') => video::read(c),
        _ => arithmetic::read(c),
    }
}
