// Integers, conversions, constants and pointers keep their C++ meaning.
// RUN: %cladcxx %s -o %t
// RUN: %t
#include "Inputs/check.h"

#include <cstdint>
#include <limits>

double integerArithmetic(double x, double y) {
  unsigned char small = 250;
  small += 10;
  signed char negative = -128;
  --negative;
  short s = 3;
  s <<= 14;
  unsigned u = 1u - 2;
  long long wide = -7;
  bool flag = false;
  flag |= 2;
  int n = 7;
  n *= 1.5;
  return x * (small + negative + s + int(u >> 28) + wide / 2 + wide % 4) +
         y * (flag + n + (~n & 5) + !n + ('a' ^ 3));
}

double wideIntegers(double x, double y) {
  constexpr unsigned __int128 big = (unsigned __int128)3 << 100;
  unsigned __int128 copy = big;
  uint64_t all = ~0ull;
  return x * double(copy >> 99) + y * double(all >> 60);
}

double truncation(double x, double y) {
  int whole = x * 3;
  return whole * y + x;
}

double longDouble(double x, double y) {
  long double product = x * 0.1L;
  return product * y + sinl(product);
}

enum Colour : long { Red = 2, Green = 5 };
constexpr double kScale = 1.25;
const double kTable[] = {0.5, 1.5, 2.5};
struct Limits {
  static const int count = 3;
  static constexpr double weights[] = {2, 3, 4};
};
constexpr int square(int n) { return n * n; }
double constants(double x, double y) {
  double sum = std::numeric_limits<double>::epsilon() + sizeof(Colour);
  Colour c = x > 0 ? Red : Green;
  for (int i = 0; i < Limits::count; ++i)
    sum += kTable[i] * Limits::weights[i] * x + "abc"[i] * y + square(i);
  return sum * kScale * c * square(2) * (x > 1 ? Limits::count : 1);
}

double pointers(double x, double y) {
  double a[2][3] = {{x, y}, {x * y, 2, 3}};
  double *p = &a[0][0], **pp = &p;
  double (*row)[3] = a;
  unsigned back = 1;
  *++p *= x;
  (*pp)[1] = row[1][0] * y;
  p += 2;
  const void *untyped = p - back;
  double *end = (double *)((char *)p + 2 * sizeof(double));
  return *static_cast<const double *>(untyped) * (end - p) +
         1 [a][0] * a[0][1] + (p < end && p != nullptr);
}

static double &larger(double &a, double &b) { return a > b ? a : b; }
static double scaled(const double &v, double by = kScale) { return v * by; }
double references(double x, double y) {
  larger(x, y) *= x;
  const double &extended = x * y;
  double &&moved = x + 1;
  moved *= extended;
  return scaled(moved) + scaled(y * y, x);
}

double volatiles(double x, double y) {
  volatile double v = x;
  volatile double *p = &v;
  *p = *p * y;
  return v * v;
}

double longArrays(double x, double y) {
  double a[40] = {x, y};
  char text[8] = "hi";
  for (int i = 2; i < 40; ++i)
    a[i] += sin(a[i - 1]) * a[i - 2];
  return a[39] + a[3] * (text[1] + text[7]);
}

static double twice(double v) { return 2 * v; }
static double applyTo(double (*f)(double), double v) { return f(v); }
double functionPointers(double x, double y) {
  double (&byReference)(double) = twice;
  return applyTo(twice, x) * applyTo(sin, y) * byReference(x) +
         applyTo([](double v) { return v * v; }, y);
}

template <class T> T gPerType = 2;
namespace {
struct Hidden {
  double v;
} gHidden[] = {{3}, {4}};
} // namespace
double unnameableGlobals(double x, double y) {
  extern double gLater;
  return gPerType<float> * gHidden[x > 1].v * x * gLater + y;
}
double gLater = 5;

static double gFactor = 3;
double readsGlobals(double x, double y) {
  static const double local[] = {4, 5};
  static double mutableLocal = 7;
  return gFactor * x * local[x > 1] + y * mutableLocal;
}

int main() {
  CHECK_GRADIENT(integerArithmetic);
  CHECK_GRADIENT(wideIntegers);
  CHECK_GRADIENT(truncation);
  CHECK_GRADIENT(longDouble);
  CHECK_GRADIENT(constants);
  CHECK_GRADIENT(pointers);
  CHECK_GRADIENT(references);
  CHECK_GRADIENT(volatiles);
  CHECK_GRADIENT(longArrays);
  CHECK_GRADIENT(functionPointers);
  CHECK_GRADIENT(unnameableGlobals);
  CHECK_GRADIENT(readsGlobals);
  return failures;
}
