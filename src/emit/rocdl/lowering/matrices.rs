//! `gpu.subgroup_mma_*` on AMD. A matrix becomes each lane's vector of a block of 16 x 16 instructions.

use crate::{
    emit::{
        AddressSpace, Builder, EmitError, MatrixOrder, MatrixView, OperandKind, Result,
        lowering::Replacement,
        matrix::{Padded, elementwise},
    },
    ir::{
        Cx, MatrixRole, MatrixType, Op, OpExt, TypeExt,
        cases::{Case, MemorySpace},
        integer_value,
    },
    target::{ElementType, Mma, Operand, Target},
};
use melior::ir::{Type, Value, ValueLike, r#type::MemRefType};

struct Matrix<'c> {
    declared: Type<'c>,
    vector: Type<'c>,
    is_unsigned: bool,
    padded: Padded,
}

impl<'c> Matrix<'c> {
    fn of(declared: Type<'c>, target: &Target) -> Result<Option<Self>> {
        use ElementType::*;
        let Some(MatrixType { role, shape, element }) = MatrixType::of(declared) else { return Ok(None) };
        let own = if element.scalar_bits() == Some(8) { Some(I8) } else { element.as_element() };
        let operand = match role {
            MatrixRole::A => Operand::A,
            MatrixRole::B => Operand::B,
            MatrixRole::C => Operand::C,
        };
        let known = match (operand, own) {
            (Operand::C, Some(own @ (F16 | F32))) => Some((own, F16)),
            (Operand::C, Some(I32)) => Some((I32, I8)),
            (_, Some(F64)) => Some((F64, F64)),
            (Operand::A | Operand::B, Some(own @ (F16 | F32 | I8))) => Some((own, own)),
            _ => None,
        };
        let Some((own, factor)) = known.filter(|_| shape.iter().all(|side| [4, 8, 16, 32].contains(side)))
        else {
            let expected =
                "sides of 4, 8, 16 or 32, such as 16x16x16, with factors of f16, f32, f64 or 8-bit integers";
            return Err(OperandKind::Type.error("a matrix instruction", expected, declared));
        };
        let (cx, padded) = (
            Cx::of_type(declared),
            Padded::new(instruction(target, factor, declared)?, operand, shape.map(|side| side as u32))?,
        );
        Ok(Some(Self {
            declared,
            vector: cx.vector(padded.length(), cx.element(own)),
            is_unsigned: element.is_unsigned(),
            padded,
        }))
    }

    fn unpack<'a>(&self, b: &Builder<'c, 'a>, matrix: Value<'c, 'a>) -> Value<'c, 'a> {
        b.reinterpret(matrix, self.vector)
    }

    /// The vectors whose products are added, and subtracted. The instructions take bytes as signed, where the top bit is -128.
    fn terms<'a>(&self, b: &Builder<'c, 'a>, matrix: Value<'c, 'a>) -> Result<Vec<Value<'c, 'a>>> {
        let vector = self.unpack(b, matrix);
        if self.is_unsigned {
            [0x7f, 0x80].map(|mask| b.arith().and(vector, mask)).into_iter().collect()
        } else {
            Ok(vec![vector])
        }
    }
}

/// The shallowest of 16 x 16, with the widest sums.
fn instruction(target: &Target, factor: ElementType, matrix: Type) -> Result<Mma> {
    let fits = |mma: &Mma| {
        let shape = mma.shape();
        (shape.batch, shape.m, mma.element_type(Operand::A)) == (1, 16, factor)
            && mma.element_type(Operand::C).bits() >= 32
    };
    let mma = target.wgp().mma.iter().copied().filter(fits).min_by_key(|mma| mma.shape().k);
    let mma = mma.ok_or_else(|| {
        EmitError::unsupported(matrix, target, format!("it has no matrix instruction for {factor}; use f16"))
    })?;
    Ok(target.check_mma(mma).map(|()| mma)?)
}

