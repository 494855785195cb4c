//! Matrix instructions: their shapes, types and layouts.

pub(crate) mod call;
mod element;
mod layout;
mod pipelined;
mod select;
mod workgroup;

pub use element::ElementType;
pub use layout::Layout;
pub use select::{MatmulProblem, SharedMemory, TileConfig};
pub(crate) use workgroup::WARPGROUP;
pub use workgroup::{AnyMma, OperandHome, WorkgroupMma};

use super::{
    PtxVersion, TargetError,
    layer::{serde_as_text, table},
};
use call::Call;
use serde::Deserialize;
use std::{collections::BTreeMap, fmt, str::FromStr, sync::LazyLock};

/// The sizes of `batch` products of an M x K and a K x N matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct MmaShape {
    /// How many independent products one instruction computes.
    pub batch: u32,
    /// The rows of A and C.
    pub m: u32,
    /// The columns of B and C.
    pub n: u32,
    /// The length of each sum.
    pub k: u32,
}

/// One operand of `C += A * B`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[non_exhaustive]
pub enum Operand {
    /// The left factor, M x K.
    A,
    /// The right factor, K x N.
    B,
    /// The accumulator and the result, M x N.
    C,
    /// A's scales, one for each block of a row.
    AScale,
    /// B's scales, one for each block of a column.
    BScale,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    formats: BTreeMap<ElementType, u32>,
    tile: BTreeMap<String, Tile>,
    instruction: Vec<Instruction>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tile {
    shape: MmaShape,
    subgroup_size: u32,
    a: Option<Layout>,
    b: Option<Layout>,
    c: Option<Layout>,
    /// For elements of fewer than 8 bits, if those differ.
    a_narrow: Option<Layout>,
    b_narrow: Option<Layout>,
    a_scale: Option<Layout>,
    b_scale: Option<Layout>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Instruction {
    name: String,
    #[serde(default)]
    own_name: bool,
    tile: String,
    types: [ElementType; 3],
    /// If it is not a power of two.
    scale_type: Option<ElementType>,
    min_ptx: Option<PtxVersion>,
    #[cfg_attr(not(feature = "mlir"), expect(dead_code))]
    call: Call,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| table!("matrix"));

/// A matrix multiply-accumulate instruction, by IREE's name for it, or by one in that style.
///
/// A scaled instruction takes several element types, so its name carries them:
/// `MFMA_SCALE_F32_16x16x128_B32<f4E2M1FN>`, or `<f8E5M2, f4E2M1FN>` if they differ.
///
/// ```
/// use gputarget::{Mma, Operand};
///
/// let mma: Mma = "MFMA_F32_16x16x16_F16".parse()?;
/// let layout = mma.layout(Operand::A).expect("only NVIDIA's WMMA is opaque");
/// assert_eq!(layout.slots(), 4);
/// assert_eq!(layout.coordinate(17, 2), [0, 1, 6]); // lane 17, slot 2: row 1, column 6
/// # Ok::<(), gputarget::TargetError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Mma {
    index: u8,
    a: ElementType,
    b: ElementType,
}

impl Mma {
    /// How many elements of K share one scale that is a power of two. See [`scale_block`](Self::scale_block).
    pub const SCALE_BLOCK: u32 = 32;

    /// Every instruction; a scaled one once, with `f8E4M3FN` factors if it takes those.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..).map_while(Self::from_index)
    }

