use crate::target::layer::serde_as_text;

/// The type of a matrix element or of a kernel argument, spelled as in MLIR.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[non_exhaustive]
pub enum ElementType {
    /// A boolean.
    I1,
    /// An 8-bit integer.
    I8,
    /// A 16-bit integer.
    I16,
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// IEEE half precision.
    F16,
    /// The upper half of an f32.
    Bf16,
    /// IEEE single precision.
    F32,
    /// IEEE double precision.
    F64,
    /// OCP E4M3.
    #[strum(to_string = "f8E4M3FN")]
    F8E4M3Fn,
    /// OCP E5M2.
    #[strum(to_string = "f8E5M2")]
    F8E5M2,
    /// E4M3 with one NaN and no negative zero.
    #[strum(to_string = "f8E4M3FNUZ")]
    F8E4M3Fnuz,
    /// E5M2 with one NaN and no negative zero.
    #[strum(to_string = "f8E5M2FNUZ")]
    F8E5M2Fnuz,
    /// A power of two: the type of block scales.
    #[strum(to_string = "f8E8M0FNU")]
    F8E8M0Fnu,
    /// OCP E2M3.
    #[strum(to_string = "f6E2M3FN")]
    F6E2M3Fn,
    /// OCP E3M2.
    #[strum(to_string = "f6E3M2FN")]
    F6E3M2Fn,
    /// OCP E2M1.
    #[strum(to_string = "f4E2M1FN")]
    F4E2M1Fn,
    /// An f32 in memory, of which a matrix instruction ignores the low 13 bits.
    Tf32,
}

serde_as_text!(ElementType);

impl ElementType {
    /// The width of one element.
    pub fn bits(self) -> u32 {
        match self {
            Self::I1 => 1,
            Self::F4E2M1Fn => 4,
            Self::F6E2M3Fn | Self::F6E3M2Fn => 6,
            Self::I8
            | Self::F8E4M3Fn
            | Self::F8E5M2
            | Self::F8E4M3Fnuz
            | Self::F8E5M2Fnuz
            | Self::F8E8M0Fnu => 8,
            Self::I16 | Self::F16 | Self::Bf16 => 16,
            Self::I32 | Self::F32 | Self::Tf32 => 32,
            Self::I64 | Self::F64 => 64,
        }
    }

    /// Whether it is an integer type.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::I1 | Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }
}
