// Templates of the standard library are lowered from their source.
// RUN: %cladcxx %s -o %t
// RUN: %t
#include "Inputs/check.h"

#include <complex>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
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
  w += std::pow(z, z) + std::sinh(z) * std::cosh(z) + std::cos(z);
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

double sorting(double x, double y) {
  double a[] = {x, y, x * y, 1, x - y};
  std::sort(a, a + 5);
  return a[0] + a[1] * a[3] + a[4] * a[4];
}

double nestedContainers(double x, double y) {
  std::unordered_map<int, std::vector<double>> rows;
  rows[1].resize(3, x);
  rows[1].insert(rows[1].begin(), y);
  return rows[1][0] * rows[1][3];
}

double variants(double x, double y) {
  std::variant<int, double> v = x * y;
  if (x > 1)
    v = 3;
  return v.index() ? std::get<double>(v) : std::get<int>(v) * x;
}

double stringBesideReal(double x, double y) {
  struct Named {
    std::string name;
    double weight;
  } named{"name", x * y}, copy = named;
  copy.name += "!";
  return copy.weight * copy.name.size();
}

int main() {
  CHECK_GRADIENT(sorting);
  CHECK_GRADIENT(nestedContainers);
  CHECK_GRADIENT(variants);
  CHECK_GRADIENT(stringBesideReal);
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
