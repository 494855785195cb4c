//! `mma` and `wmma.mma`.

use super::form::{self, Form, Order, Shape};
use crate::sim::{
    ops::{
        format::Rounding,
        matrix::{
            layout::Layout,
            multiply::{Extra, Held, Matrix, Multiply, Sum},
            nvidia::{self, Along},
        },
    },
    read::ptx::{
        arithmetic::ROUNDINGS,
        context::Context,
        statement::{Reading, Refusal, invalid},
        types::Type,
    },
};

/// The places of the operands in `D = A * B + C`.
const D: usize = 0;
const A: usize = 1;
const B: usize = 2;
const C: usize = 3;

/// What the modifiers say.
struct Product {
    shape: Shape,
    along: [Along; 2],
    left: Type,
    right: Type,
    addend: Type,
    result: Type,
    rounding: Rounding,
    sum: Sum,
}

impl Product {
    fn take(c: &mut Context, forms: &[Form]) -> Reading<Self> {
        let shape = Shape::take(c)?;
        let along = [Order::take(c)? == Order::Rows, Order::take(c)? == Order::Columns]
            .map(|is_along_k| if is_along_k { Along::K } else { Along::Lines });
        let types: Vec<Type> = std::iter::from_fn(|| c.modifiers.take_parsed()).collect();
        let (result, factors @ [left, right], addend) = match types[..] {
            [d, addend] if c.opcode == "wmma" => (d, [Type::F16; 2], addend),
            [d, a, b, addend] => (d, [a, b], addend),
            _ => return Err(Refusal::Unknown),
        };
        form::require(c, forms, shape, |form| {
            factors.iter().all(|factor| form.factors.contains(factor))
                && [addend, result].iter().all(|sum| form.sums.contains(sum))
        })?;
        let rounding = if result == Type::F64 { c.modifiers.take_from(&ROUNDINGS) } else { None };
        let sum = if left == Type::B1 {
            c.modifiers.require("popc")?;
            let sum = c.modifiers.take_from(&[("xor", Sum::Differences), ("and", Sum::Plain)]);
            form::require_sm(c, if sum == Some(Sum::Plain) { 80 } else { 75 })?;
            sum.ok_or(Refusal::Unknown)?
        } else if result == Type::S32 && c.modifiers.take("satfinite") {
            Sum::Clamped
        } else {
            Sum::Plain
        };
        Ok(Self {
            shape,
            along,
            left,
            right,
            addend,
            result,
            rounding: rounding.unwrap_or(Rounding::NearestEven),
            sum,
        })
    }

    fn require_along_k(&self) -> Reading<()> {
        if self.along == [Along::K; 2] { Ok(()) } else { invalid("this shape and type need `.row.col`") }
    }

    fn emit(&self, c: &mut Context, [left, right]: [Layout; 2], sums: impl Fn(u32) -> Layout) -> Reading<()> {
        let matrix = |r#type, layout| form::matrix(r#type, self.rounding, layout);
        let is_opaque = c.opcode == "wmma";
        let mut operand = |index: usize, r#type: Type, matrix: Matrix, is_opaque: bool| -> Reading<Held> {
            let count =
                if is_opaque { form::opaque_registers(r#type, &matrix) } else { matrix.fragment.registers() };
            matrix.held_in(&c.vector(index, form::register_type(r#type), count)?).ok_or(Refusal::Unknown)
        };
        let multiply = Multiply {
            left: operand(A, self.left, matrix(self.left, left), is_opaque)?,
            right: operand(B, self.right, matrix(self.right, right), is_opaque)?,
            addend: operand(C, self.addend, matrix(self.addend, sums(self.addend.bits())), false)?,
            extra: Extra::None,
            result: matrix(self.result, sums(self.result.bits())),
            sum: self.sum,
        };
        let results = multiply.emit(c.b);
        c.set_vector(D, form::register_type(self.result), &results)
    }
}

pub fn mma(c: &mut Context) -> Reading<()> {
    let product = Product::take(c, form::MMA)?;
    let (Shape { m, n, k }, bits) = (product.shape, product.left.bits());
    if (k, bits) == (4, 16) {
        if (product.addend, product.result) == (Type::F32, Type::F16) {
            return invalid("if C is `.f32`, D must be too");
        }
        return product.emit(c, product.along.map(nvidia::quad_pair_factor), nvidia::quad_pair_sum);
    }
    product.require_along_k()?;
    product.emit(c, [m, n].map(|lines| nvidia::factor(lines, k, bits)), |_| nvidia::sum(m, n))
}

pub fn wmma(c: &mut Context) -> Reading<()> {
    let product = Product::take(c, form::WMMA)?;
    let (Shape { m, n, k }, bits) = (product.shape, product.left.bits());
    if product.left != product.right {
        return invalid("A and B must have the same type");
    }
    if bits < 8 {
        product.require_along_k()?;
    }
    let [left_along, right_along] = product.along;
    let factors = [(m, left_along), (n, right_along)]
        .map(|(lines, along)| nvidia::opaque_factor(lines, k, bits, along));
    product.emit(c, factors, |_| nvidia::sum(m, n))
}
