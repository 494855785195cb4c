//! What a user chooses besides the GPU: features, wave size and CUDA release.
//! All of it is kept in the target's fields, so that the attribute loses none.

use super::{
    Target,
    amd::{AmdSetting, AmdTargetId},
    database::Database,
    error::{TargetError, join},
    feature::Feature,
    limits::Extra,
    nvidia::NvidiaProcessor,
    platform::Api,
    version::{CudaVersion, PtxVersion},
};

/// The key in `wgp.extra` for the highest PTX version that code may use.
pub(super) const MAX_PTX: &str = "max_ptx";
const WAVE_SIZE: &str = "wavefrontsize";

/// What a feature decides, so that a later choice can replace an earlier one.
fn subject(feature: &str) -> &str {
    let name = feature.trim_start_matches(['+', '-']);
    let family = ["ptx", WAVE_SIZE, "spirv:"].into_iter().find(|family| name.starts_with(family));
    family.unwrap_or(name)
}

fn split(features: &str) -> impl Iterator<Item = &str> {
    features.split(',').map(str::trim).filter(|feature| !feature.is_empty())
}

fn is_in_release(sm: &NvidiaProcessor, cuda: CudaVersion) -> bool {
    sm.first_cuda.is_none_or(|first| first <= cuda) && sm.last_cuda.is_none_or(|last| cuda <= last)
}

impl Target {
    /// Adds features, separated by commas: LLVM's (`+ptx85`, `-xnack`) or, for a
    /// SPIR-V target, IREE's (`cap:Int64`). One replaces an earlier choice on the
    /// same subject. A `+ptxNN` given here is exact: code that needs more is refused.
    pub fn with_features(self, features: &str) -> Result<Self, TargetError> {
        let lowercase = features.to_lowercase();
        let added: Vec<&str> = split(if self.is_spirv() { features } else { &lowercase }).collect();
        for (index, feature) in added.iter().enumerate() {
            if let Some(other) =
                added[..index].iter().find(|f| subject(f) == subject(feature) && *f != feature)
            {
                let [one, another] = [other, feature].map(|it| it.trim_start_matches(['+', '-']));
                let cancels = other.starts_with('-') != feature.starts_with('-') && one != another;
                if !cancels {
                    return Err(self.refuse(feature, format!("it contradicts `{other}`; keep one")));
                }
            }
            if feature.starts_with("spirv:") && !self.is_spirv() {
                return Err(self.refuse(feature, "ask for its Vulkan form first"));
            }
        }
        let pin = added.iter().find_map(|feature| PtxVersion::from_feature(feature));
        if let (Some(pin), Some(limit)) = (pin, self.recorded_max_ptx().filter(|limit| pin > Some(*limit))) {
            let by = "the CUDA release".into();
            return Err(TargetError::Ptx { what: pin.feature(), needed: pin, allowed: limit, by });
        }

        let replaced = |old: &str| added.iter().any(|new| subject(new) == subject(old));
        let mut all: Vec<&str> = self.feature_list().filter(|old| !replaced(old)).collect();
        for feature in &added {
            if !all.contains(feature) {
                all.push(feature);
            }
        }
        let all = all.join(",");
        let target = self.changed(|fields| {
            fields.features = all;
            fields.wgp.mma.retain(|mma| pin.is_none_or(|pin| mma.min_ptx() <= Some(pin)));
        })?;
        // A pin that equals the default would read as no pin at all.
        match pin.filter(|&pin| Some(pin) == target.default_ptx()) {
            Some(pin) => target.limited_to(pin)?.marked_as_pinned(),
            None => Ok(target),
        }
    }

    /// Chooses the subgroup size, on a processor that runs at more than one.
    #[doc(alias("wave32", "wave64"))]
    pub fn with_subgroup_size(self, size: u32) -> Result<Self, TargetError> {
        self.check_subgroup_size(size)?;
        match (self.api(), self.wgp().subgroup_size_choices.len()) {
            (_, 1) => Ok(self),
            (Api::Hip, _) => self.with_features(&format!("+{WAVE_SIZE}{size}")),
            _ => self.changed(|fields| fields.wgp.subgroup_size_choices = vec![size]),
        }
    }

