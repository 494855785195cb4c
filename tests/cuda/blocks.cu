// CUB's block algorithms. Each workgroup has 64 threads and takes one tile of 256 numbers.

#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>

using namespace cub;

constexpr int THREADS = 64, ITEMS = 4, TILE = THREADS * ITEMS;

#define KERNEL(name, ...) \
  extern "C" __global__ void name(const int *in, int *out) { \
    __VA_ARGS__(in + blockIdx.x * TILE, out + blockIdx.x * TILE); \
  }

// The sum as an `int`, the largest as a `double`, and the sum of 41 threads' first numbers.
template <BlockReduceAlgorithm algorithm> __device__ void reduce(const int *in, int *out) {
  using Ints = BlockReduce<int, THREADS, algorithm>;
  using Doubles = BlockReduce<double, THREADS, algorithm>;
  __shared__ typename Ints::TempStorage whole, partial;
  __shared__ typename Doubles::TempStorage wide;
  int items[ITEMS];
  double doubles[ITEMS];
  LoadDirectBlocked(threadIdx.x, in, items);
  LoadDirectStriped<THREADS>(threadIdx.x, in, doubles);
  int sum = Ints(whole).Sum(items), some = Ints(partial).Sum(in[threadIdx.x], 41);
  double largest = Doubles(wide).Reduce(doubles, [](double a, double b) { return max(a, b); });
  if (threadIdx.x == 0) out[0] = sum, out[1] = largest, out[2] = some;
}
KERNEL(reduce_by_warps, reduce<BLOCK_REDUCE_WARP_REDUCTIONS>)
KERNEL(reduce_raking, reduce<BLOCK_REDUCE_RAKING>)

template <class T, BlockScanAlgorithm algorithm> __device__ void scan(const int *in, int *out) {
  using Scan = BlockScan<T, THREADS, algorithm>;
  __shared__ typename Scan::TempStorage storage;
  T items[ITEMS];
  LoadDirectBlocked(threadIdx.x, in, items);
  Scan(storage).InclusiveSum(items, items);
  StoreDirectBlocked(threadIdx.x, out, items);
}
KERNEL(scan_raking, scan<int, BLOCK_SCAN_RAKING>)
KERNEL(scan_floats, scan<float, BLOCK_SCAN_RAKING_MEMOIZE>)
KERNEL(scan_by_warps, scan<long long, BLOCK_SCAN_WARP_SCANS>)

template <class T> __device__ void radix_sort(const int *in, int *out) {
  using Sort = BlockRadixSort<T, THREADS, ITEMS>;
  __shared__ typename Sort::TempStorage storage;
  T keys[ITEMS];
  LoadDirectBlocked(threadIdx.x, in, keys);
  Sort(storage).Sort(keys);
  StoreDirectBlocked(threadIdx.x, out, keys);
}
KERNEL(sort_ints, radix_sort<int>)
KERNEL(sort_floats, radix_sort<float>)

// Where each number was, from the largest down.
__device__ void rank(const int *in, int *out) {
  using Sort = BlockRadixSort<short, THREADS, ITEMS, int>;
  __shared__ Sort::TempStorage storage;
  short keys[ITEMS];
  int places[ITEMS];
  LoadDirectBlocked(threadIdx.x, in, keys);
  for (int i = 0; i < ITEMS; i++) places[i] = threadIdx.x * ITEMS + i;
  Sort(storage).SortDescendingBlockedToStriped(keys, places);
  StoreDirectStriped<THREADS>(threadIdx.x, out, places);
}
KERNEL(sort_pairs, rank)

__device__ void merge_sort(const int *in, int *out) {
  using Sort = BlockMergeSort<int, THREADS, ITEMS>;
  __shared__ Sort::TempStorage storage;
  int keys[ITEMS];
  LoadDirectBlocked(threadIdx.x, in, keys);
  Sort(storage).Sort(keys, [](int a, int b) { return a < b; });
  StoreDirectBlocked(threadIdx.x, out, keys);
}
KERNEL(sort_by_merging, merge_sort)

// Adds its place to each of the first 250 numbers.
template <BlockLoadAlgorithm load, BlockStoreAlgorithm store> __device__ void move(const int *in, int *out) {
  using Load = BlockLoad<int, THREADS, ITEMS, load>;
  using Store = BlockStore<int, THREADS, ITEMS, store>;
  __shared__ typename Load::TempStorage loading;
  __shared__ typename Store::TempStorage storing;
  int items[ITEMS];
  Load(loading).Load(in, items);
  for (int i = 0; i < ITEMS; i++) items[i] += threadIdx.x * ITEMS + i;
  Store(storing).Store(out, items, 250);
}
KERNEL(move_vectors, move<BLOCK_LOAD_VECTORIZE, BLOCK_STORE_TRANSPOSE>)
KERNEL(move_by_warps, move<BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED>)

// Of the low 5 bits.
template <BlockHistogramAlgorithm algorithm> __device__ void histogram(const int *in, int *out) {
  using Histogram = BlockHistogram<unsigned char, THREADS, ITEMS, 32, algorithm>;
  __shared__ typename Histogram::TempStorage storage;
  __shared__ unsigned counts[32];
  unsigned char items[ITEMS];
  for (int i = 0; i < ITEMS; i++) items[i] = in[threadIdx.x * ITEMS + i] & 31;
  Histogram(storage).Histogram(items, counts);
  __syncthreads();
  if (threadIdx.x < 32) out[threadIdx.x] = counts[threadIdx.x];
}
KERNEL(histogram_by_sorting, histogram<BLOCK_HISTO_SORT>)
KERNEL(histogram_by_atomics, histogram<BLOCK_HISTO_ATOMIC>)
