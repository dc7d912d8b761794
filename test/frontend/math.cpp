// The spellings of the math library. Each row's derivative is tested elsewhere.
// RUN: %cladcxx %s -o %t
// RUN: %t
#include "Inputs/check.h"

double spellings(double x, double y) {
  return ::sin(x) * std::cos(y) + __builtin_exp(x) + std::abs(x) * fabsl(y) +
         std::pow(y, 3) + std::pow(2, x) + __builtin_powi(x, 2) +
         std::sqrt(2) * std::hypot(x, y, 2.0) + erf(x) * std::atan2(x, 1);
}

double severalResults(double x, double y) {
  double s, c, whole;
  int exponent, quotient;
  sincos(x * y, &s, &c);
  double fraction = std::modf(y * 3, &whole);
  double mantissa = std::frexp(x * 5, &exponent);
  double rest = std::remquo(y * 7, x, &quotient);
  return s * y + c + fraction * whole + mantissa * exponent + rest * quotient;
}

double scaling(double x, double y) {
  return std::ldexp(x, 3) * scalbn(y, -1) + jn(2, y);
}

double integerResults(double x, double y) {
  return x * (std::lround(y * 3) + std::abs(int(x * 4)) + std::ilogb(y) +
              __builtin_popcount(int(y * 9))) +
         y * (std::signbit(x) + std::isnan(x) + std::isfinite(y) +
              (std::fpclassify(x) == FP_NORMAL) + std::isless(x, y));
}

double hints(double x, double y) {
  __builtin_assume(y > 0);
  if (__builtin_expect(x > 1, 0))
    return x * y * __builtin_constant_p(x) + y;
  return std::isinf(HUGE_VAL) * x;
}

namespace mine {
double sin(double v) { return 3 * v; }
} // namespace mine
static double rsqrt(double v) { return v * v; }
double usersOwnNames(double x, double y) { return mine::sin(x) * rsqrt(y); }

int main() {
  CHECK_GRADIENT(spellings);
  CHECK_GRADIENT(severalResults);
  CHECK_GRADIENT(scaling);
  CHECK_GRADIENT(integerResults);
  CHECK_GRADIENT(hints);
  CHECK_GRADIENT(usersOwnNames);
  return failures;
}
