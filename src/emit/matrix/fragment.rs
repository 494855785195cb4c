//! What a subgroup holds of a matrix, and how that is kept in one value.

use super::{
    MatrixOrder,
    slots::{Slots, inserted},
    spread::{Spread, Step},
    view::{check_size, shown},
};
use crate::{
    emit::{Builder, DeviceOp, Emitter, OperandKind, Result},
    ir::{OpExt, TypeExt},
    target::{ElementType, Mma, Operand},
};
use melior::ir::{Type, Value, ValueLike};

/// More would not fit a thread's registers several times over.
const MOST_SLOTS: u64 = 2048;

/// One lane's part of a matrix that its subgroup holds: an operand of one matrix instruction, or a block of many.
#[derive(Clone, Copy, Debug)]
pub struct Fragment<'c, 'a> {
    pub(in crate::emit) mma: Mma,
    pub(in crate::emit) operand: Operand,
    pub(in crate::emit) value: Value<'c, 'a>,
    pub(super) form: Form,
    pub(super) element: Type<'c>,
    /// What an opaque fragment was loaded from, which its instruction must be told.
    pub(super) order: MatrixOrder,
    /// Whether all its elements are known to be zeros, which a product need not read.
    pub(super) is_zero: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// A vector, in the order of the instruction's `Layout`.
    Single,
    /// A vector with a number for each row of that.
    RowsOfSingle,
    /// An array with a vector for each instruction, or with one vector if there is one column.
    Block(Step),
}

/// All about a fragment but its value and its element type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Kind {
    pub mma: Mma,
    pub operand: Operand,
    pub form: Form,
}

impl<'c, 'a> Fragment<'c, 'a> {
    /// The lane's vector, in the order of the operand's [`Layout`](crate::Layout). A block's value is only for
    /// [`with_value`](Self::with_value); [`Fragments::elements`](super::Fragments::elements) takes it apart.
    pub fn value(&self) -> Value<'c, 'a> {
        self.value
    }

    /// The same operand with another value of its type, such as a loop's argument. For a factor of NVIDIA's WMMA,
    /// both were loaded in one order.
    pub fn with_value<'b>(&self, value: Value<'c, 'b>) -> Fragment<'c, 'b> {
        let Self { mma, operand, form, element, order, .. } = *self;
        Fragment { mma, operand, value, form, element, order, is_zero: false }
    }

    /// The rows and columns that the subgroup holds. The matrices of a batch count as further rows.
    pub fn size(&self) -> [u32; 2] {
        self.kind().size()
    }

    pub(super) fn kind(&self) -> Kind {
        Kind { mma: self.mma, operand: self.operand, form: self.form }
    }
}

/// The LLVM dialect has no float under 16 bits, so those are kept as bytes, and tf32 as f32.
pub(super) fn stored(element: ElementType) -> ElementType {
    match element {
        ElementType::Tf32 => ElementType::F32,
        _ if element.bits() <= 8 => ElementType::I8,
        _ => element,
    }
}

impl Kind {
    pub fn single(mma: Mma, operand: Operand) -> Self {
        Self { mma, operand, form: Form::Single }
    }

    /// A block of whole instructions, or one column of one.
    pub fn block(mma: Mma, operand: Operand, size: Step) -> Result<Self> {
        let (kind, [batch, rows, columns]) =
            (Self { mma, operand, form: Form::Block(size) }, mma.extent(operand));
        if batch > 1 || mma.is_scaled() || !matches!(operand, Operand::A | Operand::B | Operand::C) {
            let expected =
                "A, B or C of an instruction with no batch and no scales; give others a view with no size";
            return Err(OperandKind::Fragment.error("a block", expected, Self::single(mma, operand)));
        }
        check_size("a block", size)?;
        let slots = u64::from(size[0]) * u64::from(size[1]) / u64::from(mma.subgroup_size());
        let is_column = size[1] == 1 && operand == Operand::C;
        if size[0] < rows || (size[1] < columns && !is_column) || slots > MOST_SLOTS {
            let expected = format!(
                "a multiple of {} with at most {MOST_SLOTS} elements in each lane",
                shown([rows, columns])
            );
            return Err(OperandKind::Layout.error(
                format!("a block of {}", Self::single(mma, operand)),
                expected,
                shown(size),
            ));
        }
        Ok(kind)
    }

    pub fn size(self) -> Step {
        let [batch, rows, columns] = self.mma.extent(self.operand);
        match self.form {
            Form::Single => [batch * rows, columns],
            Form::RowsOfSingle => [batch * rows, 1],
            Form::Block(size) => size,
        }
    }

    pub fn is_column(self) -> bool {
        matches!(self.form, Form::RowsOfSingle | Form::Block([_, 1]))
    }

    pub fn of_rows(self) -> Self {
        let form =
            if let Form::Block([rows, _]) = self.form { Form::Block([rows, 1]) } else { Form::RowsOfSingle };
        Self { form, ..self }
    }

