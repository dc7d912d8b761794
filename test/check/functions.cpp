// clad::check_gradient finds wrong rules, passes right gradients however hard
// they are to difference, and leaves its arguments alone.
//
// RUN: %cladcxx -Wall -Wextra -Werror %s -o %t
// RUN: %t 2>&1 | FileCheck %s
// RUN: %t
// RUN: not %cladcxx -fsyntax-only -DMISUSE %s 2>&1 \
// RUN:   | FileCheck %s --check-prefix=MISUSE

#include "expect.h"

#include <map>
#include <memory>
#include <vector>

using clad::check_gradient;
using clad::gradient;

// The rule is wrong by the factor `1 + error`.
template <class T> T cube(T x, [[maybe_unused]] T error) { return x * x * x; }
double lost(double x) { return 2 * x; }
namespace clad::custom_derivatives {
template <class T> void cube_pullback(T x, T error, T seed, T *d_x, T *) {
  *d_x += 3 * x * x * seed * (1 + error);
}
void lost_pullback(double x, double, double *d_x) { *d_x += std::sqrt(-x); }
} // namespace clad::custom_derivatives

template <class T> T sumOfCubes(const T *x, int n, int wrong, T error) {
  T sum = 0;
  for (int i = 0; i < n; ++i)
    sum += cube<T>(x[i], i == wrong ? error : 0);
  return sum;
}
double callsLost(double x, double y) { return lost(x) * y; }

static void findsWrongRules() {
  const double few[] = {1, 2, 3};
  auto cubes = gradient(sumOfCubes<double>, "x");
  expectPass(check_gradient(cubes, few, 3, -1, 0));
  // CHECK: clad: sumOfCubes_grad_0 disagrees with finite differences in 1 of 3 entries
  // CHECK-NEXT: x[1]: gradient 24, finite difference 12{{$}}
  clad::check_result result = check_gradient(cubes, few, 3, 1, 1);
  expectWrong(result, "x[1]");
  for (const auto &found : result.mismatches)
    expect(found.argument == "x" && found.index == 1 && found.gradient == 24 &&
               std::abs(found.finite_difference - 12) < 1e-6,
           "the fields of a mismatch");

  // One entry of many, and small errors.
  expectWrong(
      check_gradient(cubes, randomValues<double>(5000, 1, 2), 5000, 3217, 0.01),
      "x[3217]");
  expectWrong(check_gradient(cubes, few, 3, 2, 1e-5), "x[2]");
  auto floats = gradient(sumOfCubes<float>, "x");
  expectWrong(check_gradient(floats, randomValues<float>(8, 1, 2), 8, 5, 0.02),
              "x[5]");
  expectWrong(
      check_gradient(floats, randomValues<float>(300, 1, 2), 300, 123, -1),
      "x[123]");
  clad::check_options loose;
  loose.tolerance = 1e-3;
  expectPass(check_gradient(loose, cubes, few, 3, 2, 1e-5));
  // The first is NaN.
  expectWrong(check_gradient(gradient(callsLost), 1, 2), "x");
}

float layer(const float *x, const float *w, float bias, int n) {
  float loss = 0;
  for (int j = 0; j < n; ++j) {
    float a = bias;
    for (int i = 0; i < n; ++i)
      a += w[j * n + i] * x[i];
    loss += std::log1p(std::exp(std::fmax(a, 0.f))) + std::fabs(x[j]);
  }
  return loss;
}
void softmax(float *y, const float *x, int n) {
  float top = x[0], sum = 0;
  for (int i = 0; i < n; ++i)
    top = std::fmax(top, x[i]);
  for (int i = 0; i < n; ++i)
    sum += y[i] = std::exp(x[i] - top);
  for (int i = 0; i < n; ++i)
    y[i] /= sum;
}
float rough(float x, float offset, float frequency) {
  return offset + std::sin(frequency * x) + std::floor(4 * x) + std::sqrt(x);
}
double mixed(double x, double y) {
  return float(std::sin(float(x))) * 3.f + x * y;
}
double arrhenius(double a, double energy, double t) {
  return a * std::exp(-energy / (1.38e-23 * t));
}

static void hasNoFalseAlarms() {
  for (int round = 0; round < 20; ++round) {
    // Every other round starts on the kinks.
    const double size = round % 2;
    expect(check_gradient(gradient(layer, "x, w, bias"),
                          randomValues<float>(8, -size, size),
                          randomValues<float>(64, -1, 1), 0, 8)
               .mismatches.empty(),
           "layer");
    expectPass(check_gradient(gradient(softmax, "y, x"), std::vector<float>(20),
                              randomValues<float>(20, -5, 5), 20));
  }
  for (int round = 0; round < 2000; ++round) {
    clad::check_options quiet;
    quiet.prints = false;
    clad::check_result result = check_gradient(
        quiet, gradient(rough), std::pow(10, between(-6, 1)),
        std::pow(10, between(-3, 6)), std::pow(10, between(-1, 3)));
    expect(result.mismatches.empty(), result.message);
    result =
        check_gradient(quiet, gradient(mixed), between(-3, 3), between(-3, 3));
    expect(result.mismatches.empty(), result.message);
  }
  expectPass(check_gradient(gradient(arrhenius), 1e13, 8e-20, 300));
}