pub fn lowered_type<'c>(r#type: Type<'c>, target: &Target) -> Option<Type<'c>> {
    Some(Matrix::of(r#type, target).ok()??.vector)
}

pub fn rewrite<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let operands = op.inputs();
    let types =
        operands.iter().copied().chain(op.outputs()).map(|value| Matrix::of(value.r#type(), b.target()));
    let matrices: Vec<_> = types.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    let (Some(first), Some(last)) = (matrices.first(), matrices.last()) else { return Ok(None) };
    let (element, index) = (last.vector.scalar(), |indices| elementwise::own_index(b, indices));
    let vector = match (op.kind().trim_start_matches("gpu.subgroup_mma_"), &operands[..]) {
        ("load_matrix", [memref, indices @ ..]) => {
            last.padded.load(b, element, view(b, op, *memref, indices)?)?
        }
        ("store_matrix", [matrix, memref, indices @ ..]) => {
            return last
                .padded
                .store(b, last.unpack(b, *matrix), view(b, op, *memref, indices)?)
                .map(|()| Some(Vec::new()));
        }
        ("compute", &[left, right, sum]) => multiply(b, &matrices, [left, right, sum])?,
        ("constant_matrix", &[value]) => {
            b.arith().splat(b.reinterpret(value, element), last.padded.length())?
        }
        ("extract_thread_local", [matrix, indices @ ..]) => {
            let own = b.make("llvm.extractelement", &[last.unpack(b, *matrix), index(indices)?], element);
            return Ok(Some(vec![b.reinterpret(own, op.output(0).r#type())]));
        }
        ("insert_thread_local", [value, matrix, indices @ ..]) => b.make(
            "llvm.insertelement",
            &[last.unpack(b, *matrix), b.reinterpret(*value, element), index(indices)?],
            last.vector,
        ),
        ("elementwise", _) => match elementwise::compute(b, op, |matrix| first.unpack(b, matrix))? {
            Some(result) => result,
            None => b.arith().convert(first.unpack(b, operands[0]), element)?,
        },
        _ => return Ok(None),
    };
    Ok(Some(vec![b.reinterpret(vector, last.declared)]))
}

fn multiply<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    matrices: &[Matrix<'c>],
    [x, y, sum]: [Value<'c, 'a>; 3],
) -> Result<Value<'c, 'a>> {
    let ([left, right, own, _], a) = (matrices, b.arith().signed()) else {
        unreachable!("a product has four matrices")
    };
    let (mma, element) = (left.padded.mma(), own.vector.scalar());
    let wide = mma.element_type(Operand::C);
    if right.padded.mma() != mma
        || element
            .as_element()
            .is_none_or(|own| own != wide && (own, wide) != (ElementType::F16, ElementType::F32))
    {
        let found = crate::target::join([left, right, own].map(|matrix| matrix.declared), ", ");
        return Err(OperandKind::Mismatch.error(
            "a matrix product",
            "factors of one type, and sums that suit it",
            found,
        ));
    }
    let mut sum = a.convert(own.unpack(b, sum), b.cx().element(wide))?;
    for (i, x) in left.terms(b, x)?.into_iter().enumerate() {
        for (j, &y) in right.terms(b, y)?.iter().enumerate() {
            let signed = |sum| if i == j { Ok(sum) } else { a.neg(sum) };
            let [x, y, z] = [(left, x), (right, y), (own, signed(sum)?)]
                .map(|(matrix, vector)| matrix.padded.fragment(b, mma, vector));
            sum = signed(own.padded.vector(b, b.mma(x?, y?, z?)?)?)?;
        }
    }
    a.convert(sum, element)
}

/// The matrix at some indices of a memref, through the descriptor that the memref will become.
fn view<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    op: Op<'c, 'a>,
    memref: Value<'c, 'a>,
    indices: &[Value<'c, 'a>],
) -> Result<MatrixView<'c, 'a>> {
    let (cx, r#type) = (b.cx(), MemRefType::try_from(memref.r#type())?);
    let (sizes, element) = memref.r#type().as_shaped().expect("the verifier demands a ranked memref");
    if indices.len() != sizes.len() {
        return Err(OperandKind::Count.error(
            "a matrix in a memref",
            format!("{} indices", sizes.len()),
            indices.len(),
        ));
    }
    let space = match r#type.memory_space().map(|space| (integer_value(space), MemorySpace::of(space), space))
    {
        None => AddressSpace::Generic as u32,
        Some((Some(number), ..)) => number as u32,
        Some((_, Some(MemorySpace::Global), _)) => AddressSpace::Global as u32,
        Some((_, Some(MemorySpace::Workgroup), _)) => AddressSpace::Workgroup as u32,
        Some((.., space)) => {
            return Err(OperandKind::AddressSpace.error("a matrix", "global or workgroup memory", space));
        }
    };
    let (pointer, numbers) = (cx.pointer(space), cx.array(sizes.len() as u32, cx.i64()));
    let fields = [pointer, pointer, cx.i64(), numbers, numbers];
    let descriptor = b.reinterpret(memref, cx.structure(&fields[..if sizes.is_empty() { 3 } else { 5 }]));
    let stride = |dimension| {
        b.op("llvm.extractvalue", &[descriptor], Some(cx.i64()), &[("position", cx.i64s(&[4, dimension]))])
            .output(0)
    };
    let steps =
        (0..).zip(indices).map(|(dimension, &index)| b.mul(b.without_index(index), stride(dimension)));
    let offset = steps.fold(b.field(descriptor, 2), |all, step| b.add(all, step));
    let bytes =
        element.as_vector().map_or(1, |(length, _)| length) * element.scalar().scalar_bits().unwrap_or(8) / 8;
    let first =
        b.offset(b.field(descriptor, 1), cx.int(8), b.mul(offset, b.i64(bytes.next_power_of_two().into())))?;
    let pitch = op.get("leadDimension").and_then(integer_value).expect("the verifier demands it");
    let order = if op.get("transpose").is_some() { MatrixOrder::ColumnMajor } else { MatrixOrder::RowMajor };
    Ok(MatrixView::new(first, b.i64(pitch), order))
}
