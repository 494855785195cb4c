//! Layouts from AMD's ISA manuals and ROCm/amd_matrix_instruction_calculator.

use super::layout::{Digit::*, Layout};

/// At most 16 bytes of a lane are neighbours along K, but floats of 4 and 6 bits all are.
pub fn mfma_factor(lines: usize, k: usize, blocks: usize, bits: u32) -> Layout {
    let groups = 64 / (lines * blocks);
    let run = if bits == 8 { 16.min(k / groups) } else { k / groups };
    Layout::new(
        &[Row(lines, 1), Block(blocks, 1), Column(groups, run)],
        &[Column(run, 1), Column(k / (groups * run), groups * run)],
    )
}

/// One scale in each lane, for 32 elements along K.
pub fn mfma_scales(lines: usize) -> Layout {
    Layout::new(&[Row(lines, 1), Column(64 / lines, 1)], &[])
}

pub fn mfma_sum(size: usize, blocks: usize, bits: u32) -> Layout {
    let run = if bits == 64 { 1 } else { 4 };
    let groups = (64 / size).min(size / run);
    let side_by_side = 64 / (size * groups);
    Layout::new(
        &[Column(size, 1), Block(side_by_side, 1), Row(groups, run)],
        &[Row(run, 1), Row(size / (groups * run), groups * run), Block(blocks / side_by_side, side_by_side)],
    )
}

/// Each further 16 lanes must hold the same.
pub fn rdna3_factor() -> Layout {
    Layout::new(&[Row(16, 1)], &[Column(16, 1)])
}

pub fn rdna3_sum(lanes: usize) -> Layout {
    Layout::new(&[Column(16, 1), Row(lanes / 16, 1)], &[Row(256 / lanes, lanes / 16)])
}

/// From gfx12 on. In wave64 the upper lanes take the second half of the registers, if there are two.
pub fn rdna4_factor(k: usize, bits: u32, lanes: usize) -> Layout {
    let run = if (k, bits) == (16, 16) { 4 } else { 8.min(k / 2) };
    let mut layout =
        Layout::new(&[Row(16, 1), Column(2, run)], &[Column(run, 1), Column(k / (2 * run), 2 * run)]);
    if lanes == 64 && k / 2 * bits as usize > 32 {
        halve(&mut layout);
    }
    layout
}

pub fn rdna4_sum(lanes: usize) -> Layout {
    let mut layout = Layout::new(&[Column(16, 1), Row(2, 8)], &[Row(8, 1)]);
    if lanes == 64 {
        halve(&mut layout);
    }
    layout
}

/// Moves the second half of each lane's slots to as many further lanes.
pub fn halve(layout: &mut Layout) {
    let half = layout.slots.len() / 2;
    let upper: Vec<usize> = layout.lanes.iter().map(|place| place + layout.slots[half]).collect();
    layout.lanes.extend(upper);
    layout.slots.truncate(half);
}
