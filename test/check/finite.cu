// -fcheck-finite names the first NaN or infinity in an adjoint.
//
// RUN: %cladxx -O2 -Xarch_host -O0 -fplugin-arg-clad--fcheck-finite %s -o %t
// RUN: %run %t 2>&1 | FileCheck %s
#include "kernelcheck.h"
using namespace gradcheck;

__global__ void root(const double *x, double *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  // CHECK: clad: an infinity enters an adjoint in the derivative of 'sqrt' at finite.cu:[[@LINE+1]], in thread (1,0,0) of block (2,0,0) of root_grad
  y[i] = sqrt(x[i]);
}

// CHECK: clad: a NaN enters an adjoint from the seed of what is written at finite.cu:[[@LINE-3]], in thread (0,0,0) of block (0,0,0)

__global__ void drain(double *u, double *flow) {
  u[threadIdx.x] -= 1;
  // CHECK: no gradient: an infinity enters {{.*}}'log' at finite.cu:[[@LINE+1]], in thread (1,0,0) of block (0,0,0) of drain, in its launch 3
  flow[threadIdx.x] += log(u[threadIdx.x]);
}

void simulate(double *u, double *flow) {
  for (int step = 0; step < 5; ++step)
    drain<<<1, 2>>>(u, flow);
}

// CHECK: an infinity enters an adjoint in the derivative of a division at finite.cu:[[@LINE+1]]
double ratio(double a, double b) { return a / b; }

int main() {
  auto gradient = clad::gradient(root);
  auto launch = [&](const Cells<> &x, const Cells<> &d_y) {
    Cells<> y(6, 0), d_x(6, 0);
    return gradient.execute_kernel(3, 2, x.get(), y.get(), d_x.get(),
                                   d_y.get());
  };
  // An infinite slope that nothing uses is no fault.
  require(launch({1, 1, 1, 1, 1, 0}, {1, 1, 1, 1, 1, 0}));
  require(launch({1, 1, 1, 1, 1, 0}, {1, 1, 1, 1, 1, 1}) ==
              cudaErrorInvalidValue,
          "an infinity");
  require(launch({1, 1, 1, 1, 1, 1}, {NAN, 1, 1, 1, 1, 1}) ==
              cudaErrorInvalidValue,
          "a seed");

  Cells<> u{9, 3}, flow(2, 0), d_u(2, 0), d_flow(2, 1);
  require(clad::gradient(simulate)
                  .evaluate(u.get(), flow.get(), d_u.get(), d_flow.get())
                  .status == cudaErrorInvalidValue,
          "a program");
  double d_a = 0, d_b = 0;
  require(clad::gradient(ratio).evaluate(1, 0, &d_a, &d_b).status ==
              cudaErrorInvalidValue,
          "host code");
}