    /// Keeps to what a CUDA toolkit or driver accepts. Matrix instructions that
    /// need a newer one leave the list. A product gets the name that the release has for its
    /// architecture: Thor is sm_101a in CUDA 12 and sm_110a from CUDA 13.
    pub fn with_cuda(self, cuda: CudaVersion) -> Result<Self, TargetError> {
        let Some(sm) = self.nvidia().filter(|_| self.api() == Api::Cuda) else {
            return Err(self.refuse(&format!("CUDA {cuda}"), "it is no CUDA target"));
        };
        let limit = cuda.max_ptx().ok_or_else(|| {
            let releases = join(CudaVersion::all(), ", ");
            TargetError::syntax(&cuda.to_string(), format!("a CUDA release: {releases}"))
        })?;
        if !is_in_release(sm, cuda) {
            let other = self.other_arch_name().and_then(|name| Database::processor(name)?.nvidia.as_ref());
            let other = other.filter(|other| is_in_release(other, cuda));
            if let Some(other) = other.filter(|_| self.chip().is_some()) {
                return self.renamed(&other.name)?.limited_to_release(cuda, limit);
            }
            let supported = match (sm.first_cuda, sm.last_cuda) {
                (Some(first), Some(last)) => format!("CUDA {first} to {last}"),
                (Some(first), None) => format!("CUDA {first} or later"),
                (None, last) => format!("CUDA {} or earlier", last.unwrap_or(cuda)),
            };
            let other = other.map(|other| format!("its other name {}, or ", other.name));
            let supported = other.unwrap_or_default() + &supported;
            return Err(TargetError::Cuda { arch: sm.name.clone(), cuda, supported });
        }
        self.limited_to_release(cuda, limit)
    }

    /// The default PTX version belongs to the old name, and one that the user chose stays.
    fn renamed(self, arch: &str) -> Result<Self, TargetError> {
        let pin = self.max_ptx().filter(|&max| Some(max) == self.ptx());
        let features = join(self.feature_list().filter(|f| subject(f) != "ptx"), ",");
        let target = self.changed(|fields| (fields.arch, fields.features) = (arch.into(), features))?;
        match pin {
            Some(pin) => target.with_features(&pin.feature()),
            None => Ok(target.with_default_ptx()),
        }
    }

    /// Like `with_cuda` for a driver, which runs architectures that its toolkit has dropped.
    pub(crate) fn limited_to_release(
        self,
        cuda: CudaVersion,
        limit: PtxVersion,
    ) -> Result<Self, TargetError> {
        match self.max_ptx().filter(|&max| Some(max) == self.ptx()) {
            Some(pin) if pin > limit => Err(TargetError::Ptx {
                what: pin.feature(),
                needed: pin,
                allowed: limit,
                by: format!("CUDA {cuda}"),
            }),
            Some(_) => self.pinned_within(cuda),
            None => Ok(self.limited_to(limit)?.with_default_ptx()),
        }
    }

    /// The subgroup size that kernels are compiled for.
    #[doc(alias("warpSize", "wavefront"))]
    pub fn subgroup_size(&self) -> u32 {
        self.chosen_wave_size.unwrap_or(self.wgp().subgroup_size_choices[0])
    }

    /// The PTX version in the features. Code uses a higher one only if its instructions need it.
    pub fn ptx(&self) -> Option<PtxVersion> {
        self.feature_list().find_map(PtxVersion::from_feature)
    }

    /// The highest PTX version that code may use, if the user set one.
    pub fn max_ptx(&self) -> Option<PtxVersion> {
        self.ptx().filter(|&ptx| Some(ptx) != self.default_ptx()).or(self.recorded_max_ptx())
    }

    /// Refuses `what` if the user's choices rule out the PTX version that it needs.
    pub fn check_ptx(&self, what: &str, needed: PtxVersion) -> Result<(), TargetError> {
        match self.max_ptx() {
            Some(allowed) if needed > allowed => Err(TargetError::Ptx {
                what: format!("{what} on {self}"),
                needed,
                allowed,
                by: "the target's features or CUDA release".into(),
            }),
            _ => Ok(()),
        }
    }

    /// What code assumes about `xnack`.
    pub fn xnack(&self) -> AmdSetting {
        self.setting(Feature::Xnack)
    }

    /// What code assumes about `sramecc`.
    pub fn sramecc(&self) -> AmdSetting {
        self.setting(Feature::Sramecc)
    }

    /// The target ID of an AMD target.
    pub fn target_id(&self) -> Option<AmdTargetId> {
        Some(AmdTargetId { processor: Some(self.amd()?), xnack: self.xnack(), sramecc: self.sramecc() })
    }

    pub(crate) fn feature_list(&self) -> impl Iterator<Item = &str> {
        split(self.features())
    }

    pub(super) fn with_default_ptx(mut self) -> Self {
        if let Some(ptx) = self.default_ptx() {
            let feature = ptx.feature();
            let others = self.feature_list().filter(|feature| subject(feature) != "ptx");
            let features = join([feature.as_str()].into_iter().chain(others), ",");
            std::sync::Arc::make_mut(&mut self.fields).features = features;
        }
        self
    }

