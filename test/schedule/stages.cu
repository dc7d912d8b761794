// A long kernel without loops, whose gradient is cut into stages.
// RUN: %cladxx -fsyntax-only --cuda-device-only -fplugin-arg-clad--fdump-derived-fn %s | FileCheck %s
// CHECK: __noinline__ void stage
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "kernelcheck.h"

constexpr int species = 7;

template <int R>
__device__ __forceinline__ void react(const double *c, double *rate) {
  if constexpr (R > 0) {
    react<R - 1>(c, rate);
    double flow = c[R % species] * c[R / species % species] /
                  (1 + R * c[R / 3 % species] +
                   rate[R / 2 % species] * rate[R / 5 % species]);
    rate[R * 3 % species] -= flow;
    rate[(R * 5 + 1) % species] += flow;
  }
}

__constant__ double pressure = 0.75;

__global__ void chemistry(double *out, const double *in) {
  __shared__ double mixed[2];
  double c[species], rate[species] = {};
  for (int s = 0; s < species; ++s)
    c[s] = in[s * blockDim.x + threadIdx.x];
  react<150>(c, rate);
  mixed[threadIdx.x] = rate[0] * pressure;
  __syncthreads();
  c[0] += mixed[1 - threadIdx.x] * mixed[1 - threadIdx.x];
  react<150>(c, rate);
  for (int s = 0; s < species; ++s)
    out[s * blockDim.x + threadIdx.x] = rate[s];
}

int main() {
  gradcheck::Case t("stages");
  auto out = t.device<double>("out", 2 * species);
  auto in = t.device<double>("in", 2 * species, 0.5, 1);
  CHECK_KERNEL(t, chemistry, "out, in", {1, 2}, out, in);
}
