//! Matrix instructions and their fragments.

mod memory;

pub use memory::{MatrixOrder, MatrixView};

use super::{Builder, DeviceOp, Emitter, OperandKind, Result};
use crate::{
    ir::TypeExt,
    target::{ElementType, Mma, Operand, matrix::call::CallArgument},
};
use melior::ir::{Type, Value, ValueLike};

/// One lane's part of an operand of a matrix instruction.
#[derive(Clone, Copy, Debug)]
pub struct Fragment<'c, 'a> {
    pub(super) mma: Mma,
    pub(super) operand: Operand,
    pub(super) value: Value<'c, 'a>,
    /// What an opaque fragment was loaded from, which its instruction must be told.
    order: MatrixOrder,
}

impl<'c, 'a> Fragment<'c, 'a> {
    /// The lane's vector, in the order of the operand's [`Layout`](crate::Layout).
    pub fn value(&self) -> Value<'c, 'a> {
        self.value
    }

    /// The same operand with another vector, such as a loop's argument.
    pub fn with_value<'b>(&self, value: Value<'c, 'b>) -> Fragment<'c, 'b> {
        Fragment { mma: self.mma, operand: self.operand, value, order: self.order }
    }
}

/// The LLVM dialect has no float under 16 bits, so those are kept as bytes.
fn stored(element: ElementType) -> ElementType {
    if element.bits() <= 8 { ElementType::I8 } else { element }
}

