//! The edits of LLVM IR that the instrumentation makes, over LLVM's C API.

use super::{decode::Signature, fiber};
use crate::{
    ElementType, Parameter, ffi,
    llvm::{Machine, Module, Value, c_string},
};
use llvm_sys::{LLVMIntPredicate::LLVMIntEQ, LLVMOpcode::*, LLVMTypeKind::*, core::*, prelude::*, target::*};
use std::{ffi::c_char, ops::Range, ptr::null_mut};

const UNNAMED: *const c_char = c"".as_ptr();

/// An instruction, by what the instrumentation does with it.
pub enum Instruction<'l> {
    Load { pointer: Value<'l>, bytes: u64, alignment: u64 },
    Store { pointer: Value<'l>, bytes: u64, alignment: u64 },
    Allocate { count: Value<'l>, element_bytes: u64 },
    Call(Value<'l>),
    Assembly(String),
    Divide,
    BitsOfBfloat,
    Unreachable,
    Return,
    Unknown(&'static str),
    Plain,
}

fn element_of(r#type: LLVMTypeRef) -> Option<ElementType> {
    // SAFETY: the type is alive, and only an integer is asked for its width.
    match unsafe { LLVMGetTypeKind(r#type) } {
        LLVMHalfTypeKind => Some(ElementType::F16),
        LLVMBFloatTypeKind => Some(ElementType::Bf16),
        LLVMFloatTypeKind => Some(ElementType::F32),
        LLVMDoubleTypeKind => Some(ElementType::F64),
        // SAFETY: as above.
        LLVMIntegerTypeKind => format!("i{}", unsafe { LLVMGetIntTypeWidth(r#type) }).parse().ok(),
        _ => None,
    }
}

/// A vector's length and element, or no length and the value's own type.
fn shape_of(value: Value) -> (Option<u32>, LLVMTypeRef) {
    // SAFETY: the value is alive, and only a vector is asked for its parts.
    unsafe {
        let r#type = LLVMTypeOf(value.raw());
        match LLVMGetTypeKind(r#type) {
            LLVMVectorTypeKind => (Some(LLVMGetVectorSize(r#type)), LLVMGetElementType(r#type)),
            _ => (None, r#type),
        }
    }
}

pub fn is_vector_of_one(value: Value) -> bool {
    shape_of(value).0 == Some(1)
}

pub fn is_bits_of_bfloat(value: Value) -> bool {
    // SAFETY: the value is alive, and a cast has an operand.
    unsafe {
        !LLVMIsABitCastInst(value.raw()).is_null()
            && LLVMGetTypeKind(shape_of(value.operands()[0]).1) == LLVMBFloatTypeKind
    }
}

fn has_attribute(function: Value, index: u32, name: &str) -> bool {
    // SAFETY: callers pass a function.
    unsafe {
        !LLVMGetEnumAttributeAtIndex(
            function.raw(),
            index,
            LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()),
        )
        .is_null()
    }
}

/// Whether an intrinsic only computes a value.
pub fn is_pure(function: Value) -> bool {
    has_attribute(function, llvm_sys::LLVMAttributeFunctionIndex, "speculatable")
}

pub fn parameters(function: Value) -> Vec<Parameter> {
    // SAFETY: callers pass a function, and each index is below its count of parameters.
    let parameter = |index| unsafe {
        let value = Value::from_raw(LLVMGetParam(function.raw(), index));
        match value.address_space() {
            _ if ["byval", "byref"].iter().any(|name| has_attribute(function, index + 1, name)) => {
                Parameter::Other("a struct".into())
            }
            Some(address_space) => Parameter::Pointer { address_space },
            None => element_of(LLVMTypeOf(value.raw()))
                .map_or_else(|| Parameter::Other(value.signature()), Parameter::Scalar),
        }
    };
    // SAFETY: as above.
    (0..unsafe { LLVMCountParams(function.raw()) }).map(parameter).collect()
}

/// Makes a GPU's module one for the host. Every pointer is then 64 bits wide.
pub fn move_to_host(module: &Module, machine: &Machine) {
    // SAFETY: the layout and the triple are copied before they are freed.
    unsafe {
        let layout = llvm_sys::target_machine::LLVMCreateTargetDataLayout(machine.raw());
        let triple = llvm_sys::target_machine::LLVMGetTargetMachineTriple(machine.raw());
        LLVMSetModuleDataLayout(module.raw(), layout);
        LLVMSetTarget(module.raw(), triple);
        LLVMDisposeTargetData(layout);
        LLVMDisposeMessage(triple);
        LLVMSetModuleInlineAsm2(module.raw(), UNNAMED, 0);
        llvm_sys::debuginfo::LLVMStripModuleDebugInfo(module.raw());
    }
}

pub struct Editor<'l> {
    module: LLVMModuleRef,
    context: LLVMContextRef,
    builder: LLVMBuilderRef,
    lifetime: std::marker::PhantomData<Value<'l>>,
}

/// Declares edits that the editor's one invariant makes sound.
macro_rules! edits {
    ($($(#[$doc:meta])* $visibility:vis fn $name:ident($this:ident $(, $argument:ident: $type:ty)*) $(-> $result:ty)? $body:block)*) => {$(
        $(#[$doc])*
        $visibility fn $name(&$this $(, $argument: $type)*) $(-> $result)? {
            // SAFETY: every value is alive in the editor's verified module, and of the kind that its parameter names.
            unsafe { $body }
        }
    )*};
}

impl<'l> Editor<'l> {
    pub fn new(module: &Module<'l>) -> Self {
        // SAFETY: the module is alive.
        unsafe {
            let context = LLVMGetModuleContext(module.raw());
            Self {
                module: module.raw(),
                context,
                builder: LLVMCreateBuilderInContext(context),
                lifetime: Default::default(),
            }
        }
    }

    edits! {
        fn i64_type(self) -> LLVMTypeRef {
            LLVMInt64TypeInContext(self.context)
        }

        fn stored_bytes(self, r#type: LLVMTypeRef) -> u64 {
            if LLVMTypeIsSized(r#type) == 0 { 0 } else { LLVMStoreSizeOfType(LLVMGetModuleDataLayout(self.module), r#type) }
        }

        pub fn bytes_of(self, value: Value<'l>) -> u64 {
            self.stored_bytes(LLVMTypeOf(value.raw()))
        }

        pub fn classify(self, instruction: Value<'l>) -> Instruction<'l> {
            let raw = instruction.raw();
            let operand = |index| Value::from_raw(LLVMGetOperand(raw, index));
            match LLVMGetInstructionOpcode(raw) {
                LLVMLoad => Instruction::Load { pointer: operand(0), bytes: self.bytes_of(instruction), alignment: LLVMGetAlignment(raw).into() },
                LLVMStore => Instruction::Store { pointer: operand(1), bytes: self.bytes_of(operand(0)), alignment: LLVMGetAlignment(raw).into() },
                LLVMAlloca => {
                    let element_bytes = LLVMABISizeOfType(LLVMGetModuleDataLayout(self.module), LLVMGetAllocatedType(raw));
                    Instruction::Allocate { count: operand(0), element_bytes }
                }
                LLVMCall => match Value::from_raw(LLVMGetCalledValue(raw)) {
                    callee if callee.is_function() && LLVMGlobalGetValueType(callee.raw()) == LLVMGetCalledFunctionType(raw) => Instruction::Call(callee),
                    callee if LLVMIsAInlineAsm(callee.raw()).is_null() => Instruction::Unknown("calls through a pointer"),
                    callee => {
                        let mut length = 0;
                        let text = LLVMGetInlineAsmAsmString(callee.raw(), &mut length);
                        Instruction::Assembly(String::from_utf8_lossy(ffi::slice(text.cast(), length)).into())
                    }
                },
                LLVMUDiv | LLVMURem | LLVMSDiv | LLVMSRem => Instruction::Divide,
                LLVMBitCast if is_bits_of_bfloat(instruction) => Instruction::BitsOfBfloat,
                LLVMUnreachable => Instruction::Unreachable,
                LLVMRet => Instruction::Return,
                LLVMInvoke | LLVMCallBr | LLVMIndirectBr => Instruction::Unknown("exceptions and computed branches"),
                LLVMVAArg => Instruction::Unknown("`va_arg`"),
                _ => Instruction::Plain,
            }
        }

        pub fn arguments(self, call: Value<'l>) -> Vec<Value<'l>> {
            call.operands()[..LLVMGetNumArgOperands(call.raw()) as usize].to_vec()
        }

        pub fn signature(self, call: Value<'l>) -> Signature {
            let arguments = self.arguments(call);
            let constant = |value: &Value<'l>| {
                (!LLVMIsAConstantInt(value.raw()).is_null() && self.bytes_of(*value) <= 8).then(|| LLVMConstIntGetZExtValue(value.raw()))
            };
            Signature {
                first: arguments.first().and_then(|first| element_of(LLVMTypeOf(first.raw()))),
                operand_bytes: arguments.iter().map(|&argument| self.bytes_of(argument) as usize).collect(),
                constants: arguments.iter().map(constant).collect(),
                result_bytes: self.bytes_of(call) as usize,
            }
        }

        /// The instructions of each block after its phis, and the numbers of its successors.
        pub fn flow(self, function: Value<'l>) -> (Vec<Vec<Value<'l>>>, Vec<Vec<usize>>) {
            let blocks = function.blocks();
            let numbers: std::collections::HashMap<_, _> = blocks.iter().copied().zip(0..).collect();
            let mut bodies = vec![Vec::new(); blocks.len()];
            for instruction in function.instructions().into_iter().filter(|instruction| LLVMIsAPHINode(instruction.raw()).is_null()) {
                bodies[numbers[&LLVMGetInstructionParent(instruction.raw())]].push(instruction);
            }
            let ends = blocks.iter().map(|&block| LLVMGetBasicBlockTerminator(block));
            (bodies, ends.map(|end| (0..LLVMGetNumSuccessors(end)).map(|index| numbers[&LLVMGetSuccessor(end, index)]).collect()).collect())
        }

        pub fn go_before(self, instruction: Value<'l>) {
            LLVMPositionBuilderBefore(self.builder, instruction.raw());
        }

        pub fn constant(self, value: u64) -> Value<'l> {
            Value::from_raw(LLVMConstInt(self.i64_type(), value, 0))
        }

        /// Calls the scheduler with two integers or pointers.
        pub fn request(self, site: usize, first: Value<'l>, second: Value<'l>) -> Value<'l> {
            let word = |value: Value<'l>| match value.address_space() {
                Some(_) => LLVMBuildPtrToInt(self.builder, value.raw(), self.i64_type(), UNNAMED),
                None => LLVMBuildIntCast2(self.builder, value.raw(), self.i64_type(), 0, UNNAMED),
            };
            let r#type = LLVMFunctionType(self.i64_type(), [self.i64_type(); 3].as_mut_ptr(), 3, 0);
            let address = self.constant(fiber::request as *const () as u64);
            let callee = LLVMConstIntToPtr(address.raw(), LLVMPointerTypeInContext(self.context, 0));
            let mut operands = [self.constant(site as u64).raw(), word(first), word(second)];
            Value::from_raw(LLVMBuildCall2(self.builder, r#type, callee, operands.as_mut_ptr(), 3, UNNAMED))
        }

        /// Whether a request's answer can stand for the value.
        pub fn is_word(self, value: Value<'l>) -> bool {
            matches!(LLVMGetTypeKind(LLVMTypeOf(value.raw())), LLVMIntegerTypeKind | LLVMPointerTypeKind)
        }

        /// A request's answer in the type of a pointer or an integer.
        pub fn word_like(self, word: Value<'l>, like: Value<'l>) -> Value<'l> {
            Value::from_raw(match like.address_space() {
                Some(_) => LLVMBuildIntToPtr(self.builder, word.raw(), LLVMTypeOf(like.raw()), UNNAMED),
                None => LLVMBuildIntCast2(self.builder, word.raw(), LLVMTypeOf(like.raw()), 0, UNNAMED),
            })
        }

        /// Makes a load or a store use host memory, which has no particular alignment.
        pub fn redirect(self, access: Value<'l>, operand: u32, address: Value<'l>) {
            let old = Value::from_raw(LLVMGetOperand(access.raw(), operand));
            LLVMSetOperand(access.raw(), operand, self.word_like(address, old).raw());
            LLVMSetAlignment(access.raw(), 1);
        }

        pub fn copy_memory(self, to: Value<'l>, from: Value<'l>, length: Value<'l>) {
            let host = |address: Value<'l>| LLVMBuildIntToPtr(self.builder, address.raw(), LLVMPointerTypeInContext(self.context, 0), UNNAMED);
            LLVMBuildMemMove(self.builder, host(to), 1, host(from), 1, length.raw());
        }

        pub fn fill_memory(self, to: Value<'l>, byte: Value<'l>, length: Value<'l>) {
            let to = LLVMBuildIntToPtr(self.builder, to.raw(), LLVMPointerTypeInContext(self.context, 0), UNNAMED);
            LLVMBuildMemSet(self.builder, to, byte.raw(), length.raw(), 1);
        }

        /// A GPU gives some value for a division by zero or one that overflows; the host would trap.
        pub fn guard_divisor(self, division: Value<'l>) {
            let (builder, raw) = (self.builder, division.raw());
            let (dividend, divisor) = (LLVMGetOperand(raw, 0), LLVMBuildFreeze(builder, LLVMGetOperand(raw, 1), UNNAMED));
            let (zero, minus_one) = (LLVMConstNull(LLVMTypeOf(raw)), LLVMConstAllOnes(LLVMTypeOf(raw)));
            let equal = |left, right| LLVMBuildICmp(builder, LLVMIntEQ, left, right, UNNAMED);
            let mut traps = equal(divisor, zero);
            if matches!(LLVMGetInstructionOpcode(raw), LLVMSDiv | LLVMSRem) {
                // Only zero and the lowest value are their own negation.
                let lowest = equal(dividend, LLVMBuildNeg(builder, dividend, UNNAMED));
                traps = LLVMBuildOr(builder, traps, LLVMBuildAnd(builder, lowest, equal(divisor, minus_one), UNNAMED), UNNAMED);
            }
            LLVMSetOperand(raw, 1, LLVMBuildSelect(builder, traps, LLVMConstNeg(minus_one), divisor, UNNAMED));
        }

        /// LLVM's x86 back end can take the sign bit of a bf16 for zero, if it sees where the bits came from.
        pub fn cast_through_memory(self, cast: Value<'l>, scratch: Value<'l>) {
            let store = LLVMBuildStore(self.builder, LLVMGetOperand(cast.raw(), 0), scratch.raw());
            let load = LLVMBuildLoad2(self.builder, LLVMTypeOf(cast.raw()), scratch.raw(), UNNAMED);
            for access in [store, load] {
                LLVMSetVolatile(access, 1);
                LLVMSetAlignment(access, 1);
            }
            LLVMReplaceAllUsesWith(cast.raw(), load);
            LLVMInstructionEraseFromParent(cast.raw());
        }

        /// Bytes in the host's frame.
        pub fn scratch(self, bytes: usize) -> Value<'l> {
            Value::from_raw(LLVMBuildAlloca(self.builder, LLVMArrayType2(LLVMInt8TypeInContext(self.context), bytes as u64), UNNAMED))
        }

        fn at(self, base: Value<'l>, offset: usize) -> LLVMValueRef {
            LLVMBuildGEP2(self.builder, LLVMInt8TypeInContext(self.context), base.raw(), &mut self.constant(offset as u64).raw(), 1, UNNAMED)
        }

        fn load_at(self, r#type: LLVMTypeRef, base: Value<'l>, offset: usize) -> LLVMValueRef {
            let value = LLVMBuildLoad2(self.builder, r#type, self.at(base, offset), UNNAMED);
            LLVMSetAlignment(value, 1);
            value
        }

        /// Replaces a call with a request whose operands and result pass through `scratch`.
        pub fn call_host(self, call: Value<'l>, site: usize, scratch: Value<'l>, operands: &[Range<usize>], result: &Range<usize>) {
            for (argument, place) in self.arguments(call).into_iter().zip(operands).filter(|(_, place)| !place.is_empty()) {
                LLVMSetAlignment(LLVMBuildStore(self.builder, argument.raw(), self.at(scratch, place.start)), 1);
            }
            self.request(site, scratch, self.constant(0));
            if !result.is_empty() {
                LLVMReplaceAllUsesWith(call.raw(), self.load_at(LLVMTypeOf(call.raw()), scratch, result.start));
            }
            self.erase(call);
        }

        pub fn erase(self, instruction: Value<'l>) {
            if LLVMGetTypeKind(LLVMTypeOf(instruction.raw())) != LLVMVoidTypeKind {
                LLVMReplaceAllUsesWith(instruction.raw(), LLVMConstNull(LLVMTypeOf(instruction.raw())));
            }
            LLVMInstructionEraseFromParent(instruction.raw());
        }

        pub fn is_constant_variable(self, global: Value<'l>) -> bool {
            LLVMIsGlobalConstant(global.raw()) != 0
        }

        /// Keeps a variable's initial contents in a new, writable variable of the host.
        pub fn keep_contents(self, global: Value<'l>, symbol: &str) {
            let copy = LLVMAddGlobal(self.module, LLVMGlobalGetValueType(global.raw()), c_string(symbol).as_ptr());
            LLVMSetInitializer(copy, LLVMGetInitializer(global.raw()));
        }

        pub fn replace_variable(self, global: Value<'l>, address: u64) {
            LLVMReplaceAllUsesWith(global.raw(), LLVMConstIntToPtr(self.constant(address).raw(), LLVMTypeOf(global.raw())));
            LLVMDeleteGlobal(global.raw());
        }

        /// Takes away a function's name, so that it cannot stand in for one of the host's libraries.
        pub fn hide(self, function: Value<'l>) {
            function.make_internal();
            LLVMSetValueName2(function.raw(), UNNAMED, 0);
            LLVMSetFunctionCallConv(function.raw(), 0);
        }

        pub fn use_host_convention(self, call: Value<'l>) {
            LLVMSetInstructionCallConv(call.raw(), 0);
        }

        /// Adds an entry point that reads a kernel's parameters from an array of 64-bit words.
        pub fn wrap(self, kernel: Value<'l>, symbol: &str) {
            let r#type = LLVMFunctionType(LLVMVoidTypeInContext(self.context), &mut LLVMPointerTypeInContext(self.context, 0), 1, 0);
            let wrapper = LLVMAddFunction(self.module, c_string(symbol).as_ptr(), r#type);
            LLVMPositionBuilderAtEnd(self.builder, LLVMAppendBasicBlockInContext(self.context, wrapper, UNNAMED));
            let mut arguments = vec![null_mut(); LLVMCountParams(kernel.raw()) as usize];
            for (index, argument) in arguments.iter_mut().enumerate() {
                *argument = self.load_at(LLVMTypeOf(LLVMGetParam(kernel.raw(), index as u32)), Value::from_raw(LLVMGetParam(wrapper, 0)), 8 * index);
            }
            LLVMBuildCall2(self.builder, LLVMGlobalGetValueType(kernel.raw()), kernel.raw(), arguments.as_mut_ptr(), arguments.len() as u32, UNNAMED);
            LLVMBuildRetVoid(self.builder);
        }
    }
}

impl Drop for Editor<'_> {
    fn drop(&mut self) {
        // SAFETY: this handle is the builder's only owner.
        unsafe { LLVMDisposeBuilder(self.builder) }
    }
}
