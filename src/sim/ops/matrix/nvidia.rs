//! Layouts from the PTX ISA's "Matrix Fragments" sections.

use super::layout::{Digit::*, Layout};

/// The way in which a factor's neighbouring elements run: along K for a `.row` A and a `.col` B.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Along {
    K,
    Lines,
}

/// For `mma`: four lanes share a line, with a register of neighbours each.
pub fn factor(lines: usize, k: usize, bits: u32) -> Layout {
    let packed = (32 / bits as usize).max(1);
    Layout::new(
        &[Column(4, packed), Row(8, 1)],
        &[Column(packed, 1), Row(lines / 8, 8), Column(k / (4 * packed), 4 * packed)],
    )
}

pub fn sum(m: usize, n: usize) -> Layout {
    Layout::new(&[Column(4, 2), Row(8, 1)], &[Column(2, 1), Row(m / 8, 8), Column(n / 8, 8)])
}

/// `mma.m8n8k4` on halves makes four products, each in a pair of quads.
pub fn quad_pair_factor(along: Along) -> Layout {
    match along {
        Along::K => Layout::new(&[Row(4, 1), Block(4, 1), Row(2, 4)], &[Column(4, 1)]),
        Along::Lines => Layout::new(&[Column(4, 1), Block(4, 1), Row(2, 4)], &[Row(4, 1)]),
    }
}

pub fn quad_pair_sum(bits: u32) -> Layout {
    match bits {
        16 => Layout::new(&[Row(4, 1), Block(4, 1), Row(2, 4)], &[Column(8, 1)]),
        _ => Layout::new(
            &[Row(2, 1), Column(2, 2), Block(4, 1), Row(2, 4)],
            &[Column(2, 1), Row(2, 2), Column(2, 4)],
        ),
    }
}

/// NVIDIA does not say where `wmma` keeps an element. The two orders differ here, so that a fragment which is loaded
/// in one and multiplied in the other gives a wrong result.
pub fn opaque_factor(lines: usize, k: usize, bits: u32, along: Along) -> Layout {
    let mut layout = factor(lines, k, bits);
    if along == Along::Lines {
        layout.lanes.rotate_left(5);
    }
    layout
}

/// The 8 by 8 matrices of `ldmatrix` and `stmatrix` in memory: a lane addresses a row.
pub fn rows_in_memory(count: usize) -> Layout {
    Layout::new(&[Row(8, 1), Block(count, 1)], &[Column(8, 1)])
}

/// The same matrices, one in each register.
pub fn tiles(count: usize) -> Layout {
    Layout::new(&[Column(4, 2), Row(8, 1)], &[Column(2, 1), Block(count, 1)])
}

pub fn transposed_tiles(count: usize) -> Layout {
    Layout::new(&[Row(4, 2), Column(8, 1)], &[Row(2, 1), Block(count, 1)])
}

/// Blackwell's matrices of bytes, which are always transposed. In memory each has 8 or 16 rows of 16.
pub fn rows_of_bytes(rows: usize, count: usize) -> Layout {
    Layout::new(&[Row(rows, 1), Block(count, 1)], &[Column(16, 1)])
}

pub fn transposed_bytes(rows: usize, count: usize) -> Layout {
    Layout::new(&[Row(4, rows / 4), Column(8, 1)], &[Row(rows / 4, 1), Column(2, 8), Block(count, 1)])
}
