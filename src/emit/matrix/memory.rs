//! Loading and storing fragments.

use super::{
    Direction, Fragment, MatrixView,
    fragment::{Form, Kind},
    plan::Plan,
    slots::Slots,
    transport::Movers,
    view::shown,
};
use crate::{
    emit::{Builder, OperandKind, Predicate, Result, Unroll},
    ir::constant_of,
    target::{Mma, Operand},
};

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// Loads each lane's part of a matrix, with zeros beyond its bounds.
    ///
    /// A [part](MatrixView::part) or a [tile](super::Tile) gives a block of its size, and all lanes of a full subgroup must load it together.
    /// A tile of C gives its own type of number.
    /// Any other view gives the operand of one instruction. Elements under 8 bits are packed, low bits first, along K.
    #[doc(alias("load_matrix_sync", "ldmatrix"))]
    #[track_caller]
    pub fn mma_load(&self, mma: Mma, operand: Operand, view: MatrixView<'c, 'a>) -> Result<Fragment<'c, 'a>> {
        self.located(|b| {
            let own = b.own_element(Kind::single(mma, operand))?;
            let element = view.tile.filter(|_| operand == Operand::C).map_or(own, |tile| tile.element);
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
                b.store_slots(&b.slots_of(&fragment)?, view)?;
                if view.tile.is_some_and(|tile| tile.span().is_some()) {
                    b.publish();
                }
                return Ok(());
            };
            let single = |part| b.of_parts(Kind::single(kind.mma, kind.operand), &[part]);
            parts.into_iter().zip(views).try_for_each(|(part, view)| b.store_single(single(part), view))
        })
    }

    /// A matrix with bounds rarely comes with a promise, and is nearly always aligned, so the kernel looks.
    fn store_slots(&self, slots: &Slots<'c, 'a>, view: MatrixView<'c, 'a>) -> Result<()> {
        let bytes = self.bytes_of(slots.element)?;
        let aligned = view.aligned(16);
        let Plan { bytes: widest, inner, .. } =
            self.plan(&aligned, &slots.spread, bytes, Some(Direction::Store));
        if view.alignment.is_some() || !view.is_bounded() || widest == bytes {
            return self.write(&view, slots, Movers::Subgroup);
        }
        let [_, length] = view.order.arrange(view.bounds);
        if length.and_then(constant_of).is_some_and(|length| length % i64::from(widest / bytes) != 0) {
            return self.store_in_rounds(slots, view, &inner);
        }
        let lengths = length
            .into_iter()
            .chain([view.leading_dimension])
            .map(|length| self.mul(self.resize(length, 32), self.i32(bytes)));
        let all = lengths.fold(self.make("llvm.ptrtoint", &[view.pointer], self.cx().i32()), |all, bytes| {
            self.or(all, bytes)
        });
        let is_aligned = self.compare(Predicate::Equal, self.and(all, self.i32(widest - 1)), self.i32(0));
        let wide = |b: &Self| b.write(&aligned, slots, Movers::Subgroup).map(|()| []);
        self.if_else(is_aligned, wide, |b| b.store_in_rounds(slots, view, &inner).map(|()| [])).map(drop)
    }

    /// In little code: each round stores one element of every run of neighbours, which these bits of a slot's number tell apart.
    fn store_in_rounds(&self, slots: &Slots<'c, 'a>, view: MatrixView<'c, 'a>, run: &[usize]) -> Result<()> {
        self.for_each(0, 1 << run.len(), 1, |b, round| {
            b.unroll_loop(Unroll::Never)?;
            // In this order the addresses are no progression, which LLVM would take long to find no better form of.
            let (mut shifted, round) = (view, b.xor(round, b.i32(1)));
            shifted.shift = Some(round);
            b.write(&shifted, &slots.chosen(b, run, round), Movers::Subgroup)
        })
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