    pub fn spread(self) -> Result<Spread> {
        let Self { mma, operand, form } = self;
        if mma.element_type(operand).bits() < 8 {
            return Err(OperandKind::Type.error(
                "this use of a fragment",
                "elements of 8 bits or more",
                self,
            ));
        }
        Ok(match form {
            Form::Single => Spread::single(mma, operand),
            Form::RowsOfSingle => Spread::single(mma, operand).of_rows(),
            Form::Block([rows, 1]) => Spread::block(mma, operand, [rows, mma.extent(operand)[2]]).of_rows(),
            Form::Block(size) => Spread::block(mma, operand, size),
        })
    }

    /// How many instructions' parts it has, down and across.
    pub fn parts(self) -> Step {
        let ([_, rows, columns], size) = (self.mma.extent(self.operand), self.size());
        if matches!(self.form, Form::Block(_)) && !self.is_column() {
            [size[0] / rows, size[1] / columns]
        } else {
            [1; 2]
        }
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.form != Form::Single {
            write!(f, "{} of ", shown(self.size()))?;
        }
        write!(f, "{} of {}", self.operand, self.mma)
    }
}

impl<'c> Emitter<'c, '_> {
    /// The vector that each lane holds of an operand. Floats of 8 bits and fewer are packed in `i8`s, and tf32 is in `f32`s.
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
    /// The elements that the instruction itself takes.
    pub(super) fn own_element(&self, kind: Kind) -> Result<Type<'c>> {
        self.emitter.fragment_type(kind.mma, kind.operand).map(TypeExt::scalar)
    }

    /// Whether only the vendor knows where the elements are.
    pub(super) fn is_opaque(&self, kind: Kind, element: Type<'c>) -> bool {
        kind.mma.layout(kind.operand).is_none() && !kind.is_column() && self.own_element(kind) == Ok(element)
    }

    pub(super) fn part_type(&self, kind: Kind, element: Type<'c>) -> Result<Type<'c>> {
        let own = self.emitter.fragment_type(kind.mma, kind.operand)?;
        if own.scalar() == element && !kind.is_column() {
            return Ok(own);
        }
        Ok(self
            .cx()
            .vector((1 << kind.spread()?.slots.len()) / kind.parts().iter().product::<u32>(), element))
    }

    /// The vector of each instruction, row by row. It refuses a value of another type than the fragment's.
    pub(super) fn parts_of(&self, fragment: &Fragment<'c, 'a>) -> Result<Vec<Value<'c, 'a>>> {
        let (kind, value) = (fragment.kind(), fragment.value);
        let (part, count) = (self.part_type(kind, fragment.element)?, kind.parts().iter().product());
        if !matches!(kind.form, Form::Block(_)) {
            return self.expect(&kind.to_string(), value, part).map(|()| vec![value]);
        }
        self.expect(&kind.to_string(), value, self.cx().array(count, part))?;
        let extract = |index: u32| {
            self.op(
                "llvm.extractvalue",
                &[value],
                Some(part),
                &[("position", self.cx().i64s(&[index.into()]))],
            )
        };
        Ok(inserted(value, count, "llvm.insertvalue")
            .unwrap_or_else(|| (0..count).map(|index| extract(index).output(0)).collect()))
    }

    pub(super) fn of_parts(
        &self,
        Kind { mma, operand, form }: Kind,
        parts: &[Value<'c, 'a>],
    ) -> Fragment<'c, 'a> {
        let part = parts[0].r#type();
        let value = match form {
            Form::Block(_) => self.filled_in(self.cx().array(parts.len() as u32, part), parts),
            Form::Single | Form::RowsOfSingle => parts[0],
        };
        Fragment {
            mma,
            operand,
            value,
            form,
            element: part.scalar(),
            order: MatrixOrder::RowMajor,
            is_zero: false,
        }
    }

    pub(super) fn slots_of(&self, fragment: &Fragment<'c, 'a>) -> Result<Slots<'c, 'a>> {
        let (kind, mut parts) = (fragment.kind(), self.parts_of(fragment)?);
        if self.is_opaque(kind, fragment.element) {
            parts = parts.into_iter().map(|part| self.reveal(kind, part)).collect::<Result<_>>()?;
        }
        Ok(Slots::of_vectors(self, kind.spread()?, &parts))
    }

    pub(super) fn of_slots(&self, kind: Kind, slots: Slots<'c, 'a>) -> Result<Fragment<'c, 'a>> {
        let slots = slots.respread(self, &kind.spread()?)?;
        let mut parts = slots
            .vectors(self, (1 << slots.spread.slots.len()) / kind.parts().iter().product::<u32>() as usize);
        if self.is_opaque(kind, slots.element) {
            parts = parts.into_iter().map(|part| self.conceal(kind, part)).collect::<Result<_>>()?;
        }
        Ok(self.of_parts(kind, &parts))
    }
}
