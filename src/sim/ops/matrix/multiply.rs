//! D = A B + C. Products and sums are made in `f64` and rounded once, but for doubles, which are a chain of
//! fused operations along K. Hardware rounds on the way, in an order that no manual gives.

use super::{fragment::Fragment, layout::Layout};
use crate::sim::{
    code::{
        builder::Builder,
        instruction::Reg,
        lanes::Row,
        note::{Note, Number},
        together::Members,
    },
    ops::{
        bits::{mask, sign_extend},
        float::{Denormals, Float, Nans},
        format::{Format, from_scale},
    },
};
use bytemuck::Pod;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Float(Float),
    /// An `f32` whose low 13 bits are ignored.
    Tf32,
    /// An 8-bit exponent, and nothing else.
    Scale,
    Signed(u32),
    Unsigned(u32),
}

impl Element {
    pub fn bits(self) -> u32 {
        match self {
            Self::Float(float) => float.format.bits(),
            Self::Tf32 => 32,
            Self::Scale => 8,
            Self::Signed(bits) | Self::Unsigned(bits) => bits,
        }
    }

    pub fn number(self) -> Number {
        match self {
            Self::Float(float) => float.format.number(),
            Self::Tf32 => Number::Tf32,
            Self::Scale | Self::Signed(_) | Self::Unsigned(_) => Number::Integer(self.bits()),
        }
    }

    #[inline(always)]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::Float(float) => float.decode(bits),
            Self::Tf32 => Format::F32.decode(bits >> 13 << 13),
            Self::Scale => from_scale(bits),
            Self::Signed(width) => sign_extend(bits, width) as f64,
            Self::Unsigned(_) => bits as f64,
        }
    }

    pub fn decode_all(self, all: Vec<u64>) -> Vec<f64> {
        match self {
            Self::Float(Float { format, denormals: Denormals::Keep, .. }) => match format {
                Format::F32 => convert(all, |bits| Format::F32.decode(bits)),
                Format::F16 => convert(all, |bits| Format::F16.decode(bits)),
                Format::BF16 => convert(all, |bits| Format::BF16.decode(bits)),
                _ => convert(all, |bits| format.decode(bits)),
            },
            _ => convert(all, |bits| self.decode(bits)),
        }
    }

    pub fn encode_all(self, all: Vec<f64>, sum: Sum) -> Vec<u64> {
        match (self, sum) {
            (Self::Float(float), _) if Float { nans: Nans::Propagate, ..float } == Float::of(Format::F32) => {
                let nan = float.nan(&[]);
                convert(all, |value| if value.is_nan() { nan } else { (value as f32).to_bits().into() })
            }
            (Self::Float(float), _) => convert(all, |value| float.encode(value, &[])),
            (_, Sum::Clamped) => convert(all, |value| value as i32 as u64 & mask(32)),
            _ => convert(all, |value| value as i64 as u64 & mask(32)),
        }
    }
}

/// In place. Each caller gets a loop of its own, which is vectorised if its function knows the format.
#[multiversion::multiversion(targets("x86_64+avx2+fma+bmi1+bmi2+popcnt"))]
fn convert<T: Pod, U: Pod, F: Fn(T) -> U>(mut all: Vec<T>, function: F) -> Vec<U> {
    for value in &mut all {
        *value = bytemuck::cast(function(*value));
    }
    bytemuck::cast_vec(all)
}

/// How a matrix is held.
#[derive(Clone)]
pub struct Matrix {
    pub element: Element,
    pub fragment: Fragment,
}

impl Matrix {
    pub fn new(element: Element, layout: Layout, register_bits: u32) -> Self {
        Self { element, fragment: Fragment { layout, element_bits: element.bits(), register_bits } }
    }

    /// With the first of `registers`, if they are enough.
    pub fn held_in(self, registers: &[Reg]) -> Option<Held> {
        let registers = registers.get(..self.fragment.registers())?.to_vec();
        (self.element.bits() <= self.fragment.register_bits).then_some(Held { matrix: self, registers })
    }
}

pub struct Held {
    matrix: Matrix,
    registers: Vec<Reg>,
}

