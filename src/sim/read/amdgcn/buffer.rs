//! Loads, stores and atomics through buffer resources.

use super::{intrinsic::Intrinsic, lds};
use crate::{
    sim::{
        code::{
            access::{Access, Ordering, Scope, Space},
            builder::Builder,
            instruction::{Pointer, Reg},
        },
        fault::Stop,
        ops::{
            amd::buffer::{Addressing, Layout, Pieces},
            atomic::{Update, compare_and_swap},
            bits::regroup,
            float::{Denormals, Float, OnNan},
            format::Format,
        },
        read::call::{Operand, Scalar, limbs},
    },
    target::Feature,
};

/// The bit of the cache policy that LLVM keeps for itself.
const VOLATILE: u64 = 1 << 31;
/// In place of the number of pieces in range.
const REFUSED: u64 = u64::MAX;

pub fn read(b: &mut Builder, it: &Intrinsic) -> Option<Vec<Reg>> {
    let (operands, layout) = (it.call.operands, Layout::of(it.processor));
    let (addressing, words) = match it.words {
        ["make", "buffer", "rsrc", "p8", ..] => {
            let [base, stride, records, flags] = it.call.regs()?;
            let low = b.compute([base, stride, records], move |fields| layout.low(fields));
            return Some(vec![low, b.compute([stride, records, flags], move |fields| layout.high(fields))]);
        }
        ["raw", "ptr", rest @ ..] | ["raw", rest @ ..] => (Addressing::Raw, rest),
        ["struct", "ptr", rest @ ..] | ["struct", rest @ ..] => (Addressing::Structured, rest),
        ["s", rest @ ..] => (Addressing::Scalar, rest),
        _ => return None,
    };
    // The offsets follow the operand numbered `resource`, or else start at `offsets`.
    let place = |b: &mut Builder, resource: usize, offsets: usize| {
        let (halves, zero) = (regroup(b, &operands.get(resource)?.limbs(), &[64, 64]), b.constant(0));
        let [index, offset, scalar_offset] = match addressing {
            Addressing::Raw => [zero, it.reg(offsets)?, it.reg(offsets + 1)?],
            Addressing::Structured => [it.reg(offsets)?, it.reg(offsets + 1)?, it.reg(offsets + 2)?],
            Addressing::Scalar => [zero, it.reg(offsets)?, zero],
        };
        Some(Place { layout, addressing, regs: [halves[0], halves[1], index, offset, scalar_offset] })
    };
    let is_volatile = it.constant(b, operands.len().checked_sub(1)?)? & VOLATILE != 0;
    let ordering = if is_volatile { Ordering::Volatile } else { Ordering::Plain };
    match *words {
        ["buffer", "load" | "store", "format", ..] => None,
        ["buffer", "load", "lds"] => {
            let [_resource, to, bytes, .., further, _policy] = operands else { return None };
            let (bytes, further) = (b.value_of(bytes.reg()?)?, b.value_of(further.reg()?)?);
            let mut place = place(b, 0, 3)?;
            let [.., offset, _scalar_offset] = &mut place.regs;
            *offset =
                b.compute([*offset], move |[offset]| (offset as u32).wrapping_add(further as u32).into());
            let pieces = place.load(b, lds::checked_size(it, bytes)?, ordering)?;
            lds::store_by_lane(b, to, further as i32, &pieces)
        }
        ["buffer", "load", ..] | ["atomic", "buffer", "load", ..] => {
            let ordering = if words[0] == "atomic" { Ordering::Relaxed } else { ordering };
            // A load of three halves is one of four.
            let bytes = bytes_of(it.call.result)?;
            let pieces = place(b, 0, 1)?.load(b, if bytes == 6 { 8 } else { bytes }, ordering)?;
            let pieces: Vec<_> = pieces.into_iter().map(|piece| (piece, 8 * bytes.min(4))).collect();
            Some(regroup(b, &pieces, &limbs(it.call.result)))
        }
        ["buffer", "store", ..] => place(b, 1, 2)?.store(b, &operands[0], ordering),
        ["buffer", "atomic", "cmpswap", _] => {
            let [new, expected, ..] = operands else { return None };
            place(b, 2, 3)?.update(b, it.call.result, |b, access, at| {
                compare_and_swap(b, access, at, &expected.regs, &new.regs)
            })
        }
        ["buffer", "atomic", ref name @ .., _] => {
            let update = update(it, name)?;
            place(b, 1, 2)?
                .update(b, it.call.result, |b, access, at| update.emit(b, access, at, &operands[0].regs))
        }
        _ => None,
    }
}

fn bytes_of(scalars: &[Scalar]) -> Option<u32> {
    scalars.iter().map(|scalar| (scalar.bits() % 8 == 0).then_some(scalar.bits() / 8)).sum()
}

