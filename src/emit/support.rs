//! Which targets can do what.

use super::{EmitError, Emitter, Result, backend};
use crate::target::{Database, Mma, Target};

/// A group of operations that some targets lack. Every other operation works everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[non_exhaustive]
pub enum DeviceOp {
    /// Shuffles, and reductions and scans among arbitrary lanes.
    #[strum(to_string = "subgroup shuffles")]
    Shuffle,
    /// Ballots, votes, broadcasts, the subgroup barrier, and reductions and scans among leading lanes.
    #[strum(to_string = "subgroup operations")]
    Subgroup,
    /// Any subgroup operation with [`Lanes::Active`](super::Lanes::Active).
    #[strum(to_string = "operations among the active lanes")]
    ActiveLanes,
    /// Cluster ids, the cluster barrier and the cluster scope.
    #[strum(to_string = "clusters")]
    Clusters,
    /// Atomics with [`Scope::System`](super::Scope::System).
    #[strum(to_string = "atomics of system scope")]
    SystemAtomics,
    /// One matrix instruction.
    #[strum(to_string = "{0}")]
    Matrix(Mma),
}

impl Target {
    /// Gives the error that emitting an operation would give, so that a pass can ask first.
    pub fn supports(&self, operation: DeviceOp) -> Result<(), EmitError> {
        let needs = backend::for_target(self)?.needs(self, operation);
        let refuse = |advice: String| Err(EmitError::unsupported(operation, self, advice));
        if let Some(feature) = needs.feature.filter(|&feature| !self.has(feature)) {
            let mut vendors =
                [self.vendor()].into_iter().chain(backend::BACKENDS.map(|other| other.names().vendor));
            return refuse(match vendors.find_map(|vendor| Database::oldest_with(vendor, feature)) {
                Some(oldest) => format!("the oldest architecture that does is {oldest}"),
                None => "no architecture that `gputarget list` shows does".into(),
            });
        }
        if let Some(reason) = needs.refusal {
            return refuse(reason.into());
        }
        if let Some(ptx) = needs.ptx.filter(|_| self.max_ptx().is_some()) {
            self.check_ptx(&operation.to_string(), ptx)?;
        }
        match operation {
            DeviceOp::Matrix(mma) => Ok(self.check_mma(mma)?),
            _ => Ok(()),
        }
    }
}

impl Emitter<'_, '_> {
    /// Refuses the other vendor's operations and intrinsics.
    pub(crate) fn check_vendor(&self, name: &str) -> Result<()> {
        let owns = |backend: &dyn backend::Backend| {
            backend.names().prefixes.iter().any(|prefix| name.starts_with(prefix))
        };
        if backend::BACKENDS.into_iter().any(owns) && !owns(self.backend) {
            let advice = format!("`{name}` belongs to the other vendor; use a portable operation");
            return Err(EmitError::unsupported(format!("`{name}`"), &self.target, advice));
        }
        Ok(())
    }
}
