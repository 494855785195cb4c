//! The scopes and orderings of LLVM's atomics, which its NVPTX back end drops.

use crate::{
    emit::{
        AtomicOptions, Builder, DeviceOp, FloatAtomics, OperandKind, Ordering, Result, Scope,
        backend::BACKENDS, lowering::Replacement,
    },
    ir::{
        Op, OpExt,
        llvm_dialect::{AtomicOrdering, ORDERINGS},
    },
};
use melior::ir::operation::OperationLike;

/// NVPTX makes every `atomicrmw` relaxed and of device scope. Before sm_70 it orders no other access either.
pub fn rewrite<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Op<'c, 'a>) -> Replacement<'c, 'a> {
    let (ordering, scope) = (ordering_of(op)?, scope_of(b, op)?);
    let options = AtomicOptions::new(scope, ordering).with_floats(FloatAtomics::Hardware);
    Ok(match op.kind() {
        "llvm.atomicrmw" if ordering != Ordering::Relaxed || scope == Scope::System => {
            Some(vec![b.repeat_atomic(op, options)?])
        }
        _ if ordering == Ordering::Relaxed || b.backend().has_ordered_atomics(b.target()) => None,
        _ => Some(b.repeat_between_fences(op, options)?.results().map(Into::into).collect()),
    })
}

fn scope_of(b: &Builder, op: Op) -> Result<Scope> {
    let is_within_device = |name: &str| {
        // AMD's weaker form orders only the access's own address space.
        let name = name.strip_suffix("-one-as").unwrap_or(name);
        let scopes = [Scope::Subgroup, Scope::Workgroup, Scope::Device];
        BACKENDS.iter().any(|backend| scopes.iter().any(|&scope| backend.scope_name(scope) == Some(name)))
    };
    Ok(match op.text("syncscope").as_deref() {
        None | Some("" | "one-as")
            if op.kind() == "llvm.atomicrmw" && b.target().supports(DeviceOp::SystemAtomics).is_err() =>
        {
            Scope::Device
        }
        None | Some("" | "one-as") => Scope::System,
        Some("singlethread" | "singlethread-one-as" | "block") => Scope::Workgroup,
        Some("cluster") => Scope::Cluster,
        // The device covers these in any vendor's spelling.
        Some(name) if is_within_device(name) => Scope::Device,
        Some(name) => {
            let expected = "no `syncscope`, or one of singlethread, block, cluster and device";
            return Err(OperandKind::Attribute.error("an atomic access", expected, format!("`{name}`")));
        }
    })
}

/// The least ordering that covers a swap's success and its failure.
fn ordering_of(op: Op) -> Result<Ordering> {
    use Ordering::*;
    let stated = ORDERINGS.into_iter().map(|name| op.optional_case::<AtomicOrdering>(name));
    let stated = stated.collect::<Result<Vec<_>, _>>()?;
    let has = |ordering: Ordering| stated.contains(&Some(ordering.into()));
    Ok(match (has(Acquire) || has(AcquireRelease), has(Release) || has(AcquireRelease)) {
        _ if has(SequentiallyConsistent) => SequentiallyConsistent,
        (true, true) => AcquireRelease,
        (true, false) => Acquire,
        (false, true) => Release,
        (false, false) => Relaxed,
    })
}
