// One product with a CuTe atom, whose traits say which lane holds what. All matrices are floats with K along their rows.

#include <cute/tensor.hpp>
#include <cute/atom/mma_atom.hpp>

using namespace cute;

template <class T> __device__ uint32_t code(float x) {
  if constexpr (is_same_v<T, int8_t>)
    return uint8_t(int(x));
  else
    return T(x).raw();
}

template <class T, int Words, class Layout>
__device__ auto factor(const float *matrix, int lines, int k, Layout layout) {
  auto words = make_tensor<uint32_t>(cute::Layout<Int<Words>, _1>{});
  clear(words);
  constexpr int count = size<1>(Layout{}), each = count / Words;
  CUTE_UNROLL
  for (int i = 0; i < count; i++) {
    int at = layout(threadIdx.x, i);
    words(i / each) |= code<T>(matrix[at % lines * k + at / lines]) << (i % each * 32 / each);
  }
  return words;
}

template <class T, class Layout> __device__ uint32_t scales(const float *all, int lines, int blocks, Layout layout) {
  uint32_t word = 0;
  for (int i = 0; i < blocks; i++)
    word |= code<T>(all[layout(threadIdx.x, 0) % lines * blocks + i]) << 8 * i;
  return word;
}

template <class Op, class A, class B, class Sum, class Scale = void>
__device__ void multiply(const float *a, const float *b, const float *a_scales, const float *b_scales, float *out) {
  using Traits = MMA_Traits<Op>;
  constexpr auto shape = typename Traits::Shape_MNK{};
  constexpr int m = get<0>(shape), n = get<1>(shape), k = get<2>(shape), count = m * n / 32;
  auto x = factor<A, extent<typename Op::ARegisters>::value>(a, m, k, typename Traits::ALayout{});
  auto y = factor<B, extent<typename Op::BRegisters>::value>(b, n, k, typename Traits::BLayout{});
  auto sums = make_tensor<Sum>(Int<count>{});
  clear(sums);
  if constexpr (is_void_v<Scale>) {
    MMA_Atom<Op>{}.call(sums, recast<A>(x), recast<B>(y), sums);
  } else {
    if constexpr (k == 32) {
      SM120::BLOCKSCALED::fp4_shift_A(Op{}, x);
      SM120::BLOCKSCALED::fp4_shift_B(Op{}, y);
    }
    constexpr int blocks = k / Traits::SFVecSize;
    Op::fma(sums(0), sums(1), sums(2), sums(3), x(0), x(1), x(2), x(3), y(0), y(1), 0, 0, 0, 0,
            scales<Scale>(a_scales, m, blocks, typename Traits::SFALayout{}),
            scales<Scale>(b_scales, n, blocks, typename Traits::SFBLayout{}));
  }
  CUTE_UNROLL
  for (int i = 0; i < count; i++) {
    int at = typename Traits::CLayout{}(threadIdx.x, i);
    out[at % m * n + at / m] = float(sums(i));
  }
}

#define KERNEL(name, ...)                                                                                              \
  extern "C" __global__ void name(float *a, float *b, float *a_scales, float *b_scales, float *out) {                  \
    multiply<__VA_ARGS__>(a, b, a_scales, b_scales, out);                                                              \
  }
#define SCALED(name, k, A, B, Scale, block)                                                                            \
  KERNEL(name, SM120::BLOCKSCALED::SM120_16x8x##k##_TN_VS<A, B, float, Scale, block>, A, B, float, Scale)

KERNEL(halves, SM75_16x8x8_F32F16F16F32_TN, half_t, half_t, float)
KERNEL(half_sums, SM80_16x8x8_F16F16F16F16_TN, half_t, half_t, half_t)
KERNEL(bytes, SM75_8x8x16_S32S8S8S32_TN, int8_t, int8_t, int32_t)
SCALED(e2m3_e2m1, 32, float_e2m3_t, float_e2m1_t, float_ue8m0_t, 32)
SCALED(e2m1_e3m2, 32, float_e2m1_t, float_e3m2_t, float_ue8m0_t, 32)
SCALED(mxfp4, 64, float_e2m1_t, float_e2m1_t, float_ue8m0_t, 32)
SCALED(nvfp4, 64, float_e2m1_t, float_e2m1_t, float_ue4m3_t, 16)
