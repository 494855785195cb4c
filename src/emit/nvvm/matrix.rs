//! `mma.sync` and WMMA, whose operands are lists of registers, and `ldmatrix` and `stmatrix`.

use super::memory::{words_in, words_type};
use crate::{
    emit::{
        Builder, Fragment, MatrixOrder, MatrixView, OperandKind, Result,
        matrix::{Bit, Direction, OPAQUE_ALIGNMENT, Transfer},
    },
    ir::{Op, OpExt, TypeExt},
    target::{ElementType, Feature, Mma, MmaShape, Operand, PtxVersion, Target},
};
use melior::ir::{Type, Value, ValueLike};

pub fn registers<'c, 'a>(
    b: &Builder<'c, 'a>,
    fragment: Value<'c, 'a>,
    carrier: ElementType,
) -> Result<Vec<Value<'c, 'a>>> {
    if fragment.r#type().scalar() == register_type(b, carrier) {
        return Ok(b.built_from(fragment));
    }
    let words = b.to_words("a fragment", fragment)?;
    Ok(words.into_iter().map(|word| b.bitcast(word, register_type(b, carrier))).collect())
}

fn register_type<'c>(b: &Builder<'c, '_>, element: ElementType) -> Type<'c> {
    b.carrier(b.cx().element(element), 32_u32.div_ceil(element.bits()))
}

/// An instruction that takes floats of any width wants each in a byte: 6 bits in the low ones, and 4 from bit 2 on.
pub fn in_containers<'c, 'a>(
    b: &Builder<'c, 'a>,
    fragment: Value<'c, 'a>,
    mma: Mma,
    operand: Operand,
) -> Value<'c, 'a> {
    let (bits, count) = (mma.element_type(operand).bits(), mma.lane_elements(operand));
    if bits >= 8 || mma.shape().k != 32 {
        return fragment;
    }
    let (bytes, group) = (b.elements(fragment), (bits / 2) as usize);
    let words = bytes.chunks(group).take(count as usize / 4).map(|bytes| {
        let packed = b.regroup(bytes, 8, 32)[0];
        (0..4).fold(b.i32(0), |word, i| {
            let field = b.and(packed, b.i32(((1 << bits) - 1) << (bits * i)));
            b.or(word, b.shl(field, b.i32((8 - bits) * i + 6 - bits)))
        })
    });
    b.gather(&words.collect::<Vec<_>>())
}

/// The first lane of each four gives the scales of A's upper row, and the second those of the lower.
pub fn scale<'c, 'a>(b: &Builder<'c, 'a>, scales: Fragment<'c, 'a>) -> Result<Value<'c, 'a>> {
    let bytes = b.elements(scales.value);
    let word = |bytes: &[_]| b.regroup(bytes, 8, 32)[0];
    if scales.operand == Operand::BScale {
        return Ok(word(&bytes));
    }
    let (upper, lower) = bytes.split_at(bytes.len() / 2);
    Ok(b.select(b.is_nonzero(b.and(b.lane_id()?, b.i32(1))), word(lower), word(upper)))
}

/// Each 8 lanes address the rows of one matrix of 8 x 16 bytes, which is one register of every lane.
pub fn transfers(target: &Target, direction: Direction, element_bits: u32) -> Vec<Transfer> {
    use Bit::*;
    let (name, feature) = match direction {
        Direction::Load => ("ldmatrix", Feature::LoadMatrix),
        Direction::Store => ("stmatrix", Feature::StoreMatrix),
    };
    if element_bits > 32 || !target.has(feature) || target.check_ptx(name, PtxVersion::new(6, 5)).is_err() {
        return Vec::new();
    }
    let in_word = (32 / element_bits).ilog2() as usize;
    let (word, lines): (Vec<_>, _) =
        ((0..in_word).map(Slot).chain([Lane(0), Lane(1)]).collect(), vec![Lane(2), Lane(3), Lane(4)]);
    let forms = [Some(("", &word, &lines)), (element_bits == 16).then_some((".trans", &lines, &word))];
    let of_count = |more: usize| {
        forms.into_iter().flatten().map(move |(suffix, run, rows)| Transfer {
            name: format!("llvm.nvvm.{name}.sync.aligned.m8n8.x{}{suffix}.b16", 1 << more),
            run: run.clone(),
            addresses: rows.iter().copied().chain((in_word..in_word + more).map(Slot)).collect(),
            words: 1 << more,
        })
    };
    (0..3).rev().flat_map(of_count).collect()
}

