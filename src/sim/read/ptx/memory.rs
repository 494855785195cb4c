//! Atomics, fences, the stack, and the modifiers of every access.

use super::{
    context::Context,
    declaration::MAX_ALIGNMENT,
    statement::{Reading, Refusal, invalid},
    types::Type::{self, *},
};
use crate::sim::{
    code::{
        access::{Access, Ordering, Scope, Space},
        instruction::Reg,
        work::Work,
    },
    ops::{
        atomic::{Update, add_as_nvidia, compare_and_swap},
        bits::repack,
        float::OnNan,
        nvidia,
    },
};

const ORDERINGS: [(&str, Ordering); 7] = [
    ("weak", Ordering::Plain),
    ("volatile", Ordering::Volatile),
    ("relaxed", Ordering::Relaxed),
    ("acquire", Ordering::Acquire),
    ("release", Ordering::Release),
    ("acq_rel", Ordering::AcquireRelease),
    ("sc", Ordering::Sequential),
];

pub fn take_ordering(c: &mut Context, allowed: &[&str]) -> Option<Ordering> {
    let word = c.modifiers.take_any(allowed)?;
    ORDERINGS.iter().find(|row| row.0 == word).map(|row| row.1)
}

pub fn take_scope(c: &mut Context) -> Option<Scope> {
    let scopes = [
        ("cta", Scope::Workgroup),
        ("cluster", Scope::Cluster),
        ("gpu", Scope::Device),
        ("sys", Scope::System),
    ];
    c.modifiers.take_from(&scopes)
}

/// Takes the hints to caches, and says whether one of them comes with a last operand.
pub fn take_cache_hints(c: &mut Context) -> bool {
    c.modifiers.take_any(&[
        "L1::evict_normal",
        "L1::evict_unchanged",
        "L1::evict_first",
        "L1::evict_last",
        "L1::no_allocate",
    ]);
    c.modifiers.take_any(&["L2::evict_normal", "L2::evict_first", "L2::evict_last"]);
    c.modifiers.take_any(&["L2::64B", "L2::128B", "L2::256B"]);
    c.modifiers.take("L2::cache_hint")
}

pub fn skip_cache_hints(c: &mut Context, policy: usize) -> Reading<()> {
    if take_cache_hints(c) && policy < c.count() {
        c.source(policy, B64)?;
    }
    Ok(())
}

pub fn take_length(c: &mut Context) -> usize {
    c.modifiers.take_from(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1)
}

