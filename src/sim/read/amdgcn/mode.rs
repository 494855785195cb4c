//! Reading and writing a wave's hardware registers, of which the simulator has a part of MODE.

use super::intrinsic::Intrinsic;
use crate::sim::{
    code::{builder::Builder, instruction::Reg},
    ops::{
        bits::mask,
        float_mode::{self, CLAMPS_OVERFLOW, ROUNDING_BITS},
    },
};

const MODE: u64 = 1;
const SCHEDULING_MODE: u64 = 26;
/// The bit of that register that lets matrix instructions queue up.
const QUEUES_MATRICES: u64 = 1 << 2;

pub fn read(b: &mut Builder, it: &Intrinsic) -> Option<Vec<Reg>> {
    let ["s", name @ ("getreg" | "setreg")] = *it.words else { return None };
    let field = it.constant(b, 0)?;
    let (register, first, width) = (field & 63, field >> 6 & 31, (field >> 11 & 31) as u32 + 1);
    let (bits, generation) = (mask(width) << first, it.processor.generation());
    let known = mask(ROUNDING_BITS) | if generation >= 9 { CLAMPS_OVERFLOW } else { 0 };
    match (name, register) {
        ("setreg", SCHEDULING_MODE) if generation >= 12 && bits == QUEUES_MATRICES => Some(Vec::new()),
        ("setreg", MODE) if bits & !known == 0 => {
            let mode = b.compute([it.reg(1)?], move |[value]| value << first);
            float_mode::write(b, bits, mode);
            Some(Vec::new())
        }
        ("getreg", MODE) if bits & !known == 0 => {
            let mode = float_mode::read(b);
            Some(vec![b.compute([mode], move |[mode]| (mode & bits) >> first)])
        }
        _ => None,
    }
}
