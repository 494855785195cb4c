//! Copies of whole tiles that go through a tensor map where the target has them, and are the threads' otherwise.

use super::{MatrixView, addresses::linear, copy::common_size, view::InTile};
use crate::{
    emit::{
        Builder, Lanes, OperandKind, PhaseBarrier, Result,
        engines::{Engines, TensorBox},
        is_kernel,
    },
    ir::{
        OpExt, TypeExt,
        uses::{owner_of, users},
    },
    target::{MapSwizzle, TensorMap},
};
use melior::ir::{TypeLike, Value, ValueLike};

/// Of a box, in any dimension.
const MOST_LINES: u32 = 256;

/// A copy between a tile and global memory that the engine can make.
pub(super) struct Mapped<'c, 'a> {
    tile: MatrixView<'c, 'a>,
    far: MatrixView<'c, 'a>,
    parameter: usize,
}

impl<'c: 'a, 'a> PhaseBarrier<'c, 'a> {
    /// Copies each [part](MatrixView::part) in global memory to its stage of a tile, and has each subgroup of the workgroup, or of its role,
    /// arrive. The phase is not over before the copies have landed.
    ///
    /// Those [through a tensor map](MatrixView::through) run on their own. For the others, the threads return when they have copied.
    #[doc(alias("TMA", "cp.async.bulk.tensor", "expect_tx"))]
    #[track_caller]
    pub fn copy_and_arrive(self, b: &Builder<'c, 'a>, copies: &[[MatrixView<'c, 'a>; 2]]) -> Result<()> {
        b.located(|b| {
            let mut mapped = Vec::new();
            for &[from, to] in copies {
                let tile = to.tile.ok_or_else(|| {
                    OperandKind::AddressSpace.error(
                        "`copy_and_arrive`",
                        "a tile as each destination",
                        "another view",
                    )
                })?;
                match b.mapped(to, from)? {
                    Some(copy) => mapped.push(copy),
                    None => b.copy_async(tile.element, from, to)?,
                }
            }
            if mapped.len() < copies.len() {
                b.commit_copies();
                b.wait_for_copies(0);
            }
            let Some(engines) = b.engines().filter(|_| !mapped.is_empty()) else { return self.arrive(b) };
            let lead = |b: &Builder<'c, 'a>| {
                b.with_lanes(Lanes::Full).subgroup_barrier()?;
                engines.publish_all(b);
                b.load_mapped(engines, &mapped, self.pointer(b)?).map(|()| [])
            };
            b.if_else(b.is_leader()?, lead, |b| self.arrive(b).map(|()| [])).map(drop)
        })
    }
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// Copies a stage of a tile to a [part](MatrixView::part) in global memory, but for what is beyond its bounds.
    ///
    /// All threads of the workgroup call it, after a [`barrier`](Self::barrier) that follows their stores to the tile. After the next
    /// one they see the copy, and may use the tile again.
    #[track_caller]
    pub fn copy_out(&self, from: MatrixView<'c, 'a>, to: MatrixView<'c, 'a>) -> Result<()> {
        self.located(|b| match (b.mapped(from, to)?, b.engines()) {
            (Some(copy), Some(engines)) => b.if_then(b.is_leader()?, |b| {
                b.boxes(engines, &copy).map(|boxes| engines.store_boxes(b, &boxes))
            }),
            _ => b.copy_out_by_threads(from, to),
        })
    }

    /// `None` if the threads must copy. The rules are the same on every target.
    pub(super) fn mapped(
        &self,
        tile: MatrixView<'c, 'a>,
        far: MatrixView<'c, 'a>,
    ) -> Result<Option<Mapped<'c, 'a>>> {
        const OPERATION: &str = "a copy through a tensor map";
        let Some(map) = far.map else { return Ok(None) };
        [&tile, &far].into_iter().try_for_each(|view| self.check_view(OPERATION, view))?;
        self.expect_global(OPERATION, far.pointer)?;
        let Some(whole) = tile.tile.filter(|it| it.is_for_workgroup && Some(it.size) == tile.size()) else {
            return Err(OperandKind::Layout.error(
                OPERATION,
                "a whole stage of a tile that is `for_workgroup`",
                "another view",
            ));
        };
        common_size(&far, &tile)?;
        if map.slices[3].is_some() {
            return Err(OperandKind::Count.error(OPERATION, "at most 3 indices of a slice", "more"));
        }
        map.slices
            .iter()
            .flatten()
            .try_for_each(|&index| self.expect("the index of a slice", index, self.cx().i32()))?;
        if map.slices[0].is_none()
            && owner_of(far.pointer).is_some_and(|it| it.kind() == "llvm.getelementptr")
        {
            return Err(OperandKind::Layout.error(
                OPERATION,
                "a view from its buffer's start; take a part or a slice of that",
                "one from an offset",
            ));
        }
        let kernel = self.function().filter(|&it| is_kernel(it) && it.kind() == "llvm.func");
        let parameter = kernel.and(self.parameter_index(map.parameter));
        // The engine's copies are its only users.
        let is_alone =
            users(map.parameter).all(|user| user.kind() == "llvm.inline_asm") && map.parameter != far.pointer;
        let Some(parameter) = parameter.filter(|_| {
            is_alone
                && map.parameter.r#type().address_space() <= Some(1)
                && map.parameter.r#type().is_llvm_pointer_type()
        }) else {
            let expected = "a pointer parameter of the kernel, an llvm.func, that stands for the map alone";
            return Err(OperandKind::Place.error(OPERATION, expected, "another value"));
        };
        self.team(OPERATION)?;
        Ok((whole.span().is_some() && tile.order == far.order).then_some(Mapped { tile, far, parameter }))
    }

    /// For the first subgroup of the team. It counts as that one's arrival.
    pub(super) fn load_mapped(
        &self,
        engines: &dyn Engines,
        copies: &[Mapped<'c, 'a>],
        barrier: Value<'c, 'a>,
    ) -> Result<()> {
        let boxes = copies.iter().map(|copy| self.boxes(engines, copy)).collect::<Result<Vec<_>>>()?;
        let bytes = copies.iter().filter_map(|copy| copy.tile.tile).map(|tile| tile.stage_bytes).sum();
        engines.load_boxes(self, &boxes.into_iter().flatten().collect::<Vec<_>>(), barrier, bytes);
        Ok(())
    }

    /// A box is as wide as the swizzle.
    fn boxes(
        &self,
        engines: &dyn Engines,
        &Mapped { tile: view, far, parameter }: &Mapped<'c, 'a>,
    ) -> Result<Vec<TensorBox<'c, 'a>>> {
        let (Some(tile @ InTile { swizzle: Some(swizzle), .. }), Some(map)) = (view.tile, far.map) else {
            unreachable!("`mapped` has checked them")
        };
        let (element_bytes, [lines, length], span) =
            (self.bytes_of(tile.element)?, view.order.arrange(tile.size), tile.span().unwrap_or_default());
        let (own @ [box_lines, box_length], slices): (_, Vec<_>) =
            ([lines.min(MOST_LINES), span / element_bytes], map.slices.iter().flatten().copied().collect());
        let of_span =
            [MapSwizzle::Bytes32, MapSwizzle::Bytes64, MapSwizzle::Bytes128][span.ilog2() as usize - 5];
        let described = TensorMap::new(&[&vec![1; slices.len()], &own[..]].concat()).with_swizzle(of_span);
        self.pass_map(engines, parameter, &far, (element_bytes, described))?;

        let (start, [line, along]) = (self.stage_start(&view)?, self.corner(&far)?);
        let places = (0..length)
            .step_by(box_length as usize)
            .flat_map(|along| (0..lines).step_by(box_lines as usize).map(move |line| [line, along]));
        let at = |place: [u32; 2]| {
            let corner = [self.add(along, self.i32(place[1])), self.add(line, self.i32(place[0]))];
            let shared = self.byte_offset(
                start,
                self.i32(swizzle.in_panels(linear(place, [length * element_bytes, element_bytes]))),
            )?;
            Ok(TensorBox {
                map: map.parameter,
                corner: corner.into_iter().chain(slices.iter().rev().copied()).collect(),
                shared,
            })
        };
        places.map(at).collect()
    }
}
