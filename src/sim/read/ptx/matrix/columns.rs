//! `tcgen05`, for one workgroup.

use super::warpgroup::require_aligned;
use crate::sim::{
    code::{
        access::{Access, Direction, Space},
        instruction::{Reg, Special},
        together::Members,
        work::{Columns, Kind, Left, NO_MULTICAST, Pattern, Work},
    },
    read::ptx::{
        asynchronous::barrier_pointer,
        context::Context,
        statement::{Operand, Reading, Refusal, invalid},
        types::Type,
    },
};

pub fn read(c: &mut Context) -> Reading<()> {
    let form = c.name.split('.').nth(1).ok_or(Refusal::Unknown)?;
    c.modifiers.take(form);
    if ["alloc", "dealloc", "relinquish_alloc_permit", "mma", "commit"].contains(&form) {
        c.modifiers.require("cta_group::1")?;
    }
    let (work, inputs) = match form {
        // They keep a compiler from moving code, and Triton's kernels are right without them.
        "fence::before_thread_sync" | "fence::after_thread_sync" => return Ok(()),
        "alloc" => return allocate(c),
        "ld" => return transfer(c, Direction::Read),
        "st" => return transfer(c, Direction::Write),
        "mma" => return multiply(c),
        "commit" => return commit(c),
        "dealloc" => {
            c.modifiers.require("b32")?;
            (Work::FreeColumns, vec![c.source(0, Type::B32)?, c.source(1, Type::B32)?])
        }
        "relinquish_alloc_permit" => (Work::RelinquishColumns, Vec::new()),
        "wait::ld" => (Work::WaitForColumns(Direction::Read), Vec::new()),
        "wait::st" => (Work::WaitForColumns(Direction::Write), Vec::new()),
        _ => return Err(Refusal::Unknown),
    };
    require_aligned(c).map(|()| _ = c.b.work(work, &inputs, 0))
}

fn allocate(c: &mut Context) -> Reading<()> {
    c.modifiers.require("b32")?;
    require_aligned(c)?;
    let space = c.take_space();
    let (pointer, count) = (c.address(0, space)?, c.source(1, Type::B32)?);
    let (address, lane) = (c.b.insist(Work::AllocateColumns, &[count], 1), c.b.read(Special::Lane));
    let is_first = c.b.compute([lane], |[lane]| (lane == 0).into());
    c.b.guarded(is_first, |b| b.store(Access::plain(space, 4, 4), pointer, &address));
    c.b.subgroup_barrier(Members::Whole, &[]);
    Ok(())
}

fn cell(c: &mut Context, index: usize) -> Reading<Reg> {
    c.address(index, Space::Global).map(|pointer| pointer.address)
}

fn transfer(c: &mut Context, direction: Direction) -> Reading<()> {
    let shapes = [
        ("32x32b", Pattern::Of32x32),
        ("16x64b", Pattern::Of16x64),
        ("16x128b", Pattern::Of16x128),
        ("16x256b", Pattern::Of16x256),
    ];
    let (known, is_read) = (c.modifiers.take_from(&shapes), direction == Direction::Read);
    if known.is_none() {
        c.modifiers.require("16x32bx2")?;
    }
    let repeats = c
        .modifiers
        .take_with(|word| word.strip_prefix('x')?.parse::<u8>().ok())
        .filter(|it| it.is_power_of_two());
    let is_packed = c.modifiers.take(if is_read { "pack::16b" } else { "unpack::16b" });
    c.modifiers.require("b32")?;
    require_aligned(c)?;
    c.modifiers.require_no_more()?;

    let address = usize::from(is_read);
    let pattern = known
        .map_or_else(|| c.immediate(address + 1).map(|offset| Pattern::Of16x32Twice(offset & 0xffff)), Ok)?;
    let registers = repeats
        .map(|it| usize::from(it) * pattern.registers())
        .filter(|&it| it <= 128)
        .ok_or(Refusal::Unknown)?;
    let (work, mut inputs) =
        (Work::MoveColumns(direction, Columns { pattern, registers, is_packed }), vec![cell(c, address)?]);
    if is_read {
        let values = c.b.work(work, &inputs, registers);
        return c.set_vector(0, Type::B32, &values);
    }
    inputs.extend(c.vector(1 + usize::from(known.is_none()), Type::B32, registers)?);
    Ok(_ = c.b.work(work, &inputs, 0))
}

fn multiply(c: &mut Context) -> Reading<()> {
    let kinds = [
        ("kind::f16", Kind::F16),
        ("kind::tf32", Kind::Tf32),
        ("kind::f8f6f4", Kind::NarrowFloat),
        ("kind::i8", Kind::Integer),
    ];
    let kind = c.modifiers.take_from(&kinds).ok_or(Refusal::Unknown)?;
    // It only lets the hardware keep a factor that must not change anyway.
    c.modifiers.take_any(&[
        "collector::a::fill",
        "collector::a::use",
        "collector::a::lastuse",
        "collector::a::discard",
    ]);
    c.modifiers.require_no_more()?;
    let (left, of_left) = match c.operand(1)? {
        Operand::Address(_) => (Left::WithTheSums, cell(c, 1)?),
        _ => (Left::Shared, c.source(1, Type::B64)?),
    };
    let masks =
        if matches!(c.operand(4)?, Operand::Vector(_)) { c.vector(4, Type::B32, 4)? } else { Vec::new() };
    let adds = 4 + usize::from(!masks.is_empty());
    let halvings = if c.count() > adds + 1 && matches!(kind, Kind::F16 | Kind::Tf32) {
        c.immediate(adds + 1)?
    } else {
        0
    };
    if halvings > 15 {
        return invalid(format!("it halves its sums 15 times at most, not {halvings}"));
    }
    let inputs = [
        cell(c, 0)?,
        of_left,
        c.source(2, Type::B64)?,
        c.source(3, Type::B32)?,
        c.source(adds, Type::Pred)?,
        c.b.constant(halvings),
    ];
    Ok(_ = c.b.work(Work::ColumnProduct(kind, left), &[&inputs[..], &masks].concat(), 0))
}

fn commit(c: &mut Context) -> Reading<()> {
    c.modifiers.require("mbarrier::arrive::one")?;
    c.modifiers.require("b64")?;
    let pointer = match c.take_space() {
        // Triton gives a shared address as the generic one, and its kernels are right.
        Space::Generic => {
            let address = c.address(0, Space::Generic)?.address;
            c.b.compute([address], |[address]| address & u64::from(u32::MAX)).into()
        }
        space => barrier_pointer(c, 0, space)?,
    };
    let mask = if c.modifiers.take("multicast::cluster") {
        c.source(1, Type::B16)?
    } else {
        c.b.constant(NO_MULTICAST)
    };
    Ok(_ = c.b.work(Work::CommitColumns, &[pointer.address, pointer.origin, mask], 0))
}
