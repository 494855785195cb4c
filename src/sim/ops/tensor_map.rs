//! A tensor map's rules, and which bytes a copy through it moves. NVIDIA keeps a map's bits secret, so these are the
//! simulator's own. The rules are those that `cuda.h` gives for `cuTensorMapEncodeTiled`.

use super::bits::from_bytes;
use crate::target::{MapFill, MapSwizzle};
use std::ops::Range;

pub const MAP_BYTES: usize = 128;
pub const MAP_ALIGNMENT: u64 = 64;
/// What a swizzle moves, and what addresses and sizes are multiples of.
pub const UNIT: u64 = 16;
const MOST_DIMENSIONS: usize = 5;

/// In the order of `tensormap.replace`'s numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
pub enum MapElement {
    U8,
    U16,
    U32,
    S32,
    U64,
    S64,
    F16,
    F32,
    F32Flushed,
    F64,
    Bf16,
}

impl MapElement {
    pub fn bytes(self) -> u64 {
        match self {
            Self::U8 => 1,
            Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::U32 | Self::S32 | Self::F32 | Self::F32Flushed => 4,
            Self::U64 | Self::S64 | Self::F64 => 8,
        }
    }

    fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F32Flushed | Self::F64 | Self::Bf16)
    }
}

/// What `tensormap.replace` can set. A map of zeros has each at its usual value.
#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Field {
    GlobalAddress,
    /// Less one.
    Rank,
    Elemtype,
    InterleaveLayout,
    SwizzleMode,
    SwizzleAtomicity,
    FillMode,
    GlobalDim,
    GlobalStride,
    BoxDim,
    ElementStride,
}

impl Field {
    /// For how many dimensions it has a value.
    pub fn count(self) -> usize {
        match self {
            Self::GlobalDim | Self::BoxDim | Self::ElementStride | Self::GlobalStride => MOST_DIMENSIONS,
            _ => 1,
        }
    }

    pub fn place(self, dimension: usize) -> Range<usize> {
        let (start, bytes) = match self {
            Self::GlobalAddress => (0, 8),
            Self::GlobalStride => (8, 8),
            Self::GlobalDim => (48, 4),
            Self::BoxDim => (68, 4),
            Self::ElementStride => (88, 4),
            Self::Rank => (108, 4),
            Self::Elemtype => (112, 2),
            Self::InterleaveLayout => (114, 2),
            Self::SwizzleMode => (116, 2),
            Self::SwizzleAtomicity => (118, 2),
            Self::FillMode => (120, 2),
        };
        start + bytes * dimension..start + bytes * (dimension + 1)
    }
}

/// With their modes and their atomicities.
const SWIZZLES: [(MapSwizzle, [u64; 2]); 6] = [
    (MapSwizzle::None, [0, 0]),
    (MapSwizzle::Bytes32, [1, 0]),
    (MapSwizzle::Bytes64, [2, 0]),
    (MapSwizzle::Bytes128, [3, 0]),
    (MapSwizzle::Bytes128By32, [3, 1]),
    (MapSwizzle::Bytes128By64, [3, 3]),
];

/// Where a swizzle puts the byte of this address. `first_line` is the line of 128 bytes at which its pattern starts.
pub fn swizzled(swizzle: MapSwizzle, address: u64, first_line: u64) -> u64 {
    let (lines, unit) = match swizzle {
        MapSwizzle::None => (1, UNIT),
        MapSwizzle::Bytes32 => (2, UNIT),
        MapSwizzle::Bytes64 => (4, UNIT),
        MapSwizzle::Bytes128 => (8, UNIT),
        MapSwizzle::Bytes128By32 => (4, 32),
        MapSwizzle::Bytes128By64 => (2, 64),
    };
    address ^ ((address >> 7).wrapping_sub(first_line) % lines * unit)
}

#[derive(Clone, Copy, Debug)]
pub struct Dimension {
    pub size: u64,
    /// In bytes.
    pub stride: u64,
    pub box_size: u64,
    pub step: u64,
}

