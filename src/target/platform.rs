//! Vendors, their APIs, and how far code carries from one target to another.

use serde::{Deserialize, Serialize};

/// Who makes a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Vendor {
    /// NVIDIA.
    #[strum(to_string = "NVIDIA")]
    Nvidia,
    /// AMD.
    #[strum(to_string = "AMD")]
    Amd,
    /// Apple.
    Apple,
    /// Arm.
    Arm,
    /// Qualcomm.
    Qualcomm,
    /// Broadcom.
    Broadcom,
    /// A software device, a profile, or an architecture that the database lacks.
    #[strum(to_string = "other")]
    Other,
}

/// The interface through which kernels reach the device.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[non_exhaustive]
pub enum Api {
    /// PTX and cubins.
    Cuda,
    /// AMD code objects.
    Hip,
    /// SPIR-V.
    Vulkan,
    /// SPIR-V, to be translated to the Metal Shading Language.
    Metal,
    /// SPIR-V, to be translated to WGSL.
    WebGpu,
}

/// Whether code built for one target runs on another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Compatibility {
    /// The binary loads as it is.
    Binary,
    /// The cubin does not load, but the driver can compile the PTX.
    Ptx,
    /// It must be built again.
    None,
}
