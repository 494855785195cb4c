//! The accesses for which LLVM 22's NVPTX back end drops what it was told.

use crate::{
    emit::{Access, AddressSpace, AtomicOp, AtomicOptions, Builder, FloatAtomics, Ordering, Result, Scope},
    ir::{OpExt, TypeExt},
    target::ElementType,
};
use melior::ir::{Type, Value, ValueLike};

/// The words of a non-temporal access of global memory that one instruction can make.
fn streamed_words<'c, 'a>(
    b: &Builder<'c, 'a>,
    r#type: Type<'c>,
    pointer: Value<'c, 'a>,
    access: Access,
) -> Option<usize> {
    if !access.non_temporal || pointer.r#type().address_space() != Some(AddressSpace::Global as u32) {
        return None;
    }
    let bits = b.bits_of("an access", r#type).ok()?;
    (matches!(bits, 32 | 64 | 128) && access.alignment.is_none_or(|bytes| bytes >= bits / 8))
        .then_some(bits as usize / 32)
}

/// The type suffix and the register list of an access, with registers numbered from `first`.
pub fn operand_text(words: usize, first: usize) -> (String, String) {
    let registers = crate::target::join((first..first + words).map(|index| format!("${index}")), ", ");
    if words == 1 { ("b32".into(), registers) } else { (format!("v{words}.b32"), format!("{{{registers}}}")) }
}

/// The result of an instruction that gives so many words.
pub fn words_type<'c>(b: &Builder<'c, '_>, count: usize) -> Type<'c> {
    let word = b.cx().i32();
    if count == 1 { word } else { b.cx().structure(&vec![word; count]) }
}

pub fn words_in<'c, 'a>(b: &Builder<'c, 'a>, result: Value<'c, 'a>, count: usize) -> Vec<Value<'c, 'a>> {
    (0..count).map(|index| if count == 1 { result } else { b.field(result, index) }).collect()
}

pub fn streaming_load<'c, 'a>(
    b: &Builder<'c, 'a>,
    r#type: Type<'c>,
    pointer: Value<'c, 'a>,
    access: Access,
) -> Result<Option<Value<'c, 'a>>> {
    let Some(count) = streamed_words(b, r#type, pointer, access) else { return Ok(None) };
    let ((suffix, registers), result) = (operand_text(count, 0), words_type(b, count));
    let text = format!("ld.global.cs.{suffix} {registers}, [${count}];");
    let loaded = b
        .inline_assembly(&text, &format!("{}l,~{{memory}}", "=r,".repeat(count)), &[pointer], Some(result))
        .output(0);
    b.join_words(&words_in(b, loaded, count), r#type).map(Some)
}

pub fn streaming_store<'c, 'a>(
    b: &Builder<'c, 'a>,
    value: Value<'c, 'a>,
    pointer: Value<'c, 'a>,
    access: Access,
) -> Result<Option<()>> {
    let Some(count) = streamed_words(b, value.r#type(), pointer, access) else { return Ok(None) };
    let (suffix, registers) = operand_text(count, 1);
    let operands: Vec<_> = [pointer].into_iter().chain(b.to_words("a store", value)?).collect();
    b.inline_assembly(
        &format!("st.global.cs.{suffix} [$0], {registers};"),
        &format!("l,{}~{{memory}}", "r,".repeat(count)),
        &operands,
        None,
    );
    Ok(Some(()))
}

/// `atomicrmw` always becomes a relaxed `atom` of device scope, so the rest is spelled out.
pub fn atomic<'c, 'a>(
    b: &Builder<'c, 'a>,
    op: AtomicOp,
    pointer: Value<'c, 'a>,
    value: Value<'c, 'a>,
    options: AtomicOptions,
) -> Result<Value<'c, 'a>> {
    let element = value.r#type().as_element();
    let in_shared = pointer.r#type().address_space() == Some(AddressSpace::Workgroup as u32);
    // `atom.add.f32` flushes denormals in global memory, but not in shared memory.
    let inexact = op == AtomicOp::Add
        && element == Some(ElementType::F32)
        && options.floats == FloatAtomics::Exact
        && !in_shared;
    let system_wide = options.scope == Scope::System && !in_shared;
    let intrinsic = match (op, element) {
        (AtomicOp::Add, Some(ElementType::F32 | ElementType::F64)) => Some("add.gen.f"),
        (_, Some(ElementType::I32 | ElementType::I64)) => match op {
            AtomicOp::Add => Some("add.gen.i"),
            AtomicOp::Exchange => Some("exch.gen.i"),
            AtomicOp::And => Some("and.gen.i"),
            AtomicOp::Or => Some("or.gen.i"),
            AtomicOp::Xor => Some("xor.gen.i"),
            _ => None,
        },
        _ => None,
    };
    b.between_fences(options, || match intrinsic {
        _ if inexact => b.atomic_loop(op, pointer, value, options.scope),
        Some(name) if system_wide => {
            Ok(b.compute(&format!("llvm.nvvm.atomic.{name}.sys"), &[pointer, value], value.r#type()))
        }
        None if system_wide => b.atomic_loop(op, pointer, value, options.scope),
        _ => Ok(b
            .atomic_instruction(op, pointer, value, AtomicOptions { ordering: Ordering::Relaxed, ..options })
            .output(0)),
    })
}
