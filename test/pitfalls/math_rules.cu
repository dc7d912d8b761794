// Every rule for a library function, in both precisions, against differences of
// the double-precision function. It fails if the IR has a function without a
// row here.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "kernelcheck.h"
#include <set>
using namespace gradcheck;

template <class T> __device__ T viaSincos(T a, T b) {
  T s, c;
  sincos(a, &s, &c);
  return s + b * c;
}
__device__ float viaFastSincos(float a, float b) {
  float s, c;
  __sincosf(a, &s, &c);
  return s + b * c;
}

// ROW(function of the IR, range of a, b, c and d, in double, in float)
#define USUAL(ROW, name, lo, hi, args)                                         \
  ROW(name, lo, hi, name args, name##f args)
// clang-format off
#define ROWS(ROW) \
  USUAL(ROW, exp, -2, 2, (a)) \
  USUAL(ROW, exp2, -2, 2, (a)) \
  USUAL(ROW, exp10, -2, 1, (a)) \
  USUAL(ROW, expm1, -2, 2, (a)) \
  USUAL(ROW, log, 0.2, 5, (a)) \
  USUAL(ROW, log2, 0.2, 5, (a)) \
  USUAL(ROW, log10, 0.2, 5, (a)) \
  USUAL(ROW, log1p, -0.8, 3, (a)) \
  USUAL(ROW, sqrt, 0.2, 5, (a)) \
  USUAL(ROW, rsqrt, 0.2, 5, (a)) \
  USUAL(ROW, cbrt, -5, 5, (a)) \
  USUAL(ROW, rcbrt, -5, 5, (a)) \
  USUAL(ROW, sin, -4, 4, (a)) \
  USUAL(ROW, cos, -4, 4, (a)) \
  USUAL(ROW, tan, -1.3, 1.3, (a)) \
  USUAL(ROW, sinpi, -2, 2, (a)) \
  USUAL(ROW, cospi, -2, 2, (a)) \
  USUAL(ROW, asin, -0.9, 0.9, (a)) \
  USUAL(ROW, acos, -0.9, 0.9, (a)) \
  USUAL(ROW, atan, -3, 3, (a)) \
  USUAL(ROW, sinh, -2, 2, (a)) \
  USUAL(ROW, cosh, -2, 2, (a)) \
  USUAL(ROW, tanh, -2, 2, (a)) \
  USUAL(ROW, asinh, -3, 3, (a)) \
  USUAL(ROW, acosh, 1.2, 4, (a)) \
  USUAL(ROW, atanh, -0.9, 0.9, (a)) \
  USUAL(ROW, erf, -2, 2, (a)) \
  USUAL(ROW, erfc, -2, 2, (a)) \
  USUAL(ROW, erfcx, -1, 3, (a)) \
  USUAL(ROW, erfinv, -0.9, 0.9, (a)) \
  USUAL(ROW, erfcinv, 0.1, 1.9, (a)) \
  USUAL(ROW, normcdf, -2, 2, (a)) \
  USUAL(ROW, normcdfinv, 0.1, 0.9, (a)) \
  USUAL(ROW, lgamma, 0.2, 30, (a)) \
  USUAL(ROW, tgamma, 0.2, 4, (a)) \
  ROW(digamma, -1.8, -1.2, lgamma(a), lgammaf(a)) \
  USUAL(ROW, j0, -6, 6, (a)) \
  USUAL(ROW, j1, -6, 6, (a)) \
  USUAL(ROW, y0, 0.5, 6, (a)) \
  USUAL(ROW, y1, 0.5, 6, (a)) \
  USUAL(ROW, jn, 0.5, 6, (order, a)) \
  USUAL(ROW, yn, 1, 6, (order, a)) \
  USUAL(ROW, cyl_bessel_i0, -3, 3, (a)) \
  USUAL(ROW, cyl_bessel_i1, -3, 3, (a)) \
  USUAL(ROW, fabs, -2, 2, (a)) \
  ROW(floor, -3, 3, b * floor(a), b * floorf(a)) \
  ROW(ceil, -3, 3, b * ceil(a), b * ceilf(a)) \
  ROW(trunc, -3, 3, b * trunc(a), b * truncf(a)) \
  ROW(round, -3, 3, b * round(a), b * roundf(a)) \
  ROW(rint, -3, 3, b * rint(a), b * rintf(a)) \
  ROW(nearbyint, -3, 3, b * nearbyint(a), b * nearbyintf(a)) \
  ROW(logb, 0.2, 9, b * logb(a), b * logbf(a)) \
  USUAL(ROW, pow, 0.3, 3, (a, b - 1)) \
  USUAL(ROW, atan2, -2, 2, (a, b)) \
  USUAL(ROW, hypot, -2, 2, (a, b)) \
  USUAL(ROW, rhypot, -2, 2, (a, b)) \
  USUAL(ROW, fmin, -2, 2, (a, b)) \
  USUAL(ROW, fmax, -2, 2, (a, b)) \
  USUAL(ROW, fdim, -2, 2, (a, b)) \
  USUAL(ROW, fmod, -3, 3, (4 * a, b)) \
  USUAL(ROW, remainder, -3, 3, (4 * a, b)) \
  USUAL(ROW, copysign, -2, 2, (a, b)) \
  USUAL(ROW, nextafter, -2, 2, (a, b)) \
  USUAL(ROW, fma, -2, 2, (a, b, c)) \
  USUAL(ROW, norm3d, -2, 2, (a, b, c)) \
  USUAL(ROW, rnorm3d, -2, 2, (a, b, c)) \
  USUAL(ROW, norm4d, -2, 2, (a, b, c, d)) \
  USUAL(ROW, rnorm4d, -2, 2, (a, b, c, d)) \
  USUAL(ROW, ldexp, -2, 2, (a, order - 2)) \
  ROW(ldexp, -2, 2, scalbn(a, order), scalbnf(a, order)) \
  ROW(min, -4, 4, a * min(int(b), order), a * min(int(b), order)) \
  ROW(max, -4, 4, a * max(int(b), order), a * max(int(b), order)) \
  ROW(sincos, -4, 4, viaSincos(a, b), viaSincos(a, b)) \
  ROW(sincos, -3, 3, sin(a) + b * cos(a), viaFastSincos(a, b)) \
  ROW(add, -2, 2, __dadd_rn(a, b), __fadd_rd(a, b)) \
  ROW(sub, -2, 2, __dsub_rz(a, b), __fsub_rn(a, b)) \
  ROW(mul, -2, 2, __dmul_ru(a, b), __fmul_rz(a, b)) \
  ROW(div, 0.3, 3, __ddiv_rn(a, b), __fdiv_ru(a, b)) \
  ROW(div, 0.3, 3, a / b, __fdividef(a, b)) \
  ROW(div, 0.3, 3, a / b, fdividef(a, b)) \
  ROW(rcp, 0.3, 3, __drcp_rn(a), __frcp_rn(a)) \
  ROW(fma, -2, 2, __fma_rn(a, b, c), __fmaf_rz(a, b, c)) \
  ROW(sqrt, 0.2, 5, __dsqrt_rn(a), __fsqrt_rd(a)) \
  ROW(rsqrt, 0.2, 5, rsqrt(a), __frsqrt_rn(a)) \
  ROW(saturate, -1, 2, fmin(fmax(a, 0.0), 1.0), __saturatef(a)) \
  ROW(exp, -2, 2, exp(a), __expf(a)) \
  ROW(exp10, -2, 1, exp10(a), __exp10f(a)) \
  ROW(log, 0.2, 5, log(a), __logf(a)) \
  ROW(log2, 0.2, 5, log2(a), __log2f(a)) \
  ROW(log10, 0.2, 5, log10(a), __log10f(a)) \
  ROW(sin, -3, 3, sin(a), __sinf(a)) \
  ROW(cos, -3, 3, cos(a), __cosf(a)) \
  ROW(tan, -1.3, 1.3, tan(a), __tanf(a)) \
  ROW(pow, 0.3, 3, pow(a, b), __powf(a, b))
// clang-format on

// Each thread has its own four operands and one result for each row.
constexpr int SAMPLES = 16, OPERANDS = 4;

#define EVALUATE(expression)                                                   \
  {                                                                            \
    [[maybe_unused]] auto a = x[0], b = x[1], c = x[2], d = x[3];              \
    *y = expression;                                                           \
    x += SAMPLES * OPERANDS;                                                   \
    y += SAMPLES;                                                              \
  }
#define IN_DOUBLE(name, lo, hi, wide, narrow) EVALUATE(wide)
#define IN_FLOAT(name, lo, hi, wide, narrow) EVALUATE(narrow)

__global__ void in_double(const double *x, double *y) {
  int order = threadIdx.x % 4;
  x += threadIdx.x * OPERANDS;
  y += threadIdx.x;
  ROWS(IN_DOUBLE)
}

__global__ void in_float(const float *x, float *y) {
  int order = threadIdx.x % 4;
  x += threadIdx.x * OPERANDS;
  y += threadIdx.x;
  ROWS(IN_FLOAT)
}

struct Row {
  const char *name;
  double lo, hi;
  const char *wide, *narrow;
};
#define DESCRIBE(name, lo, hi, wide, narrow) {#name, lo, hi, #wide, #narrow},
const Row rows[] = {ROWS(DESCRIBE)};
constexpr size_t RESULTS = std::size(rows) * SAMPLES;

using Reals = std::vector<double>;

// The partial derivative for each operand, by a stencil of fourth order.
Reals differences(const Reals &x) {
  const double h = 0x1p-16;
  Reals slopes(x.size());
  for (int operand = 0; operand < OPERANDS; ++operand) {
    for (int step : {-2, -1, 1, 2}) {
      Reals moved = x;
      for (size_t r = 0; r < RESULTS; ++r)
        moved[r * OPERANDS + operand] += step * h;
      Cells<> in(moved), out(RESULTS, 0);
      in_double<<<1, SAMPLES>>>(in.get(), out.get());
      Reals y = out.read();
      double weight = step % 2 ? 8 * step : -step / 2;
      for (size_t r = 0; r < RESULTS; ++r)
        slopes[r * OPERANDS + operand] += weight * y[r] / (12 * h);
    }
  }
  return slopes;
}

template <class T, class Gradient>
int countErrors(Gradient gradient, const Reals &x, const Reals &slopes,
                double tolerance) {
  // Neither is neutral, so a rule that drops or overwrites one is caught.
  const T seed = -1.5, before = 0.25;
  Cells<T> in(std::vector<T>(x.begin(), x.end())), out(RESULTS, 0);
  Cells<T> d_in(x.size(), before), d_out(RESULTS, seed);
  require(gradient.execute_kernel(1, SAMPLES, in.get(), out.get(), d_in.get(),
                                  d_out.get()));
  std::vector<T> adjoints = d_in.read();
  int errors = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    double got = (adjoints[i] - before) / seed;
    if (std::fabs(got - slopes[i]) <= tolerance * (1 + std::fabs(slopes[i])))
      continue;
    const Row &row = rows[i / OPERANDS / SAMPLES];
    std::printf("FAIL %s by %c at %g: %.12g, not %.12g\n",
                sizeof(T) == 8 ? row.wide : row.narrow, "abcd"[i % OPERANDS],
                x[i], got, slopes[i]);
    ++errors;
  }
  return errors;
}

int main() {
  // No program can call these. test/modes and test/soundness check them.
  std::set<std::string> covered = {"nth_digamma", "rounding_of", "choose",
                                   "with_slope_of"};
  Case random("math_rules");
  Reals x;
  for (const Row &row : rows) {
    covered.insert(row.name);
    for (float v : random.random<float>(SAMPLES * OPERANDS, row.lo, row.hi))
      x.push_back(v);
  }
#define CLAD_MATH(name, arity)                                                 \
  require(covered.count(#name), #name " has a row");
#include "../../lib/IR/MathFunctions.def"

  Reals slopes = differences(x);
  int errors = countErrors<double>(clad::gradient(in_double), x, slopes, 1e-8) +
               countErrors<float>(clad::gradient(in_float), x, slopes, 2e-5);
  return errors != 0;
}
