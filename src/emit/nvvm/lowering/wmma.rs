//! `gpu.subgroup_mma_*` on NVIDIA. Upstream loads, stores and multiplies; we compute on the fragments.

use crate::{
    emit::{Builder, OperandKind, Result, lowering::Replacement, matrix::elementwise},
    ir::{MatrixRole, MatrixType, Op, OpExt, TypeExt, arguments_of, matrix_load_intrinsic, uses::owner_of},
    target::{ElementType, join},
};
use melior::ir::{BlockLike, Type, TypeLike, Value, ValueLike};

const LOAD: &str = "gpu.subgroup_mma_load_matrix";

/// One lane's part of a `!gpu.mma_matrix`, as upstream lowers it.
#[derive(Clone, Copy)]
struct Fragment<'c> {
    matrix: Type<'c>,
    shape: [i64; 2],
    element: Type<'c>,
    register: Type<'c>,
    registers: usize,
    per_register: u32,
}

impl<'c> Fragment<'c> {
    /// The shapes are those of the PTX ISA's `wmma` instructions.
    fn of(b: &Builder<'c, '_>, matrix: Type<'c>) -> Result<Option<Self>> {
        use {ElementType::*, MatrixRole::*};
        let Some(MatrixType { role, shape, element: declared }) = MatrixType::of(matrix) else {
            return Ok(None);
        };
        let cx = b.cx();
        // A factor's bytes are signed or unsigned.
        let is_byte = declared.is_integer() && declared.scalar_bits() == Some(8);
        let (word, pair) = (cx.i32(), cx.vector(2, cx.element(F16)));
        let (element, register, registers) = match (
            role,
            if is_byte { Some(I8) } else { declared.as_element() },
            shape,
        ) {
            (A, Some(F16), [16 | 32 | 8, 16]) | (B, Some(F16), [16, 16 | 8 | 32]) => (F16, pair, 8),
            (A, Some(I8), [8, 16]) | (B, Some(I8), [16, 8]) => (I8, word, 1),
            (A | B, Some(I8), [16, 16]) => (I8, word, 2),
            (A, Some(I8), [32, 16]) | (B, Some(I8), [16, 32]) => (I8, word, 4),
            (A, Some(F32), [16, 8]) | (B, Some(F32), [8, 16]) => (F32, word, 4),
            (A, Some(F64), [8, 4]) | (B, Some(F64), [4, 8]) => (F64, declared, 1),
            (C, Some(F16), [16, 16] | [32, 8] | [8, 32]) => (F16, pair, 4),
            (C, Some(own @ (F32 | I32)), [16, 16] | [32, 8] | [8, 32]) => (own, declared, 8),
            (C, Some(F64), [8, 8]) => (F64, declared, 2),
            _ => {
                let expected = "an operand of 16x16x16, 32x8x16 or 8x32x16 in f16 or 8-bit integers, of 16x16x8 in f32, or of 8x8x4 in f64";
                return Err(OperandKind::Type.error("a matrix instruction", expected, matrix));
            }
        };
        let per_register = 32_u32.div_ceil(element.bits());
        Ok(Some(Self { matrix, shape, element: cx.element(element), register, registers, per_register }))
    }

    fn is_bare(self) -> bool {
        self.registers == 1 && self.register.is_f64()
    }

