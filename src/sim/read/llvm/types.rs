//! From LLVM's types to lists of scalars.

use crate::{
    llvm::types::{Layout, Type, TypeKind},
    sim::{
        ops::format::Format,
        read::{call::Scalar, error::ReadError},
    },
};
use std::{collections::HashMap, rc::Rc};

/// For one value. A GPU's thread has a few hundred.
const REGISTERS: u64 = 1 << 17;

/// A scalar or a vector. Its bits have no gaps between them in memory.
#[derive(Clone, Copy)]
pub struct Leaf<'l> {
    pub r#type: Type<'l>,
    /// Its bytes from the start of the whole value.
    pub offset: u64,
    pub scalar: Scalar,
    pub length: usize,
}

impl Leaf<'_> {
    pub fn bits(&self) -> u32 {
        self.scalar.bits() * self.length as u32
    }

    /// The bits in each of its registers.
    pub fn limbs(&self) -> Vec<u32> {
        (0..self.length).flat_map(|_| self.scalar.limbs()).collect()
    }

    pub fn registers(&self) -> usize {
        self.length * self.scalar.limbs().count()
    }
}

pub struct Types<'l> {
    pub layout: Layout<'l>,
    leaves: HashMap<Type<'l>, Rc<[Leaf<'l>]>>,
}

pub fn unknown_type(r#type: Type) -> ReadError {
    ReadError::unknown(format!("the type `{type}`"))
}

impl<'l> Types<'l> {
    pub fn new(layout: Layout<'l>) -> Self {
        Self { layout, leaves: HashMap::new() }
    }

    /// The size and the alignment.
    pub fn measure(&self, r#type: Type) -> Result<(u64, u64), ReadError> {
        self.layout.measure(r#type).ok_or_else(|| unknown_type(r#type))
    }

    pub fn member(&self, aggregate: Type<'l>, index: u64) -> Result<(u64, Type<'l>), ReadError> {
        self.layout.member(aggregate, index).ok_or_else(|| unknown_type(aggregate))
    }

    pub fn scalars(&mut self, r#type: Type<'l>) -> Result<Vec<Scalar>, ReadError> {
        Ok(self
            .leaves(r#type)?
            .iter()
            .flat_map(|leaf| std::iter::repeat_n(leaf.scalar, leaf.length))
            .collect())
    }

    pub fn registers(&mut self, r#type: Type<'l>) -> Result<usize, ReadError> {
        Ok(self.leaves(r#type)?.iter().map(Leaf::registers).sum())
    }

    pub fn leaves(&mut self, r#type: Type<'l>) -> Result<Rc<[Leaf<'l>]>, ReadError> {
        if let Some(leaves) = self.leaves.get(&r#type) {
            return Ok(leaves.clone());
        }
        let leaf = |scalar: Scalar, length: u32| {
            check_size(r#type, u64::from(scalar.bits().div_ceil(64)) * u64::from(length))?;
            Ok::<_, ReadError>(vec![Leaf { r#type, offset: 0, scalar, length: length as usize }])
        };
        let leaves: Rc<[Leaf]> = match r#type.kind() {
            TypeKind::Empty => Vec::new(),
            TypeKind::Vector(length, element) => leaf(self.scalar(element)?, length)?,
            TypeKind::Array(_, element) if self.leaves(element)?.is_empty() => Vec::new(),
            TypeKind::Array(length, _) => self.of_members(r#type, length)?,
            TypeKind::Struct(fields) => self.of_members(r#type, fields.len() as u64)?,
            _ => leaf(self.scalar(r#type)?, 1)?,
        }
        .into();
        self.leaves.insert(r#type, leaves.clone());
        Ok(leaves)
    }

    fn of_members(&mut self, aggregate: Type<'l>, count: u64) -> Result<Vec<Leaf<'l>>, ReadError> {
        let (mut leaves, mut registers) = (Vec::new(), 0);
        for index in 0..count {
            let (start, member) = self.member(aggregate, index)?;
            registers += self.registers(member)? as u64;
            check_size(aggregate, registers)?;
            leaves.extend(
                self.leaves(member)?.iter().map(|&leaf| Leaf { offset: start + leaf.offset, ..leaf }),
            );
        }
        Ok(leaves)
    }

    fn scalar(&self, r#type: Type) -> Result<Scalar, ReadError> {
        Ok(match r#type.kind() {
            TypeKind::Integer(bits) => Scalar::Integer(bits),
            TypeKind::Half => Scalar::Float(Format::F16),
            TypeKind::Bfloat => Scalar::Float(Format::BF16),
            TypeKind::Float => Scalar::Float(Format::F32),
            TypeKind::Double => Scalar::Float(Format::F64),
            TypeKind::Pointer(space) => Scalar::Pointer { space, bits: self.layout.pointer_bits(space) },
            _ => return Err(unknown_type(r#type)),
        })
    }
}

fn check_size(r#type: Type, registers: u64) -> Result<(), ReadError> {
    match registers <= REGISTERS {
        true => Ok(()),
        false => Err(ReadError::Invalid(format!(
            "a value of the type `{type}` is too large: the simulator's limit is {REGISTERS} elements; keep it in memory"
        ))),
    }
}
