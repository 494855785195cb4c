//! `cp.async` and `mbarrier`.

use super::{
    bulk,
    context::Context,
    memory::{take_cache_hints, take_ordering, take_scope},
    statement::{Reading, Refusal, Term, invalid},
    types::Type,
};
use crate::{
    sim::{
        code::{
            access::{Access, Ordering, Scope, Space},
            instruction::{Counter, Pointer, Reg},
            work::Work,
        },
        fault::Stop,
        ops::mbarrier::Mbarrier,
    },
    target::Feature,
};

pub fn copy(c: &mut Context) -> Reading<()> {
    c.modifiers.require("async")?;
    if c.modifiers.0.contains(&"reduce") {
        return Err(Refusal::Unknown);
    } else if c.modifiers.take("bulk") {
        return bulk::read(c);
    }
    match c.modifiers.take_any(&["ca", "cg", "commit_group", "wait_group", "wait_all", "mbarrier"]) {
        Some("ca") => start_copy(c, &[4, 8, 16])?,
        Some("cg") => start_copy(c, &[16])?,
        Some("commit_group") => c.b.commit_copies(Counter::Thread),
        Some("wait_group") => {
            let pending = c.immediate(0)?;
            c.b.wait_for_copies(Counter::Thread, pending as usize);
        }
        Some("wait_all") => {
            c.b.commit_copies(Counter::Thread);
            c.b.wait_for_copies(Counter::Thread, 0);
        }
        Some(_) => arrive_after_copies(c)?,
        None => return Err(Refusal::Unknown),
    }
    Ok(())
}

fn start_copy(c: &mut Context, sizes: &[u64]) -> Reading<()> {
    c.modifiers.take_any(&["shared", "shared::cta"]).ok_or(Refusal::Unknown)?;
    c.modifiers.require("global")?;
    let has_policy = take_cache_hints(c) && c.count() > 3;
    let (to, from, bytes) = (c.address(0, Space::Shared)?, c.address(1, Space::Global)?, c.immediate(2)?);
    if !sizes.contains(&bytes) {
        return invalid(format!("it copies no {bytes} bytes; its sizes are {sizes:?}"));
    }
    let has_size = c.count() > 3 + usize::from(has_policy);
    let read = if has_size { bytes_to_read(c, bytes)? } else { c.b.constant(bytes) };
    if has_policy {
        c.source(3 + usize::from(has_size), Type::B64)?;
    }
    c.b.copy_later(to, from, bytes as u32, read);
    Ok(())
}

/// From a size, or from a predicate that says to read nothing.
fn bytes_to_read(c: &mut Context, bytes: u64) -> Reading<Reg> {
    let is_predicate = match c.term(3)? {
        Term::Name(name) | Term::Not(name) => c.register(name)?.bits == 1,
        _ => false,
    };
    if is_predicate {
        let ignores = c.source(3, Type::Pred)?;
        return Ok(c.b.compute([ignores], move |[ignores]| if ignores == 0 { bytes } else { 0 }));
    }
    c.checked(3, move |read| (read > bytes).then(|| format!("a copy of {bytes} bytes cannot read {read}")))
}

/// The access to the object whose address is an operand.
fn object(c: &mut Context, index: usize, usual: Ordering) -> Reading<(Access, Pointer)> {
    c.modifiers.require("b64")?;
    let orderings: &[_] = match usual {
        Ordering::Plain => &[],
        Ordering::Acquire => &["relaxed", "acquire"],
        Ordering::Release => &["relaxed", "release"],
        _ => &["relaxed"],
    };
    let ordering = take_ordering(c, orderings).unwrap_or(usual);
    // CUTLASS arrives at other workgroups' barriers with the scope of its own, and its kernels are right.
    let least = if c.target.has(Feature::Clusters) { Scope::Cluster } else { Scope::Workgroup };
    let scope = if orderings.is_empty() { None } else { take_scope(c) }.unwrap_or(least).max(least);
    let space = c.take_space();
    let (pointer, reach) =
        (barrier_pointer(c, index, space)?, if space == Space::Shared { space } else { Space::Cluster });
    Ok((Access::plain(reach, 8, 8).ordered(ordering, scope), pointer))
}

/// As an address in shared memory.
pub fn barrier_pointer(c: &mut Context, index: usize, space: Space) -> Reading<Pointer> {
    match space {
        Space::Shared | Space::Cluster => c.address(index, space),
        Space::Generic => {
            let generic = c.address(index, Space::Generic)?;
            c.check(generic.address, |address| {
                (Space::of_generic(address) != Space::Shared)
                    .then(|| "an mbarrier must be in shared memory".into())
            });
            let [address, origin] = [generic.address, generic.origin].map(|generic| {
                c.b.compute([generic], |[generic]| generic.wrapping_sub(Space::Shared.window()))
            });
            Ok(Pointer { address, origin })
        }
        _ => Err(Refusal::Unknown),
    }
}

