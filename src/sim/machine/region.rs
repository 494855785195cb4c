//! A range of addresses with its bytes, which a thread of the host has for itself, shares, or has a copy of.

use super::global::Name;
use crate::sim::fault::Stop;
use std::ops::Range;

pub struct Region<'a> {
    pub address: u64,
    pub bytes: Bytes<'a>,
    pub name: Name<'a>,
    pub is_constant: bool,
}

pub enum Bytes<'a> {
    Own(&'a mut [u8]),
    /// Other threads of the host read them too.
    Lent(&'a [u8]),
    Draft(&'a mut Draft),
}

impl<'a> Region<'a> {
    #[inline(always)]
    pub fn new(address: u64, bytes: &'a mut [u8], name: Name<'a>, is_constant: bool) -> Self {
        Self { address, bytes: Bytes::Own(bytes), name, is_constant }
    }

    #[inline(always)]
    pub fn size(&self) -> u64 {
        self.bytes.all().len() as u64
    }

    #[inline(always)]
    pub fn reborrow(&mut self) -> Region<'_> {
        let bytes = match &mut self.bytes {
            Bytes::Own(bytes) => Bytes::Own(bytes),
            Bytes::Lent(bytes) => Bytes::Lent(bytes),
            Bytes::Draft(draft) => Bytes::Draft(draft),
        };
        Region { bytes, ..*self }
    }
}

impl<'a> Bytes<'a> {
    /// Not for a kernel's eyes, since a draft would not know.
    #[inline(always)]
    pub fn all(&self) -> &[u8] {
        match self {
            Self::Own(bytes) => bytes,
            Self::Lent(bytes) => bytes,
            Self::Draft(draft) => &draft.bytes,
        }
    }

    /// All of them, for reading some parts.
    #[inline(always)]
    pub fn read(self, parts: impl IntoIterator<Item = Range<usize>>) -> &'a [u8] {
        match self {
            Self::Own(bytes) => bytes,
            Self::Lent(bytes) => bytes,
            Self::Draft(draft) => {
                mark(&mut draft.read, parts);
                &draft.bytes
            }
        }
    }

    /// All of them, for reading and changing some parts.
    #[inline(always)]
    pub fn write(self, parts: impl IntoIterator<Item = Range<usize>>) -> Result<&'a mut [u8], Stop> {
        match self {
            Self::Own(bytes) => Ok(bytes),
            // No user sees this: the clusters run again, in order.
            Self::Lent(_) => Err(Stop::misuse("a write to lent memory")),
            Self::Draft(draft) => {
                mark(&mut draft.written, parts);
                Ok(&mut draft.bytes)
            }
        }
    }
}

const WORD_BITS: usize = u64::BITS as usize;

/// A copy of a region, with a bit for each byte that was read or written.
pub struct Draft {
    bytes: Vec<u8>,
    read: Vec<u64>,
    written: Vec<u64>,
}

fn mark(words: &mut [u64], parts: impl IntoIterator<Item = Range<usize>>) {
    for Range { mut start, end } in parts {
        while start < end {
            let (first, count) = (start % WORD_BITS, (end - start).min(WORD_BITS - start % WORD_BITS));
            words[start / WORD_BITS] |= u64::MAX >> (WORD_BITS - count) << first;
            start += count;
        }
    }
}

impl Draft {
    pub fn of(bytes: &[u8]) -> Self {
        let words = bytes.len().div_ceil(WORD_BITS);
        Self { bytes: bytes.into(), read: vec![0; words], written: vec![0; words] }
    }

    /// Takes over what another draft of the same bytes did. `None` if either wrote what the other reached.
    pub fn merge(mut self, other: Self) -> Option<Self> {
        for (index, (&read, &written)) in other.read.iter().zip(&other.written).enumerate() {
            if written & (self.read[index] | self.written[index]) | read & self.written[index] != 0 {
                return None;
            }
            self.read[index] |= read;
            self.written[index] |= written;
            let (start, mut rest) = (index * WORD_BITS, written);
            while rest != 0 {
                let first = rest.trailing_zeros() as usize;
                let run = start + first..start + first + (rest >> first).trailing_ones() as usize;
                self.bytes[run.clone()].copy_from_slice(&other.bytes[run]);
                // The carry clears the lowest run of ones.
                rest &= rest.wrapping_add(1 << first);
            }
        }
        Some(self)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draft(read: Range<usize>, written: Range<usize>, byte: u8) -> Draft {
        let mut draft = Draft::of(&[0; 200]);
        Bytes::Draft(&mut draft).read([read]);
        Bytes::Draft(&mut draft).write([written.clone()]).ok().unwrap()[written].fill(byte);
        draft
    }

    #[test]
    fn drafts_merge_unless_one_wrote_a_byte_that_another_reached() {
        let two = || draft(0..3, 3..61, 1).merge(draft(0..3, 61..199, 2)).unwrap();
        assert_eq!(two().bytes(), [&[0; 3][..], &[1; 58], &[2; 138], &[0]].concat());
        assert!(two().merge(draft(199..200, 199..200, 3)).is_some());
        for (read, written) in [(198..199, 0..0), (0..0, 2..3), (0..0, 128..129)] {
            assert!(two().merge(draft(read, written, 3)).is_none());
        }
    }
}