impl Held {
    /// Takes its registers from the front of `inputs`.
    fn values(&self, inputs: &mut &[Row]) -> Vec<f64> {
        let (own, rest) = inputs.split_at(self.registers.len());
        *inputs = rest;
        self.matrix.element.decode_all(self.matrix.fragment.gather(own))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sum {
    /// Of products. An integer wraps.
    Plain,
    /// Of products, clamped to the range of an `i32`.
    Clamped,
    /// Of the places where two bits differ.
    Differences,
}

/// What else an instruction reads.
pub enum Extra {
    None,
    /// For each factor, what an equal share of each row is multiplied by.
    Scales([Held; 2]),
    /// The left factor holds two of every four elements along K, and this has the place of each among its four.
    Places(Held),
}

impl Extra {
    fn parts(&self) -> &[Held] {
        match self {
            Self::None => &[],
            Self::Scales(scales) => scales,
            Self::Places(places) => std::slice::from_ref(places),
        }
    }
}

pub struct Multiply {
    pub left: Held,
    pub right: Held,
    pub addend: Held,
    pub extra: Extra,
    pub result: Matrix,
    pub sum: Sum,
}

impl Multiply {
    pub fn emit(self, b: &mut Builder) -> Vec<Reg> {
        let parts = [&self.left, &self.right, &self.addend].into_iter().chain(self.extra.parts());
        let inputs: Vec<Reg> = parts.flat_map(|part| part.registers.iter().copied()).collect();
        // A sparse factor counts with the elements that it holds, as a chip's dense rates do.
        let products = self.left.matrix.fragment.layout.elements() * self.result.fragment.layout.columns;
        b.note(Note::Matrix(self.left.matrix.element.number(), 2 * products as u32), &[]);
        b.collective(Members::Whole, &inputs, self.result.fragment.registers(), move |wave| {
            let sums = self.result.element.encode_all(self.sums(wave.inputs), self.sum);
            self.result.fragment.scatter(&sums, wave.outputs);
            Ok(())
        })
    }

    fn sums(&self, mut inputs: &[Row]) -> Vec<f64> {
        let [mut left, mut right, mut sums] =
            [&self.left, &self.right, &self.addend].map(|part| part.values(&mut inputs));
        match &self.extra {
            Extra::None => {}
            Extra::Scales([of_left, of_right]) => {
                scale(&mut left, &of_left.values(&mut inputs));
                scale(&mut right, &of_right.values(&mut inputs));
            }
            Extra::Places(places) => {
                self.accumulate_sparse(&left, &places.values(&mut inputs), &right, &mut sums);
                return sums;
            }
        }
        match (self.sum, self.result.element) {
            (Sum::Differences, _) => {
                self.accumulate(&left, &right, &mut sums, |x, y, sum| sum + (x - y).abs())
            }
            (_, Element::Float(float)) if float.format == Format::F64 => {
                self.accumulate(&left, &right, &mut sums, |x, y, sum| {
                    f64::from_bits(float.fma(x.to_bits(), y.to_bits(), sum.to_bits()))
                })
            }
            _ => self.accumulate(&left, &right, &mut sums, |x, y, sum| sum + x * y),
        }
        sums
    }

    fn accumulate(&self, left: &[f64], right: &[f64], sums: &mut [f64], step: impl Fn(f64, f64, f64) -> f64) {
        let Layout { rows: m, columns: n, .. } = self.result.fragment.layout;
        accumulate([m, n, self.left.matrix.fragment.layout.columns], left, right, sums, step);
    }

    /// The right factor's other elements are not read, so an infinity among them does no harm.
    fn accumulate_sparse(&self, left: &[f64], places: &[f64], right: &[f64], sums: &mut [f64]) {
        let (n, kept) = (self.result.fragment.layout.columns, self.left.matrix.fragment.layout.columns);
        for (index, (value, &place)) in left.iter().zip(places).enumerate() {
            let (row, along) = (index / kept, index % kept / 2 * 4 + place as usize);
            for (sum, column) in sums[row * n..].iter_mut().zip(right.chunks_exact(2 * kept)) {
                *sum += value * column[along];
            }
        }
    }
}

/// The factors lie line by line, and a batch's matrices follow each other.
#[multiversion::multiversion(targets("x86_64+avx2+fma+bmi1+bmi2+popcnt"))]
pub fn accumulate<F: Fn(f64, f64, f64) -> f64>(
    shape: [usize; 3],
    left: &[f64],
    right: &[f64],
    sums: &mut [f64],
    step: F,
) {
    // Each sum is a chain, so a square of them runs side by side. Every instruction's M and N are multiples of this.
    const SIDE: usize = 4;
    let [m, n, k] = shape;
    let mut columns = vec![[0.0; SIDE]; k];
    let blocks = left.chunks_exact(m * k).zip(right.chunks_exact(n * k)).zip(sums.chunks_exact_mut(m * n));
    for ((left, right), sums) in blocks {
        for (first, lines) in (0..).step_by(SIDE).zip(right.chunks_exact(SIDE * k)) {
            for index in 0..SIDE {
                for (values, &value) in columns.iter_mut().zip(&lines[index * k..]) {
                    values[index] = value;
                }
            }
            for (rows, sums) in left.chunks_exact(SIDE * k).zip(sums.chunks_exact_mut(SIDE * n)) {
                let (mut square, mut factors) = ([[0.0; SIDE]; SIDE], [rows; SIDE]);
                for row in 0..SIDE {
                    square[row].copy_from_slice(&sums[row * n + first..][..SIDE]);
                    factors[row] = &rows[row * k..][..k];
                }
                for (along, values) in columns[..k].iter().enumerate() {
                    for row in 0..SIDE {
                        for column in 0..SIDE {
                            square[row][column] =
                                step(factors[row][along], values[column], square[row][column]);
                        }
                    }
                }
                for row in 0..SIDE {
                    sums[row * n + first..][..SIDE].copy_from_slice(&square[row]);
                }
            }
        }
    }
}

fn scale(factor: &mut [f64], scales: &[f64]) {
    for (values, scale) in factor.chunks_mut(factor.len() / scales.len()).zip(scales) {
        values.iter_mut().for_each(|value| *value *= scale);
    }
}
