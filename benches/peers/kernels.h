// The kernels of examples/kernels that use no matrix instruction, in what C and CUDA C++ have in common.
// kernels.cu and kernels.c define the vendor's side.

#define UNROLL _Pragma("unroll")

DEVICE float workgroup_reduce(float x, int is_max, LOCAL float *slots) {
  UNROLL for (unsigned distance = LANES / 2; distance; distance /= 2) {
    float other = shuffle_xor(x, distance);
    x = is_max ? fmaxf(x, other) : x + other;
  }
  slots[THREAD(0) / LANES] = x;
  barrier();
  x = slots[0];
  UNROLL for (unsigned i = 1; i < 256 / LANES; i++) x = is_max ? fmaxf(x, slots[i]) : x + slots[i];
  barrier();
  return x;
}

KERNEL(256) elementwise(const float *__restrict x, const float *__restrict y, float *__restrict out, unsigned length) {
  size_t i = (size_t)BLOCK(0) * 256 + THREAD(0);
  if (i < length) out[i] = fmaf(expf(y[i]), powf(fabsf(x[i]), y[i]), tanhf(x[i]));
}

KERNEL(256) softmax(const float *__restrict x, float *__restrict out, int rows, int columns) {
  SHARED(float, slots, 256 / LANES);
  x += (size_t)BLOCK(0) * (unsigned)columns;
  out += (size_t)BLOCK(0) * (unsigned)columns;
  float max = -__builtin_huge_valf(), sum = 0;
  for (int j = THREAD(0); j < columns; j += 256) max = fmaxf(max, x[j]);
  max = workgroup_reduce(max, 1, slots);
  for (int j = THREAD(0); j < columns; j += 256) sum += out[j] = expf(x[j] - max);
  sum = workgroup_reduce(sum, 0, slots);
  for (int j = THREAD(0); j < columns; j += 256) out[j] /= sum;
}

KERNEL(256) layer_norm(const float *__restrict x, const float *__restrict scale, const float *__restrict shift,
                       float *__restrict out, int rows, int columns) {
  SHARED(float, slots, 256 / LANES);
  x += (size_t)BLOCK(0) * (unsigned)columns;
  out += (size_t)BLOCK(0) * (unsigned)columns;
  float sum = 0, squares = 0;
  for (int j = THREAD(0); j < columns; j += 256) sum += x[j];
  float mean = workgroup_reduce(sum, 0, slots) / columns;
  for (int j = THREAD(0); j < columns; j += 256) squares = fmaf(x[j] - mean, x[j] - mean, squares);
  float factor = rsqrtf(workgroup_reduce(squares, 0, slots) / columns + 1e-5f);
  for (int j = THREAD(0); j < columns; j += 256) out[j] = fmaf((x[j] - mean) * factor, scale[j], shift[j]);
}

KERNEL(256) transpose(const float *__restrict x, float *__restrict out, unsigned rows, unsigned columns) {
  SHARED(float, tile, 32 * 33);
  unsigned across = THREAD(0), left = BLOCK(0) * 32, top = BLOCK(1) * 32;
  for (int pass = 0; pass < 32; pass += 8) {
    unsigned down = THREAD(1) + pass, row = top + down, column = left + across;
    if (row < rows && column < columns) tile[down * 33 + across] = x[(size_t)row * columns + column];
  }
  barrier();
  for (int pass = 0; pass < 32; pass += 8) {
    unsigned down = THREAD(1) + pass, row = top + across, column = left + down;
    if (row < rows && column < columns) out[(size_t)column * rows + row] = tile[across * 33 + down];
  }
}

KERNEL(256) histogram(const unsigned char *__restrict bytes, unsigned *__restrict counts, unsigned length) {
  SHARED(unsigned, bins, 256);
  bins[THREAD(0)] = 0;
  barrier();
  for (long i = (long)BLOCK(0) * 256 + THREAD(0); i < length; i += (long)BLOCKS(0) * 256)
    ADD_IN_WORKGROUP(&bins[bytes[i]], 1);
  barrier();
  ADD_IN_DEVICE(&counts[THREAD(0)], bins[THREAD(0)]);
}
