// Bulk copies and a cluster's shared memory, through libcu++. There is one cluster of 2 workgroups of 128 threads.

#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda/ptx>

namespace cg = cooperative_groups;
namespace ptx = cuda::ptx;

#define KERNEL(name) extern "C" __global__ void __cluster_dims__(2, 1, 1) name(const int *in, int *out)

constexpr int THREADS = 128, BYTES = THREADS * sizeof(int);

__device__ int first() { return blockIdx.x * THREADS; }
__device__ int own() { return first() + threadIdx.x; }
__device__ int mirrored() { return THREADS - 1 - threadIdx.x; }

template <class T> __device__ T *neighbours(T *shared) { return cg::this_cluster().map_shared_rank(shared, blockIdx.x ^ 1); }

__device__ void expect(uint64_t *barrier, int bytes) {
  if (threadIdx.x == 0) {
    ptx::mbarrier_init(barrier, 1);
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cluster, ptx::space_shared, barrier, bytes);
  }
  cg::this_cluster().sync();
}

__device__ void wait(uint64_t *barrier) {
  while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, barrier, 0)) {}
}

KERNEL(reverse_by_bulk_load) {
  __shared__ alignas(16) int tile[THREADS];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> landed;
  if (threadIdx.x == 0) init(&landed, THREADS);
  __syncthreads();
  cuda::memcpy_async(cg::this_thread_block(), tile, in + first(), cuda::aligned_size_t<16>(BYTES), landed);
  landed.arrive_and_wait();
  out[own()] = tile[mirrored()];
}

KERNEL(reverse_by_bulk_store) {
  __shared__ alignas(16) int tile[THREADS];
  tile[mirrored()] = in[own()];
  ptx::fence_proxy_async(ptx::space_shared);
  __syncthreads();
  if (threadIdx.x == 0) {
    ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, out + first(), tile, BYTES);
    ptx::cp_async_bulk_commit_group();
    ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
  }
}

KERNEL(reverse_all_by_loads) {
  __shared__ int tile[THREADS];
  tile[threadIdx.x] = in[own()];
  cg::this_cluster().sync();
  out[own()] = neighbours(tile)[mirrored()];
  cg::this_cluster().sync();
}

KERNEL(reverse_all_by_asynchronous_stores) {
  __shared__ int tile[THREADS];
  __shared__ uint64_t landed;
  expect(&landed, BYTES);
  ptx::st_async(neighbours(tile) + mirrored(), in[own()], neighbours(&landed));
  wait(&landed);
  out[own()] = tile[threadIdx.x];
  cg::this_cluster().sync();
}

KERNEL(reverse_all_by_a_copy_between_them) {
  __shared__ alignas(16) int sent[THREADS], got[THREADS];
  __shared__ uint64_t landed;
  sent[mirrored()] = in[own()];
  ptx::fence_proxy_async(ptx::space_shared);
  expect(&landed, BYTES);
  if (threadIdx.x == 0) ptx::cp_async_bulk(ptx::space_cluster, ptx::space_shared, neighbours(got), sent, BYTES, neighbours(&landed));
  wait(&landed);
  out[own()] = got[threadIdx.x];
  cg::this_cluster().sync();
}

KERNEL(reverse_all_by_multicast) {
  __shared__ alignas(16) int tile[2 * THREADS];
  __shared__ uint64_t landed;
  expect(&landed, 2 * BYTES);
  if (threadIdx.x == 0) ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile + first(), in + first(), BYTES, &landed, uint16_t(3));
  wait(&landed);
  out[own()] = tile[2 * THREADS - 1 - own()];
  cg::this_cluster().sync();
}

KERNEL(sum_in_the_neighbour) {
  __shared__ int total;
  if (threadIdx.x == 0) total = 0;
  cg::this_cluster().sync();
  atomicAdd(neighbours(&total), in[own()]);
  cg::this_cluster().sync();
  if (threadIdx.x == 0) out[blockIdx.x ^ 1] = total;
}
