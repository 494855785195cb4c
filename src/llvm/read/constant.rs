//! Values that are not computed by an instruction.

use super::text;
use crate::{
    ffi,
    llvm::{
        Value, take_message,
        types::{Type, TypeKind},
    },
};
use llvm_sys::{LLVMValueKind::*, core::*};
use num_bigint::BigInt;

pub enum Constant<'l> {
    Zero,
    /// Or poison.
    Undefined,
    /// An integer's or a float's bits. An integer of over 64 may be negative.
    Bits(BigInt),
    /// An array or a vector of numbers, as it lies in memory.
    Data(&'l [u8]),
    Members(Vec<Value<'l>>),
    /// It [decodes](super::instruction::Instruction::of) as an instruction does.
    Expression,
    Function,
    Variable(Variable<'l>),
    Alias(Value<'l>),
    Assembly {
        text: String,
        constraints: String,
    },
    /// With its string, if it is or starts with one.
    Metadata(Option<String>),
    Other,
}

pub struct Variable<'l> {
    pub holds: Type<'l>,
    pub initializer: Option<Value<'l>>,
    pub is_constant: bool,
    /// Zero if it states none.
    pub alignment: u64,
}

impl<'l> Constant<'l> {
    pub fn of(value: Value<'l>) -> Self {
        let raw = value.raw();
        // SAFETY: any value has a kind.
        match unsafe { LLVMGetValueKind(raw) } {
            LLVMConstantAggregateZeroValueKind
            | LLVMConstantPointerNullValueKind
            | LLVMConstantTokenNoneValueKind => Self::Zero,
            LLVMUndefValueValueKind | LLVMPoisonValueKind => Self::Undefined,
            // SAFETY: it is one of the two.
            LLVMConstantIntValueKind | LLVMConstantFPValueKind => unsafe { Self::number(value) },
            // SAFETY: it is such a sequence, and the context owns the data.
            LLVMConstantDataArrayValueKind | LLVMConstantDataVectorValueKind => unsafe {
                let mut length = 0;
                let start = ffi::LLVMGetRawDataValues(raw, &mut length);
                Self::Data(ffi::slice(start.cast(), length))
            },
            LLVMConstantArrayValueKind | LLVMConstantStructValueKind | LLVMConstantVectorValueKind => {
                Self::Members(value.operands())
            }
            LLVMConstantExprValueKind => Self::Expression,
            LLVMFunctionValueKind => Self::Function,
            LLVMGlobalVariableValueKind => {
                // SAFETY: it is a variable.
                let (initializer, is_constant) =
                    unsafe { (Value::new(LLVMGetInitializer(raw)), LLVMIsGlobalConstant(raw) != 0) };
                let (holds, alignment) = (Type::held_by(value), value.alignment().into());
                Self::Variable(Variable { holds, initializer, is_constant, alignment })
            }
            // SAFETY: it is an alias.
            LLVMGlobalAliasValueKind => Self::Alias(unsafe { Value::from_raw(LLVMAliasGetAliasee(raw)) }),
            // SAFETY: it is inline assembly, which owns both strings.
            LLVMInlineAsmValueKind => unsafe {
                Self::Assembly {
                    text: text(|length| LLVMGetInlineAsmAsmString(raw, length)),
                    constraints: text(|length| LLVMGetInlineAsmConstraintString(raw, length)),
                }
            },
            LLVMMetadataAsValueValueKind => Self::Metadata(metadata_text(value)),
            _ => Self::Other,
        }
    }

    /// The members of an array, a struct or a vector that is a constant.
    pub fn members(value: Value<'l>, count: u32) -> Option<Vec<Value<'l>>> {
        // SAFETY: it is a constant, and a member that it lacks is null.
        let member = |index| unsafe { Value::new(LLVMGetAggregateElement(value.raw(), index)) };
        value.is_constant().then(|| (0..count).map(member).collect())?
    }

    /// # Safety
    /// It must be a `ConstantInt` or a `ConstantFP`.
    unsafe fn number(value: Value<'l>) -> Self {
        let (raw, r#type) = (value.raw(), Type::of(value));
        match (r#type.kind(), r#type.number_bits()) {
            (TypeKind::Vector(length, _), _) => {
                Self::members(value, length).map_or(Self::Other, Self::Members)
            }
            // SAFETY: a cast of a number to an integer of its width folds.
            (_, Some(bits @ ..=64)) => unsafe {
                let integer = LLVMIntTypeInContext(LLVMGetTypeContext(LLVMTypeOf(raw)), bits);
                Self::Bits(LLVMConstIntGetZExtValue(LLVMConstBitCast(raw, integer)).into())
            },
            // The C API gives a wider one only as text.
            (TypeKind::Integer(_), _) => {
                // SAFETY: the caller owns the printed string.
                let printed = unsafe { take_message(LLVMPrintValueToString(raw)) };
                printed
                    .rsplit(' ')
                    .next()
                    .and_then(|digits| digits.parse().ok())
                    .map_or(Self::Other, Self::Bits)
            }
            _ => Self::Other,
        }
    }
}

fn metadata_text(value: Value) -> Option<String> {
    // SAFETY: the casts take any value, and each accessor comes after its cast.
    unsafe {
        let is_node = !LLVMIsAMDNode(value.raw()).is_null() && LLVMIsAValueAsMetadata(value.raw()).is_null();
        let string = match is_node && LLVMGetMDNodeNumOperands(value.raw()) > 0 {
            true => Value::new(LLVMGetOperand(value.raw(), 0))?,
            false => value,
        };
        let string = Value::new(LLVMIsAMDString(string.raw()))?;
        Some(text(|length| LLVMGetMDString(string.raw(), length)))
    }
}
