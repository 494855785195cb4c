//! The enum attributes of the `gpu`, `arith`, `vector` and LLVM dialects, numbered as in MLIR 22.

use super::{Op, OpExt, attribute_kind, llvm_dialect::AtomicOrdering, upstream::case_number};
use crate::target::Dim;
use melior::ir::Attribute;
use strum::FromRepr;

/// An enum that an attribute holds one case of.
pub(crate) trait Case: Sized {
    /// `None` for another kind of attribute, or for a case that is not known here.
    fn of(attribute: Attribute) -> Option<Self>;
}

/// An operation's attribute that is missing, or whose value is not known here.
#[derive(Debug, PartialEq)]
pub(crate) struct BadAttribute {
    pub operation: String,
    pub attribute: &'static str,
    pub found: Option<String>,
}

impl BadAttribute {
    pub fn at(op: Op, attribute: &'static str) -> Self {
        Self {
            operation: op.kind().into(),
            attribute,
            found: op.get(attribute).map(|found| found.to_string()),
        }
    }
}

fn number_in(attribute: Attribute, kind: &str) -> Option<usize> {
    case_number(attribute).filter(|_| attribute_kind(attribute) == kind)
}

/// Gives each enum the kind of attribute that holds it.
macro_rules! cases {
    ($($name:ident in $kind:literal,)*) => {$(
        impl Case for $name {
            fn of(attribute: Attribute) -> Option<Self> {
                Self::from_repr(number_in(attribute, $kind)?)
            }
        }
    )*};
}

cases! {
    MemRefAtomic in "builtin.integer",
    MatrixElementwise in "gpu.mma_element_wise",
    MemorySpace in "gpu.address_space",
    Processor in "gpu.loop_dim_map",
    Punctuation in "vector.punctuation",
    Reduction in "gpu.all_reduce_op",
    Rounding in "builtin.integer",
    ShuffleMode in "gpu.shuffle_mode",
}

impl Case for AtomicOrdering {
    fn of(attribute: Attribute) -> Option<Self> {
        Self::from_repr(u32::of(attribute)?.into())
    }
}

/// A count or a size.
impl Case for u32 {
    fn of(attribute: Attribute) -> Option<Self> {
        number_in(attribute, "builtin.integer")?.try_into().ok()
    }
}

impl Case for Dim {
    fn of(attribute: Attribute) -> Option<Self> {
        Self::ALL.get(number_in(attribute, "gpu.dim")?).copied()
    }
}

/// `arith::AtomicRMWKind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromRepr)]
pub(crate) enum MemRefAtomic {
    AddF,
    AddI,
    AndI,
    Assign,
    MaximumF,
    MaxNumF,
    MaxS,
    MaxU,
    MinimumF,
    MinNumF,
    MinS,
    MinU,
    MulF,
    MulI,
    OrI,
    XorI,
}

/// `gpu::MMAElementwiseOp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromRepr, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum MatrixElementwise {
    AddF,
    MulF,
    SubF,
    MaxF,
    MinF,
    DivF,
    AddI,
    MulI,
    SubI,
    DivS,
    DivU,
    NegateF,
    NegateS,
    ExtF,
}

/// `gpu::AddressSpace`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromRepr)]
pub(crate) enum MemorySpace {
    Global = 1,
    Workgroup,
    Private,
}

/// `gpu::Processor`: what runs one dimension of an `scf.parallel`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromRepr)]
pub(crate) enum Processor {
    BlockX,
    BlockY,
    BlockZ,
    ThreadX,
    ThreadY,
    ThreadZ,
    Sequential,
}

/// `vector::PrintPunctuation`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromRepr)]
pub(crate) enum Punctuation {
    Nothing,
    NewLine,
    Comma,
    Open,
    Close,
}

/// `gpu::AllReduceOperation`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromRepr)]
pub(crate) enum Reduction {
    Add,
    Mul,
    MinUI,
    MinSI,
    MinNumF,
    MaxUI,
    MaxSI,
    MaxNumF,
    And,
    Or,
    Xor,
    MinimumF,
    MaximumF,
}

/// `arith::RoundingMode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromRepr)]
pub(crate) enum Rounding {
    NearestEven,
    Down,
    Up,
    TowardZero,
    NearestAway,
}

/// `gpu::ShuffleMode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromRepr)]
pub(crate) enum ShuffleMode {
    Xor,
    Down,
    Up,
    Idx,
}

