// What CUDA C++ has besides arithmetic. Each thread takes one number.

#include <assert.h>
#include <stdio.h>

#define KERNEL(name) extern "C" __global__ void name(const int *in, int *out)
#define OWN (blockIdx.x * blockDim.x + threadIdx.x)

struct Step {
  __device__ virtual int from(int) const = 0;
  __device__ virtual ~Step() {}
};
struct Add : Step {
  int amount;
  __device__ Add(int amount) : amount(amount) {}
  __device__ int from(int x) const override { return x + amount; }
};
struct Negate : Step {
  __device__ int from(int x) const override { return -x; }
};

__device__ __noinline__ Step *step_for(int x) { return x & 1 ? (Step *)new Add(7) : new Negate; }

KERNEL(virtual_calls) {
  Step *step = step_for(in[OWN]);
  out[OWN] = step->from(in[OWN]);
  delete step;
}

__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
KERNEL(recursion) { out[OWN] = fibonacci(in[OWN] & 7); }

struct Mixed {
  char small;
  double wide;
  short list[3];
};
__device__ __noinline__ Mixed turned(Mixed m, int by) {
  return {(char)(m.small + 1), m.wide * 2, {m.list[by % 3], m.list[(by + 1) % 3], m.list[(by + 2) % 3]}};
}
KERNEL(structs) {
  int x = in[OWN];
  Mixed m = turned({5, (double)x, {10, 20, 30}}, x & 3);
  out[OWN] = m.small + m.wide + m.list[0];
}

__constant__ int primes[2][4] = {{2, 3, 5, 7}, {11, 13, 17, 19}};
__device__ const char *words[2] = {"even", "odd"};
__device__ __noinline__ int twice(int x) { return 2 * x; }
__device__ __noinline__ int square(int x) { return x * x; }
__device__ int (*functions[2])(int) = {twice, square};
KERNEL(tables) {
  int x = in[OWN];
  out[OWN] = functions[x & 1](primes[x >> 2 & 1][x & 3]) + words[x & 1][1];
}

// The distances and the rounded means of a number's bytes and its neighbour's.
KERNEL(bytes) { out[OWN] = __vsadu4(in[OWN], in[OWN ^ 1]) + __vavgu4(in[OWN], in[OWN ^ 1]); }

// Quarters of a turn.
KERNEL(turns) { out[OWN] = rintf(10 * __sin2pif(in[OWN] / 4.0f) + __cos2pif(in[OWN] / 4.0f)); }

KERNEL(talk) {
  if (OWN == 3) printf("%s %d %.1f\n", words[1], OWN, 2.5);
  assert(OWN != 200);
}

KERNEL(overrun) { out[OWN + 1000] = 1; }
