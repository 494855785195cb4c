//! Matrices in memory, and their parts.

use super::{spread::Step, swizzle::Swizzle};
use crate::{
    emit::{AddressSpace, Builder, OperandKind, Predicate, Result, Term, memory::check_alignment},
    ir::{TypeExt, constant_of},
};
use melior::ir::{Type, TypeLike, Value, ValueLike};
use std::fmt::Display;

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
    /// Rows and columns as lines and places along a line, or the other way round.
    pub(super) fn arrange<T>(self, [rows, columns]: [T; 2]) -> [T; 2] {
        if self == Self::RowMajor { [rows, columns] } else { [columns, rows] }
    }
}

const MOST_NESTED_PARTS: usize = 3;
const LARGEST_SIDE: u32 = 1 << 16;

/// A matrix in global or shared memory, or a part of one. The matrices of a batch follow each other.
#[derive(Clone, Copy, Debug)]
pub struct MatrixView<'c, 'a> {
    pub(in crate::emit) pointer: Value<'c, 'a>,
    pub(in crate::emit) leading_dimension: Value<'c, 'a>,
    pub(in crate::emit) order: MatrixOrder,
    pub(in crate::emit) alignment: Option<u32>,
    /// The rows and the columns that exist.
    pub(super) bounds: [Option<Value<'c, 'a>>; 2],
    /// How many elements further along each line it starts, as an `i32`.
    pub(super) shift: Option<Value<'c, 'a>>,
    pub(super) tile: Option<InTile<'c, 'a>>,
    pub(super) map: Option<Map<'c, 'a>>,
    /// The outermost first. One more than is allowed, so that the excess is seen.
    parts: [Option<([Term<'c, 'a>; 2], Step)>; MOST_NESTED_PARTS + 1],
}

/// The tensor map of a view in global memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Map<'c, 'a> {
    pub parameter: Value<'c, 'a>,
    /// The slowest first. One more than is allowed, so that the excess is seen.
    pub slices: [Option<Value<'c, 'a>>; 4],
}

/// What a view of a [`Tile`](super::Tile) knows.
#[derive(Clone, Copy, Debug)]
pub(super) struct InTile<'c, 'a> {
    pub size: Step,
    pub element: Type<'c>,
    /// None for a padded tile.
    pub swizzle: Option<Swizzle>,
    pub stage: Term<'c, 'a>,
    pub stages: u32,
    pub stage_bytes: u32,
    /// Whether a pipeline has seen to it that none of its copies in flight writes here.
    pub has_landed: bool,
    pub is_for_workgroup: bool,
}

impl InTile<'_, '_> {
    /// That of its swizzle, if it lies as the engines expect.
    pub fn span(&self) -> Option<u32> {
        self.swizzle?.span()
    }
}

/// One of the numbers that add up to the first row or column of a view.
pub(super) struct Corner<'c, 'a> {
    pub dimension: usize,
    pub index: Index<'c, 'a>,
    pub size: u32,
    /// What the index is below, if that is known.
    pub count: Option<u32>,
}

#[derive(Clone, Copy)]
pub(super) enum Index<'c, 'a> {
    Known(u32),
    Value(Value<'c, 'a>),
}

impl<'c, 'a> MatrixView<'c, 'a> {
    /// The matrix whose first element is at `pointer`. The leading dimension is an `i32`
    /// or an `i64` that counts elements from one row, or one column, to the next.
    pub fn new(pointer: Value<'c, 'a>, leading_dimension: Value<'c, 'a>, order: MatrixOrder) -> Self {
        Self {
            pointer,
            leading_dimension,
            order,
            alignment: None,
            bounds: [None; 2],
            shift: None,
            tile: None,
            map: None,
            parts: [None; _],
        }
    }

    /// Promises that each row, or each column, starts at a multiple of this many bytes, and ends at one if it has a bound.
    /// That allows wide accesses. NVIDIA's WMMA needs 32.
    pub fn aligned(self, bytes: u32) -> Self {
        Self { alignment: Some(bytes), ..self }
    }

    /// The same matrix in global memory, with only so many rows, as an `i32`. Further ones load as zeros and are not stored.
    /// They count from the pointer, also in a part.
    pub fn with_rows(self, rows: Value<'c, 'a>) -> Self {
        Self { bounds: [Some(rows), self.bounds[1]], ..self }
    }

    /// The same for columns.
    pub fn with_columns(self, columns: Value<'c, 'a>) -> Self {
        Self { bounds: [self.bounds[0], Some(columns)], ..self }
    }

