//! Telling a `+ptxNN` of the user's own from the limit of a CUDA release. The first fixes the
//! version that is written; the second also rules out the cubins of later releases.

use super::{
    Target,
    error::TargetError,
    limits::Extra,
    options::MAX_PTX,
    version::{CudaVersion, PtxVersion},
};

/// The key in `wgp.extra` that marks a pin which equals the default version.
const EXACT_PTX: &str = "exact_ptx";
/// The key for the CUDA release of a target that has a pin too.
const MAX_CUDA: &str = "max_cuda";

impl Target {
    /// The version that the user asked for by its feature.
    pub(crate) fn pinned_ptx(&self) -> Option<PtxVersion> {
        let is_pin = |&ptx: &PtxVersion| {
            self.max_ptx() == Some(ptx)
                && (self.wgp().extra.contains_key(EXACT_PTX) || self.recorded(MAX_PTX) != Some(ptx))
        };
        self.ptx().filter(is_pin)
    }

    /// The newest CUDA release that the user's choice of one allows.
    #[cfg(feature = "mlir")]
    pub(crate) fn max_cuda(&self) -> Option<CudaVersion> {
        let limit =
            self.recorded::<PtxVersion>(MAX_PTX).filter(|_| !self.wgp().extra.contains_key(EXACT_PTX));
        let by_limit = limit.and_then(|limit| CudaVersion::all().rfind(|cuda| cuda.max_ptx() <= Some(limit)));
        self.recorded(MAX_CUDA).into_iter().chain(by_limit).min()
    }

    pub(super) fn marked_as_pinned(self) -> Result<Self, TargetError> {
        self.with_extra(EXACT_PTX, Extra::Bool(true))
    }

    pub(super) fn pinned_within(self, cuda: CudaVersion) -> Result<Self, TargetError> {
        match self.pinned_ptx() {
            Some(_) => self.with_extra(MAX_CUDA, Extra::String(cuda.to_string())),
            None => Ok(self),
        }
    }

    pub(super) fn recorded<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        match self.wgp().extra.get(key)? {
            Extra::String(version) => version.parse().ok(),
            _ => None,
        }
    }

    fn with_extra(self, key: &str, value: Extra) -> Result<Self, TargetError> {
        self.changed(|fields| _ = fields.wgp.extra.insert(key.into(), value))
    }
}
