//! Copying and filling elements that lie at any strides, in few calls of a device.

use crate::run::{
    error::RunError,
    queue::{Lines, Queue, Word},
};
use std::ops::Range;

/// The most that both vendors take.
const MAX_PITCH: u64 = i32::MAX as u64;

/// Elements on the host or on a device.
#[derive(Clone, Debug)]
pub struct Strided {
    /// Of the first.
    pub address: u64,
    pub element_bytes: u64,
    pub shape: Vec<u64>,
    /// In elements.
    pub strides: Vec<i64>,
}

pub fn row_major(shape: &[u64]) -> Vec<u64> {
    let inner = |first: usize| shape[first..].iter().fold(1, |all: u64, &size| all.saturating_mul(size));
    (1..=shape.len()).map(inner).collect()
}

impl Strided {
    pub fn dense(address: u64, element_bytes: u64, shape: &[u64]) -> Self {
        let strides = row_major(shape).into_iter().map(u64::cast_signed).collect();
        Self { address, element_bytes, shape: shape.into(), strides }
    }

    /// The bytes of its elements.
    pub fn bytes(&self) -> u64 {
        self.shape.iter().fold(self.element_bytes, |all, &size| all.saturating_mul(size))
    }

    /// From its lowest byte to its highest.
    pub fn span(&self) -> Range<u64> {
        if self.shape.contains(&0) {
            return self.address..self.address;
        }
        let mut span = self.address..self.address.saturating_add(self.element_bytes);
        for (&size, &stride) in self.shape.iter().zip(&self.strides) {
            let reach = (size - 1).saturating_mul(stride.unsigned_abs()).saturating_mul(self.element_bytes);
            match stride < 0 {
                true => span.start = span.start.saturating_sub(reach),
                false => span.end = span.end.saturating_add(reach),
            }
        }
        span
    }

    /// The address of each element, in row-major order.
    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        (0..self.bytes() / self.element_bytes).map(move |mut number| {
            self.shape.iter().zip(&self.strides).rfold(self.address, |address, (&size, &stride)| {
                let index = number % size;
                number /= size;
                address.wrapping_add_signed((index * self.element_bytes).cast_signed() * stride)
            })
        })
    }

    pub fn is_row_major(&self) -> bool {
        let mut dimensions = self.shape.iter().zip(&self.strides).zip(row_major(&self.shape));
        self.bytes() == 0
            || dimensions.all(|((&size, &stride), dense)| size == 1 || stride.cast_unsigned() == dense)
    }
}

/// A dimension's size, and its steps in bytes at the destination and at the source.
type Dimension = (u64, [i64; 2]);

/// The bytes that lie together on both sides, the dimension of one call's lines, and the others.
fn plan(to: &Strided, from: &Strided) -> (u64, Dimension, Vec<Dimension>) {
    let steps = |index: usize| {
        [to, from].map(|side| side.strides[index].wrapping_mul(side.element_bytes.cast_signed()))
    };
    let mut outer: Vec<Dimension> =
        (0..to.shape.len()).map(|index| (to.shape[index], steps(index))).collect();
    outer.retain(|&(size, _)| size > 1);
    let mut width = to.element_bytes;
    while let Some(index) = outer.iter().position(|&(_, steps)| steps == [width.cast_signed(); 2]) {
        width *= outer.remove(index).0;
    }
    let has_pitches = |index: &usize| {
        outer[*index].1.iter().all(|step| (width..=MAX_PITCH).contains(&step.cast_unsigned()))
    };
    let longest = (0..outer.len()).filter(has_pitches).max_by_key(|&index| outer[index].0);
    (width, longest.map_or((1, [width.cast_signed(); 2]), |index| outer.remove(index)), outer)
}

/// Copies between elements of one shape and size, through a temporary where they overlap.
///
/// # Safety
/// Both must be there until the next wait.
pub unsafe fn copy(queue: &dyn Queue, to: &Strided, from: &Strided) -> Result<(), RunError> {
    let (written, read) = (to.span(), from.span());
    // SAFETY: the caller's promise, and the temporary is apart from both.
    unsafe {
        match written.start < read.end && read.start < written.end {
            true => through_temporary(queue, to, |temporary| copy_apart(queue, temporary, from)),
            false => copy_apart(queue, to, from),
        }
    }
}

