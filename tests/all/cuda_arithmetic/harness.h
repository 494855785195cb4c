// Makes two programs of the rows in `rows.cu`. For nvcc each row is a kernel. For the host's compiler it prints a
// line: the kernel's name, its expression, and three operands and the right result for each thread.
#include <cfenv>
#include <climits>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

typedef signed char s8;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef long long s64;
typedef __nv_bfloat16 bf16;
typedef __nv_bfloat162 bf162;

template <class To, class From> __host__ __device__ To as(From from) {
  u64 bits = 0;
  To to;
  memcpy(&bits, &from, sizeof from);
  memcpy((void *)&to, &bits, sizeof to);
  return to;
}

// The host's floats have other NaNs than the GPU's. CUDA's headers give the GPU's for the narrower types.
template <class T> __host__ __device__ u64 result(T value) { return as<u64>(value); }
inline __host__ __device__ u64 result(float value) { return value == value ? as<u64>(value) : 1ull << 32; }
inline __host__ __device__ u64 result(double value) { return value == value ? as<u64>(value) : ~0ull; }

// `device` and `host` are expressions of `a`, `b` and `c`, which have the type `T`.
#define ROW(T, device, host) NUMBERED(__COUNTER__, T, #device, device, host)
#define NUMBERED(...) DEFINE(__VA_ARGS__)
// For what CUDA's headers also implement on the host.
#define BOTH(T, expression) NUMBERED(__COUNTER__, T, #expression, expression, expression)
// For instructions that no intrinsic gives. `to` and `from` are the sizes of the registers.
#define PTX(R, to, T, from, text, host) NUMBERED(__COUNTER__, T, text, ASSEMBLY(R, to, from, text), R(host))
#define ASSEMBLY(R, to, from, text) ({ \
    BITS_##to d; \
    asm("{ .reg .pred p, q; .reg .b32 t; " text "; }" : "=" #to(d) \
        : #from(as<BITS_##from>(a)), #from(as<BITS_##from>(b)), #from(as<BITS_##from>(c))); \
    as<R>(d); \
  })
#define BITS_h u16
#define BITS_r u32
#define BITS_l u64

#ifdef __CUDACC__

#define DEFINE(number, T, text, device, host) \
  extern "C" __global__ void k##number(const u64 *in, u64 *out) { \
    T a = as<T>(in[3 * threadIdx.x]), b = as<T>(in[3 * threadIdx.x + 1]), c = as<T>(in[3 * threadIdx.x + 2]); \
    out[threadIdx.x] = result(device); \
  }

#else

static u64 any() {
  static u64 state = 1;
  u64 mixed = state += 0x9e3779b97f4a7c15;
  mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
  return mixed ^ mixed >> 31;
}

// It leans to the ends of the exponents, to the ranges of narrower types, and to the short fractions that make ties.
static u64 any_float(int exponent_bits, int width) {
  u64 top = (1 << exponent_bits) - 1, one = top / 2, all = (1ull << width) - 1, zeros = any() % (width + 1);
  u64 exponents[] = {any(), any() % 2, top - any() % 2, one + any() % 5 - 2, one + any() % 21 - 10, one + any() % 96 - 30};
  u64 fractions[] = {any(), any(), any() << zeros, any() << zeros, (any() << zeros) + 1, 0, all};
  return (any() & 1) << (exponent_bits + width) | (exponents[any() % 6] & top) << width | (fractions[any() % 7] & all);
}

static u64 any_whole(int bits) {
  u64 ends = 0, bytes[] = {0, 1, 0x7f, 0x80, 0xff, 0xff, 0};
  for (int byte = 0; byte < 8; byte++) ends = ends << 8 | bytes[any() % 7];
  u64 kinds[] = {any(), any(), ends, any() % 70, -(any() % 70), any() >> any() % 64 << any() % bits, (1ull << (bits - 1)) - any() % 2};
  return kinds[any() % 7];
}

template <class T> u64 operand() { return any_whole(8 * sizeof(T)); }
template <> u64 operand<double>() { return any_float(11, 52); }
template <> u64 operand<float>() { return any_float(8, 23); }
template <> u64 operand<half>() { return any_float(5, 10); }
template <> u64 operand<bf16>() { return any_float(8, 7); }
template <> u64 operand<float2>() { return operand<float>() << 32 | operand<float>(); }
template <> u64 operand<half2>() { return operand<half>() << 16 | operand<half>(); }
template <> u64 operand<bf162>() { return operand<bf16>() << 16 | operand<bf16>(); }

static int print(int number, const char *text, u64 (*operand)(), u64 (*function)(u64, u64, u64)) {
  printf("k%d\t%s\t", number, text);
  for (int thread = 0; thread < 512; thread++) {
    u64 a = operand(), b = thread % 16 ? operand() : a, c = operand();
    printf("%llx %llx %llx %llx ", a, b, c, function(a, b, c));
  }
  return puts("");
}

#define DEFINE(number, T, text, device, host) \
  static u64 f##number(u64 x, u64 y, u64 z) { \
    T a = as<T>(x), b = as<T>(y), c = as<T>(z); \
    return result(host); \
  } \
  static int k##number = print(number, text, operand<T>, f##number);

int main() {}

// The processor rounds `expression` in a mode.
#define IN(mode, expression) ({ fesetround(mode); volatile auto value = expression; fesetround(FE_TONEAREST); +value; })

// Rounded to odd, so that it may be rounded again.
static double odd_fma(double a, double b, double c) {
  double low = IN(FE_DOWNWARD, fma(a, b, c)), high = IN(FE_UPWARD, fma(a, b, c));
  return low == high ? fma(a, b, c) : as<u64>(low) & 1 ? low : high;
}

static float flush(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? copysignf(0, x) : x; }
static double saturate(double x) { return x > 0 ? fmin(x, 1) : 0; }
static double relu(double x) { return x <= 0 ? 0 : x; }
static s64 clamp(s64 x, s64 low, s64 high) { return x < low ? low : x > high ? high : x; }
static float smaller(float a, float b) { return a == b ? as<float>(as<u32>(a) | as<u32>(b)) : a < b || b != b ? a : b; }

template <class To, class From> To whole(From x) {
  const int bits = 8 * sizeof(To);
  const To low = To(-1) < 0 ? To(1ull << (bits - 1)) : 0, high = ~low;
  if (x != x) return sizeof x == 8 || bits == 64 ? To(1ull << (bits - 1)) : 0;
  return x <= (long double)low ? low : x >= (long double)high ? high : To(x);
}

// A word whose bit `i` is `expression`.
#define BITS(expression) ({ u32 word = 0; for (u32 i = 0; i < 32; i++) word |= u32((expression) & 1) << i; word; })

// The parts of a word, each of type `P`, from the parts `x` of `a` and `y` of `b`; and the sum of such parts.
#define OVER(P, step) ({ \
    u32 word = 0; \
    for (int i = 0; i < 32; i += 8 * sizeof(P)) { s64 x = P(a >> i), y = P(b >> i); word += step; } \
    word; \
  })
#define PARTS(P, expression) OVER(P, (u32(expression) & ((1 << 8 * sizeof(P)) - 1)) << i)
#define SUM(P, expression) OVER(P, expression)

#endif