#[derive(Clone, Debug)]
pub struct Tensor {
    pub address: u64,
    pub element: MapElement,
    /// The fastest first.
    pub dimensions: Vec<Dimension>,
    pub swizzle: MapSwizzle,
    pub fill: MapFill,
}

/// The part of one line of a box that is in the tensor.
pub struct Piece {
    /// In the box, before the swizzle.
    pub offset: u64,
    pub address: u64,
    pub bytes: u64,
}

impl Tensor {
    pub fn encode(&self) -> [u8; MAP_BYTES] {
        let mut bytes = [0; MAP_BYTES];
        let mut set = |field: Field, dimension: usize, value: u64| {
            bytes[field.place(dimension)]
                .iter_mut()
                .zip(value.to_le_bytes())
                .for_each(|(to, from)| *to = from)
        };
        set(Field::GlobalAddress, 0, self.address);
        set(Field::Rank, 0, self.dimensions.len() as u64 - 1);
        set(Field::Elemtype, 0, self.element as u64);
        set(Field::FillMode, 0, (self.fill == MapFill::Nan).into());
        for (_, [mode, atomicity]) in SWIZZLES.into_iter().filter(|it| it.0 == self.swizzle) {
            set(Field::SwizzleMode, 0, mode);
            set(Field::SwizzleAtomicity, 0, atomicity);
        }
        for (index, dimension) in self.dimensions.iter().enumerate() {
            set(Field::GlobalDim, index, dimension.size);
            set(Field::BoxDim, index, dimension.box_size);
            set(Field::ElementStride, index, dimension.step);
            index
                .checked_sub(1)
                .into_iter()
                .for_each(|index| set(Field::GlobalStride, index, dimension.stride));
        }
        bytes
    }

    /// It also checks the rules.
    pub fn decode(bytes: &[u8]) -> Result<Self, String> {
        let get = |field: Field, dimension: usize| from_bytes(&bytes[field.place(dimension)]);
        let (rank, code) = (get(Field::Rank, 0) as usize + 1, get(Field::Elemtype, 0));
        if rank > MOST_DIMENSIONS || get(Field::BoxDim, 0) == 0 || get(Field::FillMode, 0) > 1 {
            return Err("these bytes are none; pass a tensor map as the argument".into());
        } else if get(Field::InterleaveLayout, 0) != 0 {
            return Err("the simulator does not know interleaved layouts".into());
        }
        let element = MapElement::from_repr(code as usize).ok_or_else(|| {
            format!("the simulator does not know the element type {code}, nor any tf32 or packed one")
        })?;
        let codes = [Field::SwizzleMode, Field::SwizzleAtomicity].map(|field| get(field, 0));
        let (swizzle, _) = SWIZZLES.into_iter().find(|it| it.1 == codes).ok_or_else(|| {
            format!(
                "the simulator does not know the swizzle mode {} with the atomicity {}",
                codes[0], codes[1]
            )
        })?;
        let dimension = |index: usize| Dimension {
            size: get(Field::GlobalDim, index),
            stride: index.checked_sub(1).map_or(element.bytes(), |index| get(Field::GlobalStride, index)),
            box_size: get(Field::BoxDim, index),
            step: get(Field::ElementStride, index),
        };
        let fill = if get(Field::FillMode, 0) == 0 { MapFill::Zero } else { MapFill::Nan };
        let (address, dimensions) = (get(Field::GlobalAddress, 0), (0..rank).map(dimension).collect());
        let tensor = Self { address, element, dimensions, swizzle, fill };
        tensor.check().map(|()| tensor)
    }

