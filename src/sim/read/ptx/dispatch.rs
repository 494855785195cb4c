//! Which file reads which instruction.

use super::{
    arithmetic, asynchronous, barriers, context::Context, control, hints, lanes, matrix, memory, moves,
    statement::Reading, transfer, video,
};

pub fn read(c: &mut Context) -> Reading<()> {
    match c.opcode {
        "mov" => moves::mov(c),
        "cvta" => moves::cvta(c),
        "isspacep" => moves::isspacep(c),
        "ld" | "ldu" => transfer::load(c),
        "st" => transfer::store(c),
        "atom" | "red" => memory::atomic(c),
        "fence" | "membar" => memory::fence(c),
        "alloca" | "stacksave" | "stackrestore" => memory::stack(c),
        "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "brkpt" => control::read(c),
        "bar" | "barrier" => barriers::read(c),
        "shfl" | "vote" | "match" | "redux" | "elect" | "activemask" => lanes::read(c),
        "cp" => asynchronous::copy(c),
        "mbarrier" => asynchronous::mbarrier(c),
        "prefetch" | "prefetchu" | "applypriority" | "discard" | "createpolicy" => hints::read(c),
        "nanosleep" | "pmevent" | "setmaxnreg" | "griddepcontrol" => hints::read(c),
        "mma" | "wmma" | "ldmatrix" | "stmatrix" | "movmatrix" => matrix::read(c),
        opcode if opcode.starts_with('v') => video::read(c),
        _ => arithmetic::read(c),
    }
}
