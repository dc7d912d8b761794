// Launches that take one pointer twice, an end pointer, or a few weights in a
// loop. None of their gradients needs an atomic for each element.
#include "gradcheck.h"

constexpr int n = 256, steps = 8;

__global__ void blend(const double *u, const double *v, double *out) {
  out[threadIdx.x] = sin(u[threadIdx.x]) * v[threadIdx.x];
}

__global__ void mirror(const double *end, double *out) {
  long i = threadIdx.x;
  out[i] += end[-1 - i] * end[-1 - i];
}

__global__ void weigh(const double *weights, const double *in, double *out) {
  double sum = 0;
  for (int step = 0; step < steps; ++step)
    for (int j = 0; j < 4; ++j)
      sum += weights[j] * in[(step * 4 + j) * n + threadIdx.x];
  out[threadIdx.x] += sum;
}

void launches(double *x, double *y, const double *weights, const double *in) {
  blend<<<1, n>>>(x, y, x);
  mirror<<<1, n>>>(x + n, y);
  blend<<<1, n>>>(x, x, x);
  weigh<<<1, n>>>(weights, in, y);
}

int main() {
  gradcheck::Case t("arguments");
  auto x = t.device<double>("x", n), y = t.device<double>("y", n);
  auto weights = t.device<double>("weights", 4);
  const double *in = t.passive(t.random<double>(size_t{n} * steps * 4, -1, 1));
  auto grad = GRADCHECK_GRADIENT(launches, "x, y, weights");
  return t.check([&] { launches(x.val, y.val, weights.val, in); },
                 [&] {
                   grad.execute(x.val, y.val, weights.val, in, x.adj, y.adj,
                                weights.adj);
                 });
}

// RUN: %sim --stats %t.tuned 2>&1 | FileCheck %s --implicit-check-not='atomics: {{[0-9][0-9]}}'
// CHECK: stats for weigh_grad
