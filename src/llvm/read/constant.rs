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
        // SAFETY: each accessor gets its own kind of value, and the context owns the data.
        unsafe {
            match LLVMGetValueKind(raw) {
                LLVMConstantAggregateZeroValueKind
                | LLVMConstantPointerNullValueKind
                | LLVMConstantTokenNoneValueKind => Self::Zero,
                LLVMUndefValueValueKind | LLVMPoisonValueKind => Self::Undefined,
                LLVMConstantIntValueKind | LLVMConstantFPValueKind => Self::number(value),
                LLVMConstantDataArrayValueKind | LLVMConstantDataVectorValueKind => {
                    let mut length = 0;
                    let start = ffi::LLVMGetRawDataValues(raw, &mut length);
                    Self::Data(ffi::slice(start.cast(), length))
                }
                LLVMConstantArrayValueKind | LLVMConstantStructValueKind | LLVMConstantVectorValueKind => {
                    Self::Members(value.operands())
                }
                LLVMConstantExprValueKind => Self::Expression,
                LLVMFunctionValueKind => Self::Function,
                LLVMGlobalVariableValueKind => Self::Variable(Variable {
                    holds: Type::held_by(value),
                    initializer: Value::new(LLVMGetInitializer(raw)),
                    is_constant: LLVMIsGlobalConstant(raw) != 0,
                    alignment: LLVMGetAlignment(raw).into(),
                }),
                LLVMGlobalAliasValueKind => Self::Alias(Value::from_raw(LLVMAliasGetAliasee(raw))),
                LLVMInlineAsmValueKind => Self::Assembly {
                    text: text(|length| LLVMGetInlineAsmAsmString(raw, length)),
                    constraints: text(|length| LLVMGetInlineAsmConstraintString(raw, length)),
                },
                LLVMMetadataAsValueValueKind => Self::Metadata(metadata_text(value)),
                _ => Self::Other,
            }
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
        let raw = value.raw();
        // SAFETY: a cast of a float to an integer of its width folds, and the caller owns the printed string.
        unsafe {
            let bits_of_float = |bits| {
                let integer = LLVMIntTypeInContext(LLVMGetTypeContext(LLVMTypeOf(raw)), bits);
                Self::Bits(LLVMConstIntGetZExtValue(LLVMConstBitCast(raw, integer)).into())
            };
            match Type::of(value).kind() {
                TypeKind::Integer(..=64) => Self::Bits(LLVMConstIntGetZExtValue(raw).into()),
                // The C API gives a wider one only as text.
                TypeKind::Integer(_) => {
                    let printed = take_message(LLVMPrintValueToString(raw));
                    printed
                        .rsplit(' ')
                        .next()
                        .and_then(|digits| digits.parse().ok())
                        .map_or(Self::Other, Self::Bits)
                }
                TypeKind::Half | TypeKind::Bfloat => bits_of_float(16),
                TypeKind::Float => bits_of_float(32),
                TypeKind::Double => bits_of_float(64),
                TypeKind::Vector(length, _) => {
                    Self::members(value, length).map_or(Self::Other, Self::Members)
                }
                _ => Self::Other,
            }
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