fn update(it: &Intrinsic, name: &[&str]) -> Option<Update> {
    let float = it.call.result.first()?.format().map(Float::of);
    Some(match name {
        ["swap"] => Update::Exchange,
        ["add"] => Update::Add,
        ["sub"] => Update::Subtract,
        ["smin"] => Update::SignedMin,
        ["smax"] => Update::SignedMax,
        ["umin"] => Update::UnsignedMin,
        ["umax"] => Update::UnsignedMax,
        ["and"] => Update::And,
        ["or"] => Update::Or,
        ["xor"] => Update::Xor,
        ["inc"] => Update::Increment,
        ["dec"] => Update::Decrement,
        ["cond", "sub", "u32"] => Update::SubtractIfEnough,
        ["sub", "clamp", "u32"] => Update::SubtractSaturating,
        ["fmin"] => Update::FloatMin(float?, OnNan::Other),
        ["fmax"] => Update::FloatMax(float?, OnNan::Other),
        ["fadd"] => {
            // CDNA's memory learnt denormals together with bf16.
            let keeps = it.processor.generation() >= 11 || it.has(Feature::AtomicAddBf16);
            let denormals =
                if keeps || float?.format != Format::F32 { Denormals::Keep } else { Denormals::Flush };
            Update::FloatAdd(Float { denormals, ..float? })
        }
        _ => return None,
    })
}

/// Where an instruction points in a buffer.
struct Place {
    layout: Layout,
    addressing: Addressing,
    regs: [Reg; 5],
}

impl Place {
    /// An instruction moves a byte, two, or some words, which are checked one by one.
    fn pieces(&self, bytes: u32) -> Option<Pieces> {
        let most = if self.addressing == Addressing::Scalar { 64 } else { 16 };
        let is_known = matches!(bytes, 1 | 2) || bytes.is_multiple_of(4) && (4..=most).contains(&bytes);
        is_known.then(|| self.in_pieces(bytes.min(4), bytes.div_ceil(4)))
    }

    fn in_pieces(&self, bytes: u32, count: u32) -> Pieces {
        Pieces { layout: self.layout, addressing: self.addressing, bytes: bytes.into(), count: count.into() }
    }

    fn access(&self, pieces: Pieces, ordering: Ordering) -> Access {
        let is_aligned = self.addressing == Addressing::Scalar || ordering == Ordering::Relaxed;
        let access =
            Access::plain(Space::Global, pieces.bytes as u32, if is_aligned { pieces.bytes } else { 1 });
        access.ordered(ordering, if ordering == Ordering::Relaxed { Scope::Device } else { Scope::Thread })
    }

    fn load(&self, b: &mut Builder, bytes: u32, ordering: Ordering) -> Option<Vec<Reg>> {
        let pieces = self.pieces(bytes)?;
        let (access, results) = (self.access(pieces, ordering), zeros(b, pieces.count as usize));
        self.where_in_range(b, pieces, |b, at, count| {
            let loaded = b.load(access, at, count);
            b.assign(&results[..count], &loaded);
        });
        Some(results)
    }

    fn store(&self, b: &mut Builder, value: &Operand, ordering: Ordering) -> Option<Vec<Reg>> {
        let pieces = self.pieces(bytes_of(&value.scalars)?)?;
        let values = regroup(b, &value.limbs(), &vec![8 * pieces.bytes as u32; pieces.count as usize]);
        self.where_in_range(b, pieces, |b, at, count| {
            b.store(self.access(pieces, ordering), at, &values[..count])
        });
        Some(Vec::new())
    }

    /// An atomic is in range as a whole, or not at all.
    fn update(
        &self,
        b: &mut Builder,
        result: &[Scalar],
        emit: impl Fn(&mut Builder, Access, Pointer) -> Vec<Reg>,
    ) -> Option<Vec<Reg>> {
        let bytes = bytes_of(result).filter(|bytes| matches!(bytes, 4 | 8))?;
        let (whole, results) = (self.in_pieces(bytes, 1), zeros(b, result.len()));
        let access = Access { element_bytes: result[0].bits() / 8, ..self.access(whole, Ordering::Relaxed) };
        self.where_in_range(b, whole, |b, at, _| {
            let old = emit(b, access, at);
            b.assign(&results, &old);
        });
        Some(results)
    }

    /// Has each lane run `access` with the number of its pieces that are in range, unless that is zero.
    fn where_in_range(&self, b: &mut Builder, pieces: Pieces, access: impl Fn(&mut Builder, Pointer, usize)) {
        let [low, ..] = self.regs;
        let origin = b.compute([low], move |[low]| pieces.layout.base(low));
        let address =
            b.compute(self.regs, move |place @ [low, ..]| pieces.layout.base(low) + pieces.distance(place));
        let in_range = b.compute(self.regs, move |place| pieces.in_range(place).unwrap_or(REFUSED));
        let when = |b: &mut Builder, count: u64, body: &dyn Fn(&mut Builder)| {
            let has_count = b.compute([in_range], move |[found]| u64::from(found == count));
            b.guarded(has_count, body);
        };
        when(b, pieces.count, &|b| access(b, Pointer { address, origin }, pieces.count as usize));

        // The rare cases are out of the way of the common ones.
        let is_rare = b.compute([in_range], move |[found]| u64::from(found != 0 && found != pieces.count));
        let (rare, done) = (b.new_block(), b.new_block());
        b.branch(is_rare, rare, done);
        b.begin(rare);
        b.try_compute(self.regs, move |place| {
            pieces
                .in_range(place)
                .map(|_| [])
                .map_err(|cause| Stop::misuse(format!("the buffer resource {cause}")))
        });
        for count in 1..pieces.count {
            when(b, count, &|b| access(b, Pointer { address, origin }, count as usize));
        }
        b.begin(done);
    }
}

/// Variables for what is read, which is zero out of range.
fn zeros(b: &mut Builder, count: usize) -> Vec<Reg> {
    let (variables, zero): (Vec<_>, _) = ((0..count).map(|_| b.variable()).collect(), b.constant(0));
    b.assign(&variables, &vec![zero; count]);
    variables
}
