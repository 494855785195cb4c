//! Loads and stores of the elements that a mask enables. The others touch no memory.

use super::{
    element::{Element, elements, first, select},
    vector::combine,
};
use crate::sim::{
    code::{
        access::Access,
        builder::Builder,
        instruction::{Pointer, Reg},
    },
    ops::bits::{self, regroup, repack},
    read::call::{Call, Operand, Scalar},
};

pub fn intrinsic(b: &mut Builder, call: &Call) -> Option<Vec<Reg>> {
    if let (Some(operation), [pointers, amount, mask]) =
        (call.name.strip_prefix("vector.histogram."), call.operands)
    {
        let amount = first(amount)?;
        for place in places(b, pointers, Layout::Scattered, amount.scalar, &mask.regs)? {
            let old = place.load(b);
            let new = combine(b, call.mode, operation, amount, &old)?;
            place.store(b, &new);
        }
        return Some(Vec::new());
    }
    let name = call.name.strip_prefix("masked.")?;
    let layout = match name {
        "load" | "store" => Layout::Neighbours,
        "gather" | "scatter" => Layout::Scattered,
        "expandload" | "compressstore" => Layout::Packed,
        _ => return None,
    };
    match (call.operands, call.result) {
        ([values, pointer, mask], []) => store(b, pointer, layout, &mask.regs, values),
        ([pointer, mask, otherwise], _) => load(b, pointer, layout, &mask.regs, &elements(otherwise)),
        _ => None,
    }
}

/// Where a vector's elements are.
#[derive(Clone, Copy)]
enum Layout {
    Neighbours,
    /// Only the enabled ones take room.
    Packed,
    /// Each has its own pointer.
    Scattered,
}

fn load(
    b: &mut Builder,
    pointer: &Operand,
    layout: Layout,
    mask: &[Reg],
    otherwise: &[Element],
) -> Option<Vec<Reg>> {
    let mut result = Vec::new();
    for (place, otherwise) in
        places(b, pointer, layout, otherwise.first()?.scalar, mask)?.iter().zip(otherwise)
    {
        let loaded = place.load(b);
        result.extend(select(b, place.is_enabled, &loaded, otherwise.regs));
    }
    Some(result)
}

fn store(
    b: &mut Builder,
    pointer: &Operand,
    layout: Layout,
    mask: &[Reg],
    values: &Operand,
) -> Option<Vec<Reg>> {
    for (place, value) in
        places(b, pointer, layout, *values.scalars.first()?, mask)?.iter().zip(elements(values))
    {
        place.store(b, value.regs);
    }
    Some(Vec::new())
}

struct Place {
    scalar: Scalar,
    access: Access,
    pointer: Pointer,
    is_enabled: Reg,
}

impl Place {
    /// Zeros where it is not enabled.
    fn load(&self, b: &mut Builder) -> Vec<Reg> {
        let piece = 8 * self.access.element_bytes;
        let count = self.scalar.bits().div_ceil(piece) as usize;
        let loaded = b.guarded(self.is_enabled, |b| b.load(self.access, self.pointer, count));
        let zeros = vec![b.constant(0); count];
        let pieces: Vec<_> =
            select(b, self.is_enabled, &loaded, &zeros).into_iter().map(|reg| (reg, piece)).collect();
        regroup(b, &pieces, &self.scalar.limbs().collect::<Vec<_>>())
    }

    fn store(&self, b: &mut Builder, regs: &[Reg]) {
        let pieces = repack(b, regs, self.scalar.bits().min(64), 8 * self.access.element_bytes);
        b.guarded(self.is_enabled, |b| b.store(self.access, self.pointer, &pieces));
    }
}

fn places(
    b: &mut Builder,
    pointer: &Operand,
    layout: Layout,
    scalar: Scalar,
    mask: &[Reg],
) -> Option<Vec<Place>> {
    // LLVM's expansion and its manual disagree on where elements of other sizes lie.
    let bytes = Some(scalar.bits().div_ceil(8)).filter(|bytes| bytes.is_power_of_two())?;
    let (space, start) = (pointer.scalars.first()?.space()?, pointer.regs[0]);
    let alignment = pointer.alignment.unwrap_or(1).min(bytes.into());
    let access = Access::plain(space, bytes.min(8), alignment);
    let wrap = bits::mask(pointer.scalars[0].bits());
    let (size, mut next, mut places) = (b.constant(bytes.into()), start, Vec::new());
    for (index, &is_enabled) in mask.iter().enumerate() {
        let mut at = Pointer { address: next, origin: pointer.origin.unwrap_or(start) };
        let step = match layout {
            Layout::Neighbours => Some(size),
            Layout::Packed => Some(b.compute([size, is_enabled], |[size, is_enabled]| size * is_enabled)),
            Layout::Scattered => None,
        };
        match step {
            Some(step) => next = b.compute([next, step], move |[last, step]| last.wrapping_add(step) & wrap),
            None => {
                at = Pointer {
                    address: pointer.regs[index],
                    origin: pointer.origin.unwrap_or(pointer.regs[index]),
                }
            }
        }
        places.push(Place { scalar, access, pointer: at, is_enabled });
    }
    Some(places)
}
