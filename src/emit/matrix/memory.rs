//! Loading and storing fragments.

use super::{
    Direction, Fragment, MatrixView,
    fragment::{Form, Kind},
    slots::Slots,
    transport::Movers,
    view::shown,
};
use crate::{
    emit::{Builder, OperandKind, Predicate, Result},
    target::{Mma, Operand},
};

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// Loads each lane's part of a matrix, with zeros beyond its bounds.
    ///
    /// A [part](MatrixView::part) or a [tile](super::Tile) gives a block of its size, and all lanes of a full subgroup must load it together.
    /// Any other view gives the operand of one instruction. Elements under 8 bits are packed, low bits first, along K.
    #[doc(alias("load_matrix_sync", "ldmatrix"))]
    #[track_caller]
    pub fn mma_load(&self, mma: Mma, operand: Operand, view: MatrixView<'c, 'a>) -> Result<Fragment<'c, 'a>> {
        self.located(|b| {
            let element = b.own_element(Kind::single(mma, operand))?;
            b.check_view(mma, &view)?;
            let kind =
                view.size().map_or(Ok(Kind::single(mma, operand)), |size| Kind::block(mma, operand, size))?;
            let views = match (view.size(), view.is_bounded()) {
                (None, false) => Some(vec![view]),
                _ if b.is_opaque(kind, element) => b.opaque_views(kind, &view)?,
                _ => None,
            };
            let Some(views) = views else {
                return b
                    .of_slots(kind, b.read(&view, &unbatched(kind)?.spread()?, element, Movers::Subgroup)?);
            };
            let parts: Vec<_> =
                views.into_iter().map(|view| b.load_single(mma, operand, view)).collect::<Result<_>>()?;
            Ok(Fragment { order: view.order, ..b.of_parts(kind, &parts) })
        })
    }

    /// Stores each lane's part of a matrix, but for what is beyond the view's bounds. A part or a tile has the fragment's size.
    /// NVIDIA's WMMA stores only accumulators.
    #[doc(alias("store_matrix_sync", "stmatrix"))]
    #[track_caller]
    pub fn mma_store(&self, fragment: Fragment<'c, 'a>, view: MatrixView<'c, 'a>) -> Result<()> {
        self.located(|b| {
            let (kind, parts) = (fragment.kind(), b.parts_of(&fragment)?);
            b.check_view(kind.mma, &view)?;
            if let Some(size) = view.size().filter(|&size| size != kind.size()) {
                return Err(OperandKind::Layout.error(
                    format!("a store of {kind}"),
                    "a view of its size",
                    shown(size),
                ));
            }
            let is_plain = view.size().is_none() && !view.is_bounded();
            let views = match b.own_element(kind)? == fragment.element {
                true if is_plain && kind.form == Form::Single => Some(vec![view]),
                _ if b.is_opaque(kind, fragment.element) => b.opaque_views(kind, &view)?,
                _ => None,
            };
            let Some(views) = views else {
                unbatched(kind)?;
                return b.store_slots(&b.slots_of(&fragment)?, view);
            };
            let single = |part| b.of_parts(Kind::single(kind.mma, kind.operand), &[part]);
            parts.into_iter().zip(views).try_for_each(|(part, view)| b.store_single(single(part), view))
        })
    }

    /// A matrix with bounds rarely comes with a promise, and is nearly always aligned, so the kernel looks.
    fn store_slots(&self, slots: &Slots<'c, 'a>, view: MatrixView<'c, 'a>) -> Result<()> {
        let bytes = self.bytes_of(slots.element)?;
        let width = |view| self.plan(view, &slots.spread, bytes, Some(Direction::Store)).bytes;
        let (aligned, write) =
            (view.aligned(16), |view| self.write(view, slots, Movers::Subgroup).map(|()| []));
        let widest = width(&aligned);
        if view.alignment.is_some() || !view.is_bounded() || widest == bytes {
            return write(&view).map(drop);
        }
        let [_, length] = view.order.arrange(view.bounds);
        let lengths = length
            .into_iter()
            .chain([view.leading_dimension])
            .map(|length| self.mul(self.resize(length, 32), self.i32(bytes)));
        let all = lengths.fold(self.make("llvm.ptrtoint", &[view.pointer], self.cx().i32()), |all, bytes| {
            self.or(all, bytes)
        });
        let is_aligned = self.compare(Predicate::Equal, self.and(all, self.i32(widest - 1)), self.i32(0));
        self.if_else(is_aligned, |_| write(&aligned), |_| write(&view)).map(drop)
    }
}

fn unbatched(kind: Kind) -> Result<Kind> {
    match kind.mma.shape().batch {
        1 => Ok(kind),
        _ => Err(OperandKind::Fragment.error(
            kind,
            "a view with no bounds, and its own elements",
            "anything else",
        )),
    }
}