/// `atom`, and `red`, which has no result.
pub fn atomic(c: &mut Context) -> Reading<()> {
    let has_result = c.opcode == "atom";
    let orderings: &[_] =
        if has_result { &["relaxed", "acquire", "release", "acq_rel"] } else { &["relaxed", "release"] };
    let ordering = take_ordering(c, orderings).unwrap_or(Ordering::Relaxed);
    let (scope, space, length) = (take_scope(c).unwrap_or(Scope::Device), c.take_space(), take_length(c));
    let operations = ["add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas"];
    let operation =
        c.modifiers.take_any(&operations[..if has_result { 10 } else { 8 }]).ok_or(Refusal::Unknown)?;
    let r#type = c.modifiers.take_type()?;
    let update = update(c, operation, r#type, length)?;
    if matches!(space, Space::Private | Space::Constant) {
        return invalid("atomics work in global and shared memory");
    }

    let (bits, element_bits) = (r#type.bits().min(64), r#type.packing().0.bits().min(64));
    let bytes = u64::from(r#type.bits() / 8) * length as u64;
    let access = Access::plain(space, element_bits / 8, bytes).ordered(ordering, scope);
    // A narrow atomic is made of these, on its word.
    let may_be_narrow = bytes <= 4 && matches!(operation, "cas" | "and" | "or" | "xor");
    let access = if may_be_narrow { c.as_generated(access) } else { access };
    let first = usize::from(has_result);
    let pointer = c.address(first, space)?;
    let mut operand = |index: usize| -> Reading<Vec<Reg>> {
        let registers = c.vector(first + index, r#type, length * r#type.bits().div_ceil(64) as usize)?;
        Ok(repack(c.b, &registers, bits, element_bits))
    };
    let (values, new) = (operand(1)?, update.is_none().then(|| operand(2)).transpose()?);
    skip_cache_hints(c, first + 2 + usize::from(new.is_some()))?;
    let old = match update {
        None => compare_and_swap(c.b, access, pointer, &values, &new.unwrap_or_default()),
        Some(Update::FloatAdd(_)) if r#type == F32 => add_as_nvidia(c.b, access, pointer, &values),
        Some(update) => update.emit(c.b, access, pointer, &values),
    };
    let old = repack(c.b, &old, element_bits, bits);
    if has_result { c.set_vector(0, r#type, &old) } else { Ok(()) }
}

/// `None` for `cas`.
fn update(c: &mut Context, operation: &str, r#type: Type, length: usize) -> Reading<Option<Update>> {
    let is_half = matches!(r#type, F16 | F16x2 | Bf16 | Bf16x2);
    if is_half {
        c.modifiers.require("noftz")?;
    }
    let float = r#type.format().map(nvidia::float);
    Ok(Some(match (operation, r#type, float) {
        _ if length > 1 && (!is_half && r#type != F32 || r#type.bits() as usize * length > 128) => {
            return Err(Refusal::Unknown);
        }
        ("add", _, Some(float)) if is_half || matches!(r#type, F32 | F64) => Update::FloatAdd(float),
        ("min", _, Some(float)) if is_half && length > 1 => Update::FloatMin(float, OnNan::Other),
        ("max", _, Some(float)) if is_half && length > 1 => Update::FloatMax(float, OnNan::Other),
        ("add", U32 | S32 | U64, _) => Update::Add,
        ("min", S32 | S64, _) => Update::SignedMin,
        ("max", S32 | S64, _) => Update::SignedMax,
        ("min", U32 | U64, _) => Update::UnsignedMin,
        ("max", U32 | U64, _) => Update::UnsignedMax,
        ("inc", U32, _) => Update::Increment,
        ("dec", U32, _) => Update::Decrement,
        ("and", B32 | B64, _) => Update::And,
        ("or", B32 | B64, _) => Update::Or,
        ("xor", B32 | B64, _) => Update::Xor,
        ("exch", B32 | B64 | B128, _) => Update::Exchange,
        ("cas", B16 | B32 | B64 | B128, _) => return Ok(None),
        _ => return Err(Refusal::Unknown),
    }))
}

/// `fence` and `membar`.
pub fn fence(c: &mut Context) -> Reading<()> {
    if c.modifiers.take("proxy") {
        return proxy_fence(c);
    }
    c.modifiers.take_any(&["mbarrier_init", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"]);
    let (ordering, scope) = match c.opcode {
        "membar" if c.modifiers.0.contains(&"gpu") => return invalid("it calls that scope `.gl`"),
        "membar" => {
            (Ordering::Sequential, if c.modifiers.take("gl") { Some(Scope::Device) } else { take_scope(c) })
        }
        _ => (
            take_ordering(c, &["sc", "acq_rel", "acquire", "release"]).unwrap_or(Ordering::AcquireRelease),
            take_scope(c),
        ),
    };
    c.b.fence(ordering, scope.ok_or(Refusal::Unknown)?);
    Ok(())
}

/// Only the engines' view of shared memory is kept apart from the threads'.
fn proxy_fence(c: &mut Context) -> Reading<()> {
    let proxy = c
        .modifiers
        .take_any(&["alias", "async", "async::generic", "tensormap::generic"])
        .ok_or(Refusal::Unknown)?;
    if proxy.ends_with("::generic") {
        let ordering = take_ordering(c, &["acquire", "release"]);
        c.modifiers.take_any(&["sync_restrict::shared::cta", "sync_restrict::shared::cluster"]);
        take_scope(c).and(ordering).ok_or(Refusal::Unknown)?;
        if proxy == "tensormap::generic" && ordering == Some(Ordering::Acquire) {
            _ = (c.address(0, Space::Generic)?, c.immediate(1)?);
        }
    }
    if c.take_space() != Space::Global && proxy.starts_with("async") {
        c.b.work(Work::ProxyFence, &[], 0);
    }
    Ok(())
}

/// `alloca`, `stacksave` and `stackrestore`.
pub fn stack(c: &mut Context) -> Reading<()> {
    c.modifiers.take("local");
    let r#type = c.modifiers.take_type_among(&[U32, U64])?;
    let address = match c.opcode {
        "alloca" => {
            let (bytes, alignment) = (c.source(1, r#type)?, if c.count() > 2 { c.immediate(2)? } else { 8 });
            if !alignment.is_power_of_two() || alignment > MAX_ALIGNMENT {
                return invalid(format!("an alignment is a power of two, up to {MAX_ALIGNMENT}"));
            }
            c.b.allocate("", bytes, alignment.max(8))
        }
        "stacksave" => c.b.save_stack(),
        _ => return c.source(0, r#type).map(|saved| c.b.restore_stack(saved)),
    };
    c.set(0, r#type, address)
}
