//! Tiles in shared memory, laid out for the copies that fill them and the fragments that are loaded from them.

use super::{
    Direction, MatrixOrder, MatrixView,
    addresses::linear,
    copy::copy_spread,
    fragment::Kind,
    opaque::OPAQUE_ALIGNMENT,
    plan::Plan,
    spread::{Spread, Step, place},
    swizzle::{Pattern, Swizzle},
    view::{InTile, check_size},
};
use crate::{
    emit::{Builder, OperandKind, Result, Term, Variable},
    target::{Mma, Operand, Target, TileConfig},
};
use melior::ir::{Attribute, Type, Value};

/// Swizzles count from the start of a tile, and conflicts do not depend on where among the banks that is.
const ALIGNMENT: u32 = 32;
/// The engines' count from a multiple of this.
const ENGINE_ALIGNMENT: u32 = 1024;

/// Describes a matrix in shared memory that holds an operand of an instruction. [`Builder::shared_tile`] adds it to a kernel.
///
/// There is an example at [`pipeline`](crate::Builder::pipeline).
#[derive(Clone, Debug)]
pub struct SharedTile<'c> {
    name: String,
    mma: Mma,
    operand: Operand,
    size: Step,
    order: MatrixOrder,
    element: Option<Type<'c>>,
    stages: u32,
    dynamic_offset: Option<u32>,
    is_for_workgroup: bool,
}

/// A tile of a kernel. Its layout is the target's choice, so only views of it can be used.
#[derive(Clone, Copy, Debug)]
pub struct Tile<'c, 'a> {
    view: MatrixView<'c, 'a>,
    pub(super) element: Type<'c>,
    pub(super) stages: u32,
    /// Its variable, or none in dynamic memory, and its bytes there.
    name: Option<Attribute<'c>>,
    span: [u32; 2],
}

impl<'c> SharedTile<'c> {
    /// One stage of so many rows and columns, which are powers of two, in static shared memory.
    /// `order` is that of the matrices that will be copied into it.
    pub fn new(name: &str, mma: Mma, operand: Operand, size: [u32; 2], order: MatrixOrder) -> Self {
        Self {
            name: name.into(),
            mma,
            operand,
            size,
            order,
            element: None,
            stages: 1,
            dynamic_offset: None,
            is_for_workgroup: false,
        }
    }

    /// The tiles of A and of B that a configuration asks for, with its stages and in its memory. In dynamic memory they come first.
    pub fn factors(
        config: &TileConfig,
        [(a_name, a_order), (b_name, b_order)]: [(&str, MatrixOrder); 2],
    ) -> [Self; 2] {
        let [m, n, k] = config.workgroup_tile();
        let factor = |name, operand, size, order| Self {
            is_for_workgroup: config.is_by_workgroup,
            ..Self::new(name, config.mma, operand, size, order).with_stages(config.stages)
        };
        let (a, b) =
            (factor(a_name, Operand::A, [m, k], a_order), factor(b_name, Operand::B, [k, n], b_order));
        match config.dynamic_shared_bytes {
            0 => [a, b],
            _ => [a.clone().in_dynamic_memory(0), b.in_dynamic_memory(a.bytes())],
        }
    }

    /// The same with room for several steps of a pipeline.
    pub fn with_stages(self, stages: u32) -> Self {
        Self { stages, ..self }
    }

    /// The same in a layout that tensor copies and a workgroup's products can use, where the target has them.
    /// In dynamic memory its offset is a multiple of 1024, or of a smaller stage's size.
    pub fn for_workgroup(self) -> Self {
        Self { is_for_workgroup: true, ..self }
    }

    /// The same with other elements than the operand's, such as sums that were rounded to f16.
    pub fn with_element(self, element: Type<'c>) -> Self {
        Self { element: Some(element), ..self }
    }

    /// The same so many bytes into the memory that a launch asks for. The offset is a multiple of 32, as [`bytes`](Self::bytes) is.
    pub fn in_dynamic_memory(self, offset: u32) -> Self {
        Self { dynamic_offset: Some(offset), ..self }
    }

    /// What all stages take.
    pub fn bytes(&self) -> u32 {
        self.stage_bytes().saturating_mul(self.stages)
    }