/// Who runs one iteration of an `scf.forall`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Block,
    Warpgroup,
    Warp,
    Lane,
    Thread,
}

/// One entry of an `scf.forall`'s mapping, such as `#gpu.thread<y>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MappedAxis {
    pub unit: Unit,
    /// Whether the axis is one of `linear_dim_0` and those after it, rather than of x, y and z.
    pub is_linear: bool,
    pub axis: usize,
}

impl Case for MappedAxis {
    fn of(attribute: Attribute) -> Option<Self> {
        let unit = match attribute_kind(attribute) {
            "gpu.block" => Unit::Block,
            "gpu.warpgroup" => Unit::Warpgroup,
            "gpu.warp" => Unit::Warp,
            "gpu.lane" => Unit::Lane,
            "gpu.thread" => Unit::Thread,
            _ => return None,
        };
        let number = case_number(attribute)?;
        let linear = number.checked_sub(Dim::ALL.len());
        Some(Self { unit, is_linear: linear.is_some(), axis: linear.unwrap_or(number) })
    }
}

/// The flags of fast math that lowering makes use of. The default has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct FastMath {
    pub no_nans: bool,
    pub no_infinities: bool,
    pub approximates: bool,
}

impl FastMath {
    /// The flags of an operation in `arith`, `math`, `complex` or the LLVM dialect.
    pub fn of_operation(op: Op) -> Result<Self, BadAttribute> {
        Ok(op.optional_case("fastmath")?.or(op.optional_case("fastmathFlags")?).unwrap_or_default())
    }
}

impl Case for FastMath {
    fn of(attribute: Attribute) -> Option<Self> {
        let masks = match attribute_kind(attribute) {
            "arith.fastmath" => [2, 4, 64],
            "llvm.fastmath" => [1, 2, 32],
            _ => return None,
        };
        let bits = case_number(attribute)?;
        let [no_nans, no_infinities, approximates] = masks.map(|mask| bits & mask != 0);
        Some(Self { no_nans, no_infinities, approximates })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Cx;
    use melior::Context;

    fn read<T: Case>(text: &str) -> Option<T> {
        let context = Context::new();
        let cx = Cx::new(&context);
        cx.load_accepted();
        T::of(cx.parse_attribute(text).unwrap())
    }

    /// MLIR's parser, given each case's own name, must arrive at that case.
    fn agrees<T: Case + std::fmt::Debug + PartialEq>(from_repr: fn(usize) -> Option<T>, pattern: &str) {
        for case in (0..32).filter_map(from_repr) {
            let text = pattern.replace('?', &format!("{case:?}").to_lowercase());
            assert_eq!(read(&text), Some(case), "{text}");
        }
    }

    #[test]
    fn the_numbers_are_mlirs() {
        agrees(|number| Dim::ALL.get(number).copied(), "#gpu<dim ?>");
        agrees(MatrixElementwise::from_repr, "#gpu<mma_element_wise ?>");
        agrees(MemorySpace::from_repr, "#gpu.address_space<?>");
        agrees(Reduction::from_repr, "#gpu<all_reduce_op ?>");
        agrees(ShuffleMode::from_repr, "#gpu<shuffle_mode ?>");
        assert_eq!(read("#vector.punctuation<close>"), Some(Punctuation::Close));
        let axis = |unit, is_linear, axis| Some(MappedAxis { unit, is_linear, axis });
        assert_eq!(read("#gpu.thread<z>"), axis(Unit::Thread, false, 2));
        assert_eq!(read("#gpu.warpgroup<linear_dim_0>"), axis(Unit::Warpgroup, true, 0));
    }

    #[test]
    fn both_dialects_flags_mean_the_same() {
        for dialect in ["arith", "llvm"] {
            let flags = |list| read::<FastMath>(&format!("#{dialect}.fastmath<{list}>")).unwrap();
            assert_eq!(flags("reassoc,nsz,arcp,contract"), FastMath::default());
            assert_eq!(flags("nnan"), FastMath { no_nans: true, ..FastMath::default() });
            assert_eq!(
                flags("ninf,afn"),
                FastMath { no_nans: false, no_infinities: true, approximates: true }
            );
        }
    }

    #[test]
    fn another_attribute_is_no_case() {
        assert_eq!(read::<ShuffleMode>("#gpu<dim x>"), None);
        assert_eq!(read::<Dim>("1 : i32"), None);
        assert_eq!(read::<Rounding>("5 : i32"), None);
        assert_eq!(read::<Rounding>("-1 : i128"), None);
    }
}
