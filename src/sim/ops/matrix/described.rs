//! Products whose factors are in shared memory, where descriptors say: `wgmma` and `tcgen05.mma`.

use super::multiply::{Element, Sum, accumulate};
use crate::{
    sim::{
        code::work::{Factor, Kind, Major, Product, Scalar},
        ops::{
            bits::{from_bytes, mask},
            float::{Float, Nans},
            format::Format,
            tensor_map::{UNIT, swizzled},
        },
    },
    target::MapSwizzle,
};

/// Of each line of a factor, in one instruction.
pub const DEPTH_BYTES: usize = 32;

impl Scalar {
    pub fn element(self) -> Element {
        let float = |format| Element::Float(Float { nans: Nans::Canonical, ..Float::of(format) });
        match self {
            Self::F16 => float(Format::F16),
            Self::Bf16 => float(Format::BF16),
            Self::F32 => float(Format::F32),
            Self::E4m3 => float(Format::E4M3),
            Self::E5m2 => float(Format::E5M2),
            Self::Tf32 => Element::Tf32,
            Self::S8 => Element::Signed(8),
            Self::U8 => Element::Unsigned(8),
            Self::S32 => Element::Signed(32),
        }
    }

    pub fn bytes(self) -> usize {
        self.element().bits() as usize / 8
    }
}

/// A shared memory descriptor.
#[derive(Clone, Copy)]
pub struct Descriptor {
    pub start: u64,
    leading: u64,
    stride: u64,
    swizzle: MapSwizzle,
    first_line: u64,
}

impl Descriptor {
    fn new(bits: u64, swizzle: MapSwizzle) -> Self {
        let [start, leading, stride] = [0, 16, 32].map(|shift| (bits >> shift & mask(14)) * UNIT);
        Self { start, leading, stride, swizzle, first_line: bits >> 49 & 7 }
    }

    pub fn of_hopper(bits: u64) -> Self {
        use MapSwizzle::*;
        Self::new(bits, [None, Bytes128, Bytes64, Bytes32][(bits >> 62) as usize])
    }

    pub fn of_blackwell(bits: u64, factor: Factor) -> Result<Self, String> {
        let swizzle = match bits >> 61 {
            _ if bits >> 46 & 7 != 1 || bits >> 53 & 0xff != 0 => {
                return Err(format!(
                    "the descriptor {bits:#x} must have 1 in bits 46 to 48, and 0 in bits 53 to 60"
                ));
            }
            _ if bits >> 52 & 1 == 1 => {
                return Err("the simulator does not know absolute leading addresses".into());
            }
            0 => MapSwizzle::None,
            1 => MapSwizzle::Bytes128By32,
            2 => MapSwizzle::Bytes128,
            4 => MapSwizzle::Bytes64,
            6 => MapSwizzle::Bytes32,
            mode => return Err(format!("a descriptor has no swizzle mode {mode}")),
        };
        match (
            factor.major == Major::Lines && factor.scalar == Scalar::Tf32,
            swizzle == MapSwizzle::Bytes128By32,
        ) {
            (true, true) | (false, false) => Ok(Self::new(bits, swizzle)),
            _ => {
                Err("the swizzle in units of 32 bytes is for a transposed tf32 factor, which takes no other"
                    .into())
            }
        }
    }

    /// The address of an element, by the manual's canonical layouts.
    fn address(self, factor: Factor, line: u64, along: u64) -> u64 {
        let (bytes, span) = (factor.scalar.bytes() as u64, self.swizzle.span().map(u64::from));
        let offset = match (factor.major, span) {
            (Major::K, None) => {
                line / 8 * self.stride
                    + line % 8 * UNIT
                    + along * bytes / UNIT * self.leading
                    + along * bytes % UNIT
            }
            (Major::K, Some(span)) => line / 8 * self.stride + line % 8 * span + along * bytes,
            (Major::Lines, None) => {
                line * bytes / UNIT * self.stride
                    + line * bytes % UNIT
                    + along / 8 * self.leading
                    + along % 8 * UNIT
            }
            (Major::Lines, Some(span)) => {
                let depth = if self.swizzle == MapSwizzle::Bytes128By32 { 4 } else { 8 };
                line * bytes / span * self.leading
                    + line * bytes % span
                    + along / depth * self.stride
                    + along % depth * span
            }
        };
        swizzled(self.swizzle, self.start + offset, self.first_line)
    }

    /// The units that hold some lines, in the order that [`Factor::values_of_units`] expects.
    pub fn units(self, factor: Factor, lines: std::ops::Range<usize>) -> Vec<u64> {
        let (each, depth) = (UNIT as usize / factor.scalar.bytes(), DEPTH_BYTES / factor.scalar.bytes());
        let [line_step, depth_step] = if factor.major == Major::K { [1, each] } else { [each, 1] };
        let mut units = Vec::with_capacity(lines.len() * DEPTH_BYTES / UNIT as usize);
        for line in lines.step_by(line_step) {
            units.extend(
                (0..depth).step_by(depth_step).map(|along| self.address(factor, line as u64, along as u64)),
            );
        }
        units
    }
}