    /// The same matrix in global memory, whose parts a pipeline, [`copy_and_arrive`](crate::emitting::PhaseBarrier::copy_and_arrive)
    /// and [`copy_out`](Builder::copy_out) may copy through a tensor map.
    ///
    /// `map` is a pointer parameter of the kernel that has no other use. A launch gives it the matrix's buffer, whose shape
    /// is lines by their length. Where it becomes a tensor map, that shape stands for the view's pointer, leading dimension and bounds.
    ///
    /// The threads copy a matrix to a tile, and the copy engine copies it out:
    ///
    /// ```
    /// # use gputarget::{melior::ir::{Location, Module}, *};
    /// # let (context, target) = (new_context(), "h100".parse::<Target>()?);
    /// # let module = Module::new(Location::unknown(&context));
    /// # let gpu = Emitter::new(&module, &target)?;
    /// # let t = gpu.types();
    /// use gputarget::{ElementType::{F16, F32}, MatrixOrder::RowMajor, emitting::SharedTile};
    ///
    /// let (mma, block) = (target.preferred_mma(&MatmulProblem::new([64; 3], [F16, F16, F32]))?, [128, 1, 1]);
    /// let (b, [x, out, map]) = gpu.define_kernel("copy", [t.pointer; 3], LaunchBounds::required_size(block))?;
    /// let matrix = |first| MatrixView::new(first, b.arith().i32(64), RowMajor).aligned(16);
    /// let tile = b.shared_tile(&SharedTile::new("tile", mma, Operand::A, [64; 2], RowMajor).for_workgroup())?;
    /// b.copy_async(t.f16, matrix(x), tile.stage(0))?;
    /// b.commit_copies();
    /// b.wait_for_copies(0);
    /// b.barrier()?;
    /// b.copy_out(tile.stage(0), matrix(out).through(map).part(0, 0, [64; 2]))?;
    /// b.finish();
    ///
    /// # let device = Device::simulator().with_checks(running::Checks::default());
    /// # let program = device.load(&Compiler::new(&target)?, &module)?;
    /// let mut arguments =
    ///     [Argument::random(F16, &[64, 64], 1)?, Argument::zeros(F16, &[64, 64])?, Argument::same_as(1)];
    /// program.launch("copy", &Launch::new([1; 3], block), &mut arguments)?;
    /// assert_eq!(arguments[1], arguments[0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias("TMA", "CUtensorMap"))]
    pub fn through(self, map: Value<'c, 'a>) -> Self {
        self.through_slice(map, &[])
    }

    /// The same for one matrix of a buffer with up to three more dimensions. The indices are `i32`s, the slowest first.
    pub fn through_slice(self, map: Value<'c, 'a>, indices: &[Value<'c, 'a>]) -> Self {
        let slices = std::array::from_fn(|dimension| indices.get(dimension).copied());
        Self { map: Some(Map { parameter: map, slices }), ..self }
    }

    /// Cuts the matrix into parts of `size` rows and columns, which are powers of two, and takes one. `down` and `across`
    /// count parts; they are `i32`s, and the same in all threads that use the part together. A part can be cut again, twice.
    pub fn part(
        mut self,
        down: impl Into<Term<'c, 'a>>,
        across: impl Into<Term<'c, 'a>>,
        size: [u32; 2],
    ) -> Self {
        let depth = self.parts.iter().flatten().count().min(MOST_NESTED_PARTS);
        self.parts[depth] = Some(([down.into(), across.into()], size));
        self
    }

    /// That of a part or a tile.
    pub(super) fn size(&self) -> Option<Step> {
        self.parts.iter().flatten().last().map(|&(_, size)| size).or(self.tile.map(|tile| tile.size))
    }

    pub(super) fn is_bounded(&self) -> bool {
        self.bounds.iter().any(Option::is_some)
    }

    pub(super) fn is_in(&self, space: AddressSpace) -> bool {
        self.pointer.r#type().address_space() == Some(space as u32)
    }
}

pub(super) fn check_size(operation: &str, size: Step) -> Result<()> {
    match size.iter().all(|&side| side.is_power_of_two() && side <= LARGEST_SIDE) {
        true => Ok(()),
        false => Err(OperandKind::Range.error(
            operation,
            format!("powers of two up to {LARGEST_SIDE} as its size"),
            shown(size),
        )),
    }
}

