//! `cp.async.bulk`, `tensormap`, and the stores that count on an mbarrier.

use super::{
    asynchronous::complete_bytes,
    context::Context,
    memory::{self, take_length, take_scope},
    statement::{Operand, Reading, Refusal, invalid},
    types::Type,
};
use crate::sim::{
    code::{
        access::{Access, Ordering, Space},
        instruction::{Pointer, Reg, Special},
        together::Members,
        work::{Addressing, NO_MULTICAST, Route, Stage, Work},
    },
    ops::{
        bits::repack,
        tensor_map::{Field, MAP_BYTES},
    },
};

pub fn read(c: &mut Context) -> Reading<()> {
    if c.modifiers.take("commit_group") {
        c.b.work(Work::CommitBulk, &[], 0);
    } else if c.modifiers.take("wait_group") {
        let (until, pending_groups) =
            (if c.modifiers.take("read") { Stage::Read } else { Stage::Written }, c.immediate(0)?);
        c.b.work(Work::WaitForBulk { pending_groups, until }, &[], 0);
    } else {
        return copy(c);
    }
    Ok(())
}

/// Its pointer, and the coordinates of a tensor map's.
fn place(c: &mut Context, index: usize, space: Space, rank: Option<usize>) -> Reading<(Pointer, Vec<Reg>)> {
    match (c.operand(index)?, rank.filter(|_| space == Space::Global)) {
        (Operand::Tensor(map, corner), Some(rank)) if corner.len() == rank => {
            let corner = corner.iter().map(|&term| c.value(term, Type::S32)).collect::<Reading<_>>()?;
            Ok((c.pointer(*map, Space::Generic)?, corner))
        }
        (_, Some(rank)) => {
            invalid(format!("operand {} must be a tensor map with {rank} coordinates", index + 1))
        }
        (_, None) => Ok((c.address(index, space)?, Vec::new())),
    }
}

