// Captured values have adjoints, and a capture by value is a copy.
#include "kernelcheck.h"
using namespace gradcheck;

constexpr int N = 40;

template <class Body> __device__ void repeat(int n, Body body) {
  for (int j = 0; j < n; ++j)
    body(j);
}

__global__ void copies_and_references(const double *x, double *y, double k) {
  int i = threadIdx.x;
  double v = x[i], pair[2] = {k, v};
  auto early = [=](double t) { return t * v + pair[i % 2]; };
  auto late = [&](double t) { return t * v + pair[i % 2]; };
  v = sin(v);
  pair[0] *= v;
  auto counter = [state = k * v](double t) mutable { return state *= t; };
  auto fork = counter;
  counter(v);
  y[i] = early(k) * late(k) + counter(2) + fork(v);
}

__global__ void nested_captures(const double *x, double *y, int n) {
  int i = threadIdx.x;
  double sum = 0;
  repeat(n, [&, row = x + i](int j) {
    auto term = [=](auto scale) { return scale * row[j] * cos(sum); };
    sum += term(0.5) + term(row[0]);
  });
  repeat(2, [=](int) { y[i] *= sum; });
}

struct Spring {
  double stiffness, rest;
  __device__ double energy(double length) const {
    auto stretch = [this](double l) { return l - rest; };
    return [*this, stretch](double l) {
      return stiffness * stretch(l) * l;
    }(length);
  }
};

__global__ void captured_object(Spring s, const double *x, double *y) {
  y[threadIdx.x] = s.energy(x[threadIdx.x]);
}

int main() {
  {
    Case t("copies_and_references");
    auto x = t.device<double>("x", N), y = t.device<double>("y", N);
    auto k = t.byValue<double>("k", 1, 2);
    CHECK_KERNEL(t, copies_and_references, "x, y, k", {1, N}, x, y, k);
  }
  {
    Case t("nested_captures");
    auto x = t.device<double>("x", N + 3), y = t.device<double>("y", N);
    CHECK_KERNEL(t, nested_captures, "x, y", {1, N}, x, y, 4);
  }
  {
    Case t("captured_object");
    auto s = t.byValue<Spring, double>("s", 1, 2);
    auto x = t.device<double>("x", N), y = t.device<double>("y", N);
    CHECK_KERNEL(t, captured_object, "s, x, y", {1, N}, s, x, y);
  }
}
