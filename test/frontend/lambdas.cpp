// Lambdas, templates and structured bindings.
// RUN: %cladcxx %s -o %t
// RUN: %t
#include "Inputs/check.h"

#include <tuple>
#include <utility>

double captures(double x, double y) {
  double array[2] = {x, y};
  auto byValue = [=](double v) { return v * x + array[1]; };
  auto byReference = [&] { x *= y; };
  auto initialised = [z = x * y, &w = y]() mutable { return z *= w; };
  byReference();
  array[1] = 0;
  initialised();
  return byValue(x) + initialised();
}

double nestedAndGeneric(double x, double y) {
  constexpr int n = 3;
  const double half = 0.5;
  auto curry = [&](auto a) {
    return [=](auto... b) { return (a * ... * b) * y * n * half; };
  };
  return curry(x)(y, 2) + curry(2)(x, x);
}

struct Model {
  double w;
  double predict(double v) {
    auto live = [this](double u) { return w * u; };
    auto frozen = [*this](double u) { return w * u; };
    w *= v;
    return live(v) + frozen(v);
  }
};
double capturesThis(double x, double y) { return Model{x}.predict(y); }

double recursiveLambda(double x, double y) {
  auto power = [&](auto &self, int n) -> double {
    return n ? x * self(self, n - 1) : y;
  };
  return power(power, 3);
}

template <int N> double horner(double v) {
  if constexpr (N == 0)
    return 1;
  else
    return N + v * horner<N - 1>(v);
}
template <class... T> double sumOfSquares(T &&...v) {
  return (... + (std::forward<T>(v) * v)) + sizeof...(T);
}
template <class T> constexpr T kThird = T(1) / 3;
double templates(double x, double y) {
  return horner<3>(x) * sumOfSquares(x, y * 2, 3) * kThird<double>;
}

struct Point {
  double u, v;
};
static std::pair<double, double> polar(double r, double angle) {
  return {r * cos(angle), r * sin(angle)};
}
double structuredBindings(double x, double y) {
  Point p{x, y};
  auto &[u, v] = p;
  u *= v;
  double array[] = {p.u, y};
  auto [first, second] = array;
  auto [c, s] = polar(first, second);
  std::tie(x, y) = std::make_tuple(c * 2, s);
  return x * y + c;
}

int main() {
  CHECK_GRADIENT(captures);
  CHECK_GRADIENT(nestedAndGeneric);
  CHECK_GRADIENT(capturesThis);
  CHECK_GRADIENT(recursiveLambda);
  CHECK_GRADIENT(templates);
  CHECK_GRADIENT(structuredBindings);
  return failures;
}