/// # Safety
/// Both must be there for this call.
pub unsafe fn copy_and_wait(queue: &dyn Queue, to: &Strided, from: &Strided) -> Result<(), RunError> {
    // SAFETY: the wait follows, whatever became of the copy.
    unsafe { copy(queue, to, from) }.and(queue.wait())
}

/// # Safety
/// As for [`copy`], and they must not overlap.
unsafe fn copy_apart(queue: &dyn Queue, to: &Strided, from: &Strided) -> Result<(), RunError> {
    if to.bytes() == 0 {
        return Ok(());
    }
    let (width, (height, pitches), outer) = plan(to, from);
    // Where each call starts.
    let [written, read] = [(0, to.address), (1, from.address)].map(|(side, address): (usize, u64)| Strided {
        address,
        element_bytes: 1,
        shape: outer.iter().map(|&(size, _)| size).collect(),
        strides: outer.iter().map(|&(_, steps)| steps[side]).collect(),
    });
    let [to_pitch, from_pitch] = pitches.map(i64::cast_unsigned);
    for (to, from) in written.addresses().zip(read.addresses()) {
        let (to, from) = (Lines { address: to, pitch: to_pitch }, Lines { address: from, pitch: from_pitch });
        // SAFETY: the caller's promise.
        unsafe { queue.copy(to, from, width, height) }?;
    }
    Ok(())
}

/// # Safety
/// `to` must be there until the next wait.
unsafe fn through_temporary(
    queue: &dyn Queue,
    to: &Strided,
    write: impl FnOnce(&Strided) -> Result<(), RunError>,
) -> Result<(), RunError> {
    const NAME: &str = "the temporary of a copy";
    let temporary = Strided::dense(queue.allocate(to.bytes(), NAME)?, to.element_bytes, &to.shape);
    // SAFETY: the caller's promise, and the temporary is this function's own.
    unsafe {
        let result = write(&temporary).and_then(|()| copy_apart(queue, to, &temporary));
        result.and(queue.free(temporary.address, NAME))
    }
}

/// Sets each element to `element`.
///
/// # Safety
/// `to` must be on the device, and there until the next wait.
pub unsafe fn fill(queue: &dyn Queue, to: &Strided, element: &[u8]) -> Result<(), RunError> {
    let (bytes, size) = (to.bytes(), element.len() as u64);
    let is_repeated =
        |unit: usize| element.chunks(unit).all(|part| part.len() == unit && part == &element[..unit]);
    // SAFETY: the caller's promise. Each call stays within the bytes of `to`.
    unsafe {
        match *element {
            _ if bytes == 0 => Ok(()),
            _ if !to.is_row_major() => {
                through_temporary(queue, to, |temporary| fill(queue, temporary, element))
            }
            [a, b, c, d, ..] if is_repeated(4) => {
                queue.fill(to.address, Word::Whole(u32::from_le_bytes([a, b, c, d])), bytes / 4)
            }
            [a, b, ..] if is_repeated(2) => {
                queue.fill(to.address, Word::Half(u16::from_le_bytes([a, b])), bytes / 2)
            }
            [a, ..] if is_repeated(1) => queue.fill(to.address, Word::Byte(a), bytes),
            // No vendor fills with wider words, so the first element is doubled until it covers all.
            _ => {
                (to.address..)
                    .zip(element)
                    .try_for_each(|(at, &byte)| queue.fill(at, Word::Byte(byte), 1))?;
                let lengths = std::iter::successors(Some(size), |done| done.checked_mul(2));
                lengths.take_while(|&done| done < bytes).try_for_each(|done| {
                    let [to, from] =
                        [to.address + done, to.address].map(|address| Lines { address, pitch: done });
                    queue.copy(to, from, done.min(bytes - done), 1)
                })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_takes_the_widest_run_and_then_the_longest_dimension_that_has_pitches() {
        let dense = Strided::dense(0, 4, &[3, 100, 8]);
        let with = |strides: [i64; 3]| plan(&dense, &Strided { strides: strides.into(), ..dense.clone() });
        assert_eq!(with([800, 8, 1]), (9600, (1, [9600; 2]), vec![]));
        assert_eq!(with([1000, 10, 1]), (32, (100, [32, 40]), vec![(3, [3200, 4000])]));
        assert_eq!(with([8, 0, 1]), (32, (3, [3200, 32]), vec![(100, [32, 0])]));
    }
}