/// Tells the mbarrier whose address is an operand that so many bytes have landed.
pub fn complete_bytes(c: &mut Context, space: Space, index: usize, bytes: u32) -> Reading<()> {
    let access = Access::plain(Space::Cluster, 8, 8).ordered(Ordering::Release, Scope::Cluster);
    let (pointer, unused) = (barrier_pointer(c, index, space)?, c.b.constant(0));
    update(c, (access, pointer), unused, move |old, _| old.expect_bytes(-i64::from(bytes)));
    Ok(())
}

/// `change` gets the object and the operand. The result is the old state.
fn update(
    c: &mut Context,
    (access, pointer): (Access, Pointer),
    operand: Reg,
    change: impl Fn(Mbarrier, u64) -> Result<Mbarrier, Stop> + Send + Sync + 'static,
) -> Reg {
    c.b.atomic(access, pointer, &[operand], 1, move |operands, bits| {
        Mbarrier::update(&mut bits[0], |old| change(old, operands[0]))
    })[0]
}

fn arrive_after_copies(c: &mut Context) -> Reading<()> {
    c.modifiers.require("arrive")?;
    let (access, pointer) = object(c, 0, Ordering::Release)?;
    if !c.modifiers.take("noinc") {
        let (relaxed, unused) = (access.ordered(Ordering::Relaxed, access.scope), c.b.constant(0));
        update(c, (relaxed, pointer), unused, |old, _| old.expect_one_more());
    }
    c.b.atomic_after_copies(access, pointer, |_, bits| Mbarrier::update(&mut bits[0], |old| old.arrive(1)));
    Ok(())
}

pub fn mbarrier(c: &mut Context) -> Reading<()> {
    let form = c.name.split('.').nth(1).ok_or(Refusal::Unknown)?;
    c.modifiers.take(form);
    match form {
        "init" => {
            let ((access, pointer), count) = (object(c, 0, Ordering::Plain)?, c.source(1, Type::U32)?);
            let bits = c.b.try_compute([count], |[count]| Ok([Mbarrier::new(count)?.encode()]));
            c.b.store(access, pointer, &bits);
        }
        "inval" => {
            let ((access, pointer), zero) = (object(c, 0, Ordering::Plain)?, c.b.constant(0));
            // libcu++ ends a pipeline after arrivals that only a vote puts before it.
            c.b.store(access.ordered(Ordering::Relaxed, access.scope), pointer, &[zero]);
        }
        "expect_tx" | "complete_tx" => {
            let (object, bytes) = (object(c, 0, Ordering::Relaxed)?, c.source(1, Type::U32)?);
            let sign = if form == "expect_tx" { 1 } else { -1 };
            update(c, object, bytes, move |old, bytes| old.expect_bytes(sign * i64::from(bytes as u32)));
        }
        "arrive" | "arrive_drop" => arrive(c, form == "arrive_drop")?,
        "test_wait" | "try_wait" => test(c, form == "try_wait")?,
        "pending_count" => {
            c.modifiers.require("b64")?;
            let state = c.source(1, Type::B64)?;
            let [count] = c.b.try_compute([state], |[state]| Ok([Mbarrier::decode(state)?.pending]));
            c.set(0, Type::U32, count)?;
        }
        _ => return Err(Refusal::Unknown),
    }
    Ok(())
}

fn arrive(c: &mut Context, drops_out: bool) -> Reading<()> {
    let (expects_bytes, may_complete) = (c.modifiers.take("expect_tx"), !c.modifiers.take("noComplete"));
    let object = object(c, 1, Ordering::Release)?;
    if may_complete && !expects_bytes && c.count() > 2 && !c.target.has(Feature::Clusters) {
        return invalid("before sm_90, only an arrival with `.noComplete` takes a count");
    }
    let has_operand = expects_bytes || !may_complete || c.count() > 2;
    let operand = if has_operand { c.source(2, Type::U32)? } else { c.b.constant(1) };
    let state = update(c, object, operand, move |old, operand| {
        let (new, count) =
            if expects_bytes { (old.expect_bytes((operand as u32).into())?, 1) } else { (old, operand) };
        match new.drop_out(if drops_out { count } else { 0 })?.arrive(count)? {
            new if may_complete || new.phase == old.phase => Ok(new),
            _ => Err(Stop::misuse("an arrival with `.noComplete` completes the phase")),
        }
    });
    c.set(0, Type::B64, state)
}

/// `try_wait` may wait for a time of the system's choosing, which here is none.
fn test(c: &mut Context, may_wait: bool) -> Reading<()> {
    let by_parity = c.modifiers.take("parity");
    let (access, pointer) = object(c, 1, Ordering::Acquire)?;
    let awaited = c.source(2, if by_parity { Type::U32 } else { Type::B64 })?;
    if may_wait && c.count() > 3 {
        c.source(3, Type::U32)?;
    }
    let [parity] = c.b.try_compute([awaited], move |[awaited]| {
        Ok([if by_parity { awaited & 1 } else { Mbarrier::decode(awaited)?.phase }])
    });
    let is_over = c.b.work(Work::Test(access), &[pointer.address, pointer.origin, parity], 1)[0];
    c.set(0, Type::Pred, is_over)
}