pub(super) fn shown([rows, columns]: Step) -> String {
    format!("{rows} x {columns}")
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    pub(super) fn check_view(&self, operation: impl Display, view: &MatrixView<'c, 'a>) -> Result<()> {
        let stride = view.leading_dimension.r#type();
        if self.space_of("a matrix", view.pointer)? > AddressSpace::Workgroup as u32 {
            let expected = "a generic, global or workgroup pointer";
            return Err(OperandKind::AddressSpace.error(operation, expected, view.pointer.r#type()));
        } else if !stride.is_integer() || !matches!(stride.scalar_bits(), Some(32 | 64)) {
            return Err(OperandKind::Type.error("a leading dimension", "i32 or i64", stride));
        }
        if view.tile.is_some() && view.is_bounded() {
            return Err(OperandKind::AddressSpace.error(
                "a matrix with bounds",
                "global memory; bound the source of the copy",
                "a tile",
            ));
        }
        for &bound in view.bounds.iter().flatten() {
            self.expect("a matrix's rows or columns", bound, self.cx().i32())?;
            self.expect_global("a matrix with bounds", view.pointer)?;
        }
        check_alignment(view.alignment)?;
        let corners = self.corners(view)?;
        let Some(tile) = view.tile else { return Ok(()) };
        let stage = ("a stage", self.index("a stage", tile.stage, tile.stages)?, tile.stages);
        let parts = corners.into_iter().filter_map(|corner| Some(("a part", corner.index, corner.count?)));
        for (what, index, count) in parts.chain([stage]) {
            let Index::Value(index) = index else { continue };
            match constant_of(index) {
                Some(known) => self.index(what, known.into(), count).map(drop)?,
                None => self.assume(self.compare(Predicate::Less, index, self.i32(count))),
            }
        }
        Ok(())
    }

    /// That accesses of so many elements lie wholly on one side of the bound along a line.
    pub(super) fn check_edge(&self, view: &MatrixView<'c, 'a>, run: u32) -> Result<()> {
        let [_, Some(length)] = view.order.arrange(view.bounds) else { return Ok(()) };
        match constant_of(length) {
            Some(known) if known % i64::from(run) != 0 => {
                let expected =
                    format!("lines that end at a multiple of {run} elements, or else a smaller alignment");
                return Err(OperandKind::Alignment.error("an aligned matrix", expected, known));
            }
            None if run > 1 => {
                self.assume(self.compare(Predicate::Equal, self.and(length, self.i32(run - 1)), self.i32(0)))
            }
            _ => {}
        }
        Ok(())
    }

    /// The simulator's checks find a false one.
    fn assume(&self, condition: Value<'c, 'a>) {
        self.call_intrinsic("llvm.assume", &[condition], None);
    }

    pub(super) fn corners(&self, view: &MatrixView<'c, 'a>) -> Result<Vec<Corner<'c, 'a>>> {
        if view.parts[MOST_NESTED_PARTS].is_some() {
            return Err(OperandKind::Count.error(
                "a matrix",
                format!("at most {MOST_NESTED_PARTS} nested parts"),
                "more",
            ));
        }
        let (mut corners, mut around) = (Vec::new(), view.tile.map(|tile| tile.size));
        for &(indices, size) in view.parts.iter().flatten() {
            check_size("a part", size)?;
            if let Some(around) = around.filter(|around| size[0] > around[0] || size[1] > around[1]) {
                return Err(OperandKind::Range.error(
                    "a part",
                    format!("a size within {}", shown(around)),
                    shown(size),
                ));
            }
            for (dimension, (index, size)) in indices.into_iter().zip(size).enumerate() {
                let count = around.map(|around| around[dimension] / size);
                let index = self.index("a part", index, count.unwrap_or(i32::MAX as u32 / size))?;
                corners.push(Corner { dimension, index, size, count });
            }
            around = Some(size);
        }
        Ok(corners)
    }

    /// The `i32` of an [`index`](Self::index).
    pub(in crate::emit) fn index_value(
        &self,
        operation: &str,
        term: Term<'c, 'a>,
        count: u32,
    ) -> Result<Value<'c, 'a>> {
        Ok(match self.index(operation, term, count)? {
            Index::Known(index) => self.i32(index),
            Index::Value(index) => index,
        })
    }

    /// A literal below `count`, or an `i32`.
    pub(super) fn index(&self, operation: &str, term: Term<'c, 'a>, count: u32) -> Result<Index<'c, 'a>> {
        match term.integer() {
            Some(index) if (0..count.into()).contains(&index) => Ok(Index::Known(index as u32)),
            Some(index) => Err(OperandKind::Range.error(operation, format!("an index below {count}"), index)),
            None => {
                let [index] = self.arith().unify(operation, [term])?;
                self.expect(operation, index, self.cx().i32()).map(|()| Index::Value(index))
            }
        }
    }
}
