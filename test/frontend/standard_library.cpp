// Templates of the standard library are lowered from their source.
// RUN: %cladcxx %s -o %t
// RUN: %t
#include "Inputs/check.h"

#include <complex>
#include <list>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <random>
#include <string>
#include <tuple>
#include <unordered_map>
#include <valarray>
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

double vectorMembers(double x, double y) {
  std::vector<double> v(3, x);
  v.reserve(10);
  v.push_back(y);
  v.emplace_back(x * y);
  v.insert(v.begin() + 1, 2, y * y);
  v.erase(v.begin());
  v.pop_back();
  v.resize(9, x);
  v.shrink_to_fit();
  return v.front() * v.at(3) + v.back() * v[4];
}

double assignedVectors(double x, double y) {
  std::vector<double> v, w{x, y};
  v.assign(4, x * y);
  v.assign({x, y, x});
  v.insert(v.end(), w.begin(), w.end());
  w = v;
  v.clear();
  v.push_back(w[3] * w[4]);
  w.swap(v);
  v.erase(v.begin(), v.begin() + 2);
  v.emplace(v.begin(), x * x);
  return w[0] * v[0] + *v.rbegin() + v.data()[1];
}

double valarrays(double x, double y) {
  std::valarray<double> a{x, y, x * y}, b(y, 3);
  std::valarray<double> c = a * b + std::sin(a) * 2.0;
  c += a;
  c = std::exp(-c / 10.0);
  return c.sum() + c.max() * c.min() + (a * a).sum();
}

double tuples(double x, double y) {
  auto t = std::make_tuple(x, 2, y);
  double a, b;
  int n;
  std::tie(a, n, b) = t;
  auto u = std::tuple_cat(t, std::make_tuple(a * b));
  return std::apply(
      [](double p, int k, double q, double r) { return p * k * q + r * r; }, u);
}

double referenceWrappers(double x, double y) {
  auto r = std::ref(x);
  std::vector<std::reference_wrapper<double>> v{x, y};
  v[1].get() *= r;
  return v[0] * v[1];
}

double numerics(double x, double y) {
  std::vector<double> v{x, y, x * y, x - y, 2.0};
  std::stable_sort(v.begin(), v.end());
  std::partial_sum(v.begin(), v.end(), v.begin());
  std::adjacent_difference(v.begin(), v.end(), v.begin(), std::multiplies<>());
  return v[3] + std::reduce(v.begin(), v.end()) +
         std::transform_reduce(v.begin(), v.end(), v.begin(), 0.0);
}

double optionalBesideSize(double x, double y) {
  std::optional<double> o = x;
  struct W {
    std::optional<double> o;
    size_t n;
  } w[2] = {{o, 1}, {y, 2}};
  w[y > 1].n++;
  return *w[0].o * *w[1].o * w[1].n;
}

double complexTangents(double x, double y) {
  std::complex<double> z(x, y);
  return std::tanh(z).imag() * std::tan(z).real() + std::tan(z).imag();
}

double specialFunctions(double x, double y) {
  return std::beta(x * x + 1, y) * std::expint(x * y) +
         std::comp_ellint_1(x / 2) * std::comp_ellint_2(y / 3) +
         std::comp_ellint_3(x / 2, y / 3);
}

double reparameterised(double x, double y) {
  std::mt19937 engine(1);
  return std::normal_distribution<double>(x, y)(engine) *
         std::uniform_real_distribution<double>(x, 3)(engine);
}

double maps(double x, double y) {
  std::map<int, double> m;
  for (int i = 0; i < 40; i++)
    m[i * 7 % 41] = sin(x * i + y);
  for (int i = 0; i < 30; i++)
    m.erase(i * 11 % 41);
  auto c = m;
  c.insert({100, x});
  double s = 1;
  for (auto &[k, v] : c)
    s = sin(s * v + k);
  for (auto it = m.rbegin(); it != m.rend(); ++it)
    s = sin(s + it->second);
  return s;
}

double namedValues(double x, double y) {
  std::map<std::string, double> m{{"a", x}, {"b", y}};
  m["c"] = m.at("a") * m["b"];
  return m["c"] * x;
}

double lists(double x, double y) {
  std::list<double> l{x, y}, k{x * x, y * x, 3};
  l.push_front(x * y);
  l.pop_back();
  l.splice(l.begin(), k);
  l.reverse();
  l.swap(k);
  k.sort();
  double s = 1;
  for (double v : k)
    s = s * v + 1;
  return s;
}

double visitors(double x, double y) {
  std::variant<double, std::vector<double>> v = x;
  if (y > 1)
    v = std::vector<double>{x, y};
  return std::visit(
      [](auto &a) {
        if constexpr (std::is_same_v<decltype(a), double &>)
          return a * a;
        else
          return a[0] * a[1];
      },
      v);
}

using Vector = std::vector<double>;
struct Results {
  int count;
  Vector moved, grown;
  std::vector<Vector> rows;
};
void fillResults(const Vector &x, Results &results) {
  results.moved = Vector{x[0] * x[0], x[1]};
  for (double v : x)
    results.grown.push_back(v * results.grown[0]);
  results.rows.assign(2, x);
}
void trade(Vector &u, Vector &v) {
  v[0] = 3 * u[0];
  u.swap(v);
}

// Seeds belong to the elements that a vector has at the end.
static void outputVectors() {
  for (int capacity : {1, 8}) {
    Vector x = {2, 3}, d_x = {0, 0};
    Results results{0, {}, {5}, {}};
    Results d_results{0, {1, 10}, {0, 0, 100}, {{0, 0}, {1000, 0}}};
    results.grown.reserve(capacity);
    clad::gradient(fillResults).execute(x, results, &d_x, &d_results);
    EXPECT_EQUAL(results.grown.at(2), 15);
    EXPECT_EQUAL(d_x[0], 1004);
    EXPECT_EQUAL(d_x[1], 510);
    EXPECT_EQUAL(d_results.grown[0], 300);
    EXPECT_EQUAL(d_results.moved.at(1) + d_results.rows.at(1).at(0), 0);
  }
  Vector u = {1}, v = {1}, d_u = {1}, d_v = {10};
  clad::gradient(trade).execute(u, v, &d_u, &d_v);
  EXPECT_EQUAL(d_u[0], 13);
  EXPECT_EQUAL(d_v[0], 0);
}

int main() {
  outputVectors();
  CHECK_GRADIENT(maps);
  CHECK_GRADIENT(namedValues);
  CHECK_GRADIENT(lists);
  CHECK_GRADIENT(visitors);
  CHECK_GRADIENT(vectorMembers);
  CHECK_GRADIENT(assignedVectors);
  CHECK_GRADIENT(valarrays);
  CHECK_GRADIENT(tuples);
  CHECK_GRADIENT(referenceWrappers);
  CHECK_GRADIENT(numerics);
  CHECK_GRADIENT(optionalBesideSize);
  CHECK_GRADIENT(complexTangents);
  CHECK_GRADIENT(specialFunctions);
  CHECK_GRADIENT(reparameterised);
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
