// The math functions in 113 bits, from the C library's `_Float128` functions.
//
// The argument is a function's name. Each four doubles that are read give, for each of two results, the nearest
// double and what the exact value has more, in units of that double's last place.
#define _GNU_SOURCE
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef _Float128 Real;

static Real sin_pi(Real x) {
  Real whole = roundf128(x), sine = sinf128(M_PIf128 * (x - whole));
  if (x == whole && isfinite(x)) return copysignf128(0, x);
  return fmodf128(whole, 2) == 0 ? sine : -sine;
}

static Real cos_pi(Real x) {
  Real sine = sin_pi(0.5 - fabsf128(remainderf128(x, 2)));
  return sine == 0 ? 0 : sine;
}

// The power series, all of whose terms have one sign.
static Real bessel_i(int order, Real x) {
  if (fabsf128(x) > 800) return order ? x * INFINITY : INFINITY;
  Real term = order ? x / 2 : 1, sum = term;
  for (int k = 1; fabsf128(term) > fabsf128(sum) * 1e-35; k++) sum += term *= x * x / (4 * k * (k + order));
  return sum;
}

static Real scaled_erfc(Real x) {
  if (!(x > 100)) return expf128(x * x) * erfcf128(x);
  Real term = 1, sum = 1;
  for (int k = 1; k < 15; k++) sum += term *= (1 - 2 * k) / (2 * x * x);
  return sum * M_2_SQRTPIf128 / (2 * x);
}

// Where erf is `p` and erfc is `q`. The one that is nearer to zero is exact, and Newton's method runs on it.
static Real invert_erf(Real p, Real q) {
  if (!(q >= 0 && q <= 2)) return NAN;
  if (q == 0 || p == 0) return q == 0 ? INFINITY : p;
  if (p < -0.5) return -invert_erf(-p, 1 + p);
  Real x = p < 0.5 ? p : sqrtf128(-logf128(q)), step;
  do {
    Real slope = M_2_SQRTPIf128 * expf128(-x * x);
    x += step = (p < 0.5 ? p - erff128(x) : logf128(erfcf128(x) / q) * erfcf128(x)) / slope;
  } while (fabsf128(step) > fabsf128(x) * 1e-20);
  return x;
}

// Rounded to odd, so that a tiny addend still breaks a tie in a narrower type.
static Real odd_fma(Real x, Real y, Real z) {
  fesetround(FE_DOWNWARD);
  volatile Real low = fmaf128(x, y, z);
  fesetround(FE_UPWARD);
  volatile Real high = fmaf128(x, y, z);
  fesetround(FE_TONEAREST);
  return low == high ? fmaf128(x, y, z) : (double)low == low ? high : low;
}

static Real length(Real x, Real y, Real z, Real w) { return hypotf128(hypotf128(x, y), hypotf128(z, w)); }

static Real evaluate(const char *name, Real x, Real y, Real z, Real w, Real *second) {
  int whole;
  Real first;
#define IS(function, value) \
  if (!strcmp(name, #function)) return value;
#define ONE(function) IS(function, function##f128(x))
#define TWO(function) IS(function, function##f128(x, y))
  ONE(acos) ONE(acosh) ONE(asin) ONE(asinh) ONE(atan) ONE(atanh) ONE(cbrt) ONE(ceil) ONE(cos) ONE(cosh) ONE(erf)
  ONE(erfc) ONE(exp) ONE(exp10) ONE(exp2) ONE(expm1) ONE(fabs) ONE(floor) ONE(ilogb) ONE(lgamma) ONE(log) ONE(log10)
  ONE(log1p) ONE(log2) ONE(logb) ONE(nearbyint) ONE(rint) ONE(round) ONE(sin) ONE(sinh) ONE(sqrt) ONE(tan) ONE(tanh)
  ONE(tgamma) ONE(trunc)
  TWO(atan2) TWO(copysign) TWO(fdim) TWO(fmax) TWO(fmin) TWO(fmod) TWO(hypot) TWO(ldexp) TWO(pow) TWO(remainder)
  TWO(scalbn)
  IS(besseli0, bessel_i(0, x))
  IS(besseli1, bessel_i(1, x))
  IS(besselj0, j0f128(x))
  IS(besselj1, isinf(x) ? 1 / x : j1f128(x))
  IS(bessely0, y0f128(x))
  IS(bessely1, y1f128(x))
  IS(cospi, cos_pi(x))
  IS(erfcinv, invert_erf(1 - x, x))
  IS(erfcx, scaled_erfc(x))
  IS(erfinv, invert_erf(x, 1 - x))
  IS(fma, odd_fma(x, y, z))
  IS(frexp, (first = frexpf128(x, &whole), *second = whole, first))
  IS(isfinite, !!isfinite(x))
  IS(isinf, !!isinf(x))
  IS(isnan, !!isnan(x))
  IS(modf, modff128(x, second))
  IS(nextafter, nextafterf128(x, y))
  IS(norm3d, length(x, y, z, 0))
  IS(norm4d, length(x, y, z, w))
  IS(normcdf, erfcf128(-x * M_SQRT1_2f128) / 2)
  IS(normcdfinv, 0 - M_SQRT2f128 * invert_erf(1 - 2 * x, 2 * x))
  IS(powi, powf128(x, y))
  IS(rcbrt, 1 / cbrtf128(x))
  IS(remquo, (first = remquof128(x, y, &whole), *second = whole, first))
  IS(rhypot, 1 / hypotf128(x, y))
  IS(rnorm3d, 1 / length(x, y, z, 0))
  IS(rnorm4d, 1 / length(x, y, z, w))
  IS(rsqrt, 1 / sqrtf128(x))
  IS(signbit, !!signbit(x))
  IS(sincos, (*second = cosf128(x), sinf128(x)))
  IS(sincospi, (*second = cos_pi(x), sin_pi(x)))
  IS(sinpi, sin_pi(x))
  fprintf(stderr, "%s has no reference\n", name);
  exit(1);
}

int main(int, char **arguments) {
  double in[4];
  while (fread(in, sizeof in, 1, stdin) == 1) {
    Real exact[2] = {0};
    exact[0] = evaluate(arguments[1], in[0], in[1], in[2], in[3], &exact[1]);
    for (int index = 0; index < 2; index++) {
      double near = exact[index], unit = fabs(near) < 0x1p-1022 ? 0x1p-1074 : ldexp(1, ilogb(near) - 52);
      double out[2] = {near, isfinite(near) ? (exact[index] - near) / unit : 0};
      fwrite(out, sizeof out, 1, stdout);
    }
  }
}
