// Kernels that pass over a row several times need no tape.
//
// RUN: %quickxx %s -o %t -fplugin-arg-clad--fassume-large -Rpass=clad 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not="on the tape"
// RUN: %run %t
#include "kernelcheck.h"
using namespace gradcheck;

template <class Join> __device__ double overLanes(double v, Join join) {
  for (int lanes = 16; lanes; lanes /= 2)
    v = join(v, __shfl_xor_sync(~0u, v, lanes));
  return v;
}

enum Spelling { Plain, Branch, Pairs };

template <Spelling How>
__global__ void online(const double *x, double *y, double rate, int n) {
  x += blockIdx.x * n;
  double own = -1e30, sum = 0, moment = 0.5;
  for (int c = (How == Pairs ? 2 : 1) * threadIdx.x; c < n;
       c += How == Pairs ? 64 : 32) {
    if (How == Branch && x[c] > own) {
      sum = sum * exp((own - x[c]) * rate) + 1;
      own = x[c];
    } else if (How == Branch) {
      sum += exp((x[c] - own) * rate);
    } else {
      double next =
          How == Pairs ? fmax(fmax(own, x[c]), x[c + 1]) : fmax(own, x[c]);
      double scale = exp(rate * (own - next)), term = exp(rate * (x[c] - next));
      sum = sum * scale + term +
            (How == Pairs ? exp(rate * (x[c + 1] - next)) : 0);
      moment = moment * scale + term * x[c];
      own = next;
    }
  }
  double largest =
      overLanes(own, [](double a, double b) { return fmax(a, b); });
  auto total = [&](double v) {
    return overLanes(v * exp(rate * (own - largest)),
                     [](double a, double b) { return a + b; });
  };
  sum = total(sum);
  moment = How == Branch ? 0 : total(moment);
  for (int c = threadIdx.x; c < n; c += 32)
    y[blockIdx.x * n + c] =
        (exp(rate * (x[c] - largest)) + moment) / sum + largest;
}

// It parks the row in its output, and the gains in shared memory.
// CHECK-DAG: 'd_x' is updated without atomics
// CHECK-DAG: rows stay in registers
__global__ void parked(const double *x, const double *gain, double *y, int n) {
  extern __shared__ double room[];
  double *gains = room, *squares = room + n;
  for (int c = threadIdx.x; c < n; c += 32)
    gains[c] = gain[c];
  __syncthreads();
  double sum = 0;
  for (int c = threadIdx.x; c < n; c += 32) {
    y[blockIdx.x * n + c] = exp(x[blockIdx.x * n + c]);
    sum += squares[c] = x[blockIdx.x * n + c] * x[blockIdx.x * n + c];
  }
  sum = overLanes(sum, [](double a, double b) { return a + b; });
  for (int c = threadIdx.x; c < n; c += 32)
    y[blockIdx.x * n + c] = y[blockIdx.x * n + c] * gains[c] / sum + squares[c];
}

// The reciprocal of these divisors is out of range, and their quotients are
// not.
__global__ void divide(const float *x, const float *divisor, float *y, int n) {
  float own = divisor[threadIdx.x];
  for (int c = 0; c < n; ++c)
    y[threadIdx.x * n + c] = x[threadIdx.x * n + c] / own;
}

int main() {
  Case test("rows");
  auto x = test.device<double>("x", 2 * 70);
  auto y = test.device<double>("y", 2 * 70);
  auto gain = test.device<double>("gain", 70);
  auto rate = test.byValue<double>("rate", 0.5, 1);
  // With 20 columns, some lanes have none.
  for (int n : {20, 70}) {
    CHECK_KERNEL(test, online<Plain>, "x, y, rate", {2, 32}, x, y, rate, n);
    CHECK_KERNEL(test, online<Branch>, "x, y, rate", {2, 32}, x, y, rate, n);
    CHECK_KERNEL(test, online<Pairs>, "x, y, rate", {2, 32}, x, y, rate, n);
    CHECK_KERNEL(test, parked, "x, gain, y", {2, 32, 2 * n * sizeof(double)}, x,
                 gain, y, n);
  }

  Cells<float> values(4, 0), results(4, 0), d_values(4, 0);
  Cells<float> divisors{0x1p-140f, 0x1.8p127f},
      seeds{0x1p-100f, 0, 0x1.8p100f, 0};
  require(clad::gradient(divide, "x, y")
              .execute_kernel(1, 2, values.get(), divisors.get(), results.get(),
                              2, d_values.get(), seeds.get()));
  d_values.expect("extreme divisors", {0x1p40f, 0, 0x1p-27f, 0}, 2e-7);
}