struct Point {
  float x, y;
  int label : 4;
};
struct Buffer {
  double *values;
  int count;
};
class Model {
public:
  double operator()(const std::vector<Point> &points, double error) const {
    double sum = 0;
    for (const Point &p : points)
      sum += layers[1][0] * (p.x - origin->x) +
             scale[1] * cube<double>(p.y, p.label * error);
    return sum;
  }
  void update(std::vector<double> &state, Buffer out) {
    std::vector<double> next = state;
    next[0] = state[1] * layers[0][1];
    state.swap(next);
    out.values[out.count - 1] *= state[0];
  }

private:
  std::string name = "a model with a name of some length";
  std::map<std::string, int> settings = {{"depth", 2}};
  std::vector<std::vector<double>> layers = {{1, 2}, {3}};
  double scale[2] = {4, 5};
  std::shared_ptr<Point> origin = std::make_shared<Point>(Point{1, 2, 0});
};
void inPlace(double *a, const double *b, double &total, int *calls) {
  a[0] *= b[0] * b[1];
  total += a[1];
  ++*calls;
}

static void takesAnyArguments() {
  Model model;
  std::vector<Point> points = {{1, 2, 0}, {3, 4, 1}};
  expectPass(check_gradient(gradient(model, "points"), points, 0));
  expectWrong(check_gradient(gradient(model, "points"), points, 1),
              "points[1].y");

  std::vector<double> state = {1, 2};
  double cells[] = {3, 4}, total = 5;
  auto update = gradient(&Model::update);
  expectPass(check_gradient(clad::check_options().add_buffer(cells, 2), update,
                            model, state, Buffer{cells, 2}));
  expectRefusal(check_gradient(update, model, state, Buffer{cells, 2}),
                "the size of the buffer of 'out.values' is unknown");
  expectRefusal(check_gradient(update, state, Buffer{cells, 2}),
                "has no object");

  int calls = 0;
  expectPass(
      check_gradient(gradient<clad::opts::adjoint_only>(inPlace, "a, b, total"),
                     cells, clad::array_ref<double>(cells, 2), total, calls));
  expect(state[0] == 1 && cells[0] == 3 && cells[1] == 4 && total == 5 &&
             calls == 0,
         "the arguments are as they were");

  auto lambda = [&](double x, clad::array_ref<double> w) {
    return total * x * w[1];
  };
  expectPass(
      check_gradient(gradient(lambda), 2, clad::array_ref<double>(cells, 2)));
}

void grows(std::vector<double> &out, double x) { out.push_back(x * x); }
double drifts(double x) {
  static int calls = 0;
  ++calls;
  return x * (calls * calls % 17 + 1);
}

double product(const double *a, const double *b) { return *a * *b; }

static void saysWhatItCannotCheck() {
  std::vector<float> x = {1, 2}, y = x;
  expectRefusal(check_gradient(gradient(softmax, "x"), y, x, 2),
                "name its outputs");
  expectRefusal(check_gradient(gradient(softmax, "y, x"), y, x.data(), 2),
                "the size of the buffer of 'x' is unknown");
  expectRefusal(check_gradient(gradient(grows), std::vector<double>(1, 1), 2),
                "changes the shape of 'out'");
  expectRefusal(check_gradient(gradient(drifts), 1), "do not settle");
  expectRefusal(check_gradient(gradient(rough), -1, 0, 1), "not finite");
  const double both[] = {3};
  expectRefusal(check_gradient(gradient(product, "a"), both, both),
                "'b' is the memory of 'a' but is not selected");
}

int main() {
  findsWrongRules();
  hasNoFalseAlarms();
  takesAnyArguments();
  saysWhatItCannotCheck();
#ifdef MISUSE
  double slope;
  // MISUSE-DAG: check_gradient takes the function's arguments, and no adjoints
  check_gradient(gradient(drifts), 1, &slope);
  // MISUSE-DAG: check_gradient takes what clad::gradient gives
  check_gradient(clad::hessian(drifts), 1);
  // MISUSE-DAG: for a pointer, check_gradient takes a pointer, an array
  check_gradient(gradient(softmax), slope, slope, 1);
#endif
  return failures;
}