    fn element_bytes(&self) -> u32 {
        let own = self.mma.element_type(self.operand).bits();
        self.element.and_then(crate::ir::TypeExt::scalar_bits).unwrap_or(own).div_ceil(8)
    }

    /// The vendor's loads of opaque fragments take no swizzle, so lines are longer by as much as keeps them aligned.
    fn padding(&self) -> u32 {
        if self.mma.layout(self.operand).is_none() { OPAQUE_ALIGNMENT / self.element_bytes() } else { 0 }
    }

    fn alignment(&self) -> u32 {
        let plain = self.size[0].saturating_mul(self.size[1]).saturating_mul(self.element_bytes());
        if self.is_for_workgroup { plain.clamp(ALIGNMENT, ENGINE_ALIGNMENT) } else { ALIGNMENT }
    }

    fn stage_bytes(&self) -> u32 {
        let [lines, length] = self.order.arrange(self.size);
        lines.saturating_mul(length.saturating_add(self.padding())).saturating_mul(self.element_bytes())
    }
}

impl<'c, 'a> Tile<'c, 'a> {
    /// A view of one stage, which is an `i32` below the number of stages.
    pub fn stage(&self, stage: impl Into<Term<'c, 'a>>) -> MatrixView<'c, 'a> {
        let mut view = self.view;
        view.tile = view.tile.map(|tile| InTile { stage: stage.into(), ..tile });
        view
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.name == other.name && self.span[0] < other.span[1] && other.span[0] < self.span[1]
    }
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// The tile, not initialised. A static one is added on the first use of its name.
    #[doc(alias("swizzle", "LDS"))]
    #[track_caller]
    pub fn shared_tile(&self, tile: &SharedTile<'c>) -> Result<Tile<'c, 'a>> {
        self.located(|b| {
            let &SharedTile { mma, operand, size, stages, .. } = tile;
            let element = tile.element.unwrap_or(b.own_element(Kind::single(mma, operand))?);
            let (element_bytes, is_padded) = (b.bytes_of(element)?, tile.padding() > 0);
            check_size("a tile", size)?;
            let bytes = u64::from(size[0]) * u64::from(size[1]) * u64::from(element_bytes);
            b.target().check_range(
                "the bytes of a tile",
                bytes,
                1,
                b.target().wgp().max_workgroup_memory_bytes.into(),
            )?;
            // A subgroup takes a part, and the lanes of a larger fragment would lie as in this one.
            let block = Kind::block(mma, operand, size.map(|side| side.min(128)));
            let fragment = block.or_else(|_| Kind::block(mma, operand, size))?.spread()?;
            let order = if is_padded { tile.order } else { b.storage_order(tile, &fragment) };
            let [lines, length] = order.arrange(size);
            let of_engines = Swizzle::of_engines(lines, length * element_bytes)
                .filter(|_| tile.is_for_workgroup && b.engines().is_some() && !is_padded);
            b.emitter.memo.borrow_mut().has_engine_tiles |= of_engines.is_some();
            let pointer = b.allocate(tile, element, of_engines.map_or(ALIGNMENT, |_| tile.alignment()))?;

            let swizzle = of_engines.or_else(|| (!is_padded).then(|| b.swizzle(tile, &fragment, order)));
            let pitch = b.i32(length + tile.padding());
            let mut view =
                MatrixView::new(pointer, pitch, order).aligned(if is_padded { OPAQUE_ALIGNMENT } else { 16 });
            let stage_bytes = tile.stage_bytes();
            view.tile = Some(InTile {
                size,
                element,
                swizzle,
                stage: 0.into(),
                stages,
                stage_bytes,
                has_landed: false,
                is_for_workgroup: tile.is_for_workgroup,
            });
            let name = tile.dynamic_offset.is_none().then(|| b.cx().string(&tile.name));
            let start = tile.dynamic_offset.unwrap_or(0);
            Ok(Tile { view, element, stages, name, span: [start, start + tile.bytes()] })
        })
    }

