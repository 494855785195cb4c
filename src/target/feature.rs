use serde::{Deserialize, Serialize};

/// Something that only some processors have. Ask with [`Target::has`](crate::Target::has).
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Feature {
    /// Reading any lane of the subgroup: `shfl` or `ds_bpermute`.
    Shuffle,
    /// Arithmetic on 16-bit floats.
    Float16,
    /// A signed 4 x i8 dot product: `dp4a` or `v_dot4_i32_i8`.
    Dot4Signed,
    /// An unsigned 4 x i8 dot product: `dp4a` or `v_dot4_u32_u8`.
    Dot4Unsigned,
    /// A 4 x i8 dot product with a sign per operand: `v_dot4_i32_iu8`.
    Dot4Mixed,
    /// A 2 x f16 dot product into f32: `v_dot2_f32_f16`.
    Dot2F16,
    /// The OCP 8-bit floats, `f8E4M3FN` and `f8E5M2`.
    Fp8Ocp,
    /// The 8-bit floats `f8E4M3FNUZ` and `f8E5M2FNUZ`.
    Fp8Fnuz,
    /// An atomic add of f32 in global memory that returns the old value.
    AtomicAddF32,
    /// An atomic add of f64 in global memory.
    AtomicAddF64,
    /// An atomic add of f16 in global memory, alone or in pairs.
    AtomicAddF16,
    /// An atomic add of bf16 in global memory, alone or in pairs.
    AtomicAddBf16,
    /// Atomics that are coherent with the host and with other devices.
    SystemAtomics,
    /// NVIDIA: clusters of workgroups with a barrier of their own.
    Clusters,
    /// An approximate `tanh` instruction.
    ApproximateTanh,
    /// NVIDIA: acquire and release orderings on memory instructions.
    OrderedAtomics,
    /// NVIDIA: `match.sync`.
    Match,
    /// NVIDIA: `nanosleep`.
    Nanosleep,
    /// NVIDIA: `redux.sync` on 32-bit integers.
    Redux,
    /// NVIDIA: `redux.sync` for the minimum and maximum of f32.
    ReduxF32,
    /// AMD: retrying a memory access after a page fault.
    Xnack,
    /// AMD: error correction of on-chip memory.
    Sramecc,
    /// AMD: data-parallel primitives, which move values within rows of 16 lanes.
    Dpp,
    /// AMD: the DPP controls that cross rows, `row_bcast` and `wave_shr`.
    DppAcrossRows,
    /// AMD: `v_permlanex16_b32`.
    PermlaneX16,
    /// AMD: `v_permlane64_b32`.
    Permlane64,
    /// AMD: `v_permlane16_swap_b32`.
    Permlane16Swap,
    /// AMD: `v_permlane32_swap_b32`.
    Permlane32Swap,
    /// AMD: `ds_bpermute` reaches only its own half of a 64-lane wave.
    HalfWaveShuffle,
    /// AMD: matrix fused multiply-add instructions.
    Mfma,
    /// AMD: MFMA on xf32.
    Xf32,
    /// AMD: wave matrix multiply-accumulate instructions.
    Wmma,
    /// AMD: accumulation registers come out of the vector register file.
    UnifiedRegisterFile,
    /// AMD: a barrier made of a signal and a wait.
    SplitBarrier,
    /// AMD: `v_bitop3`, any bitwise function of three operands.
    TernaryLogic,
    /// NVIDIA: `cp.async`, from global to shared memory.
    AsyncCopy,
    /// NVIDIA: `ldmatrix`.
    LoadMatrix,
    /// NVIDIA: `stmatrix`.
    StoreMatrix,
    /// AMD: loads of 16 bytes from a buffer straight to LDS.
    WideLoadsToLds,
    /// AMD: `ds_read_b64_tr_*`, which transposes as it reads LDS.
    TransposingReads,
    /// AMD: `ds_load_tr*`, the same in waves of 32 lanes.
    TransposingLoads,
    /// NVIDIA: `cvt` to and from floats of 6 and 4 bits.
    NarrowConversions,
    /// AMD: `v_cvt_scalef32_pk*`, to and from floats of 8, 6 and 4 bits with a scale.
    ScaledConversions,
    /// NVIDIA: bulk and tensor copies, and mbarriers that count their bytes.
    TensorCopy,
    /// NVIDIA: `setmaxnreg`, which moves registers between warpgroups.
    RegisterBudgets,
}
