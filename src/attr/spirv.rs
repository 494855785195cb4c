//! A target as `#spirv.target_env`.

use super::ffi::{self, CooperativeMatrix};
use crate::{
    ffi::{Slice, string_ref},
    ir::{Cx, Diagnostics, Dialect},
    target::{
        ComputeTypes, DotProductOps, ElementType, Mma, Operand, StorageWidths, SubgroupOps, Target, Vendor,
    },
};
use melior::ir::{Attribute, TypeLike};
use std::collections::BTreeSet;

/// `api` is SPIR-V's name for the target's. It fails if MLIR does not know a feature.
pub fn target_env<'c>(cx: Cx<'c>, target: &Target, api: &str) -> Result<Attribute<'c>, Diagnostics> {
    let wgp = target.wgp();
    let named =
        |prefix: &'static str| target.feature_list().filter_map(move |feature| feature.strip_prefix(prefix));
    let version = named("spirv:").last().unwrap_or("v1.0");
    // IREE lists this addressing model among the capabilities.
    let mut capabilities: BTreeSet<&str> =
        named("cap:").filter(|name| *name != "PhysicalStorageBuffer64").collect();
    let mut extensions: BTreeSet<&str> = named("ext:").collect();
    let matrices: Vec<_> = wgp.mma.iter().filter_map(|&mma| cooperative_matrix(cx, mma)).collect();

    let offers: [(bool, &[&str], &[&str]); 11] = [
        (wgp.compute.contains(ComputeTypes::FP64), &["Float64"], &[]),
        (wgp.compute.contains(ComputeTypes::FP16), &["Float16"], &[]),
        (wgp.compute.contains(ComputeTypes::INT64), &["Int64"], &[]),
        (wgp.compute.contains(ComputeTypes::INT16), &["Int16"], &[]),
        (wgp.compute.contains(ComputeTypes::INT8), &["Int8"], &[]),
        (wgp.storage.contains(StorageWidths::B16), &["StorageBuffer16BitAccess"], &["SPV_KHR_16bit_storage"]),
        (wgp.storage.contains(StorageWidths::B8), &["StorageBuffer8BitAccess"], &["SPV_KHR_8bit_storage"]),
        (
            wgp.subgroup.contains(SubgroupOps::SHUFFLE),
            &["GroupNonUniformShuffle", "GroupNonUniformShuffleRelative"],
            &[],
        ),
        (wgp.subgroup.contains(SubgroupOps::ARITHMETIC), &["GroupNonUniformArithmetic"], &[]),
        (
            wgp.dot.contains(DotProductOps::DP4XI8TOI32),
            &["DotProduct", "DotProductInput4x8BitPacked"],
            &["SPV_KHR_integer_dot_product"],
        ),
        (!matrices.is_empty(), &["CooperativeMatrixKHR"], &["SPV_KHR_cooperative_matrix"]),
    ];
    for (_, more_capabilities, more_extensions) in offers.into_iter().filter(|offer| offer.0) {
        capabilities.extend(more_capabilities);
        extensions.extend(more_extensions);
    }

    let [capabilities, extensions] =
        [capabilities, extensions].map(|names| names.into_iter().map(string_ref).collect::<Vec<_>>());
    let sizes = || wgp.subgroup_size_choices.iter().copied();
    let fields = ffi::SpirvFields {
        version: string_ref(version),
        api: string_ref(api),
        vendor: string_ref(vendor_name(target.vendor())),
        capabilities: Slice::new(&capabilities),
        extensions: Slice::new(&extensions),
        matrices: Slice::new(&matrices),
        memory: wgp.max_workgroup_memory_bytes,
        threads: wgp.max_thread_count_per_workgroup,
        sizes: wgp.max_workgroup_sizes,
        subgroup_size: target.subgroup_size(),
        min_subgroup_size: sizes().fold(u32::MAX, u32::min),
        max_subgroup_size: sizes().fold(0, u32::max),
    };
    cx.load(Dialect::Spirv);
    // SAFETY: the dialect is loaded, and all that the fields point to outlives the call.
    cx.capture(|| unsafe { Attribute::from_option_raw(ffi::gputargetSpirvTargetGet(cx.raw(), &fields)) })
}

fn vendor_name(vendor: Vendor) -> &'static str {
    match vendor {
        Vendor::Nvidia => "NVIDIA",
        Vendor::Amd => "AMD",
        Vendor::Apple => "Apple",
        Vendor::Arm => "ARM",
        Vendor::Qualcomm => "Qualcomm",
        Vendor::Broadcom | Vendor::Other => "",
    }
}

/// The instructions that `VK_KHR_cooperative_matrix` can express without further extensions.
fn cooperative_matrix(cx: Cx, mma: Mma) -> Option<CooperativeMatrix> {
    let shape = mma.shape();
    let is_plain = shape.batch == 1
        && mma.is_known_to_iree()
        && matches!(mma.element_type(Operand::A), ElementType::F16 | ElementType::I8);
    is_plain.then(|| CooperativeMatrix {
        shape: [shape.m, shape.n, shape.k],
        types: [Operand::A, Operand::B, Operand::C]
            .map(|operand| cx.element(mma.element_type(operand)).to_raw()),
    })
}
