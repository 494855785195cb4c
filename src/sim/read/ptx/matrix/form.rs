//! The shapes and types that the instructions have, from the PTX ISA.

use crate::sim::{
    ops::{
        float::{Float, Nans},
        format::{Format, Rounding},
        matrix::{
            layout::Layout,
            multiply::{Element, Matrix},
        },
    },
    read::ptx::{
        context::Context,
        statement::{Reading, Refusal, invalid},
        types::Type::{self, *},
    },
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Shape {
    pub fn take(c: &mut Context) -> Reading<Self> {
        let parse = |word: &str| {
            let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
            let (n, k) = rest.split_once('k')?;
            Some(Self { m: m.parse().ok()?, n: n.parse().ok()?, k: k.parse().ok()? })
        };
        c.modifiers.take_with(parse).ok_or(Refusal::Unknown)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Rows,
    Columns,
}

impl Order {
    pub fn take(c: &mut Context) -> Reading<Self> {
        c.modifiers.take_from(&[("row", Self::Rows), ("col", Self::Columns)]).ok_or(Refusal::Unknown)
    }
}

pub struct Form {
    /// A and B may each have any of these.
    pub factors: &'static [Type],
    pub sums: &'static [Type],
    /// M, N and K, each with the first SM version that has it.
    shapes: &'static [([usize; 3], u8)],
}

const fn form(factors: &'static [Type], sums: &'static [Type], shapes: &'static [([usize; 3], u8)]) -> Form {
    Form { factors, sums, shapes }
}

pub const MMA: &[Form] = &[
    form(&[F16], &[F16, F32], &[([8, 8, 4], 70), ([16, 8, 8], 75), ([16, 8, 16], 80)]),
    form(&[Bf16], &[F32], &[([16, 8, 8], 80), ([16, 8, 16], 80)]),
    form(&[Tf32], &[F32], &[([16, 8, 4], 80), ([16, 8, 8], 80)]),
    form(&[E4m3, E5m2], &[F16, F32], &[([16, 8, 16], 89), ([16, 8, 32], 89)]),
    form(&[F64], &[F64], &[([8, 8, 4], 80), ([16, 8, 4], 90), ([16, 8, 8], 90), ([16, 8, 16], 90)]),
    form(&[S8, U8], &[S32], &[([8, 8, 16], 75), ([16, 8, 16], 80), ([16, 8, 32], 80)]),
    form(&[S4, U4], &[S32], &[([8, 8, 32], 75), ([16, 8, 32], 80), ([16, 8, 64], 80)]),
    form(&[B1], &[S32], &[([8, 8, 128], 75), ([16, 8, 128], 80), ([16, 8, 256], 80)]),
];

pub const WMMA: &[Form] = &[
    form(&[F16], &[F16, F32], &[([16, 16, 16], 70), ([8, 32, 16], 70), ([32, 8, 16], 70)]),
    form(&[Bf16], &[F32], &[([16, 16, 16], 80), ([8, 32, 16], 80), ([32, 8, 16], 80)]),
    form(&[Tf32], &[F32], &[([16, 16, 8], 80)]),
    form(&[F64], &[F64], &[([8, 8, 4], 80)]),
    form(&[S8, U8], &[S32], &[([16, 16, 16], 72), ([8, 32, 16], 72), ([32, 8, 16], 72)]),
    form(&[S4, U4], &[S32], &[([8, 8, 32], 75)]),
    form(&[B1], &[S32], &[([8, 8, 128], 75)]),
];

/// Refuses unless a form that `fits` has the shape on the target.
pub fn require(c: &Context, forms: &[Form], shape: Shape, fits: impl Fn(&Form) -> bool) -> Reading<()> {
    let shapes = forms.iter().filter(|form| fits(form)).flat_map(|form| form.shapes);
    let first = shapes.filter(|(size, _)| *size == [shape.m, shape.n, shape.k]).map(|&(_, sm)| sm).min();
    require_sm(c, first.ok_or(Refusal::Unknown)?)
}

pub fn require_sm(c: &Context, first: u8) -> Reading<()> {
    match c.target.nvidia().is_some_and(|processor| processor.capability >= (first / 10, first % 10)) {
        true => Ok(()),
        false => invalid(format!("it needs sm_{first} or later, and the target is {}", c.target.arch())),
    }
}

/// The type of the registers that hold elements of a type.
pub fn register_type(r#type: Type) -> Type {
    if matches!(r#type, F32 | F64) { r#type } else { B32 }
}

pub fn matrix(r#type: Type, rounding: Rounding, layout: Layout) -> Matrix {
    let element = match r#type.format() {
        Some(Format::TF32) => Element::Tf32,
        Some(Format::F64) => Element::Float(Float { rounding, ..Float::of(Format::F64) }),
        Some(format) => Element::Float(Float { nans: Nans::Canonical, ..Float::of(format) }),
        None if r#type.is_signed() => Element::Signed(r#type.bits()),
        None => Element::Unsigned(r#type.bits()),
    };
    Matrix::new(element, layout, register_type(r#type).bits())
}

/// The registers of a `wmma` factor. Halves always take eight, and the last ones repeat the first.
pub fn opaque_registers(r#type: Type, matrix: &Matrix) -> usize {
    if r#type == F16 { 8 } else { matrix.fragment.registers() }
}
