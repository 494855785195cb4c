//! Loading and storing fragments.

use super::{Fragment, stored};
use crate::{
    emit::{Access, AddressSpace, Builder, OperandKind, Result, memory::check_alignment},
    ir::TypeExt,
    target::{ElementType, Layout, Mma, Operand},
};
use melior::ir::{TypeLike, Value, ValueLike};

/// Which neighbours in a matrix are neighbours in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(clippy::exhaustive_enums, reason = "a matrix has two dimensions")]
pub enum MatrixOrder {
    /// Those of a row.
    RowMajor,
    /// Those of a column.
    ColumnMajor,
}

impl MatrixOrder {
    /// The dimensions of a coordinate along which the leading dimension steps, and single elements do.
    fn major_minor(self) -> (usize, usize) {
        if self == Self::RowMajor { (1, 2) } else { (2, 1) }
    }
}

/// A tile in global or shared memory. The matrices of a batch follow each other.
#[derive(Clone, Copy, Debug)]
pub struct MatrixView<'c, 'a> {
    pub(in crate::emit) pointer: Value<'c, 'a>,
    pub(in crate::emit) leading_dimension: Value<'c, 'a>,
    pub(in crate::emit) order: MatrixOrder,
    pub(in crate::emit) alignment: Option<u32>,
}

impl<'c, 'a> MatrixView<'c, 'a> {
    /// The tile whose first element is at `pointer`. The leading dimension is an `i32`
    /// or an `i64` that counts elements from one row, or one column, to the next.
    pub fn new(pointer: Value<'c, 'a>, leading_dimension: Value<'c, 'a>, order: MatrixOrder) -> Self {
        Self { pointer, leading_dimension, order, alignment: None }
    }

    /// Promises that each row, or each column, starts at a multiple of this many bytes,
    /// which allows wide accesses. NVIDIA's WMMA needs 32.
    pub fn aligned(self, bytes: u32) -> Self {
        Self { alignment: Some(bytes), ..self }
    }
}

/// Slots of a lane that are neighbours in memory.
struct Run<'c, 'a> {
    pointer: Value<'c, 'a>,
    /// In stored elements.
    length: u32,
    access: Access,
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// Loads each lane's part of a tile. Elements under 8 bits are packed, low bits first, along K.
    #[doc(alias("load_matrix_sync"))]
    #[track_caller]
    pub fn mma_load(&self, mma: Mma, operand: Operand, view: MatrixView<'c, 'a>) -> Result<Fragment<'c, 'a>> {
        self.located(|b| {
            let r#type = b.emitter.fragment_type(mma, operand)?;
            b.check_view(mma, view)?;
            let element = r#type.scalar();
            let mut elements = Vec::new();
            match mma.layout(operand) {
                Some(layout) => {
                    for run in b.runs(mma, operand, layout, view)? {
                        elements.extend(b.elements(b.load_with(
                            b.carrier(element, run.length),
                            run.pointer,
                            run.access,
                        )?));
                    }
                }
                None => elements = b.backend().load_opaque(b, mma, operand, view)?,
            }
            Ok(Fragment { mma, operand, value: b.gather(&elements), order: view.order })
        })
    }

    /// Stores each lane's part of a tile. NVIDIA's WMMA stores only accumulators.
    #[doc(alias("store_matrix_sync"))]
    #[track_caller]
    pub fn mma_store(&self, fragment: Fragment<'c, 'a>, view: MatrixView<'c, 'a>) -> Result<()> {
        self.located(|b| {
            let Fragment { mma, operand, value, .. } = fragment;
            b.check_fragment(&fragment)?;
            b.check_view(mma, view)?;
            let Some(layout) = mma.layout(operand) else {
                return b.backend().store_opaque(b, fragment, view);
            };
            let mut elements = b.elements(value).into_iter();
            for run in b.runs(mma, operand, layout, view)? {
                let part: Vec<_> = elements.by_ref().take(run.length as usize).collect();
                b.store_with(
                    if let [single] = part[..] { single } else { b.gather(&part) },
                    run.pointer,
                    run.access,
                )?;
            }
            Ok(())
        })
    }

    fn check_view(&self, mma: Mma, view: MatrixView<'c, 'a>) -> Result<()> {
        let stride = view.leading_dimension.r#type();
        if self.space_of("a matrix", view.pointer)? > AddressSpace::Workgroup as u32 {
            Err(OperandKind::AddressSpace.error(
                mma,
                "a generic, global or workgroup pointer",
                view.pointer.r#type(),
            ))
        } else if !stride.is_integer() || !matches!(stride.scalar_bits(), Some(32 | 64)) {
            Err(OperandKind::Type.error("a leading dimension", "i32 or i64", stride))
        } else {
            check_alignment(view.alignment)
        }
    }

    fn runs(
        &self,
        mma: Mma,
        operand: Operand,
        layout: &Layout,
        view: MatrixView<'c, 'a>,
    ) -> Result<Vec<Run<'c, 'a>>> {
        let (major, minor) = view.order.major_minor();
        let (element, extent) = (mma.element_type(operand), mma.extent(operand));
        let (bits, unit) = (element.bits(), stored(element));
        let place = |lane, slot| {
            let coordinate: [u32; 3] = layout.coordinate(lane, slot);
            (coordinate[0] * extent[major] + coordinate[major], coordinate[minor])
        };
        let mut slots: Vec<(u32, u32)> = Vec::new();
        for slot in 0..layout.slots() {
            match slots.last_mut() {
                Some((first, count))
                    if place(0, slot) == (place(0, *first).0, place(0, *first).1 + *count) =>
                {
                    *count += 1
                }
                _ => slots.push((slot, 1)),
            }
        }
        if slots.iter().any(|(_, count)| count * bits % 8 != 0) {
            return Err(OperandKind::Layout.error(
                format!("{operand} of {mma}"),
                "a matrix that is contiguous along K",
                format!("{:?}", view.order),
            ));
        }

        let index = view.leading_dimension.r#type();
        let constant = |value: u32| self.int(index, value.into());
        let lane = self.resize(self.lane_id()?, index.scalar_bits().unwrap_or(32));
        let mut own = [constant(0); 3];
        let skipped = 3 - layout.lanes.len();
        for d in (0..layout.lanes.len()).filter(|&d| layout.lanes[d] > 1) {
            let along = self.rem(self.div(lane, constant(layout.lane_strides[d])), constant(layout.lanes[d]));
            own[skipped + d] = self.mul(along, constant(layout.element[d]));
        }
        let own_major = self.add(self.mul(own[0], constant(extent[major])), own[major]);
        let own_start = self.add(self.mul(own_major, view.leading_dimension), own[minor]);

        let run = |&(first, count): &(u32, u32)| {
            let (row, column) = place(0, first);
            let mut start = self
                .add(own_start, self.add(self.mul(constant(row), view.leading_dimension), constant(column)));
            if bits < 8 {
                start = self.div(self.mul(start, constant(bits)), constant(8));
            }
            // The alignment that every lane's offset within its row keeps.
            let offsets =
                (0..mma.subgroup_size()).fold(0, |all, lane| all | (place(lane, first).1 * bits / 8));
            let alignment =
                (1 << (offsets | view.alignment.unwrap_or(1)).trailing_zeros()).max(unit.bits() / 8);
            let pointer = self.offset(view.pointer, self.cx().element(unit), start)?;
            Ok(Run {
                pointer,
                length: count * bits / ElementType::bits(unit),
                access: Access::default().aligned(alignment),
            })
        };
        slots.iter().map(run).collect()
    }
}
