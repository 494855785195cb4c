//! Buffer resources: their bits, and which part of an access through one is in range.

use crate::{sim::ops::bits::mask, target::AmdProcessor};

/// The generations, as far as their resources differ.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layout {
    BeforeGfx9,
    /// The instruction and the stride choose the check.
    Gfx9,
    /// The resource's `OOB_SELECT` chooses it.
    Gfx10,
    /// Swizzling takes two bits.
    Gfx11,
    /// An address of 57 bits, and 45 for the number of records.
    Wide,
}

/// How an instruction addresses a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Addressing {
    Raw,
    Structured,
    Scalar,
}

impl Layout {
    pub fn of(processor: &AmdProcessor) -> Self {
        match processor.generation() {
            _ if processor.buffer_record_bits > 32 => Self::Wide,
            ..9 => Self::BeforeGfx9,
            9 => Self::Gfx9,
            10 => Self::Gfx10,
            _ => Self::Gfx11,
        }
    }

    /// The low half of a resource, as LLVM makes it.
    pub fn low(self, [base, stride, records]: [u64; 3]) -> u64 {
        if self == Self::Wide { base | records << 57 } else { base & mask(48) | stride << 48 }
    }

    pub fn high(self, [stride, records, flags]: [u64; 3]) -> u64 {
        if self == Self::Wide {
            records >> 7 | stride << 44 | flags << 60
        } else {
            records & mask(32) | flags << 32
        }
    }

    pub fn base(self, low: u64) -> u64 {
        low & mask(if self == Self::Wide { 57 } else { 48 })
    }

    fn stride(self, low: u64, high: u64) -> u64 {
        mask(14) & if self == Self::Wide { high >> 44 } else { low >> 48 }
    }

    fn records(self, low: u64, high: u64) -> u64 {
        if self == Self::Wide { (low >> 57 | high << 7) & mask(45) } else { high & mask(32) }
    }
}

/// An access in equal pieces, each of which is in range or not.
#[derive(Clone, Copy)]
pub struct Pieces {
    pub layout: Layout,
    pub addressing: Addressing,
    pub bytes: u64,
    pub count: u64,
}

/// The halves of a resource, then the index, the lane's offset and the scalar offset, of 32 bits each.
pub type Place = [u64; 5];

impl Pieces {
    /// The bytes from the resource's base.
    pub fn distance(self, [low, high, index, offset, scalar_offset]: Place) -> u64 {
        (index & mask(32)) * self.layout.stride(low, high) + (offset & mask(32)) + (scalar_offset & mask(32))
    }

    /// How many pieces are in range, which are always the first ones, or else what is wrong with the resource.
    pub fn in_range(self, place: Place) -> Result<u64, &'static str> {
        let ([low, high, index, offset, _], layout) = (place, self.layout);
        let (stride, records) = (layout.stride(low, high), layout.records(low, high));
        let fitting = |start: u64, end: u64| (end.saturating_sub(start) / self.bytes).min(self.count);
        let (by_bytes, by_index) =
            (fitting(self.distance(place), records), self.count * u64::from(index < records));
        let is_rearranged = match layout {
            Layout::Wide => high >> 58 != 0,
            Layout::Gfx11 => low >> 62 != 0 || high >> 55 & 1 != 0,
            _ => low >> 63 != 0 || high >> 55 & 1 != 0,
        };
        let count = match (layout, self.addressing) {
            _ if is_rearranged => {
                return Err(
                    "swizzles, scales its stride or adds the lane to the index, which the simulator does not model",
                );
            }
            (Layout::BeforeGfx9, _) | (_, Addressing::Scalar) if stride != 0 => {
                return Err(
                    "has a stride, which the simulator does not model for this instruction and processor",
                );
            }
            (_, Addressing::Scalar) => return Ok(by_bytes),
            // Where an access crosses the end, the last piece that would fit is out of range too.
            (Layout::Wide, _) => {
                return Ok(if by_bytes == self.count { by_bytes } else { by_bytes.saturating_sub(1) });
            }
            (Layout::Gfx9, Addressing::Structured) if stride != 0 => by_index,
            (Layout::BeforeGfx9 | Layout::Gfx9, _) => by_bytes,
            (Layout::Gfx10 | Layout::Gfx11, _) => match high >> 60 & 3 {
                0 => by_index.min(fitting(offset, stride)),
                1 => by_index,
                2 => self.count * u64::from(records != 0),
                _ => by_bytes,
            },
        };
        let format = high >> 32 & if layout <= Layout::Gfx9 { 0xf << 15 } else { 0x7f << 12 };
        match count > 0 && format == 0 {
            true => Err("has no data format, so it is not bound; give it one in its flags, such as 0x27000"),
            false => Ok(count),
        }
    }
}
