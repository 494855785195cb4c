//! Keeps a function's registers few, since each subgroup that runs it holds them all.

use super::{
    instruction::{Instruction, Op, Reg},
    layout::ends_block,
};
use std::{collections::HashMap, ops::Range};

fn reads(instruction: &Instruction) -> impl Iterator<Item = Reg> {
    instruction.inputs.iter().chain(&instruction.guard).copied().filter(|reg| !reg.is_constant())
}

/// Drops what is computed and never read. Code is mostly written before its uses, so one pass backwards finds it.
pub fn drop_unused(blocks: &mut [Vec<Instruction>], registers: usize) {
    let mut readers = vec![0_u32; registers];
    blocks.iter().flatten().flat_map(reads).for_each(|reg| readers[reg.number()] += 1);
    for block in blocks.iter_mut().rev() {
        block.reverse();
        block.retain(|instruction| {
            let is_unused = matches!(instruction.op, Op::Compute(_) | Op::Copy)
                && instruction.outputs.iter().all(|reg| readers[reg.number()] == 0);
            reads(instruction).for_each(|reg| readers[reg.number()] -= u32::from(is_unused));
            !is_unused
        });
        block.reverse();
    }
}

/// Lets an instruction write a variable itself, where its results are only copied there at once.
pub fn skip_copies(blocks: &mut [Vec<Instruction>], registers: usize) {
    let mut mentions = vec![0_u32; registers];
    for instruction in blocks.iter().flatten() {
        reads(instruction)
            .chain(instruction.outputs.iter().copied())
            .for_each(|reg| mentions[reg.number()] += 1);
    }
    for block in blocks {
        block.dedup_by(|copy, last| {
            let is_needless = matches!(copy.op, Op::Copy)
                && (&copy.inputs, copy.guard) == (&last.outputs, last.guard)
                && copy.inputs.iter().all(|reg| mentions[reg.number()] == 2);
            if is_needless {
                last.outputs = copy.outputs.clone();
            }
            is_needless
        });
    }
}

/// The positions in the code between which a register may hold a value.
#[derive(Clone, Copy)]
struct Life {
    first: usize,
    last: usize,
    block: usize,
    /// The guard of its first write.
    guard: Option<Reg>,
    /// Whether its value may come from outside one run of one block.
    crosses_blocks: bool,
}

fn lives(code: &[Instruction], parameters: &[Reg], registers: usize) -> Vec<Option<Life>> {
    let (mut lives, mut block) = (vec![None::<Life>; registers], 0);
    for parameter in parameters {
        lives[parameter.number()] =
            Some(Life { first: 0, last: 0, block, guard: None, crosses_blocks: true });
    }
    for (position, instruction) in code.iter().enumerate() {
        let guard = instruction.guard;
        let outputs = instruction.outputs.iter().map(|&reg| (reg, false));
        for (reg, is_read) in reads(instruction).map(|reg| (reg, true)).chain(outputs) {
            let new = Life { first: position, last: position, block, guard, crosses_blocks: is_read };
            let life = lives[reg.number()].get_or_insert(new);
            life.last = position;
            // The lanes that a guard left out still hold an earlier value.
            life.crosses_blocks |= life.block != block || life.guard.is_some() && life.guard != guard;
        }
        block += usize::from(ends_block(instruction));
    }
    lives
}

/// Gives registers of one width that are never needed together one number, and returns how many are left. Lanes
/// have a column each, and all follow the code's order, so it does not matter which of them run when.
pub fn recycle(
    code: &mut [Instruction],
    parameters: &mut [Reg],
    widths: &[u32],
    loops: &[Range<usize>],
) -> usize {
    // Inner loops come first, so the outermost one around a position wins.
    let mut around: Vec<_> = (0..code.len()).map(|position| (position, position)).collect();
    let mut outermost_start = usize::MAX;
    for span in loops.iter().rev() {
        if span.end <= outermost_start {
            outermost_start = span.start;
            around[span.clone()].fill((span.start, span.end - 1));
        }
    }
    let (mut born, mut dying) = (vec![Vec::new(); code.len()], vec![Vec::new(); code.len()]);
    for (reg, life) in lives(code, parameters, widths.len()).into_iter().enumerate() {
        let Some(Life { first, last, crosses_blocks, .. }) = life else { continue };
        let (first, last) = if crosses_blocks { (around[first].0, around[last].1) } else { (first, last) };
        born[first].push(reg);
        dying[last].push(reg);
    }

    let (mut numbers, mut free, mut count) = (vec![0; widths.len()], HashMap::<u32, Vec<u32>>::new(), 0);
    for (born, dying) in born.into_iter().zip(dying) {
        for reg in born {
            numbers[reg] = free.get_mut(&widths[reg]).and_then(Vec::pop).unwrap_or_else(|| {
                count += 1;
                count - 1
            });
        }
        dying.into_iter().for_each(|reg| free.entry(widths[reg]).or_default().push(numbers[reg]));
    }
    let mentions = code.iter_mut().flat_map(|Instruction { inputs, outputs, guard, .. }| {
        inputs.iter_mut().chain(outputs.iter_mut()).chain(guard)
    });
    for reg in mentions.chain(parameters).filter(|reg| !reg.is_constant()) {
        *reg = Reg(numbers[reg.number()]);
    }
    count as usize
}
