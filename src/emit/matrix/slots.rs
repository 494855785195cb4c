//! A spread matrix as one value for each slot or word, and moving it between lanes.

use super::spread::{Spread, Step, place};
use crate::{
    emit::{Builder, Lanes, Reduce, Result, Shuffle},
    ir::{OpExt, TypeExt, constant_of, uses::owner_of},
};
use melior::ir::{Type, Value, ValueLike};
use std::collections::{BTreeMap, btree_map::Entry};

#[derive(Clone)]
pub(super) struct Slots<'c, 'a> {
    pub spread: Spread,
    pub element: Type<'c>,
    /// The elements in order, or `i32`s that each hold several.
    pub values: Vec<Value<'c, 'a>>,
}

/// How many bits of a slot's number tell apart the elements of a word.
pub(super) fn bits_in_word(element: Type) -> usize {
    match element.scalar_bits() {
        Some(8) => 2,
        Some(16) => 1,
        _ => 0,
    }
}

impl<'c: 'a, 'a> Slots<'c, 'a> {
    fn is_packed(&self) -> bool {
        self.values.len() < 1 << self.spread.slots.len()
    }

    pub fn elements(&self, b: &Builder<'c, 'a>) -> Vec<Value<'c, 'a>> {
        if !self.is_packed() {
            return self.values.clone();
        }
        let word = b.cx().vector(1 << bits_in_word(self.element), self.element);
        self.values.iter().flat_map(|&value| b.elements(b.bitcast(value, word))).collect()
    }

    /// Words if the elements are narrower and fill them, and else the elements.
    pub fn words(&self, b: &Builder<'c, 'a>) -> Vec<Value<'c, 'a>> {
        let bits = bits_in_word(self.element);
        if self.is_packed() || !(1..=self.spread.slots.len()).contains(&bits) {
            return self.values.clone();
        }
        self.values.chunks(1 << bits).map(|elements| b.bitcast(b.gather(elements), b.cx().i32())).collect()
    }

    /// The same with words of the elements that these steps tell apart, as far as single instructions can regroup them.
    pub fn regrouped(&self, b: &Builder<'c, 'a>, neighbours: impl Iterator<Item = Step>) -> Self {
        let (mut slots, in_word) = (self.clone(), bits_in_word(self.element));
        for (bit, step) in neighbours.take(if self.is_packed() { in_word } else { 0 }).enumerate() {
            let Some(other) =
                slots.spread.slots.iter().position(|&own| own == step).filter(|&other| other >= in_word)
            else {
                break;
            };
            let (of_word, of_byte) = (1 << (other - in_word), 4 >> in_word << bit);
            let word = |index: usize| {
                let own = if index & of_word == 0 { 0 } else { of_byte };
                let bytes = [0, 1, 2, 3]
                    .map(|byte: u8| byte & !of_byte | own | if byte & of_byte == 0 { 0 } else { 4 });
                b.backend().pick_bytes(
                    b,
                    [slots.values[index & !of_word], slots.values[index | of_word]],
                    bytes,
                )
            };
            let Some(values) = (0..slots.values.len()).map(word).collect() else { break };
            slots.values = values;
            slots.spread.slots.swap(bit, other);
        }
        slots
    }

    /// Those in whose slot's number these bits spell `choice`.
    pub fn chosen(&self, b: &Builder<'c, 'a>, bits: &[usize], choice: Value<'c, 'a>) -> Self {
        let (mut spread, mut values) = (self.spread.clone(), self.elements(b));
        for bit in (0..spread.slots.len()).rev() {
            let Some(weight) = bits.iter().position(|&own| own == bit) else { continue };
            let is_set = b.is_nonzero(b.and(choice, b.i32(1 << weight)));
            let without = (0..values.len()).filter(|slot| slot >> bit & 1 == 0);
            values = without.map(|slot| b.select(is_set, values[slot | 1 << bit], values[slot])).collect();
            spread.slots.remove(bit);
        }
        Self { spread, element: self.element, values }
    }

    pub fn of_vectors(b: &Builder<'c, 'a>, spread: Spread, vectors: &[Value<'c, 'a>]) -> Self {
        let element = vectors[0].r#type().scalar();
        Self { spread, element, values: vectors.iter().flat_map(|&vector| b.built_from(vector)).collect() }
    }

    pub fn vectors(&self, b: &Builder<'c, 'a>, length: usize) -> Vec<Value<'c, 'a>> {
        let (vector, per_word) =
            (b.cx().vector(length as u32, self.element), 1 << bits_in_word(self.element));
        match self.is_packed() && length >= per_word {
            true => self
                .values
                .chunks(length / per_word)
                .map(|words| b.bitcast(b.gather(words), vector))
                .collect(),
            false => self.elements(b).chunks(length).map(|elements| b.gather(elements)).collect(),
        }
    }

    /// The same matrix, spread otherwise. One column stands for all. Only elements that must leave their lane are shuffled.
    pub fn respread(self, b: &Builder<'c, 'a>, to: &Spread) -> Result<Self> {
        if self.spread == *to {
            return Ok(self);
        }
        // For each bit of the new numbers, the bit of the old lane's or the old slot's number that it decides.
        let bit = |among: &[[u32; 2]], step| {
            among.iter().position(|&old| old == step && step != [0; 2]).map_or(0, |bit| 1 << bit)
        };
        let source = to.mapped(|step| [bit(&self.spread.lanes, step), bit(&self.spread.slots, step)]);
        let copies = |index: usize| u32::from(self.spread.lanes[index] == [0; 2]) << index;
        let lane_steps: Vec<u32> =
            source.lanes.iter().enumerate().map(|(index, step)| step[0] | copies(index)).collect();
        let choices: Vec<(usize, u32)> =
            source.lanes.iter().map(|step| step[1]).enumerate().filter(|&(_, slot)| slot > 0).collect();
        let stays = (0..).zip(&lane_steps).all(|(index, &step)| step == 1 << index)
            && source.slots.iter().all(|step| step[0] == 0);

        let b = &b.with_lanes(Lanes::Full);
        let (lane, units) = (b.lane_id()?, if stays { self.elements(b) } else { self.words(b) });
        let (first_lane, per_unit) =
            (b.sum_of_steps(lane, lane_steps), (1 << self.spread.slots.len()) / units.len() as u32);
        let mut fetched = BTreeMap::new();
        let mut fetch = |[further, slot]: [u32; 2]| -> Result<Value<'c, 'a>> {
            let (key, mut unit) = ((further, slot / per_unit), units[(slot / per_unit) as usize]);
            if let Entry::Vacant(entry) = fetched.entry(key) {
                if !stays {
                    unit = b.shuffle(Shuffle::Index, unit, b.xor(first_lane, b.i32(further)))?;
                }
                entry.insert(b.elements(b.bitcast(unit, b.carrier(self.element, per_unit))));
            }
            Ok(fetched[&key][(slot % per_unit) as usize])
        };
        let is_set: Vec<_> =
            choices.iter().map(|&(bit, _)| b.is_nonzero(b.and(lane, b.i32(1 << bit)))).collect();
        let steps: Vec<_> = choices.iter().map(|&(_, slot)| [0, slot]).collect();
        let mut values = Vec::new();
        for [further, slot] in (0..1 << to.slots.len()).map(|slot| place(&source.slots, slot)) {
            let candidates =
                (0..1 << steps.len()).map(|choice| fetch([further, slot | place(&steps, choice)[1]]));
            let halve =
                |all: Vec<_>, &is_set| all.chunks(2).map(|pair| b.select(is_set, pair[1], pair[0])).collect();
            values.extend(is_set.iter().fold(candidates.collect::<Result<_>>()?, halve));
        }
        Ok(Self { spread: to.clone(), element: self.element, values })
    }

    pub fn reduce_rows(&self, b: &Builder<'c, 'a>, op: Reduce) -> Result<Self> {
        let (b, spread) = (&b.with_lanes(Lanes::Full), self.spread.of_rows());
        let mut rows = BTreeMap::<u32, Vec<_>>::new();
        for (slot, element) in (0..).zip(self.elements(b)) {
            rows.entry(place(&self.spread.slots, slot)[0]).or_default().push(element);
        }
        let chain = |values: &[Value<'c, 'a>]| {
            values[1..].iter().try_fold(values[0], |all, &value| b.combine(op, all, value))
        };
        let reduce = |slot: u32| {
            let row = &rows[&place(&spread.slots, slot)[0]];
            // Many targets add two floats at once, and some take the greatest of three.
            let own = match op == Reduce::Add && row.len() > 2 {
                true => {
                    chain(&b.elements(chain(&row.chunks(2).map(|pair| b.gather(pair)).collect::<Vec<_>>())?))?
                }
                false => chain(row)?,
            };
            let mut across = (0..).zip(&self.spread.lanes).filter(|(_, step)| step[1] > 0);
            across.try_fold(own, |all, (bit, _)| {
                b.combine(op, all, b.shuffle(Shuffle::Xor, all, b.i32(1 << bit))?)
            })
        };
        let values = (0..1 << spread.slots.len()).map(reduce).collect::<Result<_>>()?;
        Ok(Self { spread, element: self.element, values })
    }
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// The elements of a vector. If it was just gathered, they are the values that it was gathered from.
    pub(in crate::emit) fn built_from(&self, vector: Value<'c, 'a>) -> Vec<Value<'c, 'a>> {
        let length = vector.r#type().as_vector().map_or(0, |(length, _)| length);
        inserted(vector, length, "llvm.insertelement").unwrap_or_else(|| self.elements(vector))
    }
}

/// The values that one operation after another inserted into a vector or an array, in order.
pub(super) fn inserted<'c: 'a, 'a>(
    mut whole: Value<'c, 'a>,
    length: u32,
    name: &str,
) -> Option<Vec<Value<'c, 'a>>> {
    let mut found = Vec::new();
    for index in (0..i64::from(length)).rev() {
        let insert = owner_of(whole).filter(|op| op.kind() == name)?;
        let inputs = insert.inputs();
        let position =
            inputs.get(2).map_or_else(|| insert.numbers("position"), |&at| Vec::from_iter(constant_of(at)));
        found.push((position == [index]).then_some(inputs[1])?);
        whole = inputs[0];
    }
    found.reverse();
    (length > 0).then_some(found)
}
