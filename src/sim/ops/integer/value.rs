//! An integer in registers, and its meaning as a number.

use crate::sim::{
    code::{builder::Builder, instruction::Reg},
    ops::whole::Whole,
};
use num_bigint::{BigInt, BigUint};

#[derive(Clone, Copy, Debug)]
pub struct Integer<'a> {
    pub bits: u32,
    /// One for every 64 bits, lowest first.
    pub regs: &'a [Reg],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Signed,
    Unsigned,
}

impl Sign {
    /// The numbers of up to 64 bits, which need no `BigInt`.
    pub fn whole(self, bits: u32) -> Whole {
        Whole { bits, is_signed: self == Self::Signed }
    }

    /// The nearest number that fits.
    pub fn saturate(self, value: BigInt, bits: u32) -> BigInt {
        match self {
            Self::Signed => value.clamp(!ones(bits - 1), ones(bits - 1)),
            Self::Unsigned => value.clamp(BigInt::ZERO, ones(bits)),
        }
    }

    fn read_limbs(self, limbs: &[u64], bits: u32) -> BigInt {
        let digits = limbs.iter().flat_map(|&limb| [limb as u32, (limb >> 32) as u32]);
        let value = BigInt::from(BigUint::new(digits.collect()));
        if self == Self::Signed && value.bit((bits - 1).into()) { value | !ones(bits) } else { value }
    }
}

pub fn ones(bits: u32) -> BigInt {
    (BigInt::from(1) << bits) - 1
}

/// The low `bits` bits of a function of whole numbers, however wide. Constants are folded.
pub fn compute_exactly<const N: usize>(
    b: &mut Builder,
    sign: Sign,
    operands: [Integer; N],
    bits: u32,
    function: impl Fn([BigInt; N]) -> BigInt + Send + Sync + 'static,
) -> Vec<Reg> {
    let (widths, kept) = (operands.map(|operand| operand.bits), ones(bits));
    let of_limbs = move |mut inputs: &[u64], outputs: &mut [u64]| {
        let numbers = widths.map(|bits| {
            sign.read_limbs(inputs.split_off(..bits.div_ceil(64) as usize).unwrap_or_default(), bits)
        });
        let result = function(numbers) & &kept;
        let mut limbs = result.iter_u64_digits();
        outputs.fill_with(|| limbs.next().unwrap_or(0));
    };
    let (inputs, count) = (operands.map(|operand| operand.regs).concat(), bits.div_ceil(64) as usize);
    match inputs.iter().map(|&reg| b.value_of(reg)).collect::<Option<Vec<_>>>() {
        Some(constants) => {
            let mut limbs = vec![0; count];
            of_limbs(&constants, &mut limbs);
            limbs.into_iter().map(|limb| b.constant(limb)).collect()
        }
        None => b.each(&inputs, count, move |inputs, outputs| {
            of_limbs(inputs, outputs);
            Ok(())
        }),
    }
}