impl Factor {
    pub fn values_of_bits(self, bits: Vec<u64>) -> Vec<f64> {
        let mut values = self.scalar.element().decode_all(bits);
        if self.is_negated {
            values.iter_mut().for_each(|value| *value = -*value);
        }
        values
    }

    /// From bytes that lie line by line.
    pub fn values(self, bytes: &[u8]) -> Vec<f64> {
        self.values_of_bits(match self.scalar.bytes() {
            2 => bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair).into()).collect(),
            size => bytes.chunks_exact(size).map(from_bytes).collect(),
        })
    }

    /// Line by line.
    pub fn values_of_units(self, bytes: &[u8]) -> Vec<f64> {
        let values = self.values(bytes);
        let (each, depth) = (UNIT as usize / self.scalar.bytes(), DEPTH_BYTES / self.scalar.bytes());
        if self.major == Major::K {
            return values;
        }
        let mut lines = vec![0.0; values.len()];
        for (from, to) in values.chunks_exact(each * depth).zip(lines.chunks_exact_mut(each * depth)) {
            for (line, to) in to.chunks_exact_mut(depth).enumerate() {
                to.iter_mut().enumerate().for_each(|(along, value)| *value = from[along * each + line]);
            }
        }
        lines
    }
}

impl Product {
    /// From the instruction descriptor of a `tcgen05.mma` for one workgroup.
    pub fn decode(kind: Kind, bits: u64) -> Result<Self, String> {
        let field = |first: u32, width: u32| bits >> first & mask(width);
        let factor = |index: u32| {
            let scalar = match (kind, field(7 + 3 * index, 3)) {
                (Kind::F16, 0) => Scalar::F16,
                (Kind::F16, 1) => Scalar::Bf16,
                (Kind::Tf32, 2) => Scalar::Tf32,
                (Kind::NarrowFloat, 0) => Scalar::E4m3,
                (Kind::NarrowFloat, 1) => Scalar::E5m2,
                (Kind::NarrowFloat, 3..=5) => {
                    return Err("the simulator does not know its 6- and 4-bit factors".into());
                }
                (Kind::Integer, 0) => Scalar::U8,
                (Kind::Integer, 1) => Scalar::S8,
                (_, code) => return Err(format!("its kind has no factors of the type {code}")),
            };
            let major = if field(15 + index, 1) == 0 { Major::K } else { Major::Lines };
            Ok(Factor { scalar, major, is_negated: field(13 + index, 1) == 1 })
        };
        let factors @ [left, right] = [factor(0)?, factor(1)?];
        let sums = match (kind, field(4, 2)) {
            (Kind::Integer, 2) => Scalar::S32,
            (Kind::F16 | Kind::NarrowFloat, 0) if left.scalar != Scalar::Bf16 => Scalar::F16,
            (Kind::F16 | Kind::Tf32 | Kind::NarrowFloat, 1) => Scalar::F32,
            (_, code) => return Err(format!("its factors have no sums of the type {code}")),
        };
        let (m, n) = (16 * field(24, 5) as usize, 8 * field(17, 6) as usize);
        let is_wide_step =
            right.major == Major::Lines && right.scalar.bytes() == 1 || kind == Kind::Integer && n > 32;
        if field(2, 1) == 1 {
            Err("its descriptor asks for a sparse factor".into())
        } else if ![64, 128].contains(&m) || !(8..=256).contains(&n) || is_wide_step && n % 16 != 0 {
            Err(format!("it has no shape with M = {m} and N = {n}"))
        } else if kind == Kind::F16 && left.scalar != right.scalar {
            Err("it cannot multiply f16 by bf16".into())
        } else if kind == Kind::Integer && (left.is_negated || right.is_negated) {
            Err("it cannot negate integers".into())
        } else {
            Ok(Self { m, n, factors, sums, saturates: field(3, 1) == 1 })
        }
    }

    pub fn depth(&self) -> usize {
        DEPTH_BYTES / self.factors[0].scalar.bytes()
    }

    /// The bits of the new sums, row by row, for as many rows as `left` has.
    pub fn results(&self, left: &[f64], right: &[f64], mut sums: Vec<f64>) -> Vec<u64> {
        accumulate([left.len() / self.depth(), self.n, self.depth()], left, right, &mut sums, |x, y, sum| {
            sum + x * y
        });
        self.sums.element().encode_all(sums, if self.saturates { Sum::Clamped } else { Sum::Plain })
    }
}
