//! `nvvm.inline_ptx`. Upstream misnumbers its predicate and its read-write operands, and takes `%smid` for an operand.

use crate::{
    emit::{AddressSpace, Builder, OperandKind, Result, lowering::Replacement},
    ir::{BadAttribute, Op, OpExt, TypeExt, constant_of, llvm_dialect::OPERAND_GROUPS},
};
use melior::ir::{TypeLike, Value, ValueLike, operation::OperationLike};

pub fn rewrite<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let (cx, groups, written) = (b.cx(), op.input_groups(), op.outputs());
    let [read, changed, predicate] = groups.iter().map(Vec::as_slice).collect::<Vec<_>>()[..] else {
        return Err(BadAttribute::at(op, OPERAND_GROUPS).into());
    };

    // LLVM numbers the outputs, then the inputs. A changed value is an output, and an input that is tied to it.
    let outputs = [changed, &written].concat();
    let inputs = [read, predicate, changed].concat();
    let places =
        [("rw", 0, changed.len()), ("w", changed.len(), written.len()), ("r", outputs.len(), read.len())];
    let count = outputs.len() + read.len();
    let mut text = substitute(&op.required_text("ptxCode")?, &places, count + predicate.len())?;
    if !predicate.is_empty() {
        text = guarded(&text, count);
    }
    let mut constraints = Vec::new();
    for &value in &outputs {
        constraints.push(format!("={}", register_class(value)?));
    }
    for &value in read {
        let is_immediate = constant_of(value).is_some() && value.r#type().scalar_bits() > Some(1);
        constraints.push(if is_immediate { 'n' } else { register_class(value)? }.into());
    }
    constraints
        .extend(predicate.iter().map(|_| "b".into()).chain((0..changed.len()).map(|tied| tied.to_string())));

    let types: Vec<_> = outputs.iter().map(ValueLike::r#type).collect();
    let result = if types.len() > 1 { Some(cx.structure(&types)) } else { types.first().copied() };
    let call = b.inline_assembly(&text, &constraints.join(","), &inputs, result);
    let mut values: Vec<_> = (0..types.len())
        .map(|i| if types.len() > 1 { b.field(call.output(0), i) } else { call.output(0) })
        .collect();
    let results = values.split_off(changed.len());
    let later = std::iter::successors(op.next_in_block(), OperationLike::next_in_block)
        .take_while(|_| !changed.is_empty());
    for user in later.flat_map(|op| [op].into_iter().chain(op.descendants())) {
        for (index, input) in user.inputs().into_iter().enumerate() {
            changed
                .iter()
                .position(|&old| old == input)
                .into_iter()
                .for_each(|own| user.set_input(index, values[own]));
        }
    }
    Ok(Some(results))
}

/// Turns `{$r0}`, `{$w0}`, `{$rw0}`, `%0` and `$0` into LLVM's operands. `places` has each kind's first number and count.
fn substitute(code: &str, places: &[(&str, usize, usize)], operands: usize) -> Result<String> {
    let (mut text, mut rest) = (String::new(), code);
    let leading_number = |text: &str| {
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        Some((text[..digits].parse::<usize>().ok()?, digits))
    };
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        let named = places.iter().find_map(|&(kind, start, count)| {
            let inside = rest.strip_prefix("{$")?.strip_prefix(kind)?;
            let (number, digits) = leading_number(inside)?;
            Some(((number < count).then_some(start + number), inside[digits..].strip_prefix('}')?))
        });
        let numbered = leading_number(after).filter(|_| "%$".contains(first));
        let numbered =
            numbered.map(|(number, digits)| ((number < operands).then_some(number), &after[digits..]));
        rest = match (named.or(numbered), first) {
            (Some((Some(number), next)), _) => {
                text += &format!("${{{number}}}");
                next
            }
            (Some((None, next)), _) => {
                let found = format!("`{}`", &rest[..rest.len() - next.len()]);
                return Err(OperandKind::Text.error("inline PTX", "only operands that it was given", found));
            }
            (None, '$') if after.starts_with('{') => {
                text.push('$');
                after
            }
            (None, '$' | '%') => {
                text += if first == '$' { "$$" } else { "%" };
                after.strip_prefix(first).unwrap_or(after)
            }
            (None, _) => {
                text.push(first);
                after
            }
        };
    }
    Ok(text)
}

/// A guard covers one instruction, so anything longer is jumped over.
fn guarded(text: &str, predicate: usize) -> String {
    let statement = text.trim();
    match statement.matches(';').count() == 1
        && statement.starts_with(char::is_alphabetic)
        && !statement.contains(": ")
    {
        true => format!("@${{{predicate}}} {statement}"),
        false => format!("{{\n\t@!${{{predicate}}} bra $$skip_${{:uid}};\n\t{text}\n$$skip_${{:uid}}:\n\t}}"),
    }
}

fn register_class(value: Value) -> Result<char> {
    let r#type = value.r#type();
    let lanes = r#type.as_vector().map_or(1, |(length, _)| length);
    Ok(match (r#type.address_space(), r#type.scalar().scalar_bits().map(|bits| bits * lanes)) {
        (Some(space), _)
            if space == AddressSpace::Workgroup as u32 || space > AddressSpace::Private as u32 =>
        {
            'r'
        }
        (Some(_), _) => 'l',
        _ if r#type.is_f32() => 'f',
        _ if r#type.is_f64() => 'd',
        (_, Some(1)) => 'b',
        (_, Some(8 | 16)) => 'h',
        (_, Some(32)) => 'r',
        (_, Some(64)) => 'l',
        (_, Some(128)) => 'q',
        _ => {
            return Err(OperandKind::Type.error(
                "inline PTX",
                "pointers, or values of 1, 8, 16, 32, 64 or 128 bits",
                r#type,
            ));
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLACES: [(&str, usize, usize); 3] = [("rw", 0, 1), ("w", 1, 1), ("r", 2, 2)];

    #[test]
    fn operands_are_numbered_and_registers_are_left() {
        let text = substitute("mad {$w0}, {$r1}, {$rw0}, %2; mov $1, %smid; $L: %%x", &PLACES, 4).unwrap();
        assert_eq!(text, "mad ${1}, ${3}, ${0}, ${2}; mov ${1}, %smid; $$L: %x");
    }

    #[test]
    fn an_operand_past_the_last_of_its_kind_is_refused() {
        for code in ["{$w1}", "{$r2}", "%4"] {
            assert!(substitute(code, &PLACES, 4).unwrap_err().to_string().contains(code));
        }
    }
}
