//! `wgmma`, and `setmaxnreg`, which a warpgroup also runs together.

use super::form::Shape;
use crate::sim::{
    code::{
        instruction::Reg,
        together::{Alignment, Among, Barrier, Orders, Step, WARPGROUP},
        work::{Change, Factor, Left, Major, Product, Scalar, Work},
    },
    ops::matrix::described::DEPTH_BYTES,
    read::ptx::{
        context::Context,
        statement::{Operand, Reading, Refusal, Term, invalid},
        types::Type,
    },
};

pub fn require_aligned(c: &mut Context) -> Reading<()> {
    c.modifiers.require("sync")?;
    c.modifiers.require("aligned").map(|()| c.b.converge())
}

pub fn read(c: &mut Context) -> Reading<()> {
    require_aligned(c)?;
    match c
        .modifiers
        .take_any(&["mma_async", "fence", "commit_group", "wait_group"])
        .ok_or(Refusal::Unknown)?
    {
        "mma_async" => multiply(c)?,
        "fence" => _ = c.b.work(Work::FenceProducts, &[], 0),
        "commit_group" => _ = c.b.work(Work::CommitProducts, &[], 0),
        _ => {
            let pending_groups = c.immediate(0)?;
            c.b.work(Work::WaitForProducts { pending_groups }, &[], 0);
            // One warp's wait stands for the warpgroup's products, so the others must have made theirs.
            let (among, step, alignment) = (Among::Warpgroup, Step::ArriveAndWait, Alignment::Subgroup);
            let (zero, threads) = (c.b.constant(0), c.b.constant(32 * WARPGROUP as u64));
            c.b.barrier(
                Barrier { among, step, alignment, reduction: None, orders: Orders::None },
                zero,
                threads,
                zero,
            );
        }
    }
    Ok(())
}

fn take_types(c: &mut Context, Shape { m, n, k }: Shape) -> Reading<[Scalar; 3]> {
    use Scalar::*;
    let mut take = || c.modifiers.take_parsed::<Scalar>().ok_or(Refusal::Unknown);
    let types @ [sums, left, _] = [take()?, take()?, take()?];
    let exists = matches!(
        types,
        [F16 | F32, F16, F16]
            | [F32, Bf16, Bf16]
            | [F32, Tf32, Tf32]
            | [F16 | F32, E4m3 | E5m2, E4m3 | E5m2]
            | [S32, S8 | U8, S8 | U8]
    );
    let step = if sums == S32 && n > 32 { 16 } else { 8 };
    let has_shape = m == 64 && (8..=256).contains(&n) && n % step == 0 && k == DEPTH_BYTES / left.bytes();
    if exists && has_shape { Ok(types) } else { Err(Refusal::Unknown) }
}

fn multiply(c: &mut Context) -> Reading<()> {
    let shape = Shape::take(c)?;
    let [sums, left, right] = take_types(c, shape)?;
    let saturates = sums == Scalar::S32 && c.modifiers.take("satfinite");
    let variables = variables(c, shape.n * sums.bytes() / 8)?;
    let (place, of_left, in_registers) = match c.operand(1)? {
        Operand::Vector(terms) if terms.len() > 1 => {
            (Left::WithTheSums, c.b.constant(0), c.vector(1, Type::B32, 4)?)
        }
        _ => (Left::Shared, c.source(1, Type::B64)?, Vec::new()),
    };
    let inputs = [of_left, c.source(2, Type::B64)?, c.source(3, Type::Pred)?];

    let mut indices = 4..;
    let mut flag = |is_there: bool, [no, yes]: [i64; 2]| {
        let Some(index) = is_there.then(|| indices.next()).flatten() else { return Ok(false) };
        match c.immediate(index)? as i32 {
            value if [no, yes].contains(&value.into()) => Ok(i64::from(value) == yes),
            _ => invalid(format!("operand {} must be {no} or {yes}", index + 1)),
        }
    };
    let negated = [flag(sums != Scalar::S32, [1, -1])?, flag(sums != Scalar::S32, [1, -1])?];
    let transposed =
        [flag(left.bytes() == 2 && place == Left::Shared, [0, 1])?, flag(left.bytes() == 2, [0, 1])?];
    let factor = |side: usize| Factor {
        scalar: [left, right][side],
        major: if transposed[side] { Major::Lines } else { Major::K },
        is_negated: negated[side],
    };
    let product = Product { m: shape.m, n: shape.n, factors: [factor(0), factor(1)], sums, saturates };
    c.b.work_in_place(
        Work::GroupProduct(product, place),
        &[&inputs[..], &variables, &in_registers].concat(),
        &variables,
    );
    Ok(())
}

/// The registers of the sums themselves.
fn variables(c: &mut Context, count: usize) -> Reading<Vec<Reg>> {
    let refuse = || invalid(format!("operand 1 must be a vector of {count} registers of 32 bits"));
    let Operand::Vector(terms) = c.operand(0)? else { return refuse() };
    let mut variables = Vec::new();
    for &term in terms {
        let Term::Name(name) = term else { return refuse() };
        let register = c.register(name)?;
        variables.extend(register.parts().iter().filter(|it| register.bits == 32 && !it.is_constant()));
    }
    if variables.len() == count && terms.len() == count { Ok(variables) } else { refuse() }
}

pub fn set_registers(c: &mut Context) -> Reading<()> {
    let change =
        c.modifiers.take_from(&[("inc", Change::More), ("dec", Change::Fewer)]).ok_or(Refusal::Unknown)?;
    c.modifiers.require("u32")?;
    require_aligned(c)?;
    match c.immediate(0)? {
        count @ 24..=256 if count % 8 == 0 => {
            Ok(_ = c.b.insist(Work::SetRegisters(change, count as u32), &[], 0))
        }
        count => invalid(format!("a thread may have a multiple of 8 registers from 24 to 256, not {count}")),
    }
}
