// Constructs of C++20 and C++23.
// RUN: %cladcxx -std=c++23 %s -o %t
// RUN: %t
#include "Inputs/check.h"

#include <bit>
#include <compare>
#include <numbers>
#include <span>

struct Point {
  double u, v;
  auto operator<=>(const Point &) const = default;
  double norm(this const Point &self) { return self.u * self.u + self.v; }
  double operator[](int i, int j) const { return i * u + j * v; }
};

double comparisons(double x, double y) {
  Point p{.u = x, .v = y}, q(1, x * y);
  return p < q ? p.norm() : p != q ? q[2, 3] : 0;
}

consteval double third() { return 1.0 / 3; }
constexpr double pick(double v) {
  if consteval {
    return 0;
  }
  return std::is_constant_evaluated() ? 0 : v;
}
double compileTime(double x, double y) {
  return pick(x) * third() * std::numbers::pi * y *
         std::bit_cast<double>(0x4000000000000000);
}

double spansAndTemplateLambdas(double x, double y) {
  double values[] = {x, y, x * y};
  auto product = []<class T>(std::span<T> s) static {
    T result = 1;
    for (int i = 0; T v : s.subspan(1))
      result *= v + i++;
    return result;
  };
  auto [u, v] = Point{x, y};
  return product(std::span<double>(values)) * [u, &v] { return u * v; }();
}

double libraryMath(double x, double y) { return std::lerp(x, y, x * 0.3); }

int main() {
  CHECK_GRADIENT(comparisons);
  CHECK_GRADIENT(compileTime);
  CHECK_GRADIENT(spansAndTemplateLambdas);
  CHECK_GRADIENT(libraryMath);
  return failures;
}
