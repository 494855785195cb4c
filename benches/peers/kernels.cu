// The example kernels in CUDA C++, for nvcc.

#define LANES 32
#define DEVICE static __device__ __forceinline__
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define LOCAL
#define SHARED(type, name, count) __shared__ __align__(32) type name[count]
#define THREAD(d) (d ? threadIdx.y : threadIdx.x)
#define BLOCK(d) (d ? blockIdx.y : blockIdx.x)
#define BLOCKS(d) (d ? gridDim.y : gridDim.x)
#define ADD_IN_WORKGROUP atomicAdd
#define ADD_IN_DEVICE atomicAdd
#define barrier __syncthreads
#define shuffle_xor(x, mask) __shfl_xor_sync(~0u, x, mask)

#include "kernels.h"
