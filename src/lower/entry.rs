//! Kernels that another compiler marked, and structs that they take by value.

use super::LowerError;
use crate::{
    emit::{AddressSpace, Emitter, OperandKind, Result, backend::BACKENDS, lowering::final_prefixes},
    ir::{Cx, Op, OpExt, TypeExt, arguments_of, attribute_bytes, integer_value, items_of, replace_uses},
};
use melior::ir::{
    Attribute, Value, ValueLike,
    attribute::{ArrayAttribute, DictionaryAttribute, TypeAttribute},
    operation::OperationLike,
};
use std::collections::BTreeMap;

/// Removes the marks and bounds that the emitter does not write itself; the bounds have been read.
pub fn clear_foreign_marks(emitter: &Emitter, function: Op) {
    let own = emitter.backend().names().prefixes;
    let is_foreign =
        |name: &str| final_prefixes().any(|prefix| name.starts_with(prefix) && !own.contains(&prefix));
    let names: Vec<String> = function
        .attributes()
        .filter_map(|(name, _)| name.as_string_ref().as_str().ok().map(Into::into))
        .collect();
    names.iter().filter(|name| is_foreign(name)).for_each(|name| function.unset(name));
    ["work_group_size_hint", "reqd_work_group_size"].into_iter().for_each(|name| function.unset(name));
    let cx = Cx::of(function);
    function.set("CConv", cx.plain_calling_convention());
    if function.get("passthrough").is_some() {
        let is_bound = |entry: Attribute| {
            // An entry is a key alone, or a key and its value.
            let key = attribute_bytes(items_of(entry).first().copied().unwrap_or(entry));
            BACKENDS
                .iter()
                .flat_map(|backend| backend.names().bound_keys)
                .any(|own| key == Some(own.as_bytes()))
        };
        let mut entries = function.items("passthrough");
        entries.retain(|&entry| !is_bound(entry));
        function.set("passthrough", cx.list(&entries));
    }
}

/// Some vendors' kernels take a struct `byval`. The others get it `byref` in constant memory, and copy it since they may write it.
pub fn pass_structs<'c: 'a, 'a>(emitter: &'a Emitter<'c, 'a>, kernel: Op<'c, 'a>) -> Result<(), LowerError> {
    let Some(list) = kernel.get("arg_attrs").and_then(|list| ArrayAttribute::try_from(list).ok()) else {
        return Ok(());
    };
    let (cx, entry, mut lists) =
        (Cx::of(kernel), kernel.entry_block().expect("a kernel has a body"), Vec::new());
    let by_reference = emitter.backend().names().passes_structs_by_reference;
    for (index, parameter) in arguments_of(entry).into_iter().enumerate() {
        let own = list.element(index).ok().and_then(|own| DictionaryAttribute::try_from(own).ok());
        let mut own: BTreeMap<_, _> = crate::attr::dictionary_entries(own).collect();
        if !by_reference && own.contains_key("llvm.byref") {
            let expected = format!("`llvm.byval` on {}", emitter.target());
            return Err(LowerError::at(
                kernel,
                OperandKind::Attribute.error("a struct parameter", expected, "`llvm.byref`"),
            ));
        }
        if let Some(r#type) = own.get("llvm.byval").copied().filter(|_| by_reference) {
            let of_vendors = BACKENDS.iter().flat_map(|backend| backend.by_value_attributes());
            of_vendors.chain(&["llvm.byval", "llvm.writable"]).for_each(|&name| _ = own.remove(name));
            own.insert("llvm.byref".into(), r#type);
            copy_to_stack(
                emitter,
                kernel,
                parameter,
                r#type,
                own.get("llvm.align").copied().and_then(integer_value),
            )
            .map_err(|cause| LowerError::at(kernel, cause))?;
            parameter.set_type(cx.pointer(AddressSpace::Constant as u32));
        }
        lists.push(
            cx.dictionary(&own.iter().map(|(name, &value)| (name.as_str(), value)).collect::<Vec<_>>()),
        );
    }
    let parameters: Vec<_> = arguments_of(entry).iter().map(ValueLike::r#type).collect();
    kernel.set("arg_attrs", cx.list(&lists));
    if kernel.type_at("function_type").is_some_and(|old| old.parameters() != parameters) {
        kernel.set("function_type", cx.type_attribute(cx.function(cx.void(), &parameters)));
    }
    Ok(())
}

fn copy_to_stack<'c: 'a, 'a>(
    emitter: &'a Emitter<'c, 'a>,
    kernel: Op<'c, 'a>,
    parameter: Value<'c, 'a>,
    r#type: Attribute<'c>,
    alignment: Option<i64>,
) -> Result<()> {
    let b = emitter.before(&kernel.children().next().expect("a block has a terminator"))?;
    let (cx, stack) = (b.cx(), b.backend().names().stack_space as u32);
    let contents = TypeAttribute::try_from(r#type).expect("the attribute was verified").value();
    let attributes: Vec<_> = [("elem_type", r#type)]
        .into_iter()
        .chain(alignment.map(|bytes| ("alignment", cx.i64_attribute(bytes))))
        .collect();
    let slot = b.op("llvm.alloca", &[b.i32(1)], Some(cx.pointer(stack)), &attributes).output(0);
    let declared = parameter.r#type();
    replace_uses(
        parameter,
        if declared == slot.r#type() { slot } else { b.make("llvm.addrspacecast", &[slot], declared) },
    );
    let end = b.offset(b.make("llvm.mlir.zero", &[], cx.pointer(0)), contents, b.i32(1))?;
    let bytes = b.make("llvm.ptrtoint", &[end], cx.i64());
    b.op("llvm.intr.memcpy", &[slot, parameter, bytes], None, &[("isVolatile", cx.boolean(false))]);
    Ok(())
}