    fn registers_of<'a>(self, b: &Builder<'c, 'a>, matrix: Value<'c, 'a>) -> Vec<Value<'c, 'a>> {
        if self.is_bare() {
            return vec![b.reinterpret(matrix, self.register)];
        }
        let fields = b.reinterpret(matrix, b.cx().structure(&vec![self.register; self.registers]));
        (0..self.registers).map(|index| b.field(fields, index)).collect()
    }

    /// The lane's elements, as one vector.
    fn unpack<'a>(self, b: &Builder<'c, 'a>, matrix: Value<'c, 'a>) -> Value<'c, 'a> {
        let packed = b.cx().vector(self.per_register, self.element);
        let elements = self
            .registers_of(b, matrix)
            .into_iter()
            .flat_map(|register| b.elements(b.bitcast(register, packed)));
        b.gather(&elements.collect::<Vec<_>>())
    }

    fn pack<'a>(self, b: &Builder<'c, 'a>, elements: &[Value<'c, 'a>]) -> Value<'c, 'a> {
        let chunks = elements.chunks(self.per_register as usize);
        let registers: Vec<_> = chunks.map(|chunk| b.bitcast(b.gather(chunk), self.register)).collect();
        b.reinterpret(if self.is_bare() { registers[0] } else { b.aggregate(&registers) }, self.matrix)
    }

    /// A scalar of the matrix's own element type, which may be signed or unsigned.
    fn scalar<'a>(self, b: &Builder<'c, 'a>, value: Value<'c, 'a>) -> Value<'c, 'a> {
        b.reinterpret(value, self.element)
    }
}

