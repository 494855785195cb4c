//! The functions and structs of `dialect/Attributes.cpp` and `dialect/Forms.cpp`.

use crate::ffi::Slice;
use mlir_sys::{MlirAttribute, MlirContext, MlirDialectHandle, MlirStringRef, MlirType};
use std::mem::MaybeUninit;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ScaledMma {
    pub intrinsic: u8,
    pub lhs: MlirType,
    pub rhs: MlirType,
}

/// Limits are positive `int32_t`s in C++, so they read the same as `u32`. Zero means absent.
#[repr(C)]
pub struct WgpFields<'a> {
    pub compute: u32,
    pub storage: u32,
    pub subgroup: u32,
    pub dot: u32,
    pub mma: Slice<'a, u8>,
    pub scaled_mma: Slice<'a, ScaledMma>,
    pub workgroup_mma: Slice<'a, u8>,
    pub subgroup_sizes: Slice<'a, u32>,
    pub sizes: Slice<'a, u32>,
    pub counts: Slice<'a, u32>,
    pub dma_sizes: Slice<'a, u32>,
    pub threads: u32,
    pub memory: u32,
    pub load_bits: u32,
    pub simds: u32,
    pub vgpr_bits: u32,
    pub banks: u32,
    pub extra: MlirAttribute,
}

#[repr(C)]
pub struct ChipFields {
    pub count: u32,
    pub sku: MlirAttribute,
    pub bandwidth: MlirAttribute,
    pub rates: MlirAttribute,
    pub extra: MlirAttribute,
}

#[repr(C)]
pub struct TargetFields {
    pub arch: MlirStringRef,
    pub features: MlirStringRef,
    pub wgp: MlirAttribute,
    pub chip: MlirAttribute,
}

#[repr(C)]
pub struct UpstreamFields {
    pub chip: MlirStringRef,
    pub features: MlirStringRef,
    pub says_wave64: bool,
}

#[repr(C)]
pub struct CooperativeMatrix {
    /// M, N and K.
    pub shape: [u32; 3],
    /// Of A, B and C.
    pub types: [MlirType; 3],
}

/// The names are SPIR-V's. An empty vendor is an unknown one.
#[repr(C)]
pub struct SpirvFields<'a> {
    pub version: MlirStringRef,
    pub api: MlirStringRef,
    pub vendor: MlirStringRef,
    pub capabilities: Slice<'a, MlirStringRef>,
    pub extensions: Slice<'a, MlirStringRef>,
    pub matrices: Slice<'a, CooperativeMatrix>,
    pub memory: u32,
    pub threads: u32,
    pub sizes: [u32; 3],
    pub subgroup_size: u32,
    pub min_subgroup_size: u32,
    pub max_subgroup_size: u32,
}

unsafe extern "C" {
    pub safe fn mlirGetDialectHandle__gputarget__() -> MlirDialectHandle;
    pub fn gputargetIsWgp(attribute: MlirAttribute) -> bool;
    pub fn gputargetIsChip(attribute: MlirAttribute) -> bool;
    pub fn gputargetIsTarget(attribute: MlirAttribute) -> bool;
    pub fn gputargetWgpGet(context: MlirContext, fields: &WgpFields) -> MlirAttribute;
    pub fn gputargetChipGet(context: MlirContext, fields: &ChipFields) -> MlirAttribute;
    pub fn gputargetTargetGet(context: MlirContext, fields: &TargetFields) -> MlirAttribute;
    pub fn gputargetWgpFields(attribute: MlirAttribute, fields: &mut MaybeUninit<WgpFields>);
    pub fn gputargetChipFields(attribute: MlirAttribute, fields: &mut MaybeUninit<ChipFields>);
    pub fn gputargetTargetFields(attribute: MlirAttribute, fields: &mut MaybeUninit<TargetFields>);

    pub fn gputargetNvvmTargetGet(
        context: MlirContext,
        chip: MlirStringRef,
        features: MlirStringRef,
    ) -> MlirAttribute;
    pub fn gputargetRocdlTargetGet(
        context: MlirContext,
        chip: MlirStringRef,
        features: MlirStringRef,
        is_wave32: bool,
    ) -> MlirAttribute;
    pub fn gputargetSpirvTargetGet(context: MlirContext, fields: &SpirvFields) -> MlirAttribute;
    pub fn gputargetUpstreamFields(
        attribute: MlirAttribute,
        fields: &mut MaybeUninit<UpstreamFields>,
    ) -> bool;
}