    fn allocate(&self, tile: &SharedTile<'c>, element: Type<'c>, alignment: u32) -> Result<Value<'c, 'a>> {
        let (most, bytes) = (self.target().wgp().max_workgroup_memory_bytes.into(), u64::from(tile.bytes()));
        self.target().check_range("the stages of a tile", tile.stages.into(), 1, 16)?;
        let Some(offset) = tile.dynamic_offset else {
            let count = tile.bytes() / tile.element_bytes();
            return self.variable(&Variable::shared(&tile.name, element, count).with_alignment(alignment));
        };
        let step = if tile.padding() > 0 { ALIGNMENT } else { tile.alignment() };
        if offset % step != 0 {
            return Err(OperandKind::Alignment.error(
                "a tile",
                format!("an offset that is a multiple of {step}"),
                offset,
            ));
        }
        self.target().check_range(
            "the bytes of dynamic shared memory",
            u64::from(offset) + bytes,
            0,
            most,
        )?;
        self.byte_offset(self.aligned_dynamic_memory(alignment)?, self.i32(offset))
    }

    fn fragment_plan(&self, tile: &SharedTile<'c>, fragment: &Spread, order: MatrixOrder) -> Plan {
        let bytes = tile.element_bytes();
        let transfers = self.backend().transfers(self.target(), Direction::Load, 8 * bytes);
        Plan::new(&fragment.mapped(|step| order.arrange(step)), bytes, 16, transfers)
    }

    /// That of the source, unless fragments would then be read in less than words, and a copy can do better by transposing.
    fn storage_order(&self, tile: &SharedTile<'c>, fragment: &Spread) -> MatrixOrder {
        // A descriptor transposes only 16-bit factors.
        if tile.is_for_workgroup && tile.element_bytes() != 2 && !self.target().wgp().workgroup_mma.is_empty()
        {
            match tile.operand {
                Operand::A => return MatrixOrder::RowMajor,
                Operand::B => return MatrixOrder::ColumnMajor,
                _ => {}
            }
        }
        let other = if tile.order == MatrixOrder::RowMajor {
            MatrixOrder::ColumnMajor
        } else {
            MatrixOrder::RowMajor
        };
        let [kept, transposed] =
            [tile.order, other].map(|order| self.fragment_plan(tile, fragment, order).bytes);
        if kept < 4 && transposed > kept { other } else { tile.order }
    }

    fn swizzle(&self, tile: &SharedTile<'c>, fragment: &Spread, order: MatrixOrder) -> Swizzle {
        let (target, element_bytes) = (self.target(), tile.element_bytes());
        let bytes = [order.arrange(tile.size)[1] * element_bytes, element_bytes];
        let pattern = |spread: &Spread, plan: Plan, direction| {
            let offset = |step| linear(step, bytes);
            let phase =
                phase(target, direction, plan.bytes).into_iter().map(|lane| offset(place(&plan.lanes, lane)));
            Pattern {
                phase: phase.collect(),
                lanes: plan.lanes.iter().copied().map(offset).collect(),
                instructions: plan
                    .outer
                    .iter()
                    .map(|&bit| offset(order.arrange(spread.slots[bit])))
                    .collect(),
            }
        };
        let copy = copy_spread(
            tile.size,
            [tile.order, order],
            element_bytes,
            16,
            self.bounds().thread_limit(target),
        );
        let written = Plan::new(&copy.mapped(|step| order.arrange(step)), element_bytes, 16, Vec::new());
        let patterns = [
            pattern(fragment, self.fragment_plan(tile, fragment, order), Direction::Load),
            pattern(&copy, written, Direction::Store),
        ];
        Swizzle::best(bank_bytes(target), &patterns)
    }
}

fn bank_bytes(target: &Target) -> u32 {
    4 * target.shared_rule().map_or(32, |rule| rule.banks)
}

/// The lanes that the banks serve together with the first. Where no source tells, the guess is neighbours, which costs only speed.
fn phase(target: &Target, direction: Direction, bytes: u32) -> Vec<u32> {
    let (size, bytes) = (target.subgroup_size(), bytes.max(4));
    let known = target.shared_rule().and_then(|rule| {
        rule.phases(if direction == Direction::Load { &rule.reads } else { &rule.writes }, bytes.into(), size)
    });
    let neighbours = u64::MAX >> (64 - (bank_bytes(target) / bytes).min(size));
    let lanes = known.map_or(neighbours, |phases| phases[0]);
    // The lowest lane of each power of two is a basis of them.
    (0..size.ilog2()).filter_map(|bit| (1 << bit..2 << bit).find(|lane| lanes >> lane & 1 == 1)).collect()
}
