// Templates of the standard library are lowered from their source.
// RUN: %cladcxx %s -o %t
// RUN: %t
#include "Inputs/check.h"

#include <complex>
#include <memory>
#include <numeric>
#include <optional>
#include <vector>

double arrays(double x, double y) {
  std::array<double, 4> a{x, y, x * y}, b;
  b.fill(y);
  std::swap(a[0], a.at(2));
  std::reverse(a.begin(), a.end());
  return std::inner_product(a.begin(), a.end(), b.begin(), a.back());
}

double extremes(double x, double y) {
  return std::max(x, y) * std::min(x * x, y) + std::clamp(x, 0.0, 1.0) +
         std::max({x, y, 1.5});
}

double algorithms(double x, double y) {
  double from[] = {x, y, 2}, to[3], copy[3];
  std::transform(from, from + 3, to, [&](double v) { return v * v * y; });
  std::copy(to, to + 3, copy);
  return std::accumulate(copy, copy + 3, 1.0, std::multiplies<>()) +
         *std::max_element(from, from + 3);
}

double optionals(double x, double y) {
  std::optional<double> value;
  if (x > 0)
    value = x * y;
  return value.value_or(y * y);
}

double complexNumbers(double x, double y) {
  std::complex<double> z(x, y), w = z * z + 1.0;
  w /= std::conj(z) - std::complex<double>(0, 3);
  w = std::exp(w * 0.3) + std::sqrt(z) * std::log(z) - std::sin(z) / 2.0;
  return std::abs(w) + std::arg(z) * std::norm(-z) + w.real() * w.imag() +
         (z == w);
}

double sizedVector(double x, double y) {
  std::vector<double> v(4, x);
  for (size_t i = 1; i < v.size(); ++i)
    v[i] = v[i - 1] * y + v[i];
  return v.back();
}

double growingVector(double x, double y) {
  std::vector<double> v = {x};
  for (int i = 0; i < 6; ++i)
    v.push_back(sin(v.back()) * y);
  std::vector<double> copy = v;
  return copy[3] * copy[6];
}

double uniquePointers(double x, double y) {
  auto one = std::make_unique<double>(x * y);
  auto other = std::move(one);
  return *other * x;
}

int main() {
  CHECK_GRADIENT(arrays);
  CHECK_GRADIENT(extremes);
  CHECK_GRADIENT(algorithms);
  CHECK_GRADIENT(optionals);
  CHECK_GRADIENT(complexNumbers);
  CHECK_GRADIENT(sizedVector);
  CHECK_GRADIENT(growingVector);
  CHECK_GRADIENT(uniquePointers);
  return failures;
}
