use super::{
    Context,
    types::{Type, TypeKind},
};
use llvm_sys::{LLVMAttributeFunctionIndex as FUNCTION, LLVMLinkage, core::*, prelude::*};
use std::{borrow::Cow, collections::HashSet, iter::successors, marker::PhantomData};

/// The calling conventions that make a function a kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KernelConvention {
    Ptx,
    AmdGpu,
}

/// A function, global, constant or instruction. Passes may delete it, so none is kept across them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value<'l>(LLVMValueRef, PhantomData<&'l Context>);

impl<'l> Value<'l> {
    /// # Safety
    /// `raw` must be null or alive.
    pub unsafe fn new(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw, PhantomData))
    }

    /// # Safety
    /// `raw` must be alive.
    pub unsafe fn from_raw(raw: LLVMValueRef) -> Self {
        Self(raw, PhantomData)
    }

    pub fn raw(self) -> LLVMValueRef {
        self.0
    }

    pub fn name(self) -> Cow<'l, str> {
        let mut length = 0;
        // SAFETY: the value owns the bytes, which are copied.
        let name = unsafe { crate::ffi::slice(LLVMGetValueName2(self.0, &mut length).cast(), length) };
        String::from_utf8_lossy(name).into_owned().into()
    }

    /// Applies one of the `LLVMIsA` casts.
    pub(super) fn passes(self, cast: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef) -> bool {
        // SAFETY: the casts take any live value.
        !unsafe { cast(self.0) }.is_null()
    }

    pub fn is_function(self) -> bool {
        self.passes(LLVMIsAFunction)
    }

    pub fn is_variable(self) -> bool {
        self.passes(LLVMIsAGlobalVariable)
    }

    pub(super) fn is_global(self) -> bool {
        self.passes(LLVMIsAGlobalValue)
    }

    pub(super) fn is_integer_constant(self) -> bool {
        self.passes(LLVMIsAConstantInt)
    }

    pub fn is_phi(self) -> bool {
        self.passes(LLVMIsAPHINode)
    }

    #[cfg(feature = "run")]
    pub fn is_store(self) -> bool {
        self.passes(LLVMIsAStoreInst)
    }

    pub fn is_zero_extension(self) -> bool {
        self.passes(LLVMIsAZExtInst)
    }

    pub fn is_constant(self) -> bool {
        self.passes(LLVMIsAConstant)
    }

    pub fn is_declaration(self) -> bool {
        // SAFETY: the accessor gets a global value.
        self.is_global() && unsafe { LLVMIsDeclaration(self.0) != 0 }
    }

    pub fn is_intrinsic(self) -> bool {
        // SAFETY: the accessor gets a function.
        self.is_function() && unsafe { LLVMGetIntrinsicID(self.0) != 0 }
    }

    pub fn kernel_convention(self) -> Option<KernelConvention> {
        use llvm_sys::LLVMCallConv::{LLVMAMDGPUKERNELCallConv, LLVMPTXKernelCallConv};
        // SAFETY: the accessor gets a function.
        match self.is_function().then(|| unsafe { LLVMGetFunctionCallConv(self.0) })? {
            number if number == LLVMPTXKernelCallConv as u32 => Some(KernelConvention::Ptx),
            number if number == LLVMAMDGPUKERNELCallConv as u32 => Some(KernelConvention::AmdGpu),
            _ => None,
        }
    }

    pub fn is_kernel(self) -> bool {
        self.kernel_convention().is_some()
    }

    pub fn is_disjoint_or(self) -> bool {
        // SAFETY: any value has an opcode, and the flag is asked of an `or`.
        unsafe {
            LLVMGetInstructionOpcode(self.0) == llvm_sys::LLVMOpcode::LLVMOr && LLVMGetIsDisjoint(self.0) != 0
        }
    }

    pub fn address_space(self) -> Option<u32> {
        match Type::of(self).kind() {
            TypeKind::Pointer(space) => Some(space),
            _ => None,
        }
    }

    /// Its type as text; for a function or a variable, the type of what it holds.
    #[cfg(feature = "run")]
    pub fn signature(self) -> String {
        Type::held_by(self).to_string()
    }

    pub fn callee(self) -> Option<Self> {
        // SAFETY: the accessor gets a call.
        self.passes(LLVMIsACallInst).then(|| unsafe { Self::new(LLVMGetCalledValue(self.0)) })?
    }

    pub fn operands(self) -> Vec<Self> {
        if !self.passes(LLVMIsAUser) {
            return Vec::new();
        }
        // SAFETY: it has operands, and each index is below their count.
        unsafe {
            (0..LLVMGetNumOperands(self.0) as u32)
                .filter_map(|index| Self::new(LLVMGetOperand(self.0, index)))
                .collect()
        }
    }

    pub fn users(self) -> Vec<Self> {
        let present = |r#use: LLVMUseRef| (!r#use.is_null()).then_some(r#use);
        // SAFETY: the list ends in null.
        unsafe {
            successors(present(LLVMGetFirstUse(self.0)), |&last| present(LLVMGetNextUse(last)))
                .filter_map(|r#use| Self::new(LLVMGetUser(r#use)))
                .collect()
        }
    }

    pub fn blocks(self) -> Vec<LLVMBasicBlockRef> {
        if !self.is_function() {
            return Vec::new();
        }
        let present = |block: LLVMBasicBlockRef| (!block.is_null()).then_some(block);
        // SAFETY: it is a function, and the list ends in null.
        unsafe {
            successors(present(LLVMGetFirstBasicBlock(self.0)), |&last| present(LLVMGetNextBasicBlock(last)))
                .collect()
        }
    }

    /// A function's instructions, in order.
    pub fn instructions(self) -> Vec<Self> {
        // SAFETY: each list ends in null.
        let of_block = |block| unsafe {
            successors(Self::new(LLVMGetFirstInstruction(block)), |last| {
                Self::new(LLVMGetNextInstruction(last.0))
            })
        };
        self.blocks().into_iter().flat_map(of_block).collect()
    }

    /// The functions and variables that this one uses, directly or not, in the order found.
    pub fn reach(self) -> Vec<Self> {
        let (mut seen, mut pending, mut found) = (HashSet::from([self]), vec![self], Vec::new());
        while let Some(value) = pending.pop() {
            if value.is_function() || value.is_variable() {
                found.push(value);
            }
            let used = value.instructions().into_iter().chain([value]).flat_map(Self::operands);
            pending.extend(used.filter(|operand| operand.is_constant() && seen.insert(*operand)));
        }
        found
    }

    /// The text of the constant string that a pointer leads to.
    pub fn pointed_text(self) -> Option<String> {
        // A variable or a phi may lead back to itself.
        const MOST_STEPS: usize = 16;
        let is_text = |value: &Self| {
            // SAFETY: the accessor gets an array of data.
            value.passes(LLVMIsAConstantDataArray) && unsafe { LLVMIsConstantString(value.0) != 0 }
        };
        let steps = successors(Some(self), |value| value.operands().first().copied());
        let string = steps.take(MOST_STEPS).find(is_text)?;
        // SAFETY: the accessor gets a constant string, which owns its bytes.
        let text = unsafe { super::text(|length| LLVMGetAsString(string.0, length)) };
        Some(text.trim_end_matches('\0').into())
    }

    pub fn replace_with(self, other: Self) {
        // SAFETY: both are alive, and callers pass values of one type.
        unsafe { LLVMReplaceAllUsesWith(self.0, other.0) }
    }

    /// Replaces a call that returns an integer with a constant.
    pub fn fold_to(self, value: u64) {
        // SAFETY: the call has no uses left when it is erased.
        unsafe {
            LLVMReplaceAllUsesWith(self.0, LLVMConstInt(LLVMTypeOf(self.0), value, 0));
            LLVMInstructionEraseFromParent(self.0);
        }
    }

    /// Replaces an instruction of two integer operands with their sum.
    pub fn replace_with_sum(self) {
        // SAFETY: callers pass such an instruction, which has no uses left when it is erased.
        unsafe {
            let builder = LLVMCreateBuilderInContext(LLVMGetTypeContext(LLVMTypeOf(self.0)));
            LLVMPositionBuilderBefore(builder, self.0);
            let sum =
                LLVMBuildNUWAdd(builder, LLVMGetOperand(self.0, 0), LLVMGetOperand(self.0, 1), c"".as_ptr());
            LLVMDisposeBuilder(builder);
            LLVMReplaceAllUsesWith(self.0, sum);
            LLVMInstructionEraseFromParent(self.0);
        }
    }

    /// Takes away what a call says about the range of its result.
    pub fn forget_range(self) {
        // SAFETY: callers pass a call.
        unsafe {
            let kind = LLVMGetEnumAttributeKindForName(c"range".as_ptr(), 5);
            LLVMRemoveCallSiteEnumAttribute(self.0, llvm_sys::LLVMAttributeReturnIndex, kind);
        }
    }

    /// Defines a declared integer variable as a constant of this module.
    pub fn define_as(self, value: u64) {
        // SAFETY: the type is checked to be an integer.
        unsafe {
            let r#type = LLVMGlobalGetValueType(self.0);
            if LLVMGetTypeKind(r#type) == llvm_sys::LLVMTypeKind::LLVMIntegerTypeKind {
                LLVMSetInitializer(self.0, LLVMConstInt(r#type, value, 0));
                LLVMSetGlobalConstant(self.0, 1);
                self.make_internal();
            }
        }
    }

    /// Hides a definition, so that it can be inlined and dropped.
    pub fn make_internal(self) {
        // SAFETY: callers pass a function or a variable.
        unsafe {
            LLVMSetLinkage(self.0, LLVMLinkage::LLVMInternalLinkage);
            llvm_sys::comdat::LLVMSetComdat(self.0, std::ptr::null_mut());
        }
    }

    /// Makes a definition visible to the loader, or to the linker.
    pub fn make_external(self) {
        // SAFETY: callers pass a function or a variable.
        unsafe { LLVMSetLinkage(self.0, LLVMLinkage::LLVMExternalLinkage) }
    }

    /// Sets a function's string attribute, or removes it.
    pub fn set_attribute(self, key: &str, value: Option<&str>) {
        // SAFETY: callers pass a function, and both strings are copied.
        unsafe {
            LLVMRemoveStringAttributeAtIndex(self.0, FUNCTION, key.as_ptr().cast(), key.len() as u32);
            if let Some(value) = value {
                let context = LLVMGetTypeContext(LLVMTypeOf(self.0));
                let attribute = LLVMCreateStringAttribute(
                    context,
                    key.as_ptr().cast(),
                    key.len() as u32,
                    value.as_ptr().cast(),
                    value.len() as u32,
                );
                LLVMAddAttributeAtIndex(self.0, FUNCTION, attribute);
            }
        }
    }

    /// Sets one of LLVM's own attributes on a function, such as `convergent`.
    pub fn set_flag(self, name: &str) {
        // SAFETY: callers pass a function, and the name of an attribute without a value.
        unsafe {
            let kind = LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len());
            let flag = LLVMCreateEnumAttribute(LLVMGetTypeContext(LLVMTypeOf(self.0)), kind, 0);
            LLVMAddAttributeAtIndex(self.0, FUNCTION, flag);
        }
    }

    /// Lets LLVM approximate, reorder and fuse a float instruction, but not assume away NaN or infinity.
    pub fn relax_math(self) {
        use llvm_sys::*;
        let flags = LLVMFastMathAllowReassoc
            | LLVMFastMathNoSignedZeros
            | LLVMFastMathAllowReciprocal
            | LLVMFastMathAllowContract
            | LLVMFastMathApproxFunc;
        self.add_math_flags(flags);
    }

    /// Only on sums and products: on a division or a root, the flag would also allow `rsq`.
    pub fn allow_fusing(self) {
        use llvm_sys::LLVMOpcode::*;
        // SAFETY: the value is an instruction.
        if matches!(unsafe { LLVMGetInstructionOpcode(self.0) }, LLVMFAdd | LLVMFSub | LLVMFMul) {
            self.add_math_flags(llvm_sys::LLVMFastMathAllowContract);
        }
    }

    fn add_math_flags(self, flags: llvm_sys::LLVMFastMathFlags) {
        // SAFETY: the flags are set only where they apply.
        unsafe {
            if LLVMCanValueUseFastMathFlags(self.0) != 0 {
                LLVMSetFastMathFlags(self.0, LLVMGetFastMathFlags(self.0) | flags);
            }
        }
    }
}
