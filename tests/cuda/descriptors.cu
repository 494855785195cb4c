// Products of a workgroup whose tiles lie as CuTe lays them out. A and B are floats with K along their rows.

#include <cute/tensor.hpp>
#include <cute/arch/cluster_sm90.hpp>
#include <cute/arch/tmem_allocator_sm100.hpp>
#include <cutlass/arch/barrier.h>

using namespace cute;

#define KERNEL(name, ...) extern "C" __global__ void name(const float *a, const float *b, float *c) { __VA_ARGS__(a, b, c); }

using Side = _64;

template <class Rows, class T> __device__ auto matrix(T *start) {
  return make_tensor(make_gmem_ptr(start), Layout<Shape<Rows, Side>, Stride<Side, _1>>{});
}

template <class From, class To> __device__ void put(From from, To to) {
  for (int i = threadIdx.x; i < size(to); i += blockDim.x) to(i) = typename To::value_type(from(i));
  cutlass::arch::fence_view_async_shared();
  __syncthreads();
}

#if __CUDA_ARCH__ == 900

template <class T, class Op, class Atom> __device__ void multiply_tiles(const float *a, const float *b, float *c) {
  __shared__ alignas(1024) char memory[2][64 * 64 * sizeof(T)];
  auto tile = [&](int index) { return make_tensor(make_smem_ptr<T>(memory[index]), tile_to_shape(Atom{}, Shape<_64, Side>{})); };
  auto mma = make_tiled_mma(Op{});
  auto own = mma.get_slice(threadIdx.x);
  auto out = own.partition_C(matrix<_64>(c));
  put(matrix<_64>(b), tile(1));
  for (int half = 0; half < 2; half++, a += 64 * 64, out.data() = out.data() + 64 * 64) {
    put(matrix<_64>(a), tile(0));
    auto sums = own.make_fragment_C(out);
    clear(sums);
    warpgroup_fence_operand(sums);
    warpgroup_arrive();
    gemm(mma, own.make_fragment_A(own.partition_A(tile(0))), own.make_fragment_B(own.partition_B(tile(1))), sums);
    warpgroup_commit_batch();
    warpgroup_wait<0>();
    warpgroup_fence_operand(sums);
    copy(sums, out);
    __syncthreads();
  }
}

using GMMA::Major;
KERNEL(unswizzled, multiply_tiles<half_t, SM90_64x64x16_F32F16F16_SS<Major::K, Major::K>, GMMA::Layout_K_INTER_Atom<half_t>>)
KERNEL(unswizzled_transposed, multiply_tiles<half_t, SM90_64x64x16_F32F16F16_SS<Major::MN, Major::MN>, GMMA::Layout_MN_INTER_Atom<half_t>>)
KERNEL(bytes, multiply_tiles<int8_t, SM90_64x64x32_S32S8S8_SS_TN, GMMA::Layout_K_SW32_Atom<int8_t>>)

#else

template <class T, class Op, class Atom> __device__ void multiply_tiles(const float *a, const float *b, float *c) {
  extern __shared__ __align__(1024) char memory[];
  __shared__ uint64_t done;
  __shared__ uint32_t columns;
  auto mma = make_tiled_mma(Op{});
  auto all = mma.get_slice(0);
  auto left = make_tensor(make_smem_ptr<T>(memory), UMMA::tile_to_mma_shape(Atom{}, partition_shape_A(mma, Shape<_128, Side>{})));
  auto right = make_tensor(make_smem_ptr<T>(memory + 32768), UMMA::tile_to_mma_shape(Atom{}, partition_shape_B(mma, Shape<_64, Side>{})));
  auto out = all.partition_C(matrix<_128>(c));
  TMEM::Allocator1Sm allocator;
  if (threadIdx.x < 32) allocator.allocate(64, &columns);
  if (threadIdx.x == 0) initialize_barrier(done, 1);
  put(all.partition_A(matrix<_128>(a)), left);
  put(all.partition_B(matrix<_64>(b)), right);

  auto sums = all.make_fragment_C(out);
  sums.data() = columns;
  mma.accumulate_ = UMMA::ScaleOut::Zero;
  if (threadIdx.x < 32) {
    for (int step = 0; step < size<2>(left); step++, mma.accumulate_ = UMMA::ScaleOut::One)
      gemm(mma, all.make_fragment_A(left)(_, _, step), all.make_fragment_B(right)(_, _, step), sums);
    cutlass::arch::umma_arrive(&done);
  }
  wait_barrier(done, 0);

  auto load = make_tmem_copy(SM100_TMEM_LOAD_32dp32b1x{}, sums);
  auto own = load.get_slice(threadIdx.x);
  auto held = make_tensor<typename decltype(sums)::value_type>(shape(own.partition_D(out)));
  copy(load, own.partition_S(sums), held);
  cutlass::arch::fence_view_async_tmem_load();
  copy(held, own.partition_D(out));
  __syncthreads();
  if (threadIdx.x < 32) allocator.free(columns, 64);
}

using UMMA::Major;
using Tf32 = tfloat32_t;
template <Major Order> using Halves = SM100_MMA_F16BF16_SS<half_t, half_t, float, 128, 64, Order, Order>;
template <Major Order> using Bytes = SM100_MMA_S8_SS<int8_t, int8_t, int32_t, 128, 64, Order, Order>;
KERNEL(unswizzled, multiply_tiles<half_t, Halves<Major::K>, UMMA::Layout_K_INTER_Atom<half_t>>)
KERNEL(unswizzled_transposed, multiply_tiles<half_t, Halves<Major::MN>, UMMA::Layout_MN_INTER_Atom<half_t>>)
KERNEL(bytes, multiply_tiles<int8_t, Bytes<Major::K>, UMMA::Layout_K_SW32_Atom<int8_t>>)
KERNEL(bytes_transposed, multiply_tiles<int8_t, Bytes<Major::MN>, UMMA::Layout_MN_SW64_Atom<int8_t>>)
KERNEL(words_transposed, multiply_tiles<Tf32, SM100_MMA_TF32_SS<Tf32, Tf32, float, 128, 64, Major::MN, Major::MN>, UMMA::Layout_MN_SW128_32B_Atom<Tf32>>)

#endif

// Each of two workgroups fetches half of a tile of 16 x 32 floats for both, and writes the whole.
template <class Swizzle> __device__ void share(const TmaDescriptor *map, float *out) {
  __shared__ alignas(1024) float floats[16 * 32];
  __shared__ uint64_t landed;
  if (threadIdx.x == 0) {
    initialize_barrier(landed, 1);
    set_barrier_transaction_bytes(landed, sizeof floats);
  }
  cluster_sync();
  if (threadIdx.x == 0)
    SM90_TMA_LOAD_MULTICAST_2D::copy(map, &landed, 3, uint64_t(TMA::CacheHintSm90::EVICT_NORMAL), floats + 8 * 32 * blockIdx.x, 0, 8 * blockIdx.x);
  wait_barrier(landed, 0);
  for (int i = threadIdx.x; i < 16 * 32; i += blockDim.x) out[16 * 32 * blockIdx.x + i] = floats[Swizzle{}(4 * i) / 4];
  cluster_sync();
}

#define SHARING(name, ...) \
  extern "C" __global__ void __cluster_dims__(2, 1, 1) name(const __grid_constant__ TmaDescriptor map, float *out) { share<__VA_ARGS__>(&map, out); }

SHARING(share_128, Swizzle<3, 4, 3>)
SHARING(share_128_by_32, Swizzle<2, 5, 2>)
