//! From blocks to one list of instructions, in the order in which diverged lanes meet again.

use super::{
    instruction::{Instruction, Op},
    loops::Loops,
};
use std::ops::Range;

pub fn ends_block(instruction: &Instruction) -> bool {
    use Op::*;
    matches!(instruction.op, Jump(_) | Branch(_) | Switch { .. } | Repeat(_) | Return | Exit | Trap)
}

/// Returns the code and the span of each loop. Every jump goes forward, but for the `Repeat` that ends a loop.
pub fn lay_out(mut blocks: Vec<Vec<Instruction>>) -> Option<(Vec<Instruction>, Vec<Range<usize>>)> {
    let targets = |block: &mut Vec<Instruction>| -> Vec<usize> {
        block.last_mut().into_iter().flat_map(|end| end.op.targets()).map(|target| *target as usize).collect()
    };
    let successors: Vec<_> = blocks.iter_mut().map(targets).collect();
    let Loops { order, loops } = Loops::of(&successors)?;

    let mut ending_at = vec![Vec::new(); order.len()];
    loops.iter().for_each(|span| ending_at[span.end - 1].push(order[span.start]));
    let (mut starts, mut repeats, mut length) = (vec![0; blocks.len()], vec![None; blocks.len()], 0);
    for (&block, headers) in order.iter().zip(&ending_at) {
        starts[block] = length;
        length += blocks[block].len() as u32;
        for &header in headers {
            repeats[header] = Some(length);
            length += 1;
        }
    }

    let (mut code, mut spans) = (Vec::<Instruction>::with_capacity(length as usize), Vec::new());
    for (&block, headers) in order.iter().zip(&ending_at) {
        code.append(&mut blocks[block]);
        let Some(end) = code.last_mut() else { continue };
        for target in end.op.targets() {
            let (start, repeat) = (starts[*target as usize], repeats[*target as usize]);
            *target = repeat.filter(|_| start <= starts[block]).unwrap_or(start);
        }
        let site = end.site;
        for &header in headers {
            let op = Op::Repeat(starts[header]);
            code.push(Instruction { op, inputs: [].into(), outputs: [].into(), guard: None, site });
            spans.push(starts[header] as usize..code.len());
        }
    }
    Some((code, spans))
}
