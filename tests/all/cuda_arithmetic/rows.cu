// CUDA's arithmetic, beside what the host says that it gives.
#include "harness.h"

// Each rounding mode, judged by the processor's.
#define ROUNDED(suffix, mode) \
  ROW(float, __fadd_##suffix(a, b), IN(mode, a + b)) \
  ROW(float, __fsub_##suffix(a, b), IN(mode, a - b)) \
  ROW(float, __fmul_##suffix(a, b), IN(mode, a * b)) \
  ROW(float, __fdiv_##suffix(a, b), IN(mode, a / b)) \
  ROW(float, __frcp_##suffix(a), IN(mode, 1 / a)) \
  ROW(float, __fsqrt_##suffix(a), IN(mode, sqrtf(a))) \
  ROW(float, __fmaf_##suffix(a, b, c), IN(mode, fmaf(a, b, c))) \
  ROW(double, __dadd_##suffix(a, b), IN(mode, a + b)) \
  ROW(double, __dsub_##suffix(a, b), IN(mode, a - b)) \
  ROW(double, __dmul_##suffix(a, b), IN(mode, a * b)) \
  ROW(double, __ddiv_##suffix(a, b), IN(mode, a / b)) \
  ROW(double, __drcp_##suffix(a), IN(mode, 1 / a)) \
  ROW(double, __dsqrt_##suffix(a), IN(mode, sqrt(a))) \
  ROW(double, __fma_##suffix(a, b, c), IN(mode, fma(a, b, c))) \
  ROW(double, __double2float_##suffix(a), IN(mode, float(a))) \
  ROW(int, __int2float_##suffix(a), IN(mode, float(a))) \
  ROW(u32, __uint2float_##suffix(a), IN(mode, float(a))) \
  ROW(s64, __ll2float_##suffix(a), IN(mode, float(a))) \
  ROW(u64, __ull2float_##suffix(a), IN(mode, float(a))) \
  ROW(s64, __ll2double_##suffix(a), IN(mode, double(a))) \
  ROW(u64, __ull2double_##suffix(a), IN(mode, double(a))) \
  TO_WHOLE(float, suffix, mode) TO_WHOLE(double, suffix, mode) \
  BOTH(float, __float2half_##suffix(a)) \
  BOTH(float, __float2bfloat16_##suffix(a)) \
  FROM_WHOLE(half, suffix) FROM_WHOLE(bfloat16, suffix) \
  ROW(half, __half2int_##suffix(a), whole<int>(IN(mode, rintf(a)))) \
  ROW(half, __half2ushort_##suffix(a), whole<u16>(IN(mode, rintf(a)))) \
  ROW(bf16, __bfloat162short_##suffix(a), whole<short>(IN(mode, rintf(a)))) \
  ROW(bf16, __bfloat162ll_##suffix(a), whole<s64>(IN(mode, rintf(a))))
#define TO_WHOLE(T, suffix, mode) \
  ROW(T, __##T##2int_##suffix(a), whole<int>(IN(mode, std::rint(a)))) \
  ROW(T, __##T##2uint_##suffix(a), whole<u32>(IN(mode, std::rint(a)))) \
  ROW(T, __##T##2ll_##suffix(a), whole<s64>(IN(mode, std::rint(a)))) \
  ROW(T, __##T##2ull_##suffix(a), whole<u64>(IN(mode, std::rint(a))))
#define FROM_WHOLE(name, suffix) \
  ROW(short, __short2##name##_##suffix(a), __float2##name##_##suffix(a)) \
  ROW(u32, __uint2##name##_##suffix(a >> 8), __float2##name##_##suffix(a >> 8))
ROUNDED(rn, FE_TONEAREST)
ROUNDED(rz, FE_TOWARDZERO)
ROUNDED(rd, FE_DOWNWARD)
ROUNDED(ru, FE_UPWARD)

// Other float operations.
#define PLAIN(T) \
  BOTH(T, std::floor(a)) BOTH(T, std::ceil(a)) BOTH(T, std::trunc(a)) BOTH(T, std::rint(a)) BOTH(T, std::round(a)) \
  BOTH(T, std::fabs(a)) BOTH(T, -a) BOTH(T, std::copysign(a, b)) \
  BOTH(T, (a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (a != b) + 16 * !(a > b) + 32 * !(a >= b))
PLAIN(float)
PLAIN(double)
BOTH(float, double(a))
ROW(float, __saturatef(a), float(saturate(a)))
ROW(float, fminf(a, b), smaller(a, b))
ROW(float, fmaxf(a, b), -smaller(-a, -b))
PTX(float, r, float, r, "add.rm.ftz.f32 %0, %1, %2", flush(IN(FE_DOWNWARD, flush(a) + flush(b))))
PTX(float, r, float, r, "mul.rp.ftz.f32 %0, %1, %2", flush(IN(FE_UPWARD, flush(a) * flush(b))))
PTX(float, r, float, r, "fma.rz.ftz.sat.f32 %0, %1, %2, %3", saturate(flush(IN(FE_TOWARDZERO, fmaf(flush(a), flush(b), flush(c))))))
PTX(float, r, float, r, "div.rn.ftz.f32 %0, %1, %2", flush(flush(a) / flush(b)))
PTX(float, r, float, r, "div.full.f32 %0, %1, %2", a / b)
PTX(float, r, float, r, "div.approx.f32 %0, %1, %2", fabsf(b) > 0x1p126f ? a * copysignf(0, b) : a / b)
PTX(float, r, float, r, "sqrt.approx.ftz.f32 %0, %1", sqrtf(flush(a)))
PTX(float, r, float, r, "rsqrt.approx.f32 %0, %1", 1 / sqrtl(a))
PTX(float, r, float, r, "ex2.approx.ftz.f32 %0, %1", flush(exp2l(a)))
PTX(float, r, float, r, "lg2.approx.ftz.f32 %0, %1", log2l(flush(a)))
PTX(float, r, float, r, "sin.approx.f32 %0, %1", sinl(a))
PTX(float, r, float, r, "cos.approx.f32 %0, %1", cosl(a))
PTX(float, r, float, r, "tanh.approx.f32 %0, %1", tanhl(a))
PTX(float, r, float, r, "neg.ftz.f32 %0, %1", -flush(a))
PTX(float, r, float, r, "min.NaN.ftz.f32 %0, %1, %2", a != a || b != b ? NAN : smaller(flush(a), flush(b)))
PTX(float, r, float, r, "min.xorsign.abs.f32 %0, %1, %2", copysignf(smaller(fabsf(a), fabsf(b)), as<float>(as<u32>(a) ^ as<u32>(b))))
PTX(int, r, float, r, "cvt.rpi.ftz.s32.f32 %0, %1", whole<int>(ceilf(flush(a))))
PTX(int, r, float, r, "cvt.rni.sat.s8.f32 %0, %1", whole<s8>(rintf(a)))
PTX(float, r, double, l, "cvt.rn.ftz.f32.f64 %0, %1", flush(a))
PTX(u32, r, float, r, "cvt.rna.tf32.f32 %0, %1; setp.nan.f32 p, %1, %1; @p mov.b32 %0, 1", a != a ? 1 : (as<u32>(a) + 0x1000) & ~0x1fff)
PTX(float, r, float, r, "set.ltu.ftz.f32.f32 %0, %1, %2", !(flush(a) >= flush(b)))
PTX(float, r, float, r, "slct.ftz.f32.f32 %0, %1, %2, %3", flush(c) >= 0 ? a : b)
PTX(int, r, float, r, "testp.normal.f32 p, %1; selp.b32 %0, 1, 0, p", std::isnormal(a) || a == 0)
PTX(int, r, double, l, "testp.subnormal.f64 p, %1; selp.b32 %0, 1, 0, p", std::fpclassify(a) == FP_SUBNORMAL)

// 16-bit floats, alone and in pairs.
#define NARROW(T, T2, name, name2) \
  BOTH(T, __hadd(a, b)) BOTH(T, __hsub(a, b)) BOTH(T, __hmul(a, b)) \
  BOTH(T, __hadd_sat(a, b)) BOTH(T, __hsub_sat(a, b)) BOTH(T, __hmul_sat(a, b)) \
  BOTH(T, __hmin(a, b)) BOTH(T, __hmax(a, b)) BOTH(T, __hmin_nan(a, b)) BOTH(T, __hmax_nan(a, b)) \
  BOTH(T, float(__habs(a))) BOTH(T, float(__hneg(a))) BOTH(T, float(a)) BOTH(double, __double2##name(a)) \
  BOTH(T, __heq(a, b) + 2 * __hne(a, b) + 4 * __hle(a, b) + 8 * __hgtu(a, b) + 16 * __hequ(a, b) + 32 * __hisnan(a)) \
  BOTH(T2, __hadd2(a, b)) BOTH(T2, __hsub2(a, b)) BOTH(T2, __hmul2(a, b)) BOTH(T2, __hadd2_sat(a, b)) \
  BOTH(T2, __hmin2(a, b)) BOTH(T2, __hmax2_nan(a, b)) BOTH(T2, float(__habs2(a).y)) BOTH(T2, float(__hneg2(a).x)) \
  BOTH(T2, __hlt2(a, b)) BOTH(T2, __hgeu2(a, b)) BOTH(T2, __hne2_mask(a, b)) BOTH(T2, __hble2(a, b)) \
  BOTH(float, __floats2##name2##_rn(a, b)) \
  ROW(T, __hfma(a, b, c), __double2##name(odd_fma(float(a), float(b), float(c)))) \
  ROW(T, __hfma_relu(a, b, c), __double2##name(relu(odd_fma(float(a), float(b), float(c))))) \
  ROW(T, __hfma_sat(a, b, c), __double2##name(saturate(odd_fma(float(a), float(b), float(c))))) \
  ROW(T2, __hfma2(a, b, c), T2(__double2##name(odd_fma(float(a.x), float(b.x), float(c.x))), \
                               __double2##name(odd_fma(float(a.y), float(b.y), float(c.y))))) \
  ROW(T, float(hrint(a)), rintf(a)) ROW(T, float(hfloor(a)), floorf(a))
NARROW(half, half2, half, half2)
NARROW(bf16, bf162, bfloat16, bfloat162)
PTX(half, h, half, h, "ex2.approx.f16 %0, %1", __double2half(exp2(double(float(a)))))
PTX(half2, r, half2, r, "tanh.approx.f16x2 %0, %1", half2(__double2half(tanh(double(float(a.x)))), __double2half(tanh(double(float(a.y))))))
PTX(half2, r, float, r, "cvt.rz.relu.f16x2.f32 %0, %1, %2", half2(__float2half_rz(relu(b)), __float2half_rz(relu(a))))
PTX(half, h, float, r, "cvt.rn.satfinite.f16.f32 %0, %1", fabsf(a) > 65504 ? copysignf(65504, a) : a)

// 8-, 6- and 4-bit floats.
#define SMALL(kind, format, ...) \
  BOTH(float2, __nv_cvt_float2_to_##kind##x2(a, __VA_ARGS__)) \
  BOTH(half2, __nv_cvt_halfraw2_to_##kind##x2(a, __VA_ARGS__)) \
  BOTH(bf162, __nv_cvt_bfloat16raw2_to_##kind##x2(a, __VA_ARGS__)) \
  BOTH(u16, __nv_cvt_##kind##x2_to_halfraw2(a, format))
SMALL(fp8, __NV_E4M3, __NV_SATFINITE, __NV_E4M3)
SMALL(fp8, __NV_E5M2, __NV_SATFINITE, __NV_E5M2)
SMALL(fp6, __NV_E2M3, __NV_E2M3, cudaRoundNearest)
SMALL(fp6, __NV_E3M2, __NV_E3M2, cudaRoundNearest)
SMALL(fp4, __NV_E2M1, __NV_E2M1, cudaRoundNearest)
#define SCALE(saturation, mode) \
  BOTH(float2, __nv_cvt_float2_to_e8m0x2(a, saturation, mode)) \
  BOTH(bf162, __nv_cvt_bfloat162raw_to_e8m0x2(a, saturation, mode))
SCALE(__NV_NOSAT, cudaRoundZero)
SCALE(__NV_NOSAT, cudaRoundPosInf)
SCALE(__NV_SATFINITE, cudaRoundZero)
SCALE(__NV_SATFINITE, cudaRoundPosInf)
BOTH(u16, __nv_cvt_e8m0x2_to_bf162raw(a))

// Whole numbers.
#define WHOLE(T, U) \
  BOTH(T, T(U(a) * U(b) + U(c))) BOTH(T, T(U(a) - U(b))) BOTH(T, T(~a & b | a ^ c)) \
  BOTH(T, T(b == 0 || b == T(-1) ? 0 : a / b)) BOTH(T, T(b == 0 || b == T(-1) ? 0 : a % b)) \
  BOTH(T, T(a >> (b & 15))) BOTH(T, T(U(a) << (b & 15))) BOTH(T, a < b ? a : b) BOTH(T, a >= b ? c : a) \
  BOTH(T, s64(a)) BOTH(T, (s8)a + b % 7)
WHOLE(short, u32)
WHOLE(u16, u32)
WHOLE(int, u32)
WHOLE(u32, u32)
WHOLE(s64, u64)
WHOLE(u64, u64)
BOTH(int, s64(a) * b + c)
BOTH(u64, u64(((unsigned __int128)a * b + ((unsigned __int128)c << 63) - a) >> 64))
ROW(int, __mulhi(a, b), int(s64(a) * b >> 32))
ROW(u32, __umulhi(a, b), u32(u64(a) * b >> 32))
ROW(s64, __mul64hi(a, b), s64(__int128(a) * b >> 64))
ROW(u64, __umul64hi(a, b), u64((unsigned __int128)a * b >> 64))
ROW(int, __mul24(a, b), int(s64(a << 8 >> 8) * (b << 8 >> 8)))
ROW(u32, __umul24(a, b), (a & 0xffffff) * (b & 0xffffff))
ROW(int, __sad(a, b, c), u32(llabs(s64(a) - b) + c))
ROW(u32, __usad(a, b, c), u32(llabs(s64(a) - b) + c))
ROW(int, __rhadd(a, b), int((s64(a) + b + 1) >> 1))
ROW(int, __clz(a), a ? __builtin_clz(a) : 32)
ROW(s64, __clzll(a), a ? __builtin_clzll(a) : 64)
ROW(int, __ffs(a), __builtin_ffs(a))
ROW(s64, __ffsll(a), __builtin_ffsll(a))
ROW(u64, __popcll(a), __builtin_popcountll(a))
ROW(u32, __brev(a), BITS(a >> (31 - i)))
ROW(u64, u32(__brevll(a) >> 16), BITS(a >> (47 - i)))
ROW(u32, __byte_perm(a, b, c), BITS((u64(b) << 32 | a) >> (8 * (c >> i / 8 * 4 & 7) + i % 8)))
ROW(u32, __funnelshift_l(a, b, c), u32((u64(b) << 32 | a) << c % 32 >> 32))
ROW(u32, __funnelshift_lc(a, b, c), u32((u64(b) << 32 | a) << clamp(c, 0, 32) >> 32))
ROW(u32, __funnelshift_r(a, b, c), u32((u64(b) << 32 | a) >> c % 32))
ROW(u32, __funnelshift_rc(a, b, c), u32((u64(b) << 32 | a) >> clamp(c, 0, 32)))
ROW(u32, __fns(a, b % 32, 1), a >> b % 32 ? b % 32 + __builtin_ctz(a >> b % 32) : ~0u)
ROW(u32, __fns(a, b % 32, -1), a << (31 - b % 32) ? b % 32 - __builtin_clz(a << (31 - b % 32)) : ~0u)
ROW(int, __dp4a(a, b, c), SUM(s8, x * y) + c)
ROW(u32, __dp4a(a, b, c), SUM(u8, x * y) + c)
ROW(int, __dp2a_lo(a, b, c), u32(short(a) * (s8)b + (a >> 16) * (s8)(b >> 8)) + c)
ROW(u32, __dp2a_hi(a, b, c), u16(a) * (b >> 16 & 255) + (a >> 16) * (b >> 24) + c)
PTX(u32, r, u32, r, "dp4a.u32.s32 %0, %1, %2, %3", SUM(u8, x * (s8)y) + c)
PTX(int, r, int, r, "sub.sat.s32 %0, %1, %2", clamp(s64(a) - b, INT_MIN, INT_MAX))
PTX(int, r, int, r, "mad.hi.sat.s32 %0, %1, %2, %3", clamp((s64(a) * b >> 32) + c, INT_MIN, INT_MAX))
PTX(int, r, int, r, "mad24.hi.s32 %0, %1, %2, %3", (s64(a << 8 >> 8) * (b << 8 >> 8) >> 16) + c)
PTX(u32, r, u32, r, "lop3.b32 %0, %1, %2, %3, (0xf0 & 0xcc) ^ ~0xaa & 0xff", (a & b) ^ ~c)
PTX(u32, r, u32, r, "shl.b32 %0, %1, %2", b < 32 ? a << b : 0)
PTX(int, r, int, r, "shr.s32 %0, %1, %2", a >> clamp(u32(b), 0, 31))
PTX(u32, r, u32, r, "bfe.u32 %0, %1, %2, %3", BITS(i < c % 256 && b % 256 + i < 32 ? a >> (b % 256 + i) : 0))
PTX(u32, r, u32, r, "bfe.s32 %0, %1, %2, %3", c % 256 ? BITS(a >> clamp(b % 256 + clamp(i, 0, c % 256 - 1), 0, 31)) : 0)
PTX(u32, r, u32, r, "bfi.b32 %0, %1, %2, %3, 9", BITS(i >= c % 256 && i < c % 256 + 9 ? a >> (i - c % 256) : b >> i))
PTX(int, r, int, r, "bfind.s32 %0, %1", 30 - __builtin_clrsb(a))
PTX(int, r, u64, l, "bfind.shiftamt.u64 %0, %1", a ? __builtin_clzll(a) : -1)
PTX(u32, r, u32, r, "szext.wrap.s32 %0, %1, %2", b % 32 ? BITS(a >> clamp(i, 0, b % 32 - 1)) : 0)
PTX(u32, r, u32, r, "bmsk.clamp.b32 %0, %1, %2", BITS(i >= a && i < u64(a) + b))
PTX(u32, r, int, r, "cvt.sat.u8.s32 %0, %1", clamp(a, 0, 255))
PTX(u32, r, int, r, "cvt.pack.sat.s16.s32 %0, %1, %2", clamp(a, -32768, 32767) << 16 | u16(clamp(b, -32768, 32767)))
PTX(u32, r, int, r, "cvt.pack.sat.u4.s32.b32 %0, %1, %2, %3", u32(c) << 8 | clamp(a, 0, 15) << 4 | clamp(b, 0, 15))
PTX(int, r, int, r, "setp.lt.s32 q, %3, 0; setp.gt.xor.s32 p|q, %1, %2, !q; selp.b32 %0, 1, 0, p; @q add.s32 %0, %0, 2", ((a > b) ^ (c >= 0)) + 2 * ((a <= b) ^ (c >= 0)))

// `prmt`: `source` is the byte of `b:a` that goes to byte `k`, where `s` is the selector.
#define PERMUTE(mode, source) PTX(u32, r, u32, r, "prmt.b32." #mode " %0, %1, %2, %3", \
  BITS(({ int k = i / 8, s = c & 3; (u64(b) << 32 | a) >> (8 * (source) + i % 8); })))
PERMUTE(f4e, s + k)
PERMUTE(b4e, (s - k) & 7)
PERMUTE(rc8, s)
PERMUTE(ecl, k < s ? s : k)
PERMUTE(ecr, k > s ? s : k)
PERMUTE(rc16, 2 * (s & 1) + (k & 1))
PTX(u32, r, u32, r, "prmt.b32 %0, %1, %2, %3", BITS((u64(b) << 32 | a) >> (8 * (c >> i / 8 * 4 & 7) + (c >> i / 8 * 4 & 8 ? 7 : i % 8))))

// Carries. The last two mix sums and differences, and expect what ptxas's machine code for them computes.
PTX(u32, r, u32, r, "add.cc.u32 t, %1, %2; addc.cc.u32 t, %3, 0; addc.u32 %0, 0, 0", (u64(c) + (a + b < a)) >> 32)
PTX(u32, r, u32, r, "sub.cc.u32 t, %1, %2; subc.cc.u32 t, %3, 0; subc.u32 %0, 5, 0", 5 - (c == 0 && a < b))
PTX(u32, r, u32, r, "mad.lo.cc.u32 t, %1, %2, %3; madc.hi.u32 %0, %1, %2, 0", (u64(a) * b + c) >> 32)
PTX(u32, r, u32, r, "sub.cc.u32 t, %1, %2; addc.u32 %0, 0, 0", a >= b)
PTX(u32, r, u32, r, "add.cc.u32 t, %1, %2; subc.u32 %0, 0, 0", (a + b < a) - 1)

// The SIMD intrinsics.
#define SIGNED_OR_NOT(n, sign, P, low, high) \
  ROW(u32, __vabsdiff##sign##n(a, b), PARTS(P, llabs(x - y))) \
  ROW(u32, __vsad##sign##n(a, b), SUM(P, llabs(x - y))) \
  ROW(u32, __vadd##sign##s##n(a, b), PARTS(P, clamp(x + y, low, high))) \
  ROW(u32, __vsub##sign##s##n(a, b), PARTS(P, clamp(x - y, low, high))) \
  ROW(u32, __vavg##sign##n(a, b), PARTS(P, llround((x + y) / 2.0))) \
  ROW(u32, __vmin##sign##n(a, b), PARTS(P, x < y ? x : y)) \
  ROW(u32, __vmax##sign##n(a, b), PARTS(P, x > y ? x : y)) \
  ROW(u32, __vcmplt##sign##n(a, b), PARTS(P, -(x < y))) \
  ROW(u32, __vsetge##sign##n(a, b), PARTS(P, x >= y))
#define SIMD(n, S, U, top) \
  SIGNED_OR_NOT(n, s, S, -top, top - 1) SIGNED_OR_NOT(n, u, U, 0, 2 * top - 1) \
  ROW(u32, __vadd##n(a, b), PARTS(U, x + y)) \
  ROW(u32, __vsub##n(a, b), PARTS(U, x - y)) \
  ROW(u32, __vhaddu##n(a, b), PARTS(U, (x + y) / 2)) \
  ROW(u32, __vcmpeq##n(a, b), PARTS(U, -(x == y))) \
  ROW(u32, __vabs##n(a), PARTS(S, llabs(x))) \
  ROW(u32, __vabsss##n(a), PARTS(S, clamp(llabs(x), 0, top - 1))) \
  ROW(u32, __vnegss##n(a), PARTS(S, clamp(-x, -top, top - 1)))
SIMD(2, short, u16, 32768)
SIMD(4, s8, u8, 128)
ROW(u32, __vimax_s16x2_relu(a, b), PARTS(short, clamp(x > y ? x : y, 0, 32767)))
ROW(int, __vimin_s32_relu(a, b), int(clamp(a < b ? a : b, 0, INT_MAX)))
ROW(u32, __viaddmin_u16x2(a, b, c), PARTS(u16, clamp(u16(x + y), 0, u16(c >> i))))

#ifdef BLACKWELL
ROW(float2, __fadd2_rd(a, b).y, IN(FE_DOWNWARD, a.y + b.y))
ROW(float2, __fmul2_rn(a, b).x, a.x * b.x)
ROW(float2, __ffma2_ru(a, b, c).y, IN(FE_UPWARD, fmaf(a.y, b.y, c.y)))
PTX(float, r, float, r, "min.abs.f32 %0, %1, %2, %3", smaller(smaller(fabsf(a), fabsf(b)), fabsf(c)))
PTX(float, r, float, r, ".reg .b16 h; mov.b32 {_, h}, %1; fma.rn.f32.bf16 %0, h, h, %2", ({ float x = as<float>(as<u32>(a) & ~0xffff); fmaf(x, x, b); }))
#endif
