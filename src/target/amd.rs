//! AMD's processors and target IDs.

use super::{database::Database, error::TargetError, feature::Feature, layer::layered};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

layered! {
    /// The facts of one `gfx` processor.
    pub struct AmdProcessor / AmdLayer {
        /// LLVM's name for it, such as `gfx942` or `gfx11-generic`.
        pub name: String,
        /// Major, minor and stepping. A generic target has those that its device libraries assume.
        pub isa_version: [u8; 3],
        /// The processors that a generic target covers; empty for any other.
        pub covers: Vec<String> = Vec::new(),
        /// The SIMD units of the CU or WGP that a workgroup runs on.
        pub simds: u32,
        /// The most resident waves on one SIMD unit.
        pub max_waves_per_simd: u32,
        /// The most resident workgroups of more than one wave.
        pub max_workgroups: u32,
        /// The scalar registers of one SIMD unit.
        pub total_sgprs: u32,
        /// The scalar registers that one wave can name.
        pub addressable_sgprs: u32,
        /// Scalar registers are allocated in multiples of this.
        pub sgpr_granule: u32,
        /// The most scalar registers that allow the most waves, one wave fewer, and so on.
        pub(crate) sgpr_steps: Vec<u32> = Vec::new(),
        /// The vector registers of one SIMD unit, at 64 lanes each.
        pub(crate) total_vgprs: u32,
        /// The allocation granule of vector registers, at 64 lanes each.
        pub(crate) vgpr_granule: u32,
        /// The vector registers that one wave can name, with accumulation registers in a unified file.
        pub addressable_vgprs: u32,
        /// The local data share of one CU or WGP.
        pub lds_bytes: u32,
        /// The local data share is allocated in multiples of this.
        pub lds_granule: u32,
        /// The banks of the local data share as LLVM counts them, per CU.
        pub lds_banks: u32,
        /// The width of `num_records` in a buffer resource.
        pub buffer_record_bits: u32,
        /// The vector L1 cache.
        pub l1_cache: Option<L1Cache> = None,
    }
}

/// The geometry of an L1 cache, for choosing a padding that spreads rows over its sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct L1Cache {
    /// The size of a line.
    pub line_bytes: u32,
    /// How many sets it has.
    pub sets: u32,
}

impl AmdProcessor {
    /// The generation: 9 for gfx942, 11 for gfx11-generic.
    pub fn generation(&self) -> u8 {
        self.isa_version[0]
    }

    /// Whether its code runs on several processors.
    pub fn is_generic(&self) -> bool {
        !self.covers.is_empty()
    }

    /// The ISA version as the device libraries read it: 9402 for gfx942.
    pub fn isa_number(&self) -> u32 {
        let [major, minor, stepping] = self.isa_version.map(u32::from);
        major * 1000 + minor * 100 + stepping
    }

    /// The vector registers of one SIMD unit at a wave size.
    pub fn total_vgprs(&self, wave_size: u32) -> u32 {
        self.total_vgprs * Self::registers_per_wide_register(wave_size)
    }

    /// Vector registers are allocated in multiples of this at a wave size.
    pub fn vgpr_granule(&self, wave_size: u32) -> u32 {
        self.vgpr_granule * Self::registers_per_wide_register(wave_size)
    }

    fn registers_per_wide_register(wave_size: u32) -> u32 {
        if wave_size == 32 { 2 } else { 1 }
    }
}

/// What code assumes about `xnack` or `sramecc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[allow(clippy::exhaustive_enums, reason = "the code object format has these four")]
pub enum AmdSetting {
    /// The processor lacks it.
    Unsupported,
    /// The code runs either way.
    Any,
    /// The code needs it off.
    Off,
    /// The code needs it on.
    On,
}

impl AmdSetting {
    /// The `+` or `-` of a setting that was chosen.
    pub(crate) fn sign(self) -> Option<char> {
        match self {
            Self::On => Some('+'),
            Self::Off => Some('-'),
            Self::Unsupported | Self::Any => None,
        }
    }

    pub(crate) fn accepts(self, device: Self) -> bool {
        self.sign().is_none() || device.sign().is_none() || self == device
    }
}

/// A processor name, a bare triple, or a target ID such as
/// `amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct AmdTargetId {
    /// The processor. A bare triple names none.
    pub processor: Option<&'static AmdProcessor>,
    /// The `xnack` setting.
    pub xnack: AmdSetting,
    /// The `sramecc` setting.
    pub sramecc: AmdSetting,
}

impl AmdTargetId {
    /// Chooses between a pass's `arch` option and the deprecated option that it
    /// replaced: the old one counts while `arch` is empty or `invalid`.
    pub fn resolve_option<'a>(arch: &'a str, deprecated: &'a str) -> &'a str {
        let unset = arch.is_empty() || arch == "invalid";
        if unset && !deprecated.is_empty() { deprecated } else { arch }
    }
}

impl FromStr for AmdTargetId {
    type Err = TargetError;

    fn from_str(text: &str) -> Result<Self, TargetError> {
        if strip_triple(text) == Some("") {
            let any = AmdSetting::Any;
            return Ok(Self { processor: None, xnack: any, sramecc: any });
        }
        let id = Database::builtin().get(text)?.target_id();
        id.ok_or_else(|| TargetError::syntax(text, "an AMD processor, triple or target ID"))
    }
}

impl fmt::Display for AmdTargetId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.processor.map_or("amdgcn-amd-amdhsa", |processor| &processor.name))?;
        for (feature, setting) in [(Feature::Sramecc, self.sramecc), (Feature::Xnack, self.xnack)] {
            if let Some(sign) = setting.sign() {
                write!(f, ":{feature}{sign}")?;
            }
        }
        Ok(())
    }
}

/// What follows the triple, if the text starts with one for the HSA runtime.
pub(crate) fn strip_triple(text: &str) -> Option<&str> {
    let mut parts = text.trim().splitn(5, '-');
    let allowed: [&[&str]; 4] = [&["amdgcn"], &["amd", "unknown", ""], &["amdhsa"], &["", "unknown"]];
    for (words, part) in allowed.iter().zip(&mut parts) {
        words.iter().find(|word| word.eq_ignore_ascii_case(part))?;
    }
    Some(parts.next().unwrap_or_default())
}

/// Turns `xnack-` into the LLVM feature `-xnack`.
pub(crate) fn setting_to_feature(setting: &str) -> Result<String, TargetError> {
    let setting = setting.trim().to_lowercase();
    match setting.split_at_checked(setting.len().saturating_sub(1)) {
        Some((name @ ("xnack" | "sramecc"), sign @ ("+" | "-"))) => Ok(format!("{sign}{name}")),
        _ => Err(TargetError::syntax(&setting, "xnack+, xnack-, sramecc+ or sramecc- after the colon")),
    }
}
