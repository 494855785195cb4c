//! The types that instructions and declarations name.

use crate::sim::ops::format::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[rustfmt::skip]
pub enum Type {
    Pred,
    B1, B8, B16, B32, B64, B128,
    U2, U4, U8, U16, U32, U64, U16x2,
    S2, S4, S8, S16, S32, S64, S16x2,
    F16, F16x2, Bf16, Bf16x2, Tf32, F32, F32x2, F64,
    E4m3, E4m3x2, E4m3x4, E5m2, E5m2x2, E5m2x4,
    E2m3, E2m3x2, E2m3x4, E3m2, E3m2x2, E3m2x4,
    E2m1, E2m1x2, E2m1x4,
    Ue8m0, Ue8m0x2, Ue4m3,
}

impl Type {
    /// The type of each packed element, and how many there are. A plain type is its own one element.
    pub fn packing(self) -> (Self, u32) {
        use Type::*;
        match self {
            U16x2 => (U16, 2),
            S16x2 => (S16, 2),
            F16x2 => (F16, 2),
            Bf16x2 => (Bf16, 2),
            F32x2 => (F32, 2),
            E4m3x2 => (E4m3, 2),
            E4m3x4 => (E4m3, 4),
            E5m2x2 => (E5m2, 2),
            E5m2x4 => (E5m2, 4),
            E2m3x2 => (E2m3, 2),
            E2m3x4 => (E2m3, 4),
            E3m2x2 => (E3m2, 2),
            E3m2x4 => (E3m2, 4),
            E2m1x2 => (E2m1, 2),
            E2m1x4 => (E2m1, 4),
            Ue8m0x2 => (Ue8m0, 2),
            plain => (plain, 1),
        }
    }

    /// The bits that it takes in a register. A 6-bit float takes 8, and `tf32` 32.
    pub fn bits(self) -> u32 {
        use Type::*;
        match self {
            Pred | B1 => 1,
            U2 | S2 => 2,
            U4 | S4 | E2m1 => 4,
            B8 | U8 | S8 | E4m3 | E5m2 | E2m3 | E3m2 | E2m1x2 | Ue8m0 | Ue4m3 => 8,
            B16 | U16 | S16 | F16 | Bf16 | E4m3x2 | E5m2x2 | E2m3x2 | E3m2x2 | E2m1x4 | Ue8m0x2 => 16,
            B32 | U32 | S32 | U16x2 | S16x2 | F16x2 | Bf16x2 | Tf32 | F32 => 32,
            E4m3x4 | E5m2x4 | E2m3x4 | E3m2x4 => 32,
            B64 | U64 | S64 | F32x2 | F64 => 64,
            B128 => 128,
        }
    }

    /// The format of each element, if that is a signed float.
    pub fn format(self) -> Option<Format> {
        Some(match self.packing().0 {
            Self::F16 => Format::F16,
            Self::Bf16 => Format::BF16,
            Self::Tf32 => Format::TF32,
            Self::F32 => Format::F32,
            Self::F64 => Format::F64,
            Self::E4m3 => Format::E4M3,
            Self::E5m2 => Format::E5M2,
            Self::E2m3 => Format::E2M3,
            Self::E3m2 => Format::E3M2,
            Self::E2m1 => Format::E2M1,
            _ => return None,
        })
    }

    /// Whether its elements are signed integers.
    pub fn is_signed(self) -> bool {
        use Type::*;
        matches!(self, S2 | S4 | S8 | S16 | S32 | S64 | S16x2)
    }

    pub fn is_unsigned(self) -> bool {
        use Type::*;
        matches!(self, U2 | U4 | U8 | U16 | U32 | U64 | U16x2)
    }

    /// Whether it is one of the `.b` types.
    pub fn is_untyped(self) -> bool {
        use Type::*;
        matches!(self, B1 | B8 | B16 | B32 | B64 | B128)
    }

    /// The `.b` type of a size.
    pub fn untyped(bits: u32) -> Option<Self> {
        use Type::*;
        [B1, B8, B16, B32, B64, B128].into_iter().find(|r#type| r#type.bits() == bits)
    }
}
