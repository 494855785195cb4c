// The example kernels in C on gpuintrin.h, for clang and gfx942.

#include <gpuintrin.h>
#include <stddef.h>

#define LANES 64
#define DEVICE static inline __attribute__((always_inline))
#define KERNEL(threads) __gpu_kernel __attribute__((amdgpu_flat_work_group_size(threads, threads))) void
#define LOCAL __gpu_local
#define SHARED(type, name, count) static __gpu_local type name[count] __attribute__((loader_uninitialized, aligned(32)))
#define THREAD __gpu_thread_id
#define BLOCK __gpu_block_id
#define BLOCKS __gpu_num_blocks
#define ADD_IN_WORKGROUP(place, x) __scoped_atomic_fetch_add(place, x, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP)
#define ADD_IN_DEVICE(place, x) __scoped_atomic_fetch_add(place, x, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)
#define barrier __gpu_sync_threads
#define shuffle_xor(x, mask) __gpu_shuffle_idx_f32(~0ul, __gpu_lane_id() ^ mask, x, LANES)

#define fabsf __builtin_fabsf
#define fmaf __builtin_fmaf
#define fmaxf __builtin_fmaxf
__attribute__((const)) float expf(float) __asm__("__ocml_exp_f32");
__attribute__((const)) float powf(float, float) __asm__("__ocml_pow_f32");
__attribute__((const)) float rsqrtf(float) __asm__("__ocml_rsqrt_f32");
__attribute__((const)) float tanhf(float) __asm__("__ocml_tanh_f32");

#include "kernels.h"
