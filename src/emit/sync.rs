//! Barriers and fences.

use super::{Builder, DeviceOp, OperandKind, Result};
use crate::ir::llvm_dialect::AtomicOrdering;
use melior::ir::Attribute;

/// The threads that an atomic or a fence is coherent with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scope {
    /// The caller's subgroup.
    Subgroup,
    /// The caller's workgroup.
    Workgroup,
    /// The caller's cluster.
    Cluster,
    /// Every thread on this GPU.
    #[default]
    Device,
    /// The host and other GPUs too.
    System,
}

/// How an atomic or a fence orders other accesses, as in C++.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ordering {
    /// Not at all.
    #[default]
    Relaxed = 2,
    /// Later accesses stay after it.
    Acquire = 4,
    /// Earlier accesses stay before it.
    Release = 5,
    /// Both.
    AcquireRelease = 6,
    /// Both, and all threads agree on the order of such operations.
    SequentiallyConsistent = 7,
}

impl From<Ordering> for AtomicOrdering {
    fn from(ordering: Ordering) -> Self {
        match ordering {
            Ordering::Relaxed => Self::Monotonic,
            Ordering::Acquire => Self::Acquire,
            Ordering::Release => Self::Release,
            Ordering::AcquireRelease => Self::AcquireRelease,
            Ordering::SequentiallyConsistent => Self::SequentiallyConsistent,
        }
    }
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// Waits for every thread of the workgroup that has not exited. What they
    /// wrote before it, to shared or to global memory, the workgroup sees after it.
    /// In a [role](Self::with_roles) it is among the role's threads.
    #[doc(alias("__syncthreads"))]
    #[track_caller]
    pub fn barrier(&self) -> Result<()> {
        self.located(|b| {
            b.stay_convergent();
            if let Some(role) = b.role() {
                return b.barrier_of_role(role);
            }
            b.backend().barrier(b);
            Ok(())
        })
    }

    /// The same among the lanes of the subgroup.
    #[doc(alias("__syncwarp"))]
    #[track_caller]
    pub fn subgroup_barrier(&self) -> Result<()> {
        self.located(|b| {
            b.backend().subgroup_barrier(&b.among_members(DeviceOp::Subgroup)?);
            Ok(())
        })
    }

    /// The same among the workgroups of the cluster.
    #[doc(alias("cluster_sync"))]
    #[track_caller]
    pub fn cluster_barrier(&self) -> Result<()> {
        self.located(|b| {
            b.target().supports(DeviceOp::Clusters)?;
            b.stay_convergent();
            b.backend().cluster_barrier(b)
        })
    }

    /// Orders this thread's accesses as the threads of a scope see them.
    #[doc(alias("__threadfence", "__threadfence_block", "__threadfence_system"))]
    #[track_caller]
    pub fn fence(&self, scope: Scope, ordering: Ordering) -> Result<()> {
        self.located(|b| {
            if ordering == Ordering::Relaxed {
                return Err(OperandKind::Ordering.error(
                    "a fence",
                    "an ordering that acquires or releases",
                    "Relaxed",
                ));
            }
            b.check_scope(scope)?;
            b.plain_fence(scope, ordering);
            Ok(())
        })
    }

    /// Lets other subgroups run for a moment, in a loop that waits for one.
    #[doc(alias("__nanosleep"))]
    #[track_caller]
    pub fn sleep(&self) {
        let b = &self.here();
        b.backend().sleep(b);
    }

    pub(super) fn check_scope(&self, scope: Scope) -> Result<()> {
        if scope == Scope::Cluster { self.target().supports(DeviceOp::Clusters) } else { Ok(()) }
    }

    pub(super) fn plain_fence(&self, scope: Scope, ordering: Ordering) {
        self.op("llvm.fence", &[], None, &self.ordered(scope, &[("ordering", ordering)]));
    }

    /// The attributes for a scope and for orderings.
    pub(super) fn ordered(
        &self,
        scope: Scope,
        orderings: &[(&'static str, Ordering)],
    ) -> Vec<(&'static str, Attribute<'c>)> {
        let scope = self.backend().scope_name(scope).map(|name| ("syncscope", self.cx().string(name)));
        orderings
            .iter()
            .map(|&(name, ordering)| (name, AtomicOrdering::from(ordering).attribute(self.cx())))
            .chain(scope)
            .collect()
    }
}
