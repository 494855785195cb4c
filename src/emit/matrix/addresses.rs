//! The address of each access to a view. What differs between lanes is computed once, and the rest is constants.

use super::{
    MatrixView,
    spread::Step,
    swizzle::Swizzle,
    view::{Corner, Index},
};
use crate::{
    emit::{AddressSpace, Builder, OperandKind, Predicate, Result, bounded::Address},
    ir::{TypeExt, constant_of},
};
use melior::ir::{Value, ValueLike};
use std::collections::BTreeMap;

/// No buffer is larger, so no offset from here on is in one.
const BUFFER_LIMIT: u32 = 1 << 31;

/// Who makes the accesses, and how many there are.
pub(super) struct Accessors<'s, 'c, 'a> {
    /// A lane's or a thread's number, and the step of each of its bits in the memory's order.
    pub number: Value<'c, 'a>,
    pub steps: &'s [Step],
    /// The lines that all accesses cover, and the elements of each.
    pub size: Step,
    /// If given, a uniform `i32` of all ones, or else zero to put the whole view out of bounds.
    pub exists: Option<Value<'c, 'a>>,
}

pub(super) enum Addresses<'c, 'a> {
    Swizzled(Swizzled<'c, 'a>),
    Strided(Strided<'c, 'a>),
}

pub(super) struct Swizzled<'c, 'a> {
    start: Value<'c, 'a>,
    swizzle: Swizzle,
    /// Of a line and of an element.
    bytes: Step,
    corner: u32,
    /// The lane's offset, and the bits that it may have.
    own: Value<'c, 'a>,
    varying: u32,
    known: BTreeMap<u32, Value<'c, 'a>>,
}

pub(super) struct Strided<'c, 'a> {
    /// The first element of the part, or the buffer that starts there.
    start: Value<'c, 'a>,
    is_buffer: bool,
    element_bytes: u32,
    /// In bytes, as wide as an offset.
    pitch: Value<'c, 'a>,
    /// The same for the steps from a lane's first line.
    stride: Value<'c, 'a>,
    own: [Value<'c, 'a>; 2],
    varying: Step,
    /// The lines, and the elements of each, that exist from the start on, unless the buffer sees to that.
    left: [Option<Value<'c, 'a>>; 2],
    exists: Option<Value<'c, 'a>>,
    /// By a step's varying bits and its line, and by those bits and its place along the line.
    lines: BTreeMap<(Step, u32), Value<'c, 'a>>,
    limits: BTreeMap<(Step, u32), Value<'c, 'a>>,
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// The exclusive or of the steps whose bits are set in an `i32`.
    pub(super) fn sum_of_steps(
        &self,
        number: Value<'c, 'a>,
        steps: impl IntoIterator<Item = u32>,
    ) -> Value<'c, 'a> {
        let mut by_shift = BTreeMap::<i32, u32>::new();
        for (from, step) in (0..).zip(steps) {
            (0..32)
                .filter(|to| step >> to & 1 == 1)
                .for_each(|to| *by_shift.entry(to - from).or_default() |= 1 << from);
        }
        let terms = by_shift.into_iter().map(|(shift, mask)| {
            let (bits, distance) = (self.and(number, self.i32(mask)), self.i32(shift.unsigned_abs()));
            if shift < 0 { self.shr(bits, distance) } else { self.shl(bits, distance) }
        });
        terms.reduce(|left, right| self.xor(left, right)).unwrap_or_else(|| self.i32(0))
    }

    pub(super) fn byte_offset(&self, pointer: Value<'c, 'a>, bytes: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        self.offset(pointer, self.cx().int(8), bytes)
    }

    fn times(&self, index: Index<'c, 'a>, factor: u32) -> Value<'c, 'a> {
        match index {
            Index::Known(index) => self.i32(index * factor),
            Index::Value(index) => self.mul(index, self.i32(factor)),
        }
    }

    /// The pointer of a view, or to its stage of a tile.
    pub(super) fn stage_start(&self, view: &MatrixView<'c, 'a>) -> Result<Value<'c, 'a>> {
        let Some(tile) = view.tile else { return Ok(view.pointer) };
        self.byte_offset(
            view.pointer,
            self.times(self.index("a stage", tile.stage, tile.stages)?, tile.stage_bytes),
        )
    }