    /// The name, without the element types of a scaled instruction.
    pub fn name(self) -> &'static str {
        &self.instruction().name
    }

    /// M, N, K and the batch.
    pub fn shape(self) -> MmaShape {
        self.tile().shape
    }

    /// The subgroup size that the layouts are for.
    pub fn subgroup_size(self) -> u32 {
        self.tile().subgroup_size
    }

    /// Whether it takes block scales.
    pub fn is_scaled(self) -> bool {
        self.tile().a_scale.is_some()
    }

    /// How many elements of K share one scale, if it takes scales.
    pub fn scale_block(self) -> Option<u32> {
        let scales = self.tile().a_scale.as_ref()?;
        Some(self.shape().k / (scales.outer[1] * scales.lanes[1] * scales.element[1]))
    }

    /// The oldest PTX version that has it, for NVIDIA's.
    pub fn min_ptx(self) -> Option<PtxVersion> {
        self.instruction().min_ptx
    }

    /// The type of an operand's elements.
    pub fn element_type(self, operand: Operand) -> ElementType {
        match operand {
            Operand::A => self.a,
            Operand::B => self.b,
            Operand::C => self.instruction().types[2],
            Operand::AScale | Operand::BScale => {
                self.instruction().scale_type.unwrap_or(ElementType::F8E8M0Fnu)
            }
        }
    }

    /// The batch, rows and columns of an operand's tile.
    pub fn extent(self, operand: Operand) -> [u32; 3] {
        let MmaShape { batch, m, n, k } = self.shape();
        let blocks = k / self.scale_block().unwrap_or(Self::SCALE_BLOCK);
        match operand {
            Operand::A => [batch, m, k],
            Operand::B => [batch, k, n],
            Operand::C => [batch, m, n],
            Operand::AScale => [batch, m, blocks],
            Operand::BScale => [batch, blocks, n],
        }
    }

    /// Where an operand's elements live. NVIDIA's WMMA has none: its fragments are opaque.
    pub fn layout(self, operand: Operand) -> Option<&'static Layout> {
        let tile = self.tile();
        let narrow = self.element_type(operand).bits() < 8 && tile.a_narrow.is_some();
        match operand {
            Operand::A if narrow => &tile.a_narrow,
            Operand::B if narrow => &tile.b_narrow,
            Operand::A => &tile.a,
            Operand::B => &tile.b,
            Operand::C => &tile.c,
            Operand::AScale => &tile.a_scale,
            Operand::BScale => &tile.b_scale,
        }
        .as_ref()
    }

    /// The length of the vector that each lane holds of an operand.
    pub fn lane_elements(self, operand: Operand) -> u32 {
        match (self.layout(operand), operand) {
            (Some(layout), _) => layout.slots(),
            // An opaque fragment holds each element of a factor twice.
            (None, Operand::A | Operand::B) => {
                2 * self.extent(operand).iter().product::<u32>() / self.subgroup_size()
            }
            (None, Operand::C) => self.extent(operand).iter().product::<u32>() / self.subgroup_size(),
            (None, Operand::AScale | Operand::BScale) => 0,
        }
    }

    /// The `cbsz` or `blgp` code of an element type, if the hardware has one.
    pub(crate) fn format_code(element: ElementType) -> Option<u32> {
        TABLE.formats.get(&element).copied()
    }

    /// Whether IREE 3.14 parses its name.
    pub(crate) fn is_known_to_iree(self) -> bool {
        !self.instruction().own_name
    }

    /// Whether a scaled instruction takes these factors. One that is listed with 4 bits takes nothing else.
    fn takes_its_factors(self) -> bool {
        let [listed, ..] = self.instruction().types;
        let takes = |element| {
            if listed.bits() < 8 { element == listed } else { Self::format_code(element).is_some() }
        };
        takes(self.a) && takes(self.b)
    }

    /// The instruction that computes `B^T * A^T` from the same registers.
    #[cfg(feature = "mlir")]
    pub(crate) fn mirrored(self) -> Option<Self> {
        let (own, [a, b, c]) = (self.instruction(), self.instruction().types);
        Self::all()
            .find(|other| other.instruction().tile == own.tile && other.instruction().types == [b, a, c])
    }

    /// The instruction at a position in the table, which is also its number in the dialect.
    pub(crate) fn from_index(index: u8) -> Option<Self> {
        let [a, b, _] = TABLE.instruction.get(usize::from(index))?.types;
        Some(Self { index, a, b })
    }

    pub(crate) fn with_factors(self, a: ElementType, b: ElementType) -> Self {
        Self { a, b, ..self }
    }

    #[cfg(feature = "mlir")]
    pub(crate) fn index(self) -> u8 {
        self.index
    }

    #[cfg(feature = "mlir")]
    pub(crate) fn call(self) -> &'static Call {
        &self.instruction().call
    }

    fn instruction(self) -> &'static Instruction {
        &TABLE.instruction[usize::from(self.index)]
    }

    fn tile(self) -> &'static Tile {
        &TABLE.tile[&self.instruction().tile]
    }
}

impl FromStr for Mma {
    type Err = TargetError;

    fn from_str(text: &str) -> Result<Self, TargetError> {
        let (name, types) = text.trim().split_once('<').map_or((text, None), |(n, t)| (n, Some(t)));
        let mma = Self::all().find(|mma| mma.name().eq_ignore_ascii_case(name.trim()));
        let mma = mma
            .ok_or_else(|| TargetError::syntax(text, "a matrix instruction such as MFMA_F32_16x16x16_F16"))?;
        let factors = |types: &str| {
            let types = types.strip_suffix('>')?;
            let (a, b) = types.split_once(',').unwrap_or((types, types));
            let small_float = |name: &str| {
                name.trim().parse().ok().filter(|t: &ElementType| !t.is_integer() && t.bits() <= 8)
            };
            Some(mma.with_factors(small_float(a)?, small_float(b)?))
        };
        match types {
            None => Ok(mma),
            Some(types) => factors(types).filter(|_| mma.is_scaled()).ok_or_else(|| {
                TargetError::syntax(text, "floats of at most 8 bits in brackets, after a scaled instruction")
            }),
        }
    }
}

impl fmt::Display for Mma {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.is_scaled(), self.a == self.b) {
            (false, _) => f.write_str(self.name()),
            (true, true) => write!(f, "{}<{}>", self.name(), self.a),
            (true, false) => write!(f, "{}<{}, {}>", self.name(), self.a, self.b),
        }
    }
}

impl fmt::Debug for Mma {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

serde_as_text!(Mma);
