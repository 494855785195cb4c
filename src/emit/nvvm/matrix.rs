//! `mma.sync` and WMMA, whose operands are 32-bit registers.

use crate::{
    emit::{Builder, Fragment, MatrixOrder, MatrixView, OperandKind, Result},
    target::{ElementType, Mma, MmaShape, Operand},
};
use melior::ir::{Type, Value};

pub fn registers<'c, 'a>(
    b: &Builder<'c, 'a>,
    fragment: Value<'c, 'a>,
    carrier: ElementType,
) -> Result<Vec<Value<'c, 'a>>> {
    let words = b.to_words("a fragment", fragment)?;
    Ok(words.into_iter().map(|word| b.bitcast(word, register_type(b, carrier))).collect())
}

fn register_type<'c>(b: &Builder<'c, '_>, element: ElementType) -> Type<'c> {
    b.carrier(b.cx().element(element), 32 / element.bits())
}

fn order_name(order: MatrixOrder) -> &'static str {
    match order {
        MatrixOrder::RowMajor => "row",
        MatrixOrder::ColumnMajor => "col",
    }
}

/// WMMA must be told what its factors were loaded from. The table has its name for two row-major ones.
pub fn intrinsic(mma: Mma, orders: [MatrixOrder; 2]) -> String {
    let ([a, b], listed) = (orders.map(order_name), &mma.call().intrinsic);
    match mma.layout(Operand::A) {
        Some(_) => listed.clone(),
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
    b.register_elements(b.compute(&name, &[view.pointer, stride], registers), element)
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
    const ALIGNMENT: u32 = 32;
    if view.alignment < Some(ALIGNMENT) {
        let found = view.alignment.map_or("one without a promise".into(), |bytes| format!("{bytes} bytes"));
        return Err(OperandKind::Alignment.error(
            mma,
            format!("a view that is `aligned({ALIGNMENT})`"),
            found,
        ));
    }
    b.stay_convergent();
    let (MmaShape { m, n, k, .. }, element) = (mma.shape(), mma.element_type(operand));
    let name = format!("llvm.nvvm.wmma.m{m}n{n}k{k}.{action}.{}.stride.{element}", order_name(view.order));
    Ok((name, b.resize(view.leading_dimension, 32)))
}
