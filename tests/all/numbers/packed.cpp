// NVIDIA's headers convert on the host. The argument is a format. Standard input has pairs of an f32 and a scale's
// exponent, as 32-bit words. For each, standard output gets the code of the f32 over the scale, and the f32 of the code that is
// the pair's number, times the scale.

#include <cmath>
#include <cstdio>
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>
#include <string>

int main(int, char **arguments) {
  std::string format = arguments[1];
  auto fp8 = format == "f8E4M3FN" ? __NV_E4M3 : __NV_E5M2;
  auto fp6 = format == "f6E2M3FN" ? __NV_E2M3 : __NV_E3M2;
  struct { float x; unsigned exponent; } in;
  for (unsigned index = 0; fread(&in, sizeof in, 1, stdin); index++) {
    __nv_fp8_e8m0 scale;
    scale.__x = in.exponent;
    double x = in.x / double(scale);
    struct { unsigned code; float y; } out;
    __half_raw half;
    if (format[1] == '8') {
      out.code = __nv_cvt_double_to_fp8(x, __NV_SATFINITE, fp8);
      // On the host a NaN keeps its sign and part of its payload. The instruction that the header uses on a GPU gives one NaN.
      if (std::isnan(__half2float(__nv_cvt_fp8_to_halfraw(out.code, fp8))))
        out.code = 0x7f;
      half = __nv_cvt_fp8_to_halfraw(index % 256, fp8);
    } else if (format[1] == '6') {
      out.code = __nv_cvt_double_to_fp6(x, fp6, cudaRoundNearest);
      half = __nv_cvt_fp6_to_halfraw(index % 64, fp6);
    } else {
      out.code = __nv_cvt_double_to_fp4(x, __NV_E2M1, cudaRoundNearest);
      half = __nv_cvt_fp4_to_halfraw(index % 16, __NV_E2M1);
    }
    out.y = __half2float(half) * double(scale);
    fwrite(&out, sizeof out, 1, stdout);
  }
}
