//! A target as the attributes of upstream's dialects.

use super::{AttrError, TargetAttr, ffi, spirv, text_of};
use crate::{
    ffi::string_ref,
    ir::{Cx, Dialect},
    target::{Api, Target, join},
};
use melior::{
    Context,
    ir::{Attribute, AttributeLike, attribute::ArrayAttribute},
};
use std::mem::MaybeUninit;

/// An attribute that can describe a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[non_exhaustive]
pub enum AttrForm {
    /// `#gputarget.target`.
    Native,
    /// `#nvvm.target`, for a CUDA target.
    Nvvm,
    /// `#rocdl.target`, for a HIP target.
    Rocdl,
    /// `#spirv.target_env`, for a Vulkan, Metal or WebGPU target.
    Spirv,
}

impl Target {
    /// The target as an attribute. For IREE's, see [`TargetAttr::to_iree`].
    pub fn to_attribute<'c>(&self, context: &'c Context, form: AttrForm) -> Result<Attribute<'c>, AttrError> {
        self.attribute_in(Cx::new(context), form)
    }

    /// The target of a `#gputarget.target`, an `#nvvm.target` or a `#rocdl.target`, or of a `gpu.module`'s list
    /// with one of them. Of upstream's it reads the chip, the features and an explicit wave size.
    pub fn from_attribute(attribute: Attribute) -> Result<Self, AttrError> {
        let only = ArrayAttribute::try_from(attribute).ok().filter(|list| list.len() == 1);
        let attribute = only.and_then(|list| list.element(0).ok()).unwrap_or(attribute);
        if let Ok(own) = TargetAttr::try_from(attribute) {
            return Ok(own.to_target()?);
        }
        let fields =
            upstream_fields(attribute).ok_or_else(|| AttrError::NotOneTarget(attribute.to_string()))?;
        let mut target: Self = text_of(attribute, fields.chip).parse()?;
        if fields.says_wave64 {
            target = target.with_subgroup_size(64)?;
        }
        match text_of(attribute, fields.features) {
            "" => Ok(target),
            features => Ok(target.with_features(features)?),
        }
    }

    pub(crate) fn attribute_in<'c>(&self, cx: Cx<'c>, form: AttrForm) -> Result<Attribute<'c>, AttrError> {
        let refuse = |advice| Err(AttrError::Form { target: self.to_string(), form, advice });
        let spirv = |api| Ok(spirv::target_env(cx, self, api)?);
        match (form, self.api()) {
            (AttrForm::Native, _) => TargetAttr::build(cx, self).map(Into::into),
            (_, Api::Cuda) if !self.arch().starts_with("sm_") => {
                refuse("its `arch` is no vendor's: NVIDIA's start with `sm_`, and AMD's with `gfx`")
            }
            (AttrForm::Nvvm, Api::Cuda) => Ok(nvvm_target(cx, self.arch(), &self.llvm_features())),
            (AttrForm::Rocdl, Api::Hip) => {
                Ok(rocdl_target(cx, self.arch(), &self.llvm_features(), self.subgroup_size()))
            }
            (AttrForm::Spirv, Api::Vulkan) => spirv("Vulkan"),
            (AttrForm::Spirv, Api::Metal) => spirv("Metal"),
            (AttrForm::Spirv, Api::WebGpu) => spirv("WebGPU"),
            (AttrForm::Spirv, Api::Cuda | Api::Hip) => refuse("ask for its Vulkan form, with `--api vulkan`"),
            (_, Api::Cuda) => refuse("use the nvvm form"),
            (_, Api::Hip) => refuse("use the rocdl form"),
            (_, Api::Vulkan | Api::Metal | Api::WebGpu) => refuse("use the spirv form"),
        }
    }

    /// The features with the wave size spelled out, where the processor has a choice.
    pub(crate) fn llvm_features(&self) -> String {
        let others = self.feature_list().filter(|feature| !feature.contains("wavefrontsize"));
        let has_choice = self.amd().is_some_and(|processor| processor.generation() >= 10);
        let wave = has_choice.then(|| format!("+wavefrontsize{}", self.subgroup_size()));
        join(others.chain(wave.as_deref()), ",")
    }
}

fn nvvm_target<'c>(cx: Cx<'c>, chip: &str, features: &str) -> Attribute<'c> {
    cx.load(Dialect::Nvvm);
    // SAFETY: the dialect is loaded, and the call copies the strings.
    unsafe {
        Attribute::from_raw(ffi::gputargetNvvmTargetGet(cx.raw(), string_ref(chip), string_ref(features)))
    }
}

fn rocdl_target<'c>(cx: Cx<'c>, chip: &str, features: &str, wave_size: u32) -> Attribute<'c> {
    cx.load(Dialect::Rocdl);
    let (chip, features) = (string_ref(chip), string_ref(features));
    // SAFETY: the dialect is loaded, and the call copies the strings.
    unsafe { Attribute::from_raw(ffi::gputargetRocdlTargetGet(cx.raw(), chip, features, wave_size == 32)) }
}

fn upstream_fields(attribute: Attribute) -> Option<ffi::UpstreamFields> {
    let mut fields = MaybeUninit::uninit();
    // SAFETY: the attribute is alive, and the call sets every field if it returns true.
    unsafe { ffi::gputargetUpstreamFields(attribute.to_raw(), &mut fields).then(|| fields.assume_init()) }
}
