//! What `gpu.subgroup_mma_*` computes in each lane, wherever the elements are.

use crate::{
    emit::{Builder, OperandKind, Result},
    ir::{MatrixRole, MatrixType, Op, OpExt, cases::MatrixElementwise},
    target::join,
};
use melior::ir::{TypeLike, Value, ValueLike};

/// The lane's vector of a `gpu.subgroup_mma_elementwise`, or `None` for a valid `extf`, which is the caller's to do.
pub fn compute<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    op: Op<'c, 'a>,
    vector_of: impl Fn(Value<'c, 'a>) -> Value<'c, 'a>,
) -> Result<Option<Value<'c, 'a>>> {
    use MatrixElementwise::*;
    let (name, operands, result) = (op.case("opType")?, op.inputs(), op.output(0).r#type());
    let refuse = |expected: &str| {
        let found = join(operands.iter().map(ValueLike::r#type).chain([result]), ", ");
        Err(OperandKind::Type.error(format!("the elementwise `{name}`"), expected, format!("({found})")))
    };
    let own = MatrixType::of(result).expect("the verifier demands a matrix");
    let (operation, count, floats) = match name {
        AddF => ("llvm.fadd", 2, true),
        SubF => ("llvm.fsub", 2, true),
        MulF => ("llvm.fmul", 2, true),
        DivF => ("llvm.fdiv", 2, true),
        MaxF => ("llvm.intr.maximum", 2, true),
        MinF => ("llvm.intr.minimum", 2, true),
        NegateF => ("llvm.fneg", 1, true),
        AddI => ("llvm.add", 2, false),
        SubI => ("llvm.sub", 2, false),
        MulI => ("llvm.mul", 2, false),
        DivS => ("llvm.sdiv", 2, false),
        DivU => ("llvm.udiv", 2, false),
        NegateS => ("llvm.sub", 1, false),
        ExtF => {
            let is_narrow = |other: MatrixType| {
                [other.role, own.role] == [MatrixRole::C; 2]
                    && other.shape == own.shape
                    && other.element.is_f16()
            };
            return match operands[..] {
                [matrix]
                    if own.element.is_f32() && MatrixType::of(matrix.r#type()).is_some_and(is_narrow) =>
                {
                    Ok(None)
                }
                _ => refuse("an accumulator of f16, and one of f32 as its result"),
            };
        }
    };
    if operands.len() != count
        || own.element.is_float() != floats
        || operands.iter().any(|operand| operand.r#type() != result)
    {
        return refuse(&format!(
            "{count} of its result's type, of {}",
            if floats { "floats" } else { "integers" }
        ));
    }
    let mut vectors: Vec<_> = operands.iter().copied().map(vector_of).collect();
    let r#type = vectors[0].r#type();
    if name == NegateS {
        vectors.insert(0, b.make("llvm.mlir.zero", &[], r#type));
    }
    Ok(Some(b.make(operation, &vectors, r#type)))
}

/// The index of a `gpu.subgroup_mma_extract_thread_local` or an insertion.
pub fn own_index<'c: 'a, 'a>(b: &Builder<'c, 'a>, indices: &[Value<'c, 'a>]) -> Result<Value<'c, 'a>> {
    match *indices {
        [index] => Ok(b.without_index(index)),
        _ => Err(OperandKind::Count.error("a lane's own element", "one index", indices.len())),
    }
}
