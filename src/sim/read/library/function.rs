//! A library function's types and meaning.

use crate::sim::{
    code::{access::Access, builder::Builder, instruction::Reg},
    ops::float::Float,
    read::call::{Call, Operand, Scalar},
};
use std::{array, sync::Arc};

const MAX_OPERANDS: usize = 4;
pub const INT: Scalar = Scalar::Integer(32);

type Meaning = Arc<dyn Fn([u64; MAX_OPERANDS]) -> u64 + Send + Sync>;

pub struct Function {
    operands: Vec<Scalar>,
    results: Vec<(Scalar, Meaning)>,
    /// How many of the results are returned. Each other one is stored through a pointer after the operands.
    pub returned: usize,
    /// The elements of each operand and result.
    pub width: usize,
}

impl Function {
    pub fn new<const N: usize>(
        operands: [Scalar; N],
        result: Scalar,
        meaning: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Self {
        let meaning: Meaning = Arc::new(move |all| meaning(array::from_fn(|index| all[index])));
        Self { operands: operands.into(), results: vec![(result, meaning)], returned: 1, width: 1 }
    }

    /// From floats to a float, on their bits.
    pub fn on_bits<const N: usize>(
        float: Float,
        meaning: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Self {
        Self::new([Scalar::Float(float.format); N], Scalar::Float(float.format), meaning)
    }

    /// From floats to a float, on their values.
    pub fn real<const N: usize>(
        float: Float,
        meaning: impl Fn([f64; N]) -> f64 + Send + Sync + 'static,
    ) -> Self {
        Self::on_bits(float, move |operands| float.apply(operands, &meaning))
    }

    /// From a float and an `int` to a float.
    pub fn scaling(float: Float, meaning: fn(f64, i32) -> f64) -> Self {
        let scalar = Scalar::Float(float.format);
        Self::new([scalar, INT], scalar, move |[a, n]| float.apply([a], |[x]| meaning(x, n as i32)))
    }

    /// From floats to an `int`.
    pub fn to_int<const N: usize>(
        float: Float,
        meaning: impl Fn([f64; N]) -> i32 + Send + Sync + 'static,
    ) -> Self {
        Self::new([Scalar::Float(float.format); N], INT, move |operands| {
            meaning(operands.map(|bits| float.decode(bits))).cast_unsigned().into()
        })
    }

    /// Adds the result of a function of the same operands.
    pub fn and(mut self, other: Self) -> Self {
        self.results.extend(other.results);
        self
    }

    pub fn emit(&self, b: &mut Builder, call: &Call) -> Option<Vec<Reg>> {
        let (operands, pointers) = call.operands.split_at_checked(self.operands.len())?;
        let pointers: Vec<_> = pointers.iter().map(Operand::pointer).collect::<Option<_>>()?;
        let (returned, stored) = self.results.split_at(self.returned);
        let result_type: Vec<_> = returned.iter().flat_map(|result| vec![result.0; self.width]).collect();
        let has_type = |(operand, &scalar): (&Operand, &Scalar)| operand.scalars == vec![scalar; self.width];
        if call.result != result_type
            || pointers.len() != stored.len()
            || !operands.iter().zip(&self.operands).all(has_type)
        {
            return None;
        }

        let zero = b.constant(0);
        let compute = |b: &mut Builder, meaning: &Meaning| -> Vec<Reg> {
            let element = |element| {
                let regs = array::from_fn(|index| operands.get(index).map_or(zero, |all| all.regs[element]));
                let meaning = Arc::clone(meaning);
                b.compute(regs, move |bits| meaning(bits))
            };
            (0..self.width).map(element).collect()
        };
        for ((scalar, meaning), (space, pointer)) in stored.iter().zip(pointers) {
            let (bytes, values) = (scalar.bits() / 8, compute(b, meaning));
            b.store(Access::plain(space, bytes, bytes.into()), pointer, &values);
        }
        Some(returned.iter().flat_map(|(_, meaning)| compute(b, meaning)).collect())
    }
}
