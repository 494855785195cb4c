//! Instructions and constant expressions, with what they hold besides their operands.

use super::{
    function::{Block, argument_alignment},
    text,
};
use crate::llvm::{Value, types::Type};
pub use llvm_sys::{LLVMAtomicOrdering as AtomicOrdering, LLVMAtomicRMWBinOp as AtomicOperation};
use llvm_sys::{LLVMOpcode::*, core::*};

pub enum Instruction<'l> {
    /// It depends on its operands alone. The name is LLVM's, with a comparison's predicate after a dot.
    Compute(String),
    AddressSpaceCast,
    ElementPointer(Type<'l>),
    ExtractElement,
    InsertElement,
    /// `None` is a poison element.
    Shuffle(Vec<Option<usize>>),
    ExtractValue(Vec<u32>),
    InsertValue(Vec<u32>),
    Allocate {
        element: Type<'l>,
        alignment: u64,
    },
    Load(Access),
    Store(Access),
    Update(Access, AtomicOperation),
    CompareAndSwap(Access),
    Fence(AtomicOrdering, SyncScope),
    /// With the `align` attribute of each argument. The arguments are its first operands.
    Call {
        callee: Value<'l>,
        alignments: Vec<Option<u64>>,
    },
    Phi,
    Jump(Block<'l>),
    Branch {
        condition: Value<'l>,
        then: Block<'l>,
        otherwise: Block<'l>,
    },
    Switch {
        cases: Vec<(Value<'l>, Block<'l>)>,
        default: Block<'l>,
    },
    Return,
    Unreachable,
    Other(String),
}

#[derive(Clone, Copy)]
pub struct Access {
    pub alignment: u64,
    pub is_volatile: bool,
    pub ordering: AtomicOrdering,
    pub scope: SyncScope,
}

/// Its number in a context. The C API gives the number of a name, and not the name of a number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SyncScope(u32);

impl SyncScope {
    /// In the context of `user`.
    pub fn named(name: &str, user: Value) -> Self {
        // SAFETY: the name is copied.
        Self(unsafe {
            LLVMGetSyncScopeID(LLVMGetTypeContext(LLVMTypeOf(user.raw())), name.as_ptr().cast(), name.len())
        })
    }
}

const INTEGER_PREDICATES: [&str; 10] = ["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"];
/// In LLVM's order, where the bits of a position stand for equal, greater, less and unordered.
pub const FLOAT_PREDICATES: [&str; 16] = [
    "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule",
    "une", "true",
];

impl<'l> Instruction<'l> {
    pub fn of(value: Value<'l>) -> Option<Self> {
        let raw = value.raw();
        // SAFETY: each accessor gets its own kind of instruction, and each index is below its count.
        unsafe {
            let opcode = match () {
                () if !LLVMIsAInstruction(raw).is_null() => LLVMGetInstructionOpcode(raw),
                () if !LLVMIsAConstantExpr(raw).is_null() => LLVMGetConstOpcode(raw),
                () => return None,
            };
            let name = || format!("{opcode:?}").trim_start_matches("LLVM").to_lowercase();
            let successor = |index| Block::from_raw(LLVMGetSuccessor(raw, index));
            let indices = || std::slice::from_raw_parts(LLVMGetIndices(raw), LLVMGetNumIndices(raw) as usize);
            let scope = || SyncScope(LLVMGetAtomicSyncScopeID(raw));
            let access = |ordering| Access {
                alignment: LLVMGetAlignment(raw).max(1).into(),
                is_volatile: LLVMGetVolatile(raw) != 0,
                ordering,
                scope: if LLVMIsAtomic(raw) != 0 { scope() } else { SyncScope::named("", value) },
            };
            Some(match opcode {
                LLVMICmp => {
                    let index =
                        LLVMGetICmpPredicate(raw) as usize - llvm_sys::LLVMIntPredicate::LLVMIntEQ as usize;
                    Self::Compute(format!("icmp.{}", INTEGER_PREDICATES[index]))
                }
                LLVMFCmp => {
                    Self::Compute(format!("fcmp.{}", FLOAT_PREDICATES[LLVMGetFCmpPredicate(raw) as usize]))
                }
                LLVMAddrSpaceCast => Self::AddressSpaceCast,
                LLVMGetElementPtr => Self::ElementPointer(Type::from_raw(LLVMGetGEPSourceElementType(raw))),
                LLVMExtractElement => Self::ExtractElement,
                LLVMInsertElement => Self::InsertElement,
                LLVMShuffleVector if !value.is_constant() => Self::Shuffle(
                    (0..LLVMGetNumMaskElements(raw))
                        .map(|index| LLVMGetMaskValue(raw, index).try_into().ok())
                        .collect(),
                ),
                LLVMExtractValue => Self::ExtractValue(indices().into()),
                LLVMInsertValue => Self::InsertValue(indices().into()),
                LLVMAlloca => Self::Allocate {
                    element: Type::from_raw(LLVMGetAllocatedType(raw)),
                    alignment: LLVMGetAlignment(raw).into(),
                },
                LLVMLoad => Self::Load(access(LLVMGetOrdering(raw))),
                LLVMStore => Self::Store(access(LLVMGetOrdering(raw))),
                LLVMAtomicRMW => Self::Update(access(LLVMGetOrdering(raw)), LLVMGetAtomicRMWBinOp(raw)),
                LLVMAtomicCmpXchg => Self::CompareAndSwap(access(LLVMGetCmpXchgSuccessOrdering(raw))),
                LLVMFence => Self::Fence(LLVMGetOrdering(raw), scope()),
                LLVMCall => Self::Call {
                    callee: Value::from_raw(LLVMGetCalledValue(raw)),
                    alignments: (0..LLVMGetNumArgOperands(raw))
                        .map(|index| argument_alignment(raw, index))
                        .collect(),
                },
                LLVMPHI => Self::Phi,
                LLVMBr if LLVMIsConditional(raw) == 0 => Self::Jump(successor(0)),
                LLVMBr => Self::Branch {
                    condition: Value::from_raw(LLVMGetCondition(raw)),
                    then: successor(0),
                    otherwise: successor(1),
                },
                LLVMSwitch => Self::Switch {
                    cases: (1..LLVMGetNumSuccessors(raw))
                        .map(|index| (Value::from_raw(LLVMGetSwitchCaseValue(raw, index)), successor(index)))
                        .collect(),
                    default: successor(0),
                },
                LLVMRet => Self::Return,
                LLVMUnreachable => Self::Unreachable,
                LLVMShuffleVector | LLVMIndirectBr | LLVMInvoke | LLVMCallBr | LLVMVAArg | LLVMResume
                | LLVMLandingPad | LLVMCleanupRet | LLVMCatchRet | LLVMCatchPad | LLVMCleanupPad
                | LLVMCatchSwitch | LLVMUserOp1 | LLVMUserOp2 => Self::Other(name()),
                _ => Self::Compute(name()),
            })
        }
    }
}

/// The file, the line and the column that debug information gives an instruction.
pub fn location(instruction: Value) -> Option<(String, u32, u32)> {
    // SAFETY: the accessors get an instruction, and the name is asked for only if it has a location.
    unsafe {
        let raw = Value::new(LLVMIsAInstruction(instruction.raw()))?.raw();
        let line = Some(LLVMGetDebugLocLine(raw)).filter(|&line| line > 0)?;
        Some((text(|length| LLVMGetDebugLocFilename(raw, length)), line, LLVMGetDebugLocColumn(raw)))
    }
}