    pub(super) fn check_features(&self) -> Result<(), TargetError> {
        if self.wgp().extra.contains_key(MAX_PTX) && self.recorded_max_ptx().is_none() {
            return Err(TargetError::Invalid(format!("`{MAX_PTX}` must be a version such as \"8.4\"")));
        }
        if self.api() == Api::Cuda {
            self.nvidia().map_or(Ok(()), |sm| self.check_ptx("the architecture", sm.min_ptx))?;
        }
        if let (Api::Cuda | Api::Hip, Some(processor)) = (self.api(), self.processor) {
            let sizes = &processor.subgroup_sizes;
            if let Some(size) = self.wgp().subgroup_size_choices.iter().find(|s| !sizes.contains(s)) {
                return Err(TargetError::Invalid(format!("{} has no subgroup size {size}", self.arch())));
            }
        }
        self.chosen_wave_size.map_or(Ok(()), |size| self.check_subgroup_size(size))?;
        self.feature_list().try_for_each(|feature| self.check_feature(feature))
    }

    fn check_feature(&self, feature: &str) -> Result<(), TargetError> {
        let word = |text: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        };
        if self.is_spirv() {
            return match feature.split_once(':') {
                Some(("spirv" | "cap" | "ext", name)) if word(name) => Ok(()),
                _ => Err(TargetError::syntax(feature, "spirv:vX.Y, cap:NAME or ext:NAME")),
            };
        }
        if !feature.strip_prefix(['+', '-']).is_some_and(word) {
            return Err(TargetError::syntax(feature, "a feature that starts with + or -"));
        }
        let reason = match subject(feature) {
            name if name.starts_with("sm_") => "it is an architecture; name it as the target",
            "ptx" if self.api() != Api::Cuda => "it is no CUDA target",
            "ptx" if PtxVersion::from_feature(feature).is_none() => "write a version such as +ptx84",
            "xnack" if !self.has(Feature::Xnack) => "the processor has no xnack; leave it out",
            "sramecc" if !self.has(Feature::Sramecc) => "the processor has no sramecc; leave it out",
            WAVE_SIZE if self.api() != Api::Hip => "it is no AMD target",
            WAVE_SIZE if !feature.ends_with("32") && !feature.ends_with("64") => "a wave has 32 or 64 lanes",
            _ => return Ok(()),
        };
        Err(self.refuse(feature, reason))
    }

    fn check_subgroup_size(&self, size: u32) -> Result<(), TargetError> {
        let choices = &self.wgp().subgroup_size_choices;
        match choices.contains(&size) {
            true => Ok(()),
            false => {
                Err(TargetError::SubgroupSize { target: self.to_string(), size, choices: choices.clone() })
            }
        }
    }

    pub(super) fn wave_size_in_features(&self) -> Option<u32> {
        self.feature_list().find_map(|feature| match feature {
            "+wavefrontsize32" | "-wavefrontsize64" => Some(32),
            "+wavefrontsize64" | "-wavefrontsize32" => Some(64),
            _ => None,
        })
    }

    /// The lowest version that covers the architecture and every instruction that IREE is told of.
    fn default_ptx(&self) -> Option<PtxVersion> {
        let sm = self.nvidia().filter(|_| !self.is_spirv())?;
        let exported = self.wgp().mma.iter().filter(|mma| mma.is_known_to_iree());
        exported.filter_map(|mma| mma.min_ptx()).chain([sm.min_ptx]).max()
    }

    fn recorded_max_ptx(&self) -> Option<PtxVersion> {
        self.recorded(MAX_PTX)
    }

    fn limited_to(self, limit: PtxVersion) -> Result<Self, TargetError> {
        let over_limit = |feature: &&str| PtxVersion::from_feature(feature) > Some(limit);
        let features = join(self.feature_list().filter(|f| !over_limit(f)), ",");
        self.changed(|fields| {
            fields.features = features;
            fields.wgp.mma.retain(|mma| mma.min_ptx() <= Some(limit));
            fields.wgp.extra.insert(MAX_PTX.into(), Extra::String(limit.to_string()));
        })
    }

    fn setting(&self, feature: Feature) -> AmdSetting {
        if !self.has(feature) {
            return AmdSetting::Unsupported;
        }
        let name = feature.to_string();
        match self.feature_list().filter(|feature| subject(feature) == name).last() {
            Some(feature) if feature.starts_with('+') => AmdSetting::On,
            Some(_) => AmdSetting::Off,
            None => AmdSetting::Any,
        }
    }

    fn refuse(&self, feature: &str, reason: impl Into<String>) -> TargetError {
        TargetError::Feature { target: self.to_string(), feature: feature.into(), reason: reason.into() }
    }
}
