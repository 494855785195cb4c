//! Giving another compiler's module our triple and data layout.

use super::{
    Module, Value, c_string, entry,
    types::{Layout, OwnedLayout, Type},
};
use llvm_sys::{
    core::{LLVMSetDataLayout, LLVMSetTarget},
    prelude::LLVMModuleRef,
};
use std::{collections::HashSet, ffi::c_char};

unsafe extern "C" {
    fn gputargetKeepShortPointers(module: LLVMModuleRef, new_layout: *const c_char);
}

pub fn set_triple(module: &Module, triple: &str) {
    // SAFETY: the string is copied.
    unsafe { LLVMSetTarget(module.raw(), c_string(triple).as_ptr()) }
}

/// Replaces the data layout of a verified module. It fails with a type that the module keeps in memory and that
/// the two lay out differently, since the optimiser may have turned its fields into offsets.
pub fn set_data_layout<'l>(module: &Module<'l>, layout: &str) -> Result<(), Type<'l>> {
    let layout = c_string(layout);
    let stated = OwnedLayout::stated_by(module, &layout);
    // SAFETY: the string is copied, and callers pass a back end's own layout.
    unsafe {
        gputargetKeepShortPointers(module.raw(), layout.as_ptr());
        LLVMSetDataLayout(module.raw(), layout.as_ptr());
    }
    let Some(stated) = stated else { return Ok(()) };
    let (mut pending, mut seen) = (types_in_memory(module), HashSet::new());
    while let Some(r#type) = pending.pop() {
        if seen.insert(r#type) {
            if places(stated.layout(), r#type) != places(Layout::of(module), r#type) {
                return Err(r#type);
            }
            pending.extend(r#type.members());
        }
    }
    Ok(())
}

/// Whether the bytes are in little-endian order, the size, and the offsets of a struct's fields.
fn places(layout: Layout, r#type: Type) -> Option<(bool, u64, Vec<u64>)> {
    let (size, _) = layout.measure(r#type)?;
    let members = (0..r#type.members().len() as u64).filter_map(|index| layout.member(r#type, index));
    Some((layout.is_little_endian(), size, members.map(|(offset, _)| offset).collect()))
}

fn types_in_memory<'l>(module: &Module<'l>) -> Vec<Type<'l>> {
    let is_data = |global: &Value| !global.name().starts_with("llvm.");
    let mut types: Vec<_> = module.globals().into_iter().filter(is_data).map(Type::held_by).collect();
    for function in module.functions() {
        let count = entry::parameter_values(function).len() as u32;
        types.extend((0..count).filter_map(|index| entry::type_by_value(function, index)));
        types.extend(function.instructions().into_iter().filter_map(Type::in_memory_at));
    }
    types
}
