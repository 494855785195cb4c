//! Fragments whose layout only the vendor knows. What needs a layout takes them through shared memory.

use super::{MatrixOrder, MatrixView, fragment::Kind, slots::Slots, spread::Spread, transport::Movers};
use crate::{
    emit::{Builder, Lanes, OperandKind, Result, Variable},
    ir::TypeExt,
    target::Operand,
};
use melior::ir::{Type, Value, ValueLike};

/// What the instructions that load and store them demand.
pub(in crate::emit) const OPAQUE_ALIGNMENT: u32 = 32;

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// One instruction's part, as [`Spread::single`] has it.
    pub(super) fn reveal(&self, kind: Kind, part: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        if kind.operand != Operand::C {
            let expected = "an accumulator, or a factor of an instruction whose layout is known";
            return Err(OperandKind::Fragment.error("this use of a fragment", expected, kind));
        }
        let (element, spread) = (part.r#type().scalar(), Spread::single(kind.mma, kind.operand));
        self.through_scratch(
            kind,
            |view| {
                self.backend().store_opaque(
                    self,
                    self.of_parts(Kind::single(kind.mma, kind.operand), &[part]),
                    view,
                )
            },
            |view| self.read_vector(&view, &spread, element),
        )
    }

    pub(super) fn conceal(&self, kind: Kind, part: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        let slots = Slots::of_vectors(self, Spread::single(kind.mma, kind.operand), &[part]);
        self.through_scratch(
            kind,
            |view| self.write(&view, &slots, Movers::Subgroup),
            |view| Ok(self.gather(&self.backend().load_opaque(self, kind.mma, kind.operand, view)?)),
        )
    }

    fn read_vector(
        &self,
        view: &MatrixView<'c, 'a>,
        spread: &Spread,
        element: Type<'c>,
    ) -> Result<Value<'c, 'a>> {
        Ok(self.gather(&self.read(view, spread, element, Movers::Subgroup)?.elements(self)))
    }

    fn through_scratch(
        &self,
        kind: Kind,
        write: impl FnOnce(MatrixView<'c, 'a>) -> Result<()>,
        read: impl FnOnce(MatrixView<'c, 'a>) -> Result<Value<'c, 'a>>,
    ) -> Result<Value<'c, 'a>> {
        let ([_, rows, columns], i32, all) =
            (kind.mma.extent(kind.operand), self.cx().i32(), self.with_lanes(Lanes::Full));
        let subgroups = self.bounds().thread_limit(self.target()).div_ceil(kind.mma.subgroup_size());
        let scratch =
            Variable::shared(&format!("__gputarget_fragments_{subgroups}"), i32, subgroups * rows * columns);
        let own = self.offset(
            self.variable(&scratch)?,
            i32,
            self.mul(self.subgroup_id()?, self.i32(rows * columns)),
        )?;
        let view = MatrixView::new(own, self.i32(columns), MatrixOrder::RowMajor).aligned(OPAQUE_ALIGNMENT);
        write(view)?;
        all.subgroup_barrier()?;
        let part = read(view)?;
        all.subgroup_barrier().map(|()| part)
    }

    /// A plain view of each instruction's part, row by row, if the vendor's own loads and stores can use it.
    pub(super) fn opaque_views(
        &self,
        kind: Kind,
        view: &MatrixView<'c, 'a>,
    ) -> Result<Option<Vec<MatrixView<'c, 'a>>>> {
        let (element, [_, rows, columns]) = (self.own_element(kind)?, kind.mma.extent(kind.operand));
        let bytes = self.bytes_of(element)?;
        let is_rearranged = view.tile.is_some_and(|tile| tile.swizzle.is_some() || tile.element != element);
        if view.is_bounded() || is_rearranged || view.alignment < Some(OPAQUE_ALIGNMENT) {
            return Ok(None);
        }
        let ((first, _), pitch, [down, across]) =
            (self.first_element(view, bytes)?, view.leading_dimension, kind.parts());
        let part = |index: u32| {
            let step = view.order.arrange([index / across * rows, index % across * columns]);
            let [line, along] = step.map(|step| self.int(pitch.r#type(), step.into()));
            let pointer = self.offset(first, element, self.add(self.mul(line, pitch), along))?;
            Ok(MatrixView::new(pointer, pitch, view.order).aligned(OPAQUE_ALIGNMENT))
        };
        (0..down * across).map(part).collect::<Result<_>>().map(Some)
    }
}
