// Virtual calls, function pointers and the owners that are built on them.
// RUN: %cladcxx %s -o %t
// RUN: %t
// RUN: %cladcxx -std=c++20 %s -o %t && %t
#include "Inputs/check.h"

#include <memory>
#include <vector>

struct Layer {
  virtual ~Layer() = default;
  virtual double apply(double v) const = 0;
  virtual void tune(double) {}
};
struct Named {
  virtual ~Named() = default;
  virtual int id() const { return 1; }
  long serial = 0;
};
struct Dense : Named, Layer {
  explicit Dense(double w) : weights{w, w * w} {}
  double apply(double v) const override { return weights[0] * v + weights[1]; }
  void tune(double by) override { weights[1] *= by; }
  std::vector<double> weights;
};
struct Squashing : Layer {
  double apply(double v) const override { return tanh(v); }
};
struct Stack : Layer {
  double apply(double v) const override {
    for (const auto &layer : layers)
      v = layer->apply(v);
    return v;
  }
  std::vector<std::unique_ptr<Layer>> layers;
};

double network(double x, double y) {
  auto inner = std::make_unique<Stack>();
  inner->layers.push_back(std::make_unique<Dense>(y));
  inner->layers.push_back(std::make_unique<Squashing>());
  inner->layers[0]->tune(x);
  Stack outer;
  outer.layers.push_back(std::move(inner));
  outer.layers.push_back(std::make_unique<Dense>(x));
  return outer.apply(x);
}

struct Base {
  explicit Base(double v) { value = scale() * v; }
  virtual ~Base() = default;
  virtual double scale() const { return 2; }
  double value;
};
struct Derived : Base {
  using Base::Base;
  double scale() const override { return value; }
};
double whileConstructing(double x, double y) {
  Derived d(x);
  const Base &b = d;
  return b.scale() * y;
}

double ofCallers(const Layer &layer, double x) { return layer.apply(x * x); }
static void callersObject() {
  Dense layer(3), d_layer(0);
  double d_x = 0;
  clad::gradient(ofCallers).execute(layer, 2, &d_layer, &d_x);
  EXPECT_EQUAL(d_x, 12);
  EXPECT_EQUAL(d_layer.weights[0] * 10 + d_layer.weights[1], 41);
  EXPECT_EQUAL(clad::differentiate(ofCallers, "x").execute(layer, 2), 12);
}

double sharedPointers(double x, double y) {
  struct State {
    double gain;
    std::vector<double> cells;
  };
  auto state = std::make_shared<State>();
  state->gain = x;
  state->cells.assign(3, y);
  std::shared_ptr<double> sum(new double(x));
  std::weak_ptr<double> watcher = sum;
  std::vector<std::shared_ptr<State>> owners{state, state};
  state.reset();
  auto unrelated = std::make_shared<Squashing>();
  for (auto owner : owners)
    *watcher.lock() *= owner->gain * owner->cells[2];
  return unrelated->apply(*sum);
}

static double integrate(const std::function<double(double)> &f, double to) {
  return (f(0) + 4 * f(to / 2) + f(to)) * to / 6;
}
double functions(double x, double y) {
  std::function<double(double)> small = [=](double t) { return sin(t * y); };
  double z = x * y;
  std::vector<std::function<double(double)>> all;
  all.push_back(std::move(small));
  all.push_back([=](double t) { return t * x * y * z; });
  all.emplace_back([&](double t) { return t * t * z; });
  all[0].swap(all[1]);
  small = all[1];
  for (const auto &f : all)
    z = integrate(f, x) + y;
  return small(z);
}

static double twice(double v) { return 2 * v; }
static double squared(double v) { return v * v; }
double tables(double x, double y) {
  double (*table[])(double) = {twice, squared, std::sin};
  for (int i = 0; i < 2 + y; ++i)
    x = table[i % 3](x * y);
  return x;
}

int main() {
  CHECK_GRADIENT(network);
  CHECK_GRADIENT(whileConstructing);
  callersObject();
  CHECK_GRADIENT(sharedPointers);
  CHECK_GRADIENT(functions);
  CHECK_GRADIENT(tables);
  return failures;
}
