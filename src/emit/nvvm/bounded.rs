//! Accesses under a predicate, and `cp.async`. LLVM would make a block of each, so they are inline PTX.

use super::memory::{operand_text, words_in, words_type};
use crate::{
    emit::{Builder, Result, bounded::Address},
    ir::{Op, OpExt},
};
use melior::ir::{Value, ValueLike};

fn guarded<'c, 'a>(address: Address<'c, 'a>) -> [Value<'c, 'a>; 2] {
    match address {
        Address::Guarded(pointer, is_inside) => [pointer, is_inside],
        Address::Plain(_) | Address::InBuffer(..) => unreachable!("a back end without buffers gets guards"),
    }
}

/// The type suffix and the register list. What is narrower than a word moves in the low bits of one.
fn access_text(bits: u32, first: usize) -> (String, String) {
    let (suffix, registers) = operand_text(bits.div_ceil(32) as usize, first);
    (if bits < 32 { format!("u{bits}") } else { suffix }, registers)
}

pub fn load<'c, 'a>(b: &Builder<'c, 'a>, bits: u32, from: Address<'c, 'a>) -> Result<Value<'c, 'a>> {
    let (count, (suffix, registers)) = (bits.div_ceil(32) as usize, access_text(bits, 0));
    let text = format!("@${} ld.global.{suffix} {registers}, [${count}];", count + 1);
    // Each result starts as the zero that is tied to it.
    let ties: String = (0..count).map(|result| format!("{result},")).collect();
    let constraints = format!("{}l,b,{ties}~{{memory}}", "=r,".repeat(count));
    let operands = [&guarded(from)[..], &vec![b.i32(0); count]].concat();
    let loaded = b.inline_assembly(&text, &constraints, &operands, Some(words_type(b, count))).output(0);
    Ok(match count {
        1 => b.resize(loaded, bits),
        _ => b.gather(&words_in(b, loaded, count)),
    })
}

pub fn store<'c, 'a>(b: &Builder<'c, 'a>, value: Value<'c, 'a>, to: Address<'c, 'a>) -> Result<()> {
    let ((suffix, registers), words) =
        (access_text(b.bits_of("a store", value.r#type())?, 2), b.to_words("a store", value)?);
    let constraints = format!("l,b,{}~{{memory}}", "r,".repeat(words.len()));
    let text = format!("@$1 st.global.{suffix} [$0], {registers};");
    b.inline_assembly(&text, &constraints, &[&guarded(to)[..], &words].concat(), None);
    Ok(())
}

pub fn start_copy<'c, 'a>(
    b: &Builder<'c, 'a>,
    from: Address<'c, 'a>,
    to: Value<'c, 'a>,
    bytes: u32,
) -> Op<'c, 'a> {
    let ([source, is_inside], cache) = (guarded(from), if bytes == 16 { "cg" } else { "ca" });
    let read = b.select(is_inside, b.i32(bytes), b.i32(0));
    b.call_intrinsic(
        &format!("llvm.nvvm.cp.async.{cache}.shared.global.{bytes}.s"),
        &[to, source, read],
        None,
    )
}