pub fn rewrite<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let operands = op.inputs();
    let types = operands.iter().copied().chain(op.outputs()).map(|value| Fragment::of(b, value.r#type()));
    let fragments: Vec<_> = types.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    let (Some(&first), Some(&last)) = (fragments.first(), fragments.last()) else { return Ok(None) };
    let index = |indices| elementwise::own_index(b, indices);
    Ok(Some(vec![match (op.kind().trim_start_matches("gpu.subgroup_mma_"), &operands[..]) {
        ("constant_matrix", &[value]) => {
            last.pack(b, &vec![last.scalar(b, value); last.registers * last.per_register as usize])
        }
        ("extract_thread_local", &[matrix, ref indices @ ..]) => {
            let element =
                b.make("llvm.extractelement", &[first.unpack(b, matrix), index(indices)?], first.element);
            b.reinterpret(element, op.output(0).r#type())
        }
        ("insert_thread_local", &[value, matrix, ref indices @ ..]) => {
            let all = first.unpack(b, matrix);
            let changed =
                b.make("llvm.insertelement", &[all, last.scalar(b, value), index(indices)?], all.r#type());
            last.pack(b, &b.elements(changed))
        }
        ("compute", _) => return check_orders(op).map(|()| None),
        ("elementwise", _) => match elementwise::compute(b, op, |matrix| first.unpack(b, matrix))? {
            Some(result) => last.pack(b, &b.elements(result)),
            None => extend(b, first, operands[0], last),
        },
        _ => return Ok(None),
    }]))
}

/// A fragment of one register is a struct in the NVVM dialect and a plain `i32` in LLVM, on which translation crashes.
pub fn rewrite_load<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let [register] = op.output(0).r#type().fields()[..] else { return Ok(None) };
    let name = matrix_load_intrinsic(op).ok_or_else(|| {
        let stated = ["m", "n", "k", "eltype", "frag"].into_iter().filter_map(|name| op.get(name));
        OperandKind::Attribute.error(
            "`nvvm.wmma.load`",
            "a shape and a type that PTX loads",
            join(stated, ", "),
        )
    })?;
    Ok(Some(vec![b.aggregate(&[b.compute(name, &op.inputs(), register)])]))
}

/// A product must be told the order that each factor was loaded in. The input often says so only on the load.
pub fn record_orders(module: Op) {
    let ops: Vec<_> = module.descendants().filter(|op| op.kind().starts_with("gpu.subgroup_mma")).collect();
    for &product in ops.iter().filter(|op| op.kind() == "gpu.subgroup_mma_compute") {
        for (name, factor) in ["a_transpose", "b_transpose"].into_iter().zip(product.inputs()) {
            let mut loads = origins(factor);
            loads.retain(|&op| op.kind() == LOAD);
            // A factor that is a parameter comes from some load of its type.
            if loads.is_empty() {
                loads.extend(
                    ops.iter().filter(|op| op.kind() == LOAD && op.output(0).r#type() == factor.r#type()),
                );
            }
            let mut orders: Vec<_> = loads.iter().map(|load| load.get("transpose")).collect();
            orders.dedup();
            if let [order] = orders[..] {
                product.update(name, order);
            }
        }
    }
}

/// The operations that a matrix may have passed through, also as a value that a region takes or yields.
fn origins<'c: 'a, 'a>(matrix: Value<'c, 'a>) -> Vec<Op<'c, 'a>> {
    let (mut pending, mut seen, mut found) = (vec![matrix], Vec::new(), Vec::new());
    while let Some(value) = pending.pop() {
        let Some(owner) = owner_of(value).filter(|_| !seen.contains(&value)) else {
            continue;
        };
        seen.push(value);
        found.push(owner);
        pending.extend(sources(value, owner).into_iter().filter(|source| source.r#type() == matrix.r#type()));
    }
    found
}

/// What a result or an argument of an operation may be. Of one that is not known, that is any value that it takes or yields.
fn sources<'c: 'a, 'a>(value: Value<'c, 'a>, owner: Op<'c, 'a>) -> Vec<Value<'c, 'a>> {
    let (blocks, inputs) = (owner.blocks(), owner.inputs());
    let ends: Vec<_> = blocks.iter().filter_map(|block| block.terminator()).map(OpExt::inputs).collect();
    let place = |values: &[Value]| values.iter().position(|&other| other == value);
    let (result, argument) = (place(&owner.outputs()), |block: usize| place(&arguments_of(blocks[block])));
    let by_position = || match (owner.kind(), &ends[..]) {
        // The bounds and the step come before the first values, and the counter before the arguments.
        ("scf.for", [yielded]) => {
            result.or_else(|| argument(0)?.checked_sub(1)).map(|it| vec![inputs[3 + it], yielded[it]])
        }
        ("scf.if" | "scf.index_switch", sides) => {
            result.map(|it| sides.iter().map(|side| side[it]).collect())
        }
        ("scf.while", [condition, yielded]) => match result.or_else(|| argument(1)) {
            Some(it) => Some(vec![condition[1 + it]]),
            None => argument(0).map(|it| vec![inputs[it], yielded[it]]),
        },
        _ => None,
    };
    by_position().unwrap_or_else(|| [ends.concat(), inputs.clone()].concat())
}

/// Refuses a product whose factor is chosen among loads of both orders, since one instruction takes only one.
fn check_orders(product: Op) -> Result<()> {
    for factor in product.inputs().into_iter().take(2) {
        let origins = origins(factor);
        let is_exact = origins
            .iter()
            .all(|op| op.kind() == LOAD || op.kind() == "arith.select" || op.kind().starts_with("scf."));
        let has = |is_transposed| {
            origins.iter().any(|op| op.kind() == LOAD && op.get("transpose").is_some() == is_transposed)
        };
        if is_exact && has(true) && has(false) {
            let found = "one that is loaded both with `transpose` and without; multiply in each branch";
            return Err(OperandKind::Layout.error(
                "a matrix product on NVIDIA",
                "a factor of one order",
                found,
            ));
        }
    }
    Ok(())
}

/// PTX does not say that accumulators of f16 and of f32 keep an element in the same place. Adding a product of zeros converts one.
fn extend<'c: 'a, 'a>(
    b: &Builder<'c, 'a>,
    from: Fragment<'c>,
    matrix: Value<'c, 'a>,
    to: Fragment<'c>,
) -> Value<'c, 'a> {
    const FACTOR_REGISTERS: usize = 8;
    let [m, n] = from.shape;
    let name = format!("llvm.nvvm.wmma.m{m}n{n}k16.mma.row.row.f32.f16");
    // A sum keeps a negative zero only if the products are negative zeros too.
    let factors = [-0.0, 0.0].map(|zero| vec![b.gather(&[b.float(from.element, zero); 2]); FACTOR_REGISTERS]);
    let operands = [factors.concat(), from.registers_of(b, matrix)].concat();
    b.reinterpret(b.compute(&name, &operands, b.cx().structure(&vec![to.register; to.registers])), to.matrix)
}