    /// Messages count dimensions from the slowest, as a shape does.
    pub fn check(&self) -> Result<(), String> {
        let rank = self.dimensions.len();
        if !(1..=MOST_DIMENSIONS).contains(&rank) {
            return Err(format!("it has {rank} dimensions, and may have 1 to {MOST_DIMENSIONS}"));
        } else if !self.address.is_multiple_of(UNIT) {
            return Err(format!("its address {:#x} is no multiple of {UNIT}", self.address));
        }
        for (number, it) in self.dimensions.iter().rev().enumerate() {
            for (what, value, most) in
                [("size", it.size, 1 << 31), ("box", it.box_size, 256), ("step", it.step, 8)]
            {
                if !(1..=most).contains(&value) {
                    return Err(format!(
                        "its {what} in dimension {number} is {value}, and must be from 1 to {most}"
                    ));
                }
            }
            if number + 1 < rank && (!it.stride.is_multiple_of(UNIT) || it.stride >= 1 << 40) {
                return Err(format!(
                    "its stride in dimension {number} is {} bytes, and must be a multiple of {UNIT} below 2^40; pad the lines",
                    it.stride
                ));
            }
        }
        match (self.line_bytes(), self.swizzle.span()) {
            (line, _) if !line.is_multiple_of(UNIT) => {
                Err(format!("a line of its box has {line} bytes, which is no multiple of {UNIT}"))
            }
            (line, Some(span)) if line > span.into() => {
                Err(format!("a line of its box has {line} bytes, and its swizzle allows {span} at most"))
            }
            _ if self.fill == MapFill::Nan && !self.element.is_float() => {
                Err("only floats of 16 bits or more can be filled with NaN".into())
            }
            _ => Ok(()),
        }
    }

    pub fn line_bytes(&self) -> u64 {
        self.dimensions[0].box_size * self.element.bytes()
    }

    /// The step of the fastest dimension counts for nothing.
    fn counts(&self) -> impl Iterator<Item = u64> {
        self.dimensions[1..].iter().map(|it| it.box_size.div_ceil(it.step))
    }

    pub fn box_bytes(&self) -> u64 {
        self.line_bytes() * self.counts().product::<u64>()
    }

    /// A box of what lies beyond the edge. The bits of the NaN are one in each type of float.
    pub fn filling(&self) -> Vec<u8> {
        let pair = if self.fill == MapFill::Nan { [0xf7, 0x7f] } else { [0; 2] };
        pair.repeat(self.box_bytes() as usize / 2)
    }

    /// For the box that starts at these coordinates, of which the fastest comes first.
    pub fn pieces(&self, corner: &[i64]) -> Result<Vec<Piece>, String> {
        let (Dimension { size, box_size, .. }, element) = (self.dimensions[0], self.element.bytes());
        if corner.len() != self.dimensions.len() {
            return Err(format!(
                "it has {} dimensions, and the copy {}",
                self.dimensions.len(),
                corner.len()
            ));
        } else if corner[0] * element as i64 % UNIT as i64 != 0 {
            return Err(format!(
                "the box starts at element {} of a line, which is no multiple of {UNIT} bytes",
                corner[0]
            ));
        } else if let Some(span) = self.swizzle.span().filter(|&span| self.line_bytes() < span.into()) {
            return Err(format!(
                "no manual says how lines of fewer than {span} bytes lie in its swizzle; widen the box"
            ));
        }
        let (first, end) = (corner[0].max(0), (corner[0] + box_size as i64).min(size as i64));
        let piece = |line: u64| {
            let (mut rest, mut address) = (line, self.address.wrapping_add(first as u64 * element));
            for ((it, count), start) in self.dimensions[1..].iter().zip(self.counts()).zip(&corner[1..]) {
                let index =
                    u64::try_from(start + (rest % count * it.step) as i64).ok().filter(|&at| at < it.size)?;
                (rest, address) = (rest / count, address.wrapping_add(index.wrapping_mul(it.stride)));
            }
            let offset = line * self.line_bytes() + (first - corner[0]) as u64 * element;
            Some(Piece { offset, address, bytes: (end - first) as u64 * element })
        };
        Ok((0..self.counts().product()).filter(|_| first < end).filter_map(piece).collect())
    }
}
