// Functions from C: with a rule in C or in CUDA, in both modes, and in a kernel
// that a host program launches.
//
// DEFINE: %{link} = -fplugin-arg-clad--flink-bitcode
// RUN: %bin/clang++ -x c -S -emit-llvm -g %S/Inputs/foreign.c -o %t.ll
// RUN: %cladxx -O2 -Xarch_host -O0 %{link}=%t.ll %s -o %t && %run %t
//
// DEFINE: %{device} = %cladxx -S --cuda-device-only -Qunused-arguments -o /dev/null %s
// RUN: not %{device} -DNO_RULE 2>&1 | FileCheck %s --check-prefix=NO-RULE
// NO-RULE: error: cannot differentiate 'swell': {{.*}} write the rule '{{.*}}swell_pullback(double x, double d_result, double *d_x)'
// RUN: not %{device} -DBY_VALUE %{link}=%t.ll %{link}=%t.absent 2>&1 | FileCheck %s
// CHECK: foreign.cu:[[@LINE+9]]:{{.*}} defines 'product' as 'double (double, double)', but it is declared as 'double (16 bytes)'
// CHECK: error: the option '-flink-bitcode={{.*}}.absent' names nothing that this Clang can read

#include "clad/Differentiator/Differentiator.h"

#ifdef BY_VALUE
struct Pair {
  double a, b;
};
extern "C" __device__ double product(Pair p);
__global__ void use(double *out, Pair p) { *out = product(p); }
#else
extern "C" __device__ void spin(const float *in, float *out);
extern "C" __host__ __device__ double swell(double x);

namespace clad::custom_derivatives {
extern "C" __device__ void spin_pullback(const float *in, float *out,
                                         float *d_in, float *d_out);
#ifndef NO_RULE
__host__ __device__ ValueAndPushforward<double, double>
swell_pushforward(double x, double d_x) {
  double y = swell(x);
  return {y, (1 - y * y) * d_x};
}
#endif
} // namespace clad::custom_derivatives

__global__ void step(double *sum, float x) {
  float in[2] = {x, 4 * x}, out[2];
  spin(in, out);
  atomicAdd(sum, swell(out[0] + out[1]));
}

static double program(float x) {
  double *sum = nullptr, result = 0;
  cudaMalloc(&sum, sizeof result);
  cudaMemset(sum, 0, sizeof result);
  step<<<1, 32>>>(sum, x);
  cudaMemcpy(&result, sum, sizeof result, cudaMemcpyDeviceToHost);
  cudaFree(sum);
  return swell(result / 32);
}

static double twice(double x) { return swell(2 * x); }

int main() {
  // It is tanh(tanh(2.5 x^1.5)).
  float d_x = 0;
  auto [value, status] = clad::gradient(program).evaluate(0.25F, &d_x);
  double inner = std::tanh(2.5 / 8), outer = std::tanh(inner);
  double wanted = (1 - outer * outer) * (1 - inner * inner) * 3.75 / 2;
  return status != cudaSuccess || !(std::fabs(value - outer) < 1e-6) ||
         !(std::fabs(d_x - wanted) < 1e-5) ||
         clad::differentiate(twice).execute(0) != 2;
}
#endif