impl<'c> Emitter<'c, '_> {
    /// The vector that each lane holds of an operand. Floats of 8 bits and fewer are packed in `i8`s.
    pub fn fragment_type(&self, mma: Mma, operand: Operand) -> Result<Type<'c>> {
        self.target.supports(DeviceOp::Matrix(mma))?;
        let element = mma.element_type(operand);
        match mma.lane_elements(operand) * element.bits() / stored(element).bits() {
            0 => Err(OperandKind::Fragment.error(mma, "the operand A, B or C", operand)),
            length => Ok(self.cx.vector(length, self.cx.element(stored(element)))),
        }
    }
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// A fragment whose elements are all one scalar, of the element type of [`Emitter::fragment_type`].
    #[doc(alias("fill_fragment"))]
    #[track_caller]
    pub fn mma_fill(&self, mma: Mma, operand: Operand, scalar: Value<'c, 'a>) -> Result<Fragment<'c, 'a>> {
        self.located(|b| {
            let (length, element) =
                b.emitter.fragment_type(mma, operand)?.as_vector().expect("a fragment is a vector");
            b.expect(&format!("filling {operand} of {mma}"), scalar, element)?;
            Ok(Fragment {
                mma,
                operand,
                value: b.arith().splat(scalar, length)?,
                order: MatrixOrder::RowMajor,
            })
        })
    }

    /// `a * b + c`, computed by all lanes of a full subgroup together.
    #[doc(alias("mma_sync", "mfma", "wmma"))]
    #[track_caller]
    pub fn mma(
        &self,
        a: Fragment<'c, 'a>,
        b: Fragment<'c, 'a>,
        c: Fragment<'c, 'a>,
    ) -> Result<Fragment<'c, 'a>> {
        self.located(|builder| builder.multiply([a, b, c], None))
    }

    /// The same for a scaled instruction, with the scales of A and of B.
    #[track_caller]
    pub fn mma_scaled(
        &self,
        a: Fragment<'c, 'a>,
        b: Fragment<'c, 'a>,
        c: Fragment<'c, 'a>,
        scales: [Fragment<'c, 'a>; 2],
    ) -> Result<Fragment<'c, 'a>> {
        self.located(|builder| builder.multiply([a, b, c], Some(scales)))
    }

    fn multiply(
        &self,
        [a, b, c]: [Fragment<'c, 'a>; 3],
        scales: Option<[Fragment<'c, 'a>; 2]>,
    ) -> Result<Fragment<'c, 'a>> {
        use Operand::*;
        let (cx, mma, call) = (self.cx(), c.mma, c.mma.call());
        let needs_scales = || OperandKind::Method.error(mma, "`mma_scaled`", "`mma`");
        if mma.is_scaled() && scales.is_none() {
            return Err(needs_scales());
        }
        let given = [a, b, c].into_iter().chain(scales.into_iter().flatten());
        for (fragment, operand) in given.zip([A, B, C, AScale, BScale]) {
            if (fragment.mma, fragment.operand) != (mma, operand) {
                let found = format!("{} of {}", fragment.operand, fragment.mma);
                return Err(OperandKind::Fragment.error(
                    mma,
                    format!("its own {operand} fragment here"),
                    found,
                ));
            }
            self.check_fragment(&fragment)?;
        }
        self.stay_convergent();

        let [factors, sums] = call.carriers;
        let registers = |value, carrier| self.backend().matrix_registers(self, value, carrier);
        let format = |operand| {
            vec![self.i32(
                Mma::format_code(mma.element_type(operand)).expect("the target has checked the formats"),
            )]
        };
        // Only the low byte is read. LLVM takes two scales that are constant zeros to mean "unscaled".
        let scale = |fragment: Fragment<'c, 'a>| {
            vec![self.or(self.resize(self.bitcast(fragment.value, cx.int(8)), 32), self.i32(0x100))]
        };
        let spacing = if call.arguments.contains(&CallArgument::SpacedC) { 2 } else { 1 };
        let (mut arguments, mut results) = (Vec::new(), Vec::new());
        for &argument in &call.arguments {
            let values = match argument {
                CallArgument::A => registers(a.value, factors)?,
                CallArgument::B => registers(b.value, factors)?,
                CallArgument::C => registers(c.value, sums)?,
                CallArgument::SpacedC => {
                    let twice: Vec<_> = self.elements(c.value).into_iter().flat_map(|sum| [sum; 2]).collect();
                    registers(self.gather(&twice), sums)?
                }
                CallArgument::AFormat => format(A),
                CallArgument::BFormat => format(B),
                CallArgument::AScale => scales.map(|[of_a, _]| scale(of_a)).ok_or_else(needs_scales)?,
                CallArgument::BScale => scales.map(|[_, of_b]| scale(of_b)).ok_or_else(needs_scales)?,
                CallArgument::Immediate(r#type, value) => vec![self.int(cx.element(r#type), value)],
            };
            if matches!(argument, CallArgument::C | CallArgument::SpacedC) {
                results = values.iter().map(ValueLike::r#type).collect();
            }
            arguments.extend(values);
        }

        let result = self.compute(
            &self.backend().matrix_intrinsic(mma, [a.order, b.order]),
            &arguments,
            if let [single] = results[..] { single } else { cx.structure(&results) },
        );
        if let ([_], 1) = (&results[..], spacing) {
            return Ok(c.with_value(self.bitcast(result, c.value.r#type())));
        }
        let elements = self.register_elements(result, mma.element_type(C))?;
        Ok(c.with_value(self.gather(&elements.into_iter().step_by(spacing).collect::<Vec<_>>())))
    }

    fn check_fragment(&self, fragment: &Fragment<'c, 'a>) -> Result<()> {
        let name = format!("{} of {}", fragment.operand, fragment.mma);
        self.expect(&name, fragment.value, self.emitter.fragment_type(fragment.mma, fragment.operand)?)
    }

    /// The elements in an intrinsic's result, which is one register or a struct of them.
    pub(super) fn register_elements(
        &self,
        result: Value<'c, 'a>,
        element: ElementType,
    ) -> Result<Vec<Value<'c, 'a>>> {
        let fields = result.r#type().fields().len();
        let mut elements = Vec::new();
        for index in 0..fields.max(1) {
            let register = if fields == 0 { result } else { self.field(result, index) };
            let length = self.bits_of("a fragment", register.r#type())? / element.bits();
            elements.extend(
                self.elements(self.bitcast(register, self.carrier(self.cx().element(element), length))),
            );
        }
        Ok(elements)
    }
}
