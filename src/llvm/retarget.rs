//! Giving another compiler's module our triple and data layout.

use super::{Module, Value, c_string, entry, take_message};
use llvm_sys::{LLVMOpcode, LLVMTypeKind::*, core::*, prelude::*, target::*};
use std::{collections::HashSet, ffi::CStr};

pub fn set_triple(module: &Module, triple: &str) {
    // SAFETY: the string is copied.
    unsafe { LLVMSetTarget(module.raw(), c_string(triple).as_ptr()) }
}

/// Replaces the data layout of a verified module. It fails with a type that the module keeps in memory and that
/// the two lay out differently, since the optimiser may have turned its fields into offsets.
pub fn set_data_layout(module: &Module, layout: &str) -> Result<(), String> {
    // SAFETY: the module owns the string.
    let stated = unsafe { CStr::from_ptr(LLVMGetDataLayoutStr(module.raw())) }.to_owned();
    let layout = c_string(layout);
    // SAFETY: the string is copied, and callers pass a back end's own layout.
    unsafe { LLVMSetDataLayout(module.raw(), layout.as_ptr()) };
    if stated.is_empty() || stated == layout {
        return Ok(());
    }
    let [old, new] = [&stated, &layout].map(|text| Layout::new(text));
    let (mut pending, mut seen) = (types_in_memory(module), HashSet::new());
    while let Some(r#type) = pending.pop() {
        if seen.insert(r#type) {
            if old.places(r#type) != new.places(r#type) {
                // SAFETY: the caller owns the printed string.
                return Err(unsafe { take_message(LLVMPrintTypeToString(r#type)) });
            }
            pending.extend(members(r#type));
        }
    }
    Ok(())
}

struct Layout(LLVMTargetDataRef);

impl Layout {
    fn new(text: &CStr) -> Self {
        // SAFETY: both texts have been a module's layout, so they are valid.
        Self(unsafe { LLVMCreateTargetData(text.as_ptr()) })
    }

    /// Whether the bytes are in little-endian order, the size, and the offsets of a struct's fields.
    fn places(&self, r#type: LLVMTypeRef) -> Option<(bool, u64, Vec<u64>)> {
        // SAFETY: only a sized type is measured, and only a struct is asked for its fields.
        unsafe {
            (LLVMTypeIsSized(r#type) != 0).then(|| {
                let is_struct = LLVMGetTypeKind(r#type) == LLVMStructTypeKind;
                let fields = if is_struct { LLVMCountStructElementTypes(r#type) } else { 0 };
                let offsets = (0..fields).map(|field| LLVMOffsetOfElement(self.0, r#type, field));
                let is_little = LLVMByteOrder(self.0) == LLVMByteOrdering::LLVMLittleEndian;
                (is_little, LLVMABISizeOfType(self.0, r#type), offsets.collect())
            })
        }
    }
}

impl Drop for Layout {
    fn drop(&mut self) {
        // SAFETY: this handle is its only owner.
        unsafe { LLVMDisposeTargetData(self.0) }
    }
}

fn members(r#type: LLVMTypeRef) -> Vec<LLVMTypeRef> {
    // SAFETY: the list has room for every member.
    unsafe {
        let mut members = vec![std::ptr::null_mut(); LLVMGetNumContainedTypes(r#type) as usize];
        LLVMGetSubtypes(r#type, members.as_mut_ptr());
        members
    }
}

fn types_in_memory(module: &Module) -> Vec<LLVMTypeRef> {
    let is_data = |global: &Value| !global.name().starts_with("llvm.");
    // SAFETY: each is a variable.
    let held = |global: Value| unsafe { LLVMGlobalGetValueType(global.raw()) };
    let mut types: Vec<_> = module.globals().into_iter().filter(is_data).map(held).collect();
    for function in module.functions() {
        let count = entry::parameter_values(function).len() as u32;
        types.extend((0..count).filter_map(|index| entry::type_by_value(function, index)));
        types.extend(function.instructions().into_iter().filter_map(type_accessed));
    }
    types
}

fn type_accessed(instruction: Value) -> Option<LLVMTypeRef> {
    let raw = instruction.raw();
    // SAFETY: each accessor gets its own kind of instruction.
    unsafe {
        Some(match instruction.opcode() {
            LLVMOpcode::LLVMLoad | LLVMOpcode::LLVMAtomicRMW => LLVMTypeOf(raw),
            LLVMOpcode::LLVMStore => LLVMTypeOf(LLVMGetOperand(raw, 0)),
            LLVMOpcode::LLVMAtomicCmpXchg => LLVMTypeOf(LLVMGetOperand(raw, 1)),
            LLVMOpcode::LLVMAlloca => LLVMGetAllocatedType(raw),
            LLVMOpcode::LLVMGetElementPtr => LLVMGetGEPSourceElementType(raw),
            _ => return None,
        })
    }
}