pub fn transfer<'c, 'a>(
    b: &Builder<'c, 'a>,
    transfer: &Transfer,
    pointer: Value<'c, 'a>,
    written: &[Value<'c, 'a>],
) -> (Op<'c, 'a>, Vec<Value<'c, 'a>>) {
    let count = transfer.words as usize;
    let result = written.is_empty().then(|| words_type(b, count));
    let call = b.call_intrinsic(&transfer.name, &[&[pointer], written].concat(), result);
    (call, result.map_or(Vec::new(), |_| words_in(b, call.output(0), count)))
}

fn order_name(order: MatrixOrder) -> &'static str {
    match order {
        MatrixOrder::RowMajor => "row",
        MatrixOrder::ColumnMajor => "col",
    }
}

fn format_name(mma: Mma, operand: Operand) -> &'static str {
    const NAMES: [&str; 5] = ["e4m3", "e5m2", "e2m3", "e3m2", "e2m1"];
    Mma::format_code(mma.element_type(operand)).map_or("", |code| NAMES[code as usize])
}

/// WMMA must be told what its factors were loaded from. The table has its name for two row-major ones.
pub fn intrinsic(mma: Mma, orders: [MatrixOrder; 2]) -> String {
    let ([a, b], listed) = (orders.map(order_name), &mma.call().intrinsic);
    match mma.layout(Operand::A) {
        Some(_) => {
            listed.replace("{a}", format_name(mma, Operand::A)).replace("{b}", format_name(mma, Operand::B))
        }
        None => listed.replace(".mma.row.row.", &format!(".mma.{a}.{b}.")),
    }
}

pub fn load<'c, 'a>(
    b: &Builder<'c, 'a>,
    mma: Mma,
    operand: Operand,
    view: MatrixView<'c, 'a>,
) -> Result<Vec<Value<'c, 'a>>> {
    let action = format!("load.{}", operand.to_string().to_lowercase());
    let (name, stride) = access(b, mma, operand, &action, view)?;
    let element = mma.element_type(operand);
    let words = mma.lane_elements(operand) * element.bits() / 32;
    let registers = b.cx().structure(&vec![register_type(b, element); words as usize]);
    let loaded = b.compute(&name, &[view.pointer, stride], registers);
    b.register_elements(&(0..words as usize).map(|index| b.field(loaded, index)).collect::<Vec<_>>(), element)
}

pub fn store<'c, 'a>(
    b: &Builder<'c, 'a>,
    fragment: Fragment<'c, 'a>,
    view: MatrixView<'c, 'a>,
) -> Result<()> {
    let Fragment { mma, operand, value, .. } = fragment;
    if operand != Operand::C {
        return Err(OperandKind::Fragment.error(format!("a store of {mma}"), "the operand C", operand));
    }
    let (name, stride) = access(b, mma, operand, "store.d", view)?;
    let registers = registers(b, value, mma.element_type(operand))?;
    b.call_intrinsic(&name, &[vec![view.pointer], registers, vec![stride]].concat(), None);
    Ok(())
}

/// The intrinsic of a load or a store, and its stride.
fn access<'c, 'a>(
    b: &Builder<'c, 'a>,
    mma: Mma,
    operand: Operand,
    action: &str,
    view: MatrixView<'c, 'a>,
) -> Result<(String, Value<'c, 'a>)> {
    if view.alignment < Some(OPAQUE_ALIGNMENT) {
        let found = view.alignment.map_or("one without a promise".into(), |bytes| format!("{bytes} bytes"));
        return Err(OperandKind::Alignment.error(
            mma,
            format!("a view that is `aligned({OPAQUE_ALIGNMENT})`"),
            found,
        ));
    }
    b.stay_convergent();
    let (MmaShape { m, n, k, .. }, element) = (mma.shape(), mma.element_type(operand));
    let name = format!("llvm.nvvm.wmma.m{m}n{n}k{k}.{action}.{}.stride.{element}", order_name(view.order));
    Ok((name, b.resize(view.leading_dimension, 32)))
}
