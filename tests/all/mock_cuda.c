// A stand-in for the CUDA driver. It logs what it is asked, and its one "kernel" scales a vector.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int live, opted_in;

int cuInit(unsigned flags) { return getenv("MOCK_NO_DEVICE") ? 100 : 0; }
int cuGetErrorString(int error, const char **text) { *text = error == 100 ? "no CUDA-capable device" : "refused"; return 0; }
int cuDriverGetVersion(int *version) { *version = 12020; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return ordinal ? 101 : 0; }
int cuDeviceGetName(char *name, int size, int device) { snprintf(name, size, "%s", getenv("MOCK_NAME")); return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  enum { SM_COUNT = 16, MAJOR = 75 };
  *value = attribute == MAJOR ? 9 : attribute == SM_COUNT ? atoi(getenv("MOCK_SMS")) : 0;
  return 0;
}

static int open_handle(void **handle) { *handle = &live; live++; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return open_handle(context); }
int cuDevicePrimaryCtxRelease_v2(int device) { fprintf(stderr, "released with %d left\n", --live); return 0; }
int cuCtxPushCurrent_v2(void *context) { live++; return 0; }
int cuCtxPopCurrent_v2(void **context) { live--; return 0; }
int cuCtxSynchronize(void) { return 0; }
int cuModuleLoadDataEx(void **module, const char *image, unsigned count, int *options, void **values) {
  enum { ERROR_LOG = 5 };
  for (unsigned i = 0; i < count && getenv("MOCK_REFUSE"); i++)
    if (options[i] == ERROR_LOG) return strcpy(values[i], "line 9: planted complaint"), 218;
  fprintf(stderr, "loaded %.28s\n", strstr(image, ".version"));
  return open_handle(module);
}
int cuModuleUnload(void *module) { live--; return 0; }
int cuModuleGetFunction(void **function, void *module, const char *name) { return strcmp(name, "k") ? 500 : 0; }
int cuFuncGetAttribute(int *value, int attribute, void *function) {
  enum { MAX_THREADS = 0 };
  int registers = getenv("MOCK_REGISTERS") ? atoi(getenv("MOCK_REGISTERS")) : 64;
  *value = attribute == MAX_THREADS ? 65536 / registers : registers;
  return 0;
}
int cuFuncSetAttribute(void *function, int attribute, int value) { opted_in = attribute == 8 ? value : 0; return 0; }

int cuMemAlloc_v2(void **address, size_t bytes) { *address = malloc(bytes); live++; return 0; }
int cuMemFree_v2(void *address) { free(address); live--; return 0; }
int cuMemcpyHtoD_v2(void *to, void *from, size_t bytes) { memcpy(to, from, bytes); return 0; }
int cuMemcpyDtoH_v2(void *to, void *from, size_t bytes) { memcpy(to, from, bytes); return 0; }
int cuEventCreate(void **event, unsigned flags) { return open_handle(event); }
int cuEventRecord(void *event, void *stream) { return 0; }
int cuEventElapsedTime(float *milliseconds, void *start, void *end) { *milliseconds = 1; return 0; }
int cuEventDestroy_v2(void *event) { live--; return 0; }

int cuTensorMapEncodeTiled(void *map, int type, unsigned rank, void *address, const uint64_t *sizes, const uint64_t *strides,
                           const unsigned *box, const unsigned *steps, int interleave, int swizzle, int promotion, int fill) {
  if ((uintptr_t)map % 64 || rank != 2) return 1;
  fprintf(stderr, "map of type %d, %lux%lu, stride %lu, box %ux%u, steps %ux%u, interleave %d, swizzle %d, fill %d\n", type,
          sizes[1], sizes[0], strides[0], box[1], box[0], steps[1], steps[0], interleave, swizzle, fill);
  // So that the kernel finds its vector where a map is passed by value.
  *(void **)map = address;
  return 0;
}

int cuLaunchKernel(void *function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned depth,
                   unsigned shared, void *stream, void **parameters, void **extra) {
  if (shared > 49152 && shared > opted_in) return 1;
  fprintf(stderr, "grid %u,%u,%u block %u,%u,%u shared %u\n", x, y, z, width, height, depth, shared);
  // A memref's descriptor, then a scalar.
  for (int64_t i = 0; i < *(int64_t *)parameters[3]; i++) (*(float **)parameters[1])[i] *= *(float *)parameters[5];
  return 0;
}

struct Attribute { int id, padding; unsigned cluster[3]; };
struct Config { unsigned grid[3], block[3], shared; void *stream; struct Attribute *attributes; unsigned count; };
int cuLaunchKernelEx(struct Config *c, void *function, void **parameters, void **extra) {
  enum { CLUSTER_DIMENSION = 4 };
  if (c->count != 1 || c->attributes->id != CLUSTER_DIMENSION) return 1;
  unsigned *cluster = c->attributes->cluster;
  fprintf(stderr, "cluster %u,%u,%u ", cluster[0], cluster[1], cluster[2]);
  return cuLaunchKernel(function, c->grid[0], c->grid[1], c->grid[2], c->block[0], c->block[1], c->block[2], c->shared,
                        c->stream, parameters, extra);
}