    /// The first element of a view that is not swizzled, and its line and its place along that.
    pub(super) fn first_element(
        &self,
        view: &MatrixView<'c, 'a>,
        element_bytes: u32,
    ) -> Result<(Value<'c, 'a>, [Value<'c, 'a>; 2])> {
        let bits = if view.is_in(AddressSpace::Workgroup) { 32 } else { 64 };
        let (pitch, element) =
            (self.resize_signed(view.leading_dimension, bits), self.cx().int(8 * element_bytes));
        let (mut first, corner) = (self.stage_start(view)?, self.corner(view)?);
        for Corner { dimension, index, size, .. } in self.corners(view)? {
            // In this form, an index that counts a loop's rounds becomes a pointer that moves on.
            let size = self.int(pitch.r#type(), size.into());
            let each = view.order.arrange([self.mul(size, pitch), size])[dimension];
            first = self.offset(first, element, self.mul(self.resize(self.times(index, 1), bits), each))?;
        }
        Ok((view.shift.map_or(Ok(first), |shift| self.offset(first, element, shift))?, corner))
    }

    /// The line of a view's first element, and its place along that.
    pub(super) fn corner(&self, view: &MatrixView<'c, 'a>) -> Result<[Value<'c, 'a>; 2]> {
        let mut corner = [self.i32(0); 2];
        for Corner { dimension, index, size, .. } in self.corners(view)? {
            corner[dimension] = self.add(corner[dimension], self.times(index, size));
        }
        let [line, along] = view.order.arrange(corner);
        Ok([line, view.shift.map_or(along, |shift| self.add(along, shift))])
    }

    pub(super) fn addresses(
        &self,
        view: &MatrixView<'c, 'a>,
        element_bytes: u32,
        by: Accessors<'_, 'c, 'a>,
    ) -> Result<Addresses<'c, 'a>> {
        match view.tile.and_then(|tile| Some((tile.swizzle?, view.order.arrange(tile.size)))) {
            Some((swizzle, [_, width])) => self
                .swizzled(view, swizzle, [width * element_bytes, element_bytes], by)
                .map(Addresses::Swizzled),
            None => self.strided(view, element_bytes, by).map(Addresses::Strided),
        }
    }

    fn swizzled(
        &self,
        view: &MatrixView<'c, 'a>,
        swizzle: Swizzle,
        bytes: Step,
        by: Accessors<'_, 'c, 'a>,
    ) -> Result<Swizzled<'c, 'a>> {
        let offsets: Vec<_> = by.steps.iter().map(|&step| swizzle.apply(linear(step, bytes))).collect();
        let (mut terms, mut corner) = (vec![(by.number, offsets)], 0);
        for Corner { dimension, index, size, count } in self.corners(view)? {
            let part_bytes = size * view.order.arrange(bytes)[dimension];
            match index {
                Index::Known(index) => corner ^= index * part_bytes,
                Index::Value(index) => terms.push((
                    index,
                    (0..count.unwrap_or(1).ilog2()).map(|bit| swizzle.apply(part_bytes << bit)).collect(),
                )),
            }
        }
        let varying = terms.iter().flat_map(|(_, offsets)| offsets).fold(0, |all, offset| all | offset);
        let own = terms
            .into_iter()
            .fold(self.i32(0), |own, (number, offsets)| self.xor(own, self.sum_of_steps(number, offsets)));
        Ok(Swizzled {
            start: self.stage_start(view)?,
            swizzle,
            bytes,
            corner,
            own,
            varying,
            known: BTreeMap::new(),
        })
    }

    fn strided(
        &self,
        view: &MatrixView<'c, 'a>,
        element_bytes: u32,
        by: Accessors<'_, 'c, 'a>,
    ) -> Result<Strided<'c, 'a>> {
        let (mut start, corner) = self.first_element(view, element_bytes)?;
        let bounds = view.order.arrange(view.bounds);
        let mut left = [0, 1].map(|side| bounds[side].map(|bound| self.sub(bound, corner[side])));
        let is_buffer = self.backend().has_buffers() && (view.is_bounded() || by.exists.is_some());
        let bits = if is_buffer || view.is_in(AddressSpace::Workgroup) { 32 } else { 64 };
        let in_bytes = |elements| {
            self.mul(self.resize_signed(elements, bits), self.int(self.cx().int(bits), element_bytes.into()))
        };
        let pitch = in_bytes(view.leading_dimension);
        if is_buffer {
            self.check_span(view.leading_dimension, u64::from(by.size[0]) * u64::from(element_bytes))?;
            // The buffer's end can stand for the last line, unless lines may overlap.
            let are_apart = bounds[1] == Some(view.leading_dimension)
                || constant_of(view.leading_dimension).is_some_and(|pitch| pitch >= by.size[1].into());
            let left = left[0].take_if(|_| are_apart);
            // A clamp would become a vector instruction, and the buffer differ between lanes for all that LLVM knows.
            let lines =
                left.map(|left| self.make("llvm.intr.umin", &[left, self.i32(by.size[0])], self.cx().i32()));
            let bytes = lines.map_or_else(|| self.i32(BUFFER_LIMIT), |lines| self.mul(lines, pitch));
            let has_lines = left.map(|left| self.compare(Predicate::SignedLess, self.i32(0), left));
            let bytes = has_lines.map_or(bytes, |has_lines| self.select(has_lines, bytes, self.i32(0)));
            start =
                self.backend().buffer(self, start, by.exists.map_or(bytes, |exists| self.and(bytes, exists)));
        }
        let own = [0, 1].map(|side| self.sum_of_steps(by.number, by.steps.iter().map(|step| step[side])));
        let varying = [0, 1].map(|side| by.steps.iter().fold(0, |all, step| all | step[side]));
        // A lane that is out of bounds need not move. ptxas would fetch a stride that all lanes share anew for each line.
        let is_inside =
            (0..2).find_map(|side| Some(self.compare(Predicate::SignedLess, own[side], left[side]?)));
        let stride = match is_inside.filter(|_| !is_buffer && constant_of(view.leading_dimension).is_none()) {
            Some(is_inside) => in_bytes(self.select(
                is_inside,
                view.leading_dimension,
                self.int(view.leading_dimension.r#type(), 0),
            )),
            None => pitch,
        };
        let (lines, limits) = Default::default();
        Ok(Strided {
            start,
            is_buffer,
            element_bytes,
            pitch,
            stride,
            own,
            varying,
            left,
            exists: by.exists.filter(|_| !is_buffer),
            lines,
            limits,
        })
    }

    /// The offsets into a buffer have 32 bits. A kernel stops rather than let them wrap.
    fn check_span(&self, leading_dimension: Value<'c, 'a>, bytes_of_each: u64) -> Result<()> {
        let most = (u64::from(BUFFER_LIMIT) / bytes_of_each) as i64;
        match constant_of(leading_dimension) {
            Some(given) if (0..=most).contains(&given) => Ok(()),
            Some(given) => {
                let expected =
                    format!("a leading dimension from 0 to {most}, so that it spans at most 2 GiB");
                Err(OperandKind::Range.error("a part with bounds", expected, given))
            }
            None => self.trap_if(self.compare(
                Predicate::Less,
                self.int(leading_dimension.r#type(), most.min(i32::MAX.into())),
                leading_dimension,
            )),
        }
    }
}

pub(super) fn linear(step: Step, bytes: Step) -> u32 {
    step[0] * bytes[0] + step[1] * bytes[1]
}

impl<'c: 'a, 'a> Addresses<'c, 'a> {
    /// Each lane's address at a step from its own, in the memory's order.
    pub fn at(&mut self, b: &Builder<'c, 'a>, step: Step) -> Result<Address<'c, 'a>> {
        match self {
            Self::Swizzled(addresses) => addresses.at(b, step).map(Address::Plain),
            Self::Strided(addresses) => addresses.at(b, step),
        }
    }

    /// The same for a view that has no bounds.
    pub fn pointer(&mut self, b: &Builder<'c, 'a>, step: Step) -> Result<Value<'c, 'a>> {
        match self.at(b, step)? {
            Address::Plain(pointer) => Ok(pointer),
            _ => unreachable!("only global memory has bounds"),
        }
    }
}

impl<'c: 'a, 'a> Swizzled<'c, 'a> {
    fn at(&mut self, b: &Builder<'c, 'a>, step: Step) -> Result<Value<'c, 'a>> {
        let offset = self.swizzle.apply(self.corner ^ linear(step, self.bytes));
        let flipped = offset & self.varying;
        let own =
            recall(&mut self.known, flipped, || b.byte_offset(self.start, b.xor(self.own, b.i32(flipped))))?;
        b.byte_offset(own, b.i32(offset - flipped))
    }
}

impl<'c: 'a, 'a> Strided<'c, 'a> {
    fn at(&mut self, b: &Builder<'c, 'a>, step: Step) -> Result<Address<'c, 'a>> {
        let flipped = [0, 1].map(|side| step[side] & self.varying[side]);
        let [line, along] = [0, 1].map(|side| step[side] - flipped[side]);
        let is_inside = self.is_inside(b, flipped, [line, along])?;
        let own = |side: usize| with_flips(b, self.own[side], flipped[side]);
        let (offset_type, bits) = (self.pitch.r#type(), self.pitch.r#type().scalar_bits().unwrap_or(64));
        let advance =
            |from, bytes| if self.is_buffer { Ok(b.add(from, bytes)) } else { b.byte_offset(from, bytes) };
        let first = recall(&mut self.lines, (flipped, 0), || {
            let along = b.resize(b.mul(own(1), b.i32(self.element_bytes)), bits);
            let offset = b.add(b.mul(b.resize(own(0), bits), self.pitch), along);
            if self.is_buffer { Ok(offset) } else { b.byte_offset(self.start, offset) }
        })?;
        let start = recall(&mut self.lines, (flipped, line), || {
            advance(first, b.mul(b.int(offset_type, line.into()), self.stride))
        })?;
        let place = if along == 0 { start } else { advance(start, b.i32(along * self.element_bytes))? };

        Ok(match (is_inside, self.is_buffer) {
            (None, false) => Address::Plain(place),
            (Some(is_inside), false) => Address::Guarded(place, is_inside),
            (None, true) => Address::InBuffer(self.start, place),
            (Some(is_inside), true) => {
                Address::InBuffer(self.start, b.select(is_inside, place, b.i32(BUFFER_LIMIT)))
            }
        })
    }

    /// All conditions become one number of lines, so that an access takes one comparison.
    fn is_inside(
        &mut self,
        b: &Builder<'c, 'a>,
        flipped: Step,
        [line, along]: Step,
    ) -> Result<Option<Value<'c, 'a>>> {
        if self.left.iter().all(Option::is_none) && self.exists.is_none() {
            return Ok(None);
        }
        let left = |side: usize| {
            self.left[side].map(|left| b.sub(left, with_flips(b, self.own[side], flipped[side])))
        };
        let limit = recall(&mut self.limits, (flipped, along), || {
            let lines = left(0).unwrap_or_else(|| b.i32(i32::MAX as u32));
            let is_in_line = left(1).map(|left| b.compare(Predicate::SignedLess, b.i32(along), left));
            let lines = is_in_line.map_or(lines, |is_inside| b.select(is_inside, lines, b.i32(0)));
            Ok(self.exists.map_or(lines, |exists| b.and(lines, exists)))
        })?;
        Ok(Some(b.compare(Predicate::SignedLess, b.i32(line), limit)))
    }
}

fn with_flips<'c: 'a, 'a>(b: &Builder<'c, 'a>, number: Value<'c, 'a>, flips: u32) -> Value<'c, 'a> {
    if flips == 0 { number } else { b.xor(number, b.i32(flips)) }
}

fn recall<K: Ord, V: Copy>(
    known: &mut BTreeMap<K, V>,
    key: K,
    make: impl FnOnce() -> Result<V>,
) -> Result<V> {
    match known.get(&key) {
        Some(&value) => Ok(value),
        None => make().map(|value| *known.entry(key).or_insert(value)),
    }
}
