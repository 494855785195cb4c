// As in language.ll, each `case_` function runs in every thread `t`, with its own 16 words at `out`.

#include <stdarg.h>
#include <stdint.h>

#define APART __attribute__((noinline)) static

APART uint64_t noise(unsigned t) { return (t + 1) * 0x9e3779b97f4a7c15; }

struct fields { int low : 3; unsigned middle : 19; int64_t high : 41; _Bool flag : 1; };
struct large { uint64_t words[9]; short tail; };
struct mixed { float x; char c; double y; };

APART struct large turned(struct large given, unsigned by) {
  uint64_t first = given.words[by % 9];
  given.words[by % 9] = given.words[8];
  given.words[8] = first + given.tail;
  return given;
}

APART struct mixed scaled(struct mixed m, signed char by) { return (struct mixed){m.x * by, m.c + by, m.y / 3}; }

void case_structs(unsigned t, uint64_t *out) {
  volatile struct fields f = {t, noise(t), noise(t + 1), t & 1};
  f.middle += f.low;
  out[0] = f.low + f.high * f.flag, out[1] = f.middle;
  struct large a = {{1, 2, noise(t), 4, 5, 6, 7, 8, 9}, -t}, b = turned(turned(a, t), t / 2);
  for (int i = 0; i < 9; i++) out[2 + i] = 3 * a.words[i] + b.words[i];
  struct mixed m = scaled((struct mixed){t, 'a', t}, -3);
  union { double number; uint64_t bits; } pun = {m.y};
  out[11] = (int64_t)m.x + m.c, out[12] = pun.bits;
}

APART uint64_t read_list(const char *kinds, va_list list) {
  uint64_t sum = 0;
  for (; *kinds; kinds++, sum *= 31) switch (*kinds) {
    case 'i': sum += va_arg(list, int); break;
    case 'l': sum += va_arg(list, uint64_t); break;
    case 'd': sum += (int64_t)va_arg(list, double); break;
    case 'p': sum += *va_arg(list, unsigned *); break;
    case 'm': sum += (int64_t)va_arg(list, struct mixed).y; break;
  }
  return sum;
}

APART uint64_t read_twice(const char *kinds, ...) {
  va_list list, copy;
  va_start(list, kinds);
  va_copy(copy, list);
  uint64_t sum = read_list(kinds, list) + 5 * read_list(kinds, copy);
  va_end(copy), va_end(list);
  return sum;
}

void case_variadics(unsigned t, uint64_t *out) {
  out[0] = read_twice("");
  out[1] = read_twice("ildipm", (signed char)-t, noise(t), 2.5f * t, 7, &t, (struct mixed){1, 2, t});
  uint64_t (*volatile indirect)(const char *, ...) = read_twice;
  if (t % 3) out[2] = indirect("il", t, noise(t));
}

void case_jumps(unsigned t, uint64_t *out) {
  int rounds = t / 4 + 1;
  uint64_t sum = noise(t);
  switch (t % 4) {
    do {
      case 0: sum = sum * 3 + 1;
      case 3: if (sum % 7 == 0) continue;
      case 2: sum ^= sum >> 9;
      case 1: if (sum % 23 == 0) goto end;
    } while (--rounds > 0);
  }
  out[1] = 1;
end:
  out[0] = sum;
}

APART unsigned ackermann(unsigned m, unsigned n) {
  return m == 0 ? n + 1 : ackermann(m - 1, n == 0 ? 1 : ackermann(m, n - 1));
}

void case_stack(unsigned t, uint64_t *out) {
  out[0] = ackermann(t % 3, t % 4);
  for (unsigned length = t % 5 + 1; length < 8; length += 2) {
    volatile uint16_t *varying = __builtin_alloca(2 * length);
    for (unsigned i = 0; i < length; i++) varying[i] = noise(i + t);
    out[length] = varying[t % length];
  }
  _Alignas(64) volatile char aligned[3] = {t};
  out[8] = (uintptr_t)aligned % 64 + aligned[0];
}

typedef short shorts __attribute__((ext_vector_type(4)));
typedef int three __attribute__((ext_vector_type(3)));

APART three crossed(three a, three b) { return a.yzx * b.zxy - a.zxy * b.yzx; }

void case_wide_numbers(unsigned t, uint64_t *out) {
  unsigned __int128 product = (unsigned __int128)noise(t) * noise(t + 9);
  out[0] = product >> (t + 40), out[1] = product / (noise(t) >> t), out[2] = product % 1000003;
  _BitInt(37) odd = noise(t);
  out[3] = odd / 5, out[4] = __builtin_mul_overflow((int)noise(t) >> 8, (int)t * 9, (int *)&out[5]);
  shorts s = (shorts){1, -2, 3, -4} * (short)t;
  s[t % 4] = 99;
  *(shorts *)&out[6] = (s > s.wzyx) + s;
  three c = crossed((three){t, 2, 3}, (three){5, -t, 7});
  out[7] = c.x + 100 * c.y + 10000 * c.z;
}