fn copy(c: &mut Context) -> Reading<()> {
    const RANKS: [(&str, usize); 5] = [("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)];
    let rank = c
        .modifiers
        .take("tensor")
        .then(|| c.modifiers.take_from(&RANKS).ok_or(Refusal::Unknown))
        .transpose()?;
    if rank.is_some() {
        _ = (c.modifiers.take("tile"), c.modifiers.take("cta_group::1"));
    }
    let (is_prefetch, has_policy) =
        (c.modifiers.take("prefetch") && c.modifiers.take("L2"), c.modifiers.take("L2::cache_hint"));
    let (is_multicast, spaces) = (c.modifiers.take("multicast::cluster"), [c.take_space(), c.take_space()]);
    let (route, completion) = match spaces {
        [Space::Global, Space::Generic] if is_prefetch => {
            c.modifiers.require_no_more()?;
            place(c, 0, Space::Global, rank)?;
            return (1..c.count()).try_for_each(|index| c.term(index).map(drop));
        }
        [Space::Cluster, Space::Global] => (Route::In, "mbarrier::complete_tx::bytes"),
        [Space::Shared, Space::Global] if !is_multicast => (Route::In, "mbarrier::complete_tx::bytes"),
        [Space::Cluster, Space::Shared] if !is_multicast && rank.is_none() => {
            (Route::Across, "mbarrier::complete_tx::bytes")
        }
        [Space::Global, Space::Shared] if !is_multicast => (Route::Out, "bulk_group"),
        _ => return Err(Refusal::Unknown),
    };
    c.modifiers.require(completion)?;
    c.modifiers.require_no_more()?;

    let ((to, to_corner), (from, from_corner), mut indices) =
        (place(c, 0, spaces[0], rank)?, place(c, 1, spaces[1], rank)?, 2..);
    let (mut next, zero) = (|| indices.next().unwrap_or_default(), c.b.constant(0));
    let length = if rank.is_none() { c.source(next(), Type::U32)? } else { zero };
    let barrier = if route == Route::Out { zero.into() } else { c.address(next(), spaces[0])? };
    let mask = if is_multicast { c.source(next(), Type::B16)? } else { c.b.constant(NO_MULTICAST) };
    if let Some(index) = Some(next()).filter(|&index| has_policy && index < c.count()) {
        c.source(index, Type::B64)?;
    }
    let inputs =
        [to.address, to.origin, from.address, from.origin, length, barrier.address, barrier.origin, mask];
    let addressing = if rank.is_some() { Addressing::Tensor } else { Addressing::Linear };
    c.b.work(Work::Bulk(route, addressing), &[&inputs[..], &to_corner, &from_corner].concat(), 0);
    Ok(())
}

pub fn tensor_map(c: &mut Context) -> Reading<()> {
    if c.modifiers.take("cp_fenceproxy") {
        return publish(c);
    }
    ["replace", "tile", "b1024"].iter().try_for_each(|word| c.modifiers.require(word))?;
    let field: Field = c.modifiers.take_parsed().ok_or(Refusal::Unknown)?;
    let (space, r#type) = (c.take_space(), c.modifiers.take_type_among(&[Type::B32, Type::B64])?);
    let dimension = if field.count() > 1 { c.immediate(1)? as usize } else { 0 };
    if dimension >= field.count() {
        return invalid(format!("a tensor map has no dimension {dimension}"));
    }
    let (map, value, place) =
        (c.address(0, space)?, c.source(1 + usize::from(field.count() > 1), r#type)?, field.place(dimension));
    let pointer = c.b.offset(map, place.start as i64);
    c.b.store(Access::plain(space, place.len() as u32, place.len() as u64), pointer, &[value]);
    Ok(())
}

/// A warp copies a map from shared to global memory. Its first lane does it here, after all that the others wrote.
fn publish(c: &mut Context) -> Reading<()> {
    let words = ["global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"];
    words.iter().try_for_each(|word| c.modifiers.require(word))?;
    let scope = take_scope(c).ok_or(Refusal::Unknown)?;
    let (to, from) = (c.address(0, Space::Global)?, c.address(1, Space::Shared)?);
    if c.immediate(2)? != MAP_BYTES as u64 {
        return invalid(format!("its size must be {MAP_BYTES}"));
    }
    let (lane, length) = (c.b.read(Special::Lane), c.b.constant(MAP_BYTES as u64));
    let is_first = c.b.compute([lane], |[lane]| (lane == 0).into());
    c.b.subgroup_barrier(Members::Whole, &[]);
    c.b.guarded(is_first, |b| b.copy_bytes((Space::Global, to), (Space::Shared, from), length));
    c.b.fence(Ordering::Release, scope);
    Ok(())
}

/// `st.async` and `red.async`. They happen at once, and only the mbarrier orders them.
pub fn counted_store(c: &mut Context) -> Reading<()> {
    ["async", "mbarrier::complete_tx::bytes"].iter().try_for_each(|word| c.modifiers.require(word))?;
    let space = if c.modifiers.0.contains(&"shared::cluster") { Space::Cluster } else { Space::Generic };
    let bytes = if c.opcode == "red" {
        let bytes = c
            .modifiers
            .0
            .iter()
            .find_map(|word| word.parse().ok())
            .map_or(0, |r#type: Type| r#type.bits() / 8);
        memory::atomic(c).map(|()| bytes)?
    } else {
        _ = (c.modifiers.take("weak"), c.take_space(), take_scope(c));
        let (length, r#type) = (take_length(c), c.modifiers.take_type()?);
        let (bytes, pointer) = (r#type.bits() / 8 * length as u32, c.address(0, space)?);
        if ![32, 64].contains(&r#type.bits()) || bytes > 16 {
            return Err(Refusal::Unknown);
        }
        let values = c.vector(1, r#type, length).map(|values| repack(c.b, &values, r#type.bits(), 32))?;
        c.b.store(Access::plain(space, 4, bytes.into()), pointer, &values);
        bytes
    };
    complete_bytes(c, space, 2, bytes)
}
